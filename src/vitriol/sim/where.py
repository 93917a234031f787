"""Masks: weights from 0 to 1 that say which particles an operator acts on. Combine them with `&`, `|` and `~`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer
from vitriol.core.deforming import GIVEN
from vitriol.core.errors import VitriolError, check_range
from vitriol.core.maths import smoothstep
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.selection import Selection
from vitriol.core.tracks import Motion, Number, check_number, number_at, transformed, translation
from vitriol.geometry.shapes import Shape
from vitriol.numerics import masks
from vitriol.sim.clock import Clock
from vitriol.sim.region import Region
from vitriol.sim.trails import Segments, Trail

DECREASE = "_fall of "
"""Before an attribute's name, the column of its decrease in a step, and that step's middle."""
Distance: TypeAlias = Callable[[np.ndarray], np.ndarray]
Along: TypeAlias = Callable[[Segments, bool], tuple[np.ndarray, np.ndarray, np.ndarray]]
"""Gives the least weight that each segment may have, the weight at its middle, and the most.

With true for its second argument, the middle counts as in any region that the segment may touch. A region of no
thickness is then met, while the seam between two that abut is not outside them.
"""


@dataclass(frozen=True)
class PathMask:
    """A mask on a trail.

    bounds: those of each whole path, as `numerics.masks` lays them out, if kernels can find them.
    among: gives the mask along the paths of some particles, which segments then number from 0.
    """

    bounds: Buffer | None
    among: Callable[[Selection], Along]


class Where(ABC):
    """A mask: a weight for each particle. `a & b` is the lesser of two, `a | b` the greater, and `~a` one minus it."""

    @abstractmethod
    def __call__(self, particles: Particles, clock: Clock) -> np.ndarray:
        """Return the weights, as float32."""

    def __and__(self, other: "Where") -> "Where":
        return _Both(self, other)

    def __or__(self, other: "Where") -> "Where":
        return ~_Both(~self, ~other)

    def __invert__(self) -> "Where":
        return _Not(self)

    def __bool__(self) -> bool:
        raise VitriolError("Weights were combined with 'and', 'or' or 'not'. Use &, | and ~.")

    def _attributes(self) -> list[str]:
        return []

    def _weights(self, particles: Particles, clock: Clock) -> Buffer:
        return _uploaded(self(particles, clock), len(particles))

    def _on_trail(self, particles: Particles, clock: Clock, trail: Trail) -> PathMask:
        return PathMask(None, lambda _: self._along(particles, clock, trail))

    def _along(self, particles: Particles, clock: Clock, trail: Trail) -> Along:
        raise NotImplementedError

    def _regions(self, time: float, is_inverted: bool) -> list[Distance]:
        return []


def attributes_read(where: Where | None) -> list[str]:
    """Return the attributes that a mask is known to need. A user's own may need more."""
    return where._attributes() if isinstance(where, Where) else []


def is_spatial(where: Where | None) -> bool:
    """Say whether a mask is known to depend on where particles are."""
    return bool(regions_of(where, 0.0) or regions_of(where, 0.0, True))


def regions_of(where: Where | None, time: float, is_inverted: bool = False) -> list[Distance]:
    """Return the signed distance to each region that a mask selects, but not to those that it leaves out."""
    return where._regions(time, is_inverted) if isinstance(where, Where) else []


def nearby(region: Distance, particles: Particles, reach: float) -> Selection:
    """Return the particles within `reach` metres of one of `regions_of`, or all if kernels cannot measure it."""
    if not (isinstance(region, _RegionAt) and (mask := region.mask).region.has_kernel):
        return Selection.at(np.arange(len(particles)), len(particles))
    return Selection.over(mask._within(particles, region.time, mask.distance + mask.soft / 2 + reach, 0.0))


def mask_on_trail(where: Where | None, particles: Particles, clock: Clock, trail: Trail) -> PathMask:
    """Return a mask for the paths of a trail. One that is not spatial is the same all along a path."""
    if where is not None and is_spatial(where):
        return where._on_trail(particles, clock, trail)

    def among(chosen: Selection) -> Along:
        own = chosen.read(whole)
        return lambda parts, _: (own[parts.particle],) * 3

    return PathMask(whole := weight_buffer(where, particles, clock), among)


