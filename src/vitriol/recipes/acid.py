"""Three spits of green acid hit a model, steam, eat into it and set it on fire.

The floor, the mouth, the camera and gravity are scaled to the model, so a teacup and a tower give the same shot.
"""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

import numpy as np

import vitriol as vt
from vitriol import effects as fx

STONE = vt.Material((0.5, 0.47, 0.41), roughness=0.55)
Point = tuple[float, float, float]


def shot(
    take: vt.Take,
    mesh: Annotated[Path | None, "The model to eat. Without one, a jar on a plinth."] = None,
    unit: Annotated[Literal["m", "cm", "mm", "in"] | None, "What the file's numbers are in."] = None,
    up: Annotated[Literal["y", "z"] | None, "The file's up axis."] = None,
    resolution: Annotated[int | None, "Cells along the model: 80, or 128 for final.", vt.Range(16, 4096)] = None,
    view: Annotated[float | None, "The camera's bearing in degrees, from +Z toward +X.", vt.Range(-360, 360)] = None,
    side: Annotated[float, "Where the acid comes from, in degrees from the usual view.", vt.Range(-180, 180)] = 30.0,
    aim: Annotated[Point | None, "One point to hit, in metres, in place of three."] = None,
    duration: Annotated[float, "How long the three spits last, in seconds.", vt.Range(0.01, 600)] = 1.4,
    width: Annotated[float, "The stream's width, as a share of the model's size.", vt.Range(0.005, 0.5)] = 0.042,
    bite: Annotated[float, "How fast a fresh splash digs, in model sizes a second.", vt.Range(0, 2)] = 0.34,
    stickiness: Annotated[float, "How hard the acid clings; 0 runs off like water.", vt.Range(0, 10)] = 1.0,
    release: Annotated[float, "The share of eaten matter that turns to acid.", vt.Range(0, 1)] = 0.05,
    preroll: Annotated[float, "Seconds of acid before the first frame.", vt.Range(0, 600)] = 0.0,
    steam: Annotated[float, "Multiplies the steam; 0 leaves it out.", vt.Range(0, 100)] = 1.0,
    fire: Annotated[float, "Multiplies the flames; 0 leaves them out.", vt.Range(0, 20)] = 1.0,
    delay: Annotated[float, "How long a place is eaten before it burns, in seconds.", vt.Range(0, 600)] = 0.75,
    spread: Annotated[float, "Multiplies how fast and far the fire spreads.", vt.Range(0, 100)] = 1.0,
    coverage: Annotated[Path | None, "The most that burns: a shape, or the model painted white there."] = None,
    ignite: Annotated[tuple[float, float, float, float] | None, "One more fire: X, Y, Z, and when."] = None,
    substance: Annotated[Literal["wood", "stone", "metal"], "How it is eaten, burns and scorches."] = "wood",
) -> vt.Delivery:
    if not fire and (ignite or coverage):
        raise vt.VitriolError("fire is 0, so ignite and coverage would do nothing. Raise it, or leave them out.")
    assets = vt.amphora() if mesh is None else vt.load_assets(mesh, unit, up)
    points = np.concatenate([asset.mesh.world_points for asset in assets])
    low, high = points.min(0), points.max(0)
    size, centre = float((high - low).max()), (low + high) / 2
    take.say("The model is {:.3g} m wide, {:.3g} m tall and {:.3g} m deep.".format(*high - low))
    if not 1e-4 <= size <= 1e5:
        raise vt.VitriolError(f"{mesh} is {size:.3g} m across, and must be from 0.1 mm to 100 km. Check its unit.")
    scene = fx.Scene(
        [vt.Asset(asset.name, asset.mesh, asset.material or STONE) for asset in assets], take,
        substances={"*": dataclasses.replace(vt.SUBSTANCES[substance], spread=1.0)}, gravity=3 * size, floor=low[1],
        voxel_size=size / (resolution or (128 if take.quality == "final" else 80)),
    )  # fmt: skip

    girth = max(float(np.prod(high - low)) ** (1 / 3), 0.4 * size)
    front = 115.0 if high[2] - low[2] > 1.2 * (high[0] - low[0]) else 20.0  # The side, if that is much broader.
    # The mouth is out of the picture, and the flatter the model, the more it looks down on it.
    bearing, rise = np.radians(front + side), max(0.8 - 2 * (high[1] - low[1]) / size, 0.06)
    away = max(1.5 * size, 1.15 * np.linalg.norm(high - low))
    mouth = centre + away * np.array([np.sin(bearing), rise, np.cos(bearing)])
    spit = fx.Jet(tuple(mouth), aim or "*", radius=0.45 * width * girth, speed=2.6 * size, stop=duration, bursts=3)
    acid = fx.Acid(
        spit, size=size, bite=bite * girth, stickiness=stickiness, release=release, preroll=preroll, steam=steam,
        fire=fire, delay=delay, spread=spread, coverage=None if coverage is None else vt.load_mesh(coverage, unit, up),
        ignitions=[vt.Ignition(ignite[:3], ignite[3])] if ignite else [], embers=0,
    )  # fmt: skip
    return scene.deliver(
        acid,
        names={"acid": "liquid", "fire": "gas"},
        still={"floor": vt.ground(24 * size, (centre[0], low[1], centre[2]))},
        materials={"floor": vt.stone(0.4 * size, (0.035, 0.034, 0.036))},
        camera=vt.Camera.framing(points, front if view is None else view, 11, 20, 1.04),
        frames=72,
        first_look=9,
    )
