"""The z-buffer, against rays."""

import numpy as np

from vitriol.numerics.mesh_query import MeshQuery
from vitriol.render.raster import rasterise


def test_each_pixel_has_what_a_ray_meets_first_even_of_triangles_that_pass_the_camera():
    random, (width, height, near) = np.random.default_rng(1), (64, 40, 0.3)
    corners = random.uniform((-40, -30, 0), (40, 30, 3), (60, 1, 3)) + random.normal(0, (25, 25, 1), (60, 3, 3))
    assert ((corners[..., 2].min(1) < 0) & (corners[..., 2].max(1) > near)).sum() > 5
    found, nearness = rasterise(corners.reshape(-1, 3), np.arange(180).reshape(-1, 3), width, height, near)

    y, x = np.mgrid[:height, :width].reshape(2, -1) + 0.5
    rays = np.column_stack([x - width / 2, y - height / 2, np.ones(len(x))])
    met, beyond = MeshQuery(corners).cast(near * rays, rays)
    same = found.ravel() == met
    assert same.mean() > 0.99 and len(np.unique(met)) > 15  # An edge may pass within the margin against cracks.
    assert np.allclose(nearness.ravel()[same], 1 / (near + beyond[same]), rtol=1e-3)
