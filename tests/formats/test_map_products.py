import numpy as np
import pytest

import vitriol as vt
from vitriol.formats.texels import Atlas
from vitriol.formats.usd_out.map_products import map_product


@pytest.mark.parametrize(("sides", "width", "highest"), [(3, 3, np.inf), (4, 1, 1.0)])
@pytest.mark.parametrize("wrap", [("repeat", "mirror"), ("black", "clamp")])
def test_products_and_gains_are_those_of_the_atlas_read_at_each_place(sides, width, highest, wrap):
    random = np.random.default_rng(1)
    faces, uv = random.integers(0, 40, (90, sides)), random.uniform(-3, 4, (90, sides, 2)).astype(np.float32)
    atlas, signal = Atlas(random.random((5, 14, 3), np.float32), (2, 1), wrap), 2 * random.random((40, width))
    constant = np.float32([1.5, 0.5, 0.2])[:width]
    product, gain = map_product(vt.Mesh(np.zeros((40, 3)), faces, uv), atlas, signal, constant, highest)

    weights = np.vstack([share * np.eye(sides) + (1 - share) / sides for share in (0.99, 0.5)] + [[1 / sides] * sides])
    texels = atlas.at(weights @ uv)[..., :width]
    means = np.array([texels[:, :sides][faces == point].mean(0) for point in range(40)])
    np.testing.assert_allclose(product, (means * signal).clip(0, highest), atol=1e-5)
    true, by_map = ((texels * each).clip(0, highest) for each in (weights @ signal[faces], constant))
    errors = np.abs(by_map - true) - np.abs(weights @ product[faces] - true)
    np.testing.assert_allclose(gain, errors.mean((1, 2)), atol=1e-5)
