"""Eroding a solid with a liquid (Aubel and Ong 2020)."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import VitriolError, check_positive, check_range
from vitriol.core.internal import internal
from vitriol.core.mesh import Mesh
from vitriol.core.selection import Selection
from vitriol.core.tiles import TILE
from vitriol.core.tracks import Number, check_number, number_at, transformed
from vitriol.geometry.colliders.sweep import sweep
from vitriol.geometry.shapes import Shape
from vitriol.geometry.solids.erosion import Appetite, Pitting, Reached, Removal, erode, spheres_about
from vitriol.geometry.solids.pieces import GAP_TILES
from vitriol.geometry.solids.solid import Solid
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.heat import cool
from vitriol.sim.masks import touching
from vitriol.sim.particles.rounding import whole_particles
from vitriol.sim.region import Region, are_shapes, as_list
from vitriol.sim.solids.film import LiquidFilm, films_of, share_in_film
from vitriol.sim.uses import Use
from vitriol.sim.where import Where, weight_buffer
from vitriol.sim.world import World


@causal()
@internal("appetite")
@dataclass(frozen=True)
class Carve:
    """Erosion: subtract spheres about a liquid's particles from a solid's SDF.

    rate: how fast the surface recedes under deep liquid of weight 1, in m/s. Infinity cuts the spheres out whole each
        step.
    radius: of the spheres, in metres. By default one cell of the liquid, or two of the solid if that is more, and
        liquid that is leaving the surface then eats only within about `film` of it.
    smoothing: how far the spheres are blended before they cut, in metres.
    release: the share of the eaten volume that becomes liquid. It takes the attributes of the particle that ate it,
        so it is never fresher than that one, and a finite amount of acid always stops.
    pitting: from 0 to 1, how much the rate varies through the solid, in pits of `pit_size` metres.
    protect: shapes, placed on the solid at rest, inside which it is never changed.
    latent: the kelvin that a liquid loses in melting its own volume of the solid. Without it, what hot liquid releases
        is as hot, and melts on for ever.
    carries: by asset, attributes for the liquid that is released from it, as in {"grate": {"metal": 1}}. What other
        assets release has 0 for them.
    within: shapes, placed likewise, outside which it is never changed: a stencil, such as `lettering` gives.
    film: the depth of liquid, in metres, that eats at the full rate. A thinner film eats in proportion to its depth,
        and so a drop to its volume, at any resolution. By default it follows each particle's source: about a quarter
        of a nozzle's radius. It counts as half of `Contact`'s band at most. With 0, or for particles that had no
        source, any drop eats at the full rate.
    erodibility: by asset, how fast this liquid eats it, in place of the solid's own figure: one number, or one for
        each of its layers.
    measure: set the attribute "eating", for `Fizz`: the share of its own volume that each particle eats in a second.
    """

    solid: str
    by: str
    rate: Number = 0.1
    where: Where | None = touching
    radius: Number | None = None
    _: KW_ONLY
    smoothing: float = 0.0
    release: Number = 0.0
    pitting: Number = 0.0
    pit_size: float = 0.05
    protect: Shape | Mesh | Sequence[Shape | Mesh] = ()
    latent: Number = 0.0
    carries: Mapping[str, Mapping[str, Number]] = field(default_factory=dict)
    within: Shape | Mesh | Sequence[Shape | Mesh] = ()
    film: Number | None = None
    erodibility: Mapping[str, float | Sequence[float]] = field(default_factory=dict)
    measure: bool = False

    def __post_init__(self) -> None:
        check_number("Carve's rate", self.rate, 0)
        check_number("Carve's radius", 1.0 if self.radius is None else self.radius, 1e-9, 1e6)
        check_range("Carve's smoothing", self.smoothing, 0, 1e6)
        check_number("Carve's release", self.release, 0, 1)
        check_number("Carve's pitting", self.pitting, 0, 1)
        check_positive("Carve's pit_size", self.pit_size)
        check_number("Carve's latent", self.latent, 0, 1e6)
        check_number("Carve's film", self.film or 0, 0, 1e6)
        for asset, rates in self.erodibility.items():
            for rate in np.ravel(rates).tolist():
                check_range(f"Carve's erodibility of '{asset}'", rate, 0, 1e6)
        for name, shapes in (("protect", self.protect), ("within", self.within)):
            if not are_shapes(shapes):
                raise VitriolError(f"Carve's {name} must be a Shape or a Mesh, or a list of them.")
        for asset, attributes in self.carries.items():
            for name, value in attributes.items():
                check_number(f"The attribute '{name}' that '{asset}' carries", value)

    def uses(self) -> list[Use]:
        cooled = ["temperature"] if self.latent else []
        carried = [name for attributes in self.carries.values() for name in attributes]
        written = cooled + ["eating"] * self.measure
        liquid = Use(self.by, solids=self.solid, where=self.where, reads=cooled, writes=written, given=carried)
        return [Use(self.solid), liquid]

    def __call__(self, world: World, clock: Clock) -> None:
        solid, liquid = world.solid(self.solid), world.liquid(self.by)
        for asset, attributes in self.carries.items():
            if clock.memory.get("owed") is None:
                solid.assets_named(asset, "Carve's carries")
            for name in (name for name in attributes if name not in liquid.particles):
                liquid.particles[name] = 0.0
        if self.measure:
            liquid.particles.put("eating", Buffer.zeros(len(liquid.particles)))
        liquid.film = None if self.film is None else number_at(self.film, clock.middle)
        weights, depth = (
            weight_buffer(self.where, liquid.particles, clock),
            number_at(self.rate, clock.middle) * clock.dt,
        )
        eating = Selection.over(weights)
        clock.memory["strongest"] = float(len(eating) > 0 or not len(weights))
        if not len(eating) or depth == 0:
            return
        radius = max(liquid.cell, 2 * solid.field.cell) if self.radius is None else number_at(self.radius, clock.middle)
        points, weight = eating.read(liquid.particles.buffer("position")), eating.read(weights)
        clock.memory["strongest"] = min(float(weight.max()), 1.0)
        # Only the liquid in Contact's band is counted, and a full band must eat at the full rate.
        full_depth = np.minimum(films_of(liquid, eating), (liquid.band or math.inf) / 2)
        dose, by_volume = weight, full_depth.any() and math.isfinite(depth)
        if by_volume and self.radius is None:  # Spheres as wide as a cell would reach liquid that has left the solid.
            dose = weight * share_in_film(liquid, eating, full_depth, world.colliders(self.solid), clock.time, clock.dt)
        dosed = np.flatnonzero(dose)
        owners, centres = self._centres(world, clock, points.take(dosed, 0), radius)
        if not len(owners := dosed[owners]):
            return
        film = LiquidFilm(points, np.maximum(2 * full_depth, radius))

        def supplied(reached: Reached, areas: Buffer) -> np.ndarray:
            wetted = np.bincount(owners, reached.summed(areas), len(eating)) * solid.cell**2
            needed = wetted * (full_depth / liquid.particle_volume)
            return np.where(full_depth > 0, np.minimum(film.ratio(dose, weight * needed), 1), 1)[owners]

        spheres, doses = spheres_about(solid, centres, radius, self.smoothing), min(depth, 1e9) * weight[owners]
        pitting = Pitting(number_at(self.pitting, clock.middle), self.pit_size, clock.seed[0])
        speeds, protected = solid.matter.erodibility(self.erodibility), self._protection(solid)
        removal = erode(solid, spheres, speeds, doses, pitting, protected, supplied if by_volume else None)
        eaten = np.bincount(owners, removal.by_sphere, len(eating)) / liquid.particle_volume
        if latent := number_at(self.latent, clock.middle):
            cool(liquid, Buffer.of(latent * weight * film.ratio(eaten, weight)), eating, "melted")
        self._release(world, removal, eating, owners, clock)
        if self.measure:
            eating.scatter(liquid.particles.buffer("eating"), eaten / clock.dt)

    def appetite(self, world: World) -> Appetite:
        solid = world.solid(self.solid)
        return Appetite(solid.matter.erodibility(self.erodibility) > 0, self._protection(solid))

    def pace(self, world: World, clock: Clock) -> float:
        """Keep a step's recession within what the spheres always reach: half their radius, from half a cell to one."""
        solid, rate = world.solid(self.solid), number_at(self.rate, clock.time)
        erodibility = float(solid.matter.erodibility(self.erodibility).max(initial=1))
        # Spent acid must not shorten the steps of a pool that it lies in.
        fastest = rate * erodibility * (1 + number_at(self.pitting, clock.time)) * clock.memory.get("strongest", 1.0)
        radius = math.inf if self.radius is None else number_at(self.radius, clock.time)
        reach = min(max(radius, solid.field.cell) / 2, solid.field.cell)
        return max(clock.cfl, 2) * fastest / reach if math.isfinite(rate) else 0.0

    def _centres(self, world: World, clock: Clock, points: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
        """Return which points' spheres may reach the solid, once for each piece, and where they are in its field."""
        solid = world.solid(self.solid)
        if len(solid.pieces) == 1 and solid.skin is None:
            centres = transformed(np.linalg.inv(solid.poses_at(clock.time)[0]), points + world.origin)
            centres += solid.pieces.shifts
            near = np.flatnonzero(solid.field.sample(centres) < radius + solid.field.cell + 2 * self.smoothing)
            return near, centres.take(near, 0)
        if radius + self.smoothing > (most := TILE * GAP_TILES / 3 * solid.field.cell):
            raise VitriolError(f"Carve's radius and smoothing are too wide for pieces; keep them under {most:.3g} m.")
        pieces = world.colliders(self.solid)
        if radius > pieces.reach:
            clock.warn(
                f"Carve reaches only {pieces.reach:.3g} m into the pieces of '{self.solid}', less than its radius. "
                "Lower the radius, or give the solid larger cells."
            )
        return pieces.atlas_points(points, radius + solid.field.cell, clock.time, clock.dt)

    @functools.cached_property
    def _regions(self) -> Callable[[str, float], list[Region]]:
        return functools.cache(lambda name, cell: [Region(shape, cell=cell) for shape in as_list(getattr(self, name))])

    def _protection(self, solid: Solid) -> Callable[[np.ndarray], np.ndarray] | None:
        return functools.partial(self._protected, solid) if self.protect or self.within else None

    def _protected(self, solid: Solid, points: np.ndarray) -> np.ndarray:
        kept = _inside(self._regions("protect", math.inf), points)
        return kept | ~_inside(self._regions("within", solid.cell), points) if self.within else kept

    def _release(self, world: World, removal: Removal, eating: Selection, owners: np.ndarray, clock: Clock) -> None:
        """Turn a share of what was removed into particles, carrying the fraction of one over to the next step.

        owners: for each sphere, its particle among those that are `eating`.
        """
        solid, liquid = world.solid(self.solid), world.liquid(self.by)
        share = number_at(self.release, clock.middle) / liquid.particle_volume
        if not share or not removal.by_sphere.any():
            return
        if not len(chosen := whole_particles(removal.volumes * share, clock)):
            return
        particles, born = liquid.particles, removal.points_in(solid, chosen, clock.random)
        parents = Selection.at(eating.indices[owners[removal.nearest[chosen]]], len(particles))
        inherited: dict[str, Any] = {name: parents.gather(particles.buffer(name)) for name in particles if name != "id"}
        position = inherited.pop("position")
        assets = solid.asset_at(born) if self.carries else None
        inherited |= {column: np.zeros(len(born), np.float32) for each in self.carries.values() for column in each}
        for name, attributes in self.carries.items():
            for column, value in attributes.items():
                inherited[column][solid.assets_named(name, "carries")[assets]] = number_at(value, clock.middle)
        born = (solid.in_world(born, clock.time) - particles.origin).astype(np.float32)
        # A sphere reaches through other solids, and the liquid that it frees must stay on this side of them.
        others = world.colliders([name for name in world.collider_names() if name != self.solid])
        sweep(others.view(clock.time, 0.0), position, Buffer(born), Buffer.zeros(born.shape), 0.1 * liquid.cell)
        liquid.add("released", position.read(), inherited)


def _inside(regions: Sequence[Region], points: np.ndarray) -> np.ndarray:
    return np.any([np.zeros(len(points), bool), *(region.distance(points) <= 0 for region in regions)], axis=0)
