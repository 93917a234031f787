"""The V-cycle that preconditions the viscosity solve.

Every level is smoothed by Jacobi steps whose weights make a Chebyshev polynomial of the fourth kind (Lottes 2023),
which needs no estimate of the spectrum and no order among threads. The coarse levels' work is a list of orders, so
that one launch can run all the small ones.
"""

import itertools
import math
from enum import IntEnum

import numpy as np

from vitriol.core.device import current_device
from vitriol.core.kernels import Buffer, Floats, Ints, Static, Vec, func, in_runs_of, kernel, qd
from vitriol.core.maths import cube_corner, triple
from vitriol.numerics.stress import Stress
from vitriol.numerics.stress_levels import Levels, Nodes, member_at, shares_of, step_to

FINE_STEPS, COARSE_STEPS = 3, 3


class _Do(IntEnum):
    """What an order does to each node. It is five numbers: this, its first and last node, a `_Kept` and a weight."""

    START = 0
    RELAX = 1
    RESIDUAL = 2
    RESTRICT = 3
    PROLONG = 4
    INVERT = 5
    FINISH_INVERTING = 6


class _Kept(IntEnum):
    """Where things lie among a node's numbers. Jacobi steps go back and forth between the first two."""

    EVEN = 0
    ODD = 3  # A level's answer always ends here.
    RIGHT = 6
    INVERSE = 9
    STRIDE = 12


def _chebyshev(steps: int) -> list[float]:
    return [2 / (1 - math.cos(math.pi * n / (steps + 0.5))) for n in range(steps, 0, -1)]


class Cycle:
    """An approximate inverse of a `Stress`, symmetric and positive as conjugate gradients need."""

    def __init__(self, stress: Stress) -> None:
        self._stress, self._levels = stress, Levels(stress)
        self._root = Buffer(self._levels.root_of_last_inverse().ravel())
        self._kept, self._left = Buffer.zeros(self._levels.view.count * _Kept.STRIDE), Buffer.zeros(len(stress.right))
        _bound_rows(self._levels.view, self._kept)
        orders = _orders(self._levels.starts)
        self._orders = Buffer(np.array([order[:4] for order in orders], np.int32).ravel())
        self._weights = Buffer(np.array([order[4] for order in orders], np.float32))
        # A launch costs more than a small level does, so one thread takes each run of those.
        small, shares = (0, 16384) if current_device().is_gpu else (1500, 4 * current_device().threads)
        self._runs: list[tuple[int, int, int]] = []
        first = 0
        for is_small, run in itertools.groupby(orders, lambda order: order[2] - order[1] <= small):
            count = len(list(run))
            self._runs += [(first, count, 1)] if is_small else [(first + n, 1, shares) for n in range(count)]
            first += count

    def __call__(self, right: Buffer, x: Buffer) -> None:
        """Set `x` to the approximate solution for `right`."""
        stress, nodes, weights = self._stress, self._levels.view, _chebyshev(FINE_STEPS)
        stress.start(x, right, weights[0])
        for weight in weights[1:]:
            stress.relax(x, right, weight)
        _from_cells(nodes, self._levels.starts[1], stress.residual(x, right, self._left).constant, self._kept)
        for run in self._runs:
            _obey(nodes, self._orders.constant, self._weights.constant, *run, self._root.constant, self._kept)
        _to_cells(nodes, stress.cells.count, stress.unknown.constant, self._kept.constant, x)
        for weight in weights:
            stress.relax(x, right, weight)


def _orders(starts: list[int]) -> list[tuple[float, ...]]:
    """Return the orders that solve the first of some levels, whose right side is given."""
    level = starts[0], starts[1]
    if len(starts) == 2:
        return [(_Do.INVERT, *level, _Kept.RIGHT, 0), (_Do.FINISH_INVERTING, *level, _Kept.EVEN, 0)]
    first, *rest = _chebyshev(COARSE_STEPS)
    steps = [(_Do.RELAX, *level, 3 * (n % 2), weight) for n, weight in enumerate([*rest, first, *rest])]
    smoothed = steps[len(rest)][3]
    return [
        (_Do.START, *level, _Kept.ODD, first),
        *steps[: len(rest)],
        (_Do.RESIDUAL, *level, smoothed, 0),
        (_Do.RESTRICT, starts[1], starts[2], 3 - smoothed, 0),
        *_orders(starts[1:]),
        (_Do.PROLONG, *level, smoothed, 0),
        *steps[len(rest) :],
    ]


@func
def _restricted(nodes: Nodes, node: int, values: Static, stride: Static, start: int, stagger: float) -> Vec:
    total = qd.Vector.zero(qd.f32, 3)
    side = qd.select(stagger > 0, 4, 3)  # A finer node two steps away has no share, but a cell has.
    for i in range(2 - side, 2):
        for j in range(2 - side, 2):
            for k in range(2 - side, 2):
                offset = qd.Vector([i, j, k])
                member = member_at(nodes, node, offset)
                total += shares_of(offset, stagger) * triple(values, member * stride + start)
    return total


