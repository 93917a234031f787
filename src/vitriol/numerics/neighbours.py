"""Finding the points near other points, with a spatial hash.

An unbounded grid maps on to a table of buckets, in which each row of cells along x is a run and starts far from the
rows around it. Distant cells may share a bucket, so a search must test distances, and a stray point costs no more
than any other.

One search serves a group of points that lie together. It lists their candidate neighbours, which a `simd_kernel` then
tries on a batch of the points at a time.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import Buffer, Ints, IVec, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.numerics.simd.lane_maths import vclamp, vmax, vmin
from vitriol.numerics.simd.rows import vec_at
from vitriol.numerics.simd.vectors import max_component
from vitriol.numerics.sorting import sorted_pairs

FARTHEST = 1e12
"""How far from zero a point may lie, in metres. Squares of such distances are finite in float32."""
FEWEST_BUCKETS = 1 << 15  # With fewer, the rows of one search could overlap, and a point be found twice.
_SLICES = 4  # Cells are this many times thinner along x, so that a search can end its rows close to its reach.


@dataclass(frozen=True)
class SpatialHash:
    """How cells map to buckets, as a kernel argument."""

    mask: int
    y_step: int
    z_step: int
    x_scale: float
    scale: float

    @classmethod
    def of(cls, buckets: int, cell: float, slices: int = 1) -> "SpatialHash":
        # The steps of the R2 sequence (Roberts 2018) keep the rows of any compact cloud apart.
        return cls(buckets - 1, int(buckets * 0.75487766624), int(buckets * 0.56984029099), slices / cell, 1 / cell)


@dataclass(frozen=True)
class NeighbourGrid:
    """Points sorted for searches that reach at most one cell. `points[n]` was the given point `order[n]`."""

    hashing: SpatialHash
    starts: Buffer
    order: Buffer
    points: Buffer

    @classmethod
    def of(cls, points: Buffer, cell: float) -> "NeighbourGrid":
        count = len(points)
        hashing = SpatialHash.of(min(max(1 << (2 * count).bit_length(), FEWEST_BUCKETS), 1 << 28), cell, _SLICES)
        order, ordered, buckets = sort_by_bucket(points, hashing)
        starts = Buffer.empty(hashing.mask + 2, np.int32)
        _find_starts(buckets.constant, count, hashing.mask + 1, starts)
        return cls(hashing, starts, order, ordered)


@dataclass(frozen=True)
class SearchScratch:
    """Scratch memory for `workers` searches side by side, as a kernel argument. Each takes `run` points at a time."""

    found: Ints  # For each worker, room for `capacity` candidates.
    workers: int
    run: int
    capacity: int

    @classmethod
    def of(cls, count: int) -> "SearchScratch":
        # No sum depends on the number of workers.
        device = current_device()
        workers, run, capacity = (min(count, 1 << 15), 1, 64) if device.is_gpu else (16 * device.threads, 256, 1024)
        return cls(Buffer.empty(workers * capacity, np.int32).device, workers, run, capacity)


def sort_by_bucket(points: Buffer, hashing: SpatialHash) -> tuple[Buffer, Buffer, Buffer]:
    """Return the stable order of some points by bucket, and the points and their buckets in that order."""
    count = len(points)
    pairs = Buffer.empty(2 * count, np.int32)
    _pair_up(hashing, points.constant, count, pairs)
    pairs = sorted_pairs(pairs, hashing.mask.bit_length())
    order, ordered, buckets = Buffer.empty(count, np.int32), points.like(count), Buffer.empty(count, np.int32)
    _unpair(pairs.constant, points.constant, count, order, ordered, buckets)
    return order, ordered, buckets


@func
def cell_of(hashing: SpatialHash, point: Vec) -> IVec:
    """Return the cell that holds a point."""
    scaled = point[0] * hashing.x_scale, point[1] * hashing.scale, point[2] * hashing.scale
    wrapped = [each - qd.round(each / 1073741824.0) * 1073741824.0 for each in qd.static(scaled)]  # To fit 32 bits.
    return qd.Vector([qd.floor(each, qd.i32) for each in qd.static(wrapped)])


@func
def next_group(hashing: SpatialHash, points: Static, first: int, count: int, run: int) -> Any:
    """Return the end of the group of points from `first` that fit in one cell's size and one run, and its box."""
    low, high = vec_at(points, first), vec_at(points, first)
    last, end = first + 1, qd.min((first // run + 1) * run, count, first + 128)
    while last < end:
        least, most = vmin(low, vec_at(points, last)), vmax(high, vec_at(points, last))
        # A search's own cost is soon shared out, after which a small box is worth more. Lanes are filled first.
        is_full = last >= first + 24 and ((last - first) & 7) == 0
        if max_component(most - least) * hashing.scale <= qd.select(is_full, 0.45, 1.0):
            low, high, last = least, most, last + 1
        else:
            end = last
    return last, low, high


@func
def fetch(
    hashing: SpatialHash, starts: Static, points: Static, low: Vec, high: Vec, reach: float, scratch: SearchScratch,
    worker: int, cursor: Static,
) -> int:  # fmt: skip
    """List points within `reach` of a box in a worker's scratch, and return how many.

    `cursor` is three zeros at first. Fetch again until its first number is negative.
    """
    corner, total = cell_of(hashing, low - reach), starts[hashing.mask + 1]
    # Far from zero, rounding could widen a search until its rows overlap.
    size = vmin(cell_of(hashing, high + reach) - corner + 1, qd.Vector([14, 4, 4]))
    row, index, end = cursor[0], cursor[1], cursor[2]
    filled, capacity = 0, scratch.capacity
    while filled < capacity and (index < end or row < size[1] * size[2]):
        if index == end:
            j, k = corner[1] + row % size[1], corner[2] + row // size[1]
            first = (corner[0] + j * hashing.y_step + k * hashing.z_step) & hashing.mask
            after = (first + size[0]) & hashing.mask
            row, index, end = row + 1, starts[first], starts[after] + qd.select(after < first, total, 0)
        stop = qd.min(end, index + capacity - filled)
        for unwrapped in range(index, stop):
            n = qd.select(unwrapped < total, unwrapped, unwrapped - total)
            x, y, z = [points[n][a] - vclamp(points[n][a], low[a], high[a]) for a in qd.static(range(3))]
            scratch.found[worker * capacity + filled] = n
            filled += qd.select(x * x + y * y + z * z <= 1.0001 * reach * reach, 1, 0)
        index = stop
    cursor[0], cursor[1], cursor[2] = qd.select(index < end or row < size[1] * size[2], row, -1), index, end
    return filled


@kernel
def _pair_up(hashing: SpatialHash, points: Vecs, count: int, pairs: Ints) -> None:
    in_runs_of(4096)
    for n in range(count):
        cell = cell_of(hashing, points[n])
        pairs[2 * n] = n
        pairs[2 * n + 1] = (cell[0] + cell[1] * hashing.y_step + cell[2] * hashing.z_step) & hashing.mask


@kernel
def _unpair(pairs: Ints, points: Vecs, count: int, order: Ints, ordered: Vecs, buckets: Ints) -> None:
    in_runs_of(4096)
    for n in range(count):
        order[n], ordered[n], buckets[n] = pairs[2 * n], points[pairs[2 * n]], pairs[2 * n + 1]


@kernel
def _find_starts(buckets: Ints, count: int, size: int, starts: Ints) -> None:
    in_runs_of(4096)
    for n in range(count + 1):
        before = qd.select(n > 0, buckets[qd.max(n - 1, 0)], -1)
        for bucket in range(before + 1, qd.select(n < count, buckets[qd.min(n, count - 1)], size) + 1):
            starts[bucket] = n
