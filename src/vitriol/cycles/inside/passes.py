"""The renders that make one frame's layers. Each is denoised and written by the compositor, as a multi-layer EXR."""

from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np

from .trees import add_node, calculate

_SHARP = ("depth", "clean_depth")


@dataclass
class Cast:
    """A scene's objects by what the renders do with them.

    roles: that of each object which is drawn. A "free" one has no "rest", so it is in place only as a whole. An
        "original" is a damaged or free part as it was on the first frame.
    homes: the points of each free one then. resting: those that are still there.
    gaseous: volumes and their lights. faint: points and wet films that have no depth either.
    """

    roles: dict[Any, str] = field(default_factory=dict)
    gaseous: set[Any] = field(default_factory=set)
    faint: set[Any] = field(default_factory=set)
    homes: dict[Any, np.ndarray] = field(default_factory=dict)
    resting: set[Any] = field(default_factory=set)


def add_travel(material: Any) -> None:
    """Have a material write points' velocities in the world as the AOV "travel", and 1 as "points" where they are."""
    tree = material.node_tree
    stored = add_node(tree, "ShaderNodeAttribute", {}, attribute_name="vitriol_travel").outputs["Vector"]
    turned = add_node(tree, "ShaderNodeVectorTransform", {0: stored}, convert_from="OBJECT", convert_to="WORLD")
    add_node(tree, "ShaderNodeOutputAOV", {"Color": turned.outputs[0]}, aov_name="travel")
    is_point = add_node(tree, "ShaderNodePointInfo", {}).outputs["Radius"]
    add_node(tree, "ShaderNodeOutputAOV", {"Color": calculate(tree, "SIGN", is_point)}, aov_name="points")


def add_originals(scene: Any, cast: Cast) -> None:
    scene.frame_set(scene.frame_start)
    graph = bpy.context.evaluated_depsgraph_get()
    cast.homes = {item: _world_points(item) for item, role in cast.roles.items() if role == "free"}
    damaged = [item.evaluated_get(graph) for item, role in cast.roles.items() if role in ("damaged", "free")]
    made = [(item.name, bpy.data.meshes.new_from_object(item), item.matrix_world.copy()) for item in damaged]
    for name, mesh, place in made:
        original = bpy.data.objects.new(f"{name} original", mesh)
        original.matrix_world, original.lightgroup, original.cycles.use_motion_blur = place, "emission", False
        scene.collection.objects.link(original)
        cast.roles[original] = "original"


def find_resting(cast: Cast, metres: float) -> None:
    cast.resting = {
        item
        for item, home in cast.homes.items()
        if (now := _world_points(item)).shape == home.shape and (np.linalg.norm(now - home, axis=1) < metres).all()
    }


def _world_points(item: Any) -> np.ndarray:
    item = item.evaluated_get(bpy.context.evaluated_depsgraph_get())
    points, place = np.empty(3 * len(item.data.vertices), np.float32), np.array(item.matrix_world)
    item.data.vertices.foreach_get("co", points)
    return points.reshape(-1, 3) @ place[:3, :3].T + place[:3, 3]


