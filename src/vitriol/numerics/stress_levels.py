"""The coarse matrices of the viscosity multigrid.

They are trilinear finite elements, which hold every rigid motion exactly, and so can correct the bending of a thread
or the toppling of a statue. Sums of cells, which suit pressure, cannot. The first level integrates the fine cells'
stiffness, and each further one is the Galerkin product of the one before. All levels share one numbering of nodes,
in which node 0 stands for any that is missing.
"""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, IVec, Static, Vec, func, in_runs_of, kernel, qd
from vitriol.core.maths import cube_corner, triple
from vitriol.core.tiles import Slot, Tiles
from vitriol.numerics.stress import Slide, Strains, Stress, Weight, next_to, weight_of

MOST_DIRECT_NODES = 40
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)), np.int32)


@dataclass(frozen=True)
class Nodes:
    """Every level, as a kernel argument."""

    matrix: Floats  # A 3×3 block for each of a node's 27 neighbours.
    neighbours: Ints
    members: Ints  # Eight a node: the cells or finer nodes in the element that has it as its lowest corner.
    homes: Ints  # For each node, and then each cell, where it is listed in `members`.
    count: int


class Levels:
    """The levels above a `Stress`. Level n has the nodes from `starts[n]` up to `starts[n + 1]`."""

    def __init__(self, stress: Stress) -> None:
        coords = stress.cells.coords[1:]
        coords = coords - coords.min(0)
        self.starts, neighbours = [1], [np.zeros((1, 27), np.int32)]
        homes: list[np.ndarray] = []
        while not homes or len(coords) > MOST_DIRECT_NODES:
            reached = (coords[:, None] + _CORNERS) >> 1 if homes else Tiles(coords >> 1).coords[:, None] + _CORNERS
            level, base = Tiles(reached), self.starts[-1] - int(Slot.FIRST)
            around = level.neighbours[Slot.FIRST :]
            neighbours.append(np.where(around > 0, around + base, 0))
            homes.append((level.find(coords >> 1) + base) * 8 + (coords & 1) @ np.array([4, 2, 1], np.int32))
            coords = level.coords
            self.starts.append(self.starts[-1] + len(level))
        count = self.starts[-1]
        members = np.zeros(count * 8, np.int32)
        for first, home in zip([1, *self.starts], homes, strict=False):
            members[home] = np.arange(first, first + len(home))
        listed = np.concatenate([[0], *homes[1:], np.zeros(len(coords) + 1), homes[0]]).astype(np.int32)
        self._neighbours, self._matrix = np.concatenate(neighbours, dtype=np.int32), Buffer.zeros(count * 243)
        arrays = Buffer(self._neighbours.ravel()), Buffer(members), Buffer(listed)
        self.view = Nodes(self._matrix.device, *(array.constant for array in arrays), count)  # type: ignore[call-arg]

        firmness = Buffer.zeros(stress.cells.count)
        _integrate(stress.view, self.view, self.starts[1], stress.held.constant, _element_table(), firmness)
        for start, end in itertools.pairwise(self.starts[1:]):
            _multiply(self.view, start, end, self._matrix)

    def root_of_last_inverse(self) -> np.ndarray:
        """Return the square matrix R for which RᵀR inverts the last level."""
        start, count = self.starts[-2], self.starts[-1] - self.starts[-2]
        blocks = self._matrix.read()[start * 243 :].reshape(count, 27, 3, 3)
        row, step = np.nonzero(self._neighbours[start:])
        spread = np.zeros((count, count, 3, 3))
        spread[row, self._neighbours[start:][row, step] - start] = blocks[row, step]
        dense = spread.transpose(0, 2, 1, 3).reshape(3 * count, -1)
        scale = np.where(dense.diagonal() > 1e-20, dense.diagonal(), np.inf) ** -0.5
        values, vectors = np.linalg.eigh(dense * scale * scale[:, None])
        # What is smaller than this is float32's rounding, and may have either sign.
        return (vectors.T * scale / np.sqrt(np.maximum(np.abs(values), 1e-6))[:, None]).astype(np.float32)


@functools.cache
def _element_table() -> np.ndarray:
    """Return 16 numbers for each node of an element, each other node and each eighth of the element.

    They are the block that a firmness of 1 there gives, what each of its three faces' ties gives, and the other
    node's gradient.
    """

    def shapes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares = np.where(_CORNERS == 1, points[..., None, :], 1 - points[..., None, :])
        return shares.prod(-1), np.roll(shares, 1, -1) * np.roll(shares, 2, -1) * (_CORNERS - 0.5)

    slopes = shapes((_CORNERS[:, None] + 0.5 + (_CORNERS - 0.5) / 3**0.5) / 2)[1]  # At Gauss's points.
    crossed = np.einsum("sqib,sqja->ijsab", slopes, slopes) / 8
    on_faces = shapes((_CORNERS[:, None] + 0.5 - 0.5 * np.eye(3)) / 2)[0]
    table = np.zeros((8, 8, 8, 16), np.float32)
    table[..., :9] = (crossed + np.einsum("ijsaa->ijs", crossed)[..., None, None] * np.eye(3)).reshape(8, 8, 8, 9)
    table[..., 9:12] = np.einsum("sai,saj->ijsa", on_faces, on_faces)
    table[..., 12:15] = shapes((_CORNERS + 0.5) / 2)[1].swapaxes(0, 1)
    return table.ravel()


@func
def step_to(offset: IVec) -> int:
    """Return which of a node's 27 neighbours lies at an offset."""
    return 13 + offset[0] * 9 + offset[1] * 3 + offset[2]


