"""A multigrid V-cycle for seven-point Poisson systems on tiles."""

import copy
import itertools
from typing import Any

import numpy as np

from vitriol.core.compute.device import current_device, gpu_in_use
from vitriol.core.compute.kernels import Buffer, Ints, Rows, Static, func, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TILE_VALUES, Tiles, rows_beside, sheets_beside
from vitriol.numerics.coarsening import child_row, coarsen
from vitriol.numerics.poisson_matrix import (
    MultigridLayout,
    linked_sum,
    links_of,
    sheet_at,
)
from vitriol.numerics.pyramid import pyramid
from vitriol.numerics.simd.lane_maths import reduce_max, vmax
from vitriol.numerics.simd.rows import (
    broadcast,
    evens,
    load_row,
    odds,
    prefetch,
    shifted,
    store_row,
)

GPU_SMALL_ROWS = 32
CACHED_SHEETS = 8000  # They take 14 MB.
_COARSEST_ROWS = 24


class Multigrid:
    """The levels above a tile set. Fill the finest level's part of `matrix`, then call `coarsen`.

    `cycle` turns the finest part of `residual` into an approximate solution in the finest part of `correction`.
    """

    correction: Buffer

    def __init__(self, tiles: Tiles, used: np.ndarray) -> None:
        """`used` says for each of the set's own tiles whether it may hold an unknown."""
        self.tiles = tiles
        self._first_slots, neighbours, relatives = pyramid(tiles, used)
        self._neighbours, self._relatives = Buffer(neighbours), Buffer(relatives)
        self._level_starts = Buffer(np.array(self._first_slots, np.int32))
        self._allocate()

    def blank(self) -> "Multigrid":
        """Return another system on the same levels, with its matrix still to fill."""
        other = copy.copy(self)
        other._allocate()
        return other

    def restarted(self) -> "Multigrid":
        """Return itself, ready for another matrix that has no unknowns but in rows where the first had."""
        self.correction = Buffer.zeros(len(self.correction))
        return self

    def _allocate(self) -> None:
        cells = self._first_slots[-1] * TILE_VALUES
        self.matrix = Buffer.zeros(cells * 4)
        self.residual, self.correction = Buffer.zeros(cells), Buffer.zeros(cells)

    @property
    def finest(self) -> np.ndarray:
        """A copy of the finest level's matrix, as (cells, 4)."""
        return self.matrix.read().reshape(-1, 4, 8)[: self.tiles.slots * 64].swapaxes(1, 2).reshape(-1, 4)

    def coarsen(self, leak: Buffer | None = None, distance: float = 1.0) -> None:
        """Sum the finest matrix into the coarser ones, and list the rows to work on.

        `leak`, which is as long as `residual`, is the part of each diagonal that links to a zero (Dirichlet) boundary
        `distance` cells away. Links between cells double in length at each level, and so are halved; these grow less.
        """
        first, leaks = self._first_slots, (leak or self.residual, 0.0 if leak is None else 2 * distance - 1)
        system = self.matrix, *leaks, int(leak is not None), self._relatives.constant, self._level_starts.constant
        shared = [level for level in range(1, len(first) - 1) if first[level + 1] - first[level] > _few_rows() / 64]
        for level in range(1, last := max(shared, default=0) + 1):
            coarsen(*system, level, level + 1, (first[level + 1] - first[level]) * (64 if gpu_in_use() else 1))
        if last < len(first) - 1:
            coarsen(*system, last, len(first) - 1, 1)
        marks = Buffer.empty(first[-1] * 8, np.int32)
        _mark_rows(self.matrix.constant, len(marks), marks)
        active = marks.read().nonzero()[0].astype(np.int32)
        marked, starts = marks.read().take(active), active.searchsorted([8 * each for each in first]).astype(np.int32)
        listed, bounds = Buffer(active << 8 | marked), starts.tolist()
        in_bytes = marked.astype(np.uint8).tobytes()
        rows = [int.from_bytes(in_bytes[start:end]).bit_count() for start, end in itertools.pairwise(bounds)]
        # Stop where a level is tiny, or where its blobs no longer merge.
        enough = [own <= _COARSEST_ROWS or above * 1.3 > own for own, above in itertools.pairwise(rows)]
        self._starts = starts[: [*enough, True].index(True) + 2]
        self._starts_buffer = Buffer(self._starts)
        self._first_small = min(sum(own > _few_rows() for own in rows), len(self._starts) - 2)
        self.sheets = bounds[1]
        cached = CACHED_SHEETS if current_device().keeps_machine_code else len(listed)
        self.view = MultigridLayout(self._neighbours.constant, self._relatives.constant, listed.constant, cached)

    def cycle(self) -> None:
        """Run one V-cycle from a zero guess. It is symmetric, as conjugate gradients need."""
        starts, system = self._starts.tolist(), (self.view, self.matrix.constant, self.correction, self.residual)
        for level in range(self._first_small):
            start, end, coarse_end = starts[level : level + 3]
            if end - start <= self.view.cached_sheets:
                _descend(*system, start, end, coarse_end, end, end, end)
            else:
                _descend(*system, start, end, end, end, start, start)
                self.sweep(level)
                _descend(*system, start, end, coarse_end, start, start, end)
        _small_levels(*system, self._starts_buffer.constant, self._first_small, len(starts) - 2)
        for level in reversed(range(self._first_small)):
            start, end = starts[level : level + 2]
            if end - start <= self.view.cached_sheets:
                _ascend(*system, start, end, end)
            else:
                _ascend(*system, start, end, start)
                self.sweep(level)
                self.sweep(level)

    def sweep(self, level: int) -> None:
        """Relax a level's black cells and then its red ones, in one pass over memory. It is for the CPU."""
        system = self.view, self.matrix.constant, self.correction, self.residual
        _sweep(*system, *self._starts[level : level + 2].tolist(), current_device().threads)


