"""Two identical jets, some way apart, which fall on one endless floor."""

import vitriol as vt


@vt.shot_pass
def jets(apart: float) -> vt.Simulation:
    world = vt.World(water=vt.Liquid(0.01), floor=vt.Walls.floor())
    pours = [vt.Emit("water", vt.Nozzle((x, 0.5, 0), (0, 0.5, 1), 0.06), 2.0) for x in (-apart / 2, apart / 2)]
    return vt.Simulation(world, [*pours, vt.Gravity("water"), vt.Flip("water")])


def shot(take: vt.Take, apart: float = 2.0) -> vt.Delivery:
    return vt.Delivery([jets(apart).select(particles="water")], frames=18)
