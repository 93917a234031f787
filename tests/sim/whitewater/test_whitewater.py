import numpy as np
import pytest
from support import by_id

import vitriol as vt
from vitriol.core.record import copied
from vitriol.sim.whitewater.fullness import Fullness
from vitriol.sim.whitewater.hosts import one_beside

FRAME = 1 / 24
SPRAY, FOAM, BUBBLE, MIST = range(4)


def pool(cell=0.025, size=(0.5, 0.25, 0.5), radius=0.002, lifetime=1.0, viscosity=0.0):
    """Return a world with water at rest in a tank, which no solver needs to move."""
    water = vt.Liquid(cell, viscosity=viscosity)
    water.add(
        "emitted", (np.indices(np.round(2 * np.array(size) / cell).astype(int)).reshape(3, -1).T + 0.5) * cell / 2, {}
    )
    tank = vt.Walls((0, 0, 0), (size[0], 100, size[2]))
    return vt.World(water=water, white=vt.Swarm(radius, lifetime=lifetime), tank=tank)


def run(world, steps, frames, substeps=1):
    simulation = vt.Simulation(world, [*steps, vt.Froth("white", "water")], min_substeps=substeps)
    for _ in range(frames):
        simulation.advance(FRAME)
    return world["white"]


def seed(world, points, kind, velocity=(0.0, 0.0, 0.0)):
    points = np.array(points, float)
    columns = {"kind": np.full(len(points), kind), "velocity": np.broadcast_to(velocity, points.shape)}
    world["white"].add("emitted", points, columns)


def churned(world, speed, size=1.0):
    """Give the water Taylor-Green vortices, whose speed and size are known whatever the voxel."""
    x, y, z = (world["water"].particles["position"] * (2 * np.pi / (0.25 * size))).T
    flow = np.column_stack([np.sin(x) * np.cos(y) * np.cos(z), -np.cos(x) * np.sin(y) * np.cos(z), 0 * x])
    world["water"].particles["velocity"] = speed * flow
    return world


def made(world, eddy=0.06, substeps=1):
    return run(world, [vt.Aerate("white", "water", eddy)], 1, substeps).ledger["emitted"]


@pytest.mark.parametrize("velocity", [(0, 0, 0), (2, 0, 0)])
def test_water_that_is_still_or_only_travels_makes_none(velocity):
    world = pool()
    world["water"].particles["velocity"] = velocity
    assert made(world) == 0


def test_the_amount_does_not_follow_the_voxel_or_the_substeps():
    usual = made(churned(pool(), 3))
    assert usual > 500
    assert made(churned(pool(), 3), substeps=3) == usual
    for cell in (0.05, 0.0125):
        assert made(churned(pool(cell), 3)) == pytest.approx(usual, rel=0.2)


def test_the_amount_follows_the_froude_weber_and_reynolds_numbers():
    def per_turn(size, viscosity=0.0, speed=3.0):
        world = pool(0.025 * size, size * np.array([0.5, 0.25, 0.5]), 0.001 * size, viscosity=viscosity)
        return made(churned(world, speed * size**0.5, size), 0.06 * size) * size**0.5

    usual = per_turn(1)
    assert per_turn(4) == pytest.approx(usual, rel=0.2)
    assert per_turn(0.01) == per_turn(1, speed=0.3) == 0
    assert per_turn(1, viscosity=1.0) < 0.02 * usual


def test_spray_follows_a_parabola_but_for_drag():
    from scipy.integrate import solve_ivp

    world = pool(radius=0.0025, lifetime=100)
    seed(world, [(0.1, 1, 0.25)], SPRAY, (0.4, 2, 0))
    end = run(world, [], 12).particles.world_positions[0]

    def slope(time, state):
        return [*state[3:], *((0, -9.81, 0) - 0.375 * 0.45 * 1.2 / 2.5 * np.linalg.norm(state[3:]) * state[3:])]

    assert end == pytest.approx((0.3, 2 - 9.81 / 8, 0.25), abs=0.03)
    assert end == pytest.approx(solve_ivp(slope, (0, 0.5), [0.1, 1, 0.25, 0.4, 2, 0], rtol=1e-8).y[:3, -1], abs=0.004)


def test_spray_stops_at_a_wall_and_is_foam_once_it_lands():
    world = pool(lifetime=100)
    seed(world, [(0.4, 0.4, 0.25)], SPRAY, (3, 0, 0))
    points = run(world, [], 10).particles
    assert points["kind"].tolist() == [FOAM] and points.world_positions[0, :2] == pytest.approx((0.49, 0.25), abs=0.013)


