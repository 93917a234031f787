"""How the effects' fires look with no tuning: their exposure, and their limits."""

import numpy as np
import pytest

import vitriol as vt
from vitriol import effects as fx
from vitriol.render.preview import Preview

WHITE = 30  # The luminance from which a picture shows flame as white.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "fire"), [(1.0, 8), *(pytest.param(size, 1, marks=pytest.mark.validate) for size in (0.1, 20.0))]
)
def test_burning_wood_is_bright_and_never_white_at_any_size_or_fierceness(size, fire, tmp_path):
    def shot(take):
        block = vt.Box((0, 0, 0), (size, 0.6 * size, size))
        scene = fx.Scene({"block": block}, take, substances={"block": "wood"}, floor=0, voxel_size=size / 24)
        return scene.deliver(fx.Fire("block", fire=fire, spread=100, burn_away=0, embers=0))

    run = vt.run(shot, out=tmp_path, frames=3, time_scale=8 * max(size, 1) ** 0.5, passes="blaze", device="cpu")
    delivery = shot(vt.Take())
    preview = Preview(96, 54, delivery.camera, delivery.materials, [], vt.Sky((0, 0, 0), (0, 0, 0)))
    luminance = preview.radiance({"fire": run.clips["blaze"][3]["gas"].delivered}) @ [0.2126, 0.7152, 0.0722]
    assert np.quantile(luminance, 0.99) > 0.5 and luminance.max() < WHITE


@pytest.mark.parametrize(("distance", "is_feathered"), [(2.5, False), (30.0, True)])
def test_smoke_thins_out_before_a_limit_only_if_the_camera_sees_past_that(distance, is_feathered):
    scene = fx.Scene([], vt.Take(), floor=0, camera=vt.Camera((0, 0.5, distance), (0, 0.5, 0)))
    flow = scene.build(fx.Fire((0, 0.15, 0), power=28.0)).setups["burn"].operators[-1]
    top = flow.limit.bounds[1, 1]
    assert (top < 0.5 + distance * np.tan(np.radians(scene.camera.fov / 2))) == is_feathered
    assert top - (flow.core or flow.limit).bounds[1, 1] == pytest.approx(2.0 * is_feathered)
