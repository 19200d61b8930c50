"""The figures of one evaluation, all read from its match table."""

from detmap.summary.evaluation import Evaluation

__all__ = ["Evaluation"]
