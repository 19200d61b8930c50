"""The geometries: the kinds of shape that can be scored.

To add one, write a module with a `Geometry`, and with `Shapes` if it needs its own. List the geometry below, and let
the readers of the formats that hold it fill in its shapes.
"""

from detmap.data.geometry.base import DEFAULT_GEOMETRY, Candidates, Geometry, OverlapRules
from detmap.data.geometry.boundary import BoundaryGeometry
from detmap.data.geometry.boxes import BoxGeometry
from detmap.data.geometry.keypoints import KeypointGeometry, Keypoints
from detmap.data.geometry.masks import MaskGeometry
from detmap.data.geometry.rotated import RotatedBoxes, RotatedGeometry, UprightBoxes, upright_boxes
from detmap.data.masks import Masks
from detmap.data.rows import Rows

__all__ = [
    "DEFAULT_GEOMETRY",
    "GEOMETRIES",
    "GEOMETRY_ALIASES",
    "READABLE_GEOMETRIES",
    "Candidates",
    "Geometry",
    "Keypoints",
    "Masks",
    "OverlapRules",
    "RotatedBoxes",
    "UprightBoxes",
    "geometry_held",
    "upright_boxes",
]

# By the value of --iou-type. Where an input holds several, the earlier one is preferred.
GEOMETRIES: dict[str, type[Geometry]] = {
    geometry.name: geometry
    for geometry in (BoxGeometry, MaskGeometry, KeypointGeometry, RotatedGeometry, BoundaryGeometry)
}
# Those that an input can hold, and that a reader can be asked for.
READABLE_GEOMETRIES = {name: geometry for name, geometry in GEOMETRIES.items() if geometry.borrows_from is None}
GEOMETRY_ALIASES = {alias: name for name, geometry in GEOMETRIES.items() for alias in geometry.aliases}


def geometry_held(rows: Rows) -> Geometry:
    """Return the geometry of the rows' own shapes, or else that of boxes. No protocol's rules apply to it."""
    for geometry in READABLE_GEOMETRIES.values():
        if geometry.own_shapes(rows):
            return geometry(OverlapRules())
    return BoxGeometry(OverlapRules())
