"""A wax head melts from the top down, from one second on. One ear stays solid, and rides down with the melt."""

from pathlib import Path

import vitriol as vt

MOUSE = [vt.Sphere((0, 0.17, 0), 0.17), vt.Sphere((0, 0.13, 0.16), 0.07), vt.Sphere((0, 0.14, 0.24), 0.025)]
EYES = [vt.Sphere((x, 0.23, 0.14), 0.025) for x in (-0.06, 0.06)]
EARS = [vt.Cylinder((x, 0.26, -0.02), (x, 0.26, 0.02), 0.08) for x in (-0.21, 0.21)]


@vt.shot_pass
def melt(model: vt.Mesh, ear: vt.Sphere, size: float, resolution: int) -> vt.Simulation:
    steps: list[vt.Operator] = [
        vt.Fill("wax", model, rest=True),
        vt.Wake("wax", [vt.Cue(1.0, over=0.1, sweep=(0, -0.4 * size, 0))]),
        vt.Heat("wax", rate=200, up_to=350, where=vt.between("awake", 0.5) & ~vt.near(ear, rest=True)),
        vt.Melt("wax", {295: 1e7, 350: 300 * size}),
        vt.Gravity("wax"),
        vt.Flip("wax"),
    ]
    world = vt.World(wax=vt.Liquid(size / resolution), floor=vt.Walls.floor(model.bounds[0, 1]))
    return vt.Simulation(world, steps)


def shot(take: vt.Take, mesh: Path | None = None, resolution: int = 40, ear: float = 0.26) -> vt.Delivery:
    model = vt.load_mesh(mesh) if mesh else vt.union(*MOUSE, *EYES, *EARS)
    low, high = model.bounds
    size, middle = max(high - low), (low + high) / 2
    tip = model.world_points[model.world_points[:, 0].argmax()]  # An ear reaches furthest along X.
    wax = melt(model, vt.Sphere(tip, ear * (high[0] - low[0])), size, resolution)
    return vt.Delivery(
        clips=[vt.meshed_melt(wax, "wax", model)],
        still={"floor": vt.ground(40 * size, (middle[0], low[1], middle[2]))},
        materials={"wax": vt.Material(vt.Mix((0.8, 0.75, 0.6), (0.7, 0.12, 0.03), by="heat"), roughness=0.3)},
        camera=vt.Camera.framing(model.bounds, azimuth=20),
        frames=96,
    )
