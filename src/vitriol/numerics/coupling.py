"""Free rigid bodies in a pressure solve (Batty, Bertails and Bridson 2007).

J turns pressures into each body's force and torque. The solve's matrix gains Jᵀ M⁻¹ J, which is never formed: it is a
sum over a body's cells and a scatter back to them. That keeps it symmetric, and stable for bodies however light.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, func, in_order, in_runs_of, kernel, qd
from vitriol.numerics.poisson_matrix import diagonal_at


@dataclass(frozen=True, eq=False)
class Attached:
    """Some things that move with bodies, each with an `index` and a `body`.

    levers: (m, 6), its speed in some direction for each of its body's velocities.
    """

    index: np.ndarray
    body: np.ndarray
    levers: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "Attached":
        return Attached(self.index[chosen], self.body[chosen], self.levers[chosen])

    def speeds(self, velocities: np.ndarray) -> np.ndarray:
        """Return each one's speed, given the bodies' (n, 6) velocities."""
        return np.einsum("mi,mi->m", self.levers, velocities[self.body]).astype(np.float32)

    def totals(self, forces: np.ndarray, count: int) -> np.ndarray:
        """Return the force and torque on each of so many bodies, as (count, 6), from a force on each of these."""
        return np.stack([np.bincount(self.body, lever * forces, count) for lever in self.levers.T], 1)

    def masses(self, weights: np.ndarray, count: int) -> np.ndarray:
        """Return the (count, 6, 6) masses that the bodies would gain if each of these had a mass."""
        return np.stack([self.totals(weights * lever, count) for lever in self.levers.T], 1)


@dataclass(frozen=True, eq=False)
class BodyFaces(Attached):
    """The faces that free bodies close, in the order of the bodies. The index is into a flat grid of vectors.

    closed: the share of each that is closed.
    cells: (m, 2), the cells whose pressures act on it from below and above, or 0 for none.
    is_borrowed: (m, 2), whether such a cell stands in for one in a gap that is too narrow for the grid.
    """

    closed: np.ndarray
    cells: np.ndarray
    is_borrowed: np.ndarray

    @functools.cached_property
    def rows(self) -> tuple[Buffer, Buffer, Buffer]:
        """J: where each body's entries start, each entry's cell, and its force and torque for a unit of pressure."""
        count, most = int(self.body[-1]) + 1, 2 * len(self.body)
        rows = Buffer.empty(count + 1, np.int32), Buffer.empty(most, np.int32), Buffer.zeros(6 * most)
        starts, entries = np.searchsorted(self.body, np.arange(count + 1)), Buffer.zeros(self.cells.max() + 1, np.int32)
        faces = (
            Buffer.of(starts, np.int32),
            Buffer.of(self.cells, np.int32),
            Buffer.of(self.closed[:, None] * self.levers),
        )
        _sum_by_cell(*(each.constant for each in faces), count, entries, *rows)
        return rows


@dataclass(frozen=True, eq=False)
class BodyCoupling:
    """Bodies' faces, their (n, 6) velocities, and their inverse masses in units of the liquid in one cell."""

    faces: BodyFaces
    velocities: np.ndarray
    inverse_masses: np.ndarray

    def impulses(self, pressure: Buffer) -> np.ndarray:
        """Return what a pressure gives each body, as (n, 6) in those units of mass."""
        return self._sum(pressure).read().reshape(-1, 6).astype(np.float64)

    def add_product(
        self, x: Buffer, scale: float, matrix: Buffer, out: Buffer, sums: Buffer | None = None, place: int = 0
    ) -> None:
        """Add `scale` Jᵀ M⁻¹ J x to `out`, on the cells that are unknowns of `matrix`, and its dot with x to a sum."""
        rows, forces = [each.constant for each in self.faces.rows], self._sum(x).constant
        _scatter(
            *rows, len(self.faces.rows[0]) - 1, self._inverses.constant, forces, scale, matrix.constant, out,
            sums or Buffer.empty(1), place, not current_device().is_gpu,
        )  # fmt: skip

    def add_gap_flow(self, rhs: Buffer) -> None:
        """Add to a right-hand side what the bodies draw into narrow gaps, or press out of them."""
        faces = self.faces
        if faces.is_borrowed.any():
            flow = (faces.closed * faces.speeds(self.velocities))[:, None] * [-1, 1]
            np.add.at(rhs.host, faces.cells[faces.is_borrowed], flow[faces.is_borrowed].astype(np.float32))

    def _sum(self, x: Buffer) -> Buffer:
        forces, rows = Buffer.zeros(6 * len(self.velocities)), self.faces.rows
        _gather(*(each.constant for each in rows), len(rows[0]) - 1, x.constant, forces)
        return forces

    @functools.cached_property
    def _inverses(self) -> Buffer:
        return Buffer.of(self.inverse_masses)


@func
def _six(values: Static, row: int) -> Any:
    return qd.Vector([values[row * 6 + k] for k in qd.static(range(6))])


@kernel
def _sum_by_cell(
    first_faces: Ints,
    beside: Ints,
    pushes: Floats,
    count: int,
    entries: Ints,
    starts: Ints,
    cells: Ints,
    weights: Floats,
) -> None:
    """`entries` holds, for each cell, one more than its last entry."""
    starts[0] = 0
    qd.loop_config(serialize=True)
    for body in range(count):
        end = starts[body]
        for side in range(2 * first_faces[body], 2 * first_faces[body + 1]):
            cell = beside[side]
            if cell > 0:
                if entries[cell] <= starts[body]:
                    cells[end], entries[cell], end = cell, end + 1, end + 1
                total = _six(weights, entries[cell] - 1) + (1 - 2 * (side & 1)) * _six(pushes, side >> 1)
                for k in qd.static(range(6)):
                    weights[6 * (entries[cell] - 1) + k] = total[k]
        starts[body + 1] = end


@kernel
def _gather(starts: Ints, cells: Ints, weights: Floats, count: int, x: Floats, forces: Floats) -> None:
    in_runs_of(32)
    for body in range(count):
        total = qd.Vector.zero(qd.f32, 6)
        for entry in range(starts[body], starts[body + 1]):
            total += x[cells[entry]] * _six(weights, entry)
        for k in qd.static(range(6)):
            forces[body * 6 + k] = total[k]


@kernel
def _scatter(
    starts: Ints, cells: Ints, weights: Floats, count: int, inverse_masses: Floats, forces: Floats, scale: float,
    matrix: Floats, out: Floats, sums: Floats, place: int, serial: Static,
) -> None:  # fmt: skip
    in_order()
    for body in range(count):
        force = _six(forces, body)
        change = qd.Vector([scale * _six(inverse_masses, body * 6 + k).dot(force) for k in qd.static(range(6))])
        qd.atomic_add(sums[place], change.dot(force))
        for entry in range(starts[body], starts[body + 1]):
            cell = cells[entry]
            flow = qd.select(diagonal_at(matrix, cell) > 0, _six(weights, entry).dot(change), 0.0)
            if qd.static(serial):
                out[cell] = out[cell] + flow
            else:
                qd.atomic_add(out[cell], flow)
