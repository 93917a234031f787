"""The step loop."""

import collections
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from vitriol.core.causal import beginning
from vitriol.core.compute.stopwatch import part
from vitriol.core.errors import VitriolError, check_positive, check_range
from vitriol.core.internal import internal
from vitriol.core.stepping import FrameReport, NaNError
from vitriol.sim.checking import check_steps
from vitriol.sim.clock import Clock
from vitriol.sim.history import History, numbered
from vitriol.sim.trails import start_trail
from vitriol.sim.uses import moved_before, name_of, solved_together, unwrapped, uses_of
from vitriol.sim.where import is_spatial
from vitriol.sim.world import World

Operator: TypeAlias = Callable[[World, Clock], None]
"""Anything that can be called with a world and a clock, and changes the world by one step. It needs no registering."""


class _OperatorNaN(VitriolError):
    """A NaN error that names the operator that caused it."""


@internal("begin", "history", "prepare_steps")
@dataclass
class Simulation:
    """A simulation: a world, and the operators that each substep calls on it in the order of `steps`.

    An operator may have a method `pace(world, clock)` that returns how many cells a second it moves things. Each frame
    is cut into even substeps in which nothing moves more than `cfl` cells, from `min_substeps` to `max_substeps`.
    A runny liquid's drops, and its thin jets and sheets until they strike a solid, may move twice as far.
    One with a method `longest_step(world, clock)` keeps substeps under that many seconds.
    A list with a clear mistake, such as a source with no solver, is refused before the first step.

    preroll: seconds to simulate before time zero, which are not delivered. Start sources at negative times for them.
    careful: look for NaN after every operator, and not only after your own and at the end of each frame. It is slower.
    """

    world: World
    steps: Sequence[Operator]
    cfl: float = 2.0
    min_substeps: int = 1
    max_substeps: int = 200
    preroll: float = 0.0
    careful: bool = False

    def __post_init__(self) -> None:
        check_positive("cfl", self.cfl)
        check_range("preroll", self.preroll, 0, 1e6)
        check_range("min_substeps", self.min_substeps, 1)
        check_range("max_substeps", self.max_substeps, self.min_substeps)
        for step in self.steps:
            if not callable(step) or isinstance(step, type):
                raise VitriolError(f"The step {step!r} is no operator; give something that takes (world, clock).")
        self._prepared, self._untold = False, tuple[str, ...]()

    def begin(self, duration: float, seed: int = 0) -> FrameReport:
        """Check the list, and run the pre-roll in frames of about `duration` seconds unless the world has started."""
        check_positive("A frame's duration", duration)
        self.prepare_steps(duration)
        world, known_notes, notes, self._untold = self.world, len(self.world.notes), self._untold, ()
        if not self.preroll or world.steps:
            return FrameReport(notes=notes)
        times = np.linspace(-self.preroll, 0, math.ceil(self.preroll / duration - 1e-6) + 1).tolist()
        world.set_time(times[0])
        substeps = sum(self._run_to(time, seed).substeps for time in times[1:])
        return FrameReport(substeps, world.ledger(), notes + tuple(world.notes[known_notes:]))

    def advance(self, duration: float, seed: int = 0) -> FrameReport:
        """Move the world on by one frame of `duration` seconds, after any pre-roll that is still to run."""
        notes = self.begin(duration, seed).notes
        report = self._run_to(self.world.time + float(duration), seed)
        return replace(report, notes=notes + report.notes)

    def prepare_steps(self, duration: float) -> None:
        """Check the list and let its operators get ready, once."""
        if self._prepared:
            return
        known_notes = len(self.world.notes)
        check_steps(self.world, self.steps, Clock(self.world.time, duration, notes=self.world.notes).warn)
        for number, step in zip(numbered(self.steps), self.steps, strict=True):
            # One that begins later leaves no trace until then.
            clock = self._clock(number, duration) if beginning(step) <= 0 else Clock(self.world.time, duration)
            uses = [use for use in uses_of(step) or () if use.element in self.world]  # Others are yet to be replayed.
            if uses and hasattr(operator := unwrapped(step), "prepare"):
                operator.prepare(self.world, clock)
            for use in uses:
                if use.along_paths and is_spatial(use.where):
                    start_trail(self.world.carrier(use.element).particles, clock)
        self._prepared, self._untold = True, tuple(self.world.notes[known_notes:])

    def history(self, digest: Callable[[Any], str]) -> History | None:
        """Return what its frames depend on from now on. A subclass may depend on anything."""
        if type(self) is not Simulation or type(self.world) is not World:
            return None
        settings = {name: value for name, value in vars(self).items() if name not in ("world", "steps", "careful")}
        return History(self.world, settings, self.steps, digest)

    def _run_to(self, end: float, seed: int) -> FrameReport:
        try:
            report = self._step_to(end, seed)
        except VitriolError as error:
            if isinstance(error, _OperatorNaN) or (fault := self._first_nan()) is None:
                raise
        else:
            if (fault := self._first_nan()) is None:
                return report
        raise NaNError(f"{fault[0].upper()}{fault[1:]} is NaN or infinite. To find the operator, set careful=True.")

    def _first_nan(self) -> str | None:
        with part("looking for NaN"):
            return self.world.first_nan()

    def _call(self, place: int, name: str, clock: Clock) -> None:
        step, which = self.steps[place], f"{name}, step {place + 1} of {len(self.steps)},"
        try:
            with part(f"step {place + 1}, a lambda" if name == "<lambda>" else name):
                step(self.world, clock)
        except Exception as error:
            error.add_note(f"In {which} at {clock.time:.3f} s.")
            raise
        # A solver that is handed NaN hides where it came from, and a user's operator is the likeliest source.
        is_own = str(getattr(step, "__module__", "")).startswith("vitriol.sim.")
        if (self.careful or not is_own) and (fault := self._first_nan()):
            remedy = "Lower its strength, or lower cfl." if is_own else "Look in it for a division by zero."
            raise _OperatorNaN(f"{which} made {fault} NaN or infinite at {clock.time:.3f} s. {remedy}")

    def _step_to(self, end: float, seed: int) -> FrameReport:
        world, taken, known_notes = self.world, 0, len(self.world.notes)
        costs: dict[str, float] = collections.defaultdict(float)
        moved, joint = moved_before(self.steps, world), solved_together(self.steps)
        numbers = numbered(self.steps)
        begun = {place: step for place, step in enumerate(self.steps) if beginning(step) <= end}
        for place, step in begun.items():
            if hasattr(step, "before_frame"):
                began = time.perf_counter()
                with part(name_of(step)):
                    step.before_frame(world, self._clock(numbers[place], end - world.time, seed))
                costs[name_of(step)] += time.perf_counter() - began
        while world.time < end:
            with part("choosing substeps"):
                left = self._substeps_left({numbers[p]: step for p, step in begun.items()}, end - world.time, taken)
            dt = (end - world.time) / left
            for place, step in begun.items():
                name, began = name_of(step), time.perf_counter()
                clock = self._clock(numbers[place], dt, seed)
                self._call(place, name, replace(clock, moved=moved[place], joint=joint[place], ends_frame=left == 1))
                costs[name] += time.perf_counter() - began
            world.move_to(end if left == 1 else world.time + dt)
            taken += 1
        with part("the ledger"):
            return FrameReport(taken, world.ledger(), tuple(world.notes[known_notes:]), dict(costs))

    def _clock(self, number: int, dt: float, seed: int = 0) -> Clock:
        world = self.world
        memory = world.memory.setdefault(number, {})
        seeds = seed % 2**32, world.steps, number
        return Clock(world.time, dt, world.last_dt, memory, seeds, world.notes, steps=self.steps, cfl=self.cfl)

    def _substeps_left(self, steps: dict[int, Operator], remaining: float, taken: int) -> int:
        paced = [(number, step.pace) for number, step in steps.items() if hasattr(step, "pace")]
        pace = max((pace(self.world, self._clock(number, remaining)) for number, pace in paced), default=0.0)
        wanted = max(math.ceil(remaining * pace / self.cfl - 1e-9), self.min_substeps - taken, 1)
        if wanted > self.max_substeps - taken:
            Clock(self.world.time, remaining, notes=self.world.notes).warn(
                f"The cap of {self.max_substeps} substeps a frame was reached, so liquid moved over {self.cfl:g} cells "
                "in a step and may lose detail. Raise max_substeps, use larger cells or slow it down."
            )
        limited = [(number, step.longest_step) for number, step in steps.items() if hasattr(step, "longest_step")]
        longest = min((limit(self.world, self._clock(n, remaining)) for n, limit in limited), default=math.inf)
        stable = math.ceil(remaining / longest - 1e-9)
        if stable > self.max_substeps - taken:
            raise VitriolError(
                f"Surface tension needs steps under {longest:.3g} s, which is {stable + taken} a frame, and "
                f"max_substeps is {self.max_substeps}. Raise that, or use larger cells or less tension."
            )
        return min(max(wanted, stable), self.max_substeps - taken)
