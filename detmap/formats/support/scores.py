"""Find the score that a model left among the fields of a label, and say so where ground truth has such scores."""

import math
from collections.abc import Iterable
from contextlib import suppress

from detmap.errors import Notice
from detmap.formats.support.numbers import to_numbers
from detmap.formats.support.request import USE_TRUTH_SCORE

SCORE_NAMES = ("score", "confidence")


def score_among(fields: Iterable[tuple[str, str]], place: str) -> float | None:
    """Read the score from some names and their texts, if one is filled in. `place` says where they stand."""
    texts = {name.strip().lower(): text for name, text in fields if text.strip()}
    name = next((name for name in SCORE_NAMES if name in texts), None)
    if name is None:
        return None
    return float(to_numbers([texts[name]], lambda _: f"{place}: {name}")[0])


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
