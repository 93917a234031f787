"""Exporting a copy of the artist's file, which is changed freely.

Blender's exporter gives each object as it is rendered, and the rest is added after: keys and objects in tags,
visibility, the unit and the camera.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from . import changes
from .blocks import PREFIX, is_keyed, tags_of
from .preparing import SHOWS, evaluated_objects, prepare

bpy.utils.expose_bundled_modules()
from pxr import Gf, Sdf, Usd, UsdGeom, UsdLux, UsdShade  # noqa: E402

_OBJECT, _DATA = "userProperties:blender:object_name", "userProperties:blender:data_name"


class Refusal(Exception):
    """A message, and the name of the object at fault."""


def export(job: dict[str, Any]) -> dict[str, Any]:
    """Write a job's "stage". Return its "prims" and "warnings", or else a "refusal" and its "culprit"."""
    changes.register()
    bpy.ops.wm.open_mainfile(filepath=job["copy"], load_ui=False, use_scripts=job["is_trusted"])
    scene, exported = bpy.data.scenes[job["scene"]], Path(job["stage"]).with_name("exported.usdc")
    warnings = list(_camera_warnings(scene))
    with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[job["view_layer"]]):
        unseen = prepare(scene, job["home"])
        _write(scene, str(exported))
        layer = Sdf.Layer.CreateAnonymous()
        _copy_sorted(Sdf.Layer.OpenAsAnonymous(str(exported)), Sdf.Path.absoluteRootPath, layer)
        exported.unlink()
        try:
            prims = _complete(scene, Usd.Stage.Open(layer), unseen)
        except Refusal as refusal:
            return {"refusal": refusal.args[0], "culprit": refusal.args[1]}
    if earlier := sorted(exported.parent.glob("scene-*.usdc"), key=lambda file: file.stat().st_mtime_ns):
        _keep_uvs(layer, Sdf.Layer.OpenAsAnonymous(str(earlier[-1])))
    layer.Export(job["stage"])
    given = {prim["source"] for prim in prims.values()}
    missed = [item.name for item in scene.objects if tags_of(item) and item.name not in given]
    warnings += [f'"{name}" is left out, since it is not in the scene\'s renders.' for name in missed]
    return {"prims": prims, "warnings": warnings}


def _camera_warnings(scene: Any) -> Iterator[str]:
    if scene.camera and any(marker.camera not in (None, scene.camera) for marker in scene.timeline_markers):
        yield f'Smoke and flames are kept only in view of "{scene.camera.name}". For the other cameras, set a Limit.'
    scene.timeline_markers.clear()


def _write(scene: Any, file: str) -> None:
    """Run the exporter, with a frame to spare at each end for time zero and for velocities."""
    first, last = scene.frame_start, scene.frame_end
    scene.frame_start, scene.frame_end, scene.frame_step = max(first - 1, 0), last + 1, 1
    scene.frame_set(scene.frame_start)
    bpy.ops.wm.usd_export(
        filepath=file, export_animation=True, export_armatures=False, export_shapekeys=False, rename_uvmaps=False,
        export_subdivision="TESSELLATE", xform_op_mode="MAT", export_volumes=False, overwrite_textures=True,
    )  # fmt: skip
    scene.frame_start, scene.frame_end = first, last


def _copy_sorted(given: Any, path: Any, layer: Any) -> None:
    """Copy a prim to a layer. The exporter's order differs from run to run, and would change the keys of passes."""
    Sdf.CopySpec(given, path, layer, path)
    layer.GetPrimAtPath(path).nameChildren.clear()
    for name in sorted(given.GetPrimAtPath(path).nameChildren.keys()):
        _copy_sorted(given, path.AppendChild(name), layer)


