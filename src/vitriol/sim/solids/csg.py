"""CSG on solids: holes that grow, and cavities that drips run from (Dwivedi and others 2020)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitriol.core.boxes import grown, overlaps
from vitriol.core.causal import causal
from vitriol.core.errors import VitriolError, check_range
from vitriol.core.mesh import Mesh
from vitriol.core.tiles import TILE, TILE_VALUES, WITHIN
from vitriol.core.tracks import transformed
from vitriol.geometry.shapes import Shape
from vitriol.geometry.solids.solid import Solid
from vitriol.sim.clock import Clock
from vitriol.sim.particles.lattice import sites_below
from vitriol.sim.particles.sources import columns_at, format_point, lattice_sdf
from vitriol.sim.region import Region
from vitriol.sim.uses import Role, Use
from vitriol.sim.world import World


@dataclass(frozen=True)
class Subtract:
    """A boolean (CSG) difference: cut a shape out of a solid, in the solid's rest pose. What is cut stays cut.

    shape: a primitive or mesh, or a function that takes the time in seconds and returns one, or None for no cut.
    """

    solid: str
    shape: Shape | Mesh | Callable[[float], Shape | Mesh | None]

    def uses(self) -> list[Use]:
        return [Use(self.solid)]

    def __call__(self, world: World, clock: Clock) -> None:
        shape = self.shape(clock.time + clock.dt) if callable(self.shape) else self.shape
        if not isinstance(shape, Shape | Mesh | None):
            raise VitriolError(f"Subtract was given a {type(shape).__name__}; give a Shape or a Mesh.")
        last: list[object] = world.scratch_of(self, lambda: [None])
        if shape is not None and shape is not last[0]:
            last[0] = shape
            _cut(world.solid(self.solid), shape)


@causal(begins="time")
@dataclass(frozen=True)
class Drip:
    """At `time` seconds, turn the part of a solid that is within `cavity` into liquid, which then runs out of it.

    cavity: a primitive or mesh that breaks the solid's surface. One that slopes down to its opening empties best.
    attributes: the values that the particles get.
    """

    liquid: str
    solid: str
    cavity: Shape | Mesh
    time: float = 0.0
    attributes: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_range("Drip's time", self.time, 0)
        if not isinstance(self.cavity, Shape | Mesh):
            raise VitriolError(f"Drip's cavity is a {type(self.cavity).__name__}; give a Shape or a Mesh.")

    def uses(self) -> list[Use]:
        return [Use(self.liquid, Role.SOURCE, given=self.attributes), Use(self.solid)]

    def prepare(self, world: World, clock: Clock) -> None:
        """Refuse a cavity that could not drip now, if it opens only later."""
        if self.time and self.liquid in world and self.solid in world:
            world.solid(self.solid).transform_at(clock.time)
            self._sites(world)

    def __call__(self, world: World, clock: Clock) -> None:
        if clock.memory or clock.middle < self.time:
            return
        liquid, solid, sites = world.liquid(self.liquid), world.solid(self.solid), self._sites(world)
        clock.memory["done"] = True
        sites = transformed(solid.transform_at(clock.time), sites[solid.field.sample(sites) < 0])
        _cut(solid, self.cavity)
        liquid.add("released", (sites - world.origin).astype(np.float32), columns_at(self.attributes, clock.time))

    def _sites(self, world: World) -> np.ndarray:
        liquid, solid = world.liquid(self.liquid), world.solid(self.solid)
        sites = sites_below(lattice_sdf([self.cavity], self.liquid, liquid.cell / 2, world.origin), 0.0) + world.origin
        inside, name = solid.original.sample(sites) < 0, f"The cavity at {format_point(self.cavity.bounds.mean(0))}"
        if not inside.any():
            raise VitriolError(f"{name} holds none of '{self.solid}'. Move it further in, or enlarge it.")
        if inside.all():
            raise VitriolError(f"{name} is sealed within '{self.solid}'. Move it until it breaks the surface.")
        return sites


def _cut(solid: Solid, shape: Shape | Mesh) -> None:
    before = solid.field
    band, tiles = before.outside, np.concatenate([before.tiles.coords, before.tiles.inside])
    low, high = np.floor((shape.bounds + [[-band], [band]] - before.origin) / (before.cell * TILE))
    at_rest = tiles - np.round(solid.pieces.shifts / (before.cell * TILE))[solid.pieces.of_tiles(tiles)]
    near = ((at_rest >= low) & (at_rest <= high)).all(1)
    if is_reposed := bool(solid.skin and solid.skin.given):  # The shape is placed on another pose than is stored.
        middles = solid.as_given(before.origin + (tiles + 0.5) * (TILE * before.cell))
        near = overlaps(np.stack([middles] * 2, 1), grown(shape.bounds, band + 2 * TILE * before.cell))
    coords, points = tiles[near], before.origin + (at_rest[near, None] * TILE + WITHIN).reshape(-1, 3) * before.cell
    if is_reposed and len(coords):
        points = solid.as_given(before.origin + (coords[:, None] * TILE + WITHIN).reshape(-1, 3) * before.cell)
    depth = np.minimum(-Region(shape, band).distance(points), band).astype(np.float32).reshape(-1, TILE_VALUES)
    changed = (depth > before.buffer.read().reshape(-1, TILE_VALUES)[before.tiles.find(coords)]).any(1)
    if changed.any():
        slots = solid.open_tiles(coords[changed])
        values = solid.field.values.reshape(-1, TILE_VALUES)
        values[slots] = np.maximum(values[slots], depth[changed])
        solid.edited(before.origin + (coords[changed] + 0.5) * (TILE * before.cell))
        solid.book_erosion()
