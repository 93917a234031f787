"""Wet maps on what a liquid touches and does not damage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer
from vitriol.core.deforming import Deforming
from vitriol.core.errors import VitriolError, check_positive
from vitriol.core.maths import unit
from vitriol.core.remeshed import Remeshed
from vitriol.core.tracks import transformed
from vitriol.geometry.solids.marks import WET_LIFT, Marks
from vitriol.geometry.solids.solid import Solid
from vitriol.numerics.mesh_query import MeshQuery, interpolated, normals
from vitriol.numerics.occupancy import cell_keys, within
from vitriol.numerics.splat import Splat
from vitriol.sim.clock import Clock
from vitriol.sim.region import as_list
from vitriol.sim.uses import Use
from vitriol.sim.world import World

_TOUCHES = 0.9  # In cells of the marks.
_SOAKS = 1.5  # What one particle adds to the cells round it. A lone drop must leave a spot.
_MOST_STAMPS = 8  # Along a particle's path in a step.


@causal()
@dataclass(frozen=True)
class Wet:
    """Keep the map "wet" of some `marks`: 1 where liquids touch solids, and then drying. `wet_film` makes it visible.

    It lies a cell off the surface, where that is at rest, so each side of a thin wall has its own. A cell of the
    liquid's size suits the marks. Where a liquid also eats or lights a solid, use `Scorch`.

    by: the names of liquids or swarms.
    solids: the names of solids, walls and characters. Those that move past each other need marks of their own.
    drying: the seconds in which a wet place dries to a third.
    """

    marks: str
    by: str | Sequence[str]
    solids: str | Sequence[str]
    drying: float = 12.0

    def __post_init__(self) -> None:
        check_positive("Wet's drying", self.drying)

    def uses(self) -> list[Use]:
        return [Use(self.marks, kind=Marks), *map(Use, as_list(self.by)), *map(Use, as_list(self.solids))]

    def __call__(self, world: World, clock: Clock) -> None:
        marks, found = world.marks(self.marks), [(np.zeros((0, 3)), np.zeros(0))]
        marks.grids["wet"] = marks.grids["wet"] * np.float32(np.exp(-clock.dt / self.drying))
        for name in as_list(self.by):
            particles = world.carrier(name).particles
            position, velocity = (particles.buffer(column).read() for column in ("position", "velocity"))
            time = clock.time + clock.dt * (name in clock.moved or name in world.borrowed)
            for solid in as_list(self.solids) if len(position) else ():
                if isinstance(world[solid], Deforming):
                    touched = _on_skin(world, solid, position, time, marks.cell)
                    found.append((touched, np.ones(len(touched))))
                else:
                    found.append(_on_rigid(world, solid, position, velocity, time, clock.dt, marks.cell))
        points, shares = (np.concatenate(each) for each in zip(*found, strict=True))
        if not len(points):
            return
        if not len(marks.tiles):
            marks.origin = world.origin.copy()
        marks.cover(points)
        soaked = Splat(marks.tiles, marks.cell, points - marks.origin + marks.cell / 2).spread(shares)
        marks.grids["wet"] = np.maximum(marks.grids["wet"], np.minimum(_SOAKS * soaked.read(), 1))


def _on_rigid(
    world: World, name: str, position: np.ndarray, velocity: np.ndarray, time: float, dt: float, cell: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the places, over a solid or walls at rest, that particles touch or have just slid across, and weights.

    A particle's weight is shared along its slide, so that a lone drop which skates away draws no line.
    """
    colliders, solid = world.colliders(name), world[name]
    reach = min(_TOUCHES * cell, colliders.reach)
    if not len(near := np.flatnonzero(colliders.distance(Buffer(position), time, dt) < reach)):
        return np.zeros((0, 3)), np.zeros(0)
    _, first, group, crowds = np.unique_all(cell_keys(position[near], cell))
    some = near[first]
    slid = (velocity[some] - colliders.query(Buffer(position[some]), time, dt).velocity) * np.float32(dt)
    counts = np.minimum(np.linalg.norm(slid, axis=1) / cell, _MOST_STAMPS).astype(int)
    which, step = np.nonzero(np.arange(_MOST_STAMPS) < counts[:, None])
    behind = position[some[which]] - slid[which] * ((step + 1) / (counts[which] + 1))[:, None]
    points: np.ndarray = np.concatenate([position[near], behind], dtype=np.float32)
    shares = np.concatenate([1 / (1 + counts[group]), (crowds / (1 + counts))[which]])
    if isinstance(solid, Solid):
        kept, points = colliders.atlas_points(points, reach, time, dt)
        shares = shares[kept]
        distance, outward = solid.field.sample_with_gradient(points)
        points = solid.at_rest(points)
    else:
        met = colliders.query(Buffer(points), time, dt)
        points, distance, outward = points + world.origin, met.distance, met.normal
    touches = np.abs(distance) < reach
    return (points + (WET_LIFT * cell - distance)[:, None] * unit(outward))[touches], shares[touches]


def _on_skin(world: World, name: str, position: np.ndarray, time: float, cell: float) -> np.ndarray:
    """Return the places, over a character as its mesh is stored, that particles touch."""
    if isinstance(skin := world.deforming(name), Remeshed):
        raise VitriolError(f"The faces of '{name}' change between frames, so it cannot stay wet. Leave it out of Wet.")
    now, faces = transformed(skin.mesh.transform, skin.points_at(time)) - world.origin, skin.mesh.triangulated().faces
    if not len(points := position[within(position, now, cell)]):
        return np.zeros((0, 3))
    points = points[np.unique(cell_keys(points, cell / 1.5), return_index=True)[1]]
    query = MeshQuery(now, faces)
    if not len(points := points[query.closest(points).squares < (1.2 * cell) ** 2]):
        return np.zeros((0, 3))
    (corners, weights), rest = query.barycentric(points), skin.mesh.world_points
    side = np.sign(np.einsum("nx,nx->n", points - now[corners[:, 0]], normals(now[corners])))
    return interpolated(rest, corners, weights) + WET_LIFT * cell * side[:, None] * normals(rest[corners])
