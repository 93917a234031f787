"""The V-cycle that preconditions the viscosity solve.

Every level is smoothed by Jacobi steps whose weights make a Chebyshev polynomial of the fourth kind (Lottes 2023),
which needs no estimate of the spectrum and no order among threads. The coarse levels' work is a list of instructions,
so that one launch can run all the small ones.
"""

import itertools
import math
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import Buffer, Floats, Fours, Ints, Rows, Static, func, in_runs_of, qd, simd_kernel
from vitriol.core.maths import triple
from vitriol.numerics.simd.lanes import unsigned
from vitriol.numerics.simd.rows import broadcast, load_row, store_row
from vitriol.numerics.viscosity.levels import CoarseLevels, block_of, prolongation_table, step_of
from vitriol.numerics.viscosity.nodes import LevelLayout
from vitriol.numerics.viscosity.stress import Stress

FINE_STEPS, COARSE_STEPS = 3, 3


class _CycleOp(IntEnum):
    """An instruction's operation. It is followed by its first and last node, a `_NodeColumn` and a weight."""

    START = 0
    RELAX = 1
    RESIDUAL = 2
    RESTRICT = 3
    PROLONG = 4
    INVERT = 5
    FINISH_INVERTING = 6


class _NodeColumn(IntEnum):
    """The offsets of a node's vectors. Jacobi steps alternate between the first two."""

    EVEN = 0
    ODD = 4  # A level's answer always ends here.
    RHS = 8
    INVERSE = 12
    STRIDE = 16


def _chebyshev(steps: int) -> list[float]:
    return [2 / (1 - math.cos(math.pi * n / (steps + 0.5))) for n in range(steps, 0, -1)]


class VCycle:
    """An approximate inverse of a `Stress`, symmetric and positive as conjugate gradients need."""

    def __init__(self, stress: Stress) -> None:
        self._stress, self._levels = stress, CoarseLevels(stress)
        self._factor = self._levels.coarsest_inverse_factor()
        self._state = Buffer.zeros(self._levels.view.count * _NodeColumn.STRIDE)
        self._residual = Buffer.zeros(len(stress.rhs))
        _invert_row_sums(self._levels.view, self._levels.matrix.constant, self._state)
        self._table = Buffer(prolongation_table())
        program = _program(self._levels.starts)
        self._program = Buffer(np.array([op[:4] for op in program], np.int32).ravel())
        self._weights = Buffer(np.array([op[4] for op in program], np.float32))
        # A launch costs more than a small level does, so one thread takes each run of those.
        small, chunks = (0, 16384) if current_device().is_gpu else (1500, 4 * current_device().threads)
        self._runs: list[tuple[int, int, int]] = []
        first = 0
        for is_small, run in itertools.groupby(program, lambda op: op[2] - op[1] <= small):
            count = len(list(run))
            self._runs += [(first, count, 1)] if is_small else [(first + n, 1, chunks) for n in range(count)]
            first += count

    def __call__(self, rhs: Buffer, x: Buffer) -> None:
        """Set `x` to the approximate solution for `rhs`."""
        stress, nodes, weights = self._stress, self._levels.view, _chebyshev(FINE_STEPS)
        stress.start(x, rhs, weights[0])
        for weight in weights[1:]:
            stress.relax(x, rhs, weight)
        table, program = self._table.constant, (self._program.constant, self._weights.constant)
        stress.residual(x, rhs, self._residual)
        _restrict_cells(nodes, table, self._levels.starts[1], self._residual.constant, self._state)
        for run in self._runs:
            _execute(nodes, self._levels.matrix.constant, table, *program, *run, self._factor.constant, self._state)
        _prolong_to_cells(nodes, table, stress.cells.count, stress.unknown.constant, self._state.constant, x)
        for weight in weights:
            stress.relax(x, rhs, weight)


