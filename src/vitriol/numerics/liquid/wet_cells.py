"""A compact list of the cells that have particle weight, so that a thin strand does not pay for whole tiles."""

import numpy as np

from vitriol.core.compute.kernels import (
    AnyArray,
    Buffer,
    Floats,
    Ints,
    IVecs,
    Rows,
    Static,
    VecRows,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.selection import Selection, row_of
from vitriol.core.tiles import Tiles, TilesView, index_near, rows_beside, sample_at
from vitriol.numerics.simd.lane_maths import reduce_max
from vitriol.numerics.simd.rows import axis_row, broadcast, face_row, load_row, store_axes


class WetCells:
    """The rows of eight cells in which a cell has weight on one of its six faces. Such a cell is wet.

    Row 0 stands for all the others. A cell that is not wet holds zeros, and cell 0 stands for it as a neighbour.
    storage: each cell's storage index on the tiles, or 0 if it is not wet.
    coords: each cell's integer coordinates, as (count, 3).
    beside: its six neighbours: below and above in x, then in y and z.
    rows_beside: for each row, what `tiles.rows_beside` gives, in this list's numbers.
    """

    def __init__(self, tiles: Tiles, face_weight: Buffer, near: Buffer | None = None) -> None:
        """`near`, from `rows_near`, leaves out the other rows."""
        self.tiles, self.size = tiles, len(face_weight)
        marks = Buffer.zeros(self.size // 8)
        _mark(tiles.view, face_weight.constant, (near or Buffer.zeros(0, np.int32)).constant, int(near is None), marks)
        rows = Selection.over(marks).order
        self.count, self.rows_beside = 8 * len(rows), Buffer.zeros(6 * len(rows), np.int32)
        self.storage, self.beside = Buffer.zeros(self.count, np.int32), Buffer.zeros(6 * self.count, np.int32)
        number, self.coords = Buffer.zeros(len(marks), np.int32), Buffer.zeros((self.count, 3), np.int32)
        outputs = self.storage, self.coords, self.beside, self.rows_beside
        _link(tiles.view, rows.constant, len(rows), number, marks.constant, *outputs)

    @property
    def neighbours(self) -> np.ndarray:
        """`beside`, as (count, 6)."""
        return self.beside.read().reshape(-1, 6)

    def gather(self, grid: Buffer, by_axis: bool = False) -> Buffer:
        """Return these cells' rows of a grid, flat: a cell at a time, or else `by_axis`."""
        width = grid.width
        rows, strides = Buffer.empty(self.count * width, grid.dtype), (1, self.count) if by_axis else (width, 1)
        _gather(grid.constant, self.storage.constant, self.count, *strides, rows, width)
        return rows

    def scatter(self, grid: Buffer, rows: Buffer, by_axis: bool = False, kept: float = 0.0) -> Buffer:
        """Write the wet cells' rows into a grid, on top of a share that is `kept` of its own, and return it."""
        strides = (1, self.count) if by_axis else (grid.width, 1)
        _scatter(rows.constant, self.storage.constant, self.count, *strides, kept, grid, grid.width)
        return grid

    def uniform_grid(self, value: float) -> Buffer:
        """Return a new grid of vectors on the tiles."""
        grid = Buffer.empty((self.size, 3))
        _fill(grid, self.size, value)
        return grid


def rows_near(tiles: Tiles, values: Buffer) -> Buffer:
    """Return 1 for each row of eight cells that has a cell within three, on each axis, of a positive value."""
    along_x, along_y, near = (Buffer.zeros(tiles.slots * 64, np.int32) for _ in range(3))
    _widen(tiles.view, values.constant, along_x, along_y, near)
    return near


@kernel
def _gather(grid: AnyArray, storage: Ints, count: int, down: int, across: int, rows: AnyArray, width: Static) -> None:
    in_runs_of(2048)
    for n in range(count):
        found = row_of(grid, storage[n], width)
        for k in qd.static(range(width)):
            rows[n * down + k * across] = qd.select(storage[n] > 0, found[k], 0)


@kernel
def _scatter(
    rows: Floats, storage: Ints, count: int, down: int, across: int, kept: float, grid: AnyArray, width: Static
) -> None:
    in_runs_of(2048)
    for n in range(count):
        if storage[n] > 0:
            own = row_of(grid, storage[n], width)
            for k in qd.static(range(width)):
                value = rows[n * down + k * across] + qd.select(kept > 0, kept * own[k], 0.0)
                if qd.static(len(grid.shape) == 2):
                    grid[storage[n], k] = value
                elif qd.static(width > 1):
                    grid[storage[n]][k] = value
                else:
                    grid[storage[n]] = value


@simd_kernel
def _fill(grid: VecRows, size: int, value: float) -> None:
    in_runs_of(4096)
    for row in range(size >> 3):
        same = broadcast(value)
        store_axes(grid, row * 8, same, same, same)


@simd_kernel
def _mark(tiles: TilesView, weight: VecRows, near: Ints, takes_all: int, marks: Floats) -> None:
    """A row's mark has a bit for each of its wet cells."""
    for _ in range(1):
        marks[0] = 0.5  # It is listed, with no bits.
    in_runs_of(512)
    for row in range(128, tiles.slots * 64):
        if takes_all or near[qd.select(takes_all, 0, row)]:
            total, beside = broadcast(0.0), rows_beside(tiles.neighbours, row)
            for axis in qd.static(range(3)):
                total += axis_row(weight, row * 8, axis) + face_row(weight, row * 8, beside, axis, 1)
            marks[row] = float(qd.select(total > 0, qd.Vector([1, 2, 4, 8, 16, 32, 64, 128]), 0).sum())


@simd_kernel
def _widen(tiles: TilesView, values: Rows, along_x: Ints, along_y: Ints, near: Ints) -> None:
    for axis, source, target in qd.static(((0, near, along_x), (1, along_x, along_y), (2, along_y, near))):
        in_runs_of(512)
        for row in range(128, tiles.slots * 64):
            is_marked = source[row] != 0
            if qd.static(axis == 0):
                is_marked = reduce_max(load_row(values, row * 8)) > 0
            for step in range(qd.select(is_marked, qd.static(7 if axis < 2 else 3), 0)):
                local = qd.Vector([row >> 3 & 7, row & 7, 0])
                local[axis] += step - 3 if qd.static(axis < 2) else 8 * step - 8
                target[index_near(tiles.neighbours, row >> 6, local) >> 3] = 1


@kernel
def _link(
    tiles: TilesView, rows: Ints, count: int, number: Ints, marks: Floats, storage: Ints, coords: IVecs, beside: Ints,
    by_row: Ints,
) -> None:  # fmt: skip
    in_runs_of(4096)
    for n in range(1, count):
        number[rows[n]] = n
    in_runs_of(256)
    for n in range(1, count):
        row = rows[n]
        around, corner = rows_beside(tiles.neighbours, row), sample_at(tiles, row * 8)
        for side in range(6):
            by_row[n * 6 + side] = number[around[side] >> 3] * 8 + (around[side] & 7)
        for k in range(8):
            if int(marks[row]) >> k & 1:
                storage[n * 8 + k], coords[n * 8 + k] = row * 8 + k, corner + qd.Vector([0, 0, k])
                below = qd.select(k > 0, row * 8 + k - 1, around[4])
                above = qd.select(k < 7, row * 8 + k + 1, around[5])
                others = qd.Vector([around[0] + k, around[1] + k, around[2] + k, around[3] + k, below, above])
                for side in qd.static(range(6)):
                    other = others[side]
                    wet = int(marks[other >> 3]) >> (other & 7) & 1
                    beside[(n * 8 + k) * 6 + side] = wet * (number[other >> 3] * 8 + (other & 7))
