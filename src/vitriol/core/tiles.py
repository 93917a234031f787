"""Sparse space: a set of 8³ tiles, and how kernels find their way in it.

Sample (i, j, k) belongs to tile (i, j, k) >> 3. A tile has a slot, and a field keeps the tile's 512 values at
slot * 512, in OpenVDB's leaf order (x slowest). Slots 0 and 1 are shared constant tiles: every tile that is not
in the set reads as `Slot.OUTSIDE`, unless it is listed as inside.
"""

import functools
import itertools
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core import limits
from vitriol.core.compute.kernels import Buffer, Ints, IVec, IVecs, Static, func, in_runs_of, kernel, qd
from vitriol.core.errors import VitriolError
from vitriol.core.record import record

TILE = 8
TILE_VALUES = TILE**3
AROUND = np.array(list(itertools.product((-1, 0, 1), repeat=3)), np.int32)
"""The 27 steps to a tile's neighbours, in the order of `Tiles.neighbours`; step 13 is the tile itself."""
WITHIN = np.array(list(itertools.product(range(TILE), repeat=3)), np.int32)
"""The 512 samples of a tile, in storage order."""
_REACH = limits.EXTENT.most // TILE
_KEY_SHIFTS = np.array([42, 21, 0])
_KEY_STRIDES = 1 << _KEY_SHIFTS
_KEY_STEPS, _SIDE_BITS = AROUND @ _KEY_STRIDES, 1 << np.arange(27, dtype=np.int32)
_FARTHEST = _REACH - 2  # A tile's neighbours must have keys too.
_LOWEST_KEY = int((_REACH - _FARTHEST) * _KEY_STRIDES.sum())


class Slot(IntEnum):
    OUTSIDE = 0
    INSIDE = 1
    FIRST = 2


@dataclass(frozen=True)
class TilesView:
    """A tile set as a kernel argument. Its own tiles are the slots from 2 up to `slots`."""

    table: Ints  # Open addressing: (x, y, z, slot) four at a time, where slot 0 marks a free entry.
    neighbours: Ints  # 27 a slot.
    coords: Ints  # Three a slot.
    mask: int
    slots: int


