"""How often closed triangles wind round each sample, counted exactly from their crossings of the rows along z."""

import numpy as np

from vitriol.core.kernels import Buffer, Ints, IVec, IVecs, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView, find_tile, offset
from vitriol.geometry.narrow_band import count_through
from vitriol.geometry.patches import corners_of

_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


def winding_numbers(tiles: Tiles, points: np.ndarray, faces: np.ndarray) -> Buffer:
    """Return the number for each sample of tiles that hold all within two cells of the faces. Points are in cells."""
    winding = Buffer.zeros(tiles.slots * TILE_VALUES, np.int32)
    _cross(tiles.view, points, faces, len(faces), winding)
    # Tiles are sorted with z fastest, so each column of them is a run of slots.
    columns = np.flatnonzero(np.diff(tiles.coords[:, :2], axis=0).any(1)) + 1
    starts = (np.concatenate([[0], columns, [len(tiles)]]) + 2).astype(np.int32)
    _add_up(starts, len(starts) - 1, winding)
    return winding


def enclosed_tiles(coords: np.ndarray, ends_inside: np.ndarray) -> np.ndarray:
    """Return the tiles in the gaps along z between sorted tiles, after each one that `ends_inside` flags."""
    step = np.diff(coords, axis=0)
    gaps = np.flatnonzero(~step[:, :2].any(1) & (step[:, 2] > 1) & ends_inside[:-1])
    run, n = count_through(step[gaps, 2] - 1)
    return coords[gaps[run]] + (n[:, None] + 1) * [0, 0, 1]


def is_closed(points: np.ndarray, faces: np.ndarray) -> bool:
    """Say whether every edge is met by one that runs the other way, welded or not. Points are in cells."""
    snapped = np.round(points * 1024).astype(np.int64).view(np.uint64)
    first, second = (snapped @ _MIXERS)[faces], (snapped @ _MIXERS[::-1] >> np.uint64(7))[faces]
    # Each edge adds a hash of its ends, and its reverse takes that away.
    return not (first * np.roll(second, 1, 1) - second * np.roll(first, 1, 1)).sum()


@func
def _turn(a: IVec, b: IVec) -> float:
    """Return twice the signed area that an edge spans with the row at zero. Its sign is exact, and it is never 0.

    A row that meets the edge is taken to pass a hair beside it, so that just one of its two faces claims it.
    """
    area = qd.cast(a[0], qd.f32) * b[1] - qd.cast(a[1], qd.f32) * b[0]
    if qd.abs(area) < 1e9:
        area = qd.cast(a[0] * b[1] - a[1] * b[0], qd.f32)  # The products may wrap round, but their difference fits.
    if area == 0:
        area = qd.select(qd.select(a[1] != b[1], a[1] > b[1], b[0] > a[0]), 0.01, -0.01)
    return area


@kernel
def _cross(tiles: TilesView, points: Vecs, faces: IVecs, count: int, winding: Ints) -> None:
    in_runs_of(1024)
    for face in range(count):
        p, q, r = corners_of(points, faces, face)
        a, b, c = qd.round(p * 1024, qd.i32), qd.round(q * 1024, qd.i32), qd.round(r * 1024, qd.i32)
        first, last = (qd.min(a, b, c) + 1023) >> 10, qd.max(a, b, c) >> 10
        if (a - b)[:2].any() and (b - c)[:2].any() and (c - a)[:2].any():
            for x in range(first[0], last[0] + 1):
                low, high = first[1], last[1]
                if high - low > 4:  # A long sliver fills little of its box.
                    least, most = 3e38, -3e38
                    for start, end in qd.static(((p, q), (q, r), (r, p))):
                        if qd.min(start[0], end[0]) < x + 0.01 and qd.max(start[0], end[0]) > x - 0.01:
                            run = end[0] - start[0]
                            run = qd.select(qd.abs(run) < 1e-6, 1e-6, run)
                            for side in qd.static((-0.02, 0.02)):
                                y = start[1] + (end[1] - start[1]) * qd.math.clamp((x + side - start[0]) / run, 0, 1)
                                least, most = qd.min(least, y), qd.max(most, y)
                    low, high = qd.max(low, qd.floor(least, qd.i32)), qd.min(high, qd.ceil(most, qd.i32))
                for y in range(low, high + 1):
                    row = qd.Vector([x, y, 0]) * 1024
                    turns = qd.Vector([_turn(b - row, c - row), _turn(c - row, a - row), _turn(a - row, b - row)])
                    if turns.min() > 0 or turns.max() < 0:
                        z = p[2] + (turns[1] * (q[2] - p[2]) + turns[2] * (r[2] - p[2])) / turns.sum()
                        sample = qd.Vector([x, y, qd.ceil(z, qd.i32)])
                        # Sums of integers are the same in any order.
                        winding[find_tile(tiles, sample >> 3) * 512 + offset(sample)] += qd.select(turns[0] > 0, -1, 1)


@kernel
def _add_up(starts: Ints, count: int, winding: Ints) -> None:
    in_runs_of(512)
    for row in range(count * 64):
        total = 0
        for slot in range(starts[row >> 6], starts[(row >> 6) + 1]):
            for k in range(8):
                index = slot * 512 + (row & 63) * 8 + k
                total += winding[index]
                winding[index] = total
