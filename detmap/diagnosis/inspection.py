"""What one input holds, and what looks wrong in it."""

from typing import Any

import numpy as np

from detmap.alignment import layouts
from detmap.alignment.classes import merge_spellings
from detmap.alignment.images import with_measured_sizes
from detmap.alignment.scene import without_placeholder_areas
from detmap.data import Detections, GroundTruth, Rows
from detmap.data.boxes import extents, is_normalized, to_xyxy
from detmap.diagnosis import caveats
from detmap.errors import Notice, count
from detmap.geometry import geometry_of
from detmap.options import Options
from detmap.protocols import COCO_RANGES, PROTOCOLS
from detmap.summary.evaluation import count_truth
from detmap.version import JSON_FORMAT


def inspect(rows: Rows, options: Options) -> dict[str, Any]:
    rows = rows.but(images=rows.images._replace(folder=options.images or rows.images.folder))
    rows, _ = with_measured_sizes(rows, rows)
    certain = True
    try:
        rows = layouts.settle(rows)
    except layouts.UnclearLayout as error:
        rows, certain = rows.noting(Notice("layout-unknown", str(error))), False
    rows, layout = merge_spellings(rows), rows.box_format
    sized = certain and not (is_normalized(layout) and np.isnan(rows.images.sizes[rows.image]).any())
    notices = list(filter(None, [caveats.outside_images(rows)]))

    shape = "segm" if rows.masks else "obb" if rows.corners is not None else "bbox"
    rules = PROTOCOLS["coco"].for_geometry(shape)
    rows = layouts.in_pixels_of(rows, np.nan_to_num(rows.images.sizes, nan=1.0))
    if isinstance(rows, GroundTruth):
        rows = without_placeholder_areas(rows, rules)
        counts = count_truth(rows, rows.flags != 0) | {"detections": 0}
    else:
        counts = {"images": len(rows.images.keys), "objects": 0, "ignored": 0, "detections": len(rows)}
        counts["classes"] = len(np.unique(rows.label))
    if rows.keypoints is not None:
        rules = rules.for_geometry("keypoints")._replace(sigmas=(1.0,) * rows.keypoints.shape[1])
    rows = geometry_of(rules).measure(rows)
    notices += _faults(rows) if certain else []
    areas = rows.area_of()
    ranges = [(name, (areas >= low) & (areas < high)) for name, low, high in COCO_RANGES[1:]]

    classes = len(rows.classes.keys)
    columns: dict[str, list[Any]] = {
        "name": rows.classes.titles(),
        "count": np.bincount(rows.label, minlength=classes).tolist(),
    }
    for name, inside in ranges:
        columns[name] = np.bincount(rows.label[inside], minlength=classes).tolist() if sized else [None] * classes
    report = {
        "format": JSON_FORMAT,
        "path": rows.source.name,
        "read_as": rows.source.format,
        "role": "ground truth" if isinstance(rows, GroundTruth) else "detections",
        "boxes": layout if certain else None,
        "also_holds": rows.source.richer,
        "counts": {name: counts[name] for name in ("images", "objects", "ignored", "detections", "classes")},
        "empty_images": int((np.bincount(rows.image, minlength=len(rows.images.keys)) == 0).sum()),
        "sizes": {name: int(inside.sum()) if sized else None for name, inside in ranges},
        "per_class": [dict(zip(columns, row)) for row in zip(*columns.values())],
        "notices": [notice._asdict() for notice in [*rows.source.notices, *notices]],
    }
    if isinstance(rows, Detections) and len(rows):
        report["scores"] = {
            "min": float(rows.scores.min()),
            "median": float(np.median(rows.scores)),
            "max": float(rows.scores.max()),
        }
    return report


def _faults(rows: Rows) -> list[Notice]:
    if not len(rows):
        return [Notice("no-rows", f"{rows.source.name}: it holds no objects or detections.")]
    (width, height), corners = extents(rows.boxes, rows.box_format), to_xyxy(rows.boxes, rows.box_format)
    frame = rows.images.sizes[rows.image]
    outside = ((corners[:, :2] < -0.02 * frame - 1) | (corners[:, 2:] > 1.02 * frame + 1)).any(axis=1)
    notices = [
        Notice(code, f"{count(int(faulty.sum()), 'box')} {what}, the first at {rows.place(int(faulty.argmax()))}.")
        for code, what, faulty in [
            ("inverted-boxes", "with a negative width or height", (width < 0) | (height < 0)),
            ("empty-boxes", "of zero size", width * height == 0),
            ("boxes-outside-images", "partly outside the image", outside),
        ]
        if faulty.any()
    ]
    scores = [rows.scores] if isinstance(rows, Detections) else []
    if repeats := caveats.count_repeats(rows, np.arange(len(rows)), rows.label, *scores):
        notices.append(Notice("duplicate-rows", f"Exact duplicates: {count(repeats, 'row')}."))
    if scores and (filtered := caveats.filter_notice(scores[0])):
        notices.append(filtered)
    return notices
