"""The broad phase of intersecting two meshes: which of their triangles may touch."""

import math

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    IVec,
    Mat,
    Static,
    Vec,
    Vecs,
    func,
    in_runs_of,
    kernel,
    qd,
)
from vitriol.core.maths import triple


class Unfinished(Exception):
    """A GPU's driver has cut a kernel's loops short, as Mesa's software Vulkan does."""


def near_pairs(points: np.ndarray, faces: np.ndarray, small: np.ndarray) -> np.ndarray:
    """Return as (2, n), in order, the pairs of one of `faces` and one of `small` that may touch, with few that do not.

    points: float32, and best centred on `small`, whose triangles are all of about one size.
    """
    if not (len(faces) and (count := len(small))):
        return np.zeros((2, 0), np.int64)
    at, corners, boxes = Buffer(points), Buffer(small.ravel()), Buffer.empty(9 * count)
    _bound(at.constant, corners.constant, count, boxes)
    columns = boxes.read().reshape(3, 3, count)
    low, high, reach = columns[0].min(1), columns[1].max(1), columns[2].max(1)
    slack = 1e-6 * max(float(np.abs([low, high]).max()), 1e-30)
    spans = (high - low).tolist()
    size = max(float(reach.max()), max(spans) / 1024, slack)
    while math.prod(sides := [int(span / size) + 1 for span in spans]) > 8 * count + 64:
        size *= 1.26
    grid = np.array([low, high, reach + slack, [1 / size, slack, 0]], np.float32), np.array(sides, np.int32)
    cells, counts = Buffer.empty(2 * count, np.int32), Buffer.zeros(math.prod(sides) + 1, np.int32)
    _count(*grid, boxes.constant, count, cells, counts)
    starts, order, ordered = Buffer(counts.read().cumsum(dtype=np.int32)), cells.like(count), boxes.like(6 * count)
    _file(boxes.constant, count, cells.constant, starts.constant, order, ordered)
    total, room = np.array([count, 0], np.int32), 0
    while total[0] > room:
        room, total[0] = int(total[0]), 0
        found = np.empty(2 * room, np.int32)
        _pair(
            *grid, at.constant, faces.ravel(), len(faces), corners.constant, starts.constant, order.constant,
            ordered.constant, room, found, total,
        )  # fmt: skip
    if total[1]:
        raise Unfinished
    # Threads find them in any order.
    keys = np.sort(found[: 2 * total[0] : 2].astype(np.int64) << 32 | found[1 : 2 * total[0] : 2])
    return np.array([keys >> 32, keys & 0xFFFFFFFF])


@func
def _triangle(points: Static, corners: Static, face: int) -> Mat:
    return qd.Matrix.rows([points[corners[3 * face + k]] for k in qd.static(range(3))])


@func
def _cell(grid: Static, sides: Static, point: Vec) -> IVec:
    last = qd.Vector([sides[0], sides[1], sides[2]]) - 1
    return qd.cast(qd.min(qd.max((point - grid[0]) * grid[3][0], 0.0), last), qd.i32)


@func
def _is_to_one_side(plane: Mat, other: Mat, slack: float) -> bool:
    """Say whether a triangle is clear of another's plane by more than rounding could account for."""
    u, v = plane[1, :] - plane[0, :], plane[2, :] - plane[0, :]
    arms = other - qd.Matrix.rows([plane[0, :], plane[0, :], plane[0, :]])
    heights, size = arms @ u.cross(v), qd.abs(u).max() + qd.abs(v).max() + qd.abs(arms).max()
    return qd.max(heights.min(), -heights.max()) > 2 * (slack + 1e-6 * size) * size * size


@kernel
def _bound(points: Vecs, corners: Ints, count: int, boxes: Floats) -> None:
    """Give nine rows: each triangle's lowest corner, its highest, and its size."""
    in_runs_of(4096)
    for n in range(count):
        own = _triangle(points, corners, n)
        for a in qd.static(range(3)):
            low, high = own[:, a].min(), own[:, a].max()
            boxes[a * count + n], boxes[(3 + a) * count + n], boxes[(6 + a) * count + n] = low, high, high - low


@kernel
def _count(grid: Vecs, sides: Ints, boxes: Floats, count: int, cells: Ints, counts: Ints) -> None:
    """Give each triangle the cell of its lowest corner, and a place among those that are there."""
    in_runs_of(4096)
    for n in range(count):
        at = _cell(grid, sides, qd.Vector([boxes[n], boxes[count + n], boxes[2 * count + n]]))
        cell = (at[0] * sides[1] + at[1]) * sides[2] + at[2]
        cells[2 * n], cells[2 * n + 1] = cell, qd.atomic_add(counts[cell + 1], 1)


@kernel
def _file(boxes: Floats, count: int, cells: Ints, starts: Ints, order: Ints, ordered: Floats) -> None:
    in_runs_of(4096)
    for n in range(count):
        place = starts[cells[2 * n]] + cells[2 * n + 1]
        order[place] = n
        for k in qd.static(range(6)):
            ordered[6 * place + k] = boxes[k * count + n]


@kernel
def _pair(
    grid: Vecs, sides: Ints, points: Vecs, faces: Ints, count: int, small: Ints, starts: Ints, order: Ints,
    boxes: Floats, room: int, found: Ints, total: Ints,
) -> None:  # fmt: skip
    in_runs_of(512)
    for face in range(count):
        own, slack = _triangle(points, faces, face), grid[3][1]
        low, high = qd.min(own[0, :], own[1, :], own[2, :]) - slack, qd.max(own[0, :], own[1, :], own[2, :]) + slack
        if qd.max(low - grid[1], grid[0] - high).max() <= 0:
            first, last, deep, up = _cell(grid, sides, low - grid[2]), _cell(grid, sides, high), sides[2], sides[1]
            left = (last[0] - first[0] + 1) * (last[1] - first[1] + 1)
            for x in range(first[0], last[0] + 1):
                for y in range(first[1], last[1] + 1):
                    row = (x * up + y) * deep
                    start, end = starts[row + first[2]], starts[row + last[2] + 1]
                    left += end - start - 1
                    for n in range(start, end):
                        left -= 1
                        if qd.max(triple(boxes, 6 * n) - high, low - triple(boxes, 6 * n + 3)).max() <= 0:
                            other = _triangle(points, small, order[n])
                            if not _is_to_one_side(own, other, slack):
                                if not _is_to_one_side(other, own, slack):
                                    place = qd.atomic_add(total[0], 1)
                                    if place < room:
                                        found[2 * place], found[2 * place + 1] = face, order[n]
            if left:
                total[1] = 1
