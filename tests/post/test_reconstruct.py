"""Eaten solids turned back into their assets."""

import dataclasses

import numpy as np
import pytest
from eroding import CELL, carved
from meshes import assert_closed_manifold, pieces

import vitriol as vt
from vitriol.post.reconstruct.assets import CutAsset
from vitriol.post.reconstruct.cutting import Zone


def with_uv(shape, low, high):
    mesh = shape.mesh()
    return dataclasses.replace(mesh, uv=low + mesh.uv * np.float32(high - low))


@pytest.fixture(scope="module")
def pair():
    boxes = {"left": vt.Box((-0.4, 0, -0.2), (0.003, 0.4, 0.2)), "right": vt.Box((0.003, 0, -0.2), (0.4, 0.4, 0.2))}
    solid = vt.Solid({"left": with_uv(boxes["left"], 0.1, 0.4), "right": with_uv(boxes["right"], 0.6, 0.9)}, CELL)
    rebuild = vt.Reconstruction(solid)
    return boxes, solid, rebuild(carved(solid, [(0, 0.4, 0), (0.02, 0.3, 0.1)], 0.14))


def test_assets_stay_within_their_originals_and_add_up_to_the_solid(pair):
    boxes, solid, meshes = pair
    for name, mesh in meshes.items():
        assert_closed_manifold(mesh)
        distance = boxes[name].distance(mesh.world_points)
        assert distance.max() < 0.1 * CELL
        assert abs(distance[mesh.attributes["cut"] == 0]).max() < 0.5 * CELL
        assert (mesh.attributes["cut"][distance < -CELL] == 1).all()
    assert solid.volume < 0.93 * solid.ledger["initial"]
    assert sum(mesh.volume for mesh in meshes.values()) == pytest.approx(solid.volume, rel=0.02)


def test_uvs_never_come_from_the_asset_next_door(pair):
    assert pair[2]["left"].uv.max() < 0.5 < pair[2]["right"].uv.min()


@pytest.mark.slow
def test_new_faces_take_the_nearest_uv_and_none_spans_the_seam():
    solid = vt.Solid(vt.Sphere((0.003, 0.005, 0.007), 0.4), CELL)
    mesh = vt.Reconstruction(solid)(carved(solid, [(0, 0, 0.4), (0.3, 0.1, 0.2)], 0.15))["solid"]
    new = mesh.attributes["cut"][mesh.faces].min(1) == 1
    new[np.flatnonzero(new)[::2]] = False
    points, source = mesh.world_points[mesh.faces[new]].reshape(-1, 3), vt.Sphere((0.003, 0.005, 0.007), 0.4).mesh()
    # Inside a convex mesh, the nearest point is straight out through a face.
    a, b, c = source.points[source.faces.T]
    normals = np.cross(b - a, c - a) / np.linalg.norm(np.cross(b - a, c - a), axis=1, keepdims=True)
    local = np.einsum("fij,pfj->pfi", np.linalg.inv(np.stack([b - a, c - a, normals], -1)), points[:, None] - a)
    within = (local[..., :2] >= -1e-9).all(-1) & (local[..., :2].sum(-1) <= 1 + 1e-9)
    face = np.where(within, abs(local[..., 2]), np.inf).argmin(1)
    shares = local[np.arange(len(face)), face, :2, None]
    exact = (source.uv[face, 0] + ((source.uv[face, 1:] - source.uv[face, :1]) * shares).sum(1)).reshape(-1, 3, 2)
    on_seam = np.ptp(exact, axis=1).max(1) > 0.5
    assert 0 < on_seam.mean() < 0.1
    # A point that is equally near to two facets may take either.
    assert (abs(mesh.uv[new] - exact)[~on_seam].max(-1) < 1e-5).mean() > 0.98
    assert np.ptp(mesh.uv[new], axis=1).max() < 0.04


