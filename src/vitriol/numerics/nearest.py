"""Finding, for each sample of a lattice, the nearest of some points."""

import math

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles, TilesView, find_tile, tile_of
from vitriol.numerics.binning import bin_particles


def nearest_points(points: np.ndarray, reach: float, margin: float = 0.0) -> tuple[Tiles, np.ndarray, np.ndarray]:
    """Return tiles round (n, 3) points, and each sample's distance to the nearest and its index, all in cells.

    Beyond `reach` they are `reach` and -1. The tiles go `margin` further.
    """
    at = Buffer(points.astype(np.float32))
    bins = bin_particles(at, 1.0, reach + margin)
    cells = bins.tiles.slots * TILE_VALUES
    squared, nearest = Buffer(np.full(cells, reach**2, np.float32)), Buffer(np.full(cells, -1, np.int32))
    _rasterise(
        bins.tiles.view, bins.starts.constant, bins.order.constant, at.constant, reach, math.ceil(reach / TILE),
        squared, nearest,
    )  # fmt: skip
    return bins.tiles, np.sqrt(squared.read()), nearest.read()


@kernel
def _rasterise(
    tiles: TilesView, starts: Ints, order: Ints, points: Vecs, reach: float, rings: int, squared: Floats, nearest: Ints
) -> None:
    in_runs_of(1)
    for slot in range(2, tiles.slots):
        side = 2 * rings + 1
        for n in range(side * side * side):
            step = qd.Vector([n // (side * side), n // side % side, n % side]) - rings
            other = find_tile(tiles, tile_of(tiles, slot) + step)
            for place in range(starts[other], starts[other + 1]):
                point = order[place]
                centre = points[point] - tile_of(tiles, slot) * 8
                low, high = qd.max(qd.ceil(centre - reach, qd.i32), 0), qd.min(qd.floor(centre + reach, qd.i32), 7) + 1
                if (low < high).all():
                    for i in range(low[0], high[0]):
                        for j in range(low[1], high[1]):
                            across = (i - centre[0]) ** 2 + (j - centre[1]) ** 2
                            if across < reach * reach:
                                for k in range(low[2], high[2]):
                                    index, found = slot * 512 + i * 64 + j * 8 + k, across + (k - centre[2]) ** 2
                                    if found < squared[index]:
                                        squared[index], nearest[index] = found, point
