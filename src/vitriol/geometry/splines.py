"""Quadratic B-splines on tiles, whose values and gradients change smoothly from cell to cell. For wide kernels.

Points come in batches, one to a lane. The 3³ nodes round one lie in nine rows along z, or in twice nine where they
straddle two tiles. Whole rows are weighed, with zeros on the nodes that are out of reach.
"""

from typing import Any

from vitriol.core.kernels import Static, func, qd
from vitriol.numerics.lane_maths import clamped, row_sum
from vitriol.numerics.lanes import as_ints, unsigned
from vitriol.numerics.rows import even_row, load_row


@func
def spline_axis(at: Static, low: Static, high: Static) -> Any:
    """Return three nodes, their weights and their slopes, along one axis, for points in cells from a tile's corner.

    Nodes beyond `low` and `high` are moved on to those.
    """
    base = qd.floor(at - 0.5)
    f = at - 0.5 - base
    a, b, c = [as_ints(clamped(base + step, low, high)) for step in qd.static((0.0, 1.0, 2.0))]
    return a, b, c, 0.5 * (1 - f) * (1 - f), 0.5 + f - f * f, 0.5 * f * f, f - 1, 1 - 2 * f, f


@func
def open_axis(at: Static) -> Any:
    """As `spline_axis`, with no walls."""
    return spline_axis(at, 0.0 * at - 8, 0.0 * at + 15)


@func
def spline_rows(neighbours: Static, slot: int, x: Static, y: Static, lane: int, layer: int) -> Any:
    """Return where a point's nine rows start, x slowest, in the tiles `layer` along z from the one at `slot`."""
    across, up = [x[n][lane] for n in qd.static(range(3))], [y[n][lane] for n in qd.static(range(3))]
    return [
        neighbours[slot * 27 + 13 + layer + (across[i] >> 3) * 9 + (up[j] >> 3) * 3] * 512
        + ((across[i] & 7) * 64 + (up[j] & 7) * 8)
        for i, j in qd.static(qd.ndrange(3, 3))
    ]


@func
def weights_of(axis: Static, lane: int) -> Any:
    return axis[3][lane], axis[4][lane], axis[5][lane]


@func
def slopes_of(axis: Static, lane: int) -> Any:
    return axis[6][lane], axis[7][lane], axis[8][lane]


@func
def along_row(z: Static, lane: int, layer: int, weights: Static) -> Any:
    """Return three weights along z as a row of the tiles `layer`."""
    places, row = qd.Vector([0, 1, 2, 3, 4, 5, 6, 7]) + 8 * layer, even_row(0.0)
    for n in qd.static(range(3)):
        row = row + qd.select(places == z[n][lane], even_row(weights[n]), even_row(0.0))
    return row


@func
def across_rows(values: Static, start: int, rows: Static, along_x: Static, along_y: Static) -> Any:
    """Return the weighted sum of the nine rows of the field that begins at `values[start]`."""
    total = even_row(0.0)
    for i in qd.static(range(3)):
        a, b, c = [load_row(values, unsigned(start + rows[3 * i + j])) * along_y[j] for j in qd.static(range(3))]
        total = total + (a + b + c) * along_x[i]
    return total


@func
def spline_sample(
    neighbours: Static, values: Static, other: Static, slots: Static, x: Static, y: Static, z: Static
) -> Any:
    """Return the value, its slope per cell along each axis, and the value of an `other` field, at a batch of points."""
    value, dx, dy, dz, second = 0.0 * x[3], 0.0 * x[3], 0.0 * x[3], 0.0 * x[3], 0.0 * x[3]
    for lane in range(slots.n):
        a, b, c, d, e = even_row(0.0), even_row(0.0), even_row(0.0), even_row(0.0), even_row(0.0)
        for layer in range(z[0][lane] >> 3, (z[2][lane] >> 3) + 1):
            rows = spline_rows(neighbours, slots[lane], x, y, lane, layer)
            by_x, by_y = weights_of(x, lane), weights_of(y, lane)
            along, level = along_row(z, lane, layer, weights_of(z, lane)), across_rows(values, 0, rows, by_x, by_y)
            a = a + along * level
            b = b + along * across_rows(values, 0, rows, slopes_of(x, lane), by_y)
            c = c + along * across_rows(values, 0, rows, by_x, slopes_of(y, lane))
            d = d + along_row(z, lane, layer, slopes_of(z, lane)) * level
            e = e + along * across_rows(other, 0, rows, by_x, by_y)
        value[lane], second[lane] = row_sum(a), row_sum(e)
        dx[lane], dy[lane], dz[lane] = row_sum(b), row_sum(c), row_sum(d)
    return value, dx, dy, dz, second