def _keep_uvs(layer: Any, earlier: Any) -> None:
    """Keep an earlier export's UVs where only rounding differs, as Bevel's does from run to run."""
    stage, before = Usd.Stage.Open(layer), Usd.Stage.Open(earlier)
    for new in (each for prim in stage.Traverse() for each in prim.GetAuthoredAttributes()):
        if new.GetTypeName() == Sdf.ValueTypeNames.TexCoord2fArray and (
            old := before.GetAttributeAtPath(new.GetPath())
        ):
            for time in new.GetTimeSamples() or [Usd.TimeCode.Default()]:
                values, kept = np.array(new.Get(time)), np.array(old.Get(time))
                if values.ndim and values.shape == kept.shape and np.allclose(values, kept, 1e-6, 1e-6):
                    new.Set(old.Get(time), time)


def _complete(scene: Any, stage: Any, unseen: set[str]) -> dict[str, Any]:
    """Give the exported stage what it lacks, and return what `Export.prims` has. `unseen` objects become invisible."""
    prims, transforms, shapes, tags = {}, dict[str, list[Any]](), dict[str, list[Any]](), tags_of(scene)
    for prim, item, source, owner in list(_objects_in(stage)):
        path = str(prim.GetPath())
        prims[path] = {"source": source.name, "owner": owner, "is_drawn": _is_drawn(prim, source)}
        if not prim.HasAttribute(_OBJECT):
            shapes.setdefault(source.name, []).append(prim)
        elif item == source:
            transforms.setdefault(source.name, []).append(prim)
        if prim.IsA(UsdGeom.Mesh):
            shown = item.evaluated_get(bpy.context.evaluated_depsgraph_get())
            prims[path] |= _materials(prim, shown, source) | {"renamed": _renamed(prim, shown)}
        elif prim.IsA(UsdGeom.Camera) and item == scene.camera and item.data.type == "PERSP":
            tags[f"{PREFIX}camera"] = path
            _widen_gate(UsdGeom.Camera(prim))
    if not any(name.endswith(("effect", "dynamic")) for prim in stage.Traverse() for name in prim.GetPropertyNames()):
        raise Refusal("Nothing in the scene has an effect. Add a source, or give an object one.", None)
    for prim in (prim for name in unseen for prim in shapes.get(name, ()) if prim.IsA(UsdGeom.Mesh)):
        UsdGeom.Imageable(prim).CreateVisibilityAttr("invisible")
    _add_objects(transforms)
    _add_keys(scene, transforms, shapes)
    layer, units = stage.GetRootLayer(), scene.unit_settings
    UsdGeom.SetStageMetersPerUnit(stage, 1.0 if units.system == "NONE" else units.scale_length)
    layer.startTimeCode, layer.endTimeCode, layer.customLayerData = scene.frame_start, scene.frame_end, tags
    layer.timeCodesPerSecond = layer.framesPerSecond = scene.render.fps / scene.render.fps_base
    return prims


def _objects_in(stage: Any) -> Iterator[tuple[Any, Any, Any, str]]:
    """Yield each prim of an object, with that object, the artist's own that it shows, and the name of its owner."""
    instanced = {(by.name, item.name) for item, by in evaluated_objects() if by}
    objects, in_scene = dict(bpy.data.objects), set(bpy.context.scene.objects.keys())
    found: dict[Any, tuple[Any, Any, str, bool]] = {}
    for prim in stage.Traverse():
        item, source, owner, is_instanced = found.get(prim.GetPath().GetParentPath(), (None, None, "", False))
        if prim.HasAttribute(_OBJECT):
            item = objects[prim.GetAttribute(_OBJECT).Get()]
            source = objects[item.get(SHOWS, item.name)]
            is_instanced = is_instanced or (owner, item.name) in instanced or item.name not in in_scene
            owner = owner if is_instanced and owner else source.name
        found[prim.GetPath()] = item, source, owner, is_instanced and source.name != owner
        if item and not prim.IsA(UsdGeom.Subset):
            yield prim, item, source, owner


def _is_drawn(prim: Any, source: Any) -> bool:
    """A render shows nothing of a bare Bézier curve, and would show an imported one as a hair."""
    is_shape = prim.IsA(UsdGeom.Mesh) or (prim.IsA(UsdGeom.Gprim) and source.type != "CURVE")
    return bool(is_shape or prim.HasAPI(UsdLux.LightAPI))


