# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Append a batch's small arrays to growing columns, and check them there.

With few images in a batch, a call from Python costs more than the copy that it makes. So each method does all that
one column needs, and is called directly. That is safe, since NumPy makes the copies, and `Appender` makes sure of the
room for its rows before any loop reads them.
"""

from numpy import concatenate, count_nonzero, empty, full, nan, ndarray

from detmap._base import kernels, limits

try:
    import cython
except ImportError:
    from detmap._base.kernels import shim as cython

COMPILED = cython.compiled

LARGEST = cython.declare(cython.double, limits.COORDINATE)
INFINITY = cython.declare(cython.double, float("inf"))


@cython.cfunc
def _may_have_blank(
    boxes: cython.const[cython.double][:, :], start: cython.Py_ssize_t, stop: cython.Py_ssize_t
) -> cython.bint:
    """Tell whether the third number of any of some boxes is 0 or less."""
    row: cython.Py_ssize_t
    for row in range(start, stop):  # noqa: SIM110 (a generator is not compiled to a plain loop)
        if boxes[row, 2] <= 0:
            return True
    return False


@kernels.kernel(COMPILED)
def may_have_blank(boxes: cython.const[cython.double][:, :]):
    """Tell whether the third number of any box is 0 or less."""
    return _may_have_blank(boxes, 0, boxes.shape[0])


@cython.cfunc
def _first_unusable(
    numbers: cython.const[cython.double][::1], start: cython.Py_ssize_t, stop: cython.Py_ssize_t
) -> cython.Py_ssize_t:
    """Find the first of some numbers that is NaN or too large to score. Return its distance from `start`, or -1."""
    position: cython.Py_ssize_t
    for position in range(start, stop):
        if not abs(numbers[position]) <= LARGEST:
            return position - start
    return -1


@cython.cfunc
def _look_up(item, key: str):
    """Return a mapping's value, or None."""
    if type(item) is dict:
        plain: dict = item  # so that the call below needs no search for its method
        return plain.get(key)
    return item.get(key)


@cython.cfunc
def _has_shape(array, count: cython.Py_ssize_t, row_shape: tuple) -> cython.bint:
    """Tell whether an array has so many rows of a shape."""
    shape: tuple = array.shape
    if len(shape) != len(row_shape) + 1:
        return False
    axis: cython.Py_ssize_t
    for axis in range(len(row_shape)):
        if shape[axis + 1] != row_shape[axis]:
            return False
    length: cython.Py_ssize_t = shape[0]
    return length == count


@cython.cclass
class RowBuffer:
    """Holds columns of one length, each beside a typed view of it. The wrapper of this name has the details."""

    n_rows = cython.declare(cython.Py_ssize_t, visibility="public")
    labels = cython.declare(object, visibility="readonly")
    numbers = cython.declare(object, visibility="readonly")
    flags = cython.declare(object, visibility="readonly")
    boxes: object
    typed_numbers: cython.double[::1]
    typed_flags: cython.uchar[::1]
    typed_boxes: cython.double[:, ::1]
    typed_coordinates: cython.double[::1]

    def hold(self, labels: ndarray, numbers: ndarray, flags: ndarray) -> None:
        """Take new columns, of int64, float64 and uint8. That of the boxes is asked for when it is next needed."""
        if not len(labels) == len(numbers) == len(flags):
            raise ValueError("the columns must have one length")
        self.labels = labels
        self.numbers = numbers
        self.flags = flags
        self.boxes = None
        self.typed_numbers = numbers
        self.typed_flags = flags

    @cython.cfunc
    def _choose_boxes(self, width: cython.Py_ssize_t):
        """Let `boxes` be the column for boxes of so many numbers."""
        if self.boxes is None or self.typed_boxes.shape[1] != width:
            boxes = self.boxes_of_width(width)
            if width < 4 or boxes.shape != (len(self.labels), width):
                raise ValueError("each row must have a box of four numbers or more")
            self.typed_boxes = boxes
            self.typed_coordinates = boxes.reshape(-1)
            self.boxes = boxes


