"""Changing a copy of the artist's file, until Blender's exporter gives all of it as it is rendered."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np

from ...cycles.inside.trees import add_modifier, add_node, end_with
from .blocks import PREFIX, SLOT, animation_of, is_keyed, tags_of

SHOWS = "stands for"
"""The custom property of a mesh that was made for the exporter, which names the object whose surface it has."""
_FULL_NAME, _JETS_OWN = "full name", f"{PREFIX}stretch"
_FAR = 10.0  # A camera that is so many widths of its picture away sees nearly as an orthographic one does.


def prepare(scene: Any, home: str) -> set[str]:
    """Return the names of the hidden objects that tags need, which are now in renders.

    home: the folder of the artist's own file.
    """
    for each in bpy.data.scenes:  # Scenes may share objects.
        each.vitriol_result.undo()
    if bpy.context.object and bpy.context.object.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    _make_local()
    for item in bpy.data.objects:
        if item.type == "MESH" and item.data.users == 1:  # The engine calls a part by its mesh's name.
            item.data.rename(item.name, mode="ALWAYS")
        for key, value in tags_of(item).items():
            if isinstance(value, str) and value.startswith("//"):
                item[key] = bpy.path.abspath(value, start=home)
        if item.type == "EMPTY" and item.children and not item.instance_collection and _is_poured(item):
            item[_JETS_OWN] = item.get(_JETS_OWN, 1.0)  # Without a jet's tag, it would be a group.
    _view_as_rendered()
    unseen = _bring_in(scene)
    _make_meshes()
    _store_slots()
    if scene.camera:
        _replace_camera(scene)
    return unseen


def evaluated_objects() -> Iterator[tuple[Any, Any]]:
    """Yield each object in the view layer, with the one that instances it or None."""
    for each in bpy.context.evaluated_depsgraph_get().object_instances:
        yield each.object.original, each.parent.original if each.is_instance else None


def _is_poured(item: Any) -> bool:
    return str(item.get(f"{PREFIX}effect", "none")).strip().lower() not in ("none", "melt", "fire")


def _make_local() -> None:
    """Let linked data be changed. It takes its full name, since a library's names may be the file's own too."""
    if not bpy.data.libraries:
        return
    for block in (*bpy.data.objects, *bpy.data.materials):
        block[_FULL_NAME] = block.name_full
    bpy.ops.object.make_local(type="ALL")
    blocks = [block for block in (*bpy.data.objects, *bpy.data.materials) if not block.library]
    for block in blocks:
        block.rename(block.pop(_FULL_NAME), mode="ALWAYS")


def _view_as_rendered() -> None:
    """Python can ask only about the viewport's objects, so give that all that a render has."""
    for block in (*bpy.data.objects, *bpy.data.collections):
        if isinstance(block, bpy.types.Object):
            for curve in animation_of(block):
                curve.mute |= curve.data_path == "hide_viewport"
            for modifier in block.modifiers:
                modifier.show_viewport = modifier.show_render
        block.hide_viewport = False


def _rendered(layer: Any) -> set[Any]:
    """Return the objects of a layer's collections that are in renders."""
    if layer.collection.hide_render:
        return set()
    return {item for item in layer.collection.objects if not layer.exclude}.union(*map(_rendered, layer.children))


def _bring_in(scene: Any) -> set[str]:
    """Put the objects that tags name in renders, as a mask seldom is, and return the names of those that were not."""
    there = _rendered(bpy.context.view_layer.layer_collection) | {item for item, by in evaluated_objects() if by}
    named = {value for item in there for value in tags_of(item).values() if isinstance(value, bpy.types.Object)}
    unseen = set()
    for item in {each for top in named for each in (top, *top.children_recursive)}:
        is_outside = item not in there and item.name in scene.objects
        if is_outside or (item.hide_render and not is_keyed(item, "hide_render")):
            unseen.add(item.name)
            item.hide_render = False
        if is_outside:
            scene.collection.objects.link(item)
    return unseen


def _make_meshes() -> None:
    """The exporter leaves out the surfaces of curves and NURBS, and instances of geometry that is in no object."""
    graph = bpy.context.evaluated_depsgraph_get()
    items = {
        item for item, _ in evaluated_objects() if item.type in ("MESH", "CURVE", "SURFACE", "CURVES", "POINTCLOUD")
    }
    paths = {item.get(f"{PREFIX}paths") for item in bpy.data.objects}
    found = []
    for item in sorted(items - paths, key=lambda item: item.name):
        geometry = item.evaluated_get(graph).evaluated_geometry()
        is_loose = any(isinstance(each, bpy.types.GeometrySet) for each in geometry.instance_references())
        is_solid = is_loose or (geometry.mesh is not None and len(geometry.mesh.polygons) > 0)
        if is_loose if item.type == "MESH" else is_solid and not _is_poured(item):
            found.append(item)
    for item in found:
        _realise(item if item.type == "MESH" else _mesh_under(item), None if item.type == "MESH" else item)


def _mesh_under(item: Any) -> Any:
    made = bpy.data.objects.new(f"{item.name} surface", bpy.data.meshes.new("surface"))
    made.parent, made.hide_render, made[SHOWS] = item, item.hide_render and not is_keyed(item, "hide_render"), item.name
    for collection in item.users_collection:
        collection.objects.link(made)
    return made


def _realise(item: Any, other: Any) -> None:
    """Make one mesh of an object's geometry, or of an `other` object's."""
    tree, geometry = add_modifier(item)
    if other:
        geometry = add_node(tree, "GeometryNodeObjectInfo", {"Object": other}).outputs["Geometry"]
    end_with(tree, geometry, [("GeometryNodeRealizeInstances", {}), ("GeometryNodeSeparateComponents", {})])


def _store_slots() -> None:
    """Give faces their material slots as an attribute. The exporter's subsets miss those that nodes set or change."""
    graph = bpy.context.evaluated_depsgraph_get()
    items = {item for item, _ in evaluated_objects() if item.type in ("MESH", "FONT")}
    for item in [each for each in items if len(each.evaluated_get(graph).material_slots) > 1]:
        if item.modifiers or item.type == "FONT":
            tree, geometry = add_modifier(item)
            slot = add_node(tree, "GeometryNodeInputMaterialIndex", {}).outputs[0]
            inputs = {"Name": SLOT, "Value": slot, "data_type": "INT", "domain": "FACE"}
            end_with(tree, geometry, [("GeometryNodeStoreNamedAttribute", inputs)])
        elif SLOT not in item.data.attributes:  # With a modifier, it would be exported on every frame.
            slots = np.zeros(len(item.data.polygons), np.int32)
            item.data.polygons.foreach_get("material_index", slots)
            item.data.attributes.new(SLOT, "INT", "FACE").data.foreach_set("value", slots)


def _replace_camera(scene: Any) -> None:
    """Give the scene a camera that is exported wherever its own is kept, and is a perspective one."""
    own = scene.camera
    if own.type != "CAMERA":
        return
    scene.camera = made = bpy.data.objects.new("Vitriol camera", own.data)
    scene.collection.objects.link(made)
    follows = made.constraints.new("COPY_TRANSFORMS")
    follows.target, follows.mix_mode = own, "BEFORE"
    if own.data.type == "ORTHO":
        made.data, made.location.z = own.data.copy(), _FAR * own.data.ortho_scale
        made.data.animation_data_clear()
        made.data.type, made.data.sensor_width, made.data.sensor_height, made.data.lens = "PERSP", 36, 36, 36 * _FAR
