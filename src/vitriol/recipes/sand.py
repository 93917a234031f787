"""Sand spills from a gap in a tomb's wall, clumps and streaks as it falls, and runs down its own heap."""

from typing import Annotated

import numpy as np

import vitriol as vt

LIP = np.array([0.0, 2.1, -0.55])
HEAP = [(0.0, -0.05), (1.5, -0.05), (1.5, 0.0), (1.1, 0.05), (0.75, 0.2), (0.15, 0.56), (0.07, 0.59), (0.0, 0.6)]
LIFE = 1.2  # Seconds from the lip until a grain has come to rest, and counts as part of the heap.
COLOR = (0.62, 0.42, 0.2)


def heap() -> vt.Mesh:
    """Return the sand that has fallen before, at its angle of repose."""
    return vt.lathe(HEAP, (0.0, 0.0, -0.15), segments=96)


@vt.shot_pass
def pour(particles: int, shaping: float, size: float) -> vt.Simulation:
    """Simulate the sand."""
    world = vt.World(
        particles=vt.Swarm(radius=0.002 * (500_000 / particles) ** 0.5, cell=0.06, lifetime=LIFE),
        heap=vt.Solid(heap(), 0.025),
        floor=vt.Walls.floor(),
    )
    slumps = vt.Track({0.2 * n: (1 + 0.45 * np.sin(2.4 * n * n)) * particles / LIFE for n in range(40)}, "smooth")
    falling = vt.between("age", high=0.55, soft=0.15)
    steps: list[vt.Operator] = [
        vt.Emit(
            "particles", vt.Nozzle(LIP, (0, -0.3, 1), 0.025, stretch=22), 0.8, spread=6, scatter=0.12, rate=slumps,
            name="the gap",
        ),
        vt.Gravity("particles"),
        vt.CurlNoise("particles", 2.0, size=0.12, rate=3.0, where=falling),
        vt.Drag("particles", 1.3, where=vt.some(0.0, soft=0.8)),
        vt.Shaping(
            "particles", size, toward_center=17 * shaping, toward_major=4 * shaping, settle=3 * shaping,
            where=falling & vt.some(0.25, soft=0.7), measure=True,
        ),
        vt.Fly("particles", bounce=0.04, friction=0.55, scatter=0.17),
    ]  # fmt: skip
    return vt.Simulation(world, steps)


def shot(
    take: vt.Take,
    particles: Annotated[int | None, "How many at once: 500,000, or 2,000,000 for final.", vt.Range(100, 1e8)] = None,
    shaping: Annotated[float, "Multiplies the shaping forces; 0 is off.", vt.Range(0, 20)] = 1.0,
    size: Annotated[float, "The shaping radius, which spaces the clumps, in metres.", vt.Range(0.005, 1)] = 0.04,
) -> vt.Delivery:
    count = particles or (2_000_000 if take.quality == "final" else 500_000)
    grain, drifts = vt.Noise(0.012, "world", 2), vt.Noise(0.3, "world", 4, 0.55)
    ground = vt.Material((1 + 0.3 * grain + 0.15 * drifts) * COLOR, roughness=1.0, bump=0.02 * drifts + 0.001 * grain)
    return vt.Delivery(
        clips=[pour(count, shaping, size).select(particles="particles")],
        still={
            "floor": vt.ground(120),
            "solids/heap": heap(),
            "solids/wall": vt.prop(vt.block_wall, (-5, 0, -1.0), (5, 0, -1.0), 3.4, 0.3, seed=3),
            "solids/ledge": vt.refined(vt.Box(LIP - (0.65, 0.14, 0.4), LIP + (0.65, -0.035, 0)).mesh(), 0.05),
        },
        materials={
            "particles": vt.sand_grains(color=COLOR),
            "floor": ground,
            "solids/heap": ground,
            **{f"solids/{name}": vt.stone(0.4, (0.06, 0.045, 0.034)) for name in ("wall", "ledge")},
        },
        camera=vt.Camera((-1.9, 1.35, 4.2), (0.0, 1.15, -0.2), fov=30),
        lights=[vt.Light((0.9, 0.55, 0.4), (1.0, 0.9, 0.75), intensity=1.6, angle=4)],
        sky=vt.Sky(zenith=(0.16, 0.2, 0.28), horizon=(0.12, 0.11, 0.1)),
        frames=60,
    )
