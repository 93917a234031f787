"""Thin regions meet every particle that crosses them."""

import numpy as np
import pytest
from support import by_id, play

import vitriol as vt
from vitriol.core.record import decode, encode

CELL = 0.02
SHEET = vt.Box((-1, -1e-9, -1), (1, 0, 1))
TAP = vt.Nozzle((0, 0.2, 0), (0, -1, 0), 0.03)


def poured(operator, solver=vt.Fly, first=False, frames=6, tap=TAP, **more):
    """Return a world in which a stream at 2 m/s, four centimetres a step, has had time to pass y = 0."""
    world = vt.World(it=vt.Swarm(cell=CELL) if solver is vt.Fly else vt.Liquid(CELL), **more)
    steps = [vt.Emit("it", tap, 2.0, stop=0.08, attributes={"salt": 1.0}), solver("it")]
    steps.insert(1 if first else 2, operator)
    play(vt.Simulation(world, steps), frames)
    assert world["it"].ledger["emitted"]
    return world


def left(mask, **settings):
    """Return the share of a stream that a sink leaves."""
    it = poured(vt.Sink("it", mask), **settings)["it"]
    return 1 - it.ledger["drained"] / it.ledger["emitted"]


def own_solver(name):
    def move(world, clock):
        world[name].particles["position"] += clock.dt * world[name].particles["velocity"]

    return move


@pytest.mark.parametrize("first", [False, True], ids=["after", "before"])
@pytest.mark.parametrize("solver", [vt.Flip, vt.LevelSet, vt.Fly, own_solver])
def test_a_drain_of_no_thickness_takes_a_whole_stream_on_either_side_of_any_solver(solver, first):
    assert left(vt.near(SHEET), solver=solver, first=first) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("mask", "share"),
    [
        (vt.near(vt.ground(0.2)), 0),
        (vt.near(vt.Box((-1, 0.19, -1), (1, 0.1901, 1))), 0),
        (vt.near(SHEET) | vt.near(vt.Sphere((5, 0, 0), 1)), 0),
        (vt.near(SHEET) & vt.near(vt.Box((0, -1, -1), (1, 1, 1))), 0.5),
        (vt.near(SHEET) & vt.between("salt", 2), 1),
        (vt.near(SHEET) & ~vt.near(vt.Sphere((0, 0, 0), 0.015)), 0.25),
        (vt.near(vt.Box((-1, 0.01, -1), (1, 0.011, 1))) & vt.near(SHEET), 1),
        (~(vt.near(vt.Box((-1, 0, -1), (1, 1, 1))) | vt.near(vt.Box((-1, -1, -1), (1, 0, 1)))), 1),
        (~(vt.near(vt.Box((-1, 0.001, -1), (1, 1, 1))) | vt.near(vt.Box((-1, -1, -1), (1, 0, 1)))), 0),
        (vt.Paths([[(-1, 0, 0), (1, 0, 0)]], 0.006, soft=0), 1 - 0.006 * 0.06 / (np.pi * 0.03**2)),
    ],
    ids="mesh at-the-nozzle either half none ring apart seam gap paths".split(),
)
def test_a_sink_takes_just_the_paths_that_meet_its_mask(mask, share):
    assert left(mask) == pytest.approx(share, abs=0.02 if 0 < share < 1 else 0)


@pytest.mark.parametrize("first", [False, True], ids=["after", "before"])
def test_a_nozzle_on_the_face_of_a_sink_loses_nothing(first):
    assert left(vt.near(vt.Box((-1, 0.2, -1), (1, 1, 1))), first=first) == 1
    assert left(~vt.near(vt.Box((-1, -9, -1), (1, 0.2, 1))), first=first) == 1


@pytest.mark.parametrize("first", [False, True], ids=["after", "before"])
@pytest.mark.parametrize("spins", [False, True], ids=["sliding", "turning"])
def test_a_moving_drain_takes_all_that_it_sweeps_and_no_more(spins, first):
    world = vt.World(it=vt.Swarm(cell=CELL))
    steps = [vt.Fill("it", vt.Box((-0.1, -0.1, 0), (0.1, 0.1, 0.02))), vt.Fly("it")]
    motion = vt.Motion(vt.Track({0: (0, -0.2, 0), 0.1: (0, 0.05, 0)}))
    if spins:
        motion = vt.Motion(rotate=vt.Track({0: (0, 0, 0), 0.1: (0, 0, 90)}))
    steps.insert(1 if first else 2, vt.Sink("it", vt.near(SHEET, motion=motion)))
    play(vt.Simulation(world, steps), 4)
    x, y, _ = world["it"].particles["position"].T
    assert (len(x), (x * y < 0).all()) == (400, True) if spins else (len(x), y.min() > 0.05) == (200, True)


def test_a_drain_on_a_floor_takes_what_bounces_and_one_under_it_takes_nothing():
    floor = vt.Walls.floor()
    assert left(vt.near(vt.Box((-1, 0, -1), (1, 0.004, 1))), floor=floor) == 0
    assert left(vt.near(vt.Box((-1, -1, -1), (1, 0, 1))), floor=floor) == 1


def test_sinks_that_a_users_operator_calls_follow_paths_too():
    sinks = [vt.Sink("it", vt.near(vt.Sphere((5, 0, 0), 1))), vt.Sink("it", vt.near(SHEET))]
    assert not len(poured(lambda world, clock: [sink(world, clock) for sink in sinks])["it"].particles)


@pytest.mark.parametrize("first", [False, True], ids=["after", "before"])
def test_a_rate_acts_for_as_long_as_each_particle_is_in_a_thin_region(first):
    slab, seconds = vt.near(vt.Box((-1, -0.004, -1), (1, 0, 1))), 0.004 / 2.0

    def after(operator, name):
        return poured(operator, vt.Flip, first)["it"].particles[name]

    assert after(vt.Heat("it", 1e5, where=slab), "temperature") - 293 == pytest.approx(1e5 * seconds, rel=0.02)
    assert after(vt.Consume("it", "salt", 250, slab), "salt") == pytest.approx(1 - 250 * seconds, rel=0.02)
    assert after(vt.Assign("it", "salt", 0, slab, rate=500), "salt") == pytest.approx(np.exp(-1), rel=0.02)
    assert (after(vt.Assign("it", "salt", 7, vt.near(SHEET)), "salt") == 7).all()
    wide = vt.Nozzle((0, 0.2, 0), (0, -1, 0), 0.15)  # 11,000 particles, so the share varies by 0.002.
    it = poured(vt.Sink("it", slab, rate=1500), first=first, tap=wide)["it"]
    assert len(it.particles) / it.ledger["emitted"] == pytest.approx(np.exp(-3), abs=0.01)


def test_a_run_that_is_resumed_on_every_frame_drains_and_heats_the_same():
    def simulation(world):
        slab = vt.near(vt.Box((0, -0.004, -1), (1, 0, 1)))
        steps = [vt.Emit("it", TAP, 2.0), vt.Sink("it", slab, 300), vt.Gravity("it"), vt.Flip("it")]
        return vt.Simulation(world, [*steps, vt.Heat("it", 1e4, where=slab)])

    whole, broken = vt.World(it=vt.Liquid(CELL)), vt.World(it=vt.Liquid(CELL))
    play(simulation(whole), 4)
    for _ in range(4):
        simulation(broken).advance(1 / 24)
        broken = decode(encode(broken, np.copy), np.copy)
    assert whole["it"].ledger["drained"] > 0
    for name in ("id", "position", "temperature"):
        assert np.array_equal(by_id(whole["it"].particles, name), by_id(broken["it"].particles, name))
