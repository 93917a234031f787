import numpy as np
import pytest
from toy_shots import bake, rerun, shower

import vitriol as vt
from vitriol.cli import main
from vitriol.numerics import poisson
from vitriol.shot.output.folder import OutputFolder

SHOT = """
import numpy as np, vitriol as vt

def spoil(world, clock):
    if clock.time > 0.1:
        world["dust"].particles["velocity"][0] = np.nan

def blank(particles, clock):
    return np.full(len(particles), np.nan if clock.time > 0.1 else 1.0)

@vt.shot_pass
def drift(fault, pull):
    faults = {"own": [spoil], "mask": [vt.Drag("dust", 1.0, where=blank)], "none": []}[fault]
    steps = [vt.Fill("dust", vt.Sphere((0, 0, 0), 0.2)), vt.Gravity("dust", (0, -pull, 0)), *faults, vt.Fly("dust")]
    return vt.Simulation(vt.World(dust=vt.Swarm()), steps)

def shot(take, fault: str = "none", pull: float = 1.0):
    return vt.Delivery([drift(fault, pull).select(particles="dust")], frames=6)
"""


@pytest.fixture
def call(tmp_path, capsys, monkeypatch):
    (tmp_path / "dust.py").write_text(SHOT)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def call(line):
        status, printed = main(line.split()), capsys.readouterr()
        return status, printed.out + printed.err

    return call


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("own", "spoil, step 3 of 4, made the velocity of 'dust' NaN"),
        ("mask", "A mask gave a weight that is NaN. Look in it for a division by zero.\nIn Drag, step 3 of 4"),
    ],
)
def test_nan_stops_the_run_naming_the_pass_frame_and_operator_and_keeps_earlier_frames(call, fault, said):
    status, text = call(f"run dust.py --set fault={fault} --no-preview")
    assert status == 2 and said in text
    assert "In the pass 'drift', frame 4." in text
    run = vt.open_run("out/dust")
    assert run.made() == {"drift": 3} and np.isfinite(run.frame(3)["particles"]["position"]).all()


def test_a_solve_that_fails_stops_the_run_and_a_near_miss_warns():
    def crush(world, clock):
        clock.check_solve("The pressure", residual, 1e-4, "Give it a way out.")

    residual = 1e-3
    assert "short of its tolerance" in vt.Simulation(vt.World(), [crush]).advance(0.1).notes[0]
    for residual in (0.5, np.nan):  # noqa: B007
        with pytest.raises(vt.VitriolError, match=r"did not converge.*way out") as error:
            vt.Simulation(vt.World(), [crush]).advance(0.1)
        assert error.value.__notes__ == ["In crush, step 1 of 1, at 0.000 s."]


def test_info_says_what_is_cached_and_why_a_pass_is_stale(call):
    assert "not run" in call("info dust.py")[1]
    call("run dust.py --frames 2 --no-preview")
    assert "2 of 6 frames" in call("info dust.py")[1] and "whole" in call("info dust.py --frames 2")[1]
    assert "stale after a change in its argument 'pull'" in call("info dust.py --set pull=2")[1]


def test_pruning_deletes_old_takes_and_spares_what_any_run_needs(call, tmp_path):
    cache = tmp_path / "a/cache"
    for gravity in (1, 2, 3):
        bake(shower, "a", parameters={"gravity": gravity})
    bake(shower, "b", parameters={"gravity": 1}, cache=cache)
    bake(shower, "a", parameters={"gravity": 4}, passes="rain")
    (cache / "my notes").mkdir()
    assert "--prune would delete 2 old entries" in call("cache a")[1]
    with OutputFolder(tmp_path / "b").opened():
        assert "Another run is using" in call("cache a --prune")[1]
    assert "Deleted 2 old entries" in call("cache b --prune")[1] and (cache / "my notes").is_dir()
    again = {gravity: rerun(bake(shower, "a", parameters={"gravity": gravity})[0]) for gravity in (1, 2, 3, 4)}
    assert again == {1: set(), 2: {"rain", "puddle"}, 3: set(), 4: {"puddle"}}
    assert call("cache nowhere")[0] == 2


POOL = """
import vitriol as vt

def starve(world, clock):
    if clock.time > 0.08:
        from vitriol.numerics import poisson
        poisson.MAX_ITERATIONS = 0

@vt.shot_pass
def pool():
    world = vt.World(water=vt.Liquid(0.05), floor=vt.Solid(vt.Box((-0.4, -0.2, -0.4), (0.4, 0, 0.4)), 0.05))
    steps = [vt.Fill("water", vt.Box((-0.2, 0, -0.2), (0.2, 0.2, 0.2))), starve, vt.Gravity("water"), vt.Flip("water")]
    return vt.Simulation(world, steps)

def shot(take):
    return vt.Delivery([pool().select(particles="water")], frames=4)
"""


def test_a_real_solve_that_runs_out_of_iterations_stops_the_run_and_keeps_earlier_frames(call, tmp_path, monkeypatch):
    monkeypatch.setattr(poisson, "MAX_ITERATIONS", poisson.MAX_ITERATIONS)  # So that it is put back.
    (tmp_path / "pool.py").write_text(POOL)
    status, text = call("run pool.py --no-preview --start 1001 --device cpu")
    assert status == 2 and "The pressure in 'water' did not converge" in text and "give it a way out" in text
    assert "In Flip, step 4 of 4" in text and "In the pass 'pool', frame 1003." in text
    run = vt.open_run("out/pool")
    assert run.made() == {"pool": 2} and run.frame(2)["particles"]["position"][:, 1].min() > 0
