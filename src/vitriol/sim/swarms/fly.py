"""Moving a swarm among solids and characters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import AnyArray, Buffer, Floats, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.core.deforming import Deforming
from vitriol.core.errors import VitriolError, check_positive
from vitriol.core.maths import smoothstep
from vitriol.core.particles import BORN, Particles
from vitriol.core.selection import Selection, set_row
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.geometry.colliders.moving_faces import MovingFaces, rebound
from vitriol.geometry.colliders.sweep import sweep
from vitriol.numerics.reductions import extremes
from vitriol.sim.clock import Clock
from vitriol.sim.element import Element, ask
from vitriol.sim.region import as_list
from vitriol.sim.swarms.swarm import Swarm
from vitriol.sim.trails import BOUNCE, is_followed
from vitriol.sim.uses import Role, Use
from vitriol.sim.where import Where, weights
from vitriol.sim.world import World

AMBIENT = 293.0
"""The temperature, in kelvin, that a swarm's particles cool toward."""


@causal()
@dataclass(frozen=True)
class Fly:
    """The particle solver: move a swarm, age it, and kill what expires. List it after sources and forces.

    solids: what it meets: names of solids, walls and deforming meshes, or deforming meshes; by default all the world's.
    bounce: the share of its speed toward a surface that a particle gets back.
    friction: Coulomb's coefficient. A particle rests on a slope whose tangent is less.
    scatter: the share of that speed which solids and walls throw in a random direction, as splashes and grains do.
    Where particles have the attribute "cooling", in 1/s, their "temperature" approaches 293 K at that rate.
    """

    swarm: str
    solids: str | Deforming | Sequence[str | Deforming] | None = None
    bounce: Number = 0.3
    friction: Number = 0.5
    scatter: Number = 0.0

    def __post_init__(self) -> None:
        if self.solids is not None and not all(isinstance(each, str | Deforming) for each in as_list(self.solids)):
            raise VitriolError("Fly's solids must be names or Deforming meshes. Put a Solid in the world, and name it.")
        check_number("Fly's bounce", self.bounce, 0, 1)
        check_number("Fly's scatter", self.scatter, 0, 1)
        check_number("Fly's friction", self.friction, 0, 1e6)

    def uses(self) -> list[Use]:
        return [Use(self.swarm, Role.SOLVER, kind=Swarm, reads=["age", "lifetime", "cooling"])]

    def __call__(self, world: World, clock: Clock) -> None:
        swarm = world.swarm(self.swarm)
        particles, (colliders, characters) = swarm.particles, self._obstacles(world)
        if not len(particles):
            return
        position, velocity, age, born = (particles.buffer(name) for name in ("position", "velocity", "age", BORN))
        count, lifetime = len(particles), particles.buffer("lifetime")
        target, lived, expired = position.like(count), age.like(count), age.like(count)
        _integrate(
            position, velocity.constant, born.constant, lifetime.constant, count, clock.time, clock.dt, target, age,
            lived, expired,
        )  # fmt: skip
        contact = particles.radius, number_at(self.bounce, clock.middle), number_at(self.friction, clock.middle)
        for character in characters:
            _faces_of(world, character).collide((position, target), velocity, clock.time, clock.dt, *contact)
        if is_followed(particles):
            particles.put(BOUNCE, Buffer.zeros((count, 4)))
        if colliders.members:
            collide(colliders, particles, target, clock, *contact, number_at(self.scatter, clock.middle))
        else:
            particles.put("position", target)
        if "cooling" in particles:
            _cool(particles.buffer("temperature"), particles.buffer("cooling").constant, lived, len(lived), AMBIENT)
        swarm.drain(Selection.over(expired), "expired")

    def pace(self, world: World, clock: Clock) -> float:
        swarm = world.swarm(self.swarm)
        if not len(swarm.particles):
            return 0.0
        if not math.isfinite(speed := extremes(swarm.particles.buffer("velocity"))[1]):
            raise VitriolError(f"'{self.swarm}' has a velocity that is NaN or infinite. Check the forces on it.")
        return max([speed, *(each.top_speed(clock.time, clock.dt) for each in self._obstacles(world)[1])]) / swarm.cell

    def _obstacles(self, world: World) -> tuple[Colliders, list[Deforming]]:
        everything = [name for name in world if ask(world[name], Element.collider) is not None]
        listed = everything if self.solids is None else as_list(self.solids)
        found = [ask(world[each], Element.collider) if isinstance(each, str) else each for each in listed]
        rigid = [name for name, each in zip(listed, found, strict=True) if not isinstance(each, Deforming)]
        return world.colliders(rigid), [each for each in found if isinstance(each, Deforming)]


