"""The ready masks: by an attribute, a region, a span of time or chance."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer
from vitriol.core.deforming import GIVEN
from vitriol.core.errors import VitriolError, check_range
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.selection import Selection
from vitriol.core.tracks import Motion, Number, check_number, number_at, transformed, translation
from vitriol.geometry.shapes import Shape
from vitriol.numerics import masks
from vitriol.sim.clock import Clock
from vitriol.sim.region import Region
from vitriol.sim.trails import Trail
from vitriol.sim.where import Along, Both, Distance, KernelMask, Not, PathMask, Where, bounds_along, falloff

DECREASE = "_fall of "
"""Before an attribute's name, the column of its decrease in a step, and that step's middle."""


def between(attribute: str, low: Number = -math.inf, high: Number = math.inf, soft: float = 0.0) -> Where:
    """A mask that is 1 where an attribute is from `low` to `high`, fading to 0 over `soft` beyond each.

    In a step in which `Consume` takes the attribute across a limit, a particle gets its share of the step.
    """
    check_number("between's low", low)
    check_number("between's high", high, low if isinstance(low, int | float) else -math.inf)
    check_range("between's soft", soft, 0)
    return _Between(attribute, low, high, soft)


def near(
    shape: Shape | Mesh, distance: float = 0.0, soft: float = 0.0, motion: Motion | None = None, rest: bool = False
) -> Where:
    """A mask that is 1 inside a shape or within `distance` metres of it, fading to 0 over `soft` metres more.

    motion: moves the shape.
    rest: go by where each particle began, so that a part stays chosen wherever it goes. Its `Fill` needs `rest=True`.
        Liquid from other sources is never near.
    """
    if not isinstance(shape, Shape | Mesh):
        raise VitriolError(f"near's shape is a {type(shape).__name__}; give a Mesh, or a shape such as Sphere.")
    check_range("near's distance", distance, 0)
    check_range("near's soft", soft, 0)
    return _Near(Region(shape, distance + soft), distance, soft, motion, rest)


def during(start: float = 0.0, stop: float = math.inf) -> Where:
    """A mask that is 1 from `start` to `stop` seconds. A step that is partly inside gets its share."""
    check_range("during's stop", stop, start)
    return _During(start, stop)


def some(share: Number, soft: float = 0.0, seed: int = 0) -> Where:
    """A mask that is 1 for a fixed, random `share` of the particles, fading to 0 over a share of `soft` more."""
    check_number("some's share", share, 0, 1)
    check_range("some's soft", soft, 0, 1)
    check_range("some's seed", seed, 0, 2**31)
    return _Some(share, soft, int(seed))


def as_given(particles: Particles, column: str) -> np.ndarray:
    """Return a column of positions, in which a character's particles are on its mesh as that was given."""
    points = particles.buffer(column).read()
    if GIVEN not in particles:
        return points
    given = particles.buffer(GIVEN).read()
    return np.where(given.any(1, keepdims=True), given, points)


def as_written(where: Where) -> tuple[str | Callable[..., Where], dict[str, Any]] | None:
    """Return the sign or the function that made a mask, and its arguments, unless it is of another class."""
    match where:
        case Not(Both(Not(first), Not(second))):
            return "|", {"first": first, "second": second}
        case _Near(region=region):
            return near, {"shape": region.shape, **vars(where)}
    makers: dict[type, Any] = {Both: "&", Not: "~", _Between: between, _Some: some, _During: during}
    return (makers[type(where)], vars(where)) if type(where) in makers else None


def decrease_of(particles: Particles, attribute: str) -> Buffer:
    """Return an attribute's column of `DECREASE`, by which `between` follows it through a step, or an empty one."""
    return particles.buffer(DECREASE + attribute) if DECREASE + attribute in particles else Buffer.zeros((0, 2))


def nearby(region: Distance, particles: Particles, reach: float) -> Selection:
    """Return the particles within `reach` metres of one of `regions_of`, or all if kernels cannot measure it."""
    if not (isinstance(region, _RegionAt) and (mask := region.mask).region.has_kernel):
        return Selection.at(np.arange(len(particles)), len(particles))
    return Selection.over(mask._within(particles, region.time, mask.distance + mask.soft / 2 + reach, 0.0))


