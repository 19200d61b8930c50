"""Find the score that a model left among the fields of a label, and say so where ground truth has such scores."""

import math
from collections.abc import Iterable
from contextlib import suppress

from detmap.errors import Notice
from detmap.formats.support.request import USE_TRUTH_SCORE

SCORE_NAMES = ("score", "confidence")


def mentions_a_score(xml_text: str) -> bool:
    """Tell whether some XML has an element or an attribute that is named as a score is."""
    text = xml_text.lower()
    return any(f"<{name}>" in text or f">{name}<" in text or f'"{name}"' in text for name in SCORE_NAMES)


def numbers_among(texts: Iterable[str]) -> set[float]:
    """Return the finite numbers among some texts. A score that is not used may be blank, or any word."""
    numbers = set()
    for text in set(texts):
        with suppress(ValueError):
            numbers.add(float(text.replace(",", ".")))
    return set(filter(math.isfinite, numbers))


def notices_of_truth_scores(path: str, scores: Iterable[float]) -> list[Notice]:
    """Say so if the objects of a ground truth have a model's scores. One score for all is only a placeholder."""
    if len(set(scores)) < 2:
        return []
    message = (
        f"{path}: its objects have scores, as detections do, and each counts whatever its score. "
        f"The ground truth comes first, then the detections. {USE_TRUTH_SCORE}"
    )
    return [Notice("truth-has-scores", message)]