@causal()
@dataclass(frozen=True)
class Stir:
    """A character's wake: move particles with the air that it pushes aside and drags along. Put it after `Blow`.

    by: a deforming mesh, or its name in the world.
    reach: how far from the surface the air moves, in metres.
    rate: how fast a particle at the surface takes the air's velocity, in 1/s.
    Where the surface is slower than 0.5 m/s its effect fades, so a character at rest stirs nothing.
    """

    swarm: str
    by: str | Deforming
    reach: float = 0.5
    rate: Number = 12.0
    where: Where | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.by, str | Deforming):
            raise VitriolError(f"Stir's by is a {type(self.by).__name__}; give a Deforming mesh, or its name.")
        check_positive("Stir's reach", self.reach)
        check_number("Stir's rate", self.rate, 0, 1e9)

    def uses(self) -> list[Use]:
        return [Use(self.swarm, Role.FORCE, where=self.where)]

    def __call__(self, world: World, clock: Clock) -> None:
        particles, faces = world.carrier(self.swarm).particles, _faces_of(world, self._character(world))
        chosen, near = faces.near(particles.buffer("position").read(), self.reach, clock.time, clock.dt)
        if not len(chosen):
            return
        # Air follows the surface, and in front it also spills sideways, to close in again behind.
        speed = np.linalg.norm(near.velocity, axis=1, keepdims=True)
        heading = near.velocity / (speed + 1e-12)
        ahead = (near.normal * heading).sum(1, keepdims=True)
        air = near.velocity + 1.5 * speed * ahead * (near.normal - ahead * heading)
        influence = (1 - near.distance / self.reach) ** 2 * smoothstep(speed[:, 0] / 0.5)
        seconds = (clock.kicks(particles).clip(0) * weights(self.where, particles, clock))[chosen]
        share = -np.expm1(-number_at(self.rate, clock.middle) * influence * seconds)
        particles["velocity"][chosen] += share[:, None] * (air - particles["velocity"][chosen])

    def pace(self, world: World, clock: Clock) -> float:
        """Count a third of the reach as a cell, so that no particle misses the passing air."""
        if not len(world.carrier(self.swarm).particles):
            return 0.0
        return self._character(world).top_speed(clock.time, clock.dt) * 3 / self.reach

    def _character(self, world: World) -> Deforming:
        return world.deforming(self.by) if isinstance(self.by, str) else self.by


def _faces_of(world: World, character: Deforming) -> MovingFaces:
    # Only the latest are kept, since a replayed character is a new object on every frame.
    kept: list[MovingFaces] = world.scratch(MovingFaces, list)
    for faces in kept:
        if faces.body is character:
            return faces
    kept[:] = [*kept[-15:], MovingFaces(character, world.origin)]
    return kept[-1]


