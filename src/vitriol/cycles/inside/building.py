"""Importing the stage with Blender's own reader, and adding what that leaves out."""

import math
from pathlib import Path
from typing import Any

import bpy

from .passes import Cast, add_travel
from .trees import Step, add_described, add_modifier, add_node, calculate, end_with, scaled, stored, storing
from .volumes import add_firelight, configure_volume

_CREASE = math.radians(45)  # As in the preview.


def build(job: dict) -> tuple[Cast, dict[str, str]]:
    """Make the scene. Return its cast, and the prim of each surface by its object's name."""
    folder, scene = Path(job["stage"]).parent, bpy.context.scene
    objects = import_stage(job["stage"])
    for path in (*job["prims"], *job["suns"], job["camera"]):
        if path not in objects:
            raise RuntimeError(f"its USD import left out {path}")
    scene.camera = objects[job["camera"]]
    fit_lens(scene.camera.data, job["lens"])
    for path, sun in job["suns"].items():  # The import makes them four times as bright and twice as wide.
        objects[path].data.energy, objects[path].data.angle = sun["strength"], sun["angle"]
    scene.world = bpy.data.worlds.new("sky")
    scene.world.node_tree.nodes.clear()
    add_described(scene.world.node_tree, job["world"], folder)
    if not any("image" in node["settings"] for node in job["world"]):  # The usual map takes a second of each render.
        scene.world.cycles.sampling_method, scene.world.cycles.sample_map_resolution = "MANUAL", 64
    for name in job["shaders"].keys() & bpy.data.materials.keys():
        bpy.data.materials[name].name = f"{name} (USD)"
    drawn = {path: item for path, item in objects.items() if item.type not in ("EMPTY", "CAMERA", "LIGHT")}
    cast = dress(drawn, {name: material_of(name, nodes, folder) for name, nodes in job["shaders"].items()}, job)
    for item in cast.roles:
        item.lightgroup = "flame" if item in cast.gaseous else "emission"
    clouds = [item for item in cast.roles if item.type == "POINTCLOUD"]
    for material in {each for item in clouds for each in item.data.materials if each is not None}:
        add_travel(material)
    for name in ("travel", "points"):
        scene.view_layers[0].aovs.add().name = name
    scene.world.lightgroup = "sky"
    for path in job["lamps"].keys() & objects.keys():
        objects[path].lightgroup = job["lamps"][path]
    for name in job["lights"]:
        scene.view_layers[0].lightgroups.add(name=name)
    instancers = {item for path, item in drawn.items() if item.type == "POINTCLOUD" and path not in job["prims"]}
    return cast, {item.name: path for path, item in drawn.items() if item.type != "VOLUME" and item not in instancers}


def dress(drawn: dict[str, Any], materials: dict[str, Any], job: dict) -> Cast:
    """Give the objects of some prims their materials and geometry nodes, and flames their lights."""
    cast, firelight = Cast(), material_of("firelight", job["firelight"], Path(job["stage"]).parent)
    for path, item in drawn.items():
        if (prim := job["prims"].get(path)) is not None:
            configure_object(item, prim, materials.get(prim["shader"]), job, cast)
        if item.type == "POINTCLOUD":
            keep_from_emptying(item)
        if prim is None or not prim["hidden"]:
            cast.roles[item] = prim["role"] if prim else "effect"
        if item.type == "VOLUME" and item in cast.roles:
            grids = prim["glows"] if prim and prim["light"] else ()
            lights = [add_firelight(item, grid, prim, firelight) for grid in grids]
            cast.roles |= dict.fromkeys([item, *lights], "effect")
            cast.gaseous |= {item, *lights}
    return cast


def fit_lens(camera: Any, keys: list[tuple[int, dict]]) -> None:
    """Give a camera the preview's view from top to bottom, whatever the shapes of its gate and of the picture."""
    camera.animation_data_clear()
    camera.sensor_fit = "VERTICAL"
    for frame, settings in keys:
        for name, value in settings.items():
            setattr(camera, name, value)
            if any(other[name] != value for _, other in keys):
                camera.keyframe_insert(name, frame=frame)


