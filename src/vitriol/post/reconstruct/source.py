"""An asset as its maker gave it, and what is worked out once so that it can be cut."""

import copy
import dataclasses
import functools

import numpy as np

from vitriol.core.maths import unit
from vitriol.core.mesh import Mesh, faces_near
from vitriol.geometry.meshes.barycentric import Barycentric
from vitriol.geometry.meshes.creases import smooth_curvature
from vitriol.geometry.meshes.cropping import stand_in
from vitriol.geometry.meshes.topology import is_watertight
from vitriol.geometry.meshes.trimming import LabelledTriangles
from vitriol.geometry.meshes.uv_transfer import UvSource
from vitriol.geometry.voxels.repair import repair
from vitriol.numerics.mesh_query import areas
from vitriol.numerics.normals import corner_normals
from vitriol.numerics.regions import label_regions

CAP = -2
"""The source of a face that only closes a hole or crack for the cut, and is not delivered."""
FAR = -3
"""The source of a face that stands in for the rest of a large mesh, and is not delivered either."""


class SourceMesh:
    """A mesh, whose triangles are the sources of all that is cut from it. `points` are in metres from `origin`.

    vessels: flags the triangles that the solid left open.
    repaired: how they are read, if they are part of a larger mesh.
    """

    def __init__(
        self, mesh: Mesh, origin: np.ndarray, cell: float, vessels: np.ndarray | None,
        repaired: "RepairedMesh | None" = None,
    ) -> None:  # fmt: skip
        self._repaired = repaired
        self.mesh, self.triangles, self.origin, self.cell = mesh, mesh.triangulated(), origin, cell
        self.points, self._vessels = mesh.world_points - origin, vessels
        axes, halves = mesh.transform[:3, :3], [0, 1, 2, 0, 2, 3][: 3 * mesh.faces.shape[1] - 6]
        normals = corner_normals(self.points, mesh.faces)[:, halves].reshape(-1, 3, 3)
        self.curvature = smooth_curvature(self.points, self.triangles.faces, normals, 2)
        self.mirrored, self.closed = bool(np.linalg.det(axes) < 0), is_watertight(mesh.faces)
        # Faces that are wound inward would read as hollows.
        self.curvature *= -1 if (mesh.volume < 0 if self.closed else self.mirrored) else 1
        normals *= -1 if self.mirrored else 1
        given = mesh.attributes.get("normal")
        normals = unit(normals @ axes) if given is None else np.asarray(given)[self.triangles.faces]
        self.normals = normals.astype(np.float32)
        """For each corner of each triangle, in object space."""

    def rest(self, world: np.ndarray) -> np.ndarray:
        return rest_points(world, self.origin, self.cell)

    @functools.cached_property
    def untouched(self) -> Mesh:
        """The mesh as given, with the attributes of an eaten one. It has normals if its own points can carry them."""
        count, faces = len(self.points), self.triangles.faces
        normal, nothing = np.zeros((count, 3), np.float32), np.zeros(count, np.float32)
        normal[faces] = self.normals
        shading = {"normal": normal} if np.allclose(normal[faces], self.normals, atol=1e-5) else {}
        rest = self.rest(self.mesh.world_points)
        signals = {"rest": rest, "cut": nothing, "depth": nothing, "curvature": self.curvature}
        return dataclasses.replace(self.mesh, attributes=shading | self.mesh.attributes | signals)

    @functools.cached_property
    def corner_keys(self) -> np.ndarray:
        """A number for each corner, which differs between corners that cannot share a point."""
        spread = np.random.default_rng(0).random(len(self.points))
        return (spread[self.triangles.faces] + self.normals @ np.array([0.0312, 0.0527, 0.0773])).astype(np.float32)

    @functools.cached_property
    def corner_numbers(self) -> np.ndarray:
        return np.arange(self.triangles.faces.size, dtype=np.int32).reshape(-1, 3)

    @functools.cached_property
    def is_welded(self) -> np.ndarray:
        """Flags the triangles that welding has given other points."""
        return (self.repaired.welded != self.triangles.faces).any(1)

    @functools.cached_property
    def on_given(self) -> Barycentric:
        return Barycentric(self.points, self.triangles.faces)

    @functools.cached_property
    def on_welded(self) -> Barycentric:
        return Barycentric(self.points, self.repaired.welded)

    @functools.cached_property
    def nearest(self) -> UvSource:
        return UvSource(self.mesh, self.origin)

    @functools.cached_property
    def repaired(self) -> "RepairedMesh":
        return self._repaired or RepairedMesh(self.points, self.triangles.faces, self.cell, self._vessels)


