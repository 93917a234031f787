"""Where a scene's bakes are kept: beside its file, or until that is first saved, in a folder of the extension's."""

import contextlib
import functools
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

import bpy

from .engine import own_folder


def folder_of(scene: Any) -> Path:
    """Return a scene's folder, having chosen one if it had none."""
    if not scene.vitriol.folder:
        is_saved = bool(bpy.data.filepath)
        scene.vitriol.folder = (
            _beside(scene, bpy.data.filepath) if is_saved else str(_unsaved() / uuid.uuid4().hex[:12])
        )
    return Path(os.path.normpath(Path(bpy.path.abspath(scene.vitriol.folder)).absolute()))


def takes_of(scene: Any) -> dict[str, dict]:
    """Return the engine's list of a scene's takes, by their numbers."""
    return _stored(scene, "takes.json")


def stopped_bake(scene: Any) -> dict:
    return _stored(scene, "stopped.json")


def make_relative(scene: Any) -> None:
    """Have a result find its files from the .blend, so that the two can be moved together."""
    for block in _file_users(scene) if scene.vitriol.folder.startswith("//") else ():
        block.filepath = _relative(block.filepath, bpy.data.filepath)


def is_missing(scene: Any) -> bool:
    """Say whether the files of the result that a scene shows are gone, as a replaced draft's are."""
    files = scene.vitriol_result.blocks(bpy.types.CacheFile)
    return not all(Path(bpy.path.abspath(each.filepath)).is_file() for each in files)


def bring_beside(scene: Any, blend: str) -> None:
    """Move the bakes of a file that had no place, as it is first saved."""
    if not (scene.vitriol.folder and (old := folder_of(scene)).is_relative_to(_unsaved()) and old.is_dir()):
        return
    name, count = _beside(scene, blend).removeprefix("//"), 1
    while (new := Path(blend).with_name(name if count == 1 else f"{name}_{count}")).exists():
        count += 1
    shutil.move(old, new)
    scene.vitriol.folder = f"//{new.name}"
    for block in _file_users(scene):
        if (file := Path(block.filepath)).is_relative_to(old):
            block.filepath = f"//{new.name}/{file.relative_to(old).as_posix()}"


def rebase(scene: Any, old: str, new: str) -> None:
    """Have a relative folder lead from the .blend `new` to where it led from `old`. Blender leaves it as it is."""
    if old and scene.vitriol.folder.startswith("//"):
        scene.vitriol.folder = _relative(bpy.path.abspath(scene.vitriol.folder, start=str(Path(old).parent)), new)


def stay_with(scene: Any, copy: str) -> None:
    """Keep hold of the bakes after a copy has been saved. If the open file has no place, they are now beside that."""
    rebase(scene, copy, bpy.data.filepath)
    for block in () if bpy.data.filepath else _file_users(scene):
        block.filepath = bpy.path.abspath(block.filepath, start=str(Path(copy).parent))


def _relative(path: str, blend: str) -> str:
    """A file with no place, or one on another drive, has no relative way to anything."""
    with contextlib.suppress(ValueError):
        if blend:
            return bpy.path.relpath(path, start=str(Path(blend).parent))
    return path


def _file_users(scene: Any) -> list[Any]:
    made = scene.vitriol_result.blocks((bpy.types.CacheFile, bpy.types.Volume, bpy.types.Image))
    return [block for block in made if block.filepath]


def _beside(scene: Any, blend: str) -> str:
    return f"//{Path(blend).stem}{f'_{bpy.path.clean_name(scene.name)}' * (len(bpy.data.scenes) > 1)}_vitriol"


def _unsaved() -> Path:
    return own_folder("unsaved")


def _stored(scene: Any, name: str) -> dict:
    """A file that was closed without saving has forgotten its folder, so the default is looked in too."""
    if not (folder := scene.vitriol.folder or (bpy.data.filepath and _beside(scene, bpy.data.filepath))):
        return {}
    try:
        return _read(file := Path(bpy.path.abspath(folder), "blender", name), file.stat().st_mtime_ns)
    except (OSError, ValueError):
        return {}


@functools.lru_cache(16)
def _read(file: Path, version: int) -> dict:
    """Panels are drawn many times a second."""
    return json.loads(file.read_bytes())
