"""Glowing green fuel is flung out and round, and becomes a fireball that swells, cools and contracts."""

from typing import Annotated, Literal

import vitriol as vt
from vitriol import effects as fx


def shot(
    take: vt.Take,
    resolution: Annotated[int | None, "Cells along 5 m: 90, or 140 for final.", vt.Range(16, 4096)] = None,
    detail: Annotated[Literal[1, 2, 4], "How many times finer the cells of all that shows are."] = 2,
    mass: Annotated[
        float, "The fuel, in kg. A real fireball is about 6 m across for 1 kg.", vt.Range(0.001, 1e4)
    ] = 0.1,
    radial: Annotated[float, "The outward push, in m/s².", vt.Range(0, 1e4)] = 11.0,
    vortex: Annotated[float, "The push round the axis, in m/s².", vt.Range(-1e4, 1e4)] = 40.0,
    delay: Annotated[float, "When it is lit, in seconds.", vt.Range(0, 600)] = 0.42,
    cooling: Annotated[float, "Multiplies how fast the fireball cools and contracts.", vt.Range(0, 100)] = 1.0,
    soot: Annotated[float, "Multiplies the fuel's smoke.", vt.Range(0, 100)] = 3.5,
) -> vt.Delivery:
    cells = resolution or (140 if take.quality == "final" else 90)
    scene = fx.Scene([], take, voxel_size=2 / cells, floor=0, camera=vt.Camera((0, 2.1, 6.6), (0, 1.55, 0), fov=30))
    fuel = fx.Fuel(
        fx.Pool(vt.Sphere((0, 1.5, 0), 0.3)), explode=True, size=3.27, mass=mass, radial=radial, vortex=vortex,
        delay=delay, cooling=cooling, soot=soot / 3.5, detail=detail, glow=(0.067, 1.0, 0.018),
    )  # fmt: skip
    return scene.deliver(
        fuel,
        names={"fuel": "particles", "fire": "gas"},
        still={"floor": vt.ground(160)},
        materials={"floor": vt.stone(1.2, (0.11, 0.105, 0.1))},
        lights=[vt.Light((-0.7, 0.6, 0.35), (0.65, 0.78, 1.0), intensity=1.3, angle=15)],
        sky=vt.Sky(zenith=(0.08, 0.1, 0.16), horizon=(0.025, 0.03, 0.045)),
        frames=48,
    )
