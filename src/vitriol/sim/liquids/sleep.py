"""Skipping the steps of sand that has come to rest, until something about it changes."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.sim.liquids.solver import top_speed
from vitriol.sim.liquids.step import LiquidStep

_TOLERANCE = 1e-3


class Sleep:
    """Whether a step's one liquid is as it was in a step that left it still. Make it before the step changes anything.

    It compares the particles' number, their cohesion, the range of the accelerations on them, and the colliders.
    """

    def __init__(self, step: LiquidStep) -> None:
        self._step, self._phase = step, step.phases[0]
        last = self._phase.liquid.stress or {}
        self._can_rest = len(step.phases) == 1 and step.floating is None and "swell" not in self._phase.liquid.particles
        self._before = last.get("rest")
        self._now = self._conditions() if self._can_rest and last.get("is_still") else None

    def goes_on(self) -> bool:
        """Say whether nothing has changed, and if so take back this step's forces."""
        if self._before is None or self._now is None:
            return False
        (forces, others), (old_forces, old_others) = self._now, self._before
        if (
            not np.array_equal(others, old_others)
            or np.abs(forces - old_forces).max() > _TOLERANCE * np.abs(forces).max()
        ):
            return False
        _stop(self._phase.velocity, len(self._phase.velocity))
        return True

    def begin_if_still(self) -> None:
        """After a step: note whether nothing moved, and under what conditions."""
        if self._can_rest and (stress := self._phase.liquid.stress) is not None:
            if top_speed(self._phase.velocity) * self._step.clock.dt < 1e-5 * self._step.cell:
                stress.update(is_still=True, rest=self._now)

    def _conditions(self) -> tuple[np.ndarray, np.ndarray]:
        step, liquid, clock = self._step, self._phase.liquid, self._step.clock
        particles, count = liquid.particles, len(liquid.particles)
        cohesion = particles.floats("cohesion") if "cohesion" in particles else Buffer.zeros(0)
        runs = Buffer.empty(8 * -(-count // 1024), np.int32)
        _survey(
            self._phase.position.constant, self._phase.velocity.constant, count, cohesion.constant, len(cohesion), runs
        )
        found = runs.read().reshape(-1, 8)
        solids = step.world.colliders(step.solids).transforms(clock.time, clock.dt)
        own = count, particles.next_id, liquid.repose, liquid.cohesion, *found[:, 6:].sum(0, np.int32)
        others, speeds = np.concatenate([own, solids.params.ravel(), solids.edits]), found.view(np.float32)
        return np.stack([speeds[:, :3].min(0), speeds[:, 3:6].max(0)]) / clock.kick, others


@kernel
def _survey(position: Vecs, velocity: Vecs, count: int, cohesion: Floats, cohesions: int, runs: Ints) -> None:
    """Find for each run the bits of its least and greatest velocity, and checksums that do not depend on its order."""
    in_runs_of(8)
    for run in range((count + 1023) // 1024):
        least, most, places, bonds = velocity[run * 1024], velocity[run * 1024], 0, 0
        for n in range(run * 1024, qd.min(run * 1024 + 1024, count)):
            own = velocity[n]
            least, most = qd.select(own < least, own, least), qd.select(own > most, own, most)
            for a in qd.static(range(3)):
                places += qd.bit_cast(position[n][a], qd.i32) % (200003 + 2 * a)
            if n < cohesions:
                bonds += qd.bit_cast(cohesion[n], qd.i32) % 1000003
        for a in qd.static(range(3)):
            runs[run * 8 + a], runs[run * 8 + 3 + a] = qd.bit_cast(least[a], qd.i32), qd.bit_cast(most[a], qd.i32)
        runs[run * 8 + 6], runs[run * 8 + 7] = places, bonds


@kernel
def _stop(velocity: Vecs, count: int) -> None:
    in_runs_of(16384)
    for n in range(count):
        velocity[n] = qd.Vector.zero(qd.f32, 3)
