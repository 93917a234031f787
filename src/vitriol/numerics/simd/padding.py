"""Reading a grid between its samples, a row of eight points at a time.

Each tile is first copied with the samples that surround it. The eight corners of any point then lie in one such copy,
at fixed offsets, and cost one look-up of a tile where they would cost eight. A point whose tile is missing
reads the constant outside, even if its far corners lie in some other tile.
"""

from enum import IntEnum
from typing import Any

from vitriol.core.compute.kernels import Buffer, Floats, Rows, Static, func, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import Tiles, TilesView, find_tile, tile_of
from vitriol.numerics.simd.lane_maths import reduce_max, to_int, vmax, vmin
from vitriol.numerics.simd.lanes import gather
from vitriol.numerics.simd.rows import broadcast, load_row, value_at


class Pad(IntEnum):
    LINE = 10
    SHEET = 100
    TILE = 1000


def padded(tiles: Tiles, grid: Buffer, count: int, first: int = 0) -> Buffer:
    """Return up to four channels of a grid, from the `first`, in tiles of 10³ samples."""
    copy = Buffer.empty(count * tiles.slots * Pad.TILE + 8)
    _pad(tiles.view, grid.constant, first, count, copy)
    return copy


@func
def locate_row(tiles: TilesView, row: int, u: Static, v: Static, w: Static) -> Any:
    """Locate a row's samples after offsets in cells, for `corners_along` and `trilerp`.

    It returns the padded indices, how far past its lowest corner each end lies on each axis, and the path. That is the
    offsets, and whether all are short.
    Most are under a cell, and their corners are picked from 27 whole rows and not gathered.
    """
    short = reduce_max(vmax(vmax(u * u, v * v), w * w)) < 1
    own = (row >> 6) * Pad.TILE + (row >> 3 & 7) * Pad.SHEET + (row & 7) * Pad.LINE
    indices = qd.Vector([own for _ in qd.static(range(8))])
    a, b, c = qd.select(u < 0, u + 1, u), qd.select(v < 0, v + 1, v), qd.select(w < 0, w + 1, w)
    if not short:
        x, y, z = row_coords(row)
        indices, a, b, c = _locate(tiles, row >> 6, x + u, y + v, z + w)
    return indices, a, b, c, (u, v, w, short)


@func
def corners_along(values: Static, start: int, indices: Static, path: Static) -> Any:
    """Return `gather_corners` at the end of a path, in the padded channel that begins at `values[start]`."""
    found = [broadcast(0.0) for _ in qd.static(range(8))]
    if path[3]:
        first = bounded_index(start + indices[0])
        sheets = [_square(values, first, qd.static(int(x * Pad.SHEET)), path[1], path[2]) for x in qd.static(range(3))]
        for n in qd.static(range(8)):
            found[n] = qd.select(path[0] < 0, sheets[n >> 2][n & 3], sheets[(n >> 2) + 1][n & 3])
    else:
        read = gather_corners(values, indices + start, Pad.LINE, Pad.SHEET)
        for n in qd.static(range(8)):
            found[n] = read[n]
    return found


