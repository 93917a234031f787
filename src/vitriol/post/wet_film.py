"""The film that lies over the wet parts of a mesh, and leaves that mesh as it is."""

from dataclasses import replace

import numpy as np

from vitriol.core.maths import unit
from vitriol.core.mesh import Mesh
from vitriol.geometry.solids.marks import WET_LIFT, Marks
from vitriol.numerics.normals import corner_normals
from vitriol.post.deform.refine import edge_lengths, split_edges
from vitriol.shading.wet_material import DRY

_EDGE, _GAP = 2.0, 0.02  # The film's longest edge, and its height over the surface, in cells of the marks.
_SHORTER = 0.72  # From one round of splits to the next.


class FilmBase:
    """A `mesh` at rest in the world, as triangles that are parted at its creases. `sources` are its points' own."""

    def __init__(self, mesh: Mesh) -> None:
        points, faces = mesh.world_points.astype(np.float64), mesh.triangulated().faces
        normals = corner_normals(points, faces).reshape(-1, 3)
        keys = faces.ravel().astype(np.int64) << 24 | (np.rint(normals * 50).astype(np.int64) + 64) @ [1 << 16, 256, 1]
        _, first, corners = np.unique(keys, return_index=True, return_inverse=True)
        self.sources = faces.ravel()[first]
        self.mesh = Mesh(points[self.sources], corners.reshape(-1, 3), None, {"normal": normals[first]})
        self._longest = float(edge_lengths(self.mesh).max(initial=0))
        self._low, self._high = (bound(self.mesh.points[self.mesh.faces], 1) for bound in (np.min, np.max))

    def film(self, marks: Marks, cells: np.ndarray, carried: dict[str, np.ndarray] | None = None) -> Mesh:
        """Return the film at rest, with "normal" and "wet", on whichever sides are wet.

        cells: the places of the marks' wet cells.
        carried: more attributes to interpolate, by point of `mesh`. Each side has them, and "side", which is ±1.
        """
        cell = marks.cell
        near = ((self._low < cells.max(0) + 2 * cell) & (self._high > cells.min(0) - 2 * cell)).all(1)
        mesh = _with_faces(replace(self.mesh, attributes=self.mesh.attributes | (carried or {})), near)
        mesh, field = self._refined(mesh, cells, cell), marks.field("wet")
        count, outward = len(mesh.points), mesh.attributes["normal"]
        points, side = np.tile(mesh.points, (2, 1)), np.repeat([1.0, -1.0], count)
        normal = np.concatenate([outward, -outward])
        wet = field.sample(points + WET_LIFT * cell * normal)
        attributes = {name: np.concatenate([values, values]) for name, values in mesh.attributes.items()}
        faces = np.concatenate([mesh.faces, mesh.faces[:, ::-1] + count])
        both = Mesh(points, faces, None, attributes | {"normal": normal, "wet": wet, "side": side})
        return _with_faces(both, (wet > DRY)[faces].any(1))

    def _refined(self, mesh: Mesh, cells: np.ndarray, cell: float) -> Mesh:
        """Split the faces that are near wet cells, and drop the rest. The same face is always split in the same way."""
        from scipy.spatial import KDTree

        limit, tree = self._longest, None
        while len(mesh.faces) and limit > _EDGE * cell:
            limit = max(_SHORTER * limit, _EDGE * cell)
            while len(long := np.flatnonzero((lengths := edge_lengths(mesh)).max(1, initial=0) > limit)):
                corners, tree = mesh.points[mesh.faces[long]], tree or KDTree(cells)
                middles, kept = corners.mean(1), np.ones(len(lengths), bool)
                radii = np.linalg.norm(corners - middles[:, None], axis=2).max(1) + (WET_LIFT + 1) * cell
                kept[long] = tree.query(middles, distance_upper_bound=radii.max())[0] < radii
                mesh = split_edges(_with_faces(mesh, kept), np.where(lengths > limit, lengths, 0)[kept])
        return mesh


def wet_cells(marks: Marks) -> np.ndarray:
    """Return the places of the cells that are wet enough to show."""
    return marks.centres(np.flatnonzero(marks.grids["wet"] > DRY))


def lifted(points: np.ndarray, normals: np.ndarray, cell: float) -> np.ndarray:
    """Return a film's points just clear of its surface."""
    return points + _GAP * cell * unit(normals)


def _with_faces(mesh: Mesh, kept: np.ndarray) -> Mesh:
    used = np.zeros(len(mesh.points), bool)
    used[mesh.faces[kept]] = True
    attributes = {name: values[used] for name, values in mesh.attributes.items()}
    return Mesh(mesh.points[used], (np.cumsum(used) - 1)[mesh.faces[kept]], None, attributes)
