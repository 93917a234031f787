"""Solving for the rigid motions of each separate body of liquid, apart from the rest of the viscosity solve.

In a stiff body they cost next to nothing beside any other motion, so an iterative solver would leave them wrong, and
a blob would lose its momentum and spin. Here each body's six are found directly.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    IVecs,
    Static,
    Vecs,
    func,
    in_order,
    in_runs_of,
    kernel,
    qd,
)
from vitriol.core.maths import triple
from vitriol.numerics.liquid.rest_frames import RestFrames, uses_moving_frame
from vitriol.numerics.regions import label_linked
from vitriol.numerics.viscosity.stress import Stress


class RigidMotions:
    """The bodies of a `Stress`, and the inverse of the matrix within each one's rigid motions."""

    def __init__(self, stress: Stress) -> None:
        self._stress, cells = stress, stress.cells
        links = Buffer.empty(cells.count * 4, np.int32)
        self._arms = Buffer.empty((cells.count, 3))
        _list_links(
            cells.beside.constant, cells.storage.constant, cells.coords.constant, cells.count, links, self._arms
        )
        self._body, self._count = label_linked(links, 4, cells.count)
        _centre_arms(
            self._body.constant, self._sums([stress.unknown], 1, moments=True).constant, cells.count, self._arms
        )

        def resistance(motion: np.ndarray) -> Buffer:
            moving = Buffer.zeros(len(stress.rhs))
            self._add(np.tile(motion, (self._count, 1)), moving)
            return stress.residual(moving, None, forces)

        forces = Buffer.zeros(len(stress.rhs))
        matrices = -self._read(self._sums(map(resistance, np.eye(6)), 6)).transpose(1, 2, 0)
        scale = np.maximum(np.einsum("bii->bi", matrices), 1e-20) ** -0.5
        scale = scale[:, :, None] * scale[:, None, :]
        self._inverses = scale * np.linalg.inv(scale * matrices + 1e-6 * np.eye(6))

    def correct(self, x: Buffer, residual: Buffer) -> np.ndarray:
        """Add to `x` the rigid motions that leave no body with any net force or torque, and return them."""
        motions = np.einsum("bij,bj->bi", self._inverses, self._read(self._sums([residual], 1))[0])
        self._add(motions, x)
        return motions

    def spin_correction(
        self, motions: np.ndarray, velocity: Buffer, frames: RestFrames, dt_over_cell: float
    ) -> tuple[Buffer, Buffer]:
        """Return what to add to the faces' velocity and drift, so that each particle moves along its body's chord.

        Advection takes the field as steady, but a body that spins as it travels takes its field along. The error is the
        cross product of its spin and its velocity in each cell's rest frame, which is not its own near other liquid.
        """
        stress, spins = self._stress, motions[:, 3:]
        masses, constrained = self._read(self._sums([stress.faces.mass, stress.constrained], 2, moments=True))
        centres = masses[:, :3] / np.maximum(masses[:, 3:4], 1e-20)
        bodies = Buffer.of(
            np.column_stack([spins, centres, motions[:, :3] + np.cross(spins, centres), constrained[:, 3]])
        )
        by_slot = Buffer.of(np.column_stack([frames.velocity, frames.wets_static]))
        given = self._body, self._arms, bodies, stress.cells.storage, by_slot, velocity, stress.faces.stiffness
        found = Buffer.empty(len(velocity)), Buffer.empty(len(velocity))
        _correct_spin(*(each.constant for each in given), stress.cells.count, dt_over_cell / 2, *found)
        return found

    def _sums(self, vectors: Iterable[Buffer], count: int, moments: bool = False) -> Buffer:
        """Return, for each of `count` vectors and each body, its net force and torque, or else `_terms`' moments."""
        totals, cells = Buffer.zeros(count * 6 * self._count), len(self._body)
        runs = Buffer.empty(8 * -(-cells // 256))
        for n, each in enumerate(vectors):
            given = self._body.constant, self._arms.constant, cells, each.constant
            _sum_by_body(*given, int(moments), runs, n * self._count, totals)
        return totals

    def _read(self, sums: Buffer) -> np.ndarray:
        return sums.read().reshape(-1, self._count, 6).astype(np.float64)

    def _add(self, motions: np.ndarray, x: Buffer) -> None:
        flat, unknown = Buffer.of(motions).constant, self._stress.unknown.constant
        _add_motions(self._body.constant, self._arms.constant, len(self._body), flat, unknown, x)


@kernel
def _list_links(beside: Ints, storage: Ints, coords: IVecs, count: int, links: Ints, arms: Vecs) -> None:
    """List each cell with the three below it. Dry cells join cell 0."""
    in_runs_of(4096)
    for i in range(count):
        links[i * 4], arms[i] = i, qd.cast(coords[i], qd.f32)
        for a in qd.static(range(3)):
            below = beside[i * 6 + 2 * a]
            links[i * 4 + 1 + a] = qd.select(below > 0 or storage[i] == 0, below, i)


@kernel
def _centre_arms(body: Ints, moments: Floats, count: int, arms: Vecs) -> None:
    """Whole numbers keep a turn exactly free of strain. The half cell to each face only moves its axis."""
    in_runs_of(4096)
    for i in range(count):
        arms[i] = arms[i] - qd.floor(triple(moments, body[i] * 6) / qd.max(moments[body[i] * 6 + 3], 1.0))


@func
def _terms(arms: Static, values: Static, i: int, moments: int) -> Any:
    """Return a cell's force and torque, or else its faces' total weight times its arm, and that weight."""
    own = triple(values, i * 3)
    first, second = own, arms[i].cross(own)
    if moments:
        first, second = own.sum() * arms[i], qd.Vector([own.sum(), 0.0, 0.0])
    return qd.Vector([first[0], first[1], first[2], second[0], second[1], second[2]])


@kernel
def _sum_by_body(
    body: Ints, arms: Vecs, count: int, values: Floats, moments: int, runs: Floats, first: int, totals: Floats
) -> None:
    """Threads sum each run's first body. One adds those up, with any other bodies' cells, so the order is fixed."""
    in_runs_of(16)
    for run in range((count + 255) // 256):
        total, leader, others = qd.Vector.zero(qd.f32, 6), 0, 0.0
        for i in range(run * 256, qd.min(run * 256 + 256, count)):
            leader = qd.select(leader > 0, leader, body[i])
            if body[i] > 0:
                if body[i] == leader:
                    total += _terms(arms, values, i, moments)
                else:
                    others = 1.0
        for n in qd.static(range(6)):
            runs[run * 8 + n] = total[n]
        runs[run * 8 + 6], runs[run * 8 + 7] = float(leader), others
    in_order()
    for run in range((count + 255) // 256):
        leader = int(runs[run * 8 + 6])
        for n in qd.static(range(6)):
            qd.atomic_add(totals[(first + leader) * 6 + n], runs[run * 8 + n])
        for i in range(run * 256, qd.select(runs[run * 8 + 7] > 0, qd.min(run * 256 + 256, count), 0)):
            if body[i] > 0 and body[i] != leader:
                own = _terms(arms, values, i, moments)
                for n in qd.static(range(6)):
                    qd.atomic_add(totals[(first + body[i]) * 6 + n], own[n])


@kernel
def _correct_spin(
    body: Ints, arms: Vecs, bodies: Floats, storage: Ints, frames: Floats, velocity: Floats, stiffness: Floats,
    count: int, half_step: float, change: Floats, drift: Floats,
) -> None:  # fmt: skip
    in_runs_of(4096)
    for i in range(count):
        spin, centre, travel = [triple(bodies, body[i] * 10 + 3 * n) for n in qd.static(range(3))]
        frame, flow, wets_static = (
            triple(frames, (storage[i] >> 9) * 4),
            triple(velocity, i * 3),
            frames[(storage[i] >> 9) * 4 + 3],
        )
        if uses_moving_frame(frame, flow, wets_static):
            travel = travel - frame
        # Arms run to cells' corners. A cell's mass is on its faces, which lie half a cell along two axes of three.
        inward = spin.cross(spin.cross(arms[i] - centre + 1 / 6)) + 0.5 * (spin.norm_sqr() - spin * spin)
        spurious = spin.cross(travel)
        for a in qd.static(range(3)):
            share = half_step * stiffness[i * 3 + a] / (stiffness[i * 3 + a] + 10)
            # An unconstrained body's velocity field travels with it, however low its viscosity.
            travelling = qd.select(bodies[body[i] * 10 + 9] > 0, share, half_step)
            change[i * 3 + a], drift[i * 3 + a] = share * inward[a], -share * inward[a] - travelling * spurious[a]


@kernel
def _add_motions(body: Ints, arms: Vecs, count: int, motions: Floats, unknown: Floats, x: Floats) -> None:
    in_runs_of(4096)
    for i in range(count):
        speed = triple(motions, body[i] * 6) + triple(motions, body[i] * 6 + 3).cross(arms[i])
        for a in qd.static(range(3)):
            x[i * 3 + a] = x[i * 3 + a] + unknown[i * 3 + a] * speed[a]
