"""Separating solid boundaries: walls that push liquid and never pull it.

In a cell beside a wall, either the pressure is positive and the cell keeps its volume, or the pressure is zero and the
liquid is leaving the wall (Batty, Bertails and Bridson 2007). Policy iteration finds which: solve roughly, separate the
wall cells that are under suction, and then rejoin those that are being compressed until none is.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Rows, VecRows, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TilesView, rows_beside
from vitriol.numerics import poisson
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.coupling import BodyCoupling
from vitriol.numerics.multigrid import Multigrid
from vitriol.numerics.poisson_matrix import linked_sum, links_of, set_links
from vitriol.numerics.simd.lane_maths import reduce_max, reduce_min, vmax
from vitriol.numerics.simd.rows import (
    axis_row,
    broadcast,
    face_row,
    load_row,
    next_axis_row,
    next_row,
    store_axes,
    store_row,
)

_ROUGH = 0.03  # The relative residual at which the sign of a pressure can be trusted.
_MAX_ROUNDS = 12


@dataclass(frozen=True)
class Adhesion:
    """The negative pressure at which liquid separates from a wall, in the units of the pressure.

    `everywhere` holds in all cells, and `by_cell` adds to it.
    """

    everywhere: float = 0.0
    by_cell: Buffer | None = None


@dataclass(frozen=True)
class Separation:
    """`cells` is 1 where liquid has left a wall, and `divergence` is what such a cell's faces sum to, in m/s."""

    cells: Buffer
    divergence: Buffer

    def wall_velocity(self, tiles: TilesView, boundary: Boundary, velocity: Buffer) -> Buffer:
        """Return the solids' face velocities, changed to the liquid's where that is leaving them."""
        found = velocity.like(len(velocity))
        _separating_velocity(tiles, self.divergence.constant, velocity.constant, boundary.velocity.constant, found)
        return found


def optional(buffer: Buffer | None, shape: int | tuple[int, int] = 8) -> tuple[Any, int]:
    """Return a kernel's two arguments for a grid that may be missing: it or a placeholder, and whether it is there."""
    return (buffer or Buffer.empty(shape)).constant, int(buffer is not None)


def solve_pressure(
    system: Multigrid, rhs: Buffer, boundary: Boundary, tolerance: float, walls: Adhesion | Separation | None,
    bodies: BodyCoupling | None = None,
) -> tuple[poisson.Solution, Separation | None]:  # fmt: skip
    """Return the pressure, and where liquid leaves walls, if it does anywhere.

    walls: their adhesion; or an earlier solve's separation, beyond which none is allowed; or None for no separation.
    """
    if walls is None:
        return poisson.solve(system, rhs, tolerance, bodies=bodies), None
    state = _PolicyIteration(system, rhs, walls.cells if isinstance(walls, Separation) else None, bodies)
    rough = max(_ROUGH, tolerance) * state.scale
    state.solve_to(rough)
    for done in range(_MAX_ROUNDS):
        if not state.update_policy(boundary, walls if isinstance(walls, Adhesion) and not done else None):
            break
        if done and state.error < rough:
            break
        state.solve_to(min(rough, 0.3 * state.error))
    state.solve_to(tolerance * state.scale)
    return state.result()


class _PolicyIteration:
    """A pressure, the cells in which it is held at zero, and the system that is left for the others.

    error: the L2 norm of the residual outside those cells, and `scale` that of the right-hand side.
    """

    error: float

    def __init__(self, system: Multigrid, rhs: Buffer, separated: Buffer | None, bodies: BodyCoupling | None) -> None:
        # The bodies' part of the matrix is kept on the right-hand side.
        self._bodies, self._given, rhs = bodies, rhs, rhs if bodies is None else Buffer.of(rhs.read())
        self._full, self._rhs, self._system, self._tiles = system, rhs, system, system.tiles.view
        self._pressure, self._separated = Buffer.zeros(len(rhs)), Buffer.zeros(len(rhs))
        self._residual, self._divergence = Buffer.empty(len(rhs)), Buffer.empty(len(rhs))
        self._sums, self._iterations, self._count = Buffer.empty(2 * system.tiles.slots), 0, 0
        self._removed: Buffer | None = None
        self._spare: Multigrid | None = None
        self._measure()
        self.scale = self.error
        if separated is not None:
            self._separated = Buffer.of(separated.read())
            self._measure()
            self._constrain()

    def solve_to(self, error: float) -> None:
        """Solve on from the present pressure, until the error is as small as this."""
        if self.error > error:
            solved = poisson.solve(self._system, self._residual, error / self.error, bodies=self._bodies)
            reached, self._iterations = solved.residual * self.error, self._iterations + solved.iterations
            self._removed = solved.removed or self._removed
            self._update(solved.values)
            self.error = reached  # Measuring it would count sealed regions' means, and float32's rounding.

    def update_policy(self, boundary: Boundary, adhesion: Adhesion | None) -> bool:
        """Rejoin compressed cells, and separate those whose suction passes any `adhesion`. Say if any changed."""
        if adhesion is None and not self._count:
            return False
        limit, by_cell = (math.inf, None) if adhesion is None else (adhesion.everywhere, adhesion.by_cell)
        fraction = boundary.face_fraction.constant
        state = self._divergence.constant, self._pressure, self._separated
        _update_policy(self._tiles, fraction, min(limit, 1e30), *optional(by_cell), *state, self._sums)
        if not self._sums.read()[::2].any():
            return False
        self._measure()
        self._constrain()
        return True

    def result(self) -> tuple[poisson.Solution, Separation | None]:
        residual = self.error / self.scale if self.scale else 0.0
        solution = poisson.Solution(self._pressure, self._iterations, residual, self._removed)
        return solution, Separation(self._separated, self._divergence) if self._count else None

    def _update(self, correction: Buffer | None) -> None:
        if self._bodies is not None and (correction is not None or self._iterations):
            if correction is None:  # The policy has changed the pressure.
                self._rhs = Buffer.of(self._given.read())
            self._bodies.add_product(correction or self._pressure, -1.0, self._full.matrix, self._rhs)
        _update(
            self._tiles, self._full.matrix.constant, self._rhs.constant, self._separated.constant,
            *optional(correction), self._pressure, self._residual, self._divergence, self._sums,
        )  # fmt: skip

    def _measure(self) -> None:
        self._update(None)
        squares, count = self._sums.read().reshape(-1, 2).sum(0, dtype=np.float64)
        self.error, self._count = math.sqrt(squares), int(count)

    def _constrain(self) -> None:
        self._system = self._full
        if self._count:
            self._system = self._spare = self._full.blank() if self._spare is None else self._spare.restarted()
            _hold_at_zero(self._tiles, self._full.matrix.constant, self._separated.constant, self._system.matrix)
            self._system.coarsen()


