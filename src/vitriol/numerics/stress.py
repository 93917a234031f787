"""The matrix of implicit viscosity: inertia plus the rate at which strain dissipates (Batty and Bridson 2008).

Stretching is sampled in cells and shear on edges, each weighted by the liquid there. A sample that reaches a dry face
is left out, which is all that a surface free of stress needs, and a rigid motion costs exactly nothing. Swelling is
penalised too, so that pressure and viscosity act together at the surface, as threads need in order to coil (Larionov,
Batty and Bridson 2017). Lengths are in cells, and a vector has three numbers a cell, one for each lower face.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, Static, func, in_runs_of, kernel, qd
from vitriol.core.maths import triple
from vitriol.numerics.wet_cells import WetCells

BULK = 12.0
"""The viscosity of swelling over that of shear. At 12 a thread is 2.6% too runny, and more costs iterations."""
IN_WALL = 0.02
"""A face this near to a wall, in cells, moves with it."""


class Weight(IntEnum):
    """Where things lie among a cell's weights."""

    STRETCH = 0
    SHEAR = 3  # On the edge along each axis that runs from the cell's lowest corner.
    SWELL = 6
    ANCHOR = 8  # What ties a face to a velocity of its own: its mass, a guide or a wall.
    INVERSE = 11  # One over a bound on the row's absolute sum; zero where the face is no unknown.
    STRIDE = 16


class Slide(IntEnum):
    """Where things lie among the numbers that keep a cell from moving into a slippery wall.

    The first six are what its faces add to that speed, times the root of the wall's stiffness.
    """

    GOAL = 6
    STRIDE = 8


@dataclass(frozen=True)
class Medium:
    """A liquid on the lower faces of its wet cells. Each array is (count, 3), and speeds are in m/s.

    mass: 1 where the liquid is full.
    stiffness: viscosity times the step, over density times the cell squared.
    gap: the distance to a wall that the liquid sticks to, and `wall` that wall's velocity.
    guide: how hard the face is drawn to the velocity `goal`, in the units of `mass`.
    slides: `Slide` rows, if the liquid touches a slippery wall.
    """

    mass: np.ndarray
    stiffness: np.ndarray
    gap: np.ndarray
    wall: np.ndarray
    guide: np.ndarray
    goal: np.ndarray
    slides: np.ndarray | None

    @property
    def holds(self) -> np.ndarray:
        """Whether a wall or a guide acts on each cell."""
        held = np.asarray(((self.gap < 1) | (self.guide > 0)).any(1))
        return held if self.slides is None else held | self.slides.any(1)


@dataclass(frozen=True)
class Strains:
    """The matrix as a kernel argument."""

    beside: Ints
    weights: Floats
    slides: Floats
    count: int
    sliding: int


class Stress:
    """The matrix for some cells, and the right side that takes `velocity`, as (count, 3), through one step.

    free, fixed: which faces are unknowns, and which move with a wall. `unknown` is the first as flat floats.
    held: for each face, what ties it to a velocity once its walls are counted as ties too.
    """

    def __init__(self, cells: WetCells, medium: Medium, velocity: np.ndarray) -> None:
        self.cells, count = cells, cells.count
        self.fixed = medium.gap <= IN_WALL
        self.free = (medium.mass > 0) & ~self.fixed
        # Particles fill only the open part of a stencil, and a sample at a wall stands for all of it.
        room = 1 - 0.5 * (1 - medium.gap.clip(0, 1)) ** 2
        firmness = np.where(self.free, medium.stiffness * medium.mass / room, np.where(self.fixed, 0, -1))
        weights, slides = Buffer.zeros(count * Weight.STRIDE), medium.slides
        flat = Buffer.zeros(0) if slides is None else Buffer(slides.ravel())
        self._stresses, self.held, drag = Buffer.zeros(count * 8), Buffer.zeros(count * 3), Buffer.zeros(count * 3)
        self.view = Strains(cells.beside.constant, weights.device, flat.constant, count, int(slides is not None))
        tied = (medium.mass + medium.guide) * self.free
        _weigh(self.view, firmness.astype(np.float32).ravel(), medium.gap.ravel(), tied.ravel(), BULK, drag, self.held)
        right = medium.mass * velocity + medium.guide * medium.goal + drag.read().reshape(-1, 3) * medium.wall
        if slides is not None:
            pushes = slides[:, :6] * slides[:, Slide.GOAL, None]
            right += pushes[:, ::2] + np.take_along_axis(pushes[:, 1::2], cells.neighbours[:, ::2], 0)
        self.right = Buffer((right * self.free).ravel())
        self.unknown, self._nothing = Buffer(self.free.astype(np.float32).ravel()), Buffer.zeros(count * 3)

    def residual(self, x: Buffer, right: Buffer | None, out: Buffer) -> Buffer:
        """Set `out` to `right` less the matrix times `x`, on the unknown faces, and return it."""
        _relax(self.view, self._stresses, x, (right or self._nothing).constant, 0.0, out)
        return out

    def relax(self, x: Buffer, right: Buffer, weight: float) -> None:
        """Take one Jacobi step of some weight. Up to 2, it makes no error grow."""
        _relax(self.view, self._stresses, x, right.constant, weight, self._nothing)

    def start(self, x: Buffer, right: Buffer, weight: float) -> None:
        """As `relax`, from zero."""
        _start(self.view, x, right.constant, weight)


