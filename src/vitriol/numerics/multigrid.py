"""A multigrid V-cycle for seven-point Poisson systems on tiles.

A cell's row of the matrix is four numbers: its links to the cells below it in x, y and z, and its diagonal, which is
zero where there is no unknown. A coarse cell is the sum of its eight children, halved (unsmoothed aggregation, as in
Shao, Huang and Michels 2022). Summing the matrix, and not resampling the geometry, is what keeps sheets, droplets
and walls on the coarse levels. All levels share one array of slots, the finest first.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from vitriol.core.device import current_device
from vitriol.core.kernels import Buffer, Floats, Ints, Static, func, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, Slot, Tiles, rows_beside

_COARSEST_ROWS = 24


@dataclass(frozen=True)
class Hierarchy:
    """Every level, as a kernel argument."""

    matrix: Floats
    neighbours: Ints
    family: Ints  # Nine a slot: its eight children, then the storage index of its own corner in its parent.
    rows: Ints  # The runs of 8 cells along z that hold an unknown, level after level.


class Multigrid:
    """The levels above a tile set. Fill the finest level's part of `matrix`, then call `coarsen`.

    `cycle` turns the finest part of `residual` into an approximate solution in the finest part of `correction`.
    """

    def __init__(self, tiles: Tiles, used: np.ndarray) -> None:
        """`used` says for each of the set's own tiles whether it may hold an unknown."""
        self.tiles = tiles
        neighbours, families = [tiles.neighbours], [np.zeros((tiles.slots, 9), np.int32)]
        self._first_slots = [0, tiles.slots]
        coords, slots = tiles.coords[used], np.flatnonzero(used) + int(Slot.FIRST)
        # Three more levels once the tiles stop merging: each blob is then down to a cell or so, wherever it lies.
        spare = 3
        while spare and len(coords):
            coarse, base = Tiles(coords >> 1), self._first_slots[-1] - int(Slot.FIRST)
            spare -= len(coarse) * 1.5 > len(coords) or len(coarse) == 1
            parents = coarse.find(coords >> 1)
            family = np.zeros((coarse.slots, 9), np.int32)
            family[parents, (coords & 1) @ [4, 2, 1]] = slots
            families[-1][slots - self._first_slots[-2], 8] = (parents + base) * 512 + (coords & 1) @ [256, 32, 4]
            families.append(family[Slot.FIRST :])
            around = coarse.neighbours[Slot.FIRST :]
            neighbours.append(np.where(around > 0, around + base, 0))
            coords, slots = coarse.coords, np.arange(len(coarse)) + self._first_slots[-1]
            self._first_slots.append(self._first_slots[-1] + len(coarse))
        self._neighbours = Buffer(np.concatenate(neighbours, dtype=np.int32).ravel())
        self._family = Buffer(np.concatenate(families).ravel())
        cells = self._first_slots[-1] * TILE_VALUES
        self.matrix = Buffer.zeros(cells * 4)
        self.residual, self.correction = Buffer.zeros(cells), Buffer.zeros(cells)

    def coarsen(self, leak: Buffer | None = None, distance: float = 1.0) -> None:
        """Sum the finest matrix into the coarser ones, and list the rows to work on.

        `leak`, which is as long as `residual`, is the part of each diagonal that links to a zero `distance` cells away.
        Halving suits links between cells, which lengthen twofold at each level. These lengthen far less.
        """
        first = self._first_slots
        busy = Buffer.zeros(first[-1] * 64, np.int32)
        for level, (start, end) in enumerate(itertools.pairwise(first[1:])):
            kept = 0.5 if leak is None else (2 * distance - 1 + 2**level) / (2 * distance - 1 + 2 ** (level + 1))
            _coarsen(self.matrix, leak or self.residual, self._family.constant, start * 512, end * 512, kept)
        _mark_rows(self.matrix.constant, len(busy), busy)
        rows = np.flatnonzero(busy.read()).astype(np.int32)
        starts = np.searchsorted(rows, np.array(first) * 64).astype(np.int32)
        sizes = np.diff(starts)
        # Stop where a level is tiny, or where its blobs no longer merge.
        enough = (sizes <= _COARSEST_ROWS) | np.append(sizes[1:] * 1.3 > sizes[:-1], True)
        self._starts = starts[: int(enough.argmax()) + 2]
        self._starts_buffer = Buffer(self._starts)
        # A launch costs more than a small level does, so one thread takes all of those.
        small = 32 if current_device().is_gpu else 700
        self._first_small = min(int((sizes > small).sum()), len(self._starts) - 2)
        self.rows = int(sizes[0])
        self.view = Hierarchy(
            self.matrix.constant, self._neighbours.constant, self._family.constant, Buffer(rows).constant
        )

    def cycle(self) -> None:
        """Run one V-cycle from a zero guess. It is symmetric, as conjugate gradients need."""
        starts, x, b = self._starts.tolist(), self.correction, self.residual
        for level in range(self._first_small):
            _descend(self.view, x, b, *starts[level : level + 3])
        _small_levels(self.view, x, b, self._starts_buffer.constant, self._first_small, len(starts) - 2)
        for level in reversed(range(self._first_small)):
            _ascend(self.view, x, b, *starts[level : level + 2])


