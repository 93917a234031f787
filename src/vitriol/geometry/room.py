"""Which of a gas's fine cells the colliders leave room in."""

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView, sample_at
from vitriol.geometry.collider_view import Bodies, Real, body_distance, next_body, real, slab_of, to_body
from vitriol.numerics.boundary import Boundary, Cut
from vitriol.numerics.nesting import Nest, parent_of


def room_for_gas(
    bodies: Bodies, tiles: Tiles, cell: float, nested: Nest, coarse: Boundary
) -> tuple[Buffer, np.ndarray]:
    """Return 1 for each open cell and 0 for each closed one, and for each slot whether it has a closed one.

    Thin walls are widened until no cube of eight cells has an open one on each side.
    """
    room, closed = Buffer.empty(tiles.slots * TILE_VALUES), np.zeros(tiles.slots, np.int32)
    _find_room(bodies, tiles.view, nested, coarse.cut.constant, cell, room, closed)
    return room, closed != 0


@kernel
def _find_room(
    bodies: Bodies, tiles: TilesView, nested: Nest, cut: Ints, cell: float, room: Floats, closed: Ints
) -> None:
    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        free = 1.0
        if i >= 1024 and cut[parent_of(tiles, nested, i)] & Cut.NEAR:
            point = (sample_at(tiles, i) + 0.5) * cell
            slab = slab_of(bodies, point)
            body = next_body(bodies, slab, slab, 0)
            while body < bodies.count:
                at = to_body(bodies, body, Real.NOW, point)
                its_cell = real(bodies, body, Real.CELL)
                # Half of a cube's diagonal, less half of the thinnest wall that the solid can have.
                margin = qd.select(its_cell > 0, qd.max(0.9 * cell - 0.7 * its_cell, 0.0), 0.0)
                if body_distance(bodies, body, at)[3] < margin:
                    free, closed[i >> 9] = 0.0, 1
                body = next_body(bodies, slab, slab, body + 1)
        room[i] = free
