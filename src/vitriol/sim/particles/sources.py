"""Volume sources and kill volumes for a liquid or a swarm, and what all sources share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitriol.core import limits
from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer
from vitriol.core.compute.memory import check_memory
from vitriol.core.deforming import Deforming
from vitriol.core.errors import VitriolError, check_range
from vitriol.core.field import Field
from vitriol.core.mesh import Mesh
from vitriol.core.selection import Selection
from vitriol.core.tracks import Number, Track, Vector, check_number, check_vectors, number_at, vector_at
from vitriol.geometry.colliders.remeshed_solid import velocities_near
from vitriol.geometry.shapes import Shape
from vitriol.geometry.voxels.voxelize import distance_field
from vitriol.numerics import masks
from vitriol.numerics.mesh_query import areas
from vitriol.sim.clock import Clock
from vitriol.sim.crossing import exposure, reached
from vitriol.sim.liquids.constraints import Constraints
from vitriol.sim.liquids.liquid import SOURCE_THICKNESS, Liquid
from vitriol.sim.particles.lattice import jitter, match_volume, sites_below, slivers, unoccupied
from vitriol.sim.region import are_shapes, as_list, as_mesh
from vitriol.sim.swarms.swarm import Swarm
from vitriol.sim.thin_drains import probes_to_thin_drains
from vitriol.sim.uses import Role, Use
from vitriol.sim.where import Where
from vitriol.sim.world import Names, World

BYTES_PER_PARTICLE = 300
"""What the solver needs at its peak, grids included."""
_FEW = 8  # Particles that a sink may take whole from a source, with no warning.


@causal(begins="time")
@dataclass(frozen=True)
class Fill:
    """A volume source: fill one or more shapes or meshes, once, at `time` seconds, but for solids and earlier liquid.

    velocity: what the liquid starts with, in m/s. A deforming mesh, which must not be in the world, adds its own.
    attributes: the values that its particles get.
    name: what warnings call it.
    rest: give particles the attribute "rest", their first position in metres from the world's `origin`, so that they
        can be steered and carry a mesh.
        They then hold the shape's true volume, and one that is too thin for them is refused.
    trim: leave out the slivers of the shape that a solid cuts off, as where it pokes through a vessel's wall.
    """

    element: str
    shape: Shape | Mesh | Deforming | Sequence[Shape | Mesh]
    time: float = 0.0
    velocity: Vector = (0.0, 0.0, 0.0)
    attributes: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    rest: bool = False
    trim: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.shape, Deforming) and not (as_list(self.shape) and are_shapes(self.shape)):
            raise VitriolError("Fill's shape must be a Shape or a Mesh, or a list of them. For a file, use load_mesh.")
        check_range("Fill's time", self.time, -1e6)
        check_vectors("Fill's velocity", self.velocity)

    def uses(self) -> list[Use]:
        ignores = {"velocity": "Give it as Fill's velocity."} | ({"rest": "Leave it out."} if self.rest else {})
        return [Use(self.element, Role.SOURCE, writes=["rest"] * self.rest, given=self.attributes, ignores=ignores)]

    def prepare(self, world: World, clock: Clock) -> None:
        """Refuse an element that has no particles, however late it is filled."""
        world.carrier(self.element)

    def __call__(self, world: World, clock: Clock) -> None:
        if clock.memory or clock.middle < self.time:
            return
        clock.memory["done"] = True
        liquid = world.carrier(self.element)
        shape = self.shape.at(clock.time) if isinstance(self.shape, Deforming) else self.shape
        shapes = as_list(shape)
        world.anchor(shapes[0].bounds.mean(0))
        name = self.name or f"the fill at {format_point(shapes[0].bounds.mean(0))}"
        inside = lattice_sdf(shapes, self.element, liquid.cell / 2, world.origin)
        points = rest_sites(name, shapes, inside, liquid, clock) if self.rest else sites_below(inside, 0.0)
        if not len(points):
            clock.warn(f"No liquid came from {name}: it is thinner than half a cell. Enlarge it, or use smaller cells.")
        kept = outside_solids(world, clock, points, name, enough=0.01)
        if self.trim and not kept.all():
            clearance = world.colliders().distance(Buffer(points), clock.time, clock.dt)
            kept &= ~slivers(points, liquid.cell / 2, clearance)
        points = points.compress(kept, 0)
        columns = columns_at(self.attributes, clock.time) | {"velocity": vector_at(self.velocity, clock.time)}
        points = unoccupied(points, liquid)
        if isinstance(liquid, Liquid) and not self.rest:
            columns |= Constraints.deferred_jitter(jitter(points, liquid.cell, -inside.sample(world.origin + points)))
        if isinstance(self.shape, Deforming) and isinstance(shape, Mesh):
            columns["velocity"] = columns["velocity"] + velocities_near(shape, world.origin + points)
        columns |= {"rest": points} if self.rest else {}
        emit(world, self.element, name, points, columns, mean_thickness(inside))

    def pace(self, world: World, clock: Clock) -> float:
        due = not clock.memory and clock.time + clock.dt > self.time
        speed = float(np.linalg.norm(vector_at(self.velocity, clock.time)))
        speed += self.shape.top_speed(clock.time, clock.dt) if due and isinstance(self.shape, Deforming) else 0.0
        return speed / world.carrier(self.element).cell * due


@causal()
@dataclass(frozen=True)
class Sink:
    """A kill volume: remove particles where the mask `where` is over one half. `~near(box)` keeps them to a box.

    It tests each particle's whole path, so no drain is too thin. For a liquid, a thin one acts as if it were one and a
    half cells thick, or most of a cell where it lies on a solid, so that still liquid flows to it.
    rate: if given, liquid instead goes gradually, as if boiling away, at this rate (1/s) times its weight.
    """

    element: str
    where: Where
    rate: Number | None = None

    def __post_init__(self) -> None:
        check_number("Sink's rate", self.rate or 0, 0)

    def uses(self) -> list[Use]:
        return [Use(self.element, where=self.where, along_paths=True)]

    def __call__(self, world: World, clock: Clock) -> None:
        liquid = world.carrier(self.element)
        if self.rate is None:
            probes = probes_to_thin_drains(self.where, world, self.element, clock) if isinstance(liquid, Liquid) else []
            flags = reached(self.where, world, self.element, clock, probes)
        else:
            weight, dose = exposure(self.where, world, self.element, clock), number_at(self.rate, clock.middle)
            seed = int(clock.random.integers(2**31))
            flags = masks.struck(liquid.particles.buffer("id"), seed, weight, dose * clock.dt)
        self._warn_of_wasted_sources(world, clock, drained := Selection.over(flags, 0.5))
        liquid.drain(drained)

    def _warn_of_wasted_sources(self, world: World, clock: Clock, drained: Selection) -> None:
        particles, unseen = world.carrier(self.element).particles, clock.memory.get("next_id", 0)
        clock.memory["next_id"] = particles.next_id
        if len(drained) <= _FEW or particles.next_id - unseen <= _FEW:
            return
        if np.count_nonzero(drained.read(particles.buffer("id")) >= unseen) <= _FEW:
            return
        ids = particles.buffer("id").read()
        new = np.flatnonzero(ids >= unseen)
        unclaimed, batches = np.ones(len(new), bool), []
        for name, (first, end) in _latest_batches(world, self.element).items():
            own = (ids[new] >= first) & (ids[new] < end)
            unclaimed &= ~own
            batches.append((name, new[own]))
        for name, batch in [*batches, (f"a source of '{self.element}'", new[unclaimed])]:
            if len(batch) > _FEW and f"warned of {name}" not in clock.memory and np.isin(batch, drained.indices).all():
                clock.memory[f"warned of {name}"] = True
                where = format_point(particles.world_positions[batch].mean(0))
                clock.warn(f"A sink drains all that comes from {name}, at the source near {where}. Move one of them.")


def emit(
    world: World, element: str, source: str, points: np.ndarray, columns: Mapping[str, Any], thickness: float
) -> None:
    """Add particles to a liquid or a swarm, so that a `Sink` which takes them all can name their `source`.

    thickness: the volume of what the source gives over its surface area, in metres.
    """
    carrier = world.carrier(element)
    first = carrier.particles.next_id
    if isinstance(carrier, Liquid):
        columns = {**columns, SOURCE_THICKNESS: np.float32(thickness)}
    carrier.add("emitted", points, columns)
    _latest_batches(world, element)[source] = first, carrier.particles.next_id


def _latest_batches(world: World, element: str) -> dict[str, tuple[int, int]]:
    """Return the range of ids that each source last made. Only warnings depend on it."""
    return world.scratch((Sink, element), dict)


def columns_at(attributes: Mapping[str, Any], time: float) -> dict[str, Any]:
    """Return what new particles get for some attributes, which may be tracks."""
    values = {name: value.at(time) if isinstance(value, Track) else value for name, value in attributes.items()}
    return {
        name: np.asarray(value, np.float32)[None] if np.ndim(value) else np.float32(value)
        for name, value in values.items()
    }


def format_point(point: np.ndarray) -> str:
    """Return a point as messages give it."""
    return "({:.6g}, {:.6g}, {:.6g})".format(*np.round(point, 3) + 0.0)


def check_particle_count(name: str, particles: float) -> None:
    check_memory(f"'{name}', with {particles:,.0f} particles,", particles * BYTES_PER_PARTICLE)
    limits.PARTICLES.check(f"'{name}'", particles, "Lower the resolution.")


def rest_sites(
    name: str, shapes: list[Shape | Mesh], inside: Field, liquid: Liquid | Swarm, clock: Clock
) -> np.ndarray:
    """Return sites that hold the true volume of some shapes, whose `lattice_sdf` is `inside`."""
    points = sites_below(inside, 0.0)
    _check_thickness(name, shapes, len(points) * liquid.particle_volume, liquid.cell)
    return match_volume(points, inside, clock.random)


def _check_thickness(name: str, shapes: list[Shape | Mesh], volume: float, cell: float) -> None:
    """Refuse a shape whose particles would be too few to stand for it."""
    meshes = [as_mesh(shape).triangulated() for shape in shapes]
    missed = not volume  # The lattice may miss a sheet altogether.
    area = sum(float(areas(mesh.world_points[mesh.faces]).sum()) for mesh in meshes)
    thickness = 2 * (volume or sum(abs(mesh.volume) for mesh in meshes)) / max(area, 1e-30)
    if missed or thickness < cell:
        times = 1.5 * cell / max(thickness, 1e-9 * cell)
        remedy = f"Use cells {math.ceil(times)} times smaller" if times < 1000 else "Use far smaller cells"
        raise VitriolError(
            f"{name[0].upper()}{name[1:]} is too thin to fill: {thickness / cell:.2g} of a {cell:.3g} m cell thick on "
            f"average. {remedy} (a higher resolution), or give it more thickness."
        )


def outside_solids(
    world: World, clock: Clock, points: np.ndarray, name: str, enough: float, solids: Names = None
) -> np.ndarray:
    """Return which points are outside every solid and inside all walls, and warn if their share is under `enough`."""
    free = world.colliders(solids).distance(Buffer(points.astype(np.float32)), clock.time, clock.dt) > 0
    if len(free) and free.mean() < enough:
        clock.warn(f"Liquid from {name} starts inside a solid or outside the walls, and that part is left out.")
    return free


def lattice_sdf(shapes: list[Shape | Mesh], name: str, spacing: float, origin: np.ndarray) -> Field:
    """Return some shapes' SDF, sampled at the centres of half-cells. On this lattice, still liquid is at rest."""
    check_particle_count(name, max(abs(as_mesh(shape).volume) for shape in shapes) / spacing**3)
    return distance_field(shapes, spacing, origin + spacing / 2, band_cells=2, thicken=False)


def mean_thickness(field: Field) -> float:
    """Return the volume inside an SDF over its surface area."""
    area = np.maximum(1 - np.abs(field.values / field.cell), 0).sum(dtype=np.float64) * field.cell**2
    return field.volume / float(area) if area else 0.0