@func
def weight_of(strains: Strains, cell: int, what: Static) -> float:
    return strains.weights[cell * Weight.STRIDE + what]


@func
def next_to(strains: Strains, cell: int, axis: Static, side: Static) -> int:
    return strains.beside[cell * 6 + 2 * axis + side]


@func
def _sample(firmness: Static, gaps: Static) -> float:
    """Return the mean firmness of a sample's unknown faces, or zero if one of its faces is dry."""
    unknown = qd.select(gaps > 0.02, 1.0, 0.0).sum()
    return qd.select(firmness.min() < 0, 0.0, firmness.sum() / qd.max(unknown, 1.0))


@func
def _slide_reach(strains: Strains, cell: int, face: Static) -> float:
    total = 0.0
    for n in qd.static(range(6)):
        total += qd.abs(strains.slides[cell * Slide.STRIDE + n])
    return total * qd.abs(strains.slides[cell * Slide.STRIDE + face])


@kernel
def _weigh(
    strains: Strains, firmness: Floats, gap: Floats, tied: Floats, bulk: float, drag: Floats, held: Floats
) -> None:
    """`firmness` is a face's stiffness times its fullness: zero in a wall, and negative where it is dry."""
    in_runs_of(1024)
    for i in range(1, strains.count):
        swell = 3e38
        for a in qd.static(range(3)):
            b, c = qd.static((a + 1) % 3, (a + 2) % 3)
            ends = qd.Vector([i, next_to(strains, i, a, 1)]) * 3 + a
            gaps = qd.Vector([gap[ends[0]], gap[ends[1]]])
            stretch = _sample(qd.Vector([firmness[ends[0]], firmness[ends[1]]]), gaps)
            # Beside a wall, only the pressure solve knows how much of each face is open.
            swell = qd.min(swell, qd.select(gaps.min() > 0.02, stretch, 0.0))
            sides = qd.Vector(
                [i * 3 + b, next_to(strains, i, c, 0) * 3 + b, i * 3 + c, next_to(strains, i, b, 0) * 3 + c]
            )
            strains.weights[i * Weight.STRIDE + Weight.STRETCH + a] = 2 * stretch
            strains.weights[i * Weight.STRIDE + Weight.SHEAR + a] = _sample(
                qd.Vector([firmness[sides[n]] for n in qd.static(range(4))]),
                qd.Vector([gap[sides[n]] for n in qd.static(range(4))]),
            )
        strains.weights[i * Weight.STRIDE + Weight.SWELL] = bulk * swell

    in_runs_of(1024)
    for i in range(1, strains.count):
        for a in qd.static(range(3)):
            face = i * 3 + a
            if tied[face] > 0:
                bound, rubbed, linked = 0.0, 0.0, 0.0
                for along, side in qd.static(qd.ndrange(3, 2)):
                    other, link = next_to(strains, i, along, side), 0.0
                    if qd.static(along == a):
                        cell = i if qd.static(side) else other
                        link = weight_of(strains, cell, Weight.STRETCH + a)
                        bound += 2 * link + 6 * weight_of(strains, cell, Weight.SWELL)
                        if strains.sliding:
                            bound += _slide_reach(strains, cell, 2 * a + 1 - side)
                    else:
                        link = weight_of(strains, other if qd.static(side) else i, Weight.SHEAR + 3 - a - along)
                        bound += 4 * link
                    if gap[other * 3 + a] <= 0.02:
                        # The wall is nearer than the face that stands for it (Gibou and others 2002).
                        rubbed += link * qd.max(-gap[other * 3 + a], 0.0) / gap[face]
                        linked += link
                drag[face], held[face] = rubbed, tied[face] + rubbed + linked
                strains.weights[i * Weight.STRIDE + Weight.ANCHOR + a] = tied[face] + rubbed
                strains.weights[i * Weight.STRIDE + Weight.INVERSE + a] = 1 / (bound + tied[face] + rubbed)


