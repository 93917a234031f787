"""Showing a bake's frames in the viewport as they are delivered, in plain colours.

They come with no undo step, and an undo reads again only the data-blocks that differ between two steps. So it may bring
back any of them without the others, and each one that is made or hidden carries its own mark.
"""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

_PRIM, _WAS_HIDDEN = "vitriol_baking", "vitriol_was_hidden"


def show_frame(scene: Any, run: dict, number: int) -> None:
    """Show a frame of a run, as `addon.results` describes that, in place of the scene's result."""
    bpy.utils.expose_bundled_modules()
    from pxr import Tf, Usd, UsdGeom

    try:
        stage = Usd.Stage.Open(str(Path(run["folder"], f"shot.{number:04d}.usdc")))
    except Tf.ErrorException:  # The take has just been saved, which moves its files.
        return
    shown = {item[_PRIM]: item for item in scene.collection.objects if _PRIM in item}
    if not shown:
        _clear_the_way(scene, run["replaced"])
    for path, colour in run["colours"].items():
        prim = stage.GetPrimAtPath(path)
        is_there = bool(prim and prim.GetTypeName() in ("Mesh", "Points", "Volume"))
        if is_there and path not in shown:
            shown[path] = _new_object(scene, prim, colour)
        if path in shown:
            shown[path].hide_viewport = not is_there or prim.GetAttribute("visibility").Get(number) == "invisible"
            if not shown[path].hide_viewport:
                transform = Matrix(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(number)).transposed()
                shown[path].matrix_world = Matrix(run["to_scene"]).to_4x4() @ transform
                _fill(shown[path].data, prim, number)


def clear() -> None:
    """Take the frames out of the file, and show what they hid."""
    data = bpy.data
    for item in data.objects:
        if _WAS_HIDDEN in item:
            item.hide_viewport = item.pop(_WAS_HIDDEN)
    kinds = data.objects, data.meshes, data.volumes, data.materials
    if made := [block for kind in kinds for block in kind if _PRIM in block]:
        data.batch_remove(made)


def _clear_the_way(scene: Any, replaced: list[str]) -> None:
    result = scene.vitriol_result
    hidden = {change.block: False for change in result.settings if change.path == "hide_viewport" and change.block}
    hidden |= dict.fromkeys([*result.blocks(bpy.types.Object), *filter(None, map(scene.objects.get, replaced))], True)
    for item, is_hidden in hidden.items():
        if item.hide_viewport != is_hidden:
            item[_WAS_HIDDEN], item.hide_viewport = item.hide_viewport, is_hidden


def _new_object(scene: Any, prim: Any, colour: list[float]) -> Any:
    def new(kind: Any, *data: Any) -> Any:
        block = kind.new(f"{prim.GetName()} (baking)", *data)
        block[_PRIM] = str(prim.GetPath())
        return block

    item = new(bpy.data.objects, new(bpy.data.volumes if prim.GetTypeName() == "Volume" else bpy.data.meshes))
    if item.type == "MESH":
        item.data.materials.append(material := new(bpy.data.materials))
        material.diffuse_color = *colour, 1.0
    item.hide_render = item.hide_select = True
    scene.collection.objects.link(item)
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
