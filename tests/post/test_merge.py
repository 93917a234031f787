import dataclasses
import subprocess
import sys

import numpy as np
import pytest
from meshes import assert_closed_manifold, pieces
from scipy.spatial import ConvexHull, KDTree
from support import asset

from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.geometry.shapes import Box, Sphere, lathe
from vitriol.geometry.voxels.voxelize import distance_field
from vitriol.post.merge.curvature import Curvature
from vitriol.post.merge.merging import Merge
from vitriol.post.models import load_mesh

CELL = 0.05
SPACING = 0.08


def ball(radius=1.0, centre=(0, 0, 0), count=1500):
    """Return a sphere of uneven triangles."""
    y, turn = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * 2.399963
    points = np.stack([np.sqrt(1 - y * y) * np.cos(turn), y, np.sqrt(1 - y * y) * np.sin(turn)], 1)
    faces = ConvexHull(points).simplices
    inward = np.linalg.det(points[faces]) < 0
    faces[inward] = faces[inward, ::-1]
    return Mesh(points * radius + centre, faces)


def moved(mesh, points, **attributes):
    return dataclasses.replace(mesh, points=points, attributes=attributes)


def together(a, b):
    return Mesh(np.concatenate([a.points, b.points]), np.concatenate([a.faces, b.faces + len(a.points)]))


def filling(radius=1.0, spacing=SPACING):
    at = (np.indices((40, 40, 40)).reshape(3, -1).T - 19.5) * spacing
    at += np.random.default_rng(0).uniform(-0.3, 0.3, at.shape) * spacing
    return at[np.linalg.norm(at, axis=1) < radius]


def liquid(position, rest, spacing=SPACING, **columns):
    return Particles({"position": position, "rest": rest, **columns}, radius=spacing / 2)


def radii(mesh, centre=(0, 0, 0)):
    return np.linalg.norm(mesh.world_points - centre, axis=1)


def ripples(points):
    return np.sin(14 * points[:, 0]) * np.sin(14 * points[:, 1])


def crossings(mesh):
    """Count the edges that pierce a triangle with which they share no point."""
    faces, points = mesh.triangulated().faces, mesh.points.astype(np.float64)
    pairs = KDTree(points[faces].mean(1)).query_pairs(1.5 * np.ptp(points[faces], axis=1).max(), output_type="ndarray")
    pairs = pairs[(faces[pairs[:, 0], :, None] != faces[pairs[:, 1], None]).all((1, 2))]
    first, second = points[faces[np.concatenate([pairs, pairs[:, ::-1]])]].transpose(1, 2, 0, 3)

    def side(a, b, c, d):
        return np.sign(np.round(np.einsum("ij,ij->i", np.cross(b - a, c - a), d - a), 12))

    count = 0
    for n in range(3):
        through = side(*second, first[n]) * side(*second, first[n - 1]) < 0
        p, q, corners = first[n, through], first[n - 1, through], second[:, through]
        count += (np.abs(sum(side(p, q, corners[k], corners[k - 1]) for k in range(3))) == 3).sum()
    return count


@pytest.fixture(scope="module")
def rest():
    return ball()


@pytest.fixture(scope="module")
def merge(rest):
    return Merge(rest, CELL)


def test_a_drip_joins_the_mesh_and_the_volume_is_their_union(rest, merge):
    big, small, apart = 1.0, 0.6, 1.2
    lens = np.pi * (big + small - apart) ** 2 * (apart**2 + 2 * apart * (big + small) - 3 * (big - small) ** 2)
    merged = merge(rest, [ball(small, (apart, 0, 0))])
    assert_closed_manifold(merged)
    assert pieces(merged) == 1
    assert merged.volume == pytest.approx(4 / 3 * np.pi * (big**3 + small**3) - lens / (12 * apart), rel=0.005)


