"""Putting a take in the scene, and taking it out again."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy

from ...cycles.inside.building import dress, import_stage, material_of
from .folders import make_relative
from .stand_ins import StandIns, hide

# With fewer bounces, points, wet films and flames' lights go black where they overlap, and smoke is dark. Marching
# finds thin flame in few samples, and a step of two voxels is enough for it.
_AT_LEAST = {
    "transparent_max_bounces": 256, "max_bounces": 12, "transmission_bounces": 12, "volume_bounces": 2,
    "volume_biased": True, "volume_step_rate": 2.0,
}  # fmt: skip


def show(scene: Any, take: dict) -> list[str]:
    """Replace a scene's result by a take, as `addon.results` describes it. Return warnings."""
    _take_out(scene)
    changes, state, folder = scene.vitriol_result, scene.vitriol, Path(take["stage"]).parent
    owners = {name: item for name in take["replaced"] if (item := scene.objects.get(name))}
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
                item.empty_display_size, item.hide_select = 0.0001, True
            elif path in stand_ins:
                dressing.dress(item, stand_ins[path], owners[stand_ins[path]["owner"]])
        elements = {
            path: item for path, item in objects.items() if path not in take["stand_ins"] and item.type != "EMPTY"
        }
        shutter = scene.render.motion_blur_shutter
        dress(elements, _materials(state, take["shaders"], folder), take | {"shutter": shutter})
    for owner in owners.values():
        hide(owner, changes)
    changes.set(scene, "render.use_motion_blur", True)
    if hasattr(scene, "cycles"):
        for name, least in _AT_LEAST.items():
            changes.set(scene, f"cycles.{name}", max(getattr(scene.cycles, name), least))
    make_relative(scene)
    state.take = take["take"]
    return list(_warnings(take["replaced"], owners))


def restore(scene: Any) -> list[str]:
    """Leave the scene as it would be had nothing been baked. Return the names of the edited materials, which stay."""
    _take_out(scene)
    kept = [look.block for look in scene.vitriol.looks if look.block]
    scene.vitriol.looks.clear()
    for material in kept:
        material.use_fake_user = True
    return [material.name for material in kept]


def _take_out(scene: Any) -> None:
    looks = scene.vitriol.looks
    for index in reversed(range(len(looks))):
        if looks[index].block is None or _digest(looks[index].block) == looks[index].new:
            looks.remove(index)
    scene.vitriol_live.undo()
    scene.vitriol_result.undo()
    scene.vitriol.take = 0


def _materials(state: Any, shaders: dict[str, list[dict]], folder: Path) -> dict[str, Any]:
    """Return each element's material. One that the artist has edited goes on from take to take."""
    for name in shaders.keys() - {look.name for look in state.looks}:
        look = state.looks.add()
        look.name, look.block = name, material_of(f"Vitriol {name}", shaders[name], folder)
        look.new = _digest(look.block)
    return {look.name: look.block for look in state.looks}


def _digest(material: Any) -> str:
    def value(socket: Any) -> Any:
        held = getattr(socket, "default_value", None)
        return tuple(held) if hasattr(held, "__len__") else held

    tree = material.node_tree
    nodes = [(node.name, node.mute, getattr(node, "operation", ""), [*map(value, node.inputs)]) for node in tree.nodes]
    links = [(link.from_node.name, link.to_node.name, link.to_socket.identifier) for link in tree.links]
    return hashlib.sha256(repr((sorted(nodes), sorted(links))).encode()).hexdigest()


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


def _warnings(replaced: list[str], owners: dict[str, Any]) -> Iterator[str]:
    for name in replaced:
        if name not in owners:
            yield f'"{name}" has been renamed or deleted since this take, so its damage is not shown. Bake again.'
        elif not owners[name].is_editable:
            yield f'"{name}" is linked, so it will show again when the file is next opened. Make a library override.'
        elif len(owners[name].particle_systems):
            yield f'The particles of "{name}" are hidden with it, and its hair is not on its stand-in.'
