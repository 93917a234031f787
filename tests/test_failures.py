"""Scenes that break other solvers, where the tests beside each part prove less. docs/robustness.md lists them all."""

import functools

import numpy as np
import pytest
from meshes import assert_closed_manifold, pieces
from scipy.spatial import KDTree
from support import play

import vitriol as vt

pytestmark = pytest.mark.validate


def falling(world, *sources):
    return vt.Simulation(world, [*sources, vt.Gravity("water"), vt.Flip("water")])


def speeds(liquid):
    return np.linalg.norm(liquid.particles["velocity"], axis=1)


def mug(radius, height, wall):
    outer = radius + wall
    return vt.lathe([(0, -wall), (outer, -wall), (outer, height), (radius, height), (radius, 0), (0, 0)])


@pytest.mark.parametrize("viscosity", [0, 5, 30])
def test_the_whole_mesh_keeps_its_volume_through_25_holes(viscosity):
    bars = [(n * 0.2 - 0.05, n * 0.2 + 0.05) for n in range(6)]
    boxes = [vt.Box((a, 0.4, -0.1), (b, 0.47, 1.1)) for a, b in bars]
    boxes += [vt.Box((-0.1, 0.4, a), (1.1, 0.47, b)) for a, b in bars]
    water, tank = vt.Liquid(1 / 24, viscosity=viscosity), vt.Walls((0, 0, 0), (1, 2, 1))
    world = vt.World(water=water, tank=tank, plate=vt.Solid({str(n): box for n, box in enumerate(boxes)}, 1 / 48))
    simulation = falling(world, vt.Fill("water", vt.Box((0.2, 0.5, 0.2), (0.8, 1.1, 0.8))))
    play(simulation, 1)
    start = vt.liquid_surface(water, walls=tank).volume
    for _ in range(40):
        play(simulation, 6)
        assert vt.liquid_surface(water, walls=tank).volume == pytest.approx(water.volume, rel=0.05)
    assert vt.liquid_surface(water, walls=tank).volume / start == pytest.approx(1, abs=0.03)


def test_the_surface_in_a_filled_mug_holds_its_level():
    cell = 0.008
    world = vt.World(water=vt.Liquid(cell), mug=vt.Solid(mug(0.04, 0.14, 0.006), cell / 2))
    simulation = falling(world, vt.Emit("water", vt.Nozzle((0.005, 0.1, 0), (0, -1, 0), 0.014), 0.5, stop=1.0))
    play(simulation, 30)  # The last of the stream has landed.
    levels = []
    for _ in range(41):
        mesh = vt.liquid_surface(world["water"])
        x, y, z = mesh.world_points.T
        levels.append(y[(np.hypot(x, z) < 0.032) & (y > 0.03)].mean())
        play(simulation, 6)
    assert np.abs(np.array(levels) - levels[0]).max() < cell / 2


@pytest.mark.parametrize("far", [0, 1e4])
def test_a_jet_too_fast_for_the_default_cap_is_reported_and_loses_nothing(far):
    at, speed = np.array([far, 0, -far]), 30.0
    world = vt.World(water=vt.Liquid(0.003), stone=vt.Solid(vt.Sphere(at + (0.06, 0, 0), 0.02), 0.0015))
    simulation = falling(world, vt.Emit("water", vt.Nozzle(at, (1, 0, 0), 0.006), speed))
    simulation.steps.append(vt.Sink("water", ~vt.near(vt.Box(at - (0.01, 0.05, 0.05), at + (0.09, 0.05, 0.05)))))
    report = simulation.advance(1 / 24)
    ledger, present = report.ledger["water"], len(world["water"].particles) * 0.0015**3
    assert ledger["emitted"] == pytest.approx(np.pi * 0.006**2 * speed / 24, rel=0.002)
    assert 0 < present < ledger["drained"] == pytest.approx(ledger["emitted"] - present, rel=1e-6)
    assert report.substeps == 200
    assert len(report.notes) == 1 and "cap of 200 substeps" in report.notes[0]


