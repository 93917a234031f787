"""Acid hits a hanging metal staircase and its wooden beam. They burn and come down, with debris and embers."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

import vitriol as vt
from vitriol import effects as fx

MOUTH, FLIGHT = np.array([-3.9, 2.9, 3.9]), 0.45
SPITS = {0.05: (-1.8, 1.05, 0.2), 0.35: (-0.35, 1.68, 0.2), 0.75: (0.05, 3.42, 0.19)}  # Where, by when each leaves.
STAIR = ("beam", "grates", "frame", "rail", "rods")
BREAKING = {
    "fragment": (0.3, 0.6, 0.65, 0.65, 0.9), "fine": (0.15, 0.3, 0.35, 0.5, 0.45), "weak": (0.5, 0.3, 0.45, 0.25, 0.2),
    "strength": (4e5, 8e6, 1.8e7, 8e6, 5e8), "density": (900, 2000, 2000, 2000, 2000),
}  # fmt: skip
WOOD, METAL = vt.SUBSTANCES["wood"], replace(vt.SUBSTANCES["metal"], erodibility=0.52, fuel=0.3, spread=1)


def fitted(take: vt.Take, pieces: dict[str, vt.Mesh], poses: vt.Poses) -> tuple[dict[str, vt.Mesh], vt.Poses]:
    """Return pieces and their motion, stood on the stair's spot if they are far too large or small for the hall."""
    points = np.vstack([mesh.bounds for mesh in pieces.values()])
    if 0.25 <= (size := float(np.ptp(points, axis=0).max())) <= 30 or not size:
        return pieces, poses
    ends = zip(poses.names, poses.transforms[-1], strict=True)
    lowest = min((pieces[name].world_points @ pose[1, :3] + pose[1, 3]).min() for name, pose in ends)
    points = np.vstack([points, (points[0, 0], lowest, points[0, 2])])  # Where they come to rest is the floor.
    scale = float(((6.5, 3.7, 4.0) / np.ptp(points, axis=0).clip(1e-9 * size)).min())
    take.say(f"The animation is {size:.3g} m across, so it is scaled by {scale:.3g} and put in the stair's place.")
    fit = np.diag([scale, scale, scale, 1])
    fit[:3, 3] = -scale * (points.min(0) + np.ptp(points, axis=0) * (0.5, 0, 0.5))
    transforms, centers = fit @ poses.transforms @ np.linalg.inv(fit), poses.centers * scale + fit[:3, 3]
    pieces = {name: replace(mesh, transform=fit @ mesh.transform) for name, mesh in pieces.items()}
    return pieces, replace(poses, transforms=transforms, centers=centers)


@vt.shot_pass
def imported(pieces: dict[str, vt.Mesh], poses: vt.Poses) -> Callable[[int], dict[str, Any]]:
    return lambda frame: {"pieces": pieces, "poses": poses}


