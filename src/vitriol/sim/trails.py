"""The paths that particles have taken since an operator last ran, so that none tunnels through a thin region."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Vecs, in_runs_of, kernel, qd
from vitriol.core.particles import BORN, LAST_SEEN, Particles
from vitriol.core.poses import placed
from vitriol.core.selection import Selection
from vitriol.core.tracks import Motion
from vitriol.sim.clock import Clock

if TYPE_CHECKING:
    Bounces: TypeAlias = Any
else:
    Bounces = qd.types.NDArray[qd.math.vec4, 1]
BOUNCE = "_bounce"
"""The column of where a particle last bounced, relative to its position, and the share of the step since then."""
_POSES = 8  # Of a moving region in a step. Between them it is taken to go straight.
_CLEAR_OF_ITS_SOURCE = 1 / 256  # Of a step. A source may lie exactly on a region's face.


@dataclass(frozen=True)
class Segments:
    """Straight parts of paths, from `start` to `end` in the world.

    particle: the index of each one's particle.
    begin, finish: when, as shares of the step.
    """

    particle: np.ndarray
    start: np.ndarray
    end: np.ndarray
    begin: np.ndarray
    finish: np.ndarray

    def __len__(self) -> int:
        return len(self.particle)

    def __getitem__(self, chosen: np.ndarray) -> "Segments":
        indices = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Segments(*(values.take(indices, 0) for values in vars(self).values()))

    def __add__(self, other: "Segments") -> "Segments":
        return Segments(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def starts(self) -> "Segments":
        """Their first points, as segments of no length."""
        return Segments(self.particle, self.start, self.start, self.begin, self.begin)

    @property
    def ends(self) -> "Segments":
        """Their last points, likewise."""
        return Segments(self.particle, self.end, self.end, self.finish, self.finish)

    def cut(self, point: np.ndarray, share: np.ndarray) -> tuple["Segments", "Segments"]:
        """Return the parts that lead to a point of each, and those that lead on from it."""
        before = Segments(self.particle, self.start, point, self.begin, share)
        return before, Segments(self.particle, point, self.end, share, self.finish)

    def split(self, count: int) -> "Segments":
        """Return each in so many equal parts."""
        inner = np.arange(1, count) / count

        def cuts(first: np.ndarray, last: np.ndarray) -> list[np.ndarray]:
            between = first + np.multiply.outer(inner.astype(first.dtype), last - first)
            every = np.concatenate([first, *between, last])
            return [every[: -len(self) or None], every[len(self) :]]

        return Segments(np.tile(self.particle, count), *cuts(self.start, self.end), *cuts(self.begin, self.finish))


@dataclass(frozen=True)
class Trail:
    """The last move of each particle, in the step that began at `time` and took `seconds`.

    start, end: where it was or was born, and where it is, from `origin`.
    begin: when it set out, as a share of the step.
    bounces: the column `BOUNCE`, or an empty one.
    middles, radii: a ball that holds its whole path.
    """

    start: Buffer
    end: Buffer
    begin: Buffer
    bounces: Buffer
    middles: Buffer
    radii: Buffer
    origin: np.ndarray
    time: float
    seconds: float

    def segments(self, chosen: Selection) -> tuple[Segments, Segments]:
        """Return some particles' paths to where they are or where they bounced, and the rest of the way from there."""
        start, end = chosen.read(self.start), chosen.read(self.end)
        if self.origin.any():  # NumPy is slow to add a row of three, and most scenes lie about zero.
            start, end = start + self.origin, end + self.origin
        begin = chosen.read(self.begin).astype(np.float64)
        paths = Segments(np.arange(len(chosen)), start, end, begin, np.ones(len(chosen)))
        return paths, _cut_at_bounces(paths, chosen.read(self.bounces)) if len(self.bounces) else paths[np.arange(0)]

    def seen_from(self, motion: Motion | None) -> Callable[[Segments], tuple[np.ndarray, np.ndarray]]:
        """Return a function that gives where segments start and end on an object at rest, which `motion` moves."""
        if motion is None:
            return lambda parts: (parts.start, parts.end)
        times = np.linspace(self.time, self.time + self.seconds, _POSES + 1)
        poses = np.linalg.inv([motion.at(time) for time in times])

        def at_rest(points: np.ndarray, shares: np.ndarray) -> np.ndarray:
            before = np.minimum(shares * _POSES, _POSES - 1).astype(int)
            first, second = placed(poses[before], points), placed(poses[before + 1], points)
            return first + (shares * _POSES - before)[:, None] * (second - first)

        return lambda parts: (at_rest(parts.start, parts.begin), at_rest(parts.end, parts.finish))


