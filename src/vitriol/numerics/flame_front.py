"""Moving a flame front through the gas that can burn.

Inside, the depth simply grows. Outside, distances are rebuilt from the neighbours at every pass, so the front moves
at its speed, cannot leap a gap, and leaves no stray value that could light later.
"""

import math

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, in_runs_of, kernel, qd
from vitriol.core.tiles import Tiles, TilesView, index_beside
from vitriol.numerics.gas_state import Channel, Contents, Front, held, put, warmth
from vitriol.numerics.stencil import upwind_distance

_MOST_A_PASS = 0.5  # In cells. Beyond 1/√3 a plateau outside would rise by itself.


def spread_front(
    tiles: Tiles, gas: Contents, slots: np.ndarray, cells: float, deepest: float, ignition: float, spontaneous: float
) -> None:
    """Move the front on by `cells` within `slots`, which hold all the fuel.

    It enters only fuel that is warmer than `ignition`, and starts by itself in fuel that is warmer than `spontaneous`.
    """
    front, spare = Buffer.zeros(gas.size), Buffer.zeros(gas.size)
    _prepare(gas, slots, len(slots), ignition, spontaneous, front)
    passes = math.ceil(cells / _MOST_A_PASS)
    for _ in range(passes):
        _advance(tiles.view, slots, len(slots), front.constant, cells / passes, deepest + Front.EDGE, spare)
        front, spare = spare, front
    _store(gas, front.constant)


@kernel
def _prepare(gas: Contents, slots: Ints, count: int, ignition: float, spontaneous: float, front: Floats) -> None:
    """Copy the front, with zero for the cells that cannot burn and above zero for all that can."""
    in_runs_of(2048)
    for job in range(count * 512):
        i = slots[job >> 9] * 512 + (job & 511)
        if held(gas, Channel.FUEL, i) > 1e-5 and warmth(gas, i) > ignition:
            front[i] = qd.max(
                held(gas, Channel.FRONT, i), qd.select(warmth(gas, i) > spontaneous, Front.EDGE + 0.5, 1e-9)
            )


@kernel
def _advance(tiles: TilesView, slots: Ints, count: int, front: Floats, step: float, top: float, out: Floats) -> None:
    in_runs_of(2048)
    for job in range(count * 512):
        i = slots[job >> 9] * 512 + (job & 511)
        value = front[i]
        if value > Front.EDGE:
            value = qd.min(value + step, top)
        elif value > 0:
            higher = qd.Vector.zero(qd.f32, 3)
            for axis, side in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                higher[axis] = qd.max(higher[axis], front[index_beside(tiles.neighbours, i, axis, side)])
            # A neighbour's depth counts for a cell at most, or a deep one would light this cell at once.
            value = qd.max(step - upwind_distance(-qd.min(higher, Front.EDGE + 1.0)), 1e-9)
        out[i] = value


@kernel
def _store(gas: Contents, front: Floats) -> None:
    in_runs_of(8192)
    for i in range(gas.size):
        put(gas, Channel.FRONT, i, qd.select(front[i] > 1e-6, front[i], 0.0))
