"""Conjugate gradients with a multigrid preconditioner (McAdams, Sifakis and Teran 2010)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Rows, Static, func, in_order, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TILE_VALUES, WITHIN, beside_in, sheets_beside
from vitriol.numerics.coupling import BodyCoupling
from vitriol.numerics.multigrid import Multigrid, prefetch_ahead
from vitriol.numerics.poisson_matrix import MultigridLayout, linked_sum, links_of, sheet_at
from vitriol.numerics.regions import label_regions
from vitriol.numerics.simd.rows import broadcast, load_row, store_row

MAX_ITERATIONS = 80


class _DotProduct(IntEnum):
    RESIDUAL = 0  # The residual's squared norm.
    PRODUCT = 1  # The residual times the preconditioned one.
    LAST_PRODUCT = 2
    CURVATURE = 3
    FIRST_RESIDUAL = 4
    COUNT = 5


@dataclass(frozen=True)
class Solution:
    """`values` holds a number for each cell. `residual` is the L2 norm of the residual, over the right-hand side's.

    removed: the mean that was subtracted from each cell's right-hand side, if any region was sealed.
    """

    values: Buffer
    iterations: int
    residual: float
    removed: Buffer | None = None


def solve(
    system: Multigrid, rhs: Buffer, tolerance: float, sealed: bool = False,
    volumes: Callable[[], np.ndarray] | None = None, bodies: BodyCoupling | None = None,
) -> Solution:  # fmt: skip
    """Solve from a zero guess to a relative L2 residual of `tolerance`.

    A sealed (all-Neumann) region has no solution unless its right-hand side sums to zero. They are rare and costly to
    find, so they are looked for only once a solve fails, or if `sealed` expects one. Each then has its mean removed,
    weighted by `volumes` if that is given. The V-cycle knows nothing of any `bodies`.
    """
    if tolerance >= 1:
        return Solution(Buffer.zeros(len(rhs)), 0, 1.0)
    tried = 0
    if not sealed:
        first = _conjugate_gradients(system, rhs, tolerance, bodies)
        if first.residual <= tolerance:
            return first
        tried = first.iterations
    parts = np.ones(len(rhs), np.float32) if volumes is None else volumes()
    means = _sealed_means(system, rhs, parts)
    second = _conjugate_gradients(system, Buffer(rhs.read() - means * parts), tolerance, bodies)
    return Solution(second.values, tried + second.iterations, second.residual, Buffer(means) if means.any() else None)


def estimate(system: Multigrid, rhs: Buffer) -> Buffer:
    """Return a rough solution, from one V-cycle. The system's next use overwrites it."""
    _load(system.view, rhs.constant, system.residual, *_reduction(system))
    system.cycle()
    return system.correction


def _reduction(system: Multigrid) -> tuple[int, Buffer, Buffer]:
    """Return the number of sheets, a buffer for each one's partial sum, and one for the `_DotProduct`s.

    Adding the parts in a fixed order gives the same bits on any number of threads.
    """
    return system.sheets, Buffer.empty(system.sheets), Buffer.zeros(int(_DotProduct.COUNT))


def _conjugate_gradients(system: Multigrid, rhs: Buffer, tolerance: float, bodies: BodyCoupling | None) -> Solution:
    grid, r, z, reduction = system.view, system.residual, system.correction, _reduction(system)
    x, direction, applied = Buffer.zeros(len(rhs)), Buffer.zeros(len(rhs)), Buffer.empty(len(rhs))
    sums = reduction[-1]
    _load(grid, rhs.constant, r, *reduction)
    start = error = least = math.inf  # The first is read with the first iteration's sums, which saves a GPU a wait.
    # A light body's motions are far stiffer than the V-cycle expects, and the residual may leap while they are found.
    iterations, (most, leap) = 0, (MAX_ITERATIONS, 1e3) if bodies is None else (5 * MAX_ITERATIONS, 1e7)
    while not iterations or error > tolerance**2 * start:
        if iterations == most or error > leap * least:
            break
        system.cycle()
        state = grid, system.matrix.constant, z.constant, direction, applied, x, r, *reduction
        _iterate(*state, True, bodies is None)
        if bodies is not None:
            bodies.add_product(direction, 1.0, system.matrix, applied, sums, int(_DotProduct.CURVATURE))
            _iterate(*state, False, True)
        found = sums.read()
        if not iterations:
            start = error = least = float(found[_DotProduct.FIRST_RESIDUAL])
        if start <= 1e-24:
            return Solution(Buffer.zeros(len(rhs)), 0, 0.0)
        if not (found[_DotProduct.CURVATURE] > 0 and found[_DotProduct.PRODUCT] > 0):
            break
        error, iterations = float(found[_DotProduct.RESIDUAL]), iterations + 1
        least = min(least, error)
    return Solution(x, iterations, math.sqrt(error / start))


