"""The transfers between particles and grid, against trilinear weights in NumPy."""

import numpy as np
import pytest

from vitriol.core.compute.kernels import Buffer
from vitriol.numerics.binning import bin_particles
from vitriol.numerics.liquid.projection import Projection
from vitriol.numerics.liquid.rest_frames import RestFrames
from vitriol.numerics.liquid.transfer import REACH_CELLS, to_grid, to_particles

CELL = 0.125
CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T


def stencil(tiles, points, axis):
    at = points / CELL - 0.5 + 0.5 * np.eye(3)[axis]
    nodes = np.floor(at).astype(int)[:, None] + CORNERS
    return tiles.indices(nodes.reshape(-1, 3)).reshape(-1, 8), (1 - np.abs(nodes - at[:, None])).prod(2)


@pytest.mark.parametrize("count", [1, 7, 16, 1003])
def test_particles_give_and_take_trilinear_shares_however_many_fill_the_last_batch(count):
    rng = np.random.default_rng(count)
    points, speeds = rng.uniform(-1.2, 1.2, (2, count, 3)).astype(np.float32)
    bins = bin_particles(Buffer(points), CELL, REACH_CELLS)
    points, tiles, velocity = points[bins.order.read()], bins.tiles, Buffer(speeds.copy())
    grid = to_grid(bins, CELL, Buffer(points), velocity, None)
    after, still = Buffer(rng.normal(size=grid.velocity.shape).astype(np.float32)), Buffer.zeros(grid.velocity.shape)
    frames = RestFrames(np.zeros((tiles.slots, 3), np.float32), np.zeros(tiles.slots, bool), np.zeros(tiles.slots))
    flow = Projection(after, still, None, None, grid.velocity, None)
    target = to_particles(bins, CELL, grid, flow, frames, Buffer(points), velocity, None, 0.0, 1e-3).read()
    for axis in range(3):
        faces, weights = stencil(tiles, points, axis)
        mass = np.bincount(faces.ravel(), weights.ravel(), len(after))
        momentum = np.bincount(faces.ravel(), (weights * speeds[:, axis, None]).ravel(), len(after))
        assert grid.face_weight.read()[:, axis] == pytest.approx(mass, abs=1e-4)
        assert grid.velocity.read()[:, axis] * mass == pytest.approx(momentum, abs=1e-4)
        taken = (weights * after.read()[faces, axis]).sum(1)
        assert velocity.read()[:, axis] == pytest.approx(taken, abs=1e-4)
        assert target[:, axis] == pytest.approx(points[:, axis] + 1e-3 * taken, abs=1e-4)
