"""Chain forces draw a sheet of acid into strands, which an operator of our own sways as they eat into a slab."""

import numpy as np

import vitriol as vt


def sway(world: vt.World, clock: vt.Clock) -> None:
    """Push the acid from side to side, twice a second, at up to 4 m/s²."""
    particles = world.liquid("acid").particles
    particles["velocity"][:, 0] += 4 * np.cos(4 * np.pi * clock.middle) * clock.kicks(particles)


@vt.shot_pass
def pour(cell: float, chain: float) -> vt.Simulation:
    steps: list[vt.Operator] = [
        vt.Emit("acid", vt.Nozzle((0, 1, 0), (0, -1, 0), radius=0.003, stretch=200), speed=1.0),
        vt.Gravity("acid"),
        vt.CurlNoise("acid", 3.0, size=0.12),  # Chain forces sharpen what is there, so they need a seed.
        vt.Shaping("acid", radius=0.06, toward_major=chain, settle=7),
        sway,
        vt.Contact("acid"),
        vt.Carve("slab", by="acid", rate=0.15),
        vt.Flip("acid"),
        vt.Sink("acid", vt.touching, rate=20),
    ]
    slab = vt.Solid(vt.Box((-0.7, 0, -0.25), (0.7, 0.15, 0.25)), cell)
    return vt.Simulation(vt.World(acid=vt.Liquid(cell), slab=slab, floor=vt.Walls.floor()), steps)


def shot(take: vt.Take, resolution: int = 80, chain: float = 55.0) -> vt.Delivery:
    eaten = pour(1 / resolution, chain)
    acid = vt.LiquidMaterial((0.25, 0.9, 0.05), depth=0.02, emission=(0.1, 0.55, 0.01))
    return vt.Delivery(
        clips=[vt.meshed_liquid(eaten, "acid"), vt.meshed_solid(eaten, "slab")],
        materials={"acid": acid, "slab": vt.Material((0.5, 0.45, 0.4), cut_color=(0.12, 0.08, 0.04))},
        camera=vt.Camera((0.6, 1.2, 2.3), (0, 0.5, 0)),
    )
