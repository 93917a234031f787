"""Registering the extension, with what it keeps in a scene and the events that it follows."""

from typing import Any

import bpy
from bpy.app.handlers import persistent

from . import arcs, baking, changes, live, operators, panels, result, tags
from .arcs import LAYOUT
from .baking import Job
from .engine import Child, VitriolPreferences
from .folders import bring_beside, folder_of, rebase, stay_with


@changes.with_properties(
    folder=bpy.props.StringProperty(
        name="Folder", subtype="DIR_PATH", options={"PATH_SUPPORTS_BLEND_RELATIVE"},
        description="Where the bakes go. By default, a folder beside this file. Move the two together",
    ),
    shows_arcs=bpy.props.BoolProperty(
        name="Show Jets' Arcs", default=True, options=set(), update=lambda _, __: LAYOUT.outdate(),
        description="Work them out after each change of a jet. That saves a copy of the file, which may be slow",
    ),
    follows=bpy.props.BoolProperty(
        name="Follow the Bake", default=True, options=set(),
        update=lambda self, _: Job.current.follow(self.id_data) if Job.current else None,
        description="Keep the playhead on the newest frame, until you move it",
    ),
    take=bpy.props.IntProperty(),
    looks=bpy.props.CollectionProperty(type=changes.VitriolChange),
    error=bpy.props.StringProperty(), culprit=bpy.props.StringProperty(), warnings=bpy.props.StringProperty(),
)  # fmt: skip
class VitriolScene(bpy.types.PropertyGroup):
    """take: the one that is shown, or 0. looks: each element's material, with its digest as it was made."""


@persistent
def _before_loading(*_: Any) -> None:
    baking.stop()
    LAYOUT.stop()


@persistent
def _after_loading(*_: Any) -> None:
    live.clear()  # It may have been saved during a bake.
    LAYOUT.outdate()


@persistent
def _before_undoing(*_: Any) -> None:
    live.clear()
    _folders.clear()
    _folders.update({scene.session_uid: scene.vitriol.folder for scene in bpy.data.scenes if _has_bakes(scene)})


@persistent
def _after_undoing(*_: Any) -> None:
    """An undo does not reach the disk, so a scene keeps hold of its bakes."""
    for scene in bpy.data.scenes:
        if scene.session_uid in _folders and not _has_bakes(scene):
            scene.vitriol.folder = _folders[scene.session_uid]
    live.clear()
    if Job.current is not None:
        Job.current.note_undo()


def _has_bakes(scene: Any) -> bool:
    return bool(scene.vitriol.folder) and (folder_of(scene) / "blender").is_dir()


@persistent
def _before_saving(file: str, *_: Any) -> None:
    if file and not Child.is_copying:
        for scene in bpy.data.scenes:
            rebase(scene, bpy.data.filepath, file)
            if Job.current is None:
                bring_beside(scene, file)


@persistent
def _after_saving(file: str, *_: Any) -> None:
    if file and file != bpy.data.filepath and not Child.is_copying:
        for scene in bpy.data.scenes:
            stay_with(scene, file)


@persistent
def _after_editing(scene: Any, graph: Any) -> None:
    result.disown(scene)
    if not bpy.app.background:
        LAYOUT.note_changes(scene, graph)


_CLASSES = [VitriolPreferences, VitriolScene, *operators.CLASSES, *panels.CLASSES]
_HANDLERS = {
    "load_pre": _before_loading,
    "load_post": _after_loading,
    "undo_pre": _before_undoing,
    "redo_pre": _before_undoing,
    "undo_post": _after_undoing,
    "redo_post": _after_undoing,
    "save_pre": _before_saving,
    "save_post": _after_saving,
    "save_post_fail": _after_saving,
    "depsgraph_update_post": _after_editing,
}
_drawing: list[Any] = []
_folders: dict[int, str] = {}


def register() -> None:
    changes.register()
    tags.register()
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
    bpy.types.Scene.vitriol = bpy.props.PointerProperty(type=VitriolScene)
    bpy.types.Object.vitriol_original = bpy.props.PointerProperty(type=bpy.types.Object)
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).append(handler)
    _drawing.append(bpy.types.SpaceView3D.draw_handler_add(arcs.draw, (), "WINDOW", "POST_VIEW"))


def unregister() -> None:
    _before_loading()
    bpy.types.SpaceView3D.draw_handler_remove(_drawing.pop(), "WINDOW")
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).remove(handler)
    del bpy.types.Scene.vitriol, bpy.types.Object.vitriol_original
    for cls in reversed(_CLASSES):
        bpy.utils.unregister_class(cls)
    tags.unregister()
    changes.unregister()
