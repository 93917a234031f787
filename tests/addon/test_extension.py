"""The extension in a real Blender, from installing its zip. The scripts are in `in_blender`."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from vitriol.addon.packing import write_extension

pytestmark = pytest.mark.slow


@pytest.fixture
def in_blender(blender, tmp_path):
    write_extension(tmp_path)
    (tmp_path / "work").mkdir()

    def run(script, function, user="artist"):
        file = Path(__file__).with_name("in_blender") / f"{script}.py"
        command = replace(blender, script=file).command(function, str(tmp_path / "work"))
        environment = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path / user)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1500)
        assert "PASSED" in done.stdout and "Traceback" not in done.stderr, done.stdout[-2000:] + done.stderr[-4000:]

    return run


def test_blender_finds_the_zip_valid(blender, tmp_path):
    (script := tmp_path / "validate.py").write_text(
        "import bpy, runpy, sys\n"
        "tool = bpy.utils.system_resource('SCRIPTS', path='addons_core/bl_pkg/cli') + '/blender_ext.py'\n"
        "print('STATUS', runpy.run_path(tool)['main'](['validate', sys.argv[-1]]))\n"
    )
    command = replace(blender, script=script).command(str(write_extension(tmp_path)))
    assert "STATUS 0" in subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    "function",
    [
        "every_setting_of_every_effect_can_be_set_and_reset",
        "tags_have_units_limits_and_tooltips_and_times_are_frames",
        "a_long_message_is_wrapped_whole_and_can_be_dismissed",
        "a_blender_with_no_usd_says_so_and_starts_nothing",
        "only_edits_that_may_move_an_arc_outdate_it",
        "a_jets_arc_goes_from_its_empty_to_its_target",
    ],
)
def test_panels(in_blender, function):
    in_blender("panels", function)


@pytest.mark.parametrize(
    "function",
    [
        "the_playhead_follows_until_the_artist_moves_it",
        "undo_leaves_no_frames_behind_and_keeps_the_folder",
        "a_bake_that_is_cut_short_leaves_the_scene_as_it_was",
    ],
)
def test_working_during_a_bake(in_blender, function):
    in_blender("during", function)


@pytest.mark.parametrize(
    "function",
    [
        "a_bake_lies_in_the_scene_and_can_be_taken_out_exactly",
        "takes_switch_and_keep_the_artists_edits_and_passes",
        "frames_appear_and_a_cancelled_bake_resumes",
        "errors_show_in_the_panel_and_select_the_object",
        "armatures_instances_and_keyed_tags_work",
    ],
)
def test_bakes(in_blender, function):
    in_blender("bakes", function)


@pytest.mark.parametrize(
    "function",
    [
        "awkward_objects_look_as_they_did",
        "a_free_body_outlives_saving_and_renaming",
        "pools_fall_with_the_blur_of_their_speed",
    ],
)
def test_scenes(in_blender, function):
    in_blender("scenes", function)


def test_a_moved_file_renders_where_there_is_no_vitriol(in_blender):
    in_blender("bakes", "a_bake_to_move")
    in_blender("bakes", "it_renders_the_same_elsewhere_with_no_extension", user="farm")


@pytest.mark.validate
@pytest.mark.parametrize("effect", ["acid", "melt", "lava", "fuel"])
def test_an_effect_at_its_defaults_renders(in_blender, effect):
    in_blender("effects", effect)
