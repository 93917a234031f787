"""A hose of acid sweeps across a wall and back, and eats a word through it."""

from pathlib import Path

import vitriol as vt


@vt.shot_pass
def spray(wall: vt.Box, stencil: vt.Mesh, cell: float) -> vt.Simulation:
    left, right = stencil.bounds[:, 0]
    path = vt.Track({0: (left, 0.82, 0.5), 1.3: (right, 0.82, 0.5), 1.5: (right, 0.6, 0.5), 2.8: (left, 0.6, 0.5)})
    steps: list[vt.Operator] = [
        vt.Emit("acid", vt.Nozzle(path, (0, 0, -1), radius=0.035), speed=3.0, stop=2.8, spread=20),
        vt.Gravity("acid"),
        vt.Contact("acid", "wall"),
        vt.Stick("acid", "wall", strength=10, grip=6),
        vt.Carve("wall", by="acid", rate=0.5, within=stencil),
        vt.Fall("wall"),  # The middles of letters such as A and D drop out.
        vt.Flip("acid"),
        vt.Sink("acid", ~vt.near(wall, 0.6)),
    ]
    world = vt.World(acid=vt.Liquid(cell), wall=vt.Solid(wall, cell / 2), floor=vt.Walls.floor())
    return vt.Simulation(world, steps)


def shot(take: vt.Take, word: str = "ACID", font: Path | None = None, resolution: int = 40) -> vt.Delivery:
    stencil = vt.lettering(word, height=0.4, depth=0.4, center=(0, 0.55, 0), font=font, bold=0.08)
    reach = stencil.bounds[1, 0] + 0.25
    wall = vt.Box((-reach, 0, -0.03), (reach, 1, 0.03))
    eaten = spray(wall, stencil, cell=1 / resolution)
    acid = vt.LiquidMaterial((0.25, 0.9, 0.05), depth=0.02, emission=(0.1, 0.55, 0.01))
    return vt.Delivery(
        clips=[vt.meshed_solid(eaten, "wall"), vt.meshed_liquid(eaten, "acid")],
        still={"floor": vt.ground(60)},
        materials={"wall": vt.stone(0.2, (0.5, 0.42, 0.34)), "acid": acid},
        camera=vt.Camera.framing(wall.bounds, azimuth=15, elevation=8),
        frames=90,
    )
