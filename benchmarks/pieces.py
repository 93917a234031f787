"""Acid rains on 200 bricks, which all tumble in their places or are all held still."""

import itertools

import numpy as np

import vitriol as vt


@vt.shot_pass
def rain(moving: bool) -> vt.Simulation:
    centres = 0.12 * np.array(list(itertools.product(range(10), range(2), range(10))))
    bricks = {f"brick/{n}": vt.Box((c - 0.045).tolist(), (c + 0.045).tolist()) for n, c in enumerate(centres)}
    turns, times = np.random.default_rng(0).normal(0, 30, (200, 3)) * moving, np.linspace(0, 1, 25)
    transforms = [
        [vt.Motion(rotate=t * turn, pivot=c).at(0) for turn, c in zip(turns, centres, strict=True)] for t in times
    ]
    world = vt.World(
        acid=vt.Liquid(0.02),
        set=vt.Solid(bricks, 0.01, vt.Poses(list(bricks), times, np.array(transforms), centres)),
        tank=vt.Walls((-0.08, -0.08, -0.08), (1.16, 9, 1.16)),
    )
    steps: list[vt.Operator] = [
        vt.Fill("acid", vt.Box((-0.08, 0.2, -0.08), (1.16, 0.28, 1.16))),
        vt.Gravity("acid"),
        vt.Contact("acid", "set"),
        vt.Stick("acid", "set"),
        vt.Carve("set", "acid", 0.01),
        vt.Flip("acid"),
    ]
    return vt.Simulation(world, steps)


def shot(take: vt.Take, moving: bool = True) -> vt.Delivery:
    return vt.Delivery([rain(moving).select(particles="acid")], frames=12)
