import numpy as np
import pytest

import vitriol as vt
from vitriol.core.tiles import Tiles
from vitriol.render.points import PointPreview

PIXEL = 2 * 10 * np.tan(np.radians(15)) / 36  # In metres, at the target.


@pytest.fixture(scope="module")
def preview():
    materials = {
        "sparks": vt.light_motes((1e4, 0.0, 0.0), light=0.0, shutter=0.02),
        "embers": vt.embers(),
        "smoke": vt.VolumeMaterial((0, 0, 0)),
    }
    return PointPreview(64, 36, vt.Camera((0, 0, 10), (0, 0, 0)), materials, [], vt.Sky((0, 0, 0), (0, 0, 0)))


def spark(position=(0.0, 0.0, 0.0), velocity=(0.0, 0.0, 0.0), **more):
    return vt.Particles({"position": np.array([position]), "velocity": np.array([velocity]), **more}, radius=0.003)


def test_a_spark_far_under_a_pixel_gives_its_true_light_wherever_it_lies(preview):
    totals = [preview.radiance({"sparks": spark((x, 0.4 * x, 0))}).sum() for x in np.linspace(0, PIXEL, 7)]
    assert totals == pytest.approx([1e4 * np.pi * (0.003 / PIXEL) ** 2] * 7, rel=0.02)


def test_a_streak_is_as_long_as_the_shutter_and_no_brighter(preview):
    still, moving = (preview.radiance({"sparks": spark(velocity=(v, 0, 0))}) for v in (0, 20 * PIXEL / 0.02))
    profile = moving.sum((0, 2))
    assert moving.sum() == pytest.approx(still.sum(), rel=0.02) and (profile > profile.max() / 2).sum() == 20
    assert np.ptp(profile[24:40]) < 0.02 * profile.max()


def test_solids_and_smoke_hide_what_is_behind_them(preview):
    smoke = vt.Field.filled(Tiles([(0, 0, 0)]), 0.25, origin=(-1, -1, 2))
    smoke.values[1024:] = 0.5
    wall, clear = vt.Box((-1, -1, 1), (1, 1, 2)).mesh(), preview.radiance({"sparks": spark()}).sum()
    assert preview.radiance({"sparks": spark(), "wall": wall}).sum() == 0
    assert preview.radiance({"sparks": spark((0, 0, 5)), "wall": wall}).sum() == pytest.approx(4 * clear, rel=0.02)
    layers = preview.layers({"sparks": spark(), "smoke": vt.Volume({"density": smoke})})
    assert layers.beauty.sum() == pytest.approx(clear / np.e, rel=0.1)
    assert layers.lights["emission"].sum() == pytest.approx(layers.beauty.sum())


def test_embers_dim_and_redden_as_they_cool(preview):
    hot, warm, cold = (preview.radiance({"embers": spark(temperature=t)}).sum((0, 1)) for t in (1900.0, 1200.0, 500.0))
    assert hot[0] > 3 * warm[0] > 0 and hot[1] / hot[0] > warm[1] / warm[0] and not cold.any()
