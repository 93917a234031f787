"""Continuous emission of a liquid or a swarm from a nozzle or a surface."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import AnyArray, Buffer, Floats, Vecs, in_runs_of, kernel, qd
from vitriol.core.deforming import Deforming
from vitriol.core.errors import VitriolError, check_range
from vitriol.core.internal import internal
from vitriol.core.maths import unit
from vitriol.core.mesh import Mesh
from vitriol.core.particles import BORN, solver_column
from vitriol.core.selection import row_of
from vitriol.core.tracks import (
    Motion,
    Number,
    Vector,
    check_number,
    check_vectors,
    keyed_values,
    number_at,
    transformed,
    vector_at,
)
from vitriol.geometry.shapes import perpendiculars
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.constraints import MAX_STRENGTH, Constraint
from vitriol.sim.liquids.expansion import emitted_in_step
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.liquids.step_speed import BULK_CELLS, SPRAY_STRIDE
from vitriol.sim.particles.sources import check_particle_count, columns_at, emit, format_point, outside_solids
from vitriol.sim.particles.surfaces import SourceSurface
from vitriol.sim.swarms.swarm import Swarm
from vitriol.sim.uses import Role, Use
from vitriol.sim.world import World

_IN_PIPE = solver_column("_piped")  # When each particle is clear of its nozzle, and its velocity until then.
_PIPE_CELLS = 1.5
_RADII_A_SECOND = 40  # The speed of a usual stream.
# Steps of the R2 sequence (Roberts 2018), which covers a square evenly however many points are taken.
_R2_STEPS = np.array([0.7548776662466927, 0.5698402909980532])


@internal("area_at", "axes", "centre")
@causal()
@dataclass(frozen=True)
class Nozzle:
    """A disc emitter: a round opening of `radius` metres at `position`, facing `direction`. Each can be a track.

    motion: that of an object which carries it. Its position and direction are then on that object at rest.
    stretch: how many times wider than `radius` it is horizontally, which makes a lip that pours a sheet.
    """

    position: Vector
    direction: Vector
    radius: Number
    motion: Motion | None = None
    stretch: float = 1.0

    def __post_init__(self) -> None:
        check_vectors("A nozzle's position", self.position)
        check_vectors("A nozzle's direction", self.direction)
        check_number("A nozzle's radius", self.radius, 0, 1e6)
        check_range("A nozzle's stretch", self.stretch, 1, 1e6)
        if not all(np.any(key) for key in keyed_values(self.direction)):
            raise VitriolError("A nozzle's direction is zero; give the way that it points.")
        if not isinstance(self.motion, Motion | None):
            raise VitriolError(f"A nozzle's motion is a {type(self.motion).__name__}; give a Motion.")

    def centre(self, time: float) -> np.ndarray:
        """Return the middle of the opening in the world."""
        position = vector_at(self.position, time)
        return position if self.motion is None else transformed(self.motion.at(time), position)

    def area_at(self, time: float) -> float:
        """Return the opening's area, in m²."""
        return math.pi * number_at(self.radius, time) ** 2 * self.stretch

    def axes(self, time: float) -> np.ndarray:
        """Return two unit vectors across the opening and then the one through it, as rows."""
        direction = vector_at(self.direction, time)
        axis = direction / np.linalg.norm(direction) if direction.any() else np.array([1.0, 0.0, 0.0])
        axes = np.array([*perpendiculars(axis), axis])
        if self.stretch > 1:
            level = unit(np.array([axis[2], 0, -axis[0]])) if axis[::2].any() else np.array([1.0, 0.0, 0.0])
            axes[:2] = level, np.cross(axis, level)
        return axes if self.motion is None else axes @ self.motion.at(time)[:3, :3].T


