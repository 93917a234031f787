"""Extrapolating a grid outward from its known samples, a layer at a time."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Rows, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView, rows_beside
from vitriol.numerics.simd.lane_maths import reduce_max
from vitriol.numerics.simd.rows import broadcast, load_row, next_row, store_row


def extrapolated(tiles: Tiles, grid: np.ndarray | Buffer, known: np.ndarray | Buffer, layers: int) -> Buffer:
    """Return a grid in which each of `layers` layers round the `known` samples is the mean of the layer before.

    grid: (..., samples). Samples beyond the last layer become zero.
    known: positive where it is known, in the shape of the grid's last axes.
    """
    given, flags = (each if isinstance(each, Buffer) else Buffer.of(each) for each in (grid, known))
    values, depths, channels = Buffer.empty(len(given)), Buffer.empty(len(flags)), len(given) // len(flags)
    _keep_known(given.constant, flags.constant, len(flags), channels, layers + 1.0, values, depths)
    for depth in range(1, layers + 1):
        _add_layer(tiles.view, len(flags) // (tiles.slots * TILE_VALUES), channels, float(depth), depths, values)
    return values


@kernel
def _keep_known(
    grid: Floats, known: Floats, size: int, channels: int, beyond: float, values: Floats, depths: Floats
) -> None:
    in_runs_of(8192)
    for n in range(size):
        depths[n] = qd.select(known[n] > 0, 0.0, beyond)
        for channel in range(channels):
            values[channel * size + n] = qd.select(known[n] > 0, grid[channel * size + n], 0.0)


@simd_kernel
def _add_layer(tiles: TilesView, masks: int, channels: int, depth: float, depths: Rows, values: Rows) -> None:
    in_runs_of(256)
    for n in range(masks * tiles.slots * 64):
        size, row, zero = tiles.slots * 512, n % (tiles.slots * 64), broadcast(0.0)
        start, own = (n - row) * 8, load_row(depths, n * 8)
        if row >= 128 and reduce_max(own) > depth:
            beside = rows_beside(tiles.neighbours, row)
            others = [next_row(depths, start, own, beside, k // 2, 2 * (k % 2) - 1) for k in qd.static(range(6))]
            count = zero
            for k in qd.static(range(6)):
                count += qd.select(others[k] < zero + depth, zero + 1, zero)
            count = qd.select(own > zero + depth, count, zero)
            if reduce_max(count) > 0:
                for channel in range(channels):
                    first, total = channel * masks * size + start, zero
                    old = load_row(values, first + row * 8)
                    for k in qd.static(range(6)):
                        other = next_row(values, first, old, beside, k // 2, 2 * (k % 2) - 1)
                        total += qd.select(others[k] < zero + depth, other, zero)
                    store_row(values, first + row * 8, qd.select(count > zero, total / qd.max(count, 1.0), old))
                store_row(depths, n * 8, qd.select(count > zero, zero + depth, own))
