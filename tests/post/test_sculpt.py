import dataclasses
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import igl
import numpy as np
import pytest
from devices import start_gpu
from meshes import assert_closed_manifold
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from sculpts import Shape, ball, carried_over_a_ball, curl, sheet, traced

from vitriol.core.errors import VitriolError
from vitriol.core.field import Field
from vitriol.core.mesh import Mesh
from vitriol.core.record import decode, encode
from vitriol.core.volume import Volume
from vitriol.formats.ptex.files import PtexFilter
from vitriol.geometry.shapes import Sphere
from vitriol.post.sculpts.advection import displaced, displacement_map, sculpted
from vitriol.post.sculpts.origins import Origins
from vitriol.post.sculpts.sculpt import Sculpt

LEAN = (0.02, 0.03, -0.01)


def vectors(mesh, *sculpts):
    return sculpted(mesh, *sculpts).attributes["displacement"]


def bump(points, centre=(0, 1, 0)):
    return 0.1 * np.exp(-np.square(points - centre).sum(1, keepdims=True) / 0.09)


def test_one_number_is_a_height_and_three_are_a_vector():
    key = ball()
    np.testing.assert_allclose(vectors(key, Sculpt.of(key, 0.05)), 0.05 * key.attributes["normal"], atol=1e-3)
    np.testing.assert_allclose(vectors(key, Sculpt.of(key, LEAN)) - LEAN, 0, atol=1e-6)
    bare = Mesh(key.points, key.faces)
    np.testing.assert_allclose(vectors(traced(bare), Sculpt.of(key, LEAN)) - LEAN, 0, atol=1e-6)


def test_the_nearest_place_is_libigls():
    key = ball()
    points = np.random.default_rng(0).normal(size=(2000, 3)) * np.logspace(-1, 1, 2000)[:, None]
    nothing = Sculpt.of(key, 0.0)
    fine = displaced(key, nothing, divisions=8).triangulated()
    expected = igl.point_mesh_squared_distance(points, fine.points.astype(float), fine.faces.astype(np.int64))[0]
    found = nothing.look_up(points)[1].blend(key.points)
    np.testing.assert_allclose(np.linalg.norm(found - points, axis=1), np.sqrt(expected), atol=1e-3)


@pytest.mark.parametrize("side", [1, 3, 9, 23, 40])
def test_a_walk_over_a_sheet_finds_the_places_under_it(side):
    key, turn = sheet(side), np.linspace(0, 30, 3000)
    low, high = key.bounds
    under = low + (high - low) * (0.5 + 0.6 * np.stack([np.sin(turn), turn, np.cos(1.7 * turn)], 1))
    found = Sculpt.of(key, 0.0).look_up(under + np.outer(np.sin(5 * turn), (0, 0.02, 0)))[1].blend(key.points)
    np.testing.assert_allclose(found, under.clip(low, high), atol=1e-4)


@pytest.mark.slow
def test_a_gpu_traces_and_looks_up_as_the_cpu_does(gpu):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start_gpu) as pool:
        theirs = pool.submit(carried_over_a_ball).result()
    for found, expected in zip(theirs, carried_over_a_ball(), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-3)


def test_an_overhang_is_reproduced_to_a_texel_where_a_height_cannot():
    key, texel = sheet(16), 1 / 16 / 8
    exact = sheet(256).points + curl(sheet(256).points)
    shape = displaced(key, Sculpt.of(key, Shape(curl), texels=8), divisions=8)
    assert shape.attributes["normal"][:, 1].min() < -0.5
    assert KDTree(exact).query(shape.points)[0].max() < 0.5 * texel
    assert KDTree(shape.points).query(exact)[0].max() < 3 * texel  # The curl stretches texels about four times.
    height = displaced(key, Sculpt.of(key, Shape(lambda points: curl(points)[:, 1:2]), texels=8), divisions=8)
    assert KDTree(exact).query(height.points)[0].max() > 5 * texel


