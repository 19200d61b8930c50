"""The JSON results of evaluate, compare and inspect as types, for writing them and for reading them back.

An undefined figure is None. A key marked `Usual` is one that a type checker takes for granted, although a result can
lack it: the protocol has no such metric, or an earlier release saved the result.

Keys that depend on options, such as ``mAP42``, ``mAP_tiny`` or a class's ``AP42``, cannot be listed. Reach them through
``result.flat()``, ``dict(result.metrics)`` or ``dict(result.per_class[0])``.
"""

from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict, final

from detmap.engine.align.inputs import Input as Input
from detmap.engine.align.inputs import Inputs as Inputs

if TYPE_CHECKING:
    from typing import Required as Usual
else:
    from typing import NotRequired as Usual


# What several kinds of result hold.


class ProtocolRules(TypedDict):
    """Every rule that affects a score, as `Protocol` describes them. An area range is its two ends, by name."""

    name: str
    iou_type: str
    iou: list[float]
    interpolation: str
    strict: bool
    extra_pixel: bool
    single_precision: bool
    falls_back: bool
    last_wins: bool
    flagged: str
    crowd: str
    difficult: str
    max_detections: list[int]
    cap_scope: str
    federated: bool
    drops: str
    area_ranges: dict[str, list[float]]
    sigmas: list[float]
    even_sigmas: Usual[bool]
    oks_box_share: Usual[float | None]
    unlabelled: Usual[str]
    origin_labelled: Usual[bool]
    rotated_overlap: Usual[str]
    class_agnostic: bool
    no_scores: Usual[bool]
    truth_score: Usual[float | None]
    only_classes: list[str]
    only_images: str
    truth_class_map: Usual[str]
    detections_class_map: Usual[str]
    only_area: Usual[list[float]]
    only_region: Usual[list[list[float]]]
    ignore: Usual[list[str]]


class TruthCounts(TypedDict):
    """The size of a ground truth. `ignored` is part of `objects`, and `classes` are those that have objects."""

    images: int
    objects: int
    ignored: int
    classes: int


class Counts(TruthCounts):
    """The size of both sides."""

    detections: int


class NoticeRow(TypedDict):
    """What was assumed, or why a score may mislead."""

    code: str
    message: str


class GateRow(TypedDict):
    """The outcome of one gate, as `Gate` describes it."""

    option: str
    model: str | None
    metric: str
    limit: float
    value: float
    passed: bool
    message: str
    held_score: Usual[float | None]
    failed_for: Usual[list[str]]
    left_out: Usual[list[str]]


class Metrics(TypedDict):
    """The summary metrics, from 0 to 1. The protocol decides which there are beside ``mAP``.

    Reach one that depends on options, such as ``mAP42`` or ``mAP_tiny``, through ``result.flat()`` or ``dict(...)``.
    """

    mAP: float | None
    mAP25: Usual[float | None]
    mAP30: Usual[float | None]
    mAP50: Usual[float | None]
    mAP55: Usual[float | None]
    mAP60: Usual[float | None]
    mAP65: Usual[float | None]
    mAP70: Usual[float | None]
    mAP75: Usual[float | None]
    mAP80: Usual[float | None]
    mAP85: Usual[float | None]
    mAP90: Usual[float | None]
    mAP95: Usual[float | None]
    mAP_small: Usual[float | None]
    mAP_medium: Usual[float | None]
    mAP_large: Usual[float | None]
    mAP_rare: Usual[float | None]
    mAP_common: Usual[float | None]
    mAP_frequent: Usual[float | None]
    mAR1: Usual[float | None]
    mAR10: Usual[float | None]
    mAR20: Usual[float | None]
    mAR100: Usual[float | None]
    mAR300: Usual[float | None]
    mAR1000: Usual[float | None]
    mAR10000: Usual[float | None]
    mAR_small: Usual[float | None]
    mAR_medium: Usual[float | None]
    mAR_large: Usual[float | None]


class Outcomes(TypedDict):
    """The true positives, false positives and false negatives at one score threshold."""

    TP: int
    FP: int
    FN: int


class Tally(Outcomes):
    """Outcomes with their rates. Boxes have no true negatives, so `accuracy` is TP / (TP + FP + FN)."""

    precision: float | None
    recall: float | None
    F1: float | None
    accuracy: float | None


class MacroRates(TypedDict):
    """Each class's rates, averaged over the classes that have objects."""

    precision: float | None
    recall: float | None
    F1: float | None


class ImageLevel(Outcomes):
    """Whether each class is in each image, against whether it was reported there."""

    TN: int
    accuracy: float | None


