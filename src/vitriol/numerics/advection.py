"""Advection, by MacCormack's method limited to the values that it reads (Selle and others 2008).

A velocity is a grid of three channels, each on the lower faces of the cells.
"""

from dataclasses import dataclass
from typing import Any

from vitriol.core.compute.kernels import Buffer, Floats, Rows, Static, VecRows, func, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import Tiles, TilesView, rows_beside
from vitriol.numerics.simd.lane_maths import reduce_max, vclamp
from vitriol.numerics.simd.padding import Pad, corners_along, locate_row, min_max, padded, trilerp
from vitriol.numerics.simd.rows import axis_row, broadcast, load_row, next_row, prefetch, store_row


@dataclass(frozen=True)
class Backtrace:
    """For each cell's centre: where its contents were a step ago, and will be in a step, in cells from it.

    Each has a channel for each axis.
    """

    back: Buffer
    ahead: Buffer


def trace(tiles: Tiles, centred: Buffer, dt_over_cell: float) -> Backtrace:
    """Follow the flow from every centre, by the midpoint rule."""
    backtrace = Backtrace(centred.like(len(centred)), centred.like(len(centred)))
    bordered = padded(tiles, centred, 3).constant
    _trace(tiles.view, centred.constant, bordered, dt_over_cell, backtrace.back, backtrace.ahead)
    return backtrace


def advect_velocity(tiles: Tiles, velocity: Buffer, fractions: Buffer, backtrace: Backtrace) -> Buffer:
    """Return a velocity advected along `backtrace`. Closed faces are for the next projection to set.

    Even the slow air round a plume is corrected. At first order it is so viscous that a fire stands still.
    """
    rough, low, high = (velocity.like(len(velocity)) for _ in range(3))
    for correcting, (source, offsets) in enumerate(((velocity, backtrace.back), (rough, backtrace.ahead))):
        _advect_faces(
            tiles.view, padded(tiles, source, 3).constant, offsets.constant, correcting, velocity.constant,
            fractions.constant, rough, low, high,
        )  # fmt: skip
    return low


def advect(tiles: Tiles, grid: Buffer, backtrace: Backtrace) -> Buffer:
    """Return a grid of one channel advected along `backtrace`, with no new extremes."""
    rough, low, high = (grid.like(len(grid)) for _ in range(3))
    for correcting, (source, offsets) in enumerate(((grid, backtrace.back), (rough, backtrace.ahead))):
        bordered = padded(tiles, source, 1).constant
        _advect_cells(tiles.view, bordered, offsets.constant, correcting, grid.constant, rough, low, high)
    return low


@simd_kernel
def _trace(tiles: TilesView, centred: Rows, bordered: Floats, scale: float, back: Rows, ahead: Rows) -> None:
    in_runs_of(128)
    for row in range(tiles.slots * 64):
        size = tiles.slots * 512
        u, v, w = [scale * load_row(centred, axis * size + row * 8) for axis in qd.static(range(3))]
        length = u * u + v * v + w * w
        if reduce_max(length) > 0.01:  # A path of a tenth of a cell is straight.
            indices, a, b, c, path = locate_row(tiles, row, -0.5 * u, -0.5 * v, -0.5 * w)
            for axis in range(3):
                step = scale * load_row(centred, axis * size + row * 8)
                read = corners_along(bordered, axis * tiles.slots * Pad.TILE, indices, path)
                midway = qd.select(length > 0.01, scale * trilerp(read, a, b, c), step)
                store_row(back, axis * size + row * 8, -1.0 * midway)
                store_row(ahead, axis * size + row * 8, 2 * step - midway)  # It bends the same way in both directions.
        else:
            for axis, step in qd.static(((0, u), (1, v), (2, w))):
                store_row(back, axis * size + row * 8, -1.0 * step)
                store_row(ahead, axis * size + row * 8, step)


@func
def _on_faces(values: Static, start: int, row: int, beside: Static, axis: int) -> Any:
    """Return a channel's mean on a row's lower faces."""
    own, lower = load_row(values, start + row * 8), load_row(values, start + qd.select(axis == 0, beside[0], beside[2]))
    if axis == 2:
        lower = next_row(values, start, own, beside, 2, -1)
    return 0.5 * (own + lower)


@simd_kernel
def _advect_faces(
    tiles: TilesView, bordered: Floats, backtrace: Rows, correcting: int, old: Rows, fractions: VecRows, rough: Rows,
    low: Rows, high: Rows,
) -> None:  # fmt: skip
    """Read `bordered` along `backtrace`: first the old velocity, then the `rough` one. The result is in `low`."""
    in_runs_of(128)
    for row in range(tiles.slots * 64):
        size, beside = tiles.slots * 512, rows_beside(tiles.neighbours, row)
        for axis in range(3):
            first = axis * size + row * 8
            own = load_row(old, first)
            prefetch(bordered, (axis * tiles.slots + (row >> 6) + 1) * Pad.TILE + (row & 63) * 16)
            if row < 128:
                # Where gas leaves the tiles, the still air beyond would pass for an error, and feed a false jet.
                store_row(rough, first, broadcast(1e30))
                store_row(low, first, own)
            else:
                u, v, w = [_on_faces(backtrace, along * size, row, beside, axis) for along in qd.static(range(3))]
                indices, a, b, c, path = locate_row(tiles, row, u, v, w)
                read = corners_along(bordered, axis * tiles.slots * Pad.TILE, indices, path)
                value = trilerp(read, a, b, c)
                least, most = min_max(read)
                if correcting:
                    after = load_row(rough, first) + qd.select(most < 1e29, 0.5 * (own - value), 0.0)
                    least, most = load_row(low, first), load_row(high, first)
                    store_row(low, first, vclamp(after, least, most))
                else:
                    share = axis_row(fractions, row * 8, 0)
                    for other in qd.static((1, 2)):
                        if axis == other:
                            share = axis_row(fractions, row * 8, other)
                    store_row(rough, first, qd.select(share > 0, value, own))
                    store_row(low, first, qd.select(share > 0, least, own))
                    store_row(high, first, qd.select(share > 0, most, own))


@simd_kernel
def _advect_cells(
    tiles: TilesView, bordered: Floats, backtrace: Rows, correcting: int, old: Rows, rough: Rows, low: Rows, high: Rows
) -> None:
    """As `_advect_faces`, for values at the cells' centres."""
    in_runs_of(128)
    for row in range(tiles.slots * 64):
        size, own = tiles.slots * 512, load_row(old, row * 8)
        if row < 128:
            store_row(rough, row * 8, own)
            store_row(low, row * 8, own)
        else:
            u, v, w = [load_row(backtrace, axis * size + row * 8) for axis in qd.static(range(3))]
            indices, a, b, c, path = locate_row(tiles, row, u, v, w)
            read = corners_along(bordered, 0, indices, path)
            value = trilerp(read, a, b, c)
            if correcting:
                after = load_row(rough, row * 8) + 0.5 * (own - value)
                store_row(low, row * 8, vclamp(after, load_row(low, row * 8), load_row(high, row * 8)))
            else:
                least, most = min_max(read)
                store_row(rough, row * 8, value)
                store_row(low, row * 8, least)
                store_row(high, row * 8, most)
