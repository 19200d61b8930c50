# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Copy Python objects into columns. These loops touch the objects, so they hold the GIL."""

from detmap._base import kernels

try:
    import cython
except ImportError:
    from detmap._base.kernels import shim as cython

COMPILED = cython.compiled


@kernels.kernel(COMPILED)
def ids(records: list, field: str, column: cython.longlong[::1]):
    """Copy a field of ids, and return the distinct ids that the column cannot hold as they are.

    Args:
        column: (N,) gets each integer as it is, and ``ESCAPE + i`` for the i-th of the other ids. Integers in the
            lowest quarter of int64 count as others, so that they cannot be mistaken for escapes.
    """
    others: dict = {}
    escape: cython.longlong = kernels.ESCAPE
    floor: cython.longlong = kernels.ESCAPE // 2
    n_rows: cython.Py_ssize_t = len(records)
    row: cython.Py_ssize_t = 0
    oversized_row: cython.Py_ssize_t = -1
    while row < n_rows:
        try:  # around the loop, since setting it up costs as much as a row does
            while row < n_rows:
                value = getattr(records[row], field)
                is_plain: cython.bint = False
                if type(value) is int and row != oversized_row:
                    column[row] = value
                    is_plain = column[row] > floor
                if not is_plain:
                    position: cython.longlong = others.setdefault(value, len(others))
                    column[row] = escape + position
                row += 1
        except (OverflowError, ValueError):  # compiled code raises the first, and a memoryview the second
            oversized_row = row
    return list(others)


@kernels.kernel(COMPILED)
def numbers(records: list, field: str, missing: cython.double, column: cython.double[::1]):
    """Copy a field of numbers into `column`, (N,), with `missing` in place of None."""
    row: cython.Py_ssize_t
    for row in range(len(records)):
        value = getattr(records[row], field)
        if value is None:
            column[row] = missing
        else:
            column[row] = value


@kernels.kernel(COMPILED)
def vectors(records: list, field: str, numbers: cython.double[::1], lengths: cython.int[::1]):
    """Copy a field of tuples end to end into `numbers`, as far as they fit, and return how many numbers they have.

    Args:
        lengths: (N,) gets the length of each tuple, and 0 for None.
    """
    vector: tuple
    row: cython.Py_ssize_t
    i: cython.Py_ssize_t
    length: cython.Py_ssize_t
    count: cython.Py_ssize_t = 0
    for row in range(len(records)):
        vector = getattr(records[row], field)
        length = 0 if vector is None else len(vector)
        lengths[row] = length
        if count + length <= len(numbers):
            for i in range(length):
                numbers[count + i] = vector[i]
        count += length
    return count


@kernels.kernel(COMPILED)
def flatten(lists: list, column: cython.double[::1]):
    """Copy sequences of numbers end to end into `column`, which is as long as all of them together."""
    count: cython.Py_ssize_t = 0
    for values in lists:
        for value in values:
            column[count] = value
            count += 1


@kernels.kernel(COMPILED)
def masks(given: list, polygon: cython.uchar[::1], size: cython.double[::1], length: cython.int[::1]):
    """Sort masks. Return the list of RLE texts, that of polygons, and by row the RLEs whose counts are no string.

    Args:
        given: N masks, each a list of polygons or an RLE with the attributes `size` and `counts`.
        polygon: (N,) gets 1 for polygons and 0 for RLE.
        size: (2 N,) gets each RLE's width and height.
        length: (N,) gets the letters of an RLE's text, or the number of a mask's polygons.
    """
    textless: dict = {}
    texts: list = []
    parts: list = []
    row: cython.Py_ssize_t = 0
    for mask in given:
        if type(mask) is list:
            polygon[row] = 1
            length[row] = 0
            for part in mask:
                if len(part) > 4:  # fewer than three points enclose nothing
                    parts.append(part)
                    length[row] += 1
        else:
            height, width = mask.size
            size[2 * row] = width
            size[2 * row + 1] = height
            text = mask.counts
            if type(text) is not str:
                textless[row] = mask
                text = ""
            polygon[row] = 0
            length[row] = len(text)
            texts.append(text)
        row += 1
    return texts, parts, textless