@internal("count")
@causal(begins="start", moments=["stop"])
@dataclass(frozen=True)
class Emit:
    """An emitter: pour through a nozzle at `speed` m/s, from `start` to `stop` seconds, at its area times that speed.

    source: a `Nozzle`; or a mesh or deforming mesh, all of whose surface then pours along its normals.
    spread: how far the edge of the stream fans out, in degrees.
    inherit: the share of a moving nozzle's velocity that the liquid takes.
    attributes: the values, or tracks, that new particles get.
    name: what warnings call it.
    scatter: a random velocity for each particle, with this standard deviation on each axis, in m/s.
    rate: for a swarm, the particles a second, in place of the area times the speed.
    """

    element: str
    source: Nozzle | Mesh | Deforming
    speed: Number
    start: float = 0.0
    stop: float = math.inf
    _: KW_ONLY
    spread: Number = 0.0
    inherit: Number = 1.0
    attributes: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    scatter: Number = 0.0
    rate: Number | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.source, Nozzle | Mesh | Deforming):
            raise VitriolError(f"Emit's source is a {type(self.source).__name__}; give a Nozzle, Mesh or Deforming.")
        if not isinstance(self.source, Nozzle) and self.spread:
            raise VitriolError("Emit's spread is for a Nozzle. For a mesh, use scatter.")
        check_number("Emit's scatter", self.scatter, 0, 1e6)
        check_number("Emit's rate", self.rate or 0, 0, 1e15)
        check_number("Emit's speed", self.speed, 0, 1e6)
        check_range("Emit's stop", self.stop, self.start)
        check_number("Emit's spread", self.spread, 0, 80)
        check_number("Emit's inherit", self.inherit)

    def uses(self) -> list[Use]:
        ignores = {"velocity": "Set Emit's speed and its nozzle's direction."}
        return [Use(self.element, Role.SOURCE, constrains=[Constraint.GUIDE], given=self.attributes, ignores=ignores)]

    def prepare(self, world: World, clock: Clock) -> None:
        """Refuse an opening narrower than a particle that would give under one a second, or none in all its time."""
        carrier, speed = world.carrier(self.element), max(keyed_values(self.speed))
        if self.rate is not None or not speed or self.stop == self.start:
            return
        if isinstance(self.source, Nozzle):
            area = math.pi * max(keyed_values(self.source.radius)) ** 2 * self.source.stretch
        elif isinstance(self.source, Mesh):
            area = SourceSurface(self.source, 0.0).area
        else:
            return  # A deforming mesh may grow.
        seconds = min(2 * (self.stop - self.start), 1.0)  # The first particle comes when half of one has flowed.
        if area < (carrier.cell / 2) ** 2 and area * speed * seconds < carrier.particle_volume:
            name = self.name or ("its nozzle" if isinstance(self.source, Nozzle) else "its mesh")
            remedy = "give Emit a rate" if isinstance(carrier, Swarm) else "use smaller cells (a higher resolution)"
            raise VitriolError(
                f"Emit can pour next to nothing from {name}: it is {2 * math.sqrt(area / math.pi):.3g} m wide, and "
                f"the cell of '{self.element}' is {carrier.cell:.3g} m. Widen it, or {remedy}."
            )

    def __call__(self, world: World, clock: Clock) -> None:
        begin, end = max(clock.time, self.start), min(clock.time + clock.dt, self.stop)
        if end > begin:
            self._pour(world, clock, begin, end)
        if _IN_PIPE in (particles := world.carrier(self.element).particles):
            strength, velocity = Buffer.empty(len(particles)), Buffer.empty((len(particles), 3))
            _in_pipe(particles.buffer(_IN_PIPE).constant, len(particles), clock.time, MAX_STRENGTH, strength, velocity)
            world.liquid(self.element).constraints.guide(world, strength, velocity)

    def _pour(self, world: World, clock: Clock, begin: float, end: float) -> None:
        liquid, middle = world.carrier(self.element), (begin + end) / 2
        speed = number_at(self.speed, middle)
        emitter = self._emitter(middle)
        before = clock.memory.get("poured", 0.5)
        after = clock.memory["poured"] = before + self.count(liquid, begin, end, emitter)
        check_particle_count(self.element, len(liquid.particles) + after - before)
        serial = np.arange(math.floor(before), math.floor(after)) + 1.0

        # Each particle has its own moment within the step, and the nozzle's place and aim at that moment.
        share = ((serial - before) / max(after - before, 1e-30))[:, None]
        moment = begin + share * (end - begin)
        if isinstance(emitter, Nozzle):
            born, forward, velocity = self._sample_nozzle(emitter, world, serial, share, begin, end)
            name, solids = self.name or f"the nozzle at {format_point(emitter.centre(self.start))}", None
        else:
            points = emitter.sample(serial)
            if len(serial):
                world.anchor(points.positions[0])
            born, forward = points.positions - world.origin + (moment - middle) * points.velocities, points.normals
            velocity = speed * forward + number_at(self.inherit, middle) * points.velocities
            name, solids = self.name or "a mesh's surface", world.rigid_names()  # A character pushes its own out.
        if scatter := number_at(self.scatter, middle):
            velocity += clock.random.normal(0, scatter, velocity.shape)

        free = outside_solids(world, clock, born + 0.25 * liquid.cell * forward, name, 1.0, solids)
        # The solver moves every particle for the whole step, so those born late start behind the nozzle.
        position = born - velocity * (moment - clock.time)
        columns = columns_at(self.attributes, middle) | {"velocity": velocity[free], BORN: moment[free, 0]}
        # A viscous stream is guided until it is clear of the nozzle, or it would fall off in slices.
        if isinstance(liquid, Liquid) and liquid.is_viscous and speed and isinstance(emitter, Nozzle):
            columns[_IN_PIPE] = np.hstack([moment + _PIPE_CELLS * liquid.cell / speed, velocity])[free]
        emit(world, self.element, name, position[free], columns, self._thickness(emitter, speed, middle))
        if isinstance(liquid, Liquid):
            emitted_in_step(world, self.element).append(position[free])

    def count(
        self, liquid: Liquid | Swarm, begin: float, end: float, emitter: Nozzle | SourceSurface | None = None
    ) -> float:
        """Return how many particles it pours over a short span of time in which it is on.

        emitter: the source in the middle of that span, if the caller has it already.
        """
        middle = (begin + end) / 2
        if self.rate is None:
            emitter = emitter or self._emitter(middle)
            area = emitter.area_at(middle) if isinstance(emitter, Nozzle) else emitter.area
            return area * number_at(self.speed, middle) * (end - begin) / liquid.particle_volume
        if not isinstance(liquid, Swarm):
            raise VitriolError(f"Emit's rate is for a swarm, and '{self.element}' is a liquid. Set its speed instead.")
        return number_at(self.rate, middle) * (end - begin)

    def _thickness(self, emitter: Nozzle | SourceSurface, speed: float, time: float) -> float:
        return stream_thickness(emitter, speed, time)

    def _emitter(self, time: float) -> Nozzle | SourceSurface:
        return self.source if isinstance(self.source, Nozzle) else SourceSurface(self.source, time)

    def _cross_section(self, serial: np.ndarray, share: np.ndarray, begin: float, end: float) -> np.ndarray:
        """Return where particles lie across a nozzle, in its radii. Each is born some `share` of the way to `end`."""
        area, turn = (serial[:, None] * _R2_STEPS % 1).T
        return np.sqrt(area)[:, None] * np.stack([np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn)], 1)

    def _sample_nozzle(
        self, nozzle: Nozzle, world: World, serial: np.ndarray, share: np.ndarray, begin: float, end: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return where particles leave a nozzle, from the origin, the way that it faces, and their velocities."""
        middle, across = (begin + end) / 2, self._cross_section(serial, share, begin, end)
        first, last, axes = nozzle.centre(begin), nozzle.centre(end), (nozzle.axes(begin), nozzle.axes(end))
        outward = (1 - share) * (across @ axes[0][:2]) + share * (across @ axes[1][:2])
        forward = (1 - share) * axes[0][2] + share * axes[1][2]
        fan = math.tan(math.radians(number_at(self.spread, middle)))
        velocity = number_at(self.speed, middle) * (forward + fan * outward)
        velocity += number_at(self.inherit, middle) * (last - first) / (end - begin)
        world.anchor(first)
        wider = (nozzle.stretch - 1) * across[:, :1] * ((1 - share) * axes[0][0] + share * axes[1][0])
        born = first - world.origin + share * (last - first) + number_at(nozzle.radius, middle) * (outward + wider)
        return born, forward, velocity

    def pace(self, world: World, clock: Clock) -> float:
        if clock.time >= self.stop or clock.time + clock.dt <= self.start:
            return 0.0
        times = np.linspace(clock.time, clock.time + clock.dt, 4).tolist()
        speed = max(number_at(self.speed, time) for time in times)
        if isinstance(self.source, Nozzle):
            travel = np.linalg.norm(np.diff([self.source.centre(time) for time in times], axis=0), axis=1)
            speed += travel.max() * 3 / clock.dt
        elif isinstance(self.source, Deforming):
            speed += self.source.top_speed(clock.time, clock.dt)
        carrier = world.carrier(self.element)
        if isinstance(carrier, Liquid) and not carrier.is_viscous and isinstance(self.source, Nozzle):
            if number_at(self.source.radius, clock.time) < BULK_CELLS * carrier.cell:
                speed /= SPRAY_STRIDE
        return float(speed) / carrier.cell


def stream_thickness(emitter: Nozzle | SourceSurface, speed: float, time: float) -> float:
    """Return a stream's volume over its surface area. A fast one counts as a wider one that pours as much."""
    if isinstance(emitter, SourceSurface):
        return (emitter.area * speed / (math.pi * _RADII_A_SECOND)) ** (1 / 3) / 2
    radius = number_at(emitter.radius, time)
    widened = max(radius, (radius**2 * speed / _RADII_A_SECOND) ** (1 / 3))
    return widened * emitter.stretch / math.sqrt(2 + 2 * emitter.stretch**2)


@kernel
def _in_pipe(pipe: AnyArray, count: int, now: float, full: float, strength: Floats, velocity: Vecs) -> None:
    in_runs_of(8192)
    for n in range(count):
        row = row_of(pipe, n, 4)
        strength[n], velocity[n] = qd.select(row[0] > now, full, 0.0), row[1:4]
