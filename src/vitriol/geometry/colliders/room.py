"""Which of a gas's fine cells the colliders leave room in."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Ints, Rows, in_runs_of, kernel, qd, wide_kernel
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView, sample_at
from vitriol.geometry.colliders.view import Bodies, Real, body_distance, next_body, real, slab_of, to_body
from vitriol.numerics.boundary import Boundary, Cut
from vitriol.numerics.nesting import Nest, parent_of
from vitriol.numerics.wide.rows import store_row


def room_for_gas(
    bodies: Bodies, tiles: Tiles, cell: float, nested: Nest, coarse: Boundary
) -> tuple[Buffer, np.ndarray]:
    """Return 1 for each open cell and 0 for each closed one, and for each slot whether it has a closed one.

    The constant tiles are closed. Thin walls are widened until no cube of eight cells has an open one on each side.
    """
    room, closed = Buffer.empty(tiles.slots * TILE_VALUES), Buffer.empty(tiles.slots * 64, np.int32)
    _find_closed(bodies, tiles.view, nested, coarse.cut.constant, cell, closed)
    _spell_out(closed.constant, len(closed), room)
    return room, closed.read().reshape(-1, 64).max(1) > 0


@kernel
def _find_closed(bodies: Bodies, tiles: TilesView, nested: Nest, cut: Ints, cell: float, closed: Ints) -> None:
    """Set a bit for each closed cell of each row."""
    in_runs_of(128)
    for row in range(tiles.slots * 64):
        first, near, found = parent_of(tiles, nested, row * 8), 0, 0
        for k in qd.static(range(8)):
            near |= cut[first + (k >> nested.shift)]
        for k in range(qd.select(row >= 128 and near & Cut.NEAR, 8, 0)):
            if cut[first + (k >> nested.shift)] & Cut.NEAR:
                point = (sample_at(tiles, row * 8 + k) + 0.5) * cell
                slab = slab_of(bodies, point)
                body = next_body(bodies, slab, slab, 0)
                while body < bodies.count:
                    at = to_body(bodies, body, Real.NOW, point)
                    its_cell = real(bodies, body, Real.CELL)
                    # Half of a cube's diagonal, less half of the thinnest wall that the solid can have.
                    margin = qd.select(its_cell > 0, qd.max(0.9 * cell - 0.7 * its_cell, 0.0), 0.0)
                    if body_distance(bodies, body, at)[3] < margin:
                        found |= 1 << k
                    body = next_body(bodies, slab, slab, body + 1)
        closed[row] = found


@wide_kernel
def _spell_out(closed: Ints, rows: int, room: Rows) -> None:
    in_runs_of(2048)
    for row in range(rows):
        bits = qd.Vector([1, 2, 4, 8, 16, 32, 64, 128]) & qd.select(row < 128, 255, closed[row])
        store_row(room, row * 8, qd.select(bits > 0, 0.0, 1.0))
