# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Erode masks by a square, on their runs of pixels. `masks.py` says what the edges of a mask are.

A square erodes as a column and then a row do. The first shortens each run at both ends. The second keeps what
neighbouring columns share, and as pixels are counted down each column, a step sideways only adds to every edge.
"""

import numpy as np

from detmap._base import kernels

try:
    import cython
except ImportError:
    from detmap._base.kernels import shim as cython

COMPILED = cython.compiled


@kernels.kernel(COMPILED)
def erode(
    edges: cython.const[cython.uint][::1],
    bounds: cython.const[cython.longlong][::1],
    heights: cython.const[cython.longlong][::1],
    depths: cython.const[cython.longlong][::1],
    most_capacity: cython.Py_ssize_t,
    core_edges: cython.uint[::1],
    core_bounds: cython.longlong[::1],
    core_areas: cython.double[::1],
):
    """Find the *core* of each mask: the pixels that have only the mask within its depth, along both axes.

    Args:
        edges, bounds: N masks, as `masks.decode` leaves them.
        heights: (N,) the height of each mask's image.
        depths: (N,) how many pixels are taken from each side.
        most_capacity: the most edges that one mask can have at any step.
        core_edges: gets the cores' edges end to end, and is as long as their capacities together.
        core_bounds: (N + 1,) gets where each core's edges start.
        core_areas: (N,) gets each core's pixels.
    """
    spare: cython.uint[::1] = np.empty(most_capacity + 1, np.uint32).data
    at: cython.Py_ssize_t = 0
    row: cython.Py_ssize_t
    i: cython.Py_ssize_t
    with cython.nogil:
        for row in range(len(depths)):
            first: cython.Py_ssize_t = at
            core_bounds[row] = first
            height: cython.longlong = heights[row]
            depth: cython.longlong = depths[row]
            at = _shorten_runs(
                edges=edges, start=bounds[row], end=bounds[row + 1], height=height, depth=depth, out=core_edges, at=at
            )

            # Each column holds what it shares with those to its right. Their number doubles with each pass.
            n_columns: cython.longlong = 1
            while n_columns < 2 * depth + 1:
                step: cython.longlong = min(n_columns, 2 * depth + 1 - n_columns)
                at = _keep_shared(edges=core_edges, start=first, end=at, shift=step * height, spare=spare)
                n_columns += step

            area: cython.longlong = 0
            for i in range(first, at, 2):
                area += core_edges[i + 1] - core_edges[i]
            core_areas[row] = area
            for i in range(first, at):
                core_edges[i] += depth * height  # from the square's first column to its middle one
        core_bounds[len(depths)] = at


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _shorten_runs(
    edges: cython.const[cython.uint][::1],
    start: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    height: cython.longlong,
    depth: cython.longlong,
    out: cython.uint[::1],
    at: cython.Py_ssize_t,
) -> cython.Py_ssize_t:
    """Cut a mask's runs at the ends of columns, and write them from `at` less `depth` at each end. Return their end."""
    while start < end:
        on: cython.longlong = edges[start]
        off: cython.longlong = edges[start + 1]
        start += 2
        while start < end and edges[start] == off:  # runs that touch are one
            off = edges[start + 1]
            start += 2
        while off - on > 2 * depth:
            stop: cython.longlong = min(off, on - on % height + height)
            if stop - on > 2 * depth:
                out[at] = on + depth
                out[at + 1] = stop - depth
                at += 2
            on = stop
    return at


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _keep_shared(
    edges: cython.uint[::1],
    start: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    shift: cython.longlong,
    spare: cython.uint[::1],
) -> cython.Py_ssize_t:
    """Keep the pixels of a mask for which the one `shift` places further is on too. Return the mask's new end."""
    i: cython.Py_ssize_t = start
    j: cython.Py_ssize_t = start
    count: cython.Py_ssize_t = 0
    while i < end and j < end:
        on: cython.longlong = edges[i]
        off: cython.longlong = edges[i + 1]
        shifted_on: cython.longlong = edges[j] - shift
        shifted_off: cython.longlong = edges[j + 1] - shift
        if max(on, shifted_on) < min(off, shifted_off):
            spare[count] = max(on, shifted_on)
            spare[count + 1] = min(off, shifted_off)
            count += 2
        if off < shifted_off:
            i += 2
        else:
            j += 2
    for i in range(count):
        edges[start + i] = spare[i]
    return start + count
