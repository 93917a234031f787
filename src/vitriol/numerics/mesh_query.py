"""Queries on triangles, through libigl's BVHs: closest points, inside tests and ray casts."""

import functools
from typing import Any, NamedTuple

import numpy as np


class ClosestPoints(NamedTuple):
    """For each of some points: its squared distance from a mesh, the closest face, and the closest point on that."""

    squares: np.ndarray
    face: np.ndarray
    position: np.ndarray


class MeshQuery:
    """Triangles as points and faces, or as (m, 3, 3) corners alone. Closed parts may overlap; a cavity faces inward."""

    def __init__(self, points: np.ndarray, faces: np.ndarray | None = None) -> None:
        self._centre = np.zeros(3)
        if faces is None:  # The winding number is found in float32, which is finest about zero.
            self.triangles, self._centre = points, points.mean((0, 1))
            faces = np.arange(3 * len(points)).reshape(-1, 3)
        self._points, self._faces = self._local(points.reshape(-1, 3)), np.ascontiguousarray(faces, np.int64)

    def closest(self, points: np.ndarray) -> ClosestPoints:
        """Return the closest point of the surface to each of (n, 3) points."""
        if not len(points):
            return ClosestPoints(np.zeros(0), np.zeros(0, np.int64), np.zeros((0, 3)))
        squares, face, position = self._tree.squared_distance(self._points, self._faces, self._local(points))
        return ClosestPoints(squares, face, position + self._centre)

    def barycentric(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n, 3) corners and weights of each closest point. A face with no area has equal weights."""
        _, face, position = self.closest(points)
        weights = opposite_areas(self._points[self._faces[face]], self._local(position)) + 1e-300
        return self._faces[face], weights / weights.sum(1, keepdims=True)

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Flag the (n, 3) points that the surface winds around (Barill et al. 2018)."""
        if not len(points):
            return np.zeros(0, bool)
        return np.abs(self._winding.winding_number(self._local(points))) > 0.5

    def cast(self, starts: np.ndarray, directions: np.ndarray, reach: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        """Return the first triangle along each ray and how far off it is: -1 and infinity if none is within reach."""
        if not len(starts):
            return np.zeros(0, np.int64), np.zeros(0)
        rays = self._local(starts), np.ascontiguousarray(directions)
        hit, distance, _ = self._tree.intersect_ray_first(self._points, self._faces, *rays, reach)
        met = (hit >= 0) & (distance <= reach)
        return np.where(met, hit, -1), np.where(met, distance, np.inf)

    def _local(self, points: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(points - self._centre)

    @functools.cached_property
    def _winding(self) -> Any:
        import igl

        tree = igl.FastWindingNumberBVH()
        tree.init(self._points, self._faces)
        return tree

    @functools.cached_property
    def _tree(self) -> Any:
        import igl

        tree = igl.AABB()
        tree.init(self._points, self._faces)
        return tree


def area_vectors(triangles: np.ndarray) -> np.ndarray:
    """Return each triangle's normal times its area."""
    a, b, c = np.moveaxis(triangles[:, :3], 0, 2)  # NumPy is slow along rows of three.
    (x, y, z), (u, v, w) = np.subtract(b, a, order="C"), np.subtract(c, a, order="C")
    return np.stack([y * w - z * v, z * u - x * w, x * v - y * u], 1) / 2


def areas(triangles: np.ndarray) -> np.ndarray:
    x, y, z = area_vectors(triangles).T
    return np.sqrt(x * x + y * y + z * z)


def normals(triangles: np.ndarray) -> np.ndarray:
    """Return unit normals, and zero for a triangle with no area."""
    vectors = area_vectors(triangles)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)


def opposite_areas(triangles: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the barycentric weights of a point on each triangle, times twice the triangle's area."""
    spokes = triangles - points[:, None]
    return np.linalg.norm(np.cross(spokes[:, [1, 2, 0]], spokes[:, [2, 0, 1]]), axis=2)


def interpolated(values: np.ndarray, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a point attribute at barycentric points. Integers are labels, and come from the nearest corner."""
    if values.dtype.kind != "f":
        return values[corners.take(weights.shape[1] * np.arange(len(corners)) + weights.argmax(1))]
    return np.einsum("nc,nc...->n...", weights, values.take(corners, 0)).astype(values.dtype)