class OperatingPoint(Tally):
    """What the model does at its score threshold and one IoU threshold.

    `score` is None if it has no detections, or if the thresholds are `by_class`: each class's row then has its own.
    """

    score: float | None
    by_class: Usual[bool]
    chosen_by: Usual[str]
    iou: float
    FP_per_image: Usual[float | None]
    macro: Usual[MacroRates]
    image_level: ImageLevel
    mean_iou: NotRequired[float | None]  # of the true positives, where there are no scores


class ClassRow(Tally):
    """One class: its AP overall, at each IoU threshold and by size, its AR, and its outcomes at the operating point."""

    name: str
    objects: int
    score: NotRequired[float | None]
    AP: float | None
    AP25: Usual[float | None]
    AP30: Usual[float | None]
    AP50: Usual[float | None]
    AP55: Usual[float | None]
    AP60: Usual[float | None]
    AP65: Usual[float | None]
    AP70: Usual[float | None]
    AP75: Usual[float | None]
    AP80: Usual[float | None]
    AP85: Usual[float | None]
    AP90: Usual[float | None]
    AP95: Usual[float | None]
    AR: Usual[float | None]
    AP_small: Usual[float | None]
    AP_medium: Usual[float | None]
    AP_large: Usual[float | None]
    mean_iou: NotRequired[float | None]  # of the true positives, where there are no scores


class ClassGroupRow(Metrics):
    """The summary metrics of one group of classes. `classes` are those that have objects, which the means are over."""

    name: str
    classes: list[str]
    objects: int
    deviation: NotRequired[Metrics]  # where the metrics are means over several runs


class Agreement(TypedDict):
    """How a model's detections compare with the original's confident ones. docs/metrics.md describes each figure."""

    pairs: int
    mean_iou: float | None
    mean_score_difference: float | None
    mean_absolute_score_difference: float | None
    largest_score_difference: float | None
    crossed: int
    fell_below: int
    rose_above: int
    vanished: int
    appeared: int


class ClassMissRate(TypedDict):
    """One class's log-average miss rate."""

    name: str
    miss_rate: float


class MissRate(TypedDict):
    """The log-average miss rate of all classes together, and of each that has objects. Lower is better."""

    overall: float | None
    per_class: list[ClassMissRate]


class Interval(TypedDict):
    """The ends of a bootstrap interval."""

    low: float | None
    high: float | None


class Resampling(TypedDict):
    """How the images were resampled. `level` is the share of the draws that an interval holds."""

    level: float
    resamples: int
    seed: int


class Intervals(Resampling):
    """The interval of each summary metric, by its name."""

    metrics: dict[str, Interval]


# What --explain adds.


class ThresholdChoice(TypedDict):
    """The score threshold that best meets a goal. If none is `reachable`, there are no outcomes and no rates."""

    reachable: bool
    score: float | None
    TP: Usual[int]
    FP: Usual[int]
    FN: Usual[int]
    precision: Usual[float | None]
    recall: Usual[float | None]
    F1: Usual[float | None]
    accuracy: Usual[float | None]


class ThresholdChoices(TypedDict):
    """The threshold of the best F1, one for each wanted rate alone, and the one for all goals together."""

    best_f1: ThresholdChoice
    at_min_precision: NotRequired[ThresholdChoice]
    at_min_recall: NotRequired[ThresholdChoice]
    at_all_goals: NotRequired[ThresholdChoice]


class ClassThresholds(ThresholdChoices):
    """The thresholds of one class."""

    name: str


class Thresholds(TypedDict):
    """Score thresholds to deploy: one for all classes, and one for each class that has objects."""

    min_precision: float | None
    min_recall: float | None
    max_fp_per_image: Usual[float | None]
    beta: Usual[float | None]
    overall: ThresholdChoices
    per_class: list[ClassThresholds]


class OperatingErrorCount(TypedDict):
    """How many of the operating point's false positives and false negatives are of one kind."""

    FP: int
    FN: int


OperatingErrorKind = Literal["classification", "duplicate", "localization", "both", "background", "low_score", "missed"]
OperatingErrors = dict[OperatingErrorKind, OperatingErrorCount]


class ErrorCost(TypedDict):
    """How many errors of one kind there are over all scores, and the mAP that fixing them would gain."""

    count: int
    dAP: float | None


ErrorKind = Literal["classification", "localization", "both", "duplicate", "background", "missed"]
Errors = dict[ErrorKind, ErrorCost]


class ConfusedPair(TypedDict):
    """How often objects of one class were taken for another."""

    truth: str
    detected: str
    count: int


class ConfusionTable(TypedDict):
    """True classes by reported classes, each ending in the background. `matrix` is None for very many classes."""

    labels: list[str]
    matrix: list[list[int]] | None
    most_confused: list[ConfusedPair]


