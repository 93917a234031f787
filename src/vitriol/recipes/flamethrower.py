"""An arc of burning liquid splashes on a wall, pools at its foot and goes on burning."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np

import vitriol as vt

LENGTH = 5.0
MUZZLE = np.array([-3.0, 1.0, 0.0])
WALL = vt.Box((1.0, 0, -1.5), (1.3, 2.2, 1.5))
BARREL = [(0, 0.16, 0.05), (0.1, 0.5, 0.028), (0.42, 0.95, 0.045)]  # From and to metres back, and the radius.


def bricks() -> np.ndarray:
    """Return a texture for each side of the wall."""
    v, u = np.mgrid[0:22:528j, 0:11:660j]
    u = u + 0.5 * (v // 1 % 2)
    shade = np.random.default_rng(0).uniform(0.75, 1.1, (23, 12, 1))[v.astype(int), u.astype(int)]
    mortar = ((v % 1 < 0.12) | (u % 1 < 0.05))[..., None]
    return np.where(mortar, (95, 92, 88), shade * (175, 150, 135)).astype(np.uint8)


def gun() -> vt.Mesh:
    """Return a barrel with a shroud and a fuel tank, on a tripod."""
    back = np.array([-1.0, -0.28, 0.0])
    pivot = MUZZLE + 0.5 * back
    rods = [(MUZZLE + a * back, MUZZLE + b * back, radius) for a, b, radius in BARREL]
    rods += [(pivot, (pivot[0] + x, 0, z), 0.016) for x, z in ((0.42, 0), (-0.25, 0.38), (-0.25, -0.38))]
    rods += [(pivot - (0.12, 0.13, 0), pivot - (0.55, 0.25, 0), 0.085)]
    return vt.union(*(vt.Cylinder(tuple(start), tuple(end), radius) for start, end, radius in rods))


@vt.shot_pass
def blaze(
    resolution: int, detail: int, fuel: str, speed: float, duration: float, fierceness: float, soot: float
) -> vt.Simulation:
    """Simulate the liquid and its fire together."""
    cell = LENGTH / resolution
    world = vt.World(
        liquid=vt.Liquid(cell / 2, density=700),
        gas=vt.Gas(cell, detail, fuel, expansion=0.7),
        wall=vt.Solid(WALL, cell / 2),
        floor=vt.Walls.floor(),
    )
    aim = vt.Track({0: (1, 0.3, -0.06), 0.6 * duration: (1, 0.27, 0.1), duration: (1, 0.08, 0.04)}, "smooth")
    pressure = vt.Track({0: speed, 0.85 * duration: speed, duration: 0.75 * speed})
    pilot = vt.Sphere(MUZZLE + (0.2, 0.05, 0), max(0.07, cell))
    lighting = vt.FUELS[fuel].autoignition + 100
    steps: list[vt.Operator] = [
        vt.Emit(
            "liquid", vt.Nozzle(MUZZLE, aim, 0.02), pressure, stop=duration, spread=1.5,
            attributes={"fuel": 1.0, "warmth": 1.0}, name="the muzzle",
        ),
        vt.Gravity("liquid"),
        vt.CurlNoise("liquid", 3.0, size=0.25, rate=5.0),
        vt.Contact("liquid"),
        vt.Stick("liquid", "wall", strength=1.0, grip=2.0, where=vt.near(WALL, cell)),
        vt.Stick("liquid", "floor", strength=0.0, grip=7.0, where=~vt.near(WALL, cell)),
        vt.Blow("liquid", by="gas", rate=0.3),
        vt.Swell("liquid", by="gas", gain=0.02),
        vt.Flip("liquid", damping=5.0),
        vt.Sink("liquid", vt.between("fuel", high=0.01) | ~vt.near(vt.Box((-4, -1, -3), (3, 4, 3)))),
        vt.Feed("gas", by="liquid", grip=500.0),
        vt.Evaporate("liquid", into="gas", flux=0.026 * fierceness),
        vt.Evaporate("liquid", into="gas", flux=0.06 * fierceness, where=~vt.touching),  # The rush of air strips it.
        vt.Inject("gas", pilot, temperature=lighting, stop=duration, name="the pilot flame"),
        vt.Burn("gas", rate=30.0, speed=6.0, afterglow=0.12, soot=soot),
        vt.Cool("gas", radiation=0.5),
        vt.Dissipate("gas", 0.5),
        vt.Buoyancy("gas"),
        vt.Swirl("gas", 4.0),
        vt.Turbulence("gas", 15.0, size=0.25, rate=6.0),
        vt.Flow("gas", limit=vt.Box((-4, -1, -2.5), (2.5, 3.0, 2.5))),
    ]  # fmt: skip
    return vt.Simulation(world, steps, cfl=3.0)


@vt.shot_pass
def surface(burning: vt.Clip) -> Callable[[int], dict[str, vt.Mesh]]:
    """Mesh the liquid."""

    def mesh(frame: int) -> dict[str, vt.Mesh]:
        world = burning[frame]
        return {"liquid": vt.liquid_surface(world["liquid"], walls=world["floor"], attributes=["fuel"])}

    return mesh


def shot(
    take: vt.Take,
    resolution: Annotated[int | None, "Cells along 5 m: 88, or 140 for final.", vt.Range(16, 4096)] = None,
    detail: Annotated[Literal[1, 2, 4], "How many times finer the cells of all that shows are."] = 2,
    fuel: Annotated[Literal["heptane", "gasoline"], "What burns."] = "heptane",
    speed: Annotated[float, "The jet's speed, in m/s.", vt.Range(1, 40)] = 9.0,
    duration: Annotated[float, "How long the jet lasts, in seconds.", vt.Range(0.05, 600)] = 1.5,
    fierceness: Annotated[float, "Multiplies how fast the liquid turns to vapour.", vt.Range(0, 20)] = 1.0,
    soot: Annotated[float, "Multiplies the fuel's smoke.", vt.Range(0, 100)] = 1.5,
) -> vt.Delivery:
    cells = resolution or (140 if take.quality == "final" else 88)
    burning = blaze(cells, detail, fuel, speed, duration, fierceness, soot)
    wall = WALL.mesh()
    upright = wall.points[wall.faces]
    across = upright[..., 0] + upright[..., 2]
    return vt.Delivery(
        clips=[burning.select(gas="gas"), surface(burning)],
        still={
            "floor": vt.ground(120),
            "solids/wall": vt.Mesh(wall.points, wall.faces, np.stack([across / 3.3, upright[..., 1] / 2.2], -1)),
            "solids/barrel": gun(),
        },
        materials={
            "gas": vt.VolumeMaterial(
                (0.15, 0.15, 0.15), density=1.5, flame=70, contrast=8, temperature_scale=0.97, light=1.3
            ),
            "liquid": vt.LiquidMaterial((0.6, 0.35, 0.1), depth=0.02, ior=1.4),
            "floor": vt.stone(0.8, (0.15, 0.145, 0.14)),
            "solids/wall": vt.Material((0.8, 0.8, 0.8), bricks(), roughness=0.9),
            "solids/barrel": vt.Material((0.3, 0.3, 0.32), roughness=0.4, metallic=0.6),
        },
        camera=vt.Camera((-3.9, 1.8, 6.3), (-1.1, 1.2, 0), fov=30),
        lights=[vt.Light((-0.5, 0.7, -0.2), (0.6, 0.75, 1.0), intensity=0.25, angle=20)],
        sky=vt.Sky(zenith=(0.04, 0.055, 0.09), horizon=(0.03, 0.035, 0.05)),
        frames=66,
    )
