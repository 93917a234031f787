"""Tracing every frame's mesh to its keyframes, on flows whose answer is known."""

import collections

import numpy as np
import pytest
from meshes import pieces

import vitriol as vt
from vitriol.core.compute.kernels import Buffer
from vitriol.core.field import Field
from vitriol.core.tiles import Tiles
from vitriol.core.volume import Volume
from vitriol.post.sculpts.tracing import SurfaceFlow

H, DT = 0.02, 1 / 24
BOUNDS = np.array([(-0.5, -0.4, -0.25), (0.9, 0.4, 0.25)])


class Flow:
    """A clip of fields from a distance and a velocity, each a function of points and the frame."""

    frame_duration = DT

    def __init__(self, frames, distance, velocity):
        self.frames, self.distance, self.velocity, self.reads = frames, distance, velocity, collections.Counter()

    def __len__(self):
        return self.frames

    def __getitem__(self, frame):
        self.reads[frame] += 1
        surface = vt.Field.of_distance(lambda points: self.distance(points, frame), BOUNDS, H, 3 * H)
        at = surface.positions()
        parts = np.pad(np.broadcast_to(self.velocity(at, frame), at.shape).T, ((0, 0), (1024, 0)))
        velocity = tuple(vt.Field(surface.tiles, part, H) for part in parts)
        return {"lava": vt.Volume({"surface": surface, "vel": velocity})}


def ball(points, centre=(0, 0, 0), radius=0.12):
    return np.linalg.norm(points - centre, axis=1) - radius


def ring_and_ball(points):
    ring = np.hypot(np.hypot(points[:, 0], points[:, 2]) - 0.14, points[:, 1]) - 0.05
    return np.minimum(ring, ball(points, (0, 0.2, 0), 0.07))


def rod(points, start, end, radius=0.07):
    along = np.subtract(end, start) + 1e-9
    share = np.clip((points - start) @ along / (along @ along), 0, 1)
    return ball(points, start + share[:, None] * along, radius)


def turn(frames):
    return vt.Motion(rotate=(0, 0, np.degrees(2 * frames * DT))).at(0)[:3, :3]


def spinning(frames, shape=ring_and_ball):
    return Flow(frames, lambda points, frame: shape(points @ turn(frame)), lambda at, _: np.cross((0, 0, 2.0), at))


def test_a_translation_is_undone_after_24_frames():
    step = np.array([0.5, 0.05, 0]) * DT
    flow = Flow(25, lambda points, frame: ring_and_ball(points - frame * step), lambda *_: step / DT)
    mesh = vt.Origins(flow, "lava", [1])(25)
    assert np.linalg.norm(mesh.attributes["rest"] - (mesh.points - 24 * step), axis=1).max() < 0.5 * H
    assert np.median(mesh.attributes["stretch"]) == pytest.approx(1, abs=0.03)


def test_a_step_back_through_a_uniform_flow_is_exact():
    """The flow runs along a flat top, so snapping to the surface can neither help nor hinder."""
    velocity = np.array([0.3, 0, 0.1])

    def slab(points, frame):
        return vt.Box((-0.3, -0.11, -0.17), (0.3, 0.107, 0.17)).distance(points - frame * velocity * DT)

    mesh = vt.Origins(Flow(5, slab, lambda *_: velocity), "lava", [1])(5)
    top = (np.abs(mesh.points - (0.06, 0.107, 0.02)) < (0.2, H, 0.1)).all(1)
    assert top.sum() > 100
    assert mesh.attributes["rest"][top] == pytest.approx(mesh.points[top] - 4 * velocity * DT, abs=1e-6)


@pytest.mark.slow
def test_a_rotation_is_undone_both_ways_and_keys_are_at_rest():
    flow = spinning(50)
    origins = vt.Origins(flow, "lava", [25, 50], fade=10)
    for frame in range(1, 51):
        mesh, keys = origins(frame), origins.keys_at(frame)
        for name, key in zip(("rest", "rest_next"), keys, strict=True):
            there = mesh.attributes[name]
            assert np.linalg.norm(there - mesh.points @ turn(key - frame).T, axis=1).max() < 0.5 * H
            assert np.abs(flow.distance(there, key)).max() < 0.2 * H
            travel = mesh.attributes[name.replace("rest", "travel")]
            assert travel == pytest.approx(10 * DT * np.cross((0, 0, 2.0), there), abs=1e-4)
        assert keys == ((25, 25) if frame <= 40 else (25, 50) if frame < 50 else (50, 50))
        if frame in (25, 50):
            assert np.array_equal(mesh.attributes["rest"], mesh.points) and not mesh.attributes["handover"].any()
    assert set(flow.reads.values()) == {1} and len(flow.reads) == 50


