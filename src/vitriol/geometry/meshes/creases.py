"""Curvature that ignores creases, and the points that a mesh needs to carry its normals across them."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, IVecs, Vecs, in_order, in_runs_of, kernel, qd
from vitriol.geometry.meshes.topology import next_corners
from vitriol.numerics.regions import label_regions


def point_sums(faces: np.ndarray, values: Buffer, count: int) -> Buffer:
    """Return for each of `count` points the sum of the rows of three `values` of the triangles round it."""
    sums = Buffer.zeros((count, 3))
    _sum_at_points(np.ascontiguousarray(faces, np.int32), values.constant, len(faces), sums)
    return sums


def facings(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return the sum round each point of its triangles' normals times twice their areas, in float32."""
    vectors = Buffer.empty((len(faces), 3))
    _face(np.ascontiguousarray(points, np.float32), np.ascontiguousarray(faces, np.int32), len(faces), vectors)
    return point_sums(faces, vectors, len(points)).read()


def smooth_curvature(points: np.ndarray, faces: np.ndarray, normals: np.ndarray, rings: int) -> np.ndarray:
    """Return the mean curvature at the points of triangles with (m, 3, 3) corner normals, over some rings of faces.

    A crease adds nothing, so it is not smeared along the long faces beside it.
    """
    faces, shares = np.ascontiguousarray(faces, np.int32), Buffer.empty((len(faces), 3))
    at, turned = (np.ascontiguousarray(each, np.float32).reshape(-1, 3) for each in (points, normals))
    _turn(at, faces, turned, len(faces), shares)
    for _ in range(rings - 1):
        _sum_at_faces(faces, point_sums(faces, shares, len(points)).constant, len(faces), shares)
    total, size, _ = point_sums(faces, shares, len(points)).read().T
    return total / np.maximum(size, np.float32(1e-30))


def split_points(faces: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split each point among the fans of its corners that have equal (m, 3) `keys`.

    Return the triangles, one corner for each of their points, and the triangles of no area that close the gaps.
    """
    count, keys = int(faces.max(initial=-1)) + 1, np.ascontiguousarray(keys, np.float32).ravel()
    at, last = np.ascontiguousarray(faces, np.int32).ravel(), np.full(count, -1, np.int32)
    torn, states = np.zeros(count, np.int32), np.empty(len(at), np.int32)
    _tear(at, keys, len(faces), last, torn, states)
    beside = np.flatnonzero(states != 0)
    corners, (one, other) = beside[states[beside] > 1], _twins(at, beside)
    starts, ends = np.concatenate([one, other]), next_corners(np.concatenate([other, one]))
    is_joined = (states[starts] > 1) & (np.abs(keys[starts] - keys[ends]) <= 1e-6)
    states[corners] = np.arange(len(corners))
    fan = label_regions(np.column_stack([states[starts[is_joined]], states[ends[is_joined]]]), len(corners))
    is_whole, fans = (last >= 0) & (torn == 0), np.zeros(fan.max(initial=-1) + 1, np.int32)
    fans[fan] = corners
    labels, example = (np.cumsum(is_whole, dtype=np.int32) - 1).take(at), np.concatenate([last[is_whole], fans])
    labels[corners] = len(example) - len(fans) + fan

    # A strip runs along each parted edge, and a fan closes the place where three or more strips end.
    a, b, c, d = labels[one], labels[next_corners(one)], labels[other], labels[next_corners(other)]
    first, second = (labels[last[at[each]]] for each in (one, other))
    x, y, z = (np.concatenate(each) for each in ((b, b, first, second), (a, d, d, b), (d, c, a, c)))
    proper = np.flatnonzero((x != y) & (y != z) & (z != x))
    return labels.reshape(-1, 3), example, np.column_stack([x[proper], y[proper], z[proper]])


def _twins(at: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair those of some corners whose leaving edges are each other's reverse."""
    start, end = at[corners].astype(np.int64), at[next_corners(corners)].astype(np.int64)
    keys = (np.minimum(start, end) << 31 | np.maximum(start, end)) << 1 | (start > end)
    order = np.argsort(keys)
    if not np.diff(keys[order]).all():  # Only then does the slower, stable sort matter.
        order = np.argsort(keys, kind="stable")
    first = np.flatnonzero((keys[order[:-1]] ^ 1) == keys[order[1:]])
    return corners[order[first]], corners[order[first + 1]]


@kernel
def _face(points: Vecs, faces: IVecs, count: int, vectors: Vecs) -> None:
    in_runs_of(4096)
    for n in range(count):
        a, b, c = [points[faces[n][k]] for k in qd.static(range(3))]
        vectors[n] = (b - a).cross(c - a)


@kernel
def _turn(points: Vecs, faces: IVecs, normals: Vecs, count: int, shares: Vecs) -> None:
    """Give each triangle its curvature times its size, and its size."""
    in_runs_of(4096)
    for n in range(count):
        a, b, c = [points[faces[n][k]] for k in qd.static(range(3))]
        facing, first = (b - a).cross(c - a), normals[3 * n]
        turning = (a - c).cross(normals[3 * n + 1] - first) + (b - a).cross(normals[3 * n + 2] - first)
        along = (facing / qd.max(qd.abs(facing).max(), 1e-30)).normalized(1e-20)
        shares[n] = qd.Vector([0.5 * along.dot(turning), along.dot(facing), 0.0])


@kernel
def _sum_at_points(faces: IVecs, values: Vecs, count: int, sums: Vecs) -> None:
    in_order()
    for n in range(count):
        for k in qd.static(range(3)):
            qd.atomic_add(sums[faces[n][k]], values[n])


@kernel
def _sum_at_faces(faces: IVecs, values: Vecs, count: int, sums: Vecs) -> None:
    in_runs_of(4096)
    for n in range(count):
        sums[n] = values[faces[n][0]] + values[faces[n][1]] + values[faces[n][2]]


@kernel
def _tear(at: Ints, keys: Floats, count: int, last: Ints, torn: Ints, states: Ints) -> None:
    """Find each point's last corner, and flag it if another's key differs.

    A corner's state has 2 if its point is torn, and 1 if the next corner's is.
    """
    in_order()
    for corner in range(3 * count):
        qd.atomic_max(last[at[corner]], corner)
    in_runs_of(16384)
    for corner in range(3 * count):
        if qd.abs(keys[corner] - keys[last[at[corner]]]) > 1e-6:
            torn[at[corner]] = 1
    in_runs_of(8192)
    for face in range(count):
        for k in qd.static(range(3)):
            states[3 * face + k] = 2 * torn[at[3 * face + k]] + torn[at[3 * face + (k + 1) % 3]]
