"""A user's scene with an effect, through a real Blender. Set VITRIOL_BLENDER if it is not found."""

import subprocess

import numpy as np
import pytest
from layering import add_box, bitten, box_quads, deliver, new_stage, paint
from pxr import UsdGeom

import vitriol as vt
from vitriol.formats.exr import read_panorama
from vitriol.shot.progress import Silence

pytestmark = pytest.mark.validate
PIXELS = 48
# As a lighter would: the importer's defaults, and a camera that looks down on the box under a white sky.
SCRIPT = f"""
import sys, bpy
bpy.ops.wm.read_factory_settings(use_empty=True)
bpy.ops.wm.usd_import(filepath=sys.argv[-2])
scene = bpy.context.scene
scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
scene.camera.data.type, scene.camera.data.ortho_scale, scene.camera.location = "ORTHO", 1, (0, 0, 0.9)
scene.collection.objects.link(scene.camera)
scene.world = bpy.data.worlds.new("sky")
scene.world.node_tree.nodes["Background"].inputs[0].default_value = 1, 1, 1, 1
scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 16, False
scene.render.resolution_x = scene.render.resolution_y = {PIXELS}
scene.render.image_settings.file_format = "OPEN_EXR"
for frame in (1, 2):
    scene.frame_set(frame)
    scene.render.filepath = f"{{sys.argv[-1]}}/{{frame}}.exr"
    bpy.ops.render.render(write_still=True)
"""


@pytest.fixture(scope="module")
def out(blender, tmp_path_factory):
    """A run that bites the top of a red box, whose +X side is a blue subset."""
    folder, (points, quads) = tmp_path_factory.mktemp("scene"), box_quads(10)
    stage = new_stage(folder / "set.usda")
    paint(mesh := add_box(stage, "/World/crate", 10), "red", (0.8, 0.05, 0.05))
    faces = np.flatnonzero(points[quads].mean(1)[:, 0] > 0).tolist()
    half = UsdGeom.Subset.CreateGeomSubset(mesh, "half", "face", faces, "materialBind", "nonOverlapping")
    paint(half, "blue", (0.05, 0.05, 0.8))
    stage.Save()
    camera = vt.Camera((0, 5.5, 0), (0, 0.5, 0), np.degrees(2 * np.arctan(0.1)), (0, 0, -1))
    shot = bitten(folder / "set.usda", (0, 0.5, 0), camera=camera, lights=[], sky=vt.Sky((1, 1, 1), (1, 1, 1)))
    deliver(shot, folder / "out")
    return folder / "out"


def colours(file):
    """Return the mean colour near the picture's left edge, in its middle and near its right edge."""
    band = read_panorama(file)[PIXELS // 2 - 2 : PIXELS // 2 + 2, :, :3]
    return [band[:, middle - 2 : middle + 2].mean((0, 1)) for middle in (4, PIXELS // 2, PIXELS - 4)]


def assert_the_users_materials_show(left, right):
    assert left[0] > 0.6 and left[2] < 0.2 and right[2] > 0.6 and right[0] < 0.2


def test_blenders_own_importer_shows_the_users_materials_and_the_scorch(blender, out, tmp_path):
    (script := tmp_path / "render.py").write_text(SCRIPT)
    *start, _ = blender.command()
    subprocess.run([*start[:-1], script, "--", out / "scene.usda", tmp_path], check=True, capture_output=True)
    for frame in (1, 2):
        left, middle, right = colours(tmp_path / f"{frame}.exr")
        assert_the_users_materials_show(left, right)
        assert middle.max() > 0.3 if frame == 1 else middle.max() < 0.1


def test_vitriol_render_shows_them_too(out):
    settings = {"size": (PIXELS, PIXELS), "samples": 16, "denoise": False, "progress": Silence()}
    left, middle, right = colours(vt.render_run(out, "cycles", frames=[2], **settings).exrs[0])
    assert_the_users_materials_show(left, right)
    assert middle.max() < 0.1
