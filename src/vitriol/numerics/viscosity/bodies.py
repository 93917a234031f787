"""Free rigid bodies in the viscosity solve, as six more unknowns each (after Takahashi and Lin 2019).

A body's faces move with it, and the stress and the drag on them act back on it. The matrix stays that of one energy.
"""

from dataclasses import dataclass

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.numerics.coupling import Attached
from vitriol.numerics.viscosity.stress import IN_WALL, SlipColumn, Stress


@dataclass(frozen=True, eq=False)
class ViscousBodies:
    """Bodies' (n, 6, 6) masses, in the units of a face's, the `faces` near them, and the cells that `slip` on them.

    guess: (n, 6), the change in their velocities that the walls have already been given.
    The levers of `slip` give the target of each cell's penalty row.
    """

    masses: np.ndarray
    guess: np.ndarray
    faces: Attached
    slip: Attached


class BodyRows:
    """The bodies' rows and columns of a `Stress`. Their unknowns are changes in their velocities."""

    def __init__(self, stress: Stress, bodies: ViscousBodies) -> None:
        self._stress, self._masses, self._slip, count = stress, bodies.masses, bodies.slip, len(bodies.masses)
        self.guess, self._is_free, faces = bodies.guess, stress.unknown.read() > 0, stress.faces
        self._fixed = bodies.faces[faces.gap.read()[bodies.faces.index] <= IN_WALL]
        self._dragged = bodies.faces[self._is_free[bodies.faces.index]]
        self._drag, self._wall = stress.drag.read()[self._dragged.index], faces.wall.read()[self._dragged.index]
        rows = (faces.slip or Buffer.zeros(0)).read().reshape(-1, SlipColumn.STRIDE)[self._slip.index]
        self._rows, self._targets = rows[:, :6], rows[:, SlipColumn.TARGET]
        ends = np.stack([np.tile(self._slip.index[:, None], 3), stress.cells.neighbours[self._slip.index, 1::2]], 2)
        self._slip_faces = (3 * ends + np.arange(3)[:, None]).reshape(-1, 6)
        held = self._dragged.masses(stress.wall_links[self._dragged.index], count)
        self._inverses = np.linalg.inv(bodies.masses + held + self._slip.masses(np.ones(len(rows)), count))

    def first_residual(self, x: Buffer) -> np.ndarray:
        """Return their residual at the guess. The stress must have last been applied to `x`."""
        return self._forces(x, self._wall, self._targets) - np.einsum("nij,nj->ni", self._masses, self.guess)

    def move_walls(self, x: Buffer, velocities: np.ndarray) -> None:
        """Set the faces in the bodies, in a search direction."""
        x.host[self._fixed.index] = self._fixed.speeds(velocities)

    def complete(self, x: Buffer, velocities: np.ndarray, product: Buffer) -> np.ndarray:
        """Add their columns to minus the matrix times a direction, and return their rows of it."""
        wall, targets = self._dragged.speeds(velocities), self._slip.speeds(velocities)
        product.host[self._dragged.index] += self._drag * wall
        is_free = self._is_free[self._slip_faces]
        np.add.at(product.host, self._slip_faces, is_free * self._rows * targets[:, None])
        return self._forces(x, wall, targets) - np.einsum("nij,nj->ni", self._masses, velocities)

    def precondition(self, residual: np.ndarray) -> np.ndarray:
        return np.einsum("nij,nj->ni", self._inverses, residual)

    def _forces(self, x: Buffer, wall: np.ndarray, targets: np.ndarray) -> np.ndarray:
        values, count = x.read(), len(self._masses)
        forces = self._fixed.totals(self._stress.forces_on(self._fixed.index), count)
        forces = forces + self._dragged.totals(self._drag * (values[self._dragged.index] - wall), count)
        return forces + self._slip.totals((self._rows * values[self._slip_faces]).sum(1) - targets, count)