@simd_kernel
def _update(
    tiles: TilesView, matrix: Rows, rhs: Rows, separated: Rows, correction: Rows, has_correction: int, pressure: Rows,
    residual: Rows, divergence: Rows, sums: Floats,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for row in range(has_correction * tiles.slots * 64):
        store_row(pressure, row * 8, load_row(pressure, row * 8) + load_row(correction, row * 8))
    in_runs_of(4)
    for slot in range(tiles.slots):
        squares, count = broadcast(0.0), broadcast(0.0)
        for row in range(slot * 64, slot * 64 + 64):
            diagonal, error, leaving = links_of(matrix, row * 8, 3), broadcast(0.0), broadcast(0.0)
            if reduce_max(diagonal) > 0:
                around = linked_sum(matrix, pressure, row, rows_beside(tiles.neighbours, row))
                error = load_row(rhs, row * 8) + around - diagonal * load_row(pressure, row * 8)
                held = load_row(separated, row * 8)
                leaving, error = -1.0 * held * error, qd.select(diagonal > 0, (1 - held) * error, 0.0)
                squares, count = squares + error * error, count + held
            store_row(residual, row * 8, error)
            store_row(divergence, row * 8, leaving)
        sums[2 * slot], sums[2 * slot + 1] = squares.sum(), count.sum()


@simd_kernel
def _update_policy(
    tiles: TilesView, fractions: VecRows, limit: float, extra: Rows, has_extra: int, divergence: Rows, pressure: Rows,
    separated: Rows, sums: Floats,
) -> None:  # fmt: skip
    in_runs_of(4)
    for slot in range(tiles.slots):
        changed = broadcast(0.0)
        for row in range(slot * 64, slot * 64 + 64):
            before, own = load_row(separated, row * 8), load_row(pressure, row * 8)
            now, pulled = qd.select(load_row(divergence, row * 8) < 0, 0.0, before), own + limit
            if has_extra:
                pulled += load_row(extra, row * 8)
            if reduce_min(pulled) < 0:
                beside, total = rows_beside(tiles.neighbours, row), broadcast(0.0)
                for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                    total += face_row(fractions, row * 8, beside, axis, step)
                now = qd.select(pulled < 0, qd.select(total < 5.999, 1.0, now), now)
                store_row(pressure, row * 8, (1 - now) * own)
            store_row(separated, row * 8, now)
            changed += (now - before) * (now - before)
        sums[2 * slot] = changed.sum()


@simd_kernel
def _hold_at_zero(tiles: TilesView, matrix: Rows, separated: Rows, constrained: Rows) -> None:
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        diagonal = links_of(matrix, row * 8, 3)
        if reduce_max(diagonal) > 0:
            own, beside = load_row(separated, row * 8), rows_beside(tiles.neighbours, row)
            for axis in qd.static(range(3)):
                both = (1 - own) * (1 - next_row(separated, 0, own, beside, axis, -1))
                set_links(constrained, row * 8, axis, both * links_of(matrix, row * 8, axis))
            set_links(constrained, row * 8, 3, (1 - own) * diagonal)


@simd_kernel
def _separating_velocity(tiles: TilesView, divergence: Rows, velocity: VecRows, solid: VecRows, found: VecRows) -> None:
    """A wall's face moves as the face across the cell does, but only away from the wall, up to the divergence."""
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        own, beside = load_row(divergence, row * 8), rows_beside(tiles.neighbours, row)
        u, v, w = axis_row(solid, row * 8, 0), axis_row(solid, row * 8, 1), axis_row(solid, row * 8, 2)
        for axis, wall in qd.static(((0, u), (1, v), (2, w))):
            lower = next_row(divergence, 0, own, beside, axis, -1)
            if reduce_max(vmax(own, lower)) > 0:
                here = axis_row(velocity, row * 8, axis)
                up, down = [next_axis_row(velocity, here, beside, axis, axis, step) for step in qd.static((1, -1))]
                wall += qd.max(qd.min(up - wall, own), 0.0) - qd.max(qd.min(wall - down, lower), 0.0)
        store_axes(found, row * 8, u, v, w)
