"""Making a large mesh cheaper to work on. A box is given as its lowest and highest corner."""

import numpy as np

from vitriol.core.maths import sums_at, unit
from vitriol.numerics.mesh_query import area_vectors

_UPRIGHT = np.cos(np.radians(30))
_CLUSTERS = 12  # Along each side of the box.


def clustered(points: np.ndarray, faces: np.ndarray, size: float) -> tuple[np.ndarray, ...]:
    """Merge the points in each cube of some `size`, and return the points, the triangles left, and which they were.

    Last come flags for the triangles that merging has tilted out of the surface.
    Points that face different ways stay apart, which keeps edges and thin walls. A closed surface stays closed.
    """
    a, b, c = (points.take(corner, 0) for corner in faces.T)
    facing = np.cross(b - a, c - a)
    normals = np.array([sum(np.bincount(corner, each, len(points)) for corner in faces.T) for each in facing.T])
    keys = 2 * (axis := np.abs(normals).argmax(0)) + (normals[axis, np.arange(len(points))] > 0)
    for column in np.floor(points / size).astype(np.int64).T:
        keys = keys * (np.ptp(column) + 1) + column - column.min()
    cluster = np.unique(keys, return_inverse=True)[1]
    merged, counts = cluster[faces], np.bincount(cluster)
    kept = np.flatnonzero((merged != merged[:, [1, 2, 0]]).all(1))
    points, faces = sums_at(cluster, points) / counts[:, None], merged[kept]
    outward = unit(sums_at(cluster, normals.T))[faces].sum(1)
    tilted = np.einsum("fx,fx->f", unit(outward), unit(area_vectors(points[faces]))) < _UPRIGHT
    return points, faces, kept, tilted


def stand_in(points: np.ndarray, faces: np.ndarray, near: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return more points, and a few triangles that close the faces `near` a box as the others did.

    Far points are merged on a coarse lattice, each staying on its own side of every plane of the box. So no far face
    enters the box, and the surface winds round each place in it as often as before.
    """
    size, side = np.ptp(box, axis=0) / _CLUSTERS, _CLUSTERS + 2
    cluster = np.zeros(len(points), np.int64)
    for column, low, high, step in zip(points.T, *box, size, strict=True):
        within = np.clip((column - low) / step, 0, _CLUSTERS - 1).astype(np.int64)
        cluster = cluster * side + within + 1 - (column < low) + (column > high)
    target = cluster + len(points)
    target[faces[near]] = faces[near]
    a, b, c = (target[corner] for corner in faces.T)
    kept = (a != b) & (b != c) & (c != a) & ~near
    centres = box[0] + (np.argwhere(np.ones((side,) * 3)) - 0.5) * size
    return np.concatenate([points, centres]), np.column_stack([a[kept], b[kept], c[kept]])
