"""One implicit step of viscosity, by conjugate gradients with a multigrid preconditioner."""

import math
from dataclasses import dataclass

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Rows, in_runs_of, kernel, qd, simd_kernel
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
    """The velocity after the step, in m/s, and the error's energy norm over that of the first guess.

    spin_correction: if a stiff body spins, what to add to its velocity and drift once pressure has acted.
        Each particle then has the velocity of the chord that it moves along, which keeps the body's angular momentum.
    body_changes: in the velocities of any free bodies, as (n, 6).
    """

    velocity: Buffer
    spin_correction: tuple[Buffer, Buffer] | None
    iterations: int
    error: float
    body_changes: np.ndarray


def solve_viscosity(
    cells: WetCells, faces: ViscousFaces, velocity: Buffer, frames: RestFrames, dt_over_cell: float,
    bodies: ViscousBodies | None = None,
) -> ViscositySolution:  # fmt: skip
    """Apply viscosity, walls and constraints to the face velocities of some cells."""
    stress = Stress(cells, faces, velocity)
    rigid, residual = RigidMotions(stress), Buffer.zeros(len(stress.rhs))
    x, size, momentum = stress.on_walls, len(velocity), Buffer.empty(len(velocity))
    motions = rigid.correct(x, stress.residual(x, stress.rhs, residual))
    given = stress.unknown.constant, faces.stiffness.constant, velocity.constant
    _guess(size, *given, faces.mass.constant, x, momentum)
    stress.residual(x, stress.rhs, residual)

    negligible = 1e-13 * _product(momentum, velocity) + 1e-30
    rows = None if bodies is None else BodyRows(stress, bodies)
    iterations, error, body_changes = _conjugate_gradients(stress, rows, x, residual, negligible)
    rigid.correct(x, residual)

    _finish(size, *given, faces.gap.constant, faces.friction.constant, x)
    is_spinning = np.abs(motions[:, 3:]).max() * dt_over_cell > 1e-3
    spin_correction = rigid.spin_correction(motions, x, frames, dt_over_cell) if is_spinning else None
    return ViscositySolution(x, spin_correction, iterations, error, body_changes)


def _conjugate_gradients(
    stress: Stress, bodies: BodyRows | None, x: Buffer, r: Buffer, negligible: float
) -> tuple[int, float, np.ndarray]:
    """Return the iterations, the error, and the bodies' part of the solution. Theirs of each vector has a 6."""
    size, cycle = len(x), VCycle(stress)
    z, direction, applied = (Buffer.zeros(size) for _ in range(3))
    x6, r6 = (bodies.guess, bodies.first_residual(x)) if bodies else np.zeros((2, 0, 6))
    direction6 = applied6 = np.zeros_like(r6)

    def dot(a: Buffer, b: Buffer, a6: np.ndarray, b6: np.ndarray) -> float:
        return _product(a, b) + float(np.vdot(a6, b6))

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


def _product(a: Buffer, b: Buffer) -> float:
    sums = Buffer.empty(-(-len(a) // _RUN))
    _dot(a.constant, b.constant, len(a), sums)
    return float(sums.read().sum(dtype=np.float64))


@kernel
def _guess(
    size: int, unknown: Floats, stiffness: Floats, velocity: Floats, mass: Floats, x: Floats, momentum: Floats
) -> None:
    """Runny liquid starts from its own velocity, and stiff liquid from its body's."""
    in_runs_of(8192)
    for face in range(size):
        x[face] = x[face] + unknown[face] * (velocity[face] - x[face]) / (1 + 100 * stiffness[face])
        momentum[face] = mass[face] * velocity[face]


@kernel
def _finish(
    size: int, unknown: Floats, stiffness: Floats, velocity: Floats, gap: Floats, friction: Floats, x: Floats
) -> None:
    """Particles read the faces in a wall too. A boundary layer far thinner than a cell must not stop them."""
    in_runs_of(8192)
    for face in range(size):
        rate = qd.select(gap[face] <= 0.02, 10 * stiffness[face] + friction[face], 0.0)
        x[face] = qd.select(unknown[face] > 0, x[face], velocity[face] + rate / (1 + rate) * (x[face] - velocity[face]))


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
