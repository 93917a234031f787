"""The speed of a liquid's bulk, which sets its steps. Drops, threads and sheets have no bulk."""

from enum import IntEnum

import numpy as np

from vitriol.core.compute.kernels import Buffer, Ints, Rows, VecRows, in_runs_of, qd, simd_kernel
from vitriol.core.errors import LARGEST
from vitriol.core.tiles import Tiles, TilesView, rows_beside
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.liquid.sdf import LiquidSdf
from vitriol.numerics.simd.lane_maths import to_int, vmax, vmin
from vitriol.numerics.simd.rows import broadcast, face_row, load_row, next_row

BULK_CELLS = 2.0
"""How far under the surface the bulk begins."""
SPRAY_STRIDE = 2.0
"""How many times as far as the bulk the rest of a liquid may move in a step."""
_COARSE_CELLS = 16  # A bulk this wide is resolved so coarsely, in time too, that all of it counts.
_MOST_IGNORED = 0.12


class _SpeedBins(IntEnum):
    PER_CELL = 32  # Bins to each cell that is crossed in a step.
    BINS = 256
    COPIES = 16  # Threads seldom add to the same one.


def bulk_speed(tiles: Tiles, velocity: Buffer, sdf: LiquidSdf, boundary: Boundary, cell_over_dt: float) -> float:
    """Return the speed, in m/s, that nearly all of the bulk's cells keep under, or 0 if there are none.

    A step loses energy in proportion to its length in seconds, so the finer the cells, the more can be ignored: the
    fastest 4% of a bulk that is 36 cells wide.
    """
    histogram = Buffer.zeros(_SpeedBins.COPIES * _SpeedBins.BINS, np.int32)
    stride = 1 if len(tiles) < 256 else 4  # A sample of the rows serves as well as so many.
    grids = velocity.constant, sdf.distance.constant, boundary.face_fraction.constant
    _count_speeds(tiles.view, *grids, _SpeedBins.PER_CELL / cell_over_dt, stride, histogram)
    slower = histogram.read().reshape(_SpeedBins.COPIES, -1).sum(0).cumsum()
    ignored = np.clip((np.cbrt(stride * slower[-1]) - _COARSE_CELLS) / 500, 0, _MOST_IGNORED)
    found = int(np.searchsorted(slower, (1 - ignored) * slower[-1]))
    return LARGEST if found == _SpeedBins.BINS - 1 else found * cell_over_dt / _SpeedBins.PER_CELL


@simd_kernel
def _count_speeds(
    tiles: TilesView, velocity: VecRows, distance: Rows, fractions: VecRows, scale: float, stride: int, histogram: Ints
) -> None:
    in_runs_of(256)
    for n in range(tiles.slots * 64 // stride):
        row = n * stride + ((n * stride >> 3) & stride - 1)
        own = load_row(distance, row * 8)
        if own.min() <= -0.5:
            beside, highest = rows_beside(tiles.neighbours, row), own
            opening, squares = broadcast(0.0), broadcast(0.0)
            for axis in qd.static(range(3)):
                twice = broadcast(0.0)
                for step in qd.static((-1, 1)):
                    share = face_row(fractions, row * 8, beside, axis, step)
                    highest = vmax(highest, qd.select(share > 0, next_row(distance, 0, own, beside, axis, step), own))
                    opening, twice = opening + share, twice + face_row(velocity, row * 8, beside, axis, step)
                squares += twice * twice
            bins = to_int(qd.floor(vmin(0.5 * scale * qd.sqrt(squares) + 1, _SpeedBins.BINS - 1.0)))
            counted = qd.select(highest <= -0.5, opening, 0.0)
            for k in range(8):
                if counted[k] > 0:
                    qd.atomic_add(histogram[(row >> 8) % _SpeedBins.COPIES * _SpeedBins.BINS + bins[k]], 1)
