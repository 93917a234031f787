"""A liquid's SDF, from the volume fraction that its particles give each cell.

The surface is where the particles fill half of the space that solids leave. So it follows the liquid's mass, and a
cloud too sparse to be half full feels no pressure and flies freely.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, IRows, Rows, Static, VecRows, func, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TILE_VALUES, Slot, Tiles, TilesView, index_near, rows_beside
from vitriol.numerics.boundary import Boundary, Cut
from vitriol.numerics.simd.lane_maths import reduce_max, reduce_min, to_float, vmax, vmin
from vitriol.numerics.simd.rows import broadcast, face_row, load_row, next_row, shifted, store_row, value_at

PARTICLES_PER_CELL = 8


@dataclass(frozen=True)
class LiquidSdf:
    """For each cell: `distance` to the surface, in cells, from -1 to 1; and `excess` liquid, in cell volumes."""

    distance: Buffer
    excess: Buffer

    @functools.cached_property
    def wet_tiles(self) -> np.ndarray:
        """Whether each of the set's own tiles has a cell under the surface."""
        least = Buffer.empty(len(self.distance) // TILE_VALUES)
        _least_in_tiles(self.distance.constant, len(least), least)
        return least.read()[Slot.FIRST :] < 0


def particle_sdf(tiles: Tiles, cell_weight: Buffer, boundary: Boundary) -> LiquidSdf:
    """Find the surface from the particles' trilinear weight on each cell centre."""
    open_volume, fill, distance, excess = (Buffer.empty(len(cell_weight)) for _ in range(4))
    _build_sdf(
        tiles.view, cell_weight.constant, boundary.face_fraction.constant, boundary.cut.constant, open_volume,
        fill, distance, excess,
    )  # fmt: skip
    return LiquidSdf(distance, excess)


@func
def is_liquid(distance: Static) -> Any:
    # The margin bounds the ghost-fluid coefficient, and settles a level that lies exactly on cell centres.
    return distance < -0.02


@simd_kernel
def _least_in_tiles(values: Rows, slots: int, least: Floats) -> None:
    in_runs_of(128)
    for slot in range(slots):
        found = broadcast(1.0)
        for row in range(slot * 64, slot * 64 + 64):
            found = vmin(found, load_row(values, row * 8))
        least[slot] = found.min()


@func
def _open_weight(tiles: TilesView, cut: Static, row: int) -> Any:
    """Return the weight that a row's cells would get from particles that fill all the open octants round them."""
    total = qd.Vector.zero(qd.i32, 8)
    for n in range(9):  # The 4 × 4 columns of octants that reach a row have weights of 1, 3, 3 and 1 eighths.
        i, j = n // 3, n % 3
        local = qd.Vector([(row >> 3 & 7) + i - 1, (row & 7) + j - 1, 0])
        ends = [index_near(tiles.neighbours, row >> 6, local + qd.Vector([0, 0, z])) for z in qd.static((-1, 0, 8))]
        bits = load_row(cut, ends[1])
        below, above = shifted(bits, value_at(cut, ends[0]), -1), shifted(bits, value_at(cut, ends[2]), 1)
        outer, inner = (below >> 1 & 0x55) + (above & 0x55), (bits & 0x55) + (bits >> 1 & 0x55)
        # Each holds two columns' sums along z, four bits apiece: those of the lower x, and then of the upper.
        near, far = (outer & 0x33) + 3 * (inner & 0x33), (outer >> 2 & 0x33) + 3 * (inner >> 2 & 0x33)
        low_x, high_x, low_y, high_y = 0x130 >> 4 * i & 3, 0x031 >> 4 * i & 3, 0x130 >> 4 * j & 3, 0x031 >> 4 * j & 3
        total += low_x * (low_y * (near & 15) + high_y * (far & 15))
        total += high_x * (low_y * (near >> 4) + high_y * (far >> 4))
    return to_float(total) / 512


@func
def _weight_beyond_walls(tiles: TilesView, fractions: Static, cut: Static, row: int) -> Any:
    """Return about how much of `_open_weight` lies behind closed faces."""
    own, beside, octants = load_row(cut, row * 8), rows_beside(tiles.neighbours, row), qd.Vector.zero(qd.i32, 8)
    for axis, step, facing in qd.static(
        ((0, -1, 0xF0), (0, 1, 0x0F), (1, -1, 0xCC), (1, 1, 0x33), (2, -1, 0xAA), (2, 1, 0x55))
    ):
        is_closed = face_row(fractions, row * 8, beside, axis, step) == 0
        octants += qd.select(is_closed, _count_octants(next_row(cut, 0, own, beside, axis, step) & facing), 0)
    return to_float(octants) / 32


@func
def _count_octants(bits: Static) -> Any:
    pairs = (bits & 0x55) + (bits >> 1 & 0x55)
    return (pairs & 3) + (pairs >> 2 & 3) + (pairs >> 4 & 3) + (pairs >> 6 & 3)


@simd_kernel
def _build_sdf(
    tiles: TilesView, weight: Rows, fractions: VecRows, cut: IRows, open_volume: Rows, fill: Rows, distance: Rows,
    excess: Rows,
) -> None:  # fmt: skip
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        bits, free, reached = load_row(cut, row * 8), broadcast(1.0), load_row(weight, row * 8)
        if (bits & Cut.NEAR).sum() > 0:
            free = to_float(_count_octants(bits)) * 0.375**3
            if reduce_max(reached) > 0:
                total = _open_weight(tiles, cut, row)
                # The far side of a thin wall may be wet or dry, so its open volume counts only as far as it is filled.
                least = vmax(total - _weight_beyond_walls(tiles, fractions, cut, row), 0.5 * total)
                free = qd.select(reached > 0, vmin(vmax(reached / 8, least), total), free)
        store_row(open_volume, row * 8, qd.select((bits & Cut.NEAR) != 0, free, 1.0))

    in_runs_of(256)
    for row in range(tiles.slots * 64):
        own, space = load_row(weight, row * 8), load_row(open_volume, row * 8)
        filled, free = own, space
        # A sliver holds too few particles to judge by, so it borrows from more open neighbours.
        if reduce_min(space) < 0.5:
            beside = rows_beside(tiles.neighbours, row)
            for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                other = next_row(open_volume, 0, space, beside, axis, step)
                share = qd.select(face_row(fractions, row * 8, beside, axis, step) > 0, vmax(other - space, 0.0), 0.0)
                share = qd.select(space < 0.5, share, 0.0)
                filled += share * next_row(weight, 0, own, beside, axis, step)
                free += share * other
        store_row(fill, row * 8, filled / (8 * vmax(free, 0.01)))

    in_runs_of(256)
    for row in range(tiles.slots * 64):
        full, signed, extra = load_row(fill, row * 8), broadcast(1.0), broadcast(0.0)
        if reduce_max(full) > 0:
            emptiest, beside = broadcast(1.0), rows_beside(tiles.neighbours, row)
            for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                other = vmin(next_row(fill, 0, full, beside, axis, step), emptiest)
                emptiest = qd.select(face_row(fractions, row * 8, beside, axis, step) > 0, other, emptiest)
            # This inverts the profile that trilinear weights give a flat surface.
            depth = qd.sqrt(2 * vmax(vmin(full, 1 - full), 0.0)) - 1
            signed = qd.select(full < 0.5, -1.0 * depth, depth)
            # Thin spots under the surface are noise, not bubbles.
            signed = qd.select(emptiest > 0.52, vmin(signed, -0.5), signed)
            # A cell at the surface may be part full, but no less than a flat surface leaves it.
            short = 1.2 - qd.sqrt(2 * emptiest)
            least = qd.select(emptiest > 0.52, 1.0, 1 - 0.5 * short * short)
            extra = vmin(vmax(full - 1, 0.0), 1.0) + vmin(vmax(full - least, -0.5), 0.0)
            signed = qd.select(full > 0, signed, 1.0)
            extra = qd.select(full > 0, extra * load_row(open_volume, row * 8), 0.0)
        store_row(distance, row * 8, signed)
        store_row(excess, row * 8, extra)