def test_a_fast_nozzle_that_throws_its_liquid_along_leaves_no_gap():
    world = vt.World(water=vt.Liquid(0.02))
    nozzle = vt.Nozzle(vt.Track({0: (0, 0, 0), 1: (12, 0, 0)}), (0, -1, 0), 0.05)
    play(falling(world, vt.Emit("water", nozzle, 1.0)), 6)
    points = world["water"].particles["position"]
    assert world["water"].volume == pytest.approx(np.pi * 0.05**2 / 4, rel=0.002)
    assert pieces(vt.liquid_surface(world["water"])) == 1
    assert np.ptp(points, axis=0).max() > 0.5


VISCOSITIES = (1e-3, 1, 30, 1e3, 1e5, 1e8)


def test_slump_slows_as_viscosity_rises_with_the_default_steps():
    sunk = []
    for viscosity in VISCOSITIES:
        world = vt.World(water=vt.Liquid(0.02, viscosity=viscosity), floor=vt.Walls.floor())
        assert not play(falling(world, vt.Fill("water", vt.Box((0, 0, 0), (0.16, 0.2, 0.16)))), 4).notes
        assert np.isfinite(speeds(world["water"])).all()
        sunk.append(0.1 - world["water"].particles["position"][:, 1].mean(dtype=np.float64))
    assert (np.diff(sunk) < 0).all()


@functools.cache
def dropped_spinning(viscosity):
    """Return a ball's centre after half a second, and the share of its spin that is left after 1/8 s and then."""
    world = vt.World(water=vt.Liquid(0.02, viscosity=viscosity))
    particles = world["water"].particles
    vt.Fill("water", vt.Sphere((0, 0, 0), 0.12))(world, vt.Clock(0, 1))
    particles["velocity"] = np.cross([0, 0, 3.0], particles["position"])
    simulation, spins = falling(world), []
    for frames in (0, 3, 9):
        if frames:
            play(simulation, frames)
        centre = particles["position"].mean(0)
        spins.append(np.cross(particles["position"] - centre, particles["velocity"])[:, 2].sum())
    return centre, spins[1] / spins[0], spins[2] / spins[0]


@pytest.mark.parametrize("viscosity", VISCOSITIES)
def test_a_free_blob_of_any_viscosity_falls_at_g_and_keeps_its_spin(viscosity):
    centre, early, late = dropped_spinning(viscosity)
    assert centre[1] == pytest.approx(-9.81 / 8, rel=0.005)
    assert late == pytest.approx(1, abs=0.06)  # Velocities set by hand have no gradient, so the first steps blur them.
    assert late == pytest.approx(early, rel=0.02)


@pytest.mark.parametrize("viscosity", [0, 1e-3, 30, 1e8])
def test_a_spinning_blob_falls_straight(viscosity):
    assert np.abs(dropped_spinning(viscosity)[0][::2]).max() < 0.006


@pytest.mark.parametrize("vessel", ["walls", "box", "round"])
@pytest.mark.parametrize("viscosity", [0, 100])
def test_no_point_of_a_still_tanks_mesh_moves(vessel, viscosity):
    cell, walls = 1 / 16, vt.Walls((0, 0, 0), (0.47, 1, 0.47)) if vessel == "walls" else None
    sides = [((-0.2, -0.2, -0.2), high) for high in ((0, 0.8, 0.67), (0.67, 0, 0.67), (0.67, 0.8, 0))]
    sides += [(low, (0.67, 0.8, 0.67)) for low in ((0.47, -0.2, -0.2), (-0.2, -0.2, 0.47))]
    if vessel == "round":
        tank, pool = vt.Solid(mug(0.3, 0.8, 0.1), cell / 2), vt.Cylinder((0, 0, 0), (0, 0.53, 0), 0.3)
    else:
        tank = walls or vt.Solid({str(n): vt.Box(*side) for n, side in enumerate(sides)}, cell / 2)
        pool = vt.Box((0, 0, 0), (0.47, 0.53, 0.47))
    water = vt.Liquid(cell, viscosity=viscosity)
    simulation = falling(vt.World(water=water, tank=tank), vt.Fill("water", pool))
    play(simulation, 1)
    last, fastest, moved = vt.liquid_surface(water, walls=walls), [], []
    for _ in range(24):
        play(simulation, 1)
        mesh = vt.liquid_surface(water, walls=walls)
        nearest = KDTree(last.points).query(mesh.points)[1]
        # Along the normal, since a point that slides within the surface changes no shape.
        moved.append(np.abs(((mesh.points - last.points[nearest]) * last.attributes["normal"][nearest]).sum(1)).max())
        fastest.append(speeds(water).max() / 24)
        last = mesh
    assert max(fastest) < 0.01 * cell
    assert max(moved) < 0.05 * cell


