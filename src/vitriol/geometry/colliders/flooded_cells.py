"""The cells that a liquid fills among colliders, and the shortest ways out of them through the liquid."""

from enum import IntEnum

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, IVec, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView, index_near, sample_at, within
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.geometry.colliders.view import CollidersView, nearest
from vitriol.numerics.stencil import cell_of

_SWEEPS = 6  # Between two looks at whether the search has ended.


class _Way(IntEnum):
    """The integers that each cell has."""

    STEPS = 0  # To an open cell, or 0 if it is not filled or has no way out.
    OUTLET = 1  # The first such cell.
    SIDES = 2  # A bit for each side on which one is next to it.
    COUNT = 3


def filled_cells(
    tiles: Tiles, cell: float, sums: Buffer, full: float, colliders: Colliders, time: float, dt: float
) -> Buffer:
    """Return 1 and the velocity for cells over `full`, and those beside them in which liquid fills what solids leave.

    `sums` has three channels of velocity times the share that liquid fills, and then that share.
    """
    size = tiles.slots * TILE_VALUES
    shares, filled, spare, grid = Buffer.empty(size), Buffer.empty(size), Buffer.empty(size), Buffer.empty(4 * size)
    _measure(colliders.view(time, dt), min(colliders.reach, 1e9), tiles.view, cell, sums.constant, full, shares, filled)
    for _ in range(3):  # A step for each wall of a corner.
        _grow(tiles.view, shares.constant, full, filled.constant, spare)
        filled, spare = spare, filled
    _average(filled.constant, sums.constant, size, grid)
    return grid


class Outlets:
    """For each cell of `filled_cells`, the open cells that are fewest steps away through the liquid."""

    def __init__(self, tiles: Tiles, cell: float, filled: Buffer, colliders: Colliders, time: float, dt: float) -> None:
        self._tiles, self._cell = tiles, cell
        self._ways, deepest = Buffer.zeros(_Way.COUNT * tiles.slots * TILE_VALUES, np.int32), Buffer.zeros(1, np.int32)
        _find_surface(
            colliders.view(time, dt), min(colliders.reach, 1e9), tiles.view, cell, filled.constant, self._ways
        )
        steps = 1
        while steps == 1 or deepest.read()[0] == steps:
            for _ in range(_SWEEPS):
                _go_deeper(tiles.view, filled.constant, steps := steps + 1, self._ways, deepest)

    def surfaced(self, points: Buffer, inset: float) -> Buffer:
        """Return points, with those in the liquid moved to the nearest place that is `inset` metres in an outlet."""
        moved = points.like(len(points))
        _surface(self._tiles.view, self._ways.constant, points.constant, len(points), self._cell, inset, moved)
        return moved


@func
def _side(k: int) -> IVec:
    """Return one of a cell's six sides. Bubbles try upward first, and downward last."""
    axis, sign = qd.select(k == 0 or k == 5, 1, qd.select(k < 3, 0, 2)), 1 - 2 * (k & 1)
    return qd.select(qd.Vector([0, 1, 2]) == axis, sign, 0)


@func
def _beside(tiles: TilesView, index: int, k: int) -> int:
    return index_near(tiles.neighbours, index >> 9, within(index) + _side(k))


@func
def _clearance(bodies: CollidersView, reach: float, point: Vec) -> float:
    """Return the distance to the solids, or a huge one where that is too far to be known."""
    body = -1
    distance = nearest(bodies, point, body)[3]
    return qd.select(distance < reach, distance, 1e9)


@func
def _way(ways: Static, index: int, what: Static) -> int:
    return ways[_Way.COUNT * index + what]


@kernel
def _measure(
    bodies: CollidersView, reach: float, tiles: TilesView, cell: float, sums: Floats, full: float, shares: Floats,
    filled: Floats,
) -> None:  # fmt: skip
    """Find the share of its open part that liquid fills in each cell that is partly full."""
    in_runs_of(1024)
    for index in range(tiles.slots * 512):
        fill, share = sums[3 * tiles.slots * 512 + index], 0.0
        if fill > 0.01 and fill <= full:
            height = qd.math.clamp(_clearance(bodies, reach, (sample_at(tiles, index) + 0.5) * cell) / cell, -1.0, 1.0)
            share = fill / qd.max(0.5 + height - 0.5 * height * qd.abs(height), 0.01)  # Of the splat's tent.
        shares[index], filled[index] = share, qd.select(fill > full, 1.0, 0.0)


