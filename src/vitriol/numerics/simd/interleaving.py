"""Reading four channels of a grid at once between its samples, a row of eight points at a time.

Each tile is first copied with its channels side by side, and with the samples just below it on each axis. One load then
fetches a corner of all four channels, however far apart the points of a row end.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Fours, Ints, Rows, Static, func, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import Tiles, TilesView
from vitriol.numerics.simd.lane_maths import reduce_max, to_int, vabs, vmax
from vitriol.numerics.simd.lanes import unsigned
from vitriol.numerics.simd.padding import min_max, row_coords, slots_around, trilerp
from vitriol.numerics.simd.rows import broadcast, load_row, prefetch, store_row, value_at


class Lanes(IntEnum):
    """The bits of a slot's flags."""

    CHANNELS = 15  # One for each of the four that is not all zero.
    CLOSED = 16  # It may have a closed cell.


def interleaved(tiles: Tiles, grid: Buffer, channels: Buffer, flags: Buffer, is_open: Buffer) -> tuple[Buffer, Buffer]:
    """Return four `channels` of a grid in tiles of 9³ samples, and ten integers for each that say what it holds.

    Nine have a bit for each line of a sheet that is not all zero. The last is where the tile begins, or for one that is
    empty and so was not copied, where the constant one does.
    `flags` has the `Lanes` of each slot. Samples that are not open are marked, and `sample_open` leaves them out.
    """
    copy, filled = Buffer.empty(tiles.slots * 729 * 4), Buffer.empty(tiles.slots * 10, np.int32)
    _interleave(tiles.view, grid.constant, channels.constant, flags.constant, is_open.constant, copy, filled)
    return copy, filled


