"""The connected pieces of a mesh, and keeping some of them."""

import dataclasses

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, Static, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.mesh import Mesh


def label_islands(faces: np.ndarray, point_count: int) -> np.ndarray:
    """Number the connected pieces from 0, in the order of their first points, and return each point's number."""
    parents = Buffer(np.arange(point_count, dtype=np.int32))
    corners = Buffer(np.asarray(faces, np.int32).ravel())
    joined = np.ones(1, np.int32)
    while joined[0]:
        joined[0] = 0
        _join(corners.constant, len(faces), faces.shape[1], parents, point_count, joined)
    roots = parents.read()
    return (np.cumsum(roots == np.arange(point_count), dtype=np.int32) - 1)[roots]


def island_volumes(mesh: Mesh, island: np.ndarray) -> np.ndarray:
    """Return the volume, in m³, of each closed piece that `label_islands` numbered. A hollow's is negative."""
    if not len(island):
        return np.zeros(0)
    # Measuring from one of a piece's own points keeps a crumb far from the origin accurate.
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(island), prepend=-1))
    local = np.ascontiguousarray(mesh.points - mesh.points[firsts].take(island, 0), np.float32)
    cones = np.empty(len(mesh.faces), np.float32)
    _cone_volumes(local, mesh.faces.ravel(), len(cones), mesh.faces.shape[1], cones)
    return np.bincount(island[mesh.faces[:, 0]], cones, len(firsts)) * abs(np.linalg.det(mesh.transform[:3, :3]))


def keep_points(mesh: Mesh, kept: np.ndarray) -> Mesh:
    """Return the mesh with only the points that the boolean array marks, which must be whole pieces."""
    if kept.all():
        return mesh
    faces = kept[mesh.faces[:, 0]]
    return dataclasses.replace(
        mesh,
        points=mesh.points.compress(kept, 0),
        faces=(np.cumsum(kept, dtype=np.int32) - 1)[mesh.faces.compress(faces, 0)],
        uv=None if mesh.uv is None else mesh.uv.compress(faces, 0),
        attributes={name: values.compress(kept, 0) for name, values in mesh.attributes.items()},
    )


@func
def _root(parents: Static, point: int) -> int:
    root = point
    while parents[root] != root:
        above = parents[parents[root]]
        parents[root] = above
        root = above
    return root


@kernel
def _join(corners: Ints, face_count: int, sides: int, parents: Ints, point_count: int, joined: Ints) -> None:
    """Run one round of union-find.

    Threads may undo each other's links, which the next round makes again. A parent is never above its child, so
    once a round has nothing to join every root is the first point of its piece, whatever the order was.
    """
    in_runs_of(4096)
    for face in range(face_count):
        first = _root(parents, corners[face * sides])
        for n in range(1, sides):
            other = _root(parents, corners[face * sides + n])
            if other != first:
                parents[qd.max(first, other)] = qd.min(first, other)
                first = qd.min(first, other)
                joined[0] = 1
    in_runs_of(4096)
    for point in range(point_count):
        root = point
        while parents[root] != root:
            root = parents[root]
        parents[point] = root


@kernel
def _cone_volumes(points: Vecs, corners: Ints, face_count: int, sides: int, volumes: Floats) -> None:
    in_runs_of(4096)
    for face in range(face_count):
        first, volume = face * sides, 0.0
        for n in range(first + 1, first + sides - 1):
            volume += points[corners[first]].dot(points[corners[n]].cross(points[corners[n + 1]]))
        volumes[face] = volume / 6
