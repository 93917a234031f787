import numpy as np
import pytest

from vitriol.core.maths import shifted_by
from vitriol.core.tracks import transformed, translation


@pytest.mark.parametrize("count", [0, 5, 1024, 3001])
@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int32])
def test_many_points_are_shifted_as_one_would_be(count, kind):
    points = (1e3 * np.random.default_rng(0).normal(size=(3, count))).astype(kind).T
    step, given = np.array([1e4, -0.3, 1e-7]), points.copy()
    for moved in (shifted_by(points, step), transformed(translation(step), points)):
        assert moved.dtype == np.float64 and np.array_equal(moved, points + step)
    assert np.array_equal(points, given)
