"""Contact between rigid bodies and SDFs, by sequential impulses with Coulomb friction (Catto 2005).

A rigid-body library needs convex hulls or meshes, which a solid that is eaten on every step does not have.
"""

import numpy as np

from vitriol.core.compute.kernels import Floats, Vecs, in_runs_of, kernel, qd

CONTACT_SAMPLES = 192
"""How many points on a piece's surface are tested for contact."""


def resolve_contacts(
    velocities: np.ndarray, spins: np.ndarray, inverse_inertias: np.ndarray, arms: np.ndarray, distance: np.ndarray,
    normal: np.ndarray, wall: np.ndarray, dt: float, friction: np.ndarray, cell: float,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """Return velocities and spins with which no sample enters what is nearest to it within `dt` seconds.

    inverse_inertias: (n, 3, 3), in the world, for a unit of mass.
    friction: each body's coefficient.
    arms: (n, CONTACT_SAMPLES, 3), from each centre of mass.
    distance, normal, wall: the distance, normal and velocity of what is nearest to each sample, whose mass is infinite.
    """
    # A sample may close its gap. One that is in too deep backs out gently, or the piece would leap.
    recovery = np.minimum(0.2 * np.maximum(-distance - 0.1 * cell, 0), 0.05 * cell)
    min_speed = np.where(distance > 0, -distance, recovery) / dt
    velocities, spins, inertias, arms = (
        np.array(each, np.float32).reshape(-1, 3) for each in (velocities, spins, inverse_inertias, arms)
    )
    impulses = np.zeros_like(arms)
    contacts = arms, min_speed.astype(np.float32), normal, wall
    _solve(len(spins), CONTACT_SAMPLES, inertias, *contacts, friction.astype(np.float32), impulses, velocities, spins)
    return velocities, spins


@kernel
def _solve(
    count: int, samples: int, inertias: Vecs, arms: Vecs, min_speed: Floats, normal: Vecs, wall: Vecs,
    friction: Floats, impulses: Vecs, velocities: Vecs, spins: Vecs,
) -> None:  # fmt: skip
    in_runs_of(1)
    for n in range(count):
        velocity, spin = velocities[n], spins[n]
        inverse = qd.Matrix.rows([inertias[3 * n], inertias[3 * n + 1], inertias[3 * n + 2]])
        for visit in range(16 * samples):
            i = n * samples + visit % samples
            arm, up = arms[i], normal[i]
            relative, lever = velocity + spin.cross(arm) - wall[i], arm.cross(up)
            pressed = impulses[i].dot(up)
            tangent_impulse = impulses[i] - pressed * up
            pressed = qd.max(pressed + (min_speed[i] - relative.dot(up)) / (1 + lever.dot(inverse @ lever)), 0.0)
            slide = relative - relative.dot(up) * up
            lever = arm.cross(slide) / qd.max(slide.norm(), 1e-12)
            tangent_impulse -= slide / (1 + lever.dot(inverse @ lever))
            tangent_impulse *= qd.min(friction[n] * pressed / qd.max(tangent_impulse.norm(), 1e-12), 1.0)
            change = pressed * up + tangent_impulse - impulses[i]
            impulses[i] = pressed * up + tangent_impulse
            velocity += change
            spin += inverse @ arm.cross(change)
        velocities[n], spins[n] = velocity, spin
