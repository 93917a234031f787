import numpy as np
import pytest

from vitriol.core.field import Field
from vitriol.numerics.redistance import redistance

CELL, BAND = 0.05, 0.2
BOUNDS = np.array([[-1.0] * 3, [1.0] * 3])


def ball(points):
    return np.linalg.norm(points - 0.013, axis=1) - 0.7


@pytest.mark.parametrize("steepness", [0.2, 1.0, 2.0])
def test_a_distorted_ball_becomes_a_distance_and_keeps_its_surface(steepness):
    field = Field.of_distance(ball, BOUNDS, CELL, BAND)
    points = field.positions()
    field.values[1024:] = np.clip(ball(points) * steepness * (1 + 0.4 * np.sin(2 * points[:, 0])), -BAND, BAND)
    before = field.values.copy()
    result = redistance(field)
    error = np.abs(result.values[1024:] - np.clip(ball(points), -BAND, BAND)) / CELL
    assert error.max() < 0.2
    assert error[np.abs(ball(points)) < CELL / 2].max() < 0.03
    assert np.array_equal(result.values < 0, before < 0)
    assert np.array_equal(field.values, before)


def test_unknown_samples_of_a_tilted_plane_are_found_exactly():
    normal = np.array([2.0, 3.0, 6.0]) / 7
    field = Field.of_distance(lambda points: points @ normal + 0.01, BOUNDS, CELL, BAND)
    exact = field.values.copy()
    unknown = np.zeros(len(exact), bool)
    unknown[1024:] = (np.abs(field.positions()).max(1) < 0.5) & (exact[1024:] < 0)
    field.values[unknown] = -0.001
    result = redistance(field, unknown)
    assert np.abs(result.values - exact).max() < 1e-3 * CELL
    assert np.array_equal(result.values[~unknown], exact[~unknown])


def test_a_wall_one_sample_thick_keeps_its_thickness():
    field = Field.of_distance(lambda points: np.abs(points[:, 1] - 0.005) - 0.03, BOUNDS, CELL, BAND)
    result = redistance(redistance(field))
    across = np.array([[0, y, 0] for y in np.linspace(-0.1, 0.1, 2001)])
    assert (result.sample(across) < 0).sum() == pytest.approx((field.sample(across) < 0).sum(), rel=0.1)
