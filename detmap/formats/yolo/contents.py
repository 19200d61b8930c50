"""Tell what the numbers on a YOLO line are: a box, a polygon, or a box and keypoints; then a score and a track id."""

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.records import Record
from detmap.data.boxes import numbers_in
from detmap.formats.support.class_lines import refuse_track_ids
from detmap.formats.support.dataset_yaml import KeypointShape
from detmap.formats.support.lines import Lines
from detmap.formats.support.request import Request
from detmap.formats.yolo.conventions import BOX, CORNERS, ends_in_track_id, pose_width
from detmap.formats.yolo.pose import infer_keypoint_shape

_TRIANGLE = 6  # the numbers of the smallest polygon
_SCORE_AND_TRACK_ID = 2


class Contents(Record, frozen=True, kw_only=True):
    """What N lines hold.

    Attributes:
        widths: (N,) how many of a line's numbers are its shape.
        is_polygon: (N,) whether that shape is a polygon.
        keypoint_shape: the shape of the keypoints, if boxes are followed by any.
        scores: (N,) for detections.
    """

    widths: Ints
    is_polygon: Bools
    keypoint_shape: KeypointShape | None
    scores: Floats | None

    @property
    def are_polygons(self) -> bool:
        """Whether there are lines, and each is a polygon."""
        return bool(len(self.widths) and self.is_polygon.all())

    @property
    def are_rotated_boxes(self) -> bool:
        """Whether there are lines, and each is a polygon of four points."""
        return self.are_polygons and bool((self.widths == CORNERS).all())

    @property
    def geometries(self) -> tuple[str, ...]:
        """The geometries, beside boxes, that every line has."""
        if self.keypoint_shape and (self.widths > BOX).all():
            return ("keypoints",)
        if self.are_rotated_boxes:
            return ("obb", "segm")
        if self.are_polygons:
            return ("segm",)
        return ()


def find_contents(lines: Lines, request: Request, declared: KeypointShape | None) -> Contents:
    """Tell what each line holds, or raise. `declared` is the ``kpt_shape`` of the files' own ``data.yaml``."""
    if not request.is_truth:
        lines.require(
            lines.widths > BOX, "a class, a box and a score: save predictions with save_conf=True, or use --no-scores"
        )
    keypoint_shape = declared or infer_keypoint_shape(lines, request)
    box_width = numbers_in(request.box_format) if request.box_format else BOX
    widths = lines.widths
    scores = None
    if not request.is_truth:
        widths = _widths_before_score(lines, box_width, keypoint_shape)
        scores = lines.numbers[lines.starts + widths]
        refuse_track_ids(lines.fileset.path, scores)

    is_box = widths == box_width
    if keypoint_shape:
        is_polygon = np.zeros(len(lines), np.bool_)
        wanted = f"a class, a box and {keypoint_shape.points} keypoints of {keypoint_shape.numbers} numbers"
        if declared:
            wanted += ", as kpt_shape says"
        require_shape(lines, is_box | (widths == pose_width(keypoint_shape)), wanted, request)
    else:
        is_polygon = (widths >= _TRIANGLE) & (widths % 2 == 0)
        require_shape(lines, is_box | is_polygon, "a class, then a box, a polygon or a box and keypoints", request)
    return Contents(widths=widths, is_polygon=is_polygon, keypoint_shape=keypoint_shape, scores=scores)


def require_shape(lines: Lines, fits: Bools, wanted: str, request: Request) -> None:
    """Raise for the first line that lacks the wanted shape, which in detections a score must follow."""
    if not request.is_truth:
        wanted += ", then a score (save_conf=True), or use --no-scores"
    elif not request.swapped:
        wanted += "; if these are detections, use --truth-score"
    lines.require(fits, wanted)


def _widths_before_score(lines: Lines, box_width: int, keypoint_shape: KeypointShape | None) -> Ints:
    """Count the numbers before each line's score. A tracker adds an id to the lines of the objects that it follows."""
    has_room_for_id = lines.widths == box_width + _SCORE_AND_TRACK_ID
    if keypoint_shape:
        pose = pose_width(keypoint_shape)
        wanted = "a class, a box, keypoints and a score: save predictions with save_conf=True"
        lines.require(lines.widths != pose, wanted)
        has_room_for_id = np.where(lines.widths > pose, lines.widths == pose + _SCORE_AND_TRACK_ID, has_room_for_id)
    elif box_width % 2 == 0:
        has_room_for_id = lines.widths % 2 == 0  # a box or a polygon, and a score, would be an odd count
    is_tracked = has_room_for_id & ends_in_track_id(lines)
    return np.where(is_tracked, lines.widths - _SCORE_AND_TRACK_ID, lines.widths - 1)