@pytest.mark.parametrize("turn", [(0, 2.5, 0), (np.pi, 0, 0), (0.7, -1.1, 0.4)])
def test_a_bump_rides_and_turns_with_a_spinning_ball_on_another_mesh(turn):
    turn, shift, sculpt = Rotation.from_rotvec(turn), np.array([3, 0, 1]), Shape(lambda at: bump(at) * [1, 1, 0.5])
    frame = ball(0.13)
    rest = turn.inv().apply(frame.points.astype(float))
    frame = traced(dataclasses.replace(frame, points=frame.points + shift), rest)
    expected = turn.apply(sculpt.function(rest))
    assert np.abs(vectors(frame, Sculpt.of(ball(), sculpt)) - expected).max() < 0.008


class Rolling:
    """The fields of a ball that spins about z at 1.5 radians a second, and drifts along x at 1 m/s."""

    frame_duration = 1 / 24

    def __len__(self):
        return 49

    def __getitem__(self, frame):
        sphere = Sphere(((frame - 1) / 24, 0, 0), 1.0)
        surface = Field.of_distance(sphere.distance, sphere.bounds, 0.15, 0.6)
        flow = np.cross([0, 0, 1.5], surface.positions() - sphere.bounds.mean(0)) + [1, 0, 0]
        parts = tuple(Field(surface.tiles, np.pad(part, (1024, 0)), 0.15) for part in flow.T)
        return {"lava": Volume({"surface": surface, "vel": parts})}


def test_a_bump_stays_within_a_cell_of_a_tracer_for_48_frames():
    origins = Origins(Rolling(), "lava", [1])
    sculpt = Sculpt.of(origins(1), Shape(bump))
    for frame in range(1, 50, 6):
        mesh, time = origins(frame), (frame - 1) / 24
        heights = np.maximum(np.linalg.norm(vectors(mesh, sculpt), axis=1) - 0.03, 0)
        tracer = time - np.sin(1.5 * time), np.cos(1.5 * time), 0
        assert np.linalg.norm(np.average(mesh.world_points, 0, heights) - tracer) < 0.15


def test_a_stretch_does_not_turn_the_sculpt_and_tripled_area_has_a_look_up_everywhere():
    key, frame = sheet(8), sheet(24)
    jitter = np.random.default_rng(0).uniform(-0.015, 0.015, frame.points.shape) * [1, 0, 1]
    rest = np.clip(frame.points + jitter, 0, 1)
    frame = traced(Mesh(rest @ [[2, 0, 1], [0, 1, 0], [1, 0, 2]], frame.faces), rest)
    sculpt = Sculpt.of(key, Shape(lambda at: LEAN + 0.01 * at), texels=16)
    np.testing.assert_allclose(vectors(frame, sculpt), LEAN + 0.01 * rest, atol=1e-4)


@pytest.mark.parametrize("rest", [(0.5, 0, 0.5), (1e4, -1e4, 3), (1e30, 0, 0)])
def test_points_with_one_origin_however_far_keep_the_vector(rest):
    frame = traced(sheet(5), np.tile(np.float32(rest), (36, 1)))
    np.testing.assert_allclose(vectors(frame, Sculpt.of(sheet(8), LEAN)) - LEAN, 0, atol=1e-6)


def test_a_seam_between_merged_branches_neither_twists_nor_sweeps_the_key():
    key, frame = sheet(32), sheet(8)
    frame = Mesh(frame.points / 4, frame.faces)
    rest = frame.points + np.where(frame.points[:, :1] > 0.1, [0.7, 0, 0.7], 0)
    sculpt = Sculpt.of(key, Shape(lambda at: LEAN + 10 * bump(4 * at, (2, 0, 2))))
    np.testing.assert_allclose(vectors(traced(frame, rest), sculpt) - LEAN, 0, atol=1e-5)
    np.testing.assert_allclose(displacement_map(traced(frame, rest), sculpt).texels - LEAN, 0, atol=1e-5)


def test_each_key_shows_its_own_sculpt_and_the_handover_is_even():
    first, second = sheet(8), Mesh(sheet(12).points + [5, 0, 0], sheet(12).faces)
    sculpts = Sculpt.of(first, LEAN), Sculpt.of(second, Shape(lambda at: 0.01 * at[:, :1]), texels=64)
    frame = sheet(7)
    for share in (0, 0.25, 1):
        between = traced(frame, rest_next=frame.points + [5, 0, 0], handover=np.full(64, share))
        expected = (1 - share) * np.array(LEAN) + share * 0.01 * (frame.points[:, :1] + 5) * [0, 1, 0]
        np.testing.assert_allclose(vectors(between, *sculpts), expected, atol=1e-5)
        moved = displaced(between, *sculpts, divisions=1).points
        np.testing.assert_allclose(moved, frame.points + expected, atol=1e-5)


