"""Testing whether points are inside closed triangles. Lengths are in cells."""

import functools
from enum import IntEnum

import numpy as np

from vitriol.core.compute.kernels import Buffer, Ints, IVecs, in_runs_of, kernel, qd
from vitriol.geometry.voxels.narrow_band import ragged_indices
from vitriol.geometry.voxels.thin_walls import Contains
from vitriol.geometry.voxels.winding import is_closed, turn
from vitriol.numerics.mesh_query import MeshQuery

_SNAP = 1024  # The steps to a cell of the whole numbers in which crossings are exact, as `is_closed` rounds them.
_WIDEST = 1 << 24  # In those steps. Beyond it, `turn` may round to the wrong sign.
_FULLEST = 30_000  # Triangles in one column: GPU drivers cut long loops short.


class _Doubt(IntEnum):
    STEPS = 3  # Rounding may have put a point that is so near a triangle on its other side.
    MARK = 1 << 20


def inside_test(points: np.ndarray, faces: np.ndarray) -> Contains:
    """Return the test of whether some faces wind round points.

    If every edge is matched it counts the crossings of a ray, which is many times quicker. Otherwise, as with
    cracks or T-junctions, and for points all but on a face, it takes the generalised winding number.
    """
    if not len(faces):
        return lambda asked: np.zeros(len(asked), bool)
    query = functools.cache(lambda: MeshQuery(points[faces]))
    if not is_closed(points, faces):
        return query().contains
    corners = np.round(points * _SNAP).astype(np.int64)[faces]
    low, high = (np.array([each(corners[..., axis]) for axis in range(3)]) for each in (np.min, np.max))
    low, high = low - _Doubt.STEPS, high + _Doubt.STEPS
    if (high - low).max() >= _WIDEST or (columns := _RayBins(corners - low, low, high)).fullest > _FULLEST:
        return query().contains

    def contains(asked: np.ndarray) -> np.ndarray:
        found = (winding := columns.winding(asked)) != 0
        if len(doubted := np.flatnonzero(winding == _Doubt.MARK)):
            found[doubted] = query().contains(asked[doubted])
        return found

    return contains


class _RayBins:
    """Triangles, as whole numbers from `low`, listed by the square columns along z that their boxes meet."""

    def __init__(self, corners: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
        a, b, c = corners[..., :2].transpose(1, 2, 0)
        first, last = np.minimum(np.minimum(a, b), c) - _Doubt.STEPS, np.maximum(np.maximum(a, b), c) + _Doubt.STEPS
        self._low, self._span, room = low, high - low, 6 * len(corners) + 4096
        for shift in range(7, 26):
            sides, sizes = (self._span[:2] >> shift) + 1, (last >> shift) - (first >> shift) + 1
            if sides.prod() <= room and sizes[0] @ sizes[1] <= room:
                break
        self._shift = shift
        owner, n = ragged_indices(sizes[0] * sizes[1])
        x, y = np.divmod(n, sizes[1].take(owner)) + (first >> shift).take(owner, 1)
        counts = np.bincount(column := x * sides[1] + y, minlength=sides.prod())
        self._listed = Buffer(np.sort(column << 32 | owner).astype(np.int32))
        self._starts, self._stride = Buffer(np.append(0, counts.cumsum()).astype(np.int32)), int(sides[1])
        self._corners, self.fullest = Buffer(corners.reshape(-1, 3).astype(np.int32)), int(counts.max())

    def winding(self, points: np.ndarray) -> np.ndarray:
        """Return how often the triangles wind round each point, or `_Doubt.MARK`."""
        asked = np.round(points * _SNAP - self._low).clip(-1, _WIDEST).astype(np.int32)
        winding = Buffer.empty(len(points), np.int32)
        _count_crossings(
            Buffer(asked).constant, len(points), *self._span[:2].tolist(), self._shift, self._stride,
            self._starts.constant, self._listed.constant, self._corners.constant, winding,
        )  # fmt: skip
        return winding.read()


@kernel
def _count_crossings(
    points: IVecs, count: int, wide: int, tall: int, shift: int, stride: int, starts: Ints, listed: Ints,
    corners: IVecs, winding: Ints,
) -> None:  # fmt: skip
    in_runs_of(256)
    for n in range(count):
        point, total, is_doubted = points[n], 0, False
        if qd.min(point.min(), wide - point[0], tall - point[1]) >= 0:
            column = (point[0] >> shift) * stride + (point[1] >> shift)
            for entry in range(starts[column], starts[column + 1]):
                a, b, c = [corners[3 * listed[entry] + k] - point for k in qd.static(range(3))]
                low, high = _Doubt.STEPS - qd.min(qd.min(a, b), c), qd.max(qd.max(a, b), c) + _Doubt.STEPS
                if (low[0] | low[1] | high[0] | high[1] | high[2]) >= 0:
                    if low[2] >= 0:
                        normal = qd.cast(b - a, qd.f32).cross(qd.cast(c - a, qd.f32))
                        is_doubted |= qd.abs(normal.dot(qd.cast(a, qd.f32))) <= _Doubt.STEPS * normal.norm()
                    turns = qd.Vector([turn(b, c), turn(c, a), turn(a, b)])
                    side = qd.select(turns.min() > 0, 1, qd.select(turns.max() < 0, -1, 0))
                    is_flat = (a == b)[:2].all() or (b == c)[:2].all() or (c == a)[:2].all()
                    if not is_flat and side * turns.dot(qd.cast(qd.Vector([a[2], b[2], c[2]]), qd.f32)) > 0:
                        total += side
        winding[n] = qd.select(is_doubted, _Doubt.MARK, total)
