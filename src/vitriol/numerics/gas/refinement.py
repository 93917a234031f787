"""Upsampling a coarse flow's backtrace to a fine grid, with added sub-grid eddies, and stopping it at solids."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Rows, Static, func, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView, find_tile, tile_of
from vitriol.numerics.gas.eddies import eddy_table
from vitriol.numerics.nesting import TileNesting, regridded
from vitriol.numerics.simd.lane_maths import reduce_max, to_int, vabs, vmax
from vitriol.numerics.simd.lanes import gather
from vitriol.numerics.simd.padding import Pad, bounded_index, padded, row_coords, slots_around
from vitriol.numerics.simd.rows import broadcast, load_row, store_row

_WISP_SAMPLES = 1.6  # Of the table of eddies, to a coarse cell.


@dataclass(frozen=True)
class Wisps:
    """Eddies that reach `gain` times the size of a coarse flow's curl, in fine cells. The rest is for `eddy_table`."""

    gain: float = 0.0
    phase: float = 0.0
    seed: int = 0


class FineBacktrace:
    """The backtrace of cells that are `1 << shift` times finer than those of a coarse one."""

    def __init__(self, coarse: Tiles, shift: int, back: Buffer, curl: Buffer, wisps: Wisps) -> None:
        self._coarse, self._shift, self._wisps = coarse, shift, wisps
        self._back, self._shear = (padded(coarse, back, 3), padded(coarse, curl, 1, 3)) if shift else (back, curl)

    def bounds(self, coords: np.ndarray) -> Buffer:
        """Return, for some fine tiles, the most fine cells that it goes down each axis, and then up each."""
        found = Buffer.empty(6 * len(coords))
        fields = self._coarse.view, self._back.constant, self._shear.constant, self._wisps.gain
        _bound(*fields, Buffer.of(coords, np.int32).constant, len(coords), self._shift, found)
        return found

    def on(self, fine: Tiles, nested: TileNesting) -> Buffer:
        """Return it for each cell of some tiles."""
        if not self._shift:
            return regridded(self._back, self._coarse, fine)
        wisps, detail, offsets = self._wisps, 1 << self._shift, Buffer.empty(3 * fine.slots * TILE_VALUES)
        # The table repeats after a whole number of tiles, so it is sampled along z just as their rows are.
        eddies = (
            eddy_table(wisps.phase, wisps.seed, _WISP_SAMPLES / detail, 20 * detail) if wisps.gain else Buffer.empty(8)
        )
        _refine(
            fine.view, nested, self._coarse.slots * Pad.TILE, self._back.constant, self._shear.constant, wisps.gain,
            eddies.constant, detail, offsets,
        )  # fmt: skip
        return offsets


def stop_at_solids(tiles: Tiles, offsets: Buffer, is_open: Buffer, slots: np.ndarray) -> None:
    """Shorten the backtraces in some slots, so that none passes through a closed cell."""
    if len(slots):
        _stop(tiles.view, Buffer(slots.astype(np.int32)).constant, len(slots), is_open.constant, offsets)


@func
def _run(values: Static, first: int) -> Any:
    start = bounded_index(first)
    return qd.Vector([values[start + k] for k in qd.static(range(8))])


@simd_kernel
def _bound(
    coarse: TilesView, back: Floats, shear: Floats, gain: float, coords: Ints, count: int, shift: int, found: Floats
) -> None:
    in_runs_of(64)
    for n in range(count):
        tile, detail = qd.Vector([coords[3 * n + axis] for axis in qd.static(range(3))]), 1 << shift
        corner, slot = (tile & detail - 1) * (8 >> shift), find_tile(coarse, tile >> shift)
        side, line, sheet, volume = 8, 8, 64, 512
        if shift:  # Fine cells are interpolated from the border round them too.
            side, line, sheet, volume = (8 >> shift) + 2, 10, 100, 1000
        most = [broadcast(0.0) for _ in qd.static(range(6))]
        for x in range(corner[0], corner[0] + side):
            for y in range(corner[1], corner[1] + side):
                first = slot * volume + x * sheet + y * line + corner[2]
                stir = 2 * gain * _run(shear, first)  # Few eddies are faster along an axis than twice their RMS speed.
                for axis in qd.static(range(3)):
                    came = qd.cast(detail, qd.f32) * _run(back, axis * coarse.slots * volume + first)
                    most[axis], most[3 + axis] = vmax(most[axis], stir - came), vmax(most[3 + axis], stir + came)
        for k in qd.static(range(6)):
            found[6 * n + k] = reduce_max(qd.select(qd.Vector([0, 1, 2, 3, 4, 5, 6, 7]) < side, most[k], 0.0))


