"""What the scripts beside this share. Each runs as `SCRIPT -- FUNCTION FOLDER`, with the zip beside FOLDER."""

import contextlib
import math
import sys
import time
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector

FOLDER = Path(sys.argv[-1])
EXTENSION = "bl_ext.user_default.vitriol"
RED, BLUE = (0.8, 0.04, 0.04), (0.04, 0.04, 0.8)


def main(names):
    bpy.ops.wm.read_factory_settings(use_empty=True)
    names[sys.argv[-2]]()
    print("PASSED")


def install():
    zipped = str(FOLDER.parent / "vitriol.zip")
    bpy.ops.extensions.package_install_files(filepath=zipped, repo="user_default", enable_on_install=True)
    assert EXTENSION in bpy.context.preferences.addons


def module(name):
    return sys.modules[f"{EXTENSION}.addon.inside.{name}"]


def material(name, colour):
    made = bpy.data.materials.new(name)
    made.node_tree.nodes["Principled BSDF"].inputs["Base Color"].default_value = *colour, 1
    return made


def added(name, data=None, place=(0, 0, 0)):
    item = bpy.data.objects.new(name, data)
    item.location = place
    bpy.context.scene.collection.objects.link(item)
    return item


def box(name, sides, place):
    bpy.ops.mesh.primitive_cube_add(size=1, location=place)
    item = bpy.context.object
    item.name, item.scale = name, sides
    return item


def choose(item):
    bpy.context.view_layer.update()
    for each in bpy.context.view_layer.objects:
        each.select_set(each == item)
    bpy.context.view_layer.objects.active = item


