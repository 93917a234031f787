"""Meshing the parts that effects have eaten and marked."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vitriol.core.compact import Compact
from vitriol.core.mesh import Mesh
from vitriol.core.patched import Patched
from vitriol.effects.scenes.parts import ScenePart, by_material
from vitriol.geometry.solids.marks import SHOWN, Marks
from vitriol.post.reconstruct.joining import asset_of
from vitriol.post.reconstruct.reconstruction import Reconstruction
from vitriol.shading.materials import Material
from vitriol.shot.clips import Clip, shot_pass


@dataclass(frozen=True, eq=False)
class Damage:
    """What an effect does to `parts`, which are the assets of the `solid` in the clip `eaten`.

    marked: a clip whose "marks" lie on that solid.
    look: gives the damaged material of a part, from its own. It may depend on the part's substance, on whether it is
        one of those that are `buried` in others, and on no more of it.
    """

    parts: Sequence[ScenePart]
    eaten: Clip
    solid: str
    marked: Clip | None
    look: Callable[[ScenePart, Material], Material]
    buried: Collection[ScenePart] = ()


def damaged(damage: Sequence[Damage]) -> Clip:
    """Return the pass that meshes what is left of each asset, as "solids/" and its name, with its marks."""
    assets = {part.name: [asset.name for asset in part.assets] for each in damage for part in each.parts}
    return solids([(each.eaten, each.solid, each.marked) for each in damage], assets)


@shot_pass
def solids(
    runs: Sequence[tuple[Clip, str, Clip | None]], assets: Mapping[str, Sequence[str]]
) -> Callable[[int], dict[str, Any]]:
    whole = [eaten[0][solid] for eaten, solid, _ in runs]
    rebuild, cell = Reconstruction(whole), min(each.field.cell for each in whole)

    def meshes(frame: int) -> dict[str, Any]:
        now = [eaten[frame][solid] for eaten, solid, _ in runs]
        marked = [(clip[frame]["marks"], solid) for (*_, clip), solid in zip(runs, now, strict=True) if clip]
        boxes = [marks.touched_bounds() for marks, _ in marked]
        reach = [box for box in boxes if box is not None]
        on_parts = [
            (marks, box, set(map(asset_of, solid.shapes))) for (marks, solid), box in zip(marked, boxes, strict=True)
        ]

        def touched(points: np.ndarray) -> np.ndarray:
            return np.logical_or.reduce([marks.touched(points) for marks, _ in marked])

        made: dict[str, Mesh | Patched] = {}
        detail = (touched, min(marks.cell for marks, _ in marked)) if marked else None
        for part, mesh in rebuild.patches(now, detail, reach).items():
            own = [(marks, box) for marks, box, names in on_parts if part in names]
            if isinstance(mesh, Patched):
                bases = by_material(_blank(mesh.base) if own else mesh.base, assets[part])
                patches = by_material(_painted(mesh.patch, own), assets[part])
                made |= {name: Patched(bases[name], mesh.box, patches[name]) for name in bases}
            else:
                made |= by_material(_painted(mesh, own), assets[part])
        return {f"solids/{name}": _compact(mesh, cell) for name, mesh in made.items()}

    return meshes


def _compact(mesh: Mesh | Patched, cell: float) -> Any:
    if isinstance(mesh, Patched):
        return replace(mesh, patch=_compact(mesh.patch, cell))
    return Compact.if_large(mesh, cell)


def _blank(mesh: Mesh) -> Mesh:
    blanks = {name: np.full(len(mesh.points), value, np.float32) for name, value in SHOWN.items()}
    return replace(mesh, attributes=mesh.attributes | blanks)


def _painted(mesh: Mesh, marks: Sequence[tuple[Marks, np.ndarray | None]]) -> Mesh:
    """Return a mesh with the strongest of some marks, each of which is all within its box."""
    mesh, rest = _blank(mesh) if marks else mesh, mesh.attributes["rest"]
    for each, box in marks:
        if box is None:
            continue
        x, y, z = (
            (rest[:, axis] >= low) & (rest[:, axis] <= high) for axis, (low, high) in enumerate(np.transpose(box))
        )
        if len(near := np.flatnonzero(x & y & z)):
            places = rest.take(near, 0)
            for name in SHOWN:
                values = mesh.attributes[name]
                values[near] = np.maximum(values[near], each.field(name).sample(places))
    return mesh