@kernel
def _start(strains: Strains, x: Floats, right: Floats, weight: float) -> None:
    in_runs_of(4096)
    for i in range(1, strains.count):
        for a in qd.static(range(3)):
            x[i * 3 + a] = weight * weight_of(strains, i, Weight.INVERSE + a) * right[i * 3 + a]


@kernel
def _relax(strains: Strains, stresses: Floats, x: Floats, right: Floats, weight: float, out: Floats) -> None:
    """Differences come first, so that inertia is not rounded away beside a stiffness of many millions."""
    in_runs_of(1024)
    for i in range(1, strains.count):
        own = triple(x, i * 3)
        above = qd.Vector([x[next_to(strains, i, a, 1) * 3 + a] for a in qd.static(range(3))])
        found = qd.Vector.zero(qd.f32, 7)
        pressure = weight_of(strains, i, Weight.SWELL) * (above - own).sum()
        for a in qd.static(range(3)):
            b, c = qd.static((a + 1) % 3, (a + 2) % 3)
            shear = (own[b] - x[next_to(strains, i, c, 0) * 3 + b]) + (own[c] - x[next_to(strains, i, b, 0) * 3 + c])
            found[a] = weight_of(strains, i, Weight.STRETCH + a) * (above[a] - own[a]) + pressure
            found[3 + a] = weight_of(strains, i, Weight.SHEAR + a) * shear
        if strains.sliding:
            for a in qd.static(range(3)):
                first = i * Slide.STRIDE + 2 * a
                found[6] += strains.slides[first] * own[a] + strains.slides[first + 1] * above[a]
        for n in qd.static(range(7)):
            stresses[i * 8 + n] = found[n]

    in_runs_of(1024)
    for i in range(1, strains.count):
        own, left = triple(x, i * 3), triple(right, i * 3)
        inverse = triple(strains.weights, i * Weight.STRIDE + Weight.INVERSE)
        for a in qd.static(range(3)):
            b, c = qd.static((a + 1) % 3, (a + 2) % 3)
            below = next_to(strains, i, a, 0)
            left[a] += stresses[i * 8 + a] - stresses[below * 8 + a] - weight_of(strains, i, Weight.ANCHOR + a) * own[a]
            left[a] += stresses[next_to(strains, i, c, 1) * 8 + 3 + b] - stresses[i * 8 + 3 + b]
            left[a] += stresses[next_to(strains, i, b, 1) * 8 + 3 + c] - stresses[i * 8 + 3 + c]
            if strains.sliding:
                left[a] -= strains.slides[i * Slide.STRIDE + 2 * a] * stresses[i * 8 + 6]
                left[a] -= strains.slides[below * Slide.STRIDE + 2 * a + 1] * stresses[below * 8 + 6]
        if weight > 0:
            for a in qd.static(range(3)):
                x[i * 3 + a] = own[a] + weight * inverse[a] * left[a]
        else:
            for a in qd.static(range(3)):
                out[i * 3 + a] = qd.select(inverse[a] > 0, left[a], 0.0)
