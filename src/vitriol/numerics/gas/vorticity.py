"""A flow's vorticity, and the two things done with it: damping by eddy viscosity, and confinement."""

from vitriol.core.compute.kernels import Buffer, Rows, VecRows, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView, rows_beside
from vitriol.numerics.peaks import max_abs
from vitriol.numerics.simd.lane_maths import reduce_max
from vitriol.numerics.simd.rows import axis_row, broadcast, load_row, next_row, store_row

SMAGORINSKY = 0.22
_CALM = 0.01  # A row with less than this share of the greatest vorticity is left alone.


def vorticity(tiles: Tiles, centred: Buffer) -> Buffer:
    """Return four channels: the curl of a centred velocity times the cell, in m/s, and its size.

    It is zero beside missing tiles.
    """
    curl = Buffer.empty(4 * tiles.slots * TILE_VALUES)
    _curl(tiles.view, centred.constant, curl)
    return curl


def max_vorticity(curl: Buffer) -> float:
    return max_abs(curl, 3 * len(curl) // 4)


def with_eddy_viscosity(tiles: Tiles, velocity: Buffer, curl: Buffer, fractions: Buffer, dt_over_cell: float) -> Buffer:
    """Return a velocity smoothed as the eddies too small for its cells would (Smagorinsky 1963).

    Without it, buoyancy grows streaks one cell wide, which advection along them never damps.
    """
    smooth, scale = velocity.like(len(velocity)), SMAGORINSKY**2 * dt_over_cell
    calm = _CALM * max_vorticity(curl)
    _diffuse(tiles.view, velocity.constant, curl.constant, fractions.constant, scale, calm, smooth)
    return smooth


def confinement(tiles: Tiles, curl: Buffer, amount: float) -> Buffer:
    """Return the centred change in velocity that turns gas about its eddies' cores (Fedkiw, Stam and Jensen 2001)."""
    change = Buffer.empty(3 * tiles.slots * TILE_VALUES)
    _confine(tiles.view, curl.constant, amount, _CALM * max_vorticity(curl), change)
    return change


@simd_kernel
def _curl(tiles: TilesView, centred: Rows, curl: Rows) -> None:
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        size, beside = tiles.slots * 512, rows_beside(tiles.neighbours, row)
        lowest = qd.min(beside[0], beside[1], beside[2], beside[3])
        ends = qd.Vector([beside[4], 1024, 1024, 1024, 1024, 1024, 1024, beside[5]])
        half, squared = qd.select(ends < 1024, 0.0, qd.select(lowest < 1024, 0.0, 0.5)), broadcast(0.0)
        for axis in qd.static(range(3)):
            turn = broadcast(0.0)
            second, third = qd.static((axis + 1) % 3, (axis + 2) % 3)
            for of, along, sign in qd.static(((third, second, 1), (second, third, -1))):
                own = load_row(centred, of * size + row * 8)
                above = next_row(centred, of * size, own, beside, along, 1)
                turn += sign * (above - next_row(centred, of * size, own, beside, along, -1))
            turn *= half
            squared += turn * turn
            store_row(curl, axis * size + row * 8, turn)
        squared = qd.sqrt(squared)
        store_row(curl, 3 * size + row * 8, squared)


@simd_kernel
def _diffuse(
    tiles: TilesView, velocity: Rows, curl: Rows, fractions: VecRows, scale: float, calm: float, smooth: Rows
) -> None:
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        size, beside = tiles.slots * 512, rows_beside(tiles.neighbours, row)
        shear = load_row(curl, 3 * size + row * 8)
        busy = reduce_max(shear) > calm
        for axis in qd.static(range(3)):
            own = load_row(velocity, axis * size + row * 8)
            after = own
            if busy:
                around = -6.0 * own
                for along, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                    around += next_row(velocity, axis * size, own, beside, along, step)
                shares = axis_row(fractions, row * 8, axis)
                after += shares * qd.min(scale * shear, 1 / 8) * around
            store_row(smooth, axis * size + row * 8, after)


@simd_kernel
def _confine(tiles: TilesView, curl: Rows, amount: float, calm: float, change: Rows) -> None:
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        size, beside = tiles.slots * 512, rows_beside(tiles.neighbours, row)
        own, zero = load_row(curl, 3 * size + row * 8), broadcast(0.0)
        x, y, z = zero, zero, zero
        if reduce_max(own) > calm:
            a = next_row(curl, 3 * size, own, beside, 0, 1) - next_row(curl, 3 * size, own, beside, 0, -1)
            b = next_row(curl, 3 * size, own, beside, 1, 1) - next_row(curl, 3 * size, own, beside, 1, -1)
            c = next_row(curl, 3 * size, own, beside, 2, 1) - next_row(curl, 3 * size, own, beside, 2, -1)
            # Where the size is nearly even there is no core to turn about.
            scale = amount / (qd.sqrt(a * a + b * b + c * c) + 0.1 * own + 1e-12)
            u, v, w = load_row(curl, row * 8), load_row(curl, size + row * 8), load_row(curl, 2 * size + row * 8)
            x, y, z = scale * (b * w - c * v), scale * (c * u - a * w), scale * (a * v - b * u)
        store_row(change, row * 8, x)
        store_row(change, size + row * 8, y)
        store_row(change, 2 * size + row * 8, z)
