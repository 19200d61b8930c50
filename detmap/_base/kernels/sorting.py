# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Group and sort rows stably, and number ids.

The sort is hand-made because NumPy has no fast stable sort of floats, and none that works group by group. For
500,000 scores by image or by class, this takes a fifth of the time, or less, of `lexsort` or of a loop of `argsort`.
"""

import numpy as np

from detmap._base import kernels

try:
    import cython
except ImportError:
    from detmap._base.kernels import shim as cython

COMPILED = cython.compiled

SHORT_RUN = cython.declare(cython.Py_ssize_t, 16)  # an insertion sort is faster than a radix pass up to this length
DIGIT_BITS = cython.declare(cython.int, 11)  # at most, so that a digit's counters stay in the fastest cache
PLACES_A_KEY = cython.declare(cython.Py_ssize_t, 32)  # with so many values of two digits for each key, few share one


@kernels.kernel(COMPILED)
def count_codes(codes: cython.const[cython.int][::1], counts: cython.longlong[::1]):
    """Add to `counts` how often each code occurs, without the int64 copy that NumPy makes of the codes."""
    i: cython.Py_ssize_t
    with cython.nogil:
        for i in range(len(codes)):
            counts[codes[i]] += 1


@kernels.kernel(COMPILED)
def group_rows(
    first: cython.Py_ssize_t,
    last: cython.Py_ssize_t,
    codes: cython.const[cython.int][::1],
    rows: cython.const[cython.int][::1],
    cursor: cython.longlong[::1],
    grouped: cython.int[::1],
):
    """Put the rows of some entries into their groups, in their order.

    Args:
        first, last: the range of entries.
        codes: (N,) the group of each entry.
        rows: (N,) the row of each entry, or empty for 0, 1, 2, ...
        cursor: (groups,) where these entries start in each group. It is moved to where they end.
        grouped: (N,) gets the rows, group by group.
    """
    has_rows: cython.bint = len(rows) > 0
    i: cython.Py_ssize_t
    with cython.nogil:
        for i in range(first, last):
            grouped[cursor[codes[i]]] = rows[i] if has_rows else i
            cursor[codes[i]] += 1


@kernels.kernel(COMPILED)
def sort_groups(
    first: cython.Py_ssize_t,
    last: cython.Py_ssize_t,
    bounds: cython.const[cython.longlong][::1],
    bits: cython.const[cython.longlong][::1],
    falling: cython.bint,
    rows: cython.int[::1],
    tied: cython.uchar[::1],
):
    """Sort the rows of some groups by a float each, stably.

    Radix passes over the top digits leave short runs that are in order among themselves, and one insertion sort
    finishes them all.

    Args:
        first, last: the range of groups.
        bounds: (groups + 1,) where each group starts in `rows`.
        bits: each row's float, viewed as an integer.
        rows: (N,) is sorted in place.
        tied: (N,) zeros; gets 1 at each place that has the value of the one before in its group.
    """
    longest = int(np.diff(bounds[first : last + 1]).max(initial=0))
    keys: cython.longlong[::1] = np.empty(longest, np.int64).data
    spare_keys: cython.longlong[::1] = np.empty(longest, np.int64).data
    spare_rows: cython.int[::1] = np.empty(longest, np.int32).data
    cursor: cython.int[::1] = np.empty(1 << DIGIT_BITS, np.int32).data
    # A stack of long runs, each with its start and end.
    pending: cython.longlong[:, ::1] = np.empty((longest // SHORT_RUN + 1, 2), np.int64).data
    group: cython.Py_ssize_t
    i: cython.Py_ssize_t
    with cython.nogil:
        for group in range(first, last):
            base: cython.Py_ssize_t = bounds[group]
            size: cython.Py_ssize_t = bounds[group + 1] - base
            for i in range(size):
                keys[i] = _sort_key(bits[rows[base + i]], falling)
            in_order: cython.bint = _are_in_order(keys, 0, size)
            pending[0, 0] = 0
            pending[0, 1] = size
            n_pending: cython.Py_ssize_t = 1 if size > SHORT_RUN and not in_order else 0
            while n_pending:
                n_pending = _split_last_run(
                    pending=pending,
                    n_pending=n_pending,
                    keys=keys,
                    rows=rows,
                    base=base,
                    spare_keys=spare_keys,
                    spare_rows=spare_rows,
                    cursor=cursor,
                )
            if not in_order:
                _insertion_sort(keys=keys, size=size, rows=rows, base=base)
            for i in range(1, size):
                tied[base + i] = keys[i] == keys[i - 1]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _sort_key(bits: cython.longlong, falling: cython.bint) -> cython.longlong:
    """Turn a float's sign and magnitude into an integer that rises in the wanted order. -0.0 becomes 0.0."""
    magnitude: cython.longlong = 0x7FFFFFFFFFFFFFFF
    key: cython.longlong = bits
    if bits < 0:
        key = -(bits & magnitude)
    return -key if falling else key


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _are_in_order(keys: cython.longlong[::1], start: cython.Py_ssize_t, end: cython.Py_ssize_t) -> cython.bint:
    """Tell whether a run of keys is sorted already, as a detector's scores in one image mostly are."""
    i: cython.Py_ssize_t = start + 1
    while i < end and keys[i - 1] <= keys[i]:
        i += 1
    return i >= end


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _split_last_run(
    pending: cython.longlong[:, ::1],
    n_pending: cython.Py_ssize_t,
    keys: cython.longlong[::1],
    rows: cython.int[::1],
    base: cython.Py_ssize_t,
    spare_keys: cython.longlong[::1],
    spare_rows: cython.int[::1],
    cursor: cython.int[::1],
) -> cython.Py_ssize_t:
    """Take a run off the stack, sort it by the top two digits in which its keys differ, and stack its long buckets.

    Key i belongs to ``rows[base + i]``. Return the new height of the stack.
    """
    n_pending -= 1
    start: cython.Py_ssize_t = pending[n_pending, 0]
    end: cython.Py_ssize_t = pending[n_pending, 1]
    if _are_in_order(keys, start, end):
        return n_pending
    low: cython.longlong = keys[start]
    high: cython.longlong = low
    i: cython.Py_ssize_t
    for i in range(start + 1, end):
        low = min(low, keys[i])
        high = max(high, keys[i])

    digit_bits: cython.int = 1
    while digit_bits < DIGIT_BITS and 1 << 2 * digit_bits < PLACES_A_KEY * (end - start):
        digit_bits += 1
    # The digits are as fine as they can be, while the two still span all keys.
    shift: cython.int = 62
    while shift and (high >> (shift - 1)) - (low >> (shift - 1)) < 1 << 2 * digit_bits:
        shift -= 1
    _sort_by_digit(
        start=start,
        end=end,
        keys=keys,
        rows=rows,
        base=base,
        shift=shift,
        lowest=low >> shift,
        digit_shift=0,
        digit_bits=digit_bits,
        cursor=cursor,
        sorted_keys=spare_keys,
        sorted_rows=spare_rows,
        sorted_base=0,
    )
    _sort_by_digit(
        start=start,
        end=end,
        keys=spare_keys,
        rows=spare_rows,
        base=0,
        shift=shift,
        lowest=low >> shift,
        digit_shift=digit_bits,
        digit_bits=digit_bits,
        cursor=cursor,
        sorted_keys=keys,
        sorted_rows=rows,
        sorted_base=base,
    )

    i = start
    while i + SHORT_RUN < end:
        bucket_end: cython.Py_ssize_t = i + SHORT_RUN
        if keys[bucket_end] >> shift != keys[i] >> shift:
            i += 1
            continue
        while bucket_end < end and keys[bucket_end] >> shift == keys[i] >> shift:
            bucket_end += 1
        pending[n_pending, 0] = i
        pending[n_pending, 1] = bucket_end
        n_pending += 1
        i = bucket_end
    return n_pending


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _sort_by_digit(
    start: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    keys: cython.longlong[::1],
    rows: cython.int[::1],
    base: cython.Py_ssize_t,
    shift: cython.int,
    lowest: cython.longlong,
    digit_shift: cython.int,
    digit_bits: cython.int,
    cursor: cython.int[::1],
    sorted_keys: cython.longlong[::1],
    sorted_rows: cython.int[::1],
    sorted_base: cython.Py_ssize_t,
) -> cython.void:
    """Copy a run of keys with their rows, sorted stably by one digit of ``(key >> shift) - lowest``."""
    mask: cython.Py_ssize_t = (1 << digit_bits) - 1
    digit: cython.Py_ssize_t
    i: cython.Py_ssize_t
    for digit in range(mask + 1):
        cursor[digit] = 0
    for i in range(start, end):
        cursor[((keys[i] >> shift) - lowest) >> digit_shift & mask] += 1
    place: cython.Py_ssize_t = start
    for digit in range(mask + 1):
        size: cython.int = cursor[digit]
        cursor[digit] = place
        place += size
    for i in range(start, end):
        digit = ((keys[i] >> shift) - lowest) >> digit_shift & mask
        place = cursor[digit]
        cursor[digit] = place + 1
        sorted_keys[place] = keys[i]
        sorted_rows[sorted_base + place] = rows[base + i]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _insertion_sort(
    keys: cython.longlong[::1], size: cython.Py_ssize_t, rows: cython.int[::1], base: cython.Py_ssize_t
) -> cython.void:
    """Sort the first `size` keys, none of which is far from its place. Key i belongs to ``rows[base + i]``."""
    i: cython.Py_ssize_t
    for i in range(1, size):
        key: cython.longlong = keys[i]
        if keys[i - 1] <= key:
            continue
        row: cython.int = rows[base + i]
        place: cython.Py_ssize_t = i
        while place and keys[place - 1] > key:
            keys[place] = keys[place - 1]
            rows[base + place] = rows[base + place - 1]
            place -= 1
        keys[place] = key
        rows[base + place] = row