@func
def _square(values: Static, first: int, sheet: Static, v: Static, w: Static) -> Any:
    rows = [
        qd.Vector([values[first + qd.static(sheet + n // 3 * 10 + n % 3 + k)] for k in qd.static(range(8))])
        for n in qd.static(range(9))
    ]
    lines = [qd.select(w < 0, rows[n], rows[n + 1]) for n in qd.static((0, 1, 3, 4, 6, 7))]
    return [qd.select(v < 0, lines[n], lines[n + 2]) for n in qd.static(range(4))]


@func
def row_coords(row: int) -> Any:
    """Return where the samples of a row lie in their tile, as a row for each axis."""
    z = qd.Vector([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])
    return broadcast(qd.cast(row >> 3 & 7, qd.f32)), broadcast(qd.cast(row & 7, qd.f32)), z


@func
def _split(at: Static) -> Any:
    """Return the step to the nearest tile that holds both samples round `at`, the lower's place there, and the rest."""
    lower = qd.floor(at)
    step = qd.floor(0.125 * qd.select(lower < 0, lower + 1, lower))
    return step, lower - 8 * step + 1, at - lower


@func
def _locate(tiles: TilesView, slot: int, x: Static, y: Static, z: Static) -> Any:
    """Return the padded index of each point's lowest corner, and how far past that it lies on each axis.

    Points are in cells from the corner of the tile at `slot`.
    """
    to_x, in_x, past_x = _split(x)
    to_y, in_y, past_y = _split(y)
    to_z, in_z, past_z = _split(z)
    place = to_int(vmin(vmax(in_x * 100.0 + in_y * 10.0 + in_z, broadcast(0.0)), broadcast(888.0)))  # Even for NaN.
    return slots_around(tiles, slot, to_x, to_y, to_z) * int(Pad.TILE) + place, past_x, past_y, past_z


@func
def slots_around(tiles: TilesView, slot: int, x: Static, y: Static, z: Static) -> Any:
    """Return the slots of the tiles that are a row of whole steps from one."""
    near = vmax(vmax(x * x, y * y), z * z) < 2
    homes = gather(tiles.neighbours, to_int(qd.select(near, x * 9 + y * 3 + z + 13, 13.0)) + slot * 27, 0)
    if reduce_max(qd.select(near, 0.0, 1.0)) > 0:
        for k in range(8):
            lane = qd.Vector([0, 1, 2, 3, 4, 5, 6, 7]) == k
            step = qd.Vector([int(qd.select(lane, to, 0.0).sum()) for to in qd.static((x, y, z))])
            homes = qd.select(lane, find_tile(tiles, tile_of(tiles, slot) + step), homes)
    return homes


@func
def bounded_index(index: int) -> int:
    """Return an index in a way that tells the compiler that small offsets from it cannot overflow."""
    return qd.min(index & 0x7FFFFFFF, 0x7FFF0000)


@func
def gather_corners(values: Static, indices: Static, line: Static, sheet: Static) -> Any:
    """Return a row for each of the eight corners, x slowest, in a flat array with these strides."""
    starts = [bounded_index(indices[k]) for k in qd.static(range(8))]
    return [
        qd.Vector(
            [values[start + qd.static(int((n >> 2) * sheet + (n >> 1 & 1) * line + (n & 1)))] for start in starts]
        )
        for n in qd.static(range(8))
    ]


@func
def trilerp(c: Static, x: Static, y: Static, z: Static) -> Any:
    """Interpolate between the results of `gather_corners`."""
    lines = [c[2 * n] + z * (c[2 * n + 1] - c[2 * n]) for n in qd.static(range(4))]
    low, high = lines[0] + y * (lines[1] - lines[0]), lines[2] + y * (lines[3] - lines[2])
    return low + x * (high - low)


@func
def min_max(c: Static) -> Any:
    """Return the least and the greatest of eight rows of corners."""
    least, most = c[0], c[0]
    for n in qd.static(range(1, 8)):
        least, most = vmin(least, c[n]), vmax(most, c[n])
    return least, most


@simd_kernel
def _pad(tiles: TilesView, grid: Rows, first: int, count: int, copy: Floats) -> None:
    in_runs_of(256)
    for job in range(count * tiles.slots * 10):
        tile, x = job // 10, job % 10 - 1
        channel, out = tile // tiles.slots, bounded_index(job * Pad.SHEET)
        around = (tile - channel * tiles.slots) * 27 + 9 + (x >> 3) * 9
        start = (first + channel) * tiles.slots * 512 + (x & 7) * 64
        sheets = [start + tiles.neighbours[around + n] * 512 for n in qd.static(range(9))]
        for y in qd.static(range(-1, 9)):
            lower, middle, upper = [sheets[qd.static(3 + 3 * (y >> 3) + z)] + (y & 7) * 8 for z in qd.static(range(3))]
            below, row, above = value_at(grid, lower + 7), load_row(grid, middle), value_at(grid, upper)
            for k in qd.static(range(8)):
                copy[out + qd.static(10 * y + 11 + k)] = row[k]
            copy[out + qd.static(10 * y + 10)], copy[out + qd.static(10 * y + 19)] = below, above
