"""A bronze bust heats to glowing copper, sags, drips, and pours through a hole that it melts in its table.

The table, the camera and gravity are scaled to the model, so a chess piece and a statue give the same shot.
"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np

import vitriol as vt
from vitriol import effects as fx

Point = tuple[float, float, float]


def bearing(degrees: float, rise: float) -> Point:
    return float(np.sin(np.radians(degrees))), rise, float(np.cos(np.radians(degrees)))


def shot(
    take: vt.Take,
    mesh: Annotated[Path | None, "The model to melt. Without one, a sculpted head that acts."] = None,
    unit: Annotated[Literal["m", "cm", "mm", "in"] | None, "What the file's numbers are in."] = None,
    up: Annotated[Literal["y", "z"] | None, "The file's up axis."] = None,
    resolution: Annotated[int | None, "Cells along the model: 56, or 88 for final.", vt.Range(12, 1024)] = None,
    detail: Annotated[float, "Meshing cells in each of those.", vt.Range(1, 12)] = 3.0,
    view: Annotated[float | None, "The camera's bearing in degrees, from +Z toward +X.", vt.Range(-360, 360)] = None,
    delay: Annotated[float, "When the melt begins, in seconds.", vt.Range(0, 600)] = 0.1,
    pace: Annotated[float, "How fast it heats and acts; 2 is twice as fast.", vt.Range(0.05, 20)] = 1.0,
    pose: Annotated[Path | None, "A key pose to pass through: the same mesh with its points moved."] = None,
    expression: Annotated[float, "How far the default head's mouth and eye go.", vt.Range(0, 2)] = 1.0,
    drips: Annotated[int, "How many drips run down it.", vt.Range(0, 6)] = 5,
    hole: Annotated[float, "The last radius of the table's hole, in model sizes.", vt.Range(0, 0.25)] = 0.19,
    deformed: Annotated[bool, "Also deliver the model with a fixed point count, as /shot/model."] = False,
) -> vt.Delivery:
    final = take.quality == "final"
    model = vt.prop(vt.sculpted_head, 0.5, 1.5 if final else 1) if mesh is None else vt.load_mesh(mesh, unit, up)
    low, high = model.bounds
    take.say("The model is {:.3g} m wide, {:.3g} m tall and {:.3g} m deep.".format(*high - low))
    size, foot = float((high - low).max()), np.array([(low[0] + high[0]) / 2, low[1], (low[2] + high[2]) / 2])
    if not 1e-4 <= size <= 1e5:
        raise vt.VitriolError(f"{mesh} is {size:.3g} m across, and must be from 0.1 mm to 100 km. Check its unit.")
    if view is None:  # From the front, unless the side is much broader.
        view = 105.0 if high[2] - low[2] > 1.2 * (high[0] - low[0]) else 15.0
    side = 90 * round(view / 90)
    axes = vt.Motion(rotate=(0, side, 0)).at(0)[:3, :3].round()
    wide, tall, deep = np.abs((high - low) @ axes) / size

    def box(*corners: Point) -> vt.Box:
        """Take corners in model sizes from the middle of its foot, with Z toward the camera."""
        return vt.Box(*np.sort(foot + size * np.array(corners) @ axes.T, 0).tolist())

    def cue(seconds: float) -> float:
        return delay + seconds / pace

    poses: dict[float, np.ndarray | vt.Mesh] = {} if pose is None else {cue(0.85): vt.load_mesh(pose, unit, up)}
    pushes = []
    if mesh is None:
        shapes, model = model.attributes, replace(model, attributes={})
        poses = poses or {cue(0.5): shapes["tilt"], cue(0.85): shapes["tilt"] + shapes["droop"]}
        for name, begin, end in (("bulge_eye", 0.5, 0.7), ("open_mouth", 0.8, 1.3)):
            pushes.append(vt.Push(shapes[name], vt.Track({cue(begin): 0, cue(end): expression}, "smooth")))

    front, wood = max(0.51, deep / 2 + 0.22), vt.SUBSTANCES["wood"].material(0.22 * size)
    top = vt.refined(box((-0.9, -0.05, -front - 0.1), (0.9, 0, front)).mesh(), 0.03 * size)  # To carry its grain.
    table, floor = (
        vt.Asset("table", top, replace(wood, color=wood.color * (0.5, 0.4, 0.36))),
        foot - (0, 0.62 * size, 0),
    )
    scene = fx.Scene(
        [vt.Asset("bust", model), table], take, substances={"/bust": "bronze", "/table": "wood"}, gravity=3 * size,
        floor=floor[1], voxel_size=size / (resolution or (88 if final else 56)),
    )  # fmt: skip
    melting = fx.Melting(
        "/bust", start=delay, pace=pace, poses=poses, pushes=pushes, drips=drips, side=side, hole=hole * size,
        hollow=False, thicken=False, detail=detail, deformed=deformed,
    )  # fmt: skip

    feet = [(x, z) for x in (-0.83, 0.75) for z in (-front - 0.03, front - 0.15)]
    legs = {f"solids/leg_{n}": box((x, -0.62, z), (x + 0.08, -0.05, z + 0.08)).mesh() for n, (x, z) in enumerate(feet)}
    half = max(wide / 2, 0.5)
    shots = {  # Close on the model, and then down with it, to see what pours through the table.
        cue(at): vt.Camera.framing(box((-half, under, -0.1), (half, over * tall, 0.1)).bounds, view, 12, 24, 1.06)
        for at, under, over in ((0.9, -0.05, 1.0), (1.4, -0.1, 0.97), (2.5, -0.42, 0.62), (2.9, -0.47, 0.55))
    }
    return scene.deliver(
        melting,
        names={"solids/bust": "melt"},
        passes={"solids": "table"},
        still={"floor": vt.ground(24 * size, floor.tolist())} | legs,
        materials=dict.fromkeys(legs, vt.Material((0.055, 0.026, 0.013), roughness=0.7))
        | {"floor": vt.Material((0.015,) * 3, roughness=0.9)},
        lights=[
            vt.Light(bearing(view - 54, 0.58), (1.0, 0.95, 0.88), intensity=0.35, angle=15),
            vt.Light(bearing(view + 12, 0.02), (1.0, 0.9, 0.8), intensity=0.25, angle=40),
        ],
        sky=vt.Sky.studio(0.85, rotate=view),
        camera=vt.Camera.moving(shots),
        frames=72,
    )
