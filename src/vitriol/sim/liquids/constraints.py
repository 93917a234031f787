"""How operators steer a liquid's solver: velocity constraints, which are solved together with viscosity.

They are kept in hidden particle columns, so they are sorted and checkpointed with the particles. The columns' names are
part of the cache format, and no other module knows them.
"""

import enum
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.core.particles import Particles, solver_column
from vitriol.core.selection import Selection

if TYPE_CHECKING:
    from vitriol.sim.world import World

MAX_STRENGTH = 0.97
"""The strongest that a guide or damping may be. Only a hold is stronger."""
_TARGET, _JITTER, _FRAME = solver_column("_goal"), "_stagger", "_frame"


class Constraint(enum.Enum):
    """A kind of constraint, as an operator's `uses` declares it. The value is its column."""

    HOLD = "_held"
    GUIDE = solver_column("_grip")
    DAMP = solver_column("_steady")
    DRAG = solver_column("_drag")


@dataclass(frozen=True)
class Constraints:
    """A liquid's constraints. Each stays until it is next set, and calls in the same step combine."""

    _particles: Particles

    def __contains__(self, kind: Constraint) -> bool:
        return kind.value in self._particles

    # For operators.

    def hold(self, world: "World", held: Buffer) -> None:
        """Pin the particles that have a 1, and not a 0. Those that no call marks are free."""
        self._combine(world, Constraint.HOLD.value, held)

    def move_frame(self, world: "World", chosen: np.ndarray, velocity: np.ndarray) -> None:
        """Make some particles' holds and damping relative to a velocity, in m/s, and not to the world."""
        if world.first_in_step((_FRAME, self._particles)):
            self._particles[_FRAME] = np.zeros((len(chosen), 3))
        np.copyto(self._particles[_FRAME], velocity, where=chosen[:, None])

    def guide(self, world: "World", strength: Buffer, velocity: Buffer) -> None:
        """Draw particles toward velocities, in m/s, with strengths from 0 to `MAX_STRENGTH`. The strongest wins."""
        particles, column = self._particles, Constraint.GUIDE.value
        if world.first_in_step((column, particles)):
            particles.put(column, Buffer.zeros(len(particles)))
            particles.put(_TARGET, Buffer.zeros((len(particles), 3)))
        _guide(strength.constant, velocity.constant, len(particles), *map(particles.buffer, (column, _TARGET)))

    def damp(self, world: "World", strength: Buffer) -> None:
        """Resist horizontal motion, with strengths from 0 to `MAX_STRENGTH`. The strongest wins."""
        self._combine(world, Constraint.DAMP.value, strength)

    def drag(self, world: "World", rate: Buffer) -> None:
        """Slow particles at rates, in 1/s. Rates add."""
        self._combine(world, Constraint.DRAG.value, rate, adds=True)

    def _combine(self, world: "World", column: str, values: Buffer, adds: bool = False) -> None:
        if world.first_in_step((column, self._particles)):
            self._particles.put(column, Buffer.zeros(len(self._particles)))
        _combine(values.constant, len(self._particles), int(adds), self._particles.buffer(column))

    @staticmethod
    def deferred_jitter(offsets: np.ndarray) -> dict[str, np.ndarray]:
        """Return the column for new particles that the solver should shift, in metres, once the liquid moves."""
        return {_JITTER: offsets}

    # For the solver.

    @property
    def has_jitter(self) -> bool:
        return _JITTER in self._particles

    def take_jitter(self) -> np.ndarray:
        """Return the deferred offsets, and forget them."""
        offsets = self._particles[_JITTER]
        del self._particles[_JITTER]
        return offsets

    def held(self) -> Selection:
        """Return the pinned particles."""
        return Selection.over(self._particles.buffer_or_none(Constraint.HOLD.value))

    def move_held(self, held: Selection, before: Buffer, dt: float) -> None:
        """Put the pinned particles where their frames take them in `dt` seconds from their positions `before`."""
        particles = self._particles
        frame = particles.buffer(_FRAME) if _FRAME in particles else Buffer.zeros((0, 3))
        moved = map(particles.buffer, ("position", "velocity"))
        _move_held(held.order.constant, len(held), before.constant, frame.constant, len(frame), dt, *moved)

    def columns(self) -> list[Buffer]:
        """Return each `Constraint`'s column, the guides' targets and the frames. Those that it lacks are empty."""
        particles = self._particles
        vectors = [particles.buffer(name) if name in particles else Buffer.zeros((0, 3)) for name in (_TARGET, _FRAME)]
        return [particles.buffer_or_none(kind.value) for kind in Constraint] + vectors


@kernel
def _guide(strength: Floats, velocity: Vecs, count: int, strongest: Floats, target: Vecs) -> None:
    in_runs_of(8192)
    for n in range(count):
        if strength[n] > strongest[n]:
            strongest[n], target[n] = strength[n], velocity[n]


@kernel
def _combine(values: Floats, count: int, adds: int, column: Floats) -> None:
    in_runs_of(16384)
    for n in range(count):
        column[n] = qd.select(adds, column[n] + values[n], qd.max(column[n], values[n]))


@kernel
def _move_held(
    held: Ints, count: int, before: Vecs, frame: Vecs, has_frame: int, dt: float, position: Vecs, velocity: Vecs
) -> None:
    in_runs_of(8192)
    for n in range(count):
        carried = qd.Vector.zero(qd.f32, 3)
        if has_frame:
            carried = frame[held[n]]
        position[held[n]], velocity[held[n]] = before[n] + dt * carried, carried