def bounds_along(
    distance: Distance, soft: float, start: np.ndarray, end: np.ndarray, closed: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `Along`'s weights for a region. A distance can change by no more than the length travelled."""
    if not len(start):
        return (np.zeros(0, np.float32),) * 3
    half = (end - start) / 2
    beyond, radius = distance(start + half), np.sqrt(np.einsum("nx,nx->n", half, half))
    most = falloff(beyond - radius, soft)
    return falloff(beyond + radius, soft), most if closed else falloff(beyond, soft), most


def weights(where: Where | None, particles: Particles, clock: Clock) -> np.ndarray:
    """Return each particle's weight, which is 1 with no `where`."""
    return np.ones(len(particles), np.float32) if where is None else weight_buffer(where, particles, clock).host


def weight_buffer(where: Where | None, particles: Particles, clock: Clock) -> Buffer:
    """Return the same for kernels. Only a user's own mask or shape takes particles off a GPU."""
    if where is not None and not callable(where):
        raise VitriolError(f"where is a {type(where).__name__}; give a weight, such as near(shape) or between(...).")
    if where is None or not len(particles):  # An attribute need not exist before the first particle does.
        return masks.constant(1.0, len(particles))
    if isinstance(where, Where):
        return where._weights(particles, clock)
    return _uploaded(where(particles, clock), len(particles))


def _uploaded(given: Any, count: int) -> Buffer:
    if np.shape(given) not in ((), (1,), (count,)):
        raise VitriolError(f"A mask gave weights of shape {np.shape(given)}; give one for each particle: ({count},).")
    if np.isnan((uploaded := Buffer.of(np.broadcast_to(given, count))).read()).any():  # Kernels would pass over it.
        raise VitriolError("A mask gave a weight that is NaN. Look in it for a division by zero.")
    return uploaded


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
        case _Not(_Both(_Not(first), _Not(second))):
            return "|", {"first": first, "second": second}
        case _Near(region=region):
            return near, {"shape": region.shape, **vars(where)}
    makers: dict[type, Any] = {_Both: "&", _Not: "~", _Between: between, _Some: some, _During: during}
    return (makers[type(where)], vars(where)) if type(where) in makers else None


def decrease_of(particles: Particles, attribute: str) -> Buffer:
    """Return an attribute's column of `DECREASE`, by which `between` follows it through a step, or an empty one."""
    return particles.buffer(DECREASE + attribute) if DECREASE + attribute in particles else Buffer.zeros((0, 2))


def falloff(beyond: np.ndarray, soft: float) -> np.ndarray:
    """Return 1 where `beyond` is not above 0, easing to 0 where it is `soft`."""
    return (smoothstep(1 - beyond / soft) if soft else beyond <= 0).astype(np.float32)


class _KernelMask(Where):
    """A mask that kernels work out."""

    def __call__(self, particles: Particles, clock: Clock) -> np.ndarray:
        return self._weights(particles, clock).host


@causal()
@dataclass(frozen=True)
class _Both(_KernelMask):
    first: Where
    second: Where

    def _weights(self, particles: Particles, clock: Clock) -> Buffer:
        first, second = (weight_buffer(each, particles, clock) for each in (self.first, self.second))
        return masks.lesser(first, second, len(particles))

    def _attributes(self) -> list[str]:
        return attributes_read(self.first) + attributes_read(self.second)

    def _on_trail(self, particles: Particles, clock: Clock, trail: Trail) -> PathMask:
        first, second = (mask_on_trail(each, particles, clock, trail) for each in (self.first, self.second))

        def among(chosen: Selection) -> Along:
            one, other = first.among(chosen), second.among(chosen)
            return lambda *given: tuple(map(np.minimum, one(*given), other(*given)))

        if first.bounds is None or second.bounds is None:
            return PathMask(None, among)
        return PathMask(masks.lesser(first.bounds, second.bounds, len(particles)), among)

    def _regions(self, time: float, is_inverted: bool) -> list[Distance]:
        return regions_of(self.first, time, is_inverted) + regions_of(self.second, time, is_inverted)


@causal()
@dataclass(frozen=True)
class _Not(_KernelMask):
    where: Where

    def _weights(self, particles: Particles, clock: Clock) -> Buffer:
        return masks.complement(weight_buffer(self.where, particles, clock), len(particles))

    def _attributes(self) -> list[str]:
        return attributes_read(self.where)

    def _on_trail(self, particles: Particles, clock: Clock, trail: Trail) -> PathMask:
        inner = mask_on_trail(self.where, particles, clock, trail)

        def among(chosen: Selection) -> Along:
            along = inner.among(chosen)
            return lambda *given: tuple(1 - weight for weight in reversed(along(*given)))

        return PathMask(None if inner.bounds is None else masks.complement(inner.bounds, len(particles)), among)

    def _regions(self, time: float, is_inverted: bool) -> list[Distance]:
        return regions_of(self.where, time, not is_inverted)


@causal()
@dataclass(frozen=True)
class _Between(_KernelMask):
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
class _Some(_KernelMask):
    share: Number
    soft: float
    seed: int

    def _weights(self, particles: Particles, clock: Clock) -> Buffer:
        return masks.drawn(particles.buffer("id"), self.seed, number_at(self.share, clock.middle), self.soft)


@causal(moments=["start", "stop"])
@dataclass(frozen=True)
class _During(_KernelMask):
    start: float
    stop: float

    def _weights(self, particles: Particles, clock: Clock) -> Buffer:
        after, before = max(self.start - clock.time, 0), max(clock.time + clock.dt - self.stop, 0)
        return masks.constant(max(1 - (after + before) / clock.dt, 0), len(particles))


touching: Where = _Between("colliding", 1e-6, math.inf, 0.0)
"""A mask that is 1 for the particles within `Contact`'s band, and 0 for the rest. Use it as it is: do not call it."""
