import json
import shutil
import sys
from pathlib import Path

import bpy
import numpy as np

sys.path.insert(0, str(Path(__file__).parent))
import rig

BLEND = rig.FOLDER / "here" / "my shot.blend"


def save():
    BLEND.parent.mkdir(exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(BLEND))


def acid_on_a_crate(frames, first=1, unit=1.0):
    rig.install()
    crate = rig.crate(rig.stage(frames, first, unit))
    jet = rig.source("acid", crate)
    jet["vitriol:bite"], jet["vitriol:steam"], jet["vitriol:fire"], jet["vitriol:whitewater"] = 2.0, 0.0, 0.0, 0.0
    bpy.context.scene["vitriol:voxel_size"] = 0.04
    return crate, jet


def report():
    return json.loads((rig.module("folders").folder_of(bpy.context.scene) / "report.json").read_text())


def a_bake_lies_in_the_scene_and_can_be_taken_out_exactly():
    crate, jet = acid_on_a_crate(16, first=1001, unit=0.01)
    scene = bpy.context.scene
    scene.render.fps, scene.render.fps_base = 24, 1.001
    clean, whole = rig.rendered(1016, name="clean"), rig.points(crate, 1001)
    save()
    before = rig.snapshot()
    assert bpy.ops.vitriol.bake(wait=True) == {"FINISHED"} and bpy.context.object == jet
    shown = rig.stand_in(crate)
    assert crate.hide_render and np.allclose(rig.points(shown, 1001), whole, atol=1e-3)
    assert len(rig.points(shown, 1016)) > 4 * len(whole)
    assert np.abs(rig.points(scene.objects["acid"], 1002) - jet.location).max() < 60, "the acid leaves the empty"
    rig.choose(shown)
    assert crate.name in rig.text_shown(), "its tags are reached through its stand-in"

    scene.objects["acid"].hide_render = scene.objects["wet"].hide_render = True
    assert np.abs(rig.rendered(1001) - clean).mean() < 0.002, "it looks as the original did"
    burnt = rig.rendered(1016)
    for channel in (0, 2):
        assert 0.4 * rig.share(clean, channel) < rig.share(burnt, channel) <= rig.share(clean, channel) + 0.002
    assert (burnt.max(-1) < 0.3 * clean.max(-1)).mean() > 0.002, "it is scorched"

    scene.frame_set(1001)
    rig.choose(jet)
    bpy.ops.vitriol.restore()
    assert not rig.differences(before, rig.snapshot()), rig.differences(before, rig.snapshot())


def takes_switch_and_keep_the_artists_edits_and_passes():
    crate, jet = acid_on_a_crate(10)
    scene = bpy.context.scene
    bpy.ops.vitriol.bake(wait=True)  # The file has no place yet.
    first = rig.points(scene.objects["acid"], 6)
    save()
    assert scene.vitriol.folder == "//my shot_vitriol"
    bpy.ops.vitriol.bake(wait=True)
    take = scene.vitriol.take
    crate.data.uv_layers[0].data[0].uv.x += 1e-7
    bpy.ops.vitriol.bake(wait=True)
    assert scene.vitriol.take == take, "the same scene, but for rounding, is the same take"

    own = rig.added("mine")
    scene.collection.objects.unlink(own)
    scene.objects["acid"].users_collection[0].objects.link(own)
    look = scene.objects["acid"].active_material
    next(node for node in look.node_tree.nodes if node.type == "BSDF_GLASS").inputs["IOR"].default_value = 1.7
    copy = rig.stand_in(crate).active_material
    copy.name, copy.node_tree.nodes["Principled BSDF"].distribution = "repainted", "GGX"
    jet["vitriol:drying"] = 3.0
    scene.frame_set(5)
    bpy.ops.vitriol.bake(wait=True)
    assert copy.use_fake_user and scene.vitriol.warnings.count("has your edits") == 1
    assert scene.vitriol.take == take + 1 and report()["passes"]["spit"]["cached"]
    assert scene.objects["acid"].active_material == look and "mine" in scene.objects

    jet["vitriol:radius"] = 0.12
    bpy.ops.vitriol.bake(wait=True)
    assert len(rig.points(scene.objects["acid"], 6)) > len(first)
    assert {each["with"]["take"] for each in rig.buttons("show_take")} >= {take, take + 1, take + 2}
    bpy.ops.vitriol.show_take(take=take, wait=True)
    assert scene.vitriol.take == take and np.array_equal(rig.points(scene.objects["acid"], 6), first)
    assert len([each for each in scene.objects if each.vitriol_original == crate]) == 1

    bpy.ops.vitriol.approve(wait=True)
    bpy.ops.vitriol.prune(wait=True)
    assert [each["with"]["take"] for each in rig.buttons("show_take")] == [take]
    assert len(list(BLEND.parent.glob("*/blender/scenes/*.usdc"))) == 1
    bpy.ops.vitriol.restore()
    assert look.use_fake_user and not [each for each in bpy.data.materials if "Vitriol" in each.name and each != look]