def test_a_drip_has_a_fillet_and_changes_nothing_three_cells_away(rest, merge):
    centre, at = np.array([0, 1.1, 0]), filling(0.25, 0.03)
    drip, cold = liquid(at + centre, at, 0.03, heat=np.ones(len(at))), moved(rest, rest.points, heat=np.zeros(1500))
    bare, wet, hard = merge(cold), merge(cold, [drip]), merge(cold, [drip], blend=0)
    far = radii(wet, centre) > 0.25 + 3 * CELL
    assert KDTree(bare.points).query(wet.points[far])[0].max() < 0.05 * CELL
    clear = [np.minimum(radii(mesh) - 1, radii(mesh, centre) - 0.25).max() / CELL for mesh in (hard, wet)]
    assert clear[0] < 0.35 < clear[1] < 0.8
    heat = wet.attributes["heat"]
    assert not heat[far].any() and heat[radii(wet) > 1 + 3 * CELL].min() > 0.999
    assert 0.1 < np.abs(heat[wet.faces] - heat[wet.faces[:, :1]]).max() < 0.7


def test_a_mesh_folded_through_itself_comes_out_clean():
    rest = ball(count=600)
    x, y, z = rest.points.T
    points = np.stack([(1 + 0.45 * y) * np.cos(4 * x), (1 + 0.45 * y) * np.sin(4 * x), 0.45 * z + 0.1 * x], 1)
    points[rest.faces[0]] = points[rest.faces[0, 0]]
    assert crossings(moved(rest, points)) > 0
    merged = Merge(rest, 0.15)(moved(rest, points))
    assert_closed_manifold(merged)
    a, b, c = merged.points[merged.triangulated().faces.T]
    assert np.linalg.norm(np.cross(b - a, c - a), axis=1).min() > 1e-4 * 0.15**2
    assert pieces(merged) == 1 and crossings(merged) == 0


@pytest.mark.parametrize("mirror", [1, -1])
def test_buried_parts_leave_no_dent_or_bubble(mirror):
    outer, inner = ball(), ball(0.5, (3, 0, 0))
    # One lies just under the skin. The other is inside out, so that it cancels the matter round it.
    buried = (inner.points - [3, 0, 0]) * [mirror, 1, 1] + [0.49 if mirror > 0 else 0.2, 0, 0]
    both = together(outer, inner)
    merged = Merge(both, CELL)(moved(both, np.concatenate([outer.points, buried])))
    assert pieces(merged) == 1
    assert np.abs(radii(merged) - 1).max() < 0.1 * CELL


def test_rest_heat_and_masks_follow_a_known_deformation(rest, merge):
    def twisted(points, rate):
        x, y, z = points.T
        return np.stack(
            [x * np.cos(rate * y) - z * np.sin(rate * y), y, x * np.sin(rate * y) + z * np.cos(rate * y)], 1
        )

    p, stretch = rest.points, np.array([1.3, 0.6, 1])
    mesh = moved(rest, twisted(p, 1.2) * stretch + 5, heat=(p[:, 0] + 1) / 2, mask=p[:, 2] > 0.2, velocity=2 * p)
    merged = merge(mesh)
    began, found = twisted((merged.world_points - 5) / stretch, -1.2), merged.attributes
    assert np.linalg.norm(found["rest"] - began, axis=1).max() < 0.3 * CELL
    assert np.abs(found["heat"] - (began[:, 0] + 1) / 2).max() < 0.01
    assert np.abs(found["velocity"] - 2 * began).max() < 0.04
    assert found["mask"].min() == 0 and found["mask"].max() == 1
    assert np.abs(began[(found["mask"] > 0.5) != (began[:, 2] > 0.2), 2] - 0.2).max() < CELL


def test_uvs_follow_and_no_face_spans_the_seam():
    rest = lathe([(0, 0), *((0.6, y) for y in np.linspace(0, 1, 6)), (0, 1)], segments=48)
    merged = Merge(rest, CELL)(moved(rest, rest.points * [1, 1.5, 1] + 2))
    at = merged.world_points[merged.faces] - 2
    side = (np.abs(at[..., 1] - 0.75) < 0.6).all(1)
    u, turn = merged.uv[side, :, 0], np.arctan2(at[side, :, 0], at[side, :, 2]) / (2 * np.pi)
    assert np.ptp(u, axis=1).max() < 0.03
    assert np.abs((u - turn + 0.5) % 1 - 0.5).max() < 0.005


