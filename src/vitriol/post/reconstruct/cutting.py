"""Cutting an eroded volume out of an asset's own faces, and removing the scraps."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vitriol.core.compute.kernels import Floats, Ints, IVecs, Vecs, in_runs_of, kernel
from vitriol.core.errors import VitriolWarning
from vitriol.core.maths import unit
from vitriol.core.tiles import Slot, Tiles
from vitriol.geometry.meshes.bisection import Bisection
from vitriol.geometry.meshes.intersection import boolean
from vitriol.geometry.meshes.trimming import NEW, BooleanError, LabelledTriangles, clipped, concatenated
from vitriol.geometry.voxels.thin_walls import THINNEST
from vitriol.numerics.mesh_query import MeshQuery, area_vectors
from vitriol.numerics.regions import label_regions
from vitriol.post.reconstruct.eroded_volume import ErodedVolume
from vitriol.post.reconstruct.source import CAP, FAR, SourceMesh

_BLOCK = 4  # The cells along a side of the blocks in which faces are tested against the cutter.
_SOLID_CELLS = 8  # The longest edge beside a hole in a solid.
_SHEET_CELLS = 1.5  # The longest edge beside a hole in a sheet, whose outline is found along the edges.
_DUST_CELLS = 0.5  # Less matter than this cannot be told from the field's error.


class Zone(NamedTuple):
    """Where one run can change an asset: a box, or None for anywhere. `cell` is that run's voxel size."""

    box: np.ndarray | None
    cell: float


class _SmallFaces:
    """A forest's coarsest nodes under some `cells` of a size, and the blocks that they lie in.

    surely: miss none that a cutter crosses, at the cost of finding many more.
    """

    def __init__(self, forest: Bisection, cell: float, cells: float, surely: bool) -> None:
        self._nodes, self._size, self._surely = forest.coarsest_under(cell * cells), _BLOCK * cell, surely
        corners = forest.points.take(forest.faces[self._nodes].T, 0)
        spots = corners[:1] if surely else np.concatenate([corners, (corners + corners[[1, 2, 0]]) / 2])
        self._blocks = Tiles(blocks := np.floor(spots / self._size))
        self._homes = (self._blocks.find(blocks) - Slot.FIRST).reshape(spots.shape[:2])

    def near(self, cutter: LabelledTriangles) -> np.ndarray:
        """Return those that a cutter's surface may cross."""
        if not len(self._nodes):
            return self._nodes
        blocks = Tiles(np.floor(cutter.points / self._size))
        is_met = (blocks.grown() if self._surely else blocks).find(self._blocks.coords) >= Slot.FIRST
        return self._nodes[is_met.take(self._homes).any(0)]


class Refinement:
    """How one layer of an asset may be split: beside erosion, and for detail at `nodes`.

    size: of the detail in the finest of the `zones`. In the others it is coarser in proportion.
    has_coat: whether it is split finely where a coat has gone, so that there are points to show that.
    probes: the points of `forest` to ask about. corners: (3, nodes), which of those their corners are.
    """

    def __init__(self, source: SourceMesh, solid: bool, size: float, zones: Sequence[Zone], has_coat: bool) -> None:
        self._source, self.solid = source, solid
        self.layer = source.repaired.solid if solid else source.repaired.sheets
        finest, cells = min(zone.cell for zone in zones), _SOLID_CELLS if solid else _SHEET_CELLS
        sizes = [(box, size * (cell / finest), cell * (_SHEET_CELLS if has_coat else cells)) for box, cell in zones]
        self.forest = Bisection(self.layer.points, self.layer.faces, [(box, min(both)) for box, *both in sizes])
        nodes = np.concatenate([self.forest.coarsest_under(detail) for _, detail, _ in sizes])
        self.nodes = np.flatnonzero(np.bincount(nodes))
        self._small = [_SmallFaces(self.forest, cell, cells, not solid) for cell in {zone.cell for zone in zones}]
        self._coated = [self.forest.coarsest_under(least) for *_, least in sizes if has_coat]
        probes = LabelledTriangles(self.forest.points, self.forest.faces.take(self.nodes, 0), self.nodes).compact()
        self.probes, self.corners = probes.points, np.array(probes.faces.T, np.int64, order="C")

    def cut(self, name: str, wanted: np.ndarray, eroded: ErodedVolume | None, smallest: float) -> LabelledTriangles:
        """Return what erosion leaves of the layer, without scraps of under `smallest` m³."""
        surface = self._split(wanted, eroded)
        if eroded is None or not (eroded.loose or len(eroded.cutter.faces)):
            return surface
        try:
            if self.solid:
                left = boolean(surface, eroded.cutter, eroded.loose)
            else:
                left = clipped(surface, eroded.eaten(surface.points))
        except BooleanError:
            message = f"'{name}' could not be cut exactly, so the rims of its holes may have cracks. Mend its mesh."
            warnings.warn(message, VitriolWarning, stacklevel=2)
            return _cut_roughly(surface, eroded)
        return _without_scraps(self._source, left, self.solid, eroded, smallest)

    def _split(self, wanted: np.ndarray, eroded: ErodedVolume | None) -> LabelledTriangles:
        """Return the layer, split round the probes that are `wanted` and round the eroded volume.

        A long face would be divided afresh from end to end whenever a hole in it grew.
        """
        forest, nodes = self.forest, self.nodes[wanted.take(self.corners).any(0)]
        if eroded is not None and len(eroded.cutter.faces):
            nodes = np.concatenate([nodes, *(small.near(eroded.cutter) for small in self._small)])
        if eroded is not None and self._coated:
            is_worn = eroded.worn(forest.points) > 0
            nodes = np.concatenate([nodes, *(small[is_worn[forest.faces[small]].any(1)] for small in self._coated)])
        nodes = forest.conforming(nodes)
        faces, source = forest.faces.take(nodes, 0), self.layer.source[forest.roots[nodes]]
        return LabelledTriangles(forest.points, faces, source).compact()


