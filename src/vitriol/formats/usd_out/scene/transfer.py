"""Carrying the user's primvars and subsets over to a damaged mesh."""

from dataclasses import replace

import numpy as np

from vitriol.formats.model import Part
from vitriol.formats.subdivision import next_corners
from vitriol.formats.usd_out.scene.polygons import PrimSubset, Primvar
from vitriol.formats.usd_out.scene.restoring import Restored
from vitriol.numerics.mesh_query import interpolated

_SEAM = 3.0  # Corners that differ this many times more than the triangle under them explains have a seam between them.


def carried(primvar: Primvar, source: Part, mesh: Restored) -> Primvar:
    """Return a primvar on the damaged mesh. What is original keeps its very value, and its index if it has one."""
    own = np.arange(len(primvar.values)) if primvar.indices is None else primvar.indices
    if primvar.interpolation == "uniform":
        return _with(primvar, primvar.values, own[mesh.polygons])
    first = len(source.indices)
    if primvar.interpolation == "faceVarying":
        rows = mesh.rows
        blended = _across_faces(primvar.values, own, mesh)
    else:
        own, rows, blends = own[source.indices], mesh.point_rows, mesh.blends
        blended = interpolated(primvar.values, own[blends.corners].reshape(-1, 3), blends.weights.reshape(-1, 3))
    is_new = rows >= first
    indices = np.where(is_new, len(primvar.values) + np.cumsum(is_new) - 1, own[rows.clip(max=first - 1)])
    if primvar.interpolation != "faceVarying":
        is_original = mesh.origins >= 0
        by_point = np.arange(len(primvar.values)) if primvar.indices is None else primvar.indices
        indices[is_original] = by_point[mesh.origins[is_original]]
    return _with(primvar, np.concatenate([primvar.values, blended[rows[is_new] - first]]), indices)


def with_normals(primvar: Primvar, mesh: Restored, normals: np.ndarray, moved: np.ndarray) -> Primvar:
    """Return carried normals with the damaged mesh's own on its new faces, and at its points that have `moved`."""
    stale = np.repeat(mesh.is_new, mesh.counts) | moved[mesh.corner_points]
    if primvar.interpolation == "faceVarying":
        rows = np.flatnonzero(stale)
        fresh = normals[mesh.corner_points[rows]]
    elif primvar.interpolation == "uniform":
        starts = np.cumsum(mesh.counts) - mesh.counts
        rows = np.flatnonzero(stale[starts])
        fresh = normals[mesh.corner_points[starts[rows]]]
    else:
        rows = np.flatnonzero(np.bincount(mesh.indices[~stale], minlength=len(mesh.points)) == 0)
        fresh = normals[mesh.points[rows]]
    indices = np.arange(len(primvar.values)) if primvar.indices is None else primvar.indices.copy()
    indices[rows] = len(primvar.values) + np.arange(len(rows))
    return _with(primvar, np.concatenate([primvar.values, fresh.astype(primvar.values.dtype)]), indices)


def carried_subset(subset: PrimSubset, source: Part, mesh: Restored) -> PrimSubset:
    """Return a subset of faces, points or edges on the damaged mesh. A new face joins the polygon nearest to it."""
    if subset.element_type == "face":
        return replace(subset, indices=np.flatnonzero(np.isin(mesh.polygons, subset.indices)))
    if subset.element_type != "edge":
        return replace(subset, indices=np.flatnonzero(np.isin(mesh.origins, subset.indices)))
    edges = np.sort(np.stack([mesh.indices, mesh.indices[next_corners(mesh.counts)]], 1))
    key, given = [len(source.points) + 1, 1], subset.indices[: len(subset.indices) // 2 * 2].reshape(-1, 2)
    kept = edges[np.isin(np.sort(mesh.origins[edges]) @ key, np.sort(given) @ key)]
    return replace(subset, indices=np.unique(kept, axis=0).ravel())


def _with(primvar: Primvar, values: np.ndarray, indices: np.ndarray) -> Primvar:
    if primvar.indices is None:
        return replace(primvar, values=values[indices])
    return replace(primvar, values=values, indices=indices)


def _across_faces(values: np.ndarray, own: np.ndarray, mesh: Restored) -> np.ndarray:
    """Return face-varying values for the blended rows, such that no face straddles a seam."""
    blends = mesh.blends
    flat = interpolated(values, own[blends.face_corners].reshape(-1, 3), blends.face_weights.reshape(-1, 3))
    if values.dtype.kind != "f" or not len(flat):
        return flat
    nearest = interpolated(values, own[blends.corners].reshape(-1, 3), blends.weights.reshape(-1, 3))
    by_face, by_point = (each.reshape(*blends.corners.shape[:2], -1).astype(np.float64) for each in (flat, nearest))
    centre = by_face.mean(1, keepdims=True)
    agrees = np.abs(by_point - centre).max(2) <= _SEAM * np.abs(by_face - centre).max((1, 2))[:, None]
    flat[agrees.ravel()] = nearest[agrees.ravel()]
    return flat
