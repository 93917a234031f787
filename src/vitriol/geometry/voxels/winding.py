"""How often closed triangles wind round each sample, counted exactly from their crossings of the rows along z."""

from collections.abc import Callable

import numpy as np

from vitriol.core.compute.kernels import Buffer, Ints, IVec, IVecs, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, TilesView, index_near, tile_of
from vitriol.geometry.meshes.topology import HASH_MIXERS
from vitriol.geometry.voxels.narrow_band import ragged_indices
from vitriol.geometry.voxels.patches import Patches, corners_of, patch_at
from vitriol.numerics.binning import Bins


def winding_numbers(bins: Bins, patches: Patches, points: np.ndarray, faces: np.ndarray, closed: int) -> Buffer:
    """Return the number for each sample, counting the first `closed` faces. `bins` sorts their patches, in cells."""
    tiles = bins.tiles
    winding = Buffer.zeros(tiles.slots * TILE_VALUES, np.int32)
    order, slack = bins.order.read(), np.float32(0.01 + 1e-6 * np.abs(points).max(initial=0))
    first = np.ceil(patches.centre - patches.half - slack).astype(np.int32)
    size = np.floor(patches.centre + patches.half + slack).astype(np.int32) - first + 1
    rows = (size[:, 0] * size[:, 1] * (patches.face < closed))[order]
    # A job for each row of each patch's box. Mesa's software Vulkan leaves a loop over them early.
    jobs, begins = np.repeat(np.arange(len(rows), dtype=np.int32), rows), rows.cumsum(dtype=np.int32) - rows
    _cross(
        tiles.view, jobs, len(jobs), begins, bins.order.constant, bins.home.constant, patches.face, first, size,
        patches.plans, patches.starts, points, faces, winding,
    )  # fmt: skip
    starts = tiles.column_starts()
    _add_up(starts, len(starts) - 1, winding)
    return winding


def enclosed_tiles(coords: np.ndarray, is_inside: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return the tiles in the gaps along z between sorted tiles, for the gaps that `is_inside` flags.

    is_inside: takes the index of the tile before each gap.
    """
    step = np.diff(coords, axis=0)
    gaps = np.flatnonzero(~step[:, :2].any(1) & (step[:, 2] > 1))
    gaps = gaps[is_inside(gaps)]
    run, n = ragged_indices(step[gaps, 2] - 1)
    return coords[gaps[run]] + (n[:, None] + 1) * [0, 0, 1]


def is_closed(points: np.ndarray, faces: np.ndarray) -> bool:
    """Say whether every edge is met by one that runs the other way, welded or not. Points are in cells."""
    snapped = np.round(points * 1024).astype(np.int64).view(np.uint64)
    # Were the hash linear in the points, the two ends of a pipe would cancel.
    first, second = (
        ((h ^ h >> np.uint64(29)) * HASH_MIXERS[0])[faces] for h in (snapped @ HASH_MIXERS, snapped @ HASH_MIXERS[::-1])
    )
    # Each edge adds a hash of its ends, and its reverse takes that away.
    return not (first * np.roll(second, 1, 1) - second * np.roll(first, 1, 1)).sum()


@func
def turn(a: IVec, b: IVec) -> float:
    """Return twice the signed area that an edge spans with the row at zero. Its sign is exact, and it is never 0.

    A row that meets the edge is taken to pass a hair beside it, so that just one of its two faces claims it.
    """
    rough = qd.cast(a[0], qd.f32) * b[1] - qd.cast(a[1], qd.f32) * b[0]
    exact = a[0] * b[1] - a[1] * b[0]  # The products may wrap round, but a small difference fits.
    hair = qd.select(qd.select(a[1] != b[1], a[1] - b[1], b[0] - a[0]) > 0, 0.01, -0.01)
    return qd.select(qd.abs(rough) > 1e9, rough, qd.select(exact == 0, hair, qd.cast(exact, qd.f32)))


@kernel
def _cross(
    tiles: TilesView, jobs: Ints, count: int, begins: Ints, order: Ints, home: Ints, owner: Ints, first: IVecs,
    size: IVecs, plans: IVecs, starts: Ints, points: Vecs, faces: IVecs, winding: Ints,
) -> None:  # fmt: skip
    in_runs_of(2048)
    for job in range(count):
        n = jobs[job]
        patch, k = order[n], job - begins[n]
        face, x, y = owner[patch], first[patch][0] + k // size[patch][1], first[patch][1] + k % size[patch][1]
        p, q, r = corners_of(points, faces, face)
        row = qd.Vector([x, y, 0]) * 1024
        a, b, c = qd.round(p * 1024, qd.i32) - row, qd.round(q * 1024, qd.i32) - row, qd.round(r * 1024, qd.i32) - row
        turns = qd.Vector([turn(b, c), turn(c, a), turn(a, b)])
        shortest = qd.min(qd.abs(a - b)[:2].max(), qd.abs(b - c)[:2].max(), qd.abs(c - a)[:2].max())
        if shortest > 0 and (turns.min() > 0 or turns.max() < 0):
            shares = turns / turns.sum()
            if starts[face] + patch_at(plans[face], shares) == patch:
                z = qd.ceil(p[2] + shares[1] * (q[2] - p[2]) + shares[2] * (r[2] - p[2]), qd.i32)
                index = index_near(tiles.neighbours, home[n], qd.Vector([x, y, z]) - tile_of(tiles, home[n]) * 8)
                qd.atomic_add(winding[index], qd.select(turns[0] > 0, -1, 1))  # Integers sum the same in any order.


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
