"""Reducing a column on the device, with a result that does not depend on the order of the CPU's threads."""

import numpy as np

from vitriol.core.compute.kernels import AnyArray, Buffer, Floats, Ints, Static, in_order, in_runs_of, kernel, qd
from vitriol.core.selection import row_of
from vitriol.numerics.simd.lane_maths import vmin


def extremes(column: Buffer) -> tuple[float, float]:
    """Return the least absolute value in a column of floats but for zeros, and the greatest, or NaN if it holds one.

    With only zeros they are infinity and 0.
    """
    found = Buffer(np.array([np.inf, 0], np.float32).view(np.int32))
    _extremes(column.constant, len(column), column.width, found)
    least, most = found.read().view(np.float32).tolist()
    return least, most


def least_or(column: Buffer, usual: float) -> float:
    """Return the least value in a column, in which any that is not over 0 counts as `usual`, which is not negative."""
    found = Buffer(np.array([np.inf], np.float32).view(np.int32))
    _least_or(column.constant, len(column), column.width, usual, found)
    return float(found.read().view(np.float32)[0])


def sums_by(groups: Buffer, values: Buffer, count: int) -> np.ndarray:
    """Return the sum of the values in each of `count` groups, as `np.bincount` does."""
    sums = Buffer.zeros(count)
    _add_by(groups.constant, values.constant, len(values), sums)
    return sums.read().astype(np.float64)


@kernel
def _extremes(column: AnyArray, count: int, width: Static, found: Ints) -> None:
    in_runs_of(16)
    for block in range((count + 511) // 512):
        least, most = 0x7F800000, 0
        for n in range(block * 512, qd.min(block * 512 + 512, count)):
            row = row_of(column, n, width)
            for k in qd.static(range(width)):  # Absolute values sort as their bits do, with NaN last.
                bits = qd.bit_cast(row[k], qd.i32) & 0x7FFFFFFF
                least, most = qd.min(least, qd.select(bits > 0, bits, 0x7F800000)), qd.max(most, bits)
        qd.atomic_min(found[0], least)
        qd.atomic_max(found[1], most)


@kernel
def _least_or(column: AnyArray, count: int, width: Static, usual: float, found: Ints) -> None:
    in_runs_of(16)
    for block in range((count + 511) // 512):
        least = 0x7F800000
        for n in range(block * 512, qd.min(block * 512 + 512, count)):
            own = qd.cast(row_of(column, n, width)[0], qd.f32)
            least = vmin(least, qd.bit_cast(qd.select(own > 0, own, usual), qd.i32))
        qd.atomic_min(found[0], least)


@kernel
def _add_by(groups: Ints, values: Floats, count: int, sums: Floats) -> None:
    in_order()
    for n in range(count):
        if values[n] != 0:
            qd.atomic_add(sums[groups[n]], values[n])