def test_a_stream_on_a_knife_edge_winds_up_no_lodged_particle():
    cell = 0.02
    world = vt.World(water=vt.Liquid(cell), blade=vt.Solid(vt.Box((-0.0005, -0.5, -0.2), (0.0005, 0, 0.2)), cell / 2))
    simulation = falling(world, vt.Emit("water", vt.Nozzle((0, 0.2, 0), (0, -1, 0), 0.04), 0.5, stop=0.75))
    simulation.steps.append(vt.Sink("water", ~vt.near(vt.Sphere((0, 0, 0), 0.3))))
    particles, given, before, touched = world["water"].particles, 0.5**2 / 2 + 9.81 * 0.2, {}, 0
    for _ in range(36):
        play(simulation, 1)
        position, speed = particles["position"], speeds(world["water"])
        energy = speed**2 / 2 + 9.81 * position[:, 1]
        assert energy.sum() <= 1.01 * given * len(energy)
        edge = np.flatnonzero(np.hypot(position[:, 0], position[:, 1]) < cell)
        now = {particles["id"][n]: (position[n].copy(), speed[n]) for n in edge}
        lodged = [n for n in now.keys() & before.keys() if np.linalg.norm(now[n][0] - before[n][0]) < cell / 10]
        # Gravity would add 0.41 m/s a frame to one that is held in place and never slowed.
        assert all(now[n][1] - before[n][1] < 0.04 for n in lodged)
        before, touched = now, touched + len(now)
    assert touched > 100


@pytest.mark.parametrize(("level", "meshing_cell"), [(6, None), (6, 1), (6.5, 1)])
def test_a_level_on_the_nodes_is_closed_on_every_frame_still_and_then_sloshing(level, meshing_cell):
    """Levels and meshing cells are in cells. The first two lie on the mesher's cube centres, the last on its nodes."""
    cell = 1 / 16
    water, tank = vt.Liquid(cell), vt.Walls((0, 0, 0), (0.75, 0.75, 0.375))
    tilt = vt.Gravity("water", vt.Track({0.25: (0, -9.81, 0), 0.3: (6, -9.81, 2)}))
    steps = [vt.Fill("water", vt.Box((0, 0, 0), (0.75, level * cell, 0.375))), tilt, vt.Flip("water")]
    simulation = vt.Simulation(vt.World(water=water, tank=tank), steps)
    for _ in range(24):
        play(simulation, 1)
        mesh = vt.liquid_surface(water, walls=tank, cell=meshing_cell and meshing_cell * cell)
        assert_closed_manifold(mesh)
        assert mesh.volume == pytest.approx(water.volume, rel=0.05)


@pytest.mark.parametrize(("viscosity", "spin"), [(0, 0), (1e8, 3)])
def test_a_checker_stays_put_on_liquid_that_the_solver_carries(viscosity, spin):
    cell, box = 0.02, vt.Box((-0.12, -0.08, -0.08), (0.12, 0.08, 0.08))
    shape, world = vt.refined(box.mesh(), cell), vt.World(water=vt.Liquid(cell, viscosity=viscosity))
    model, particles = vt.Mesh(shape.points, shape.faces, shape.points[shape.faces][..., :2]), world["water"].particles
    vt.Fill("water", model, rest=True)(world, vt.Clock(0, 1))
    particles["velocity"] = np.cross([0, 0, spin], particles["position"]) + (1, 2, 0)
    carry = vt.Deformer(model, particles)
    play(falling(world), 12)
    moved = carry(particles)
    turn = vt.Motion(rotate=(0, 0, np.degrees(spin / 2))).at(0)[:3, :3]
    assert np.array_equal(moved.uv, model.uv)
    assert np.abs(moved.world_points - (model.points @ turn.T + (0.5, 1 - 9.81 / 8, 0))).max() < cell / 4