@kernels.kernel(COMPILED)
def number_ids(ids: cython.const[cython.longlong][::1], codes: cython.int[::1], distinct: cython.longlong[::1]):
    """Number ids in order of first sight. Return how many are distinct, or -1 if they do not fit.

    Args:
        ids: (N,).
        codes: (N,) gets each id's position in `distinct`.
        distinct: gets the distinct ids. Its length is a power of two.
    """
    # A hash table with open addressing, at most a quarter full. A slot holds a code + 1, or 0 if it is free.
    slots: cython.int[::1] = np.zeros(4 * len(distinct), np.int32).data
    slot_mask: cython.Py_ssize_t = len(slots) - 1
    count: cython.Py_ssize_t = 0
    row: cython.Py_ssize_t
    with cython.nogil:
        for row in range(len(ids)):
            slot: cython.Py_ssize_t = _hash(ids[row]) & slot_mask
            while slots[slot] and distinct[slots[slot] - 1] != ids[row]:
                slot = (slot + 1) & slot_mask
            if not slots[slot]:
                if count == len(distinct):
                    count = -1
                    break
                distinct[count] = ids[row]
                count += 1
                slots[slot] = count
            codes[row] = slots[slot] - 1
    return count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash(key: cython.longlong) -> cython.longlong:
    """Mix the bits of an id. It is folded to 30 bits first, so that no product overflows, compiled or not."""
    low_bits: cython.longlong = 0x3FFFFFFF
    folded: cython.longlong = ((key & low_bits) + ((key >> 30) & low_bits) * 40503 + (key >> 60)) & low_bits
    mixed: cython.longlong = folded * 1540483477
    return mixed ^ (mixed >> 27)


@kernels.kernel(COMPILED)
def look_up(table: cython.const[cython.int][::1], codes: cython.const[cython.int][::1], values: cython.int[::1]):
    """Write ``table[codes]`` into `values`, which may be `codes`, without the int64 copy that NumPy makes of those."""
    i: cython.Py_ssize_t
    with cython.nogil:
        for i in range(len(codes)):
            values[i] = table[codes[i]]
