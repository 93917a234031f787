"""Shading normals for meshes that come without them."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vecs, func, in_runs_of, kernel, qd
from vitriol.numerics.simd.lanes import unsigned
from vitriol.numerics.simd.vectors import unit


def corner_normals(points: Buffer, faces: np.ndarray) -> Buffer:
    """Return a normal for each corner of each face, smooth except across edges sharper than 45 degrees."""
    corners = faces.ravel()
    keys = corners.astype(np.int64) << 32 | np.arange(len(corners))
    keys.sort()
    starts = np.zeros(len(points) + 1, np.int32)
    np.cumsum(np.bincount(corners, minlength=len(points)), out=starts[1:])
    facing, angles, normals = Buffer.empty((len(faces), 3)), Buffer.empty(len(corners)), Buffer.empty((len(corners), 3))
    _blend(points.constant, len(points), corners, *faces.shape, keys.astype(np.int32), starts, facing, angles, normals)
    return normals


@func
def _is_miswound(corners: Static, sides: int, by_point: Static, first: int, end: int) -> int:
    """Return 1 if two of the faces at a point run the same way along an edge, so that one is wound backward."""
    found = 0
    for n in range(first, end):
        for m in range(first, n):
            one, other = by_point[n], by_point[m]
            for step in qd.static((1, -1)):
                far = corners[one - one % sides + (one + step) % sides]
                if far != corners[one] and far == corners[other - other % sides + (other + step) % sides]:
                    found = 1
    return found


@func
def _face_of(corner: int, sides: int) -> int:
    return qd.select(sides == 4, corner >> 2, unsigned(corner) // 3)


@kernel
def _blend(
    points: Vecs, point_count: int, corners: Ints, count: int, sides: int, by_point: Ints, starts: Ints, facing: Vecs,
    angles: Floats, normals: Vecs,
) -> None:  # fmt: skip
    in_runs_of(512)
    for face in range(count):
        first, last = face * sides, face * sides + sides - 1
        across = points[corners[first + 2]] - points[corners[first]]
        facing[face] = unit(across.cross(points[corners[last]] - points[corners[first + 1]]))
        arriving = unit(points[corners[first]] - points[corners[last]])
        for corner in range(first, last + 1):
            leaving = unit(points[corners[qd.select(corner == last, first, corner + 1)]] - points[corners[corner]])
            # Weighting by angle makes the result independent of how a polygon was cut into triangles.
            chord = (arriving + leaving).norm()
            angles[corner] = chord * (1.0 + 0.04 * chord**2 + 0.008 * chord**4)
            arriving = leaving
    in_runs_of(512)
    for point in range(point_count):
        first, end, total, least = starts[point], starts[point + 1], qd.Vector([0.0, 0.0, 0.0]), 1.0
        for n in range(first, end):
            total += facing[_face_of(by_point[n], sides)] * angles[by_point[n]]
        mean, miswound = unit(total), -1
        for n in range(first, end):
            normals[by_point[n]], least = mean, qd.min(least, facing[_face_of(by_point[n], sides)].dot(mean))
        for n in range(first, qd.select(least > 0.925, 0, end)):  # Above that, no two can be 45 degrees apart.
            own = facing[_face_of(by_point[n], sides)]
            total = 1e-6 * own
            for m in range(first, end):
                normal = facing[_face_of(by_point[m], sides)]
                agreement = normal.dot(own)
                # A neighbour that faces the other way is either wound backward or beyond a knife's edge.
                if agreement < -0.7 and miswound < 0:
                    miswound = _is_miswound(corners, sides, by_point, first, end)
                sign = qd.select(agreement > 0.7, 1.0, qd.select(agreement < -0.7, -float(miswound), 0.0))
                total += normal * (sign * angles[by_point[m]])
            normals[by_point[n]] = unit(total)
