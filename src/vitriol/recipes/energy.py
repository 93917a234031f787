"""An orb throws off motes of light, which gather into filaments that twist about themselves."""

from typing import Annotated

import numpy as np

import vitriol as vt

ORB = (0.0, 1.25, 0.0)
LIFE = 1.6
# The corners of an icosahedron, so that the first burst is round.
WAYS = [np.roll((0, a * 0.526, b * 0.851), turn) for a in (-1, 1) for b in (-1, 1) for turn in range(3)]


@vt.shot_pass
def discharge(particles: int, shaping: float, size: float) -> vt.Simulation:
    """Simulate the motes."""
    world = vt.World(particles=vt.Swarm(radius=0.0015 * (300_000 / particles) ** 0.5, lifetime=LIFE))
    turning = vt.Motion(rotate=vt.Track({0: (0, 0, 0), 600: (21_000, 42_000, 9_000)}), pivot=ORB)
    steps: list[vt.Operator] = [
        vt.Emit(
            "particles", vt.Nozzle(ORB + 0.08 * way, way, 0.045, turning), 1.2, spread=32, scatter=0.08, inherit=0,
            rate=particles / LIFE / len(WAYS), name="the orb",
        )
        for way in WAYS
    ]  # fmt: skip
    steps += [
        vt.Radial("particles", ORB, 0.8),
        vt.Vortex("particles", ORB, 0.9, axis=(0.2, 1.0, 0.35)),
        vt.CurlNoise("particles", 1.7, size=0.36, rate=1.2),
        vt.Drag("particles", 1.6),
        vt.Shaping(
            "particles", size, toward_major=17 * shaping, around_major=6 * shaping, along_major=1.5 * shaping,
            settle=10 * shaping, where=vt.between("age", low=0.1, soft=0.1) & vt.some(0.85, soft=0.2), measure=True,
        ),
        vt.Fly("particles"),
    ]  # fmt: skip
    return vt.Simulation(world, steps)


def shot(
    take: vt.Take,
    particles: Annotated[int | None, "How many at once: 300,000, or 1,500,000 for final.", vt.Range(100, 1e8)] = None,
    shaping: Annotated[float, "Multiplies the shaping forces; 0 is off.", vt.Range(0, 20)] = 1.0,
    size: Annotated[float, "The shaping radius, which spaces the filaments, in metres.", vt.Range(0.005, 1)] = 0.08,
) -> vt.Delivery:
    count = particles or (1_500_000 if take.quality == "final" else 300_000)
    fading = vt.Ramp("age", {0: (0.5, 0.8, 1), 0.4: (0.1, 0.45, 1), 1.0: (0.3, 0.1, 0.9), LIFE: (0, 0, 0)})
    return vt.Delivery(
        clips=[discharge(count, shaping, size).select(particles="particles")],
        still={"floor": vt.ground(120)},
        materials={
            "particles": vt.light_motes(emission=fading, glow=2.0, light=3.0),
            "floor": vt.Material((0.08, 0.08, 0.09), roughness=0.3),
        },
        camera=vt.Camera((0.0, 1.5, 5.2), (0.0, 1.15, 0.0), fov=30),
        lights=[],
        sky=vt.Sky(zenith=(0.002, 0.003, 0.008), horizon=(0.004, 0.005, 0.012)),
        frames=60,
    )
