import itertools

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from vitriol.core.compute.kernels import Buffer
from vitriol.core.tiles import Tiles
from vitriol.numerics.advection import Backtrace, advect
from vitriol.numerics.gas.amounts import TileSum, advect_amounts
from vitriol.numerics.gas.eddies import eddy_table
from vitriol.numerics.gas.refinement import FineBacktrace, Wisps
from vitriol.numerics.gas.upstream import found_upstream
from vitriol.numerics.nesting import in_parents, nest, tiles_within
from vitriol.numerics.peaks import tile_max_abs

TILES = Tiles(np.indices((4, 4, 4)).reshape(3, -1).T - 2)
CELLS = TILES.samples()


def stored(values):
    """Return a grid from (channels, cells) values."""
    return Buffer(np.pad(values, [(0, 0), (1024, 0)]).astype(np.float32).ravel())


def around(values, moves):
    """Return the interpolated, least and greatest values at the ends of moves, from a dense array."""
    dense = np.zeros((len(values), 72, 72, 72))
    dense[:, *(CELLS + 36).T] = values
    lowest, past = np.divmod(CELLS + 36 + moves.T.astype(np.float64), 1)
    corners = np.array(list(itertools.product((0, 1), repeat=3)))
    read = np.array([dense[:, *(lowest.astype(int) + corner).T] for corner in corners])
    weights = np.where(corners[:, None], past, 1 - past).prod(2)
    return (read * weights[:, None]).sum(0), read.min(0), read.max(0)


@pytest.mark.parametrize("farthest", [0.99, 3, 19])
def test_short_long_and_far_moves_agree_with_dense_maccormack(farthest):
    random = np.random.default_rng(1)
    values = random.uniform(1, 2, (1, len(CELLS))) * (np.abs(CELLS + 0.5).max(1) < 15)
    back, ahead = (np.round(random.uniform(-farthest, farthest, (2, 3, len(CELLS))) * 128) + 0.5) / 128
    rough, least, most = around(values, back)
    expected = np.clip(rough + 0.5 * (values - around(rough, ahead)[0]), least, most)

    found = advect(TILES, stored(values), Backtrace(stored(back), stored(ahead))).read()
    assert np.abs(found[1024:] - expected).max() < 1e-5


@pytest.mark.parametrize("move", [(0.1, -0.3, 0.45), (-2.6, 1.2, 0.8), (9.3, -0.5, -3.1)])
def test_amounts_stay_in_range_and_arrive_whole_and_sharper_than_interpolation_leaves_them(move):
    def blobs(shift):
        distances = np.linalg.norm(CELLS + np.array(shift), axis=1)
        return np.clip([[5], [3], [0], [4], [2]] - distances, 0, 2)

    back, room = np.tile(np.array(move)[:, None], len(CELLS)), stored(np.ones((1, len(CELLS))))
    grid, everywhere = stored(blobs((0, 0, 0))), np.full(TILES.slots, 31, np.int32)
    sums = advect_amounts(TILES, grid, everywhere, everywhere, np.zeros(5, np.float32), stored(back), room, room, 0)
    found, (rough, least, most) = grid.read().reshape(5, -1)[:, 1024:], around(blobs((0, 0, 0)), back)
    assert (found >= least - 1e-5).all()
    assert (found <= most + 1e-5).all()
    assert found.sum(1) == pytest.approx(rough.sum(1), rel=0.02)
    assert np.abs(found - blobs(move)).sum() < np.abs(rough - blobs(move)).sum()
    sums, by_tile = sums.read().reshape(TILES.slots, 5, -1)[2:].T, found.reshape(5, -1, 512)
    assert sums[TileSum.TOTAL] == pytest.approx(by_tile.sum(2), abs=1e-3)
    assert np.array_equal(sums[TileSum.PEAK], by_tile.max(2))
    assert sums[TileSum.TOTAL] - sums[TileSum.SHARPENED] == pytest.approx(rough.reshape(5, -1, 512).sum(2), abs=1e-3)


