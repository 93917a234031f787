import numpy as np
import pytest

import vitriol as vt
from vitriol.core.compute.kernels import Buffer
from vitriol.geometry.colliders.cut_cells import CutCells
from vitriol.geometry.colliders.sweep import sweep
from vitriol.numerics.binning import bin_particles
from vitriol.numerics.liquid.sorted_particles import in_own_cells, mark_reached, nearness, spread
from vitriol.numerics.splat import Splat

CELL = 0.02


def cloud():
    points = np.random.default_rng(0).uniform(-0.2, 0.2, (20_000, 3)).astype(np.float32)
    bins = bin_particles(Buffer(points), CELL, 1.5)
    return bins, points[bins.order.read()]


def test_sorted_particles_reach_the_cells_that_a_splat_does():
    bins, points = cloud()
    amounts, splat = np.random.default_rng(1).random((3, len(points))), Splat(bins.tiles, CELL, points)
    sums = spread(bins, CELL, Buffer(points), Buffer.of(np.pad(amounts.T, ((0, 0), (0, 5))))).read().reshape(-1, 8)
    assert np.abs(sums[:, :3].T.ravel() - splat.spread(amounts.T).read()).max() < 1e-4
    marks, chosen = Buffer.zeros(splat.size), np.arange(0, len(points), 97, dtype=np.int32)
    mark_reached(bins, CELL, Buffer(points), Buffer(chosen), Buffer.zeros(len(chosen)), 1.0, marks)
    assert np.array_equal(marks.read() > 0, splat.spread(np.arange(len(points)) % 97 == 0).read() > 0)
    numbers = in_own_cells(bins, CELL, Buffer(points), Buffer.of(np.arange(splat.size))).read()
    assert np.array_equal(numbers, bins.tiles.indices(np.floor(points / CELL).astype(int)))


@pytest.mark.parametrize("voxel", [0.006, 0.014])
def test_a_sweep_that_skips_what_is_clear_of_solids_misses_nothing(voxel):
    bins, points = cloud()
    box = vt.Solid(vt.Box((-0.1, -0.1, -0.1), (0.1, 0.05, 0.12)), voxel, vt.Motion(rotate=(10, 30, 0)))
    colliders = vt.World(box=box, floor=vt.Walls.floor(-0.17)).colliders()
    near = nearness(bins, CELL, Buffer(points), CutCells(colliders, CELL).boundary(bins.tiles, 0, 0.01))
    assert (-near.read() <= colliders.distance(Buffer(points), 0, 0.01)).all()
    assert (near.read() < -0.1 * CELL).mean() > 0.4
    moves = np.random.default_rng(2).normal(0, 0.3 * CELL, points.shape).astype(np.float32)
    ends = [Buffer(points.copy()), Buffer(points.copy())]
    for end, known in zip(ends, (near, None), strict=True):
        sweep(colliders.view(0, 0.01), end, Buffer(points + moves), Buffer(moves.copy()), 0.1 * CELL, None, known)
    assert np.array_equal(ends[0].read(), ends[1].read())
    assert (ends[0].read() != points + moves).any()