def _sealed_means(system: Multigrid, rhs: Buffer, parts: np.ndarray) -> np.ndarray:
    matrix, values = system.finest, rhs.read()
    unknown = np.flatnonzero(matrix[:, 3] > 0)
    pairs, linked = [], np.zeros(len(rhs))
    for axis in range(3):
        upper = unknown[matrix[unknown, axis] > 0]
        slot, local = upper // TILE_VALUES, upper % TILE_VALUES
        stride, on_edge = 8 ** (2 - axis), WITHIN[local, axis] == 0
        across = system.tiles.neighbours[slot, 13 - 3 ** (2 - axis)] * TILE_VALUES + local + 7 * stride
        lower = np.where(on_edge, across, upper - stride)
        linked[upper] += matrix[upper, axis]
        linked[lower] += matrix[upper, axis]
        pairs.append([upper, lower])
    region = label_regions(np.concatenate(pairs, axis=1).T, len(rhs))[unknown]
    is_open = np.bincount(region, matrix[unknown, 3] - linked[unknown] > 1e-3) > 0
    mean = np.bincount(region, values[unknown]) / np.maximum(np.bincount(region, parts[unknown]), 1e-9)
    means = np.zeros_like(values)
    means[unknown] = np.where(is_open, 0, mean)[region]
    return means


@func
def _reduce(parts: Static, count: int, sums: Static, which: Static) -> None:
    sums[which] = 0
    in_order()
    for part in range(count):
        qd.atomic_add(sums[which], parts[part])


@simd_kernel
def _load(grid: MultigridLayout, rhs: Rows, r: Rows, sheets: int, parts: Floats, sums: Floats) -> None:
    in_runs_of(256)
    for n in range(sheets):
        first, total = sheet_at(grid, n)[0], broadcast(0.0)
        for row in range(first, first + 8):
            own = load_row(rhs, row * 8)
            store_row(r, row * 8, own)
            total += own * own
        parts[n] = total.sum()
    _reduce(parts, sheets, sums, _DotProduct.FIRST_RESIDUAL)


@simd_kernel
def _iterate(
    grid: MultigridLayout, matrix: Rows, z: Rows, direction: Rows, applied: Rows, x: Rows, r: Rows, sheets: int,
    parts: Floats, sums: Floats, searches: Static, moves: Static,
) -> None:  # fmt: skip
    """Take one step, given the preconditioned residual `z`: find a direction and its product, and then move along it.

    Its sums stay on the device.
    """
    if qd.static(searches):
        in_runs_of(256)
        for n in range(sheets):
            first, total = sheet_at(grid, n)[0], broadcast(0.0)
            for row in range(first, first + 8):
                total += load_row(r, row * 8) * load_row(z, row * 8)
            parts[n] = total.sum()
        sums[_DotProduct.LAST_PRODUCT] = sums[_DotProduct.PRODUCT]
        _reduce(parts, sheets, sums, _DotProduct.PRODUCT)

        in_runs_of(256)
        for n in range(sheets):
            first, last = sheet_at(grid, n)[0], sums[_DotProduct.LAST_PRODUCT]
            beta = qd.select(last > 0, sums[_DotProduct.PRODUCT] / qd.max(last, 1e-37), 0.0)
            for row in range(first, first + 8):
                store_row(direction, row * 8, load_row(z, row * 8) + beta * load_row(direction, row * 8))
        in_runs_of(128)
        for n in range(sheets):
            prefetch_ahead(grid, matrix, direction, applied, n, 0, sheets)
            first, busy = sheet_at(grid, n)
            beside, total = sheets_beside(grid.neighbours, first), broadcast(0.0)
            for y in range(8):
                row, result = first + y, broadcast(0.0)
                if busy >> y & 1:
                    own, diagonal = load_row(direction, row * 8), links_of(matrix, row * 8, 3)
                    result = diagonal * own - linked_sum(matrix, direction, row, beside_in(beside, first, y))
                    result = qd.select(diagonal > 0, result, 0.0)
                    total += result * own
                store_row(applied, row * 8, result)
            parts[n] = total.sum()
        _reduce(parts, sheets, sums, _DotProduct.CURVATURE)

    if qd.static(moves):
        in_runs_of(256)
        for n in range(sheets):
            first, total, alpha = sheet_at(grid, n)[0], broadcast(0.0), 0.0
            if sums[_DotProduct.CURVATURE] > 0 and sums[_DotProduct.PRODUCT] > 0:
                alpha = sums[_DotProduct.PRODUCT] / sums[_DotProduct.CURVATURE]
            for row in range(first, first + 8):
                error = load_row(r, row * 8) - alpha * load_row(applied, row * 8)
                store_row(x, row * 8, load_row(x, row * 8) + alpha * load_row(direction, row * 8))
                store_row(r, row * 8, error)
                total += error * error
            parts[n] = total.sum()
        _reduce(parts, sheets, sums, _DotProduct.RESIDUAL)
