"""Moving a flame front through the gas that can burn.

Inside, the depth simply grows. Outside, distances are rebuilt from the neighbours at every pass, so the front moves
at its speed, cannot leap a gap, and leaves no stray value that could light later.
"""

import math
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Ints, Rows, Static, func, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView, rows_beside
from vitriol.numerics.gas.state import Front, GasChannel, mass_of
from vitriol.numerics.simd.lane_maths import reduce_max, vmax, vmin
from vitriol.numerics.simd.rows import broadcast, load_row, next_row, store_row

_MOST_A_PASS = 0.5  # In cells. Beyond 1/√3 a plateau outside would rise by itself.


def spread_front(
    tiles: Tiles, gas: Buffer, expansion: float, cells: float, deepest: float, ignition: float, spontaneous: float
) -> Buffer:
    """Return the front, moved on by `cells`. It is zero in the cells that cannot burn, and above zero in all that can.

    It enters only fuel that is warmer than `ignition`, and starts by itself in fuel that is warmer than `spontaneous`.
    """
    front, spare = Buffer.empty(tiles.slots * TILE_VALUES), Buffer.empty(tiles.slots * TILE_VALUES)
    rows = Buffer.empty(tiles.slots * 2, np.int32)  # A bit for each that can burn.
    _prepare(gas.constant, len(front), expansion, ignition, spontaneous, front, spare, rows)
    passes = math.ceil(cells / _MOST_A_PASS)
    for _ in range(passes):
        _advance(tiles.view, rows.constant, front.constant, cells / passes, deepest + Front.EDGE, spare)
        front, spare = spare, front
    return front


@simd_kernel
def _prepare(
    gas: Rows, size: int, expansion: float, ignition: float, spontaneous: float, front: Rows, spare: Rows, rows: Ints
) -> None:
    in_runs_of(32)
    for half in range(size >> 8):
        marks = 0
        for row in range(half * 32, half * 32 + 32):
            fuel, found = load_row(gas, GasChannel.FUEL * size + row * 8), broadcast(0.0)
            if reduce_max(fuel) > 1e-5:
                heat = load_row(gas, GasChannel.HEAT * size + row * 8)
                warmth = heat / mass_of(heat, load_row(gas, GasChannel.SWELL * size + row * 8), expansion)
                found = qd.select(warmth > spontaneous, Front.EDGE + 0.5, 1e-9)
                found = qd.max(found, load_row(gas, GasChannel.FRONT * size + row * 8))
                found = qd.select(fuel > 1e-5, qd.select(warmth > ignition, found, 0.0), 0.0)
                marks |= qd.select(reduce_max(found) > 0, 1 << (row & 31), 0)
            store_row(front, row * 8, found)
            store_row(spare, row * 8, found)
        rows[half] = marks


@func
def _upwind_distances(x: Static, y: Static, z: Static) -> Any:
    """As `stencil.upwind_distance`, for rows."""
    a, c = vmin(vmin(x, y), z), vmax(vmax(x, y), z)
    b = x + y + z - a - c
    gap = (a - b) * (a - b)
    far = qd.select(a + 1 > b, (a + b + qd.sqrt(qd.max(2 - gap, 0.0))) / 2, a + 1)
    gap += (b - c) * (b - c) + (a - c) * (a - c)
    return qd.select(far > c, (a + b + c + qd.sqrt(qd.max(3 - gap, 0.0))) / 3, far)


@simd_kernel
def _advance(tiles: TilesView, rows: Ints, front: Rows, step: float, top: float, out: Rows) -> None:
    in_runs_of(128)
    for half in range(tiles.slots * 2):
        marks = rows[half]
        while marks != 0:
            row = half * 32 + qd.math.popcnt((marks & -marks) - 1)
            marks &= marks - 1
            own, beside = load_row(front, row * 8), rows_beside(tiles.neighbours, row)
            outside = qd.select(own > 1.0 * Front.EDGE, 0.0, own)
            if reduce_max(outside) > 0:
                higher = [
                    vmax(next_row(front, 0, own, beside, axis, -1), next_row(front, 0, own, beside, axis, 1))
                    for axis in qd.static(range(3))
                ]
                # A neighbour's depth counts for a cell at most, or a deep one would light this cell at once.
                x, y, z = [-1.0 * vmin(each, broadcast(Front.EDGE + 1.0)) for each in higher]
                outside = qd.select(own > 0, vmax(step - _upwind_distances(x, y, z), broadcast(1e-9)), 0.0)
            store_row(out, row * 8, qd.select(own > 1.0 * Front.EDGE, vmin(own + step, broadcast(top)), outside))
