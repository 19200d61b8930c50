"""Read YOLO and Ultralytics: labels, a ``data.yaml`` that points to them, and ``save_txt`` output."""

import os
import re

import numpy as np

from detmap._base.arrays import Floats
from detmap.data import Reading, Source
from detmap.data.boxes import NORMALIZED_AT_MOST, box_formats_for, looks_normalized
from detmap.data.ids import canonical
from detmap.errors import InputError
from detmap.formats.support import box_lines, class_lines, dataset_yaml
from detmap.formats.support.columns import Columns
from detmap.formats.support.dataset_places import images_beside
from detmap.formats.support.dataset_yaml import Dataset
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.lines import Lines, read_lines, sample_lines
from detmap.formats.support.nearby import Membership, find_dataset, with_own_names
from detmap.formats.support.paths import is_folder
from detmap.formats.support.probing import probe_files
from detmap.formats.support.request import Request
from detmap.formats.yolo import splits
from detmap.formats.yolo.contents import Contents, find_contents
from detmap.formats.yolo.conventions import BOX
from detmap.formats.yolo.conventions import TRAITS as TRAITS
from detmap.formats.yolo.images import with_pictures
from detmap.formats.yolo.left_out import without_empty_masks, without_repeats
from detmap.formats.yolo.scores import place_of_score
from detmap.formats.yolo.shapes import extract_shapes

# Ultralytics' args.yaml says "val: true", and is no data set.
_DATASET_KEY = re.compile(r"""\b(names|nc)["' ]*:|\bval["' ]*:(?!\s*(true|false)\b)""")


def recognises(fileset: FileSet, request: Request) -> bool:
    """Tell whether the input is a ``data.yaml``, or lines of a class id and mostly normalized numbers."""
    if fileset.kind == "yaml":
        return request.is_truth and bool(_DATASET_KEY.search(fileset.head))
    sample = sample_lines(fileset)
    lines = sample.take(np.flatnonzero((sample.widths >= BOX) & (sample.flags == 0)))
    are_normalized = [max(box) <= NORMALIZED_AT_MOST for box in lines.table(BOX).tolist()]
    return bool(lines.start_with(_is_class_id).all()) and sum(are_normalized) > len(lines) / 2


def read(fileset: FileSet, request: Request) -> Columns:
    """Read a ``data.yaml`` or text files. Lines whose score is not clearly last are read as plain text."""
    if fileset.kind == "yaml":
        return _read_dataset(dataset_yaml.read(fileset.path), request)
    lines = read_lines(fileset)
    if not (request.is_truth or request.format):
        place = place_of_score(lines, request)
        if place != "last":
            return box_lines.to_columns(lines, request, score_second=place == "second")
    membership = find_dataset(fileset, request)
    columns = _to_columns(lines, request, membership, may_be_other_format=not request.format)
    columns = with_own_names(columns, fileset, request, membership.dataset)
    folder = request.options.images or images_beside(fileset.root)
    if not request.is_truth or not is_folder(folder):
        return columns
    return columns.replace(images=with_pictures(columns.images, fileset.files, splits.pictures_in(folder), folder))


def _is_class_id(word: str) -> bool:
    """Tell whether a word is a whole number, such as 7, 7.0 or 007."""
    return isinstance(canonical(word), int) or word.isdecimal()


def _read_dataset(dataset: Dataset, request: Request) -> Columns:
    """Read the split of a ``data.yaml`` that the options choose."""
    if not request.is_truth:
        raise InputError(f"{dataset.path}: a data.yaml points to ground truth. Give the folder that save_txt wrote.")
    split = splits.read_split(dataset, request.options.split)
    fileset = probe_files(dataset.path, "text", split.label_files)
    membership = Membership(dataset=dataset, split=split.name)
    columns = _to_columns(read_lines(fileset), request, membership, may_be_other_format=False)
    also_read = [*columns.source.also_read, *split.image_lists, *split.pictures]
    columns = columns.replace(source=columns.source.replace(also_read=also_read))
    if dataset.names:
        columns = columns.with_names(dataset.names, dataset.path)
    elif fileset.files:
        columns = with_own_names(columns, fileset, request, dataset)
    if not split.pictures:
        return columns
    folder = os.path.commonpath(list(set(map(os.path.dirname, split.pictures))))
    images = with_pictures(columns.images, fileset.files, split.pictures, folder)
    if not is_folder(folder):  # the pictures are only listed
        images = images.replace(folder=None)
    return columns.replace(images=images)


def _to_columns(lines: Lines, request: Request, membership: Membership, *, may_be_other_format: bool) -> Columns:
    """Turn lines into columns. If they `may_be_other_format`, boxes that plainly contradict YOLO's are read in one."""
    if not request.is_truth:
        lines = without_empty_masks(lines)
    elif request.comes_first:  # on the second side, a repeat is a false positive
        lines = without_repeats(lines)
    declared = membership.dataset.keypoint_shape if membership.dataset else None
    contents = find_contents(lines, request, declared)
    extracted = extract_shapes(lines, contents, request)
    source = _source(lines.fileset.path, contents, membership)
    if not request.box_format and len(lines):
        if may_be_other_format and request.geometry == "bbox" and not contents.is_polygon.any():
            source = source.replace(readings=_readings(extracted.boxes, contents.scores))
        else:
            _refuse_pixels(extracted.boxes, lines.fileset.path, request)
    return class_lines.to_columns(
        lines,
        source,
        boxes=extracted.boxes,
        box_format=extracted.box_format,
        scores=contents.scores,
        shapes=extracted.shapes,
    )


def _source(path: str, contents: Contents, membership: Membership) -> Source:
    """Describe the input by the shapes that it holds, and by its ``data.yaml``."""
    source = Source(name=path, traits=TRAITS, holds=contents.geometries)
    if contents.keypoint_shape:
        source = source.replace(keypoint_shape=(contents.keypoint_shape.points, contents.keypoint_shape.numbers))
    if contents.are_rotated_boxes:
        source = source.replace(also_holds="obb", native="obb")
    elif contents.is_polygon.any():
        source = source.replace(also_holds="segm")
    elif contents.geometries:
        source = source.replace(also_holds=contents.geometries[0])
    dataset = membership.dataset
    if dataset is None:
        return source
    also_read = [dataset.path, *splits.all_places(dataset)]
    return source.replace(split=membership.split, sigmas=dataset.sigmas, also_read=also_read)


def _readings(boxes: Floats, scores: Floats | None) -> tuple[Reading, ...]:
    """Return a reading for each box format that is in the unit of the numbers."""
    return tuple(
        Reading(box_format=box_format, boxes=boxes, scores=scores, score_last=True)
        for box_format in box_formats_for(boxes)
    )


def _refuse_pixels(boxes: Floats, path: str, request: Request) -> None:
    """Raise if the boxes are too large to be normalized. NaN and infinity get an error of their own later."""
    if np.isfinite(boxes).all() and not looks_normalized(boxes):
        raise InputError(
            f"{path}: its coordinates look like pixels, but YOLO's are shares of the image's size. "
            f"State their layout with {request.flag('boxes')}."
        )