@record("tiles")
class Tiles:
    """An unchanging set of tiles, sorted by coordinates, so that equal sets have equal slots.

    `coords` and `inside` are (n, 3) tile coordinates, in any order and with any repeats. `inside` are tiles that
    hold no values and read as the constant `Slot.INSIDE`.
    """

    def __init__(self, coords: np.ndarray | None = None, inside: np.ndarray | None = None) -> None:
        self._hold(packed(coords), packed(inside))

    @classmethod
    def around(cls, coords: np.ndarray, sides: np.ndarray) -> "Tiles":
        """Return the neighbours of (n, 3) tiles for which each has a bit in `sides`, in the order of `AROUND`."""
        tiles, chosen = cls.__new__(cls), sides[:, None] & _SIDE_BITS != 0
        tiles._hold((packed(coords)[:, None] + _KEY_STEPS)[chosen], packed(None))
        return tiles

    def _hold(self, keys: np.ndarray, inside: np.ndarray) -> None:
        self._keys = _distinct(keys)
        limits.TILES.check("A field", len(self._keys), "Use larger cells.")
        self._inside_keys = np.setdiff1d(inside, self._keys) if len(inside) else inside
        self.coords, self.inside = _unpack(self._keys), _unpack(self._inside_keys)

    def to_record(self) -> dict[str, Any]:
        return {"coords": self.coords, "inside": self.inside}

    def __len__(self) -> int:
        return len(self._keys)

    def same_as(self, other: "Tiles") -> bool:
        pairs = (self._keys, other._keys), (self._inside_keys, other._inside_keys)
        return self is other or all(ours.tobytes() == theirs.tobytes() for ours, theirs in pairs)

    @property
    def slots(self) -> int:
        """How many tiles a field on this set stores, the two constant ones included."""
        return len(self._keys) + 2

    def find(self, coords: np.ndarray) -> np.ndarray:
        """Return the slot of each of (n, 3) tile coordinates."""
        return self._slots_at(packed(coords))

    def slots_of(self, other: "Tiles") -> np.ndarray:
        """Return the slot here of each slot of another set. Both of its constant tiles count as outside."""
        return np.concatenate([np.zeros(2, np.int32), self._slots_at(other._keys)])

    def _slots_at(self, keys: np.ndarray) -> np.ndarray:
        slots = np.zeros(len(keys), np.int32)
        if len(self._inside_keys):
            slots[...] = _search(self._inside_keys, keys)[1]
        if len(self._keys):
            at, found = _search(self._keys, keys)
            np.add(at, 2, out=slots, where=found, casting="unsafe")
        return slots

    def grown(self) -> "Tiles":
        """Return the set with all its 26-neighbours."""
        packed(np.full(3, np.abs(self.coords).max(initial=0) + 1))  # It refuses what would lie too far out.
        tiles, keys = Tiles.__new__(Tiles), self._keys
        for stride in _KEY_STRIDES:
            keys = _distinct(np.concatenate([keys - stride, keys, keys + stride]))
        tiles._hold(keys, self._inside_keys)
        return tiles

    def column_starts(self) -> np.ndarray:
        """Return the first slot of each column of tiles along z, and then `slots`. A column's slots are consecutive."""
        breaks = np.flatnonzero(np.diff(self.coords[:, :2], axis=0).any(1)) + 1
        return (np.concatenate([[0], breaks, [len(self)]]) + 2).astype(np.int32)

    def samples(self, indices: np.ndarray | None = None) -> np.ndarray:
        """Return the integer coordinates of the samples at some storage indices, or of all the set's own in order."""
        if indices is not None:
            return self.coords.take((indices >> 9) - 2, 0) * TILE + WITHIN.take(indices & 511, 0)
        return (self.coords[:, None] * TILE + WITHIN).reshape(-1, 3)

    def indices(self, samples: np.ndarray) -> np.ndarray:
        """Return the storage index of each of (n, 3) integer sample coordinates."""
        return self.find(samples >> 3) * TILE_VALUES + (samples & 7) @ [64, 8, 1]

    @property
    def neighbours(self) -> np.ndarray:
        """The slots around each slot, as (slots, 27). A constant tile is surrounded by itself."""
        return self._buffers[1].read().reshape(-1, 27)

    @property
    def table(self) -> np.ndarray:
        """The hash table that `find_tile` reads."""
        return self._buffers[0].read()

    @functools.cached_property
    def view(self) -> TilesView:
        table, neighbours, coords = self._buffers
        return TilesView(table.constant, neighbours.constant, coords.constant, len(table) // 4 - 1, self.slots)

    @functools.cached_property
    def _buffers(self) -> tuple[Buffer, Buffer, Buffer]:
        listed = np.concatenate([np.zeros((2, 3), np.int32), self.coords, self.inside])
        size = 1 << (4 * len(listed)).bit_length()
        table, neighbours = Buffer.zeros(4 * size, np.int32), Buffer.empty(27 * self.slots, np.int32)
        _index_tiles(Buffer(listed), len(listed), self.slots, table, size - 1, neighbours)
        return table, neighbours, Buffer(listed.ravel())


def packed(coords: np.ndarray | None) -> np.ndarray:
    """Return one integer for each of some (..., 3) whole coordinates, which sorts as they do."""
    if coords is None or np.size(coords) == 0:
        return np.zeros(0, np.int64)
    raised = np.add(coords, _FARTHEST, dtype=np.int64, casting="unsafe").reshape(-1, 3)
    if raised.view(np.uint64).max() > 2 * _FARTHEST:
        raise VitriolError(
            f"Something lies over {_REACH * TILE:,} cells from the origin. Use larger cells, or a Sink for strays."
        )
    return raised @ _KEY_STRIDES + _LOWEST_KEY


def _unpack(keys: np.ndarray) -> np.ndarray:
    if not len(keys):
        return np.zeros((0, 3), np.int32)
    return ((keys[:, None] >> _KEY_SHIFTS & (2 * _REACH - 1)) - _REACH).astype(np.int32)


def _distinct(keys: np.ndarray) -> np.ndarray:
    keys, is_new = np.sort(keys), np.empty(len(keys), bool)
    is_new[:1], is_new[1:] = True, keys[1:] != keys[:-1]
    return keys.compress(is_new)


def _search(ordered: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    at = ordered.searchsorted(keys)
    return at, ordered.take(at, mode="clip") == keys


@func
def hash_of(tile: Static) -> Any:
    """Return where in a hash table to look for a tile first, before masking. Its axes may be lanes."""
    mixed = tile[0] * 73856093 + tile[1] * 19349663 + tile[2] * 83492791
    return mixed ^ (mixed >> 13)


@func
def probe(table: Static, start: int, mask: int, tile: IVec) -> int:
    """Return a tile's slot from the hash table that begins at `table[start]`."""
    entry = hash_of(tile) & mask
    slot = -1
    while slot < 0:  # With a `break`, Mesa's software Vulkan loses the slot when lanes leave at different times.
        at = start + entry * 4
        differs = (table[at] ^ tile[0]) | (table[at + 1] ^ tile[1]) | (table[at + 2] ^ tile[2])
        slot = qd.select(differs == 0 or table[at + 3] == 0, table[at + 3], -1)
        entry = (entry + 1) & mask
    return slot


@func
def find_tile(tiles: TilesView, tile: IVec) -> int:
    """Return the slot of the tile with these coordinates."""
    return probe(tiles.table, 0, tiles.mask, tile)


@func
def tile_of(tiles: TilesView, slot: int) -> IVec:
    """Return the coordinates of the tile at a slot."""
    return qd.Vector([tiles.coords[slot * 3], tiles.coords[slot * 3 + 1], tiles.coords[slot * 3 + 2]])


@func
def within(index: int) -> IVec:
    """Return where in its tile the value at a storage index lies."""
    return qd.Vector([(index >> 6) & 7, (index >> 3) & 7, index & 7])


@func
def offset(sample: IVec) -> int:
    """Return a sample's place among its tile's 512 values."""
    return ((sample[0] & 7) << 6) | ((sample[1] & 7) << 3) | (sample[2] & 7)


@func
def index_near(neighbours: Static, slot: int, local: IVec) -> int:
    """Return the storage index of a sample given relative to a tile's corner, from -8 to 15 on each axis."""
    home = neighbours[slot * 27 + 13 + (local[0] >> 3) * 9 + (local[1] >> 3) * 3 + (local[2] >> 3)]
    return home * 512 + offset(local)


@func
def index_beside(neighbours: Static, index: int, axis: Static, step: Static) -> int:
    """Return the storage index one sample along `axis`, where `step` is 1 or -1."""
    shift = qd.static(6 - 3 * axis)
    beside = index + step * (1 << shift)
    if (index >> shift) & 7 == qd.static(7 if step > 0 else 0):
        slot = neighbours[(index >> 9) * 27 + 13 + step * qd.static(3 ** (2 - axis))]
        beside = slot * 512 + ((index & 511) ^ (7 << shift))
    return beside


@func
def rows_beside(neighbours: Static, row: int) -> Any:
    """Return, for a run of 8 samples along z, where the runs beside it in x and y start and the samples off its ends.

    A stencil that looks this up once a row is about twice as fast as one that calls `index_beside` for each sample.
    """
    starts = [row * 8 + qd.static(7 * (n == 5)) for n in qd.static(range(6))]
    return qd.Vector([index_beside(neighbours, starts[n], n >> 1, 2 * (n & 1) - 1) for n in qd.static(range(6))])


@func
def sheets_beside(neighbours: Static, row: int) -> Any:
    """Return what `beside_in` needs for the eight rows from `row`, which make one slice of a tile across x."""
    beside, above = rows_beside(neighbours, row), index_beside(neighbours, row * 8 + 56, 1, 1)
    return qd.Vector([beside[0], beside[1], beside[2], above, beside[4] - 7, beside[5]]) >> 3


@func
def beside_in(sheets: Static, first: int, y: int) -> Any:
    """Return `rows_beside` for the row `first + y`, with no look-up."""
    below, above = qd.select(y == 0, sheets[2], first + y - 1), qd.select(y == 7, sheets[3], first + y + 1)
    x, z = (sheets[0] + y, sheets[1] + y), (sheets[4] + y, sheets[5] + y)
    return qd.Vector([x[0] * 8, x[1] * 8, below * 8, above * 8, z[0] * 8 + 7, z[1] * 8])


@func
def sample_at(tiles: TilesView, index: int) -> IVec:
    """Return the integer coordinates of the sample at a storage index."""
    return tile_of(tiles, index >> 9) * 8 + within(index)


@kernel
def _index_tiles(coords: IVecs, listed: int, slots: int, table: Ints, mask: int, neighbours: Ints) -> None:
    qd.loop_config(serialize=True)
    for n in range(2, listed):
        entry = hash_of(coords[n]) & mask
        while table[entry * 4 + 3] != 0:
            entry = (entry + 1) & mask
        for axis in qd.static(range(3)):
            table[entry * 4 + axis] = coords[n][axis]
        table[entry * 4 + 3] = qd.select(n < slots, n, 1)
    in_runs_of(32)
    for slot in range(slots):
        for n in range(27):
            found = slot
            if slot >= 2:
                found = probe(table, 0, mask, coords[slot] + qd.Vector([n // 9, n // 3 % 3, n % 3]) - 1)
            neighbours[slot * 27 + n] = found
