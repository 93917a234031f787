"""An arc of burning liquid splashes on a wall, pools at its foot and goes on burning."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np

import vitriol as vt
from vitriol import effects as fx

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


def wall() -> vt.Asset:
    """Return the wall, in its bricks."""
    box = WALL.mesh()
    corners = box.points[box.faces]
    uvs = np.stack([(corners[..., 0] + corners[..., 2]) / 3.3, corners[..., 1] / 2.2], -1)
    return vt.Asset("wall", vt.Mesh(box.points, box.faces, uvs), vt.Material((0.8, 0.8, 0.8), bricks(), roughness=0.9))


def with_wall_named(setup: fx.Setup) -> fx.Setup:
    """Give the set its own name in the cache."""
    return replace(setup, elements={"wall" if name == "colliders" else name: e for name, e in setup.elements.items()})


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
    camera = vt.Camera((-3.9, 1.8, 6.3), (-1.1, 1.2, 0), fov=30)
    scene = fx.Scene([wall()], take, voxel_size=2.5 / cells, floor=0, camera=camera)
    aim = vt.Track({0: (1, 0.3, -0.06), 0.6 * duration: (1, 0.27, 0.1), duration: (1, 0.08, 0.04)}, "smooth")
    pressure = vt.Track({0: speed, 0.85 * duration: speed, duration: 0.75 * speed})
    jet = fx.Jet(tuple(MUZZLE), direction=aim, radius=0.02, speed=pressure, stop=duration)
    burning = fx.Fuel(
        jet, size=3.27, density=700, kind=fuel, fierceness=fierceness, soot=soot / 1.5, detail=detail,
        edit={"blaze": with_wall_named},
    )  # fmt: skip
    return scene.deliver(
        burning,
        names={"fuel": "liquid", "fire": "gas"},
        still={"floor": vt.ground(120), "solids/barrel": gun()},
        materials={
            "floor": vt.stone(0.8, (0.15, 0.145, 0.14)),
            "solids/barrel": vt.Material((0.3, 0.3, 0.32), roughness=0.4, metallic=0.6),
        },
        lights=[vt.Light((-0.5, 0.7, -0.2), (0.6, 0.75, 1.0), intensity=0.25, angle=20)],
        sky=vt.Sky(zenith=(0.04, 0.055, 0.09), horizon=(0.03, 0.035, 0.05)),
        frames=66,
    )
