"""detmap scores object detectors: the benchmark's own number, from the files you already have."""

from detmap.api import compare, evaluate, inspect, read_detections, read_ground_truth
from detmap.data import Detections, GroundTruth
from detmap.errors import DetmapWarning, InputError, Notice
from detmap.evaluator import Evaluator
from detmap.result import Comparison, Result
from detmap.version import VERSION

__version__ = VERSION
__all__ = [
    "Comparison",
    "Detections",
    "DetmapWarning",
    "Evaluator",
    "GroundTruth",
    "InputError",
    "Notice",
    "Result",
    "compare",
    "evaluate",
    "inspect",
    "read_detections",
    "read_ground_truth",
]
