"""The whitewater solver."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import VitriolError, check_positive
from vitriol.core.field import Field
from vitriol.core.maths import smoothstep
from vitriol.core.particles import BORN, RADIUS, Particles
from vitriol.core.tracks import Vector, check_vectors, vector_at
from vitriol.geometry.colliders.sweep import sweep
from vitriol.geometry.shapes import Shape
from vitriol.numerics.splat import Splat
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.swarms.swarm import Swarm
from vitriol.sim.uses import Role, Use
from vitriol.sim.whitewater.fullness import Fullness, tiles_round
from vitriol.sim.whitewater.hosts import on_surface, one_beside
from vitriol.sim.whitewater.points import (
    AIR_DENSITY,
    AIR_VISCOSITY,
    HOST,
    OFFSET,
    add_columns,
    add_points,
    lifetime_of,
    moved_clear,
    tension_of,
    viscosity_of,
    whole_frame,
)
from vitriol.sim.whitewater.points import WhitewaterKind as Kind
from vitriol.sim.world import World

_BLUR = 1.5  # In voxels of the liquid.
# The fullness at which spray turns to foam, bubbles do, and foam turns to bubbles.
_LANDS, _SURFACES, _SINKS = 0.55, 0.75, 0.95
_HOSTS = 3  # One of so many particles may carry points.
_DRAG = 0.45  # A sphere's coefficient.
_LARGEST_DROP, _MIST_DROP = 2.5e-3, 6e-5  # Radii in metres, for drag. A point that is larger stands for several drops.
_MIST_SHARE, _BREAKUP = 0.4, 12.0  # Its radius over its parent's, and the Weber number at which a drop breaks.
_RAFT = 14.0  # The radii over which foam draws together.
_FADES = 0.35  # The share of the swarm's lifetime in which a point shrinks away.


@causal()
@dataclass(frozen=True)
class Froth:
    """The whitewater solver: class a swarm's points by their depth in a liquid, move each as its kind does, and age it.

    The attribute "kind" is 0 for spray, which flies with air drag, is stopped by solids, and sheds mist (3) when fast;
    1 for foam, which rides the surface, gathers in rafts and lasts longer in those; and 2 for bubbles, which rise at
    their terminal speed. Foam lasts about the swarm's lifetime, or a second. It acts at the end of each frame.

    gravity: in m/s², downward. List no `Gravity` for the swarm.
    wind: the air's velocity, in m/s.
    limit: a shape, outside which points are removed.
    """

    swarm: str
    liquid: str
    _: KW_ONLY
    gravity: float = 9.81
    wind: Vector = (0.0, 0.0, 0.0)
    limit: Shape | None = None

    def __post_init__(self) -> None:
        check_positive("Froth's gravity", self.gravity)
        check_vectors("Froth's wind", self.wind)
        if not isinstance(self.limit, Shape | None):
            raise VitriolError(f"Froth's limit is a {type(self.limit).__name__}; give a Shape, such as a Box.")

    def uses(self) -> list[Use]:
        own = Use(self.swarm, Role.SOLVER, kind=Swarm, reads=["age", "lifetime", "kind"], writes=["kind"])
        return [own, Use(self.liquid, kind=Liquid)]

    def prepare(self, world: World, clock: Clock) -> None:
        if self.swarm in world:
            add_columns(world.swarm(self.swarm))

    def __call__(self, world: World, clock: Clock) -> None:
        swarm, liquid = world.swarm(self.swarm), world.liquid(self.liquid)
        add_columns(swarm)
        if (frame := whole_frame(clock)) is None or not len(points := swarm.particles):
            return
        points[RADIUS] = points.radii
        seconds = np.clip(frame.time + frame.dt - points[BORN].astype(np.float64), 0, frame.dt).astype(np.float32)
        seconds[seconds < 1e-3 * frame.dt] = 0
        self._ride(world, frame, points, liquid, seconds)
        wear = self._fly(world, frame, points, liquid, seconds)
        wear *= _gather(points, frame, lifetime_of(swarm))
        _age(swarm, seconds, wear)
        if self.limit is not None:
            swarm.drain(self.limit.distance(points.world_positions) > 0)
        _settle(world, frame, swarm, liquid)
        self._shed_mist(frame, swarm, liquid)

    def _ride(self, world: World, clock: Clock, points: Particles, liquid: Liquid, seconds: np.ndarray) -> None:
        """Move foam and bubbles with the particles that carry them, which holds however far those go in a frame."""
        if not len(riding := np.flatnonzero(points[HOST])):
            return
        ids = liquid.particles.buffer("id").read()
        rows = np.full(max(int(ids.max(initial=0)) + 1, int(points[HOST].max())), -1, np.int32)
        rows[ids] = np.arange(len(ids))
        hosts = rows[points[HOST][riding] - 1]
        points["lifetime"][riding[hosts < 0]] = 0
        riding, hosts = riding[hosts >= 0], hosts[hosts >= 0]
        position, velocity = (liquid.particles.buffer(name).read().take(hosts, 0) for name in ("position", "velocity"))
        rise = terminal_speed(points[RADIUS][riding], viscosity_of(liquid)[hosts], tension_of(liquid), self.gravity)
        slip = np.zeros_like(velocity)
        slip[:, 1] = rise * (points["kind"][riding] == Kind.BUBBLE)
        ends = position + points[OFFSET].take(riding, 0) + slip * seconds[riding, None]
        points["position"][riding] = moved_clear(world, clock, position, ends, points.radius)
        points["velocity"][riding] = velocity + slip

    def _fly(self, world: World, clock: Clock, points: Particles, liquid: Liquid, seconds: np.ndarray) -> np.ndarray:
        """Move spray and mist. Return how fast each point ages: one that has hit a solid is soon gone."""
        wear, kind = np.ones(len(points), np.float32), points["kind"]
        if not len(flying := np.flatnonzero(((kind == Kind.SPRAY) | (kind == Kind.MIST)) & (seconds > 0))):
            return wear
        start, wind = points["position"][flying], vector_at(self.wind, clock.middle)
        radius = np.where(kind[flying] == Kind.MIST, _MIST_DROP, np.minimum(points[RADIUS][flying], _LARGEST_DROP))
        shift, slip = _flight(points["velocity"][flying] - wind, radius, liquid.density, self.gravity, seconds[flying])
        ends, free = (start + shift + np.outer(seconds[flying], wind)).astype(np.float32), slip + wind
        position, velocity = Buffer(ends), Buffer(free.astype(np.float32))
        if (colliders := world.colliders()).members:
            position = Buffer(start)
            sweep(colliders.view(clock.time, clock.dt), position, Buffer(ends), velocity, points.radius)
        hit = (velocity.read() != free.astype(np.float32)).any(1)
        points["position"][flying], points["velocity"][flying] = position.read(), velocity.read()
        wear[flying] = np.where(hit, 12.0, np.where(kind[flying] == Kind.MIST, 1.0, 0.4))
        return wear

    def _shed_mist(self, clock: Clock, swarm: Swarm, liquid: Liquid) -> None:
        """Let spray shed fine points as the air's Weber number nears that at which drops break."""
        points = swarm.particles
        spray = np.flatnonzero(points["kind"] == Kind.SPRAY)
        speed = np.linalg.norm(points["velocity"][spray] - vector_at(self.wind, clock.middle), axis=1)
        weber = AIR_DENSITY / liquid.density * speed**2 * 2 * points[RADIUS][spray] / tension_of(liquid)
        rate = 6 * smoothstep(weber / _BREAKUP) / lifetime_of(swarm)
        if len(parents := spray[clock.random.random(len(spray)) < -np.expm1(-rate * clock.dt)]):
            position, velocity = points["position"][parents], points["velocity"][parents]
            velocity = velocity * (1 + 0.2 * clock.random.standard_normal(velocity.shape))
            radius = _MIST_SHARE * points[RADIUS][parents]
            add_points(swarm, clock, position, velocity, Kind.MIST, radius, 0.6 * lifetime_of(swarm))


