"""The passes that mesh lava and carry sculpts along it (Seddon, LeTarte and Kirk 2012)."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from vitriol.core.mesh import Mesh
from vitriol.core.rounding import Precision, RoundedFrame
from vitriol.core.volume import Volume
from vitriol.formats.keyframes import Keyframe
from vitriol.post.sculpts.advection import displaced, displacement_map, sculpted
from vitriol.post.sculpts.origins import Origins
from vitriol.post.sculpts.sculpt import Sculpt
from vitriol.post.surface.fields import Part, field_mesh, liquid_fields
from vitriol.shading.looks.lava import crust_sculpt
from vitriol.shot.clips import Clip, shot_pass

SculptForm = Literal["points", "ptex", "geometry"]
STORED: Mapping[Part, str] = {"liquid": "liquid", "hardened": "solids/hardened"}


@shot_pass
def fields(poured: Clip, liquid: str, ground: str | None) -> Callable[[int], dict[str, Volume]]:
    """Publish the surface and velocity. The passes after this do not know which solver ran."""
    kept: dict[str, Any] = {"attributes": ["temperature", "poured"], "hardened": ground, "smoothing": 1.15}

    def grids(frame: int) -> dict[str, Volume]:
        made = liquid_fields(world := poured[frame], liquid, frame_duration=poured.frame_duration, **kept)
        return RoundedFrame({"lava": made}, world[liquid].cell, values=Precision(1.0, levels=4096))

    return grids


@shot_pass
def crust(
    lava: Clip, parts: Mapping[Part, str], every: int, plate: float, files: Mapping[int, Path], form: SculptForm
) -> Callable[[int], dict[str, Any]]:
    """Mesh each frame, trace it to its keyframes, and carry their sculpts to it."""
    keys = sorted({*files, *(_regular_keys(lava, every) if every else ())})
    origins = Origins(lava, "lava", keys or [len(lava)], fade=min(every or 12, 12))
    carry = functools.partial(displaced, divisions=2) if form == "geometry" else sculpted

    def aged(mesh: Mesh, frame: int) -> Mesh:
        attributes = {name: values for name, values in mesh.attributes.items() if name != "hardened"}
        return replace(mesh, attributes=attributes | {"age": lava.time(frame) - mesh.attributes["poured"]})

    @functools.lru_cache(maxsize=2)
    def sculpt(key: int) -> Sculpt:
        mesh = aged(field_mesh(lava[key]["lava"]), key)
        return Sculpt.load(files[key], mesh) if key in files else Sculpt.of(mesh, crust_sculpt(plate))

    def meshes(frame: int) -> dict[str, Any]:
        made: dict[str, Any] = {"keyframes/liquid": Keyframe(sculpt(frame).key)} if frame in keys else {}
        for part, name in parts.items():
            mesh = origins(frame, part)
            if not keys:
                made[name] = aged(mesh, frame)
                continue
            first, second = map(sculpt, origins.keys_at(frame))
            made[name] = carry(aged(mesh, frame), first, second)
            if form == "ptex" and len(mesh.faces):
                made[f"{name}/displacement"] = displacement_map(mesh, first, second)
        return made

    return meshes


def _regular_keys(lava: Clip, every: int) -> list[int]:
    """Return a key in `every` frames: the last of them that has any lava, since it may start late or drain away."""

    def last_with_lava(after: int, end: int) -> list[int]:
        return next(([n] for n in range(end, after, -1) if len(field_mesh(lava[n]["lava"]).faces)), [])

    ends = range(every, len(lava) + 1, every)
    keys = [key for end in ends for key in last_with_lava(end - every, end)]
    return keys or last_with_lava(max(ends, default=0), len(lava))
