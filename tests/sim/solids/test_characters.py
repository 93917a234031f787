"""Characters that are eaten and burnt as they move."""

import copy

import numpy as np
import pytest
from bending import ARM, PERIOD, RADIUS, animated, arm, swung
from support import computed_apart, play

import vitriol as vt
from vitriol.core.compute.kernels import Buffer
from vitriol.shot.cache.store import FrameStore

H = 0.01
SPOT = np.array([(0.15, RADIUS, 0.0)])
RING = np.array([(0.1, r * np.cos(a), r * np.sin(a)) for r in (0, 0.025, 0.05) for a in np.arange(0, 6.3, 0.3)])


def bitten(shapes, spots, radius, time, **motion):
    """Return a world in which balls were carved at `time`, where some points at rest then were."""
    world = vt.World(acid=vt.Liquid(2 * H), arm=vt.Solid(shapes, H))
    world["acid"].particles.add(swung(spots, time, **motion) - world.origin)
    vt.Carve("arm", "acid", np.inf, None, radius)(world, vt.Clock(time, 1e-4))
    return world


def rebuilt(solid, time):
    solid.set_time(time)
    return vt.Reconstruction(solid)(solid)


def test_a_wound_keeps_its_place_on_the_skin_through_a_cycle_and_liquid_meets_it():
    world = bitten(arm(), SPOT, 0.035, 0.2)
    angles = np.linspace(0.3, np.pi - 0.3, 9)
    floor = SPOT + 0.035 * np.column_stack([np.cos(angles), -np.sin(angles), 0 * angles])
    for time in np.linspace(0, PERIOD, 7):
        points = Buffer((swung(np.vstack([floor, SPOT]), time) - world.origin).astype(np.float32))
        found = world.colliders().query(points, time, 1e-3)
        assert found.distance[:-1] == pytest.approx(0, abs=H / 2) and found.distance[-1] > 2 * H
        mesh = rebuilt(world["arm"], time)["solid"]
        wound = mesh.world_points[mesh.attributes["cut"] > 0]
        assert np.linalg.norm(wound - swung(SPOT, time), axis=1) == pytest.approx(0.035, abs=H / 2)


@pytest.mark.parametrize("edge", [0.02, pytest.param(0.0025, marks=pytest.mark.validate)])
def test_away_from_the_damage_points_and_velocities_are_the_animations(edge):
    character = arm(edge)
    solid = bitten(character, SPOT, 0.035, 0.2)["arm"]
    far = np.flatnonzero(np.linalg.norm(character.mesh.points - SPOT, axis=1) > 0.06)
    for time in (0.0, 0.13, 0.25, 2.0):
        mesh, wanted = rebuilt(solid, time)["solid"], character.at(time)
        by_rest = {each.tobytes(): n for n, each in enumerate(mesh.attributes["rest"].astype(np.float32))}
        same = [by_rest[each.tobytes()] for each in character.mesh.points[far].astype(np.float32)]
        assert mesh.attributes["cut"].any()
        assert np.abs(mesh.world_points[same] - wanted.world_points[far]).max() < 1e-5 * 0.6
        assert np.abs(mesh.attributes["velocity"][same] - wanted.attributes["velocity"][far]).max() < 1e-4


def test_poses_that_are_kept_between_frames_change_no_bit_and_serve_no_other_animation():
    solid = bitten(arm(), SPOT, 0.035, 0.2)["arm"]
    rebuild = vt.Reconstruction(solid)
    for time, lift in ((0.13, 0), (0.15, 0), (0.15, 0.02)):
        later = copy.deepcopy(solid)
        later.set_time(time)
        for animation in later.skin.animations.values():
            animation.points = animation.points + lift * animation.points[..., :1] ** 2
        later.skin._poses.clear()
        assert np.array_equal(rebuild(later)["solid"].points, vt.Reconstruction(later)(later)["solid"].points)


def poured(shape, frames=8):
    world = vt.World(acid=vt.Liquid(2 * H), arm=vt.Solid(shape, H))
    jet = vt.Emit("acid", vt.Nozzle((0.1, 0.2, 0), (0, -1, 0), 0.04), 1.0)
    steps = [jet, vt.Gravity("acid"), vt.Contact("acid", "arm"), vt.Carve("arm", "acid", 0.15), vt.Flip("acid")]
    simulation = vt.Simulation(world, steps)
    play(simulation, frames)
    return simulation


def test_a_character_that_stands_still_is_eaten_as_a_rigid_solid_is():
    still = arm(travel=0, swing=0)
    rigid, character = (poured(shape).world["arm"].ledger["eroded"] for shape in (still.mesh, still))
    assert rigid > 50 * H**3 and character == pytest.approx(rigid, rel=0.05)


def eaten_in_motion():
    world = poured(arm(travel=0.1), 6).world
    return np.concatenate([[world["arm"].ledger["eroded"]], world["acid"].particles["position"].ravel()])


