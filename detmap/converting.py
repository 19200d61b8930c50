"""The flow behind `convert`: load one side, settle what it means, keep a subset, and write it in another format."""

import os

import numpy as np

from detmap import loading, pipeline
from detmap._base import parallel
from detmap._base.output import check_new_folder
from detmap._base.records import Record
from detmap.data import DetectionRows, Images, Rows, TruthRows
from detmap.data.boxes import is_normalized, to_corners
from detmap.data.geometry import DEFAULT_GEOMETRY, GEOMETRIES, OverlapRules, RotatedBoxes, geometry_held
from detmap.data.rows import REGION
from detmap.engine.align import join, subsets, units
from detmap.engine.align.aligned import without_placeholder_areas
from detmap.engine.align.box_fit import check_box_formats
from detmap.engine.align.box_formats import infer_box_format
from detmap.engine.align.classes import join_classes
from detmap.engine.align.image_sizes import picture_files, with_measured_sizes
from detmap.engine.align.label_files import without_strays
from detmap.engine.align.mapping import map_one_side
from detmap.errors import InputError, Notice, count
from detmap.formats.support.pictures import picture_sizes
from detmap.memory.per_image import ImageSequence
from detmap.reports.targets import Inputs
from detmap.settings import parsing
from detmap.settings.options import JoinOptions, Options
from detmap.writers.first_pixel import counted_from_one
from detmap.writers.losses import fit
from detmap.writers.registry import Target, choose_target

_Source = loading.TruthSource | loading.DetectionsSource


class Conversion(Record, frozen=True, kw_only=True):
    """What `convert` wrote.

    Attributes:
        path: the file or folder.
        format: its format, as ``to`` names it.
        role: "ground truth" or "detections".
        n_rows: the number of objects or detections.
        n_images: the number of images.
        notices: what was assumed in reading, and what the format could not hold.
    """

    path: str
    format: str
    role: str
    n_rows: int
    n_images: int
    notices: list[Notice]

    def __str__(self) -> str:
        """Say in one line what was written."""
        rows = count(self.n_rows, "detection" if self.role == "detections" else "object")
        return f"Wrote {rows} in {count(self.n_images, 'image')} to {self.path}, as {self.format}."


def convert(source: object, path: object, options: Options, *, to: str | None, truth: object) -> Conversion:
    """Write one side in another format. Detections take the ids, names and image sizes of `truth`, if that is given."""
    path = parsing.path(path)
    target = choose_target(path, to).for_geometry(options.rules.geometry if options.rules.iou_type else None)
    if target.suffix is None:
        check_new_folder(path)
    Inputs.of(options, [source, truth]).check(path, "convert")
    options = loading.with_files_read(options)
    with parallel.using(options.run.threads):
        if truth is None:
            either = loading.either_source(source)
            _check_images_are_known(either)
            rows = _load_alone(either, target, options.replace(joining=loading.join_options_for(options, either)))
            truth_rows = None
        else:
            truth_source = loading.truth_source(truth)
            detections_source = loading.detections_source(source)
            sides = _load_both(truth_source, detections_source, target, options)
            options = options.replace(joining=loading.join_options_for(options, truth_source, detections_source))
            rows = _joined_to_truth(sides, options)
            truth_rows = sides.truth
        Inputs.of(options, [rows, truth_rows]).check(path, "convert")
        rows = fit(_subset(rows, options.joining), target)
        if target.prefers_rotated and options.rules.iou_type is None:
            rows = _as_rotated(rows)
        if target.counts_from_one and isinstance(rows, DetectionRows):
            rows = counted_from_one(rows, truth_rows)
        made_up = target.load().write(rows, path)
    return Conversion(
        path=path,
        format=target.name,
        role="ground truth" if isinstance(rows, TruthRows) else "detections",
        n_rows=len(rows),
        n_images=len(rows.images.keys),
        notices=[*rows.source.notices, *made_up],
    )


def _check_images_are_known(source: _Source) -> None:
    """Refuse a list of images without ids, where there is no other side to take them from."""
    if isinstance(source, ImageSequence) and source.images is None:
        raise InputError(
            "convert: the entries of the list have no image_id, and the output must say which image each box is in. "
            "Give each entry its image_id, or give a dict by image id."
        )


def _load_alone(source: _Source, target: Target, options: Options) -> Rows:
    """Load either side, and take the steps of the join that need no other."""
    if options.joining.numbering_stated:
        raise InputError(
            "--class-offset and --classes-by-index say how class ids become the ground truth's. Name it with --truth."
        )
    rows = loading.load_either_side(source, options, with_attributes=True)
    rows = _with_other_shapes(rows, source, target, options)
    if isinstance(rows, TruthRows):
        rows = without_strays(rows, [], JoinOptions())
    rows, _ = with_measured_sizes(units.as_normalized(rows), rows)
    rows = infer_box_format(rows)
    rows = rows.with_notices(*check_box_formats([rows], refuse=not options.joining.as_is))
    if isinstance(rows, TruthRows):
        rows = without_placeholder_areas(rows, geometry_held(rows))
    rows = map_one_side(rows, options.joining)
    return rows.replace(images=_as_pictured(rows.images))


