"""Solids in many moving pieces, and pieces that are cut free."""

import itertools

import numpy as np
import pytest
from support import play

import vitriol as vt
from vitriol.core.compute.kernels import Buffer
from vitriol.core.record import decode, encode

CELL = 0.02


def bricks(counts, size, corner=(0, 0, 0)):
    places = itertools.product(*map(range, counts))
    lows = [corner + np.multiply(place, size) for place in places]
    return {f"wall/{n}": vt.Box(low.tolist(), (low + size).tolist()) for n, low in enumerate(lows)}


def poses(shapes, motion, seconds=1.0):
    """Sample `motion(piece, centre)`, which gives a Motion."""
    centres, times = [shape.bounds.mean(0) for shape in shapes.values()], np.linspace(0, seconds, 25)
    motions = [motion(n, centre) for n, centre in enumerate(centres)]
    return vt.Poses(list(shapes), times, [[each.at(time) for each in motions] for time in times], centres)


def bursting(n, centre):
    random = np.random.default_rng(n)
    shift, turn = (vt.Track({0: (0, 0, 0), 1: random.normal(0, size, 3)}) for size in (0.3, 60))
    return vt.Motion(shift, turn, centre.tolist())


def test_poses_between_samples_follow_a_steady_spin_exactly():
    spin = vt.Motion(vt.Track({0: (0, 0, 0), 1: (1, 2, 3)}), vt.Track({0: (0, 0, 0), 1: (0, 150, 0)}), (5, 0, 1))
    sampled = vt.Poses(["a"], [0, 1], [[spin.at(0)], [spin.at(1)]], [(5, 0, 1)])
    for time in (-1, 0.3, 0.8, 2):
        assert sampled.at(time)[0] == pytest.approx(spin.at(time), abs=1e-12)


def test_bad_poses_are_refused():
    with pytest.raises(vt.VitriolError, match="'a' is scaled"):
        vt.Poses(["a"], [0], [[2 * np.eye(4)]], [(0, 0, 0)])
    with pytest.raises(vt.VitriolError, match="same names"):
        vt.Solid({"b": vt.Sphere((0, 0, 0), 1)}, 0.2, vt.Poses(["a"], [0], [[np.eye(4)]], [(0, 0, 0)]))


def test_distance_and_velocity_among_many_pieces_match_brute_force():
    shapes = bricks((4, 3, 3), 0.1, (1e4, 0, 0))
    moving = poses(shapes, bursting)
    world = vt.World(set=vt.Solid(shapes, CELL / 2, moving))
    points = np.random.default_rng(0).uniform(-0.3, 0.7, (20_000, 3)) + (1e4, 0, 0)
    found = world.colliders().query(Buffer((points - world.origin).astype(np.float32)), 0.5, 0.01)
    now, later = moving.at(0.5), moving.at(0.51)
    rest = np.einsum("pij,nj->pni", np.linalg.inv(now), np.pad(points, ((0, 0), (0, 1)), constant_values=1))
    each = np.array([shape.distance(at[:, :3]) for shape, at in zip(shapes.values(), rest, strict=True)])
    exact, near = each.min(0), np.abs(each.min(0)) < 0.02
    assert near.sum() > 500 and found.distance[near] == pytest.approx(exact[near], abs=0.004)
    assert (found.distance <= exact + 0.004)[exact > 0].all() and (found.distance[exact > 0.04] > 0.035).all()
    clear = np.flatnonzero(near & (np.sort(each, 0)[1] > exact + 0.01))
    piece = each.argmin(0)[clear]
    carried = np.einsum("nij,nj->ni", later[piece], rest[piece, clear])[:, :3]
    assert found.velocity[clear] == pytest.approx((carried - points[clear]) / 0.01, abs=0.01)


def test_the_seams_of_a_fractured_floor_hold_water():
    shapes = bricks((3, 1, 3), 0.1, (-0.047, -0.1, -0.053))
    floor = vt.Solid(shapes, CELL / 2, poses(shapes, lambda *_: vt.Motion(vt.Track({0: (0, 0, 0), 1: (0, 0.1, 0)}))))
    world = vt.World(water=vt.Liquid(CELL), floor=floor, tank=vt.Walls((0, -1, 0), (0.2, 1, 0.2)))
    steps = [vt.Fill("water", vt.Box((0, 0, 0), (0.2, 0.16, 0.2))), vt.Gravity("water"), vt.Flip("water")]
    play(vt.Simulation(world, steps), 12)
    height = world["water"].particles["position"][:, 1]
    assert height.min() > 0.05 - CELL / 2 and height.mean() == pytest.approx(0.13, abs=0.004)