@causal()
@dataclass(frozen=True)
class _Between(KernelMask):
    attribute: str
    low: Number
    high: Number
    soft: float

    def _weights(self, particles: Particles, clock: Clock) -> Buffer:
        if self.attribute == "colliding" and self.attribute not in particles:
            raise VitriolError("Nothing has set 'colliding' yet. Put a Contact before the operator that reads it.")
        values, decrease = particles.buffer(self.attribute), decrease_of(particles, self.attribute)
        low, high = number_at(self.low, clock.middle), number_at(self.high, clock.middle)
        return masks.within_range(values, decrease, clock.middle, low, high, self.soft)

    def _attributes(self) -> list[str]:
        return [self.attribute]


@causal()
@dataclass(frozen=True)
class _Near(Where):
    region: Region
    distance: float
    soft: float
    motion: Motion | None
    rest: bool

    def __call__(self, particles: Particles, clock: Clock) -> np.ndarray:
        self._check_rest(particles)
        began = as_given(particles, "rest") if self.rest else None
        points = particles.world_positions if began is None else began + particles.origin
        if self.motion is not None:
            points = transformed(np.linalg.inv(self.motion.at(clock.time)), points)
        weight = falloff(self.region.distance(points) - self.distance, self.soft)
        return weight if began is None else weight * began.any(1)

    def _attributes(self) -> list[str]:
        return ["rest"] * self.rest

    def _weights(self, particles: Particles, clock: Clock) -> Buffer:
        if not self.region.has_kernel:
            return super()._weights(particles, clock)
        if not self.rest:
            return self._within(particles, clock.time, self.distance, self.soft)
        self._check_rest(particles)
        rest = particles.buffer("rest")
        began, known = masks.rest_points(rest, particles.buffer(GIVEN) if GIVEN in particles else rest)
        return masks.lesser(self._within(particles, clock.time, self.distance, self.soft, began), known, len(known))

    def _check_rest(self, particles: Particles) -> None:
        if self.rest and "rest" not in particles:
            raise VitriolError("near(rest=True) needs to know where particles began. Give their Fill rest=True.")

    def _within(
        self, particles: Particles, time: float, distance: float, soft: float, points: Buffer | None = None
    ) -> Buffer:
        points = particles.buffer("position") if points is None else points
        placing = translation(particles.origin)
        if self.motion is not None:
            placing = np.linalg.inv(self.motion.at(time)) @ placing
        return self.region.weights(points, Buffer.empty(0), placing, distance, soft)

    def _on_trail(self, particles: Particles, clock: Clock, trail: Trail) -> PathMask:
        mask = super()._on_trail(particles, clock, trail)
        if self.motion is not None or not self.region.has_kernel:
            return mask
        bounds = self.region.weights(trail.middles, trail.radii, translation(trail.origin), self.distance, self.soft)
        return PathMask(bounds, mask.among)

    def _along(self, particles: Particles, clock: Clock, trail: Trail) -> Along:
        placed = trail.seen_from(self.motion)
        return lambda parts, closed: bounds_along(self._beyond, self.soft, *placed(parts), closed)

    def _regions(self, time: float, is_inverted: bool) -> list[Distance]:
        return [] if is_inverted or self.rest else [_RegionAt(self, time)]

    def _beyond(self, points: np.ndarray) -> np.ndarray:
        return self.region.far_distance(points) - self.distance


@dataclass(frozen=True)
class _RegionAt:
    """The `Distance` to where a `near` is one half, at a time."""

    mask: _Near
    time: float

    def __call__(self, points: np.ndarray) -> np.ndarray:
        motion = self.mask.motion
        at_rest = points if motion is None else transformed(np.linalg.inv(motion.at(self.time)), points)
        return self.mask._beyond(at_rest) - self.mask.soft / 2


@causal()
@dataclass(frozen=True)
class _Some(KernelMask):
    share: Number
    soft: float
    seed: int

    def _weights(self, particles: Particles, clock: Clock) -> Buffer:
        return masks.drawn(particles.buffer("id"), self.seed, number_at(self.share, clock.middle), self.soft)


@causal(moments=["start", "stop"])
@dataclass(frozen=True)
class _During(KernelMask):
    start: float
    stop: float

    def _weights(self, particles: Particles, clock: Clock) -> Buffer:
        after, before = max(self.start - clock.time, 0), max(clock.time + clock.dt - self.stop, 0)
        return masks.constant(max(1 - (after + before) / clock.dt, 0), len(particles))


touching: Where = _Between("colliding", 1e-6, math.inf, 0.0)
"""A mask that is 1 for the particles within `Contact`'s band, and 0 for the rest. Use it as it is: do not call it."""