def terminal_speed(radius: np.ndarray, viscosity: np.ndarray, tension: float, gravity: float) -> np.ndarray:
    """Return how fast bubbles rise: by Stokes's law when small, and Mendelson's when large. Both are over density."""
    creeping, rippling = 2 * gravity * radius**2 / (9 * viscosity), np.sqrt(tension / radius + gravity * radius)
    return creeping * rippling / np.hypot(creeping, rippling)


def _flight(
    slip: np.ndarray, radius: np.ndarray, density: float, gravity: float, seconds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return drops' displacements and last velocities through the air: exact, for the drag of their mean speed."""
    radius, seconds, end = radius[:, None].astype(np.float64), seconds[:, None].astype(np.float64), slip
    for _ in range(2):
        speed = np.linalg.norm(slip + end, axis=1, keepdims=True) / 2
        rate = (4.5 * AIR_VISCOSITY / radius + 0.375 * _DRAG * AIR_DENSITY * speed) / (density * radius)
        falling, lost = np.array([0, -gravity, 0]) / rate, -np.expm1(-rate * seconds)
        end = slip + (falling - slip) * lost
    return falling * seconds + (slip - falling) * lost / rate, end


def _gather(points: Particles, clock: Clock, lifetime: float) -> np.ndarray:
    """Draw foam into rafts, and spread it where it is heaped. Return how fast each point ages."""
    wear = np.where(points["kind"] == Kind.BUBBLE, np.float32(0.3), np.float32(1))
    if not len(foam := np.flatnonzero(points["kind"] == Kind.FOAM)):
        return wear
    cell = _RAFT * points.radius
    shift = np.float32(cell * clock.random.random(3))  # Rafts would line up on a fixed lattice.
    at = points["position"].take(foam, 0) + shift
    tiles = tiles_round(at, cell)
    areas = Splat(tiles, cell, at).spread(math.pi * (points[RADIUS][foam] / cell) ** 2)
    cover, slope = Field(tiles, areas, cell, (cell / 2,) * 3).sample_with_gradient(at)
    pull = np.clip(1 - cover / 0.7, -1, 1) / (cover + 0.05) * min(2 * clock.dt / lifetime, 0.2) * cell**2
    points["position"][foam] += pull[:, None] * slope
    wear[foam] = 1.6 - 1.1 * smoothstep(cover / 0.5) + 3 * smoothstep((cover - 0.8) / 1.5)  # A heap bursts.
    return wear


def _age(swarm: Swarm, seconds: np.ndarray, wear: np.ndarray) -> None:
    """Age points, shrink those that are nearly gone so that none pops, and remove those that are."""
    points, fading = swarm.particles, _FADES * lifetime_of(swarm)
    before = points["lifetime"] - points["age"]
    after = before - seconds * wear
    points["age"] += seconds
    points["lifetime"] = points["age"] + after
    points[RADIUS] *= np.sqrt(after.clip(0, fading) / before.clip(1e-9, fading))
    swarm.drain(after <= 0, "expired")


def _settle(world: World, clock: Clock, swarm: Swarm, liquid: Liquid) -> None:
    """Class points by depth, put foam on the surface, and find the particle that carries each until the next frame."""
    points, cell = swarm.particles, liquid.cell
    kind, position, carriers = points["kind"], points["position"], liquid.particles.buffer("position").read()
    if not (len(points) and len(carriers)):
        return swarm.drain((kind == Kind.FOAM) | (kind == Kind.BUBBLE), "expired")
    fullness, was_flying = (
        Fullness(world, clock.time + clock.dt, _BLUR * cell),
        (kind == Kind.SPRAY) | (kind == Kind.MIST),
    )
    full, slope = fullness.at(position)
    lands = was_flying & (full > _LANDS) & (points["age"] > 0)
    lost = lands & (kind == Kind.MIST)
    kind[lands | ((kind == Kind.BUBBLE) & (full < _SURFACES))] = Kind.FOAM
    kind[(kind == Kind.FOAM) & (full > _SINKS)] = Kind.BUBBLE

    riding = np.flatnonzero((kind == Kind.FOAM) | (kind == Kind.BUBBLE))
    hosts = _HOSTS * one_beside(position.take(riding, 0), carriers[::_HOSTS], cell)
    lost[riding[(hosts < 0) & (full[riding] > _LANDS)]] = True  # It is in another liquid.
    kind[riding[hosts < 0]] = Kind.SPRAY
    riding, hosts = riding[hosts >= 0], hosts[hosts >= 0]
    is_foam = kind[riding] == Kind.FOAM
    foam, under = riding[is_foam], carriers.take(hosts[is_foam], 0)
    surfaced, found = on_surface(fullness, position.take(foam, 0), full[foam], slope.take(foam, 0), under)
    is_deep = found > _SURFACES
    kind[foam[is_deep]], foam = Kind.BUBBLE, foam[~is_deep]
    position[foam] = moved_clear(
        world, clock, under.compress(~is_deep, 0), surfaced.compress(~is_deep, 0), points.radius
    )
    points[HOST] = points[OFFSET] = 0
    points[HOST][riding] = liquid.particles.buffer("id").read()[hosts] + 1
    points[OFFSET][riding] = position.take(riding, 0) - carriers.take(hosts, 0)
    swarm.drain(lost, "expired")