@func
def link_of(grid: Hierarchy, cell: int, axis: Static) -> float:
    return grid.matrix[cell * 4 + axis]


@func
def diagonal_of(grid: Hierarchy, cell: int) -> float:
    return grid.matrix[cell * 4 + 3]


@func
def set_row(matrix: Static, cell: int, row: qd.math.vec4) -> None:
    for n in qd.static(range(4)):
        matrix[cell * 4 + n] = row[n]


@func
def linked_sum(grid: Hierarchy, x: Static, first: int, beside: Static, k: int) -> float:
    """Return the sum of link times value over the six neighbours of cell `k` of a row."""
    i = first + k
    below, above = qd.select(k == 0, beside[4], i - 1), qd.select(k == 7, beside[5], i + 1)
    lower = link_of(grid, i, 0) * x[beside[0] + k] + link_of(grid, i, 1) * x[beside[2] + k]
    lower += link_of(grid, i, 2) * x[below]
    upper = link_of(grid, beside[1] + k, 0) * x[beside[1] + k] + link_of(grid, beside[3] + k, 1) * x[beside[3] + k]
    return lower + upper + link_of(grid, above, 2) * x[above]


@func
def _first_of_colour(row: int, colour: int) -> int:
    return (row + (row >> 3) + colour) & 1


@func
def _start_row(grid: Hierarchy, x: Static, b: Static, row: int) -> None:
    """Relax a row's red cells from a zero guess. The black ones are written before they are read."""
    for pair in range(4):
        i = row * 8 + 2 * pair + _first_of_colour(row, 0)
        if diagonal_of(grid, i) > 0:
            x[i] = b[i] / diagonal_of(grid, i)


@func
def _relax_row(grid: Hierarchy, x: Static, b: Static, row: int, colour: int) -> None:
    beside, first = rows_beside(grid.neighbours, row), _first_of_colour(row, colour)
    relaxed = qd.Vector.zero(qd.f32, 4)
    for pair in qd.static(range(4)):
        k = 2 * pair + first
        diagonal = diagonal_of(grid, row * 8 + k)
        total = b[row * 8 + k] + linked_sum(grid, x, row * 8, beside, k)
        relaxed[pair] = qd.select(diagonal > 0, total / qd.max(diagonal, 1e-20), 0.0)
    for pair in qd.static(range(4)):
        x[row * 8 + 2 * pair + first] = relaxed[pair]


@func
def _restrict_row(grid: Hierarchy, x: Static, b: Static, row: int) -> None:
    """Give a coarse row its children's residual. Black cells were relaxed last, and have none."""
    for k in range(8):
        b[row * 8 + k] = 0
    for part in range(8):
        half, i, j = part & 1, (row >> 3 & 7) * 2 + (part >> 2), (row & 7) * 2 + (part >> 1 & 1)
        child = grid.family[(row >> 6) * 9 + (i >> 3) * 4 + (j >> 3) * 2 + half]
        if child > 0:
            fine = child * 64 + (i & 7) * 8 + (j & 7)
            beside = rows_beside(grid.neighbours, fine)
            for pair in range(4):
                k = 2 * pair + _first_of_colour(fine, 0)
                diagonal = diagonal_of(grid, fine * 8 + k)
                if diagonal > 0:
                    left = b[fine * 8 + k] + linked_sum(grid, x, fine * 8, beside, k) - diagonal * x[fine * 8 + k]
                    b[row * 8 + half * 4 + pair] = b[row * 8 + half * 4 + pair] + left


