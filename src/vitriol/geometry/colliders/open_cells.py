"""Which of a gas's fine cells the colliders leave open, and clipping its backtrace against those that move."""

from dataclasses import dataclass

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Rows, Vec, func, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.tiles import TILE, TILE_VALUES, Slot, Tiles, TilesView, sample_at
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
from vitriol.numerics.boundary import Boundary, Cut
from vitriol.numerics.nesting import TileNesting, parent_of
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


def find_open_cells(
    colliders: Colliders,
    time: float,
    dt: float,
    tiles: Tiles,
    cell: float,
    nested: TileNesting,
    coarse: Boundary,
    reach: int,
) -> OpenCells:
    """Find the open cells over a step in which nothing moves more than `reach` cells."""
    first = closed_bits(colliders.view(time, dt), tiles, cell, nested, coarse)
    before = after = either = open_mask(first)
    closed, swept = first.read().reshape(-1, 64).max(1) > 0, _swept(colliders, time, dt, tiles, cell, reach)
    if swept.any():
        last, slots = Buffer(first.read().copy()), Buffer(np.flatnonzero(swept).astype(np.int32))
        bodies, forced = colliders.view(time + dt, dt), int(Cut.NEAR)
        _find_closed(bodies, tiles.view, slots.constant, len(slots), nested, coarse.cut.constant, forced, cell, last)
        after, either = open_mask(last), open_mask(Buffer(first.read() & last.read()))
        closed |= last.read().reshape(-1, 64).any(1)
    # No tiles are kept behind a wall, and a flow that read fresh air there would draw it in through the floor.
    behind = colliders.origin + (tiles.coords * TILE - 0.5) * cell
    for walls in colliders.members:
        if isinstance(walls, Walls):
            closed[Slot.FIRST :] |= (behind < walls.bounds[0]).any(1)
    return OpenCells(before, after, either, closed, swept)


def closed_bits(bodies: CollidersView, tiles: Tiles, cell: float, nested: TileNesting, coarse: Boundary) -> Buffer:
    """Return a bit for each closed cell of each row, at the time of the `coarse` boundary."""
    closed, slots = Buffer.zeros(tiles.slots * 64, np.int32), Buffer(np.arange(Slot.FIRST, tiles.slots, dtype=np.int32))
    _find_closed(bodies, tiles.view, slots.constant, len(slots), nested, coarse.cut.constant, 0, cell, closed)
    return closed


def open_mask(closed: Buffer) -> Buffer:
    """Return a grid with 1 for each open cell, from the bits of `closed_bits`."""
    is_open = Buffer.empty(len(closed) // 64 * TILE_VALUES)
    _unpack_bits(closed.constant, len(closed), is_open)
    return is_open


def clip_backtrace(
    bodies: CollidersView, tiles: Tiles, cell: float, is_open: Buffer, slots: np.ndarray, backtrace: Buffer
) -> None:
    """Redo the backtrace of some slots' open cells in each moving body's own space, and clip it at the body.

    Gas that a body has pushed then comes from in front of where the body was, however far that has moved.
    """
    if len(slots):
        chosen = Buffer(slots.astype(np.int32))
        _clip(bodies, tiles.view, chosen.constant, len(slots), cell, is_open.constant, backtrace)


def _swept(colliders: Colliders, time: float, dt: float, tiles: Tiles, cell: float, reach: int) -> np.ndarray:
    transforms, swept = colliders.transforms(time, dt), np.zeros(tiles.slots, bool)
    boxes = transforms.boxes[transforms.params[:, BodyColumn.MOVING] > 0] / cell + [[-reach], [reach]]
    for low, high in np.floor(boxes / TILE):
        swept[Slot.FIRST :] |= ((tiles.coords >= low) & (tiles.coords <= high)).all(1)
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
    its_cell, closed, n = param(bodies, body, BodyColumn.CELL), False, -1
    parts = qd.select(its_cell > 0, qd.ceil(qd.min(0.2 * cell / qd.max(its_cell, 1e-30), 8.0), qd.i32), 1)
    while n < parts**3:  # The centre first, which settles most cells.
        place = qd.Vector([n // (parts * parts), n // parts % parts, n % parts])
        point = centre + qd.select(n < 0, 0.0, cell) * ((place + 0.5) / parts - 0.5)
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


@kernel
def _find_closed(
    bodies: CollidersView, tiles: TilesView, slots: Ints, count: int, nested: TileNesting, cut: Ints, forced: int,
    cell: float, closed: Ints,
) -> None:  # fmt: skip
    """Try the cells that are near a body, by the coarse `cut` or by the bits that are `forced`."""
    in_runs_of(128)
    for job in range(count * 64):
        row = slots[job >> 6] * 64 + (job & 63)
        first, near, found = parent_of(tiles, nested, row * 8), forced, 0
        for k in qd.static(range(8)):
            near |= cut[first + (k >> nested.shift)]
        for k in range(qd.select(near & Cut.NEAR, 8, 0)):
            if (forced | cut[first + (k >> nested.shift)]) & Cut.NEAR:
                found |= qd.select(is_closed(bodies, (sample_at(tiles, row * 8 + k) + 0.5) * cell, cell), 1 << k, 0)
        closed[row] = found


@simd_kernel
def _unpack_bits(closed: Ints, rows: int, is_open: Rows) -> None:
    in_runs_of(2048)
    for row in range(rows):
        bits = qd.Vector([1, 2, 4, 8, 16, 32, 64, 128]) & qd.select(row < 128, 255, closed[row])
        store_row(is_open, row * 8, qd.select(bits > 0, 0.0, 1.0))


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
