"""Advection with reflection (after Zehnder, Narain and Thomaszewski 2018), in a form with one projection a step.

Advecting and then projecting turns an eddy's velocity outward and then cuts off the part that points out, so eddies die
within a few turns. Here half of the last pressure's impulse is carried along each path, and taken off again where the
path ends. The next projection then leaves the mean of the pressure gradients at both ends, as the trapezoid rule does.
Only the impulse's change along a path remains in the velocity, so a sudden expansion or a solid's jolt is not doubled.
"""

from vitriol.core.compute.kernels import Buffer, Rows, VecRows, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import Tiles, TilesView, rows_beside
from vitriol.numerics.advection import Backtrace, advect_velocity
from vitriol.numerics.simd.rows import axis_row, load_row, next_row, store_row


def advect_reflected(
    tiles: Tiles, velocity: Buffer, pressure: Buffer, density: Buffer, fractions: Buffer, backtrace: Backtrace,
    share: float,
) -> Buffer:  # fmt: skip
    """Return a projected velocity advected along `backtrace`. The one that is given is overwritten.

    pressure, density: as the projection left them.
    share: of the pressure's impulse, which is a half if this step is as long as the one that the pressure is from.
    """
    fields = tiles.view, pressure.constant, density.constant, fractions.constant
    _kick(*fields, share, velocity)
    advected = advect_velocity(tiles, velocity, fractions, backtrace)
    _kick(*fields, -share, advected)
    return advected


@simd_kernel
def _kick(tiles: TilesView, pressure: Rows, density: Rows, fractions: VecRows, share: float, velocity: Rows) -> None:
    in_runs_of(256)
    for row in range(128, tiles.slots * 64):
        size, beside = tiles.slots * 512, rows_beside(tiles.neighbours, row)
        own, heavy = load_row(pressure, row * 8), load_row(density, row * 8)
        for axis in qd.static(range(3)):
            first, other = axis * size + row * 8, next_row(density, 0, heavy, beside, axis, -1)
            slope = axis_row(fractions, row * 8, axis) * (own - next_row(pressure, 0, own, beside, axis, -1))
            # Hot gas is kicked as air is. Its own lightness would not be the same at both ends of a path.
            kick = qd.select(qd.min(heavy, other) > 0, share * slope / qd.max(0.5 * (heavy + other), 1.0), 0.0)
            store_row(velocity, first, load_row(velocity, first) - kick)