def test_a_step_back_uses_the_velocity_of_the_frame_that_it_leaves():
    """A spinning ball's surface tells nothing, so only the right frame's velocity gives the right angle."""
    rates = {2: 0.0, 3: 3.0, 4: -1.0, 5: 4.0}
    flow = Flow(5, lambda points, _: ball(points), lambda at, frame: np.cross((0, 0, rates.get(frame, 9.0)), at))
    back, ahead = vt.Origins(flow, "lava", [1])(5), vt.Origins(flow, "lava", [5])(1)
    assert back.attributes["rest"] == pytest.approx(back.points @ turn(-3).T, abs=0.1 * H)
    assert ahead.attributes["rest"] == pytest.approx(ahead.points @ turn(3).T, abs=0.1 * H)


def test_tracing_all_at_once_equals_a_mesh_at_a_time_and_snapping_keeps_points_on_the_surface():
    flow = Flow(9, lambda points, frame: ball(points, radius=0.1 + 0.01 * frame), lambda at, _: np.cross((0, 1, 0), at))
    origins, flows = (
        vt.Origins(flow, "lava", [1]),
        {frame: SurfaceFlow(flow[frame]["lava"]) for frame in range(1, 10)},
    )
    for frame in (4, 9):
        mesh = origins(frame)
        snapped, loose = Buffer(mesh.points.copy()), Buffer(mesh.points.copy())
        for now in range(frame, 1, -1):
            for points in (snapped, loose):
                flows[now].advect(points, np.zeros(3), -DT)
            flows[now - 1].snap(snapped, np.zeros(3))
            assert np.abs(flows[now - 1].surface.sample(snapped.read())).max() < 0.1 * H
        assert np.array_equal(snapped.read(), mesh.attributes["rest"])
        assert flows[1].surface.sample(loose.read()).min() > H


def test_both_arms_of_a_fork_come_from_the_trunk():
    def distance(points, frame):
        tips = [(0.02 * (frame - 1), side * 0.012 * (frame - 1), 0) for side in (-1, 1)]
        return np.min([rod(points, (-0.3, 0, 0), (0, 0, 0)), *(rod(points, (0, 0, 0), tip) for tip in tips)], 0)

    def velocity(at, _):
        return np.column_stack([np.ones(len(at)), 0.6 * np.sign(at[:, 1]) * (at[:, 0] > 0), 0 * at[:, 0]]) * 0.02 / DT

    flow = Flow(25, distance, velocity)
    origins = vt.Origins(flow, "lava", [1])
    key, mesh = origins(1), origins(25)
    rest, sculpt = mesh.attributes["rest"], vt.Sculpt.of(key, 0.01 + 0.02 * vt.Attribute("world", axis=0))
    assert len(mesh.faces) > 3 * len(key.faces) and np.abs(distance(rest, 1)).max() < 0.2 * H
    heights = np.einsum("ni,ni->n", vt.sculpted(mesh, sculpt).attributes["displacement"], mesh.attributes["normal"])
    assert heights == pytest.approx(0.01 + 0.02 * rest[:, 0], abs=0.002)
    for side in (-1, 1):
        arm = (side * mesh.points[:, 1] > 0.1) & (mesh.points[:, 0] > 0.25)
        assert np.ptp(rest[arm, 0]) > 0.2 and (side * rest[arm, 1]).mean() > 0


def test_liquid_that_appears_after_a_key_comes_from_the_nearest_place_on_it():
    flow = Flow(4, lambda p, frame: np.minimum(ball(p), ball(p, (0.5, 0, 0), 0.08) + (frame < 3)), lambda *_: 0.0)
    mesh = vt.Origins(flow, "lava", [1])(4)
    rest, late = mesh.attributes["rest"], mesh.points[:, 0] > 0.3
    assert pieces(mesh) == 2 and np.abs(ball(rest)).max() < 0.2 * H and rest[late, 0].min() > 0.1