@pytest.mark.parametrize("detail", [2, 4])
def test_a_fine_backtrace_is_the_coarse_one_interpolated_less_eddies_and_keeps_within_its_bounds(detail):
    random, shift = np.random.default_rng(3), detail // 2
    back, curl = random.uniform(-2, 1, (3, len(CELLS))), random.uniform(1, 2, (4, len(CELLS)))
    fine = Tiles(random.integers(-detail - 1, detail + 1, (20, 3)))
    at = ((fine.samples() + 0.5) / detail + 15.5).T

    def upsampled(values):
        dense = np.zeros((32, 32, 32))
        dense[*(CELLS + 16).T] = values
        return map_coordinates(dense, at, order=1)

    table = eddy_table(0.3, 1).read().reshape(3, 33, 33, -1)[:, :32, :32, :32]
    eddies = [map_coordinates(each, fine.samples().T * 1.6 / detail, order=1, mode="grid-wrap") for each in table]
    expected = detail * np.array([upsampled(each) for each in back]) - 0.5 * upsampled(curl[3]) * eddies
    traced = FineBacktrace(TILES, shift, stored(back), stored(curl), Wisps(0.5, 0.3, 1))
    found = traced.on(fine, nest(fine, TILES, shift)).read().reshape(3, -1)[:, 1024:]
    assert np.abs(found - expected).max() < 1e-4
    down, up = traced.bounds(fine.coords).read().reshape(-1, 2, 3, 1).transpose(1, 2, 0, 3)
    assert (-down <= found.reshape(3, -1, 512)).all() and (found.reshape(3, -1, 512) <= up).all()


def test_a_tile_finds_what_is_upstream_in_just_the_eighths_that_its_box_meets():
    random = np.random.default_rng(4)
    bits = np.append([0, 0], 1 << random.integers(0, 20, len(TILES)))
    octants, coords = 1 << random.integers(0, 8, TILES.slots), random.integers(-4, 4, (200, 3))
    bounds = random.uniform(0, 12, (200, 2, 3)).astype(np.float32)
    corners = 8 * TILES.coords + 4 * (np.log2(octants[2:, None]).astype(int) >> [2, 1, 0] & 1)
    low, high = 8 * coords - np.ceil(bounds[:, 0]) - 1, 8 * coords + np.ceil(bounds[:, 1]) + 8
    meets = ((corners + 3 >= low[:, None]) & (corners <= high[:, None])).all(2)
    found = found_upstream(coords, Buffer(bounds.ravel()), TILES, bits, octants)
    assert np.array_equal(found, np.bitwise_or.reduce(meets * bits[2:], 1))


def test_peaks_give_each_tile_s_greatest_size_and_keep_nan():
    values = np.random.default_rng(2).normal(size=(4, 512)).astype(np.float32)
    values[2, 77], values[3, 5] = -9, np.nan
    assert np.array_equal(tile_max_abs(Buffer(values.ravel()), 512), np.abs(values[1:]).max(1), equal_nan=True)


def test_the_table_of_eddies_repeats_and_has_unit_speed_and_no_divergence():
    table = eddy_table(0.25, 3).read().reshape(3, 33, 33, -1)
    flow = table[:, :32, :32, :32]
    assert np.array_equal(table[:, 32, :32, :32], flow[:, 0])
    assert (flow**2).sum(0).mean() == pytest.approx(1, rel=0.1)
    waves, spectrum = np.meshgrid(*[np.fft.fftfreq(32)] * 3, indexing="ij"), np.fft.fftn(flow, axes=(1, 2, 3))
    assert np.abs((spectrum * waves).sum(0)).max() < 1e-5 * np.abs(spectrum).max()


@pytest.mark.parametrize("shift", [0, 1, 2])
@pytest.mark.parametrize("cells", [1, 4, 5, 8, 9, 21])
def test_the_tiles_within_reach_of_some_eighths_are_those_that_their_grown_boxes_meet(cells, shift):
    random = np.random.default_rng(cells)
    coords, octants = random.integers(-12, 12, (6, 3)), random.integers(0, 256, 6) & random.integers(0, 256, 6)
    tile, octant = np.nonzero(octants[:, None] >> np.arange(8) & 1)
    corners = 4 * (2 * coords[tile] + (octant[:, None] >> [2, 1, 0] & 1) >> shift)
    boxes = [itertools.product(*map(range, each - cells >> 3, (each + 3 + cells >> 3) + 1)) for each in corners]
    expected = Tiles(np.array(list(itertools.chain(*boxes))))
    assert tiles_within(*in_parents(coords, octants, shift), cells).same_as(expected)