def _few_rows() -> int:
    """Return the size of level under which one thread is quicker than a launch."""
    return GPU_SMALL_ROWS if gpu_in_use() else 2000


@func
def _unknowns(diagonal: Static, row: int, colour: int) -> Any:
    """Return 1 for the cells of a row that are unknowns and have a colour, where red is 0, and 0 for the others."""
    coloured = qd.Vector([0, 1, 0, 1, 0, 1, 0, 1]) == (row + (row >> 3) + colour) & 1
    return qd.select(coloured, qd.select(diagonal > 0, 1.0, 0.0), 0.0)


@func
def _start(grid: MultigridLayout, matrix: Static, x: Static, b: Static, n: int) -> None:
    """Relax a sheet's red cells from a zero guess."""
    first, _ = sheet_at(grid, n)
    for row in range(first, first + 8):
        diagonal = links_of(matrix, row * 8, 3)
        store_row(x, row * 8, _unknowns(diagonal, row, 0) * load_row(b, row * 8) / vmax(diagonal, 1e-20))


@func
def _relax_sheet(grid: MultigridLayout, matrix: Static, x: Static, b: Static, n: int, colour: int) -> None:
    """The other colour is stored again as it was, so threads that read it meanwhile see no change."""
    first, active = sheet_at(grid, n)
    beside = sheets_beside(grid.neighbours, first)
    lanes = qd.Vector([0, 1, 0, 1, 0, 1, 0, 1]) == ((first >> 3) + colour) & 1
    chosen = qd.select(lanes, 1.0, 0.0)
    # Rows are handed on in registers. Loading the one just stored would make each wait for the last.
    below, own, link = load_row(x, beside[2] * 8), load_row(x, first * 8), links_of(matrix, first * 8, 1)
    for y in range(8):
        row, upper = first + y, qd.select(y == 7, beside[3], first + y + 1)
        above, next_link = load_row(x, upper * 8), links_of(matrix, upper * 8, 1)
        if active >> y & 1:
            z, diagonal = links_of(matrix, row * 8, 2), links_of(matrix, row * 8, 3)
            total = z * shifted(own, load_row(x, (beside[4] + y) * 8)[7], -1)
            next_z = shifted(z, links_of(matrix, (beside[5] + y) * 8, 2)[0], 1)
            total += next_z * shifted(own, load_row(x, (beside[5] + y) * 8)[0], 1)
            across = links_of(matrix, row * 8, 0) * load_row(x, (beside[0] + y) * 8)
            across += links_of(matrix, (beside[1] + y) * 8, 0) * load_row(x, (beside[1] + y) * 8)
            total = (total + across) + (link * below + next_link * above + load_row(b, row * 8))
            taken = qd.select(diagonal > 0, chosen, 0.0)  # A last `select` would be a masked store, which is slow.
            store_row(x, row * 8, taken * (total / vmax(diagonal, 1e-20)) + (1 - taken) * own)
        below, own, link, chosen = own, above, next_link, 1 - chosen