def start_trail(particles: Particles, clock: Clock, call: int = 0) -> str:
    """Give the clock's operator a column of where it last saw each particle, unless it has one. Return its name."""
    if (column := f"{LAST_SEEN}{clock.seed[-1]}_{call}") not in particles:
        particles[column] = particles.buffer("position").read()
    return column


def follow_trail(particles: Particles, clock: Clock, has_moved: bool) -> Trail:
    """Return the paths since the last step's call from this place in the list.

    has_moved: whether the solver has run in this step. If not, they are the paths of the step before.
    """
    step = clock.seed[1] if len(clock.seed) > 1 else 0
    last_step, calls = clock.memory.get("trail", (step - 1, 0))
    call = calls if last_step == step else 0  # A user's operator may call several of ours.
    clock.memory["trail"] = [step, call + 1]
    column, count = start_trail(particles, clock, call), len(particles)
    time, seconds = (clock.time, clock.dt) if has_moved else (clock.time - clock.last_dt, clock.last_dt)
    start, born = particles.buffer(column), particles.buffer_or_none(BORN)
    bounces = particles.buffer(BOUNCE) if BOUNCE in particles else Buffer.zeros((0, 4))
    end, begin, middles, radii = start.like(count), Buffer.empty(count), start.like(count), Buffer.empty(count)
    is_stale = last_step < step - 1  # It may also call them only now and then.
    _follow(
        particles.buffer("position").constant, particles.buffer("velocity").constant, count, int(is_stale),
        born.constant, len(born), time, max(seconds, 1e-30), clock.time, clock.dt, _CLEAR_OF_ITS_SOURCE,
        bounces.constant, len(bounces), start, end, begin, middles, radii,
    )  # fmt: skip
    particles.put(column, end)
    return Trail(start, end, begin, bounces, middles, radii, particles.origin, time, seconds)


def is_followed(particles: Particles) -> bool:
    """Say whether any operator follows these particles' paths."""
    return any(name.startswith(LAST_SEEN) for name in particles)


def _cut_at_bounces(paths: Segments, bounce: np.ndarray) -> Segments:
    """End paths where they bounced, and return the parts that follow."""
    bent = paths[np.flatnonzero(bounce[:, 3])]
    bent = bent[bent.begin < 1]
    bounce = bounce.take(bent.particle, 0)
    before, after = bent.cut(bent.end + bounce[:, :3], np.maximum(1 - bounce[:, 3], bent.begin))
    paths.end[bent.particle], paths.finish[bent.particle] = before.end, before.finish
    return after


@kernel
def _follow(
    position: Vecs, velocity: Vecs, count: int, is_stale: int, born: Floats, has_births: int, time: float,
    seconds: float, now: float, dt: float, clear: float, bounces: Bounces, has_bounces: int, starts: Vecs, ends: Vecs,
    begin: Floats, middles: Vecs, radii: Floats,
) -> None:  # fmt: skip
    in_runs_of(4096)
    for n in range(count):
        start, end, late = qd.select(is_stale, position[n], starts[n]), position[n], 0.0
        if has_births:
            if born[n] > time:
                late = qd.min(born[n] - time, seconds) / seconds
                if born[n] >= now:  # Its source has set it back along its path, which starts at the source.
                    share = qd.min((born[n] - now) / dt + clear, 1.0)
                    if (end == start).all():  # It has not moved yet.
                        start += share * dt * velocity[n]
                        end = start
                    else:
                        start += share * (end - start)
        half = 0.5 * (end - start)
        radius = half.norm()
        if has_bounces:
            if bounces[n][3] != 0:
                radius = qd.max(radius, (half + bounces[n][:3]).norm())
        starts[n], ends[n], begin[n], middles[n], radii[n] = start, end, late, start + half, radius
