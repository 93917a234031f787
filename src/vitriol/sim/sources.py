"""Operators that add and remove liquid, or the particles of a swarm."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError, check_range
from vitriol.core.field import Field
from vitriol.core.kernels import Buffer
from vitriol.core.maths import unit
from vitriol.core.memory import check_memory
from vitriol.core.mesh import Mesh
from vitriol.core.tiles import TILE, WITHIN
from vitriol.core.tracks import (
    Motion,
    Number,
    Track,
    Vector,
    check_number,
    check_vectors,
    keyed_values,
    number_at,
    transformed,
    vector_at,
)
from vitriol.geometry.enclosure import areas
from vitriol.geometry.shapes import Shape, perpendiculars
from vitriol.geometry.voxelize import distance_field
from vitriol.sim.guides import FIRMEST, guide, is_thick
from vitriol.sim.swarm import Swarm
from vitriol.sim.where import Where, weights
from vitriol.sim.world import Clock, Liquid, World

BYTES_PER_PARTICLE = 300
"""What the solver needs at its peak, grids included."""
_PIPE_CELLS = 1.5
# Steps of the R2 sequence (Roberts 2018), which covers a square evenly however many points are taken.
_EVEN_STEPS = np.array([0.7548776662466927, 0.5698402909980532])


@dataclass(frozen=True)
class Nozzle:
    """A round opening of `radius` metres at `position` that faces `direction`. All three can be tracks.

    motion: that of an object which carries it. Its position and direction are then on that object at rest.
    stretch: how many times wider than `radius` it is along the level, which makes a lip that pours a sheet.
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

    def axes(self, time: float) -> np.ndarray:
        """Return two unit vectors across the opening and then the one through it, as rows."""
        direction = vector_at(self.direction, time)
        axis = direction / np.linalg.norm(direction) if direction.any() else np.array([1.0, 0.0, 0.0])
        axes = np.array([*perpendiculars(axis), axis])
        if self.stretch > 1:
            level = unit(np.array([axis[2], 0, -axis[0]])) if axis[::2].any() else np.array([1.0, 0.0, 0.0])
            axes[:2] = level, np.cross(axis, level)
        return axes if self.motion is None else axes @ self.motion.at(time)[:3, :3].T


