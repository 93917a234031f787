"""Reading a whole scene: its prims and their tags, its timing, cameras and lights."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from vitriol.core.paths import user_path
from vitriol.formats.gltf.scene import read_gltf_scene
from vitriol.formats.meshes import PartNames, read_model
from vitriol.formats.opening import USD_SUFFIXES, Unit, Up, check_file, check_space, reading
from vitriol.formats.scene_file import Prim, SceneFile
from vitriol.formats.sequences import is_sequence, name_of
from vitriol.formats.spaces import Space
from vitriol.formats.usd_in.scene import read_usd_scene

READERS: dict[str, Callable[[Path], SceneFile]] = {
    **dict.fromkeys(USD_SUFFIXES, read_usd_scene),
    **dict.fromkeys([".gltf", ".glb"], read_gltf_scene),
}
"""The formats that have tags."""


def read_scene(path: str | os.PathLike[str], unit: Unit | None = None, up: Up | None = None) -> SceneFile:
    """Return any file that `load_mesh` takes as a scene. `unit` and `up` override the file's own."""
    check_space(unit, up)
    with reading(Path(path)):
        file = user_path(path)
        if file.suffix.lower() in READERS and not is_sequence(file):
            check_file(file, "scene")
            scene = READERS[file.suffix.lower()](file)
        else:
            scene = _read_untagged(file)
    model = scene.model
    model.assumed = tuple(what for what in model.assumed if not {"unit": unit, "up": up}[what])
    return replace(scene, space=Space(unit or scene.space.unit, up or scene.space.up))


def _read_untagged(path: Path) -> SceneFile:
    model, names = read_model(path), PartNames()
    prims = [Prim("/", "group")]
    for part in model.parts:
        name = names.claim((part.name or name_of(path)).replace("/", "_"))
        prims.append(Prim(f"/{name}", "mesh", parts_at=lambda time, part=part: [part], identity=part.identity))
    return SceneFile(replace(model, parts=[]), Space(model.metres, model.up), {prim.path: prim for prim in prims})
