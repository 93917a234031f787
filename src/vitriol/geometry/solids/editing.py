"""What erosion and accretion share: blurring samples, and redistancing round an edit."""

import math

import numpy as np

from vitriol.core.compute.kernels import Buffer, IRows, Rows, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import Tiles, TilesView, rows_beside
from vitriol.geometry.solids.solid import Solid
from vitriol.numerics.recession import Ring
from vitriol.numerics.simd.lane_maths import reduce_max, vabs, vmin
from vitriol.numerics.simd.rows import broadcast, load_row, next_row, store_row
from vitriol.numerics.stencil import upwind_distance

SPREAD_CELLS = Ring.IDLE - 1  # How far a step's change is carried into the samples around.


def points_at(solid: Solid, tiles: Tiles, indices: np.ndarray) -> np.ndarray:
    """Return where some samples of `tiles` lie in a solid's field."""
    return solid.field.origin + tiles.samples(indices) * solid.field.cell


def redistanced(solid: Solid, tiles: Tiles, raised: Buffer, rings: Buffer) -> Buffer:
    """Return values redistanced round the samples that were raised. `rings` has each one's `Ring`, and is changed."""
    values, spares = raised, (raised.like(len(raised)), raised.like(len(raised)))
    for ring in range(1, SPREAD_CELLS + 1):
        _restore_distance(tiles.view, values.constant, rings, ring, solid.cell, solid.band, spares[ring & 1])
        values = spares[ring & 1]
    return values


def blurred(tiles: Tiles, grid: np.ndarray, width: float) -> np.ndarray:
    """Return a grid, or a row of them, blurred over `width` cells."""
    passes = math.ceil(4 * width**2)
    values, spare = Buffer.of(grid), Buffer.empty(grid.size)
    for _ in range(passes):
        _diffuse(tiles.view, values.constant, grid.size // grid.shape[-1], width**2 / (2 * passes), spare)
        values, spare = spare, values
    return values.read().reshape(grid.shape)


@simd_kernel
def _diffuse(tiles: TilesView, values: Rows, channels: int, share: float, out: Rows) -> None:
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        beside = rows_beside(tiles.neighbours, row)
        for channel in range(channels):
            start, total = channel * tiles.slots * 512, broadcast(0.0)
            own = load_row(values, start + row * 8)
            for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                total += next_row(values, start, own, beside, axis, step) - own
            store_row(out, start + row * 8, own + share * total)


@simd_kernel
def _restore_distance(
    tiles: TilesView, values: Rows, ring_of: IRows, ring: int, cell: float, band: float, out: Rows
) -> None:
    """Raise the samples beside changed ones to the distance that their neighbours imply. The surface stays put."""
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        own, zero = load_row(values, row * 8), broadcast(0.0)
        if reduce_max(-1.0 * own) > 0.02 * cell - band:  # Nothing rises past the band.
            rings, beside = load_row(ring_of, row * 8), rows_beside(tiles.neighbours, row)
            stirred = qd.select(rings < ring, 1, 0)
            for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                other = next_row(ring_of, 0, rings, beside, axis, step)
                stirred += qd.select((other >= 0) & (other < ring), 1, 0)
            stirred = qd.select(rings >= 0, stirred, 0)
            if stirred.sum() > 0:
                sign = qd.select(own < zero, zero - 1, zero + 1)
                x, y, z = [
                    vmin(
                        sign * next_row(values, 0, own, beside, a, -1),
                        vmin(sign * next_row(values, 0, own, beside, a, 1), zero + band),
                    )
                    for a in qd.static(range(3))
                ]
                implied = sign * vmin(upwind_distance(x, y, z, cell), zero + band)
                margin = vmin(vmin(vmin(x, y), z), vmin(vabs(own) - 0.5 * cell, implied - own - 0.02 * cell))
                rises = qd.select(stirred > 0, margin, zero) > zero
                own = qd.select(rises, implied, own)
                store_row(ring_of, row * 8, qd.select(rises, qd.select(rings < ring, rings, ring), rings))
        store_row(out, row * 8, own)
