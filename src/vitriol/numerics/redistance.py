"""Redistancing: making a field an SDF again, without moving its surface."""

import math

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Rows, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.field import Field
from vitriol.core.selection import Selection
from vitriol.core.tiles import Tiles, TilesView, index_beside, rows_beside
from vitriol.numerics.simd.lane_maths import vmax, vmin
from vitriol.numerics.simd.rows import broadcast, load_row, next_row, store_row
from vitriol.numerics.stencil import upwind_distance


def redistance(field: Field, unknown: np.ndarray | None = None) -> Field:
    """Return the distance, in metres, to the surface where `field` is zero, on the same tiles and within its limits.

    unknown: a flag for each of `field.values`. Only those samples are found, from the others, which are trusted.
        Without it, the samples beside the surface are divided by the field's slope and the rest found from them.

    Signs never change. Planes come out exact, and curved surfaces to first order in the cell.
    """
    known = None if unknown is None else Buffer.of(~np.asarray(unknown, bool), np.int32)
    found = redistance_grid(field.tiles, field.buffer, field.cell, field.outside, known)
    return Field(field.tiles, found, field.cell, field.origin)


def redistance_grid(tiles: Tiles, values: Buffer, cell: float, band: float, known: Buffer | None = None) -> Buffer:
    """Return the same on the device, for values that are limited to ±`band`. `known` is 0 for the samples to find."""
    size, trusted = len(values), values
    if known is None:
        trusted, known = Buffer.empty(size), Buffer.zeros(size, np.int32)
        _scale_by_slope(tiles.view, values.constant, cell, band, trusted, known)
    result, scratch, masks = Buffer.empty(size), Buffer.empty(size), Buffer.empty(size // 8)
    _start(values.constant, trusted.constant, known.constant, size // 8, band, result, scratch, masks)
    rows = Selection.over(masks).order
    # A pass moves the front one sample along an axis, and a diagonal crosses √3 of those for each cell.
    for _ in range(math.ceil(3**0.5 * band / cell) + 3 if len(rows) else 0):
        _relax(tiles.view, result.constant, rows.constant, masks.constant, len(rows), cell, scratch)
        result, scratch = scratch, result
    return result


@kernel
def _start(
    values: Floats, trusted: Floats, known: Ints, rows: int, band: float, first: Floats, second: Floats, masks: Floats
) -> None:
    """Put the unknown samples at the band's edge, and give each row a bit for each. The constant tiles stay."""
    in_runs_of(1024)
    for row in range(rows):
        bits = 0
        for k in range(8):
            n = row * 8 + k
            value = qd.select(known[n], trusted[n], values[n])
            if row >= 128 and known[n] == 0:
                value, bits = qd.select(value < 0, -band, band), bits | 1 << k
            first[n], second[n] = value, value
        masks[row] = float(bits)


@kernel
def _scale_by_slope(tiles: TilesView, values: Floats, cell: float, band: float, out: Floats, beside: Ints) -> None:
    for index in range(1024, tiles.slots * 512):
        here = values[index]
        slope, steepest_crossing = qd.Vector.zero(qd.f32, 3), 0.0
        for axis in qd.static(range(3)):
            low = values[index_beside(tiles.neighbours, index, axis, -1)]
            high = values[index_beside(tiles.neighbours, index, axis, 1)]
            crossing = qd.max(
                qd.select((low < 0) != (here < 0), qd.abs(low - here), 0.0),
                qd.select((high < 0) != (here < 0), qd.abs(high - here), 0.0),
            )
            # A central difference cancels across a ridge, as in a thin wall; the slope through the surface does not.
            slope[axis] = qd.abs(high - low) / 2
            if slope[axis] < 0.75 * crossing:
                slope[axis] = crossing
            steepest_crossing = qd.max(steepest_crossing, crossing)
        if steepest_crossing > 0:
            out[index] = qd.math.clamp(cell * here / qd.max(slope.norm(), steepest_crossing), -band, band)
            beside[index] = 1


@simd_kernel
def _relax(tiles: TilesView, values: Rows, rows: Ints, masks: Floats, count: int, cell: float, relaxed: Rows) -> None:
    """Lower the samples of some rows that have a bit in their mask."""
    in_runs_of(256)
    for n in range(count):
        own, beside = load_row(values, 8 * rows[n]), rows_beside(tiles.neighbours, rows[n])
        sign = qd.select(own < broadcast(0.0), broadcast(-1.0), broadcast(1.0))
        a, b, c = [
            vmin(sign * next_row(values, 0, own, beside, axis, -1), sign * next_row(values, 0, own, beside, axis, 1))
            for axis in qd.static(range(3))
        ]
        distance = sign * vmin(vmax(upwind_distance(a, b, c, cell), broadcast(1e-6 * cell)), sign * own)
        is_unknown = (int(masks[rows[n]]) & qd.Vector([1, 2, 4, 8, 16, 32, 64, 128])) != 0
        store_row(relaxed, 8 * rows[n], qd.select(is_unknown, distance, own))
