"""Carrying fields with a flow, by MacCormack's method limited to the values that it reads (Selle and others 2008).

A velocity is a grid of three channels, each on the lower faces of the cells.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    Rows,
    Static,
    VecRows,
    func,
    in_runs_of,
    qd,
    wide_kernel,
)
from vitriol.core.tiles import Tiles, TilesView, rows_beside
from vitriol.numerics.wide.lane_maths import greater, lesser, size_of, top_of
from vitriol.numerics.wide.lanes import picked
from vitriol.numerics.wide.padding import Pad, Padded, between, corners_of, extremes, follow, near_start
from vitriol.numerics.wide.rows import axis_row, even_row, load_row, next_row, store_row


@dataclass(frozen=True)
class Moves:
    """For each cell's centre: where its contents were a step ago, and will be in a step, in cells from it.

    Each has a channel for each axis.
    """

    back: Buffer
    ahead: Buffer


def trace(tiles: Tiles, centred: Buffer, dt_over_cell: float) -> Moves:
    """Follow the flow from every centre, by the midpoint rule."""
    moves = Moves(centred.like(len(centred)), centred.like(len(centred)))
    _trace(
        tiles.view, centred.constant, Padded(tiles, centred, 3).values.constant, dt_over_cell, moves.back, moves.ahead
    )
    return moves


def advect_velocity(tiles: Tiles, velocity: Buffer, opening: Buffer, moves: Moves) -> Buffer:
    """Return a velocity carried by `moves`. Closed faces are for the next projection to set.

    Even the slow air round a plume is corrected. At first order it is so viscous that a fire stands still.
    """
    rough, low, high = (velocity.like(len(velocity)) for _ in range(3))
    for correcting, (source, move) in enumerate(((velocity, moves.back), (rough, moves.ahead))):
        _advect_faces(
            tiles.view, Padded(tiles, source, 3).values.constant, move.constant, correcting, velocity.constant,
            opening.constant, rough, low, high,
        )  # fmt: skip
    return low


def advect(
    tiles: Tiles, grid: Buffer, channels: np.ndarray, traces: np.ndarray, moves: Moves, room: Buffer, near_solid: int
) -> Buffer:
    """Carry a grid by `moves`, in place and with no new extremes, and return it. It must be zero outside its tiles.

    channels: for each slot, a bit for each channel that may be non-zero there, before or afterwards.
    traces: for each channel, the size under which it becomes zero. A trace would otherwise spread to every cell.
    room: 1 for a cell that is open and 0 for one that is not, which is not read and is left empty.
    near_solid: the bit of `channels` that says that a stencil from the slot may meet a closed cell.
    """
    present, least = int(np.bitwise_or.reduce(channels)), Buffer(traces)
    wanted = Buffer(np.concatenate([np.full(2, -1, np.int32), channels[2:]]))
    opened = (Padded(tiles, room, 1).values if present & near_solid else Buffer.empty(8)).constant
    for first in range(0, len(traces), Pad.MOST_CHANNELS):
        if count := (present >> first & (1 << min(len(traces) - first, Pad.MOST_CHANNELS)) - 1).bit_length():
            live, kept = Buffer.empty(tiles.slots * 64, np.int32), [room.like(count * len(room)) for _ in range(3)]
            for correcting, move in enumerate((moves.back, moves.ahead)):
                padded = Padded(tiles, grid, count, first, wanted)
                _advect_cells(
                    tiles.view, padded.values.constant, padded.filled.constant, move.constant, correcting, first, count,
                    least.constant, wanted.constant, near_solid, room.constant, opened, live, *kept, grid,
                )  # fmt: skip
                del padded
    return grid


@wide_kernel
def _trace(tiles: TilesView, centred: Rows, padded: Floats, scale: float, back: Rows, ahead: Rows) -> None:
    in_runs_of(128)
    for row in range(tiles.slots * 64):
        size = tiles.slots * 512
        u, v, w = [scale * load_row(centred, axis * size + row * 8) for axis in qd.static(range(3))]
        length = u * u + v * v + w * w
        if top_of(length) > 0.01:  # A path of a tenth of a cell is straight.
            indices, a, b, c, path = follow(tiles, row, -0.5 * u, -0.5 * v, -0.5 * w)
            for axis in range(3):
                step = scale * load_row(centred, axis * size + row * 8)
                read = corners_of(padded, axis * tiles.slots * Pad.TILE, indices, path)
                midway = qd.select(length > 0.01, scale * between(read, a, b, c), step)
                store_row(back, axis * size + row * 8, -1.0 * midway)
                store_row(ahead, axis * size + row * 8, 2 * step - midway)  # It bends the same way in both directions.
        else:
            for axis, step in qd.static(((0, u), (1, v), (2, w))):
                store_row(back, axis * size + row * 8, -1.0 * step)
                store_row(ahead, axis * size + row * 8, step)


@func
def _limited(row: Static, low: Static, high: Static, first: int) -> Any:
    least, most = load_row(low, first), load_row(high, first)
    return lesser(greater(row, least), most)


@func
def _on_faces(values: Static, start: int, row: int, beside: Static, axis: int) -> Any:
    """Return a channel's mean on a row's lower faces."""
    own, lower = load_row(values, start + row * 8), load_row(values, start + qd.select(axis == 0, beside[0], beside[2]))
    if axis == 2:
        lower = next_row(values, start, own, beside, 2, -1)
    return 0.5 * (own + lower)


@wide_kernel
def _advect_faces(
    tiles: TilesView, padded: Floats, moves: Rows, correcting: int, old: Rows, opening: VecRows, rough: Rows, low: Rows,
    high: Rows,
) -> None:  # fmt: skip
    """Read `padded` at the end of `moves`: first the old velocity, then the `rough` one. The result is in `low`."""
    in_runs_of(128)
    for row in range(tiles.slots * 64):
        size, beside = tiles.slots * 512, rows_beside(tiles.neighbours, row)
        for axis in range(3):
            first = axis * size + row * 8
            own = load_row(old, first)
            if row < 128:
                # Where gas leaves the tiles, the still air beyond would pass for an error, and feed a false jet.
                store_row(rough, first, even_row(1e30))
                store_row(low, first, own)
            else:
                u, v, w = [_on_faces(moves, along * size, row, beside, axis) for along in qd.static(range(3))]
                indices, a, b, c, path = follow(tiles, row, u, v, w)
                read = corners_of(padded, axis * tiles.slots * Pad.TILE, indices, path)
                value = between(read, a, b, c)
                least, most = extremes(read)
                if correcting:
                    after = load_row(rough, first) + qd.select(most < 1e29, 0.5 * (own - value), 0.0)
                    store_row(low, first, _limited(after, low, high, first))
                else:
                    share = axis_row(opening, row * 8, 0)
                    for other in qd.static((1, 2)):
                        if axis == other:
                            share = axis_row(opening, row * 8, other)
                    store_row(rough, first, qd.select(share > 0, value, own))
                    store_row(low, first, qd.select(share > 0, least, own))
                    store_row(high, first, qd.select(share > 0, most, own))


@wide_kernel
def _advect_cells(
    tiles: TilesView, padded: Floats, filled: Ints, moves: Rows, correcting: int, first: int, count: int,
    traces: Floats, channels: Ints, near_solid: int, room: Rows, opened: Floats, live: Ints, old: Rows, low: Rows,
    high: Rows, grid: Rows,
) -> None:  # fmt: skip
    """Read `padded` at the end of `moves`, to make `grid` first a rough result and then a corrected one.

    `live` has a bit for each channel of a row that is not all zero. The rest is kept only for those.
    """
    in_runs_of(64)
    for row in range(128, tiles.slots * 64):
        size, found = tiles.slots * 512, 0
        wanted = qd.select(correcting, live[row], channels[row >> 6] >> first & (1 << count) - 1)
        if wanted != 0:
            u, v, w = [load_row(moves, axis * size + row * 8) for axis in qd.static(range(3))]
            indices, a, b, c, path = follow(tiles, row, u, v, w)
            sheet = near_start(indices[0]) // Pad.SHEET
            some = filled[sheet] | filled[sheet + 1]
            near = qd.Vector([-1 for _ in qd.static(range(8))])
            if path[3]:
                some |= filled[sheet + 2]
            else:
                sheets = qd.Vector([near_start(indices[k]) // Pad.SHEET for k in qd.static(range(8))])
                near = picked(filled, sheets, 0) | picked(filled, sheets, 1)
                some = near[0] | near[1] | near[2] | near[3] | near[4] | near[5] | near[6] | near[7]
            free, share, blocked = [even_row(1.0) for _ in qd.static(range(8))], even_row(1.0), False
            if channels[row >> 6] & near_solid and (some | correcting) != 0:
                there = corners_of(opened, 0, indices, path)
                for n in qd.static(range(8)):
                    free[n] = there[n]
                share, blocked = between(free, a, b, c), top_of(1 - extremes(free)[0]) > 0
            for channel in range(count):
                at, spare = (first + channel) * size + row * 8, channel * size + row * 8
                if wanted >> channel & 1:
                    value, least, most = even_row(0.0), even_row(0.0), even_row(0.0)
                    if some >> channel & 1:
                        # A tile with none of a channel may not have been padded.
                        has = near >> channel & 1
                        read = corners_of(padded, channel * tiles.slots * Pad.TILE, indices * has, path)
                        value = between(read, a, b, c)
                        if blocked:
                            value = between([read[n] * free[n] for n in qd.static(range(8))], a, b, c)
                            value /= qd.max(share, 1e-6)
                            for n in qd.static(range(8)):
                                read[n] += (1 - free[n]) * (value - read[n])
                        least, most = extremes(read)
                    own = load_row(grid, at)
                    if correcting:
                        after = own + 0.5 * share * (load_row(old, spare) - value)
                        store_row(grid, at, _limited(after, low, high, spare))
                    else:
                        kept = qd.select(size_of(value) > traces[first + channel], load_row(room, row * 8), 0.0)
                        store_row(grid, at, qd.select(kept > 0, value, 0.0))
                        if top_of(kept) > 0:
                            found |= 1 << channel
                            store_row(old, spare, own)
                            store_row(low, spare, qd.select(kept > 0, least, 0.0))
                            store_row(high, spare, qd.select(kept > 0, most, 0.0))
        live[row] = found
