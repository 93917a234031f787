"""Advecting a gas's scalars: a semi-Lagrangian step, and then limited antidiffusion along each axis.

The second part is a flux between neighbours (after Boris and Book 1973), so what one cell gains the next one loses.
MacCormack's clamp instead fills in the undershoot behind every edge, which makes smoke lag its own velocity.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Fours, Ints, Rows, Static, func, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView
from vitriol.numerics.simd.interleaving import Lanes, interleaved, joined, locate_filled, prefetch_next, sample_open
from vitriol.numerics.simd.lane_maths import reduce_max, reduce_sum, vabs, vclamp, vmax, vmin
from vitriol.numerics.simd.rows import broadcast, load_row, prefetch, store_row
from vitriol.numerics.simd.vectors import reduce_row


class TileSum(IntEnum):
    """What is known of a channel in a tile after advection."""

    TOTAL = 0
    POSITIVE = 1  # The sum of the values over zero.
    SQUARED = 2  # That of their squares.
    PEAK = 3
    SHARPENED = 4  # What the antidiffusion added to the total.
    COUNT = 5


def advect_amounts(
    tiles: Tiles, grid: Buffer, held: np.ndarray, reached: np.ndarray, traces: np.ndarray, back: Buffer,
    before: Buffer, after: Buffer, near_solid: int,
) -> Buffer:  # fmt: skip
    """Advect a grid in place, with no new extremes, and return each `TileSum` by slot and channel.

    held, reached: for each slot, a bit for each channel that may be non-zero there before, and then or afterwards.
    traces: for each channel, the size under which it becomes zero. A trace would otherwise spread to every cell.
    back: where each cell's contents were a step ago, in cells from it. The grid must be zero outside its tiles.
    before, after: 1 for each cell that is open at the step's start, which alone are read, and at its end, which alone
        are filled.
    near_solid: the bit that says in `held` that a slot has a closed cell, and in `reached` that one may be near.
    """
    counts = (reached[2:] >> np.arange(len(traces))[:, None] & 1).sum(1)
    order = np.argsort(-counts, kind="stable")[
        : np.count_nonzero(counts)
    ]  # Those that fill the same tiles go together.
    sums, least = Buffer.zeros(tiles.slots * len(traces) * TileSum.COUNT), Buffer(traces)
    rough, high = (Buffer.empty(min(len(order), 4) * tiles.slots * TILE_VALUES) for _ in range(2))
    live = Buffer.empty(tiles.slots * 8, np.int32)
    for first in range(0, len(order), 4):
        group = order[first : first + 4]
        channels, wanted = Buffer(np.resize(group, 4).astype(np.int32)), _flags(reached, group, near_solid)
        copy, filled = interleaved(tiles, grid, channels, _flags(held, group, near_solid), before)
        shared = tiles.view, back.constant, channels.constant, len(group), wanted.constant, after.constant
        _interpolate(*shared, copy.constant, filled.constant, least.constant, rough, grid, high, live)
        del copy
        _sharpen(*shared, live.constant, rough.constant, high.constant, len(traces), grid, sums)
    return sums


def _flags(bits: np.ndarray, group: np.ndarray, near_solid: int) -> Buffer:
    """Return each slot's `Lanes` for a group of channels."""
    flags = np.where(bits & near_solid, np.int32(Lanes.CLOSED), np.int32(0))
    for lane, channel in enumerate(group.tolist()):
        flags |= (bits >> channel & 1) << lane
    flags[:2] = 0
    return Buffer(flags)


