"""The level-set solver against analytic answers, and against FLIP."""

import numpy as np
import pytest
from meshes import assert_closed_manifold
from support import play

import vitriol as vt
from vitriol.core.compute.kernels import Buffer
from vitriol.core.record import decode, encode
from vitriol.numerics.liquid import level_set

SOLVERS = [vt.Flip, vt.LevelSet]


def own_surface(world):
    """Return the solver's own level set, which nothing has smoothed or resized."""
    grids, cell = world["goo"].level_set, world["goo"].cell
    return vt.Field(grids.tiles, grids.distance * cell, cell, world.origin + cell / 2)


def orbit(keep_volume, cells):
    """Carry a ball once round a circle of twice its radius, and return its surface and exact volume."""

    def whirl(world, clock):
        particles = world["goo"].particles
        middle = particles["position"].mean(0)
        moved = vt.Motion(rotate=(0, 0, 180 * clock.dt)).at(0)[:3, :3] @ middle - middle  # A velocity is a step's mean.
        particles["velocity"] = moved / clock.dt + np.cross([0, 0, np.pi], particles["position"] - middle)

    world = vt.World(goo=vt.Liquid(0.1 / cells))
    steps = [vt.Fill("goo", vt.Sphere((0.2, 0, 0), 0.1)), whirl, vt.LevelSet("goo", keep_volume=keep_volume)]
    play(vt.Simulation(world, steps), 48)
    return own_surface(world)


@pytest.mark.slow
@pytest.mark.parametrize("cells", [6, pytest.param(16, marks=pytest.mark.validate)])
def test_a_ball_keeps_its_volume_and_shape_over_one_rotation(cells):
    surface = orbit(True, cells)
    mesh = vt.field_mesh(vt.Volume({"surface": surface}))
    assert mesh.volume == pytest.approx(4 / 3 * np.pi * 0.1**3, rel=0.03)
    assert np.linalg.norm(mesh.world_points - (0.2, 0, 0), axis=1) == pytest.approx(0.1, abs=surface.cell)


@pytest.mark.slow
def test_without_its_correction_the_balls_volume_drifts():
    exact = pytest.approx(4 / 3 * np.pi * 0.1**3, rel=0.03)
    assert orbit(True, 5).volume == exact and orbit(False, 5).volume != exact


def test_the_grid_carries_the_surface_without_the_markers_help(monkeypatch):
    world = vt.World(goo=vt.Liquid(0.02))
    simulation = vt.Simulation(
        world, [vt.Fill("goo", vt.Sphere((0, 0, 0), 0.12), velocity=(0.6, 0, 0)), vt.Gravity("goo"), vt.LevelSet("goo")]
    )
    play(simulation, 1)
    monkeypatch.setattr(level_set, "correct_with_markers", lambda distance, *_: Buffer.zeros(len(distance)))
    play(simulation, 5)
    points = vt.field_mesh(vt.Volume({"surface": own_surface(world)})).world_points
    assert np.linalg.norm(points - (0.15, -9.81 / 32, 0), axis=1) == pytest.approx(0.12, abs=0.01)


def test_a_still_pool_stays_still_with_hydrostatic_pressure():
    world = vt.World(goo=vt.Liquid(0.02), tank=vt.Walls((0, 0, 0), (0.2, 1, 0.2)))
    solver = vt.LevelSet("goo")
    play(vt.Simulation(world, [vt.Fill("goo", vt.Box((0, 0, 0), (0.2, 0.2, 0.2))), vt.Gravity("goo"), solver]), 6)
    assert np.abs(world["goo"].particles["velocity"]).max() / 24 < 0.01 * 0.02
    assert solver.pressure(world).sample([(0.1, 0.05, 0.1)]) == pytest.approx(9810 * 0.15, rel=0.01)


@pytest.mark.slow
def test_a_cube_rounds_into_a_drop_with_laplaces_pressure():
    world, solver = vt.World(goo=vt.Liquid(0.001, viscosity=0.3, surface_tension=0.072)), vt.LevelSet("goo")
    play(vt.Simulation(world, [vt.Fill("goo", vt.Box((-0.005,) * 3, (0.005,) * 3)), solver]), 5)
    radius = 0.01 * (3 / (4 * np.pi)) ** (1 / 3)
    points = vt.field_mesh(vt.liquid_fields(world, "goo")).world_points
    assert np.linalg.norm(points, axis=1) == pytest.approx(radius, rel=0.07)
    assert solver.pressure(world).sample([(0, 0, 0)]) == pytest.approx(2 * 0.072 / radius, rel=0.1)


@pytest.mark.slow
def test_a_film_on_a_slope_has_nusselts_profile():
    depth, kinematic = 0.08, 0.05
    world = vt.World(
        goo=vt.Liquid(0.01, viscosity=1000 * kinematic),
        floor=vt.Walls.floor(),
        sides=vt.Walls((-9, -9, 0), (9, 9, 0.04)),
    )
    pull = 9.81 * np.array([np.sin(0.35), -np.cos(0.35), 0])
    fill = vt.Fill("goo", vt.Box((-1, 0, 0), (1, depth, 0.04)))
    play(vt.Simulation(world, [fill, vt.Gravity("goo", pull), vt.LevelSet("goo", slip="sides")]), 8)
    along, height, _ = world["goo"].particles["position"].T
    middle = np.abs(along) < 0.04
    exact = pull[0] / kinematic * (height * (depth - height / 2))[middle]
    assert world["goo"].particles["velocity"][middle, 0] == pytest.approx(exact, abs=0.05 * exact.max())


