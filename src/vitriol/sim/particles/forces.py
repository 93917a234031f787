"""Forces on the particles of a liquid or a swarm. Each takes `where`, and each number or vector can be a track."""

import math
from dataclasses import dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer, Floats, Static, Vecs, func, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.errors import VitriolError, check_positive, check_range
from vitriol.core.maths import eased, triple
from vitriol.core.particles import BORN, Particles
from vitriol.core.tracks import Number, Vector, check_number, check_vectors, keyed_values, number_at, vector_at
from vitriol.numerics.masks import decayed
from vitriol.numerics.noise import curl_at
from vitriol.numerics.simd.lanes import batch_indices, gather, gather_axis, lanes, scatter_axis
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.swarms.swarm import Swarm
from vitriol.sim.uses import Role, Use
from vitriol.sim.where import Where, weight_buffer
from vitriol.sim.world import World


def pace_of_acceleration(liquid: Liquid | Swarm, acceleration: float) -> float:
    """Return the pace that keeps the shortest surface wave stable under an acceleration in m/s².

    Viscosity damps that wave. The step may then be up to twice as long, in which liquid falls two cells from rest.
    """
    rate = math.sqrt(abs(acceleration) / liquid.cell)
    if isinstance(liquid, Swarm):  # It has no waves, and need only fall under two cells from rest.
        return rate
    damping = liquid.least_viscosity / (liquid.density * liquid.cell**2)
    return 2 * rate / math.sqrt(min(1 + damping / max(rate, 1e-30), 4))


def kicks(where: Where | None, particles: Particles, clock: Clock, least: float = -1e30) -> Buffer:
    """Return the seconds for which a force acts on each particle: `Clock.kicks`, or `least`, times its weight."""
    seconds, born = weight_buffer(where, particles, clock), particles.buffer_or_none(BORN)
    _scale_by_kicks(len(seconds), born.constant, len(born), clock.middle, clock.kick, least, seconds)
    return seconds


class _Force:
    element: str
    where: Where | None

    def uses(self) -> list[Use]:
        return [Use(self.element, Role.FORCE, where=self.where)]


class _ForceField(_Force):
    strength: Number

    def pace(self, world: World, clock: Clock) -> float:
        return pace_of_acceleration(world.carrier(self.element), number_at(self.strength, clock.time))


@causal()
@dataclass(frozen=True)
class Gravity(_Force):
    """Give a liquid or a swarm a uniform `acceleration`, in m/s²."""

    element: str
    acceleration: Vector = (0.0, -9.81, 0.0)
    where: Where | None = None

    def __post_init__(self) -> None:
        check_vectors("Gravity's acceleration", self.acceleration)

    def __call__(self, world: World, clock: Clock) -> None:
        particles, acceleration = world.carrier(self.element).particles, vector_at(self.acceleration, clock.middle)
        weight = Buffer.empty(0) if self.where is None else weight_buffer(self.where, particles, clock)
        born = particles.buffer_or_none(BORN)
        _accelerate(
            particles.buffer("velocity"), len(particles), weight.constant, len(weight), born.constant, len(born),
            clock.middle, clock.kick, *acceleration.tolist(),
        )  # fmt: skip

    def pace(self, world: World, clock: Clock) -> float:
        return pace_of_acceleration(world.carrier(self.element), math.hypot(*vector_at(self.acceleration, clock.time)))


@causal()
@dataclass(frozen=True)
class Wind(_Force):
    """Draw particles' velocity toward the air's `velocity` (m/s), closing the gap at `rate` (1/s)."""

    element: str
    velocity: Vector
    rate: Number = 1.0
    where: Where | None = None

    def __post_init__(self) -> None:
        check_vectors("Wind's velocity", self.velocity)
        check_number("Wind's rate", self.rate, 0)

    def __call__(self, world: World, clock: Clock) -> None:
        particles = world.carrier(self.element).particles
        _relax(particles, clock, self.where, vector_at(self.velocity, clock.middle), self.rate)


@causal()
@dataclass(frozen=True)
class Drag(_Force):
    """Slow particles, as still air would, at `rate` (1/s)."""

    element: str
    rate: Number
    where: Where | None = None

    def __post_init__(self) -> None:
        check_number("Drag's rate", self.rate, 0)

    def __call__(self, world: World, clock: Clock) -> None:
        _relax(world.carrier(self.element).particles, clock, self.where, np.zeros(3), self.rate)


@causal()
@dataclass(frozen=True)
class CurlNoise(_ForceField):
    """Turbulence: eddies of `size` metres and an RMS `strength` in m/s², which change `rate` times a second."""

    element: str
    strength: Number
    size: float
    rate: float = 1.0
    where: Where | None = None

    def __post_init__(self) -> None:
        check_number("CurlNoise's strength", self.strength)
        check_positive("CurlNoise's size", self.size)
        check_range("CurlNoise's rate", self.rate, 0)

    def __call__(self, world: World, clock: Clock) -> None:
        particles = world.carrier(self.element).particles
        _stir(
            particles.buffer("position").constant, kicks(self.where, particles, clock).constant, len(particles),
            number_at(self.strength, clock.middle), self.size, self.rate * clock.middle, clock.seed[0] % 2**30,
            particles.buffer("velocity"), lanes(),
        )  # fmt: skip