class CalibrationBin(TypedDict):
    """The detections scored from `low` to `high`: how many, their mean score, and their precision."""

    low: float
    high: float
    count: int
    score: float | None
    precision: float | None


class Calibration(TypedDict):
    """The expected calibration error and its bins. There are none unless all scores lie from 0 to 1."""

    ECE: float | None
    bins: list[CalibrationBin]


class ClassLRP(TypedDict):
    """One class's least Localisation Recall Precision error, and the score threshold that gives it."""

    name: str
    oLRP: float
    score: float | None


class LRP(TypedDict):
    """The least Localisation Recall Precision error of each class that has objects, and their mean."""

    oLRP: float | None
    per_class: list[ClassLRP]


class SliceMetrics(Metrics):
    """The metrics of a slice: all of them for a slice by a field, and ``mAP`` and ``mAR`` for one by size."""

    mAR: Usual[float | None]


class Slice(Tally):
    """Some of the images, or the objects of one size or attribute. Only the former has `images`."""

    name: str
    images: NotRequired[int]
    objects: int
    metrics: SliceMetrics
    FP_per_image: Usual[float | None]


class WorstImage(Outcomes):
    """An image with many false positives and false negatives."""

    image: str
    image_id: int | str


class LabelMistake(TypedDict):
    """A confident detection that suggests a wrong or missing label. `box` is x1, y1, x2, y2."""

    image: str
    suspicion: Literal["missing label", "wrong class"]
    detected: str
    labelled: str | None
    score: float
    box: list[float]


class Explanation(TypedDict):
    """Every analysis of one model. `slices` go by "size", by the name of a field, or by "groups"."""

    thresholds: Thresholds
    operating_errors: OperatingErrors
    errors: Errors
    confusion: ConfusionTable
    calibration: Calibration
    lrp: LRP
    slices: dict[str, list[Slice]]
    worst_images: list[WorstImage]
    label_mistakes: list[LabelMistake]


# The result of evaluate.


class Extras(TypedDict, total=False):
    """The keys that options add: those of `Explanation`, the intervals and the gates."""

    thresholds: Thresholds
    operating_errors: OperatingErrors
    errors: Errors
    confusion: ConfusionTable
    calibration: Calibration
    lrp: LRP
    slices: dict[str, list[Slice]]
    worst_images: list[WorstImage]
    label_mistakes: list[LabelMistake]
    agreement: Agreement
    class_groups: list[ClassGroupRow]
    intervals: Intervals
    gates: list[GateRow]


class Summary(Extras):
    """All of one model's result that a report shows. `also_holds` names another geometry that the detections have."""

    format: int
    signature: str
    protocol: ProtocolRules
    inputs: Usual[Inputs]
    counts: Counts
    also_holds: str | None
    metrics: Metrics
    operating_point: OperatingPoint
    per_class: list[ClassRow]
    notices: list[NoticeRow]


class EvaluationResult(Summary):
    """The JSON result of evaluate: the summary, and what a later comparison needs to check it as a baseline."""

    miss_rate: Usual[MissRate]
    ground_truth: str
    ground_truth_parts: Usual[dict[str, str]]
    looks_like_subset: Usual[bool]


class SavedResult(TypedDict):
    """The keys of an `EvaluationResult` that a comparison reads back. Another release may have other rules."""

    signature: str
    protocol: dict[str, object]
    ground_truth: str
    metrics: dict[str, float | None]
    per_class: list[ClassRow]
    operating_point: OperatingPoint
    miss_rate: NotRequired[MissRate]
    slices: NotRequired[dict[str, list[Slice]]]
    ground_truth_parts: NotRequired[dict[str, str]]
    notices: NotRequired[list[NoticeRow]]
    looks_like_subset: NotRequired[bool | None]


# The result of compare.

Verdict = Literal[
    "baseline",
    "better",
    "worse",
    "too close to call",
    "no difference",
    "higher, untested",
    "lower, untested",
    "not like for like",
    "undefined",
]


class Change(Interval):
    """A figure less the baseline's, with its interval. `p` is corrected for the number of tests."""

    value: float | None
    p: float | None
    p_uncorrected: float | None
    verdict: Verdict


class ClassChange(TypedDict):
    """One class's AP, and its change from the baseline's."""

    name: str
    objects: int
    AP: float | None
    change: Change


class SliceChange(Slice):
    """One slice of a model, with the change from the baseline's ``mAP``, ``recall`` and ``precision``."""

    change: dict[str, Change]


# An object that only one of two models finds. Its box is x1, y1, x2, y2. "class" cannot be written as an attribute.
MovedObject = TypedDict("MovedObject", {"image": str, "class": str, "box": list[float]})


