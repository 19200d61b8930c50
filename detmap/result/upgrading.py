"""Give a result of an earlier release the keys that reports now read, where they follow from those that it has."""

import copy
from typing import cast

from detmap.comparison.saved import with_macro_rates
from detmap.metrics.documents import protocol_rules
from detmap.metrics.schema import ProtocolRules, Summary
from detmap.settings.protocols import Protocol


def with_later_rules(rules: ProtocolRules) -> ProtocolRules:
    """Add the default of each rule that did not exist yet."""
    return cast(ProtocolRules, {**protocol_rules(Protocol(name=rules["name"])), **rules})


def with_later_keys(saved: Summary) -> Summary:
    """Return a completed copy of one model's result."""
    result = copy.deepcopy(saved)
    result["protocol"] = with_later_rules(result["protocol"])

    point = with_macro_rates(result["operating_point"], result["per_class"])
    n_images = result["counts"]["images"]
    point.setdefault("by_class", False)
    point.setdefault("chosen_by", "score")
    point.setdefault("FP_per_image", _per_image(point["FP"], n_images))
    result["operating_point"] = point

    if "thresholds" in result:
        result["thresholds"].setdefault("beta", None)
        result["thresholds"].setdefault("max_fp_per_image", None)
    for slices in result.get("slices", {}).values():
        for part in slices:
            part.setdefault("FP_per_image", _per_image(part["FP"], part.get("images", n_images)))
    return result


def _per_image(n_fp: int, n_images: int) -> float | None:
    """Return the false positives for each image, if there are images."""
    return n_fp / n_images if n_images else None
