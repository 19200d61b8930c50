"""Run the engine on two ``COCO`` objects and ``Params``, with pycocotools' habits kept."""

from typing import TypedDict

import numpy as np

from detmap._base import kernels, limits, parallel
from detmap._base.arrays import Floats, Ints
from detmap._base.grouping import look_up
from detmap._base.records import Record
from detmap.compat import dicts
from detmap.compat.interfaces import CocoApi, CocoDict, EvalParams
from detmap.compat.sources import Results, TruthFile
from detmap.data import Classes, DetectionRows, Images, Rows, Shapes, Source, TruthRows
from detmap.data.boxes import no_boxes
from detmap.data.geometry import READABLE_GEOMETRIES
from detmap.data.ids import Id, RawIds, encode, positions
from detmap.data.rows import Side
from detmap.engine.align import Aligned
from detmap.engine.align.image_sizes import with_measured_sizes
from detmap.engine.align.subsets import as_one_class
from detmap.engine.geometry import geometry_of
from detmap.engine.matching import Matches, match
from detmap.engine.objects import describe_objects
from detmap.errors import InputError
from detmap.formats.coco.records import RecordColumns
from detmap.settings.protocols import AreaRange, Protocol


class Run(Record, frozen=True, kw_only=True):
    """Holds the match table, and the annotation id of each of its objects and detections.

    Attributes:
        truth_ids: (G,) as floats, which is how pycocotools' ``dtMatches`` has them.
        detection_ids: (N,).
    """

    matches: Matches
    truth_ids: Floats
    detection_ids: Ints


class _RowFields(TypedDict):
    """Holds the keywords that both kinds of `Rows` take."""

    source: Source
    images: Images
    classes: Classes
    image: Ints
    label: Ints
    boxes: Floats
    box_format: str
    shapes: tuple[Shapes, ...]
    areas: Floats | None


def run(truth_api: CocoApi, detections_api: CocoApi, params: EvalParams) -> Run:
    """Match the detections. Raise for input that only pycocotools' own loop can take."""
    images = Images.of_ids(np.asarray(params.imgIds).tolist())
    classes = Classes(keys=np.asarray(params.catIds).tolist())
    if not _suits_engine(params, images, classes):
        raise InputError("these parameters are pycocotools' own")
    protocol = _protocol_of(params)
    geometry = geometry_of(protocol)

    truth_columns = _truth_columns(truth_api, params)
    detection_columns = _detection_columns(detections_api, params)
    truth = _truth_rows(truth_columns, images, classes)
    detections = _detection_rows(detection_columns, images, classes)
    if not params.useCats:
        truth = as_one_class(truth)
        detections = as_one_class(detections)
    if geometry.needs_image_sizes:
        images = images.replace(sizes=_image_sizes(truth_api, images.keys))
        truth, detections = with_measured_sizes(truth.replace(images=images), detections.replace(images=images))
    aligned = Aligned.as_given(geometry.measure(truth), geometry.measure(detections), protocol)

    truth_ids = _truth_ids(truth_columns)
    detection_ids = _detection_ids(detection_columns)
    if truth.row is not None:
        truth_ids = truth_ids[truth.row]
    if detections.row is not None:
        detection_ids = detection_ids[detections.row]
    objects = describe_objects(aligned)
    objects.traits[truth_ids == 0] |= kernels.VOID  # to pycocotools, a match with the id 0 is no match
    return Run(matches=match(aligned, objects), truth_ids=truth_ids, detection_ids=detection_ids)


def _suits_engine(params: EvalParams, images: Images, classes: Classes) -> bool:
    """Tell whether the engine gives what pycocotools would for these parameters."""
    if not (images.keys and classes.keys and len(params.iouThrs) and len(params.areaRng)):
        return False
    if len(params.areaRng) > limits.AREA_RANGES + 1:
        return False
    if (np.diff(params.recThrs) < 0).any():
        return False
    if len(set(classes.keys)) < len(classes.keys):
        return False
    # Without classes, pycocotools looks for keypoints under the class -1, and finds none.
    return bool(params.useCats) or params.iouType != dicts.KEYPOINTS


def _protocol_of(params: EvalParams) -> Protocol:
    """Return COCO's rules with the caller's parameters. Only the highest cap plays a part in matching."""
    sigmas: tuple[float, ...] = ()
    if READABLE_GEOMETRIES[params.iouType].uses_sigmas:
        sigmas = tuple(map(float, params.kpt_oks_sigmas))
    return Protocol(
        name="coco",
        iou_type=params.iouType,
        iou=tuple(map(float, params.iouThrs)),
        difficult="count",
        max_detections=(int(params.maxDets[-1]),),
        area_ranges=tuple(AreaRange(name="", low=float(low), high=float(high)) for low, high in params.areaRng),
        sigmas=sigmas,
    )


