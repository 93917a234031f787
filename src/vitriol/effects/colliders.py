"""The solids of an effect's world: only the parts that are near its action, and only as far as that reaches."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.poses import Poses
from vitriol.core.tracks import transformed
from vitriol.effects.parts import ScenePart
from vitriol.effects.scene import Scene
from vitriol.effects.setup import Voxelised
from vitriol.geometry.shapes import Box
from vitriol.geometry.solids.solid import Walls


def voxelised(parts: Sequence[ScenePart], cell: float, reach: np.ndarray) -> Voxelised:
    """Return parts as one solid, with an asset for each. If any moves, each is a piece of its own."""
    for part in parts:
        if part.deforming is not None:
            raise VitriolError(f"{part.path} deforms, and only rigid parts can be damaged. Take its substance off.")
    substances = {part.name: part.substance for part in parts if part.substance is not None}
    shapes = {part.name: part.mesh for part in parts}
    return Voxelised(shapes, cell, _poses(parts), substances=substances, region=Box(*reach.tolist()))


def colliders(
    scene: Scene, cell: float, reach: np.ndarray, besides: Sequence[ScenePart] = (), name: str = "colliders"
) -> dict[str, Any]:
    """Return the elements for all that liquid meets within a box, `besides` some parts. `name` is the still solid's."""
    parts = [part for part in scene.near(reach) if part not in besides]
    rigid = [part for part in parts if part.deforming is None]
    groups = {name: [p for p in rigid if p.poses is None], "movers": [p for p in rigid if p.poses is not None]}
    elements: dict[str, Any] = {key: voxelised(group, cell, reach) for key, group in groups.items() if group}
    elements |= {f"character_{part.name}": part.deforming for part in parts if part.deforming is not None}
    return elements | ({} if scene.floor is None else {"floor": Walls.floor(scene.floor)})


def check_outside(scene: Scene, name: str, point: np.ndarray, time: float, targets: Sequence[ScenePart]) -> None:
    """Refuse a source that is inside a solid."""
    if scene.floor is not None and point[1] < scene.floor:
        raise VitriolError(f"The source {name} is under the floor. Raise it.")
    for part in scene.near(np.array([point, point])):
        if (
            part.deforming is None
            and part.query.contains(transformed(np.linalg.inv(part.pose_at(time)), point[None]))[0]
        ):
            raise VitriolError(f"The source {name} is inside {part.path}. Move it out into the open.")


def _poses(parts: Sequence[ScenePart]) -> Poses | None:
    times = np.unique(np.concatenate([part.key_times for part in parts]))
    if not len(times):
        return None
    transforms = np.array([[part.pose_at(time) for part in parts] for time in times])
    return Poses([part.name for part in parts], times, transforms, np.array([part.bounds.mean(0) for part in parts]))
