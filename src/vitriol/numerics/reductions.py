"""Reducing a column on the device, with a result that does not depend on the order of the CPU's threads."""

import numpy as np

from vitriol.core.compute.kernels import AnyArray, Buffer, Floats, Ints, Static, in_order, in_runs_of, kernel, qd
from vitriol.core.selection import row_of


def extremes(column: Buffer) -> tuple[float, float]:
    """Return the least absolute value in a column of floats but for zeros, and the greatest, or NaN if it holds one.

    With only zeros they are infinity and 0.
    """
    found = Buffer(np.array([np.inf, 0], np.float32).view(np.int32))
    _extremes(column.constant, len(column), column.width, found)
    least, most = found.read().view(np.float32).tolist()
    return least, most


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
def _add_by(groups: Ints, values: Floats, count: int, sums: Floats) -> None:
    in_order()
    for n in range(count):
        if values[n] != 0:
            qd.atomic_add(sums[groups[n]], values[n])
