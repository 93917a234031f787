import numpy as np
import pytest
from scipy.spatial import KDTree
from support import computed_apart

from vitriol.numerics.nearest import nearest_points


def errors_in_a_crowd(reach=4.25):
    """Return the worst errors of the distances and of the named points, and how many samples are wrongly empty."""
    random = np.random.default_rng(0)
    points = np.vstack([random.uniform(0, 8, (6000, 3)), random.uniform(-30, 30, (40, 3))]).astype(np.float32)
    tiles, distance, nearest = nearest_points(points, reach)
    distance, nearest, samples = distance.read()[1024:], nearest.read()[1024:], tiles.samples()
    exact = KDTree(points).query(samples)[0]
    named = np.linalg.norm(points[nearest] - samples, axis=1)
    wrongly_empty = ((nearest < 0) != (exact > reach)) & (np.abs(exact - reach) > 1e-4)
    worst = np.abs(distance - np.minimum(exact, reach)).max(), np.abs(named - exact)[nearest >= 0].max()
    return np.array([*worst, wrongly_empty.sum()])


@pytest.mark.parametrize("reach", [1.5, 4.25, 11.0])
def test_each_sample_finds_the_nearest_point(reach):
    assert errors_in_a_crowd(reach).max() < 1e-4


@pytest.mark.slow
def test_a_gpu_does_too_however_many_points_share_a_tile(gpu, tmp_path):
    assert computed_apart(errors_in_a_crowd, tmp_path, "gpu", 1).max() < 1e-4