@func
def _prolonged(nodes: Nodes, home: int, kept: Static, stagger: float) -> Vec:
    total = qd.Vector.zero(qd.f32, 3)
    for place in range(8):
        parent = nodes.neighbours[(home >> 3) * 27 + step_to(cube_corner(place))]
        total += shares_of(cube_corner(home & 7) - 2 * cube_corner(place), stagger) * triple(
            kept, parent * 12 + _Kept.ODD
        )
    return total


@kernel
def _bound_rows(nodes: Nodes, kept: Floats) -> None:
    in_runs_of(256)
    for node in range(1, nodes.count):
        total = qd.Vector.zero(qd.f32, 3)
        for n in range(27):
            for a in qd.static(range(3)):
                total[a] += qd.abs(triple(nodes.matrix, node * 243 + n * 9 + a * 3)).sum()
        for a in qd.static(range(3)):
            kept[node * _Kept.STRIDE + _Kept.INVERSE + a] = qd.select(
                total[a] > 1e-20, 1 / qd.max(total[a], 1e-20), 0.0
            )


@kernel
def _from_cells(nodes: Nodes, end: int, left: Floats, kept: Floats) -> None:
    in_runs_of(128)
    for node in range(1, end):
        total = _restricted(nodes, node, left, 3, 0, 0.5)
        for a in qd.static(range(3)):
            kept[node * _Kept.STRIDE + _Kept.RIGHT + a] = total[a]


@kernel
def _to_cells(nodes: Nodes, count: int, unknown: Floats, kept: Floats, x: Floats) -> None:
    in_runs_of(1024)
    for i in range(1, count):
        total = triple(x, i * 3) + triple(unknown, i * 3) * _prolonged(nodes, nodes.homes[nodes.count + i], kept, 0.5)
        for a in qd.static(range(3)):
            x[i * 3 + a] = total[a]


@func
def _left_at(nodes: Nodes, node: int, kept: Static, source: int) -> Vec:
    products, n = qd.Vector.zero(qd.f32, 9), 0
    while n < 27:
        other = nodes.neighbours[node * 27 + n]
        value = triple(kept, other * _Kept.STRIDE + source)
        for k in qd.static(range(9)):
            products[k] += nodes.matrix[node * 243 + n * 9 + k] * value[k % 3]
        n += qd.select(other < 0, 2, 1)  # Always 1. Were that plain, the loop would be unrolled and slow to load.
    sums = qd.Vector([products[3 * a] + products[3 * a + 1] + products[3 * a + 2] for a in qd.static(range(3))])
    return triple(kept, node * _Kept.STRIDE + _Kept.RIGHT) - sums


@func
def _obey_at(
    nodes: Nodes, node: int, do: int, start: int, end: int, source: int, weight: float, root: Static, kept: Static
) -> None:
    own, found, target = node * _Kept.STRIDE, qd.Vector.zero(qd.f32, 3), 3 - source
    if do == _Do.START:
        found = weight * triple(kept, own + _Kept.INVERSE) * triple(kept, own + _Kept.RIGHT)
    elif do <= _Do.RESIDUAL:
        found = _left_at(nodes, node, kept, source)
        if do == _Do.RELAX:
            found = triple(kept, own + source) + weight * triple(kept, own + _Kept.INVERSE) * found
    elif do == _Do.RESTRICT:
        found, target = _restricted(nodes, node, kept, 12, source, 0.0), _Kept.RIGHT
    elif do == _Do.PROLONG:
        found, target = triple(kept, own + source) + _prolonged(nodes, nodes.homes[node], kept, 0.0), source
    else:
        size = 3 * (end - start)
        down, across = qd.select(do == _Do.INVERT, size, 1), qd.select(do == _Do.INVERT, 1, size)
        target = qd.select(do == _Do.INVERT, _Kept.EVEN, _Kept.ODD)
        for n in range(size):
            value = kept[(start + n // 3) * _Kept.STRIDE + source + n % 3]
            for a in qd.static(range(3)):
                found[a] += root[(3 * (node - start) + a) * down + n * across] * value
    for a in qd.static(range(3)):
        kept[own + target + a] = found[a]


@kernel
def _obey(
    nodes: Nodes, orders: Ints, weights: Floats, first: int, count: int, shares: int, root: Floats, kept: Floats
) -> None:
    """Run some orders, with each one's nodes cut into `shares` for the threads. Several need a single share."""
    in_runs_of(1)
    for share in range(shares):
        for n in range(first, first + count):
            start, end = orders[4 * n + 1], orders[4 * n + 2]
            size = (end - start + shares - 1) // shares
            for node in range(start + share * size, qd.min(start + share * size + size, end)):
                _obey_at(nodes, node, orders[4 * n], start, end, orders[4 * n + 3], weights[n], root, kept)
