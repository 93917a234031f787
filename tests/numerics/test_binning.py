import numpy as np
import pytest

from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import VitriolError
from vitriol.core.tiles import AROUND, Tiles
from vitriol.numerics.binning import bin_particles


@pytest.mark.parametrize("hint", [None, Tiles(np.array([[0, 0, 0], [50, 0, 0]]))])
def test_particles_are_sorted_stably_into_just_the_tiles_that_they_reach(hint):
    rng = np.random.default_rng(1)
    points = np.concatenate([rng.normal(0, 4, (3000, 3)), rng.uniform(-4000, 4000, (50, 3))]).astype(np.float32)
    bins = bin_particles(Buffer(points), 0.5, 1.5, hint)
    slots = bins.tiles.find(np.floor(points / 4))
    assert np.array_equal(bins.order.read(), np.argsort(slots, kind="stable"))
    assert np.array_equal(bins.home.read(), np.sort(slots))
    assert np.array_equal(np.diff(bins.starts.read()), np.bincount(slots, minlength=bins.tiles.slots))
    assert bins.tiles.same_as(Tiles(np.floor((points[:, None] + 0.75 * AROUND) / 4)))


def test_no_particles_make_no_tiles():
    assert len(bin_particles(Buffer.zeros((0, 3)), 0.1, 1.5).tiles) == 0


def test_a_particle_beyond_all_tiles_is_an_error():
    with pytest.raises(VitriolError, match="from the origin"):
        bin_particles(Buffer(np.full((1, 3), np.nan, np.float32)), 0.1, 1.5)