def test_shading_of_a_coarse_ball_converges_on_a_true_one():
    rest, light = ball(count=400), np.array([0.48, 0.6, 0.64])

    def error(cell, **settings):
        merged = Merge(rest, cell, **settings)(rest)
        true = merged.world_points / radii(merged)[:, None]
        return np.sqrt(np.mean(((merged.attributes["normal"] - true) @ light) ** 2))

    assert error(0.05) < 1 / 255 < error(0.05, crease=0) / 3
    assert error(0.05) < error(0.4) / 2


def test_rounding_a_very_coarse_mesh_does_not_swell_it():
    rest = ball(count=80)
    assert rest.volume < 0.94 * 4 / 3 * np.pi
    assert Merge(rest, 0.08)(rest).volume == pytest.approx(rest.volume, rel=0.02)


def test_hard_edges_hold_and_holes_and_sheets_are_closed():
    box = Box((0, 0, 0), (1, 1, 1)).mesh().triangulated()
    card = Mesh(np.array([[2, 0, 0], [3, 0, 0], [3, 1, 0.3]]), [[0, 1, 2]])
    rest = together(Mesh(box.points, box.faces[1:]), card)
    merged = Merge(rest, CELL)(rest)
    assert_closed_manifold(merged)
    at = merged.world_points
    assert pieces(merged) == 2 and at[:, 0].max() > 3
    assert np.abs(np.abs(at[at[:, 0] < 1.5] - 0.5).max(1) - 0.5).max() < 0.4 * CELL


def test_liquid_never_shows_through_a_sound_mesh_even_where_it_is_pushed(rest, merge):
    p, at = rest.points, filling()
    push = 0.3 * np.sign(p[:, 0]) * np.exp(-8 * (p[:, 1] ** 2 + p[:, 2] ** 2))
    mesh = moved(rest, p * (1 + 0.04 * ripples(p) + push)[:, None], torn=(p[:, 1] < -0.85) * 1.0)
    alone, merged = merge(mesh), merge(mesh, liquid=liquid(at, at))
    away = KDTree(alone.points).query(merged.points)[0]
    assert away[merged.world_points[:, 1] > -0.3].max() < 0.1 * CELL < 0.3 * CELL < away.max()


def test_a_tearing_mesh_hands_over_gradually_and_keeps_its_volume(rest, merge):
    at, squash, last = filling(), np.array([2, 0.25, 2]), None
    puddle = liquid(at * squash, at, heat=np.full(len(at), 0.8))
    wrong = rest.points * squash * [1, 1.4, 1]
    for torn in np.linspace(0, 1, 6):
        mesh = moved(rest, wrong, torn=np.full(1500, torn), heat=np.zeros(1500), side=rest.points[:, 0] > 0)
        merged = merge(mesh, liquid=puddle)
        assert last is None or KDTree(last.points).query(merged.points)[0].max() < 1.3 * CELL
        last = merged
    assert pieces(merged) == 1
    assert merged.volume == pytest.approx(4 / 3 * np.pi, rel=0.02)
    assert merged.attributes["heat"] == pytest.approx(0.8, abs=1e-4)
    x = merged.world_points[:, 0]
    assert np.abs(merged.attributes["rest"][:, 0] - x / 2).max() < 2 * SPACING
    assert ((merged.attributes["side"] > 0.5) == (x > 0))[np.abs(x) > 0.5].all()


