"""Particles on a grid of unit cells between mirrors: spreading values from them, blurring, and reading back.

A wall lies half-way between two layers of nodes. Whatever reaches past it is reflected, which gives the same result
as a mirror image of every particle, at no cost.
"""

import math

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, IVec, IVecs, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE, TILE_VALUES, TilesView, find_tile, index_near, tile_of, within
from vitriol.geometry.splines import spline_indices, spline_sample, spline_weights
from vitriol.numerics.binning import bin_particles

SPLINE_VARIANCE = 0.25
"""How far spreading, or reading back, blurs by itself, in cells²."""
NO_WALL = 1 << 28


class Cloud:
    """Particles at `at`, in cells, with tiles to `reach` cells round them.

    `limits` are the first and last node between the walls, as (2, 3). A grid is a buffer of one field after another.
    """

    def __init__(self, at: np.ndarray, limits: np.ndarray, reach: int) -> None:
        bins = bin_particles(Buffer(at), 1.0, reach)
        self.tiles, self._starts, self._order = bins.tiles, bins.starts, bins.order.read()
        self.at = Buffer(at.take(self._order, 0))
        self.limits = np.ascontiguousarray(limits, np.int32)
        self.size = self.tiles.slots * TILE_VALUES

    def sorted(self, values: np.ndarray) -> np.ndarray:
        """Return a column of the caller's in the order of `at`."""
        return values.take(self._order, 0)

    def unsorted(self, values: np.ndarray) -> np.ndarray:
        """Return a column that is in the order of `at` in the caller's."""
        restored = np.empty_like(values)
        restored[self._order] = values
        return restored

    def spread(self, values: np.ndarray) -> Buffer:
        """Return the grid that sums (particles, channels) values, which are in the order of `at`."""
        channels = values.shape[1]
        grid, flat = Buffer.zeros(channels * self.size), Buffer(values.astype(np.float32, copy=False).ravel())
        # Tiles of one colour never reach the same node, so sums have one order on any number of threads.
        colours = (self.tiles.coords & 1) @ np.array([4, 2, 1])
        for colour in range(8):
            slots = np.flatnonzero(colours == colour).astype(np.int32) + 2
            _spread(
                self.tiles.view, self.limits, slots, len(slots), self._starts.constant, self.at.constant,
                flat.constant, channels, grid,
            )  # fmt: skip
        return grid

    def blurred(self, grid: Buffer, variance: float, smooth: float = SPLINE_VARIANCE) -> Buffer:
        """Return a grid blurred by `variance` cells², given that it has been blurred by `smooth` already."""
        while variance > 1e-6:
            # Taps may skip nodes once the grid is smooth at that scale.
            stride = min(max(int(2 * math.sqrt(smooth + SPLINE_VARIANCE) + 1e-6), 1), TILE // 2)
            step = min(variance, stride**2 / 2)
            source, grid, spare = grid, grid.like(len(grid)), grid.like(len(grid))
            for axis, (before, after) in enumerate(((source, grid), (grid, spare), (spare, grid))):
                weight = step / (2 * stride**2)
                _blur(self.tiles.view, self.limits, before.constant, len(grid) // 8, axis, stride, weight, after)
            variance, smooth = variance - step, smooth + step
        return grid

    def read(self, grid: Buffer, at: Buffer) -> np.ndarray:
        """Return a grid's values at points, as (points, channels)."""
        channels = len(grid) // self.size
        values = np.empty(len(at) * channels, np.float32)
        _read(self.tiles.view, self.limits, grid.constant, channels, at.constant, len(at), values)
        return values.reshape(-1, channels)


def open_cloud(at: np.ndarray, reach: int) -> Cloud:
    """Return a cloud with no walls."""
    return Cloud(np.ascontiguousarray(at, np.float32), np.array([[-NO_WALL] * 3, [NO_WALL] * 3]), reach)


@func
def _reflected(node: Static, first: Static, last: Static) -> int:
    return qd.max(qd.min(qd.max(node, 2 * first - 1 - node), 2 * last + 1 - node), first)


@func
def stencil(tiles: TilesView, limits: Static, slot: int, base: IVec) -> int:
    """Return the storage indices of the 3³ nodes from `base`, which lie near the tile at `slot`."""
    corner = tile_of(tiles, slot) * 8
    nodes = qd.Matrix.rows([qd.min(qd.max(base + n, limits[0]), limits[1]) - corner for n in qd.static(range(3))])
    return spline_indices(tiles.neighbours, slot, qd.min(qd.max(nodes, -8), 15))


@func
def slot_at(tiles: TilesView, limits: Static, at: Vec) -> int:
    """Return the slot of the tile at a point that lies between the walls."""
    return find_tile(tiles, qd.max(qd.floor(at, qd.i32), limits[0]) >> 3)


@kernel
def _spread(
    tiles: TilesView,
    limits: IVecs,
    slots: Ints,
    count: int,
    starts: Ints,
    at: Vecs,
    values: Floats,
    channels: int,
    grid: Floats,
) -> None:
    in_runs_of(1)
    for n in range(count):
        slot = slots[n]
        for particle in range(starts[slot], starts[slot + 1]):
            base, weights, _ = spline_weights(at[particle])
            indices = stencil(tiles, limits, slot, base)
            for channel in range(channels):
                start, value = channel * tiles.slots * 512, values[particle * channels + channel]
                for i, j, k in qd.static(qd.ndrange(3, 3, 3)):
                    index = start + indices[i * 9 + j * 3 + k]
                    grid[index] = grid[index] + value * weights[i, 0] * weights[j, 1] * weights[k, 2]


@kernel
def _read(tiles: TilesView, limits: IVecs, grid: Floats, channels: int, at: Vecs, count: int, values: Floats) -> None:
    in_runs_of(1024)
    for n in range(count):
        slot = slot_at(tiles, limits, at[n])
        base, weights, slopes = spline_weights(at[n])
        indices = stencil(tiles, limits, slot, base)
        for channel in range(channels):
            value = 0.0
            if slot >= 2:
                value = spline_sample(grid, channel * tiles.slots * 512, indices, weights, slopes)[3]
            values[n * channels + channel] = value


@kernel
def _blur(
    tiles: TilesView, limits: IVecs, source: Floats, rows: int, axis: int, stride: int, weight: float, target: Floats
) -> None:
    """Apply the taps (weight, 1 - 2 weight, weight) along an axis. Nodes past a wall get zero."""
    in_runs_of(8)
    for block in range(rows >> 6):
        slot = block % tiles.slots
        start = (block - slot) * 512
        first, last = limits[0] - tile_of(tiles, slot) * 8, limits[1] - tile_of(tiles, slot) * 8
        for row in range(64):
            node, here = within(row * 8), block * 512 + row * 8
            total = qd.Vector.zero(qd.f32, 8)
            if slot >= 2 and qd.min(node - first, last - node)[:2].min() >= 0 and first[2] < 8 and last[2] >= 0:
                for side in qd.static((-1, 1)):
                    if axis < 2:
                        beside = _reflected(node + side * stride * qd.Vector([1 - axis, axis, 0]), first, last)
                        there = start + index_near(tiles.neighbours, slot, qd.Vector([beside[0], beside[1], 0]))
                        for k in qd.static(range(8)):
                            total[k] += source[there + k]
                    else:
                        for k in qd.static(range(8)):
                            z = _reflected(k + side * stride, first[2], last[2])
                            tile = tiles.neighbours[slot * 27 + 13 + (z >> 3)]
                            total[k] += source[start + tile * 512 + row * 8 + (z & 7)]
                for k in qd.static(range(8)):
                    value = weight * total[k] + (1 - 2 * weight) * source[here + k]
                    total[k] = qd.select(first[2] <= k <= last[2], value, 0.0)
            for k in qd.static(range(8)):
                target[here + k] = total[k]
