"""Describe what a reader is asked for."""

from collections.abc import Sequence

from detmap._base.records import Record
from detmap.data import TruthRows
from detmap.settings.options import ReadingOptions, RuleOptions
from detmap.settings.parsing import ColumnRoles, PathOrValues

USE_NO_SCORES = "For boxes without scores, use --no-scores."
USE_TRUTH_SCORE = "To score one model against another's detections, use --truth-score."


class Request(Record, frozen=True, kw_only=True):
    """Which side to read, and how. Its properties pick that side's options.

    Attributes:
        is_truth: whether the ground truth is wanted, and not detections.
        swapped: whether the input stands in the place of the other side, whose options then apply to it.
        geometry: the shapes to read, as a value of ``--iou-type``.
        options: the reading options of both sides.
        rules: the protocol and its settings, as far as the user stated them.
        numbering_stated: whether the user said how class ids count, so that names beside them play no part.
        against: the ground truth, when detections are read for it. What it declares helps to read them.
        with_ids: whether to read the id of each annotation too.
        with_attributes: whether to read the objects' attributes and the images' fields too.
        outlines_optional: whether a box among polygons has an empty mask, and is no error.
        nothing_else: whether to refuse records that hold more than is read.
    """

    is_truth: bool
    swapped: bool = False
    geometry: str
    options: ReadingOptions = ReadingOptions()
    rules: RuleOptions = RuleOptions()
    numbering_stated: bool = False
    against: TruthRows | None = None
    with_ids: bool = False
    with_attributes: bool = False
    outlines_optional: bool = False
    nothing_else: bool = False

    def as_other_kind(self) -> "Request":
        """Ask for the same input with the same options: as labels if it was wanted as detections, and the reverse."""
        return self.replace(is_truth=not self.is_truth, swapped=not self.swapped, with_attributes=False)

    @property
    def comes_first(self) -> bool:
        """Whether the input stands in the place of the ground truth."""
        return self.is_truth != self.swapped

    @property
    def scores_are_optional(self) -> bool:
        """Whether detections may lack scores."""
        return self.rules.no_scores and not self.is_truth and not self.swapped

    @property
    def side(self) -> str:
        """What a message calls this side."""
        return "ground truth" if self.is_truth else "detections"

    @property
    def box_format(self) -> str | None:
        """The box format that the user stated for this side."""
        return self.options.truth_boxes if self.comes_first else self.options.detections_boxes

    @property
    def format(self) -> str | None:
        """The file format that the user stated for this side, in lower case."""
        stated = self.options.truth_format if self.comes_first else self.options.detections_format
        return stated.strip().lower() if stated else None

    @property
    def columns(self) -> ColumnRoles | None:
        """The roles that the user stated for the columns of this side's table."""
        return self.options.truth_columns if self.comes_first else self.options.detections_columns

    @property
    def side_names(self) -> PathOrValues | None:
        """The class names that the user gave for this side alone."""
        return self.options.truth_names if self.comes_first else self.options.detections_names

    @property
    def names(self) -> PathOrValues | None:
        """The class names that the user gave for this side, or else for both."""
        return self.side_names or self.options.names

    @property
    def known_classes(self) -> Sequence[str]:
        """The ground truth's class names, which tell a file for each class from a file for each image."""
        return () if self.against is None else self.against.classes.titles()

    @property
    def other_kind_advice(self) -> str:
        """The sentence that names the option under which this side may be of the other kind."""
        if self.comes_first and not self.is_truth:
            return "With --truth-score, the first input needs scores too."
        if self.rules.no_scores and not self.comes_first:
            return "With --no-scores, the second input may hold labels or detections."
        return USE_TRUTH_SCORE if self.is_truth else USE_NO_SCORES

    def flag(self, setting: str) -> str:
        """Spell the flag of one of this side's settings, such as ``--truth-boxes`` for "boxes"."""
        side = "truth" if self.comes_first else "detections"
        return f"--{side}-{setting}"
