"""Turning an eaten solid back into its assets (Aubel and Ong 2020)."""

import dataclasses

import numpy as np

from vitriol.core.errors import VitriolError, check_range
from vitriol.core.field import Field
from vitriol.core.mesh import Mesh
from vitriol.core.tiles import TILE_VALUES, Slot, Tiles
from vitriol.geometry.islands import island_volumes, keep_points, label_islands
from vitriol.geometry.octahedra import contour
from vitriol.geometry.solid import Solid
from vitriol.geometry.uv_transfer import UvSource

_LEAST_CUT = 0.15  # The share of a piece's surface that acid must have made for it to count as a crumb.


class Reconstruction:
    """Meshes a solid's assets as they are on any frame: `Reconstruction(clip[0]["set"])(clip[12]["set"])`.

    Each asset is its own original shape less what was eaten, so it takes its UVs from itself and never from a
    neighbour. The attribute "cut" goes from 0 on the original surface to 1 on matter that was laid bare.

    smallest: pieces that acid has cut free and that hold under this many m³ are removed. By default, 0.3% of the
        solid. Loose details that were always there stay, and so does whatever touches another asset.
    """

    def __init__(self, solid: Solid, smallest: float | None = None) -> None:
        if not isinstance(solid, Solid):
            raise VitriolError(f'Reconstruction was given a {type(solid).__name__}; give a Solid, as clip[0]["set"].')
        self.smallest = 0.003 * solid.ledger["initial"] if smallest is None else smallest
        check_range("Reconstruction's smallest", self.smallest, 0)
        self._parts = solid.parts or dict.fromkeys(solid.shapes, solid.original)
        meshes = {name: shape if isinstance(shape, Mesh) else shape.mesh() for name, shape in solid.shapes.items()}
        origin = solid.field.origin
        self._uvs = {name: UvSource(mesh, origin) for name, mesh in meshes.items() if mesh.uv is not None}
        self._last: dict[str, tuple[Field, Mesh]] = {}

    def __call__(self, solid: Solid) -> dict[str, Mesh]:
        """Return each asset by name, as closed quads at rest, with the solid's motion in the transform."""
        if list(solid.shapes) != list(self._parts):
            raise VitriolError("A Reconstruction was called on another solid than its own. Make one for each solid.")
        now, pose = solid.field, solid.transform_at(solid.time)
        rise = Field(now.tiles, now.buffer.read() - solid.original.on(now.tiles).values, now.cell, now.origin)
        eaten = np.flatnonzero(rise.values.reshape(-1, TILE_VALUES).any(1))
        for name, part in self._parts.items():
            left = _what_is_left(part, now, rise, eaten)
            if name not in self._last or not _same(left, self._last[name][0]):
                self._last[name] = left, self._meshed(name, left, part)
        return {
            name: dataclasses.replace(self._without_crumbs(name), transform=pose @ mesh.transform)
            for name, (_, mesh) in self._last.items()
        }

    def _meshed(self, name: str, left: Field, part: Field) -> Mesh:
        mesh = contour(left)
        depth = Field(left.tiles, left.values - part.on(left.tiles).values, left.cell).sample(mesh.points) / left.cell
        attributes = mesh.attributes | {"cut": np.clip(2 * depth - 0.1, 0, 1)}
        uv = self._uvs[name].corner_uvs(mesh) if name in self._uvs else None
        return dataclasses.replace(mesh, uv=uv, attributes=attributes)

    def _without_crumbs(self, name: str) -> Mesh:
        mesh = self._last[name][1]
        if not mesh.attributes["cut"].any():
            return mesh
        island = label_islands(mesh.faces, len(mesh.points))
        crumb = np.abs(island_volumes(mesh, island)) < self.smallest
        crumb &= np.bincount(island, mesh.attributes["cut"] > 0) > _LEAST_CUT * np.bincount(island)
        for other, (left, _) in self._last.items():
            if other != name and crumb.any():
                suspects = np.flatnonzero(crumb[island])
                held = left.sample(mesh.points[suspects] + left.origin) < 0.5 * left.cell
                crumb[island[suspects[held]]] = False
        return keep_points(mesh, ~crumb[island])


def _what_is_left(part: Field, now: Field, rise: Field, eaten: np.ndarray) -> Field:
    """Intersect an asset with the solid, in the samples of the slots `eaten` that have risen."""
    coords = now.tiles.coords[eaten - int(Slot.FIRST)]
    ours = part.tiles.find(coords) != Slot.OUTSIDE
    coords, eaten = coords[ours], eaten[ours]
    left = part.on(Tiles(np.concatenate([part.tiles.coords, coords]), part.tiles.inside))
    values, slots = left.values.reshape(-1, TILE_VALUES), left.tiles.find(coords)
    risen, current = (field.buffer.read().reshape(-1, TILE_VALUES)[eaten] for field in (rise, now))
    values[slots] = np.where(risen > 0, np.maximum(values[slots], current), values[slots])
    return left


def _same(first: Field, second: Field) -> bool:
    return first.tiles.same_as(second.tiles) and np.array_equal(first.buffer.read(), second.buffer.read())
