"""Put the analysis of one model into words and tables. Each function takes a result that holds the analysis."""

from collections.abc import Iterator

from detmap._phrasing import for_the_caller
from detmap.metrics.goals import Goals
from detmap.metrics.schema import Summary, ThresholdChoice, ThresholdChoices, Thresholds
from detmap.reports.findings import ERROR_MEANINGS, OPERATING_ERROR_MEANINGS, findings, kinds_by_frequency
from detmap.reports.layout import UNDEFINED, Block, Heading, Table, figure, score_text
from detmap.reports.sections import OUTCOME_COLUMNS, RATE_COLUMNS, figure_cells
from detmap.reports.slices import slice_blocks

# A summary should take a few screens at most. The JSON result has longer lists.
MAX_ROWS = 5
MAX_CLASSES_WITH_THRESHOLDS = 30


def blocks(result: Summary) -> Iterator[Block]:
    """Give every section of the analysis."""
    yield Heading(text="Findings")
    for number, finding in enumerate(findings(result), start=1):
        yield f"{number}. {finding}"
    if "operating_errors" in result:  # 0.1.0 did not save them
        yield from operating_error_blocks(result)
    yield from threshold_blocks(result)
    yield from _error_blocks(result)
    yield from confusion_blocks(result)
    yield from slice_blocks(result)
    yield from worst_image_blocks(result)
    yield from mistake_blocks(result)


def operating_error_blocks(result: Summary) -> Iterator[Block]:
    """Split the operating point's false positives and false negatives by kind, with the commonest first."""
    point = result["operating_point"]
    rows = []
    for kind in kinds_by_frequency(result):
        error = result["operating_errors"][kind]
        rows.append([kind, OPERATING_ERROR_MEANINGS[kind], figure(error["FP"]), figure(error["FN"])])
    rows.append(["(all)", "", figure(point["FP"]), figure(point["FN"])])
    yield Heading(text="Errors at the operating point")
    yield Table(header=["kind", "meaning", "FP", "FN"], rows=rows, word_columns=(0, 1))


def threshold_blocks(result: Summary) -> Iterator[Block]:
    """Give the score threshold for each goal: for all classes together, and for each of a few."""
    thresholds = result["thresholds"]
    n_classes = len(thresholds["per_class"])
    subjects = [("(all)", choices_by_goal(thresholds["overall"], thresholds))]
    if 1 < n_classes <= MAX_CLASSES_WITH_THRESHOLDS:
        for row in thresholds["per_class"]:
            subjects.append((row["name"], choices_by_goal(row, thresholds)))

    rows = []
    for goal in choices_by_goal(thresholds["overall"], thresholds):
        for name, choices in subjects:
            rows.append([name, goal, *_choice_cells(choices[goal])])
    yield Heading(text="Thresholds to deploy")
    yield Table(header=["class", "goal", "score", *RATE_COLUMNS], rows=rows, word_columns=(0, 1))
    if n_classes > MAX_CLASSES_WITH_THRESHOLDS:
        yield for_the_caller("--json has the thresholds of each class.")


def choices_by_goal(choices: ThresholdChoices, thresholds: Thresholds) -> dict[str, ThresholdChoice]:
    """Key the thresholds that were chosen by their goal in words, such as ``precision 0.9``."""
    by_goal = {"best F1": choices["best_f1"]}
    if "at_min_precision" in choices:
        by_goal[f"precision {thresholds['min_precision']}"] = choices["at_min_precision"]
    if "at_min_recall" in choices:
        by_goal[f"recall {thresholds['min_recall']}"] = choices["at_min_recall"]
    goals = Goals(
        beta=thresholds["beta"],
        min_precision=thresholds["min_precision"],
        min_recall=thresholds["min_recall"],
        max_fp_per_image=thresholds["max_fp_per_image"],
    )
    is_listed_above = goals in (Goals(min_precision=goals.min_precision), Goals(min_recall=goals.min_recall))
    if "at_all_goals" in choices and not is_listed_above:
        by_goal[goals.in_words()] = choices["at_all_goals"]
    return by_goal


def _choice_cells(choice: ThresholdChoice) -> list[str]:
    """Format a score threshold and its rates."""
    if not choice["reachable"]:
        return ["unreachable", UNDEFINED, UNDEFINED, UNDEFINED]
    return [score_text(choice["score"]), *figure_cells(choice, RATE_COLUMNS)]


def _error_blocks(result: Summary) -> Iterator[Block]:
    """List TIDE's kinds of error, with the costliest first."""
    errors = result["errors"]
    rows = []
    for kind in sorted(errors, key=lambda kind: -(errors[kind]["dAP"] or 0)):
        error = errors[kind]
        rows.append([kind, ERROR_MEANINGS[kind], figure(error["count"]), figure(error["dAP"], signed=True)])
    yield Heading(text=f"Errors at IoU {result['operating_point']['iou']:g}, over all scores")
    yield Table(header=["kind", "meaning", "count", "mAP if fixed"], rows=rows, word_columns=(0, 1))
    yield "These are TIDE's kinds. Like mAP, they cover every detection, also those below the score threshold."

    lrp_error = figure(result["lrp"]["oLRP"])
    calibration_error = figure(result["calibration"]["ECE"])
    yield f"Optimal LRP error {lrp_error}. Calibration error (ECE) {calibration_error}."


def confusion_blocks(result: Summary) -> Iterator[Block]:
    """List the classes that are most often taken for another, if any are."""
    pairs = result["confusion"]["most_confused"][:MAX_ROWS]
    if not pairs:
        return
    rows = [[pair["truth"], pair["detected"], figure(pair["count"])] for pair in pairs]
    yield Heading(text="Most confused classes")
    yield Table(header=["object", "taken for", "count"], rows=rows, word_columns=(0, 1))


def worst_image_blocks(result: Summary) -> Iterator[Block]:
    """List the images with the most errors, if any has one."""
    images = result["worst_images"][:MAX_ROWS]
    if not images:
        return
    rows = [[image["image"], *figure_cells(image, OUTCOME_COLUMNS)] for image in images]
    yield Heading(text="Worst images")
    yield Table(header=["image", *OUTCOME_COLUMNS], rows=rows)


def mistake_blocks(result: Summary) -> Iterator[Block]:
    """List the confident detections that suggest a wrong or missing label, if any do."""
    mistakes = result["label_mistakes"][:MAX_ROWS]
    if not mistakes:
        return
    rows = []
    for mistake in mistakes:
        labelled = mistake["labelled"] or "(nothing)"
        rows.append([mistake["image"], mistake["detected"], labelled, figure(mistake["score"])])
    yield Heading(text="Likely label mistakes")
    yield Table(header=["image", "detected as", "labelled as", "score"], rows=rows, word_columns=(0, 1, 2))
