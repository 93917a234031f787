"""Lava runs down a valley into a pool of fuel, and sets it alight."""

import numpy as np

import vitriol as vt


@vt.shot_pass
def flow(land: vt.Mesh, cell: float) -> vt.Simulation:
    lava, fuel = vt.Liquid(cell, density=2600, viscosity=10), vt.Liquid(cell, density=700)
    world = vt.World(lava=lava, fuel=fuel, fire=vt.Gas(1.5 * cell, 2, "heptane"), land=vt.Solid(land, cell))
    pool = vt.Box((0, -0.2, -0.7), (1.4, 0.1, 0.7))
    steps: list[vt.Operator] = [
        vt.Emit("lava", vt.Nozzle((-1.2, 0.88, -0.05), (1, -0.6, 0), radius=0.11), speed=1.0),
        vt.Gravity("lava"),
        vt.Flip("lava"),
        vt.Fill("fuel", pool, attributes={"fuel": 1.0}),
        vt.Gravity("fuel"),
        vt.Flip("fuel"),
        vt.Inject("fire", "lava", temperature=900, where=vt.near(pool, 0.05)),  # Its heat boils and lights the fuel.
        vt.Evaporate("fuel", into="fire", flux=0.3),
        vt.Burn("fire"),
        vt.Buoyancy("fire"),
        vt.Flow("fire", limit=vt.Box((-1.5, -0.2, -1.5), (1.5, 1.8, 1.5))),
    ]
    return vt.Simulation(world, steps, cfl=3)


def shot(take: vt.Take, resolution: int = 64) -> vt.Delivery:
    land = vt.terrain(3.0, lambda x, z: 0.45 * np.hypot(x - 0.7, 1.3 * z - 0.15 * np.sin(4 * x)) - 0.15)
    burning = flow(land, cell=3.0 / resolution)
    molten = vt.Material((0.03, 0.03, 0.03), emission=vt.Glow(vt.Noise(0.15, "world") * 600 + 1150), light=4)
    return vt.Delivery(
        clips=[vt.meshed_liquid(burning, "lava"), vt.meshed_liquid(burning, "fuel"), burning.select(fire="fire")],
        still={"land": land},
        materials={"land": vt.stone(0.4, (0.07, 0.06, 0.05)), "lava": molten, "fuel": vt.LiquidMaterial()},
        camera=vt.Camera((1.6, 2.3, 3.8), (0, 0.7, 0)),
        frames=96,
    )
