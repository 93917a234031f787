"""The film that lies over the wet parts of a mesh, and leaves that mesh as it is."""

from dataclasses import replace

import numpy as np

from vitriol.core.maths import unit
from vitriol.core.mesh import Mesh
from vitriol.core.tiles import Tiles
from vitriol.geometry.solids.marks import WET_LIFT, Marks
from vitriol.numerics.normals import corner_normals
from vitriol.post.deform.refine import edge_lengths, split_edges
from vitriol.shading.wet_material import DRY

_EDGE, _GAP = 2.0, 0.02  # The film's longest edge, and its height over the surface, in cells of the marks.
_BLOCK = 2  # The side of the blocks that stand for the wet cells in them.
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
        size, limit = _BLOCK * cell, self._longest
        blocks = (Tiles(np.floor((cells - cells[0]) / size)).coords + 0.5) * size
        while len(mesh.faces) and limit > _EDGE * cell:
            limit = max(_SHORTER * limit, _EDGE * cell)
            while (is_long := (lengths := edge_lengths(mesh)) > limit).any():
                kept = ~(is_long[:, 0] | is_long[:, 1] | is_long[:, 2])
                # No corner is further from a triangle's middle than two thirds of its longest edge.
                middles = mesh.points.take(mesh.faces[~kept].T, 0).mean(0) - cells[0]
                reach = 2 / 3 * lengths.max() + (WET_LIFT + 1) * cell + size / 2
                kept[~kept] = Tiles(np.floor(blocks / reach)).grown().find(np.floor(middles / reach)) > 0
                mesh = split_edges(_with_faces(mesh, kept), (lengths * is_long).compress(kept, 0))
        return mesh


def wet_cells(marks: Marks) -> np.ndarray:
    """Return the places of the cells that are wet enough to show."""
    return marks.centres(np.flatnonzero(marks.grids["wet"] > DRY))


def lifted(points: np.ndarray, normals: np.ndarray, cell: float) -> np.ndarray:
    """Return a film's points just clear of its surface."""
    return points + _GAP * cell * unit(normals)


def _with_faces(mesh: Mesh, kept: np.ndarray) -> Mesh:
    used, faces = np.zeros(len(mesh.points), bool), mesh.faces.compress(kept, 0)
    used[faces] = True
    attributes = {name: values.compress(used, 0) for name, values in mesh.attributes.items()}
    return Mesh(mesh.points.compress(used, 0), (np.cumsum(used) - 1).take(faces), None, attributes)