def test_only_fast_spray_sheds_mist():
    def mist(speed):
        world = pool(lifetime=2)
        seed(world, np.tile((0.25, 1, 0.25), (200, 1)), SPRAY, (0, speed, 0))
        return (run(world, [], 3).particles["kind"] == MIST).sum()

    assert mist(0.5) <= 1 and mist(20) > 30


@pytest.mark.parametrize(
    ("radius", "viscosity", "speed"),
    [(0.003, 0.0, 0.23), (0.002, 1.0, 2 / 9 * 9810 * 0.002**2)],  # As measured in water, and by Stokes's law.
)
def test_bubbles_rise_at_their_terminal_speed(radius, viscosity, speed):
    world = pool(radius=radius, lifetime=100, viscosity=viscosity)
    seed(world, [(0.25, 0.05, 0.25), (0.01, 0.05, 0.01)], BUBBLE)
    start = by_id(run(world, [], 1).particles, "position")
    points = run(world, [], 12).particles
    assert (by_id(points, "position") - start)[:, 1] == pytest.approx(0.5 * speed, rel=0.05)
    assert points["velocity"][:, 1] == pytest.approx(speed, rel=0.05) and (points["kind"] == BUBBLE).all()


def test_bubbles_become_foam_which_rides_a_surface_that_moves_many_voxels_a_frame():
    world = pool(lifetime=100)
    world = vt.World(water=world["water"], white=world["white"])
    seed(world, np.random.default_rng(0).uniform((0.1, 0.15, 0.1), (0.4, 0.2, 0.4), (100, 3)), BUBBLE)
    start = by_id(run(world, [], 16).particles, "position")

    def carry(world, clock):
        world["water"].particles["position"] += clock.dt * np.array([5, 3, 0], np.float32)

    points = run(world, [carry], 6).particles
    end = by_id(points, "position") - (1.25, 0.75, 0)
    assert len(points) == 100 and (points["kind"] == FOAM).all()
    assert np.abs(end[:, 1] - 0.25).max() < 0.3 * 0.025 and np.abs(end - start).max() < 0.01


@pytest.mark.slow
def test_fizz_is_in_proportion_to_what_is_eaten():
    def fizz(rate, protect=()):
        slab = vt.Solid(vt.Box((-0.1, -0.1, -0.1), (0.3, 0, 0.3)), 0.0125)
        world = vt.World(water=pool(size=(0.2, 0.05, 0.2))["water"], white=vt.Swarm(0.002), slab=slab)
        carve = vt.Carve("slab", "water", rate, None, protect=protect, measure=True)
        swarm = run(world, [carve, vt.Fizz("white", "water", "eating", 50)], 3, 2)
        return swarm.ledger["emitted"], slab.ledger_row()["eroded"]

    (few, little), (many, much) = fizz(0.02), fizz(0.06)
    assert few > 300 and much > 2 * little and many / much == pytest.approx(few / little, rel=0.15)
    assert fizz(0.06, vt.Box((-1, -1, -1), (1, 1, 1)))[0] == 0


def test_a_resumed_world_has_the_same_bits():
    steps = [vt.Aerate("white", "water", 0.06)]
    run(whole := churned(pool(), 3), steps, 3)
    resumed = copied(whole)
    ours, theirs = run(whole, steps, 3).particles, run(resumed, steps, 3).particles
    assert len(ours) > 500 and all(np.array_equal(ours[name], theirs[name]) for name in ours)


@pytest.mark.parametrize("shift", [0.0, 0.009, 0.017, 0.026])
def test_a_wall_is_no_surface_wherever_it_lies_on_the_lattice(shift):
    water = pool()["water"]
    water.particles["position"] += np.float32(shift)
    world = vt.World(water=water, tank=vt.Walls((shift,) * 3, (0.5 + shift, 100, 0.5 + shift)))
    points = shift + np.array([(x, y, 0.25) for y in (0.12, 0.25) for x in (0.002, 0.015, 0.03, 0.25)])
    assert Fullness(world, 0.0, 0.0375).at(points)[0] == pytest.approx(np.repeat([1, 0.5], 4), abs=0.07)


def test_a_host_is_the_first_in_a_points_cell_or_one_beside_it():
    points, others = np.random.default_rng(0).uniform(-12, 12, (2, 600, 3)).astype(np.float32)
    apart = np.abs(np.floor(points[:, None]) - np.floor(others))
    steps, found = np.where(apart.max(2) <= 1, apart.sum(2), 9), one_beside(points, others, 1.0)
    assert np.array_equal(np.where(found < 0, 9, steps[np.arange(600), found]), steps.min(1))
    assert np.array_equal(found[steps.min(1) == 0], steps.argmin(1)[steps.min(1) == 0]) and (steps == 0).sum() > 10
