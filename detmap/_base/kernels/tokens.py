# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Cut UTF-8 text into lines and tokens, with no Python object for each token.

Arrow can do this too, but its import takes as long as reading 5,000 label files, and more than doubles the memory of
a small job.
"""

from detmap._base import kernels

try:
    import cython
except ImportError:
    from detmap._base.kernels import shim as cython

COMPILED = cython.compiled

TAB = cython.declare(cython.int, ord("\t"))
LINE_FEED = cython.declare(cython.int, ord("\n"))
CARRIAGE_RETURN = cython.declare(cython.int, ord("\r"))
SPACE = cython.declare(cython.int, ord(" "))
MINUS = cython.declare(cython.int, ord("-"))
POINT = cython.declare(cython.int, ord("."))
COMMA = cython.declare(cython.int, ord(","))
ZERO = cython.declare(cython.int, ord("0"))
NINE = cython.declare(cython.int, ord("9"))
UNDERSCORE = cython.declare(cython.char, ord("_"))

MOST_DIGITS = cython.declare(cython.int, 15)  # a float holds every whole number of this many digits exactly
NOT_SHORT = cython.declare(cython.double, 1e300)  # no short decimal is this large


@kernels.kernel(COMPILED)
def cut(
    text: cython.const[cython.uchar][::1],
    file_ends: cython.const[cython.longlong][::1],
    starts: cython.longlong[::1],
    ends: cython.longlong[::1],
    counts: cython.int[::1],
    locations: cython.int[:, ::1],
):
    """Find the tokens between spaces and tabs. Return how many lines are not blank, and how many tokens they have.

    Args:
        file_ends: (F,) where each file ends in `text`. Its last byte is a line feed.
        starts, ends: get where each token starts and ends in `text`.
        counts: gets the number of tokens of each line that is not blank.
        locations: gets the index of each such line's file, and its number there, from 1.
    """
    n_lines: cython.Py_ssize_t = 0
    n_tokens: cython.Py_ssize_t = 0
    first_of_line: cython.Py_ssize_t = 0
    position: cython.Py_ssize_t = 0
    file: cython.int
    with cython.nogil:
        for file in range(len(file_ends)):
            line_number: cython.int = 1
            while position < file_ends[file]:
                start: cython.Py_ssize_t = position
                while not _ends_token(text[position]):
                    position += 1
                if position > start:
                    starts[n_tokens] = start
                    ends[n_tokens] = position
                    n_tokens += 1
                if _ends_line(text, position):
                    if n_tokens > first_of_line:
                        counts[n_lines] = n_tokens - first_of_line
                        locations[n_lines, 0] = file
                        locations[n_lines, 1] = line_number
                        n_lines += 1
                    first_of_line = n_tokens
                    line_number += 1
                position += 1
    return n_lines, n_tokens


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _ends_token(byte: cython.int) -> cython.bint:
    """Tell whether a byte is a space, a tab or a part of a line break."""
    return byte <= SPACE and byte in (SPACE, LINE_FEED, CARRIAGE_RETURN, TAB)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _ends_line(text: cython.const[cython.uchar][::1], position: cython.Py_ssize_t) -> cython.bint:
    """Tell whether a byte is the last of a line break, as Unix, Windows or an old Mac writes it."""
    if text[position] == CARRIAGE_RETURN:
        return text[position + 1] != LINE_FEED
    return text[position] == LINE_FEED


@kernels.kernel(COMPILED)
def convert(
    data: bytes,
    starts: cython.const[cython.longlong][::1],
    ends: cython.const[cython.longlong][::1],
    is_number: cython.uchar[::1],
    values: cython.double[::1],
    unusual_number,
):
    """Convert T tokens to numbers.

    Args:
        is_number: (T,) 1 for each token to convert; gets 0 where it is no number.
        values: (T,) gets the numbers.
        unusual_number: returns the value of a token that `float` refuses, or None if it has none.
    """
    text: cython.const[cython.uchar][::1] = data
    token: cython.Py_ssize_t
    for token in range(len(starts)):
        if not is_number[token]:
            continue
        values[token] = _short_decimal(text, starts[token], ends[token])
        if values[token] != NOT_SHORT:
            continue
        value = _other_number(data[starts[token] : ends[token]], unusual_number)
        if value is None:
            is_number[token] = 0
        else:
            values[token] = value


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _short_decimal(
    text: cython.const[cython.uchar][::1], start: cython.Py_ssize_t, end: cython.Py_ssize_t
) -> cython.double:
    """Return the value of a token such as -12.5 or -12,5, or NOT_SHORT for any other.

    Its digits and their power of ten are both exact, so the one division rounds just as `float` does.
    """
    is_negative: cython.bint = text[start] == MINUS
    digits: cython.longlong = 0
    n_digits: cython.int = 0
    scale: cython.longlong = 1
    is_past_point: cython.bint = False
    position: cython.Py_ssize_t
    for position in range(start + is_negative, end):
        byte: cython.int = text[position]
        if ZERO <= byte <= NINE and n_digits < MOST_DIGITS:
            digits = 10 * digits + (byte - ZERO)
            n_digits += 1
            if is_past_point:
                scale *= 10
        elif byte in (POINT, COMMA) and not is_past_point:
            is_past_point = True
        else:
            return NOT_SHORT
    if not n_digits:
        return NOT_SHORT
    magnitude: cython.double = digits
    magnitude /= scale
    return -magnitude if is_negative else magnitude


@cython.cfunc
def _other_number(spelling: bytes, unusual_number):
    """Return the value of a token that is no short decimal, or None if it has none."""
    if UNDERSCORE in spelling:  # `float` would take the name 2008_001 for a number
        return None
    try:
        return float(spelling)
    except ValueError:
        return unusual_number(spelling)


@kernels.kernel(COMPILED)
def spell(
    data: bytes,
    starts: cython.const[cython.longlong][::1],
    ends: cython.const[cython.longlong][::1],
    codes: cython.longlong[::1],
):
    """Return the distinct texts of N stretches, in order of first sight. `codes`, (N,), gets each one's position."""
    distinct: dict = {}
    row: cython.Py_ssize_t
    for row in range(len(starts)):
        codes[row] = distinct.setdefault(data[starts[row] : ends[row]], len(distinct))
    return list(distinct)
