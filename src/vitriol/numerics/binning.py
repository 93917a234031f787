"""A counting sort of particles by tile. On the CPU the order is stable, and the same for any thread count or hint."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import Buffer, Ints, IVec, Static, Vecs, func, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.tiles import TILE, Slot, Tiles, TilesView, find_tile, hash_of
from vitriol.numerics.simd.lane_maths import to_int, vmax, vmin
from vitriol.numerics.simd.lanes import load_packed, unpacked, unsigned


@dataclass(frozen=True)
class Bins:
    """Particles `order[starts[slot]:starts[slot + 1]]` lie in the tile at `slot`; `home` is that slot, in order."""

    tiles: Tiles
    order: Buffer
    starts: Buffer
    home: Buffer


def bin_particles(position: Buffer, cell: float, reach_cells: float, hint: Tiles | None = None) -> Bins:
    """Sort positions, in metres, into tiles of 8 cells, and add the tiles within `reach_cells` of any of them.

    `hint` is a set that probably holds the particles, such as the last step's. It is returned if it is still right.
    """
    return bin_together([position], cell, reach_cells, hint)[0]


def bin_together(
    positions: Sequence[Buffer], cell: float, reach_cells: float, hint: Tiles | None = None,
    extended: Callable[[Tiles], Tiles] | None = None,
) -> list[Bins]:  # fmt: skip
    """As `bin_particles`, for several sets of particles on the same tiles, to which `extended` may add more."""
    extra_rings = max(math.ceil(reach_cells / TILE) - 1, 0)
    counter = _GpuCount if current_device().is_gpu else _CpuCount
    counts = [counter(hint, position, 1 / cell, reach_cells - extra_rings * TILE) for position in positions]
    homes, sides = (np.concatenate(each) for each in zip(*((c.coords, c.sides) for c in counts), strict=True))
    tiles = Tiles.around(homes, sides)
    for _ in range(extra_rings):
        tiles = tiles.grown()
    tiles = extended(tiles) if extended else tiles
    if hint is not None and tiles.same_as(hint):
        tiles = hint

    binned = []
    for position, counted in zip(positions, counts, strict=True):
        slots, starts = tiles.find(counted.coords), np.zeros(tiles.slots + 1, np.int32)
        starts[1:] = np.cumsum(np.bincount(slots, counted.counts, tiles.slots))
        order, home = (Buffer.empty(len(position), np.int32) for _ in range(2))
        binned.append(Bins(tiles, order, Buffer(starts), home))
        counted.place(slots, binned[-1])
    return binned


class _Entry(IntEnum):
    """The offsets in an entry of a run's hash table, after its tile's coordinates."""

    COUNT = 3  # Later, where its next particle goes.
    SIDES = 4  # Later, its slot.
    STRIDE = 5


class _CpuCount:
    """A count by the CPU, in which each run of particles lists its tiles in a hash table of its own.

    coords, counts, sides: for each entry, its tile, its particles and a bit for each of the 27 tiles that they reach.
    """

    def __init__(self, hint: Tiles | None, position: Buffer, scale: float, reach: float) -> None:
        count, self._entries = len(position), Buffer.empty(len(position), np.int32)
        self._runs = runs = max(1, min(count // 2048, 2 * current_device().threads))
        size = 1 << (1023 + 16 * len(hint or ()) // runs).bit_length()
        while True:
            self._table, is_full = np.zeros((runs * size, _Entry.STRIDE), np.int32), np.zeros(1, np.int32)
            _count(position.constant, count, runs, scale, reach, size, self._entries, self._table.ravel(), is_full)
            if not is_full[0]:
                break
            size *= 8
        self._used = np.flatnonzero(self._table[:, _Entry.COUNT])
        found = self._table[self._used]
        self.coords, self.counts, self.sides = found[:, :3], found[:, _Entry.COUNT], found[:, _Entry.SIDES]

    def place(self, slots: np.ndarray, bins: Bins) -> None:
        order = np.argsort(slots, kind="stable")
        counts = self.counts[order]
        self._table[self._used[order], _Entry.COUNT] = np.cumsum(counts) - counts
        self._table[self._used, _Entry.SIDES] = slots
        _place(self._entries, len(self._entries), self._runs, self._table.ravel(), bins.order, bins.home)


class _GpuCount:
    """The same by a GPU, with a thread for each particle. Only two numbers for each tile come back from it."""

    def __init__(self, hint: Tiles | None, position: Buffer, scale: float, reach: float) -> None:
        known, count, capacity = hint or Tiles(), len(position), 256
        self._slots, self._ranks = Buffer.empty(count, np.int32), Buffer.empty(count, np.int32)
        while True:
            histogram, unbinned = Buffer.zeros(2 * known.slots, np.int32), Buffer.empty((capacity, 3))
            outputs = self._slots, self._ranks, histogram, capacity, unbinned
            _count_on_gpu(known.view, position.constant, count, scale, reach, *outputs)
            if not (lost := int(histogram.read()[Slot.OUTSIDE])):
                break
            if lost <= capacity:
                found = np.floor(np.nan_to_num(unbinned.read()[:lost] * np.float32(scale), nan=1e9).clip(-1e9, 1e9))
                known = Tiles(np.concatenate([known.coords, found.astype(np.int64) >> 3]))
            capacity = max(capacity, lost)
        self.coords, (self.counts, self.sides) = known.coords, histogram.read().reshape(2, -1)[:, Slot.FIRST :]

    def place(self, slots: np.ndarray, bins: Bins) -> None:
        new_slot = Buffer(np.concatenate([np.zeros(Slot.FIRST, np.int32), slots]))
        _place_on_gpu(
            self._slots.constant, self._ranks.constant, len(self._slots), new_slot.constant, bins.starts.constant,
            bins.order, bins.home,
        )  # fmt: skip


@func
def _sides_reached(local: Static, reach: float) -> Any:
    """Return a bit for each of the 27 tiles around that lies within `reach` cells, on every axis."""
    x = 0x3FE00 | qd.select(local[0] < reach, 0x1FF, 0) | qd.select(local[0] >= 8 - reach, 0x7FC0000, 0)
    y = 0xE07038 | qd.select(local[1] < reach, 0x1C0E07, 0) | qd.select(local[1] >= 8 - reach, 0x70381C0, 0)
    z = 0x2492492 | qd.select(local[2] < reach, 0x1249249, 0) | qd.select(local[2] >= 8 - reach, 0x4924924, 0)
    return x & y & z


@func
def _differs(a: IVec, b: IVec) -> int:
    return (a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2])


@simd_kernel
def _count(
    position: Vecs, count: int, runs: int, scale: float, reach: float, size: int, entries: Ints, table: Ints,
    is_full: Ints,
) -> None:  # fmt: skip
    in_runs_of(1)
    for run in range(runs):
        length, used = (count + runs - 1) // runs, 0
        end = qd.min(count, run * length + length)
        for batch in range((end - run * length + 7) >> 3):
            n = run * length + batch * 8
            given = load_packed(position, n, end, 8)
            at = [scale * unpacked(given, a) for a in qd.static(range(3))]
            # NaN ends up beyond all tiles, which is refused.
            corners = [qd.floor(vmax(vmin(0.125 * each, 4e6), -4e6)) for each in qd.static(at)]
            sides = _sides_reached([at[a] - 8 * corners[a] for a in qd.static(range(3))], reach)
            x, y, z = [to_int(each) for each in qd.static(corners)]
            places = hash_of((x, y, z))
            for k in range(qd.min(end - n, 8)):
                place, entry = places[k], -1
                while entry < 0:
                    first = unsigned((run * size + (place & size - 1)) * _Entry.STRIDE)
                    if table[first + _Entry.COUNT] == 0:
                        table[first], table[first + 1], table[first + 2], used = x[k], y[k], z[k], used + 1
                    if (table[first] ^ x[k]) | (table[first + 1] ^ y[k]) | (table[first + 2] ^ z[k]) == 0:
                        entry = first
                    place += 1
                entries[n + k] = entry
                table[entry + _Entry.COUNT] = table[entry + _Entry.COUNT] + 1
                table[entry + _Entry.SIDES] = table[entry + _Entry.SIDES] | sides[k]
            if 2 * used > size:
                is_full[0] = 1
                break


@kernel
def _place(entries: Ints, count: int, runs: int, table: Ints, order: Ints, home: Ints) -> None:
    in_runs_of(1)
    for run in range(runs):
        length = (count + runs - 1) // runs
        for n in range(run * length, qd.min(count, run * length + length)):
            entry = entries[n]
            place = table[entry + _Entry.COUNT]
            table[entry + _Entry.COUNT] = place + 1
            order[place], home[place] = n, table[entry + _Entry.SIDES]


@kernel
def _count_on_gpu(
    known: TilesView, position: Vecs, count: int, scale: float, reach: float, slots: Ints, ranks: Ints, histogram: Ints,
    capacity: int, unbinned: Vecs,
) -> None:  # fmt: skip
    for n in range(count):
        at = position[n] * scale
        tile = qd.floor(at, qd.i32) >> 3
        slot = find_tile(known, tile)
        # Only the first of a run in an unknown tile is listed.
        if slot > 0 or n == 0 or _differs(tile, qd.floor(position[qd.max(n - 1, 0)] * scale, qd.i32) >> 3) != 0:
            rank = qd.atomic_add(histogram[slot], 1)
            slots[n], ranks[n], local = slot, rank, at - tile * 8
            qd.atomic_or(histogram[known.slots + slot], _sides_reached(local, reach))
            if slot == 0 and rank < capacity:
                unbinned[rank] = position[n]


@kernel
def _place_on_gpu(slots: Ints, ranks: Ints, count: int, new_slot: Ints, starts: Ints, order: Ints, home: Ints) -> None:
    for n in range(count):
        slot = new_slot[slots[n]]
        order[starts[slot] + ranks[n]] = n
        home[starts[slot] + ranks[n]] = slot