def render(scene: Any, cast: Cast, job: dict, kind: str, number: int) -> None:
    """Render the current frame as one of the job's "renders".

    beauty: everything, or the effect with the set held out. set: the set, with the effect held out.
    clean: the set as the plate has it. depth, clean_depth: one sharp sample of all surfaces, or of that set's.
    """
    layer, is_sharp, is_clean = scene.view_layers[0], kind in _SHARP, kind.startswith("clean")
    hold_set, hold_effect = kind == "beauty" and job["set_as"] is not None, kind == "set"
    layer["vitriol_hold_set"], layer["vitriol_hold_effect"] = float(hold_set), float(hold_effect)
    layer["vitriol_hold_floor"] = float(hold_set or is_sharp)
    for item, role in cast.roles.items():
        absent = role in ("effect", "damaged", "free") if is_clean else role == "original"
        item.pass_index = role in ("original", "animated")
        item.hide_render = absent or (is_sharp and (item in cast.gaseous or item in cast.faint))
        is_set = role == "set" or item in cast.resting
        item.is_holdout = hold_set if is_set else hold_effect and role != "damaged" and item not in cast.gaseous
    layer.pass_alpha_threshold = 0.0 if is_sharp else 0.5
    scene.render.use_motion_blur = job["shutter"] > 0 and not is_sharp  # With it, Cycles gives no vectors.
    scene.render.film_transparent, scene.cycles.use_denoising = True, False
    scene.cycles.samples = 1 if is_sharp else job["samples"]
    layer.use_pass_z, layer.use_pass_vector, layer.use_pass_environment = is_sharp, kind == "depth", not is_sharp
    layer.use_pass_position, layer.use_pass_object_index = kind == "depth", kind == "clean_depth"
    layer.use_pass_normal = layer.use_pass_cryptomatte_object = kind == "beauty"
    layer.cycles.denoising_store_passes = job["denoise"] and not is_sharp
    _compose(scene, cast, job, kind).file_name = f"{number:04d}.{kind}"
    bpy.ops.render.render()


def _compose(scene: Any, cast: Cast, job: dict, kind: str) -> Any:
    """Make the compositor's nodes for a render, and return the one that writes its file."""
    if scene.compositing_node_group is not None:
        bpy.data.node_groups.remove(scene.compositing_node_group)
    tree = scene.compositing_node_group = bpy.data.node_groups.new("Vitriol", "CompositorNodeTree")
    passes = add_node(tree, "CompositorNodeRLayers", {}).outputs

    def combined(operation: str, first: Any, second: Any) -> Any:
        return add_node(tree, "ShaderNodeVectorMath", {0: first, 1: second}, operation=operation).outputs[0]

    def denoised(image: Any, is_main: bool = False, is_guided: bool = True) -> Any:
        """A light group only shares out the main image, so a rougher one does."""
        if not job["denoise"]:
            return image
        guides = {"Albedo": passes["Denoising Albedo"], "Normal": passes["Denoising Normal"]} if is_guided else {}
        effort = {"Prefilter": "Accurate", "Quality": "High"} if is_main else {"Prefilter": "Fast", "Quality": "Fast"}
        return add_node(tree, "CompositorNodeDenoise", {"Image": image, **guides, **effort}).outputs[0]

    if kind in _SHARP:
        names = ("Vector", "Position", "travel", "points") if kind == "depth" else ("Object Index",)
        images = {name.lower().removeprefix("object "): passes[name] for name in ("Depth", *names)}
    elif kind == "beauty":
        sky, is_whole = passes["Environment"], job["set_as"] is None
        lights = {name: passes[f"Combined_{name}"] for name in job["lights"] if name != "flame" or cast.gaseous}
        lights["sky"] = combined("SUBTRACT", lights["sky"], sky)
        lights |= {"backdrop": sky} if is_whole else {}
        images = {f"light_{name}": denoised(each) for name, each in lights.items()}
        images["colour"] = denoised(combined("ADD", passes["Image"], sky) if is_whole else passes["Image"], True)
        images |= {
            "alpha": passes["Alpha"],
            "smooth_alpha": denoised(passes["Alpha"], is_guided=False),
            "normal": passes["Normal"],
        }
        images |= {f"ranks_{n}": passes[f"CryptoObject{n:02d}"] for n in range(3)}
    else:
        glow = combined("ADD", passes["Combined_emission"], passes["Combined_flame"])
        lit = combined("SUBTRACT", combined("ADD", passes["Image"], passes["Environment"]), glow)
        images = {"lit": denoised(lit, True), "glow": denoised(glow, kind == "set")}
    output = add_node(tree, "CompositorNodeOutputFile", {}, directory=job["work"].replace("{", "{{").replace("}", "}}"))
    output.format.color_depth, output.format.exr_codec = "32", "NONE"
    for name, image in images.items():
        output.file_output_items.new("RGBA", name)
        tree.links.new(image, output.inputs[name])
    return output