def shown_points():
    return np.concatenate([rig.points(bpy.data.objects[name], 14) for name in ("acid", "Old crate.001 (Vitriol)")])


def a_bake_to_move():
    _, jet = acid_on_a_crate(14)
    jet["vitriol:steam"] = 1.0
    bpy.ops.vitriol.bake(wait=True)
    save()
    np.save(rig.FOLDER / "here.npy", rig.rendered(14, (48, 32)))
    np.save(rig.FOLDER / "points.npy", shown_points())
    shutil.move(BLEND.parent, rig.FOLDER / "there")


def it_renders_the_same_elsewhere_with_no_extension():
    assert rig.EXTENSION not in bpy.context.preferences.addons
    bpy.ops.wm.open_mainfile(filepath=str(rig.FOLDER / "there" / BLEND.name))
    there = rig.rendered(14, (48, 32))
    assert np.array_equal(shown_points(), np.load(rig.FOLDER / "points.npy"))
    # Cycles's noise here differs from run to run, by a mean of 0.0003. Without the steam or the acid it is over 0.01.
    assert np.abs(there - np.load(rig.FOLDER / "here.npy")).mean() < 0.003 and rig.share(there, 1) > 0.002
    assert len(bpy.data.volumes["steam"].grids) or bpy.data.volumes["steam"].grids.load()


def frames_appear_and_a_cancelled_bake_resumes():
    crate, _ = acid_on_a_crate(16)
    scene, baking = bpy.context.scene, rig.module("baking")
    save()
    before = rig.snapshot()
    with rig.engine_held_at(6):
        bpy.ops.vitriol.bake()
    assert not bpy.ops.vitriol.bake.poll() and rig.buttons("cancel")
    rig.tick_until(lambda: len(getattr(bpy.data.meshes.get("acid (baking)"), "polygons", ())))
    bars = [given for name, given in rig.drawn() if name == "progress"]
    assert bars and all(0 <= bar["factor"] < 1 for bar in bars) and crate.hide_viewport and not crate.hide_render
    assert np.abs(rig.points(scene.objects["acid (baking)"])).max() < 5
    bpy.ops.vitriol.cancel()
    rig.tick_until(lambda: baking.Job.current is None)
    assert not scene.vitriol.error and not rig.differences(before, rig.snapshot()) and rig.buttons("resume")
    made = {file: file.stat().st_mtime_ns for file in BLEND.parent.glob("*/cache/spit-*/*.frame")}
    bpy.ops.vitriol.resume()
    rig.tick_until(lambda: baking.Job.current is None)
    assert scene.vitriol.take == 1 and not rig.buttons("resume") and "acid (baking)" not in scene.objects
    assert made and all(file.stat().st_mtime_ns == time for file, time in made.items())


def fails(text):
    try:
        bpy.ops.vitriol.bake(wait=True)
    except RuntimeError as error:
        assert text in str(error) and "/root" not in str(error), error
    assert text in bpy.context.scene.vitriol.error and text.split()[-1] in rig.text_shown()
    assert not rig.buttons("resume")


