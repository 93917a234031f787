"""The coarse matrices of the viscosity multigrid.

They are trilinear finite elements, which hold every rigid motion exactly, and so can correct the bending of a thread
or the toppling of a statue. Sums of cells, which suit pressure, cannot. The first level integrates the fine cells'
stiffness, and each further one is the Galerkin product of the one before. All levels share one numbering of nodes,
in which node 0 stands for any that is missing.
"""

import functools
import itertools
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core import limits
from vitriol.core.compute.kernels import Buffer, Floats, Rows, Static, Vec, func, in_runs_of, qd, simd_kernel
from vitriol.core.maths import triple
from vitriol.core.selection import Selection
from vitriol.numerics.simd.rows import broadcast, load_row, set_value, store_row, value_at
from vitriol.numerics.viscosity.nodes import LevelLayout, Nodes
from vitriol.numerics.viscosity.stress import SlipColumn, Stress, StressView, WeightColumn, neighbour, weight_of

_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)), np.int32)


class StencilBlock(IntEnum):
    """A node has a 3×3 block for each of its 27 neighbours: a row of eight numbers for each, and then their ninths."""

    LAST = 216
    STRIDE = 248


class CoarseLevels:
    """The levels above a `Stress`. Level n has the nodes from `starts[n]` up to `starts[n + 1]`."""

    def __init__(self, stress: Stress) -> None:
        cells, nodes = stress.cells, Nodes(stress.cells)
        self.starts, count = nodes.starts, nodes.starts[-1]
        limits.VISCOUS_NODES.check("The viscous liquid", count, "Use larger cells.", 4 * StencilBlock.STRIDE)
        arrays = nodes.linked()
        self._neighbours, self.matrix = arrays[0], Buffer.zeros(count * StencilBlock.STRIDE)
        self.view = LevelLayout(*(array.constant for array in arrays), count)  # type: ignore[call-arg]

        tables = (Buffer(each).constant for each in (prolongation_table(), _element_table()))
        factors = Buffer.zeros(cells.count * 8)
        _integrate(stress.view, self.view, self.starts[1], stress.diagonal.constant, *tables, factors, self.matrix)
        for start, end in itertools.pairwise(self.starts[1:]):
            _galerkin_product(self.view, start, end, self.matrix)

    def coarsest_inverse_factor(self) -> Buffer:
        """Return the square matrix R, flat, for which RᵀR is the coarsest level's inverse."""
        start, count = self.starts[-2], self.starts[-1] - self.starts[-2]
        eights, ninths = np.hsplit(_last_rows(self.matrix, count, StencilBlock.STRIDE), [StencilBlock.LAST])
        blocks = np.concatenate([eights.reshape(count, 27, 8), ninths[:, :27, None]], 2)
        neighbours = _last_rows(self._neighbours, count, 27)
        row, step = np.nonzero(neighbours)
        by_node = np.zeros((count, count, 3, 3))
        by_node[row, neighbours[row, step] - start] = blocks[row, step].reshape(-1, 3, 3)
        dense = by_node.transpose(0, 2, 1, 3).reshape(3 * count, -1)
        scale = np.where(dense.diagonal() > 1e-20, dense.diagonal(), np.inf) ** -0.5
        values, vectors = np.linalg.eigh(dense * scale * scale[:, None])
        # What is smaller than this is float32's rounding, and may have either sign.
        return Buffer.of(vectors.T * scale / np.sqrt(np.maximum(np.abs(values), 1e-6))[:, None])


def _last_rows(values: Buffer, count: int, width: int) -> np.ndarray:
    last = Selection.at(np.arange(len(values) - count * width, len(values)), len(values))
    return last.read(values).reshape(count, width)