def _materials(prim: Any, shown: Any, source: Any) -> dict[str, Any]:
    """Return a mesh's "materials", as its evaluated object has them, and whether they are its source's "own" slots."""

    def names_of(item: Any) -> list[str]:
        return [slot.material.name if slot.material else "" for slot in item.material_slots] or [""]

    bound = (UsdShade.MaterialBindingAPI(each).GetDirectBinding().GetMaterial() for each in (prim, *prim.GetChildren()))
    paths = {each.GetPrim().GetAttribute(_DATA).Get(): str(each.GetPath()) for each in bound if each}
    materials = [{"name": name, "path": paths.get(name)} for name in names_of(shown)]
    return {"materials": materials, "is_own": names_of(shown) == names_of(source)}


def _renamed(prim: Any, shown: Any) -> list[list[str]]:
    """Return USD's name, Blender's name, the type and the domain of each attribute with a name like "UVMap.001"."""
    attributes = getattr(shown.data, "attributes", ())
    named = ((re.sub(r"\W|^(?=\d)", "_", each.name), each) for each in attributes)
    return [
        [label, each.name, each.data_type, each.domain]
        for label, each in named
        if label != each.name and prim.HasAttribute(f"primvars:{label}")
    ]


def _add_objects(transforms: dict[str, list[Any]]) -> None:
    """Write the tags that name objects, on the prims that each object has by its name."""
    for name, prims in transforms.items():
        for key, value in tags_of(bpy.data.objects[name]).items():
            if isinstance(value, bpy.types.Object):
                if value.name not in transforms:
                    fault = f'"{name}" ({key.removeprefix(PREFIX)}) names "{value.name}"'
                    raise Refusal(f"{fault}, which is not in the scene's renders. Choose another object.", name)
                for prim in prims:
                    prim.CreateRelationship(key).SetTargets([_nearest(prim.GetPath(), transforms[value.name])])


def _add_keys(scene: Any, transforms: dict[str, list[Any]], shapes: dict[str, list[Any]]) -> None:
    """Sample the tags and the visibility that are animated."""
    items = [bpy.data.objects[name] for name in transforms]
    keyed = [(item, key) for item in items for key in tags_of(item) if is_keyed(item, f'["{key}"]')]
    blinking = [item for item in items if is_keyed(item, "hide_render")]
    for frame in range(scene.frame_start - 1, scene.frame_end + 1) if keyed or blinking else ():
        scene.frame_set(frame)
        graph = bpy.context.evaluated_depsgraph_get()
        for item, key in keyed:
            value = item.evaluated_get(graph)[key]
            for prim in transforms[item.name]:
                if (tag := prim.GetAttribute(key)) and not isinstance(value, str):
                    tag.Set(value if isinstance(value, int | float) else Gf.Vec3d(*value), frame)
        for item in blinking:
            for prim in filter(UsdGeom.Mesh, shapes.get(item.name, ())):
                visibility = "invisible" if item.evaluated_get(graph).hide_render else "inherited"
                UsdGeom.Imageable(prim).CreateVisibilityAttr().Set(visibility, frame)


def _nearest(own: Any, prims: list[Any]) -> Any:
    """Return the path of one of an object's prims. Within an instance, that is the same instance's."""
    return max((each.GetPath() for each in prims), key=lambda path: path.GetCommonPrefix(own).pathElementCount)


def _widen_gate(camera: Any) -> None:
    """Make a gate 16:9, as the engine's pictures are, round all that it showed. Gases are cut off only outside it."""
    width, height = camera.GetHorizontalApertureAttr(), camera.GetVerticalApertureAttr()
    times = {*width.GetTimeSamples(), *height.GetTimeSamples()} or {0.0}
    for time, wide in [(time, max(width.Get(time), height.Get(time) * 16 / 9)) for time in times]:
        width.Set(wide, time)
        height.Set(wide * 9 / 16, time)
