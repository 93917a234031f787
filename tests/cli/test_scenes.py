"""The commands on a scene's file."""

import json
from pathlib import Path

import pytest
from tagging import ACID, plan_of, write_set

import vitriol as vt
from vitriol.cli import main
from vitriol.cli.options import assignments
from vitriol.effects.tags.values import tag_parameter
from vitriol.shot.workers.settings import from_json

CUBE = "o crate\n" + "".join(f"v {x} {y} {z}\n" for x in (0, 1) for y in (0, 1) for z in (0, 1))
CUBE += "f 1 2 4 3\nf 5 7 8 6\nf 1 5 6 2\nf 3 4 8 7\nf 1 3 7 5\nf 2 6 8 4\n"
SMALL = "--set voxel_size=0.08 --set mouth.steam=0 --set mouth.fire=0 --set mouth.radius=0.1 --device cpu --workers 1"
RANGE = "metersPerUnit = 1\nstartTimeCode = 1001\nendTimeCode = 1002\ntimeCodesPerSecond = 30\nframesPerSecond = 30"


@pytest.fixture
def vitriol(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def call(line):
        status = main(line.split())
        printed = capsys.readouterr()
        return status, " ".join((printed.out + printed.err).split())

    return call


@pytest.mark.slow
def test_a_run_takes_the_stages_name_and_frames_and_leaves_it_alone(vitriol, tmp_path):
    (tmp_path / "show").mkdir()
    file = write_set(tmp_path / "show", header=RANGE)
    before = file.read_bytes()
    status, text = vitriol(f"run show/set.usda {SMALL} --no-preview")
    assert status == 0 and "scene.usda" in text and "fx.usda" in text, text
    run = vt.open_run("out/set")
    assert (run.name, run.take.fps, run.take.start, len(run)) == ("set", 30, 1001, 2)
    assert run.frame(2)["acid"].volume > 0
    assert file.read_bytes() == before and list(file.parent.iterdir()) == [file]
    assert "current" in vitriol("takes show/set.usda")[1]
    assert vitriol("info out/set/shot.usda")[0] == 0  # Its own "vitriol:" attributes are no tags.
    assert "would overwrite the scene" in vitriol("run out/set/scene.usda --out out/set")[1]


@pytest.mark.slow
def test_a_wedge_varies_a_tag_that_the_file_lacks(vitriol, tmp_path):
    write_set(tmp_path, header=RANGE)
    status, text = vitriol(f"wedge set.usda --vary /World/mouth.speed=6,12 {SMALL} --frames 1")
    assert status == 0, text
    rows = json.loads(Path("out/set-wedge/wedge.json").read_text())["variants"]
    assert [row["label"] for row in rows] == ["/World/mouth.speed=6.0", "/World/mouth.speed=12.0"]
    assert all(Path(row["folder"]).parent == Path("variants") for row in rows)
    slow, fast = (vt.open_run(Path("out/set-wedge", row["folder"])).clips["spit"][1]["acid"] for row in rows)
    assert len(fast.particles) > 1.5 * len(slow.particles)


def test_a_farms_order_plans_the_same_shot_from_another_folder(vitriol, tmp_path, monkeypatch):
    write_set(tmp_path, header=RANGE)
    assert vitriol("farm set.usda --set mouth.speed=7 --set mouth.color=1,0,0 --device cpu")[0] == 0
    order = from_json(Path("out/set/farm/order.json").read_text())
    monkeypatch.chdir(tmp_path / "out")
    with plan_of(order.shot, order.parameters, fps=order.fps, start=order.start) as plan:
        assert plan.settings.keys == order.keys and (order.fps, order.start) == (30, 1001)


def test_info_shows_effects_with_what_was_chosen_and_the_files_facts(vitriol, tmp_path):
    write_set(tmp_path, f"{ACID}\ndouble vitriol:radius = 0.1")
    status, text = vitriol("info set.usda --set voxel_size=0.08 --set mouth.fire=0 --device cpu")
    assert status == 0 and "1 part, 1 × 1 × 1 m" in text and "/World/crate mesh wood, 650 kg/m³" in text
    assert "radius 0.1 tag" in text and "fire 0 tag" in text and "The voxel size of acid is 0.08 m" in text
    speed = float(text.split(" speed ")[1].split()[0])
    assert speed > (9.81 * (1.5**2 + 1) ** 0.5 - 9.81) ** 0.5  # The least that reaches the crate's nearest foot.
    assert "spit" in text and "frames need roughly" in text and not (tmp_path / "out").exists()


def test_info_lists_the_prims_of_a_scene_with_no_effect_or_a_bad_tag(vitriol, tmp_path):
    (tmp_path / "box.obj").write_text(CUBE)
    status, text = vitriol("info box.obj")
    assert status == 0 and "/crate mesh" in text and "--set /crate.effect=melt" in text
    write_set(tmp_path, ACID.replace("crate", "x"))
    status, text = vitriol("info set.usda")
    assert status == 2 and "/World/crate mesh" in text and "no prim of set.usda" in text


def test_an_obj_takes_its_tags_from_the_command_line(tmp_path):
    (tmp_path / "box.obj").write_text(CUBE)
    with plan_of(tmp_path / "box.obj", {"crate.effect": "fire", "*.substance": "wood"}, out=tmp_path / "out") as plan:
        assert plan.name == "box" and plan.runner("blaze")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run nowhere.usd", "nowhere.usd does not exist"),
        ("run set.usda --set speed=8", "A tag follows its prim"),
        ("run set.usda --set voxel-sze=1", "Did you mean 'voxel_size'"),
        ("run set.usda --set /World/moth.speed=8", "Did you mean '/World/mouth'"),
        ("run set.usda --set /World/mouth.sped=8", "Did you mean 'speed'"),
        ("run set.usda --set cr*.speed=8", "no prim that it matches takes 'speed'"),
        ("wedge set.usda --vary mouth.speed=6,fast", "mouth.speed is 'fast'"),
        ("run scene.usda --out .", "would overwrite the scene"),
    ],
)
def test_a_mistake_is_refused_with_nothing_written(vitriol, tmp_path, line, message):
    files = {write_set(tmp_path), write_set(tmp_path, name="scene.usda")}
    status, text = vitriol(line)
    assert status == 2 and message in text and set(tmp_path.iterdir()) == files


def test_a_prims_hyphen_is_kept_and_a_tags_is_not():
    assert assignments(["/left-mouth.burn-time=1"], "--set") == {"/left-mouth.burn_time": "1"}


@pytest.mark.parametrize(
    ("name", "text", "values"),
    [
        ("a.at", "1,2,3,4,5,6", ["1,2,3", "4,5,6"]),
        ("a.at", "/crate,/drum", ["/crate", "/drum"]),
        ("a.substance", "wood,steel", ["wood", "steel"]),
        ("a.protect", "/a,/b;/c", ["/a,/b", "/c"]),
    ],
)
def test_a_tags_varied_values_are_parted_by_its_type(name, text, values):
    assert tag_parameter(name).split(text) == values
