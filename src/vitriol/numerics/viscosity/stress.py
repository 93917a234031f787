"""The matrix of implicit viscosity: inertia plus the rate at which strain dissipates (Batty and Bridson 2008).

Stretching is sampled in cells and shear on edges, each weighted by the liquid there. A sample that reaches a dry face
is left out, which is all that a stress-free surface needs, and a rigid motion costs exactly nothing. A bulk viscosity
penalises divergence, so that pressure and viscosity act together at the surface, as threads need to coil (Larionov,
Batty and Bridson 2017). Lengths are in cells, and a vector has three numbers a cell, one for each lower face.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Rows, Static, func, in_runs_of, kernel, qd, simd_kernel
from vitriol.numerics.liquid.wet_cells import WetCells
from vitriol.numerics.simd.rows import (
    axis_row,
    broadcast,
    load_row,
    next_axis_row,
    next_row,
    shifted,
    store_axes,
    store_row,
)

BULK = 12.0
"""Bulk viscosity over shear viscosity. At 12 a thread is 2.6% too runny, and more costs iterations."""
IN_WALL = 0.02
"""A face this near to a wall, in cells, moves with it."""


class WeightColumn(IntEnum):
    """The offsets of a cell's coefficients, which are stored a row of eight cells at a time."""

    STRETCH = 0
    SHEAR = 3  # On the edge along each axis that runs from the cell's lowest corner.
    BULK = 6
    MASS = 7  # The diagonal term: a face's mass, plus any guide and wall friction.
    INVERSE = 10  # One over a bound on the row's absolute sum; zero where the face is no unknown.
    STRIDE = 13


class SlipColumn(IntEnum):
    """The offsets in a penalty row, which draws a weighted sum of a cell's six faces to a target.

    The sum is its speed into a free-slip wall, or its divergence beside a no-slip one. The first six numbers are the
    faces' weights, and all are times the square root of the penalty's stiffness.
    """

    TARGET = 6
    STRIDE = 8


@func
def stencil_fraction(gap: float) -> float:
    """Return the share of a face's stencil that is outside a flat wall, `gap` cells away."""
    return 1 - 0.5 * (1 - qd.math.clamp(gap, 0.0, 1.0)) ** 2