@func
def _prolong_row(grid: Hierarchy, x: Static, row: int) -> None:
    """Add the coarse correction to a row's red cells. Black cells are relaxed next, which overwrites them."""
    parent = grid.family[(row >> 6) * 9 + 8] + (row >> 4 & 3) * 64 + (row >> 1 & 3) * 8
    for pair in range(4):
        i = row * 8 + 2 * pair + _first_of_colour(row, 0)
        if diagonal_of(grid, i) > 0:
            x[i] = x[i] + x[parent + pair]


@kernel
def _descend(grid: Hierarchy, x: Floats, b: Floats, start: int, end: int, coarse_end: int) -> None:
    in_runs_of(256)
    for n in range(start, end):
        _start_row(grid, x, b, grid.rows[n])
    for colour in qd.static((1, 0, 1)):
        in_runs_of(256)
        for n in range(start, end):
            _relax_row(grid, x, b, grid.rows[n], colour)
    in_runs_of(64)
    for n in range(end, coarse_end):
        _restrict_row(grid, x, b, grid.rows[n])


@kernel
def _ascend(grid: Hierarchy, x: Floats, b: Floats, start: int, end: int) -> None:
    in_runs_of(256)
    for n in range(start, end):
        _prolong_row(grid, x, grid.rows[n])
    for colour in qd.static((1, 0, 1, 0)):
        in_runs_of(256)
        for n in range(start, end):
            _relax_row(grid, x, b, grid.rows[n], colour)


@kernel
def _small_levels(grid: Hierarchy, x: Floats, b: Floats, starts: Ints, first: int, last: int) -> None:
    qd.loop_config(serialize=True)
    for leg in range(2 * (last - first) + 1):
        level = last - qd.abs(leg - (last - first))
        rising = leg > last - first
        for n in range(starts[level], starts[level + 1]):
            if rising:
                _prolong_row(grid, x, grid.rows[n])
            else:
                if level > first:
                    _restrict_row(grid, x, b, grid.rows[n])
                _start_row(grid, x, b, grid.rows[n])
        for sweep in range(qd.select(level == last, 16, qd.select(rising, 4, 3))):
            for n in range(starts[level], starts[level + 1]):
                _relax_row(grid, x, b, grid.rows[n], (sweep + 1) & 1)


@kernel
def _coarsen(matrix: Floats, leak: Floats, family: Ints, start: int, end: int, kept: float) -> None:
    in_runs_of(512)
    for i in range(start, end):
        child, leaking = family[(i >> 9) * 9 + (i >> 8 & 1) * 4 + (i >> 5 & 1) * 2 + (i >> 2 & 1)], 0.0
        if child > 0:
            corner = child * 512 + (i >> 6 & 3) * 128 + (i >> 3 & 3) * 16 + (i & 3) * 2
            total = qd.Vector.zero(qd.f32, 4)
            inner = 0.0
            for n in qd.static(range(8)):
                first = 4 * (corner + (n >> 2) * 64 + (n >> 1 & 1) * 8 + (n & 1))
                fine = qd.Vector([matrix[first + entry] for entry in qd.static(range(4))])
                total[3] += fine[3]
                if kept != 0.5:
                    leaking += leak[first >> 2]
                for axis in qd.static(range(3)):
                    if qd.static(n >> (2 - axis) & 1):
                        inner += fine[axis]
                    else:
                        total[axis] += fine[axis]
            # A sealed pocket that fits in one cell leaves only rounding error.
            if total[3] - 2 * inner > 1e-5 * total[3]:
                total[3] += (2 * kept - 1) * leaking - 2 * inner
                set_row(matrix, i, 0.5 * total)
        if kept != 0.5:
            leak[i] = kept * leaking


@kernel
def _mark_rows(matrix: Floats, rows: int, busy: Ints) -> None:
    in_runs_of(1024)
    for row in range(rows):
        largest = 0.0
        for k in qd.static(range(8)):
            largest = qd.max(largest, matrix[(row * 8 + k) * 4 + 3])
        busy[row] = qd.select(largest > 0, 1, 0)
