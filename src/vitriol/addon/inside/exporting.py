"""What a second Blender runs to export a copy of the artist's file: `-- JOB.json`.

The copy is changed freely. Blender's exporter gives each object as it is rendered, and the rest is added after: keys
and objects in tags, the unit, the camera, and each face's material slot.
"""

import importlib
import json
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np

PREFIX = "vitriol:"
_OBJECT, _DATA = "userProperties:blender:object_name", "userProperties:blender:data_name"


class Refusal(Exception):
    """A message, and the name of the object at fault."""


def report(**message: Any) -> None:
    print(f"\nVITRIOL {json.dumps(message)}", flush=True)


def tags_of(block: Any) -> dict[str, Any]:
    return {key: value for key, value in block.items() if key.startswith(PREFIX)}


def prepare(scene: Any, home: str) -> None:
    """Take the last result away, and see that the exporter gives all that the tags need.

    home: the folder of the artist's own file.
    """
    scene.vitriol_live.undo()
    scene.vitriol_result.undo()
    if bpy.context.object and bpy.context.object.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    for item in bpy.data.objects:
        for key, value in tags_of(item).items():
            if isinstance(value, str) and value.startswith("//"):
                item[key] = bpy.path.abspath(value, start=home)
    named = {value for item in scene.objects for value in tags_of(item).values() if isinstance(value, bpy.types.Object)}
    for item in named:
        item.hide_render = False  # A mask is usually hidden already.
    for item in list(scene.objects):
        is_solid = item.type == "CURVE" and item not in named and f"{PREFIX}effect" not in item and item.visible_get()
        if is_solid and len(item.evaluated_get(bpy.context.evaluated_depsgraph_get()).to_mesh().polygons):
            with bpy.context.temp_override(active_object=item, selected_editable_objects=[item]):
                bpy.ops.object.convert(target="MESH")  # Or its bevel would be lost.


def export(scene: Any, file: str) -> None:
    """Write the stage, with a frame to spare at each end for time zero and for velocities."""
    first, last = scene.frame_start, scene.frame_end
    scene.frame_start, scene.frame_end, scene.frame_step = max(first - 1, 0), last + 1, 1
    scene.frame_set(scene.frame_start)
    bpy.ops.wm.usd_export(
        filepath=file, export_animation=True, export_armatures=False, export_shapekeys=False, rename_uvmaps=False,
        export_subdivision="TESSELLATE", xform_op_mode="MAT", export_volumes=False, overwrite_textures=True,
    )  # fmt: skip
    scene.frame_start, scene.frame_end = first, last


def objects_in(stage: Any) -> Iterator[tuple[Any, str, str]]:
    """Yield each prim of an object, with that object's name, and that of the scene's object which owns it."""
    graph, found = bpy.context.evaluated_depsgraph_get(), dict[Any, tuple[str, str, bool]]()
    instanced = {(each.parent.name, each.object.name) for each in graph.object_instances if each.is_instance}
    for prim in stage.Traverse():
        source, owner, is_instanced = found.get(prim.GetPath().GetParentPath(), ("", "", False))
        if name := prim.GetAttribute(_OBJECT) and prim.GetAttribute(_OBJECT).Get():
            is_instanced = is_instanced or (owner, name) in instanced or name not in bpy.context.scene.objects
            source, owner = name, owner if is_instanced and owner else name
        found[prim.GetPath()] = source, owner, is_instanced
        if source and prim.GetTypeName() != "GeomSubset":
            yield prim, source, owner


def add_slots(prim: Any, source: Any) -> dict[str, Any]:
    """Give a mesh the primvar "blender_slot". Return its "materials", and whether they are its object's "own" slots."""
    from pxr import Sdf, UsdGeom, UsdShade

    def bound(part: Any) -> tuple[str, str]:
        material = UsdShade.MaterialBindingAPI(part).GetDirectBinding().GetMaterial()
        return (material.GetPrim().GetAttribute(_DATA).Get(), str(material.GetPath())) if material else ("", "")

    subsets = [(bound(each), UsdGeom.Subset(each)) for each in prim.GetChildren() if each.IsA(UsdGeom.Subset)]
    paths = dict([bound(prim), *(material for material, _ in subsets)])
    names = [slot.material.name if slot.material else "" for slot in source.material_slots] if source else []
    is_own = paths.keys() <= set(names)
    names = names if is_own else sorted(paths)
    counts = UsdGeom.Mesh(prim).GetFaceVertexCountsAttr()
    if len(names) > 1 and counts.GetNumTimeSamples() <= 1:
        slots = np.full(len(counts.Get(0) or ()), names.index("" if subsets and "" in names else bound(prim)[0]))
        for (name, _), subset in subsets:
            slots[np.array(subset.GetIndicesAttr().Get(0), int)] = names.index(name)
        UsdGeom.PrimvarsAPI(prim).CreatePrimvar("blender_slot", Sdf.ValueTypeNames.IntArray, "uniform").Set(slots)
    return {"materials": [{"name": name, "path": paths.get(name)} for name in names], "is_own": is_own}


