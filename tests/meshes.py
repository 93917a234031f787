"""Checks of a mesh's topology that share no code with the mesher, and ways to spoil a mesh."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from vitriol.core.mesh import Mesh


def joined(*meshes):
    starts = np.cumsum([0] + [len(mesh.points) for mesh in meshes])
    faces = [mesh.triangulated().faces + start for mesh, start in zip(meshes, starts, strict=False)]
    return Mesh(np.concatenate([mesh.world_points for mesh in meshes]), np.concatenate(faces))


def soup(mesh, jitter=0.0):
    corners = mesh.points[mesh.triangulated().faces].reshape(-1, 3)
    corners = corners + np.random.default_rng(1).uniform(-jitter, jitter, corners.shape)
    return Mesh(corners, np.arange(len(corners)).reshape(-1, 3))


def flipped(mesh, share=1.0):
    flip = np.random.default_rng(2).random(len(mesh.faces)) < share
    return Mesh(mesh.points, np.where(flip[:, None], mesh.faces[:, ::-1], mesh.faces))


def _components(a, b, count):
    return connected_components(coo_matrix((np.ones(len(a)), (a, b)), (count, count)), directed=False)


def pieces(mesh):
    """Return how many connected pieces a mesh has."""
    return _components(mesh.faces.ravel(), np.roll(mesh.faces, -1, 1).ravel(), len(mesh.points))[0]


def assert_closed_manifold(mesh):
    """Check that each edge is used once each way, and that the faces round each point make one fan."""
    count = len(mesh.points)
    assert len(mesh.faces)
    assert (np.diff(np.sort(mesh.faces, 1), axis=1) > 0).all(), "a face repeats a point"
    start, end = mesh.faces.ravel().astype(np.int64), np.roll(mesh.faces, -1, 1).ravel().astype(np.int64)
    forward, backward = start * count + end, end * count + start
    order = np.argsort(forward)
    assert (np.diff(forward[order]) > 0).all(), "an edge is used twice in one direction"
    assert np.array_equal(forward[order], np.sort(backward)), "an edge has a face on one side only"
    corners = np.arange(len(start))
    twin = order[np.searchsorted(forward[order], backward)]
    following = np.roll(corners.reshape(mesh.faces.shape), -1, 1).ravel()
    assert _components(corners, following[twin], len(corners))[0] == count, "a point is unused or joins two fans"


def write_obj(path, mesh):
    lines = [f"v {x} {y} {z}" for x, y, z in mesh.points] + [f"f {a} {b} {c}" for a, b, c in mesh.faces + 1]
    path.write_text("\n".join(lines) + "\n")
    return path
