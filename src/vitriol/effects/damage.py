"""Meshing the parts that effects have eaten and marked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from vitriol.core.mesh import Mesh
from vitriol.effects.parts import ScenePart, by_material
from vitriol.post.reconstruct.reconstruction import Reconstruction
from vitriol.shading.materials import Material
from vitriol.shot.clips import Clip, shot_pass


@dataclass(frozen=True, eq=False)
class Damage:
    """What an effect does to `parts`, which are the assets of the `solid` in the clip `eaten`.

    marked: a clip whose "marks" lie on that solid.
    look: gives the damaged material of a part, from its own.
    """

    parts: Sequence[ScenePart]
    eaten: Clip
    solid: str
    marked: Clip | None
    look: Callable[[ScenePart, Material], Material]


def damaged(damage: Sequence[Damage]) -> Clip:
    """Return the pass that meshes what is left of each asset, as "solids/" and its name, with its marks."""
    assets = {part.name: [asset.name for asset in part.assets] for each in damage for part in each.parts}
    return solids([(each.eaten, each.solid, each.marked) for each in damage], assets)


@shot_pass
def solids(
    runs: Sequence[tuple[Clip, str, Clip | None]], assets: Mapping[str, Sequence[str]]
) -> Callable[[int], dict[str, Mesh]]:
    rebuilds = [Reconstruction(eaten[0][solid]) for eaten, solid, _ in runs]

    def meshes(frame: int) -> dict[str, Mesh]:
        made: dict[str, Mesh] = {}
        for rebuild, (eaten, solid, marked) in zip(rebuilds, runs, strict=True):
            marks = marked[frame]["marks"] if marked else None
            for part, mesh in rebuild(eaten[frame][solid], (marks.touched, marks.cell) if marks else None).items():
                made |= by_material(marks.paint(mesh) if marks else mesh, assets[part])
        return {f"solids/{name}": mesh for name, mesh in made.items()}

    return meshes
