"""The frame of reference in which each body of liquid's flow is nearest to steady.

A particle's path is bent by the flow ahead of it, taken as fixed over the step. That is true in a frame that travels
with the liquid's vessel, or with the liquid if it is in flight. In any other, the travel itself would stir the liquid.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Static, VecRows, func, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import Tiles
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.regions import label_regions
from vitriol.numerics.simd.rows import axis_row, broadcast


@dataclass(frozen=True)
class RestFrames:
    """A `velocity` for each slot, as (slots, 3) m/s.

    wets_static: whether the slot's body also wets static solids. Its liquid then uses whichever frame it is slower in.
    body: which connected body of liquid the slot is in.
    """

    velocity: np.ndarray
    wets_static: np.ndarray
    body: np.ndarray


@func
def uses_moving_frame(frame: Static, flow: Static, wets_static: Static) -> Any:
    """Say whether a flow takes its body's frame and not the world's. It may be called on lanes."""
    gains = [frame[axis] * (2 * flow[axis] - frame[axis]) for axis in qd.static(range(3))]
    return (gains[0] + gains[1] + gains[2] > 0) | (wets_static == 0)


def rest_frames(tiles: Tiles, velocity: Buffer, face_weight: Buffer, boundary: Boundary) -> RestFrames:
    """Return the frames. A body is a connected component of wet tiles, with the dry ones round it.

    Its frame has the mean velocity of the moving solids that it wets, or its own if it wets no solid at all.
    """
    found = Buffer.empty(tiles.slots * 15)
    grids = velocity, face_weight, boundary.face_fraction, boundary.velocity
    _sum_tiles(tiles.slots, *(grid.constant for grid in grids), found)
    sums = found.read().reshape(-1, 15)
    is_wet = sums[:, :3].sum(1) > 0
    wet = np.flatnonzero(is_wet)
    around = tiles.neighbours[wet, :14]  # The tile itself is the last, and those beyond it link back.
    body = label_regions(np.where(is_wet[around], around, wet[:, None]), tiles.slots)
    totals = np.stack([np.bincount(body, column) for column in sums.T]).reshape(5, 3, -1)
    mass, momentum, on_static, on_moving, wall_momentum = totals
    is_free = ~(on_static + on_moving).any(0)
    frames = np.where(is_free, momentum / np.maximum(mass, 1e-30), wall_momentum / np.maximum(on_moving, 1e-30))
    body = body[(tiles.neighbours * is_wet[tiles.neighbours]).max(1)]  # A wet tile's wet neighbours are of its body.
    return RestFrames(frames.T.astype(np.float32)[body], on_static.sum(0)[body] > 0, body)


@simd_kernel
def _sum_tiles(
    slots: int, velocity: VecRows, weight: VecRows, fractions: VecRows, solid: VecRows, sums: Floats
) -> None:
    in_runs_of(4)
    for slot in range(slots):
        for axis in qd.static(range(3)):
            mass, momentum, on_static, on_moving, wall_momentum = [broadcast(0.0) for _ in qd.static(range(5))]
            for row in range(slot * 64, slot * 64 + 64):
                own = axis_row(weight, row * 8, axis)
                if own.sum() > 0:
                    mass, momentum = mass + own, momentum + own * axis_row(velocity, row * 8, axis)
                    closed = own * (1 - axis_row(fractions, row * 8, axis))
                    if closed.sum() > 0:
                        wall = [axis_row(solid, row * 8, a) for a in qd.static(range(3))]
                        moving = qd.select(wall[0] * wall[0] + wall[1] * wall[1] + wall[2] * wall[2] > 0, closed, 0.0)
                        on_static, on_moving = on_static + closed - moving, on_moving + moving
                        wall_momentum += moving * wall[axis]
            for part, total in qd.static(
                ((0, mass), (1, momentum), (2, on_static), (3, on_moving), (4, wall_momentum))
            ):
                sums[slot * 15 + part * 3 + axis] = total.sum()