@func
def prefetch_ahead(grid: MultigridLayout, matrix: Static, x: Static, b: Static, n: int, start: int, end: int) -> None:
    """In a level too large for the cache, fetch what a stencil will read a few tiles after the sheet `n`.

    The processor cannot foresee that, and would wait for memory at each new tile.
    """
    if qd.static(len(x.element_shape())):
        if end - start > grid.cached_sheets:
            _prefetch_sheet(grid, matrix, x, b, sheet_at(grid, qd.min(n + 48, end - 1))[0])


@func
def _prefetch_sheet(grid: MultigridLayout, matrix: Static, x: Static, b: Static, first: int) -> None:
    beside = sheets_beside(grid.neighbours, first)
    for pair in range(4):
        for k in qd.static(range(4)):
            prefetch(matrix, (first + 2 * pair) * 32 + k * 16)
        prefetch(b, (first + 2 * pair) * 8)
        for row in qd.static((first, beside[0], beside[1])):
            prefetch(x, (row + 2 * pair) * 8)
        for k in qd.static(range(2)):
            prefetch(matrix, (beside[1] + 2 * pair + k) * 32)
    prefetch(x, beside[2] * 8)
    prefetch(x, beside[3] * 8)
    prefetch(matrix, beside[3] * 32)


@func
def _last_neighbour(grid: MultigridLayout, n: int, low: int, high: int) -> int:
    """Return the last tile that a sheet's stencil reaches, or -1 if any is not between two slots or lies far ahead."""
    slot, x = grid.sheets[n] >> 11, grid.sheets[n] >> 8 & 7
    last, is_within = slot, low < slot < high and x < 7
    for step in qd.static((-9, -3, -1, 1, 3)):
        other = grid.neighbours[slot * 27 + 13 + qd.select(step == -9 and x > 0, 0, step)]
        last, is_within = qd.max(last, other), is_within and (other < 2 or low < other < high)
    return qd.select(is_within, last, -1)


@func
def _restrict(grid: MultigridLayout, matrix: Static, x: Static, b: Static, n: int) -> None:
    """Give a coarse sheet its children's residual. Black cells were relaxed last, and have none."""
    first, active = sheet_at(grid, n)
    for y in range(8):
        low, high = broadcast(0.0), broadcast(0.0)
        for part in range(8 * (active >> y & 1)):
            fine = child_row(grid.relatives, first + y, part & 1, part >> 1)
            if fine >= 64:
                diagonal, beside = links_of(matrix, fine * 8, 3), rows_beside(grid.neighbours, fine)
                left = load_row(b, fine * 8) + linked_sum(matrix, x, fine, beside) - diagonal * load_row(x, fine * 8)
                low, high = high, low + _unknowns(diagonal, fine, 0) * left
            else:
                low, high = high, low
        store_row(b, (first + y) * 8, evens(low, high) + odds(low, high))


@func
def _prolong(grid: MultigridLayout, matrix: Static, x: Static, n: int) -> None:
    """Add the coarse correction to a sheet's red cells. Black cells are relaxed next, which overwrites them."""
    first, _ = sheet_at(grid, n)
    parent = grid.relatives[(first >> 6) * 9 + 8] + (first >> 4 & 3) * 64
    for y in range(8):
        both, row = load_row(x, (parent & ~7) + (y >> 1) * 8), first + y
        coarse = qd.Vector([both[k >> 1] for k in qd.static(range(8))])
        if parent & 4:
            coarse = qd.Vector([both[4 + (k >> 1)] for k in qd.static(range(8))])
        store_row(x, row * 8, load_row(x, row * 8) + _unknowns(links_of(matrix, row * 8, 3), row, 0) * coarse)


