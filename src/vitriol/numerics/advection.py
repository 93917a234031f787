"""Carrying fields with a flow, by MacCormack's method limited to the values that it reads (Selle and others 2008).

A velocity is a grid of three channels, each on the lower faces of the cells.
"""

from dataclasses import dataclass

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import Tiles, TilesView, index_beside, rows_beside, within
from vitriol.numerics.rows import load_row, next_row, store_row
from vitriol.numerics.stencil import corners_at, corners_near, gathered


@dataclass(frozen=True)
class Moves:
    """For each cell's centre: where its contents were a step ago, and will be in a step, in cells from it."""

    back: Buffer
    ahead: Buffer


def at_centres(tiles: Tiles, velocity: Buffer) -> Buffer:
    """Return the velocity at the cells' centres."""
    centred = velocity.like(len(velocity))
    _average_faces(tiles.view, velocity.constant, centred)
    return centred


def add_at_centres(tiles: Tiles, velocity: Buffer, change: Buffer) -> None:
    """Add to a velocity a change that is given at the cells' centres."""
    _add_to_faces(tiles.view, change.constant, velocity)


def velocity_at(tiles: Tiles, velocity: Buffer, cell: float, points: np.ndarray) -> np.ndarray:
    """Return the velocity at (n, 3) points, in metres."""
    found = np.empty((len(points), 3), np.float32)
    _sample_faces(tiles.view, velocity.constant, np.ascontiguousarray(points / cell, np.float32), len(points), found)
    return found


