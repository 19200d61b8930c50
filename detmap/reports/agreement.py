"""Put into words and tables how two sides agree, where one has no scores or both have."""

from collections.abc import Iterator, Mapping

from detmap._phrasing import for_the_caller
from detmap.errors import count
from detmap.metrics.documents import by_name
from detmap.metrics.schema import Summary
from detmap.metrics.unscored import FIGURES
from detmap.reports import explanation
from detmap.reports.layout import Block, Heading, Table, figure
from detmap.reports.sections import TALLY_COLUMNS, figure_cells, unlabelled_class_blocks
from detmap.reports.slices import slice_blocks

MAX_CLASSES_IN_MATRIX = 12  # with more, the matrix does not fit a terminal
UNSCORED_COLUMNS = (*TALLY_COLUMNS, "mean_iou")
NO_SCORES = "There are no scores, so there is no AP. Every box counts, and the closest pairs are matched first."


def unscored_headline(result: Summary) -> str:
    """Return a line such as ``precision 0.684   recall 0.867   F1 0.765   mean_iou 0.812 at IoU 0.5``."""
    point = result["operating_point"]
    figures = "   ".join(f"{name} {figure(by_name(point)[name])}" for name in FIGURES)
    return f"{figures} at IoU {point['iou']:g}"


def unscored_blocks(result: Summary) -> Iterator[Block]:
    """Give all that follows the opening of a result without scores."""
    yield NO_SCORES
    yield from _interval_blocks(result)
    yield from _class_blocks(result)
    yield from unlabelled_class_blocks(result)
    yield from matrix_blocks(result)
    if "slices" in result:
        yield from explanation.operating_error_blocks(result)
        yield from slice_blocks(result)
        yield from explanation.worst_image_blocks(result)


def _interval_blocks(result: Summary) -> Iterator[Block]:
    """Give the interval of each figure in the headline, if intervals were asked for."""
    intervals = result.get("intervals")
    if not intervals:
        return
    point = by_name(result["operating_point"])
    rows = []
    for name, interval in intervals["metrics"].items():
        rows.append([name, figure(point[name]), figure(interval["low"]), figure(interval["high"])])
    yield Heading(text=f"{intervals['level']:.0%} intervals, from {intervals['resamples']:,} resamples of the images")
    yield Table(header=["metric", "value", "low", "high"], rows=rows)


def _class_blocks(result: Summary) -> Iterator[Block]:
    """Give the outcomes, the rates and the mean IoU of all classes together, and of each that has objects."""
    subjects: list[tuple[str, Mapping[str, object]]] = [("(all)", result["operating_point"])]
    subjects += [(row["name"], row) for row in result["per_class"] if row["objects"]]
    yield Heading(text="Classes")
    yield Table(
        header=["class", *UNSCORED_COLUMNS],
        rows=[[name, *figure_cells(row, UNSCORED_COLUMNS)] for name, row in subjects],
    )


def matrix_blocks(result: Summary) -> Iterator[Block]:
    """Give the confusion matrix of the classes in use, or if they are many, the pairs that are most confused."""
    labels = result["confusion"]["labels"]
    matrix = result["confusion"]["matrix"]
    in_use = [label for label, row in enumerate(result["per_class"]) if row["objects"] or row["FP"]]
    if matrix is None or len(in_use) > MAX_CLASSES_IN_MATRIX:
        yield from explanation.confusion_blocks(result)
        if matrix is not None:
            yield for_the_caller("--json has the whole confusion matrix.")
        return
    shown = [*in_use, len(labels) - 1]
    numbers = [f"#{number}" for number in range(1, len(in_use) + 1)]  # names would make the columns too wide
    titles = [*(f"{number} {labels[label]}" for number, label in zip(numbers, in_use)), labels[-1]]
    rows = [[title, *(figure(matrix[row][column]) for column in shown)] for title, row in zip(titles, shown)]
    yield Heading(text="Confusion: a row is the true class, and a column the reported one")
    yield Table(header=["", *numbers, "missed"], rows=rows)


def original_blocks(result: Summary) -> Iterator[Block]:
    """Say how the detections agree with the original model's, if those are the objects."""
    if "agreement" not in result:
        return
    agreement = result["agreement"]
    yield Heading(text=f"Agreement with the original's detections scored {result['protocol']['truth_score']:g} or more")
    yield (
        f"Boxes: {count(agreement['pairs'], 'pair')} with a mean IoU of {figure(agreement['mean_iou'])}. "
        f"Without a partner, {agreement['vanished']:,} vanished and {agreement['appeared']:,} appeared."
    )
    yield (
        f"Scores, less the original's: mean {figure(agreement['mean_score_difference'], signed=True)}, "
        f"mean absolute {figure(agreement['mean_absolute_score_difference'])}, "
        f"largest {figure(agreement['largest_score_difference'])}."
    )
    yield f"Across the threshold, {agreement['fell_below']:,} fell below and {agreement['rose_above']:,} rose above."