@simd_kernel
def _descend(
    grid: MultigridLayout, matrix: Rows, x: Rows, b: Rows, start: int, end: int, coarse_end: int, started: int,
    swept: int, finished: int,
) -> None:  # fmt: skip
    """Each stage runs from `start` to an end of its own, so that it can be left out."""
    in_runs_of(64)
    for n in range(start, started):
        _start(grid, matrix, x, b, n)
    for colour in qd.static((1, 0)):
        in_runs_of(64)
        for n in range(start, swept):
            _relax_sheet(grid, matrix, x, b, n, colour)
    in_runs_of(64)
    for n in range(start, finished):
        prefetch_ahead(grid, matrix, x, b, n, start, end)
        _relax_sheet(grid, matrix, x, b, n, 1)
    in_runs_of(8)
    for n in range(end, coarse_end):
        _restrict(grid, matrix, x, b, n)


@simd_kernel
def _ascend(grid: MultigridLayout, matrix: Rows, x: Rows, b: Rows, start: int, end: int, swept: int) -> None:
    in_runs_of(64)
    for n in range(start, end):
        _prolong(grid, matrix, x, n)
    for colour in qd.static((1, 0, 1, 0)):
        in_runs_of(64)
        for n in range(start, swept):
            _relax_sheet(grid, matrix, x, b, n, colour)


@simd_kernel
def _sweep(grid: MultigridLayout, matrix: Rows, x: Rows, b: Rows, start: int, end: int, runs: int) -> None:
    """Red follows black down each run of sheets, as soon as its neighbours are done, while they are still cached.

    A sheet that reaches another run, or the next tile along x, waits for a second loop.
    """
    in_runs_of(1)
    for run in range(runs):
        length = (end - start + runs - 1) // runs
        first, stop = qd.min(start + run * length, end - 1), qd.min(start + run * length + length, end)
        low, high, red = grid.sheets[first] >> 11, grid.sheets[stop - 1] >> 11, first
        for black in range(start + run * length, stop):
            prefetch_ahead(grid, matrix, x, b, black, start, end)
            _relax_sheet(grid, matrix, x, b, black, 1)
            slot, is_ready = grid.sheets[black] >> 11, True
            while is_ready and red < black:
                last = _last_neighbour(grid, red, low, high)
                is_ready = last < slot
                if is_ready:
                    if last >= 0:
                        _relax_sheet(grid, matrix, x, b, red, 0)
                    red += 1
    in_runs_of(256)
    for n in range(start, end):
        length = (end - start + runs - 1) // runs
        first = n - (n - start) % length
        if _last_neighbour(grid, n, grid.sheets[first] >> 11, grid.sheets[qd.min(first + length, end) - 1] >> 11) < 0:
            prefetch_ahead(grid, matrix, x, b, n, start, end)
            _relax_sheet(grid, matrix, x, b, n, 0)


@simd_kernel
def _small_levels(grid: MultigridLayout, matrix: Rows, x: Rows, b: Rows, starts: Ints, first: int, last: int) -> None:
    qd.loop_config(serialize=True)
    for stage in range(2 * (last - first) + 1):
        level = last - qd.abs(stage - (last - first))
        rising = stage > last - first
        for n in range(starts[level], starts[level + 1]):
            if rising:
                _prolong(grid, matrix, x, n)
            else:
                if level > first:
                    _restrict(grid, matrix, x, b, n)
                _start(grid, matrix, x, b, n)
        for sweep in range(qd.select(level == last, 16, qd.select(rising, 4, 3))):
            for n in range(starts[level], starts[level + 1]):
                _relax_sheet(grid, matrix, x, b, n, (sweep + 1) & 1)


@simd_kernel
def _mark_rows(matrix: Rows, sheets: int, marks: Ints) -> None:
    in_runs_of(512)
    for sheet in range(sheets):
        active = 0
        for y in range(8):
            active |= qd.select(reduce_max(links_of(matrix, sheet * 64 + y * 8, 3)) > 0, 1 << y, 0)
        marks[sheet] = active
