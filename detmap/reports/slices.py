"""Put the slices of one model into tables."""

from collections.abc import Iterator, Sequence

from detmap.metrics.schema import Slice, Summary
from detmap.reports.layout import Block, Heading, Table, figure
from detmap.reports.sections import figure_cells

OF_OBJECTS = (
    "Go by recall. A detection that matches no object has no attribute, so every slice bears all the false "
    "positives: its precision and mAP are those with the other objects ignored, and are lower the rarer it is."
)
_OUTCOMES = ("TP", "FP", "FN", "precision", "recall", "F1")
_ROOM_FOR_NAMES = 10  # what all the columns leave of a terminal's line
_RECALL_FIRST = ("recall", "TP", "FN", "FP", "precision")


def slice_blocks(result: Summary) -> Iterator[Block]:
    """Give one table for each way in which the data was sliced, first those that were asked for."""
    for field, slices in sorted(result["slices"].items(), key=lambda entry: entry[0] == "size"):
        if not slices:
            continue
        yield Heading(text=f"Slices by {field}")
        if "images" in slices[0] or field == "size":
            yield _table(field, slices)
        else:
            yield _table_by_attribute(field, slices)
            yield OF_OBJECTS


def _table(field: str, slices: Sequence[Slice]) -> Table:
    """Make the table of slices that have false positives of their own."""
    sizes = ("images", "objects") if "images" in slices[0] else ("objects",)
    columns = list(_OUTCOMES)
    if any(len(name) > _ROOM_FOR_NAMES for name in (field, *(part["name"] for part in slices))):
        columns.remove("F1")  # or a terminal would cut the ends out of a range's name
    rows = []
    for part in slices:
        mean_ap = figure(part["metrics"]["mAP"])
        outcomes = figure_cells(part, (*columns, "FP_per_image"))
        rows.append([part["name"], *figure_cells(part, sizes), mean_ap, *outcomes])
    return Table(header=[field, *sizes, "mAP", *columns, "FP/image"], rows=rows)


def _table_by_attribute(field: str, slices: Sequence[Slice]) -> Table:
    """Make the table of slices of objects."""
    rows = [
        [part["name"], *figure_cells(part, ("objects", *_RECALL_FIRST)), figure(part["metrics"]["mAP"])]
        for part in slices
    ]
    return Table(header=[field, "objects", *_RECALL_FIRST, "mAP"], rows=rows)
