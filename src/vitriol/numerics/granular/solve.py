"""The stress that holds sand or mud through a step, and the velocity that it leaves. Arrays are (channels, count)."""

from dataclasses import dataclass

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.selection import Selection
from vitriol.numerics.granular import terms
from vitriol.numerics.granular.bodies import BuriedBodies
from vitriol.numerics.granular.extension import extend
from vitriol.numerics.granular.iteration import DAMPING, MODULUS, Given, Unknown, iterate
from vitriol.numerics.granular.terms import Flag
from vitriol.numerics.liquid.wet_cells import WetCells

_BATCH, _MOST_BATCHES = 8, 60
_TOLERANCE = 0.008  # What a batch may still change, as a share of all that the stress does.
_LIGHTEST = 0.15  # A face with less mass would soften the cells round it, and slow the solve.
_ACROSS = ((1, 2), (2, 0), (0, 1))


@dataclass(frozen=True)
class Medium:
    """A granular medium in its wet cells, in the units of `iterate`.

    flags: each cell's `Flag` bits, to which the solver adds its own.
    wall: the velocity of the faces that move with a solid.
    mass: of each face, which is 1 where it is full.
    friction, cohesion: the shear stress at which a cell yields is its cohesion, plus its friction times its pressure.
    viscosity: which resists once it has yielded.
    divergence: what each cell's faces must at least sum to.
    """

    flags: Buffer
    wall: Buffer
    mass: Buffer
    friction: Buffer
    cohesion: Buffer
    viscosity: Buffer
    divergence: Buffer

    def flagged(self, flag: Flag) -> np.ndarray:
        """Return which cells have a flag, or which faces, for NumPy."""
        places = flag + np.arange(3)[:, None] if flag >= Flag.FIXED else int(flag)
        return np.asarray(self.flags.read() >> places & 1 > 0)


class StressSolver:
    """A medium's `stress`, which starts as the last step's: three normal ones, and then three shears.

    bearing: once solved, 1 in the cells that are under pressure or hold together without it, and -1 in flooded ones.
    """

    def __init__(self, cells: WetCells, medium: Medium, stress: Buffer) -> None:
        self.cells, self.medium, self.stress, self.bearing = cells, medium, stress, Buffer.zeros(cells.count)
        self._inverse, self._terms = Buffer.empty(3 * cells.count), Buffer.zeros(Given.COUNT * cells.count)
        self._grid = cells.beside.constant, cells.count
        terms.find_unknowns(*self._grid, medium.mass.constant, _LIGHTEST, medium.flags, self._inverse)
        given = medium.flags, self._inverse, medium.friction, medium.cohesion, medium.viscosity, medium.divergence
        terms.fill_terms(*self._grid, *(each.constant for each in given), DAMPING, MODULUS, self._terms, stress)

    def forces(self) -> Buffer:
        """Return the stress's divergence on every face."""
        found = Buffer.empty(3 * self.cells.count)
        terms.find_forces(*self._grid, self.stress.constant, found)
        return found

    def stressed(self, velocity: np.ndarray) -> np.ndarray:
        """Return a velocity with the stress's impulse."""
        return np.asarray(velocity + (self._inverse.read() * self.forces().read()).reshape(3, -1))

    def solve(self, free: Buffer, bodies: BuriedBodies | None = None) -> Buffer:
        """Update the stress, and return what it makes of a velocity. `bodies` move with it.

        That has two more layers than the solved faces, so that the medium slips along walls and does not cling.
        """
        medium, count, forces = self.medium, self.cells.count, self.forces()
        state, busy = Buffer.zeros(Unknown.COUNT * count), Buffer.zeros(count // 8)
        given = medium.flags, self._inverse, medium.mass, medium.wall, free, forces, self.stress
        terms.start(*self._grid, *(each.constant for each in given), Buffer.empty(count), self._terms, state, busy)
        if bodies:
            bodies.relax(forces.read(), state.host, 1.0)
            busy.host[bodies.faces.index % count // 8] = 1
        if len(rows := Selection.over(busy).order):
            self._iterate(rows, state, bodies)
        found = medium.flags, medium.cohesion, medium.viscosity, state
        terms.finish(count, *(each.constant for each in found), self.stress, self.bearing)
        return self._extrapolated(state, free)

    @property
    def on_walls(self) -> np.ndarray:
        """The fixed faces that the stress can reach."""
        active, around = self.medium.flagged(Flag.ACTIVE), self.cells.neighbours.T
        bears = self._terms.read().reshape(Given.COUNT, -1)[Given.EDGE_MODULUS : Given.EDGE_SHARE] > 0
        reached = active | active.take(around[::2])
        for a, (b, c) in enumerate(_ACROSS):
            for edge, across in ((b, c), (c, b)):
                reached[a] |= bears[edge] | bears[edge].take(around[2 * across + 1])
        return np.asarray(reached & self.medium.flagged(Flag.FIXED))

    def _iterate(self, rows: Buffer, state: Buffer, bodies: BuriedBodies | None) -> None:
        count, listed, given = self.cells.count, (rows.constant, len(rows)), self._terms.constant
        last, sums = Buffer.zeros(3 * count), Buffer.empty(2 * -(-len(rows) // 64))
        for batch in range(_MOST_BATCHES):
            for _ in range(_BATCH):
                iterate(*listed, self.cells.rows_beside.constant, count, DAMPING, given, state)
                if bodies:
                    bodies.relax(state.host[Unknown.FORCE * count :], state.host, DAMPING)
            terms.measure_change(*listed, count, given, state.constant, last, sums)
            if batch:
                lately, wholly = sums.read().reshape(-1, 2).sum(0, np.float64)
                if lately <= _TOLERANCE * wholly + 1e-12:
                    break

    def _extrapolated(self, state: Buffer, free: Buffer) -> Buffer:
        medium, count = self.medium, self.cells.count
        near, flag = medium.flags, int(Flag.ACTIVE)
        for side in (0, 2, 4, 1, 3, 5):
            wider = Buffer.empty(count, np.int32)
            terms.widen(*self._grid, side, near.constant, flag, wider)
            near, flag = wider, 0
        velocity, layers = Buffer.empty(3 * count), Buffer.empty(3 * count, np.int32)
        given = medium.flags, near, self.bearing, medium.mass, state, free
        terms.first_layer(*self._grid, *(each.constant for each in given), velocity, layers)
        return extend(self.cells, velocity, layers, 2)
