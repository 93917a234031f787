"""Lengths along polylines, and the distance to a set of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vecs, func, in_runs_of, qd, simd_kernel
from vitriol.core.maths import unit
from vitriol.core.selection import gathered
from vitriol.numerics.simd.lane_maths import vclamp, vdot, vmin
from vitriol.numerics.simd.lanes import batch_indices, gather_axis, lanes

_RUN = 8  # Segments to a bounding ball.


def arc_lengths(curve: np.ndarray) -> np.ndarray:
    """Return the length along a curve to each of its points."""
    return np.r_[0, np.linalg.norm(np.diff(curve, axis=0), axis=1).cumsum()]


def points_along(curve: np.ndarray, lengths: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the points at some `wanted` lengths along a curve, whose own points are at `lengths`."""
    return np.column_stack([np.interp(wanted, lengths, axis) for axis in curve.T])


class Polylines:
    """Curves of (n, 3) points, in metres. A curve of one point is that point.

    flat: measure as seen from above.
    """

    def __init__(self, curves: Sequence[np.ndarray], flat: bool = False) -> None:
        self._kept = np.array([1.0, not flat, 1.0])
        curves = [curve * self._kept for curve in curves]
        self.origin = curves[0][0]
        runs, tangents = [], []
        for curve in curves:
            starts = np.arange(0, max(len(curve) - 1, 1), _RUN)
            ends = np.minimum(starts[:, None] + np.arange(_RUN + 1), len(curve) - 1)
            runs.append(curve[ends] - self.origin)
            after = np.minimum(ends.ravel() + 1, len(curve) - 1)
            tangents.append(unit(curve[after] - curve[np.maximum(after - 1, 0)]))
        corners, self._tangents = np.concatenate(runs), Buffer(np.concatenate(tangents).astype(np.float32))
        centres = (corners.min(1) + corners.max(1)) / 2
        self._corners, self._centres = (Buffer(each.reshape(-1, 3).astype(np.float32)) for each in (corners, centres))
        self._radii = Buffer.of(np.linalg.norm(corners - centres[:, None], axis=2).max(1))

    def distance(self, points: Buffer, origin: np.ndarray) -> Buffer:
        """Return the distance to the nearest curve from each of some points, which are measured from `origin`."""
        return self._nearest(points, origin)[0]

    def tangents(self, points: Buffer, origin: np.ndarray) -> Buffer:
        """Return the unit direction of the nearest curve, where it is nearest to each such point."""
        return gathered(self._tangents, self._nearest(points, origin)[1])

    def _nearest(self, points: Buffer, origin: np.ndarray) -> tuple[Buffer, Buffer]:
        placing = Buffer.of(np.array([self._kept, origin * self._kept - self.origin]))
        found, segments = Buffer.empty(len(points)), Buffer.empty(len(points), np.int32)
        lines = self._corners.constant, self._centres.constant, self._radii.constant, len(self._radii)
        _measure(*lines, placing.constant, points.constant, len(points), found, segments, lanes())
        return found, segments


@func
def _squared(vector: Static) -> Any:
    return vdot(vector, vector)


@func
def _from(points: Static, others: Static, n: int) -> Any:
    return [points[axis] - others[n][axis] for axis in qd.static(range(3))]


@simd_kernel
def _measure(
    corners: Vecs, centres: Vecs, radii: Floats, runs: int, placing: Floats, points: Vecs, count: int, found: Floats,
    segments: Ints, width: Static,
) -> None:  # fmt: skip
    in_runs_of(64)
    for batch in range((count + width - 1) // width):
        chosen = batch_indices(batch * width, count, width)
        at = [gather_axis(points, chosen, axis) * placing[axis] + placing[3 + axis] for axis in qd.static(range(3))]
        zero, segment = qd.Vector.zero(qd.f32, width), qd.Vector.zero(qd.i32, width)
        best = zero + 3e38  # It is a square.
        for run in range(runs):
            squared = _squared(_from(at, corners, run * 9 + 4))
            best, segment = vmin(squared, best), qd.select(squared < best, run * 9 + 4, segment)
        bound = qd.sqrt(best)
        for run in range(runs):
            reach = bound + radii[run]
            if qd.select(_squared(_from(at, centres, run)) < reach * reach, 1.0, 0.0).sum() > 0:
                for k in range(run * 9, run * 9 + 8):
                    along = [corners[k + 1][axis] - corners[k][axis] for axis in qd.static(range(3))]
                    off = _from(at, corners, k)
                    share = vclamp(vdot(off, along) / qd.max(_squared(along), 1e-30), zero, zero + 1.0)
                    squared = _squared([off[axis] - share * along[axis] for axis in qd.static(range(3))])
                    best, segment = vmin(squared, best), qd.select(squared < best, k, segment)
                bound = qd.sqrt(best)
        for lane in qd.static(range(width)):
            found[chosen[lane]], segments[chosen[lane]] = bound[lane], segment[lane]