def test_each_moving_piece_is_eaten_and_takes_its_hole_along():
    shapes = {name: vt.Box((x, -0.1, -0.1), (x + 0.2, 0, 0.1)) for name, x in (("wood/0", 0), ("steel/0", 0.2))}
    moving = poses(shapes, lambda n, centre: vt.Motion(
        vt.Track({0.3: (0, 0, 0), 1: (n - 0.5, -0.4, 0)}), vt.Track({0.3: (0, 0, 0), 1: (50, 0, 70)}), centre.tolist()
    ))  # fmt: skip
    world = vt.World(acid=vt.Liquid(CELL), set=vt.Solid(shapes, CELL / 2, moving, {"steel": 0.5}))
    world["acid"].particles.add(np.array([(0.1, 0.005, 0), (0.3, 0.005, 0), (0.2, 0.005, 0.06)]))
    carve = vt.Carve("set", "acid", 0.08, vt.during(0, 0.25), 0.04, release=1, carries={"steel": {"metal": 1}})
    simulation = vt.Simulation(world, [vt.Assign("acid", "old", 1), carve])
    play(simulation, 1)
    simulation.steps = [vt.Carve("set", "acid", 0.08, vt.during(0, 0.25) & vt.between("id", high=2), 0.04)]
    play(simulation, 23)
    solid = decode(encode(world, np.copy), np.copy)["set"]
    for piece, x, depth in zip(solid.split(), (0.1, 0.3), (0.02, 0.01), strict=True):
        assert piece.field.volume < piece.original.volume and not np.allclose(piece.transform, np.eye(4))
        floor = piece.transform @ (x, -depth, 0, 1)
        assert solid.distance(floor[None, :3]) == pytest.approx(0, abs=0.25 * CELL)
        assert piece.field.sample([(0.2 + (x - 0.2) / 8, 0, 0.06)]) > 0.3 * depth  # One drop on a seam eats both.
    released = world["acid"].particles
    fresh = released["id"] > 2
    assert fresh.sum() > 10 and np.array_equal(released["metal"][fresh] > 0, released["position"][fresh, 0] > 0.2)


def test_pieces_that_are_eaten_as_they_tumble_each_keep_one_round_hole():
    shapes = {f"beam/{n}": vt.Box((x, -0.1, -0.1), (x + 0.2, 0, 0.1)) for n, x in enumerate((0, 0.5))}
    moving, spots = poses(shapes, bursting), np.array([(0.1, 0, 0, 1), (0.6, 0, 0, 1)])
    world = vt.World(acid=vt.Liquid(CELL), set=vt.Solid(shapes, CELL / 2, moving))
    world["acid"].particles.add(np.zeros((2, 3)))

    def ride(world, clock):
        world["acid"].particles["position"] = (
            np.einsum("nij,nj->ni", moving.at(clock.time), spots)[:, :3] - world.origin
        )

    play(vt.Simulation(world, [ride, vt.Carve("set", "acid", 0.2, None, 0.035)]), 12)
    bowl = 0.035 * np.array([(0, -1, 0, 0), (0.6, -0.8, 0, 0), (0, -0.6, -0.8, 0)])
    for piece, pose, spot in zip(world["set"].split(), moving.at(0.5), spots, strict=True):
        assert piece.original.volume - piece.field.volume == pytest.approx(2 / 3 * np.pi * 0.035**3, rel=0.1)
        assert world["set"].distance((spot + bowl) @ pose[:3].T) == pytest.approx(0, abs=0.1 * CELL)


def sawn(*more, **others):
    """An arm on a post, which a row of acid cuts through at x = 0.15."""
    gallows = {"post": vt.Box((0, 0, 0), (0.08, 0.5, 0.08)), "arm": vt.Box((0, 0.42, 0), (0.5, 0.5, 0.08))}
    gallows["lamp"] = vt.Sphere((-0.2, 0.3, 0), 0.04)
    world = vt.World(acid=vt.Liquid(CELL), set=vt.Solid(gallows, CELL / 2), floor=vt.Walls.floor(), **others)
    world["acid"].particles.add(
        np.array([(0.15, y, z) for y in np.arange(0.41, 0.52, 0.01) for z in np.arange(0, 0.09, 0.01)])
    )
    carve = vt.Carve("set", "acid", np.inf, vt.during(0, 0.01), radius=0.02)
    return vt.Simulation(world, [carve, *more])


