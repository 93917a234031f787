"""What the preview interpolates or keeps, against measuring all of it afresh."""

import dataclasses

import numpy as np
import pytest
from support import computed_apart

import vitriol as vt
from vitriol.core.tiles import Tiles
from vitriol.render.motion.shutter import Shutter
from vitriol.render.points import drawing
from vitriol.render.points.cloud import Streak
from vitriol.render.points.drawing import PointPreview
from vitriol.render.quality import QUALITIES
from vitriol.render.rays import still_hits
from vitriol.render.volumes import veils

LOOKS = {
    "floor": vt.stone(0.3),
    "ball": vt.stone(0.2, (0.6, 0.3, 0.2)),
    "gas": vt.VolumeMaterial((0.7, 0.7, 0.7), density=12.0, flame=15.0),
    "grains": vt.PointMaterial((0.8, 0.7, 0.5)),
}
LIGHTS = [vt.Light((-0.5, 0.8, 0.4), angle=12), vt.Light((0.7, 0.5, -0.2), intensity=0.4, angle=3)]
CAMERA = vt.Camera((0.4, 1.3, 2.6), (0, 0.4, 0), fov=35)
FLOOR = vt.Box((-3, -0.1, -3), (3, 0, 3)).mesh()
OPEN = Shutter(0.02)


def bonfire(seed):
    """A ball that stands in wisps of smoke and flame, beside a cloud of grains."""
    rng, tiles = np.random.default_rng(seed), Tiles(np.indices((4, 4, 4)).reshape(3, -1).T - (2, 0, 2))
    density, flame = (vt.Field.filled(tiles, 0.03) for _ in range(2))
    places = density.positions()
    wisps = np.sin(places @ rng.normal(0, 8, (3, 6)) + rng.uniform(0, 6, 6)).mean(1)
    within = np.maximum(1 - np.linalg.norm(places - (0, 0.45, 0), axis=1) / 0.45, 0)
    density.values[1024:], flame.values[1024:] = (np.maximum(sign * wisps, 0) * within for sign in (1, -1))
    wind = tuple(vt.Field.filled(Tiles(inside=tiles.coords), 1.0, 0, speed) for speed in (1.0, 4.0, 0.0))
    grains = {"position": rng.normal((-0.7, 0.4, 0.2), 0.08, (3000, 3)), "velocity": np.zeros((3000, 3))}
    return {
        "ball": vt.Sphere((0.3 + 0.1 * seed, 0.25, 0.1), 0.25).mesh(),
        "floor": FLOOR,
        "gas": vt.Volume({"density": density, "flame": flame, "vel": wind}),
        "grains": vt.Particles(grains, radius=0.004),
    }


def preview(camera=CAMERA):
    return PointPreview(160, 120, camera, LOOKS, LIGHTS, vt.Sky())


def test_interpolation_changes_a_picture_by_little(monkeypatch):
    frame = bonfire(0)
    quick = preview().render(frame, 0, OPEN).astype(int)
    monkeypatch.setitem(QUALITIES, "draft", dataclasses.replace(QUALITIES["draft"], tolerance=0.0))
    monkeypatch.setattr(veils, "_FINEST", np.inf)
    difference = np.abs(quick - preview().render(frame, 0, OPEN))
    assert 0 < difference.mean() < 0.5 and (difference > 6).mean() < 0.005


@pytest.mark.parametrize("earlier", [CAMERA, vt.Camera((-1, 2, 1.5), (0, 0.2, 0), fov=50)])
def test_a_frame_has_the_same_bits_whatever_was_drawn_before(earlier):
    used = preview(earlier)
    for seed in (1, 2):
        used.radiance(bonfire(seed), 0, OPEN)
    if earlier is not CAMERA:
        used.look_through(CAMERA)
    frame = bonfire(0)
    np.testing.assert_array_equal(used.radiance(frame, 0, OPEN), preview().radiance(frame, 0, OPEN))


def drawn():
    return preview().radiance(bonfire(0), 0, OPEN)


@pytest.mark.validate
def test_one_thread_and_two_give_the_same_bits(tmp_path):
    np.testing.assert_array_equal(computed_apart(drawn, tmp_path, "cpu", 1), computed_apart(drawn, tmp_path, "cpu", 2))


@pytest.mark.validate
def test_a_gpu_interpolates_alike(tmp_path, gpu):
    assert (abs(computed_apart(drawn, tmp_path, "gpu", 2) - drawn()) > 0.02).mean() < 0.01


def test_hits_on_a_still_set_are_kept_until_it_or_the_camera_changes(monkeypatch):
    def fresh(frame, camera, still=("floor", "post")):
        return PointPreview(160, 120, camera, LOOKS, LIGHTS, vt.Sky(), still=still).radiance(frame)

    restore, restored = still_hits._restore, []
    monkeypatch.setattr(still_hits, "_restore", lambda *given: restored.append(restore(*given)))
    here, there = (vt.Sphere((x, 0.2, 0.3), 0.2).mesh() for x in (0.5, -0.4))
    kept, aside = (
        PointPreview(160, 120, CAMERA, LOOKS, LIGHTS, vt.Sky(), still=("floor", "post")),
        vt.Camera((1, 2, 2), (0, 0, 0)),
    )
    for seed, post, camera in ((0, here, CAMERA), (1, here, CAMERA), (1, there, CAMERA), (0, there, aside)):
        if camera is aside:
            kept.look_through(camera)
        frame = {"floor": FLOOR, "post": post, "ball": bonfire(seed)["ball"]}
        np.testing.assert_array_equal(image := kept.radiance(frame), fresh(frame, camera))
        assert np.abs(image - fresh(frame, camera, ())).mean() < 1e-5
    assert len(restored) == 2  # The probes and the pixels of the second frame.


def test_leaving_hidden_points_unlit_changes_no_pixel(monkeypatch):
    frame = bonfire(0) | {"screen": vt.Box((-0.9, 0, 0.6), (-0.5, 1, 0.65)).mesh()}
    culled = (renderer := preview()).radiance(frame)
    assert 0.3 < (renderer._cloud.rows.read() == Streak.NO_ROWS).mean() < 0.9
    monkeypatch.setattr(drawing, "cull_hidden", lambda *given: None)
    np.testing.assert_allclose(culled, preview().radiance(frame), atol=1e-5)
