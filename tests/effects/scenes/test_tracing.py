"""What a line meets in a scene."""

import numpy as np
import pytest

import vitriol as vt
from vitriol import effects as fx
from vitriol.effects.scenes.tracing import cast


@pytest.mark.parametrize("size", [1e-4, 0.05, 1e3])
def test_a_short_segment_meets_small_faces(size):
    scene = fx.Scene({"block": vt.refined(vt.Box((0, 0, 0), (size,) * 3).mesh(), size / 30)}, vt.Take())
    shares, parts = cast(scene, size * np.array([(0.41, 1.01, 0.53)]), size * np.array([(0.41, 0.97, 0.53)]))
    assert shares == pytest.approx([0.25], abs=1e-3) and parts[0].path == "/block"
