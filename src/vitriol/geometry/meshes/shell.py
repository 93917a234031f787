"""An imperfect mesh, repaired and subdivided once, in a way that follows its points as they move."""

import math

import numpy as np

from vitriol.core.maths import sums_at
from vitriol.geometry.meshes.topology import edge_numbers, fans, twin_corners
from vitriol.geometry.voxels.repair import repair
from vitriol.numerics.mesh_query import area_vectors, areas, normals

_FLAT_ENOUGH = 0.01  # How far most facets may lie from the curved surface, in cells.
_FACETS_A_CELL = 1.5  # For each cell² of surface. The lattice cannot tell more apart.
_MOST_GAIN = 0.01  # The share of its volume that rounding may add.
_CHEAP = 100_000  # Up to so many facets there may be more, for the sake of a coarse mesh's largest.
_QUARTERS = np.array([[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]])  # Of three corners and then three middles.
_PARENT_EDGES = np.array([[0, 3, 2], [0, 1, 3], [3, 1, 2], [3, 3, 3]])  # Of the quarters' edges; 3 is none.


class Shell:
    """The closed surface of triangles whose `points` are in cells. Edges bent under `crease` degrees are rounded.

    Triangles are quartered, as often as the cells can show, with each new point on the curve that the normals at
    the ends of its edge describe. The mesh's own points stay where they are, unless it is so coarse that it would
    swell: then they sink by some of the bulge round them.

    faces: the facets, of which the first `closed` enclose matter and the rest are sheets.
    capping: for each facet, whether it closes a hole of the mesh.
    walls: if given, flags the triangles of vessels. They stay open as sheets, and so do plates too thin for the cells.
    """

    def __init__(self, points: np.ndarray, faces: np.ndarray, crease: float, walls: np.ndarray | None = None) -> None:
        repaired = repair(points, faces, np.zeros(len(faces), np.int64), walls)
        thick = repaired.thickness >= (-math.inf if walls is None else 1.0)
        solid = repaired.solid_faces[thick]
        sheets = np.concatenate([repaired.sheet_faces, repaired.solid_faces[~thick & ~repaired.capping]])
        self._used, faces = np.unique(np.concatenate([solid, sheets]), return_inverse=True)
        points, faces = points[self._used], faces.reshape(-1, 3)
        capping = np.pad(repaired.capping[thick], (0, len(sheets)))
        facing, (a, b) = normals(points[faces]), twin_corners(faces)
        bent = np.einsum("ij,ij->i", facing[a // 3], facing[b // 3]) <= math.cos(math.radians(crease))
        hard = np.zeros(faces.size, bool)
        hard[a] = hard[b] = bent | capping[a // 3] | capping[b // 3]

        self._levels: list[_Subdivision] = []
        flat = _volume(repaired.points[solid])
        most = _FACETS_A_CELL * areas(points[faces]).sum()
        most = max(most, min(3 * most, _CHEAP))
        while 0 < 4 * len(faces) <= most:
            level = _Subdivision(faces, hard, capping)
            sag = np.linalg.norm(level.bulges(points), axis=1)[level.edge].reshape(-1, 3).max(1)
            if np.average(sag > _FLAT_ENOUGH, weights=areas(points[faces])) < 0.05:
                break
            self._levels.append(level)
            faces = np.concatenate([faces, len(points) + level.edge.reshape(-1, 3)], 1)[:, _QUARTERS].reshape(-1, 3)
            hard = np.pad(hard.reshape(-1, 3), ((0, 0), (0, 1)))[:, _PARENT_EDGES].ravel()
            points, capping = level.rounded(points), capping.repeat(4)
        self.faces, self.capping = faces.astype(np.int32), capping
        self.closed = len(solid) * 4 ** len(self._levels)
        gain = abs(_volume(points[faces[: self.closed]]) - flat)
        self._inset = max(1 - _MOST_GAIN * flat / gain, 0.0) if gain > 0 else 0.0

    def points(self, moved: np.ndarray) -> np.ndarray:
        """Return the shell's points, given where the mesh's points are."""
        points = moved.take(self._used, 0)
        if self._levels and self._inset:
            points = points - self._inset * self._levels[0].swelling(points)
        for level in self._levels:
            points = level.rounded(points)
        return points

    def values(self, column: np.ndarray) -> np.ndarray:
        """Return a value or row for each of the shell's points, given one for each of the mesh's."""
        values = column.take(self._used, 0).astype(np.float32, copy=False)
        for level in self._levels:
            values = np.concatenate([values, level.middles(values)])
        return values


class _Subdivision:
    """One round of subdivision. `hard` flags the edge that leaves each corner."""

    def __init__(self, faces: np.ndarray, hard: np.ndarray, capping: np.ndarray) -> None:
        self.edge, self._fan = edge_numbers(faces), fans(faces, hard)
        first = np.unique(self.edge, return_index=True)[1]
        self._ends = faces.ravel()[first], np.roll(faces, -1, 1).ravel()[first]
        self._faces, self._curved = faces, np.repeat(~capping, 3)

    def middles(self, values: np.ndarray) -> np.ndarray:
        return (values.take(self._ends[0], 0) + values.take(self._ends[1], 0)) / 2

    def rounded(self, points: np.ndarray) -> np.ndarray:
        return np.concatenate([points, self.middles(points) + self.bulges(points)])

    def swelling(self, points: np.ndarray) -> np.ndarray:
        """Return the mean bulge of the faces round each point, by area."""
        area = areas(points[self._faces])[:, None]
        volumes = (self.bulges(points)[self.edge].reshape(-1, 3, 3).mean(1) * area).repeat(3, 0)
        sums = sums_at(self._faces.ravel(), volumes)
        return sums / np.maximum(np.bincount(self._faces.ravel(), area.repeat(3)), 1e-30)[:, None]

    def bulges(self, points: np.ndarray) -> np.ndarray:
        """Return the step from the middle of each edge to the curved surface."""
        corners = points.take(self._faces, 0)
        along = np.roll(corners, -1, 1) - corners
        facing = np.cross(along[:, 0], along[:, 1])
        # By area, so that a bevel does not bend the flat beside it; by angle, so that no diagonal shows.
        angles = np.arctan2(np.linalg.norm(facing, axis=1)[:, None], -_dots(along, np.roll(along, 1, 1)))
        sums = sums_at(self._fan, angles.reshape(-1, 1) * facing.repeat(3, 0))
        start = (sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-30))[self._fan].reshape(-1, 3, 3)
        end = np.roll(start, -1, 1)
        steps = (_dots(along, end)[..., None] * end - _dots(along, start)[..., None] * start).reshape(-1, 3) / 8
        # The sides of a hard edge disagree, and the more curved one leads, as a cylinder's side leads its flat end.
        say = _dots(steps, steps) * self._curved
        return sums_at(self.edge, say[:, None] * steps) / np.maximum(np.bincount(self.edge, say), 1e-30)[:, None]


def _volume(triangles: np.ndarray) -> float:
    return float(_dots(triangles[:, 0], area_vectors(triangles)).sum()) / 3


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...x,...x->...", a, b)