@simd_kernel
def _interpolate(
    tiles: TilesView, back: Rows, channels: Ints, count: int, wanted: Ints, is_open: Rows, copy: Fours, filled: Ints,
    traces: Floats, rough: Rows, low: Rows, high: Rows, live: Ints,
) -> None:  # fmt: skip
    """Fill `rough` from the end of each backtrace, and where it is not zero keep the range of the corners read.

    `low` is the grid itself, and the others have only the four channels. `live` gets a byte a channel for each sheet,
    with a bit for each row that is not all zero. A sheet with none is left unwritten, but for the constant first.
    """
    in_runs_of(32)
    for sheet in range(tiles.slots * 8):
        size, lanes, found = tiles.slots * 512, wanted[sheet >> 3], 0
        for y in range(qd.select(lanes & Lanes.CHANNELS, 8, 0)):
            row = sheet * 8 + y
            prefetch_next(tiles, copy, row)
            for axis in qd.static(range(3)):
                prefetch(back, axis * size + row * 8 + 512)
            offsets = [load_row(back, axis * size + row * 8) for axis in qd.static(range(3))]
            indices, past, is_filled = locate_filled(tiles, filled, row, offsets)
            if is_filled:
                values, least, most = sample_open(copy, indices, past)
                # A short step brings only its share of a trace to the next cell, and faint smoke must still get there.
                travel = 2 * vmax(vmax(vabs(offsets[0]), vabs(offsets[1])), vabs(offsets[2]))
                travel = vclamp(travel, broadcast(1e-3), broadcast(1.0))
                if lanes & Lanes.CLOSED:
                    travel = qd.select(load_row(is_open, row * 8) > 0, travel, 1e30)
                marks = qd.Vector.zero(qd.i32, 8)
                for lane in qd.static(range(4)):
                    if lanes >> lane & 1:
                        first, own = lane * size + row * 8, channels[lane] * size + row * 8
                        kept = vabs(values[lane]) > traces[channels[lane]] * travel
                        marks |= qd.select(kept, qd.static(1 << 8 * lane), 0)
                        store_row(rough, first, qd.select(kept, values[lane], 0.0))
                        store_row(low, own, least[lane])
                        store_row(high, first, most[lane])
                found |= reduce_row(marks, _either) << y
        for lane in range(count):
            rows = found >> 8 * lane & 255
            for y in range(qd.select(sheet == 0 or (rows != 0 and rows != 255), 8, 0)):
                if rows >> y & 1 == 0:
                    store_row(rough, lane * size + sheet * 64 + y * 8, broadcast(0.0))
        live[sheet] = found


@func
def _either(first: Static, second: Static) -> Any:
    return first | second


@func
def _pair(values: Static, first: int) -> Any:
    """Return two rows that are next to each other along y, as one vector."""
    start = first & 0x7FFFFFF0
    return joined(load_row(values, start), load_row(values, start + 8))


@func
def _line(values: Static, sheets: Static, pair: int, own: Static, axis: Static) -> Any:
    """Return the samples two and one below a pair of rows along an axis, and one and two above them.

    `sheets` says where some begin: the four such along x, those below and above along y and z, and the pair's own.
    """
    found = [own for _ in qd.static(range(4))]
    if qd.static(axis == 0):
        for n in qd.static(range(4)):
            found[n] = _pair(values, sheets[n] + pair * 16)
    elif qd.static(axis == 1):
        found[0] = _pair(values, qd.select(pair == 0, sheets[4] + 48, sheets[8] + pair * 16 - 16))
        found[3] = _pair(values, qd.select(pair == 3, sheets[5], sheets[8] + pair * 16 + 16))
        for n, parts in qd.static(((1, (found[0], own)), (2, (own, found[3])))):
            found[n] = qd.Vector([parts[qd.static(k >> 3)][k ^ 8] for k in qd.static(range(16))])
    else:
        parts = _pair(values, sheets[6] + pair * 16), own, _pair(values, sheets[7] + pair * 16)
        for n, step in qd.static(((0, -2), (1, -1), (2, 1), (3, 2))):
            found[n] = qd.Vector(
                [parts[qd.static((k & 7) + step + 8 >> 3)][k & 8 | k + step & 7] for k in qd.static(range(16))]
            )
    return found


@func
def _sheets_around(tiles: TilesView, slot: int, x: int) -> Any:
    """Return the numbers of the sheets that `_line` reads."""
    return [
        tiles.neighbours[slot * 27 + n + (x + step >> 3) * 9] * 8 + (x + step & 7)
        for n, step in qd.static(((13, -2), (13, -1), (13, 1), (13, 2), (10, 0), (16, 0), (12, 0), (14, 0), (13, 0)))
    ]


@func
def _antidiffusion(upwind: Static, across: Static, downwind: Static, offset: Static) -> Any:
    """Return the flux through a face that undoes the blur of reading `offset` cells, up to a half, from a sample.

    The others are the differences across it and across the faces on either side.
    The flux is half as much again as a third-order scheme's, which keeps flames a cell or two thick from mixing away.
    """
    sign = qd.select(across < 0, -1.0, 1.0)
    behind, own, ahead, lean = sign * upwind, sign * across, sign * downwind, 1 - 2 * offset
    flux = 0.75 * offset * (1 - offset) * (own + lean * (1 / 3) * (behind - own))
    # Three axes draw on one cell. The 0.7 limits a peak's two sides alike, so that it neither leads nor lags.
    most = vmin(0.5 * behind, offset * vmin(own, qd.select(ahead > 0, ahead, 0.0) + 0.7 * lean * own))
    limited = vmin(flux, most)
    return qd.select(limited > 0, sign * limited, 0.0)


