"""Thinning a gas's smoke and flame toward its limit, so that a plume that is in view ends in no straight edge."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Rows, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TilesView, tile_of
from vitriol.numerics.gas.state import GasChannel
from vitriol.numerics.peaks import max_abs
from vitriol.numerics.simd.lane_maths import reduce_max, vexp
from vitriol.numerics.simd.padding import row_coords
from vitriol.numerics.simd.rows import broadcast, load_row, store_row
from vitriol.sim.gases.gas import Gas


def feather(gas: Gas, core: np.ndarray, margins: np.ndarray, dt: float) -> None:
    """Thin what lies outside the box `core`, so that none is left at the (2, 3) `margins` from it, in metres.

    A side with no margin thins nothing. The rate follows the fastest air, so it suits a gas of any size and speed.
    """
    if not margins.any() or not len(gas.air):
        return
    slopes = np.divide(gas.fine_cell, margins, out=np.zeros((2, 3)), where=margins > 0)
    sides = Buffer(np.concatenate([(core - gas.origin) / gas.fine_cell, slopes]).astype(np.float32).ravel())
    _feather(gas.tiles.view, sides.constant, max_abs(gas.velocity) * dt / float(margins.max()), gas.values)


@simd_kernel
def _feather(tiles: TilesView, sides: Floats, crossed: float, gas: Rows) -> None:
    in_runs_of(512)
    for row in range(128, tiles.slots * 64):
        corner, places, squared = tile_of(tiles, row >> 6), row_coords(row), broadcast(0.0)
        for axis in qd.static(range(3)):
            at = places[axis] + (corner[axis] * 8 + 0.5)
            out = qd.max((sides[axis] - at) * sides[6 + axis], (at - sides[3 + axis]) * sides[9 + axis], 0.0)
            squared += out * out
        if reduce_max(squared) > 0:
            way = qd.min(qd.sqrt(squared), 1.0)
            left = vexp(-3.0 * crossed * way / (1.05 - way))
            for channel in qd.static((GasChannel.SMOKE, GasChannel.FLAME)):
                first = channel * tiles.slots * 512 + row * 8
                store_row(gas, first, left * load_row(gas, first))
