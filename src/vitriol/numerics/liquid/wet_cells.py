"""A compact list of the cells that have particle weight, so that a thin strand does not pay for whole tiles."""

import math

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
from vitriol.core.selection import row_of
from vitriol.core.tiles import Tiles, TilesView, index_near, rows_beside, sample_at
from vitriol.numerics.simd.lane_maths import reduce_max
from vitriol.numerics.simd.rows import axis_row, broadcast, face_row, load_row, store_axes


class WetCells:
    """The rows of eight cells in which a cell has weight on one of its six faces. Such a cell is wet.

    Row 0 stands for all the others. A cell that is not wet holds zeros, and cell 0 stands for it as a neighbour.
    storage: each cell's storage index on the tiles, or 0 if it is not wet.
    wet: the numbers of the wet cells, and `index` their storage indices.
    coords: each cell's integer coordinates, as (count, 3).
    beside: its six neighbours: below and above in x, then in y and z.
    rows_beside: for each row, what `tiles.rows_beside` gives, in this list's numbers.
    """

    def __init__(self, tiles: Tiles, face_weight: Buffer, near: Buffer | None = None) -> None:
        """`near`, from `rows_near`, leaves out the other rows."""
        self.size = len(face_weight)
        marks = Buffer.zeros(self.size // 8, np.int32)
        _mark(tiles.view, face_weight.constant, (near or Buffer.zeros(0, np.int32)).constant, int(near is None), marks)
        rows = np.append(0, np.flatnonzero(marks.read() != 0)).astype(np.int32)
        self.count, self.rows_beside = 8 * len(rows), Buffer.zeros(6 * len(rows), np.int32)
        self._storage, self.beside = Buffer.zeros(self.count, np.int32), Buffer.zeros(6 * self.count, np.int32)
        number, coords = Buffer.zeros(len(marks), np.int32), Buffer.zeros((self.count, 3), np.int32)
        outputs = self._storage, coords, self.beside, self.rows_beside
        _link(tiles.view, Buffer(rows).constant, len(rows), number, marks.constant, *outputs)
        self.storage, self.coords = self._storage.read(), coords.read()
        self.wet = np.flatnonzero(self.storage != 0)
        self.index = self.storage[self.wet]

    @property
    def neighbours(self) -> np.ndarray:
        """`beside`, as (count, 6)."""
        return self.beside.read().reshape(-1, 6)

    def gather(self, grid: Buffer, by_axis: bool = False) -> np.ndarray:
        """Return these cells' rows of a grid, as (count, ...), or `by_axis` as (3, count). Only they leave a GPU."""
        width = math.prod(grid.shape) // self.size
        rows, strides = Buffer.empty(self.count * width, grid.dtype), (1, self.count) if by_axis else (width, 1)
        _gather(grid.constant, self._storage.constant, self.count, *strides, rows, width, grid.width)
        return rows.host.reshape((width, -1) if by_axis else (-1, width)) if width > 1 else rows.host

    def on_faces(self, rows: np.ndarray) -> np.ndarray:
        """Return, for each lower face, the sum of the values in the two cells that it parts, as (count, 3, ...)."""
        return rows[:, None] + rows.take(self.neighbours[:, ::2], 0)

    def six_faces(self, rows: np.ndarray, listed: np.ndarray) -> np.ndarray:
        """Return, as (n, 3, 2), the values on some cells' lower and upper faces, from (count, 3) on the lower ones."""
        return np.stack([rows[listed], rows[self.neighbours[listed, 1::2], [0, 1, 2]]], 2)

    def unlink(self, listed: np.ndarray, cut: np.ndarray) -> None:
        """Disconnect some cells from their neighbours, on the sides that (n, 6) flags mark."""
        self.beside.host.reshape(-1, 6)[listed] *= ~cut

    def scatter(self, grid: Buffer, rows: np.ndarray) -> Buffer:
        """Write the wet cells' rows into a grid, and return it."""
        by_axis = rows.ndim == 2 and rows.flags.f_contiguous
        flat = Buffer((rows.T if by_axis else rows).astype(np.float32, copy=False).ravel())
        strides = (1, self.count) if by_axis else (grid.width, 1)
        _scatter(flat.constant, self._storage.constant, self.count, *strides, grid, grid.width)
        return grid

    def filled(self, rows: np.ndarray, elsewhere: float) -> Buffer:
        """Return a new grid of vectors that has the wet cells' rows."""
        grid = Buffer.empty((self.size, 3))
        _fill(grid, self.size, elsewhere)
        return self.scatter(grid, rows)


def rows_near(tiles: Tiles, values: Buffer) -> Buffer:
    """Return 1 for each row of eight cells that has a cell within three, on each axis, of a positive value."""
    along_x, along_y, near = (Buffer.zeros(tiles.slots * 64, np.int32) for _ in range(3))
    _widen(tiles.view, values.constant, along_x, along_y, near)
    return near


@kernel
def _gather(
    grid: AnyArray, storage: Ints, count: int, down: int, across: int, rows: AnyArray, width: Static, packed: Static
) -> None:
    """A cell has `width` numbers, of which `packed` make one of the grid's own rows."""
    in_runs_of(2048)
    for n in range(count):
        for part in qd.static(range(width // packed)):
            found = row_of(grid, storage[n] * (width // packed) + part, packed)
            for k in qd.static(range(packed)):
                rows[n * down + (part + k) * across] = qd.select(storage[n] > 0, found[k], 0)


@kernel
def _scatter(rows: Floats, storage: Ints, count: int, down: int, across: int, grid: AnyArray, width: Static) -> None:
    in_runs_of(2048)
    for n in range(count):
        if storage[n] > 0:
            for k in qd.static(range(width)):
                if qd.static(len(grid.shape) == 2):
                    grid[storage[n], k] = rows[n * down + k * across]
                elif qd.static(width > 1):
                    grid[storage[n]][k] = rows[n * down + k * across]
                else:
                    grid[storage[n]] = rows[n]


@simd_kernel
def _fill(grid: VecRows, size: int, value: float) -> None:
    in_runs_of(4096)
    for row in range(size >> 3):
        same = broadcast(value)
        store_axes(grid, row * 8, same, same, same)


@simd_kernel
def _mark(tiles: TilesView, weight: VecRows, near: Ints, takes_all: int, marks: Ints) -> None:
    in_runs_of(512)
    for row in range(128, tiles.slots * 64):
        if takes_all or near[qd.select(takes_all, 0, row)]:
            total, beside = broadcast(0.0), rows_beside(tiles.neighbours, row)
            for axis in qd.static(range(3)):
                total += axis_row(weight, row * 8, axis) + face_row(weight, row * 8, beside, axis, 1)
            marks[row] = qd.select(total > 0, qd.Vector([1, 2, 4, 8, 16, 32, 64, 128]), 0).sum()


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
    tiles: TilesView, rows: Ints, count: int, number: Ints, marks: Ints, storage: Ints, coords: IVecs, beside: Ints,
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
            if marks[row] >> k & 1:
                storage[n * 8 + k], coords[n * 8 + k] = row * 8 + k, corner + qd.Vector([0, 0, k])
                below = qd.select(k > 0, row * 8 + k - 1, around[4])
                above = qd.select(k < 7, row * 8 + k + 1, around[5])
                others = qd.Vector([around[0] + k, around[1] + k, around[2] + k, around[3] + k, below, above])
                for side in qd.static(range(6)):
                    other = others[side]
                    wet = marks[other >> 3] >> (other & 7) & 1
                    beside[(n * 8 + k) * 6 + side] = wet * (number[other >> 3] * 8 + (other & 7))
