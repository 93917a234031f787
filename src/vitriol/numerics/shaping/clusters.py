"""Merging points into clusters that keep their weight, centre and spread, and refining those by k-means."""

from dataclasses import dataclass

import numpy as np

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    Static,
    Vecs,
    in_order,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.selection import Selection
from vitriol.numerics.neighbours import (
    NeighbourGrid,
    SearchScratch,
    SpatialHash,
    cell_of,
    fetch,
    next_group,
    sort_by_bucket,
)
from vitriol.numerics.simd.lanes import batch_indices, gather, gather_axis, lanes


@dataclass(frozen=True)
class Clusters:
    """Clusters about `size` metres across. The given point `order[n]` lies at `points[n]`, in cluster `labels[n]`.

    payload: a row for each cluster: its weight; one over twice its width times the radius; and its covariance, as xx,
        yy, zz, xy, xz and yz. k-means may leave a cluster with no weight.
    velocities: each one's mean, or none if the points had none.
    """

    size: float
    order: Buffer
    points: Buffer
    labels: Buffer
    centres: Buffer
    payload: Buffer
    velocities: Buffer


def cluster(points: Buffer, radius: float, merge: float, refine: int, velocity: Buffer | None = None) -> Clusters:
    """Merge the points in each cell of `merge` radii, and then take `refine` rounds of k-means (Lloyd 1982)."""
    size, count, moving = merge * radius, len(points), velocity is not None
    hashing = SpatialHash.of(1 << 30, size)
    order, ordered, _ = sort_by_bucket(points, hashing)
    opens, labels = Buffer.empty(count), Buffer.empty(count, np.int32)
    _open_clusters(hashing, ordered.constant, count, opens)
    firsts = Selection.over(opens)
    _label_runs(firsts.order.constant, len(firsts), count, labels)
    centres, speeds = firsts.gather(ordered), Buffer.zeros((0, 3)) if velocity is None else velocity
    payload, velocities = Buffer.empty(8 * len(centres)), Buffer.zeros((len(centres) * moving, 3))
    for done in range(refine + 1):
        if done:
            grid = NeighbourGrid.of(centres, size)
            _join_nearest(
                grid.hashing, grid.starts.constant, grid.points.constant, grid.order.constant, centres.constant,
                ordered.constant, count, size, SearchScratch.of(count), labels, lanes(),
            )  # fmt: skip
        sums, is_last = Buffer.zeros(13 * len(centres)), int(moving and done == refine)
        members = ordered.constant, order.constant, speeds.constant, labels.constant, count
        _sum_clusters(*members, centres.constant, is_last, sums, current_device().is_gpu)
        _average(sums.constant, len(centres), radius, size, centres, payload, is_last, velocities)
    return Clusters(size, order, ordered, labels, centres, payload, velocities)


@kernel
def _open_clusters(hashing: SpatialHash, points: Vecs, count: int, opens: Floats) -> None:
    in_runs_of(4096)
    for n in range(count):
        own, before = cell_of(hashing, points[n]), cell_of(hashing, points[qd.max(n - 1, 0)])
        opens[n] = qd.select(n == 0 or (own != before).any(), 1.0, 0.0)


@kernel
def _label_runs(firsts: Ints, runs: int, count: int, labels: Ints) -> None:
    in_runs_of(64)
    for block in range((count + 63) // 64):
        run, high = 0, runs
        while run + 1 < high:
            middle = (run + high) >> 1
            is_before = firsts[middle] <= block * 64
            run, high = qd.select(is_before, middle, run), qd.select(is_before, high, middle)
        for n in range(block * 64, qd.min(block * 64 + 64, count)):
            run += qd.select(run + 1 < runs and firsts[qd.min(run + 1, runs - 1)] <= n, 1, 0)
            labels[n] = run


@simd_kernel
def _join_nearest(
    hashing: SpatialHash, starts: Ints, sources: Vecs, source_ids: Ints, centres: Vecs, points: Vecs, count: int,
    reach: float, scratch: SearchScratch, labels: Ints, width: Static,
) -> None:  # fmt: skip
    in_runs_of(1)
    for worker in range(scratch.workers):
        first = worker * scratch.run
        while first < count:
            last, low, high = next_group(hashing, points, first, count, scratch.run)
            cursor = qd.Vector([0, 0, 0])
            while cursor[0] >= 0:
                filled = fetch(hashing, starts, sources, low, high, 0.75 * reach, scratch, worker, cursor)
                for batch in range((last - first + width - 1) // width):
                    chosen = batch_indices(first + batch * width, last, width)
                    at, own = [gather_axis(points, chosen, k) for k in qd.static(range(3))], gather(labels, chosen, 0)
                    x, y, z = [gather_axis(centres, own, k) - at[k] for k in qd.static(range(3))]
                    least = x * x + y * y + z * z
                    for place in range(worker * scratch.capacity, worker * scratch.capacity + filled):
                        n = scratch.found[place]
                        u, v, w = [sources[n][k] - at[k] for k in qd.static(range(3))]
                        square = u * u + v * v + w * w
                        own = qd.select(square < least, 0 * own + source_ids[n], own)
                        least = qd.select(square < least, square, least)
                    for lane in qd.static(range(width)):
                        labels[chosen[lane]] = own[lane]
            first = last + qd.select(last % scratch.run == 0, (scratch.workers - 1) * scratch.run, 0)


@kernel
def _sum_clusters(
    points: Vecs, order: Ints, velocity: Vecs, labels: Ints, count: int, centres: Vecs, moving: int, sums: Floats,
    is_atomic: Static,
) -> None:  # fmt: skip
    in_order()
    for n in range(count):
        d, row = points[n] - centres[labels[n]], 13 * labels[n]
        v = qd.Vector.zero(qd.f32, 3)
        if moving:
            v = velocity[order[n]]
        terms = 1.0, d.x, d.y, d.z, d.x * d.x, d.y * d.y, d.z * d.z, d.x * d.y, d.x * d.z, d.y * d.z, v.x, v.y, v.z
        for k in qd.static(range(13)):
            if qd.static(is_atomic):
                qd.atomic_add(sums[row + k], terms[k])
            else:
                sums[row + k] = sums[row + k] + terms[k]


@kernel
def _average(
    sums: Floats, count: int, radius: float, size: float, centres: Vecs, payload: Floats, moving: int, velocities: Vecs
) -> None:
    in_runs_of(1024)
    for n in range(count):
        mean = qd.Vector([sums[13 * n + k] for k in qd.static(range(13))]) / qd.max(sums[13 * n], 1.0)
        x, y, z = mean[1], mean[2], mean[3]
        spread = mean[4:10] - qd.Vector([x * x, y * y, z * z, x * y, x * z, y * z])
        # An even cube is twice the root of its covariance's trace across.
        across = qd.math.clamp(2.0 * qd.sqrt(qd.max(spread[0] + spread[1] + spread[2], 0.0)) / size, 1e-3, 1.0)
        centres[n] = centres[n] + mean[1:4]
        payload[8 * n], payload[8 * n + 1] = sums[13 * n], 0.5 / (across * size * radius)
        for k in qd.static(range(6)):
            payload[8 * n + 2 + k] = spread[k]
        if moving:
            velocities[n] = mean[10:13]