def collide(
    colliders: Colliders, particles: Particles, target: Buffer, clock: Clock, skin: float, bounce: float,
    friction: float, scatter: float,
) -> None:  # fmt: skip
    """Sweep particles to their targets. Those that hit something are swept again, with their bounce and friction."""
    position, velocity = particles.buffer("position"), particles.buffer("velocity")
    bodies, count = colliders.view(clock.time, clock.dt), len(particles)
    start, earlier, changed = position.like(count), velocity.like(count), Buffer.empty(count)
    _remember(position.constant, velocity.constant, count, start, earlier)
    sweep(bodies, position, target, velocity, skin)
    _compare(velocity.constant, earlier.constant, count, changed)
    if not len(hit := Selection.over(changed)):
        return
    end, own, again, before, goal = map(hit.gather, (position, velocity, start, earlier, target))
    surface, since = colliders.query_buffers(end, clock.time + clock.dt, -clock.dt)[2], Buffer.empty(len(hit))
    stop, stopped = hit.gather(position), hit.gather(velocity)
    _rebound(goal.constant, before.constant, surface.constant, len(hit), clock.dt, bounce, friction, end, own, since)
    if scatter:
        thrown = Buffer(clock.random.standard_normal((len(hit), 3), np.float32))
        _scatter(thrown.constant, stopped.constant, before.constant, len(hit), scatter / math.sqrt(3), own)
    sweep(bodies, again, end, own, skin)
    hit.scatter(position, again)
    hit.scatter(velocity, own)
    if BOUNCE in particles:
        turns = stop.constant, stopped.constant, since.constant, again.constant
        _note_bounces(hit.order.constant, len(hit), *turns, clock.dt, particles.buffer(BOUNCE))


@kernel
def _scatter(thrown: Vecs, stopped: Vecs, before: Vecs, count: int, scale: float, velocity: Vecs) -> None:
    """Add random velocities, away from the surface and in proportion to the blow."""
    in_runs_of(4096)
    for n in range(count):
        blow = stopped[n] - before[n]
        velocity[n] = velocity[n] + qd.select(thrown[n].dot(blow) < 0, -scale, scale) * blow.norm() * thrown[n]


@kernel
def _note_bounces(
    hit: Ints, count: int, stop: Vecs, stopped: Vecs, since: Floats, end: Vecs, dt: float, bounces: AnyArray
) -> None:
    in_runs_of(4096)
    for n in range(count):
        turn = stop[n] - since[n] * stopped[n] - end[n]
        row = qd.Vector([turn[0], turn[1], turn[2], since[n] / dt])
        set_row(bounces, hit[n], row, 4)


@kernel
def _remember(position: Vecs, velocity: Vecs, count: int, start: Vecs, before: Vecs) -> None:
    in_runs_of(8192)
    for n in range(count):
        start[n], before[n] = position[n], velocity[n]


@kernel
def _compare(velocity: Vecs, before: Vecs, count: int, changed: Floats) -> None:
    in_runs_of(8192)
    for n in range(count):
        changed[n] = qd.abs(velocity[n] - before[n]).sum()


@kernel
def _integrate(
    position: Vecs, velocity: Vecs, born: Floats, lifetime: Floats, count: int, time: float, dt: float, target: Vecs,
    age: Floats, lived: Floats, expired: Floats,
) -> None:  # fmt: skip
    in_runs_of(4096)
    for n in range(count):
        # A source sets a late particle back along its path, where there may be a wall that it never met.
        unborn = qd.math.clamp(born[n] - time, 0.0, dt)
        target[n] = position[n] + dt * velocity[n]
        position[n] = position[n] + unborn * velocity[n]
        age[n], lived[n] = age[n] + (dt - unborn), dt - unborn
        expired[n] = qd.select(age[n] >= lifetime[n], 1.0, 0.0)


@kernel
def _rebound(
    target: Vecs, before: Vecs, surface: Vecs, count: int, dt: float, bounce: float, friction: float, end: Vecs,
    velocity: Vecs, since: Floats,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for n in range(count):
        stopped = velocity[n] - before[n]
        lost = qd.max(stopped.norm(), 1e-12)
        after = surface[n] + rebound(before[n] - surface[n], stopped / lost, bounce, friction, dt)
        touching = qd.min((end[n] - target[n]).norm() / lost, dt)  # The seconds since it hit.
        end[n], velocity[n], since[n] = end[n] + touching * (after - velocity[n]), after, touching


@kernel
def _cool(temperature: Floats, rate: Floats, seconds: Floats, count: int, ambient: float) -> None:
    in_runs_of(4096)
    for n in range(count):
        temperature[n] = ambient + (temperature[n] - ambient) * qd.exp(-rate[n] * seconds[n])
