"""Solving for the rigid motions of each separate body of liquid, apart from the rest of the viscosity solve.

In a stiff body they cost next to nothing beside any other motion, so an iterative solver would leave them wrong, and
a blob would lose its momentum and spin. Here each body's six are found directly.
"""

import numpy as np

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vecs, in_runs_of, kernel, qd
from vitriol.core.maths import triple
from vitriol.numerics.regions import label_regions
from vitriol.numerics.viscosity.stress import Stress


class RigidMotions:
    """The bodies of a `Stress`, and the inverse of the matrix within each one's rigid motions."""

    def __init__(self, stress: Stress) -> None:
        self._stress, cells = stress, stress.cells
        links = Buffer.empty(cells.count * 4, np.int32)
        _list_links(cells.beside.constant, Buffer(cells.storage).constant, cells.count, links)
        body = label_regions(links.read().reshape(-1, 4), cells.count)
        self._count, self._body = int(body.max()) + 1, Buffer(body)
        # Whole numbers keep a turn exactly free of strain. The half cell to each face only moves its axis.
        middles = np.stack([np.bincount(body, column) for column in cells.coords.T], 1) // np.bincount(body)[:, None]
        self._arms = Buffer(cells.coords.astype(np.float32) - middles.astype(np.float32).take(body, 0))

        columns, forces = [], Buffer.zeros(len(stress.rhs))
        for motion in np.eye(6):
            moving = Buffer.zeros(len(forces))
            self._add(np.tile(motion, (self._count, 1)), moving)
            columns.append(-self._net_forces(stress.residual(moving, None, forces)))
        matrices = np.stack(columns, 2)
        scale = np.maximum(np.einsum("bii->bi", matrices), 1e-20) ** -0.5
        scale = scale[:, :, None] * scale[:, None, :]
        self._inverses = scale * np.linalg.inv(scale * matrices + 1e-6 * np.eye(6))

    def correct(self, x: Buffer, residual: Buffer) -> np.ndarray:
        """Add to `x` the rigid motions that leave no body with any net force or torque, and return them."""
        motions = np.einsum("bij,bj->bi", self._inverses, self._net_forces(residual))
        self._add(motions, x)
        return motions

    def accelerations(self, motions: np.ndarray, mass: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return on each face, in m²/s² a cell, its body's centripetal acceleration, and a spurious one.

        Advection takes the field as steady, but a body that spins as it travels takes its field along. The error is the
        cross product of its spin and its velocity in each cell's rest frame, which is not its own near other liquid.
        """
        body, weight = self._body.read(), mass @ np.ones(3, np.float32)
        sums = np.stack([np.bincount(body, weight * column) for column in self._arms.read().T], 1)
        centres, spins = sums / np.maximum(np.bincount(body, weight), 1e-20)[:, None], motions[:, 3:]
        bodies = Buffer.of(np.hstack([spins, centres, motions[:, :3] + np.cross(spins, centres)]))
        inward, spurious = Buffer.empty(mass.shape), Buffer.empty(mass.shape)
        given = self._body, self._arms, bodies, Buffer(frames)
        _accelerations(*(each.constant for each in given), len(body), inward, spurious)
        return inward.read(), spurious.read()

    def unconstrained(self, constrained: np.ndarray) -> np.ndarray:
        """Return for each cell whether its body has none of the cells that `constrained` marks."""
        body = self._body.read()
        return (np.bincount(body, constrained) == 0)[body]

    def _net_forces(self, forces: Buffer) -> np.ndarray:
        totals, count = np.zeros(6 * self._count, np.float32), len(self._body)
        serial = not current_device().is_gpu
        _sum_forces(self._body.constant, self._arms.constant, count, forces.constant, totals, serial)
        return totals.reshape(-1, 6).astype(np.float64)

    def _add(self, motions: np.ndarray, x: Buffer) -> None:
        flat, unknown = motions.astype(np.float32).ravel(), self._stress.unknown.constant
        _add_motions(self._body.constant, self._arms.constant, len(self._body), flat, unknown, x)


@kernel
def _list_links(beside: Ints, storage: Ints, count: int, links: Ints) -> None:
    """List each cell with the three below it. Dry cells join cell 0."""
    in_runs_of(4096)
    for i in range(count):
        links[i * 4] = i
        for a in qd.static(range(3)):
            below = beside[i * 6 + 2 * a]
            links[i * 4 + 1 + a] = qd.select(below > 0 or storage[i] == 0, below, i)


@kernel
def _sum_forces(body: Ints, arms: Vecs, count: int, forces: Floats, totals: Floats, serial: Static) -> None:
    qd.loop_config(serialize=serial)  # One order of sums, for any number of threads.
    for run in range((count + 255) // 256):
        total, end = qd.Vector.zero(qd.f32, 6), qd.min(run * 256 + 256, count)
        for i in range(run * 256, end):
            force = triple(forces, i * 3)
            torque = arms[i].cross(force)
            total += qd.Vector([force[0], force[1], force[2], torque[0], torque[1], torque[2]])
            if i + 1 == end or body[qd.min(i + 1, count - 1)] != body[i]:
                for n in qd.static(range(6)):
                    qd.atomic_add(totals[body[i] * 6 + n], total[n])
                total = qd.Vector.zero(qd.f32, 6)


@kernel
def _accelerations(
    body: Ints, arms: Vecs, bodies: Floats, frames: Vecs, count: int, inward: Vecs, spurious: Vecs
) -> None:
    in_runs_of(4096)
    for i in range(count):
        spin, centre, travel = [triple(bodies, body[i] * 9 + 3 * n) for n in qd.static(range(3))]
        # Arms run to cells' corners. A cell's mass is on its faces, which lie half a cell along two axes of three.
        inward[i] = spin.cross(spin.cross(arms[i] - centre + 1 / 6)) + 0.5 * (spin.norm_sqr() - spin * spin)
        spurious[i] = spin.cross(travel - frames[i])


@kernel
def _add_motions(body: Ints, arms: Vecs, count: int, motions: Floats, unknown: Floats, x: Floats) -> None:
    in_runs_of(4096)
    for i in range(count):
        speed = triple(motions, body[i] * 6) + triple(motions, body[i] * 6 + 3).cross(arms[i])
        for a in qd.static(range(3)):
            x[i * 3 + a] = x[i * 3 + a] + unknown[i * 3 + a] * speed[a]