@causal()
@dataclass(frozen=True)
class Radial(_ForceField):
    """Push particles away from `center` at `strength` m/s², or pull them if negative, fading out at `reach` metres."""

    element: str
    center: Vector
    strength: Number
    reach: Number = math.inf
    where: Where | None = None

    def __post_init__(self) -> None:
        check_vectors("Radial's center", self.center)
        check_number("Radial's strength", self.strength)
        check_number("Radial's reach", self.reach, 1e-9)

    def __call__(self, world: World, clock: Clock) -> None:
        _push_about(self, world.carrier(self.element).particles, clock, np.eye(3))


@causal()
@dataclass(frozen=True)
class Vortex(_ForceField):
    """Turn particles counter-clockwise about `axis` through `center` at `strength` m/s², fading out at `reach` m."""

    element: str
    center: Vector
    strength: Number
    axis: Vector = (0.0, 1.0, 0.0)
    reach: Number = math.inf
    where: Where | None = None

    def __post_init__(self) -> None:
        check_vectors("Vortex's center", self.center)
        check_number("Vortex's strength", self.strength)
        check_vectors("Vortex's axis", self.axis)
        check_number("Vortex's reach", self.reach, 1e-9)
        if not all(np.any(key) for key in keyed_values(self.axis)):
            raise VitriolError("Vortex's axis is zero; give the direction to turn about.")

    def __call__(self, world: World, clock: Clock) -> None:
        particles, axis = world.carrier(self.element).particles, vector_at(self.axis, clock.middle)
        _push_about(self, particles, clock, np.cross(axis / max(math.hypot(*axis), 1e-30), np.eye(3)).T)


def _push_about(force: Radial | Vortex, particles: Particles, clock: Clock, turn: np.ndarray) -> None:
    """Push each particle along its offset from a force's centre, as a 3×3 matrix turns that."""
    numbers = Buffer.of(np.append(turn, vector_at(force.center, clock.middle) - particles.origin))
    _push(
        particles.buffer("position").constant, kicks(force.where, particles, clock).constant, len(particles),
        numbers.constant, number_at(force.strength, clock.middle), 1 / number_at(force.reach, clock.middle),
        particles.buffer("velocity"),
    )  # fmt: skip


def _relax(particles: Particles, clock: Clock, where: Where | None, target: np.ndarray, rate: Number) -> None:
    seconds, per_second = kicks(where, particles, clock, 0.0), min(number_at(rate, clock.middle), 1e30)
    _draw_toward(seconds.constant, len(particles), per_second, *target.tolist(), particles.buffer("velocity"))


@func
def _kick(born: Static, has_births: int, n: int, middle: float, kick: float) -> float:
    seconds = kick
    if has_births:
        seconds = qd.min(middle - born[n], kick)
    return seconds


@kernel
def _scale_by_kicks(
    count: int, born: Floats, has_births: int, middle: float, kick: float, least: float, weights: Floats
) -> None:
    in_runs_of(8192)
    for n in range(count):
        weights[n] = weights[n] * qd.max(_kick(born, has_births, n, middle, kick), least)


@kernel
def _accelerate(
    velocity: Vecs, count: int, weights: Floats, has_weights: int, born: Floats, has_births: int, middle: float,
    kick: float, x: float, y: float, z: float,
) -> None:  # fmt: skip
    in_runs_of(8192)
    for n in range(count):
        seconds = _kick(born, has_births, n, middle, kick)
        if has_weights:
            seconds *= weights[n]
        velocity[n] = velocity[n] + seconds * qd.Vector([x, y, z])


@kernel
def _draw_toward(seconds: Floats, count: int, rate: float, x: float, y: float, z: float, velocity: Vecs) -> None:
    in_runs_of(4096)
    for n in range(count):
        velocity[n] = velocity[n] + decayed(rate * seconds[n]) * (qd.Vector([x, y, z]) - velocity[n])


@simd_kernel
def _stir(
    position: Vecs, seconds: Floats, count: int, strength: float, size: float, phase: float, seed: int, velocity: Vecs,
    width: Static,
) -> None:  # fmt: skip
    in_runs_of(64)
    for batch in range((count + width - 1) // width):
        chosen = batch_indices(batch * width, count, width)
        kick = gather(seconds, chosen, 0)
        if (kick * kick).sum() > 0:
            x, y, z = [gather_axis(position, chosen, axis) / size for axis in qd.static(range(3))]
            flow = curl_at(x, y, z, phase, seed)
            for axis in qd.static(range(3)):
                scatter_axis(velocity, chosen, axis, gather_axis(velocity, chosen, axis) + strength * kick * flow[axis])


@kernel
def _push(
    position: Vecs, seconds: Floats, count: int, numbers: Floats, strength: float, fading: float, velocity: Vecs
) -> None:
    in_runs_of(4096)
    for n in range(count):
        away = position[n] - triple(numbers, 9)
        way = qd.Vector([triple(numbers, 3 * row).dot(away) for row in qd.static(range(3))])
        length = way.norm()
        velocity[n] = velocity[n] + way * (seconds[n] * strength * eased(1.0 - length * fading) / (length + 1e-12))
