"""Read the attributes of CVAT's objects, and the tags of its images."""

from collections.abc import Iterable

from detmap.data.attributes import Fields, merged, value_of_text
from detmap.formats.cvat.images import Placed, subset_of
from detmap.formats.cvat.objects import attribute_nodes
from detmap.formats.support.xml import Element


def object_attributes(parts: list[Placed]) -> Fields:
    """Collect what the shapes of one object say of it."""
    return merged(map(_shape_attributes, parts))


def image_fields(root: Element, subsets: set[str]) -> list[Fields]:
    """Collect the subset, the tags and their attributes of each ``<image>`` in these subsets."""
    nodes = [node for node in root.iterfind("image") if subset_of(node) in subsets]
    return [
        {
            "subset": node.get("subset"),
            "tags": [tag.get("label") for tag in node.iterfind("tag")] or None,
            **_by_name([*node.iterfind("tag/attribute"), *node.iterfind("attribute")]),
        }
        for node in nodes
    ]


def _shape_attributes(shape: Placed) -> Fields:
    """Read a shape's own attributes and those of its track."""
    fields = {"occluded": value_of_text(shape.node.get("occluded", ""))}
    if shape.owner is not shape.node:
        fields["track_id"] = value_of_text(shape.owner.get("id", ""))
    return {**fields, **_by_name(reversed(attribute_nodes(shape)))}  # the shape's own value beats its track's


def _by_name(nodes: Iterable[Element]) -> Fields:
    """Read some ``<attribute>`` elements."""
    return {node.get("name", ""): value_of_text(node.text or "") for node in nodes if node.get("name")}
