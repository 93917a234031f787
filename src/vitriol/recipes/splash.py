"""Water pours from a spillway on to a stone ball, and is pulled into sheets and strands as it falls."""

from typing import Annotated

import numpy as np

import vitriol as vt
from vitriol import effects as fx

LIP = np.array([0.0, 2.1, -0.55])
BALL = vt.Sphere((0.0, 0.62, 0.12), 0.42)
PLINTH = vt.Cylinder((0.0, 0.0, 0.12), (0.0, 0.26, 0.12), 0.3)


def shot(
    take: vt.Take,
    particles: Annotated[int | None, "How many at once: 400,000, or 1,500,000 for final.", vt.Range(100, 1e8)] = None,
    shaping: Annotated[float, "Multiplies the shaping forces; 0 is off.", vt.Range(0, 20)] = 1.0,
    size: Annotated[float, "The shaping radius, which spaces the strands, in metres.", vt.Range(0.005, 1)] = 0.042,
) -> vt.Delivery:
    count = particles or (1_500_000 if take.quality == "final" else 400_000)
    scene = fx.Scene({"ball": BALL, "plinth": PLINTH}, take, floor=0.0)
    surge = vt.Track({0: 0.9, 0.5: 1.3, 1.1: 1.05, 1.6: 1.5, 2.2: 1.1, 3.0: 1.35}, "smooth")
    spillway = fx.Jet(tuple(LIP), direction=(0, -0.05, 1), radius=0.022, stretch=36, speed=surge, fan=2)
    water = fx.Water(
        spillway, form="drops", size=2.1, count=count, shaping=shaping, shaping_radius=size, color=(0.55, 0.82, 0.92),
        particles=True, edit={"pour": lambda setup: setup.renamed(colliders="stone")},
    )  # fmt: skip
    return scene.deliver(
        water,
        names={"water_particles": "particles"},
        still={
            "floor": vt.ground(120),
            "solids/wall": vt.prop(vt.block_wall, (-5, 0, -1.0), (5, 0, -1.0), 3.4, 0.3),
            "solids/spillway": vt.Box(LIP - (0.9, 0.14, 0.4), LIP + (0.9, -0.03, 0)).mesh(),
        },
        materials={
            "floor": vt.stone(0.5, (0.06, 0.063, 0.065)),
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
