"""A true distance to a smooth surface, from a rough one, by finding each sample's closest point (Chopp 2001)."""

import numpy as np

from vitriol.core.field import Field
from vitriol.core.kernels import Buffer, Floats, Ints, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, TilesView, within
from vitriol.geometry.splines import spline_indices, spline_sample, spline_weights
from vitriol.numerics.redistance import redistance

_NEAR_CELLS = 1.75  # Every corner of a cube that the surface crosses.


def smooth_distance(level: Field) -> Field:
    """Return the distance, within the field's limits, to where a B-spline through `level` is zero.

    Unlike that of `redistance`, its slope stays near 1 round tight bends. What is too thin for the spline is kept.
    """
    rough = redistance(level)
    far = np.abs(rough.values) >= _NEAR_CELLS * level.cell
    far[: 2 * TILE_VALUES] = True
    near, found = np.flatnonzero(~far).astype(np.int32), Buffer(rough.values.copy())
    _measure(level.tiles.view, level.buffer.constant, level.cell, near, len(near), found)
    return redistance(Field(level.tiles, found, level.cell, level.origin), far)


@kernel
def _measure(tiles: TilesView, level: Floats, cell: float, chosen: Ints, count: int, distance: Floats) -> None:
    in_runs_of(256)
    for n in range(count):
        start = qd.cast(within(chosen[n]), qd.f32)
        at, off, sign = start, 0.0, 1.0
        for attempt in range(5):
            base, weights, slopes = spline_weights(at)
            indices = spline_indices(tiles.neighbours, chosen[n] >> 9, qd.Matrix.rows([base, base + 1, base + 2]))
            found = spline_sample(level, 0, indices, weights, slopes)
            slope = qd.max(found[:3].norm(), 1e-12)
            normal, off = found[:3] / slope, found[3] / slope
            if attempt == 0:
                sign = qd.select(off < 0, -1.0, 1.0)
            back = start - at  # Its part across the normal slides the point toward the sample.
            at += 0.5 * (back - back.dot(normal) * normal) - qd.math.clamp(off, -1.0, 1.0) * normal
            at = qd.math.clamp(at, start - 4, start + 4)
        measured = sign * cell * (at - start).norm()
        if qd.abs(off) < 0.1 and qd.abs(measured - distance[chosen[n]]) < 0.75 * cell:
            distance[chosen[n]] = measured