@kernel
def _grow(tiles: TilesView, shares: Floats, full: float, filled: Floats, grown: Floats) -> None:
    in_runs_of(2048)
    for index in range(tiles.slots * 512):
        found, share = filled[index], shares[index]
        # Under a filled cell, a sparse one is noise and no bubble.
        for k in range(qd.select(share > full, 6, qd.select(share > full / 2, 1, 0))):
            found = qd.max(found, filled[_beside(tiles, index, k)])
        grown[index] = found


@kernel
def _average(filled: Floats, sums: Floats, size: int, grid: Floats) -> None:
    in_runs_of(4096)
    for index in range(size):
        grid[index], scale = filled[index], filled[index] / qd.max(sums[3 * size + index], 1e-9)
        for axis in qd.static(range(3)):
            grid[(axis + 1) * size + index] = scale * sums[axis * size + index]


@kernel
def _find_surface(
    bodies: CollidersView, reach: float, tiles: TilesView, cell: float, filled: Floats, ways: Ints
) -> None:
    in_runs_of(1024)
    for index in range(1024, tiles.slots * 512):
        sides, outlet = 0, 0
        for k in range(qd.select(filled[index] > 0, 6, 0)):
            other = _beside(tiles, index, k)
            is_clear = other >= 1024 and filled[other] == 0
            for half in range(qd.select(is_clear, 2, 0)):  # The cell beyond a tank's thin wall is open, and no way out.
                point = (sample_at(tiles, index) + 0.5 + 0.5 * (half + 1) * _side(k)) * cell
                is_clear = is_clear & (_clearance(bodies, reach, point) > 0.24 * cell)
            if is_clear:
                sides, outlet = sides | 1 << k, qd.select(sides == 0, other, outlet)
        if sides != 0:
            for what, found in qd.static(((_Way.STEPS, 1), (_Way.OUTLET, outlet), (_Way.SIDES, sides))):
                ways[_Way.COUNT * index + what] = found


@kernel
def _go_deeper(tiles: TilesView, filled: Floats, steps: int, ways: Ints, deepest: Ints) -> None:
    """Cells that are found meanwhile are one step further than those that it reads, so order does not matter."""
    in_runs_of(2048)
    for index in range(1024, tiles.slots * 512):
        outlet = 0
        for k in range(qd.select(filled[index] > 0 and _way(ways, index, _Way.STEPS) == 0, 6, 0)):
            other = _beside(tiles, index, k)
            if outlet == 0 and _way(ways, other, _Way.STEPS) == steps - 1:
                outlet = _way(ways, other, _Way.OUTLET)
        if outlet != 0:
            ways[_Way.COUNT * index + _Way.STEPS], ways[_Way.COUNT * index + _Way.OUTLET] = steps, outlet
            deepest[0] = steps


@kernel
def _surface(tiles: TilesView, ways: Ints, points: Vecs, count: int, cell: float, inset: float, moved: Vecs) -> None:
    in_runs_of(1024)
    for n in range(count):
        point, best, least = points[n], points[n], 1e30
        index = cell_of(tiles, point / cell - 0.5)
        steps = _way(ways, index, _Way.STEPS)
        for k in range(qd.select(steps > 0, 6, 0)):
            other = _beside(tiles, index, k)
            outlet = qd.select(_way(ways, other, _Way.STEPS) == steps - 1, _way(ways, other, _Way.OUTLET), 0)
            outlet = qd.select(_way(ways, index, _Way.SIDES) >> k & 1, other, outlet)
            low = sample_at(tiles, outlet) * cell
            end = qd.min(qd.max(point, low + inset), low + cell - inset)
            if outlet != 0 and (end - point).norm_sqr() < least:
                best, least = end, (end - point).norm_sqr()
        moved[n] = best
