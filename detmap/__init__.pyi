from .api import compare as compare
from .api import convert as convert
from .api import evaluate as evaluate
from .api import inspect as inspect
from .api import read_detections as read_detections
from .api import read_ground_truth as read_ground_truth
from .converting import Conversion as Conversion
from .errors import DetmapWarning as DetmapWarning
from .errors import InputError as InputError
from .errors import Notice as Notice
from .result import Comparison as Comparison
from .result import Result as Result
from .result.paper_table import PaperTable as PaperTable
from .result.reopened import LoadedComparison as LoadedComparison
from .result.reopened import LoadedResult as LoadedResult
from .result.reopened import load as load
from .result.tabulating import table as table
from .sides import Detections as Detections
from .sides import GroundTruth as GroundTruth
from .streaming.evaluator import Evaluator as Evaluator

__version__: str
