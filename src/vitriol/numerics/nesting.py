"""A fine tile set inside a coarse one, and finding the tiles within a margin of some cells."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    IVec,
    Rows,
    Static,
    Vecs,
    func,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.maths import cube_corner
from vitriol.core.selection import Selection
from vitriol.core.tiles import AROUND, TILE, TILE_VALUES, Tiles, TilesView, find_tile, offset, tile_of, within
from vitriol.numerics.simd.rows import load_row, store_row, value_at

_OCTANTS = np.arange(8)[:, None] >> [2, 1, 0] & 1


@dataclass(frozen=True)
class TileNesting:
    """For each fine slot, the coarse slot that it lies in. A coarse cell is `1 << shift` fine ones across."""

    parents: Ints
    shift: int


def nest(fine: Tiles, coarse: Tiles, shift: int) -> TileNesting:
    parents = np.concatenate([np.zeros(2, np.int32), coarse.find(fine.coords >> shift)])
    return TileNesting(Buffer(parents).constant, shift)


def tiles_within(coords: np.ndarray, octants: np.ndarray, cells: int) -> Tiles:
    """Return the tiles within so many cells, on every axis, of the eighths of some tiles that are in `octants`."""
    rings, rest = divmod(cells - 1, TILE)
    tiles = Tiles.around(coords, _sides_within(rest + 1)[octants])
    for _ in range(rings):
        tiles = tiles.grown()
    return tiles


@functools.cache
def _sides_within(cells: int) -> np.ndarray:
    """Return, for each set of eighths, a bit for each of the tiles `AROUND` that is within up to 8 cells of any."""
    low, high = 4 * _OCTANTS[:, None] - cells >> 3, 4 * _OCTANTS[:, None] + 3 + cells >> 3
    sides = ((low <= AROUND) & (high >= AROUND)).all(2) @ (1 << np.arange(27))
    return np.asarray(np.bitwise_or.reduce((np.arange(256)[:, None] >> np.arange(8) & 1) * sides, 1))


def in_parents(coords: np.ndarray, octants: np.ndarray, shift: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the coarse tiles, with repeats, and the eighths of them in which some fine tiles' eighths lie."""
    if not shift:
        return coords, octants
    return coords >> shift, np.where(octants > 0, 1 << (coords >> shift - 1 & 1) @ [4, 2, 1], 0)


def regridded(grid: Buffer, old: Tiles, new: Tiles) -> Buffer:
    """Return a grid of any number of channels on other tiles. Those that are new take the constant outside."""
    if new is old:
        return grid
    channels = len(grid) // (old.slots * TILE_VALUES)
    moved = grid.like(channels * new.slots * TILE_VALUES)
    _copy_tiles(grid.constant, Buffer(old.slots_of(new)).constant, old.slots, new.slots, channels, moved)
    return moved


def uncovered(fine: Tiles, nested: TileNesting, cell: float, points: Buffer) -> Selection:
    """Return the points, in metres, that would weigh on a missing fine tile, or on one in a missing coarse tile."""
    flags = Buffer.empty(len(points))
    _flag_uncovered(fine.view, nested, points.constant, len(points), cell, flags)
    return Selection.over(flags)


@func
def in_parent(fine: TilesView, nested: TileNesting, index: int) -> IVec:
    """Return where a fine sample lies, in fine cells from the corner of its coarse tile."""
    return (tile_of(fine, index >> 9) & ((1 << nested.shift) - 1)) * 8 + within(index)


@func
def parent_of(fine: TilesView, nested: TileNesting, index: int) -> int:
    """Return the storage index of the coarse cell that a fine one lies in."""
    return nested.parents[index >> 9] * 512 + offset(in_parent(fine, nested, index) >> nested.shift)


@func
def parents_row(values: Static, start: int, fine: TilesView, nested: TileNesting, row: int) -> Any:
    """Return a coarse channel, which begins at `values[start]`, for a row of fine cells."""
    first = start + parent_of(fine, nested, row * 8)
    found = load_row(values, first & ~7)
    if nested.shift > 0:
        found = qd.Vector([value_at(values, first + (k >> nested.shift)) for k in qd.static(range(8))])
    return found


@kernel
def _flag_uncovered(fine: TilesView, nested: TileNesting, points: Vecs, count: int, cell: float, flags: Floats) -> None:
    in_runs_of(1024)
    for n in range(count):
        # NaN ends up beyond all tiles, which is refused.
        lowest = qd.floor(qd.max(qd.min(points[n] / cell - 0.4999, 1e9), -1e9), qd.i32)
        slot, ahead = find_tile(fine, lowest >> 3), (lowest & 7) + 1 >> 3
        least = nested.parents[slot]
        for k in range(qd.select(ahead.max() > 0, 8, 0)):
            step = cube_corner(k) * ahead
            least = qd.min(least, nested.parents[fine.neighbours[slot * 27 + 13 + 9 * step[0] + 3 * step[1] + step[2]]])
        flags[n] = qd.select(least < 2, 1.0, 0.0)


@simd_kernel
def _copy_tiles(grid: Rows, sources: Ints, old_slots: int, slots: int, channels: int, moved: Rows) -> None:
    in_runs_of(32)
    for job in range(channels * slots):
        source = (job // slots * old_slots + sources[job % slots]) * 512
        for n in range(64):
            store_row(moved, job * 512 + n * 8, load_row(grid, source + n * 8))
