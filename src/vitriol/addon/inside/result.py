"""Putting a take in the scene, and taking it out again."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy

from ...cycles.inside.building import dress, import_stage, material_of
from .digests import digest
from .folders import folder_of, make_relative
from .stand_ins import StandIns, by_full_name, hide

# With fewer bounces, points, wet films and flames' lights go black where they overlap, and smoke is dark. Marching
# finds thin flame in few samples, and a step of two voxels is enough for it.
_AT_LEAST = {
    "transparent_max_bounces": 256, "max_bounces": 12, "transmission_bounces": 12, "volume_bounces": 2,
    "volume_biased": True, "volume_step_rate": 2.0,
}  # fmt: skip


def show(scene: Any, take: dict) -> list[str]:
    """Replace a scene's result by a take, as `addon.results` describes it. Return warnings."""
    edited = _take_out(scene)
    changes, state, folder = scene.vitriol_result, scene.vitriol, Path(take["stage"]).parent
    named = by_full_name(scene.objects)
    owners = {name: named[name] for name in take["replaced"] if name in named}
    stand_ins = {path: prim for path, prim in take["stand_ins"].items() if prim["owner"] in owners}
    with changes.making(), _importing_into(scene, f"Vitriol take {take['take']}"):
        objects = import_stage(
            take["stage"], prim_path_mask=";".join([*take["elements"], *stand_ins]) or "/none", set_frame_range=False,
            import_materials=False, import_cameras=False, apply_unit_conversion_scale=False,
            property_import_mode="NONE",
        )  # fmt: skip
        dressing = StandIns(take["looks"], folder)
        for path, item in list(objects.items()):
            if item.type == "EMPTY" and item.parent and item.parent.type == "VOLUME":  # It stands for a grid.
                bpy.data.objects.remove(objects.pop(path))
            elif item.type == "EMPTY":
                item.name = f"{path.rpartition('/')[2]} (Vitriol transform)"  # It must not take a name from the artist.
                item.empty_display_size, item.hide_select = 0.0001, True
            elif path in stand_ins:
                dressing.dress(item, stand_ins[path], owners[stand_ins[path]["owner"]])
        elements = {
            path: item for path, item in objects.items() if path not in take["stand_ins"] and item.type != "EMPTY"
        }
        shutter = scene.render.motion_blur_shutter
        dress(elements, _materials(state, take, folder), take | {"shutter": shutter})
    for each in changes.made:
        each.new = digest(each.block) if isinstance(each.block, bpy.types.Material) else ""
    stood_for = {prim["owner"] for prim in stand_ins.values()}
    for name, owner in owners.items():
        hide(owner, changes, name in stood_for)
    changes.set(scene, "render.use_motion_blur", True)
    changes.set(scene, "render.motion_blur_position", "CENTER")  # Between frames, Blender blends unrelated points.
    if hasattr(scene, "cycles"):
        for name, least in _AT_LEAST.items():
            changes.set(scene, f"cycles.{name}", max(getattr(scene.cycles, name), least))
    make_relative(scene)
    state.take = take["take"]
    dropped = sorted(each.name for each in edited.difference(look.block for look in state.looks))
    return [
        *(
            f'"{name}" has your edits, and is now unused. Edit your own material, which each take copies.'
            for name in dropped
        ),
        *_object_warnings(take, named),
        *_scene_warnings(scene, set(owners.values())),
    ]


def restore(scene: Any) -> list[str]:
    """Leave the scene as it would be had nothing been baked. Return the names of the edited materials, which stay."""
    disown(scene)
    edited = _take_out(scene)
    scene.vitriol.looks.clear()
    return sorted(material.name for material in edited)


