"""Failures of other tools that concern warnings, files and restarts. docs/robustness.md lists them all."""

import random
import subprocess
import time

import numpy as np
import pytest
from meshes import write_obj
from pxr import Usd
from support import command, delivered, play, unmoved, vitriol
from toy_shots import bake, rerun, shower

import vitriol as vt


def test_a_source_beyond_the_limit_is_named_while_another_pours_on():
    world = vt.World(water=vt.Liquid(0.05))
    steps = [
        vt.Emit("water", vt.Nozzle((0.5, 0.5, 0.5), (0, 1, 0), 0.1), 1.0, name="the tap"),
        vt.Emit("water", vt.Nozzle((5, 0, 0), (0, 1, 0), 0.1), 1.0, name="the spout"),
        vt.Fill("water", vt.Sphere((-3, 0, 0), 0.1), name="the puddle"),
        vt.Sink("water", ~vt.near(vt.Box((0, 0, 0), (1, 1, 1)))),
        unmoved,
    ]
    first, second = play(vt.Simulation(world, steps), 3).notes
    assert "the spout" in first and "the puddle" in second
    assert world["water"].volume == pytest.approx(np.pi * 0.1**2 * 3 / 24, rel=0.01)


@pytest.mark.parametrize("start", [-5, 1, 1001])
def test_any_numbering_is_written_and_read_in_a_folder_with_an_umlaut_and_a_space(tmp_path, start):
    out = tmp_path / "Säure test"
    bake(shower, out, start=start, frames=7)
    expected = bake(shower, tmp_path / "plain", frames=7)[0].clips["rain"]
    run = vt.open_run(out)
    assert [run.take.number(n) for n in (1, 7)] == [start, start + 6]
    staged = delivered(out, "particles", "points")
    for points, cached, frame in zip(staged, run.clips["rain"], expected, strict=True):
        np.testing.assert_array_equal(points, frame["drops"]["position"])
        np.testing.assert_array_equal(cached["drops"]["position"], frame["drops"]["position"])


@vt.shot_pass
def dropped(collider=None):
    solids = {} if collider is None else {"table": vt.Solid(vt.load_mesh(collider, "m", "y"), 0.025)}
    steps = [vt.Fill("water", vt.Sphere((0, 0.3, 0), 0.1)), vt.Gravity("water"), vt.Flip("water")]
    return vt.Simulation(vt.World(water=vt.Liquid(0.05), **solids), steps)


@vt.shot_pass
def meshed(clip):
    return lambda n: {"liquid": vt.liquid_surface(clip[n]["water"])}


@vt.shot_pass
def bystander():
    return lambda n: {"ball": vt.Sphere((n, 0, 0), 1).mesh()}


@pytest.mark.validate
def test_liquid_lands_on_an_edited_collider_and_other_passes_are_kept(tmp_path):
    def shot(take, table=tmp_path / "table.obj"):
        return vt.Delivery([meshed(dropped(table)), bystander()], frames=8)

    for top, again in ((0.1, {"dropped", "meshed", "bystander"}), (-0.1, {"dropped", "meshed"}), (-0.1, set())):
        write_obj(tmp_path / "table.obj", vt.Box((-0.6, -0.3, -0.6), (0.6, top, 0.6)).mesh().triangulated())
        run = bake(shot, tmp_path / "out")[0]
        assert rerun(run) == again
        assert run.clips["dropped"][8]["water"].particles["position"][:, 1].min() == pytest.approx(top, abs=0.01)


def every_value(folder):
    """Return each attribute of a run's stage at each of its times."""
    stage = Usd.Stage.Open(str(folder / "shot.usda"))
    return {
        (str(attribute.GetPath()), moment): attribute.Get(Usd.TimeCode.Default() if moment is None else moment)
        for prim in stage.Traverse()
        for attribute in prim.GetAuthoredAttributes()
        for moment in attribute.GetTimeSamples() or [None]
    }


@pytest.mark.validate
def test_every_attribute_of_every_frame_survives_kills_at_random_moments(tmp_path):
    line = ("run", "tank", "--set=resolution=20", "--frames=24", "--no-preview", "--device=cpu", "--out")
    killed, unbroken, chance = tmp_path / "killed", tmp_path / "unbroken", random.Random(0)
    for files in sorted(chance.sample(range(2, 40), 2)):
        child = subprocess.Popen(command(*line, killed), stderr=subprocess.DEVNULL)
        while child.poll() is None and len(list(killed.glob("cache/*/*.frame"))) < files:
            time.sleep(0.002)
        time.sleep(chance.uniform(0, 0.02))
        child.kill()
        assert child.wait() < 0
    assert vitriol(*line, killed).returncode == vitriol(*line, unbroken).returncode == 0
    expected = every_value(unbroken)
    assert ("/shot/liquid.velocities", 24) in expected
    assert every_value(killed) == expected
