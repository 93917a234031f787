"""The panels' settings are the effects' own, and the zip remembers its engine."""

import json
import re
import sys
import zipfile
from pathlib import Path

import pytest

from vitriol.addon.catalogue import catalogue
from vitriol.addon.exports import Export
from vitriol.cli import main
from vitriol.effects.tags.names import EFFECTS, tags_of
from vitriol.effects.tags.values import can_be_tagged

GROUPS = catalogue()["groups"]


@pytest.mark.parametrize("effect", EFFECTS)
def test_every_setting_that_a_tag_can_give_is_listed(effect):
    assert set(GROUPS[effect]) == {name for name, each in tags_of(EFFECTS[effect]).items() if can_be_tagged(each)}


def test_a_number_whose_description_names_a_unit_has_it_and_seconds_become_frames():
    for setting in (each for group in GROUPS.values() for each in group.values() if each["widget"] == "number"):
        text = setting["description"]
        assert "seconds" not in text, setting
        assert bool(setting["unit"]) == bool(re.search(r"metres|m/s|kg|kelvin|degrees|kW|Pa\b|N/m|1/s", text)), setting
    found = {name: (each["widget"], each["unit"]) for name, each in (GROUPS["jet"] | GROUPS["acid"]).items()}
    assert found["preroll"][0] == "duration" and next(iter(GROUPS["acid"])) == "bite"
    assert found["stop"][0] == "instant" and found["delay"][0] == "duration"
    assert (found["speed"], found["wind"]) == (("number", "m/s"), ("vector", "m/s"))


def test_the_zip_remembers_the_python_that_made_it(tmp_path):
    assert main(["addon", str(tmp_path / "new")]) == 0
    with zipfile.ZipFile(tmp_path / "new/vitriol.zip") as archive:
        assert json.loads(archive.read("addon/inside/engine.json"))["python"] == sys.executable
        assert not any(re.search(rb"^(from|import) vitriol", archive.read(name), re.M) for name in archive.namelist())


def test_a_folder_that_cannot_be_written_is_refused(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["addon", str(tmp_path / "file")]) == 2 and "Choose another folder" in capsys.readouterr().err


def test_a_message_names_objects_and_not_prims():
    export = Export(Path("scene-1.usdc"), {"/root/rack/can_0": {"source": "can.001", "owner": "rack"}})
    said = "/root/rack/can_0.burn_time is -1 in scene-1.usdc. `vitriol info` lists a file's prims."
    assert export.in_blenders_words(said) == ('"can.001" (burn time) is -1 in the scene.', "rack")


def test_a_missing_texture_is_to_be_found_in_blender():
    said = "the texture './textures/oak.png' is missing, so a plain value is used. Put it in /bakes/blender/scenes."
    text, _ = Export(Path("scene-1.usdc"), {}).in_blenders_words(said)
    assert text == "the image 'oak.png' is missing. Find it with File > External Data."
