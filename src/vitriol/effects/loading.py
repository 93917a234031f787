"""Making a scene's parts, locators and curves from the prims of a file."""

from dataclasses import replace

import numpy as np

from vitriol.core.errors import unknown
from vitriol.core.tracks import transformed
from vitriol.effects.parts import Locator, Placed, SceneCurve, ScenePart
from vitriol.formats.curve_sampling import split_runs
from vitriol.formats.meshes import PartNames, assets_of, place_part
from vitriol.formats.opening import reading, to_world
from vitriol.formats.scene_file import SceneFile, parent_of
from vitriol.shading.looks.substances import SUBSTANCES
from vitriol.shot.take import Take


def contents_of(file: SceneFile, take: Take) -> list[Placed]:
    """Return what a file holds, at time zero."""
    space, times = to_world(file.space.unit, file.space.up), np.array([(take.start - 1) / (file.fps or take.fps)])
    contents: list[Placed] = []
    names, substances = PartNames(), dict[str, str | None]()
    with reading(file.path):
        for path, prim in file.prims.items():
            tag, world = prim.tags.get("substance"), prim.transforms(times)[0]
            kind = substances[path] = tag.value if tag else substances.get(parent_of(path))
            if kind is not None and kind not in SUBSTANCES:
                raise unknown(f"substance on {path}:", str(kind), SUBSTANCES)
            if prim.kind != "group":
                aim = space @ world[:3, :3] @ prim.aim
                contents.append(Locator(path, tuple(space @ world[:3, 3]), tuple(aim / np.linalg.norm(aim))))
            if prim.parts_at is None:
                continue
            parts = [replace(part, transform=world @ part.transform) for part in prim.parts_at(times[0])]
            if prim.kind == "curves":
                lines = [split_runs(transformed(p.transform, p.points) @ space.T, p.counts) for p in parts]
                contents.append(SceneCurve(path, [line for each in lines for line in each]))
            elif prim.shown(times)[0] and (placed := [(p, *place_part(p, space)) for p in parts]):
                assets = [replace(asset, name=names.claim(asset.name)) for asset in assets_of(file.model, placed)]
                substance = SUBSTANCES[kind] if kind else None
                contents.append(ScenePart(path, assets[0].name, assets, substance, identity=prim.identity))
    return contents
