"""Chain forces draw a sheet of acid into strands, which an operator of our own sways as they eat into a slab."""

import numpy as np

import vitriol as vt
from vitriol import effects as fx


def sway(world: vt.World, clock: vt.Clock) -> None:
    """Push the acid from side to side, twice a second, at up to 4 m/s²."""
    particles = world.liquid("acid").particles
    particles["velocity"][:, 0] += 4 * np.cos(4 * np.pi * clock.middle) * clock.kicks(particles)


def shot(take: vt.Take, resolution: int = 80, chain: float = 55.0) -> vt.Delivery:
    slab = vt.Box((-0.7, 0, -0.25), (0.7, 0.15, 0.25))
    scene = fx.Scene({"slab": slab}, take, substances={"slab": "stone"}, floor=0, voxel_size=1 / resolution)
    sheet = fx.Jet((0, 1, 0), radius=0.003, stretch=200, speed=1.0, stop=2.0)
    strands: list[vt.Operator] = [vt.Shaping("acid", radius=0.06, toward_major=chain, settle=7), sway]
    acid = fx.Acid(sheet, size=1.4, fire=0, edit={"spit": lambda setup: setup.insert(*strands, before=vt.Contact)})
    return scene.deliver(acid, camera=vt.Camera((0.6, 1.2, 2.3), (0, 0.5, 0)), frames=48)