class MovedObjects(TypedDict):
    """The objects that only the model finds, and those that only the baseline finds."""

    gained: int
    lost: int
    largest_gained: list[MovedObject]
    largest_lost: list[MovedObject]


class ChangedImage(TypedDict):
    """An image in which a model finds other objects than the baseline, or has more or fewer false positives."""

    image: str
    gained: int
    lost: int
    FP_change: int


class Differences(TypedDict):
    """Where a model differs from the baseline, each at its own operating point."""

    objects: MovedObjects
    images: list[ChangedImage]


class ModelInputs(TypedDict):
    """How a model's detections were read; None for a saved result."""

    detections: Input | None


class RunRow(TypedDict):
    """One of a model's several runs."""

    inputs: ModelInputs
    metrics: Metrics


class ModelRow(TypedDict):
    """One model of a comparison. The keys that it can lack need its detections, and `where` the baseline's too.

    Attributes:
        verdict: that of mAP.
        alike: whether it was run as the baseline was.
        change, intervals: by the name of the metric.
        slices: by field, if any was asked for.
        runs: their number, if there are several. `metrics` and `per_class` then hold their means.
        deviation: the standard deviation of each metric over the runs, with n - 1.
        shown_run: the run, from 1, that `inputs`, `operating_point`, `where` and `slices` are of.
    """

    name: str
    rank: int
    verdict: Verdict
    alike: bool
    inputs: Usual[ModelInputs]
    metrics: Metrics
    change: dict[str, Change]
    per_class: list[ClassChange]
    runs: NotRequired[int]
    deviation: NotRequired[Metrics]
    per_run: NotRequired[list[RunRow]]
    shown_run: NotRequired[int]
    intervals: NotRequired[dict[str, Interval]]
    operating_point: NotRequired[OperatingPoint]
    class_groups: NotRequired[list[ClassGroupRow]]
    detections_class_map: NotRequired[str]  # as a signature shows it
    where: NotRequired[Differences]
    slices: NotRequired[dict[str, list[SliceChange]]]


class TruthInputs(TypedDict):
    """How the ground truth of a comparison was read."""

    truth: Input


class PairedResampling(Resampling):
    """How the images were resampled, and how the p-values were corrected."""

    correction: str


class ComparisonResult(TypedDict):
    """The JSON result of compare. `models` has the best first, and `bootstrap` is None if nothing was resampled."""

    format: int
    signature: str
    protocol: ProtocolRules
    inputs: Usual[TruthInputs]
    counts: TruthCounts
    baseline: str
    bootstrap: PairedResampling | None
    notices: list[NoticeRow]
    models: list[ModelRow]
    gates: list[GateRow]


# The result of inspect.


class SizeCounts(TypedDict):
    """How many rows fall in each of COCO's area ranges; None if their sizes in pixels are not known."""

    small: int | None
    medium: int | None
    large: int | None


class ClassCounts(SizeCounts):
    """How many rows one class has, in all and by size."""

    name: str
    count: int


class ScoreRange(TypedDict):
    """The spread of the detections' scores."""

    min: float
    median: float
    max: float


class Place(TypedDict):
    """Where something stands. `record` is the format's word for it, such as "line", and `number` counts from 1.

    Both are None for a whole image or picture.
    """

    file: str
    record: str | None
    number: int | None
    image: str


class FindingPlace(Place):
    """One case of a fault: where it stands, what is wrong there, and where the things stand that it repeats."""

    detail: str
    others: list[Place]


@final
class Finding(TypedDict):
    """One kind of fault in the labels. `count` is that of all cases, also where `places` has only the first."""

    code: str
    count: int
    message: str
    places: list[FindingPlace]


@final
class SkippedChecks(TypedDict):
    """The codes of some checks that could not run, or not on everything, and why. Unread splits have no codes."""

    codes: list[str]
    reason: str


class Health(TypedDict):
    """The faults of the labels. `pictures` is the folder that they were held against, and `splits` those compared."""

    findings: list[Finding]
    not_checked: list[SkippedChecks]
    max_places: int
    pictures: str | None
    splits: list[str]


class InspectionResult(TypedDict):
    """The JSON result of inspect. `boxes` is the box layout, if it could be told. Only detections have `scores`."""

    format: int
    path: str
    read_as: str
    role: Literal["ground truth", "detections"]
    boxes: str | None
    also_holds: str | None
    counts: Counts
    empty_images: int
    sizes: SizeCounts
    per_class: list[ClassCounts]
    notices: list[NoticeRow]
    health: Health
    scores: NotRequired[ScoreRange]