class RepairedMesh:
    """Triangles read as the solid's field reads them: welded, wound outward, capped, and sorted into two layers.

    welded: the given triangles on the welded points. flipped: those that the solid layer has reversed.
    part_areas: for each, the area of the connected part that it is in.
    """

    def __init__(self, points: np.ndarray, faces: np.ndarray, cell: float, vessels: np.ndarray | None) -> None:
        repaired = repair(points / cell, faces, np.zeros(len(faces), np.int64), vessels)
        source, solid = repaired.source, repaired.solid_faces.astype(np.int32)
        own = np.unique(source, return_index=True)[1]  # Slivers that close cracks come later.
        self.welded, origins = faces.copy(), np.full(len(source) + 1, CAP)
        self.welded[source[own]], origins[own] = repaired.stitched[own], source[own]

        found = origins[np.minimum(repaired.solid_from, len(source))]
        real, given = found[found >= 0], solid[found >= 0]
        self.flipped, sheet = np.zeros(len(faces), bool), np.ones(len(faces), bool)
        self.flipped[real], sheet[real] = _rising(given) != _rising(self.welded[real]), False
        self.solid = LabelledTriangles(points, solid, found)
        self.sheets = LabelledTriangles(points, self.welded[sheet], np.flatnonzero(sheet))

        self.part_areas = areas(points[self.welded])
        for layer in (real, self.sheets.source):
            part = label_regions(self.welded[layer], len(points))[self.welded[layer, 0]]
            self.part_areas[layer] = np.bincount(part, self.part_areas[layer])[part]

    def cropped(self, faces: np.ndarray, near: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, "RepairedMesh"]:
        """Return the points that some of the given faces need, and the reading of those faces alone, on those points.

        near: flags them, and must take in all that meet the box. A few `FAR` faces stand in for the others.
        """
        count, numbers, layers = len(self.solid.points), np.cumsum(near) - 1, []
        used = np.zeros(count, bool)
        used[faces[near]] = used[self.welded[near]] = True
        for points, triangles, source in (self.solid, self.sheets):
            kept = np.where(source >= 0, near[source.clip(0)], faces_near(points, triangles, box))
            more, far = stand_in(points, triangles, kept, box)
            used[triangles[kept]] = True
            labels = np.where(source[kept] >= 0, numbers[source[kept].clip(0)], CAP)
            layers.append((np.concatenate([triangles[kept], far]), np.append(labels, np.full(len(far), FAR))))
        present = np.append(used, np.ones(len(more) - count, bool))
        part, renumbered = copy.copy(self), np.cumsum(present, dtype=np.int32) - 1
        part.solid, part.sheets = (LabelledTriangles(more[present], renumbered[f], labels) for f, labels in layers)
        part.welded, part.flipped = renumbered[self.welded[near]], self.flipped[near]
        part.part_areas = self.part_areas[near]
        return np.flatnonzero(used), part


def rest_points(world: np.ndarray, origin: np.ndarray, cell: float) -> np.ndarray:
    """Return places in the world as float32, unless a solid with this origin and cell is too far off for it."""
    return world.astype(np.float32) if np.abs(origin).max() < 1e4 * cell else world


def _rising(faces: np.ndarray) -> np.ndarray:
    """Return how many edges of each triangle lead to a higher point, which differs between its two windings."""
    return (faces < faces[:, [1, 2, 0]]).sum(1)
