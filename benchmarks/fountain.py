"""A steady pour on to a ball, which drains away, for as many frames as are asked."""

from collections.abc import Callable

import vitriol as vt


@vt.shot_pass
def pour() -> vt.Simulation:
    world = vt.World(water=vt.Liquid(0.03), ball=vt.Solid(vt.Sphere((0.02, 0.3, 0), 0.12), 0.015))
    steps: list[vt.Operator] = [
        vt.Emit("water", vt.Nozzle((0, 0.55, 0), (0, -1, 0), 0.07), 0.6),
        vt.Gravity("water", (0, -2, 0)),
        vt.Flip("water"),
        vt.Sink("water", ~vt.near(vt.Box((-1, 0, -1), (1, 1, 1)))),
    ]
    return vt.Simulation(world, steps)


@vt.shot_pass
def surface(poured: vt.Clip) -> Callable[[int], dict[str, vt.Mesh]]:
    return lambda frame: {"liquid": vt.liquid_surface(poured[frame]["water"])}


def shot(take: vt.Take) -> vt.Delivery:
    poured = pour()
    return vt.Delivery([poured.select(particles="water"), surface(poured)])
