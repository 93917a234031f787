"""Pinning a liquid in place until each part is activated (Dwivedi and others 2020)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import AnyArray, Buffer, Floats, in_runs_of, kernel, qd
from vitriol.core.errors import VitriolError, check_range, check_vector
from vitriol.core.internal import internal
from vitriol.core.maths import eased
from vitriol.core.particles import Particles
from vitriol.core.record import copied
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.constraints import Constraint
from vitriol.sim.masks import as_given
from vitriol.sim.particles.sources import format_point
from vitriol.sim.uses import Use
from vitriol.sim.where import Where, weights
from vitriol.sim.world import World

_FOUND = "_found"  # The column of each particle's place, from 1, among those that were first found.


@internal("times")
@causal(begins="time")
@dataclass(frozen=True)
class Cue:
    """An activation time: it wakes a part of a liquid at `time` seconds.

    where: the part, as it lies when it first appears; all by default. A weight under 1 wakes up to `over` later.
    over: the seconds that "awake" takes to rise from 0 to 1.
    sweep: a velocity, in m/s. The cue then crosses the part as a front, starting at `time` on its near side.
    name: what errors call it.
    """

    time: float
    where: Where | None = None
    over: float = 0.5
    sweep: Sequence[float] | None = None
    name: str = ""

    def __post_init__(self) -> None:
        check_range("A cue's time", self.time, 0, 1e9)
        check_range("A cue's over", self.over, 0, 1e9)
        if self.sweep is not None and not check_vector("A cue's sweep", self.sweep).any():
            raise VitriolError("A cue's sweep is zero; give the velocity of its front, or None to wake all at once.")

    def times(self, particles: Particles, clock: Clock) -> np.ndarray:
        """Return when it reaches each particle, in seconds, which is infinite outside its part."""
        weight = np.minimum(weights(self.where, particles, clock), 1)
        times = np.where(weight > 0, self.time + (1 - weight) * self.over, math.inf)
        if self.sweep is not None and (weight > 0).any():
            delay = particles.buffer("position").read() @ (np.array(self.sweep) / np.dot(self.sweep, self.sweep))
            times += delay - delay[weight > 0].min()
        return times


@causal()
@dataclass(frozen=True)
class Wake:
    """Pin each particle in place until the first of `cues` activates it. What none reaches never moves.

    It sets the attribute "awake", which is 0 until then and rises to 1. Put it after the `Fill` or `Animate`.
    It holds only the liquid that it first finds: whatever is added later is awake.
    """

    liquid: str
    cues: Sequence[Cue]

    def __post_init__(self) -> None:
        if not isinstance(self.cues, Sequence) or not self.cues or not all(isinstance(c, Cue) for c in self.cues):
            raise VitriolError("Wake's cues must be a list of one Cue or more, as in [Cue(1.0, near(shape))].")

    def uses(self) -> list[Use]:
        held = [Constraint.HOLD]
        return [Use(self.liquid, constrains=held, where=cue.where, replaces=["awake"]) for cue in self.cues]

    def __call__(self, world: World, clock: Clock) -> None:
        liquid = world.liquid(self.liquid)
        if not len(particles := liquid.particles):
            return
        if not world.first_in_step((Wake, self.liquid)):
            raise VitriolError(f"'{self.liquid}' has two Wakes. List all of its cues in one.")
        # A checkpoint holds what the cues choose from, and not their times, so it outlives an edit of a later one.
        if "found" not in clock.memory:
            found = copied(particles)
            found["position"] = as_given(particles, "position")
            clock.memory["found"] = found, clock.time, clock.dt, clock.seed
            particles[_FOUND] = np.arange(1, len(particles) + 1, dtype=np.int32)
        schedule = world.scratch_of(self, lambda: self._schedule(*clock.memory["found"]))
        held, awake = Buffer.empty(len(particles)), Buffer.empty(len(particles))
        places = particles.buffer(_FOUND).constant
        _wake(schedule.constant, len(schedule) // 2, places, len(particles), clock.middle, held, awake)
        liquid.constraints.hold(world, held)
        particles.put("awake", awake)

    def _schedule(self, placed: Particles, time: float, dt: float, seed: tuple[int, ...]) -> Buffer:
        """Return the `time` and `over` of the cue of each particle that was found, after those of later liquid."""
        times = np.array([cue.times(placed, Clock(time, dt, seed=seed)) for cue in self.cues])
        for place, (cue, reached) in enumerate(zip(self.cues, np.isfinite(times).any(1), strict=True), 1):
            if not reached:
                points, name = placed.world_positions, repr(cue.name) if cue.name else f"number {place}"
                raise VitriolError(
                    f"The cue {name}, at {cue.time:g} s, selects none of '{self.liquid}', which starts between "
                    f"{format_point(points.min(0))} and {format_point(points.max(0))}. Move or widen its where."
                )
        overs = np.array([cue.over for cue in self.cues])[times.argmin(0)]
        return Buffer.of(np.vstack([(0, 0), np.stack([times.min(0).clip(max=1e30), overs], 1)]))


@kernel
def _wake(schedule: Floats, rows: int, places: AnyArray, count: int, now: float, held: Floats, awake: Floats) -> None:
    in_runs_of(8192)
    for n in range(count):
        row = 2 * qd.min(qd.cast(places[n], qd.i32), rows - 1)
        since, over = now - schedule[row], qd.max(schedule[row + 1], 1e-6)
        held[n], awake[n] = qd.select(since < 0, 1.0, 0.0), qd.select(since < over, eased(since / over), 1.0)
