import dataclasses
import json

import numpy as np
import pytest
from PIL import Image

import vitriol as vt
from validation import flicker


@vt.shot_pass
def cards(step):
    """Mottled cards that slide. One has the wrong velocity, and one flashes on a frame."""

    def card(frame, y, speed, glow):
        mesh = vt.Box((-1.5, y - 0.35, 0), (1.5, y + 0.35, 0.01)).mesh()
        values = {"rest": mesh.points, "velocity": np.tile([speed, 0, 0], (8, 1)), "glow": np.full(8, glow)}
        return dataclasses.replace(mesh, points=mesh.points + np.array([frame * step, 0, 0]), attributes=values)

    return lambda n: {
        "true": card(n, 0.8, 1.0, 1.0),
        "false": card(n, 0, -1.0, 1.0),
        "flash": card(n, -0.8, 1.0, 1.0 + (n >= 5)),
    }


def shot(take):
    look = vt.Material((0, 0, 0), emission=(vt.Noise(0.5, "rest", 1) * 0.2 + 0.25) * vt.Attribute("glow"), light=0)
    looks, camera = dict.fromkeys(("true", "false", "flash"), look), vt.Camera((0, 0, 5), (0, 0, 0))
    return vt.Delivery([cards(take.frame_duration)], materials=looks, camera=camera, frames=8)


def test_true_velocities_explain_a_change_and_a_flash_is_a_pop(tmp_path, capsys):
    vt.run(shot, out=tmp_path, preview=False, workers=1)
    flicker.main([str(tmp_path), "--size", "128x72"])
    figures = json.loads((tmp_path / "flicker" / "flicker.json").read_text())
    assert all(row["residual"] < 0.3 * row["change"] for row in figures["true"].values())
    assert all(row["residual"] > 1.5 * row["change"] for row in figures["false"].values())
    pops = [line for line in capsys.readouterr().out.splitlines() if "pops" in line]
    assert len(pops) == 1 and pops[0].startswith("flash") and pops[0].endswith("  pops on 5")
    assert Image.open(tmp_path / "flicker" / "strip.png").size == (6 * 128, 72)


def test_a_pulse_is_found_under_a_trend_and_noise_and_not_in_them_alone():
    frames = np.arange(48)
    steady = (20 + frames / 4) * np.random.default_rng(0).normal(1, 0.02, 48)
    assert flicker.pulse(steady, 0.04) is None
    period, swing = flicker.pulse(steady * (1 - 0.3 * (frames % 12) / 11), 0.04)
    assert period == 12 and swing == pytest.approx(-np.log(0.7), rel=0.15)
