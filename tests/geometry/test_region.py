"""A solid that is voxelised only in a region, against the same one voxelised whole."""

import dataclasses

import numpy as np
import pytest
from support import play

import vitriol as vt
from vitriol.geometry.solids import voxelising
from vitriol.geometry.voxels import voxelize

H = 0.02
REGION = vt.Box((0.2, -0.2, -0.3), (0.7, 0.25, 0.1))
BALL = vt.Sphere((0, 0, 0), 0.55).mesh()


def reversed_faces(mesh):
    return vt.Mesh(mesh.points, mesh.faces[:, ::-1])


def part_of(mesh, kept):
    return vt.Mesh(mesh.points, mesh.faces[kept(mesh.points[mesh.faces].mean(1))])


def in_region(count=4000, box=REGION):
    return np.random.default_rng(0).uniform(*box.bounds, (count, 3))


@pytest.mark.filterwarnings("ignore::vitriol.core.errors.Assumption")
@pytest.mark.parametrize(
    "shape",
    [
        BALL, reversed_faces(BALL), part_of(BALL, lambda at: at[:, 1] > -0.45),
        part_of(BALL, lambda at: at[:, 1] < 0.1),
        vt.ground(2.0, (0, 0, 0)), vt.Sphere((0, 0, 0), 0.55), vt.Box((-1, -0.7, -0.7), (1.2, 0.7, 0.7)).mesh(),
        vt.Box((-1, -0.004, -1), (1, 0, 1)).mesh(),
    ],
    ids=["closed", "inward", "baseless", "bowl", "ground", "primitive", "all round", "thin"],
)  # fmt: skip
def test_the_distance_in_the_region_is_that_of_the_whole(shape):
    whole, part = vt.Solid(shape, H), vt.Solid(shape, H, region=REGION)
    assert part.distance(in_region()) == pytest.approx(whole.distance(in_region()), abs=0.1 * H)
    assert (part.distance(in_region(box=vt.Box((-0.5, -0.5, -0.5), (0, 0.5, 0.5)))) > 0).all()


@pytest.mark.parametrize("shape", [BALL, vt.Box((0, -0.003, -0.2), (0.6, 0, 0)).mesh()])
def test_merging_a_dense_mesh_moves_its_surface_by_under_a_quarter_of_a_cell(monkeypatch, shape):
    dense = vt.refined(shape, 0.6 * H)
    exact = vt.Solid(dense, H, region=REGION).distance(in_region())
    monkeypatch.setattr(voxelize, "_DENSE", 0)
    monkeypatch.setattr(voxelising, "_made", {})
    merged, near = vt.Solid(dense, H, region=REGION).distance(in_region()), np.abs(exact) < H
    assert merged[near] == pytest.approx(exact[near], abs=0.25 * H) and (merged != exact).any()


def test_a_wall_of_fifty_metres_costs_what_one_of_two_does():
    walls = [vt.Box((-half, -half, -0.5), (half, half, 0)).mesh() for half in (1, 25)]
    small, large = (vt.Solid(wall, 0.005, region=vt.Box((-0.1,) * 3, (0.1,) * 3)) for wall in walls)
    assert large.field.tiles.same_as(small.field.tiles)
    assert large.distance(np.array([(0, 0, 0.01), (0, 0, -0.09)])) == pytest.approx([0.01, -0.02], abs=1e-4)


def test_a_piece_that_comes_from_afar_is_there_and_one_that_never_comes_is_not():
    shapes = {name: vt.Box((x, -0.1, -0.2), (x + 0.2, 0.1, 0)).mesh() for name, x in (("comes", 10), ("stays", 20))}
    moves = np.array([[np.eye(4)] * 2, [vt.Motion((-9.7, 0, 0)).at(0), np.eye(4)]])
    solid = vt.Solid(shapes, H, vt.Poses(list(shapes), [0, 1], moves, np.zeros((2, 3))), region=REGION)
    assert [piece.field.volume for piece in solid.split()] == pytest.approx([0.008, 0], rel=0.05)


