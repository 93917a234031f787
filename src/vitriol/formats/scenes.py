"""Reading a whole scene: its prims and their tags, its timing, cameras and lights."""

import functools
import itertools
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from vitriol.core.paths import user_path
from vitriol.formats import cameras, curves
from vitriol.formats.camera_rigs import CameraRigs
from vitriol.formats.gltf.scene import read_gltf_scene
from vitriol.formats.meshes import read_model
from vitriol.formats.model import AnimationClip, Part
from vitriol.formats.opening import USD_SUFFIXES, Unit, Up, check_file, check_space, reading
from vitriol.formats.part_names import PartNames
from vitriol.formats.scene_file import Prim, PrimKind, SceneFile, remembered
from vitriol.formats.sequences import is_sequence, name_of
from vitriol.formats.spaces import Space
from vitriol.formats.usd_in.scene import read_usd_scene

TAGGED_SUFFIXES = (*USD_SUFFIXES, ".gltf", ".glb")


def read_scene(path: str | os.PathLike[str], unit: Unit | None = None, up: Up | None = None) -> SceneFile:
    """Return any file that `load_mesh` takes as a scene. `unit` and `up` override the file's own."""
    check_space(unit, up)
    with reading(Path(path)):
        file = user_path(path)
        if file.suffix.lower() in TAGGED_SUFFIXES and not is_sequence(file):
            check_file(file, "scene")
            scene = read_usd_scene(file) if file.suffix.lower() in USD_SUFFIXES else read_gltf_scene(file, up)
        else:
            scene = _read_untagged(file)
    model = scene.model
    model.assumed = tuple(what for what in model.assumed if not {"unit": unit, "up": up}[what])
    return replace(scene, space=Space(unit or scene.space.unit, up or scene.space.up))


def _read_untagged(path: Path) -> SceneFile:
    """Return a file's objects as prims. Those of Alembic keep their paths."""
    model, names, suffix = read_model(path), PartNames(), path.suffix.lower()
    clip = next((each for each in model.animations if each.in_seconds), None)
    if model.animations and clip is None:
        model.notes.append("a scene is read from its first file alone. To play the others, use load_animation.")
    frames = None if clip is None else functools.cache(functools.partial(_parts_by_path, clip, model.parts))
    prims = {"/": Prim("/", "group")}

    def add(part: Part, kind: PrimKind) -> None:
        name = names.claim(part.path.strip("/") or (part.name or name_of(path)).replace("/", "_"))
        for above in itertools.accumulate(f"/{step}" for step in name.split("/")[:-1]):
            prims.setdefault(above, Prim(above, "group"))
        prims[f"/{name}"] = _object(f"/{name}", kind, part, frames if kind == "mesh" else None)

    for part in model.parts:
        add(part, "mesh")
    for part in curves.READERS[suffix](path).parts if suffix in curves.READERS and path.is_file() else ():
        add(part, "curves")
    rigs = cameras.READERS[suffix](path) if suffix in cameras.READERS and path.is_file() else CameraRigs([])
    keys, fps = (np.zeros(0), rigs.fps) if clip is None else (clip.times, clip.rate)
    model.notes[:] = [note for note in model.notes if "its Curves objects" not in note]
    model = replace(model, parts=[], animations=[])
    return SceneFile(model, Space(model.metres, model.up), prims, fps, keys=keys, cameras=rigs)


def _parts_by_path(clip: AnimationClip, firsts: list[Part], time: float) -> dict[str, Part]:
    """Return the parts at a time. They share with their `firsts` what has not changed, since every time is kept."""
    parts = {part.path: part for part in clip.parts_at(time)}
    for first in firsts:
        if (part := parts.get(first.path)) and part.has_polygons_of(first):
            points = first.points if np.array_equal(part.points, first.points) else part.points
            parts[first.path] = replace(first, points=points, transform=part.transform)
    return parts


def _object(path: str, kind: PrimKind, part: Part, frames: Callable[[float], dict[str, Part]] | None) -> Prim:
    """Return a part as a prim. `frames` gives the parts that its file shows at a time, if it is animated."""

    def at(time: float) -> Part:
        return part if frames is None else frames(time).get(part.path, part)

    return Prim(
        path, kind, identity=part.identity or path, deforms=frames is not None,
        transforms=remembered(lambda times: np.array([at(time).transform for time in times])),
        shown=lambda times: np.array([frames is None or part.path in frames(time) for time in times]),
        parts_at=lambda time: [replace(at(time), transform=np.eye(4))],
    )  # fmt: skip
