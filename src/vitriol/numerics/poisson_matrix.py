"""The matrix of a seven-point Poisson system on tiles, as kernels read and write it.

A cell's part is four numbers: its links to the cells below it in x, y and z, and its diagonal, which is zero where
there is no unknown. They are stored a row of eight cells at a time.
"""

from dataclasses import dataclass
from typing import Any

from vitriol.core.compute.kernels import Ints, Static, func, qd
from vitriol.numerics.simd.rows import (
    load_row,
    next_row,
    set_value,
    shifted,
    store_row,
    value_at,
)


@dataclass(frozen=True)
class MultigridLayout:
    """How every level is laid out, as a kernel argument."""

    neighbours: Ints
    relatives: Ints  # Nine a slot: its eight children, then the storage index of its own corner in its parent.
    sheets: Ints  # The slices across x of each tile that hold an unknown, level after level, as `sheet_at` reads them.
    cached_sheets: int  # A level with more is prefetched, and swept in one pass. That changes no bit.


@func
def links_of(matrix: Static, first: int, axis: Static) -> Any:
    """Return a row's links along an axis, or for axis 3 its diagonal. `first` is its first cell."""
    return load_row(matrix, first * 4 + axis * 8)


@func
def diagonal_at(matrix: Static, cell: int) -> float:
    return value_at(matrix, (cell >> 3) * 32 + 24 + (cell & 7))


@func
def set_links(matrix: Static, first: int, axis: Static, links: Static) -> None:
    store_row(matrix, first * 4 + axis * 8, links)


@func
def set_cell(matrix: Static, cell: int, numbers: Static) -> None:
    for n in qd.static(range(4)):
        set_value(matrix, (cell >> 3) * 32 + n * 8 + (cell & 7), numbers[n])


@func
def sheet_at(grid: MultigridLayout, n: int) -> Any:
    """Return a listed sheet's first row, and a bit for each of its eight rows that holds an unknown."""
    return grid.sheets[n] >> 8 << 3, grid.sheets[n] & 255


@func
def linked_sum(matrix: Static, x: Static, row: int, beside: Static) -> Any:
    """Return the sum of link times value over the six neighbours of each cell of a row."""
    own, z = load_row(x, row * 8), links_of(matrix, row * 8, 2)
    above = shifted(z, value_at(matrix, beside[5] * 4 + 16), 1)
    total = z * next_row(x, 0, own, beside, 2, -1) + above * next_row(x, 0, own, beside, 2, 1)
    for axis in qd.static(range(2)):
        total += links_of(matrix, row * 8, axis) * load_row(x, beside[2 * axis])
        total += links_of(matrix, beside[2 * axis + 1], axis) * load_row(x, beside[2 * axis + 1])
    return total