@func
def six_faces(values: Static, beside: Static, cell: int) -> Any:
    """Return the values on a cell's lower and upper faces in x, and then in y and z."""
    return qd.Vector(
        [values[(beside[cell * 6 + n] if qd.static(n % 2) else cell) * 3 + n // 2] for n in qd.static(range(6))]
    )


@dataclass(frozen=True)
class ViscousFaces:
    """A liquid on the lower faces of its wet cells. Buffers have three numbers a cell, and speeds are in m/s.

    mass: 1 where the liquid is full.
    stiffness: viscosity times the step, over density times the cell squared.
    gap: the distance to a no-slip wall, and `wall` that wall's velocity.
    friction: an extra drag toward that velocity, per unit of mass.
    guide: how hard the face is drawn to a velocity, in the units of `mass`, and `pull` that times the velocity.
    slip: `SlipColumn` rows, if any cell has one.
    divergence: the target for the sum of each cell's faces, if not zero.
    bulk: bulk viscosity over shear viscosity.
    """

    mass: Buffer
    stiffness: Buffer
    gap: Buffer
    wall: Buffer
    friction: Buffer
    guide: Buffer
    pull: Buffer
    slip: Buffer | None
    divergence: Buffer | None = None
    bulk: float = BULK


@dataclass(frozen=True)
class StressView:
    """The matrix as a kernel argument."""

    beside: Ints
    weights: Floats
    slip: Floats
    count: int
    has_slip: int


class Stress:
    """The matrix for some cells, and the right-hand side that takes `velocity` through one step.

    unknown: 1 on the faces that are unknowns, and `constrained` on those that a wall or a guide acts on.
    on_walls: the velocity of the faces that move with a wall, and zero on the rest.
    diagonal: each face's diagonal term, with its links to faces in walls added.
    drag: how hard each is drawn to its wall's velocity, beside those links.
    """

    def __init__(self, cells: WetCells, faces: ViscousFaces, velocity: Buffer) -> None:
        self.cells, self.faces, count, size = cells, faces, cells.count, 3 * cells.count
        self._weights = weights = Buffer.zeros(count * WeightColumn.STRIDE)
        self._stresses, slip = Buffer.zeros(count * 7), faces.slip or Buffer.zeros(0)
        self.view = StressView(cells.beside.constant, weights.device, slip.constant, count, int(len(slip) > 0))
        self.diagonal, self.drag, self.rhs, self._zeros = (Buffer.zeros(size) for _ in range(4))
        self.unknown, self.constrained, self.on_walls, coefficient, anchored = (Buffer.empty(size) for _ in range(5))
        mass, gap, wall, friction = (each.constant for each in (faces.mass, faces.gap, faces.wall, faces.friction))
        given = mass, faces.stiffness.constant, gap, wall, friction, faces.guide.constant
        _classify(size, *given, coefficient, anchored, self.unknown, self.constrained, self.on_walls)
        _assemble(self.view, coefficient.constant, gap, anchored.constant, faces.bulk, self.drag, self.diagonal)
        divergence = faces.divergence or self._zeros
        known = (each.constant for each in (faces.pull, velocity, divergence, self.unknown))
        _right_side(self.view, mass, wall, friction, *known, self.drag, self.constrained, self.rhs)
        self._matrix = self.view, cells.rows_beside.constant, weights.constant, self._stresses

    def residual(self, x: Buffer, rhs: Buffer | None, out: Buffer) -> Buffer:
        """Set `out` to `rhs` minus the matrix times `x`, on the unknown faces, and return it."""
        _relax(*self._matrix, x, (rhs or self._zeros).constant, 0.0, out)
        return out

    @property
    def wall_links(self) -> np.ndarray:
        """The part of each unknown face's diagonal that ties it to walls."""
        return np.maximum(self.diagonal.read() - (self.faces.mass.read() + self.faces.guide.read()), 0)

    def forces_on(self, faces: np.ndarray) -> np.ndarray:
        """Return the force on some faces, by flat index, of the stresses that `residual` last found."""
        stresses, around, (cell, a) = self._stresses.read().reshape(7, -1), self.cells.neighbours, np.divmod(faces, 3)
        b, c = (a + 1) % 3, (a + 2) % 3
        force = stresses[a, cell] - stresses[a, around[cell, 2 * a]]
        for edge, along in ((b, c), (c, b)):
            force += stresses[3 + edge, around[cell, 2 * along + 1]] - stresses[3 + edge, cell]
        return force

    def relax(self, x: Buffer, rhs: Buffer, weight: float) -> None:
        """Take one Jacobi step of some weight. Up to 2, it makes no error grow."""
        _relax(*self._matrix, x, rhs.constant, weight, self._zeros)

    def start(self, x: Buffer, rhs: Buffer, weight: float) -> None:
        """As `relax`, from zero."""
        _start(self._weights.constant, self.cells.count // 8, x, rhs.constant, weight)


@func
def _place_of(cell: int, what: Static) -> int:
    return (cell & ~7) * WeightColumn.STRIDE + what * 8 + (cell & 7)


@func
def weight_of(stress: StressView, cell: int, what: Static) -> float:
    return stress.weights[_place_of(cell, what)]


@func
def neighbour(stress: StressView, cell: int, axis: Static, side: Static) -> int:
    return stress.beside[cell * 6 + 2 * axis + side]


@func
def _sample(coefficient: Static, gaps: Static) -> float:
    """Return the mean coefficient of a sample's unknown faces, or zero if one of its faces is dry."""
    unknown = qd.select(gaps > 0.02, 1.0, 0.0).sum()
    return qd.select(coefficient.min() < 0, 0.0, coefficient.sum() / qd.max(unknown, 1.0))


@func
def _slip_bound(stress: StressView, cell: int, face: Static) -> float:
    total = 0.0
    for n in qd.static(range(6)):
        total += qd.abs(stress.slip[cell * SlipColumn.STRIDE + n])
    return total * qd.abs(stress.slip[cell * SlipColumn.STRIDE + face])


@kernel
def _classify(
    size: int, mass: Floats, stiffness: Floats, gap: Floats, wall: Floats, friction: Floats, guide: Floats,
    coefficient: Floats, anchored: Floats, unknown: Floats, constrained: Floats, on_walls: Floats,
) -> None:  # fmt: skip
    in_runs_of(8192)
    for face in range(size):
        is_fixed = gap[face] <= 0.02
        is_free = mass[face] > 0 and not is_fixed
        # Particles fill only the open part of a stencil, and a sample at a wall stands for all of it.
        own = stiffness[face] * mass[face] / stencil_fraction(gap[face])
        coefficient[face] = qd.select(is_free, own, qd.select(is_fixed, 0.0, -1.0))
        anchored[face] = qd.select(is_free, mass[face] + guide[face] + mass[face] * friction[face], 0.0)
        unknown[face], on_walls[face] = qd.select(is_free, 1.0, 0.0), qd.select(is_fixed, wall[face], 0.0)
        constrained[face] = qd.select(gap[face] < 1 or guide[face] > 0, 1.0, 0.0)


@func
def _slip_force(stress: StressView, cell: int, face: Static) -> float:
    return stress.slip[cell * SlipColumn.STRIDE + face] * stress.slip[cell * SlipColumn.STRIDE + SlipColumn.TARGET]


@kernel
def _right_side(
    stress: StressView, mass: Floats, wall: Floats, friction: Floats, pull: Floats, velocity: Floats,
    divergence: Floats, unknown: Floats, drag: Floats, constrained: Floats, rhs: Floats,
) -> None:  # fmt: skip
    in_runs_of(2048)
    for i in range(1, stress.count):
        for a in qd.static(range(3)):
            face, below = i * 3 + a, neighbour(stress, i, a, 0)
            drag[face] = drag[face] + mass[face] * friction[face]
            total = mass[face] * velocity[face] + pull[face] + drag[face] * wall[face]
            if stress.has_slip:
                total += _slip_force(stress, i, 2 * a) + _slip_force(stress, below, 2 * a + 1)
                if _slip_bound(stress, i, 2 * a) + _slip_bound(stress, i, 2 * a + 1) > 0:
                    constrained[face] = 1.0
            # Bulk viscosity must not resist the target divergence.
            theirs = weight_of(stress, below, WeightColumn.BULK) * divergence[below]
            rhs[face] = unknown[face] * (total + (theirs - weight_of(stress, i, WeightColumn.BULK) * divergence[i]))


@kernel
def _assemble(
    stress: StressView, coefficient: Floats, gap: Floats, anchored: Floats, bulk: float, drag: Floats, diagonal: Floats
) -> None:
    """`coefficient` is a face's stiffness times its fullness: zero in a wall, and negative where it is dry."""
    in_runs_of(1024)
    for i in range(1, stress.count):
        least = 3e38
        for a in qd.static(range(3)):
            b, c = qd.static((a + 1) % 3, (a + 2) % 3)
            ends = qd.Vector([i, neighbour(stress, i, a, 1)]) * 3 + a
            gaps = qd.Vector([gap[ends[0]], gap[ends[1]]])
            stretch = _sample(qd.Vector([coefficient[ends[0]], coefficient[ends[1]]]), gaps)
            # Beside a wall, only the pressure solve knows how much of each face is open.
            least = qd.min(least, qd.select(gaps.min() > 0.02, stretch, 0.0))
            below_c, below_b = neighbour(stress, i, c, 0), neighbour(stress, i, b, 0)
            sides = qd.Vector([i * 3 + b, below_c * 3 + b, i * 3 + c, below_b * 3 + c])
            stress.weights[_place_of(i, WeightColumn.STRETCH + a)] = 2 * stretch
            stress.weights[_place_of(i, WeightColumn.SHEAR + a)] = _sample(
                qd.Vector([coefficient[sides[n]] for n in qd.static(range(4))]),
                qd.Vector([gap[sides[n]] for n in qd.static(range(4))]),
            )
        stress.weights[_place_of(i, WeightColumn.BULK)] = bulk * least

    in_runs_of(1024)
    for i in range(1, stress.count):
        for a in qd.static(range(3)):
            face = i * 3 + a
            if anchored[face] > 0:
                bound, wall_drag, linked = 0.0, 0.0, 0.0
                for along, side in qd.static(qd.ndrange(3, 2)):
                    other, link = neighbour(stress, i, along, side), 0.0
                    if qd.static(along == a):
                        cell = i if qd.static(side) else other
                        link = weight_of(stress, cell, WeightColumn.STRETCH + a)
                        bound += 2 * link + 6 * weight_of(stress, cell, WeightColumn.BULK)
                        if stress.has_slip:
                            bound += _slip_bound(stress, cell, 2 * a + 1 - side)
                    else:
                        link = weight_of(stress, other if qd.static(side) else i, WeightColumn.SHEAR + 3 - a - along)
                        bound += 4 * link
                    if gap[other * 3 + a] <= 0.02:
                        # The wall is nearer than the face that stands for it (Gibou and others 2002).
                        wall_drag += link * qd.max(-gap[other * 3 + a], 0.0) / gap[face]
                        linked += link
                drag[face], diagonal[face] = wall_drag, anchored[face] + wall_drag + linked
                stress.weights[_place_of(i, WeightColumn.MASS + a)] = anchored[face] + wall_drag
                stress.weights[_place_of(i, WeightColumn.INVERSE + a)] = 1 / (bound + anchored[face] + wall_drag)


@func
def _weights(weights: Static, row: int, what: Static) -> Any:
    return load_row(weights, row * 8 * WeightColumn.STRIDE + what * 8)


@func
def _slip_row(stress: StressView, first: int, part: Static) -> Any:
    return qd.Vector([stress.slip[(first + k) * SlipColumn.STRIDE + part] for k in qd.static(range(8))])


@simd_kernel
def _start(weights: Rows, rows: int, x: Rows, rhs: Rows, weight: float) -> None:
    in_runs_of(1024)
    for row in range(1, rows):
        found = [
            weight * _weights(weights, row, WeightColumn.INVERSE + a) * axis_row(rhs, row * 8, a)
            for a in qd.static(range(3))
        ]
        store_axes(x, row * 8, found[0], found[1], found[2])


@func
def _residual_on(
    stress: StressView, weights: Static, stresses: Static, x: Static, rhs: Static, row: int, beside: Static,
    a: Static
) -> Any:  # fmt: skip
    b, c = qd.static((a + 1) % 3, (a + 2) % 3)
    first, size = row * 8, stress.count
    residual = axis_row(rhs, first, a) - _weights(weights, row, WeightColumn.MASS + a) * axis_row(x, first, a)
    for channel, along, step in qd.static(((a, a, -1), (3 + b, c, 1), (3 + c, b, 1))):
        own = load_row(stresses, channel * size + first)
        change = next_row(stresses, channel * size, own, beside, along, step) - own
        residual = residual + change if qd.static(step > 0) else residual - change
    if stress.has_slip:
        own, upper = load_row(stresses, 6 * size + first), _slip_row(stress, first, 2 * a + 1)
        if qd.static(a < 2):
            upper = _slip_row(stress, beside[2 * a], 2 * a + 1)
        else:
            upper = shifted(upper, stress.slip[beside[4] * SlipColumn.STRIDE + 5], -1)
        below = next_row(stresses, 6 * size, own, beside, a, -1)
        residual = residual - _slip_row(stress, first, 2 * a) * own - upper * below
    return residual


@simd_kernel
def _relax(
    stress: StressView, around: Ints, weights: Rows, stresses: Rows, x: Rows, rhs: Rows, weight: float, out: Rows
) -> None:
    """Differences come first, so that inertia is not rounded away beside a stiffness of many millions."""
    in_runs_of(256)
    for row in range(1, stress.count >> 3):
        first, beside = row * 8, qd.Vector([around[row * 6 + side] for side in qd.static(range(6))])
        own = [axis_row(x, first, a) for a in qd.static(range(3))]
        above = [next_axis_row(x, own[a], beside, a, a, 1) for a in qd.static(range(3))]
        stretch = [above[a] - own[a] for a in qd.static(range(3))]
        pressure = _weights(weights, row, WeightColumn.BULK) * (stretch[0] + stretch[1] + stretch[2])
        for a in qd.static(range(3)):
            b, c = qd.static((a + 1) % 3, (a + 2) % 3)
            along_c = own[b] - next_axis_row(x, own[b], beside, b, c, -1)
            along_b = own[c] - next_axis_row(x, own[c], beside, c, b, -1)
            normal = _weights(weights, row, WeightColumn.STRETCH + a) * stretch[a] + pressure
            store_row(stresses, a * stress.count + first, normal)
            shear = _weights(weights, row, WeightColumn.SHEAR + a) * (along_c + along_b)
            store_row(stresses, (3 + a) * stress.count + first, shear)
        if stress.has_slip:
            inward = broadcast(0.0)
            for a in qd.static(range(3)):
                inward += _slip_row(stress, first, 2 * a) * own[a] + _slip_row(stress, first, 2 * a + 1) * above[a]
            store_row(stresses, 6 * stress.count + first, inward)

    in_runs_of(256)
    for row in range(1, stress.count >> 3):
        beside = qd.Vector([around[row * 6 + side] for side in qd.static(range(6))])
        residual = [_residual_on(stress, weights, stresses, x, rhs, row, beside, a) for a in qd.static(range(3))]
        inverse = [_weights(weights, row, WeightColumn.INVERSE + a) for a in qd.static(range(3))]
        if weight > 0:
            moved = [axis_row(x, row * 8, a) + weight * inverse[a] * residual[a] for a in qd.static(range(3))]
            store_axes(x, row * 8, moved[0], moved[1], moved[2])
        else:
            masked = [qd.select(inverse[a] > 0, residual[a], 0.0) for a in qd.static(range(3))]
            store_axes(out, row * 8, masked[0], masked[1], masked[2])
