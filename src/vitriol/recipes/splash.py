"""Water pours from a spillway on to a stone ball, and is pulled into sheets and strands as it falls."""

from typing import Annotated

import numpy as np

import vitriol as vt

LIP = np.array([0.0, 2.1, -0.55])
BALL = vt.Sphere((0.0, 0.62, 0.12), 0.42)
PLINTH = vt.Cylinder((0.0, 0.0, 0.12), (0.0, 0.26, 0.12), 0.3)
GROUND = vt.Box((-9, -1, -9), (9, 0.1, 9))
LIFE = 1.0  # Seconds from the lip until a drop has landed and gone.


@vt.shot_pass
def pour(particles: int, shaping: float, size: float) -> vt.Simulation:
    """Simulate the water."""
    world = vt.World(
        particles=vt.Swarm(radius=0.0019 * (400_000 / particles) ** 0.5, cell=0.05, lifetime=LIFE),
        stone=vt.Solid({"ball": BALL, "plinth": PLINTH}, 0.02),
        floor=vt.Walls.floor(),
    )
    surge = vt.Track({0: 0.9, 0.5: 1.3, 1.1: 1.05, 1.6: 1.5, 2.2: 1.1, 3.0: 1.35}, "smooth")
    young = vt.between("age", high=0.08, soft=0.15)
    steps: list[vt.Operator] = [
        vt.Emit(
            "particles", vt.Nozzle(LIP, (0, -0.05, 1), 0.022, stretch=36), surge, spread=2, scatter=0.08,
            rate=particles / LIFE, name="the spillway",
        ),
        vt.Gravity("particles"),
        vt.CurlNoise("particles", 3.0, size=0.13, rate=3.0),
        vt.Shaping(
            "particles", size, along_minor=-10 * shaping, toward_major=(20 * shaping, ~young), settle=7 * shaping,
            where=vt.some(0.88, soft=0.1) & ~vt.near(GROUND, soft=0.15) & ~vt.near(BALL, 0.01, soft=0.06), measure=True,
        ),
        vt.Fly("particles", bounce=0.2, friction=0.05, scatter=0.17),
        vt.Sink("particles", vt.near(GROUND), rate=14.0),
    ]  # fmt: skip
    return vt.Simulation(world, steps)


def shot(
    take: vt.Take,
    particles: Annotated[int | None, "How many at once: 400,000, or 1,500,000 for final.", vt.Range(100, 1e8)] = None,
    shaping: Annotated[float, "Multiplies the shaping forces; 0 is off.", vt.Range(0, 20)] = 1.0,
    size: Annotated[float, "The shaping radius, which spaces the strands, in metres.", vt.Range(0.005, 1)] = 0.042,
) -> vt.Delivery:
    count = particles or (1_500_000 if take.quality == "final" else 400_000)
    ripples = vt.Noise(0.12, "world", 2)
    puddle = vt.CylinderMask((0, 0, 0.3), vt.Track({0.55: 0.0, 0.9: 1.0, 2.5: 1.7}), soft=0.15, ragged=0.2, grain=0.5)
    dry = vt.stone(0.5, (0.06, 0.063, 0.065))
    wet = vt.Material(
        dry.color * (1 - 0.7 * puddle),
        roughness=vt.Mix(0.75, 0.08, puddle),
        bump=vt.Mix(0.012, 0.004, puddle) * ripples,
    )
    return vt.Delivery(
        clips=[pour(count, shaping, size).select(particles="particles")],
        still={
            "floor": vt.ground(120),
            "solids/wall": vt.prop(vt.block_wall, (-5, 0, -1.0), (5, 0, -1.0), 3.4, 0.3),
            "solids/spillway": vt.Box(LIP - (0.9, 0.14, 0.4), LIP + (0.9, -0.03, 0)).mesh(),
            "solids/ball": BALL.mesh(),
            "solids/plinth": PLINTH.mesh(),
        },
        materials={
            "particles": vt.water_drops(),
            "floor": wet,
            **{
                f"solids/{name}": vt.stone(0.4, (0.035, 0.038, 0.036))
                for name in ("wall", "spillway", "ball", "plinth")
            },
        },
        camera=vt.Camera((2.2, 1.45, 4.2), (0.0, 1.1, 0.0), fov=30),
        lights=[vt.Light((-0.8, 0.7, 0.35), (1.0, 0.95, 0.88), intensity=1.8, angle=8)],
        sky=vt.Sky(zenith=(0.3, 0.4, 0.55), horizon=(0.1, 0.13, 0.17)),
        frames=60,
    )
