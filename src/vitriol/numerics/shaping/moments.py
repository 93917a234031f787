"""The weight, mean and covariance of what lies within a radius of each point."""

from enum import IntEnum
from typing import Any

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vecs, func, in_runs_of, qd, simd_kernel
from vitriol.numerics.neighbours import NeighbourGrid, SearchScratch, SpatialHash, fetch, next_group
from vitriol.numerics.shaping.clusters import Clusters
from vitriol.numerics.simd.lane_maths import vclamp
from vitriol.numerics.simd.lanes import batch_indices, gather, gather_axis, lanes, unsigned


class Moment(IntEnum):
    """The places in a point's row of sums. Lengths are measured from that point."""

    WEIGHT = 0
    FIRST = 1  # x, y and z.
    SECOND = 4  # xx, yy, zz, xy, xz and yz.
    VELOCITY = 10
    WIDTH = 13


def exact_sums(points: Buffer, radius: float, velocity: Buffer | None = None) -> Buffer:
    """Return a row of sums for each point, over the points within `radius` of it, itself included."""
    grid = NeighbourGrid.of(points, radius)
    moving = Buffer.zeros((0, 3)) if velocity is None else velocity
    return _sums(grid, Buffer.zeros(0), moving, grid.points, grid.order, radius, radius, False)


def merged_sums(clusters: Clusters, radius: float) -> Buffer:
    """Return the same over clusters. One across the radius counts by the share of its width that is inside."""
    reach = radius + clusters.size / 2
    grid = NeighbourGrid.of(clusters.centres, reach)
    return _sums(grid, clusters.payload, clusters.velocities, clusters.points, clusters.order, radius, reach, True)


def _sums(
    grid: NeighbourGrid, payload: Buffer, velocity: Buffer, points: Buffer, order: Buffer, radius: float, reach: float,
    merged: bool,
) -> Buffer:  # fmt: skip
    sums = Buffer.empty(len(points) * int(Moment.WIDTH))
    _sum_near(
        grid.hashing, grid.starts.constant, grid.points.constant, grid.order.constant, payload.constant,
        velocity.constant, int(len(velocity) > 0), points.constant, order.constant, len(points), radius, reach,
        SearchScratch.of(len(points)), sums, merged, lanes(),
    )  # fmt: skip
    return sums


@func
def _add_source(
    found: Static, d: Static, radius: float, inward: float, payload: Static, first: int, merged: Static
) -> Any:
    """Add a point or a cluster, at `d` from a batch of points, to their sums. Return its weight for each."""
    zero = 0.0 * d[0]
    within, scale = radius * radius - (d[0] * d[0] + d[1] * d[1] + d[2] * d[2]), zero + 1.0
    weight = qd.select(within >= zero, scale, zero)
    if qd.static(merged):
        share = vclamp(0.5 + within * payload[first + 1], zero, scale)
        weight, scale = (
            share * payload[first],
            1.0 - inward + inward * share,
        )  # The part inside is nearer than the whole.
        for k in qd.static(range(6)):
            found[4 + k] = found[4 + k] + weight * payload[first + 2 + k]
    x, y, z = scale * d[0], scale * d[1], scale * d[2]
    u, v, w = weight * x, weight * y, weight * z
    terms = weight, u, v, w, u * x, v * y, w * z, u * y, u * z, v * z
    for k in qd.static(range(10)):
        found[k] = found[k] + terms[k]
    return weight


@simd_kernel
def _sum_near(
    hashing: SpatialHash, starts: Ints, sources: Vecs, source_ids: Ints, payload: Floats, velocity: Vecs, moving: int,
    points: Vecs, order: Ints, count: int, radius: float, reach: float, scratch: SearchScratch, sums: Floats,
    merged: Static, width: Static,
) -> None:  # fmt: skip
    in_runs_of(1)
    for worker in range(scratch.workers):
        first = worker * scratch.run
        while first < count:
            last, low, high = next_group(hashing, points, first, count, scratch.run)
            cursor, fresh = qd.Vector([0, 0, 0]), True
            while cursor[0] >= 0:
                filled = fetch(hashing, starts, sources, low, high, reach, scratch, worker, cursor)
                for batch in range((last - first + width - 1) // width):
                    chosen = batch_indices(first + batch * width, last, width)
                    at, row = (
                        [gather_axis(points, chosen, k) for k in qd.static(range(3))],
                        13 * gather(order, chosen, 0),
                    )
                    found = [qd.Vector.zero(qd.f32, width) for _ in qd.static(range(13))]
                    if not fresh:
                        for k in qd.static(range(13)):
                            found[k] += gather(sums, row, k)
                    for place in range(worker * scratch.capacity, worker * scratch.capacity + filled):
                        n = scratch.found[place]
                        d, source = [sources[n][k] - at[k] for k in qd.static(range(3))], unsigned(source_ids[n])
                        weight = _add_source(found, d, radius, reach / radius - 1.0, payload, 8 * source, merged)
                        for k in qd.static(range(3)):
                            found[10 + k] += weight * velocity[source * moving][k]
                    for lane in range(qd.min(last - first - batch * width, width)):
                        for k in qd.static(range(13)):
                            sums[row[lane] + k] = found[k][lane]
                fresh = False
            first = last + qd.select(last % scratch.run == 0, (scratch.workers - 1) * scratch.run, 0)
