"""Kinds of overlap. The matcher finds pairs whose boxes meet, and a geometry says how much they overlap."""

from importlib import import_module

from detmap.geometry.box import Box, SingleBox
from detmap.protocols import Protocol

_OTHERS = {"segm": ("mask", "Mask"), "keypoints": ("keypoints", "Keypoints"), "obb": ("rotated", "Rotated")}


def geometry_of(protocol: Protocol) -> Box:
    if protocol.iou_type == "bbox":
        return SingleBox(protocol) if protocol.single_precision else Box(protocol)
    module, name = _OTHERS[protocol.iou_type]
    geometry: Box = getattr(import_module(f"detmap.geometry.{module}"), name)(protocol)
    return geometry
