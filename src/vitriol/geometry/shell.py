"""An imperfect mesh closed and rounded once, in a way that follows its points wherever they move."""

import math

import numpy as np

from vitriol.geometry.enclosure import area_vectors, normals
from vitriol.geometry.repair import repair
from vitriol.geometry.topology import edge_numbers, fans

_FLAT_ENOUGH = 0.03  # How far a facet may lie from its curved triangle, in cells.
_FACETS_A_CELL = 1.5  # For each cell² of surface. The lattice cannot tell more apart.
_QUARTERS = np.array([[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]])  # Of three corners and then three middles.


class Shell:
    """The closed surface of triangles whose `points` are in cells. Edges bent under `crease` degrees are rounded.

    Each triangle becomes a quadratic one through its corners that follows their normals (after Vlachos and others
    2001), cut into as many facets as the cells can show.

    faces: the facets, of which the first `closed` enclose matter and the rest are sheets.
    capping: for each facet, whether it closes a hole of the mesh.
    """

    def __init__(self, points: np.ndarray, faces: np.ndarray, crease: float) -> None:
        from scipy.sparse import csr_array

        mended = repair(points, faces, np.zeros(len(faces), np.int64))
        self._coarse = coarse = np.concatenate([mended.solid_faces, mended.sheet_faces]).astype(np.int64)
        capping = np.pad(mended.capping, (0, len(mended.sheet_faces)))
        self._edge = edge_numbers(coarse)
        self._fan = fans(coarse, normals(points[coarse]), math.cos(math.radians(crease)), capping)
        self._rounded = np.repeat(~capping, 3)
        self._levels = self._levels_needed(points) if len(coarse) else 0

        fine, weights = _quartered(coarse, self._levels)
        _, first, fine = np.unique(fine, return_index=True, return_inverse=True)
        self.faces = fine.reshape(-1, 3).astype(np.int32)
        self.closed = len(mended.solid_faces) << 2 * self._levels
        self.capping = np.repeat(capping, 4**self._levels)
        face, corner = np.divmod(first, len(weights))
        shares, rows = weights[corner], np.arange(len(first) + 1) * 3
        self._linear = csr_array((shares.ravel(), coarse[face].ravel(), rows), (len(first), len(points)))
        rise = 4 * shares * np.roll(shares, -1, 1)
        edges = self._edge.reshape(-1, 3)[face].ravel()
        self._rise = csr_array((rise.ravel(), edges, rows), (len(first), self._edge.max(initial=0) + 1))

    def points(self, moved: np.ndarray) -> np.ndarray:
        """Return the shell's points, given where the mesh's points are."""
        flat = self._linear @ moved
        return flat + self._rise @ self._bulges(moved) if self._levels else flat

    def values(self, column: np.ndarray) -> np.ndarray:
        """Return a value or row for each of the shell's points, given one for each of the mesh's."""
        return (self._linear @ column).astype(np.float32)

    def _bulges(self, points: np.ndarray) -> np.ndarray:
        """Return the step from the middle of each edge to the curved surface."""
        corners = points[self._coarse]
        facing = np.repeat(area_vectors(corners), 3, 0)
        sums = np.stack([np.bincount(self._fan, column) for column in facing.T], 1)
        start = (sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-30))[self._fan].reshape(-1, 3, 3)
        end, along = np.roll(start, -1, 1), np.roll(corners, -1, 1) - corners
        steps = np.einsum("fcx,fcx->fc", along, end)[..., None] * end
        steps -= np.einsum("fcx,fcx->fc", along, start)[..., None] * start
        steps = steps.reshape(-1, 3) / 8
        # The sides of a hard edge disagree, and the more curved one leads, as a cylinder's side leads its flat end.
        say = np.einsum("ij,ij->i", steps, steps) * self._rounded
        totals = np.stack([np.bincount(self._edge, say * column) for column in steps.T], 1)
        return totals / np.maximum(np.bincount(self._edge, say), 1e-30)[:, None]

    def _levels_needed(self, points: np.ndarray) -> int:
        sag = np.quantile(np.linalg.norm(self._bulges(points), axis=1), 0.9)
        most = _FACETS_A_CELL * np.linalg.norm(area_vectors(points[self._coarse]), axis=1).sum()
        levels = 0
        while sag / 4**levels > _FLAT_ENOUGH and len(self._coarse) * 4 ** (levels + 1) <= most:
            levels += 1
        return levels


def _quartered(faces: np.ndarray, levels: int) -> tuple[np.ndarray, np.ndarray]:
    """Split each triangle in four, `levels` times. Return the faces, and the weights of one triangle's new corners."""
    weights = np.eye(3)[None]
    for _ in range(levels):
        middles = faces.max() + 1 + edge_numbers(faces).reshape(-1, 3)
        faces = np.concatenate([faces, middles], 1)[:, _QUARTERS].reshape(-1, 3)
        weights = np.concatenate([weights, (weights + np.roll(weights, -1, 1)) / 2], 1)[:, _QUARTERS].reshape(-1, 3, 3)
    return faces, weights.reshape(-1, 3)
