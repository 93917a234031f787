import numpy as np
import pytest

from vitriol.geometry.meshes.barycentric import Barycentric, blended


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_weights_on_small_thin_triangles_far_out_are_exact_at_corners_and_zero_opposite_an_edge(scale):
    random = np.random.default_rng(0)
    shapes = random.normal(size=(200, 3, 3)) * 1e-3
    shapes[:, 2] = 0.5 * (shapes[:, 0] + shapes[:, 1]) + 0.02 * shapes[:, 2]
    corners = scale * (random.uniform(-1, 1, (200, 1, 3)) + shapes)
    wanted = np.array([(0, 1, 0), (0.3, 0.7, 0), (0, 0.9, 0.1), (0.2, 0.3, 0.5)])
    faces, chosen = np.arange(600).reshape(-1, 3), np.arange(800).reshape(-1, 4)
    found = Barycentric(corners.reshape(-1, 3), faces).weights(
        np.arange(200), (wanted @ corners).reshape(-1, 3), chosen
    )
    assert (found[:, 0] == wanted[0]).all() and not found[:, wanted == 0].any()
    assert np.abs(found[:, 1:3] - wanted[1:3]).max() < 5e-7 and np.abs(found[:, 3] - wanted[3]).max() < 1e-3
    for values in (random.random((600, 2), np.float32), random.random((600, 2))):
        np.testing.assert_allclose(blended(values, faces, found), found @ values[faces], atol=1e-6)
