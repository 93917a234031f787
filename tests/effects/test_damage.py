"""Several effects on one part."""

import numpy as np
import pytest

import vitriol as vt
from vitriol import effects as fx
from vitriol.effects.damage import Damage, damaged
from vitriol.effects.setup import simulated
from vitriol.post.reconstruct import assets

WALL = vt.refined(vt.Box((-2, -1, -0.3), (2, 1, 0)).mesh(), 0.3)


def burnt(x, cell, time, shapes):
    """Return a pit at `x`, with a fire beside it that is lit at `time`."""
    solid = fx.Voxelised(shapes, cell, region=vt.Box((x - 0.5, -0.3, -0.2), (x + 0.5, 0.3, 0.1)))
    scorch = vt.Scorch("marks", "set", delay=None, ignitions=[vt.Ignition((0, 0, 0), time)], speed=5.0, reach=0.1)
    steps = [vt.Subtract("set", vt.Sphere((x, 0, 0), 0.12)), scorch]
    clip = simulated(fx.Setup({"set": solid, "marks": vt.Marks(2 * cell)}, steps))
    parts = [fx.ScenePart(f"/{name}", name, [vt.Asset(name, mesh)]) for name, mesh in shapes.items()]
    return Damage(parts, clip, "set", clip, lambda part, material: material)


@pytest.mark.slow
@pytest.mark.parametrize("large", [False, True])
def test_a_part_has_the_pits_of_both_effects_and_the_stronger_marks(tmp_path, monkeypatch, large):
    monkeypatch.setattr(assets, "LARGE", 100 if large else np.inf)

    def shot(take):
        shelf = vt.Box((0.5, 0.2, 0), (0.6, 0.25, 0.05)).mesh()
        both = burnt(-0.35, 0.01, 0.0, {"wall": WALL}), burnt(0.35, 0.016, 0.8, {"shelf": shelf, "wall": WALL})
        return vt.Delivery([damaged(both)])

    frame = vt.run(shot, out=tmp_path, frames=2, fps=2, preview=False, device="cpu", workers=1).frame(2)
    wall = frame["solids/wall"]
    assert WALL.volume - wall.volume == pytest.approx(4 / 3 * np.pi * 0.12**3, rel=0.05)
    away = np.linalg.norm(wall.points, axis=1)
    assert wall.attributes["char"][away < 0.05].min() > 0.95 and not wall.attributes["char"][away > 0.8].any()
    assert frame.keys() == {"solids/wall", "solids/shelf"}