@func
def _halves(pair: Static) -> Any:
    return [qd.Vector([pair[8 * half + k] for k in qd.static(range(8))]) for half in qd.static(range(2))]


@func
def _sharpened(
    rough: Static, sheets: Static, is_open: Static, around: Static, near_solid: int, back: Static, size: int, pair: int
) -> Any:
    """Return a pair of rows before and after the antidiffusion. `sheets` are for `rough`, and `around` for the rest."""
    own, first = _pair(rough, sheets[8] + pair * 16), around[8] + pair * 16
    after = own
    for axis in qd.static(range(3)):
        line = _line(rough, sheets, pair, own, axis)
        steps = [line[1] - line[0], own - line[1], line[2] - own, line[3] - line[2]]
        if near_solid:
            free = _line(is_open, around, pair, _pair(is_open, first), axis)
            for near, far in qd.static(((1, 0), (2, 3))):
                steps[near] *= free[near]
                steps[far] *= free[near] * free[far]
        moved = _pair(back, axis * size + first)
        moved = moved - qd.floor(moved + 0.5)
        a, b, c, d = [qd.select(moved < 0, steps[n], steps[3 - n]) for n in qd.static(range(4))]
        offset = vabs(moved)
        gain = _antidiffusion(a, b, c, offset) - _antidiffusion(b, c, d, offset)
        after = qd.select(moved < 0, after + gain, after - gain)
    return own, after


@simd_kernel
def _sharpen(
    tiles: TilesView, back: Rows, channels: Ints, count: int, wanted: Ints, is_open: Rows, live: Ints,
    rough: Rows, high: Rows, width: int, grid: Rows, sums: Floats,
) -> None:  # fmt: skip
    in_runs_of(16)
    for job in range(tiles.slots * count):
        size, slot, lane = tiles.slots * 512, job // count, job % count
        if wanted[slot] >> lane & 1:
            start, zero = channels[lane] * size, joined(broadcast(0.0), broadcast(0.0))
            found, following = [zero for _ in qd.static(range(TileSum.COUNT))], qd.min(slot + 1, tiles.slots - 1)
            for x in range(8):
                rows = live[slot * 8 + x] >> 8 * lane & 255
                if live[following * 8 + x] >> 8 * lane & 255:  # Fetch what the next tile will be the first to read.
                    above, beyond = [tiles.neighbours[following * 27 + n] for n in qd.static((16, 22))]
                    beyond = qd.select(x < 2, beyond, qd.select(x < 6, following, tiles.neighbours[following * 27 + 4]))
                    for line in range(4 * x, 4 * x + 4):
                        for values, first in qd.static(((high, lane * size), (grid, start), (back, lane % 3 * size))):
                            prefetch(values, first + following * 512 + line * 16)
                        for tile in qd.static((above, beyond)):
                            prefetch(rough, lane * size + tile * 512 + line * 16)
                numbers = _sheets_around(tiles, slot, x)
                sheets = [lane * size + qd.select(live[each] >> 8 * lane & 255, each * 64, 0) for each in numbers]
                around = [each * 64 for each in numbers]
                for pair in range(4):
                    first, after = around[8] + pair * 16, zero
                    if rows >> 2 * pair & 3:
                        own, after = _sharpened(
                            rough, sheets, is_open, around, wanted[slot] & Lanes.CLOSED, back, size, pair
                        )
                        after = vclamp(after, _pair(grid, start + first), _pair(high, lane * size + first))
                        after = qd.select(own != 0, after, 0.0)
                        above = qd.select(after > 0, after, 0.0)
                        found[TileSum.TOTAL] += after
                        found[TileSum.POSITIVE] += above
                        found[TileSum.SQUARED] += above * above
                        found[TileSum.PEAK] = vmax(found[TileSum.PEAK], above)
                        found[TileSum.SHARPENED] += after - own
                    halves = _halves(after)
                    for half in qd.static(range(2)):
                        store_row(grid, start + first + 8 * half, halves[half])
            for n in qd.static(range(TileSum.COUNT)):
                a, b = _halves(found[n])
                total = reduce_max(vmax(a, b)) if qd.static(n == TileSum.PEAK) else reduce_sum(a + b)
                sums[(slot * width + channels[lane]) * TileSum.COUNT + n] = total