def _program(starts: list[int]) -> list[tuple[float, ...]]:
    """Return the instructions that solve the first of some levels, whose right-hand side is given."""
    level = starts[0], starts[1]
    if len(starts) == 2:
        return [(_CycleOp.INVERT, *level, _NodeColumn.RHS, 0), (_CycleOp.FINISH_INVERTING, *level, _NodeColumn.EVEN, 0)]
    first, *rest = _chebyshev(COARSE_STEPS)
    steps = [
        (_CycleOp.RELAX, *level, _NodeColumn.ODD * (n % 2), weight) for n, weight in enumerate([*rest, first, *rest])
    ]
    smoothed = steps[len(rest)][3]
    return [
        (_CycleOp.START, *level, _NodeColumn.ODD, first),
        *steps[: len(rest)],
        (_CycleOp.RESIDUAL, *level, smoothed, 0),
        (_CycleOp.RESTRICT, starts[1], starts[2], _NodeColumn.ODD - smoothed, 0),
        *_program(starts[1:]),
        (_CycleOp.PROLONG, *level, smoothed, 0),
        *steps[len(rest) :],
    ]


@func
def _restricted(nodes: LevelLayout, table: Static, node: int, values: Static, source: int, of_cells: Static) -> Any:
    total = qd.Vector.zero(qd.f32, 4)
    for place in range(8):
        element = nodes.neighbours[node * 27 + 13 - step_of(place)]
        for part in range(qd.select(element > 0, 8, 0)):
            member, value = nodes.members[element * 8 + part], qd.Vector.zero(qd.f32, 4)
            if qd.static(of_cells):
                first = unsigned(member * 3)
                value = qd.Vector([values[first], values[first + 1], values[first + 2], 0.0])
            else:
                value = load_row(values, member * _NodeColumn.STRIDE + source, 4)
            total += load_row(table, qd.static(0 if of_cells else 256) + (place * 8 + part) * 4, 4) * value
    return total


@func
def _prolonged(nodes: LevelLayout, table: Static, slot: int, state: Static, to_cell: Static) -> Any:
    total, first = qd.Vector.zero(qd.f32, 4), qd.static(0 if to_cell else 256) + (slot & 7) * 4
    for place in range(8):
        parent = nodes.neighbours[(slot >> 3) * 27 + 13 + step_of(place)]
        odd = parent * _NodeColumn.STRIDE + _NodeColumn.ODD
        total += load_row(table, first + place * 32, 4) * load_row(state, odd, 4)
    return total


@func
def _row_sums(eight: Static, last: float) -> Any:
    return qd.Vector([eight[0] + eight[1] + eight[2], eight[3] + eight[4] + eight[5], eight[6] + eight[7] + last, 0.0])


@simd_kernel
def _invert_row_sums(nodes: LevelLayout, matrix: Rows, state: Fours) -> None:
    in_runs_of(256)
    for node in range(1, nodes.count):
        sizes, last_sizes = broadcast(0.0), 0.0
        for step in range(27):
            eight, last = block_of(matrix, node, step)
            sizes, last_sizes = sizes + qd.max(eight, -1.0 * eight), last_sizes + qd.abs(last)
        total = _row_sums(sizes, last_sizes)
        inverse = qd.select(total > 1e-20, 1 / qd.max(total, 1e-20), 0.0)
        store_row(state, node * _NodeColumn.STRIDE + _NodeColumn.INVERSE, inverse, 4)


@simd_kernel
def _restrict_cells(nodes: LevelLayout, table: Fours, end: int, residual: Floats, state: Fours) -> None:
    in_runs_of(256)
    for node in range(1, end):
        restricted = _restricted(nodes, table, node, residual, 0, True)
        store_row(state, node * _NodeColumn.STRIDE + _NodeColumn.RHS, restricted, 4)


@simd_kernel
def _prolong_to_cells(nodes: LevelLayout, table: Fours, count: int, unknown: Floats, state: Fours, x: Floats) -> None:
    in_runs_of(2048)
    for i in range(1, count):
        slot = nodes.parents[nodes.count + i]
        if slot > 0:
            change = _prolonged(nodes, table, slot, state, True)
            total = triple(x, i * 3) + triple(unknown, i * 3) * qd.Vector([change[0], change[1], change[2]])
            for a in qd.static(range(3)):
                x[i * 3 + a] = total[a]