@dataclass(frozen=True)
class Emit:
    """Pour liquid through a nozzle at `speed` m/s, from `start` to `stop` seconds, at its area times that speed.

    spread: how far the edge of the stream fans out, in degrees.
    inherit: the share of a moving nozzle's velocity that the liquid takes.
    attributes: the values, or tracks, that new particles get.
    name: what warnings call it.
    scatter: a random velocity for each particle, with this standard deviation on each axis, in m/s.
    rate: for a swarm, the particles a second, in place of the area times the speed.
    """

    liquid: str
    nozzle: Nozzle
    speed: Number
    start: float = 0.0
    stop: float = math.inf
    spread: Number = 0.0
    inherit: Number = 1.0
    attributes: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    scatter: Number = 0.0
    rate: Number | None = None

    def __post_init__(self) -> None:
        check_number("Emit's scatter", self.scatter, 0, 1e6)
        check_number("Emit's rate", self.rate or 0, 0, 1e15)
        check_number("Emit's speed", self.speed, 0, 1e6)
        check_range("Emit's stop", self.stop, self.start)
        check_number("Emit's spread", self.spread, 0, 80)
        check_number("Emit's inherit", self.inherit)

    def __call__(self, world: World, clock: Clock) -> None:
        begin, end = max(clock.time, self.start), min(clock.time + clock.dt, self.stop)
        if end > begin:
            self._pour(world, clock, begin, end)
        if "_piped" in (particles := world.carrier(self.liquid).particles):
            until, velocity = particles["_piped"][:, 0], particles["_piped"][:, 1:]
            guide(world, self.liquid, FIRMEST * (until > clock.time), velocity)

    def _pour(self, world: World, clock: Clock, begin: float, end: float) -> None:
        liquid = world.carrier(self.liquid)
        middle = (begin + end) / 2
        speed, radius = number_at(self.speed, middle), number_at(self.nozzle.radius, middle)
        before = clock.memory.get("poured", 0.5)
        if self.rate is None:
            poured = math.pi * radius**2 * self.nozzle.stretch * speed * (end - begin) / liquid.particle_volume
        elif isinstance(liquid, Swarm):
            poured = number_at(self.rate, middle) * (end - begin)
        else:
            raise VitriolError(
                f"Emit's rate is for a swarm, and '{self.liquid}' is a liquid. Set its nozzle and speed."
            )
        after = clock.memory["poured"] = before + poured
        _check_room(self.liquid, len(liquid.particles) + after - before)
        serial = np.arange(math.floor(before), math.floor(after)) + 1.0

        # Each particle has its own moment within the step, and the nozzle's place and aim at that moment.
        share = ((serial - before) / max(after - before, 1e-30))[:, None]
        area, turn = (serial[:, None] * _EVEN_STEPS % 1).T
        across = np.sqrt(area)[:, None] * np.stack([np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn)], 1)
        first, last = self.nozzle.centre(begin), self.nozzle.centre(end)
        axes = self.nozzle.axes(begin), self.nozzle.axes(end)
        outward = (1 - share) * (across @ axes[0][:2]) + share * (across @ axes[1][:2])
        forward = (1 - share) * axes[0][2] + share * axes[1][2]
        velocity = speed * (forward + math.tan(math.radians(number_at(self.spread, middle))) * outward)
        velocity += number_at(self.inherit, middle) * (last - first) / (end - begin)
        if scatter := number_at(self.scatter, middle):
            velocity += clock.random.normal(0, scatter, velocity.shape)
        world.anchor(first)
        wider = (self.nozzle.stretch - 1) * across[:, :1] * ((1 - share) * axes[0][0] + share * axes[1][0])
        born = first - world.origin + share * (last - first) + radius * (outward + wider)

        name = self.name or f"the nozzle at {rounded(self.nozzle.centre(self.start))}"
        free = _unblocked(world, clock, born + 0.25 * liquid.cell * forward, name, enough=1.0)
        # The solver moves every particle for the whole step, so those born late start back up the pipe.
        moment = begin + share * (end - begin)
        position = born - velocity * (moment - clock.time)
        columns = columns_at(self.attributes, middle) | {"velocity": velocity[free], "_born": moment[free, 0]}
        # The nozzle bears a thick stream's weight, or it would fall off in slices.
        if isinstance(liquid, Liquid) and is_thick(liquid) and speed:
            columns["_piped"] = np.hstack([moment + _PIPE_CELLS * liquid.cell / speed, velocity])[free]
        liquid.add("emitted", position[free], columns)

    def pace(self, world: World, clock: Clock) -> float:
        if clock.time >= self.stop or clock.time + clock.dt <= self.start:
            return 0.0
        times = np.linspace(clock.time, clock.time + clock.dt, 4)
        travel = np.linalg.norm(np.diff([self.nozzle.centre(time) for time in times], axis=0), axis=1)
        speed = max(number_at(self.speed, time) for time in times) + travel.max() * 3 / clock.dt
        return float(speed) / world.carrier(self.liquid).cell