def _with_other_shapes(rows: Rows, source: _Source, target: Target, options: Options) -> Rows:
    """Add the shapes that the input holds beside those that were read. With a stated geometry, add only the boxes."""
    stated = options.rules.iou_type
    if stated is None:
        for name in rows.source.holds:
            if name in target.shapes and not GEOMETRIES[name].own_shapes(rows):
                other = _read_again(rows, source, options.with_values(iou_type=name))
                if other is not None:
                    rows = rows.replace(shapes=rows.shapes + GEOMETRIES[name].own_shapes(other))
        return rows

    geometry = GEOMETRIES[stated](OverlapRules())
    if len(rows):
        geometry.select(rows)  # raises if the input has no such shapes
    rows = rows.replace(shapes=geometry.own_shapes(rows))
    if not units.has_boxes(rows):
        other = _read_again(rows, source, options.with_values(iou_type=DEFAULT_GEOMETRY))
        if other is not None:
            return rows.replace(boxes=other.boxes, box_format=other.box_format)
    return rows


def _read_again(rows: Rows, source: _Source, options: Options) -> Rows | None:
    """Read an input in another geometry. Return None unless that gives the same rows in the same unit."""
    try:
        other = loading.load_either_side(source, options)
    except InputError:
        return None
    is_same_unit = is_normalized(rows.box_format) == is_normalized(other.box_format)
    are_same_rows = np.array_equal(rows.image, other.image) and np.array_equal(rows.label, other.label)
    return other if is_same_unit and are_same_rows else None


def _as_pictured(images: Images) -> Images:
    """Give images without an id the name of their picture, and images without a size its size."""
    places, files = picture_files(images)
    pictured = np.flatnonzero(places >= 0)
    if not len(pictured):
        return images
    sizes = images.sizes.copy()
    unsized = pictured[np.isnan(sizes[pictured, 0])]
    sizes[unsized] = picture_sizes([files[place] for place in places[unsized]], required=False)
    if images.numbered:
        return images.replace(sizes=sizes)
    names = list(images.titles())
    for image in pictured.tolist():
        names[image] = os.path.relpath(files[places[image]], images.folder).replace(os.sep, "/")
    return images.replace(names=names, sizes=sizes)


def _load_both(
    truth: loading.TruthSource, detections: loading.DetectionsSource, target: Target, options: Options
) -> loading.Sides:
    """Load detections beside their ground truth. A test set has no shapes, so rotated boxes stay rotated beside it."""
    have_no_ids = all(isinstance(side, ImageSequence) and side.images is None for side in (truth, detections))
    sides = loading.load_sides(truth, [detections], options)
    native = sides.models[0].source.native
    is_open = options.rules.iou_type is None and not len(sides.truth)
    if is_open and native in target.shapes and native != sides.protocol.iou_type:
        sides = loading.load_sides(truth, [detections], options.with_values(iou_type=native))
    if have_no_ids:
        message = "Neither list has image ids, so the images are numbered from 0. Give each entry its image_id."
        return sides.replace(models=[sides.models[0].with_notices(Notice("ids-lacking", message))])
    return sides


def _joined_to_truth(sides: loading.Sides, options: Options) -> DetectionRows:
    """Put detections over the ground truth's images and classes. As in scoring, a provable mix-up is refused."""
    (detections,) = sides.models
    if len(sides.truth):  # a test set lists its images and classes, and has no objects to check against
        whole = options.with_values(only_classes=None)
        pipeline.score(sides.truth, detections, sides.protocol, whole)
    else:
        detections = units.as_normalized(detections)
    joined = join(sides.truth, detections, options.joining, sides.protocol)
    truth, detections = with_measured_sizes(joined.truth, joined.detections)
    _, detections = join_classes(truth, detections, joined.numbering)
    return detections


def _as_rotated(rows: Rows) -> Rows:
    """Give upright boxes their corners as shapes, so that they can be scored against rotated labels."""
    if rows.shapes_of(RotatedBoxes) is not None:
        return rows
    return rows.replace(shapes=(RotatedBoxes(corners=to_corners(rows.boxes, rows.box_format)),))


def _subset(rows: Rows, options: JoinOptions) -> Rows:
    """Keep the images and the classes that the options choose."""
    if options.only_images is not None:
        rows = subsets.on_images(rows, subsets.chosen_images(rows, options.only_images))
    if options.only_classes:
        rows = _of_classes(rows, options.only_classes)
    return rows


def _of_classes(rows: Rows, wanted: list[object]) -> Rows:
    """Keep some classes and their rows. Ignore regions hold for all classes, so they stay."""
    keep = np.zeros(len(rows.classes.keys), np.bool_)
    keep[[subsets.find_class(rows.classes, name, "--only-classes") for name in wanted]] = True
    is_kept = keep[rows.label]
    if isinstance(rows, TruthRows):
        is_region = (rows.flags & REGION) != 0
        is_kept |= is_region
        keep[rows.label[is_region]] = True
    keys = [key for key, stays in zip(rows.classes.keys, keep) if stays]
    return rows.take(np.flatnonzero(is_kept)).with_classes(rows.classes.replace(keys=keys))
