"""Splatting particles on to a grid of unit cells, blurring it, and reading it back. Walls act as mirrors.

A wall lies half-way between two layers of nodes. Whatever reaches past it is reflected, which gives the same result
as a mirror image of every particle, at no cost.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from vitriol.core.compute.device import current_device, gpu_in_use
from vitriol.core.compute.kernels import Buffer, Floats, Ints, Rows, Static, Vecs, func, in_runs_of, qd, simd_kernel
from vitriol.core.limits import MESHED_VALUES
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles, TilesView, find_tile
from vitriol.geometry.spline_transfers import PAD_VALUES, read_tiles, spread_points, spread_tiles
from vitriol.geometry.splines import along_row, spline_axis, spline_lane, spline_rows
from vitriol.numerics.binning import bin_particles
from vitriol.numerics.simd.lane_maths import reduce_sum, truncate
from vitriol.numerics.simd.lanes import batch_indices, gather_axis, lanes, unsigned
from vitriol.numerics.simd.rows import broadcast, load_row, shifted, store_row

SPLINE_VARIANCE = 0.25
"""How far spreading, or reading back, blurs by itself, in cells²."""
NO_WALL = 1 << 28
UNWALLED = np.array([[-NO_WALL] * 3, [NO_WALL] * 3])
_CACHED_TILES = 256
_CROWD = 30  # The particles in a tile from which it is quicker to read them together.


class Sorting(NamedTuple):
    """Points `order[starts[slot]:starts[slot + 1]]` lie in a tile. `colours` lists the slots that have any.

    Tiles of one colour never reach the same row, so sums have one order on any number of threads.
    """

    starts: Buffer
    order: Buffer
    colours: list[np.ndarray]

    @classmethod
    def of(cls, tiles: Tiles, starts: Buffer, order: Buffer) -> "Sorting":
        slots = np.flatnonzero(np.diff(starts.read())).astype(np.int32)
        colours = tiles.coords[slots - 2] % [2, 2, 3] @ [6, 3, 1]
        return cls(starts, order, [slots[colours == colour] for colour in np.unique(colours)])


class ParticleGrid:
    """Particles at `at`, in cells, with tiles to `reach` cells round them.

    `limits` are the first and last node between the walls, as (2, 3). A grid is a buffer of one field after another.
    `weights` are the particles' relative volumes.
    """

    def __init__(
        self, at: np.ndarray, reach: int, limits: np.ndarray = UNWALLED, hint: Tiles | None = None,
        weights: np.ndarray | None = None,
    ) -> None:  # fmt: skip
        self.at = Buffer(np.asarray(at, np.float32))
        self.weights = np.ones(len(at), np.float32) if weights is None else weights
        bins = bin_particles(self.at, 1.0, reach, hint)
        self.tiles, self.sorting = bins.tiles, Sorting.of(bins.tiles, bins.starts, bins.order)
        self.limits = np.ravel(limits).astype(np.int32)
        self.size = self.tiles.slots * TILE_VALUES

    def spread(self, *columns: np.ndarray, source: tuple[np.ndarray, np.ndarray] | None = None) -> Buffer:
        """Return the grid that sums the particles' values, with a channel for each number in a row of each column.

        source: for each particle, the row that it takes its values from, and a factor on them.
        """
        rows = [each for column in columns for each in np.atleast_2d(column.T)]
        values = np.concatenate(rows, dtype=np.float32) if len(rows) > 1 else rows[0].astype(np.float32, copy=False)
        return self.spread_at(self.at, self.sorting, Buffer(values), len(rows), source)

    def sorted(self, at: Buffer) -> Sorting:
        """Sort other points, well within reach, into the tiles."""
        bins = bin_particles(at, 1.0, 0, self.tiles)
        counts = np.bincount(self.tiles.find(bins.tiles.coords), np.diff(bins.starts.read())[2:], self.tiles.slots)
        return Sorting.of(self.tiles, Buffer(np.append(0, counts.cumsum()).astype(np.int32)), bins.order)

    def blurred(self, grid: Buffer, variance: float, smooth: float = SPLINE_VARIANCE) -> Buffer:
        """Return a grid blurred by `variance` cells², given that it has been blurred by `smooth` already."""
        return _blurred(self.tiles, self.limits, grid, variance, smooth)

    def read(self, grid: Buffer, at: Buffer) -> np.ndarray:
        """Return a grid's values at points, as (channels, points)."""
        channels = len(grid) // self.size
        values, (starts, order, colours) = np.zeros(len(at) * channels, np.float32), self.sorting
        if at is self.at and not gpu_in_use() and len(at) > _CROWD * sum(map(len, colours)):
            slots = np.concatenate(colours)
            read_tiles(
                self.tiles.view, self.limits, slots, len(slots), starts, order, at, grid, channels, *_pads(channels),
                len(at), values,
            )  # fmt: skip
        else:
            _read(self.tiles.view, self.limits, grid.constant, channels, at.constant, len(at), values, lanes())
        return values.reshape(channels, -1)

    def coarsened(self, size: float, reach: int) -> "ParticleGrid":
        """Return the same particles with no walls, on cells `size` times as large."""
        likely = Tiles(np.floor((self.tiles.coords + 0.5) / size).astype(np.int64))
        return ParticleGrid(self.at.read() * np.float32(1 / size), reach, hint=likely)

    def spread_at(
        self, at: Buffer, sorting: Sorting, values: Buffer, channels: int,
        source: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> Buffer:  # fmt: skip
        """Return the grid that sums the values of points, which may have moved a cell since they were `sorted`."""
        MESHED_VALUES.check("The surface", channels * self.size, "Use a larger cell, or fewer attributes.", 12)
        grid, (rows, factors) = Buffer.zeros(channels * self.size), source or (np.zeros(1), np.zeros(1))
        indirect = np.ascontiguousarray(rows, np.int32), np.ascontiguousarray(factors, np.float32), int(bool(source))
        given = *indirect, values.constant, len(values) // channels, channels
        if gpu_in_use():
            spread_points(self.tiles.view, self.limits, at.constant, len(at), *given, grid)
            return grid
        pads = _pads(channels)
        for slots in sorting.colours:
            spread_tiles(self.tiles.view, self.limits, slots, len(slots), *sorting[:2], at, *given, *pads, grid)
        return grid


def _pads(channels: int) -> tuple[Buffer, int]:
    """Return the pads of the CPU's workers, and how many those are. More than one a thread evens out their loads."""
    workers = 4 * current_device().threads - 3
    return Buffer.zeros(workers * channels * PAD_VALUES), workers


def low_pass(tiles: Tiles, rows: np.ndarray, width: float) -> np.ndarray:
    """Return a grid's channels blurred over `width` cells, with zero beyond its tiles."""
    grid, limits = Buffer(np.ravel(rows).astype(np.float32)), np.ravel(UNWALLED).astype(np.int32)
    return _blurred(tiles, limits, grid, width**2, 0.0).read().reshape(rows.shape)


def _blurred(tiles: Tiles, limits: np.ndarray, grid: Buffer, variance: float, smooth: float) -> Buffer:
    steps = []
    while variance > 1e-6:
        # Taps may skip nodes once the grid is smooth at that scale.
        stride = min(max(int(2 * math.sqrt(smooth + SPLINE_VARIANCE) + 1e-6), 1), TILE // 2)
        step = min(variance, stride**2 / 2)
        steps += [(axis, stride, step / (2 * stride**2)) for axis in range(3)]
        variance, smooth = variance - step, smooth + step
    if not steps:
        return grid
    # The CPU takes as many channels at once as stay in its cache.
    blocks, result = len(grid) // TILE_VALUES, grid.like(len(grid))
    batch = blocks if gpu_in_use() else min(max(_CACHED_TILES // tiles.slots, 1) * tiles.slots, blocks)
    spares = [grid.like(batch * TILE_VALUES) for _ in range(2)]
    for first in range(0, blocks, batch):
        places = [(grid, first), *((spares[n & 1], 0) for n in range(len(steps) - 1)), (result, first)]
        for taps, ((source, start), target) in zip(steps, itertools.pairwise(places), strict=True):
            _blur(tiles.view, limits, source.constant, start, min(batch, blocks - first), *taps, *target)
    return result


@func
def mirrored(limits: Static, axis: Static, at: Static, corner: Static) -> Any:
    """Return `spline_axis` for points that are `at` from the corners of their tiles, between the walls."""
    return spline_axis(at, qd.max(limits[axis] - corner, -8), qd.min(limits[3 + axis] - corner, 15))


@func
def locate_tiles(tiles: TilesView, limits: Static, at: Static) -> Any:
    """Return the slots of the tiles at points between the walls, their corners, and the points from there, by axis."""
    x, y, z = [8 * qd.floor(0.125 * qd.max(at[a], 1.0 * limits[a])) for a in qd.static(range(3))]
    i, j, k = truncate(x), truncate(y), truncate(z)
    slots = i
    for lane in range(qd.select((((i ^ i[0]) | (j ^ j[0]) | (k ^ k[0])) & 0xFFFFFF).sum() == 0, 1, i.n)):
        found = find_tile(tiles, qd.Vector([i[lane], j[lane], k[lane]]) >> 3)
        if lane == 0:  # Most often all are in one tile.
            slots = 0 * i + found
        else:
            slots[lane] = found
    return slots, i, j, k, at[0] - x, at[1] - y, at[2] - z


@simd_kernel
def _read(
    tiles: TilesView, limits: Ints, grid: Floats, channels: int, at: Vecs, count: int, values: Floats, lanes: Static
) -> None:
    in_runs_of(128)
    for batch in range((count + lanes - 1) // lanes):
        chosen = batch_indices(batch * lanes, count, lanes)
        homes = locate_tiles(tiles, limits, [gather_axis(at, chosen, a) for a in qd.static(range(3))])
        x, y, z = [mirrored(limits, a, homes[4 + a], homes[1 + a]) for a in qd.static(range(3))]
        for lane in range(qd.min(count - batch * lanes, lanes)):
            across, by_x, _ = spline_lane(x, lane)
            up, by_y, _ = spline_lane(y, lane)
            deep, by_z, _ = spline_lane(z, lane)
            for layer in range(deep[0] >> 3, (deep[2] >> 3) + 1):
                rows = spline_rows(tiles.neighbours, homes[0][lane], across, up, layer)
                along = along_row(deep, by_z, layer)
                for channel in range(channels):
                    total, index = qd.Vector.zero(qd.f32, 8), channel * count + batch * lanes + lane
                    for k in range(9):
                        row = load_row(grid, unsigned(channel * tiles.slots * 512 + rows[k]))
                        total = total + by_x[k // 3] * by_y[k % 3] * row
                    values[index] = values[index] + reduce_sum(along * total)


@func
def _image(node: Static, first: Static, last: Static) -> Any:
    """Return a node, or its reflection if it is past a wall."""
    return qd.max(qd.min(qd.max(node, 2 * first - 1 - node), 2 * last + 1 - node), first)


@simd_kernel
def _blur(
    tiles: TilesView, limits: Ints, source: Floats, skipped: int, blocks: int, axis: int, stride: int, weight: float,
    target: Rows, written: int,
) -> None:  # fmt: skip
    """Apply the taps (weight, 1 - 2 weight, weight) along an axis. Nodes past its walls get zero.

    The tiles that it reads and writes come after so many that are `skipped` and `written`.
    """
    in_runs_of(16)
    for block in range(blocks):
        slot = block % tiles.slots
        corner, step = 8 * tiles.coords[3 * slot + axis], qd.select(axis == 0, 9, 5 - 2 * axis)
        first, last = limits[axis] - corner, qd.select(slot < 2, -1, limits[3 + axis] - corner)
        beside = qd.Vector([tiles.neighbours[slot * 27 + 13 + n * step] for n in qd.static((-1, 0, 1))])
        starts, ahead = (skipped + block - slot + beside) * 512, (written - skipped) * 512
        nodes = qd.Vector([0, 1, 2, 3, 4, 5, 6, 7])
        kept = qd.select(qd.min(nodes - first, last - nodes) >= 0, broadcast(1.0), broadcast(0.0))
        low, high = [qd.min(qd.max(_image(nodes + n * stride, first, last), -8), 15) for n in qd.static((-1, 1))]
        if axis < 2:
            for layer in range(8):
                taps = low[layer], layer, high[layer]
                a, b, c = [starts[1 + (n >> 3)] + ((n & 7) << (6 - 3 * axis)) for n in qd.static(taps)]
                for n in range(8):
                    row = n << (3 + 3 * axis)
                    sides = load_row(source, unsigned(a + row)) + load_row(source, unsigned(c + row))
                    total = weight * sides + (1 - 2 * weight) * load_row(source, unsigned(b + row))
                    store_row(target, unsigned(ahead + b + row), kept[layer] * total)
        elif stride < 3 and first <= -2 and last >= 9:
            for n in range(64):
                before, own, after = [load_row(source, unsigned(starts[k] + 8 * n)) for k in qd.static(range(3))]
                sides = shifted(own, before[7], -1) + shifted(own, after[0], 1)
                if stride == 2:
                    sides = shifted(shifted(own, before[7], -1), before[6], -1)
                    sides = sides + shifted(shifted(own, after[0], 1), after[1], 1)
                store_row(target, unsigned(ahead + starts[1] + 8 * n), weight * sides + (1 - 2 * weight) * own)
        else:  # Along a row, each of the 16 nodes in reach adds a row of shares of its value.
            zero = broadcast(0.0)
            shares = [
                kept * weight * (qd.select(low == k, zero + 1, zero) + qd.select(high == k, zero + 1, zero))
                for k in qd.static(range(-4, 12))
            ]
            for n in range(64):
                firsts = [unsigned(starts[k] + 8 * n) for k in qd.static(range(3))]
                total = kept * (1 - 2 * weight) * load_row(source, firsts[1])
                for k in qd.static(range(-4, 12)):
                    total = total + shares[qd.static(k + 4)] * source[firsts[qd.static(1 + (k >> 3))] + (k & 7)]
                store_row(target, unsigned(ahead + firsts[1]), total)
