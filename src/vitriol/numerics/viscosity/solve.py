"""One implicit step of viscosity, by conjugate gradients with a multigrid preconditioner."""

import math
from dataclasses import dataclass

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Rows, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TILE_VALUES
from vitriol.numerics.liquid.rest_frames import RestFrames
from vitriol.numerics.liquid.wet_cells import WetCells
from vitriol.numerics.simd.rows import broadcast, load_row, store_row
from vitriol.numerics.viscosity.bodies import BodyRows, ViscousBodies
from vitriol.numerics.viscosity.cycle import VCycle
from vitriol.numerics.viscosity.rigid_motions import RigidMotions
from vitriol.numerics.viscosity.stress import Stress, ViscousFaces

TOLERANCE = 2e-3
MAX_ITERATIONS = 200
_RUN = 512


@dataclass(frozen=True)
class ViscositySolution:
    """The velocity after the step, as (count, 3) m/s, and the error's energy norm over that of the first guess.

    spin_correction: if a stiff body spins, what to add to its velocity and drift once pressure has acted.
        Each particle then has the velocity of the chord that it moves along, which keeps the body's angular momentum.
    body_changes: in the velocities of any free bodies, as (n, 6).
    """

    velocity: np.ndarray
    spin_correction: tuple[np.ndarray, np.ndarray] | None
    iterations: int
    error: float
    body_changes: np.ndarray


def solve_viscosity(
    cells: WetCells, faces: ViscousFaces, velocity: np.ndarray, frames: RestFrames, dt_over_cell: float,
    bodies: ViscousBodies | None = None,
) -> ViscositySolution:  # fmt: skip
    """Apply viscosity, walls and constraints to the face velocities of some cells."""
    stress = Stress(cells, faces, velocity)
    rigid, residual = RigidMotions(stress), Buffer.zeros(len(stress.rhs))
    x = Buffer.of(faces.wall * stress.fixed)
    motions = rigid.correct(x, stress.residual(x, stress.rhs, residual))
    # Runny liquid starts from its own velocity, and stiff liquid from its body's.
    guess = x.host.reshape(-1, 3)
    guess += stress.free * (velocity - guess) / (1 + 100 * faces.stiffness)
    stress.residual(x, stress.rhs, residual)

    negligible = 1e-13 * float((faces.mass * velocity**2).sum(dtype=np.float64)) + 1e-30
    rows = None if bodies is None else BodyRows(stress, bodies, faces.wall, faces.slip)
    iterations, error, body_changes = _conjugate_gradients(stress, rows, x, residual, negligible)
    rigid.correct(x, residual)

    solved = np.where(stress.free, x.read().reshape(-1, 3), velocity)
    # Particles read the faces in a wall too. A boundary layer far thinner than a cell must not stop them.
    rate = 10 * faces.stiffness + faces.friction
    solved += stress.fixed * rate / (1 + rate) * (x.read().reshape(-1, 3) - velocity)
    spin_correction = None
    if np.abs(motions[:, 3:]).max() * dt_over_cell > 1e-3:
        share = dt_over_cell / 2 * faces.stiffness / (faces.stiffness + 10)
        slots = cells.storage // TILE_VALUES
        frame = frames.velocity.take(slots, 0) * ~frames.uses_world_frame(slots, solved)[:, None]
        inward, spurious = rigid.accelerations(motions, faces.mass, frame)
        # An unconstrained body's velocity field travels with it, however low its viscosity.
        travelling = np.where(rigid.unconstrained(faces.constrained)[:, None], np.float32(dt_over_cell / 2), share)
        spin_correction = share * inward, -share * inward - travelling * spurious
    return ViscositySolution(solved, spin_correction, iterations, error, body_changes)


def _conjugate_gradients(
    stress: Stress, bodies: BodyRows | None, x: Buffer, r: Buffer, negligible: float
) -> tuple[int, float, np.ndarray]:
    """Return the iterations, the error, and the bodies' part of the solution. Theirs of each vector has a 6."""
    size, cycle = len(x), VCycle(stress)
    z, direction, applied = (Buffer.zeros(size) for _ in range(3))
    sums = Buffer.empty(-(-size // _RUN))
    x6, r6 = (bodies.guess, bodies.first_residual(x)) if bodies else np.zeros((2, 0, 6))
    direction6 = applied6 = np.zeros_like(r6)

    def dot(a: Buffer, b: Buffer, a6: np.ndarray, b6: np.ndarray) -> float:
        _dot(a.constant, b.constant, size, sums)
        return float(sums.read().sum(dtype=np.float64) + np.vdot(a6, b6))

    def precondition() -> np.ndarray:
        cycle(r, z)
        return bodies.precondition(r6) if bodies else r6

    start = product = dot(r, z, r6, z6 := precondition())
    iterations, last = 0, math.inf
    while product > max(TOLERANCE**2 * start, negligible) and iterations < MAX_ITERATIONS:
        _axpby(product / last, direction, 1.0, z.constant, size)
        if bodies:
            bodies.move_walls(direction, direction6 := product / last * direction6 + z6)
        stress.residual(direction, None, applied)
        if bodies:
            applied6 = bodies.complete(direction, direction6, applied)
        if not (curvature := -dot(direction, applied, direction6, applied6)) > 0:
            break
        _axpby(1.0, x, product / curvature, direction.constant, size)
        _axpby(1.0, r, product / curvature, applied.constant, size)
        x6, r6 = x6 + product / curvature * direction6, r6 + product / curvature * applied6
        last, product, iterations = product, dot(r, z, r6, z6 := precondition()), iterations + 1
    return iterations, 0.0 if abs(product) <= negligible else math.sqrt(abs(product / start)), x6


@simd_kernel
def _dot(a: Rows, b: Rows, size: int, sums: Floats) -> None:
    in_runs_of(64)
    for run in range((size + 511) // 512):
        total = broadcast(0.0)
        for row in range(run * 64, qd.min(run * 64 + 64, size >> 3)):
            total += load_row(a, row * 8) * load_row(b, row * 8)
        sums[run] = total.sum()


@simd_kernel
def _axpby(first: float, a: Rows, second: float, b: Rows, size: int) -> None:
    """Set `a` to a weighted sum of itself and `b`."""
    in_runs_of(8192)
    for row in range(size >> 3):
        store_row(a, row * 8, first * load_row(a, row * 8) + second * load_row(b, row * 8))
