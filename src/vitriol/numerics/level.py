"""Where the liquid is: how full each cell is, and from that its distance to the surface.

The surface is where the particles fill half of the space that solids leave. So it follows the liquid's mass, and a
cloud too sparse to be half full feels no pressure and flies freely.
"""

import functools
from dataclasses import dataclass

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, Static, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import AROUND, Tiles, TilesView, index_beside, index_near, within
from vitriol.numerics.boundary import Boundary, Cut

PARTICLES_PER_CELL = 8


@dataclass(frozen=True)
class Level:
    """For each cell: `distance` to the surface, in cells, from -1 to 1; and `excess` liquid, in cell volumes."""

    distance: Buffer
    excess: Buffer


def liquid_level(tiles: Tiles, cell_weight: Buffer, boundary: Boundary) -> Level:
    """Find the surface from the particles' trilinear weight on each cell centre."""
    room, fullness, distance, excess = (Buffer.empty(len(cell_weight)) for _ in range(4))
    _level(
        tiles.view, cell_weight.constant, boundary.opening.constant, boundary.cut.constant, _octant_weights(),
        room, fullness, distance, excess,
    )  # fmt: skip
    return Level(distance, excess)


@func
def is_liquid(distance: float) -> bool:
    # The margin bounds the ghost-fluid coefficient, and settles a level that lies exactly on cell centres.
    return distance < -0.02


@functools.cache
def _octant_weights() -> np.ndarray:
    """Return, for each of 27 neighbours and each mask of its open octants, their weight on the middle cell."""
    octants = (np.arange(8)[:, None] >> np.array([2, 1, 0]) & 1) * 0.5 - 0.25
    weights = np.maximum(1 - np.abs(AROUND[:, None] + octants), 0).prod(-1) / PARTICLES_PER_CELL
    return (weights @ (np.arange(256) >> np.arange(8)[:, None] & 1)).astype(np.float32).ravel()


@func
def face_between(index: int, beside: int, step: Static) -> int:
    """Return which of two neighbouring cells stores the face that they share."""
    return beside if qd.static(step > 0) else index


@kernel
def _level(
    tiles: TilesView, weight: Floats, opening: Vecs, cut: Ints, octant_weights: Floats,
    room: Floats, fullness: Floats, distance: Floats, excess: Floats,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        free = 1.0
        if cut[i] & Cut.NEAR:
            free = octant_weights[13 * 256 + (cut[i] & Cut.OPEN_OCTANTS)]
            if weight[i] > 0:
                free = 0.0
                for n in range(27):
                    other = index_near(tiles.neighbours, i >> 9, within(i) + qd.Vector([n // 9, n // 3 % 3, n % 3]) - 1)
                    free += octant_weights[n * 256 + (cut[other] & Cut.OPEN_OCTANTS)]
        room[i] = free

    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        held, free = weight[i] / 8, room[i]
        if free < 0.5:  # A sliver holds too few particles to judge by, so it leans on its more open neighbours.
            for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                other = index_beside(tiles.neighbours, i, axis, step)
                if opening[face_between(i, other, step)][axis] > 0:
                    share = qd.max(room[other] - room[i], 0.0)
                    held += share * weight[other] / 8
                    free += share * room[other]
        fullness[i] = held / qd.max(free, 0.01)

    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        full, signed, extra = fullness[i], 1.0, 0.0
        if full > 0:
            emptiest = 1.0
            for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                other = index_beside(tiles.neighbours, i, axis, step)
                if opening[face_between(i, other, step)][axis] > 0:
                    emptiest = qd.min(emptiest, fullness[other])
            # This inverts the profile that trilinear weights give a flat surface.
            signed = 1 - qd.sqrt(2 * full) if full < 0.5 else qd.sqrt(2 * qd.max(1 - full, 0.0)) - 1
            least = 1.0
            if emptiest > 0.52:  # Thin spots under the surface are noise, not bubbles.
                signed = qd.min(signed, -0.5)
            else:  # A cell at the surface may be part full, but no less than a flat surface leaves it.
                least = 1 - 0.5 * (1.2 - qd.sqrt(2 * emptiest)) ** 2
            extra = (qd.math.clamp(full - 1, 0.0, 1.0) + qd.math.clamp(full - least, -0.5, 0.0)) * room[i]
        distance[i], excess[i] = signed, extra
