"""Fit rows to a format, and say what that format cannot hold of them."""

import numpy as np

from detmap._base.arrays import Ints
from detmap.data import DetectionRows, Rows, TruthRows
from detmap.data.boxes import areas
from detmap.data.geometry import GEOMETRIES, Keypoints, Masks
from detmap.data.rows import CROWD, DIFFICULT, REGION
from detmap.data.tables import image_name
from detmap.engine.align.benchmarks import usual_protocol
from detmap.errors import InputError, Notice, count
from detmap.writers.attributes import with_attributes_held
from detmap.writers.flags import regions_as_crowds
from detmap.writers.registry import Target

_FLAG_NOUNS = {CROWD: "crowd", DIFFICULT: "difficult object", REGION: "ignore region"}


def fit(rows: Rows, target: Target) -> Rows:
    """Return what a format can hold of the rows, with a notice for each thing that is left out or changed."""
    if isinstance(rows, DetectionRows) and not target.has_detections:
        raise InputError(f"{rows.source.name}: these are detections, and {target.name} has no scores. Use --to coco.")
    losses = _lost_shapes(rows, target) + _lost_ids(rows, target)
    rows = rows.replace(shapes=tuple(shapes for shapes in rows.shapes if shapes.geometry_name in target.shapes))
    if not rows.shapes:
        cause = f"it has no box, and {target.name} cannot hold its shape. Use --to coco."
        rows.refuse(np.isnan(rows.boxes[:, 0]), cause)
    if isinstance(rows, TruthRows):
        losses += _lost_flags(rows, target) + _lost_areas(rows, target) + _lost_rules(rows, target)
        rows, lost_attributes = with_attributes_held(rows, target)
        losses += lost_attributes
        rows = _with_flags_held(rows, target)
    elif target.has_class_files and len(rows) and not rows.classes.named:
        losses.append("its class ids, so they stand in for the names that a server looks for. Add --truth or --names.")
    notices = [Notice("not-converted", f"{rows.source.name}: {target.name} cannot hold {loss}") for loss in losses]
    return rows.with_notices(*notices)


def _lost_shapes(rows: Rows, target: Target) -> list[str]:
    """Describe the shapes of the input that are not written."""
    read = {shapes.geometry_name for shapes in rows.shapes}
    losses = []
    for name, geometry in GEOMETRIES.items():
        if geometry.shapes_type is None or name not in {*read, *rows.source.holds}:
            continue
        if name in target.shapes_on_request and name not in target.shapes:
            losses.append(f"its {geometry.noun} beside what is written. To write those, use --iou-type {name}.")
        elif name not in target.shapes:
            losses.append(f"its {geometry.noun}, so only boxes are written.")
        elif name not in read:
            losses.append(f"its {geometry.noun} beside what was read. To write those, use --iou-type {name}.")
    return losses


def _lost_ids(rows: Rows, target: Target) -> list[str]:
    """Describe the image ids that file names take the place of."""
    images = rows.images
    if target.has_ids or not images.numbered:
        return []
    if not images.names:
        fix = " To write the file names, add --truth." if isinstance(rows, DetectionRows) else ""
        return [f"its image ids, so they stand in for the names of files.{fix}"]
    if all(image_name(name) == str(key) for key, name in zip(images.keys, images.names)):
        return []
    return ["its image ids, so the images go by their file names."]


def _lost_flags(truth: TruthRows, target: Target) -> list[str]:
    """Describe what becomes of the flagged objects that the format has no flag for."""
    losses = []
    for flag, noun in _FLAG_NOUNS.items():
        n_flagged = int(np.count_nonzero(truth.flags & flag))
        if not n_flagged or flag & target.flags:
            continue
        if target.flags & CROWD:
            outcome = "Each is written as a crowd of every class."
        elif target.flags & DIFFICULT and flag == CROWD:
            outcome = "Each is written as a difficult object."
        else:
            outcome = "Each is left out, so a detection on it becomes a false positive."
        losses.append(f"its {count(n_flagged, noun)}. {outcome}")
    return losses


def _with_flags_held(truth: TruthRows, target: Target) -> TruthRows:
    """Change or leave out flagged objects, as `_lost_flags` describes. None becomes an object that counts."""
    if target.flags & CROWD:
        return regions_as_crowds(truth)
    if target.flags & DIFFICULT:
        flags: Ints = np.where(truth.flags & CROWD, truth.flags | DIFFICULT, truth.flags)
        return truth.replace(flags=flags).take(np.flatnonzero((flags & REGION) == 0))
    return truth.take(np.flatnonzero((truth.flags & (CROWD | DIFFICULT | REGION)) == 0))


def _lost_areas(truth: TruthRows, target: Target) -> list[str]:
    """Describe the stated areas, if they are not those of the boxes."""
    if target.has_areas or truth.areas is None:
        return []
    are_own = np.isnan(truth.areas) | np.isclose(truth.areas, areas(truth.boxes, truth.box_format))
    if are_own.all():
        return []
    if truth.shapes_of(Keypoints) is not None:
        return ["its stated areas, by which OKS is scaled, so the scores of keypoints will change."]
    if truth.shapes_of(Masks) is not None:
        return ["its stated areas, so the figures by object size will go by the pixels of each mask."]
    return ["its stated areas, so the figures by object size will change."]


def _lost_rules(truth: TruthRows, target: Target) -> list[str]:
    """Describe what told the ground truth's benchmark, and its rules."""
    losses = []
    protocol = usual_protocol(truth)
    if protocol not in target.protocols:
        if truth.image_labels is not None:
            losses.append(f"its image-level labels, on which the scores of {protocol} depend.")
        losses.append(f"which benchmark it belongs to. To score by the same rules, state --protocol {protocol}.")
    if truth.source.sigmas and "keypoints" in target.shapes and not target.has_sigmas:
        losses.append("its sigmas. To score keypoints alike, state them with --sigmas.")
    return losses
