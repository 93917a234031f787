"""A cellular automaton that spreads through chosen cells."""

import math

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView, index_near, within
from vitriol.numerics.simd.lane_maths import vmin


def spread(
    tiles: Tiles, arrivals: np.ndarray, cells: np.ndarray, cost: float | np.ndarray, start: float, end: float
) -> np.ndarray:
    """Return when a front reaches each cell, having let it run from `start` to `end`.

    arrivals: so far, and over `end` where it has not come.
    cells: the storage indices of those that it may enter, from any of their 26 neighbours.
    cost: its time to cross a cell, for all or for each of those.
    """
    waiting = arrivals[cells] > start
    found, chosen = Buffer(arrivals.copy()), Buffer(cells[waiting].astype(np.int32))
    costs = Buffer(np.broadcast_to(cost, len(cells))[waiting].astype(np.float32))
    stirred = arrivals.reshape(-1, TILE_VALUES).min(1) <= np.float32(end)
    run_front(tiles, found, chosen, costs, float(np.min(cost, initial=np.inf)), stirred, start, end)
    return found.host


def run_front(
    tiles: Tiles, found: Buffer, chosen: Buffer, costs: Buffer, least: float, stirred: np.ndarray, start: float,
    end: float,
) -> None:  # fmt: skip
    """Do that to the arrivals `found`, on the device. No cost is under `least`, and the front is in slots `stirred`."""
    spare = Buffer.empty(len(chosen))
    for _ in range(min(math.ceil((end - start) / least) + 1, len(chosen))):
        if not stirred.any():
            break
        awake, changed = Buffer.of(stirred[tiles.neighbours].any(1), np.int32), Buffer.zeros(tiles.slots, np.int32)
        _advance(
            tiles.view, chosen.constant, len(chosen), costs.constant, start, end, awake.constant, found, spare, changed
        )
        stirred = changed.read() > 0


@kernel
def _advance(
    tiles: TilesView, cells: Ints, count: int, costs: Floats, start: float, end: float, awake: Ints, arrivals: Floats,
    spare: Floats, changed: Ints,
) -> None:  # fmt: skip
    """Take one step in the tiles that are `awake`, since one beside them has changed."""
    in_runs_of(512)
    for n in range(count):
        first, slot, local = 3e38, cells[n] >> 9, within(cells[n])
        if awake[slot]:
            for side in range(27):
                step = qd.Vector([side // 9, side // 3 % 3, side % 3]) - 1
                other = arrivals[index_near(tiles.neighbours, slot, local + step)]
                first = vmin(other + costs[n] * qd.sqrt(qd.cast(step.dot(step), qd.f32)), first)
        # A cell that has only now been laid bare cannot have been reached earlier.
        spare[n] = qd.select(first <= end, qd.max(first, start), 3e38)
    in_runs_of(4096)
    for n in range(count):
        if spare[n] < arrivals[cells[n]]:
            arrivals[cells[n]], changed[cells[n] >> 9] = spare[n], 1