def import_stage(stage: str, **options: Any) -> dict[str, Any]:
    """Import a stage, and return the object of each prim."""
    objects = {}

    class Hook(bpy.types.USDHook):
        bl_idname = bl_label = "vitriol"

        @staticmethod
        def on_import(context: Any) -> bool:
            for path, blocks in context.get_prim_map().items():
                objects.update({str(path): block for block in blocks if isinstance(block, bpy.types.Object)})
            return True

    bpy.utils.expose_bundled_modules()
    bpy.utils.register_class(Hook)
    try:
        bpy.ops.wm.usd_import(
            filepath=stage, import_visible_only=False, import_textures_mode="IMPORT_NONE", create_world_material=False,
            merge_parent_xform=False, relative_path=False, **options,
        )  # fmt: skip
    finally:
        bpy.utils.unregister_class(Hook)
    return objects


def material_of(name: str, nodes: list[dict], folder: Path) -> Any:
    material = bpy.data.materials.new(name)
    material.node_tree.nodes.clear()
    add_described(material.node_tree, nodes, folder)
    material.displacement_method, material.cycles.volume_interpolation = "DISPLACEMENT", "CUBIC"
    return material


def configure_object(item: Any, prim: dict, material: Any, job: dict, cast: Cast) -> None:
    if prim["hidden"]:
        item.hide_render = item.hide_viewport = True
    if material is not None:
        item.data.materials.clear()
        item.data.materials.append(material)
    if item.type == "VOLUME":
        configure_volume(item, prim, Path(job["stage"]).parent)
        return
    # Without velocities, Cycles would pair the points of frames that have nothing in common.
    item.cycles.use_deform_motion = prim["has_velocities"]
    steps: list[Step] = []
    tree, geometry = add_modifier(item)
    if material is not None:
        steps.append(("GeometryNodeSetMaterial", {"Material": material}))
    for old, new, width in prim["copies"]:
        steps.append(storing(new, stored(tree, old, "FLOAT" if width == 1 else "FLOAT_VECTOR")))
    if item.type == "MESH":
        steps += smoothing_steps(tree)
    if item.type == "POINTCLOUD" and prim["has_velocities"]:
        steps.append(storing("vitriol_travel", stored(tree, "velocity")))
    if prim["is_faint"]:
        cast.faint.add(item)
    if prim["streak"] is not None and job["shutter"]:
        gain = prim["streak"] / job["time_scale"] * job["fps"] / job["shutter"]  # Points have a shutter of their own.
        steps.append(storing("velocity", scaled(tree, stored(tree, "velocity"), gain)))
    end_with(tree, geometry, steps)


def smoothing_steps(tree: Any) -> list[Step]:
    """Keep creases sharp, on the frames on which a mesh has no normals of its own."""
    own = add_node(tree, "GeometryNodeInputNamedAttribute", {"Name": "custom_normal"}, data_type="FLOAT_VECTOR")
    plain = calculate(tree, "SUBTRACT", 1.0, own.outputs["Exists"])
    gentle = calculate(tree, "LESS_THAN", add_node(tree, "GeometryNodeInputMeshEdgeAngle", {}).outputs[0], _CREASE)
    return [
        ("GeometryNodeSetShadeSmooth", {"Selection": plain}),
        ("GeometryNodeSetShadeSmooth", {"Selection": plain, "Shade Smooth": gentle, "domain": "EDGE"}),
    ]


def keep_from_emptying(item: Any) -> None:
    """A point cloud with no points crashes Cycles, so it then gets one that is too small to see."""
    tree, geometry = add_modifier(item)
    count = add_node(tree, "GeometryNodeAttributeDomainSize", {0: geometry}, component="POINTCLOUD").outputs[0]
    speck = add_node(tree, "GeometryNodePoints", {"Count": calculate(tree, "LESS_THAN", count, 1.0), "Radius": 1e-9})
    both = add_node(tree, "GeometryNodeJoinGeometry", {0: speck.outputs[0]})
    tree.links.new(geometry, both.inputs[0])
    end_with(tree, both.outputs[0], [])
