import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vitriol.numerics.polygons import triangulate


def signed_areas(outline):
    points = np.column_stack([outline, np.zeros(len(outline))])
    corners, _ = triangulate(points, np.array([len(points)]), np.arange(len(points)))
    a, b, c = points[corners.T]
    return np.cross(b - a, c - a)[:, 2] / 2


@given(st.lists(st.floats(0.1, 1), min_size=3, max_size=30))
def test_a_star_is_covered_once(radii):
    star = np.array(radii) * np.exp(2j * np.pi * np.arange(len(radii)) / len(radii))
    areas = signed_areas(np.column_stack([star.real, star.imag]))
    assert areas.min() > -1e-12
    assert areas.sum() == pytest.approx((np.conj(star) * np.roll(star, -1)).imag.sum() / 2)


def test_a_frame_joined_to_its_hole_by_a_slit_leaves_the_hole_open():
    areas = signed_areas([(0, 0), (3, 0), (3, 3), (0, 3), (0, 0), (1, 1), (1, 2), (2, 2), (2, 1), (1, 1)])
    assert np.abs(areas).sum() == pytest.approx(8)
