"""Mesh repair: sorting imperfect triangles into closed solids and open sheets. Lengths are in cells."""

from dataclasses import dataclass

import numpy as np

from vitriol.geometry.meshes.topology import stitch
from vitriol.geometry.voxels.capping import CappedMesh, covered_caps, flipped
from vitriol.geometry.voxels.holes import HoleShapes
from vitriol.numerics.mesh_query import MeshQuery, areas


@dataclass(frozen=True)
class SolidsAndSheets:
    """Triangles of the given points.

    solid_faces: closed surfaces that face away from their matter. They may overlap, touch and cross themselves.
    thickness: for each of those, twice the volume of its part over the area, which is a plate's thickness.
    capping: for each of those, whether it was added to close a hole.
    sheet_faces: surfaces that enclose nothing.
    stitched, source: all the faces once they are welded, and the given face that each came from.
    solid_from: for each of the solid faces, which of those it is. A cap's number is beyond them.
    """

    points: np.ndarray
    solid_faces: np.ndarray
    thickness: np.ndarray
    capping: np.ndarray
    sheet_faces: np.ndarray
    stitched: np.ndarray
    source: np.ndarray
    solid_from: np.ndarray

    @property
    def solid(self) -> np.ndarray:
        """The closed surfaces as (m, 3, 3) corners."""
        return self.points[self.solid_faces]


def repair(
    points: np.ndarray, faces: np.ndarray, owner: np.ndarray, vessels: np.ndarray | None = None
) -> SolidsAndSheets:
    """Weld, orient and cap triangles.

    owner: numbers the mesh of each face. Only its own mesh can hollow a part.
    vessels: flags the faces of parts that stay open, as sheets. Only their ragged holes are capped.
    """
    faces, source = stitch(points, faces, gap=0.5)
    if not len(faces):
        return SolidsAndSheets(points, faces, np.zeros(0), np.zeros(0, bool), faces, faces, source, source)
    shell = CappedMesh(points, faces)
    patch, part, cap_patch = shell.patch, shell.part, shell.part[len(faces) :]
    is_vessel = np.zeros_like(shell.has_volume)
    if vessels is not None:
        is_vessel = shell.has_volume & (np.bincount(patch, shell.area * vessels[source]) > shell.surface / 2)

    solid, wide = shell.enclosing & ~is_vessel, shell.has_volume & ~shell.enclosing & ~is_vessel
    if solid.any() and wide.any():
        body = MeshQuery(shell.triangles[solid[part]])
        solid |= covered_caps(body, shell.caps[wide[cap_patch]], cap_patch[wide[cap_patch]], len(solid))

    sheets = shell.faces[~solid[patch] & (shell.area > 1e-6)]
    if is_vessel.any():
        patched = is_vessel[cap_patch] & HoleShapes(shell).damage[shell.cap_hole] & (areas(shell.caps) > 1e-6)
        sheets = np.concatenate([sheets, shell.closed[len(faces) :][patched]])
    mesh = owner[source[np.unique(patch, return_index=True)[1]]]
    kept = np.flatnonzero(solid[part])
    part = part[kept]
    hollow = _cavities(shell.triangles[kept], part, shell.volume, shell.facing, mesh)
    solid_faces, capping = flipped(shell.closed[kept], hollow[part]), kept >= len(faces)
    return SolidsAndSheets(points, solid_faces, shell.thickness[part], capping, sheets, faces, source, kept)


def _cavities(
    triangles: np.ndarray, part: np.ndarray, volume: np.ndarray, facing: np.ndarray, mesh: np.ndarray
) -> np.ndarray:
    """Flag the parts that lie wholly within the matter of another, and were not drawn facing the way it does."""
    hollow = np.zeros(len(volume), bool)
    if abs(facing[part].sum()) == len(part):
        return hollow
    order = np.argsort(part, kind="stable")
    parts, starts = np.unique(part[order], return_index=True)
    members = np.split(triangles[order], starts[1:])
    low, high = np.array([m.min((0, 1)) for m in members]), np.array([m.max((0, 1)) for m in members])
    queries: dict[int, MeshQuery] = {}
    for n in np.argsort(-volume[parts], kind="stable"):
        around = np.flatnonzero((low < low[n]).all(1) & (high > high[n]).all(1) & (mesh[parts] == mesh[parts[n]]))
        probes = members[n][:: 1 + len(members[n]) // 2000].reshape(-1, 3)
        for outer in around[np.argsort(volume[parts[around]], kind="stable")]:
            if outer not in queries:
                queries[outer] = MeshQuery(members[outer])
            if queries[outer].contains(probes).all():
                hollow[parts[n]] = not hollow[parts[outer]] and facing[parts[n]] * facing[parts[outer]] <= 0
                break
    return hollow
