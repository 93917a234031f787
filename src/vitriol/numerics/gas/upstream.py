"""What lies upstream of each tile: in the box that its backtraces and their stencils may reach."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, in_runs_of, kernel, qd
from vitriol.core.tiles import Tiles, TilesView, find_tile


def found_upstream(
    coords: np.ndarray, bounds: Buffer, tiles: Tiles, bits: np.ndarray, octants: np.ndarray
) -> np.ndarray:
    """Return, for each of (n, 3) tile coordinates, the union of the `bits` of the slots of `tiles` that it may read.

    bounds: for each, the most cells that a backtrace goes down each axis, and then up each.
    octants: for each slot, a bit for each eighth of it that counts, x slowest.
    """
    found, flags = Buffer.empty(len(coords), np.int32), Buffer.of(bits << 8 | octants, np.int32)
    every = int(np.bitwise_or.reduce(bits))  # A tile that has them all need look no further.
    _gather(
        tiles.view, flags.constant, Buffer.of(coords, np.int32).constant, bounds.constant, len(coords), every, found
    )
    return found.read()


@kernel
def _gather(tiles: TilesView, flags: Ints, coords: Ints, bounds: Floats, count: int, every: int, found: Ints) -> None:
    in_runs_of(128)
    for n in range(count):
        tile = qd.Vector([coords[3 * n + axis] for axis in qd.static(range(3))])
        down, up = [
            qd.Vector([bounds[6 * n + 3 * side + k] for k in qd.static(range(3))]) for side in qd.static((0, 1))
        ]
        # In eighths of tiles. One more cell on each side leaves an empty border round what arrives.
        low, high = -1 - qd.ceil(down, qd.i32) >> 2, 8 + qd.ceil(up, qd.i32) >> 2
        own = find_tile(tiles, tile)
        seen = qd.select(flags[own] & 255, flags[own], 0)
        for x in range(low[0] >> 1, qd.select(seen >> 8 == every, low[0] >> 1, (high[0] >> 1) + 1)):
            for y in range(low[1] >> 1, (high[1] >> 1) + 1):
                for z in range(low[2] >> 1, (high[2] >> 1) + 1):
                    step, slot, octants = qd.Vector([x, y, z]), 0, 255
                    if own >= 2 and qd.abs(step).max() < 2:
                        slot = tiles.neighbours[own * 27 + 13 + 9 * x + 3 * y + z]
                    else:
                        slot = find_tile(tiles, tile + step)
                    for axis, lower in qd.static(((0, 0x0F), (1, 0x33), (2, 0x55))):
                        octants &= qd.select(2 * step[axis] < low[axis], 255 - lower, 255)
                        octants &= qd.select(2 * step[axis] == high[axis], lower, 255)
                    seen |= qd.select(flags[slot] & octants, flags[slot], 0)
        found[n] = seen >> 8