def _shape_functions(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights of an element's eight nodes at some points in it, and their gradients for each fine cell."""
    shares = np.where(_CORNERS == 1, points[..., None, :], 1 - points[..., None, :])
    return shares.prod(-1), np.roll(shares, 1, -1) * np.roll(shares, 2, -1) * (_CORNERS - 0.5)


@functools.cache
def prolongation_table() -> np.ndarray:
    """Return each node's weights on the three unknowns of each member of an element, four numbers apart.

    Cells come first, whose unknowns lie on their lower faces, and then finer nodes.
    """
    table = np.zeros((2, 8, 8, 4), np.float32)
    table[0, ..., :3] = _shape_functions((_CORNERS[:, None] + 0.5 - 0.5 * np.eye(3)) / 2)[0].transpose(2, 0, 1)
    table[1, ..., :3] = _shape_functions(_CORNERS / 2)[0].T[..., None]
    return Buffer.of(table).read()


@functools.cache
def _element_table() -> np.ndarray:
    """Return 16 numbers for each node of an element, each other node and each eighth of the element.

    They are the stiffness block for a unit viscosity there, the mass term of each of its three faces, the other
    node's gradient, and 1.
    """
    slopes = _shape_functions((_CORNERS[:, None] + 0.5 + (_CORNERS - 0.5) / 3**0.5) / 2)[1]  # At Gauss's points.
    crossed = np.einsum("sqib,sqja->ijsab", slopes, slopes) / 8
    on_faces = prolongation_table().reshape(2, 8, 8, 4)[0, ..., :3]
    table = np.ones((8, 8, 8, 16), np.float32)
    table[..., :9] = (crossed + np.einsum("ijsaa->ijs", crossed)[..., None, None] * np.eye(3)).reshape(8, 8, 8, 9)
    table[..., 9:12] = on_faces[:, None] * on_faces
    table[..., 12:15] = _shape_functions((_CORNERS + 0.5) / 2)[1].swapaxes(0, 1)
    return Buffer.of(table).read()


@func
def step_of(place: int) -> int:
    """Return the offset, among a node's 27 neighbours, from an element's lowest corner to one of its corners."""
    return (place >> 2) * 9 + (place >> 1 & 1) * 3 + (place & 1)


@func
def block_of(matrix: Static, node: int, step: int) -> Any:
    """Return the first eight numbers of one of a node's blocks, and its last."""
    first = _first_of(node)
    return load_row(matrix, first + (step & 31) * 8), value_at(matrix, first + StencilBlock.LAST + (step & 31))


@func
def _first_of(node: int) -> int:
    return (node & 0x7FFFFF) * StencilBlock.STRIDE  # The compiler then knows that offsets from it cannot overflow.


@func
def _add_block(matrix: Static, node: int, step: int, eight: Static, last: float) -> None:
    before, last_before = block_of(matrix, node, step)
    store_row(matrix, _first_of(node) + (step & 31) * 8, before + eight)
    set_value(matrix, _first_of(node) + StencilBlock.LAST + (step & 31), last_before + last)


@func
def _add_product(matrix: Static, node: int, step: int, eight: Static, last: float, a: Static, b: Static) -> None:
    """Add a block, and the outer product of two vectors."""
    outer = qd.Vector([a[k // 3] for k in qd.static(range(8))]) * qd.Vector([b[k % 3] for k in qd.static(range(8))])
    _add_block(matrix, node, step, eight + outer, last + a[2] * b[2])


@func
def _slip_term(stress: StressView, shares: Static, table: Static, cell: int, place: int, part: int) -> Vec:
    """Return what the node at a `place` in an element adds to the speed into a free-slip wall of one of its cells."""
    found = qd.Vector.zero(qd.f32, 3)
    for a in qd.static(range(3)):
        first, lower = cell * SlipColumn.STRIDE + 2 * a, shares[(place * 8 + part) * 4 + a]
        slope = value_at(table, (place * 8 + part) * 16 + 12 + a)
        found[a] = stress.slip[first] * lower + stress.slip[first + 1] * (lower + slope)
    return found


@simd_kernel
def _integrate(
    stress: StressView, nodes: LevelLayout, end: int, diagonal: Floats, shares: Floats, table: Rows, factors: Rows,
    matrix: Rows,
) -> None:  # fmt: skip
    in_runs_of(2048)
    for i in range(1, stress.count):
        viscosity, bulk = 0.0, weight_of(stress, i, WeightColumn.BULK)
        for a in qd.static(range(3)):
            b, c = qd.static((a + 1) % 3, (a + 2) % 3)
            beyond = neighbour(stress, i, b, 1)
            edges = qd.Vector([i, beyond, neighbour(stress, i, c, 1), neighbour(stress, beyond, c, 1)])
            viscosity += weight_of(stress, i, WeightColumn.STRETCH + a) / 12
            for n in qd.static(range(4)):
                viscosity += weight_of(stress, edges[n], WeightColumn.SHEAR + a) / 24
        masses = triple(diagonal, i * 3)
        store_row(factors, i * 8, qd.Vector([viscosity, masses[0], masses[1], masses[2], bulk, bulk, bulk, bulk]))

    in_runs_of(32)
    for node in range(1, end):
        for place in range(8):  # The node's place in each of the elements that it is a corner of.
            element, bulk = nodes.neighbours[node * 27 + 13 - step_of(place)], qd.Vector.zero(qd.f32, 3)
            parts = [load_row(factors, nodes.members[element * 8 + part] * 8) for part in qd.static(range(8))]
            for turn in range(qd.select(element > 0, 8, 0)):  # The node itself first, which finds its own divergence.
                other, eight, rest = turn ^ place, broadcast(0.0), broadcast(0.0)
                first = ((place * 8 + other) & 63) * 128
                for part in qd.static(range(8)):
                    eight += parts[part][0] * load_row(table, first + part * 16)
                    rest += parts[part] * load_row(table, first + part * 16 + 8)
                # Only an element's mean divergence counts. Counting all of it would lock the element.
                theirs, step = qd.Vector([rest[4], rest[5], rest[6]]), 13 + step_of(other) - step_of(place)
                if turn == 0:
                    bulk = theirs / qd.max(rest[7], 1e-20)
                eight += qd.Vector([rest[1], 0.0, 0.0, 0.0, rest[2], 0.0, 0.0, 0.0])
                _add_product(matrix, node, step, eight, rest[0] + rest[3], bulk, theirs)
                for part in range(qd.select(stress.has_slip, 8, 0)):
                    cell = nodes.members[element * 8 + part]
                    ours = _slip_term(stress, shares, table, cell, place, part)
                    theirs = _slip_term(stress, shares, table, cell, other, part)
                    _add_product(matrix, node, step, broadcast(0.0), 0.0, ours, theirs)


@func
def _share(child: int, parent: int) -> float:
    """Return a node's weight, along one axis, on a finer node. Both are offsets, each on its own level."""
    return qd.max(1 - 0.5 * qd.abs(child - 2 * parent), 0.0)


@func
def _contracted(matrix: Static, children: Static, line: int, parent: Static) -> Any:
    """Return the part of the blocks on a `line` of three children in a row along z that falls to one parent on it."""
    eight, last = broadcast(0.0), 0.0
    for z, step in qd.static(qd.ndrange((-1, 2), (-1, 2))):
        share = qd.static((1 - abs(z) / 2) * (1 - abs(z + step - 2 * parent) / 2))
        if qd.static(share > 0):
            own, own_last = block_of(matrix, children[z + 1], line * 3 + step + 1)
            eight, last = eight + share * own, last + share * own_last
    return eight, last


@simd_kernel
def _galerkin_product(nodes: LevelLayout, start: int, end: int, matrix: Rows) -> None:
    in_runs_of(8)
    for node in range(start, end):
        for n in range(9):
            x, y = n // 3 - 1, n % 3 - 1
            elements = [nodes.neighbours[node * 27 + 12 + (x >> 1) * 9 + (y >> 1) * 3 + z] for z in qd.static((0, 1))]
            part = (x & 1) * 4 + (y & 1) * 2
            children = [nodes.members[elements[(z + 1) // 2] * 8 + part + (1 - z % 2)] for z in qd.static(range(3))]
            for line in range(qd.select((children[0] | children[1] | children[2]) > 0, 9, 0)):
                u, v = x + line // 3 - 1, y + line % 3 - 1
                along_z = [_contracted(matrix, children, line, parent) for parent in qd.static((-1, 0, 1))]
                for i in range(u >> 1, (u + 3) >> 1):
                    for j in range(v >> 1, (v + 3) >> 1):
                        share = _share(x, 0) * _share(y, 0) * _share(u, i) * _share(v, j)
                        for k in qd.static(range(3)):
                            step = 12 + i * 9 + j * 3 + k
                            _add_block(matrix, node, step, share * along_z[k][0], share * along_z[k][1])