def disown(scene: Any) -> None:
    """Have a scene that was made by Copy Settings forget the other's result and folder, which it would replace."""
    for group in scene.vitriol_result.blocks(bpy.types.Collection)[:1] if len(bpy.data.scenes) > 1 else ():
        holders = [each for each in bpy.data.scenes if group in each.collection.children_recursive]
        if scene not in holders and any(group in each.vitriol_result.blocks(bpy.types.Collection) for each in holders):
            for records in (scene.vitriol_result.made, scene.vitriol_result.settings, scene.vitriol.looks):
                records.clear()
            scene.vitriol.take, scene.vitriol.folder = 0, ""


def _take_out(scene: Any) -> set[Any]:
    """Return the materials of ours that the artist has edited, which stay in the file."""
    looks = scene.vitriol.looks
    records = (each for each in (*looks, *scene.vitriol_result.made) if each.block and each.new)
    edited = {each.block for each in records if digest(each.block) != each.new}
    for material in edited:
        material.use_fake_user = True
    for index in reversed(range(len(looks))):
        if looks[index].block not in edited:
            looks.remove(index)
    scene.vitriol_result.undo()
    for each in bpy.data.scenes:  # A linked copy of a scene shows the same result.
        if each.vitriol.take and not each.vitriol_result.blocks(bpy.types.ID):
            each.vitriol.take = 0
    return edited


def _materials(state: Any, take: dict, folder: Path) -> dict[str, Any]:
    """Return each element's material. One that the artist has edited goes on from take to take."""
    for name in take["shaders"].keys() - {look.name for look in state.looks}:
        look = state.looks.add()
        look.name, look.block = name, material_of(f"Vitriol {name}", take["shaders"][name], folder)
        look.block.diffuse_color[:3] = take["colours"].get(name, (0.5, 0.5, 0.5))  # For Solid mode.
        look.new = digest(look.block)
    return {look.name: look.block for look in state.looks}


@contextlib.contextmanager
def _importing_into(scene: Any, name: str) -> Iterator[None]:
    """Give an import a new collection, and undo what it does to the selection."""
    layer, collection = bpy.context.view_layer, bpy.data.collections.new(name)
    before, active = layer.active_layer_collection.collection, layer.objects.active
    selected, others = list(layer.objects.selected), list(scene.collection.children)
    scene.collection.children.link(collection)
    layer.active_layer_collection = layer.layer_collection.children[collection.name]
    try:
        yield
    finally:
        for child in [each for each in scene.collection.children if each not in (*others, collection)]:
            collection.children.link(child)
            scene.collection.children.unlink(child)
        layer.update()
        for item in {*layer.objects.selected, *selected}:
            item.select_set(item in selected)
        layer.objects.active = active
        layer.active_layer_collection = next(each for each in _all(layer.layer_collection) if each.collection == before)


def _all(top: Any) -> Iterator[Any]:
    yield top
    for child in top.children:
        yield from _all(child)


def _object_warnings(take: dict, objects: dict[str, Any]) -> Iterator[str]:
    for name in take["replaced"]:
        if name not in objects:
            yield f'"{name}" has been renamed or deleted since this take, so its damage is not shown. Bake again.'
        elif not objects[name].is_editable:
            yield f'"{name}" is linked, so it will show again when the file is next opened. Make a library override.'
        elif len(objects[name].particle_systems):
            yield f'The particles of "{name}" are hidden with it, and its hair is not on its stand-in.'
    for name in take["left_behind"]:
        if name in objects and objects[name].type == "CAMERA":
            yield f'"{name}" does not follow the free body that it is on. Parent it to the last take\'s stand-in.'


def _scene_warnings(scene: Any, owners: set[Any]) -> Iterator[str]:
    for other in (each for each in bpy.data.scenes if each != scene):
        if shared := sorted(item.name for item in owners.intersection(other.objects)):
            yield f'"{shared[0]}" is in the scene "{other.name}" too, and is replaced there as well.'
        if other.vitriol.folder and folder_of(other) == folder_of(scene):
            yield f'The scene "{other.name}" has the same Folder, so their drafts replace each other. Clear one.'