def test_fire_does_not_go_round_the_faces_of_the_region():
    solid = vt.Solid(vt.Box((-9, -0.1, -9), (9, 0, 9)).mesh(), H, region=REGION)
    world = vt.World(set=solid, marks=vt.Marks(H))
    scorch = vt.Scorch("marks", "set", ignitions=[vt.Ignition((0.4, 0, 0))], speed=5.0, reach=9)
    play(vt.Simulation(world, [scorch]), 8)
    top = in_region(box=vt.Box((0.22, -1e-9, -0.28), (0.68, 0, 0.08)))
    assert np.isfinite(world["marks"].lit_at(top)).all() and np.isinf(world["marks"].lit_at(top - (0, 0.1, 0))).all()


def test_acid_at_the_edge_of_the_region_eats_only_inside_it_and_an_empty_region_is_no_obstacle():
    slab, far = vt.Box((-9, -0.1, -9), (9, 0, 9)).mesh(), vt.Box((0, 5, 0), (1, 6, 1))
    world = vt.World(acid=vt.Liquid(2 * H), set=vt.Solid(slab, H, region=REGION), none=vt.Solid(slab, H, region=far))
    steps = [vt.Fill("acid", vt.Box((0.1, 0, -0.1), (0.35, 0.08, 0))), vt.Carve("set", "acid", np.inf, None, 0.05)]
    play(vt.Simulation(world, [*steps, vt.Fall("set"), vt.Flip("acid")]), 2)
    inside, outside = world["set"].distance(np.array([(0.26, -0.015, -0.05), (0.17, -0.015, -0.05)]))
    assert inside > 0 > outside and not world["none"].volume


ROOM = vt.Box((-1, -0.2, -1), (1, 1, 1)).mesh()


@pytest.mark.parametrize(
    "room",
    [
        {"room": ROOM}, {"room": reversed_faces(ROOM)}, {"room": vt.Box(*ROOM.bounds)},
        {str(n): dataclasses.replace(ROOM, faces=ROOM.faces[n : n + 1], uv=None) for n in range(6)},
        {"room": vt.Mesh(ROOM.points, ROOM.faces[:5])},
    ],
    ids=["outward", "inward", "primitive", "six parts", "one wall missing"],
)  # fmt: skip
def test_what_is_closed_round_open_air_is_a_room(room):
    crate = vt.Box((0.4, -0.2, -0.2), (0.6, 0, 0)).mesh()
    solid = vt.Solid(room | {"crate": crate}, H, region=REGION, air=[(0, 0.5, 0)])
    air, floor, inside = solid.distance(np.array([(0.3, 0.1, 0), (0.3, -0.2, 0), (0.5, -0.1, -0.1)]))
    assert air > 3 * H and floor < 0 and inside < -3 * H


def test_a_room_with_thick_walls_keeps_them():
    outer = vt.Box((-1.2, -0.4, -1.2), (1.2, 1.2, 1.2)).mesh()
    both = vt.Mesh(np.vstack([outer.points, ROOM.points]), np.vstack([outer.faces, ROOM.faces[:, ::-1] + 8]))
    solid = vt.Solid(both, H, region=vt.Box((0, -0.5, 0), (0.3, 0.2, 0.3)), air=[(0, 0.5, 0)])
    assert solid.distance(np.array([(0.1, 0, 0.1), (0.1, -0.3, 0.1)])) == pytest.approx([4 * H, -4 * H])


def test_a_mesh_that_is_voxelised_again_gets_a_field_of_its_own_that_follows_its_settings():
    first, second = (vt.Solid(BALL, H, region=REGION) for _ in range(2))
    np.testing.assert_array_equal(first.original.values, second.original.values)
    first.original.values[:] = 0
    assert vt.Solid(BALL, H, region=REGION).original.values.any()
    assert vt.Solid(BALL, H).volume > 1.1 * second.volume