def stage(frames, first=1, unit=1.0, eye=(2.0, -2.6, 1.6), target=(0, 0, 0.45)):
    """Give the scene a floor, a camera, a sun and a sky. Return how many of its units make a metre."""
    scene, metre = bpy.context.scene, 1 / unit
    scene.unit_settings.scale_length, scene.frame_start, scene.frame_end = unit, first, first + frames - 1
    scene.frame_set(first)
    bpy.ops.mesh.primitive_plane_add(size=30 * metre)
    bpy.context.object.name = "Floor"
    bpy.context.object.data.materials.append(material("floor", (0.18, 0.18, 0.18)))
    scene.camera = added("Camera", bpy.data.cameras.new("Camera"), Vector(eye) * metre)
    scene.camera.rotation_euler = (Vector(target) - Vector(eye)).to_track_quat("-Z", "Y").to_euler()
    scene.camera.data.clip_end = 100 * metre
    sun = added("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.data.energy, sun.rotation_euler = 2.5, (math.radians(50), 0, math.radians(15))
    scene.world = bpy.data.worlds.new("sky")
    scene.world.node_tree.nodes["Background"].inputs[0].default_value = 0.15, 0.17, 0.2, 1
    scene.render.engine = "CYCLES"
    return metre


def crate(metre=1.0):
    """Add a bevelled wooden crate, which is red with a blue top."""
    item = box("Old crate.001", (0.8 * metre,) * 3, (0, 0, 0.4 * metre))
    item.data.materials.append(material("red paint", RED))
    item.data.materials.append(material("blue paint", BLUE))
    max(item.data.polygons, key=lambda face: face.normal.z).material_index = 1
    item.modifiers.new("Bevel", "BEVEL").width = 0.03
    item.vitriol_tags.object_substance = "wood"
    return item


def source(effect, target):
    choose(target)
    bpy.ops.vitriol.add_source(effect=effect)
    return bpy.context.object


def stand_in(item):
    return next(each for each in bpy.context.scene.objects if each.vitriol_original == item and each.type == "MESH")


def points(item, frame=None):
    """Return an object's evaluated points in the world."""
    if frame is not None:
        bpy.context.scene.frame_set(frame)
    shown = item.evaluated_get(bpy.context.evaluated_depsgraph_get())
    places = np.array([point.co for point in shown.data.vertices]).reshape(-1, 3)
    return places @ np.array(shown.matrix_world)[:3, :3].T + np.array(shown.matrix_world)[:3, 3]


def rendered(frame, size=(96, 64), samples=4, name=None):
    """Return a frame's linear pixels, top row first, and leave it as a PNG too."""
    scene, name = bpy.context.scene, name or str(frame)
    (scene.render.resolution_x, scene.render.resolution_y), scene.cycles.samples = size, samples
    scene.cycles.use_denoising = samples > 4
    scene.frame_set(frame)
    bpy.ops.render.render()
    for kind, suffix in (("PNG", "png"), ("OPEN_EXR", "exr")):
        scene.render.image_settings.file_format = kind
        bpy.data.images["Render Result"].save_render(str(FOLDER / f"{name}.{suffix}"))
    image = bpy.data.images.load(str(FOLDER / f"{name}.exr"))
    pixels = np.array(image.pixels).reshape(size[1], size[0], 4)[::-1, :, :3]
    bpy.data.images.remove(image)
    return pixels


def share(pixels, channel):
    """Return the share of some pixels in which one channel is far the largest."""
    return (pixels[..., channel] > 2 * np.delete(pixels, channel, -1).max(-1) + 0.01).mean()


def snapshot():
    """Return all the file's data-blocks, and every plain setting of the scene and its objects."""
    scene, found = bpy.context.scene, {}
    for kind in bpy.data.bl_rna.properties:
        if kind.type == "COLLECTION" and kind.identifier != "all_ids":
            found[kind.identifier] = sorted((block.name, block.users) for block in getattr(bpy.data, kind.identifier))
    for label, owner in (("", scene), ("render", scene.render), ("cycles", scene.cycles), *scene.objects.items()):
        for each in owner.bl_rna.properties:
            if each.type in ("BOOLEAN", "INT", "FLOAT", "STRING", "ENUM") and not each.is_readonly:
                found[label, each.identifier] = np.array(getattr(owner, each.identifier)).tolist()
    found["children"] = [each.name for each in scene.collection.children_recursive]
    return found


def differences(before, after):
    return {key: (before.get(key), after.get(key)) for key in {*before, *after} if before.get(key) != after.get(key)}


def refusal(operator, **properties):
    """Return the error that an operator must raise."""
    try:
        operator(**properties)
    except RuntimeError as error:
        return str(error)
    raise AssertionError("It was not refused.")


@contextlib.contextmanager
def engine_held_at(frame):
    """Have a bake that begins within wait to be cancelled once it has delivered a frame, however slow the test is."""
    preferences = bpy.context.preferences.addons[EXTENSION].preferences
    python, script, held = preferences.python, Path(__file__).with_name("held.py"), FOLDER / "held"
    held.write_text(f'#!/bin/sh\nexec "{python}" -P "{script}" {frame} "$@"\n')
    held.chmod(0o755)
    preferences.python = str(held)
    yield
    preferences.python = python


def tick_until(is_over):
    """Do what Blender's timer would."""
    job = module("baking").Job.current
    while not is_over() and job.tick() is not None:
        time.sleep(0.02)


class Layout:
    """Stands for a UILayout, which needs a window. It checks each call against Blender's own description of it.

    drawn: each call, as its name and its arguments by theirs.
    """

    def __init__(self, drawn):
        vars(self)["drawn"] = drawn

    def __setattr__(self, name, value):
        assert not bpy.types.UILayout.bl_rna.properties[name].is_readonly

    def __getattr__(self, name):
        inputs = [each for each in bpy.types.UILayout.bl_rna.functions[name].parameters if not each.is_output]

        def call(*arguments, **named):
            given = dict(zip((each.identifier for each in inputs), arguments, strict=False)) | named
            assert given.keys() <= {each.identifier for each in inputs}, (name, given)
            for each in inputs:
                assert each.identifier in given or not each.is_required, (name, each.identifier)
                if each.type == "ENUM" and each.identifier in given:
                    assert given[each.identifier] in each.enum_items, given
            if "data" in given:
                given["data"].path_resolve(given["property"])
            self.drawn.append((name, given))
            if "operator" in given:
                return Button(given)
            return (Layout(self.drawn), Layout(self.drawn)) if name == "panel" else Layout(self.drawn)

        return call


class Button:
    def __init__(self, given):
        group, name = given["operator"].split(".")
        vars(self).update(given=given, known=getattr(getattr(bpy.ops, group), name).get_rna_type().properties)

    def __setattr__(self, name, value):
        assert name in self.known
        self.given.setdefault("with", {})[name] = value


def drawn():
    """Run the drawing code of each panel that would show, and return its calls."""
    calls = []
    for panel in module("panels").CLASSES:
        if not hasattr(panel, "poll") or panel.poll(bpy.context):
            panel.draw(type("Drawing", (), {"layout": Layout(calls)}), bpy.context)
    return calls


def text_shown():
    return " ".join(given.get("text", "") for _, given in drawn())


def buttons(operator):
    return [given for _, given in drawn() if given.get("operator") == f"vitriol.{operator}"]
