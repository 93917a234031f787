"""The speed that sets a gas's step: that of its bulk, and not of its few fastest cells."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Rows, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TILE_VALUES
from vitriol.numerics.simd.lane_maths import reduce_sum, vabs, vmax
from vitriol.numerics.simd.rows import broadcast, load_row

_FEW = 0.02  # Of the cells that move, which are those with over a quarter of the greatest speed.
_LEVELS = np.append(0.25, np.linspace(2 / 3, 1, 7))  # Shares of that speed. No cell is half again as fast as the bulk.


def bulk_speed(velocity: Buffer, peak: float) -> float:
    """Return the speed along any axis that only a few cells pass, given the greatest. Both are in m/s."""
    counts = Buffer.empty(len(velocity) // (3 * TILE_VALUES) * len(_LEVELS))
    _count_faster(velocity.constant, len(velocity) // 3, Buffer.of(peak * _LEVELS).constant, counts)
    moving, *faster = counts.read().reshape(-1, len(_LEVELS)).sum(0, dtype=np.float64)
    return peak * float(np.interp(-_FEW * moving, np.negative(faster), _LEVELS[1:]))


@simd_kernel
def _count_faster(velocity: Rows, size: int, levels: Floats, counts: Floats) -> None:
    in_runs_of(32)
    for slot in range(size >> 9):
        found = [broadcast(0.0) for _ in qd.static(range(8))]
        for row in range(slot * 64, slot * 64 + 64):
            u, v, w = [vabs(load_row(velocity, axis * size + row * 8)) for axis in qd.static(range(3))]
            speed = vmax(vmax(u, v), w)
            for n in qd.static(range(8)):
                found[n] += qd.select(speed >= levels[n], 1.0, 0.0)
        for n in qd.static(range(8)):
            counts[slot * 8 + n] = reduce_sum(found[n])
