"""Assemble one model's JSON result."""

import copy

from detmap._base.version import JSON_FORMAT
from detmap.diagnosis.gaps import looks_like_subset
from detmap.metrics import Evaluation
from detmap.metrics.documents import as_metrics, notice_rows, protocol_rules
from detmap.metrics.false_alarms import miss_rates
from detmap.metrics.schema import EvaluationResult, Extras, Summary


def summarize(evaluation: Evaluation, extras: Extras) -> Summary:
    """Return the part of the JSON result that reports show. It is for reading: its rows are the evaluation's own."""
    return {
        "format": JSON_FORMAT,
        "signature": evaluation.protocol.signature(),
        "protocol": protocol_rules(evaluation.protocol),
        "inputs": evaluation.aligned.inputs,
        "counts": evaluation.counts,
        "also_holds": evaluation.aligned.detections.source.also_holds,
        "metrics": as_metrics(evaluation.metrics),
        "operating_point": evaluation.operating_point,
        "per_class": evaluation.per_class,
        "notices": notice_rows(evaluation.notices),
        **extras,
    }


def to_json_result(evaluation: Evaluation, extras: Extras) -> EvaluationResult:
    """Return the whole JSON result as a copy. It adds digests of the ground truth, which take time to work out."""
    summary = summarize(evaluation, extras={})
    result: EvaluationResult = {
        # These come first, since a saved result is recognised by how it starts.
        "format": summary["format"],
        "signature": summary["signature"],
        "protocol": summary["protocol"],
        "ground_truth": evaluation.fingerprint,
        **summary,
        "miss_rate": miss_rates(evaluation),
        "ground_truth_parts": evaluation.digests.parts,
        "looks_like_subset": looks_like_subset(evaluation),
        **extras,
    }
    return copy.deepcopy(result)
