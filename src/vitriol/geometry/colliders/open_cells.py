"""Which of a gas's fine cells the colliders leave open, and clipping its backtrace against those that move."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Rows, Vec, func, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.maths import cube_corner
from vitriol.core.tiles import TILE, TILE_VALUES, Slot, Tiles, TilesView, sample_at, tile_of
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.geometry.colliders.view import (
    BodyColumn,
    CollidersView,
    body_velocity,
    deforms,
    distance_to,
    from_body,
    next_body,
    param,
    slab_of,
    to_body,
    unit,
)
from vitriol.geometry.solids.walls import Walls
from vitriol.numerics.simd.rows import store_row


@dataclass(frozen=True)
class OpenCells:
    """Grids with 1 for each cell that is open at a step's start, at its end, and at either. Constant tiles are closed.

    closed: for each slot, whether it has a closed cell or lies against a wall.
    swept: for each slot, whether a moving body may reach it.
    """

    before: Buffer
    after: Buffer
    either: Buffer
    closed: np.ndarray
    swept: np.ndarray


class ClosedCells:
    """The cells of `cell` metres that some colliders close. Those of the last call are kept, unless a body changes."""

    def __init__(self, colliders: Colliders, cell: float) -> None:
        self.colliders, self.cell = colliders, cell
        self._state, self._tiles, self._bits = b"", Tiles(), Buffer.zeros(32, np.int32)

    def bits(self, tiles: Tiles, time: float, dt: float) -> Buffer:
        """Return a bit for each. An eighth of a tile has two integers, and x is slowest in both orders."""
        state = self.colliders.transforms(time, dt).state
        sources = np.append([0, 0], self._tiles.find(tiles.coords) * (state == self._state)).astype(np.int32)
        bits = _closed(self.colliders.view(time, dt), tiles, self.cell, self._bits, sources)
        self._state, self._tiles, self._bits = state, tiles, bits
        return bits


def find_open_cells(known: ClosedCells, time: float, dt: float, tiles: Tiles, reach: int) -> OpenCells:
    """Find the open cells over a step in which nothing moves more than `reach` cells."""
    colliders, cell, first = known.colliders, known.cell, known.bits(tiles, time, dt)
    swept = np.append([False, False], swept_tiles(colliders, time, dt, tiles.coords, cell, reach))
    before, has_closed = _unpacked(first, first)
    after = either = before
    if swept.any():
        unswept = np.where(swept, 0, np.arange(tiles.slots)).astype(np.int32)
        last = _closed(colliders.view(time + dt, dt), tiles, cell, first, unswept)
        after, (either, has_closed) = open_mask(last), _unpacked(first, last)
    closed = has_closed.read() != 0
    # No tiles are kept behind a wall, and a flow that read fresh air there would draw it in through the floor.
    behind = colliders.origin + (tiles.coords * TILE - 0.5) * cell
    for walls in colliders.members:
        if isinstance(walls, Walls):
            closed[Slot.FIRST :] |= (behind < walls.bounds[0]).any(1)
    return OpenCells(before, after, either, closed, swept)


def _closed(bodies: CollidersView, tiles: Tiles, cell: float, known: Buffer, sources: np.ndarray) -> Buffer:
    """Return the bits of `ClosedCells`. A slot's are copied from its source in those `known`, unless that is 0."""
    closed = Buffer.empty(tiles.slots * 16, np.int32)
    _find_closed(bodies, tiles.view, known.constant, Buffer(sources).constant, cell, closed)
    return closed


def open_mask(closed: Buffer) -> Buffer:
    """Return a grid with 1 for each open cell, from the bits of `ClosedCells`."""
    return _unpacked(closed, closed)[0]


