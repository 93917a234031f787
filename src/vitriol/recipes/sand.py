"""Sand spills from a gap in a tomb's wall, clumps and streaks as it falls, and builds a heap."""

from typing import Annotated

import numpy as np

import vitriol as vt
from vitriol import effects as fx

LIP = np.array([0.0, 2.1, -0.55])
COLOR = (0.62, 0.42, 0.2)


def shot(
    take: vt.Take,
    particles: Annotated[int | None, "How many at once: 500,000, or 2,000,000 for final.", vt.Range(100, 1e8)] = None,
    shaping: Annotated[float, "Multiplies the shaping forces; 0 is off.", vt.Range(0, 20)] = 1.0,
    size: Annotated[float, "The shaping radius, which spaces the clumps, in metres.", vt.Range(0.005, 1)] = 0.04,
) -> vt.Delivery:
    count = particles or (2_000_000 if take.quality == "final" else 500_000)
    scene = fx.Scene([], take, floor=0.0, voxel_size=float(np.clip(0.024 * (500_000 / count) ** 0.25, 0.012, 0.03)))
    slumps = vt.Track({0.2 * n: 0.036 * (1 + 0.06 * np.sin(2.4 * n * n)) for n in range(40)}, "smooth")
    sand = fx.Sand(
        fx.Jet(tuple(LIP), direction=(0, -0.3, 1), radius=slumps, stretch=13, speed=1.1, fan=5), size=2.1, count=count,
        shaping=shaping, shaping_radius=size, repose=35, color=COLOR,
    )  # fmt: skip

    grain, drifts = vt.Noise(0.012, "world", 2), vt.Noise(0.3, "world", 4, 0.55)
    ground = vt.Material((1 + 0.3 * grain + 0.15 * drifts) * COLOR, roughness=1.0, bump=0.02 * drifts + 0.001 * grain)
    return scene.deliver(
        sand,
        names={"sand": "particles"},
        still={
            "floor": vt.ground(120),
            "solids/wall": vt.prop(vt.block_wall, (-5, 0, -1.0), (5, 0, -1.0), 3.4, 0.3, seed=3),
            "solids/ledge": vt.refined(vt.Box(LIP - (0.65, 0.14, 0.4), LIP + (0.65, -0.035, 0)).mesh(), 0.05),
        },
        materials={
            "floor": ground,
            **{f"solids/{name}": vt.stone(0.4, (0.06, 0.045, 0.034)) for name in ("wall", "ledge")},
        },
        camera=vt.Camera((-1.9, 1.35, 4.2), (0.0, 1.0, -0.2), fov=31),
        lights=[vt.Light((0.9, 0.55, 0.4), (1.0, 0.9, 0.75), intensity=1.6, angle=4)],
        sky=vt.Sky(zenith=(0.16, 0.2, 0.28), horizon=(0.12, 0.11, 0.1)),
        frames=96,
    )
