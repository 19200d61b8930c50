"""Group and sort rows stably, and number ids."""

from functools import partial
from itertools import pairwise

import numpy as np

from detmap._base import parallel
from detmap._base.arrays import Bools, Floats, Ints, offsets
from detmap._base.kernels import sorting as kernel
from detmap._base.wrappers.checks import FLAT, check

# The table of ids starts small enough to stay in the cache. It grows steeply, since each growth starts over.
FIRST_ID_CAPACITY = 1024
ID_CAPACITY_GROWTH = 8

ROWS_A_SORT = 2 * parallel.ROWS_A_TASK  # sorting fewer does not pay for a thread

_IN_ORDER = np.empty(0, np.int32)  # stands for the rows 0, 1, 2, ...


def group_rows(*, codes: Ints, n_groups: int, rows: Ints | None) -> tuple[Ints, Ints]:
    """Return the rows (by default 0, 1, ...) in the order of their codes, and where each group starts among them."""
    check(np.int32, FLAT, codes=codes)
    if rows is None:
        rows = _IN_ORDER
    else:
        check(np.int32, codes.shape, rows=rows)
    entry_rows = rows
    shares = _shares(len(codes), least=max(parallel.ROWS_A_PASS, n_groups))  # each share has a counter for every group

    def count(share: slice) -> Ints:
        counts = np.zeros(n_groups, np.int64)
        kernel.count_codes(codes=codes[share], counts=counts)
        return counts

    counts_by_share = parallel.thread_map(count, shares)
    bounds = offsets(np.sum(counts_by_share, axis=0))
    cursors = [bounds[:-1].copy()]
    for counts in counts_by_share[:-1]:
        cursors.append(cursors[-1] + counts)
    grouped = np.empty(len(codes), np.int32)

    def place(index: int) -> None:
        share = shares[index]
        kernel.group_rows(
            first=share.start, last=share.stop, codes=codes, rows=entry_rows, cursor=cursors[index], grouped=grouped
        )

    parallel.thread_map(place, range(len(shares)))
    return grouped, bounds


def sort_groups(*, rows: Ints, bounds: Ints, values: Floats, falling: bool) -> Bools:
    """Sort each group of rows in place by ``values[row]``, on all cores. Return which places tie with the last."""
    tied = np.zeros(len(rows), np.bool_)
    sort = partial(sort_some_groups, rows=rows, bounds=bounds, values=values, falling=falling, tied=tied)
    parallel.thread_map(sort, parallel.split(bounds, ROWS_A_SORT))
    return tied


def sort_some_groups(
    groups: tuple[int, int], *, rows: Ints, bounds: Ints, values: Floats, falling: bool, tied: Bools
) -> None:
    """Sort a range of groups in place by ``values[row]``, and mark in `tied` the places that tie with the last."""
    check(np.int64, FLAT, bounds=bounds)
    check(np.int32, (int(bounds[-1]),), rows=rows)
    check(np.bool_, rows.shape, tied=tied)
    check(np.float64, FLAT, values=values)
    first, last = groups
    kernel.sort_groups(
        first=first,
        last=last,
        bounds=bounds,
        bits=values.view(np.int64),
        falling=falling,
        rows=rows,
        tied=tied.view(np.uint8),
    )


def number_ids(ids: Ints) -> tuple[Ints, Ints]:
    """Return each int64 id's position among the distinct ids, as int32, and those ids in order of first sight."""
    check(np.int64, FLAT, ids=ids)
    codes = np.empty(len(ids), np.int32)
    capacity = FIRST_ID_CAPACITY
    while True:
        distinct = np.empty(capacity, np.int64)
        n_distinct = kernel.number_ids(ids=ids, codes=codes, distinct=distinct)
        if n_distinct >= 0:
            return codes, distinct[:n_distinct]
        capacity *= ID_CAPACITY_GROWTH


def look_up(*, table: Ints, codes: Ints, out: Ints | None) -> Ints:
    """Return ``table[codes]``, all int32, written into `out` if that is given."""
    check(np.int32, FLAT, table=table, codes=codes)
    if out is None:
        out = np.empty(len(codes), np.int32)
    else:
        check(np.int32, codes.shape, out=out)
    values = out

    def look_up_share(share: slice) -> None:
        kernel.look_up(table=table, codes=codes[share], values=values[share])

    parallel.thread_map(look_up_share, _shares(len(codes), least=parallel.ROWS_A_PASS))
    return values


def _shares(n_rows: int, *, least: int) -> list[slice]:
    """Cut rows into one equal share for each core, or into fewer, so that each has at least so many."""
    if n_rows < 2 * least:
        return [slice(0, n_rows)]
    n_shares = min(parallel.core_count(), n_rows // least)
    cuts = [n_rows * index // n_shares for index in range(n_shares + 1)]
    return [slice(start, end) for start, end in pairwise(cuts)]
