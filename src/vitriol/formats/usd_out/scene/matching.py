"""Finding where on the user's polygons each face of a damaged mesh was at rest."""

import functools
from typing import Any, NamedTuple

import numpy as np

from vitriol.core.tracks import transformed
from vitriol.formats.model import Part
from vitriol.numerics.mesh_query import MeshQuery, areas, normals
from vitriol.numerics.polygons import triangulate

_INSET = 8  # In tolerances: how far behind itself a triangle is looked for, which parts two that lie back to back.


class Located(NamedTuple):
    """Faces of k corners on the source's triangles.

    triangle: the one at each face's centre. weights: (m, k, 3), of that triangle's corners, at each of the face's.
    on_surface: whether the whole face lies in that triangle.
    """

    triangle: np.ndarray
    weights: np.ndarray
    on_surface: np.ndarray


class PrimSurface:
    """A prim's `part` as triangles, where the 4×4 `transform` puts it at rest: in the world, in metres.

    corners: each triangle's, as places in the part's `indices`, counter-clockwise. polygon: the one that it is from.
    reversed: whether the part's own polygons are wound the other way.
    """

    def __init__(self, part: Part, holes: np.ndarray, transform: np.ndarray) -> None:
        self.part, self.points = part, transformed(transform, part.points)
        corners, polygon = triangulate(part.points, part.counts, part.indices)
        self.reversed = bool(part.clockwise != (np.linalg.det(transform[:3, :3]) < 0))
        shown = ~np.isin(polygon, holes)
        self.corners, self.polygon = corners[shown, :: -1 if self.reversed else 1], polygon[shown]
        self.faces = part.indices[self.corners]
        self.size = float(np.ptp(self.points, axis=0).max()) if len(self.points) else 0.0
        self._reach = float(np.abs(self.points).max(initial=0))

    def tolerance(self, rest: np.ndarray) -> float:
        """Return the metres by which rounding may have moved rest positions of this type."""
        return 1e-6 * self.size + 2 * float(np.finfo(rest.dtype).eps) * self._reach

    @functools.cached_property
    def areas(self) -> np.ndarray:
        return areas(self.points[self.faces])

    @functools.cached_property
    def perimeters(self) -> np.ndarray:
        triangles = self.points[self.faces]
        return np.linalg.norm(triangles - np.roll(triangles, 1, 1), axis=2).sum(1)

    @functools.cached_property
    def sites(self) -> np.ndarray:
        """A number for each point, which those at one place share."""
        return self._tree.query(self.points)[1]

    @functools.cached_property
    def is_doubled(self) -> np.ndarray:
        """Flags the points that another lies on, as along a seam that is not welded."""
        return np.bincount(self.sites)[self.sites] > 1

    def sites_at(self, rest: np.ndarray) -> np.ndarray:
        """Return the site of each rest position, or the number of points where it is at none."""
        nearest = self._tree.query(rest, distance_upper_bound=self.tolerance(rest))[1]
        return np.append(self.sites, len(self.points))[nearest]

    def copies(self, sites: np.ndarray) -> np.ndarray:
        """Return, for each triangle, which of some faces given as (m, 3) sites is the same one, or -1."""
        keys, (own, order) = self._keys(sites), self._own_keys
        by_key, found = np.argsort(keys), np.full(len(own), -1)
        if len(keys):
            nearest = by_key[np.searchsorted(keys[by_key], own).clip(max=len(keys) - 1)]
            found[order] = np.where(keys[nearest] == own, nearest, -1)
        return found

    def locate(self, faces: np.ndarray, tolerance: float, among: np.ndarray | None = None) -> Located:
        """Place faces that are given as (m, k, 3) rest positions, on any triangle or on one `among` some."""
        faces = faces.astype(np.float64)
        inset = _INSET * self.tolerance(np.zeros(0, np.float32))
        query = self._query if among is None else self._query_of(self.faces[among])
        triangle = query.closest(faces.mean(1) - inset * normals(faces[:, :3])).face
        triangle = triangle if among is None else among[triangle]
        weights = self.weights(triangle, faces)
        nearest = np.einsum("mkc,mcx->mkx", clipped(weights), self.points[self.faces[triangle]])
        return Located(triangle, weights, (np.linalg.norm(nearest - faces, axis=2) < 4 * _INSET * tolerance).all(1))

    def closest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the triangle nearest to each rest position, and the weights of its corners there."""
        found = self._query.closest(points.astype(np.float64))
        return found.face, clipped(self.weights(found.face, found.position[:, None]))[:, 0]

    def weights(self, triangle: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return the barycentric weights of (m, k, 3) points in the planes of m triangles."""
        a, b, c = self.points[self.faces[triangle].T]
        normal = np.cross(b - a, c - a)
        normal /= np.maximum(np.einsum("mx,mx->m", normal, normal), 1e-300)[:, None]
        found = (points - a[:, None]) @ np.stack([np.cross(c - a, normal), np.cross(normal, b - a)], 2)
        return np.concatenate([1 - found.sum(2, keepdims=True), found], 2)

    @functools.cached_property
    def _tree(self) -> Any:
        from scipy.spatial import cKDTree

        return cKDTree(self.points, balanced_tree=False)

    @functools.cached_property
    def _query(self) -> MeshQuery:
        return self._query_of(self.faces)

    def _query_of(self, faces: np.ndarray) -> MeshQuery:
        triangles = self.points[faces]
        inset = triangles - _INSET * self.tolerance(np.zeros(0, np.float32)) * normals(triangles)[:, None]
        return MeshQuery(inset.reshape(-1, 3), np.arange(3 * len(inset)).reshape(-1, 3))

    @functools.cached_property
    def _salts(self) -> np.ndarray:
        return np.random.default_rng(0).integers(2**64, size=(2, len(self.points) + 1), dtype=np.uint64)

    @functools.cached_property
    def _own_keys(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(keys := self._keys(self.sites[self.faces]))
        return keys[order], order

    def _keys(self, sites: np.ndarray) -> np.ndarray:
        """Return a hash of each triangle's directed edges, which does not depend on its first corner."""
        return (self._salts[0][sites] * self._salts[1][np.roll(sites, -1, 1)]).sum(1)


def clipped(weights: np.ndarray) -> np.ndarray:
    """Return barycentric weights moved into their triangle."""
    inside = np.maximum(weights, 0)
    return inside / inside.sum(-1, keepdims=True)
