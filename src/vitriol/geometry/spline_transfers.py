"""Transfers between particles and a grid by quadratic B-splines, in cells. Nodes past a wall are moved on to its side.

The CPU takes a tile's particles together, on a dense pad that has 13 nodes along each axis, from two before the tile's.
Along z those are held as two rows that overlap, from -2 and from 3, so that a particle's three lie in one of them.
It then costs nine whole rows a channel, with no look-up and no branch.
"""

from typing import Any

from vitriol.core.compute.kernels import Floats, Ints, Rows, Static, Vecs, func, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.tiles import TilesView, find_tile, index_near
from vitriol.numerics.simd.lane_maths import reduce_sum, to_int, vclamp, vmax, vmin
from vitriol.numerics.simd.lanes import batch_indices, gather, gather_axis, unsigned
from vitriol.numerics.simd.rows import broadcast, load_row, store_row

PAD_VALUES = 13 * 13 * 16
"""The floats in one channel of a pad."""


@func
def _locate(tiles: TilesView, slot: int, at: Static, chosen: Static) -> Any:
    """Return a batch of points' first nodes along x and y, first rows on the pad, and z from those rows' first nodes.

    Then come how far along z the rows are shifted, and three weights for each of x and y.
    """
    zero = broadcast(0.0)
    x, y, z = [
        vclamp(gather_axis(at, chosen, a) + (1.5 - 8 * tiles.coords[3 * slot + a]), zero, zero + 10.999)
        for a in qd.static(range(3))
    ]
    i, j, which = qd.floor(x), qd.floor(y), qd.floor(z * (1 / 6))
    u, v = x - i, y - j
    return (
        i, j, to_int(26 * i + 2 * j + which), z + 0.5 - 5 * which, 5 * which,
        0.5 * (1 - u) * (1 - u), 0.5 + u - u * u, 0.5 * u * u, 0.5 * (1 - v) * (1 - v), 0.5 + v - v * v, 0.5 * v * v,
    )  # fmt: skip


@func
def _spline(nodes: Static, at: float) -> Any:
    apart, zero = vmax(nodes - at, at - nodes), broadcast(0.0)
    outer, inner = vmax(1.5 - apart, zero), vmax(0.5 - apart, zero)
    return 0.5 * outer * outer - 1.5 * inner * inner


@func
def _along(z: float, shift: float, low: int, high: int) -> Any:
    """Return a point's weights on a row. `low` and `high` are the pad's first and last nodes between the walls."""
    nodes = qd.Vector([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])
    row = _spline(nodes, z)
    if low > 0 or high < 12:
        first, last = qd.max(low, -9) - shift, qd.min(high, 21) - shift
        row = row + _spline(nodes, 2 * first - 1 - z) + _spline(nodes, 2 * last + 1 - z)
        row = row * vclamp(vmin(nodes - first, last - nodes) + 1, broadcast(0.0), broadcast(1.0))
    return row


@func
def _rows_at(tiles: TilesView, limits: Static, slot: int, x: int, y: int) -> Any:
    """Return where the rows at a place on the pad start, in the tile before one along z, that tile, and the next."""
    i, j = [
        qd.min(
            qd.max(at - 2, limits[a] - 8 * tiles.coords[3 * slot + a]), limits[3 + a] - 8 * tiles.coords[3 * slot + a]
        )
        for a, at in qd.static(enumerate((x, y)))
    ]
    column = slot * 27 + 12 + (i >> 3) * 9 + (j >> 3) * 3
    return qd.Vector([tiles.neighbours[column + k] * 512 + (i & 7) * 64 + (j & 7) * 8 for k in qd.static(range(3))])


