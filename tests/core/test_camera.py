import numpy as np
import pytest

import vitriol as vt


def in_picture(camera, points):
    x, y, z = ((points - camera.position) @ camera.transform[:3, :3]).T
    return np.abs([x * 9 / 16, y]) / (-z * np.tan(np.radians(camera.fov) / 2))


def test_framing_fits_points_exactly_and_closer_than_their_box():
    points = vt.Sphere((40, 2, -7), 0.5).mesh().world_points
    close, wide = (vt.Camera.framing(each, 50, 25, margin=1.1) for each in (points, [points.min(0), points.max(0)]))
    assert in_picture(close, points).max() == pytest.approx(1 / 1.1)
    assert in_picture(wide, points).max() < 0.7


@pytest.mark.parametrize("subject", [[(0, 0, 0)], [0, 1, 2], [(0, 0, 0), (1, np.nan, 1)]])
def test_framing_refuses_what_is_no_subject(subject):
    with pytest.raises(vt.VitriolError, match="subject"):
        vt.Camera.framing(subject)
