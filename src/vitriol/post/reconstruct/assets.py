"""One asset of the solids that are being rebuilt, and the part of it that has to be cut."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence

import numpy as np

from vitriol.core.boxes import overlaps
from vitriol.core.field import Field
from vitriol.core.mesh import Mesh, faces_near
from vitriol.core.patched import POINT
from vitriol.core.tiles import TILE, TILE_VALUES, Slot, Tiles
from vitriol.geometry.meshes.trimming import concatenated
from vitriol.geometry.solids.matter import coat_of
from vitriol.geometry.solids.solid import Solid
from vitriol.geometry.voxels.narrow_band import cropped_to, tiles_in_band
from vitriol.geometry.voxels.thin_walls import THINNEST
from vitriol.numerics.mesh_query import area_vectors, areas
from vitriol.post.reconstruct.attribute_transfer import with_attributes
from vitriol.post.reconstruct.cutting import Refinement, Zone
from vitriol.post.reconstruct.eroded_volume import cropped
from vitriol.post.reconstruct.joining import asset_of, posed
from vitriol.post.reconstruct.posing import with_binding
from vitriol.post.reconstruct.source import RepairedMesh, SourceMesh, rest_points

LARGE = 20_000
"""In a solid with a region, a mesh of more triangles than this is cut only in a window round its damage."""
NOWHERE = np.array([[np.inf] * 3, [-np.inf] * 3])
_WINDOW_CELLS = 24  # A window grows in steps of so many, since each new one costs a pass over the whole mesh.


class CutAsset:
    """A shape that `solid` has as `name`. `zones` are those of the runs that have it, at rest."""

    def __init__(self, solid: Solid, name: str, zones: Sequence[Zone]) -> None:
        shape = solid.shapes[name]
        self.mesh, self.bounds = shape if isinstance(shape, Mesh) else shape.mesh(), shape.bounds
        if solid.skin is not None and name in solid.skin.animations:
            self.mesh = with_binding(self.mesh)
        self.origin, self.cell, self._vessels = solid.field.origin, solid.cell, solid.vessel_faces(name)
        self.substance = solid.substances.get(name, solid.substances.get(name.rpartition("/")[0]))
        self._zones = [Zone(None if box is None else box - self.origin, cell) for box, cell in zones]
        count = len(self.mesh.faces) * (self.mesh.faces.shape[1] - 2)
        self.is_large = count > LARGE and name == asset_of(name) and all(zone.box is not None for zone in zones)
        self.window, self._layers = NOWHERE, dict[float, list[Refinement]]()
        self._source: SourceMesh | None = None
        self._shares: dict[bytes, tuple[Tiles, float]] = {}

    def look_at(self, boxes: Sequence[np.ndarray]) -> None:
        """Move a large asset's window to take in some boxes at rest."""
        step, (low, high) = _WINDOW_CELLS * self.cell, NOWHERE
        for box, (region, _) in itertools.product(boxes, self._zones):
            if overlaps(box, region := np.add(region, self.origin)):
                low, high = (
                    np.minimum(low, np.maximum(box[0], region[0])),
                    np.maximum(high, np.minimum(box[1], region[1])),
                )
        window = np.array([np.floor(low / step - 0.25), np.ceil(high / step + 0.25)]) * step
        if not np.array_equal(window, self.window):
            self.window, self._source, self._layers = window, None, {}

    def share_of(self, whole: Field) -> tuple[Tiles, float]:
        """Return the tiles of a piece's first field that it reaches, and the m³ of that field that is in those.

        Its own field would say the same, but takes far longer to make.
        """
        key = b"".join(np.asarray(each).tobytes() for each in (whole.cell, whole.origin, whole.tiles.coords))
        if key not in self._shares:
            mesh, coords = self.mesh.triangulated(), np.concatenate([whole.tiles.coords, whole.tiles.inside])
            points, band = (mesh.world_points - whole.origin) / whole.cell, whole.outside / whole.cell + THINNEST / 2
            box = TILE * np.array([coords.min(0, initial=1 << 20), coords.max(0, initial=-(1 << 20)) + 1])
            near = tiles_in_band(cropped_to(points, mesh.faces, box)[0], band)
            is_deep = whole.buffer.read().reshape(-1, TILE_VALUES)[Slot.FIRST :].max(1) < 0
            deep = np.concatenate([whole.tiles.coords[is_deep], whole.tiles.inside])
            low, high = (self.bounds - whole.origin) // (TILE * whole.cell)
            tiles = Tiles(np.concatenate([near.coords, deep[((deep >= low) & (deep <= high)).all(1)]]))
            self._shares[key] = tiles, cropped(whole, tiles).volume
        return self._shares[key]

    @functools.cached_property
    def volume(self) -> float:
        """Its m³, in which sheets and thin walls are as wide as its solid makes them."""
        repaired = self._repaired if self.is_large else self.source.repaired
        solid, sheets = (layer.points[layer.faces] for layer in (repaired.solid, repaired.sheets))
        held, least = np.einsum("fx,fx->", solid[:, 0] - solid[:1, 0], area_vectors(solid)) / 3, THINNEST * self.cell
        return float(max(held, least * areas(solid).sum() / 2) + least * areas(sheets).sum())

    @property
    def source(self) -> SourceMesh:
        """What is cut: the whole, or what of a large asset is in its window."""
        if self._source is None:
            whole = not self.is_large
            self._source = SourceMesh(self.mesh, self.origin, self.cell, self._vessels) if whole else self._cropped()
        return self._source

    def layers(self, size: float) -> list[Refinement]:
        """Return its solid and its sheets, ready to be split down to `size` metres where voxels are finest."""
        if size not in self._layers:
            repaired, zones = self.source.repaired, self._zones
            if self.is_large:
                zones = [Zone(np.clip(self.window - self.origin, *box), cell) for box, cell in zones]  # type: ignore[misc]
            present = [solid for solid in (True, False) if len((repaired.solid if solid else repaired.sheets).faces)]
            has_coat = any(coat_of(self.substance, zone.cell) for zone in zones)
            self._layers[size] = [Refinement(self.source, solid, size, zones, has_coat) for solid in present]
        return self._layers[size]

    @functools.cached_property
    def shaded(self) -> Mesh:
        """A whole asset with normals, for which points are doubled along its creases."""
        source = self.source
        if "normal" in source.untouched.attributes or not len(source.normals):
            return source.untouched
        return with_attributes(source, concatenated(source.repaired.solid, source.repaired.sheets), None)

    @functools.cached_property
    def base(self) -> Mesh:
        """A large asset as triangles in the world, with the attributes of an eaten one and no curvature."""
        mesh = self.mesh.triangulated()
        if not np.array_equal(mesh.transform, np.eye(4)):  # Its loose pieces will join it in the world.
            mesh = posed(mesh, np.eye(4), np.zeros((4, 4)), moving=False)
        nothing, rest = np.zeros(len(mesh.points), np.float32), mesh.points.astype(np.float64)
        more = {"rest": rest_points(rest, self.origin, self.cell), "cut": nothing, "depth": nothing}
        more |= {"curvature": nothing, POINT: np.arange(len(rest), dtype=np.int32)}
        return dataclasses.replace(mesh, attributes=mesh.attributes | more)

    def as_patch(self, mesh: Mesh) -> Mesh:
        """Return what was cut from a large asset's window with the attributes that its `base` has."""
        attributes = {name: mesh.attributes[name] for name in self.base.attributes}
        attributes["curvature"] = attributes["curvature"] * attributes["cut"]
        return dataclasses.replace(mesh, attributes=attributes)

    @functools.cached_property
    def _repaired(self) -> RepairedMesh:
        return RepairedMesh(self.base.world_points - self.origin, self.base.faces, self.cell, self._vessels)

    def _cropped(self) -> SourceMesh:
        base = self.base
        near = faces_near(base.attributes["rest"], base.faces, self.window)
        if near.any():
            inner = self.window - self.origin + np.array([[self.cell], [-self.cell]])  # Welding moves points a little.
            points, repaired = self._repaired.cropped(base.faces, near, inner)
        else:
            points, repaired = np.zeros(0, np.int64), None
        attributes = {name: np.asarray(values)[points] for name, values in base.attributes.items()}
        faces, uv = np.searchsorted(points, base.faces[near]), None if base.uv is None else base.uv[near]
        mesh = Mesh(base.points[points], faces, uv, attributes, base.transform)
        return SourceMesh(mesh, self.origin, self.cell, None, repaired)
