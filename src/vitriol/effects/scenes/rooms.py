"""Refusing a source that is buried in a solid, and telling that from a room that it stands in."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from vitriol.core.boxes import bounds_of, grown, longest_side, overlaps
from vitriol.core.errors import Assumption, VitriolError
from vitriol.core.maths import unit
from vitriol.core.mesh import Mesh
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.geometry.shapes import Shape
from vitriol.geometry.voxels.repair import repair
from vitriol.geometry.voxels.vessels import find_vessels
from vitriol.geometry.voxels.voxelize import in_cells
from vitriol.numerics.mesh_query import MeshQuery
from vitriol.numerics.regions import label_regions
from vitriol.sim.particles.sources import format_point
from vitriol.sim.region import as_mesh

Inside = Callable[[np.ndarray], np.ndarray]
_CELLS = 200  # Along a part, by which its cracks are judged.
_RAYS = unit(np.argwhere(np.ones((3, 3, 3)))[np.arange(27) != 13] - 1 + np.array([0.031, 0.017, 0.023]))


def holds(outer: np.ndarray, inner: np.ndarray) -> bool:
    """Say whether one box holds another, of which a twentieth may stick out, as a thing sunk in a floor does."""
    low, high = grown(inner, -0.05 * np.ptp(inner, axis=0))
    return bool((outer[0] <= low).all() and (outer[1] >= high).all())


def check_outside(
    scene: Scene, name: str, points: Sequence[np.ndarray], time: float, targets: Sequence[ScenePart] = ()
) -> None:
    """Refuse a source of which every one of some points is inside a solid."""
    if scene.floor is not None and all(point[1] < scene.floor for point in points):
        raise VitriolError(f"The source {name} is under the floor. Raise it.")
    part = buried_in(scene, points[0], time, targets)
    if part is not None and all(buried_in(scene, point, time, targets) for point in points[1:]):
        raise VitriolError(f"The source {name} is inside {part.path}. Move it out into the open.")


def check_pool(scene: Scene, shapes: Sequence[Shape | Mesh], own: Sequence[ScenePart]) -> None:
    """Refuse a pool, made of its `own` parts, in a block of some substance. Any other closed mesh is its tank."""
    for part in scene.near(box := bounds_of([shape.bounds for shape in shapes])):
        is_block = part.substance is not None and part.substance.name != "glass" and not part.hollow
        if is_block and holds(part.bounds, box) and (inside := _matter_round(part, box.mean(0), np.eye(4))):
            is_buried = all(inside(as_mesh(shape).world_points).all() for shape in shapes)  # A moat is not.
            if is_buried and not _is_room(scene, part, inside, (), own):
                raise VitriolError(
                    f"The pool {own[0].path if own else format_point(box.mean(0))} is inside {part.path}. "
                    "Move it out into the open, or tag that hollow if it is a tank."
                )


def buried_in(scene: Scene, point: np.ndarray, time: float, targets: Sequence[ScenePart] = ()) -> ScenePart | None:
    """Return the solid that a point is inside. A room, a cup and the space under a sheet are no solids."""
    for part in scene.near(np.array([point, point])):
        pose = part.pose_at(time)
        if part.deforming is None and (inside := _matter_round(part, part.at_rest(point, time), pose)):
            if not _is_room(scene, part, inside, targets):
                return part
    return None


def _matter_round(part: ScenePart, point: np.ndarray, pose: np.ndarray) -> Inside | None:
    """Return the inside test of a part as a `Solid` would read it, if a point at rest is in that and is no room's."""
    # No solid has more than a third of its surface open, and rays cost far less than a repair.
    if (part.query.cast(np.tile(point, (len(_RAYS), 1)), _RAYS)[0] >= 0).mean() < 0.6:
        return None
    cell = longest_side(part.bounds) / _CELLS
    with warnings.catch_warnings(action="ignore", category=Assumption):  # The solid will say what it assumes.
        walls = find_vessels({"": part.mesh}, cell, pose[1, :3], {"": part.hollow}, "").get("")
    read = repair(*in_cells([part.mesh], cell, point), walls)
    if not len(read.solid_faces) or not (query := MeshQuery(read.solid)).contains(np.zeros((1, 3)))[0]:
        return None
    if _is_furnished(read.points, read.solid_faces):
        return None
    return lambda points: query.contains((points - point) / cell)


def _is_room(
    scene: Scene, part: ScenePart, inside: Inside, targets: Sequence[ScenePart], own: Sequence[ScenePart] = ()
) -> bool:
    """Say whether a part that is closed round a source faces inward, or holds the camera or a part not its `own`."""
    if targets and not any(overlaps(target.swept_bounds, part.swept_bounds) for target in targets):
        return False
    others = (p for p in scene.parts if p.path != part.path and p not in own)
    held = [p.bounds.mean(0) for p in others if holds(part.bounds, p.bounds)]
    held += [] if scene.camera is None else [np.asarray(scene.camera.at(0).position)]
    faces_in = part.mesh.volume * np.linalg.det(part.mesh.transform) < 0
    return bool(faces_in or inside(np.reshape(held, (-1, 3))).any())


def _is_furnished(points: np.ndarray, faces: np.ndarray) -> bool:
    """Say whether a mesh is a room round zero: its other closed surfaces are in the largest, some on its floor."""
    island = np.unique(label_regions(faces, len(points))[faces[:, 0]], return_inverse=True)[1]
    low, high = np.full((island.max() + 1, 3), np.inf), np.full((island.max() + 1, 3), -np.inf)
    np.minimum.at(low, island, points[faces].min(1))
    np.maximum.at(high, island, points[faces].max(1))
    others = np.arange(len(low)) != (room := np.prod(high - low, axis=1).argmax())
    within = (low >= low[room] - 1).all() and (high <= high[room] + 1).all()
    on_floor = (low[others, 1] < low[room, 1] + 1).any()
    return bool(within and on_floor and not MeshQuery(points[faces[island != room]]).contains(np.zeros((1, 3)))[0])
