"""The barycentric weights of points on triangles, and the values that they blend."""

import math

import numpy as np

from vitriol.core.compute.kernels import Floats, Ints, IVecs, Vecs, in_runs_of, kernel, qd
from vitriol.numerics.mesh_query import interpolated


class Barycentric:
    """Finds weights on triangles of float64 points. A corner's are exact, and two faces agree on their shared edge.

    Kernels have no float64, so a coordinate reaches them as a whole number of small steps and a remainder.
    """

    def __init__(self, points: np.ndarray, faces: np.ndarray) -> None:
        self._steps = 2.0 ** (29 - math.frexp(np.abs(points).max(initial=0))[1])
        self._points, self._faces = self._in_steps(points), np.ascontiguousarray(faces, np.int32)

    def weights(self, which: np.ndarray, points: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Return the (n, k, 3) weights of the (n, k) `chosen` points, each row of which is on the triangle `which`."""
        weights, rows = np.empty((chosen.size, 3), np.float32), np.ascontiguousarray(chosen, np.int32).ravel()
        triangles = self._faces.take(which, 0)
        _weigh(*self._points, triangles, *self._in_steps(points), rows, *chosen.shape, weights)
        return weights.reshape(*chosen.shape, 3)

    def _in_steps(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = np.multiply(points, self._steps, dtype=np.float64, order="C")
        whole = scaled.clip(-(2**30), 2**30).astype(np.int32)
        return whole, (scaled - whole).astype(np.float32)


def blended(values: np.ndarray, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Blend (n, 3) rows of `values` as `interpolated` does, by (n, 3) weights or by each of (n, k, 3)."""
    shape, each = (*weights.shape[:-1], *values.shape[1:]), math.prod(weights.shape[1:-1])
    if values.dtype != np.float32:
        return interpolated(values, corners.repeat(each, 0), in_float64(weights.reshape(-1, 3))).reshape(shape)
    found, rows = np.empty(shape, np.float32), np.ascontiguousarray(corners, np.int32)
    _blend(values.ravel(), math.prod(values.shape[1:]), rows, weights.reshape(-1, 3), len(rows), each, found.ravel())
    return found


def in_float64(weights: np.ndarray) -> np.ndarray:
    """Return (n, 3) weights that add up to 1 as closely as float64 allows."""
    weights = weights.astype(np.float64)
    return weights / (weights[:, :1] + weights[:, 1:2] + weights[:, 2:])


@kernel
def _weigh(
    own_steps: IVecs, own_rest: Vecs, triangles: IVecs, steps: IVecs, rest: Vecs, chosen: Ints, count: int, each: int,
    weights: Vecs,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for row in range(count):
        corners = triangles[row]
        for n in range(row * each, row * each + each):
            spokes = [
                (qd.cast(own_steps[corners[k]] - steps[chosen[n]], qd.f32) + (own_rest[corners[k]] - rest[chosen[n]]))
                * 1e-8
                for k in qd.static(range(3))
            ]
            squares = qd.Vector([spokes[k].norm_sqr() for k in qd.static(range(3))])
            found = qd.Vector([qd.select(squares[k] < 1e-30, 1.0, 0.0) for k in qd.static(range(3))])
            if found.sum() == 0:
                areas = [spokes[(k + 1) % 3].cross(spokes[(k + 2) % 3]) for k in qd.static(range(3))]
                normal = areas[0] + areas[1] + areas[2]
                found = qd.max(qd.Vector([areas[k].dot(normal) for k in qd.static(range(3))]), 0.0)
                for i, j, k in qd.static(((0, 1, 2), (1, 2, 0), (2, 0, 1))):
                    if areas[i].norm_sqr() < 1e-12 * (squares[j] + squares[k]) ** 2 and spokes[j].dot(spokes[k]) <= 0:
                        found[i], found[j], found[k] = 0.0, qd.sqrt(squares[k]), qd.sqrt(squares[j])
                found = qd.select(found.sum() > 1e-30, found / qd.max(found.sum(), 1e-30), qd.Vector([1.0, 0.0, 0.0]))
            elif found.sum() > 1:  # The triangle has no area.
                found = qd.Vector([found[0], 1 - found[0], 0.0])
            weights[n] = found


@kernel
def _blend(values: Floats, width: int, corners: IVecs, weights: Vecs, count: int, each: int, found: Floats) -> None:
    in_runs_of(4096)
    for row in range(count):
        firsts = corners[row] * width
        for k in range(width):
            given = qd.Vector([values[firsts[c] + k] for c in qd.static(range(3))])
            for n in range(row * each, row * each + each):
                found[n * width + k] = weights[n].dot(given)
