"""Passes that replay others, pre-rolls, and the first look."""

import numpy as np
import pytest
from support import delivered

import vitriol as vt

SLAB = vt.Box((-0.2, -0.1, -0.2), (0.2, 0, 0.2))


@vt.shot_pass
def spit(preroll):
    world = vt.World(acid=vt.Liquid(0.02), set=vt.Solid(SLAB, 0.01))
    steps = [
        vt.Emit("acid", vt.Nozzle((0, 0.1, 0), (0, -1, 0), 0.03), 1.0, start=-preroll),
        vt.Gravity("acid"),
        vt.Contact("acid"),
        vt.Carve("set", "acid", 0.1),
        vt.Flip("acid"),
    ]
    return vt.Simulation(world, steps, preroll=preroll)


@vt.shot_pass
def fume(eaten, rate):
    steps = [vt.Replay(eaten, "acid", "set"), vt.Steam("gas", "set", "acid", rate), vt.Buoyancy("gas"), vt.Flow("gas")]
    return vt.Simulation(vt.World(gas=vt.Gas(0.04)), steps)


def shot(take, preroll: float = 0.0, rate: float = 100.0):
    eaten = spit(preroll)
    return vt.Delivery(
        [eaten.select(particles="acid"), fume(eaten, rate).select(gas="gas")],
        camera=vt.Camera((0, 0.5, 1), (0, 0, 0)),
        first_look=2,
    )


@pytest.mark.slow
def test_a_preroll_gives_the_frames_that_a_longer_shot_would_and_delivers_none_of_its_own(tmp_path):
    long = vt.run(shot, out=tmp_path / "long", frames=8, preview=False).clips["spit"]
    vt.run(shot, parameters={"preroll": 0.25}, out=tmp_path / "late", frames=1, preview=False)
    run = vt.run(shot, parameters={"preroll": 0.25}, out=tmp_path / "late", frames=2, preview=False)
    late = run.clips["spit"]
    assert (
        late[0].time == 0
        and late[0]["set"].ledger["eroded"] > 0
        and len(delivered(run.out, "particles", "points")) == 2
    )
    assert late[2]["set"].ledger["eroded"] == pytest.approx(long[8]["set"].ledger["eroded"], rel=0.01)
    heights = (clip[frame]["acid"].particles["position"][:, 1].mean() for clip, frame in ((late, 2), (long, 8)))
    assert next(heights) == pytest.approx(next(heights), abs=0.002)


@pytest.mark.slow
def test_a_replaying_pass_stores_only_its_own_resumes_exactly_and_changes_alone(tmp_path):
    whole = vt.run(shot, out=tmp_path / "whole", frames=6, preview=False)
    assert list(whole.clips["fume"][6]) == ["gas"]
    touched = [frame["acid"].particles["colliding"].any() for frame in whole.clips["spit"]].index(True)
    assert abs([len(frame["gas"].tiles) > 0 for frame in whole.clips["fume"]].index(True) - touched) <= 1
    vt.run(shot, out=tmp_path / "halves", frames=4, preview=False)
    halves = vt.run(shot, out=tmp_path / "halves", frames=6, preview=False)
    assert np.array_equal(*(run.clips["fume"][6]["gas"].field("density").values for run in (whole, halves)))
    for name in ("spit", "fume"):
        unbroken, resumed = ([each.digest for each in run.headers(run.clips[name])] for run in (whole, halves))
        assert resumed == unbroken
    passes = vt.run(shot, parameters={"rate": 50}, out=tmp_path / "whole", frames=6, preview=False).report["passes"]
    assert passes["spit"]["cached"] and not passes["fume"]["cached"]


@vt.shot_pass
def drip(x):
    world = vt.World(wax=vt.Liquid(0.02), model=vt.Solid(SLAB, 0.02))
    cavity = vt.Drip("wax", "model", vt.Sphere((x, -0.1, 0), 0.05))
    return vt.Simulation(world, [cavity, vt.Gravity("wax"), vt.Flip("wax")])


def test_moving_one_drip_simulates_neither_the_other_nor_the_main_liquid(tmp_path):
    def dripping(take, x: float = 0.1):
        return vt.Delivery([spit(0.0).select(main="acid"), drip(-0.1).select(left="wax"), drip(x).select(right="wax")])

    first = vt.run(dripping, out=tmp_path, frames=1, preview=False).frame(1)
    run = vt.run(dripping, parameters={"x": 0.05}, out=tmp_path, frames=1, preview=False)
    assert [facts["cached"] for facts in run.report["passes"].values()] == [True, True, False]
    for name in ("main", "left", "right"):
        assert np.array_equal(first[name]["position"], run.frame(1)[name]["position"]) == (name != "right")


@pytest.mark.slow
def test_the_first_look_is_on_disk_before_the_rest_is_simulated(tmp_path):
    from vitriol.shot.progress import Progress

    class Watcher(Progress):
        def advance(self, stage):
            seen.append((stage, [path.name for path in tmp_path.glob("preview/*.png")]))

    seen = []
    vt.run(shot, out=tmp_path, frames=4, progress=Watcher())
    assert seen[:5] == [("spit", []), ("spit", []), ("fume", []), ("fume", []), ("spit", ["0002.png"])]


def test_a_first_look_that_reads_ahead_sets_its_simulation_up_once(tmp_path):
    @vt.shot_pass
    def fall():
        with (tmp_path / "set-ups").open("a") as log:
            log.write("x")
        world = vt.World(dust=vt.Swarm())
        world["dust"].add("emitted", np.zeros((1, 3)), {})
        return vt.Simulation(world, [vt.Gravity("dust"), vt.Fly("dust")])

    @vt.shot_pass
    def ahead(clip):
        return lambda frame: {"dust": [clip[n] for n in range(frame, 6)][-1]["dust"].particles}

    def early(take):
        return vt.Delivery([ahead(fall())], camera=vt.Camera((0, 0, 5), (0, 0, 0)), frames=5, first_look=1)

    done = vt.run(early, out=tmp_path / "out", workers=1)
    assert (tmp_path / "set-ups").read_text() == "x"
    assert done.frame(1)["dust"]["position"][0, 1] == pytest.approx(-9.81 / 2 * (5 / 24) ** 2, rel=1e-3)
