"""The tagged scene that ships."""

from pathlib import Path

import pytest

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
