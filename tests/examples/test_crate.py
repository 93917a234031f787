"""The tagged scene that ships."""

from pathlib import Path

import numpy as np
import pytest
from layering import opened

import vitriol as vt

CRATE = Path(__file__).resolve().parents[2] / "examples/crate.usda"


@pytest.mark.slow
def test_acid_eats_the_crate_and_nothing_else(tmp_path):
    small = {"voxel_size": 0.05, "mouth.radius": 0.05, "mouth.steam": 0, "mouth.fire": 0}
    run = vt.run(CRATE, parameters=small, out=tmp_path, frames=14, preview=False, device="cpu", workers=1)
    first, last = run.frame(1), run.frame(14)
    assert run.take.start == 1001 and last["acid"].volume > 0
    assert 0.9 < last["solids/body"].volume / first["solids/body"].volume < 0.9999
    assert {"solids/drum", "solids/ground"} <= run.delivery.still.keys()


@pytest.mark.validate
def test_with_no_settings_it_gives_a_burning_movie_and_a_valid_layer_on_the_crate_alone(tmp_path):
    from PIL import Image
    from pxr import Sdf

    before = CRATE.read_bytes()
    run = vt.run(CRATE, out=tmp_path)
    assert not run.report["warnings"] and len(run) == 72 and CRATE.read_bytes() == before
    ledger = run.report["passes"]["spit"]["frames"][-1]["ledger"]["set"]
    assert 0.01 < ledger["eroded"] / ledger["initial"] < 0.3
    red, green, blue = np.moveaxis(np.array(Image.open(tmp_path / "preview/1056.png"), float)[..., :3], -1, 0)
    assert ((red > 200) & (blue < 0.6 * red)).mean() > 0.003 and (np.minimum(green, blue) > 245).mean() < 0.002

    stage, layer = opened(tmp_path / "scene.usda"), Sdf.Layer.FindOrOpen(str(tmp_path / "fx.usda"))
    assert [child.name for child in layer.GetPrimAtPath("/World").nameChildren] == ["crate"]
    assert all(stage.GetPrimAtPath(f"/shot/{name}") for name in ("acid", "steam", "fire"))