def errors_show_in_the_panel_and_select_the_object():
    crate, jet = acid_on_a_crate(4)
    jet.name, jet["vitriol:speed"] = "dragon's mouth", 0.1
    rig.choose(crate)
    fails('"dragon\'s mouth"')
    assert bpy.context.selected_objects == [jet]
    del jet["vitriol:speed"]
    crate["vitriol:substance"] = "wod"
    fails("'wood'")
    assert bpy.context.selected_objects == [crate]
    bpy.context.scene.collection.objects.unlink(crate)
    fails("not in the scene's renders")
    assert bpy.context.selected_objects == [jet]
    bpy.data.objects.remove(jet)
    fails("Nothing in the scene has an effect")
    bpy.context.preferences.addons[rig.EXTENSION].preferences.python = str(rig.FOLDER / "gone")
    fails("does not start")


def rigged_post():
    """Return a column that an armature bends, as it comes from an FBX file."""
    bpy.ops.object.armature_add(location=(0, 0, 0))
    armature = bpy.context.object
    post = rig.box("post", (0.4, 0.4, 1), (0, 0, 0.5))
    post.data.materials.append(rig.material("red", rig.RED))
    post.vertex_groups.new(name="Bone").add([each.index for each in post.data.vertices if each.co.z > 0], 1, "ADD")
    post.parent, post.modifiers.new("Armature", "ARMATURE").object = armature, armature
    for frame, (bone,) in ((1, armature.pose.bones), (14, armature.pose.bones)):
        bone.location.x = 0.02 * (frame - 1)
        bone.keyframe_insert("location", frame=frame)
    bpy.ops.export_scene.fbx(filepath=str(rig.FOLDER / "post.fbx"), object_types={"ARMATURE", "MESH"})
    bpy.data.batch_remove([post, armature])
    bpy.ops.import_scene.fbx(filepath=str(rig.FOLDER / "post.fbx"))
    return bpy.data.objects["post"]


def armatures_instances_and_keyed_tags_work():
    rig.install()
    post = rigged_post()
    rig.stage(14, first=0)
    scene, kit = bpy.context.scene, bpy.data.collections.new("kit")
    for part in (rig.crate(), rig.box("lid", (0.3, 0.3, 0.1), (0, 0, 2))):
        kit.objects.link(part)
        scene.collection.objects.unlink(part)
    near, far = rig.added("near", place=(3, 0, 0)), rig.added("far", place=(30, 0, 0))
    for item in (near, far):
        item.instance_type, item.instance_collection = "COLLECTION", kit
    post.vitriol_tags.object_substance, scene["vitriol:voxel_size"] = "wood", 0.05
    jets = [rig.source("acid", each) for each in (post, near)]
    for jet in jets:
        jet["vitriol:bite"], jet["vitriol:steam"], jet["vitriol:fire"], jet["vitriol:whitewater"] = 2.0, 0.0, 0.0, 0.0
        jet["vitriol:bursts"] = 1
    jets[1].location, jets[1].vitriol_tags.jet_at = (3, -1, 1), ""
    jets[1]["vitriol:at"] = [3.0, -0.4, 0.4]
    for frame, jets[0]["vitriol:radius"] in ((0, 0.06), (13, 0.09)):
        jets[0].keyframe_insert('["vitriol:radius"]', frame=frame)
    jets[0].hide_viewport = True
    posed = rig.points(post, 13)
    bpy.ops.vitriol.bake(wait=True)

    bent = rig.points(rig.stand_in(post), 13)
    kept = np.linalg.norm(posed[:, None] - bent, axis=2).min(1) < 1e-4
    assert len(bent) > len(posed) and kept.sum() >= 6, "it is eaten, and its other corners follow the armature"
    parts = [each for each in scene.objects if each.vitriol_original == near]
    assert near.hide_render and not far.hide_render and len(parts) == 2 and not kit.objects[0].hide_render
    assert sorted(len(rig.points(each, 13)) > 60 for each in parts) == [False, True]
    assert all(abs(rig.points(each)[:, 0].mean() - 3) < 0.4 for each in parts)

    bpy.utils.expose_bundled_modules()
    from pxr import Usd

    stage = Usd.Stage.Open(str(next(rig.module("folders").folder_of(scene).glob("blender/scenes/*.usdc"))))
    radius = stage.GetAttributeAtPath(f"/root/{jets[0].name}.vitriol:radius")
    assert np.allclose([radius.Get(0), radius.Get(13)], [0.06, 0.09]) and 0.06 < radius.Get(6) < 0.09


rig.main(vars())