@func
def joined(first: Static, second: Static) -> Any:
    """Return two vectors end to end."""
    parts = first, second
    return qd.Vector([parts[qd.static(k // parts[0].n)][k % parts[0].n] for k in qd.static(range(2 * parts[0].n))])


@func
def locate_filled(tiles: TilesView, filled: Static, row: int, offsets: Static) -> Any:
    """Locate a row's samples after offsets in cells, for `sample_open`. Also say whether any has a filled corner."""
    places = row_coords(row)
    at = [places[axis] + offsets[axis] for axis in qd.static(range(3))]
    upper = [qd.floor(each) + 1 for each in at]
    steps = [qd.floor(0.125 * each) for each in upper]
    x, y, z = [to_int(upper[axis] - 8 * steps[axis]) & 7 for axis in qd.static(range(3))]  # Even for NaN.
    # The rest is quicker a number at a time. Most rows that hold anything did so before, and need no further look.
    homes, within = slots_around(tiles, row >> 6, steps[0], steps[1], steps[2]), (x * 9 + y) * 9 + z
    found = filled[(row >> 6) * 10 + (row >> 3 & 7) + 1] >> (row & 7) & 2
    if found == 0:
        sheets = homes * 10 + x
        for k in qd.static(range(8)):
            found |= (filled[unsigned(sheets[k])] | filled[unsigned(sheets[k]) + 1]) >> y[k] & 3
    starts = [unsigned(filled[unsigned(homes[k] * 10) + 9] + within[k]) for k in qd.static(range(8))]
    return starts, [at[axis] - qd.floor(at[axis]) for axis in qd.static(range(3))], found != 0


@func
def prefetch_next(tiles: TilesView, copy: Static, row: int) -> None:
    """Fetch a row's share of the next tile, and of the first sheets of the one beyond that along x."""
    slot = qd.min((row >> 6) + 1, tiles.slots - 1)
    for n in qd.static(range(3)):
        prefetch(copy, slot * 2916 + ((row & 63) * 3 + n) * 16)
    prefetch(copy, tiles.neighbours[slot * 27 + 22] * 2916 + (row & 63) * 16)


@func
def sample_open(copy: Static, indices: Static, past: Static) -> Any:
    """Return the trilinear value among the open corners, and their least and greatest, each as a row a channel."""
    zero = joined(broadcast(0.0), broadcast(0.0))
    first, second = [zero for _ in qd.static(range(3))], [zero for _ in qd.static(range(3))]
    for half in range(2):  # Four points of four channels make one vector.
        starts = [qd.select(half == 0, indices[k], indices[4 + k]) for k in qd.static(range(4))]
        x, y, z = [_for_each_channel(each, half) for each in past]
        read = [
            _corner(copy, starts, qd.static((n >> 2) * 81 + (n >> 1 & 1) * 9 + (n & 1))) for n in qd.static(range(8))
        ]
        value = trilerp(read, x, y, z)
        least, most = min_max(read)
        if most[0] + most[4] + most[8] + most[12] > 1e29:
            share = trilerp([qd.select(each < 1e29, 1.0, 0.0) for each in read], x, y, z)
            value = trilerp([qd.select(each < 1e29, each, 0.0) for each in read], x, y, z) / qd.max(share, 1e-6)
            least, most = min_max([qd.select(each < 1e29, each, value) for each in read])
        for n, found in qd.static(((0, value), (1, least), (2, most))):
            first[n] = second[n]
            second[n] = found
    return [[_channel(first[n], second[n], lane) for lane in qd.static(range(4))] for n in qd.static(range(3))]


@func
def _for_each_channel(row: Static, half: int) -> Any:
    low, high = [qd.Vector([row[4 * part + (k >> 2)] for k in qd.static(range(16))]) for part in qd.static(range(2))]
    return qd.select(half == 0, low, high)


@func
def _four(copy: Static, index: int) -> Any:
    """As `load_row`, in a form whose index the compiler can follow."""
    return copy[index] if qd.static(len(copy.element_shape())) else load_row(copy, 4 * index, 4)


@func
def _corner(copy: Static, starts: Static, step: Static) -> Any:
    a, b, c, d = [_four(copy, start + step) for start in starts]
    return joined(joined(a, b), joined(c, d))


@func
def _channel(first: Static, second: Static, lane: Static) -> Any:
    return qd.Vector([(first, second)[qd.static(k >> 2)][4 * (k & 3) + lane] for k in qd.static(range(8))])


@simd_kernel
def _interleave(
    tiles: TilesView, grid: Rows, channels: Ints, flags: Ints, is_open: Rows, copy: Fours, filled: Ints
) -> None:
    in_runs_of(128)
    for job in range(tiles.slots * 9):
        slot, x, lines, seen = job // 9, job % 9 - 1, 0, 0
        for n in qd.static((0, 1, 3, 4, 9, 10, 12, 13)):
            seen |= flags[tiles.neighbours[slot * 27 + n]]
        starts = [channels[lane] * tiles.slots * 512 for lane in qd.static(range(4))]
        for line in range(qd.select(seen & Lanes.CHANNELS or slot == 0, 9, 0)):
            around, within = slot * 27 + 12 + (x >> 3) * 9 + (line - 1 >> 3) * 3, (x & 7) * 64 + (line - 1 & 7) * 8
            below, own = tiles.neighbours[around] * 512 + within + 7, tiles.neighbours[around + 1] * 512 + within
            a, b, c, d = [load_row(grid, start + own) for start in starts]
            for lane in qd.static(range(2)):
                prefetch(grid, qd.select(line & 1, starts[lane], starts[2 + lane]) + slot * 512 + 1024 + (within & ~8))
            for n in qd.static(range(3)):
                prefetch(copy, (job * 9 + line) * 36 + 1024 + 12 * n)
            end = qd.Vector([value_at(grid, start + below) for start in starts])
            size = vmax(vmax(vabs(a), vabs(b)), vmax(vmax(vabs(c), vabs(d)), vabs(joined(end, end))))
            lines |= qd.select(reduce_max(size) > 0, 1 << line, 0)
            if seen & Lanes.CLOSED:
                free = load_row(is_open, own) > 0
                a, b, c, d = [qd.select(free, each, 1e30) for each in qd.static((a, b, c, d))]
                end = qd.select(value_at(is_open, below) > 0, end, 1e30)
            out, pairs = (job * 9 + line) * 9, (joined(a, b), joined(c, d))
            store_row(copy, 4 * out, end, 4)
            for k in qd.static(range(8)):
                four = qd.Vector([pairs[0][k], pairs[0][8 + k], pairs[1][k], pairs[1][8 + k]])
                store_row(copy, 4 * (out + 1 + k), four, 4)
        filled[slot * 10 + x + 1] = lines
        if x < 0:
            filled[slot * 10 + 9] = qd.select(seen & Lanes.CHANNELS, slot * 729, 0)
