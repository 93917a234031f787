import numpy as np
import pytest

import vitriol as vt
from vitriol.core.tiles import Tiles
from vitriol.geometry.colliders import cut_cells
from vitriol.geometry.colliders.cut_cells import CutCells


def test_cutting_only_where_a_solid_was_carved_equals_cutting_afresh(monkeypatch):
    turned = vt.Motion((0.013, 0.007, 0), (10, 30, 0))
    world = vt.World(acid=vt.Liquid(0.02), set=vt.Solid(vt.Box((-0.3, -0.1, -0.3), (0.3, 0, 0.3)), 0.0125, turned))
    tiles, colliders = Tiles(np.indices((6, 3, 6)).reshape(3, -1).T - (3, 2, 3)), world.colliders()
    kept, cut, eighths = CutCells(colliders, 0.02), cut_cells._cut, []
    monkeypatch.setattr(cut_cells, "_cut", lambda *given: eighths.append(given[3]) or cut(*given))
    first = kept.boundary(tiles, 0, 0.01).face_fraction.read().copy()
    for spot in np.random.default_rng(0).uniform((-0.2, -0.05, -0.2), (0.2, 0, 0.2), (6, 1, 3)):
        world["acid"].particles = vt.Particles({"position": spot})
        vt.Carve("set", "acid", np.inf, None, 0.04)(world, vt.Clock(0, 0.01))
        eighths.clear()
        again, afresh = (cells.boundary(tiles, 0, 0.01) for cells in (kept, CutCells(colliders, 0.02)))
        assert np.array_equal(again.face_fraction.read(), afresh.face_fraction.read())
        assert np.array_equal(again.cut.read(), afresh.cut.read())
    assert (again.face_fraction.read() != first).any()
    assert 0 < eighths[0] < eighths[1] / 5


def test_the_open_faces_over_a_tilted_slab_are_the_area_above_its_plane():
    turned = vt.Motion((0.003, 0.007, 0), (0, 0, 20))
    colliders = vt.World(set=vt.Solid(vt.Box((-0.5, -0.3, -0.5), (0.5, 0, 0.5)), 0.0125, turned)).colliders()
    tiles = Tiles(np.indices((2, 2, 2)).reshape(3, -1).T - 1)
    fractions = CutCells(colliders, 0.02).boundary(tiles, 0, 0.01).face_fraction.read()[1024:]
    for axis in range(3):
        across = np.insert((np.indices((10, 10)).reshape(2, -1).T + 0.5) / 10, axis, 0, 1)
        points = (tiles.samples()[:, None] + across) * 0.02 - (0.003, 0.007, 0)
        above = (points @ [-np.sin(np.radians(20)), np.cos(np.radians(20)), 0] > 0).mean(1)
        assert np.abs(fractions[:, axis] - above).max() < 0.1


@pytest.mark.parametrize("cell", [0.01, 0.0125, 0.02])
def test_a_solid_along_the_grids_axes_is_cut_as_one_that_is_all_but_unturned(cell):
    tiles, fractions = Tiles(np.indices((4, 4, 4)).reshape(3, -1).T - 2), []
    for degrees in (0, 1e-4):
        ball = vt.Solid(vt.Sphere((0, 0, 0), 0.21), cell, vt.Motion((0.003, 0.007, 0), (0, degrees, 0)))
        fractions.append(CutCells(vt.World(set=ball).colliders(), 0.02).boundary(tiles, 0, 0.01).face_fraction.read())
    assert ((fractions[0] > 0) & (fractions[0] < 1)).sum() > 1000
    assert np.abs(fractions[0] - fractions[1]).max() < 1e-3
