import numpy as np
import pytest
from scipy import ndimage

from vitriol.core.compute.kernels import Buffer
from vitriol.core.field import Field
from vitriol.geometry.particle_grid import UNWALLED, ParticleGrid

FIRST, SIDES = np.array([-3, 1, -10]), np.array([13, 10, 23])


def dense(lattice, values):
    """Return the nodes between the walls."""
    nodes = np.indices(SIDES).reshape(3, -1).T + FIRST
    return Field(lattice.tiles, values, 1.0).sample(nodes).reshape(SIDES)


@pytest.fixture(scope="module")
def spread():
    random = np.random.default_rng(0)
    at = random.uniform(FIRST - 0.5, FIRST + SIDES - 0.5, (1003, 3)).astype(np.float32)
    lattice, values = ParticleGrid(at, 8, np.array([FIRST, FIRST + SIDES - 1])), random.normal(size=(1003, 2))
    return lattice, at, values, lattice.spread(values)


def test_reading_is_scipys_spline_between_mirrors_and_spreading_is_its_transpose(spread):
    lattice, at, values, grid = spread
    for channel, found in enumerate(lattice.read(grid, lattice.at)):
        nodes = dense(lattice, grid.read().reshape(2, -1)[channel])
        expected = ndimage.map_coordinates(nodes, (at - FIRST).T, order=2, mode="nearest", prefilter=False)
        np.testing.assert_allclose(found, expected, atol=1e-5)
        assert (nodes**2).sum() == pytest.approx(expected @ values[:, channel], rel=1e-4)


@pytest.mark.parametrize(("stride", "smooth"), [(1, 0.25), (2, 1.0), (3, 2.5), (4, 5.0)])
def test_a_blur_is_scipys_convolution_between_mirrors(spread, stride, smooth):
    lattice, *_, grid = spread
    expected, taps = dense(lattice, grid.read()[lattice.size :]), np.zeros(2 * stride + 1)
    taps[::stride] = 0.2, 0.6, 0.2
    for axis in range(3):
        expected = ndimage.convolve1d(expected, taps, axis, mode="reflect")
    found = dense(lattice, lattice.blurred(grid, 0.4 * stride**2, smooth).read()[lattice.size :])
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("limits", [UNWALLED, np.array([FIRST, FIRST + SIDES - 1])])
def test_a_crowd_is_read_a_tile_at_a_time_as_other_points_are_and_spreads_its_sources_values(limits):
    random = np.random.default_rng(1)
    at = random.uniform(FIRST - 0.5, FIRST + SIDES - 0.5, (5003, 3)).astype(np.float32)
    lattice, values = ParticleGrid(at, 2, limits), random.normal(size=(40, 3))
    rows, factors = random.integers(0, 40, len(at)), random.random(len(at))
    grid = lattice.spread(values, source=(rows, factors))
    np.testing.assert_allclose(grid.read(), lattice.spread(values[rows] * factors[:, None]).read(), atol=1e-5)
    np.testing.assert_allclose(lattice.read(grid, lattice.at), lattice.read(grid, Buffer(at)), atol=1e-5)
