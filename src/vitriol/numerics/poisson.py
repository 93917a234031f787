"""Conjugate gradients with a multigrid preconditioner (McAdams, Sifakis and Teran 2010)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vitriol.core.kernels import Buffer, Floats, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, WITHIN, rows_beside
from vitriol.numerics.multigrid import Hierarchy, Multigrid, diagonal_of, linked_sum
from vitriol.numerics.regions import label_regions

MAX_ITERATIONS = 80


@dataclass(frozen=True)
class Solution:
    """`values` holds a number for each cell. `residual` is the L2 norm of what is left, over the right side's.

    removed: what was taken from the right side for each whole cell, if any region was sealed.
    """

    values: Buffer
    iterations: int
    residual: float
    removed: Buffer | None = None


def solve(
    system: Multigrid,
    right: Buffer,
    tolerance: float,
    sealed: bool = False,
    volumes: Callable[[], np.ndarray] | None = None,
) -> Solution:
    """Solve from a zero guess to a relative L2 residual of `tolerance`.

    A sealed region has no solution unless its right side sums to zero. They are rare and costly to find, so they
    are looked for only once a solve fails, or if `sealed` expects one, and each then has its mean removed.
    `volumes` then gives each cell's part in that, if they are not all alike.
    """
    tried = 0
    if not sealed:
        first = _conjugate_gradients(system, right, tolerance)
        if first.residual <= tolerance:
            return first
        tried = first.iterations
    parts = np.ones(len(right), np.float32) if volumes is None else volumes()
    means = _sealed_means(system, right, parts)
    second = _conjugate_gradients(system, Buffer(right.read() - means * parts), tolerance)
    return Solution(second.values, tried + second.iterations, second.residual, Buffer(means) if means.any() else None)


def estimate(system: Multigrid, right: Buffer) -> Buffer:
    """Return a rough solution, from one V-cycle. The system's next use overwrites it."""
    _load(system.view, right.constant, system.residual, system.rows, Buffer.empty(system.rows))
    system.cycle()
    return system.correction


def _conjugate_gradients(system: Multigrid, right: Buffer, tolerance: float) -> Solution:
    grid, rows, r, z = system.view, system.rows, system.residual, system.correction
    x, direction, applied = Buffer.zeros(len(right)), Buffer.zeros(len(right)), Buffer.empty(len(right))
    sums = Buffer.empty(rows)

    def total() -> float:
        # Summing by rows, in a fixed order, gives the same bits on any number of threads.
        return float(sums.read().sum(dtype=np.float64))

    _load(grid, right.constant, r, rows, sums)
    start = left = least = total()
    iterations, last_product = 0, math.inf
    while left > tolerance**2 * start and start > 1e-24:
        if iterations == MAX_ITERATIONS or left > 1e3 * least:
            break
        system.cycle()
        _dot(grid, r.constant, z.constant, rows, sums)
        product = total()
        _turn_and_apply(grid, z.constant, product / last_product, direction, applied, rows, sums)
        if not (curvature := total()) > 0 or not product > 0:
            break
        _step(grid, product / curvature, direction.constant, applied.constant, x, r, rows, sums)
        left, last_product, iterations = total(), product, iterations + 1
        least = min(least, left)
    return Solution(x, iterations, math.sqrt(left / start) if start > 1e-24 else 0.0)


def _sealed_means(system: Multigrid, right: Buffer, parts: np.ndarray) -> np.ndarray:
    matrix, values = system.matrix.read().reshape(-1, 4)[: len(right)], right.read()
    unknown = np.flatnonzero(matrix[:, 3] > 0)
    pairs, linked = [], np.zeros(len(right))
    for axis in range(3):
        upper = unknown[matrix[unknown, axis] > 0]
        slot, local = upper // TILE_VALUES, upper % TILE_VALUES
        stride, on_edge = 8 ** (2 - axis), WITHIN[local, axis] == 0
        across = system.tiles.neighbours[slot, 13 - 3 ** (2 - axis)] * TILE_VALUES + local + 7 * stride
        lower = np.where(on_edge, across, upper - stride)
        linked[upper] += matrix[upper, axis]
        linked[lower] += matrix[upper, axis]
        pairs.append([upper, lower])
    region = label_regions(np.concatenate(pairs, axis=1).T, len(right))[unknown]
    vented = np.bincount(region, matrix[unknown, 3] - linked[unknown] > 1e-3) > 0
    mean = np.bincount(region, values[unknown]) / np.maximum(np.bincount(region, parts[unknown]), 1e-9)
    means = np.zeros_like(values)
    means[unknown] = np.where(vented, 0, mean)[region]
    return means


@kernel
def _load(grid: Hierarchy, right: Floats, r: Floats, rows: int, sums: Floats) -> None:
    in_runs_of(512)
    for n in range(rows):
        total = 0.0
        for i in range(grid.rows[n] * 8, grid.rows[n] * 8 + 8):
            r[i] = right[i]
            total += right[i] * right[i]
        sums[n] = total


@kernel
def _dot(grid: Hierarchy, a: Floats, b: Floats, rows: int, sums: Floats) -> None:
    in_runs_of(512)
    for n in range(rows):
        first, total = grid.rows[n] * 8, 0.0
        for k in qd.static(range(8)):
            total += a[first + k] * b[first + k]
        sums[n] = total


@kernel
def _turn_and_apply(
    grid: Hierarchy, z: Floats, keep: float, direction: Floats, applied: Floats, rows: int, sums: Floats
) -> None:
    in_runs_of(512)
    for n in range(rows):
        first = grid.rows[n] * 8
        for k in qd.static(range(8)):
            direction[first + k] = z[first + k] + keep * direction[first + k]
    in_runs_of(256)
    for n in range(rows):
        first, total = grid.rows[n] * 8, 0.0
        beside = rows_beside(grid.neighbours, grid.rows[n])
        for k in range(8):
            result = 0.0
            if diagonal_of(grid, first + k) > 0:
                result = diagonal_of(grid, first + k) * direction[first + k] - linked_sum(
                    grid, direction, first, beside, k
                )
            applied[first + k] = result
            total += result * direction[first + k]
        sums[n] = total


@kernel
def _step(
    grid: Hierarchy, size: float, direction: Floats, applied: Floats, x: Floats, r: Floats, rows: int, sums: Floats
) -> None:
    in_runs_of(512)
    for n in range(rows):
        first, total = grid.rows[n] * 8, 0.0
        for k in qd.static(range(8)):
            x[first + k] = x[first + k] + size * direction[first + k]
            left = r[first + k] - size * applied[first + k]
            r[first + k] = left
            total += left * left
        sums[n] = total