@dataclass(frozen=True)
class Fill:
    """Fill a shape, a mesh or several with liquid, once, at `time` seconds, leaving out solids and earlier liquid.

    velocity: what the liquid starts with, in m/s.
    attributes: the values that its particles get.
    name: what warnings call it.
    rest: give particles the attribute "rest", their first position, so that they can be steered and carry a mesh.
        They then hold the shape's true volume, and one that is too thin for them is refused.
    """

    liquid: str
    shape: Shape | Mesh | Sequence[Shape | Mesh]
    time: float = 0.0
    velocity: Vector = (0.0, 0.0, 0.0)
    attributes: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    rest: bool = False

    def __post_init__(self) -> None:
        given = self.shape if isinstance(self.shape, list | tuple) else [self.shape]
        if not given or not all(isinstance(shape, Shape | Mesh) for shape in given):
            raise VitriolError("Fill's shape must be a Shape or a Mesh, or a list of them. For a file, use load_mesh.")
        check_range("Fill's time", self.time, -1e6)
        check_vectors("Fill's velocity", self.velocity)

    def __call__(self, world: World, clock: Clock) -> None:
        if clock.memory or clock.middle < self.time:
            return
        clock.memory["done"] = True
        liquid = world.carrier(self.liquid)
        shapes = list(self.shape) if isinstance(self.shape, Sequence) else [self.shape]
        world.anchor(shapes[0].bounds.mean(0))
        name = self.name or f"the fill at {rounded(shapes[0].bounds.mean(0))}"
        inside = _lattice_field(shapes, self.liquid, liquid.cell / 2, world.origin)
        points = _sites_below(inside, 0.0)
        if self.rest:
            _check_thickness(name, shapes, len(points) * liquid.particle_volume, liquid.cell)
            points = _to_volume(points, inside, clock.random)
        if not len(points):
            clock.warn(f"No liquid came from {name}: it is thinner than half a cell. Enlarge it, or use smaller cells.")
        points = points[_unblocked(world, clock, points, name, enough=0.01)]
        columns = columns_at(self.attributes, clock.time) | {"velocity": vector_at(self.velocity, clock.time)}
        points = _vacant(points, liquid)
        liquid.add("emitted", points, columns | ({"rest": points} if self.rest else {}))

    def pace(self, world: World, clock: Clock) -> float:
        due = not clock.memory and clock.time + clock.dt > self.time
        return float(np.linalg.norm(vector_at(self.velocity, clock.time))) / world.carrier(self.liquid).cell * due


@dataclass(frozen=True)
class Sink:
    """Remove the liquid for which `where` is over one half. `~near(box)` limits a simulation to a box.

    It sees particles once a step, so a drain must be thicker than the simulation's `cfl` in cells to catch them all.
    rate: if given, liquid instead goes gradually, as if boiling away, at this rate (1/s) times its weight.
    """

    liquid: str
    where: Where
    rate: Number | None = None

    def __post_init__(self) -> None:
        check_number("Sink's rate", self.rate or 0, 0)

    def __call__(self, world: World, clock: Clock) -> None:
        liquid = world.carrier(self.liquid)
        weight = weights(self.where, liquid.particles, clock)
        if self.rate is None:
            drained = weight > 0.5
        else:
            drained = (
                clock.random.exponential(size=len(weight)) < number_at(self.rate, clock.middle) * clock.dt * weight
            )
        ids = liquid.particles.buffer("id").read()
        newborn = drained[ids >= clock.memory.get("next_id", 0)]
        if len(newborn) > 8 and newborn.all() and "warned" not in clock.memory:
            clock.memory["warned"] = True
            where = rounded(liquid.particles.world_positions[ids >= clock.memory.get("next_id", 0)].mean(0))
            clock.warn(
                f"A sink drains '{self.liquid}' as soon as it appears, at the source near {where}. Move one of them."
            )
        clock.memory["next_id"] = liquid.particles.next_id
        liquid.drain(drained)


def columns_at(attributes: Mapping[str, Any], time: float) -> dict[str, Any]:
    """Return what new particles get for some attributes, which may be tracks."""
    values = {name: value.at(time) if isinstance(value, Track) else value for name, value in attributes.items()}
    return {
        name: np.asarray(value, np.float32)[None] if np.ndim(value) else np.float32(value)
        for name, value in values.items()
    }


def rounded(point: np.ndarray) -> str:
    """Return a point as messages give it."""
    return "({:.6g}, {:.6g}, {:.6g})".format(*np.round(point, 3) + 0.0)


