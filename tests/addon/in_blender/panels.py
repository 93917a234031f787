import sys
from pathlib import Path

import bpy
import numpy as np

sys.path.insert(0, str(Path(__file__).parent))
import rig


def every_setting_of_every_effect_can_be_set_and_reset():
    rig.install()
    assert "Select one of your meshes" in rig.text_shown()
    tags = rig.module("tags")
    for item in (rig.box("mesh", (1, 1, 1), (0, 0, 0)), rig.added("empty")):
        rig.choose(item)
        for effect in tags.CATALOGUE["effects"]:
            item.vitriol_tags.object_effect = effect
            assert list(item.keys()) == ["vitriol:effect"], "the last effect's settings are gone"
            if "collapse" in tags.GROUPS[effect]:
                assert "Anchors" not in rig.text_shown()
                setattr(item.vitriol_tags, f"{effect}_collapse", True)
            text = rig.text_shown()
            for setting in tags.GROUPS[effect].values():
                assert tags.label_of(setting) in text
            for button in rig.buttons("set_tag"):
                setting = tags.GROUPS[button["with"]["group"]][button["with"]["name"]]
                typed = tags.as_shown(bpy.context.scene, setting, np.clip(0.75, *tags.limits_of(setting)))
                bpy.ops.vitriol.set_tag(**button["with"], value=typed)
            assert not rig.buttons("set_tag") and len(item.keys()) > 8 and "no setting" not in rig.text_shown()
            for button in rig.buttons("remove_tag"):
                bpy.ops.vitriol.remove_tag(**button["with"])
            assert list(item.keys()) == ["vitriol:effect"] and not bpy.context.scene.keys()


def tags_have_units_limits_and_tooltips_and_times_are_frames():
    rig.install()
    rig.stage(24, first=1001)
    bpy.context.scene.render.fps = 50
    jet = rig.source("acid", crate := rig.crate())
    assert jet["vitriol:at"] == crate and crate["vitriol:substance"] == "wood"
    for label in ("Radius (m)", "Speed (m/s)", "Start (frame)", "Lasts (frames)", "Density (kg/m³)"):
        assert label in rig.text_shown()
    bpy.ops.vitriol.set_tag(group="acid", name="stickiness")
    described = jet.id_properties_ui("vitriol:stickiness").as_dict()
    assert (described["min"], described["max"]) == (0, 10) and described["description"].startswith("How hard it clings")
    jet.vitriol_tags.jet_start, jet.vitriol_tags.acid_lasts = 1025, 10
    assert (jet["vitriol:start"], jet["vitriol:lasts"], jet.vitriol_tags.jet_start) == (0.5, 0.2, 1025)
    crate.name = "renamed"
    assert jet.vitriol_tags.jet_at == "renamed"
    jet.keyframe_insert('["vitriol:stickiness"]', frame=1001)
    jet.vitriol_tags.object_effect = "fuel"
    assert "vitriol:lasts" not in jet and "vitriol:start" in jet and len(rig.module("tags").curves_of(jet)) == 1
    jet["vitriol:sped"] = 3.0
    assert '"sped" is no setting' in rig.text_shown()

    bpy.ops.vitriol.set_tag(group="scene", name="voxel_size", value=0.02)
    assert bpy.context.scene["vitriol:voxel_size"] == 0.02, "with no default to start from, it is as it was typed"
    assert "from 1 to 1000" in rig.refusal(bpy.ops.vitriol.set_tag, group="jet", name="bursts", value=0)
    assert "vitriol:bursts" not in jet


def a_long_message_is_wrapped_whole_and_can_be_dismissed():
    rig.install()
    text = f"Cannot write {'/WWWWWWWWW' * 9}: it is full. Choose another folder, or make room."
    bpy.context.scene.vitriol.error = text
    lines = [given["text"] for _, given in rig.drawn() if given.get("icon") in ("ERROR", "BLANK1")]
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert 150 < max(rig.module("wrapping").width_of(bpy.context, line) for line in lines) < 210
    assert rig.buttons("dismiss") and bpy.ops.vitriol.dismiss() and "Cannot" not in rig.text_shown()


def a_blender_with_no_usd_says_so_and_starts_nothing():
    rig.install()
    rig.stage(2)
    rig.source("acid", rig.crate())
    rig.module("engine").HAS_USD = False
    assert "without USD" in rig.text_shown() and not rig.buttons("bake")
    assert "without USD" in rig.refusal(bpy.ops.vitriol.bake)
    settle()
    assert not rig.module("arcs").LAYOUT.heard


def only_edits_that_may_move_an_arc_outdate_it():
    rig.install()
    rig.stage(6)
    scene, layout = bpy.context.scene, rig.module("arcs").LAYOUT
    jet = rig.source("acid", crate := rig.crate())
    jet.keyframe_insert("location", frame=1)
    bpy.app.handlers.depsgraph_update_post.append(layout.note_changes)  # With no window, the extension does not.

    def outdates(edit, *arguments):
        layout.stop()
        edit(*arguments)
        bpy.context.view_layer.update()
        return layout.is_stale

    assert outdates(setattr, crate, "location", (0, 1, 0)) and outdates(setattr, jet, "location", (0, 1, 2))
    assert not outdates(setattr, scene.camera, "location", (0, 9, 2))
    assert not outdates(rig.choose, crate) and not outdates(scene.frame_set, 4)
    assert outdates(lambda: bpy.ops.vitriol.set_tag(group="scene", name="gravity", value=1.6))
    assert outdates(setattr, scene, "frame_end", 9) and outdates(bpy.data.objects.remove, jet)


def settle():
    layout = rig.module("arcs").LAYOUT
    layout.outdate()
    while layout.tick() is not None:
        rig.time.sleep(0.05)


def a_jets_arc_goes_from_its_empty_to_its_target():
    rig.install()
    metre = rig.stage(6, unit=0.01)
    jet, arcs = rig.source("water", rig.crate(metre)), rig.module("arcs")
    settle()
    ends = arcs.segments(bpy.context.scene)
    assert np.linalg.norm(ends[0] - jet.location) < 0.1 * metre
    assert abs(np.abs(ends[-1] / metre - (0, 0, 0.4)).max() - 0.4) < 0.05, "it ends on the crate"
    assert "Auto (" in rig.text_shown()
    jet["vitriol:speed"] = 0.1
    settle()
    assert not len(arcs.segments(bpy.context.scene)) and rig.buttons("select")[0]["with"] == {"name": jet.name}
    bpy.context.scene.vitriol.error = arcs.LAYOUT.heard["error"]  # As a bake would say.
    del jet["vitriol:speed"]
    settle()
    assert len(arcs.segments(bpy.context.scene)) and not rig.buttons("select"), "a mended fault is no longer shown"


rig.main(vars())
