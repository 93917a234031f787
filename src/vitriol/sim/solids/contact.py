"""Finding the liquid that touches a solid, and making it cling (Aubel and Ong 2020)."""

from dataclasses import dataclass

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Floats, Vecs, in_runs_of, kernel
from vitriol.core.errors import VitriolError
from vitriol.core.maths import eased
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.geometry.colliders.view import CollidersView, body_velocity, nearest, normal_of
from vitriol.numerics.masks import decayed
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.liquid import SOURCE_THICKNESS, Liquid
from vitriol.sim.particles.forces import kicks, pace_of_acceleration
from vitriol.sim.solids.film import Depths, depth_of, distances
from vitriol.sim.swarms.swarm import Swarm
from vitriol.sim.uses import Role, Use
from vitriol.sim.where import Where
from vitriol.sim.world import Names, World

_WIDEST = 1e9  # In metres. Such a band holds every particle, and an endless one has no lattice to be searched on.


@causal()
@dataclass(frozen=True)
class Contact:
    """A collision mask: set the attribute "colliding" to 1 on `solids`, easing to exactly 0 at `band` metres away.

    The band is one cell of the liquid by default. For a liquid that carves, it is twice `Carve`'s film if that is
    more, so that as much liquid touches at any resolution. A swarm can be given in the liquid's place.
    """

    liquid: str
    solids: Names = None
    band: Number | None = None

    def __post_init__(self) -> None:
        if self.band is not None:
            check_number("Contact's band", self.band, 1e-9)

    def uses(self) -> list[Use]:
        return [Use(self.liquid, solids=self.solids, replaces=["colliding"])]

    def __call__(self, world: World, clock: Clock) -> None:
        carrier, colliders = world.carrier(self.liquid), world.colliders(self.solids)
        band = self._band(carrier, min(carrier.cell, colliders.reach), clock.middle)
        distance = distances(colliders, carrier.particles.buffer("position"), band, clock.time, clock.dt)
        _ease(len(distance), band.least, band.own.constant, len(band.own), distance)
        carrier.particles.put("colliding", distance)

    def _band(self, carrier: Liquid | Swarm, least: float, time: float) -> Depths:
        """Return the band, which a liquid keeps for `Carve`."""
        given = None if self.band is None else min(number_at(self.band, time), _WIDEST)
        if isinstance(carrier, Swarm):
            return Depths(given or least)
        carrier.band = given or (None if carrier.film is None else max(least, 2 * carrier.film))
        if carrier.band is None:  # Twice each one's film.
            return Depths(least, carrier.particles.buffer_or_none(SOURCE_THICKNESS))
        return Depths(carrier.band)


@causal()
@dataclass(frozen=True)
class Stick:
    """Adhesion: make liquid cling to `solids`, in proportion to "colliding", and leave it free elsewhere.

    strength: the pull toward the surface, in m/s². Over 9.81 it can hold a film under an overhang.
    grip: how fast the liquid takes on the surface's velocity, in 1/s. A film runs down at about 9.81 / grip m/s.
    """

    liquid: str
    solids: Names = None
    strength: Number = 30.0
    grip: Number = 15.0
    where: Where | None = None

    def __post_init__(self) -> None:
        check_number("Stick's strength", self.strength, 0)
        check_number("Stick's grip", self.grip, 0)

    def uses(self) -> list[Use]:
        return [Use(self.liquid, Role.FORCE, solids=self.solids, where=self.where, needs=["colliding"])]

    def __call__(self, world: World, clock: Clock) -> None:
        particles = world.liquid(self.liquid).particles
        if "colliding" not in particles:
            raise VitriolError(f"Stick needs to know what '{self.liquid}' touches. Put a Contact before it.")
        colliders, seconds = world.colliders(self.solids), kicks(self.where, particles, clock, 0.0)
        # `pace` keeps within this limit. When substeps are capped, which is reported, more would make the film boil.
        pull = min(number_at(self.strength, clock.middle), world.liquid(self.liquid).cell / clock.dt**2)
        _stick(
            colliders.view(clock.time, clock.dt), particles.buffer("position").constant,
            particles.buffer("colliding").constant, seconds.constant, len(particles), min(colliders.reach, 1e30),
            min(number_at(self.grip, clock.middle), 1e30), pull, particles.buffer("velocity"),
        )  # fmt: skip

    def pace(self, world: World, clock: Clock) -> float:
        return pace_of_acceleration(world.liquid(self.liquid), number_at(self.strength, clock.time))


@kernel
def _ease(count: int, least: float, own: Floats, has_own: int, distance: Floats) -> None:
    in_runs_of(8192)
    for n in range(count):
        distance[n] = eased(1.0 - distance[n] / depth_of(least, own, has_own, n))


@kernel
def _stick(
    bodies: CollidersView, position: Vecs, colliding: Floats, seconds: Floats, count: int, reach: float, grip: float,
    pull: float, velocity: Vecs,
) -> None:  # fmt: skip
    in_runs_of(512)
    for n in range(count):
        dose, body = colliding[n] * seconds[n], -1
        if dose != 0:
            found = nearest(bodies, position[n], body)
            if body >= 0 and found[3] < reach:  # Beyond the SDF's band there is no normal or velocity.
                slip = velocity[n] - body_velocity(bodies, body, position[n])
                velocity[n] = velocity[n] - decayed(grip * dose) * slip - pull * dose * normal_of(bodies, body, found)
