import numpy as np
import pytest
from scipy import ndimage
from support import computed_apart

from vitriol.core.field import Field
from vitriol.core.tiles import AROUND, Tiles
from vitriol.numerics.automaton import spread
from vitriol.numerics.extrapolation import extrapolated
from vitriol.numerics.regions import label_samples

TILES = Tiles(np.indices((3, 2, 4)).reshape(3, -1).T - 1)


def dense(values):
    return Field(TILES, np.asarray(values, np.float32), 1.0).dense()[0]


def own(values, outside):
    return np.append(np.full(1024, outside), values).astype(np.float32)


def shifts(grid, steps, outside):
    padded = np.pad(grid, 1, constant_values=outside)
    return [np.roll(padded, step, (0, 1, 2))[1:-1, 1:-1, 1:-1] for step in steps]


def labelling_errors(blur=0.6):
    """Return the pairs of labels, ours and SciPy's, beyond one for each component."""
    noise = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(24, 16, 32)), blur)
    noise = noise / noise.std() + 0.7
    noise[:8, :8, :8] = -1
    field = Field(TILES, own(noise[*(TILES.samples() + 8).T], -1), 1.0)
    ours, (theirs, count) = dense(label_samples(TILES, field.buffer).read()), ndimage.label(noise < 0)
    assert count > 3
    pairs = np.unique(np.column_stack([ours.ravel(), theirs.ravel()]), axis=0)
    return np.array([len(pairs) - count - 1, ours.max() - count, ours[theirs == 0].max()])


@pytest.mark.parametrize("blur", [0, 0.6, 2])
def test_components_are_those_of_a_dense_grid(blur):
    assert not labelling_errors(blur).any()


@pytest.mark.slow
def test_they_are_on_a_gpu_too(gpu, tmp_path):
    assert not computed_apart(labelling_errors, tmp_path, "gpu", 1).any()


def test_a_front_takes_the_quickest_way_through_the_cells_that_it_may_enter():
    random = np.random.default_rng(0)
    arrivals, is_open = own(np.full(len(TILES) * 512, 1e30), 1e30), own(random.random(len(TILES) * 512) < 0.3, 0)
    arrivals[[1030, 5000]] = 0
    expected = dense(arrivals)
    for _ in range(20):
        ways = np.min(shifts(expected, AROUND, 1e30) + np.linalg.norm(AROUND, axis=1)[:, None, None, None], 0)
        expected = np.where((dense(is_open) > 0) & (ways <= 13.3), ways, expected)
    assert (expected < 14).sum() > 500
    np.testing.assert_allclose(dense(spread(TILES, arrivals, np.flatnonzero(is_open), 1.0, 0.0, 13.3)), expected, 1e-5)


def test_each_extrapolated_layer_is_the_mean_of_the_one_before():
    random = np.random.default_rng(0)
    grid, known = own(random.random(len(TILES) * 512), 0), own(random.random(len(TILES) * 512) < 0.004, 0)
    expected, reached, sides = dense(grid * known), dense(known), AROUND[np.abs(AROUND).sum(1) == 1]
    for _ in range(3):
        total, count = (np.sum(shifts(each, sides, 0), 0) for each in (expected, reached))
        expected, reached = np.where(reached, expected, total / np.maximum(count, 1)), 1.0 * (reached + count > 0)
    np.testing.assert_allclose(dense(extrapolated(TILES, grid, known > 0, 3).read()), expected, 1e-5)
