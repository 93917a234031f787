"""The boolean that works along the curves of intersection, against Manifold's, and the nets that it cuts with."""

import numpy as np
import pytest
from meshes import assert_closed_manifold

import vitriol as vt
from vitriol.core.tiles import TILE_VALUES, Tiles
from vitriol.geometry.meshes import intersection, trimming
from vitriol.geometry.meshes.near_pairs import near_pairs
from vitriol.geometry.meshes.trimming import NEW, LabelledTriangles
from vitriol.geometry.meshing.surface_nets import surface_net
from vitriol.numerics.mesh_query import area_vectors, areas

CELL = 0.04


def labelled(*shapes):
    meshes = [shape.mesh().triangulated() for shape in shapes]
    parts = [LabelledTriangles(mesh.world_points, mesh.faces, np.zeros(len(mesh.faces), int)) for mesh in meshes]
    whole = trimming.concatenated(*parts)
    return whole._replace(source=np.arange(len(whole.faces)))


def net(distance):
    field = vt.Field.of_distance(distance, np.array([[-0.5] * 3, [0.5] * 3]), CELL, 3 * CELL)
    points, faces = surface_net(field)
    return LabelledTriangles(points, faces, np.full(len(faces), NEW))


def bubbles(seed):
    """Return a cutter that makes pits, tunnels and cavities, has parts outside, and has hollows of its own."""
    random = np.random.default_rng(seed)
    centres, radii = random.uniform(-0.35, 0.35, (30, 3)), random.uniform(0.04, 0.13, 30)

    def distance(points):
        each = np.linalg.norm(points[:, None] - centres, axis=2) - radii
        return np.maximum(each.min(1), -0.07 - each.min(1))

    return net(distance)


def area_of_each_source(surface, count):
    return np.bincount(surface.source + 1, areas(surface.points[surface.faces]), count + 1)


def test_a_net_of_noise_is_manifold_and_parts_the_samples_by_their_sign():
    field = vt.Field.filled(Tiles(np.array([[0, 0, 0], [-1, 0, 0], [0, 1, 0], [0, 0, 1]])), 1.0, 1.0)
    field.values[2 * TILE_VALUES :] = np.random.default_rng(0).choice([-1.0, 1.0], 4 * TILE_VALUES)
    points, faces = surface_net(field)
    assert_closed_manifold(vt.Mesh(points, faces))
    below = np.pad(field.dense()[0] < 0, 1)
    assert len(faces) == 2 * sum(np.diff(below, axis=axis).sum() for axis in range(3))


def test_a_net_of_a_ball_has_its_radius_and_volume():
    points, faces, _ = net(vt.Sphere((0.01, 0, 0), 0.4).distance)
    assert np.linalg.norm(points - (0.01, 0, 0), axis=1) == pytest.approx(0.4, abs=0.05 * CELL)
    assert vt.Mesh(points, faces).volume == pytest.approx(4 / 3 * np.pi * 0.4**3, rel=0.02)


def test_no_pair_of_triangles_that_cross_is_missed():
    random = np.random.default_rng(1)
    sizes = np.repeat([0.4, 0.08], [200, 900])[:, None, None]
    corners = (random.random((1100, 1, 3)) + sizes * random.uniform(-1, 1, (1100, 3, 3))).astype(np.float32)
    faces = np.arange(3300, dtype=np.int32).reshape(-1, 3)
    found = np.zeros((200, 900), bool)
    found[tuple(near_pairs(corners.reshape(-1, 3), faces[:200], faces[200:]))] = True
    large, small = corners[:200].astype(float), corners[200:].astype(float)
    meet = ((large.min(1)[:, None] <= small.max(1)) & (large.max(1)[:, None] >= small.min(1))).all(2)
    one, other = (
        np.einsum("abcx,ax->abc", b - a[:, None, :1], area_vectors(a)) > 0 for a, b in ((large, small), (small, large))
    )
    wanted = meet & (one.any(2) & ~one.all(2)) & (other.any(2) & ~other.all(2)).T
    assert wanted.sum() > 1000 and found[wanted].all() and found.sum() < 1.01 * wanted.sum()


@pytest.mark.parametrize("keep_inside", [False, True])
@pytest.mark.parametrize("shape", [vt.Sphere((0, 0, 0), 0.3), vt.Box((-7 * CELL,) * 3, (6.5 * CELL,) * 3)])
@pytest.mark.parametrize("seed", range(3))
def test_each_face_keeps_the_area_that_manifold_leaves_it(shape, keep_inside, seed):
    solid, cutter = labelled(shape), bubbles(seed)
    ours, theirs = (cut(solid, cutter, keep_inside) for cut in (intersection.cut_along_curves, trimming.boolean))
    assert_closed_manifold(vt.Mesh(ours.points, ours.faces))
    assert vt.Mesh(*ours[:2]).volume == pytest.approx(vt.Mesh(*theirs[:2]).volume, rel=1e-5)
    found, wanted = (area_of_each_source(each, len(solid.faces)) for each in (ours, theirs))
    assert found == pytest.approx(wanted, rel=1e-5, abs=1e-7)


def test_a_cutter_that_crosses_nothing_leaves_a_cavity_or_takes_everything():
    solid, ball = labelled(vt.Box((-0.2,) * 3, (0.2,) * 3)), net(vt.Sphere((0, 0, 0), 0.1).distance)
    hollow = intersection.cut_along_curves(solid, ball, False)
    assert vt.Mesh(*hollow[:2]).volume == pytest.approx(0.4**3 - vt.Mesh(*ball[:2]).volume)
    assert not len(intersection.cut_along_curves(solid, net(vt.Sphere((0, 0, 0), 0.45).distance), False).faces)


def test_shells_that_overlap_in_the_cutter_are_left_to_manifold():
    solid, cutter = labelled(vt.Sphere((-0.1, 0, 0), 0.3), vt.Sphere((0.1, 0, 0), 0.3)), bubbles(0)
    with pytest.raises(intersection.Tangled):
        intersection.cut_along_curves(solid, cutter, False)
    ours, theirs = (cut(solid, cutter, False) for cut in (intersection.boolean, trimming.boolean))
    assert all(map(np.array_equal, ours, theirs))
