"""Reading and writing cell-centred grids at particles that are in the order of their `Bins`, which needs no search."""

from typing import Any

from vitriol.core.compute.device import gpu_in_use
from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    Rows,
    Static,
    Vecs,
    func,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.tiles import TILE_VALUES, TilesView, index_near, offset, tile_of
from vitriol.numerics.binning import Bins
from vitriol.numerics.boundary import Boundary, Cut
from vitriol.numerics.simd.lane_maths import vclamp
from vitriol.numerics.simd.rows import load_row, store_row
from vitriol.numerics.stencil import corners_near


def nearness(bins: Bins, cell: float, position: Buffer, boundary: Boundary) -> Buffer:
    """Return minus the least distance, in metres, that each particle can be from a solid, judged by its cell alone."""
    found = Buffer.empty(len(position))
    _nearness(bins.tiles.view, bins.home.constant, len(position), cell, position.constant, boundary.cut.constant, found)
    return found


def in_own_cells(bins: Bins, cell: float, position: Buffer, grid: Buffer) -> Buffer:
    """Return a grid's value in the cell that each particle is in."""
    found = Buffer.empty(len(position))
    _in_own_cells(bins.tiles.view, bins.home.constant, len(position), cell, position.constant, grid.constant, found)
    return found


def mark_reached(
    bins: Bins, cell: float, position: Buffer, chosen: Buffer | None, distance: Buffer, within: float, grid: Buffer
) -> None:
    """Set a grid to 1 in the cells on which some particles have any trilinear weight.

    They are those at the `chosen` indices, or else all, whose `distance`, listed in that order, is under `within`.
    """
    listed = (chosen or bins.home).constant, int(chosen is None), distance.constant, within, len(distance)
    _mark(bins.tiles.view, bins.home.constant, *listed, cell, position.constant, grid)


def spread(bins: Bins, cell: float, position: Buffer, amounts: Buffer) -> Buffer:
    """Return the trilinear sums of eight amounts for each particle, as eight numbers for each cell."""
    tiles = bins.tiles
    grid = Buffer.zeros(8 * tiles.slots * TILE_VALUES)
    given = 1 / cell, position.constant, amounts.constant, grid
    if gpu_in_use():
        _spread_by_particle(tiles.view, bins.home.constant, len(position), *given)
    else:
        for parity in range(8):
            _spread_by_tile(tiles.view, bins.starts.constant, parity, *given)
    return grid


@func
def corners_of(tiles: TilesView, slot: int, point: Static, cell: float) -> Any:
    """Return the storage indices and weights of the eight cells round a particle of the tile at `slot`."""
    return corners_near(tiles, slot, _in_tile(tiles, slot, point, cell) - 0.5)


@func
def _in_tile(tiles: TilesView, slot: int, point: Static, cell: float) -> Any:
    return qd.math.clamp(point * (1 / cell) - 8.0 * tile_of(tiles, slot), 0.0, 7.9999)


@kernel
def _nearness(tiles: TilesView, home: Ints, count: int, cell: float, position: Vecs, cut: Ints, found: Floats) -> None:
    in_runs_of(2048)
    for n in range(count):
        at = _in_tile(tiles, home[n], position[n], cell)
        own = qd.cast(at, qd.i32)
        quarters = cut[home[n] * 512 + offset(own)] // Cut.CLEARANCE
        # An edited field may be a little steeper than a distance.
        found[n] = cell * (1.25 * (at - own - 0.5).norm() - qd.select(quarters > 0, 0.25 * quarters, -1e9))


@kernel
def _in_own_cells(
    tiles: TilesView, home: Ints, count: int, cell: float, position: Vecs, grid: Floats, found: Floats
) -> None:
    in_runs_of(2048)
    for n in range(count):
        found[n] = grid[home[n] * 512 + offset(qd.cast(_in_tile(tiles, home[n], position[n], cell), qd.i32))]


@kernel
def _mark(
    tiles: TilesView, home: Ints, chosen: Ints, takes_all: int, distance: Floats, within: float, count: int,
    cell: float, position: Vecs, grid: Floats,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for k in range(count):
        if distance[k] < within:
            n = qd.select(takes_all, k, chosen[k])
            indices, weights = corners_of(tiles, home[n], position[n], cell)
            for corner in qd.static(range(8)):
                if weights[corner] > 0:
                    grid[indices[corner]] = 1.0


@func
def _spread(tiles: TilesView, slot: int, n: int, scale: float, position: Static, amounts: Static, grid: Static) -> None:
    at = [vclamp(position[n][a] * scale - 8 * tiles.coords[slot * 3 + a], 0.0, 7.9999) for a in qd.static(range(3))]
    above = [int(each + 0.5) for each in qd.static(at)]
    x, y, z = [at[a] + 0.5 - above[a] for a in qd.static(range(3))]
    own = load_row(amounts, n * 8)
    for i, j, k in qd.static(qd.ndrange(2, 2, 2)):
        corner = qd.Vector([above[0] + i - 1, above[1] + j - 1, above[2] + k - 1])
        first = 8 * index_near(tiles.neighbours, slot, corner)
        added = ((1 - x, x)[i] * (1 - y, y)[j] * (1 - z, z)[k]) * own
        if qd.static(len(grid.element_shape())):
            store_row(grid, first, load_row(grid, first) + added)
        else:
            for channel in range(8):
                qd.atomic_add(grid[first + channel], added[channel])


@simd_kernel
def _spread_by_tile(
    tiles: TilesView, starts: Ints, parity: int, scale: float, position: Vecs, amounts: Rows, grid: Rows
) -> None:
    """Tiles of one parity on all axes share no cell, so the order of the sums is the same for any threads."""
    in_runs_of(4)
    for slot in range(2, tiles.slots):
        x, y, z = [tiles.coords[slot * 3 + a] & 1 for a in qd.static(range(3))]
        if x * 4 + y * 2 + z == parity:
            for n in range(starts[slot], starts[slot + 1]):
                _spread(tiles, slot, n, scale, position, amounts, grid)


@kernel
def _spread_by_particle(
    tiles: TilesView, home: Ints, count: int, scale: float, position: Vecs, amounts: Floats, grid: Floats
) -> None:
    for n in range(count):
        _spread(tiles, home[n], n, scale, position, amounts, grid)
