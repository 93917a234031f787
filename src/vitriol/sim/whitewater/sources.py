"""The sources of whitewater: the air that a liquid traps and meets, and the gas of a reaction."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import check_positive
from vitriol.core.maths import smoothstep, unit
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.numerics.splat import Splat
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.particles.rounding import whole_particles
from vitriol.sim.swarms.swarm import Swarm
from vitriol.sim.uses import Role, Use
from vitriol.sim.whitewater.fullness import Fullness, stride_for, tiles_round
from vitriol.sim.whitewater.points import (
    AIR_DENSITY,
    WhitewaterKind,
    add_columns,
    add_points,
    lifetime_of,
    moved_clear,
    tension_of,
    viscosity_of,
    whole_frame,
)
from vitriol.sim.world import World

_BREAKS = 0.3, 1.4  # An eddy's energy over what holds a surface flat: where that starts to break, and where it has.
_STRIPS = 12.0, 120.0  # Likewise, the air's Weber number on a crest of an eddy's size.
_REYNOLDS = 600.0  # Of an eddy that viscosity robs of half its effect.
_TRAPPED, _STRIPPED = 0.45, 0.03  # The area of points from each unit of surface, in an eddy's turn and in its passing.
_DROP, _FIZZ = 0.7, 0.7  # The radii of spray over foam, and of a reaction's points over the swarm's.


@causal()
@dataclass(frozen=True)
class Aerate:
    """The whitewater source: add points to a swarm where a liquid's eddies break its surface, or air tears its crests.

    An eddy does so if its Froude, Weber and Reynolds numbers are high enough, so there are no thresholds to set, and
    calm, tiny or thick liquid makes none. It acts at the end of each frame, after the liquid's solver. `Froth` follows.

    eddy: the size of those eddies, in metres: a twentieth of the action's suits. It counts as a voxel at least.
    amount: multiplies the area that the points cover. The swarm's radius sets how many share that.
    gravity: in m/s².
    """

    swarm: str
    liquid: str
    eddy: float
    amount: Number = 1.0
    _: KW_ONLY
    gravity: float = 9.81

    def __post_init__(self) -> None:
        check_positive("Aerate's eddy", self.eddy)
        check_number("Aerate's amount", self.amount, 0, 100)
        check_positive("Aerate's gravity", self.gravity)

    def uses(self) -> list[Use]:
        return [Use(self.swarm, Role.SOURCE, kind=Swarm, writes=["kind"]), Use(self.liquid, kind=Liquid)]

    def __call__(self, world: World, clock: Clock) -> None:
        swarm, liquid = world.swarm(self.swarm), world.liquid(self.liquid)
        if (frame := whole_frame(clock)) is None or not len(liquid.particles):
            return
        eddy, tension = max(self.eddy, liquid.cell), tension_of(liquid)
        stride = stride_for(liquid, eddy)
        position, velocity = (
            liquid.particles.buffer(name).read()[::stride].copy() for name in ("position", "velocity")
        )
        churn, speed = _eddy_speeds(position, velocity, eddy), np.sqrt(np.einsum("nx,nx->n", velocity, velocity))
        trapping = _TRAPPED * churn * _ramp(churn**2 / _calmest(eddy, self.gravity, tension), *_BREAKS)
        stripping = _STRIPPED * speed * _ramp(AIR_DENSITY / liquid.density * speed**2 * eddy / tension, *_STRIPS)
        if not len(rough := np.flatnonzero(trapping + stripping)):
            return
        full, slope = Fullness(world, frame.time + frame.dt, eddy).at(position[rough])
        exposed, reynolds = smoothstep((0.9 - full) / 0.6), churn[rough] * eddy / viscosity_of(liquid)[stride * rough]
        trapping, stripping = trapping[rough] * exposed, stripping[rough] * exposed**3
        rates = (trapping + stripping) / (eddy**2 * (1 + (_REYNOLDS / (reynolds + 1e-3)) ** 2))  # In m² per m³ s.
        area = number_at(self.amount, frame.middle) * rates * (stride * liquid.particle_volume * frame.dt)
        radius = swarm.particles.radius
        if not len(chosen := whole_particles(area / (math.pi * radius**2), frame)):
            return
        flying = (stripping[chosen] + 0.3 * exposed[chosen] ** 2 * trapping[chosen]) / (trapping + stripping)[chosen]
        thrown = frame.random.random(len(chosen)) < flying
        _emit(
            world,
            frame,
            swarm,
            liquid,
            stride * rough[chosen],
            thrown,
            -unit(slope[chosen]),
            churn[rough[chosen]],
            radius,
        )


@causal()
@dataclass(frozen=True)
class Fizz:
    """A whitewater source that adds bubbles, and a little spray, in proportion to the volume that reacts.

    It acts at the end of each frame. `Froth` follows.

    by: the liquid's attribute that says how much reacts in a second, as a share of each particle's volume: "eating"
        from `Carve`, or "boiling" from `Boil`.
    area: that the points cover, in m² for each m³ that reacts. The swarm's radius sets how many share that.
    speed: at which bursting bubbles throw spray, in m/s.
    """

    swarm: str
    liquid: str
    by: str
    area: Number = 100.0
    speed: Number = 0.5

    def __post_init__(self) -> None:
        check_number("Fizz's area", self.area, 0, 1e12)
        check_number("Fizz's speed", self.speed, 0, 1e6)

    def uses(self) -> list[Use]:
        return [Use(self.swarm, Role.SOURCE, kind=Swarm, writes=["kind"]), Use(self.liquid, needs=[self.by])]

    def __call__(self, world: World, clock: Clock) -> None:
        swarm, liquid = world.swarm(self.swarm), world.liquid(self.liquid)
        if (frame := whole_frame(clock)) is None or not len(liquid.particles):
            return
        rates = liquid.particles.buffer(self.by).read()
        reacting = np.flatnonzero(rates > 0)
        area = rates[reacting] * (number_at(self.area, frame.middle) * liquid.particle_volume * frame.dt)
        radius = _FIZZ * swarm.particles.radius
        if not len(chosen := reacting[whole_particles(area / (math.pi * radius**2), frame)]):
            return
        fullness = Fullness(world, frame.time + frame.dt, 1.5 * liquid.cell)
        full, slope = fullness.at(liquid.particles.buffer("position").read()[chosen])
        thrown = frame.random.random(len(chosen)) < 0.05 * smoothstep((1.1 - full) / 0.5)
        speeds = np.full(len(chosen), number_at(self.speed, frame.middle))
        _emit(world, frame, swarm, liquid, chosen, thrown, -unit(slope), speeds, radius)


def _calmest(eddy: float, gravity: float, tension: float) -> float:
    """Return the squared speed of an `eddy` at which the Froude and Weber numbers, in series, of any in it reach 1.

    Gravity resists large eddies and surface tension small ones. Their speeds go as the cube root of size (Kolmogorov).
    """
    best = min(math.sqrt(5 * tension / gravity), eddy)
    return (gravity * best + tension / best) * (eddy / best) ** (2 / 3)


def _ramp(number: np.ndarray, low: float, high: float) -> np.ndarray:
    return smoothstep((number - low) / (high - low))


def _eddy_speeds(position: np.ndarray, velocity: np.ndarray, eddy: float) -> np.ndarray:
    """Return the deviation of the velocity within about an `eddy` of each particle, in m/s."""
    splat, velocity = Splat(tiles_round(position, eddy), eddy, position), velocity - velocity[0]
    moments = np.column_stack([np.ones(len(position), np.float32), velocity, np.einsum("nx,nx->n", velocity, velocity)])
    count, *sums = splat.spread(moments).read().reshape(5, -1).astype(np.float64)
    *mean, square = np.array(sums) / np.maximum(count, 1e-9)
    variance = np.maximum(square - np.square(mean).sum(0), 0)
    return np.sqrt(splat.read(Buffer(variance.astype(np.float32))))


def _emit(
    world: World, clock: Clock, swarm: Swarm, liquid: Liquid, parents: np.ndarray, thrown: np.ndarray,
    outward: np.ndarray, speeds: np.ndarray, radius: float,
) -> None:  # fmt: skip
    """Add a point beside each of a liquid's particles `parents`. Those that are `thrown` leave it at about `speeds`."""
    random, count = clock.random, len(parents)
    position, velocity = (liquid.particles.buffer(name).read()[parents] for name in ("position", "velocity"))
    kick = (thrown * speeds)[:, None] * (0.8 * outward + 0.5 * random.standard_normal((count, 3)))
    # Each left at some time in the frame, or spray would come in shells.
    offset = 0.3 * liquid.cell * random.standard_normal((count, 3)) + kick * clock.dt * random.random((count, 1))
    position = moved_clear(world, clock, position, position + offset, swarm.particles.radius)
    kind = np.where(thrown, WhitewaterKind.SPRAY, WhitewaterKind.BUBBLE)
    add_columns(swarm)
    add_points(swarm, clock, position, velocity + kick, kind, radius * np.where(thrown, _DROP, 1), lifetime_of(swarm))