def _unpacked(first: Buffer, last: Buffer) -> tuple[Buffer, Buffer]:
    """Return a grid with 1 for each cell that is open in either, and for each slot whether any is closed in either."""
    is_open, has_closed = Buffer.empty(len(first) // 16 * TILE_VALUES), Buffer.empty(len(first) // 16, np.int32)
    _unpack_bits(first.constant, last.constant, len(has_closed), is_open, has_closed)
    return is_open, has_closed


def clip_backtrace(
    bodies: CollidersView, tiles: Tiles, cell: float, is_open: Buffer, slots: np.ndarray, backtrace: Buffer
) -> None:
    """Redo the backtrace of some slots' open cells in each moving body's own space, and clip it at the body.

    Gas that a body has pushed then comes from in front of where the body was, however far that has moved.
    """
    if len(slots):
        chosen = Buffer(slots.astype(np.int32))
        _clip(bodies, tiles.view, chosen.constant, len(slots), cell, is_open.constant, backtrace)


def swept_tiles(
    colliders: Colliders, time: float, dt: float, coords: np.ndarray, cell: float, reach: int
) -> np.ndarray:
    """Say for each of some tiles whether a moving body may come within `reach` cells of it."""
    transforms, swept = colliders.transforms(time, dt), np.zeros(len(coords), bool)
    boxes = transforms.boxes[transforms.params[:, BodyColumn.MOVING] > 0] / cell + [[-reach], [reach]]
    for low, high in np.floor(boxes / TILE):
        swept |= ((coords >= low) & (coords <= high)).all(1)
    return swept


@func
def _margin(its_cell: float, cell: float) -> float:
    """Return half of a cube's diagonal, less half of the thinnest wall that the body can have."""
    return qd.select(its_cell > 0, qd.max(0.9 * cell - 0.7 * its_cell, 0.0), 0.0)


@func
def _closes(bodies: CollidersView, body: int, centre: Vec, cell: float) -> bool:
    """Say whether a body closes a cell. Thin walls are widened until no cube of eight has an open one on each side.

    A solid knows its distance only for four of its own cells, so a cell far larger than those is tried in parts.
    """
    its_cell, closed, n, parts, point = param(bodies, body, BodyColumn.CELL), False, -1, 1, centre
    if its_cell > 0 and 0.2 * cell > its_cell:
        parts = qd.ceil(qd.min(0.2 * cell / its_cell, 8.0), qd.i32)
    while n < parts**3:  # The centre first, which settles most cells.
        if n >= 0:
            point = centre + cell * (
                (qd.Vector([n // (parts * parts), n // parts % parts, n % parts]) + 0.5) / parts - 0.5
            )
        distance = distance_to(bodies, body, point)[3]
        closed = distance < qd.min(_margin(its_cell, cell / parts), 3.9 * its_cell)
        n = qd.select(closed or parts == 1 or (n < 0 and distance > 0.9 * cell), parts**3, n + 1)
    return closed


@func
def is_closed(bodies: CollidersView, centre: Vec, cell: float) -> bool:
    """Say whether any body closes the cell of a gas about `centre`."""
    slab, closed = slab_of(bodies, centre), False
    body = next_body(bodies, slab, slab, 0)
    while body < bodies.count and not closed:
        closed = _closes(bodies, body, centre, cell)
        body = next_body(bodies, slab, slab, body + 1)
    return closed


@func
def _closed_in_block(bodies: CollidersView, body: int, corner: Vec, cell: float) -> Any:
    """Return the bits of the cells that a body closes in a block of 4³, whose lowest corner is given in cells.

    It walks an octree, and a cube that is well clear of the surface is settled by the distance at its centre.
    """
    its_cell, found, n, level = param(bodies, body, BodyColumn.CELL), qd.Vector([0, 0]), 0, 2
    margin = _margin(its_cell, cell)
    while n < 64:  # Cells are counted along a Morton curve.
        at, side = 2 * cube_corner(n >> 3) + cube_corner(n & 7), 1 << level
        centre, closed, settled = (corner + at + 0.5 * side) * cell, False, True
        if level == 0:
            closed = _closes(bodies, body, centre, cell)
        else:
            # From the cube's centre to its cells', and a third more, since an eaten solid's field is no exact distance.
            distance, radius = distance_to(bodies, body, centre)[3], 1.15 * (side - 1) * cell
            closed = distance < -radius
            settled = closed or distance > radius + margin
        if closed:
            bits = qd.select(level == 2, -1, qd.select(level == 1, 0x330033, 1) << (at[0] & 1) * 16 + at[1] * 4 + at[2])
            found |= qd.select(level == 2 or qd.Vector([0, 1]) == at[0] >> 1, bits, 0)
        n += qd.select(settled, 1 << 3 * level, 0)
        level = qd.select(settled, qd.select(n & 7, 0, 1), level - 1)
    return found


@kernel
def _find_closed(
    bodies: CollidersView, tiles: TilesView, known: Ints, sources: Ints, cell: float, closed: Ints
) -> None:
    in_runs_of(32)
    for job in range(tiles.slots * 8):
        slot, source = job >> 3, sources[job >> 3] * 16 + (job & 7) * 2
        found = qd.Vector([known[source], known[source + 1]])
        if slot >= 2 and source < 16:
            corner = qd.cast(tile_of(tiles, slot) * 8 + 4 * cube_corner(job & 7), qd.f32)
            first, last = slab_of(bodies, (corner + 0.5) * cell), slab_of(bodies, (corner + 3.5) * cell)
            body = next_body(bodies, first, last, 0)
            while body < bodies.count:
                found |= _closed_in_block(bodies, body, corner, cell)
                body = next_body(bodies, first, last, body + 1)
        for half in qd.static(range(2)):
            closed[slot * 16 + (job & 7) * 2 + half] = found[half]


@simd_kernel
def _unpack_bits(first: Ints, last: Ints, slots: int, is_open: Rows, has_closed: Ints) -> None:
    in_runs_of(32)
    for slot in range(slots):
        seen = 0
        for row in range(slot * 64, slot * 64 + 64):
            at, shift = slot * 16 + (row >> 5 & 1) * 8 + (row & 4) + (row >> 4 & 1), (row & 8) * 2 + (row & 3) * 4
            both = (first[at] & last[at]) >> shift & 15 | ((first[at + 2] & last[at + 2]) >> shift & 15) << 4
            bits = qd.Vector([1, 2, 4, 8, 16, 32, 64, 128]) & qd.select(slot < 2, 255, both)
            store_row(is_open, row * 8, qd.select(bits > 0, 0.0, 1.0))
            seen |= first[slot * 16 + (row & 15)] | last[slot * 16 + (row & 15)]
        has_closed[slot] = seen


@func
def _clipped_end(bodies: CollidersView, body: int, centre: Vec, end: Vec, cell: float) -> Vec:
    """Return how far back toward `end` the gas that reaches `centre` can have come from, with a body in its way."""
    shift = to_body(bodies, body, BodyColumn.NEXT, centre) - to_body(bodies, body, BodyColumn.NOW, centre)
    start = centre + from_body(bodies, body, BodyColumn.NOW, shift)
    if deforms(bodies, body):
        start -= bodies.dt * body_velocity(bodies, body, centre)
    found, reached = distance_to(bodies, body, start), end
    if found[3] < (end - start).norm() + cell:
        if deforms(bodies, body):  # Its velocity is only that of the nearest matter, which may leave `start` too near.
            lift = qd.max(_margin(param(bodies, body, BodyColumn.CELL), cell) - found[3], 0.0)
            start += lift * unit(found[:3])
        strides, taken = qd.ceil(qd.abs(end - start).max() / cell, qd.i32), 0
        while taken < strides:
            taken += 1
            if _closes(bodies, body, start + (end - start) * taken / strides, cell):
                reached, taken = start + (end - start) * (taken - 1) / strides, strides
    return reached


@kernel
def _clip(
    bodies: CollidersView, tiles: TilesView, slots: Ints, count: int, cell: float, is_open: Floats, backtrace: Floats
) -> None:
    in_runs_of(512)
    for job in range(count * 512):
        size, i = tiles.slots * 512, slots[job >> 9] * 512 + (job & 511)
        if is_open[i] > 0:
            centre = (sample_at(tiles, i) + 0.5) * cell
            goal = centre + cell * qd.Vector([backtrace[i], backtrace[size + i], backtrace[2 * size + i]])
            end, first, last = goal, slab_of(bodies, qd.min(centre, goal)), slab_of(bodies, qd.max(centre, goal))
            body = next_body(bodies, first, last, 0)
            while body < bodies.count:
                if param(bodies, body, BodyColumn.MOVING) > 0:
                    end = _clipped_end(bodies, body, centre, end, cell)
                body = next_body(bodies, first, last, body + 1)
            if (end - goal).norm_sqr() > 0:
                for axis in qd.static(range(3)):
                    backtrace[axis * size + i] = (end[axis] - centre[axis]) / cell
