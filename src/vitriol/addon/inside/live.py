"""Showing a bake's frames in the viewport as they are delivered, in plain colours."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

_PRIM = "prim"


def show_frame(scene: Any, run: dict, number: int) -> None:
    """Show a frame of a run, as `addon.results` describes that, in place of the scene's result."""
    bpy.utils.expose_bundled_modules()
    from pxr import Tf, Usd, UsdGeom

    try:
        stage = Usd.Stage.Open(str(Path(run["folder"], f"shot.{number:04d}.usdc")))
    except Tf.ErrorException:  # The take has just been saved, which moves its files.
        return
    changes = scene.vitriol_live
    if not changes.made:
        _clear_the_way(scene, run["replaced"])
    shown = {item[_PRIM]: item for item in changes.blocks(bpy.types.Object)}
    for path, colour in run["colours"].items():
        prim = stage.GetPrimAtPath(path)
        is_there = bool(prim and prim.GetTypeName() in ("Mesh", "Points", "Volume"))
        if is_there and path not in shown:
            shown[path] = _new_object(changes, prim, colour)
        if path in shown:
            shown[path].hide_viewport = not is_there or prim.GetAttribute("visibility").Get(number) == "invisible"
            if not shown[path].hide_viewport:
                transform = Matrix(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(number)).transposed()
                shown[path].matrix_world = Matrix(run["to_scene"]).to_4x4() @ transform
                _fill(shown[path].data, prim, number)


def _clear_the_way(scene: Any, replaced: list[str]) -> None:
    changes, result = scene.vitriol_live, scene.vitriol_result
    with changes.making():
        scene.collection.children.link(bpy.data.collections.new("Vitriol baking"))
    for item in result.blocks(bpy.types.Object):
        changes.set(item, "hide_viewport", True)
    for change in result.settings:
        if change.path == "hide_viewport" and change.block:
            changes.set(change.block, "hide_viewport", False)
    for item in filter(None, map(scene.objects.get, replaced)):
        changes.set(item, "hide_viewport", True)


def _new_object(changes: Any, prim: Any, colour: list[float]) -> Any:
    name = f"{prim.GetName()} (baking)"
    with changes.making():
        item = bpy.data.objects.new(
            name, (bpy.data.volumes if prim.GetTypeName() == "Volume" else bpy.data.meshes).new(name)
        )
        if item.type == "MESH":
            item.data.materials.append(material := bpy.data.materials.new(name))
            material.diffuse_color = *colour, 1.0
    item[_PRIM], item.hide_render, item.hide_select = str(prim.GetPath()), True, True
    changes.blocks(bpy.types.Collection)[0].objects.link(item)
    return item


def _fill(data: Any, prim: Any, number: int) -> None:
    def array(name: str, kind: type) -> np.ndarray:
        values = prim.GetAttribute(name) and prim.GetAttribute(name).Get(number)
        return np.array(values if values else (), kind).ravel()

    if isinstance(data, bpy.types.Volume):
        files = (grid.GetAttribute("filePath").Get(number) for grid in prim.GetChildren())
        data.filepath = next((file.resolvedPath for file in files if file and file.resolvedPath), "")
        return
    points, counts, corners = (
        array("points", np.float32),
        array("faceVertexCounts", np.int32),
        array("faceVertexIndices", np.int32),
    )
    data.clear_geometry()
    data.vertices.add(len(points) // 3)
    data.loops.add(len(corners))
    data.polygons.add(len(counts))
    data.vertices.foreach_set("co", points)
    data.loops.foreach_set("vertex_index", corners)
    data.polygons.foreach_set("loop_start", (counts.cumsum() - counts).astype(np.int32))
    data.update(calc_edges=True)
