"""An operator's view of one step."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.internal import internal
from vitriol.core.particles import BORN, Particles

_FAILED = 100  # Times its tolerance, beyond which a solve has failed.


@internal("cfl", "check_solve", "ends_frame", "joint", "last_dt", "moved", "notes", "seed", "steps")
@dataclass
class Clock:
    """The time step, as one operator sees it: it runs from `time` for `dt` seconds.

    memory: the operator's own dictionary, which is kept from step to step and in checkpoints.
    """

    time: float
    dt: float
    last_dt: float = 0.0
    memory: dict[str, Any] = field(default_factory=dict)
    seed: tuple[int, ...] = (0,)
    notes: list[str] = field(default_factory=list)
    moved: frozenset[str] = frozenset()  # The elements whose solvers have already run in this step.
    # For a part of the joint solve: all of its parts if it runs here, and none if it runs elsewhere in the list.
    joint: tuple[Any, ...] | None = None
    ends_frame: bool = True  # Whether it is its frame's last step.
    steps: Sequence[Any] = ()  # All of the list that it is in.
    cfl: float = 2.0  # Its simulation's.

    @property
    def middle(self) -> float:
        """The time half way through the step, at which operators read their tracks."""
        return self.time + self.dt / 2

    @property
    def kick(self) -> float:
        """The seconds that a force acts for: from the middle of the last step to the middle of this one.

        A velocity is the mean over its step (the leapfrog rule), which makes a fall exact for any steps.
        """
        return (self.last_dt + self.dt) / 2

    def kicks(self, particles: Particles) -> np.ndarray:
        """Return `kick` for each particle. For one emitted in this step it runs from its birth, and may be negative."""
        if BORN not in particles:
            return np.full(len(particles), self.kick, np.float32)
        return np.minimum(np.float32(self.middle) - particles.buffer(BORN).read(), np.float32(self.kick))

    @functools.cached_property
    def random(self) -> np.random.Generator:
        """Random numbers that depend only on the run's seed, the step and which operator of the list it is."""
        return np.random.default_rng(self.seed)

    def check_solve(self, what: str, residual: float, tolerance: float, remedy: str) -> None:
        """Stop the run if a solve has failed, and warn if it has only ended a little short."""
        if not residual <= _FAILED * tolerance:
            raise VitriolError(f"{what} did not converge: {residual:.2g} of its error is left. {remedy}")
        if residual > tolerance:
            self.warn(f"{what} ended short of its tolerance. {remedy}")

    def warn(self, text: str) -> None:
        """Tell the user something, once in a run."""
        if text not in self.notes:
            self.notes.append(text)
