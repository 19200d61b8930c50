"""The functions that users call. Their keyword arguments are named as the command's options are."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias, Unpack, cast

from detmap import loading, pipeline
from detmap._base import parallel
from detmap.data import DetectionRows, Rows, TruthRows
from detmap.errors import DetmapWarning, Notice
from detmap.memory.interfaces import SideValue
from detmap.metrics.schema import InspectionResult
from detmap.result import Comparison, Result
from detmap.settings.catalog import listing_its_options, parse_options
from detmap.settings.keywords import (
    CompareKeywords,
    ConvertKeywords,
    EvaluateKeywords,
    InspectKeywords,
    ReadDetectionsKeywords,
    ReadGroundTruthKeywords,
    StrPath,
)
from detmap.settings.options import Options, RunOptions
from detmap.sides import Detections, GroundTruth, Loaded

if TYPE_CHECKING:
    from detmap.converting import Conversion
    from detmap.result.reopened import LoadedResult


class Computing(Protocol):
    """An `Evaluator`, whose class lies in a higher layer."""

    def compute(self) -> Result:
        """Score all that was added."""


TruthLike = StrPath | GroundTruth | SideValue
DetectionsLike = StrPath | Detections | SideValue
# A model's detections, or a result that stands for them.
Run: TypeAlias = "DetectionsLike | Result | Computing | LoadedResult"
Model: TypeAlias = "Run | Sequence[Run]"


@listing_its_options
def evaluate(truth: TruthLike, detections: DetectionsLike, **options: Unpack[EvaluateKeywords]) -> Result:
    """Score detections against ground truth, by the rules of a benchmark.

    Each class's AP is the area under its precision-recall curve, and mAP is their mean over the classes that have
    objects. By default the rules are COCO's, so mAP is also a mean over the IoU thresholds 0.50 to 0.95.

    >>> from detmap import Detections, GroundTruth
    >>> truth = GroundTruth([1], ["cat"], [[0, 0, 10, 10]])
    >>> detections = Detections([1], ["cat"], [[0, 0, 10, 6]], [0.9])
    >>> evaluate(truth, detections, protocol="voc12", iou=[0.5, 0.75]).metrics
    {'mAP': 0.5, 'mAP50': 1.0, 'mAP75': 0.0}

    Args:
        truth: a file, folder or archive of labels in any format that docs/formats.md lists, or a `GroundTruth`. It
            may also be a value in memory: a COCO dict or object, a table, or a list with an entry for each image.
        detections: a file, folder or archive of scored detections, a `Detections`, or such a value in memory.

    {options}

    Returns:
        The scores: ``metrics``, ``per_class`` and ``operating_point``. ``print`` shows them as tables.

    Raises:
        InputError: for input that cannot be scored, or that is provably mixed up. The message names the fix.

    Warns:
        DetmapWarning: for each of the result's ``notices``, unless ``quiet``.
    """
    checked = parse_options(options, "evaluate")
    result = pipeline.evaluate(truth, detections, checked)
    warn(result.notices, checked.run)
    return result


@listing_its_options
def compare(
    truth: TruthLike, models: Mapping[str, Model] | Sequence[Model], **options: Unpack[CompareKeywords]
) -> Comparison:
    """Rank models, and test each against a baseline with a paired bootstrap over images.

    Args:
        truth: as for `evaluate`.
        models: two or more, by name or in a list. A model is its detections, as for `evaluate`, or a `Result` or an
            `Evaluator` of the same ground truth and settings. A saved JSON result or its dict also works, but gives
            no intervals. A list in a model's place holds the runs of one recipe, as in ``{"base": [run1, run2]}``.
            That model has their means and deviations, and its verdict accounts for seeds too.

    {options}

    Returns:
        The models, best first, each with its differences from the baseline and a verdict.

    Raises:
        InputError: as `evaluate` does, and for a saved result of other settings or other ground truth.
    """
    from detmap.comparison import roster

    baseline = options.get("baseline")
    if roster.is_scored(baseline) or isinstance(baseline, Detections):
        by_name, options["baseline"] = roster.with_baseline_in_memory(models, baseline)
        models = cast(Mapping[str, Model], by_name)
    checked = parse_options(options, "compare")
    comparison = pipeline.compare(truth, models, checked)
    warn(comparison.notices, checked.run)
    return comparison


@listing_its_options
def inspect(path: TruthLike | DetectionsLike, **options: Unpack[InspectKeywords]) -> InspectionResult:
    """Report what an input is read as, its counts by class and size, and what looks wrong in it.

    Under ``health``, each fault of the labels has a code, a count and its places.

    Args:
        path: ground truth or detections, in any form that `evaluate` takes.

    {options}

    Returns:
        The JSON result, whose keys docs/inspect.md lists.

    Raises:
        InputError: for input that cannot be read.
    """
    return pipeline.inspect(path, parse_options(options, "inspect"))


@listing_its_options
def read_ground_truth(path: StrPath | SideValue, **options: Unpack[ReadGroundTruthKeywords]) -> GroundTruth:
    """Read ground truth once, to score many models against it.

    Args:
        path: a file, a folder or a value in memory, as for `evaluate`. It is loaded whole, and plays no further part.

    {options}

    Returns:
        The `GroundTruth`, with every kind of shape that the input holds.

    Raises:
        InputError: for input that cannot be read as this side.
    """
    loaded = _load(path, parse_options(options, "read_ground_truth"), is_truth=True)
    return GroundTruth._holding(cast(Loaded[TruthRows], loaded))


@listing_its_options
def read_detections(path: StrPath | SideValue, **options: Unpack[ReadDetectionsKeywords]) -> Detections:
    """Read detections once, to score them in several ways.

    Args:
        path: a file, a folder or a value in memory, as for `evaluate`. It is loaded whole, and plays no further part.

    {options}

    Returns:
        The `Detections`, with every kind of shape that the input holds.

    Raises:
        InputError: for input that cannot be read as this side.
    """
    loaded = _load(path, parse_options(options, "read_detections"), is_truth=False)
    return Detections._holding(cast(Loaded[DetectionRows], loaded))


@listing_its_options
def convert(
    source: TruthLike | DetectionsLike,
    target: StrPath,
    *,
    to: str | None = None,
    truth: TruthLike | None = None,
    **options: Unpack[ConvertKeywords],
) -> "Conversion":
    """Write ground truth or detections in another format.

    Args:
        source: ground truth or detections, in any form that `evaluate` takes.
        target: the file or the new folder to write.
        to: a format that docs/convert.md lists. By default the target's extension tells it.
        truth: for detections, the ground truth whose ids, names and image sizes they take.

    {options}

    Returns:
        What was written, with its ``notices``.

    Raises:
        InputError: for input that cannot be read or held, and for a target that is an input.

    Warns:
        DetmapWarning: for each thing that the format cannot hold, and any other notice, unless ``quiet``.
    """
    from detmap import converting

    checked = parse_options(options, "convert")
    conversion = converting.convert(source, target, checked, to=to, truth=truth)
    warn(conversion.notices, checked.run)
    return conversion


def _load(path: StrPath | SideValue, options: Options, *, is_truth: bool) -> Loaded[Rows]:
    """Load one side for a user to hold."""
    with parallel.using(options.run.threads):
        return loading.load_to_hold(path, loading.with_files_read(options), is_truth=is_truth)


def warn(notices: Iterable[Notice], options: RunOptions) -> None:
    """Raise each notice as a warning, at the line that called this function's caller."""
    if options.quiet:
        return
    for notice in notices:
        warnings.warn(notice.message, DetmapWarning, stacklevel=3)