def test_liquid_that_left_the_mesh_shows_and_a_torn_mesh_with_no_liquid_goes(rest, merge):
    at, drop = filling(), filling(0.3)
    merged = merge(rest, liquid=liquid(np.concatenate([at, drop - [0, 2, 0]]), np.concatenate([at, drop])))
    assert pieces(merged) == 2
    assert np.abs(radii(merged, (0, -2, 0))[merged.world_points[:, 1] < -1.2] - 0.3).max() < CELL

    balloon = moved(rest, rest.points * 2.2, torn=np.ones(1500))
    assert radii(merge(balloon, liquid=liquid(at, at))).max() < 1 + CELL
    assert not len(merge(balloon, liquid=Particles(radius=SPACING / 2)).faces)
    spike = rest.points.copy()
    spike[0, 1] += 4
    assert radii(merge(moved(rest, spike), liquid=liquid(at, at))).max() < 1.4


def test_far_from_zero_nothing_changes(rest, merge):
    placed = dataclasses.replace(rest, transform=np.eye(4) + np.eye(4, k=3) * 1e4)
    at = filling()
    particles = Particles({"position": at, "rest": at}, (1e4, 0, 0), SPACING / 2)
    torn = (rest.points[:, 1] < 0) * 1.0
    far = Merge(placed, CELL)(moved(placed, rest.points, torn=torn), liquid=particles)
    near = merge(moved(rest, rest.points, torn=torn), liquid=liquid(at, at))
    away, twin = KDTree(near.world_points).query(far.world_points - [1e4, 0, 0])
    assert np.quantile(away, 0.999) < 0.01 * CELL
    assert np.abs(far.attributes["rest"] - [1e4, 0, 0] - near.attributes["rest"][twin]).max() < 0.5 * CELL


def test_curvature_is_even_on_a_remeshed_ball_and_signed_on_ripples(rest, merge):
    merged = merge(rest)
    for found in (merged.attributes["curvature"], Curvature(merged, 3 * CELL)(merged)):
        assert np.abs(found - 1).max() < 0.05
    assert np.ptp(Curvature(merged, 0.1 * CELL)(merged)) > 0.5

    fine = ball(count=6000)
    height = ripples(fine.points)
    fine.faces[::3] = fine.faces[::3, ::-1]
    corners = (fine.points * (1 + 0.03 * height)[:, None])[fine.faces]
    loose = Mesh(corners.reshape(-1, 3), np.arange(fine.faces.size).reshape(-1, 3))
    found, height = Curvature(loose, 0.03)(loose), height[fine.faces.ravel()]
    assert found[height > 0.8].min() > 1.5 and found[height < -0.8].max() < 0


def test_curvature_is_steady_in_time_and_does_not_lag(rest, merge):
    random = np.random.default_rng(0)
    sizes = 1 / np.linspace(1, 1.4, 9)
    frames = [moved(rest, rest.points * (size + random.normal(0, 0.001, (1500, 1)))) for size in sizes]
    steady, raw = [], []
    for n in range(2, 7):
        merged = merge(frames[n], before=frames[:n], after=frames[n + 1 : n + 3])
        tracked = KDTree(merged.attributes["rest"]).query(rest.points)[1]
        steady.append(merged.attributes["curvature"][tracked])
        raw.append(Curvature(merged, CELL)(merged)[tracked])
    assert np.diff(steady, 2, axis=0).std() < np.diff(raw, 2, axis=0).std() / 3
    assert np.mean(steady, 1) == pytest.approx(1 / sizes[2:7], rel=0.005)
    assert Curvature(rest, CELL)(frames[0], [], frames[1:3]).mean() == pytest.approx(1, rel=0.005)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rest, merge: Merge(rest, 0), "cell is 0"),
        (lambda rest, merge: Merge(rest, 1e-6), "larger cell"),
        (lambda rest, merge: Merge(rest, 5), "too large"),
        (lambda rest, merge: Merge(rest, 0.2, ["heet"])(moved(rest, rest.points, heat=np.ones(1500))), "'heat'"),
        (lambda rest, merge: merge(ball(count=20)), "20 points"),
        (lambda rest, merge: merge(rest, before=[ball(count=20)], after=[rest]), "1,500 points"),
        (lambda rest, merge: merge(rest, rest), "list of"),
        (lambda rest, merge: merge(rest, [Mesh(rest.points, rest.faces[1:])]), "open"),
        (lambda rest, merge: merge(rest, blend=1.0), "blend is 1"),
        (lambda rest, merge: merge(rest, liquid=Particles({"position": np.zeros((1, 3))})), "'rest'"),
        (lambda rest, merge: merge(moved(rest, rest.points, heat=np.ones(3))), "shape"),
        (lambda rest, merge: merge(moved(rest, rest.points, heat=np.full(1500, np.nan))), "NaN"),
        (lambda rest, merge: merge(moved(rest, rest.points * 1e9)), "cells from"),
    ],
)
def test_bad_input_is_named(rest, merge, call, message):
    with pytest.raises(VitriolError, match=message):
        call(rest, merge)


