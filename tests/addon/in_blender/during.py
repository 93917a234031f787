"""What the artist may do during a bake. The engine is a mock that delivers a frame when it is told to."""

import contextlib
import json
import sys
from pathlib import Path

import bpy
import numpy as np

sys.path.insert(0, str(Path(__file__).parent))
import rig


class Engine:
    def __init__(self, job, log):
        self.is_cancelled, self.folder = False, Path(job["folder"])
        log.parent.mkdir(parents=True, exist_ok=True)
        log.with_name("stopped.json").write_text(json.dumps({"quality": "draft"}))
        run = {"folder": job["folder"], "start": 1, "replaced": ["Old crate.001"], "to_scene": np.eye(3).tolist()}
        self.heard = {"live": run | {"colours": {"/acid": [0, 1, 0]}}, "made": 0}

    def listen(self):
        return not self.is_cancelled

    def cancel(self):
        self.is_cancelled = True


def job():
    return rig.module("baking").Job.current


def deliver():
    """Deliver a triangle whose height is its frame's number."""
    from pxr import Usd, UsdGeom

    engine = job().child
    engine.heard["made"] = number = engine.heard["made"] + 1
    stage = Usd.Stage.CreateInMemory()
    mesh = UsdGeom.Mesh.Define(stage, "/acid")
    mesh.CreatePointsAttr([(0, 0, 0), (1, 0, 0), (0, 0, number)])
    mesh.CreateFaceVertexCountsAttr([3])
    mesh.CreateFaceVertexIndicesAttr([0, 1, 2])
    stage.GetRootLayer().Export(str(engine.folder / f"shot.{number:04d}.usdc"))
    job().tick()


def frame_shown():
    job().tick()
    (item,) = [each for each in bpy.data.objects if "(baking)" in each.name]
    assert bpy.data.objects["Old crate.001"].hide_viewport
    return rig.points(item)[:, 2].max()


def set_up():
    rig.install()
    bpy.utils.expose_bundled_modules()
    rig.module("baking").Child = Engine
    rig.stage(24)
    return rig.crate()


def the_playhead_follows_until_the_artist_moves_it():
    set_up()
    scene = bpy.context.scene
    bpy.ops.vitriol.bake()
    for number in (1, 2, 3):
        deliver()
        assert scene.frame_current == frame_shown() == number
    scene.frame_set(2)
    assert frame_shown() == 2
    scene.frame_set(3)
    deliver()
    assert scene.frame_current == frame_shown() == 3
    scene.vitriol.follows = True
    assert frame_shown() == scene.frame_current == 4
    rig.choose(scene.objects["Floor"])
    bpy.ops.object.mode_set(mode="EDIT")
    deliver()
    assert scene.frame_current == 4, "it waits for an edit to end"
    bpy.ops.object.mode_set(mode="OBJECT")
    assert frame_shown() == 5
    bpy.ops.vitriol.cancel()
    assert job().tick() is None and scene.frame_current == 1


def undo_leaves_no_frames_behind_and_keeps_the_folder():
    def edit():
        bpy.data.objects["Sun"].location.x += 1
        bpy.context.view_layer.update()
        bpy.ops.ed.undo_push()

    def assert_clean():
        assert not bpy.data.objects["Old crate.001"].hide_viewport and rig.buttons("resume")
        assert names == [sorted(kind.keys()) for kind in (bpy.data.objects, bpy.data.meshes, bpy.data.materials)]

    set_up()
    names = [sorted(kind.keys()) for kind in (bpy.data.objects, bpy.data.meshes, bpy.data.materials)]
    for _ in range(3):
        edit()
    bpy.ops.vitriol.bake()
    folder = bpy.context.scene.vitriol.folder
    deliver()
    bpy.ops.ed.undo()
    deliver()
    assert bpy.data.objects["Sun"].location.x == 2 and bpy.context.scene.vitriol.folder == folder
    assert frame_shown() == 2, "the playhead still follows"
    for _ in range(3):
        edit()
    bpy.ops.vitriol.cancel()
    job().tick()
    for step in [bpy.ops.ed.undo] * 5 + [bpy.ops.ed.redo] * 5:
        assert_clean()
        step()
    assert_clean()
    assert bpy.data.objects["Sun"].location.x == 5


def a_bake_that_is_cut_short_leaves_the_scene_as_it_was():
    def begin():
        bpy.ops.vitriol.bake()
        deliver()
        deliver()
        return job().child

    def assert_over(engine):
        assert (
            engine.is_cancelled and baking.Job.current is None and not bpy.data.objects["Old crate.001"].hide_viewport
        )
        assert "acid (baking)" not in bpy.data.objects and "acid (baking)" not in bpy.data.meshes

    set_up()
    baking, file = rig.module("baking"), str(rig.FOLDER / "shot.blend")
    bpy.ops.wm.save_as_mainfile(filepath=file)
    engine = begin()
    bpy.ops.wm.open_mainfile(filepath=file)
    assert_over(engine)
    assert rig.buttons("resume"), "though the file was not saved after the bake began"

    engine = begin()
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.open_mainfile(filepath=file)
    assert_over(engine)

    engine = begin()
    engine.heard["made"] = "nonsense"
    with contextlib.suppress(TypeError):
        job().tick()
    assert_over(engine)
    assert "The extension failed" in bpy.context.scene.vitriol.error and rig.buttons("resume")

    engine = begin()
    bpy.ops.preferences.addon_disable(module=rig.EXTENSION)
    assert_over(engine)
    assert not bpy.app.timers.is_registered(baking._tick)


rig.main(vars())
