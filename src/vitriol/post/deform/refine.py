"""Splitting a mesh's long edges, so that it can bend."""

import dataclasses

import numpy as np

from vitriol.core.compute.memory import check_memory
from vitriol.core.errors import check_positive
from vitriol.core.mesh import Mesh
from vitriol.geometry.meshes.scatter import triangle_areas

_TURNS = np.array([[0, 1, 2], [1, 2, 0], [2, 0, 1]])


def refined(mesh: Mesh, edge: float) -> Mesh:
    """Subdivide: return the same surface as triangles with no edge over `edge` metres, or the mesh if it has none.

    Its points come first, in their order. UVs and attributes are interpolated; whole numbers are copied from one end.
    """
    check_positive("refined's edge", edge)
    if not len(mesh.faces) or edge_lengths(mesh).max() <= edge:
        return mesh
    mesh = mesh.triangulated()
    faces = 8 * triangle_areas(mesh).sum() / edge**2 + edge_lengths(mesh).sum() / edge
    check_memory(f"Refining a mesh to edges of {edge:g} m", 400 * faces, "Make refined's edge longer.")
    # Whether an edge is split depends on its length alone, so both sides of a seam agree. Taking the longest first
    # keeps the triangles well shaped.
    while (longest := (lengths := edge_lengths(mesh)).max()) > edge:
        mesh = split_edges(mesh, np.where(lengths > max(edge, 0.72 * longest), lengths, 0))
    return mesh


def edge_lengths(mesh: Mesh) -> np.ndarray:
    """Return the length in the world of the edge that leaves each corner of each face."""
    corners = mesh.world_points.take(mesh.faces, 0)
    edges = corners.take(np.roll(np.arange(mesh.faces.shape[1]), -1), 1) - corners
    return np.sqrt(np.einsum("fcx,fcx->fc", edges, edges))


def split_edges(mesh: Mesh, lengths: np.ndarray) -> Mesh:
    """Halve the edges whose length is given as above zero."""
    faces, uv, count = mesh.faces, mesh.uv, len(mesh.points)
    start, end = faces[lengths > 0].astype(np.int64), np.roll(faces, -1, 1)[lengths > 0]
    keys, which = np.unique(np.minimum(start, end) * count + np.maximum(start, end), return_inverse=True)
    middles = np.zeros_like(faces)
    middles[lengths > 0] = count + which
    while (cut := lengths[:, 0] + lengths[:, 1] + lengths[:, 2] > 0).any():
        # Each face is turned so that its longest edge leaves its first corner.
        rows = np.flatnonzero(cut)
        turned = 3 * rows[:, None] + _TURNS.take(lengths.take(rows, 0).argmax(1), 0)
        faces = _halves(faces, cut, faces.take(turned), middles.take(turned[:, 0]))
        if uv is not None:
            corners = uv.reshape(-1, uv.shape[2]).take(turned, 0)
            uv = _halves(uv, cut, corners, corners[:, :2].mean(1))
        lengths, middles = (
            np.concatenate([old.compress(~cut, 0), (own := old.take(turned)) * [0, 0, 1], own * [0, 1, 0]])
            for old in (lengths, middles)
        )
    ends = np.divmod(keys, count)
    attributes = {name: _extended(np.asarray(values), *ends) for name, values in mesh.attributes.items()}
    if "normal" in attributes:
        new = attributes["normal"][count:]
        new[:] = new / np.maximum(np.linalg.norm(new, axis=1, keepdims=True), 1e-20)
    return dataclasses.replace(mesh, points=_extended(mesh.points, *ends), faces=faces, uv=uv, attributes=attributes)


def _halves(corners: np.ndarray, cut: np.ndarray, turned: np.ndarray, middle: np.ndarray) -> np.ndarray:
    first, second = turned.copy(), turned.copy()
    first[:, 1] = second[:, 0] = middle
    return np.concatenate([corners.compress(~cut, 0), first, second])


def _extended(values: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    first = values.take(start, 0)
    return np.concatenate([values, (first + values.take(end, 0)) / 2 if values.dtype.kind == "f" else first])
