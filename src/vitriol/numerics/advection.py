"""Carrying fields with a flow, by MacCormack's method limited to the values that it reads (Selle and others 2008).

A velocity is a grid of three channels, each on the lower faces of the cells.
"""

from dataclasses import dataclass

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView, in_row_beside, index_beside, rows_beside, within
from vitriol.numerics.stencil import blended, corners_at, corners_near, gathered


@dataclass(frozen=True)
class Moves:
    """For each cell's centre: where its contents were a step ago, and will be in a step, in cells from it."""

    back: Buffer
    ahead: Buffer


def at_centres(tiles: Tiles, velocity: Buffer) -> Buffer:
    """Return the velocity at the cells' centres, as (cells, 3)."""
    centred = Buffer.empty((tiles.slots * TILE_VALUES, 3))
    _average_faces(tiles.view, velocity.constant, centred)
    return centred


def velocity_at(tiles: Tiles, velocity: Buffer, cell: float, points: np.ndarray) -> np.ndarray:
    """Return the velocity at (n, 3) points, in metres."""
    found = np.empty((len(points), 3), np.float32)
    _sample_faces(tiles.view, velocity.constant, np.ascontiguousarray(points / cell, np.float32), len(points), found)
    return found


def trace(tiles: Tiles, centred: Buffer, dt_over_cell: float) -> Moves:
    """Follow the flow from every centre, by the midpoint rule."""
    moves = Moves(centred.like(len(centred)), centred.like(len(centred)))
    _trace(tiles.view, centred.constant, dt_over_cell, moves.back, moves.ahead)
    return moves


def advect_velocity(tiles: Tiles, velocity: Buffer, opening: Buffer, moves: Moves, slight: float) -> Buffer:
    """Return a velocity carried by `moves`. Closed faces keep theirs.

    A face that changes by under `slight` m/s, as most of the air round a plume does, is not worth correcting.
    """
    rough, low, high = (velocity.like(len(velocity)) for _ in range(3))
    _advect_faces(
        tiles.view,
        velocity.constant,
        opening.constant,
        moves.back.constant,
        moves.ahead.constant,
        slight,
        rough,
        low,
        high,
    )
    return low


def advect(tiles: Tiles, grid: Buffer, channels: np.ndarray, moves: Moves, room: Buffer, near_solid: int) -> Buffer:
    """Return a grid carried by `moves`, with no new extremes.

    channels: for each slot, a bit for each channel that may be non-zero there afterwards. Others become zero.
    room: 1 for a cell that is open and 0 for one that is not, which is neither read nor written.
    near_solid: the bit of `channels` that says that a stencil from the slot may meet a closed cell.
    """
    rough, low, high = Buffer.zeros(len(grid)), Buffer.zeros(len(grid)), grid.like(len(grid))
    count = len(grid) // (tiles.slots * TILE_VALUES)
    _advect_cells(
        tiles.view, grid.constant, count, channels, near_solid, room.constant, moves.back.constant,
        moves.ahead.constant, rough, low, high,
    )  # fmt: skip
    return low


@kernel
def _average_faces(tiles: TilesView, velocity: Floats, centred: Vecs) -> None:
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        beside = rows_beside(tiles.neighbours, row)
        for i in range(row * 8, row * 8 + 8):
            mean = qd.Vector.zero(qd.f32, 3)
            for axis in qd.static(range(3)):
                start = axis * tiles.slots * 512
                mean[axis] = 0.5 * (velocity[start + i] + velocity[start + in_row_beside(beside, i, axis, 1)])
            centred[i] = mean


@kernel
def _sample_faces(tiles: TilesView, velocity: Floats, at: Vecs, count: int, found: Vecs) -> None:
    in_runs_of(1024)
    for n in range(count):
        for axis in range(3):
            indices, weights = corners_at(tiles, at[n] - qd.select(qd.Vector([0, 1, 2]) == axis, 0.0, 0.5))
            found[n][axis] = gathered(velocity, axis * tiles.slots * 512, indices).dot(weights)


@kernel
def _trace(tiles: TilesView, centred: Vecs, scale: float, back: Vecs, ahead: Vecs) -> None:
    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        step = scale * centred[i]
        indices, weights = corners_near(tiles, i >> 9, within(i) - 0.5 * step)
        came = -scale * blended(centred, indices, weights)
        back[i], ahead[i] = came, came + 2 * step  # The path bends the same way in both directions.


@func
def _from_face(tiles: TilesView, moves: Static, i: int, axis: Static) -> Vec:
    return within(i) + 0.5 * (moves[i] + moves[index_beside(tiles.neighbours, i, axis, -1)])


@kernel
def _advect_faces(
    tiles: TilesView,
    old: Floats,
    opening: Vecs,
    back: Vecs,
    ahead: Vecs,
    slight: float,
    rough: Floats,
    low: Floats,
    high: Floats,
) -> None:
    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        for axis in qd.static(range(3)):
            start = axis * tiles.slots * 512
            value = old[start + i]
            least, most = value, value
            if opening[i][axis] > 0 and i >= 1024:
                indices, weights = corners_near(tiles, i >> 9, _from_face(tiles, back, i, axis))
                read = gathered(old, start, indices)
                value = read.dot(weights)
                least, most = value, value
                if qd.abs(value - old[start + i]) > slight:
                    least, most = read.min(), read.max()
            rough[start + i], low[start + i], high[start + i] = value, least, most
    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        for axis in qd.static(range(3)):
            start = axis * tiles.slots * 512
            if low[start + i] < high[start + i]:
                indices, weights = corners_near(tiles, i >> 9, _from_face(tiles, ahead, i, axis))
                error = old[start + i] - gathered(rough, start, indices).dot(weights)
                low[start + i] = qd.math.clamp(rough[start + i] + 0.5 * error, low[start + i], high[start + i])


@kernel
def _advect_cells(
    tiles: TilesView, old: Floats, count: int, channels: Ints, near_solid: int, room: Floats, back: Vecs, ahead: Vecs,
    rough: Floats, low: Floats, high: Floats,
) -> None:  # fmt: skip
    in_runs_of(512)
    for i in range(1024, tiles.slots * 512):
        wanted = channels[i >> 9]
        if room[i] > 0:
            indices, weights = corners_near(tiles, i >> 9, within(i) + back[i])
            whole = True
            if wanted & near_solid:
                opened = gathered(room, 0, indices)
                weights *= opened / qd.max(weights.dot(opened), 1e-6)
                whole = opened.min() > 0
            for channel in range(count):
                if wanted >> channel & 1:
                    start = channel * tiles.slots * 512
                    read = gathered(old, start, indices)
                    value = read.dot(weights)
                    rough[start + i] = value
                    low[start + i] = qd.select(whole, read.min(), value)
                    high[start + i] = qd.select(whole, read.max(), value)
    in_runs_of(512)
    for i in range(1024, tiles.slots * 512):
        wanted = channels[i >> 9]
        if room[i] > 0:
            indices, weights = corners_near(tiles, i >> 9, within(i) + ahead[i])
            trust = 0.5
            if wanted & near_solid:
                trust *= gathered(room, 0, indices).min()
            for channel in range(count):
                start = channel * tiles.slots * 512
                if wanted >> channel & 1:
                    error = old[start + i] - gathered(rough, start, indices).dot(weights)
                    value = qd.math.clamp(rough[start + i] + trust * error, low[start + i], high[start + i])
                    # A trace that never ends would keep every channel alive in every tile.
                    low[start + i] = qd.select(qd.abs(value) < 1e-6, 0.0, value)
