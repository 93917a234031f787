"""Hardening a liquid into the solid that it lies on (Seddon, LeTarte and Kirk 2012)."""

from dataclasses import dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer, Floats, Vecs, in_runs_of, kernel, qd
from vitriol.core.maths import ROOM_TEMPERATURE, triple
from vitriol.core.selection import Selection
from vitriol.core.tracks import Number, check_number, number_at, transformed
from vitriol.geometry.colliders.view import CollidersView, nearest, normal_of
from vitriol.geometry.solids.accretion import accrete
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.uses import Use
from vitriol.sim.where import Where, weight_buffer
from vitriol.sim.world import World

_TOUCHING_CELLS = 0.3  # The nearest layer of particles, which are half a cell apart.


@causal()
@dataclass(frozen=True)
class Freeze:
    """Solidification: turn the liquid that touches a solid into part of it, where the mask is over one half.

    `Freeze("lava", "ground", between("temperature", high=1100))` builds levees. The solid gains the volume that the
    liquid loses, and keeps the particles and their attributes as its `grains`, from which they can be meshed.

    cooling: how fast the grains' "temperature" approaches the room's, in 1/s.
    """

    liquid: str
    solid: str
    where: Where
    cooling: Number = 0.1

    def __post_init__(self) -> None:
        check_number("Freeze's cooling", self.cooling, 0)

    def uses(self) -> list[Use]:
        return [Use(self.liquid, solids=self.solid, where=self.where), Use(self.solid)]

    def __call__(self, world: World, clock: Clock) -> None:
        liquid, solid = world.liquid(self.liquid), world.solid(self.solid)
        particles, grains = liquid.particles, solid.grains
        for ledger in (liquid.ledger, solid.ledger):
            ledger.setdefault("frozen", 0.0)
        if "temperature" in grains:
            lost = -np.expm1(-number_at(self.cooling, clock.middle) * clock.dt)
            _cool(grains.buffer("temperature"), len(grains), lost, ROOM_TEMPERATURE)
        cold = Selection.over(weight_buffer(self.where, particles, clock), 0.5)
        if world.steps and not len(cold):  # The first step goes on, to refuse a solid that cannot grow.
            return
        to_rest = np.linalg.inv(solid.transform_at(clock.time))
        at_rest = transformed(to_rest, cold.read(particles.buffer("position")) + world.origin)
        reach = _TOUCHING_CELLS * liquid.cell + 0.5 * solid.field.cell  # A coarse solid cannot fill a narrower gap.
        touching = solid.field.sample(at_rest) < min(reach, 0.9 * solid.band)
        if not len(at_rest := at_rest[touching]):
            return
        frozen = Selection.at(cold.indices[touching], len(particles))
        accrete(solid, at_rest, len(at_rest) * liquid.particle_volume, liquid.cell / 2)
        kept = [name for name in particles if name not in ("id", "position", "velocity") and not name.startswith("_")]
        grains.radius = particles.radius
        grains.add(at_rest - grains.origin, **{name: frozen.gather(particles.buffer(name)) for name in kept})
        liquid.drain(frozen, "frozen")
        grown = solid.in_world(at_rest, clock.time) - world.origin
        box = Buffer.of(np.array([grown.min(0), grown.max(0)]) + 4 * liquid.cell * np.array([[-1], [1]]))
        bodies = world.colliders(self.solid).view(clock.time, clock.dt)
        for other in (each for each in world.values() if isinstance(each, Liquid)):
            position = other.particles.buffer("position")
            _push_out(bodies, len(position), int(other is liquid), box.constant, solid.cell, position)


@kernel
def _cool(kelvin: Floats, count: int, lost: float, room: float) -> None:
    in_runs_of(8192)
    for n in range(count):
        kelvin[n] = kelvin[n] - lost * qd.max(kelvin[n] - room, 0.0)


@kernel
def _push_out(bodies: CollidersView, count: int, anywhere: int, box: Floats, cell: float, position: Vecs) -> None:
    """Lift the particles that a solid has grown over back on to its surface: any, or those in a box."""
    in_runs_of(1024)
    for n in range(count):
        at = position[n]
        tries = qd.select(anywhere or qd.min(at - triple(box, 0), triple(box, 3) - at).min() >= 0, 8, 0)
        while tries > 0:
            body = -1
            found = nearest(bodies, at, body)
            tries = qd.select(body >= 0 and found[3] < 0.02 * cell, tries - 1, -1)
            if tries >= 0:
                at += (0.07 * cell - found[3]) * normal_of(bodies, body, found)
        position[n] = at