def trace(tiles: Tiles, centred: Buffer, dt_over_cell: float) -> Moves:
    """Follow the flow from every centre, by the midpoint rule."""
    moves = Moves(Buffer.empty((len(centred) // 3, 3)), Buffer.empty((len(centred) // 3, 3)))
    _trace(tiles.view, centred.constant, dt_over_cell, moves.back, moves.ahead)
    return moves


def advect_velocity(tiles: Tiles, velocity: Buffer, opening: Buffer, moves: Moves) -> Buffer:
    """Return a velocity carried by `moves`. Closed faces are for the next projection to set.

    Even the slow air round a plume is corrected. At first order it is so viscous that a fire stands still.
    """
    rough, low, high = (velocity.like(len(velocity)) for _ in range(3))
    _advect_faces(
        tiles.view, velocity.constant, opening.constant, moves.back.constant, moves.ahead.constant, rough, low, high
    )
    return low


def advect(
    tiles: Tiles, grid: Buffer, channels: np.ndarray, traces: np.ndarray, moves: Moves, room: Buffer, near_solid: int
) -> Buffer:
    """Return a grid carried by `moves`, with no new extremes.

    channels: for each slot, a bit for each channel that may be non-zero there afterwards. Others become zero.
    traces: for each channel, the size under which it becomes zero. A trace would otherwise spread to every cell.
    room: 1 for a cell that is open and 0 for one that is not, which is neither read nor written.
    near_solid: the bit of `channels` that says that a stencil from the slot may meet a closed cell.
    """
    rough, low, high = Buffer.zeros(len(grid)), Buffer.zeros(len(grid)), grid.like(len(grid))
    _advect_cells(
        tiles.view, grid.constant, len(traces), traces, channels, near_solid, room.constant, moves.back.constant,
        moves.ahead.constant, Buffer.empty(len(room), np.int32), rough, low, high,
    )  # fmt: skip
    return low


@kernel
def _average_faces(tiles: TilesView, velocity: Floats, centred: Floats) -> None:
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        size, beside = tiles.slots * 512, rows_beside(tiles.neighbours, row)
        for axis in qd.static(range(3)):
            own = load_row(velocity, axis * size + row * 8)
            mean = 0.5 * (own + next_row(velocity, axis * size, own, beside, axis, 1))
            store_row(centred, axis * size + row * 8, mean)


@kernel
def _add_to_faces(tiles: TilesView, change: Floats, velocity: Floats) -> None:
    in_runs_of(256)
    for row in range(128, tiles.slots * 64):
        size, beside = tiles.slots * 512, rows_beside(tiles.neighbours, row)
        for axis in qd.static(range(3)):
            own = load_row(change, axis * size + row * 8)
            total = 0.5 * (own + next_row(change, axis * size, own, beside, axis, -1))
            total += load_row(velocity, axis * size + row * 8)
            store_row(velocity, axis * size + row * 8, total)


@kernel
def _sample_faces(tiles: TilesView, velocity: Floats, at: Vecs, count: int, found: Vecs) -> None:
    in_runs_of(1024)
    for n in range(count):
        for axis in range(3):
            indices, weights = corners_at(tiles, at[n] - qd.select(qd.Vector([0, 1, 2]) == axis, 0.0, 0.5))
            found[n][axis] = gathered(velocity, axis * tiles.slots * 512, indices).dot(weights)


@kernel
def _trace(tiles: TilesView, centred: Floats, scale: float, back: Vecs, ahead: Vecs) -> None:
    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        size = tiles.slots * 512
        step = scale * qd.Vector([centred[i], centred[size + i], centred[2 * size + i]])
        came = -step
        if step.norm_sqr() > 0.01:  # A path of a tenth of a cell is straight.
            indices, weights = corners_near(tiles, i >> 9, within(i) - 0.5 * step)
            for axis in qd.static(range(3)):
                came[axis] = -scale * gathered(centred, axis * size, indices).dot(weights)
        back[i], ahead[i] = came, came + 2 * step  # The path bends the same way in both directions.


@func
def _from_face(tiles: TilesView, moves: Static, i: int, axis: Static) -> Vec:
    return within(i) + 0.5 * (moves[i] + moves[index_beside(tiles.neighbours, i, axis, -1)])


@kernel
def _advect_faces(
    tiles: TilesView, old: Floats, opening: Vecs, back: Vecs, ahead: Vecs, rough: Floats, low: Floats, high: Floats
) -> None:
    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        for axis in qd.static(range(3)):
            start = axis * tiles.slots * 512
            value = old[start + i]
            least, most = value, value
            if i >= 1024 and opening[i][axis] > 0:
                indices, weights = corners_near(tiles, i >> 9, _from_face(tiles, back, i, axis))
                read = gathered(old, start, indices)
                value, least, most = read.dot(weights), read.min(), read.max()
            rough[start + i], low[start + i], high[start + i] = value, least, most
    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        for axis in qd.static(range(3)):
            start = axis * tiles.slots * 512
            if low[start + i] < high[start + i]:
                indices, weights = corners_near(tiles, i >> 9, _from_face(tiles, ahead, i, axis))
                error = old[start + i] - gathered(rough, start, indices).dot(weights)
                # Where gas leaves the tiles, the still air beyond would pass for an error, and feed a false jet.
                error = qd.select(indices.min() < 1024, 0.0, error)
                low[start + i] = qd.math.clamp(rough[start + i] + 0.5 * error, low[start + i], high[start + i])


@kernel
def _advect_cells(
    tiles: TilesView, old: Floats, count: int, traces: Floats, channels: Ints, near_solid: int, room: Floats,
    back: Vecs, ahead: Vecs, live: Ints, rough: Floats, low: Floats, high: Floats,
) -> None:  # fmt: skip
    in_runs_of(512)
    for i in range(1024, tiles.slots * 512):
        wanted, found = channels[i >> 9], 0
        if room[i] > 0:
            indices, weights = corners_near(tiles, i >> 9, within(i) + back[i])
            opened = qd.Vector.one(qd.f32, 8)
            if wanted & near_solid:
                opened = gathered(room, 0, indices)
                weights *= opened / qd.max(weights.dot(opened), 1e-6)
            for channel in range(count):
                if wanted >> channel & 1:
                    start = channel * tiles.slots * 512
                    read = gathered(old, start, indices)
                    value = read.dot(weights)
                    if qd.abs(value) > traces[channel]:
                        found |= 1 << channel
                        rough[start + i] = value
                        low[start + i] = qd.select(opened > 0, read, value).min()
                        high[start + i] = qd.select(opened > 0, read, value).max()
        live[i] = found
    in_runs_of(512)
    for i in range(1024, tiles.slots * 512):
        wanted = live[i]
        if wanted != 0:
            indices, weights = corners_near(tiles, i >> 9, within(i) + ahead[i])
            trust = 0.5
            if channels[i >> 9] & near_solid:
                weights *= gathered(room, 0, indices)
                trust *= weights.sum()
                weights /= qd.max(weights.sum(), 1e-6)
            for channel in range(count):
                start = channel * tiles.slots * 512
                if wanted >> channel & 1:
                    error = old[start + i] - gathered(rough, start, indices).dot(weights)
                    low[start + i] = qd.math.clamp(rough[start + i] + trust * error, low[start + i], high[start + i])
