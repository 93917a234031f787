"""A fine tile set inside a coarse one, and finding the tiles within a margin of some cells."""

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
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView, find_tile, offset, packed, tile_of, within
from vitriol.numerics.simd.rows import load_row, store_row, value_at

BLOCK = 4
"""Cells along a block, which is an eighth of a tile."""


@dataclass(frozen=True)
class TileNesting:
    """For each fine slot, the coarse slot that it lies in. A coarse cell is `1 << shift` fine ones across."""

    parents: Ints
    shift: int


def nest(fine: Tiles, coarse: Tiles, shift: int) -> TileNesting:
    parents = np.concatenate([np.zeros(2, np.int32), coarse.find(fine.coords >> shift)])
    return TileNesting(Buffer(parents).constant, shift)


def tiles_within(blocks: np.ndarray, cells: int) -> np.ndarray:
    """Return the coordinates of the tiles within so many cells, on every axis, of some (n, 3) blocks."""
    keys = packed(blocks)  # Each axis has 21 bits of a key, and counts from the middle of those.
    for place in (42, 21, 0):
        first = ((keys >> place & (1 << 21) - 1) - (1 << 20)) * BLOCK
        rest, low, high = keys & ~((1 << 21) - 1 << place), first - cells >> 3, first + BLOCK - 1 + cells >> 3
        steps = np.arange(int((high - low).max(initial=0)) + 1)[:, None]
        keys = np.sort(rest + (np.minimum(low + steps, high) + (1 << 20) << place), None)
        keys = keys[np.diff(keys, prepend=-1) > 0]
    return ((keys[:, None] >> np.array([42, 21, 0]) & (1 << 21) - 1) - (1 << 20)).astype(np.int32)


def regridded(grid: Buffer, old: Tiles, new: Tiles) -> Buffer:
    """Return a grid of any number of channels on other tiles. Those that are new take the constant outside."""
    if new is old:
        return grid
    channels = len(grid) // (old.slots * TILE_VALUES)
    sources = np.concatenate([np.zeros(2, np.int32), old.find(new.coords)])
    moved = grid.like(channels * new.slots * TILE_VALUES)
    _copy_tiles(grid.constant, Buffer(sources).constant, old.slots, new.slots, channels, moved)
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
