"""A multigrid's coarse matrices.

A coarse cell is the sum of its eight children, halved (unsmoothed aggregation, as in Shao, Huang and Michels 2022).
Summing the matrix, and not resampling the geometry, is what keeps sheets, droplets and walls on the coarse levels.
"""

from typing import Any

from vitriol.core.compute.kernels import Ints, Rows, Static, func, in_runs_of, qd, simd_kernel
from vitriol.numerics.poisson_matrix import set_links
from vitriol.numerics.simd.rows import (
    broadcast,
    evens,
    load_row,
    odds,
    store_row,
)


@func
def child_row(relatives: Static, row: int, half: Static, part: int) -> int:
    """Return one of the four fine rows under half of a coarse one, or a row of the tile outside if it has none."""
    i, j = (row >> 3 & 7) * 2 + (part >> 1), (row & 7) * 2 + (part & 1)
    return relatives[(row >> 6) * 9 + (i >> 3) * 4 + (j >> 3) * 2 + half] * 64 + (i & 7) * 8 + (j & 7)


@func
def _children(values: Static, relatives: Static, row: int, part: Static, stride: Static, axis: Static) -> Any:
    """Return a row of numbers for each of a coarse row's lower children in z, and one for its upper ones."""
    low = load_row(values, child_row(relatives, row, 0, part) * stride + axis * 8)
    high = load_row(values, child_row(relatives, row, 1, part) * stride + axis * 8)
    return evens(low, high), odds(low, high)


@func
def _coarsen_row(matrix: Static, leak: Static, relatives: Static, row: int, leak_scale: float) -> None:
    x, y, z = broadcast(0.0), broadcast(0.0), broadcast(0.0)
    diagonal, inner, leaking = broadcast(0.0), broadcast(0.0), broadcast(0.0)
    for part in range(4):
        for axis, outer in qd.static(((0, x), (1, y))):
            lower, upper = _children(matrix, relatives, row, part, 32, axis)
            if part >> (1 - axis) & 1:
                inner += lower + upper
            else:
                outer += lower + upper
        lower, upper = _children(matrix, relatives, row, part, 32, 2)
        z, inner = z + lower, inner + upper
        lower, upper = _children(matrix, relatives, row, part, 32, 3)
        diagonal += lower + upper
        if leak_scale != 0.5:
            lower, upper = _children(leak, relatives, row, part, 8, 0)
            leaking += lower + upper
    # A sealed pocket that fits in one cell leaves only rounding error.
    half = qd.select(diagonal - 2 * inner > 1e-5 * diagonal, 0.5, 0.0)
    diagonal += (2 * leak_scale - 1) * leaking - 2 * inner
    for axis, links in qd.static(((0, x), (1, y), (2, z), (3, diagonal))):
        set_links(matrix, row * 8, axis, half * links)
    if leak_scale != 0.5:
        store_row(leak, row * 8, leak_scale * leaking)


@simd_kernel
def coarsen(
    matrix: Rows, leak: Rows, reach: float, has_leak: int, relatives: Ints, starts: Ints, first: int, end: int,
    runs: int,
) -> None:  # fmt: skip
    """Sum some levels, each split into `runs` for the threads. Several need a single run."""
    in_runs_of(4)
    for run in range(runs):
        for level in range(first, end):
            length = (starts[level + 1] - starts[level]) * 64 // runs
            leak_scale = qd.select(has_leak, (reach + (1 << level - 1)) / (reach + (1 << level)), 0.5)
            for row in range(starts[level] * 64 + run * length, starts[level] * 64 + run * length + length):
                if qd.max(child_row(relatives, row, 0, 0), child_row(relatives, row, 1, 0)) >= 64:
                    _coarsen_row(matrix, leak, relatives, row, leak_scale)
                elif has_leak:
                    store_row(leak, row * 8, broadcast(0.0))