def test_curvature_is_measured_again_once_a_mesh_is_changed_in_place():
    mesh = Sphere((0, 0, 0), 1.0).mesh()
    curvature = Curvature(mesh, 0.1)
    first = curvature(mesh)
    mesh.points[1] *= 1.2
    moved = curvature(mesh)
    assert np.array_equal(moved, Curvature(Sphere((0, 0, 0), 1.0).mesh(), 0.1)(mesh))
    assert not np.array_equal(moved, first)
    mesh.transform[:3, :3] *= 2
    np.testing.assert_allclose(curvature(mesh), moved / 2, rtol=1e-3, atol=1e-3)


def melted(device, threads):
    code = f"""
import hashlib, sys
sys.path[:0] = {sys.path!r} + [{__file__.rpartition("test_merge")[0]!r}]
from test_merge import *
from vitriol.core.compute.device import use_device
use_device({device!r}, {threads})
rest, at = ball(), filling()
mesh = moved(rest, rest.points * 1.03, torn=(rest.points[:, 1] < 0) * 1.0)
out = Merge(rest, CELL)(mesh, [ball(0.3, (1, 0, 0))], liquid=liquid(at, at))
print(hashlib.sha256(b"".join(a.tobytes() for a in (out.points, *out.attributes.values()))).hexdigest(), out.volume)
"""
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()[-2:]


@pytest.mark.validate
def test_a_merge_is_the_same_on_any_threads_and_close_on_a_gpu(gpu):
    one = melted("cpu", 1)
    assert one == melted("cpu", 3)
    assert float(melted("gpu", 1)[1]) == pytest.approx(float(one[1]), rel=1e-4)


@pytest.mark.validate
@pytest.mark.parametrize("name", ["demosthenes-low-res.obj", "suzanne.ply", "UtahTeapot.usd"])
def test_a_real_model_slumps_into_a_puddle_of_its_own_volume(name):
    rest = load_mesh(asset(name))
    low, size = rest.bounds[0], np.ptp(rest.bounds, axis=0)
    spacing = size.max() / 100
    solid = distance_field([rest], spacing / 2, thicken=False)
    at = low + (np.indices(np.ceil(size / spacing).astype(int)).reshape(3, -1).T + 0.5) * spacing
    at, merge = at[solid.sample(at) < 0], Merge(rest, size.max() / 180)
    for time in (0, 0.4, 0.8, 1.5):
        levels = np.linspace(-0.1, 1.1, 1201)
        spread = np.sqrt(1 + 4 * np.clip((time - levels) / 0.45, 0, 1) ** 2)
        flowed = []
        for points in (rest.world_points - low, at - low):
            wide = np.interp(points[:, 1] / size[1], levels, spread)
            height = np.interp(points[:, 1] / size[1], levels, np.cumsum(spread**-2) / 1000) * size[1]
            x, z = (points - size / 2)[:, ::2].T * wide
            flowed.append((np.stack([x, height, z], 1), np.clip((wide - 1.3) / 0.7, 0, 1)))
        mesh = Mesh(flowed[0][0], rest.faces, attributes={"torn": flowed[0][1]})
        merged = merge(mesh, liquid=liquid(flowed[1][0], at, spacing))
        assert_closed_manifold(merged)
        assert merged.volume == pytest.approx(solid.volume, rel=0.03)
