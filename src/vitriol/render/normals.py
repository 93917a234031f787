"""Shading normals for meshes that come without them."""

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.render.heap import unit


def corner_normals(points: Buffer, faces: np.ndarray) -> Buffer:
    """Return a normal for each corner of each face, smooth except across edges sharper than 45 degrees."""
    corners = faces.ravel()
    keys = corners.astype(np.int64) << 32 | np.arange(len(corners))
    keys.sort()
    starts = np.zeros(len(points) + 1, np.int32)
    np.cumsum(np.bincount(corners, minlength=len(points)), out=starts[1:])
    facing, angles, normals = Buffer.empty((len(faces), 3)), Buffer.empty(len(corners)), Buffer.empty((len(corners), 3))
    _blend(points.constant, corners, *faces.shape, keys.astype(np.int32), starts, facing, angles, normals)
    return normals


@kernel
def _blend(
    points: Vecs,
    corners: Ints,
    count: int,
    sides: int,
    by_point: Ints,
    starts: Ints,
    facing: Vecs,
    angles: Floats,
    normals: Vecs,
) -> None:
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
    for face in range(count):
        own = facing[face]
        for corner in range(face * sides, face * sides + sides):
            total = 1e-6 * own
            for n in range(starts[corners[corner]], starts[corners[corner] + 1]):
                other = by_point[n]
                normal = facing[qd.select(sides == 4, other >> 2, other // 3)]
                agreement = normal.dot(own)
                if qd.abs(agreement) > 0.7:  # A neighbour that faces the other way was wound the other way.
                    total += normal * qd.select(agreement > 0, angles[other], -angles[other])
            normals[corner] = unit(total)
