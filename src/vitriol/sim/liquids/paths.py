"""Guide curves, and slowing and cooling a liquid that strays from them (Seddon, LeTarte and Kirk 2012)."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer, Floats, Vecs, in_runs_of, kernel
from vitriol.core.errors import VitriolError, check_positive, check_range
from vitriol.core.particles import Particles
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.geometry.polylines import Polylines
from vitriol.numerics import masks
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.constraints import Constraint
from vitriol.sim.liquids.heat import cool
from vitriol.sim.particles.forces import kicks, pace_of_acceleration
from vitriol.sim.trails import Trail
from vitriol.sim.uses import Role, Use
from vitriol.sim.where import Along, Distance, Where, bounds_along, falloff, weight_buffer
from vitriol.sim.world import World


@dataclass(frozen=True, eq=False)
class Paths(Where):
    """A mask that is 1 in a corridor `width` metres wide round guide curves, and fades to 0 over `soft` metres more.

    curves: lists of (x, y, z) points in the world, joined by straight lines, such as `load_curves` gives.
    soft: half of the width by default.
    flat: measure as seen from above, so that curves drawn in a top view serve at any height.
    """

    curves: Sequence[Any]
    width: float
    soft: float | None = None
    flat: bool = False

    def __post_init__(self) -> None:
        check_positive("The width of Paths", self.width)
        check_range("The soft of Paths", self.soft or 0, 0, 1e9)
        try:
            curves = [np.array(curve, np.float64) for curve in self.curves]
        except (TypeError, ValueError):
            curves = []
        if not curves or not all(c.ndim == 2 and c.shape[1] == 3 and len(c) and np.isfinite(c).all() for c in curves):
            raise VitriolError(
                "Paths needs a list of curves, each of finite (x, y, z) points, as in [[(0, 0, 0), (1, 0, 2)]]. "
                "For a file, use load_curves."
            )
        object.__setattr__(self, "curves", curves)

    def distance(self, points: np.ndarray) -> np.ndarray:
        """Return the metres from each of (n, 3) points in the world to the nearest curve."""
        origin = self._lines.origin
        return self._lines.distance(Buffer((np.reshape(points, (-1, 3)) - origin).astype(np.float32)), origin).host

    def __call__(self, particles: Particles, clock: Clock) -> np.ndarray:
        return falloff(self._beyond(particles.world_positions), self._soft)

    def _weights(self, particles: Particles, clock: Clock) -> Buffer:
        if type(self) is not Paths:  # A user's own may measure in another way.
            return super()._weights(particles, clock)
        distance = self._lines.distance(particles.buffer("position"), particles.origin)
        return masks.within_range(distance, Buffer.zeros((0, 2)), 0.0, -1.0, self.width / 2, self._soft)

    def _along(self, particles: Particles, clock: Clock, trail: Trail) -> Along:
        return lambda parts, closed: bounds_along(self._beyond, self._soft, parts.start, parts.end, closed)

    def _regions(self, time: float, is_inverted: bool) -> list[Distance]:
        return [] if is_inverted else [lambda points: self._beyond(points) - self._soft / 2]

    def _beyond(self, points: np.ndarray) -> np.ndarray:
        return self.distance(points) - np.float32(self.width / 2)

    @property
    def _soft(self) -> float:
        return self.width / 2 if self.soft is None else self.soft

    @functools.cached_property
    def _lines(self) -> Polylines:
        return Polylines(self.curves, self.flat)


@causal()
@dataclass(frozen=True)
class Stray:
    """Slow and cool a liquid in proportion to "stray", which it sets to 0 on `paths` and 1 far from them.

    paths: `Paths`, or any other mask that is 1 where the liquid is wanted.
    slowing: a drag, in 1/s. It is solved with viscosity, so liquid on a slope runs at most at gravity / slowing.
    cooling: in kelvin a second, down to the room's temperature.
    """

    liquid: str
    paths: Where
    slowing: Number = 0.0
    cooling: Number = 0.0

    def __post_init__(self) -> None:
        if not callable(self.paths):
            raise VitriolError(f"Stray's paths is a {type(self.paths).__name__}; give Paths(curves, width).")
        check_number("Stray's slowing", self.slowing, 0, 1e9)
        check_number("Stray's cooling", self.cooling, 0, 1e9)

    def uses(self) -> list[Use]:
        cooled = ["temperature"] if self.cooling else []
        drag = [Constraint.DRAG] if self.slowing else []
        return [Use(self.liquid, constrains=drag, where=self.paths, reads=cooled, writes=cooled, replaces=["stray"])]

    def __call__(self, world: World, clock: Clock) -> None:
        liquid = world.liquid(self.liquid)
        stray = masks.complement(weight_buffer(self.paths, liquid.particles, clock), len(liquid.particles))
        liquid.particles.put("stray", stray)
        slowing, cooling = (number_at(rate, clock.middle) for rate in (self.slowing, self.cooling))
        if slowing or Constraint.DRAG in liquid.constraints:
            liquid.constraints.drag(world, masks.scaled(stray, slowing))
        if cooling:
            cool(liquid, masks.scaled(stray, cooling * clock.dt))


@causal()
@dataclass(frozen=True)
class CurveForce:
    """Push the liquid on `paths` along the nearest curve, toward its last point, at `strength` m/s²."""

    liquid: str
    paths: Paths
    strength: Number

    def __post_init__(self) -> None:
        if not isinstance(self.paths, Paths):
            raise VitriolError(f"CurveForce's paths is a {type(self.paths).__name__}; give Paths(curves, width).")
        check_number("CurveForce's strength", self.strength)

    def uses(self) -> list[Use]:
        return [Use(self.liquid, Role.FORCE, where=self.paths)]

    def __call__(self, world: World, clock: Clock) -> None:
        particles = world.liquid(self.liquid).particles
        seconds, strength = kicks(self.paths, particles, clock), number_at(self.strength, clock.middle)
        tangents = self.paths._lines.tangents(particles.buffer("position"), particles.origin)
        _push(tangents.constant, seconds.constant, len(particles), strength, particles.buffer("velocity"))

    def pace(self, world: World, clock: Clock) -> float:
        return pace_of_acceleration(world.liquid(self.liquid), number_at(self.strength, clock.time))


@kernel
def _push(tangents: Vecs, seconds: Floats, count: int, strength: float, velocity: Vecs) -> None:
    in_runs_of(8192)
    for n in range(count):
        velocity[n] = velocity[n] + strength * seconds[n] * tangents[n]
