"""Finding the particle of a liquid that is to carry a point of whitewater, and the surface beside it."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, IVecs, Vec, Vecs, func, in_order, in_runs_of, kernel, qd
from vitriol.core.maths import eased
from vitriol.core.tiles import AROUND, TILE_VALUES, Tiles, TilesView, find_tile, index_near, offset
from vitriol.sim.whitewater.fullness import Fullness, tiles_round

_NEAREST_FIRST = AROUND[np.argsort(np.abs(AROUND).sum(1), kind="stable")]


def one_beside(points: np.ndarray, others: np.ndarray, cell: float) -> np.ndarray:
    """Return for each point the first of `others` in its cell, or else in one of the 26 round it, or -1."""
    at, found = Buffer(np.asarray(points, np.float32)), np.empty(len(points), np.int32)
    tiles = tiles_round(at.read(), cell) if len(at) else Tiles()
    firsts = Buffer.zeros(tiles.slots * TILE_VALUES, np.int32)
    _claim(tiles.view, np.ascontiguousarray(others, np.float32), len(others), 1 / cell, firsts)
    _look_up(tiles.view, at.constant, len(at), 1 / cell, firsts.constant, _NEAREST_FIRST, len(others), found)
    return found


def on_surface(
    fullness: Fullness, points: np.ndarray, full: np.ndarray, slope: np.ndarray, hosts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest places on the surface, by two of Newton's steps, and the fullness after the first of them.

    full, slope: the fullness at the points. A sheet is too thin to have a surface, and there they keep by their hosts.
    """
    moved, cell = np.empty_like(points), fullness.cell
    _step(points, full, slope, len(points), cell, moved)
    (later, slope), under = fullness.at(moved), fullness.at(hosts)[0]
    _step_again(points, hosts, np.maximum(under, full), later, slope, len(points), cell, moved)
    return moved, later


@func
def _nearer(point: Vec, full: float, slope: Vec, cell: float) -> Vec:
    # Foam lies at a fullness of 0.44, just clear of the surface, which a mesh may not quite match.
    return point + slope * ((0.44 - full) / (slope.norm_sqr() + (0.2 / cell) ** 2))


@kernel
def _step(points: Vecs, full: Floats, slope: Vecs, count: int, cell: float, moved: Vecs) -> None:
    in_runs_of(4096)
    for n in range(count):
        moved[n] = _nearer(points[n], full[n], slope[n], cell)


@kernel
def _step_again(
    points: Vecs, hosts: Vecs, fullest: Floats, full: Floats, slope: Vecs, count: int, cell: float, moved: Vecs
) -> None:
    in_runs_of(4096)
    for n in range(count):
        apart = points[n] - hosts[n]
        beside = hosts[n] + apart * qd.min(0.4 * cell / (apart.norm() + 1e-12), 1.0)
        moved[n] = beside + eased((fullest[n] - 0.35) / 0.2) * (_nearer(moved[n], full[n], slope[n], cell) - beside)


@kernel
def _claim(tiles: TilesView, others: Vecs, count: int, scale: float, firsts: Ints) -> None:
    """Give each cell the first point in it, counted back from the end, so that 0 is none."""
    in_order()
    for n in range(count):
        cell = qd.floor(others[n] * scale, qd.i32)
        slot = find_tile(tiles, cell >> 3)
        if slot >= 2:
            qd.atomic_max(firsts[slot * 512 + offset(cell)], count - n)


@kernel
def _look_up(
    tiles: TilesView, points: Vecs, count: int, scale: float, firsts: Ints, steps: IVecs, others: int, found: Ints
) -> None:
    in_runs_of(1024)
    for n in range(count):
        cell = qd.floor(points[n] * scale, qd.i32)
        slot, first, step = find_tile(tiles, cell >> 3), 0, 0
        while first == 0 and step < 27:
            first, step = firsts[index_near(tiles.neighbours, slot, (cell & 7) + steps[step])], step + 1
        found[n] = qd.select(first > 0, others - first, -1)
