"""The zero level of a field with one point to a cube (Gibson 1998), for use as a cutter.

It has a third of the faces that `contour` gives, and a boolean costs by the face. It is closed and oriented, but four
faces may share an edge, which a boolean mends and a delivered mesh could not have.
"""

import numpy as np

from vitriol.core.field import Field
from vitriol.core.tiles import TILE, TILE_VALUES, WITHIN, Slot, Tiles

_MARGIN = 0.02  # The share of an edge that a crossing keeps from its ends, so that no two points coincide.


def surface_net(field: Field) -> tuple[np.ndarray, np.ndarray]:
    """Return points, in metres from the field's origin, and the triangles round its samples that are below zero."""
    rows, steps = field.buffer.read().reshape(-1, TILE, TILE, TILE), np.eye(3, dtype=np.int64)
    holding = field.tiles.coords[rows[Slot.FIRST :].reshape(-1, TILE_VALUES).min(1) < 0]
    holding = np.concatenate([holding, field.tiles.inside])
    if not len(holding):
        return np.zeros((0, 3)), np.zeros((0, 3), np.int32)
    coords = Tiles(np.concatenate([holding, *(holding - step for step in steps)])).coords.astype(np.int64)
    own, cubes, crossings = rows[field.tiles.find(coords)], [], []
    for axis, step in enumerate(steps):
        beyond = rows.take([0], axis + 1)[field.tiles.find(coords + step)]
        ahead = np.concatenate([own.take(range(1, TILE), axis + 1), beyond], axis + 1)
        crossed = np.flatnonzero((own < 0) != (ahead < 0))
        near, far = own.ravel()[crossed], ahead.ravel()[crossed]
        start = coords[crossed // TILE_VALUES] * TILE + WITHIN[crossed % TILE_VALUES]
        crossings.append(start + np.clip(near / (near - far), _MARGIN, 1 - _MARGIN)[:, None].astype(float) * step)
        left, down = steps[(axis + 1) % 3], steps[(axis + 2) % 3]
        around = np.array([0 * step, left, left + down, down])
        cubes.append(start[:, None] - np.stack([around[[0, 3, 2, 1]], around])[(near < 0).astype(int)])
    low = coords.min(0) * TILE - 1
    size = (coords.max(0) + 1) * TILE - low
    _, which = np.unique((np.concatenate(cubes) - low) @ [size[1] * size[2], size[2], 1], return_inverse=True)
    quads, uses = which.reshape(-1, 4).astype(np.int32), np.bincount(which.ravel())
    points = np.stack([np.bincount(quads.ravel(), x.repeat(4)) / uses for x in np.concatenate(crossings).T], 1)
    first, second = (np.square(points.take(quads[:, n], 0) - points.take(quads[:, n + 2], 0)).sum(1) for n in (0, 1))
    faces = np.where((first <= second)[:, None], quads[:, [0, 1, 2, 0, 2, 3]], quads[:, [1, 2, 3, 1, 3, 0]])
    return points * field.cell, faces.reshape(-1, 3)