def _truth_columns(api: CocoApi, params: EvalParams) -> RecordColumns:
    """Return the objects, from the columns if there are any, or else from the dicts."""
    source = getattr(api, "source", None)
    if isinstance(source, TruthFile):
        return source.columns(params.iouType)
    return dicts.truth_columns(_annotations(api, params), params.iouType)


def _detection_columns(api: CocoApi, params: EvalParams) -> RecordColumns:
    """Return the detections, from the columns if there are any, or else from the dicts."""
    source = getattr(api, "source", None)
    if isinstance(source, Results):
        columns = source.columns(params.iouType)
        if columns is not None:
            return columns
    return dicts.detection_columns(_annotations(api, params), params.iouType)


def _annotations(api: CocoApi, params: EvalParams) -> list[CocoDict]:
    """Fetch the dicts of the chosen images anew, since callers edit them.

    The classes are chosen later, which is faster. But where ids repeat, the choice decides which dicts come back.
    """
    has_repeated_ids = len(api.anns) != len(api.dataset.get("annotations", ()))
    class_ids = params.catIds if params.useCats and has_repeated_ids else []
    return api.loadAnns(api.getAnnIds(imgIds=params.imgIds, catIds=class_ids))


def _truth_rows(columns: RecordColumns, images: Images, classes: Classes) -> TruthRows:
    """Return the objects of the chosen images and classes."""
    assert columns.flags is not None
    truth = TruthRows(**_row_fields(columns, images, classes), flags=columns.flags)
    Rows.checked(truth)  # only the coordinates: pycocotools takes what detmap's own ground truth must not have
    return _chosen(truth)


def _detection_rows(columns: RecordColumns, images: Images, classes: Classes) -> DetectionRows:
    """Return the detections of the chosen images and classes."""
    assert columns.scores is not None
    detections = DetectionRows(**_row_fields(columns, images, classes), scores=columns.scores)
    detections.checked()
    return _chosen(detections)


def _row_fields(columns: RecordColumns, images: Images, classes: Classes) -> _RowFields:
    """Return what objects and detections both have. An image or a class that was not chosen is -1."""
    id_columns = [(columns.image, images.keys), (columns.label, classes.keys)]
    with parallel.using_for_pass(columns.n_rows):
        image, label = parallel.thread_map(lambda ids_and_keys: _positions_among(*ids_and_keys), id_columns)
    return {
        "source": Source(name="annotations"),
        "images": images,
        "classes": classes,
        "image": image,
        "label": label,
        "boxes": no_boxes(columns.n_rows) if columns.boxes is None else columns.boxes,
        "box_format": "xywh",
        "shapes": () if columns.shapes is None else (columns.shapes.unpack(),),
        "areas": columns.areas,
    }


def _positions_among(ids: RawIds, known: list[Id]) -> Ints:
    """Return each id's position among the known ones, or -1. As in pycocotools, 1 and "1" are two ids."""
    codes, keys = encode(ids, "id", lambda key: key)
    return look_up(positions(keys, known), codes, out=codes)


def _chosen(rows: Side) -> Side:
    """Drop the rows whose image or class was not chosen."""
    if rows.image.min(initial=0) >= 0 and rows.label.min(initial=0) >= 0:
        return rows
    return rows.take(np.flatnonzero((rows.image >= 0) & (rows.label >= 0)))


def _image_sizes(api: CocoApi, image_ids: list[Id]) -> Floats:
    """Return (I, 2) each image's width and height, or NaN."""
    records = [api.imgs.get(image_id, {}) for image_id in image_ids]
    return np.array([(record.get("width"), record.get("height")) for record in records], np.float64)


def _truth_ids(columns: RecordColumns) -> Floats:
    """Return the objects' annotation ids as floats."""
    ids = columns.annotation_id
    assert ids is not None
    return np.array(ids.to_list() if ids.others else ids.values, np.float64)


def _detection_ids(columns: RecordColumns) -> Ints:
    """Return the detections' annotation ids. ``loadRes`` numbers them from 1."""
    if columns.annotation_id is None:
        return np.arange(1, columns.n_rows + 1)
    ids = columns.annotation_id.values
    if ids.min(initial=1) <= 0:
        raise InputError("a detection whose id is not above 0 leaves its object free")
    return ids
