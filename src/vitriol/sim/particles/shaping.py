"""Forces from the principal axes (PCA) of each particle's neighbourhood."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from vitriol.core.compute.kernels import AnyArray, Buffer, Floats, Vecs, in_runs_of, kernel, qd
from vitriol.core.errors import VitriolError
from vitriol.core.maths import triple
from vitriol.core.particles import Particles
from vitriol.core.selection import Selection, row_of, set_row
from vitriol.core.tracks import Number, check_number, keyed_values, number_at
from vitriol.numerics.neighbours import FARTHEST
from vitriol.numerics.reductions import extremes
from vitriol.numerics.shaping.forces import DIRECTIONS, check_directions, forces_in
from vitriol.numerics.shaping.neighborhoods import Search, analyse, check_places, in_plane
from vitriol.sim.clock import Clock
from vitriol.sim.particles.forces import kicks
from vitriol.sim.uses import Role, Use
from vitriol.sim.where import Where, weight_buffer
from vitriol.sim.world import World

_AXES = "_axes_"  # Before an operator's place in the list, the column of the axes that it last found.
Weight: TypeAlias = Number | tuple[Number, Where]


@dataclass(frozen=True)
class Shaping:
    """Neighbourhood forces that draw particles into strands, sheets, clumps and swirls about `radius` metres apart.

    Each particle's neighbours within the radius have a mean and three axes: major, middle and minor. A weight is a
    spring's stiffness, in m/s² for each radius of offset from that mean; all but the turning forces level off at a
    third of it. It is a number, a track, or either with a mask of its own, as in `(30.0, near(lip))`.

    along_*: push away from the mean along one axis, or pull if negative. A negative `along_minor` makes sheets.
    toward_*: pull to the line of one axis. `toward_major` is the chain force, which makes strands.
    around_*: turn about one axis. Its sign is kept from step to step, and the major axis starts along the motion.
    toward_center: pull to the mean, which makes clumps.
    settle: how fast particles take their neighbours' mean velocity, in 1/s. Without it they swing through a strand.
    where: which particles are moved. All count as neighbours.
    among: leaves all other particles out, as neighbours too, so that they cost nothing.
    measure: give particles the attributes "neighbors", a count, and "strand", the major axis's share of the variance.
    plane: a normal, for two dimensions. All motion along it is taken away, so list this after the other forces.
    `mode`, `merge` and `refine` are those of `neighborhoods`.
    """

    element: str
    radius: Number
    _: KW_ONLY
    along_major: Weight = 0.0
    along_middle: Weight = 0.0
    along_minor: Weight = 0.0
    toward_major: Weight = 0.0
    toward_middle: Weight = 0.0
    toward_minor: Weight = 0.0
    around_major: Weight = 0.0
    around_middle: Weight = 0.0
    around_minor: Weight = 0.0
    toward_center: Weight = 0.0
    settle: Number = 0.0
    where: Where | None = None
    measure: bool = False
    plane: Any = None
    mode: str = "auto"
    merge: float = 0.5
    refine: int = 1
    among: Where | None = None

    def __post_init__(self) -> None:
        check_number("Shaping's radius", self.radius)
        for radius in keyed_values(self.radius):
            self._search(radius)
        for name in DIRECTIONS:
            check_number(f"Shaping's {name}", self._split(name)[0], -1e12, 1e12)
        check_directions(self._used(), self.plane)
        check_number("Shaping's settle", self.settle, 0, 1e12)

    def uses(self) -> list[Use]:
        role = Role.FORCE if self._used() or self.settle or self.plane is not None else None
        masks = [Use(self.element, where=self._split(name)[1]) for name in self._used()]
        masks += [Use(self.element, where=self.among)] * (self.among is not None)
        return [Use(self.element, role, where=self.where, writes=["neighbors", "strand"] * self.measure), *masks]

    def __call__(self, world: World, clock: Clock) -> None:
        particles = world.carrier(self.element).particles
        if self.among is None:
            return self._shape(particles, clock)
        chosen = Selection.over(weight_buffer(self.among, particles, clock), 0.5)
        part = Particles(origin=particles.origin)
        for name in particles:
            part.put(name, chosen.gather(particles.buffer(name)))
        self._shape(part, clock)
        for name in (name for name in part if name in ("velocity", "neighbors", "strand") or name.startswith(_AXES)):
            if name not in particles:
                particles.put(name, Buffer.zeros((len(particles), *part.buffer(name).shape[1:])))
            chosen.scatter(particles.buffer(name), part.buffer(name))

    def _shape(self, particles: Particles, clock: Clock) -> None:
        used, settle = self._used(), number_at(self.settle, clock.middle)
        search = self._search(number_at(self.radius, clock.middle))
        if self.plane is not None:
            particles.put("velocity", in_plane(particles.buffer("velocity"), search.normal))
        position, velocity = particles.buffer("position"), particles.buffer("velocity")
        seconds = kicks(self.where, particles, clock, 0.0)
        if not (self.measure or ((used or settle) and extremes(seconds)[1])):
            return
        if not extremes(position)[1] <= FARTHEST:
            check_places(f"positions of '{self.element}'", position.read())
        # Only turning depends on the signs of the axes, and they would be half of a particle's cache.
        memory = f"{_AXES}{clock.seed[-1]}" if any(name.startswith("around") for name in used) else None
        found = analyse(position, search, _earlier_axes(particles, memory), velocity if settle else None)
        if memory:
            _store_axes(found._axes.constant, len(particles), particles.buffer(memory))
        if self.measure:
            counts, strand = seconds.like(len(seconds)), seconds.like(len(seconds))
            _measure(found._rows.constant, len(particles), counts, strand)
            particles.put("neighbors", counts)
            particles.put("strand", strand)
        weights, masks = {}, {}
        for name in used:
            weight, mask = self._split(name)
            weights[name] = number_at(weight, clock.middle)
            if mask is not None:
                masks[name] = weight_buffer(mask, particles, clock)
        forces = forces_in(found, weights, masks)
        _kick(forces.constant, found._rows.constant, seconds.constant, len(particles), settle, velocity)

    def pace(self, world: World, clock: Clock) -> float:
        """Each force is a spring. At the default `cfl`, a step is at most a radian of their swing."""
        stiffness = sum(abs(number_at(self._split(name)[0], clock.middle)) for name in DIRECTIONS)
        particles = world.carrier(self.element).particles
        acts = len(particles) and all(
            extremes(weight_buffer(mask, particles, clock))[1] for mask in (self.among, self.where) if mask is not None
        )
        return 2 * math.sqrt(stiffness / number_at(self.radius, clock.middle)) if acts else 0.0

    def _search(self, radius: float) -> Search:
        return Search(radius, self.mode, self.merge, self.refine, self.plane)

    def _used(self) -> list[str]:
        return [name for name in DIRECTIONS if any(keyed_values(self._split(name)[0]))]

    def _split(self, name: str) -> tuple[Number, Where | None]:
        weight = getattr(self, name)
        if not isinstance(weight, tuple):
            return weight, None
        if len(weight) != 2 or not callable(weight[1]):
            raise VitriolError(f"Shaping's {name} is {weight!r}; give a weight and a mask, as in (30.0, near(shape)).")
        return weight


def _earlier_axes(particles: Particles, column: str | None) -> Buffer | None:
    if column is None:
        return None
    if column not in particles:
        particles.put(column, Buffer.zeros((len(particles), 9)))
    axes = Buffer.empty(9 * len(particles))
    _load_axes(particles.buffer(column).constant, particles.buffer("velocity").constant, len(particles), axes)
    return axes


@kernel
def _load_axes(column: AnyArray, velocity: Vecs, count: int, axes: Floats) -> None:
    """A new particle's major axis starts along its motion."""
    in_runs_of(4096)
    for n in range(count):
        row = row_of(column, n, 9)
        if row[0] == 0 and row[1] == 0 and row[2] == 0:
            heading = velocity[n] / (velocity[n].norm() + 1e-12)
            row[0], row[1], row[2] = heading[0], heading[1], heading[2]
        for k in qd.static(range(9)):
            axes[9 * n + k] = row[k]


@kernel
def _store_axes(axes: Floats, count: int, column: AnyArray) -> None:
    in_runs_of(4096)
    for n in range(count):
        row = qd.Vector([axes[9 * n + k] for k in qd.static(range(9))])
        set_row(column, n, row, 9)


@kernel
def _measure(rows: Floats, count: int, counts: Floats, strand: Floats) -> None:
    in_runs_of(4096)
    for n in range(count):
        variances = triple(rows, 13 * n + 4)
        counts[n], strand[n] = rows[13 * n], variances[0] / qd.max(variances.sum(), 1e-37)


@kernel
def _kick(forces: Vecs, rows: Floats, seconds: Floats, count: int, settle: float, velocity: Vecs) -> None:
    in_runs_of(4096)
    for n in range(count):
        lag = triple(rows, 13 * n + 10) - velocity[n]
        velocity[n] = velocity[n] + (1.0 - qd.exp(-settle * seconds[n])) * lag + seconds[n] * forces[n]
