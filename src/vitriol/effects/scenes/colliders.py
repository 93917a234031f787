"""The solids of an effect's world: only the parts that are near its action, and only as far as that reaches."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vitriol.core.boxes import bounds_of, grown, longest_side, overlaps
from vitriol.core.mesh import Mesh
from vitriol.core.poses import Poses
from vitriol.core.tracks import translation
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.rooms import holds
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.setup import Voxelised
from vitriol.geometry.shapes import Box, Sphere
from vitriol.geometry.solids.nesting import hosts_of
from vitriol.geometry.solids.walls import Walls
from vitriol.geometry.voxels.thin_walls import THINNEST
from vitriol.numerics.mesh_query import area_vectors
from vitriol.sim.masks import near
from vitriol.sim.particles.sources import Sink
from vitriol.sim.solids.surround import Surround

_MOST_HELD = 4  # The parts that are tried as a sign of a room.


def voxelised(parts: Sequence[ScenePart], cell: float, reach: np.ndarray, air: Sequence[np.ndarray] = ()) -> Voxelised:
    """Return parts as one solid, with an asset for each. If any moves, each is a piece of its own.

    air: boxes that are in the open, as `Scene.open_air` has. What is closed round one is a room.
    """
    for part in parts:
        part.check_topology()
    substances = {part.name: part.substance for part in parts if part.substance is not None}
    shapes = {part.name: part.deforming or part.mesh for part in parts}
    hollow = {part.name: part.hollow for part in parts if part.hollow is not None} or None
    fixed, bodies = [part for part in parts if not (part.body or part.deforming)], dict[str, list[str]]()
    for part in parts:
        if part.body:
            bodies.setdefault(part.body, []).append(part.name)
    throws = {part.body: part.throw for part in parts if part.body and any(part.throw)}
    return Voxelised(
        shapes, cell, _poses(fixed), hollow=hollow, substances=substances, region=Box(*reach.tolist()),
        air=_rooms(fixed, air, cell), dynamic=bodies,
        densities={part.name: part.density for part in parts if part.density and not part.substance},
        velocities={body: throw[:3] for body, throw in throws.items()},
        spins={body: throw[3:] for body, throw in throws.items()},
    )  # fmt: skip


def colliders(
    scene: Scene, cell: float, reach: np.ndarray, besides: Sequence[ScenePart] = (), name: str = "colliders"
) -> dict[str, Any]:
    """Return the elements for all that liquid meets within a box, `besides` some parts and the free bodies.

    name: the still solid's.
    """
    parts = [part for part in scene.near(reach) if part not in besides and not part.body]
    rigid = [part for part in parts if part.deforming is None]
    groups = {name: [p for p in rigid if p.poses is None], "movers": [p for p in rigid if p.poses is not None]}
    air = _open_air(scene, [*besides, *(p for p in scene.taken if overlaps(p.bounds, reach))])
    elements: dict[str, Any] = {key: voxelised(group, cell, reach, air) for key, group in groups.items() if group}
    if scene.bodies and name in elements:
        elements[name] = replace(elements[name], shapes={p.name: _as_ground(p.mesh, cell) for p in groups[name]})
    elements |= {f"character_{part.name}": part.deforming for part in parts if part.deforming is not None}
    return elements | ({} if scene.floor is None else {"floor": Walls.floor(scene.floor)})


def inner_parts(
    scene: Scene, hosts: Sequence[ScenePart], others: Sequence[ScenePart]
) -> dict[ScenePart, list[ScenePart]]:
    """Return those of `others` that lie inside some `hosts`, with which. A room or vessel only holds what is in it."""
    if not (others and hosts):
        return {}
    air = np.reshape([box.mean(0) for box in scene.open_air], (-1, 3))
    rooms = [p for p in hosts if any(holds(p.bounds, box) for box in scene.open_air) and p.query.contains(air).any()]
    solid = [part for part in hosts if not (part.hollow or part in rooms)]
    parts = {part.name: part for part in (*solid, *others)}
    found = hosts_of(
        {name: part.mesh for name, part in parts.items()}, {p.name for p in solid}, {p.name for p in others}
    )
    return {parts[name]: [parts[host] for host in round_it] for name, round_it in found.items()}


def surroundings(scene: Scene, solids: Sequence[str], cell: float, reach: np.ndarray | None) -> list[Surround]:
    """Return what gives some solids' bodies the still parts beyond a `reach`, if there are any."""
    parts = [p for p in scene.standing if not (p.body or p.poses or p.deforming)]
    parts = [part for part in parts if reach is None or (part.bounds != part.bounds.clip(*reach)).any()]
    if not parts:
        return []
    air = _rooms(parts, _open_air(scene, [part for part in scene.standing if part.body]), cell)
    meshes = {part.name: _as_ground(part.mesh, cell) for part in parts}
    hollow = {part.name: part.hollow for part in parts if part.hollow is not None}
    beyond = None if reach is None else Box(*reach.tolist())
    return [Surround(solids, meshes, cell, beyond=beyond, hollow=hollow, air=air)]


