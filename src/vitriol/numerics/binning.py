"""Sorting particles by tile. The order is stable, and the same for any thread count, device or hint."""

import math
from dataclasses import dataclass

import numpy as np

from vitriol.core.device import current_device
from vitriol.core.kernels import Buffer, Ints, IVec, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import AROUND, TILE, Slot, Tiles, TilesView, find_tile


@dataclass(frozen=True)
class Bins:
    """Particles `order[starts[slot]:starts[slot + 1]]` lie in the tile at `slot`; `home` is that slot, in order."""

    tiles: Tiles
    order: Buffer
    starts: Buffer
    home: Buffer


def bin_particles(position: Buffer, cell: float, reach_cells: float, hint: Tiles | None = None) -> Bins:
    """Sort positions, in metres, into tiles of 8 cells, and add the tiles within `reach_cells` of any of them.

    `hint` is a set that probably holds the particles, such as the last step's; it saves a pass over them.
    """
    count = len(position)
    known = Tiles() if hint is None else hint
    slots = Buffer.empty(count, np.int32)
    extra_rings = max(math.ceil(reach_cells / TILE) - 1, 0)
    while True:
        chunks = _chunks(count, known.slots)
        counts, reached = Buffer.zeros(chunks * known.slots, np.int32), Buffer.zeros(chunks * known.slots, np.int32)
        _count(
            known.view,
            position.constant,
            count,
            chunks,
            1 / cell,
            reach_cells - extra_rings * TILE,
            slots,
            counts,
            reached,
        )
        tally = counts.read().reshape(chunks, -1)
        if not tally[:, Slot.OUTSIDE].any():
            break
        strays = position.read()[slots.read() == Slot.OUTSIDE]
        found = np.floor(np.nan_to_num(strays * np.float32(1 / cell), nan=1e9).clip(-1e9, 1e9)).astype(np.int64) >> 3
        known = Tiles(np.concatenate([known.coords, found]))

    sides = np.bitwise_or.reduce(reached.read().reshape(chunks, -1), 0)[Slot.FIRST :]
    tile, step = np.nonzero(sides[:, None] >> np.arange(27) & 1)
    tiles = Tiles(known.coords[tile] + AROUND[step])
    for _ in range(extra_rings):
        tiles = tiles.grown()
    if hint is not None and tiles.same_as(hint):
        tiles = hint

    # Both sets are sorted alike, so the order by old slot is the order by new slot.
    new_slot = np.concatenate([np.zeros(2, np.int32), tiles.find(known.coords)])
    starts = np.zeros(tiles.slots + 1, np.int32)
    starts[1:] = np.cumsum(np.bincount(new_slot, tally.sum(0), tiles.slots))
    cursors = (np.cumsum(tally.T, dtype=np.int32).reshape(-1, chunks).T - tally).ravel()
    order, home = Buffer.empty(count, np.int32), Buffer.empty(count, np.int32)
    _place(slots.constant, count, chunks, known.slots, cursors, new_slot, order, home)
    return Bins(tiles, order, Buffer(starts), home)


def _chunks(count: int, slots: int) -> int:
    """Return how many runs of particles are counted side by side, each with a counter for every slot."""
    device = current_device()
    return max(1, min(count // 256, 4_000_000 // slots, 4096 if device.is_gpu else 2 * device.threads))


@func
def _sides_reached(local: Vec, reach: float) -> int:
    """Return a bit for each of the 27 tiles around that lies within `reach` cells, on every axis."""
    x = 0x3FE00 | qd.select(local[0] < reach, 0x1FF, 0) | qd.select(local[0] >= 8 - reach, 0x7FC0000, 0)
    y = 0xE07038 | qd.select(local[1] < reach, 0x1C0E07, 0) | qd.select(local[1] >= 8 - reach, 0x70381C0, 0)
    z = 0x2492492 | qd.select(local[2] < reach, 0x1249249, 0) | qd.select(local[2] >= 8 - reach, 0x4924924, 0)
    return x & y & z


@func
def _differs(a: IVec, b: IVec) -> int:
    return (a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2])


@kernel
def _count(
    known: TilesView,
    position: Vecs,
    count: int,
    chunks: int,
    scale: float,
    reach: float,
    slots: Ints,
    counts: Ints,
    reached: Ints,
) -> None:
    in_runs_of(1)
    for chunk in range(chunks):
        size = (count + chunks - 1) // chunks
        last = qd.Vector([0x7FFFFFFF, 0, 0])
        slot = 0
        for n in range(chunk * size, qd.min(count, chunk * size + size)):
            at = position[n] * scale
            tile = qd.floor(at, qd.i32) >> 3
            # Only the first of a run of strays is marked, which leaves few to look at.
            mark = qd.select(slot == 0, -1, slot)
            if _differs(tile, last) != 0:
                slot = find_tile(known, tile)
                last, mark = tile, slot
            slots[n] = mark
            entry = chunk * known.slots + slot
            counts[entry] = counts[entry] + 1
            reached[entry] = reached[entry] | _sides_reached(at - tile * 8, reach)


@kernel
def _place(
    slots: Ints, count: int, chunks: int, stride: int, cursors: Ints, new_slot: Ints, order: Ints, home: Ints
) -> None:
    in_runs_of(1)
    for chunk in range(chunks):
        size = (count + chunks - 1) // chunks
        for n in range(chunk * size, qd.min(count, chunk * size + size)):
            slot = slots[n]
            place = cursors[chunk * stride + slot]
            cursors[chunk * stride + slot] = place + 1
            order[place] = n
            home[place] = new_slot[slot]
