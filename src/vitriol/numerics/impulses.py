"""Contact between rigid pieces and distance fields, by sequential impulses with Coulomb friction (Catto 2005).

A rigid-body library needs convex hulls or meshes, which a solid that is eaten on every step does not have.
"""

import numpy as np

from vitriol.core.compute.kernels import Floats, Vecs, in_runs_of, kernel, qd

FEELERS = 192
"""The points of a piece that can touch things."""


def resolve_contacts(
    velocities: np.ndarray, spins: np.ndarray, inverse_inertias: np.ndarray, arms: np.ndarray, distance: np.ndarray,
    normal: np.ndarray, moving: np.ndarray, dt: float, friction: float, cell: float,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """Return velocities and spins with which no feeler enters what is nearest to it within `dt` seconds.

    inverse_inertias: (n, 3, 3), in the world, for a unit of mass.
    arms: (n, FEELERS, 3), from each centre of mass.
    distance, normal, moving: of what is nearest to each feeler, which does not give way.
    """
    # A feeler may close its gap. One that is in too deep backs out gently, or the piece would leap.
    least = np.where(distance > 0, -distance, np.minimum(0.2 * np.maximum(-distance - 0.1 * cell, 0), 0.05 * cell)) / dt
    velocities, spins, inertias, arms = (
        np.array(each, np.float32).reshape(-1, 3) for each in (velocities, spins, inverse_inertias, arms)
    )
    pushes = np.zeros_like(arms)
    _solve(
        len(spins),
        FEELERS,
        inertias,
        arms,
        least.astype(np.float32),
        normal,
        moving,
        friction,
        pushes,
        velocities,
        spins,
    )
    return velocities, spins


@kernel
def _solve(
    count: int, feelers: int, inertias: Vecs, arms: Vecs, least: Floats, normal: Vecs, moving: Vecs, friction: float,
    pushes: Vecs, velocities: Vecs, spins: Vecs,
) -> None:  # fmt: skip
    in_runs_of(1)
    for n in range(count):
        velocity, spin = velocities[n], spins[n]
        inverse = qd.Matrix.rows([inertias[3 * n], inertias[3 * n + 1], inertias[3 * n + 2]])
        for visit in range(16 * feelers):
            i = n * feelers + visit % feelers
            arm, up = arms[i], normal[i]
            relative, lever = velocity + spin.cross(arm) - moving[i], arm.cross(up)
            pressed = pushes[i].dot(up)
            along = pushes[i] - pressed * up
            pressed = qd.max(pressed + (least[i] - relative.dot(up)) / (1 + lever.dot(inverse @ lever)), 0.0)
            slide = relative - relative.dot(up) * up
            lever = arm.cross(slide) / qd.max(slide.norm(), 1e-12)
            along -= slide / (1 + lever.dot(inverse @ lever))
            along *= qd.min(friction * pressed / qd.max(along.norm(), 1e-12), 1.0)
            change = pressed * up + along - pushes[i]
            pushes[i] = pressed * up + along
            velocity += change
            spin += inverse @ arm.cross(change)
        velocities[n], spins[n] = velocity, spin
