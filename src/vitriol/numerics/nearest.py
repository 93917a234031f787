"""Finding, for each sample of a lattice, the nearest of some points."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import Buffer, Ints, IRows, Rows, Vecs, func, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles, TilesView, find_tile
from vitriol.numerics.binning import bin_particles
from vitriol.numerics.simd.rows import broadcast, load_row, store_row, vec_at

_GPU_POINTS = (
    10_000  # That a thread tries in a launch. Mesa's software driver silently ends its loops after 65,535 turns.
)


def nearest_points(
    points: np.ndarray, reach: float, margin: float = 0.0, wanted: Callable[[np.ndarray], np.ndarray] | None = None
) -> tuple[Tiles, Buffer, Buffer]:
    """Return tiles round (n, 3) points, and each sample's distance to the nearest and its index, all in cells.

    Beyond `reach` they are `reach` and -1. The tiles go `margin` further.
    wanted: flags which of some tiles' coordinates to keep.
    """
    at = Buffer(points.astype(np.float32))
    bins = bin_particles(at, 1.0, reach + margin)
    tiles = bins.tiles if wanted is None else Tiles(bins.tiles.coords[wanted(bins.tiles.coords)])
    distance, nearest = Buffer.empty(tiles.slots * TILE_VALUES), Buffer.empty(tiles.slots * TILE_VALUES, np.int32)
    coords = Buffer(np.concatenate([np.zeros((2, 3), np.int32), tiles.coords]).ravel())
    rings, fullest, most, width = math.ceil(reach / TILE), 1, len(at) + 1, TILE
    if current_device().is_gpu:
        fullest = int(np.diff(bins.starts.read()).max(initial=1))
        most, width = max(_GPU_POINTS // (2 * rings + 1) ** 3, 1), 1
    for skipped in range(0, fullest, most):
        _rasterise(
            bins.tiles.view, bins.starts.constant, bins.order.constant, at.constant, coords.constant, tiles.slots,
            width, skipped, most, int(skipped + most >= fullest), reach, rings, distance, nearest,
        )  # fmt: skip
    return tiles, distance, nearest


@simd_kernel
def _rasterise(
    binned: TilesView, starts: Ints, order: Ints, points: Vecs, coords: Ints, slots: int, width: int, skipped: int,
    most: int, is_last: int, reach: float, rings: int, distance: Rows, nearest: IRows,
) -> None:  # fmt: skip
    """Give each block of `width` by `width` rows some of the points of each tile round it.

    Until the last launch, `distance` holds squares.
    """
    in_runs_of(1)
    for block in range(slots * 64 // (width * width)):
        top = block * width * width
        slot, first_i, first_j = top >> 6, top >> 3 & 7, top & 7
        tile = qd.Vector([coords[3 * slot], coords[3 * slot + 1], coords[3 * slot + 2]])
        side, none = qd.select(slot < 2, 0, 2 * rings + 1), qd.Vector([-1, -1, -1, -1, -1, -1, -1, -1])
        for row in range(top, qd.select(skipped == 0, top + width * width, top)):
            store_row(distance, row * 8, broadcast(reach * reach))
            store_row(nearest, row * 8, none)
        for n in range(side * side * side):
            other = find_tile(binned, tile + qd.Vector([n // (side * side), n // side % side, n % side]) - rings)
            for place in range(starts[other] + skipped, qd.min(starts[other] + skipped + most, starts[other + 1])):
                point = order[place]
                centre = vec_at(points, point)
                x, y, z = centre[0] - 8.0 * tile[0], centre[1] - 8.0 * tile[1], centre[2] - 8.0 * tile[2]
                left = reach * reach - qd.max(-z, z - 7.0, 0.0) ** 2
                if left > qd.max(-x, x - 7.0, 0.0) ** 2 + qd.max(-y, y - 7.0, 0.0) ** 2:
                    along, half = qd.Vector([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]) - z, qd.sqrt(left)
                    along, own = along * along, none * 0 + point
                    low_i, high_i = _span(x, half, first_i, width)
                    low_j, high_j = _span(y, half, first_j, width)
                    for i in range(low_i, high_i):
                        for j in range(low_j, high_j):
                            first, found = slot * 512 + i * 64 + j * 8, along + ((i - x) ** 2 + (j - y) ** 2)
                            least = load_row(distance, first)
                            store_row(nearest, first, qd.select(found < least, own, load_row(nearest, first)))
                            store_row(distance, first, qd.select(found < least, found, least))
        for row in range(top, qd.select(is_last, top + width * width, top)):
            store_row(distance, row * 8, qd.sqrt(load_row(distance, row * 8)))


@func
def _span(centre: float, half: float, first: int, width: int) -> Any:
    """Return the range of the `width` whole numbers from `first` that are within `half` of a centre."""
    return qd.max(qd.ceil(centre - half, qd.i32), first), qd.min(qd.floor(centre + half, qd.i32) + 1, first + width)
