"""A staggered (MAC) velocity as three channels, each on the lower faces of the cells: sampling and adding to it."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Rows, Vecs, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.tiles import Tiles, TilesView, rows_beside
from vitriol.numerics.simd.rows import load_row, next_row, store_row
from vitriol.numerics.stencil import corners_at, gather_channel


def at_centres(tiles: Tiles, velocity: Buffer) -> Buffer:
    """Return the velocity at the cells' centres."""
    centred = velocity.like(len(velocity))
    _average_faces(tiles.view, velocity.constant, centred)
    return centred


def add_at_centres(tiles: Tiles, velocity: Buffer, change: Buffer) -> None:
    """Add to a velocity a change that is given at the cells' centres."""
    _add_to_faces(tiles.view, change.constant, velocity)


def add_uniform(velocity: Buffer, change: np.ndarray, result: Buffer) -> Buffer:
    """Add one vector to all of a velocity, the constant tiles included, into `result`, which may be the same."""
    _add_uniform(velocity.constant, len(velocity) // 24, *change.tolist(), result)
    return result


def velocity_at(tiles: Tiles, velocity: Buffer, cell: float, points: np.ndarray) -> np.ndarray:
    """Return the velocity at (n, 3) points, in metres."""
    return sample_faces(tiles, velocity, 1.0, Buffer(np.asarray(points / cell, np.float32))).host


def sample_faces(tiles: Tiles, velocity: Buffer, cell: float, points: Buffer) -> Buffer:
    """Return the same for kernels."""
    found = Buffer.empty((len(points), 3))
    _sample_faces(tiles.view, velocity.constant, points.constant, cell, len(points), found)
    return found


@simd_kernel
def _average_faces(tiles: TilesView, velocity: Rows, centred: Rows) -> None:
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        size, beside = tiles.slots * 512, rows_beside(tiles.neighbours, row)
        for axis in qd.static(range(3)):
            own = load_row(velocity, axis * size + row * 8)
            mean = 0.5 * (own + next_row(velocity, axis * size, own, beside, axis, 1))
            store_row(centred, axis * size + row * 8, mean)


@simd_kernel
def _add_to_faces(tiles: TilesView, change: Rows, velocity: Rows) -> None:
    in_runs_of(256)
    for row in range(128, tiles.slots * 64):
        size, beside = tiles.slots * 512, rows_beside(tiles.neighbours, row)
        for axis in qd.static(range(3)):
            own = load_row(change, axis * size + row * 8)
            total = 0.5 * (own + next_row(change, axis * size, own, beside, axis, -1))
            total += load_row(velocity, axis * size + row * 8)
            store_row(velocity, axis * size + row * 8, total)


@simd_kernel
def _add_uniform(velocity: Rows, rows: int, x: float, y: float, z: float, result: Rows) -> None:
    in_runs_of(1024)
    for row in range(rows):
        for axis, change in qd.static(((0, x), (1, y), (2, z))):
            store_row(result, (axis * rows + row) * 8, load_row(velocity, (axis * rows + row) * 8) + change)


@kernel
def _sample_faces(tiles: TilesView, velocity: Floats, at: Vecs, cell: float, count: int, found: Vecs) -> None:
    in_runs_of(1024)
    for n in range(count):
        for axis in range(3):
            indices, weights = corners_at(tiles, at[n] / cell - qd.select(qd.Vector([0, 1, 2]) == axis, 0.0, 0.5))
            found[n][axis] = gather_channel(velocity, axis * tiles.slots * 512, indices).dot(weights)
