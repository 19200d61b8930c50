"""Write COCO JSON: a data set for ground truth, and a list of results for detections."""

import math
import posixpath
from typing import cast

import msgspec
import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap._base.kernels import NOT_EXHAUSTIVE, VERIFIED
from detmap._base.output import writing
from detmap.data import Classes, DetectionRows, Images, Rows, TruthRows
from detmap.data.geometry import Keypoints, geometry_held
from detmap.data.ids import Id
from detmap.data.rows import CROWD, DIFFICULT, UNLABELLED
from detmap.data.tables import image_name
from detmap.errors import Notice
from detmap.writers.coco_results import Fields, shared_fields, write_records, write_results
from detmap.writers.masks import has_unsized_polygons, with_polygons_in_pixels
from detmap.writers.pixels import in_pixels, plain_number

_LVIS_LISTS = {"neg_category_ids": VERIFIED, "not_exhaustive_category_ids": NOT_EXHAUSTIVE}
_OWN_IMAGE_KEYS = ("id", "file_name", "width", "height", *_LVIS_LISTS)

JsonObject = dict[str, object]


def write(rows: Rows, path: str) -> list[Notice]:
    """Write either side in pixels, and say so if it lacks ids."""
    rows = in_pixels(rows)
    notices = []
    lacking = " and ".join(
        noun for noun, table in (("images", rows.images), ("classes", rows.classes)) if not table.numbered
    )
    if isinstance(rows, DetectionRows):
        write_results(rows, path, with_names=True)
        outcome = "their names stand in. pycocotools and COCO's server need the ground truth's ids: add --truth."
        if has_unsized_polygons(rows):
            message = (
                f"{rows.source.name}: its polygons are written as they are, since the sizes of their images are "
                "unknown. pycocotools and COCO's server need RLE: add --truth."
            )
            notices.append(Notice("not-converted", message))
    else:
        _write_data_set(cast(TruthRows, rows), path)
        outcome = (
            f"{path} gives them new ones. To give detections the same ids, convert them with that file as --truth."
        )
    if lacking:
        notices.append(Notice("ids-lacking", f"{rows.source.name}: its {lacking} have no ids, so {outcome}"))
    return notices


def _write_data_set(truth: TruthRows, path: str) -> None:
    """Write the images, the categories and the annotations."""
    image_fields = truth.images.fields().without(_OWN_IMAGE_KEYS).to_records()  # they go by the keys that change here
    truth = truth.replace(images=_numbered_images(truth.images), classes=_numbered_classes(truth.classes))
    truth = with_polygons_in_pixels(truth)
    truth = truth.replace(areas=_areas(truth))
    has_difficult = bool((truth.flags & DIFFICULT).any())

    def fields_of(rows: Ints) -> Fields:
        ids: Fields = {"id": (rows + 1).tolist()}  # to pycocotools, the id 0 means "not matched"
        return ids | _annotation_fields(truth.take(rows), has_difficult=has_difficult)

    images = [record | fields for record, fields in zip(_image_records(truth), image_fields)]
    sections = {"info": {}, "images": images, "categories": _category_records(truth)}
    with writing(path, "wb") as file:
        file.write(msgspec.json.encode(sections).removesuffix(b"}") + b',"annotations":')
        write_records(file, len(truth), fields_of)
        file.write(b"}\n")


def _numbered_images(images: Images) -> Images:
    """Give ids to images that have none: the numbers that their files are named by, or else a count from 1."""
    if images.numbered:
        return images
    stems = [posixpath.basename(image_name(name)) for name in images.titles()]
    numbers: list[Id] = [int(stem) for stem in stems if stem.isdecimal()]
    if len(set(numbers)) < len(stems):
        numbers = list(range(1, len(stems) + 1))
    return images.replace(keys=numbers, numbered=True)


def _numbered_classes(classes: Classes) -> Classes:
    """Count classes that have no ids from 1."""
    if classes.numbered:
        return classes
    names: dict[Id, str] = dict(enumerate(classes.titles(), start=1))
    return Classes(keys=list(names), names=names)


def _areas(truth: TruthRows) -> Floats:
    """Find (N,) each object's stated area, or else that of its shape."""
    if truth.areas is not None and not np.isnan(truth.areas).any():
        return truth.areas
    return geometry_held(truth).measure(truth).area_of()


def _annotation_fields(truth: TruthRows, *, has_difficult: bool) -> Fields:
    """Make the fields of some annotations, but for their ids."""
    fields = shared_fields(truth)
    fields["area"] = truth.area_of().tolist()
    fields["iscrowd"] = np.sign(truth.flags & CROWD).tolist()
    if has_difficult:
        fields["difficult"] = np.sign(truth.flags & DIFFICULT).tolist()
    keypoints = truth.shapes_of(Keypoints)
    if keypoints is not None:
        fields["num_keypoints"] = np.where(truth.flags & UNLABELLED, 0, keypoints.labelled.sum(axis=1)).tolist()
    if truth.attributes is not None and truth.attributes.columns:
        fields["attributes"] = truth.attributes.to_records()
    return fields


def _image_records(truth: TruthRows) -> list[JsonObject]:
    """Make the record of each image."""
    images = truth.images
    records = []
    for key, name, (width, height) in zip(images.keys, images.titles(), images.sizes.tolist()):
        record: JsonObject = {"id": key}
        if images.names:
            record["file_name"] = name
        if not math.isnan(width):
            record |= {"width": plain_number(width), "height": plain_number(height)}
        records.append(record)
    if truth.image_labels is not None and truth.classes.frequency is not None:
        _add_lvis_lists(records, truth.image_labels, truth.classes)
    return records


def _add_lvis_lists(records: list[JsonObject], image_labels: Ints, classes: Classes) -> None:
    """Add to each image's record the classes that are absent from it, and those that are not labelled in full."""
    for key, wanted in _LVIS_LISTS.items():
        lists: list[list[Id]] = [[] for _ in records]
        for image, label, status in image_labels.tolist():
            if status & wanted:
                lists[image].append(classes.keys[label])
        for record, class_ids in zip(records, lists):
            record[key] = class_ids


def _category_records(truth: TruthRows) -> list[JsonObject]:
    """Make the record of each class. One that has no name goes by its id."""
    names = truth.classes.names or {}
    frequency = truth.classes.frequency or {}
    records = []
    for key in truth.classes.keys:
        record: JsonObject = {"id": key, "name": names.get(key, str(key))}
        if key in frequency:
            record["frequency"] = frequency[key]
        records.append(record)
    return records
