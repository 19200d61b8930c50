"""The columns that hold ground truth and detections, the tables that they point into, and their geometries."""

from detmap.data.attributes import Attributes
from detmap.data.rows import Rows, Side
from detmap.data.shapes import BadRecord, PackedShapes, Shapes
from detmap.data.sides import DetectionRows, TruthRows
from detmap.data.source import Reading, Source
from detmap.data.tables import Classes, Images

__all__ = [
    "Attributes",
    "BadRecord",
    "Classes",
    "DetectionRows",
    "Images",
    "PackedShapes",
    "Reading",
    "Rows",
    "Shapes",
    "Side",
    "Source",
    "TruthRows",
]