@pytest.mark.parametrize("divisions", [1, 3, 4])
def test_displaced_geometry_is_closed_and_keeps_the_other_attributes(divisions):
    key = ball()
    key = traced(key, temperature=1000 + 100 * key.points[:, 0], piece=np.full(len(key.points), 7))
    key = dataclasses.replace(key, uv=key.points[key.faces][..., :2])
    sculpt = Sculpt.of(key, LEAN)
    shape = displaced(sculpted(key, sculpt), sculpt, divisions=divisions)
    assert_closed_manifold(shape)
    assert shape.faces.shape == (divisions**2 * len(key.faces), 4)
    assert shape.attributes.keys() == {"normal", "rest", "temperature", "piece"}
    flat = shape.points - LEAN
    np.testing.assert_allclose(shape.attributes["temperature"], 1000 + 100 * flat[:, 0], atol=1e-3)
    np.testing.assert_allclose(shape.uv, flat[shape.faces][..., :2], atol=1e-5)
    assert (shape.attributes["piece"] == 7).all()
    assert np.einsum("ij,ij->i", shape.attributes["normal"], flat).min() > 0.96


def test_a_keyframes_own_map_is_its_sculpt_and_another_frames_holds_detail_within_its_faces():
    key, ripples = ball(), Shape(lambda at: 0.02 * np.sin(25 * at))
    sculpt = Sculpt.of(key, ripples, texels=8)
    assert np.quantile(np.abs(displacement_map(key, sculpt, texels=8).texels - sculpt.ptex.texels), 0.999) < 1e-4
    frame = traced(ball(0.25))
    ptex = displacement_map(frame, sculpt, texels=16)
    middles = PtexFilter(ptex)(np.arange(len(frame.faces)), 0.5, 0.5)
    np.testing.assert_allclose(middles, ripples.function(frame.points[frame.faces].mean(1)), atol=0.008)
    np.testing.assert_array_equal(ptex.mesh().faces, frame.faces)


def test_a_sculpt_is_stored_in_a_frame():
    sculpt = Sculpt.of(ball(), Shape(bump))
    again = decode(encode(sculpt, lambda array: array), np.copy)
    np.testing.assert_array_equal(vectors(ball(), again), vectors(ball(), sculpt))


def test_an_empty_frame_stays_empty():
    empty, sculpt = Mesh(np.zeros((0, 3)), np.zeros((0, 4))), Sculpt.of(sheet(2), 0.1)
    assert vectors(empty, sculpt).shape == displaced(empty, sculpt).points.shape == (0, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda key, sculpt: Sculpt.of(key.triangulated(), 0.1), "triangles"),
        (lambda key, sculpt: Sculpt.of(key, 0.1, texels=3), "texels is 3"),
        (lambda key, sculpt: Sculpt.of(key, (1, 2)), "shape is"),
        (lambda key, sculpt: Sculpt.of(key, Shape(lambda at: at * np.nan)), "NaN"),
        (lambda key, sculpt: sculpted(sheet(3), sculpt), "no 'rest'"),
        (lambda key, sculpt: sculpted(key, "rock.ptx"), "sculpt is a str"),
        (lambda key, sculpt: sculpted(key, sculpt, sculpt), "no 'rest_next'"),
        (lambda key, sculpt: sculpted(traced(key, key.points * np.nan), sculpt), "'rest' must be"),
        (lambda key, sculpt: sculpted(traced(key, rest_next=key.points, handover=[2] * 9), sculpt, sculpt), "0 to 1"),
        (lambda key, sculpt: displaced(key, sculpt, divisions=0), "divisions is 0"),
        (lambda key, sculpt: displacement_map(key.triangulated(), sculpt), "triangles"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(VitriolError, match=message):
        call(sheet(2), Sculpt.of(sheet(2), 0.1))