@simd_kernel
def spread_tiles(
    tiles: TilesView, limits: Ints, slots: Ints, listed: int, starts: Ints, order: Ints, at: Vecs, source: Ints,
    factors: Floats, is_indirect: int, values: Floats, count: int, channels: int, pads: Rows, workers: int, grid: Rows,
) -> None:  # fmt: skip
    """Add the particles of some tiles, no two of which reach one row. Each worker's pad is left as zeros.

    is_indirect: whether a particle's values are its `source`'s, times its factor. There are `count` in a channel.
    """
    in_runs_of(1)
    for worker in range(workers):
        pad, size, zero = 338 * worker * channels, tiles.slots * 512, broadcast(0.0)
        for turn in range((listed - worker + workers - 1) // workers):
            slot = slots[worker + turn * workers]
            start, end, below = starts[slot], starts[slot + 1], 8 * tiles.coords[3 * slot + 2] - 2
            low, high, left, right, bottom, top = limits[2] - below, limits[5] - below, zero + 10, zero, zero + 10, zero
            for batch in range((end - start + 7) >> 3):
                chosen = gather(order, batch_indices(start + 8 * batch, end, 8), 0)
                x, y, firsts, z, shifts, x0, x1, x2, y0, y1, y2 = _locate(tiles, slot, at, chosen)
                left, right, bottom, top = vmin(left, x), vmax(right, x), vmin(bottom, y), vmax(top, y)
                for lane in range(qd.min(end - start - 8 * batch, 8)):
                    along, n = _along(z[lane], shifts[lane], low, high), chosen[lane]
                    if is_indirect:
                        along, n = along * factors[n], source[n]
                    for channel in range(channels):
                        added, first = along * values[channel * count + n], unsigned(pad + 338 * channel + firsts[lane])
                        for i, across in qd.static(enumerate((x0[lane], x1[lane], x2[lane]))):
                            line = added * across
                            for j, up in qd.static(enumerate((y0[lane], y1[lane], y2[lane]))):
                                row = first + qd.static(26 * i + 2 * j)
                                pads[row] = pads[row] + line * up
            for x in range(int(left.min()), int(right.max()) + 3):
                for y in range(int(bottom.min()), int(top.max()) + 3):
                    rows = _rows_at(tiles, limits, slot, x, y)
                    for channel in range(channels):
                        first = unsigned(pad + 338 * channel + 26 * x + 2 * y)
                        a, b = pads[first], pads[first + 1]
                        pads[first], pads[first + 1] = zero, zero
                        before = qd.Vector([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, a[0], a[1]])
                        own = qd.Vector([a[2], a[3], a[4], a[5], a[6], a[7], 0.0, 0.0])
                        own = own + qd.Vector([0.0, 0.0, 0.0, b[0], b[1], b[2], b[3], b[4]])
                        after = qd.Vector([b[5], b[6], b[7], 0.0, 0.0, 0.0, 0.0, 0.0])
                        for k, part in qd.static(enumerate((before, own, after))):
                            if rows[k] >= 1024:
                                row = unsigned(channel * size + rows[k])
                                store_row(grid, row, load_row(grid, row) + part)


@simd_kernel
def read_tiles(
    tiles: TilesView, limits: Ints, slots: Ints, listed: int, starts: Ints, order: Ints, at: Vecs, grid: Rows,
    channels: int, pads: Rows, workers: int, count: int, values: Floats,
) -> None:  # fmt: skip
    """Give the `count` particles of some tiles a grid's values, a channel after another."""
    in_runs_of(1)
    for worker in range(workers):
        pad, size = 338 * worker * channels, tiles.slots * 512
        for turn in range((listed - worker + workers - 1) // workers):
            slot = slots[worker + turn * workers]
            start, end, below = starts[slot], starts[slot + 1], 8 * tiles.coords[3 * slot + 2] - 2
            low, high = limits[2] - below, limits[5] - below
            for x in range(1, 12):
                for y in range(1, 12):
                    rows = _rows_at(tiles, limits, slot, x, y)
                    for channel in range(channels):
                        a, b, c = [load_row(grid, unsigned(channel * size + rows[k])) for k in qd.static(range(3))]
                        first = unsigned(pad + 338 * channel + 26 * x + 2 * y)
                        pads[first] = qd.Vector([a[6], a[7], b[0], b[1], b[2], b[3], b[4], b[5]])
                        pads[first + 1] = qd.Vector([b[3], b[4], b[5], b[6], b[7], c[0], c[1], c[2]])
            for batch in range((end - start + 7) >> 3):
                chosen = gather(order, batch_indices(start + 8 * batch, end, 8), 0)
                _, _, firsts, z, shifts, x0, x1, x2, y0, y1, y2 = _locate(tiles, slot, at, chosen)
                for lane in range(qd.min(end - start - 8 * batch, 8)):
                    along = _along(z[lane], shifts[lane], low, high)
                    for channel in range(channels):
                        first = unsigned(pad + 338 * channel + firsts[lane])
                        a, b, c = [
                            y0[lane] * pads[first + k]
                            + y1[lane] * pads[first + (k + 2)]
                            + y2[lane] * pads[first + (k + 4)]
                            for k in qd.static((0, 26, 52))
                        ]
                        total = x0[lane] * a + x1[lane] * b + x2[lane] * c
                        values[channel * count + chosen[lane]] = reduce_sum(along * total)


@kernel
def spread_points(
    tiles: TilesView, limits: Ints, at: Vecs, points: int, source: Ints, factors: Floats, is_indirect: int,
    values: Floats, count: int, channels: int, grid: Floats,
) -> None:  # fmt: skip
    """Do as `spread_tiles` does for all the tiles, on a GPU, with a thread for each particle."""
    for n in range(points):
        low, high = qd.Vector([limits[0], limits[1], limits[2]]), qd.Vector([limits[3], limits[4], limits[5]])
        base = qd.floor(at[n] - 0.5, qd.i32)
        tile = qd.min(qd.max(base + 1, low), high) >> 3
        slot, row, factor = find_tile(tiles, tile), n, 1.0
        if is_indirect:
            row, factor = source[n], factors[n]
        for k in range(27):
            node = base + qd.Vector([k // 9, k // 3 % 3, k % 3])
            apart = qd.abs(at[n] - node)
            shares = qd.select(apart < 0.5, 0.75 - apart * apart, 0.5 * (1.5 - apart) ** 2)
            index = index_near(tiles.neighbours, slot, qd.min(qd.max(node, low), high) - 8 * tile)
            for channel in range(qd.select(index < 1024, 0, channels)):
                amount = factor * shares[0] * shares[1] * shares[2] * values[channel * count + row]
                qd.atomic_add(grid[channel * tiles.slots * 512 + index], amount)