def _cut_roughly(surface: LabelledTriangles, eroded: ErodedVolume) -> LabelledTriangles:
    """Trim the old surface and the cutter each by the other, which needs neither to be sound."""
    old = Bisection(surface.points, surface.faces, [(eroded.box - eroded.origin, _SHEET_CELLS * eroded.field.cell)])
    nodes = old.conforming(_SmallFaces(old, eroded.field.cell, _SHEET_CELLS, surely=True).near(eroded.cutter))
    fine = LabelledTriangles(old.points, old.faces[nodes], surface.source[old.roots[nodes]]).compact()
    points, faces, made = eroded.cutter
    apart = np.sqrt(MeshQuery(surface.points, surface.faces).closest(points).squares)
    inside = MeshQuery(surface.points[surface.faces]).contains(points)
    new = LabelledTriangles(points, faces if eroded.loose else faces[:, ::-1], made)
    return concatenated(clipped(fine, eroded.eaten(fine.points)), clipped(new, np.where(inside, -apart, apart)))


def _without_scraps(
    source: SourceMesh, surface: LabelledTriangles, solid: bool, eroded: ErodedVolume, smallest: float
) -> LabelledTriangles:
    """Remove the small islands that erosion has cut free. Keep parts that were always loose, or touch other matter."""
    if not len(surface.faces) or not smallest:
        return surface
    (points, faces, origins), cell = surface, eroded.field.cell
    region = label_regions(faces, len(points))
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(region), prepend=-1)).astype(np.int32)
    island, (area, cone) = region.take(faces[:, 0]).astype(np.int64), np.empty((2, len(faces)), np.float32)
    _measure(points.astype(np.float32), np.ascontiguousarray(faces, np.int32), len(faces), firsts[island], area, cone)
    volume = np.abs(np.bincount(island, cone if solid else area * THINNEST * cell))
    if not (eroded.has_inner or (volume < smallest).any()):
        return surface
    old = origins >= 0
    share = np.bincount(island, old * area / np.maximum(source.repaired.part_areas[origins * old], 1e-300))
    is_cut = np.bincount(island, origins == NEW) > 0 if solid else share > 1e-12
    scrap = (volume < smallest) & (share < 0.5) & is_cut & (np.bincount(island, origins == FAR) == 0)

    suspects = np.flatnonzero((scrap & (volume > _DUST_CELLS * cell**3))[island] & (old | (origins == CAP)))
    if len(suspects):
        corners = points[faces[suspects]]
        centres, outward = corners.mean(1), unit(area_vectors(corners)) * cell
        beyond = eroded.distance(centres + outward) if solid else eroded.distance(centres) + cell
        scrap[island[suspects[beyond < 0]]] = False
    if eroded.has_inner:  # What clings to an inner asset stays, and what is wholly hidden in one goes.
        is_within = eroded.to_inner(points.take(faces.T, 0).mean(0)) < 0
        scrap &= np.bincount(island, is_within) == 0
        scrap |= np.bincount(island, ~is_within | (origins != NEW)) == 0
    return surface.only(~scrap[island])


@kernel
def _measure(points: Vecs, faces: IVecs, count: int, apexes: Ints, areas: Floats, cones: Floats) -> None:
    """Give each triangle its area, and the volume of the cone from it to a point."""
    in_runs_of(4096)
    for n in range(count):
        a = points[faces[n][0]]
        facing = (points[faces[n][1]] - a).cross(points[faces[n][2]] - a)
        areas[n], cones[n] = facing.norm() / 2, facing.dot(a - points[apexes[n]]) / 6