@func
def _bilerp(a: Static, b: Static, c: Static, d: Static, x: float, y: float) -> Any:
    low, high = a + y * (b - a), c + y * (d - c)
    return low + x * (high - low)


@func
def _upsample(values: Static, first: int, x: float, y: float, detail: Static) -> Any:
    """Return a fine row from the four padded coarse lines round it, of which the lowest begins at `first`."""
    a, b, c, d = [_run(values, first + step) for step in qd.static((0, 10, 100, 110))]
    line = _bilerp(a, b, c, d, x, y)
    below, above = [
        qd.Vector([line[qd.static((k + detail // 2) // detail + n)] for k in qd.static(range(8))])
        for n in qd.static(range(2))
    ]
    past = qd.Vector([qd.static((k + 0.5 + detail / 2) / detail % 1) for k in qd.static(range(8))])
    return below + past * (above - below)


@simd_kernel
def _refine(
    fine: TilesView, nested: TileNesting, stride: int, back: Floats, shear: Floats, gain: float, eddies: Rows,
    detail: Static, fine_back: Rows,
) -> None:  # fmt: skip
    in_runs_of(64)
    for sheet in range(16, fine.slots * 8):
        tile, depth = tile_of(fine, sheet >> 3), qd.static(20 * detail)
        corner, period = (tile & detail - 1) * 8, tile % qd.static(20 * detail // 8) * 8
        # These count half cells from the padded tile's first centre, and fifths of cells in the table.
        x, table_x = 2 * (corner[0] + (sheet & 7)) + 1 + detail, (period[0] + (sheet & 7)) * qd.static(8 // detail)
        start = (
            nested.parents[sheet >> 3] * Pad.TILE + (x >> nested.shift + 1) * Pad.SHEET + (corner[2] >> nested.shift)
        )
        past_x, table_line = (x & 2 * detail - 1) * (0.5 / detail), table_x // 5
        for n in range(8):
            y, table_y = 2 * (corner[1] + n) + 1 + detail, (period[1] + n) * qd.static(8 // detail)
            first, past_y = start + (y >> nested.shift + 1) * Pad.LINE, (y & 2 * detail - 1) * (0.5 / detail)
            reach, line = gain * _upsample(shear, first, past_x, past_y, detail), table_y * 205 >> 10
            reach, at = qd.select(reach > 0.01, reach, 0.0), (table_line * 33 + line) * depth + period[2]
            for axis in qd.static(range(3)):
                came = (1.0 * detail) * _upsample(back, axis * stride + first, past_x, past_y, detail)
                if gain > 0:
                    a, b, c, d = [load_row(eddies, at + (axis * 1089 + k) * depth) for k in qd.static((0, 1, 33, 34))]
                    came = came - reach * _bilerp(
                        a, b, c, d, 0.2 * (table_x - 5 * table_line), 0.2 * (table_y - 5 * line)
                    )
                store_row(fine_back, axis * fine.slots * 512 + sheet * 64 + n * 8, came)


@simd_kernel
def _stop(tiles: TilesView, slots: Ints, count: int, is_open: Floats, offsets: Rows) -> None:
    in_runs_of(256)
    for job in range(count * 64):
        size, slot = tiles.slots * 512, slots[job >> 6]
        row = slot * 64 + (job & 63)
        moves = [load_row(offsets, axis * size + row * 8) for axis in qd.static(range(3))]
        longest = _run(is_open, row * 8) * vmax(vmax(vabs(moves[0]), vabs(moves[1])), vabs(moves[2]))
        if reduce_max(longest) >= 0.5:
            # Closed cells are too thick to cross in a stride of one cell on every axis.
            strides, places = qd.max(qd.ceil(longest), 1.0), row_coords(row)
            taken = strides
            for stride in range(int(reduce_max(strides))):
                part = qd.min((stride + 1.0) / strides, 1.0)
                x, y, z = [qd.floor(moves[axis] * part + 0.5) + places[axis] for axis in qd.static(range(3))]
                a, b, c = [qd.floor(0.125 * each) for each in qd.static((x, y, z))]
                within = to_int((x - 8 * a) * 64 + (y - 8 * b) * 8 + (z - 8 * c)) & 511
                there = gather(is_open, slots_around(tiles, slot, a, b, c) * 512 + within, 0)
                taken = qd.select(there > 0, taken, qd.min(taken, 1.0 * stride))
            share = qd.select(longest >= 0.5, qd.select(taken < strides, taken / strides, 1.0), 1.0)
            for axis in qd.static(range(3)):
                store_row(offsets, axis * size + row * 8, moves[axis] * share)
