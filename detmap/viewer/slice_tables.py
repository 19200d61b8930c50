"""Prepare the page's tables of slices, with what it needs to count them at any score threshold.

A slice by size or attribute is matched anew, so the ledger's outcomes do not give its counts.
"""

from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np

from detmap._base.arrays import Ints
from detmap.analysis.members import BY_SIZE
from detmap.analysis.slices import Narrower
from detmap.engine.matching import Matches
from detmap.metrics.schema import Slice, Summary
from detmap.reports.slices import OF_OBJECTS
from detmap.viewer.ledger import Ledger
from detmap.viewer.packing import Packed, pack

MAX_FOLLOWING = 50  # slices of one field; the counts of more would take room from the report's images


class SliceTable(TypedDict):
    """The slices by one field.

    Attributes:
        slices: their figures at the run's own threshold.
        by_level: "tp" and "fp", each (slices, stops): how many have a score from each stop up to the next. None if
            there are no scores, or too many slices.
        is_by_attribute: whether the field is one of the objects.
        note: how to read the table.
    """

    field: str
    slices: list[Slice]
    by_level: Packed | None
    is_by_attribute: bool
    note: str | None


def slice_tables(ledger: Ledger, result: Summary) -> list[SliceTable]:
    """Return a table for each field that has slices, first those that were asked for."""
    tables = []
    for field, slices in sorted(result["slices"].items(), key=lambda entry: entry[0] == BY_SIZE):
        if not slices:
            continue
        by_level = None
        if not result["protocol"]["no_scores"] and len(slices) <= MAX_FOLLOWING:
            by_level = _count_by_level(ledger, field, slices)
        is_by_attribute = field != BY_SIZE and "images" not in slices[0]
        note = OF_OBJECTS if is_by_attribute else None
        table = SliceTable(field=field, slices=slices, by_level=by_level, is_by_attribute=is_by_attribute, note=note)
        tables.append(table)
    return tables


def _count_by_level(ledger: Ledger, field: str, slices: Sequence[Slice]) -> Packed:
    """Count each slice's true and false positives by their score's level."""

    def count(rows: Ints) -> Ints:
        """Count some detections by level. None has level 0."""
        return np.bincount(ledger.level[rows], minlength=len(ledger.stops) + 1)[1:]

    tp = []
    fp = []
    for matches, area_index in _match_tables(ledger, field, slices):
        is_tp, is_fp = matches.ranking.outcomes(ledger.evaluation.protocol.operating_index, area_index)
        tp.append(count(matches.order[is_tp]))
        fp.append(count(matches.order[is_fp]))
    return pack({"tp": np.array(tp, np.int32), "fp": np.array(fp, np.int32)})


def _match_tables(ledger: Ledger, field: str, slices: Sequence[Slice]) -> Iterator[tuple[Matches, int]]:
    """Give the match table of each slice, and the area range in it that holds the slice's outcomes."""
    if field == BY_SIZE:
        for area_index in range(1, len(slices) + 1):  # the first range holds all objects
            yield ledger.evaluation.matches, area_index
        return
    narrower = Narrower(ledger.evaluation)
    slicing = next(slicing for slicing in ledger.analysis.slicings if slicing.field == field)
    for row in slices:
        yield narrower.part(slicing, row["name"]).evaluation.matches, 0