def add_tags(scene: Any, transforms: dict[str, list[Any]]) -> None:
    """Write the tags that the exporter cannot, on the prims of each object by its name."""
    from pxr import Gf, Sdf

    tagged = [item for item in bpy.data.objects if item.name in transforms and tags_of(item)]
    for item in tagged:
        for key, value in tags_of(item).items():
            if isinstance(value, bpy.types.Object):
                if value.name not in transforms:
                    fault = f'"{item.name}" ({key.removeprefix(PREFIX)}) names "{value.name}"'
                    raise Refusal(f"{fault}, which is not in the scene's renders. Choose another object.", item.name)
                for prim in transforms[item.name]:
                    prim.CreateRelationship(key).SetTargets([_nearest(prim.GetPath(), transforms[value.name])])
    keyed = [item for item in tagged if item.animation_data]
    for frame in range(scene.frame_start - 1, scene.frame_end + 1) if keyed else ():
        scene.frame_set(frame)
        for item in keyed:
            for key, value in tags_of(item.evaluated_get(bpy.context.evaluated_depsgraph_get())).items():
                for prim in transforms[item.name]:
                    if (tag := prim.GetAttribute(key)) and tag.GetTypeName() != Sdf.ValueTypeNames.String:
                        tag.Set(value if isinstance(value, int | float) else Gf.Vec3d(*value), frame)


def _nearest(own: Any, prims: list[Any]) -> Any:
    """Return the path of one of an object's prims. Within an instance, that is the same instance's."""
    return max((each.GetPath() for each in prims), key=lambda path: path.GetCommonPrefix(own).pathElementCount)


def widen_gate(camera: Any) -> None:
    """Make a gate 16:9, as the engine's pictures are, round all that it showed. Gases are cut off only outside it."""
    width, height = camera.GetHorizontalApertureAttr(), camera.GetVerticalApertureAttr()
    times = {*width.GetTimeSamples(), *height.GetTimeSamples()} or {0.0}
    for time, wide in [(time, max(width.Get(time), height.Get(time) * 16 / 9)) for time in times]:
        width.Set(wide, time)
        height.Set(wide * 9 / 16, time)


def copy_sorted(spec: Any, layer: Any) -> None:
    """Copy a prim to a layer. The exporter's order differs from run to run, and would change the keys of passes."""
    from pxr import Sdf

    Sdf.CopySpec(spec.layer, spec.path, layer, spec.path)
    layer.GetPrimAtPath(spec.path).nameChildren.clear()
    for child in sorted(spec.nameChildren, key=lambda child: child.name):
        copy_sorted(child, layer)


def complete(scene: Any, exported: str, file: str) -> dict[str, Any]:
    """Write the exported stage again with what it lacks, and return what `Export.prims` has."""
    from pxr import Sdf, Usd, UsdGeom

    given, layer = Sdf.Layer.FindOrOpen(exported), Sdf.Layer.CreateAnonymous()
    copy_sorted(given.pseudoRoot, layer)
    stage, prims, transforms = Usd.Stage.Open(layer), {}, dict[str, list[Any]]()
    units, tags = scene.unit_settings, tags_of(scene)
    for prim, source, owner in objects_in(stage):
        prims[path := str(prim.GetPath())] = {"source": source, "owner": owner}
        if prim.HasAttribute(_OBJECT):
            transforms.setdefault(source, []).append(prim)
        elif prim.IsA(UsdGeom.Mesh):
            prims[path] |= add_slots(prim, bpy.data.objects.get(source))
        elif prim.IsA(UsdGeom.Camera) and scene.camera and scene.camera.name == source:
            tags |= {f"{PREFIX}camera": path} if scene.camera.data.type == "PERSP" else {}
            widen_gate(UsdGeom.Camera(prim))
    if not any(name.endswith(("effect", "dynamic")) for prim in stage.Traverse() for name in prim.GetPropertyNames()):
        raise Refusal("Nothing in the scene has an effect. Add a source, or give an object one.", None)
    add_tags(scene, transforms)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0 if units.system == "NONE" else units.scale_length)
    layer.startTimeCode, layer.endTimeCode, layer.customLayerData = scene.frame_start, scene.frame_end, tags
    layer.timeCodesPerSecond = layer.framesPerSecond = scene.render.fps / scene.render.fps_base
    layer.Export(file)
    missed = [item.name for item in scene.objects if tags_of(item) and item.name not in transforms]
    report(warnings=[f'"{name}" is left out, since it is not in the scene\'s renders.' for name in missed])
    return prims


def work(job: dict) -> None:
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(Path(__file__).parent))
    importlib.import_module("changes").register()
    bpy.utils.expose_bundled_modules()
    bpy.ops.wm.open_mainfile(filepath=job["copy"], load_ui=False, use_scripts=job["is_trusted"])
    scene, exported = bpy.data.scenes[job["scene"]], Path(job["stage"]).with_name("exported.usdc")
    with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[job["view_layer"]]):
        prepare(scene, job["home"])
        export(scene, str(exported))
        report(prims=complete(scene, str(exported), job["stage"]))
    exported.unlink()


if __name__ == "__main__":
    try:
        work(json.loads(Path(sys.argv[-1]).read_bytes()))
    except Refusal as refusal:
        report(refusal=refusal.args[0], culprit=refusal.args[1])
    except Exception as error:
        traceback.print_exc()
        report(error=f"it could not export the scene ({' '.join(str(error).split())[:300]})")
        sys.exit(1)
