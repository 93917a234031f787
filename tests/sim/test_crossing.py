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


def tank(mask, frames, solver=vt.Flip, depth=0.2, **solids):
    """Return the share that a sink leaves of a still pool, ten cells wide."""
    world = vt.World(it=vt.Liquid(CELL), tank=vt.Walls((0, 0, 0), (0.2, 9, 0.2)), **solids)
    steps = [vt.Fill("it", vt.Box((0, 0, 0), (0.2, depth, 0.2))), vt.Gravity("it"), solver("it"), vt.Sink("it", mask)]
    play(vt.Simulation(world, steps), frames)
    return world["it"].volume / world["it"].ledger["emitted"]


def level(low, high, **more):
    return vt.near(vt.Box((-1, low, -1), (1, high, 1)), **more)


@pytest.mark.parametrize(
    ("low", "high", "solver"), [(-0.01, 0, vt.Flip), (-1, 0.004, vt.Flip), (0, 0.01, vt.Flip), (0, 0.002, vt.LevelSet)]
)
def test_a_tank_empties_through_a_thin_plughole_as_torricelli_says(low, high, solver):
    left_over = tank(vt.near(vt.Box((0.06, low, 0.06), (0.14, high, 0.14))), 12, solver)
    # Between a sharp orifice's coefficient of discharge, and none with the rim of one cell open too.
    most, least = ((1 - 0.5 * area / 0.04 * np.sqrt(9.81 / 0.4)) ** 2 for area in (0.6 * 0.0064, 0.0064 + 0.32 * CELL))
    assert least < left_over < most


@pytest.mark.parametrize(
    ("mask", "height"),
    [
        (level(0.098, 0.1), 0.1),
        (level(0.109, 0.11), 0.11),
        (vt.near(vt.ground(0.3, (0.1, 0.1, 0.1))), 0.1),
        (level(0, 0.001, motion=vt.Motion((0, 0.1, 0))) | vt.near(vt.Sphere((5, 0, 0), 1)), 0.1),
        (vt.near(vt.Box((0.2, 0.1, -1), (0.201, 1, 1))), 0.1),
    ],
    ids="on-faces on-centres mesh moved on-a-wall".split(),
)
def test_a_still_pool_falls_to_the_level_of_a_thin_drain(mask, height):
    assert 0.2 * tank(mask, 24) == pytest.approx(height, abs=CELL / 2)


def test_a_thin_drain_takes_a_jet_on_a_floor_but_not_a_fountain_that_rises_from_it():
    drain = level(-0.0015, 0.0015)
    assert left(drain, solver=vt.Flip, floor=vt.Walls.floor()) == pytest.approx(0, abs=1e-9)
    assert left(drain, solver=vt.Flip, tap=vt.Nozzle((0, 0.004, 0), (0, 1, 0), 0.03)) == 1


def test_a_thin_drain_keeps_its_outline_in_a_liquid():
    assert left(vt.near(vt.Box((0, -0.001, -1), (1, 0, 1))), solver=vt.Flip) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    "mask",
    [level(-1, 0), level(-0.003, -0.002), ~level(0.001, 1), level(0.041, 0.042), level(0, 0.002) & vt.during(9)],
    ids="flush under-the-floor limit above-the-pool later".split(),
)
def test_a_pool_keeps_clear_of_drains_that_it_does_not_reach(mask):
    assert tank(mask, 2, depth=0.04) == pytest.approx(1)


def test_nothing_is_drained_through_a_thin_wall():
    wall = vt.Solid(vt.Box((-0.02, -0.004, -0.02), (0.12, 0, 0.12)), 0.002)
    for top, emptied in ((-0.004, False), (0, True)):
        world = vt.World(it=vt.Liquid(CELL), wall=wall)
        world["it"].particles.add(np.array([(0.05, 0.004, 0.05)]))
        play(vt.Simulation(world, [vt.Sink("it", level(top - 0.001, top))]), 1)
        assert len(world["it"].particles) == (not emptied)


@pytest.mark.parametrize(
    "mask",
    [
        vt.near(vt.Sphere((0.1, 0.1, 0.1), 0.043)),
        vt.near(vt.Box((-0.03, -0.03, -0.03), (0.03, 0.03, 0.03)), motion=vt.Motion((0.1, 0.1, 0.1), (20, 30, 40))),
        vt.near(vt.Cylinder((0.05, 0.06, 0.1), (0.15, 0.13, 0.1), 0.03).mesh()),
    ],
    ids="ball turned-box mesh".split(),
)
def test_a_thick_drain_keeps_its_exact_boundary(mask):
    counts = []
    for element in (vt.Liquid(CELL), vt.Swarm(cell=CELL)):
        element.particles.add(np.random.default_rng(0).uniform(0, 0.2, (20000, 3)))
        play(vt.Simulation(vt.World(it=element), [vt.Sink("it", mask)]), 1)
        counts.append(len(element.particles))
    assert counts[0] == counts[1] < 20000
