import sys
from pathlib import Path

import bpy
import numpy as np

sys.path.insert(0, str(Path(__file__).parent))
import rig


def every_setting_of_every_effect_can_be_set_and_reset():
    rig.install()
    assert "Select one of your objects" in rig.text_shown()
    tags = rig.module("tags")
    for item in (rig.box("mesh", (1, 1, 1), (0, 0, 0)), rig.added("empty")):
        rig.choose(item)
        for effect in tags.CATALOGUE["effects"]:
            item.vitriol_tags.object_effect = effect
            assert list(item.keys()) == ["vitriol:effect"], "the last effect's settings are gone"
            for setting in tags.GROUPS[effect].values():
                assert tags.label_of(setting) in rig.text_shown()
            for button in rig.buttons("set_tag"):
                bpy.ops.vitriol.set_tag(**button["with"])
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
    assert "sped is no setting" in rig.text_shown()


def a_jets_arc_goes_from_its_empty_to_its_target():
    rig.install()
    metre = rig.stage(6, unit=0.01)
    jet, arcs = rig.source("water", rig.crate(metre)), rig.module("arcs")

    def settle():
        arcs.LAYOUT.outdate()
        while arcs.LAYOUT.tick() is not None:
            rig.time.sleep(0.05)

    settle()
    ends = arcs.segments(bpy.context.scene)
    assert np.linalg.norm(ends[0] - jet.location) < 0.1 * metre
    assert abs(np.abs(ends[-1] / metre - (0, 0, 0.4)).max() - 0.4) < 0.05, "it ends on the crate"
    assert "Auto (" in rig.text_shown()
    jet["vitriol:speed"] = 0.1
    settle()
    assert not len(arcs.segments(bpy.context.scene)) and rig.buttons("select")[0]["with"] == {"name": jet.name}


rig.main(vars())
