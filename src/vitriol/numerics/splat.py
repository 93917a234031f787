"""Trilinear transfers from points to a grid, and back."""

import numpy as np

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vecs, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView
from vitriol.numerics.stencil import corners_at


def tiles_touched(points: np.ndarray, cell: float) -> np.ndarray:
    """Return the coordinates, with repeats, of the tiles that a `Splat` of some points weighs on."""
    lowest = np.floor(points / cell - 0.4999).astype(np.int64)
    # Twice the tile, plus one on each axis on which the stencil runs into the next.
    kinds = Tiles((lowest >> 3) * 2 + (lowest & 7 == 7)).coords
    return ((kinds >> 1)[:, None] + (kinds & 1)[:, None] * (np.arange(8)[:, None] >> [2, 1, 0] & 1)).reshape(-1, 3)


class Splat:
    """The trilinear weights of (n, 3) points, in metres, on the centres of cells that `tiles` must hold."""

    def __init__(self, tiles: Tiles, cell: float, points: np.ndarray | Buffer) -> None:
        self._count, self.size = len(points), tiles.slots * TILE_VALUES
        self._indices, self._weights = Buffer.empty(8 * len(points), np.int32), Buffer.empty(8 * len(points))
        if isinstance(points, Buffer):
            _weigh(tiles.view, points.constant, cell, 0.5, self._count, self._indices, self._weights)
        else:  # They may have more digits than a kernel.
            at = Buffer(np.asarray(points / cell - 0.5, np.float32))
            _weigh(tiles.view, at.constant, 1.0, 0.0, self._count, self._indices, self._weights)

    def keep_to(self, corners: Buffer) -> None:
        """Give each point's whole weight to those of its eight cells, x slowest, that it has a bit for."""
        _keep_to(corners.constant, self._count, self._weights)

    def spread(self, amounts: np.ndarray) -> Buffer:
        """Return a grid that sums the points' amounts, with a channel for each column of them."""
        amounts = np.ascontiguousarray(amounts, np.float32)
        grid = Buffer.zeros((1 if amounts.ndim == 1 else amounts.shape[1]) * self.size)
        return self.add_to(grid, Buffer(amounts.ravel()))

    def add_to(self, grid: Buffer, amounts: Buffer, scale: float = 1.0, channels: int | None = None) -> Buffer:
        """Add the points' amounts, times `scale`, to a grid and return it.

        Each point has one for each of the grid's first `channels` in turn, which are by default all.
        """
        given = self._indices.constant, self._weights.constant, amounts.constant, scale, self._count
        _spread(*given, channels or len(grid) // self.size, self.size, grid, not current_device().is_gpu)
        return grid

    def read(self, grid: Buffer, channel: int = 0) -> np.ndarray:
        """Return one channel of a grid at the points."""
        return self.sample(grid, channel).host

    def sample(self, grid: Buffer, channel: int = 0, scale: float = 1.0) -> Buffer:
        """Return the same for kernels, times `scale`."""
        values, stencils = Buffer.empty(self._count), (self._indices.constant, self._weights.constant)
        _read(*stencils, grid.constant, channel * self.size, scale, self._count, values)
        return values


@kernel
def _weigh(tiles: TilesView, at: Vecs, cell: float, shift: float, count: int, indices: Ints, weights: Floats) -> None:
    in_runs_of(1024)
    for n in range(count):
        found, shares = corners_at(tiles, at[n] / cell - shift)
        for k in qd.static(range(8)):
            indices[n * 8 + k], weights[n * 8 + k] = found[k], shares[k]


@kernel
def _keep_to(corners: Ints, count: int, weights: Floats) -> None:
    in_runs_of(4096)
    for n in range(count):
        if corners[n] != 255:
            kept = qd.Vector([weights[n * 8 + k] * (corners[n] >> k & 1) for k in qd.static(range(8))])
            for k in qd.static(range(8)):
                weights[n * 8 + k] = kept[k] / qd.max(kept.sum(), 1e-9)


@kernel
def _spread(
    indices: Ints, weights: Floats, amounts: Floats, scale: float, count: int, channels: int, size: int, grid: Floats,
    serial: Static,
) -> None:  # fmt: skip
    qd.loop_config(serialize=serial)  # One order of sums, for any number of threads.
    for n in range(count):
        for channel in range(channels):
            amount = scale * amounts[n * channels + channel]
            for k in range(n * 8, qd.select(amount == 0, n * 8, n * 8 + 8)):
                if indices[k] >= 1024:
                    index = channel * size + indices[k]
                    if qd.static(serial):
                        grid[index] = grid[index] + weights[k] * amount
                    else:
                        qd.atomic_add(grid[index], weights[k] * amount)


@kernel
def _read(indices: Ints, weights: Floats, grid: Floats, start: int, scale: float, count: int, values: Floats) -> None:
    in_runs_of(2048)
    for n in range(count):
        total = 0.0
        for k in qd.static(range(8)):
            total += weights[n * 8 + k] * grid[start + indices[n * 8 + k]]
        values[n] = scale * total
