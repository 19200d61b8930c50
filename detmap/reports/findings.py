"""Choose the few things that are most worth knowing about a model, and say each in a sentence."""

from detmap.errors import count
from detmap.metrics.schema import ErrorKind, OperatingErrorKind, Summary
from detmap.reports.layout import score_text

N_FINDINGS = 3
MIN_OBJECTS = 10  # with fewer, a class's AP says more about luck than about the model
PERFECT_AP = 0.99  # a class that reaches it is not weak, even if it is the weakest
MIN_SIZE_GAP = 0.01  # a smaller spread of mAP over the sizes is not worth a sentence

ERROR_MEANINGS: dict[ErrorKind, str] = {
    "classification": "right place, wrong class",
    "localization": "right class, loose fit",
    "both": "wrong class and loose fit",
    "duplicate": "object already found",
    "background": "nothing there",
    "missed": "object never detected",
}
OPERATING_ERROR_MEANINGS: dict[OperatingErrorKind, str] = {
    "classification": ERROR_MEANINGS["classification"],
    "duplicate": "object already reported",
    "localization": ERROR_MEANINGS["localization"],
    "both": ERROR_MEANINGS["both"],
    "background": ERROR_MEANINGS["background"],
    "low_score": "found, but scored too low",
    "missed": "not found at any score",
}


def findings(result: Summary) -> list[str]:
    """Return the first few findings that apply to an explained result, with the most useful first."""
    candidates = [
        commonest_error(result),
        best_threshold(result),
        weakest_class(result),
        costliest_error(result),
        size_gap(result),
        miscalibration(result),
    ]
    sentences = [sentence for sentence in candidates if sentence is not None]
    return sentences[:N_FINDINGS] or ["No detection hits an object."]


def kinds_by_frequency(result: Summary) -> list[OperatingErrorKind]:
    """List the kinds of error at the operating point, with the commonest first."""
    errors = result["operating_errors"]
    # Not their sum, since one wrong class or loose fit is both a false positive and a false negative.
    return sorted(errors, key=lambda kind: -max(errors[kind]["FP"], errors[kind]["FN"]))


def commonest_error(result: Summary) -> str | None:
    """Name the commonest kind of error at the operating point, if the model reports anything and errs there."""
    if "operating_errors" not in result:  # 0.1.0 did not save them
        return None
    point = result["operating_point"]
    kind = kinds_by_frequency(result)[0]
    error = result["operating_errors"][kind]
    shares = []
    if error["FN"]:
        shares.append(f"{error['FN']:,} of {count(point['FN'], 'false negative')}")
    if error["FP"]:
        shares.append(f"{error['FP']:,} of {count(point['FP'], 'false positive')}")
    if not shares or not result["counts"]["detections"]:
        return None
    return (
        f"At the operating point, the commonest error is {kind} ({OPERATING_ERROR_MEANINGS[kind]}): "
        f"{' and '.join(shares)}."
    )


def costliest_error(result: Summary) -> str | None:
    """Name the kind of error that costs most mAP over all scores, if any costs some."""
    errors = result["errors"]
    kind = max(errors, key=lambda kind: errors[kind]["dAP"] or 0)
    error = errors[kind]
    if not error["dAP"]:
        return None
    return (
        f"Over all scores, the costliest error is {kind} ({ERROR_MEANINGS[kind]}): fixing those {error['count']:,} "
        f"would add {error['dAP']:.3f} to mAP at IoU {result['operating_point']['iou']:g}."
    )


def best_threshold(result: Summary) -> str | None:
    """Give the score threshold of the best F1, if there is any true positive."""
    best = result["thresholds"]["overall"]["best_f1"]
    if not best["reachable"]:
        return None
    return (
        f"A score threshold of {score_text(best['score'])} gives the best F1, {best['F1']:.3f}: "
        f"precision {best['precision']:.3f} at recall {best['recall']:.3f}."
    )


def weakest_class(result: Summary) -> str | None:
    """Name the class with the lowest AP, among those with enough objects if there are any."""
    classes = [row for row in result["per_class"] if row["objects"]]
    if len(classes) < 2:
        return None
    frequent = [row for row in classes if row["objects"] >= MIN_OBJECTS]
    weakest = min(frequent or classes, key=lambda row: row["AP"] or 0)
    ap = weakest["AP"] or 0
    if ap >= PERFECT_AP:
        return None

    subject = "The weakest class"
    if any((row["AP"] or 0) < ap for row in classes):
        subject += f" with {MIN_OBJECTS} or more objects"
    sentence = f"{subject} is {weakest['name']}: AP {ap:.3f} on {count(weakest['objects'], 'object')}"
    for pair in result["confusion"]["most_confused"]:
        if pair["truth"] == weakest["name"]:
            return f"{sentence}, {pair['count']:,} of them taken for {pair['detected']}."
    return f"{sentence}."


def size_gap(result: Summary) -> str | None:
    """Name the sizes with the lowest and the highest mAP, if they differ."""
    sizes = [(row["metrics"]["mAP"] or 0, row["name"]) for row in result["slices"]["size"] if row["objects"]]
    if not sizes:
        return None
    lowest_map, worst_size = min(sizes)
    highest_map, best_size = max(sizes)
    if highest_map - lowest_map <= MIN_SIZE_GAP:
        return None
    return f"Size matters: mAP is {lowest_map:.3f} on {worst_size} objects and {highest_map:.3f} on {best_size} ones."


def miscalibration(result: Summary) -> str | None:
    """Say how far the scores are from the true precision, if they lie from 0 to 1."""
    calibration_error = result["calibration"]["ECE"]
    if calibration_error is None:
        return None
    return f"Scores are off from true precision by {calibration_error:.3f} on average."
