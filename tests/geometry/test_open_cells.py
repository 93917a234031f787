"""Which of a gas's cells the colliders close."""

import numpy as np
import pytest

import vitriol as vt
from vitriol.core.compute.kernels import Floats, Vecs, kernel
from vitriol.core.tiles import Tiles
from vitriol.geometry.colliders.open_cells import ClosedCells, is_closed, open_mask
from vitriol.geometry.colliders.view import CollidersView


@kernel
def _try_each(bodies: CollidersView, centres: Vecs, count: int, cell: float, is_open: Floats) -> None:
    for n in range(count):
        is_open[n] = 1.0 - is_closed(bodies, centres[n], cell)


@pytest.mark.parametrize("cell", [0.006, 0.02, 0.11])
def test_the_octree_closes_the_cells_that_trying_each_one_does(cell):
    sheet = vt.Mesh([(0.1, -0.2, -0.2), (0.02, 0.2, -0.2), (0.07, 0.2, 0.2), (0.15, -0.2, 0.2)], [(0, 1, 2, 3)])
    ball = vt.Solid(vt.Sphere((-0.05, 0.01, 0), 0.09), 0.01, vt.Motion(rotate=(20, 30, 0)))
    world = vt.World(ball=ball, sheet=vt.Solid(sheet, 0.015), floor=vt.Walls.floor(-0.071))
    tiles, bodies = Tiles(np.indices((6, 6, 6)).reshape(3, -1).T - 3), world.colliders().view(0, 0.01)
    centres = (tiles.samples() + 0.5).astype(np.float32) * np.float32(cell)
    _try_each(bodies, centres, len(centres), cell, expected := np.empty(len(centres), np.float32))
    assert 0.2 < expected.mean() < 0.9
    known = ClosedCells(world.colliders(), cell)
    known.bits(Tiles(tiles.coords[::3] + 1), 0, 0.01)
    assert np.array_equal(open_mask(known.bits(tiles, 0, 0.01)).read()[1024:], expected)


def test_known_cells_are_found_again_once_a_solid_has_moved_or_been_eaten():
    ball = vt.Solid(vt.Sphere((0, 0, 0), 0.1), 0.01, vt.Motion(vt.Track({0: (0, 0, 0), 1: (0.05, 0, 0)})))
    colliders, tiles = vt.World(ball=ball).colliders(), Tiles(np.indices((4, 4, 4)).reshape(3, -1).T - 2)
    known = ClosedCells(colliders, 0.01)
    last = known.bits(tiles, 0, 0.01).read()
    for eaten in (0, 0.02):
        ball.field.values[1024:] += eaten
        ball.pieces.edits += eaten > 0
        now = known.bits(tiles, 2, 0.01).read()
        assert np.array_equal(now, ClosedCells(colliders, 0.01).bits(tiles, 2, 0.01).read())
        assert not np.array_equal(now, last)
        last = now
