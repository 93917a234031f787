"""The frame of reference in which each body of liquid's flow is nearest to steady.

A particle's path is bent by the flow ahead of it, taken as fixed over the step. That is true in a frame that travels
with the liquid's vessel, or with the liquid if it is in flight. In any other, the travel itself would stir the liquid.
"""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, VecRows, in_runs_of, qd, wide_kernel
from vitriol.core.tiles import Tiles
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.regions import label_regions
from vitriol.numerics.wide.rows import axis_row, even_row


def rest_frames(tiles: Tiles, velocity: Buffer, face_weight: Buffer, boundary: Boundary) -> np.ndarray:
    """Return a velocity for each slot, as (slots, 3) m/s.

    Wet tiles that touch make one body, with the dry ones round them. It takes the mean velocity of the solids
    that it wets, or else its own.
    """
    found = Buffer.empty(tiles.slots * 12)
    grids = velocity, face_weight, boundary.opening, boundary.velocity
    _sum_tiles(tiles.slots, *(grid.constant for grid in grids), found)
    sums = found.read().reshape(-1, 12)
    is_wet = sums[:, :3].sum(1) > 0
    wet = np.flatnonzero(is_wet)
    around = tiles.neighbours[wet, :14]  # The tile itself is the last, and those beyond it link back.
    body = label_regions(np.where(is_wet[around], around, wet[:, None]), tiles.slots)
    mass, momentum, wetted, carried = np.stack([np.bincount(body, column) for column in sums.T]).reshape(4, 3, -1)
    frames = np.where(wetted > 0, carried / np.maximum(wetted, 1e-30), momentum / np.maximum(mass, 1e-30))
    nearest = (tiles.neighbours * is_wet[tiles.neighbours]).max(1)  # Wet neighbours of a wet tile are of its body.
    return frames.T.astype(np.float32)[body[nearest]]


@wide_kernel
def _sum_tiles(slots: int, velocity: VecRows, weight: VecRows, opening: VecRows, solid: VecRows, sums: Floats) -> None:
    in_runs_of(4)
    for slot in range(slots):
        for axis in qd.static(range(3)):
            mass, momentum, wetted, carried = even_row(0.0), even_row(0.0), even_row(0.0), even_row(0.0)
            for row in range(slot * 64, slot * 64 + 64):
                own = axis_row(weight, row * 8, axis)
                if own.sum() > 0:
                    closed = own * (1 - axis_row(opening, row * 8, axis))
                    mass, momentum = mass + own, momentum + own * axis_row(velocity, row * 8, axis)
                    wetted, carried = wetted + closed, carried + closed * axis_row(solid, row * 8, axis)
            for part, total in qd.static(((0, mass), (1, momentum), (2, wetted), (3, carried))):
                sums[slot * 12 + part * 3 + axis] = total.sum()