@pytest.mark.validate
def test_threads_change_no_bit_and_a_gpu_eats_as_much(tmp_path):
    one, two = (computed_apart(eaten_in_motion, tmp_path, "cpu", threads) for threads in (1, 2))
    assert one[0] > 0 and np.array_equal(one, two)
    assert computed_apart(eaten_in_motion, tmp_path, "gpu", 2)[0] == pytest.approx(one[0], rel=0.05)


def test_a_stored_character_goes_on_with_the_same_bits(tmp_path):
    running = poured(arm(travel=0.1), 4)
    FrameStore(tmp_path).write(4, running.world, {})
    stored = FrameStore(tmp_path).read(4)
    for world in (running.world, stored):
        for step in range(3):
            for operator in running.steps[1:]:
                operator(world, vt.Clock(4 / 24 + 0.01 * step, 0.01))
    assert np.array_equal(stored["arm"].field.values, running.world["arm"].field.values)
    assert np.array_equal(stored["acid"].particles["position"], running.world["acid"].particles["position"])


def test_a_limb_that_is_eaten_through_leaves_the_animation_with_its_speed():
    cut, flown = 10 / 24, 6 / 24  # On the way down, so that the stump does not catch it up.
    world = vt.World(acid=vt.Liquid(2 * H), arm=vt.Solid(arm(), H))
    simulation = vt.Simulation(world, [vt.Fall("arm")])
    play(simulation, 40, fps=96)
    world["acid"].particles.add(swung(RING, cut) - world.origin)
    vt.Carve("arm", "acid", np.inf, None, 0.025)(world, vt.Clock(cut, 1e-4))
    play(simulation, 24, fps=96)
    mesh, centre = rebuilt(world["arm"], cut + flown)["solid"], np.array([(0.1875, 0, 0)])
    speed = (swung(centre, cut + 1e-4) - swung(centre, cut - 1e-4))[0] / 2e-4
    (hand,), fallen = world["arm"].bodies().values(), np.array([0, -9.81 * flown, 0])
    assert speed[1] < -0.9 and hand.velocity == pytest.approx(speed + fallen, abs=0.1 * np.linalg.norm(speed))
    rest, loose = mesh.attributes["rest"], mesh.attributes["piece"] > 0
    path = swung(centre, cut)[0] + (speed + fallen / 2) * flown
    assert np.linalg.norm(mesh.world_points[loose] - path, axis=1).max() < np.hypot(0.0625 + 2 * H, RADIUS) + 4 * H
    assert rest[loose, 0].min() > 0.1 > rest[~loose, 0].max()
    assert mesh.world_points[~loose] == pytest.approx(swung(rest[~loose], cut + flown), abs=H / 2)


def test_fire_spreads_over_the_skin_and_burns_where_the_skin_now_is():
    world = vt.World(acid=vt.Liquid(2 * H), arm=vt.Solid(arm(), H), marks=vt.Marks(2 * H), gas=vt.Gas(4 * H))
    lit = vt.Scorch(
        "marks", "arm", "acid", ignitions=[vt.Ignition((0.25, 0, 0))], speed=0.5, coverage=vt.Sphere((0, 0, 0), 9)
    )
    play(vt.Simulation(world, [lit]), 6)
    points, _ = vt.Kindle("gas", "marks", "arm").sources(world, vt.Clock(0.25, 1e-3))
    on_axis = swung(np.outer(np.linspace(0.18, 0.25, 20), (1, 0, 0)), 0.25)
    away = np.linalg.norm((points + world.origin)[:, None] - on_axis, axis=2).min(1)
    assert len(points) > 20 and away.max() == pytest.approx(RADIUS + world["gas"].cell, abs=H / 2)


def test_a_garment_that_moves_by_itself_takes_its_own_wounds_along():
    cape = vt.refined(
        vt.Mesh([(-0.3, 0.1, -0.1), (0.2, 0.1, -0.1), (0.2, 0.1, 0.1), (-0.3, 0.1, 0.1)], [[0, 3, 2, 1]]), 0.02
    )
    spot = np.array([(0.12, 0.1, 0)])
    world = bitten({"arm": animated(vt.refined(ARM.mesh(), 0.02), swing=0), "cape": animated(cape)}, spot, 0.03, 0.25)
    meshes = rebuilt(world["arm"], PERIOD)
    assert not meshes["arm"].attributes["cut"].any()
    assert np.linalg.norm(meshes["cape"].world_points - swung(spot, PERIOD), axis=1).min() == pytest.approx(0.03, abs=H)


@pytest.mark.parametrize(
    "operator", [vt.Freeze("wax", "arm", vt.during(9, 10)), vt.Drip("wax", "arm", vt.Sphere(SPOT[0], 0.03), time=9)]
)
def test_what_needs_a_rigid_solid_refuses_a_character_on_the_first_step(operator):
    with pytest.raises(vt.VitriolError, match="one rigid body"):
        world = vt.World(wax=vt.Liquid(4 * H), arm=vt.Solid(arm(0.05), 2 * H))
        play(vt.Simulation(world, [operator, vt.Flip("wax")]), 1)
