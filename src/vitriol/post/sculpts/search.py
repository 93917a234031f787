"""The closest point on a mesh of bilinear quads, with its Ptex (u, v), found in a BVH that is eight wide."""

from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Rows, Static, Vecs, func, in_runs_of, qd, simd_kernel
from vitriol.core.maths import shifted_by
from vitriol.core.mesh import Mesh
from vitriol.geometry.closest_point import to_segments
from vitriol.numerics.simd.lane_maths import reduce_max, reduce_min, reduce_sum, vabs, vclamp, vdot, vmax, vmin
from vitriol.numerics.simd.rows import broadcast, load_row, vec_at

_NOWHERE = 1e6  # Where the root's spare boxes lie, which is beyond any search.


class QuadSearch:
    """A mesh made ready for searches. Node 1 is the root, node n has 8n to 8n + 7 below it, and a leaf is 8 quads."""

    def __init__(self, mesh: Mesh) -> None:
        low, high = mesh.points.min(0).astype(float), mesh.points.max(0).astype(float)
        # The kernel works in a box of size 1 about zero, so that its tolerances suit any mesh.
        self._centre, self._size = (low + high) / 2, float((high - low).max()) or 1.0
        quads = self._local(mesh.points).take(mesh.faces.T, 0)
        halvings = max(len(mesh.faces) - 1, 15).bit_length() - 3
        self._order, self._depth = _halving_order(quads.sum(0), halvings), -(-halvings // 3)
        leaves = quads.take(self._order.reshape(-1, 8).T, 1)  # As (corner, quad, leaf, axis).
        boxes = np.zeros((2 * 8 ** (self._depth - 1), 2, 3, 8), np.float32)
        ends = np.stack([leaves.min((0, 1)), leaves.max((0, 1))], 1)
        for level in reversed(range(self._depth)):
            # Their number is a power of two, so only the root can have too few.
            ends = np.pad(ends, ((0, -len(ends) % 8), (0, 0), (0, 0)), constant_values=_NOWHERE).reshape(-1, 8, 2, 3)
            boxes[8**level :][: len(ends)] = ends.transpose(0, 2, 3, 1)
            ends = np.stack([ends[:, :, 0].min(1), ends[:, :, 1].max(1)], 1)
        self._near = 12 * float(np.square(quads[2] - quads[0]).mean())  # Two diagonals, squared.
        self._quads, self._boxes = Buffer.of(leaves.transpose(2, 0, 3, 1)), Buffer.of(boxes)

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the face, u and v of the nearest place to each of (n, 3) points in the mesh's object space."""
        found, u, v = np.empty(len(points), np.int32), *np.empty((2, len(points)), np.float32)
        tree = self._boxes.constant, self._quads.constant, self._depth, self._near
        _search(self._local(points), len(points), *tree, found, u, v)
        return self._order[found], u, v

    def _local(self, points: np.ndarray) -> np.ndarray:
        # From further off than this, float32 could not tell one face's distance from another's.
        return np.clip(shifted_by(points, -self._centre) / self._size, -1e3, 1e3).astype(np.float32)


def _halving_order(centres: np.ndarray, halvings: int) -> np.ndarray:
    """Return faces, some twice to fill the leaves, such that each half of the list is a half of space, and so on."""
    order, columns = np.arange(8 << halvings) * len(centres) // (8 << halvings), np.ascontiguousarray(centres.T)
    for level in range(halvings):
        groups = order.reshape(1 << level, -1)
        places = columns.take(groups, 1)
        keys = places[np.ptp(places, axis=2).argmax(0), np.arange(len(groups))]
        # A place and a face in one number, since only a plain sort is both quick and repeatable.
        order = np.sort(((keys + 4) * np.float32(1 << 24)).astype(np.int64) << 32 | groups).ravel() & 0xFFFFFFFF
    return order


@func
def _to_boxes(low: Static, high: Static) -> Any:
    """Return the squared distances from zero to eight boxes."""
    gaps = [vmax(vmax(low[a], -1.0 * high[a]), broadcast(0.0)) for a in qd.static(range(3))]
    return vdot(gaps, gaps)


@func
def _bits(flags: Static) -> int:
    bits = qd.Vector([1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0])
    return qd.cast(reduce_sum(qd.select(flags, bits, broadcast(0.0))), qd.i32)


@func
def _first_bit(bits: int) -> int:
    return qd.cast(qd.math.popcnt((bits & -bits) - 1), qd.i32)


@func
def _along(start: Static, share: Static, step: Static) -> Any:
    return start[0] + share * step[0], start[1] + share * step[1], start[2] + share * step[2]


@func
def _rows(table: Static, first: int, point: Static) -> Any:
    """Return x, y and z of eight places, from a point."""
    x, y, z = [load_row(table, first + 8 * axis) - point[axis] for axis in qd.static(range(3))]
    return x, y, z


@func
def _to_quads(quads: Static, leaf: int, point: Static) -> Any:
    """Return the squared distances to a leaf's bilinear patches, or zero for a point on one, and u and v there."""
    a, b, c, d = [_rows(quads, 96 * leaf + 24 * n, point) for n in qd.static(range(4))]
    across, up, over, beside = _along(b, -1.0, a), _along(d, -1.0, a), _along(c, -1.0, d), _along(c, -1.0, b)
    zero, twist = broadcast(0.0), _along(over, -1.0, across)
    best, best_u, best_v = zero + 3e38, zero, zero
    for n in qd.static(range(4)):
        share, to_edge = to_segments((a, d, a, b)[n], (across, over, up, beside)[n])
        best_u = qd.select(to_edge < best, (share, share, zero, zero + 1)[n], best_u)
        best_v = qd.select(to_edge < best, (zero, zero + 1, share, share)[n], best_v)
        best = vmin(best, to_edge)
    low = [vmin(vmin(a[k], b[k]), vmin(c[k], d[k])) for k in qd.static(range(3))]
    high = [vmax(vmax(a[k], b[k]), vmax(c[k], d[k])) for k in qd.static(range(3))]
    matters = qd.select(_to_boxes(low, high) <= zero + reduce_min(best), zero + 1, zero)
    u, v, turns = zero + 0.5, zero + 0.5, 8
    while turns > 0:  # Gauss-Newton, for a nearest point within each patch.
        du, dv = _along(across, v, twist), _along(up, u, twist)
        miss = _along(_along(a, u, across), v, dv)
        uu, uv, vv, by_u, by_v = vdot(du, du), vdot(du, dv), vdot(dv, dv), vdot(miss, du), vdot(miss, dv)
        scale = 1.0 / vmax(uu * vv * 1.00001 - uv * uv, zero + 1e-36)
        next_u = vclamp(u - (vv * by_u - uv * by_v) * scale, zero, zero + 1)
        next_v = vclamp(v - (uu * by_v - uv * by_u) * scale, zero, zero + 1)
        turns = qd.select(reduce_max(matters * (vabs(next_u - u) + vabs(next_v - v))) < 0.01, 0, turns - 1)
        u, v = next_u, next_v
    left = _along(_along(a, u, across), v, _along(up, u, twist))
    # No other face can be nearer by enough to matter, so a distance of zero ends the search.
    square, enough = vdot(left, left), 4e-4 * matters * vmin(vdot(across, across), vdot(up, up))
    square = qd.select(square < qd.select(u * (1 - u) * v * (1 - v) > zero, enough, zero), zero, square)
    return vmin(square, best), qd.select(square <= best, u, best_u), qd.select(square <= best, v, best_v)


@simd_kernel
def _search(
    points: Vecs, count: int, boxes: Rows, quads: Rows, depth: int, near: float, found: Ints, u: Floats, v: Floats
) -> None:
    """A point whose squared distance from the one before it is under `near` starts beside that one's leaf."""
    in_runs_of(16)
    for run in range((count + 15) >> 4):
        waiting = qd.Vector.zero(qd.i32, 10)  # For each level, a bit for each branch that is still to be seen.
        for index in range(16 * run, qd.min(16 * run + 16, count)):
            point, best, node, level, before = vec_at(points, index), 1e9, 1, 0, qd.max(index - 1, 0)
            step = point - vec_at(points, before)
            if index > 16 * run and vdot(step, step) < near:
                for above in range(depth - 1):
                    node = 8 * node + (found[before] >> 3 * (depth - above) & 7)
                    waiting[above], level = 255 ^ 1 << (node & 7), above + 1
            waiting[level], found[index], u[index], v[index] = 255, 0, 0.0, 0.0
            while level >= 0 and best > 0:
                if level == depth:
                    leaf = node - (1 << 3 * depth)
                    squares, us, vs = _to_quads(quads, leaf, point)
                    if reduce_min(squares) < best:
                        best = reduce_min(squares)
                        lane = _first_bit(_bits(squares == broadcast(best)))
                        found[index], u[index], v[index] = 8 * leaf + lane, us[lane], vs[lane]
                    node, level = node >> 3, level - 1
                gaps = _to_boxes(_rows(boxes, 48 * node, point), _rows(boxes, 48 * node + 24, point))
                left = waiting[level] & _bits(gaps < broadcast(best))
                if left == 0:
                    node, level = node >> 3, level - 1
                else:
                    gaps = qd.select((qd.Vector([1, 2, 4, 8, 16, 32, 64, 128]) & left) > 0, gaps, broadcast(3e38))
                    branch = _first_bit(_bits(gaps == broadcast(reduce_min(gaps))))
                    waiting[level], waiting[level + 1] = left ^ 1 << branch, 255
                    node, level = 8 * node + branch, level + 1