def test_every_new_corner_off_a_seam_has_the_uv_of_a_nearest_point():
    box, centres = vt.Box((-0.303, 0.004, -0.205), (0.307, 0.409, 0.201)), [(0, 0.409, 0), (0.307, 0.2, 0.02)]
    mesh, chart = box.mesh(), np.array([(1, 0.2), (0.5, 1), (0.3, -0.7)])
    solid = vt.Solid(dataclasses.replace(mesh, uv=mesh.points[mesh.faces] @ chart), CELL)
    eaten = vt.Reconstruction(solid)(carved(solid, centres, 0.12))["solid"]
    new = eaten.attributes["cut"][eaten.faces].min(1) == 1
    corners = eaten.world_points[eaten.faces[new]]
    # Straight out to each of the six sides.
    landed = np.array([np.where(np.arange(3) == axis, side, corners) for side in box.bounds for axis in range(3)])
    sides = np.linalg.norm(landed - corners, axis=-1).argmin(0)
    assert new.sum() > 1000 and len(np.unique(sides)) == 2 and np.isfinite(eaten.uv).all()
    assert np.abs(eaten.uv[new] - np.choose(sides[..., None], landed @ chart)).max() < 1e-5


def test_crumbs_go_and_loose_details_that_were_always_there_stay():
    shapes = [vt.Cylinder((0, 0, 0), (0.8, 0, 0), 0.05).mesh(), vt.Sphere((0, 0.3, 0), 0.04).mesh()]
    faces = np.concatenate([shapes[0].faces, shapes[1].faces + len(shapes[0].points)])
    solid = vt.Solid(vt.Mesh(np.concatenate([shape.points for shape in shapes]), faces), CELL)
    carved(solid, [(0.62, 0, 0)], 0.1)
    everything, tidy = (vt.Reconstruction(solid, smallest)(solid)["solid"] for smallest in (0, 0.001))
    assert (pieces(everything), pieces(tidy)) == (3, 2)
    assert np.array_equal(tidy.points, everything.points[everything.world_points[:, 0] < 0.62])


def test_a_frame_is_the_same_whatever_was_meshed_before_and_carries_the_motion():
    motion = vt.Motion(vt.Track({0: (0, 0, 0), 1: (5, 0, 0)}))
    solid = vt.Solid(vt.Sphere((0, 0, 0), 0.3), CELL, motion)
    rebuild = vt.Reconstruction(solid)
    rebuild(carved(solid, [(0, 0.3, 0)], 0.1))
    carved(solid, [(0.3, 0, 0)], 0.1).time = 1.0
    warm, cold = rebuild(solid)["solid"], vt.Reconstruction(solid)(solid)["solid"]
    assert np.array_equal(warm.uv, cold.uv)
    assert warm.bounds.mean(0) == pytest.approx([5, 0, 0], abs=0.02)


def test_a_bitten_brick_stays_in_its_wall_and_a_thin_rod_stays_too():
    bricks = {str(n): vt.Box((0.1 * n, 0, 0), (0.1 * n + 0.1, 0.1, 0.1)) for n in range(3)}
    wall = carved(vt.Solid(bricks, CELL / 2), [(0.15, 0.12, 0.05)], 0.07)
    assert 0.0003 < vt.Reconstruction(wall, smallest=0.002)(wall)["1"].volume < 0.0009
    rod = carved(vt.Solid(vt.Box((0, 0, 0), (0.04, 1, 0.04)), CELL), [(0.06, 0.5, 0.02)], 0.04)
    assert vt.Reconstruction(rod)(rod)["solid"].volume == pytest.approx(0.04 * 0.04 * 1, rel=0.15)


@pytest.mark.parametrize("shape", [vt.Sphere((0.003, 0.6, 0), 0.6), vt.Box((0.7, 0, 0), (0.705, 0.5, 0.5))])
def test_an_asset_reaches_the_tiles_of_its_own_field_and_has_about_its_volume(shape):
    solid = vt.Solid({"ours": shape.mesh(), "other": vt.Box((-1, -0.3, -1), (1, 0, 1))}, CELL)
    asset, (piece,) = CutAsset(solid, "ours", [Zone(None, CELL)]), solid.split()
    own, (tiles, volume) = piece.parts["ours"], asset.share_of(piece.original)
    assert tiles.find(np.concatenate([own.tiles.coords, own.tiles.inside])).all()
    assert min(volume, asset.volume) == pytest.approx(own.volume, rel=0.15)