@cython.cclass
class Appender:
    """Writes one side of a batch behind the rows of a buffer. The wrapper of this name declares the hooks."""

    items = cython.declare(list, visibility="readonly")
    noun = cython.declare(str, visibility="readonly")
    buffer = cython.declare(RowBuffer, visibility="readonly")
    counts = cython.declare(tuple, visibility="readonly")
    start = cython.declare(cython.Py_ssize_t, visibility="readonly")
    stop = cython.declare(cython.Py_ssize_t, visibility="readonly")
    other_labels = cython.declare(tuple, visibility="readonly")

    def __init__(self, items: list, noun: str, buffer: RowBuffer) -> None:
        """Append the labels, which tell how many rows each image has, and clear the flags of those rows."""
        self.items = items
        self.noun = noun
        self.buffer = buffer
        self.start = buffer.n_rows
        self.stop = self.start

        filled: list = []
        counts: list = []
        are_integers: cython.bint = True
        for value in self._values("labels"):
            array = self._array("labels", value)
            if array.ndim != 1:
                array = array.reshape(-1)
            count: cython.Py_ssize_t = len(array)
            counts.append(count)
            if count:
                filled.append(array)
                self.stop += count
                are_integers = are_integers and array.dtype.kind == "i"
        self.counts = tuple(counts)

        self.other_labels = ()
        if not are_integers:
            ids, self.other_labels = self.encode_labels(filled)
            filled = [ids]
        if self.stop > buffer.typed_numbers.shape[0]:
            buffer.grow(self.stop)
        self._write("labels", filled, buffer.labels, self.start)
        flags: cython.uchar[::1] = buffer.typed_flags
        row: cython.Py_ssize_t
        for row in range(self.start, self.stop):
            flags[row] = 0

    def values(self, key: str) -> list:
        """Fetch each image's value of a key that every image with rows must have."""
        return self._values(key)

    def are_tables(self, values: list) -> bool:
        """Tell whether all values are plain arrays with two axes."""
        for value in values:  # noqa: SIM110 (a generator is not compiled to a plain loop)
            if type(value) is not ndarray or value.ndim != 2:
                return False
        return True

    def append_boxes(self, values: list, width: cython.Py_ssize_t) -> bool:
        """Append finite boxes of so many numbers, and tell whether any `may_have_blank`."""
        self.buffer._choose_boxes(width)
        self._write("boxes", self._conformed("boxes", values, (width,), None), self.buffer.boxes, self.start)
        position: cython.Py_ssize_t = _first_unusable(
            self.buffer.typed_coordinates, self.start * width, self.stop * width
        )
        if position >= 0:
            raise self.not_finite("boxes", position // width)
        return _may_have_blank(self.buffer.typed_boxes, self.start, self.stop)

    def append_scores(self, stand_in: object) -> None:
        """Append finite scores. Unless it is None, the stand-in takes the place of those that an image lacks."""
        values = self._values("scores") if stand_in is None else self._optional_values("scores")
        self._write("scores", self._conformed("scores", values, (), stand_in), self.buffer.numbers, self.start)
        row: cython.Py_ssize_t = _first_unusable(self.buffer.typed_numbers, self.start, self.stop)
        if row >= 0:
            raise self.not_finite("scores", row)

    def append_areas(self) -> None:
        """Append the areas, with NaN where none is given."""
        key: str = "areas" if self._any_has("areas") else "area"
        if self._any_has(key):
            self._write(key, self._conformed(key, self._optional_values(key), (), nan), self.buffer.numbers, self.start)
        else:
            self.buffer.numbers[self.start : self.stop] = nan

    def append_flags(self, bits_by_key: dict) -> None:
        """Set each row's flags: the bits of all keys under which it has a number other than 0."""
        for key, bit in bits_by_key.items():
            if self._any_has(key):
                self._raise_flags(key, bit)

    def finite_column(self, key: str, values: list, row_shape: tuple) -> ndarray:
        """Copy finite numbers into a column of their own, outside the buffer."""
        column = empty((self.stop - self.start, *row_shape))
        self._write(key, self._conformed(key, values, row_shape, None), column, 0)
        position: cython.Py_ssize_t = _first_unusable(column.reshape(-1), 0, column.size)
        if position >= 0:
            raise self.not_finite(key, position // column[0].size)
        return column

    def shorten(self, counts: tuple) -> None:
        """Give the images new counts, once their rows have been moved up."""
        if len(counts) != len(self.counts) or sum(counts) > self.stop - self.start:
            raise ValueError("the images must be the same, and their rows no more")
        self.counts = counts
        self.stop = self.start + sum(counts)

    def most_inverted(self, are_corners: cython.bint) -> int:
        """Return the row whose upright box has the width or height furthest below 0, or -1."""
        self.buffer._choose_boxes(4)
        boxes: cython.double[:, ::1] = self.buffer.typed_boxes
        worst_row: cython.Py_ssize_t = -1
        shortest: cython.double = 0
        row: cython.Py_ssize_t
        for row in range(self.start, self.stop):
            width: cython.double = boxes[row, 2]
            height: cython.double = boxes[row, 3]
            if are_corners:
                width -= boxes[row, 0]
                height -= boxes[row, 1]
            if min(width, height) < shortest:
                shortest = min(width, height)
                worst_row = row - self.start
        return worst_row

    def first_impossible_area(self) -> int:
        """Return the first row whose area is negative or infinite, or -1."""
        areas: cython.double[::1] = self.buffer.typed_numbers
        row: cython.Py_ssize_t
        for row in range(self.start, self.stop):
            if areas[row] < 0 or areas[row] == INFINITY:
                return row - self.start
        return -1

    @cython.cfunc
    def _values(self, key: str) -> list:
        """Fetch each image's value of a key, and ask the hook for those that are missing."""
        values: list = []
        for item in self.items:
            value = _look_up(item, key)
            if value is None:
                value = self.missing_value(len(values), key)
            values.append(value)
        return values

    @cython.cfunc
    def _optional_values(self, key: str) -> list:
        """Fetch each image's value of a key, or None."""
        return [_look_up(item, key) for item in self.items]

    @cython.cfunc
    def _any_has(self, key: str) -> cython.bint:
        """Tell whether any image has a key."""
        for item in self.items:  # noqa: SIM110 (a generator is not compiled to a plain loop)
            if key in item:
                return True
        return False

    @cython.cfunc
    def _array(self, key: str, value):
        """Return a value as a plain array."""
        return value if type(value) is ndarray else self.as_array(key, value)

    @cython.cfunc
    def _conformed(self, key: str, values: list, row_shape: tuple, default) -> list:
        """List the arrays of the images that have rows, each in its shape. A default, if any, stands in for None."""
        if len(values) != len(self.counts):
            raise ValueError("there must be one value for each image")
        filled: list = []
        position: cython.Py_ssize_t
        for position in range(len(values)):
            count: cython.Py_ssize_t = self.counts[position]
            value = values[position]
            if value is None and default is not None:
                value = full(count, default)
            array = self._array(key, value)
            if not _has_shape(array, count, row_shape) and (count or array.size):
                array = self.reshaped(key, array, position, (count, *row_shape))
            if count:
                filled.append(array)
        return filled

    @cython.cfunc
    def _write(self, key: str, arrays: list, column, start: cython.Py_ssize_t):
        """Copy the batch's arrays end to end into a column, from a row on."""
        stop: cython.Py_ssize_t = start + self.stop - self.start
        try:
            if len(arrays) == 1:  # a third of the time of concatenating it
                column[start:stop] = arrays[0]
            elif arrays:
                concatenate(arrays, out=column[start:stop], casting="unsafe")
        except (ValueError, TypeError, OverflowError):
            raise self.not_numbers(key) from None

    @cython.cfunc
    def _raise_flags(self, key: str, bit: cython.uchar):
        """Set a bit for the rows that have a number other than 0 under a key."""
        arrays: list = []
        has_any: cython.bint = False
        for value in self._optional_values(key):
            array = None if value is None else self._array(key, value)
            arrays.append(array)
            if array is not None and not has_any:
                has_any = count_nonzero(array) > 0
        if not has_any:  # zeros may come in any shape
            return
        column = empty(self.stop - self.start)
        self._write(key, self._conformed(key, arrays, (), 0), column, 0)
        marks: cython.double[::1] = column
        row: cython.Py_ssize_t
        for row in range(marks.shape[0]):
            if marks[row] != 0:
                self.buffer.typed_flags[self.start + row] |= bit