def test_a_stiff_blob_keeps_its_spin():
    world = vt.World(goo=vt.Liquid(0.02, viscosity=1e6))
    vt.Fill("goo", vt.Sphere((0, 0, 0), 0.12))(world, vt.Clock(0, 1))
    particles = world["goo"].particles
    particles["velocity"] = np.cross([0, 0, 3.0], particles["position"])
    play(vt.Simulation(world, [vt.LevelSet("goo")]), 12)
    turning = np.cross(particles["position"], particles["velocity"])[:, 2].sum()
    assert turning / (particles["position"][:, :2] ** 2).sum() == pytest.approx(3, rel=0.05)


@pytest.mark.slow
def test_both_solvers_spread_a_puddle_by_hupperts_law():
    fronts = []
    for solver in SOLVERS:
        world = vt.World(goo=vt.Liquid(0.1 / 6, viscosity=20), floor=vt.Walls.floor())
        fill = vt.Fill("goo", vt.Cylinder((0, 0, 0), (0, 0.1, 0), 0.1))
        play(vt.Simulation(world, [fill, vt.Gravity("goo"), solver("goo")]), 24)
        points = vt.field_mesh(vt.liquid_fields(world, "goo")).world_points
        fronts.append(np.quantile(np.hypot(*points[:, ::2].T), 0.98))
    assert fronts[1] == pytest.approx(fronts[0], rel=0.1)
    assert fronts == pytest.approx([0.89391 * (9.81 / 0.06 * world["goo"].volume ** 3) ** 0.125] * 2, rel=0.1)


def pour(solver):
    """A nozzle on an arm that swings about the Y axis."""
    swing = vt.Motion(rotate=vt.Track({0: (0, 0, 0), 1: (0, 60, 0)}))
    emit = vt.Emit("goo", vt.Nozzle((0.4, 0.25, 0), (0, -1, 0), 0.06, swing), 0.8, attributes={"temperature": 1400})
    world = vt.World(goo=vt.Liquid(0.02, viscosity=40), floor=vt.Walls.floor())
    return vt.Simulation(world, [emit, vt.Gravity("goo"), solver("goo")])


@pytest.mark.slow
@pytest.mark.parametrize("solver", SOLVERS)
def test_a_moving_source_gives_fields_that_hold_its_volume_and_carry_the_surface(solver):
    simulation, before = pour(solver), None
    for frame in range(1, 17):
        play(simulation, 1)
        fields = vt.liquid_fields(simulation.world, "goo", attributes=["temperature"])
        surface, mesh = fields.grids["surface"], vt.field_mesh(fields)
        assert_closed_manifold(mesh)
        assert mesh.attributes["temperature"] == pytest.approx(1400, rel=1e-4)
        if frame > 3:
            assert mesh.volume == pytest.approx(np.pi * 0.06**2 * 0.8 * frame / 24, rel=0.05)
        if frame > 10:  # Once the stream has landed.
            slopes = np.linalg.norm(surface.sample_with_gradient(mesh.world_points)[1], axis=1)
            assert np.mean(np.abs(slopes - 1) < 0.1) > 0.9  # No grid holds a distance round a rim of one cell.
            carried = before.world_points + before.attributes["velocity"] / 24
            assert np.abs(surface.sample(carried[before.world_points[:, 1] < 0.22])).max() < 0.02  # Below the nozzle.
        before = mesh
    top = mesh.world_points[mesh.world_points[:, 1] > 0.23].mean(0)
    assert top[::2] == pytest.approx(0.4 * np.array([np.cos(np.radians(40)), -np.sin(np.radians(40))]), abs=0.02)


@pytest.mark.slow
def test_a_stored_world_resumes_to_the_same_bits():
    first, second = pour(vt.LevelSet), pour(vt.LevelSet)
    play(first, 5)
    second.world = decode(encode(first.world, np.copy), np.copy)
    for simulation in (first, second):
        play(simulation, 3)
    assert np.array_equal(first.world["goo"].level_set.distance, second.world["goo"].level_set.distance)
    assert np.array_equal(first.world["goo"].particles["position"], second.world["goo"].particles["position"])


def test_a_sink_takes_its_part_out_of_the_surface():
    world = vt.World(goo=vt.Liquid(0.02, viscosity=1e4))
    drain = vt.Sink("goo", vt.near(vt.Box((0.1, -1, -1), (1, 1, 1))) & vt.during(0.08))
    play(vt.Simulation(world, [vt.Fill("goo", vt.Box((0, 0, 0), (0.2, 0.1, 0.1))), drain, vt.LevelSet("goo")]), 4)
    assert own_surface(world).volume == pytest.approx(0.001, rel=0.03)
    assert own_surface(world).sample([(0.15, 0.05, 0.05)]) > 0.02