@func
def member_at(nodes: Nodes, node: int, offset: IVec) -> int:
    """Return the cell or finer node at an offset from a node, from -2 to 1 on each axis."""
    element = nodes.neighbours[node * 27 + step_to(offset >> 1)]
    return nodes.members[element * 8 + (offset[0] & 1) * 4 + (offset[1] & 1) * 2 + (offset[2] & 1)]


@func
def shares_of(offset: IVec, stagger: float) -> Vec:
    """Return a node's weight on the three unknowns of what lies at `offset`, in halves of its level's cell.

    `stagger` is 0.5 for a cell, whose unknowns lie on its lower faces, and 0 for a node.
    """
    on, off = 1 - 0.5 * qd.abs(qd.cast(offset, qd.f32)), 1 - 0.5 * qd.abs(offset + stagger)
    return qd.Vector([on[0] * off[1] * off[2], off[0] * on[1] * off[2], off[0] * off[1] * on[2]])


@func
def _slope_of(offset: IVec) -> Vec:
    """Return the gradient of a node's weight in the middle of the cell at `offset`."""
    share = 1 - 0.5 * qd.abs(offset + 0.5)
    return qd.select(offset < 0, 0.5, -0.5) * qd.Vector([share[1] * share[2], share[0] * share[2], share[0] * share[1]])


@func
def _slide_of(strains: Strains, cell: int, offset: IVec) -> Vec:
    """Return what a node adds to the speed into a slippery wall of the cell at `offset`."""
    found, lower = qd.Vector.zero(qd.f32, 3), shares_of(offset, 0.5)
    for a in qd.static(range(3)):
        first = cell * Slide.STRIDE + 2 * a
        found[a] = strains.slides[first] * lower[a] + strains.slides[first + 1] * (lower[a] + _slope_of(offset)[a])
    return found


@func
def _add_block(matrix: Static, first: int, block: Static) -> None:
    for a, b in qd.static(qd.ndrange(3, 3)):
        matrix[first + a * 3 + b] = matrix[first + a * 3 + b] + block[a, b]


@kernel
def _integrate(strains: Strains, nodes: Nodes, end: int, held: Floats, table: Floats, firmness: Floats) -> None:
    in_runs_of(2048)
    for i in range(1, strains.count):
        total = 0.0
        for a in qd.static(range(3)):
            b, c = qd.static((a + 1) % 3, (a + 2) % 3)
            beyond = next_to(strains, i, b, 1)
            edges = qd.Vector([i, beyond, next_to(strains, i, c, 1), next_to(strains, beyond, c, 1)])
            total += weight_of(strains, i, Weight.STRETCH + a) / 2
            for n in qd.static(range(4)):
                total += weight_of(strains, edges[n], Weight.SHEAR + a) / 4
        firmness[i] = total / 6

    in_runs_of(32)
    for node in range(1, end):
        for place in range(8):  # The node's place in each of the elements that it is a corner of.
            element = nodes.neighbours[node * 27 + step_to(-cube_corner(place))]
            bulk, swell = 0.0, qd.Vector.zero(qd.f32, 3)
            for turn in range(qd.select(element > 0, 8, 0)):  # The node itself first, which finds its own swelling.
                other, total = turn ^ place, qd.Vector.zero(qd.f32, 16)
                for part in range(8):
                    cell, first = nodes.members[element * 8 + part], ((place * 8 + other) * 8 + part) * 16
                    for n in qd.static(range(9)):
                        total[n] += firmness[cell] * table[first + n]
                    for a in qd.static(range(3)):
                        total[4 * a] += held[cell * 3 + a] * table[first + 9 + a]
                        total[12 + a] += weight_of(strains, cell, Weight.SWELL) * table[first + 12 + a]
                    total[15] += weight_of(strains, cell, Weight.SWELL)
                if turn == 0:
                    bulk, swell = total[15], total[12:15]
                # Only an element's mean swelling counts. Counting all of it would lock the element.
                block = qd.Matrix.rows([total[0:3], total[3:6], total[6:9]])
                block += (swell / qd.max(bulk, 1e-20)).outer_product(total[12:15])
                for part in range(qd.select(strains.sliding, 8, 0)):
                    cell = nodes.members[element * 8 + part]
                    ours = _slide_of(strains, cell, cube_corner(part) - 2 * cube_corner(place))
                    block += ours.outer_product(_slide_of(strains, cell, cube_corner(part) - 2 * cube_corner(other)))
                _add_block(nodes.matrix, node * 243 + 9 * step_to(cube_corner(other) - cube_corner(place)), block)


@kernel
def _multiply(nodes: Nodes, start: int, end: int, matrix: Floats) -> None:
    in_runs_of(8)
    for node in range(start, end):
        for n in range(27):
            offset = qd.Vector([n // 9, n // 3 % 3, n % 3]) - 1
            child = member_at(nodes, node, offset)
            for m in range(qd.select(child > 0, 27, 0)):
                there = offset + qd.Vector([m // 9, m // 3 % 3, m % 3]) - 1
                share = shares_of(offset, 0.0)[0] * shares_of(there & 1, 0.0)[0]
                block = share * qd.Matrix.rows(
                    [triple(matrix, child * 243 + m * 9 + 3 * a) for a in qd.static(range(3))]
                )
                low, high = there >> 1, (there + 3) >> 1
                for i in range(low[0], high[0]):
                    for j in range(low[1], high[1]):
                        for k in range(low[2], high[2]):
                            _add_block(matrix, node * 243 + 9 * step_to(qd.Vector([i, j, k])), block)
