"""Triangles of any shape cut into patches of a few cells, which can be sorted into tiles like particles."""

from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Floats, Ints, IVec, IVecs, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.compute.memory import check_memory

WIDEST = 3.0
"""How far a patch's box may reach from its centre, in cells."""


class Patches:
    """Triangles of float32 points, in cells, cut into patches. A sliver gives them in proportion to its length.

    face, centre, half, shares, area: for each patch, its face, box, barycentric centre and area in cells².
    plans, starts: for each face, how it was cut, and its first patch.
    """

    def __init__(self, points: np.ndarray, faces: np.ndarray) -> None:
        self.plans = np.empty((len(faces), 3), np.int32)
        _plan(points, faces, len(faces), self.plans)
        counts = self.plans[:, 1].astype(np.int64) * self.plans[:, 2]
        check_memory("A surface this large or this stretched", 400.0 * counts.sum(), "Use a larger cell.")
        self.face = np.repeat(np.arange(len(faces), dtype=np.int32), counts)
        self.centre, self.half, self.shares = (np.empty((len(self.face), 3), np.float32) for _ in range(3))
        self.starts = (np.cumsum(counts) - counts).astype(np.int32)
        self.area = np.empty(len(self.face), np.float32)
        made = self.centre, self.half, self.shares, self.area
        _cut(points, faces, self.plans, self.starts, self.face, len(self.face), *made)


@func
def corners_of(points: Static, faces: Static, face: int) -> Any:
    return points[faces[face][0]], points[faces[face][1]], points[faces[face][2]]


@func
def patch_at(plan: IVec, shares: Vec) -> int:
    """Return which of a face's patches holds the point with these shares of its corners."""
    turn = (qd.Vector([3, 4, 5]) - plan[0]) % 3
    u = qd.select(turn == 0, 0.0, shares).sum()
    v = qd.select(turn == 2, shares, 0.0).sum() / qd.max(u, 1e-20)
    row, column = qd.floor(u * plan[1], qd.i32), qd.floor(v * plan[2], qd.i32)
    return qd.min(row, plan[1] - 1) * plan[2] + qd.min(column, plan[2] - 1)


@kernel
def _plan(points: Vecs, faces: IVecs, count: int, plans: IVecs) -> None:
    """Give each face the corner opposite its shortest edge, and how many patches lie along and across it."""
    in_runs_of(2048)
    for face in range(count):
        a, b, c = corners_of(points, faces, face)
        sides = qd.Vector([qd.abs(b - c).max(), qd.abs(c - a).max(), qd.abs(a - b).max()])
        apex = qd.select(sides[0] == sides.min(), 0, qd.select(sides[1] == sides.min(), 1, 2))
        along, across = qd.ceil(sides.max() / 3.5, qd.i32), qd.ceil(sides.min() / 2.5, qd.i32)
        plans[face] = qd.Vector([apex, 1, 1])
        if sides.max() > 4:
            plans[face] = qd.Vector([apex, along, qd.max(across, 1)])


@kernel
def _cut(
    points: Vecs, faces: IVecs, plans: IVecs, starts: Ints, owner: Ints, count: int, centre: Vecs, half: Vecs,
    shares: Vecs, areas: Floats,
) -> None:  # fmt: skip
    in_runs_of(2048)
    for patch in range(count):
        face = owner[patch]
        a, b, c = corners_of(points, faces, face)
        plan, area = plans[face], (b - a).cross(c - a).norm() / 2
        low, high, middle = qd.min(a, b, c), qd.max(a, b, c), qd.Vector([0.25, 0.25, 0.25])
        middle[plan[0]] = 0.5
        if plan[1] > 1 or plan[2] > 1:
            number = patch - starts[face]
            row, column = number // plan[2], number % plan[2]
            low, high, middle = qd.Vector([3e38] * 3), qd.Vector([-3e38] * 3), qd.Vector.zero(qd.f32, 3)
            for n in range(4):
                u, v = (row + (n >> 1)) / plan[1], (column + (n & 1)) / plan[2]
                turn = (qd.Vector([3, 4, 5]) - plan[0]) % 3
                weights = qd.select(turn == 0, 1 - u, qd.select(turn == 1, u * (1 - v), u * v))
                corner = a + weights[1] * (b - a) + weights[2] * (c - a)
                low, high, middle = qd.min(low, corner), qd.max(high, corner), middle + weights / 4
            area *= (2 * row + 1) / plan[1] / plan[1] / plan[2]
        centre[patch], half[patch] = (low + high) / 2, (high - low) / 2
        shares[patch], areas[patch] = middle, qd.max(area, 1e-12)
