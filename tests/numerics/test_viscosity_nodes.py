"""The viscosity multigrid's nodes, and the bodies of liquid, against sets and SciPy."""

import itertools

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from vitriol.core.compute.kernels import Buffer
from vitriol.core.tiles import AROUND, Tiles
from vitriol.numerics.liquid.wet_cells import WetCells
from vitriol.numerics.regions import label_linked
from vitriol.numerics.viscosity.nodes import MOST_DIRECT_NODES, Nodes

CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))


def test_each_level_has_just_the_corners_that_the_one_below_needs():
    filled = np.random.default_rng(0).integers(-21, 14, (300, 3))
    tiles = Tiles(filled >> 3).grown()
    weight = np.zeros((tiles.slots * 512, 3), np.float32)
    weight[tiles.indices(filled)] = 1
    cells = WetCells(tiles, Buffer(weight))
    nodes, wet = Nodes(cells), np.flatnonzero(cells.storage.read())
    neighbours, members, parents = (each.read() for each in nodes.linked())

    finer, at = wet, cells.coords.read()[wet] - cells.coords.read()[wet].min(0)
    for start, end in itertools.pairwise(nodes.starts):
        places = parents[finer + nodes.starts[-1] * (start == 1)]
        np.testing.assert_array_equal(members[places], finer)
        np.testing.assert_array_equal(places & 7, (at & 1) @ [4, 2, 1])
        number = {}
        for place, point in zip(places, at, strict=True):
            for corner in CORNERS[(CORNERS <= point & 1).all(1) | (start == 1)]:
                node = neighbours[(place >> 3) * 27 + 13 + corner @ [9, 3, 1]]
                assert number.setdefault(tuple((point >> 1) + corner), node) == node
        finer, at = np.array(list(number.values())), np.array(list(number))
        assert sorted(finer) == list(range(start, end))
        expected = [[number.get(tuple(each), 0) for each in point + AROUND] for point in at]
        np.testing.assert_array_equal(neighbours.reshape(-1, 27)[finer], expected)
    assert len(nodes.starts) > 3 and len(finer) <= MOST_DIRECT_NODES


def test_linked_things_are_numbered_as_scipy_numbers_them():
    links = np.random.default_rng(1).integers(0, 2000, (900, 2))
    count, expected = connected_components(coo_matrix((np.ones(900), links.T), (2000, 2000)), directed=False)
    labels, found = label_linked(Buffer.of(links, np.int32), 2, 2000)
    assert found == count
    np.testing.assert_array_equal(labels.read(), expected)