def centre(piece):
    return piece.transform[:3] @ (0.335, 0.46, 0.04, 1)


def test_a_piece_cut_free_falls_at_g_and_comes_to_rest_on_the_floor():
    simulation = sawn(vt.Fall("set"))
    solid = simulation.world["set"]
    play(simulation, 6)
    stump, end = solid.split()
    assert 0.46 - centre(end)[1] == pytest.approx(9.81 / 32, rel=0.01)
    assert end.field.volume == pytest.approx(0.33 * 0.08**2, rel=0.05)
    assert stump.field.sample([(0.3, 0.46, 0.04), (-0.2, 0.3, 0), (0.1, 0.46, 0.04)]).round(2).tolist()[0] > 0
    assert (stump.field.sample([(-0.2, 0.3, 0), (0.1, 0.46, 0.04)]) < 0).all()  # The lamp never touched the rest.
    twin = sawn(vt.Fall("set"))
    twin.world = decode(encode(simulation.world, np.copy), np.copy)
    ledger = play(simulation, 18).ledger["set"]
    assert centre(solid.split()[1]) == pytest.approx([0.335, 0.04, 0.04], abs=0.005)
    assert np.abs(solid.rigid.velocities).max() < 0.01
    assert ledger["initial"] == pytest.approx(ledger["present"] + ledger["eroded"])
    assert ledger["eroded"] == pytest.approx(0.04 * 0.08**2, rel=0.2)
    play(twin, 18)
    assert np.array_equal(twin.world["set"].rigid.poses, solid.rigid.poses)


def test_a_ball_that_rests_just_above_a_post_falls_once_the_post_is_eaten_and_not_before():
    def height(eaten_at):
        shapes = {"post": vt.Box((-0.04, 0, -0.04), (0.04, 0.3, 0.04)), "ball": vt.Sphere((0, 0.365, 0), 0.05)}
        world = vt.World(acid=vt.Liquid(CELL), set=vt.Solid(shapes, CELL / 2), floor=vt.Walls.floor())
        world["acid"].particles.add(np.array([eaten_at]))
        carve = vt.Carve("set", "acid", np.inf, vt.during(0, 0.1), radius=0.09)
        play(vt.Simulation(world, [carve, vt.Fall("set")]), 9)
        heights = np.arange(0.01, 0.5, 0.005)
        return heights[world["set"].distance(np.outer(heights, (0, 1, 0))) < 0].max()

    assert height((0.11, 0.1, 0)) == pytest.approx(0.415, abs=0.01)
    assert height((0, 0.22, 0)) < 0.3


def test_a_falling_piece_tips_off_an_edge_and_an_anchored_one_stays():
    simulation = sawn(vt.Fall("set"), block=vt.Solid(vt.Box((0.12, 0, -0.2), (0.25, 0.2, 0.3)), CELL / 2))
    play(simulation, 30)
    end = simulation.world["set"].split()[1]
    skin = (
        vt.field_mesh(vt.Volume({"surface": end.field})).world_points @ end.transform[:3, :3].T + end.transform[:3, 3]
    )
    assert centre(end)[1] < 0.2 and min(skin[:, 1].min(), simulation.world["block"].distance(skin).min()) > -CELL / 2
    held = sawn(vt.Fall("set", anchors=[vt.Sphere((0.5, 0.46, 0.04), 0.05)]))
    play(held, 3)
    assert len(held.world["set"].split()) == 1


def test_carving_further_into_pieces_than_their_distance_is_known_is_reported():
    def notes(radius):
        shapes = {"a/0": vt.Box((0, -0.1, -0.1), (0.2, 0, 0.1)), "a/1": vt.Box((0.5, -0.1, -0.1), (0.7, 0, 0.1))}
        still = vt.Poses(list(shapes), [0], [[np.eye(4)] * 2], np.zeros((2, 3)))
        world = vt.World(acid=vt.Liquid(0.02), set=vt.Solid(shapes, 0.01, still))
        world["acid"].particles.add(np.array([(0.1, 0, 0)]) - world.origin)
        return vt.Simulation(world, [vt.Carve("set", "acid", 0.2, None, radius)]).advance(1 / 24).notes

    assert not notes(0.03) and "Carve reaches only" in notes(0.06)[0]
