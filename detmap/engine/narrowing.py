"""Narrow what counts to the objects of some sizes, in a region, or without some attributes.

Nothing is removed: the other objects are ignored as difficult ones are, so a detection on one is no false positive.
"""

import numpy as np

from detmap._base.arrays import Bools, Floats
from detmap.data import Rows, TruthRows
from detmap.data.boxes import around, to_xyxy
from detmap.data.geometry import Keypoints
from detmap.engine.matching import Matches
from detmap.errors import InputError, Notice, count, first_few, quote
from detmap.settings.protocols import Point, Protocol

_MOST_LISTED = 20  # fields or values in a message
_WORDS_FOR_CLASS = ("class", "label", "name", "category", "category_id")


def narrow(matches: Matches) -> Matches:
    """Check the protocol's `only_area`, `only_region` and `ignore` against the ground truth, and apply them."""
    aligned = matches.aligned
    check_fields(aligned.joined.truth, aligned.protocol)
    narrowed = apply_narrowing(matches)
    leaves_none = matches.objects.counted().any() and not narrowed.objects.counted().any()
    if leaves_none and not aligned.truth.source.partial:
        raise _nothing_counts(matches)
    truth = aligned.truth.with_notices(*_unused_values(aligned.joined.truth, aligned.protocol))
    return narrowed.replace(aligned=aligned.replace(truth=truth))


def apply_narrowing(matches: Matches) -> Matches:
    """Apply those rules, if there are any, to a table as `match` gives it."""
    aligned = matches.aligned
    if not aligned.protocol.narrows:
        return matches
    objects_kept = list(_objects_kept(aligned.truth, aligned.protocol).values())
    detections_kept = list(_places_kept(aligned.detections, aligned.protocol).values())
    may_be_fp = np.logical_and.reduce(detections_kept) if detections_kept else None
    return matches.counting_only(np.logical_and.reduce(objects_kept), may_be_fp=may_be_fp)


def with_ignored_attributes(truth: TruthRows, protocol: Protocol) -> Bools:
    """Tell (G,) which objects meet any of the conditions of `ignore`."""
    ignored = np.zeros(len(truth), np.bool_)
    if truth.attributes is not None:
        for field, value in protocol.ignored_values:
            ignored |= truth.attributes.has_value(field, value)
    return ignored


def check_fields(truth: TruthRows, protocol: Protocol) -> None:
    """Raise for a field of `ignore` that no object has."""
    known = [] if truth.attributes is None else sorted(truth.attributes.columns)
    unknown = [field for field, _ in protocol.ignored_values if field not in known]
    if not unknown or not len(truth):
        return
    field = unknown[0]
    if field in truth.images.fields().columns:
        raise InputError(
            f"--ignore: {quote(field)} is a field of the images in {truth.source.name}, not of its objects. "
            "To score each of its values apart, give it to --slice-by. To leave images out, list the others with "
            "--only-images."
        )
    what_there_is = (
        f"Its objects have {first_few(known, _MOST_LISTED)}." if known else "Its objects have no attributes."
    )
    if field.lower() in _WORDS_FOR_CLASS:
        what_there_is += " To leave out classes, use --only-classes or --class-map."
    raise InputError(f"--ignore: no object in {truth.source.name} has the field {quote(field)}. {what_there_is}")


def _objects_kept(truth: TruthRows, protocol: Protocol) -> dict[str, Bools]:
    """Tell (G,) which objects each option keeps, under the flag of each that is set."""
    kept = _places_kept(truth, protocol)
    if protocol.ignore:
        kept["--ignore"] = ~with_ignored_attributes(truth, protocol)
    return kept


def _places_kept(rows: Rows, protocol: Protocol) -> dict[str, Bools]:
    """Tell (N,) which rows are within the area and within the region, under the flag of each that is set."""
    kept = {}
    if protocol.only_area:
        low, high = protocol.only_area
        areas = rows.area_of()
        kept["--only-area"] = (areas >= low) & (areas <= high)
    if protocol.only_region:
        kept["--only-region"] = _centred_in(protocol.only_region, rows)
    return kept


def _centred_in(region: tuple[Point, ...], rows: Rows) -> Bools:
    """Tell (N,) which rows have the centre of their upright box inside a polygon, or on its outline."""
    import shapely  # slow to import, and most jobs have no region

    polygon = shapely.Polygon(region)
    shapely.prepare(polygon)
    left, top, right, bottom = _upright_boxes(rows).T
    return np.asarray(shapely.intersects_xy(polygon, (left + right) / 2, (top + bottom) / 2))


def _upright_boxes(rows: Rows) -> Floats:
    """Return (N, 4) xyxy boxes. One that was drawn around a skeleton loses the hidden points, which lie at 0, 0."""
    boxes = to_xyxy(rows.boxes, rows.box_format)
    skeletons = rows.shapes_of(Keypoints)
    if skeletons is None or not len(rows):
        return boxes
    points = skeletons.points[:, :, :2]
    is_shown = np.asarray(points.any(axis=2, keepdims=True))
    is_drawn_around = (boxes == around(skeletons.points)).all(axis=1) & is_shown.any(axis=(1, 2))
    top_left = np.where(is_shown, points, np.inf).min(axis=1)
    bottom_right = np.where(is_shown, points, -np.inf).max(axis=1)
    return np.where(is_drawn_around[:, None], np.hstack([top_left, bottom_right]), boxes)


def _nothing_counts(matches: Matches) -> InputError:
    """Return the error for options that leave none of the objects that counted, with how many each one leaves."""
    truth = matches.aligned.truth.take(np.flatnonzero(matches.objects.counted()))
    kept_by_option = _objects_kept(truth, matches.aligned.protocol)
    left = [f"{option} leaves {np.count_nonzero(kept):,}" for option, kept in kept_by_option.items()]
    message = (
        f"{truth.source.name}: no object counts any more, so no AP is defined. "
        f"Of its {count(len(truth), 'object')}, {' and '.join(left)}."
    )
    if matches.aligned.protocol.only_area:
        areas = truth.area_of()
        message += f" Their areas run from {areas.min():.0f} to {areas.max():.0f} square pixels."
    if matches.aligned.protocol.only_region:
        boxes = to_xyxy(truth.boxes, truth.box_format)
        x_min, y_min = boxes[:, :2].min(axis=0)
        x_max, y_max = boxes[:, 2:].max(axis=0)
        message += f" They lie between the points {x_min:.0f},{y_min:.0f} and {x_max:.0f},{y_max:.0f}."
    return InputError(f"{message} Let more of them count.")


def _unused_values(truth: TruthRows, protocol: Protocol) -> list[Notice]:
    """Notice each value of `ignore` that no object has. It may be a typo, or merely absent from this split."""
    attributes = truth.attributes
    if attributes is None or not len(truth):
        return []
    notices = []
    for field, value in protocol.ignored_values:
        if attributes.has_value(field, value).any():
            continue
        known = first_few(sorted(attributes.rows_by_name(field)), _MOST_LISTED)
        message = (
            f"--ignore: no object in {truth.source.name} has the value {quote(value)} for {quote(field)}, so that "
            f"leaves nothing out. Its values are {known}."
        )
        if "," in value:
            message += " Give each value as a FIELD=VALUE of its own."
        notices.append(Notice("nothing-ignored", message))
    return notices
