"""Numbering and linking the nodes of the viscosity multigrid's levels. Each level lies on tiles of its own."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, IVecs, Static, func, in_runs_of, kernel, qd
from vitriol.core.selection import Selection
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles, TilesView, find_tile, index_near, offset, sample_at, within
from vitriol.numerics.liquid.wet_cells import WetCells

MOST_DIRECT_NODES = 40
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))


@dataclass(frozen=True)
class LevelLayout:
    """How every level is laid out, as a kernel argument."""

    neighbours: Ints
    members: Ints  # Eight a node: the cells or finer nodes in the element that has it as its lowest corner.
    parents: Ints  # For each node, and then each cell, where it is listed in `members`.
    count: int


class Nodes:
    """The levels above some cells. Level n has the nodes from `starts[n]` up to `starts[n + 1]`."""

    def __init__(self, cells: WetCells) -> None:
        self._cells, self.starts = cells, [1]
        self._levels: list[tuple[Tiles, Buffer, Buffer]] = []
        lowest = Buffer(np.full(3, np.iinfo(np.int32).max, np.int32))
        _find_lowest(cells.tiles.view, cells.storage.constant, cells.count, lowest)
        tiles, listed, shift = cells.tiles, cells.storage, lowest.read()
        while not self._levels or len(listed) > MOST_DIRECT_NODES:
            ends = TILE * (tiles.coords[:, None] + _CORNERS) + _CORNERS - shift
            above = Tiles(ends // (2 * TILE))
            marks, places = Buffer.zeros(above.slots * TILE_VALUES), Buffer.zeros(len(listed), np.int32)
            finer = Buffer(tiles.coords * TILE - shift).constant, listed.constant, len(listed)
            _mark_corners(above.view, *finer, int(not self._levels), places, marks)
            tiles, listed, shift = above, Selection.over(marks).order, np.zeros(3, np.int32)
            self._levels.append((tiles, listed, places))
            self.starts.append(self.starts[-1] + len(listed))

    def linked(self) -> tuple[Buffer, Buffer, Buffer]:
        """Return the arrays of a `LevelLayout`."""
        count = self.starts[-1]
        neighbours, members, parents = (
            Buffer.zeros(n, np.int32) for n in (27 * count, 8 * count, count + self._cells.count)
        )
        for n, (tiles, listed, places) in enumerate(self._levels):
            own = listed.constant, len(listed), self.starts[n], Buffer.zeros(tiles.slots * TILE_VALUES, np.int32)
            finer = places.constant, len(places), *((self.starts[n - 1], 0) if n else (0, count))
            _link(tiles.view, *own, *finer, neighbours, members, parents)
        return neighbours, members, parents


@kernel
def _find_lowest(tiles: TilesView, storage: Ints, count: int, lowest: Ints) -> None:
    in_runs_of(16)
    for run in range((count + 255) // 256):
        least = qd.Vector([0x7FFFFFFF, 0x7FFFFFFF, 0x7FFFFFFF])
        for i in range(run * 256, qd.min(run * 256 + 256, count)):
            if storage[i] > 0:
                at = sample_at(tiles, storage[i])
                least = qd.select(at < least, at, least)
        for a in qd.static(range(3)):
            qd.atomic_min(lowest[a], least[a])


@func
def _step(n: int, base: Static) -> Any:
    return qd.Vector([n // base**2, n // base % base, n % base])


@kernel
def _mark_corners(
    tiles: TilesView, origins: IVecs, listed: Ints, count: int, are_cells: int, places: Ints, marks: Floats
) -> None:
    """Mark the corners of each finer one's element that it needs: a cell all, and a node those that it lies toward.

    origins: where each finer tile starts. places: takes eight times the element's storage index, plus the part.
    """
    in_runs_of(2048)
    for n in range(count):
        if listed[n] > 0:
            at = origins[(listed[n] >> 9) - 2] + within(listed[n])
            element, part = at >> 1, (at[0] & 1) * 4 + (at[1] & 1) * 2 + (at[2] & 1)
            slot = find_tile(tiles, element >> 3)
            places[n] = (slot * 512 + offset(element)) * 8 + part
            for corner in qd.static(range(8)):
                if are_cells or (corner & part) == corner:
                    marks[index_near(tiles.neighbours, slot, (element & 7) + _step(corner, 2))] = 1.0


@kernel
def _link(
    tiles: TilesView, listed: Ints, count: int, start: int, number: Ints, places: Ints, finer: int, finer_start: int,
    skipped: int, neighbours: Ints, members: Ints, parents: Ints,
) -> None:  # fmt: skip
    in_runs_of(4096)
    for n in range(count):
        number[listed[n]] = start + n
    in_runs_of(256)
    for n in range(count):
        for k in range(27):
            other = index_near(tiles.neighbours, listed[n] >> 9, within(listed[n]) + _step(k, 3) - 1)
            neighbours[(start + n) * 27 + k] = number[other]
    in_runs_of(4096)
    for n in range(finer):
        if places[n] > 0:
            place = number[places[n] >> 3] * 8 + (places[n] & 7)
            members[place], parents[skipped + finer_start + n] = finer_start + n, place