def grounded(
    scene: Scene, cell: float, reach: np.ndarray, besides: Sequence[ScenePart], margin: float
) -> dict[str, Any]:
    """Return the `colliders` with all that is still as the "ground", which can grow. Its floor has a `margin`."""
    solids, (low, high) = colliders(scene, cell, reach, besides, "ground"), grown(reach, margin)
    if solids.pop("floor", None) is not None and scene.floor is not None and scene.floor > low[1]:
        slab = Box((low[0], scene.floor - 4 * cell, low[2]), (high[0], scene.floor, high[2]))
        ground = solids.get("ground", Voxelised({}, cell))
        solids["ground"] = replace(ground, shapes={**ground.shapes, "the floor": slab})
    return solids


def anchors(scene: Scene, parts: Sequence[ScenePart], cell: float, reach: np.ndarray) -> list[Sphere]:
    """Return anchors for `Fall` on the rim of any of some parts that is the ground: wide, with nothing under it."""
    lowest = min(part.bounds[0, 1] for part in scene.near(reach))
    found = []
    for part in [part for part in parts if not part.deforming] if scene.floor is None else ():
        width, height, depth = np.ptp(part.bounds, axis=0)
        if part.bounds[0, 1] < lowest + cell and min(width, depth) > 2 * height:
            points = part.mesh.world_points
            corners = (points @ np.array([(1, -1, 1), (1, -1, -1), (-1, -1, 1), (-1, -1, -1)]).T).argmax(0)
            found += [Sphere(tuple(point), cell) for point in points[corners].tolist()]
    return found


def drain_beyond(element: str, reach: np.ndarray) -> Sink:
    """Return the sink of all that leaves the box in which there are colliders."""
    return Sink(element, ~near(Box(*reach.tolist())))


def _open_air(scene: Scene, held: Sequence[ScenePart]) -> list[np.ndarray]:
    return [*scene.open_air, *sorted((part.bounds for part in held), key=lambda box: -longest_side(box))[:_MOST_HELD]]


def _rooms(parts: Sequence[ScenePart], air: Sequence[np.ndarray], cell: float) -> list[Box]:
    """Return the middles of those boxes of open air that some parts may be closed round."""
    inner = [box for box in air if parts and holds(bounds_of([part.bounds for part in parts]), box)]
    return [Box(*grown(box, 1e-3 * cell - 0.05 * np.ptp(box, axis=0)).tolist()) for box in inner]


def _as_ground(mesh: Mesh, cell: float) -> Mesh:
    """Lower a sheet that lies flat by as much as it will be thickened, or bodies would come to rest above it."""
    vectors = area_vectors(mesh.world_points[mesh.triangulated().faces])
    if abs(vectors[:, 1].sum()) < 0.5 * np.linalg.norm(vectors, axis=1).sum() and np.ptp(mesh.bounds[:, 1]) > 0:
        return mesh
    return replace(mesh, transform=translation(np.array([0, -THINNEST / 2 * cell, 0])) @ mesh.transform)


def _poses(parts: Sequence[ScenePart]) -> Poses | None:
    times = np.unique(np.concatenate([[], *(part.key_times for part in parts)]))
    if not len(times):
        return None
    transforms = np.array([[part.pose_at(time) for part in parts] for time in times])
    return Poses([part.name for part in parts], times, transforms, np.array([part.bounds.mean(0) for part in parts]))