@func
def _product(nodes: LevelLayout, matrix: Static, node: int, step: int, state: Static, source: int) -> Any:
    other = nodes.neighbours[unsigned(node * 27) + step] & 0x7FFFFF
    value, block = load_row(state, other * _NodeColumn.STRIDE + (source & 4), 4), block_of(matrix, node, step)
    return block[0] * qd.Vector([value[k % 3] for k in qd.static(range(8))]), block[1] * value[2]


@func
def _residual_at(nodes: LevelLayout, matrix: Static, node: int, state: Static, source: int) -> Any:
    products, last_products = broadcast(0.0), 0.0
    for sheet in range(3):
        for line in qd.static(range(3)):
            # Sums of three, so that each add need not wait for the last.
            terms = [
                _product(nodes, matrix, node, sheet * 9 + line * 3 + k, state, source) for k in qd.static(range(3))
            ]
            products += terms[0][0] + terms[1][0] + terms[2][0]
            last_products += terms[0][1] + terms[1][1] + terms[2][1]
    return load_row(state, node * _NodeColumn.STRIDE + _NodeColumn.RHS, 4) - _row_sums(products, last_products)


@func
def _execute_at(
    nodes: LevelLayout, matrix: Static, table: Static, node: int, op: int, start: int, end: int, source: int,
    weight: float, factor: Static, state: Static,
) -> None:  # fmt: skip
    own, found, target = node * _NodeColumn.STRIDE, qd.Vector.zero(qd.f32, 4), _NodeColumn.ODD - source
    if op == _CycleOp.START:
        found = weight * load_row(state, own + _NodeColumn.INVERSE, 4) * load_row(state, own + _NodeColumn.RHS, 4)
    elif op <= _CycleOp.RESIDUAL:
        found = _residual_at(nodes, matrix, node, state, source)
        if op == _CycleOp.RELAX:
            found = load_row(state, own + source, 4) + weight * load_row(state, own + _NodeColumn.INVERSE, 4) * found
    elif op == _CycleOp.RESTRICT:
        found, target = _restricted(nodes, table, node, state, source, False), _NodeColumn.RHS
    elif op == _CycleOp.PROLONG:
        found = load_row(state, own + source, 4) + _prolonged(nodes, table, nodes.parents[node], state, False)
        target = source
    else:
        size = 3 * (end - start)
        down, across = qd.select(op == _CycleOp.INVERT, size, 1), qd.select(op == _CycleOp.INVERT, 1, size)
        target = qd.select(op == _CycleOp.INVERT, _NodeColumn.EVEN, _NodeColumn.ODD)
        for other in range(end - start):
            value = load_row(state, (start + other) * _NodeColumn.STRIDE + source, 4)
            for a in qd.static(range(3)):
                first = 3 * (node - start) * down + (3 * other + a) * across
                found += value[a] * qd.Vector([factor[first], factor[first + down], factor[first + 2 * down], 0.0])
    store_row(state, own + target, found, 4)


@simd_kernel
def _execute(
    nodes: LevelLayout, matrix: Rows, table: Fours, program: Ints, weights: Floats, first: int, count: int, chunks: int,
    factor: Floats, state: Fours,
) -> None:  # fmt: skip
    """Run some instructions, each with its nodes split into `chunks` for the threads. Several need a single chunk."""
    in_runs_of(1)
    for chunk in range(chunks):
        for n in range(first, first + count):
            op, start, end, source = program[4 * n], program[4 * n + 1], program[4 * n + 2], program[4 * n + 3]
            size = (end - start + chunks - 1) // chunks
            for node in range(start + chunk * size, qd.min(start + chunk * size + size, end)):
                _execute_at(nodes, matrix, table, node, op, start, end, source, weights[n], factor, state)
