"""Read COCO and LVIS JSON: a whole data set, a list of results, or results as JSON Lines."""

import re
from collections.abc import Sequence

from detmap.data import Images, Source
from detmap.data.geometry import GEOMETRIES, Keypoints
from detmap.data.ids import encode
from detmap.data.traits import FormatTraits
from detmap.errors import Notice, OtherGeometry, count
from detmap.formats.coco.contents import read_contents
from detmap.formats.coco.held import HeldBlock
from detmap.formats.coco.names import with_class_names, with_image_names
from detmap.formats.coco.records import RecordColumns, record_noun
from detmap.formats.coco.sections import declared_limbs, with_sections
from detmap.formats.coco.shapes import Survey
from detmap.formats.support.columns import Columns
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.open_files import OpenFile
from detmap.formats.support.request import Request
from detmap.formats.support.scores import notices_of_truth_scores

TRAITS = FormatTraits(name="coco", classes_are_ids=True, names_belong_to_ids=True)
RESULTS_TRAITS = TRAITS.replace(name="coco-results", is_result_list=True)
LVIS_TRAITS = FormatTraits(name="lvis", classes_are_ids=True, usual_protocol="lvis")


def recognises(fileset: FileSet, request: Request) -> bool:
    """Tell whether JSON files look like COCO. A lone file is taken anyway, so that its errors say what is missing."""
    return fileset.single is not None or _looks_like_coco(fileset.head)


def _looks_like_coco(head: str) -> bool:
    """Tell whether the start of a file has one of COCO's keys, or is an empty list of results."""
    return bool(re.search(r'"(image_id|images|annotations)"|^\s*\[\s*\]\s*$', head))


def read(fileset: FileSet, request: Request) -> Columns:
    """Read a data set or a list of results."""
    return read_file(fileset.only_file(_looks_like_coco), request)


def read_file(file: OpenFile, request: Request, *, held: Sequence[HeldBlock] = ()) -> Columns:
    """Read one file. If records are `held` in memory, it has an empty list in their place."""
    contents = read_contents(file, request, held=held)
    records = contents.records
    _check_some_are_rotated(file.path, records.survey, request)

    if contents.sections is None:
        columns = _to_columns(file.path, records, request, RESULTS_TRAITS)
        columns = with_image_names(columns, records.names, request)
    else:
        columns = _to_columns(file.path, records, request, TRAITS)
        columns = with_sections(columns, contents.sections, request)
        if isinstance(records.shapes, Keypoints):
            columns = columns.replace(source=columns.source.replace(limbs=declared_limbs(file.path, contents.sections)))
    if columns.federated is not None:
        columns = columns.replace(source=columns.source.replace(traits=LVIS_TRAITS))
    return with_class_names(columns, records.names, request)


def _check_some_are_rotated(path: str, survey: Survey, request: Request) -> None:
    """Refuse to take upright boxes for rotated ones, unless the file shows that it has that kind."""
    if survey.n_upright_as_rotated and "obb" not in survey.geometries:
        raise OtherGeometry(
            f"{path}: its boxes have 4 numbers, and none is rotated. For rotated boxes, write the corners as "
            f"poly. To score these as they are, state {request.flag('boxes')} xywh, or use --iou-type bbox."
        )


def _to_columns(path: str, records: RecordColumns, request: Request, traits: FormatTraits) -> Columns:
    """Make the columns of the records alone, which know their images and classes by id."""
    image, image_keys = encode(records.image, f"{path}: an image_id")
    return Columns(
        source=_source(path, records, request, traits),
        images=Images.of_ids(image_keys),
        image=image,
        label=records.label,
        boxes=records.boxes,
        box_format="corners" if request.geometry == "obb" else "xywh",
        shapes=records.shapes,
        scores=records.scores,
        flags=records.flags,
        areas=records.areas,
        attributes=records.attributes,
    )


def _source(path: str, records: RecordColumns, request: Request, traits: FormatTraits) -> Source:
    """Describe the input by what all of its records hold."""
    survey = records.survey
    holds = tuple(geometry for geometry in GEOMETRIES if geometry in survey.geometries)
    all_are_rotated = 0 < records.n_rows == survey.n_only_rotated
    has_coco_boxes = request.box_format in (None, "xywh")
    return Source(
        name=path,
        traits=traits,
        noun=record_noun(request),
        row_ids=records.annotation_id,
        notices=(*_turned_notices(path, survey, request), *notices_of_truth_scores(path, survey.unused_scores)),
        also_holds=next((geometry for geometry in holds if geometry != request.geometry), None),
        holds=holds,
        native="obb" if all_are_rotated else None,
        box_areas=records.box_areas if has_coco_boxes else None,
    )


def _turned_notices(path: str, survey: Survey, request: Request) -> tuple[Notice, ...]:
    """Say so if boxes that CVAT turned are scored as upright ones."""
    if not survey.n_turned or request.geometry != "bbox":
        return ()
    message = (
        f"{path}: CVAT's attributes.rotation turns {count(survey.n_turned, 'box')}. Each counts as the "
        "upright box around it, as in CVAT's XML; pycocotools ignores the rotation. For the turned boxes "
        "themselves, use --iou-type obb."
    )
    return (Notice("boxes-turned", message),)