@pytest.mark.slow
def test_a_sculpted_bump_follows_a_tracer_for_48_frames():
    """The ball drifts, spins and twists, so the flow on its surface is not rigid."""
    drift, start = np.array([0.25, 0, 0]), np.array([0.12, 0.09, 0])

    def velocity(at, frame):
        return drift + (1.5 + 4 * at[:, 1:2]) * np.cross((0, 1, 0), at - drift * (frame - 0.5) * DT)

    flow = Flow(49, lambda points, frame: ball(points, drift * frame * DT, 0.15), velocity)
    origins = vt.Origins(flow, "lava", [1])
    key = origins(1)
    key.attributes["bump"] = 0.03 * np.exp(-(ball(key.points, start + drift * DT, 0) ** 2) / 0.03**2)
    sculpt = vt.Sculpt.of(key, "bump")
    for frame in range(1, 50, 8):
        mesh = vt.sculpted(origins(frame), sculpt)
        spin = vt.Motion(rotate=(0, np.degrees((1.5 + 4 * 0.09) * (frame - 1) * DT), 0)).at(0)[:3, :3]
        peak = np.linalg.norm(mesh.attributes["displacement"], axis=1).argmax()
        tracer = drift * frame * DT + 1.2 * spin @ start
        assert np.linalg.norm(mesh.points[peak] + mesh.attributes["displacement"][peak] - tracer) < H


def test_each_key_shows_its_own_sculpt_and_hands_over_without_a_jump():
    origins = vt.Origins(spinning(14, ball), "lava", [2, 14], fade=10)
    sculpts = {key: vt.Sculpt.of(origins(key), height) for key, height in ((2, 0.01), (14, 0.03))}
    heights = []
    for frame in range(1, 15):
        mesh = vt.sculpted(origins(frame), *(sculpts[key] for key in origins.keys_at(frame)))
        heights.append(np.linalg.norm(mesh.attributes["displacement"], axis=1).mean())
    assert heights[:4] == pytest.approx([0.01] * 4, rel=0.02) and heights[-1] == pytest.approx(0.03, rel=0.02)
    assert np.abs(np.diff(heights)).max() < 1.6 * 0.02 / 10 and heights[-1] - heights[-2] < 0.001


@pytest.mark.parametrize(("keys", "message"), [([], "one frame or more"), ([0], "1 to 5"), ([2.5], "whole numbers")])
def test_bad_keys_are_refused(keys, message):
    with pytest.raises(vt.VitriolError, match=message):
        vt.Origins(spinning(5), "lava", keys)


def test_points_are_carried_by_the_trilinear_velocity_across_tiles_and_by_none_beyond_them():
    random, tiles = np.random.default_rng(0), Tiles(np.indices((3, 3, 3)).reshape(3, -1).T - 1)
    parts = [Field.filled(tiles, 0.1, origin=(5, 0, -2)) for _ in range(3)]
    for part in parts:
        part.values[1024:] = random.normal(size=27 * 512)
    flow, origin = SurfaceFlow(Volume({"surface": parts[0], "vel": tuple(parts)})), np.array([5.0, 0.1, -2])

    def velocity(at):
        return np.stack([part.sample(at + origin) for part in parts], 1)

    points = np.vstack([random.uniform(-0.6, 1.2, (1001, 3)), [[9, 0, 0], [-1e9, 1e6, 0]]]).astype(np.float32)
    first = velocity(points)
    np.testing.assert_allclose(flow.velocity_at(Buffer(points), origin), first, atol=1e-4)
    is_long = np.linalg.norm(first, axis=1, keepdims=True) > 1
    flow.advect(moved := Buffer(points.copy()), origin, -0.01)
    expected = points - 0.01 * np.where(is_long, velocity(points - 0.005 * first), first)
    assert 0.2 < is_long.mean() < 0.8
    np.testing.assert_allclose(moved.read(), expected, atol=1e-5)
