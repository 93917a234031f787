"""Curvature that ignores creases, and the points that a mesh needs to carry its normals across them."""

import numpy as np

from vitriol.core.maths import unit
from vitriol.geometry.meshes.topology import next_corners
from vitriol.numerics.regions import label_regions


def smooth_curvature(points: np.ndarray, faces: np.ndarray, normals: np.ndarray, rings: int) -> np.ndarray:
    """Return the mean curvature at the points of triangles with (m, 3, 3) corner normals, over some rings of faces.

    A crease adds nothing, so it is not smeared along the long faces beside it.
    """
    a, b, c = (points.take(column, 0) for column in faces.T)
    facing = np.cross(b - a, c - a)
    turning = np.cross(a - c, normals[:, 1] - normals[:, 0]) + np.cross(b - a, normals[:, 2] - normals[:, 0])
    along = unit(facing)
    shares = [np.einsum("fx,fx->f", along, each) for each in (turning / 2, facing)]
    for _ in range(rings):
        total, size = (np.bincount(faces.ravel(), each.repeat(3), len(points)) for each in shares)
        shares = [each[faces[:, 0]] + each[faces[:, 1]] + each[faces[:, 2]] for each in (total, size)]
    return (total / np.maximum(size, 1e-30)).astype(np.float32)


def split_points(faces: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split each point among the fans of its corners that have equal (m, 3) `keys`.

    Return the triangles, one corner for each of their points, and the triangles of no area that close the gaps.
    """
    at, keys, count = faces.ravel(), keys.ravel(), int(faces.max(initial=-1)) + 1
    some, torn = np.zeros(count), np.zeros(count, bool)
    some[at] = keys
    torn[at[np.abs(keys - some[at]) > 1e-6]] = True
    loose = torn[faces]
    one, other = _twins(at, np.flatnonzero(loose | loose[:, [1, 2, 0]]))
    corners = np.flatnonzero(loose)
    pairs = np.stack([np.concatenate([one, other]), next_corners(np.concatenate([other, one]))], 1)
    pairs = pairs[torn[at[pairs[:, 0]]]]
    joined = pairs[np.abs(keys[pairs[:, 0]] - keys[pairs[:, 1]]) <= 1e-6]
    labels = at.astype(np.int64)
    labels[corners] = count + label_regions(np.searchsorted(corners, joined).astype(np.int32), len(corners))
    example = np.full(count + len(corners), -1)
    example[labels] = np.arange(len(labels))
    labels, example = (np.cumsum(example >= 0) - 1)[labels], example[example >= 0]

    # A strip runs along each parted edge, and a fan closes the place where three or more strips end.
    a, b, c, d = labels[one], labels[next_corners(one)], labels[other], labels[next_corners(other)]
    hub = np.zeros(count, np.int64)
    hub[at[example]] = np.arange(len(example))
    seams = [(b, a, d), (b, d, c), (hub[at[one]], d, a), (hub[at[other]], b, c)]
    seam = np.concatenate([np.stack(each, 1) for each in seams])
    return labels.reshape(-1, 3), example, seam[(seam != seam[:, [1, 2, 0]]).all(1)]


def _twins(at: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair those of some corners whose leaving edges are each other's reverse."""
    start, end = at[corners].astype(np.int64), at[next_corners(corners)].astype(np.int64)
    keys = (np.minimum(start, end) << 31 | np.maximum(start, end)) << 1 | (start > end)
    order = np.argsort(keys, kind="stable")
    first = np.flatnonzero((keys[order[:-1]] ^ 1) == keys[order[1:]])
    return corners[order[first]], corners[order[first + 1]]
