"""Masks: weights from 0 to 1 that say which particles an operator acts on. Combine them with `&`, `|` and `~`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import VitriolError
from vitriol.core.maths import smoothstep
from vitriol.core.particles import Particles
from vitriol.core.selection import Selection
from vitriol.numerics import masks
from vitriol.sim.clock import Clock
from vitriol.sim.trails import Segments, Trail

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
        return Both(self, other)

    def __or__(self, other: "Where") -> "Where":
        return ~Both(~self, ~other)

    def __invert__(self) -> "Where":
        return Not(self)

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


def falloff(beyond: np.ndarray, soft: float) -> np.ndarray:
    """Return 1 where `beyond` is not above 0, easing to 0 where it is `soft`."""
    return (smoothstep(1 - beyond / soft) if soft else beyond <= 0).astype(np.float32)


class KernelMask(Where):
    """A mask that kernels work out."""

    def __call__(self, particles: Particles, clock: Clock) -> np.ndarray:
        return self._weights(particles, clock).host


@causal()
@dataclass(frozen=True)
class Both(KernelMask):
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
class Not(KernelMask):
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
