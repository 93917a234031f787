"""What an eaten solid gives to a gas: steam at the rim of the erosion, and fuel where it burns (Aubel and Ong 2020)."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import check_positive, check_range
from vitriol.core.internal import internal
from vitriol.core.maths import smoothstep
from vitriol.core.tiles import Tiles
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.numerics.liquid.sdf import PARTICLES_PER_CELL
from vitriol.numerics.splat import Splat, tiles_touched
from vitriol.sim.clock import Clock
from vitriol.sim.gases.forces import drag_along
from vitriol.sim.gases.injection import DRAG_RATE, flickering, inject
from vitriol.sim.gases.placing import off_solids
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.solids.film import reacting_volumes
from vitriol.sim.solids.marked_surface import MarkedSurface, flame_strength
from vitriol.sim.uses import Role, Use
from vitriol.sim.where import Where, weights
from vitriol.sim.world import World

_UNEATEN = 0.005  # The weight of contact far from any erosion, which is all that there is at the first touch.


@internal("sources")
@causal()
@dataclass(frozen=True)
class Steam:
    """Give off steam in proportion to the liquid that touches a solid, from the rim of what that has eaten.

    Liquid touches within twice `Carve`'s film of the solid, at any resolution.
    rate: the extinction, in 1/m, that the touching liquid would give to its own volume in a second.
    temperature: of the steam, in kelvin, by which it rises.
    rim: False gives it off where each particle is, and so traps some in the pits and under the liquid.
    flicker: as in `Inject`.
    """

    gas: str
    solid: str
    by: str
    rate: Number = 2000.0
    temperature: Number = 400.0
    where: Where | None = None
    rim: bool = True
    flicker: Number = 0.95

    def __post_init__(self) -> None:
        check_number("Steam's rate", self.rate, 0, 1e12)
        check_number("Steam's temperature", self.temperature, 1, 3000)
        check_number("Steam's flicker", self.flicker, 0, 1)

    def uses(self) -> list[Use]:
        return [Use(self.gas, Role.SOURCE), Use(self.solid), Use(self.by, solids=self.solid, where=self.where)]

    def __call__(self, world: World, clock: Clock) -> None:
        points, volumes = self.sources(world, clock)
        if len(points):
            gas, smoke = world.gas(self.gas), number_at(self.rate, clock.middle) * clock.dt
            kelvin = number_at(self.temperature, clock.middle)
            shares = volumes * flickering(gas, points, number_at(self.flicker, clock.middle), clock)
            volumes = shares * (volumes.sum() / max(shares.sum(), 1e-30))
            inject(world, clock, gas, f"Steam from '{self.solid}'", points, volumes, smoke, 0.0, kelvin)

    def sources(self, world: World, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
        """Return where steam comes from, in metres from the world's origin, and each place's share of the liquid."""
        solid, liquid = world.solid(self.solid), world.liquid(self.by)
        position, cell, colliders = liquid.particles.buffer("position").read(), liquid.cell, world.colliders(self.solid)
        volumes = reacting_volumes(liquid, colliders, solid.time, clock.dt) * weights(
            self.where, liquid.particles, clock
        )
        which = np.flatnonzero(volumes)
        if not self.rim or not len(which):
            return position[which], volumes[which]
        near, points = colliders.atlas_points(position[which], colliders.reach, solid.time, clock.dt)
        near, first = np.unique(near, return_index=True)
        if not len(near):
            return position[which], volumes[which]
        which, points = which[near], points[first]
        height, outward = solid.original_at(points)
        eaten = smoothstep((solid.field.sample(points) - height) / (0.3 * cell))
        shares = volumes[which] * np.exp(-((height.astype(np.float64) / cell) ** 2).clip(0, 30)) * (eaten + _UNEATEN)
        kept = shares > 0.2 * _UNEATEN * shares.max()
        points, outward = points[kept], solid.turned(points[kept], outward[kept], solid.time)
        lifted = position[which[kept]] + np.maximum(0.5 * cell - height[kept], 0)[:, None] * outward
        # A replayed liquid is as it was at the end of the frame, and a solid that moves would leave a puff for each.
        behind = solid.in_world(points, clock.time) - solid.in_world(points, solid.time)
        lifted = _lifted_out_of(liquid, lifted, outward) + behind.astype(np.float32)
        lifted = off_solids(world, clock, world.gas(self.gas), lifted)
        return lifted, shares[kept] * (volumes.sum() / shares[kept].sum())


def _lifted_out_of(liquid: Liquid, points: np.ndarray, outward: np.ndarray) -> np.ndarray:
    """Move points outward until they leave a liquid, by three cells at most."""
    position = liquid.particles.buffer("position").read()
    tiles = Tiles(tiles_touched(position, liquid.cell))
    density = Splat(tiles, liquid.cell, position).spread(np.ones(len(position)))
    for _ in range(6):
        submerged = Splat(tiles, liquid.cell, points).read(density) > 0.15 * PARTICLES_PER_CELL
        points = points + 0.5 * liquid.cell * submerged[:, None] * outward
    return points.astype(np.float32)


@internal("sources")
@causal()
@dataclass(frozen=True, eq=False)
class Kindle:
    """Give off burning vapour from the part of a solid's surface that `Scorch` has lit. `Burn` makes it a flame.

    From a character it leaves with the skin's velocity, so flames cling to it and trail behind.

    flux: in kg/(m² s). Wood gives about 0.02.
    temperature: of the vapour, in kelvin. It must be over the fuel's autoignition.
    lasts: the seconds for which a place burns.
    fuel: by asset, a multiple of the flux. The default is its substance's, or else 1. Where it is 0,
        a `Scorch` in the same simulation lets no fire cross.
    flicker: as in `Inject`.
    """

    gas: str
    marks: str
    solid: str
    flux: Number = 0.02
    _: KW_ONLY
    temperature: Number = 900.0
    lasts: float = 10.0
    fuel: Mapping[str, float] = field(default_factory=dict)
    flicker: Number = 0.8

    def __post_init__(self) -> None:
        check_number("Kindle's flux", self.flux, 0, 1e6)
        check_number("Kindle's temperature", self.temperature, 1, 3000)
        check_positive("Kindle's lasts", self.lasts)
        check_number("Kindle's flicker", self.flicker, 0, 1)
        for name, share in self.fuel.items():
            check_range(f"The fuel of '{name}'", share, 0, 1e6)

    def uses(self) -> list[Use]:
        return [Use(self.gas, Role.SOURCE), Use(self.marks), Use(self.solid)]

    def __call__(self, world: World, clock: Clock) -> None:
        if self.fuel and self.marks not in world.borrowed:
            world.marks(self.marks).fuel = dict(self.fuel)
        gas, (points, areas, velocities) = world.gas(self.gas), self._moving_sources(world, clock)
        if len(points) and (kilograms := number_at(self.flux, clock.middle) * float(areas.sum()) * clock.dt):
            volumes = areas * gas.fine_cell * flickering(gas, points, number_at(self.flicker, clock.middle), clock)
            kelvin = number_at(self.temperature, clock.middle)
            inject(world, clock, gas, f"Fuel from '{self.solid}'", points, volumes, 0.0, kilograms, kelvin)
            if velocities is not None:
                drag_along(gas, points, areas * gas.fine_cell, velocities, DRAG_RATE * clock.dt)

    def sources(self, world: World, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
        """Return points just off the burning surface, in metres from the world's origin, and their areas in m²."""
        return self._moving_sources(world, clock)[:2]

    def _moving_sources(self, world: World, clock: Clock) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Return those, and their velocities over the step if the solid deforms."""
        solid, gas = world.solid(self.solid), world.gas(self.gas)
        lift = min(0.6 * gas.fine_cell, 2 * solid.field.cell)
        marks, found = world.marks(self.marks), world.scratch_of(self, list[np.ndarray])
        state = [marks.grids.get("lit", np.zeros(0)), solid.pieces.edits]
        if not found or not all(map(np.array_equal, state, found)):
            surface = MarkedSurface.of(solid, marks)
            lit = marks.lit_in(surface.cells)
            surface, lit = surface.only(np.isfinite(lit)), lit[np.isfinite(lit)]
            found[:] = *map(np.copy, state), surface.lifted(lift), lit, surface.fuel(self.fuel) * solid.field.cell**2
        points, lit, areas = found[2:]
        areas = areas * flame_strength(lit, self.lasts, clock)
        rest, areas = points[areas > 0], areas[areas > 0]
        now = solid.in_world(rest, clock.time)
        points = (now - world.origin).astype(np.float32)
        free = world.colliders().distance(Buffer(points), clock.time, clock.dt) > 0.7 * lift  # Not in a crack.
        velocities = None
        if solid.skin is not None:
            velocities = (solid.in_world(rest[free], clock.time + clock.dt) - now[free]) / clock.dt
        return off_solids(world, clock, gas, points[free]), areas[free], velocities