def _check_room(name: str, particles: float) -> None:
    check_memory(f"'{name}', with {particles:,.0f} particles,", particles * BYTES_PER_PARTICLE)


def _check_thickness(name: str, shapes: list[Shape | Mesh], volume: float, cell: float) -> None:
    """Refuse a shape whose particles would be too few to stand for it."""
    meshes = [(shape.mesh() if isinstance(shape, Shape) else shape).triangulated() for shape in shapes]
    missed = not volume  # The lattice may miss a sheet altogether.
    thickness = (
        2
        * (volume or sum(abs(mesh.volume()) for mesh in meshes))
        / max(sum(float(areas(mesh.world_points[mesh.faces]).sum()) for mesh in meshes), 1e-30)
    )
    if missed or thickness < cell:
        times = 1.5 * cell / max(thickness, 1e-9 * cell)
        remedy = f"Use cells {math.ceil(times)} times smaller" if times < 1000 else "Use far smaller cells"
        raise VitriolError(
            f"{name[0].upper()}{name[1:]} is too thin to fill: {thickness / cell:.2g} of a {cell:.3g} m cell thick on "
            f"average. {remedy} (a higher resolution), or give it more thickness."
        )


def _unblocked(world: World, clock: Clock, points: np.ndarray, name: str, enough: float) -> np.ndarray:
    """Return which points are outside every solid and inside all walls, and warn if their share is under `enough`."""
    free = world.colliders().query(Buffer(points.astype(np.float32)), clock.time, clock.dt).distance > 0
    if len(free) and free.mean() < enough:
        clock.warn(f"Liquid from {name} starts inside a solid or outside the walls, and that part is left out.")
    return free


def sites_inside(shapes: list[Shape | Mesh], name: str, spacing: float, origin: np.ndarray) -> np.ndarray:
    """Return the centres of the half-cells inside some shapes. On this lattice, still liquid is exactly at rest."""
    return _sites_below(_lattice_field(shapes, name, spacing, origin), 0.0)


def _lattice_field(shapes: list[Shape | Mesh], name: str, spacing: float, origin: np.ndarray) -> Field:
    _check_room(name, max(abs((s.mesh() if isinstance(s, Shape) else s).volume()) for s in shapes) / spacing**3)
    return distance_field(shapes, spacing, origin + spacing / 2, band_cells=2, thicken=False)


def _sites_below(field: Field, level: float) -> np.ndarray:
    slot, place = np.nonzero(field.values.reshape(-1, TILE**3)[2:] < level)
    deep = (field.tiles.inside[:, None] * TILE + WITHIN).reshape(-1, 3)
    sites = np.concatenate([field.tiles.coords[slot] * TILE + WITHIN[place], deep])
    return ((sites + 0.5) * field.cell).astype(np.float32)


def _to_volume(sites: np.ndarray, field: Field, random: np.random.Generator) -> np.ndarray:
    """Thin or add to the outer layer of sites, if flat faces along the lattice leave them far off the true volume."""
    wanted = round(field.volume() / field.cell**3)
    if abs(len(sites) - wanted) <= 0.015 * wanted:
        return sites
    sites = _sites_below(field, field.cell / 2)
    distance, slope = field.sample_with_gradient(sites + (field.origin - field.cell / 2))
    kept = np.sort(np.argsort(distance + field.cell * random.random(len(sites)), kind="stable")[:wanted])
    return (sites - np.maximum(distance + 0.05 * field.cell, 0)[:, None] * slope)[kept].astype(np.float32)


def _vacant(points: np.ndarray, liquid: Liquid | Swarm) -> np.ndarray:
    if not len(liquid.particles):
        return points
    ours, theirs = (
        np.floor(positions / (liquid.cell / 2)).astype(np.int64) @ [1 << 42, 1 << 21, 1]
        for positions in (points, liquid.particles["position"])
    )
    return points[~np.isin(ours, theirs)]
