"""Making a field a signed distance again, without moving its surface."""

import math

import numpy as np

from vitriol.core.field import Field
from vitriol.core.kernels import Buffer, Floats, Ints, func, kernel, qd
from vitriol.core.tiles import TILE_VALUES, TilesView, index_beside

_FIRST = 2 * TILE_VALUES


def redistance(field: Field, unknown: np.ndarray | None = None) -> Field:
    """Return the distance, in metres, to the surface where `field` is zero, on the same tiles and within its limits.

    unknown: a flag for each of `field.values`. Only those samples are found, from the others, which are trusted.
        Without it, the samples beside the surface are divided by the field's slope and the rest found from them.

    Signs never change. Planes come out exact, and curved surfaces to first order in the cell.
    """
    values, band = field.buffer.read().copy(), field.outside
    if unknown is None:
        found, beside = Buffer(values), Buffer.zeros(len(values), np.int32)
        _scale_by_slope(field.tiles.view, field.buffer.constant, field.cell, band, found, beside)
        values, unknown = found.host, beside.read() == 0
    chosen = (np.flatnonzero(unknown[_FIRST:]) + _FIRST).astype(np.int32)
    values[chosen] = np.where(values[chosen] < 0, -band, band)
    result, indices, scratch = Buffer(values), Buffer(chosen), Buffer.empty(len(chosen))
    # A pass carries the front one sample along an axis, and a diagonal crosses √3 of those for each cell.
    for _ in range(math.ceil(3**0.5 * band / field.cell) + 3 if len(chosen) else 0):
        _relax(field.tiles.view, result, indices.constant, len(chosen), field.cell, scratch)
    return Field(field.tiles, result, field.cell, field.origin)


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


@func
def _arrival(a: float, b: float, c: float, cell: float) -> float:
    """Solve Godunov's upwind form of |∇d| = 1 (Zhao 2005), given the lesser neighbour on each axis."""
    first, last = qd.min(a, b, c), qd.max(a, b, c)
    second = qd.max(qd.min(a, b), qd.min(qd.max(a, b), c))
    p, q = (second - first) / cell, (last - first) / cell
    step = 1.0
    if p < 1:
        step = (p + qd.sqrt(2 - p * p)) / 2
        if q < step:
            step = (p + q + qd.sqrt(qd.max(3 - 2 * (p * p + q * q - p * q), 0.0))) / 3
    return first + step * cell


@kernel
def _relax(tiles: TilesView, values: Floats, indices: Ints, count: int, cell: float, scratch: Floats) -> None:
    for n in range(count):
        index = indices[n]
        sign = qd.select(values[index] < 0, -1.0, 1.0)
        near = qd.Vector.zero(qd.f32, 3)
        for axis in qd.static(range(3)):
            near[axis] = qd.min(
                sign * values[index_beside(tiles.neighbours, index, axis, -1)],
                sign * values[index_beside(tiles.neighbours, index, axis, 1)],
            )
        distance = qd.max(_arrival(near[0], near[1], near[2], cell), 1e-6 * cell)
        scratch[n] = sign * qd.min(distance, sign * values[index])
    for n in range(count):
        values[indices[n]] = scratch[n]