def shot(
    take: vt.Take,
    resolution: Annotated[int | None, "Cells along 6 m: 150, or 220 for final.", vt.Range(40, 4096)] = None,
    width: Annotated[float, "The stream's width, in metres.", vt.Range(0.02, 0.5)] = 0.12,
    bite: Annotated[float, "How fast a fresh splash digs into wood, in m/s.", vt.Range(0, 2)] = 0.13,
    delay: Annotated[float, "The seconds from a hit to its failure.", vt.Range(0, 60)] = 1.05,
    pattern: Annotated[int, "Another number gives other fragments, and another fall.", vt.Range(0, 10**6)] = 1,
    animation: Annotated[Path | None, "Rigid pieces from USD, in place of the stair and its fall."] = None,
    fire: Annotated[float, "Multiplies the flames.", vt.Range(0.01, 20)] = 1.0,
    spread: Annotated[float, "Multiplies how fast and far the fire spreads.", vt.Range(0, 100)] = 1.0,
    embers: Annotated[float, "Multiplies the embers.", vt.Range(0, 100)] = 1.0,
    chunks: Annotated[int, "How many pieces of burning debris fall.", vt.Range(0, 1000)] = 6,
    view: Annotated[float, "The camera's bearing in degrees, from +Z toward +X.", vt.Range(-360, 360)] = -21.0,
) -> vt.Delivery:
    assets = {asset.name: asset for asset in vt.hanging_staircase()}
    breaking: dict[str, Any] = {name: dict(zip(STAIR, row, strict=True)) for name, row in BREAKING.items()}
    collapse: fx.Collapse | vt.Clip = fx.Collapse(delay=delay, pattern=pattern, anchors="/piers", **breaking)
    meshes = {name: assets[name].mesh for name in STAIR}
    if animation is not None:
        pieces, poses = fitted(take, *vt.load_pieces(animation))
        meshes, collapse = {re.sub(r"/\d+$", "", name): mesh for name, mesh in pieces.items()}, imported(pieces, poses)
    substances = {name: METAL if name.split("/")[0] in STAIR[1:] else WOOD for name in meshes}
    painted = {name: assets[name].material for name in STAIR[1:4]}  # Rusty steel would be lost in the dark.
    parts = [vt.Asset(name, meshes[name], painted.get(name) or each.material(0.3)) for name, each in substances.items()]
    scene = fx.Scene(
        [*parts, replace(assets["piers"], material=vt.stone(0.5))], take, substances=substances, floor=0,
        voxel_size=6 / (resolution or (220 if take.quality == "final" else 150)),
    )  # fmt: skip

    speeds = {at: float(np.linalg.norm((at - MOUTH) / FLIGHT + (0, 9.81 * FLIGHT / 2, 0))) for at in SPITS.values()}
    spits = [
        fx.Jet(tuple(MOUTH), at, radius=width / 2, speed=speeds[at], start=start, stop=start + 0.25, roughness=0.8)
        for start, at in SPITS.items()
    ]
    runner = vt.running_figure(1.75, [(6.5, 0, 2.0), (0.5, 0, 1.5), (-7, 0, 1.0)], speed=4.6, start=1.9)
    acid = fx.Acid(
        spits, size=3.6, bite=2.2 * bite, stickiness=0.6, release=0.25, collapse=collapse, steam=0.9, delay=0.2,
        molten=[name for name in meshes if name.startswith("grates")], fire=2.8 * fire, spread=2.1 * spread,
        reach=0.9 * spread, burn_time=10, embers=embers or 1e-9, debris=chunks, wind=(0, 0, 0),
        limit=vt.Box((-3.8, -1, -2.2), (3.8, 4.4, 3.2)),
        edit={"sparks": lambda setup: setup.insert(vt.Stir("embers", "runner"), before=vt.Fly, runner=runner)},
    )  # fmt: skip
    built = scene.build(acid)
    return scene.deliver(
        built,
        clips=[built.clips["sparks"].select(runner="runner")],
        names={"acid": "liquid", "fire": "gas"},
        passes={"surface": "shapes"},
        still={"floor": vt.refined(vt.Box((-30, -0.1, -30), (30, 0, 30)).mesh(), 3.0)},
        materials={"floor": vt.stone(0.9, (0.11, 0.1, 0.09)), "runner": vt.Material((0.008,) * 3, roughness=1)},
        camera=vt.Camera((8.9 * np.sin(np.radians(view)), 3.3, 8.9 * np.cos(np.radians(view))), (0, 1.85, 0), 31),
        lights=[
            vt.Light((-0.4, 0.6, 0.8), (0.8, 0.87, 1), 1, 20),
            vt.Light((-0.5, 0.9, -0.6), (0.6, 0.75, 1), 0.7, 20),
        ],
        sky=vt.Sky(zenith=(0.1, 0.12, 0.17), horizon=(0.018, 0.021, 0.03)),
        frames=96,
    )
