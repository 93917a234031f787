"""Lava pours from a stone arm, follows a drawn path that forks, melts through a wall and builds its own banks.

The arm, path, camera, gravity and viscosity are scaled to the terrain, so a dish and a valley give the same shot.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

import vitriol as vt
from vitriol import effects as fx

HALL = 5.5  # The chamber's length in metres. Every other length here is scaled by the terrain's over this.
TRUNK = [(0, -1.75), (-0.05, -1.35), (-0.2, -1), (-0.12, -0.6)]  # As (across, downhill) from the middle.
FORKS = [[(-0.65, -0.1), (-0.9, 0.5), (-0.65, 1.2), (-0.8, 2.8)], [(0.3, -0.25), (0.7, 0.3), (0.6, 1.0), (0.85, 2.8)]]
TURNS = vt.Track({0: (0, 7, 0), 1.6: (0, -5, 0), 3.6: (0, 4, 0), 6: (0, -4, 0)}, "smooth")
LIGHTS = (((-0.3, 1, -0.25), 0.3), ((0.3, 0.4, 1), 0.14))


def floor_height(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    return -0.17 * z + 0.02 * np.sin(3.1 * x + 1.3 * z) * np.sin(2.3 * z - x)


@vt.shot_pass
def props(walls: Sequence[vt.Clip], arm: vt.Mesh, swing: vt.Motion, step: float) -> Callable[[int], dict[str, Any]]:
    """Move the arm, which is no collider since the lava runs through its fingers, beside what is left of the wall."""
    return lambda n: (
        {"solids/arm": replace(arm, transform=swing.at(n * step) @ arm.transform)}
        | {name: mesh for wall in walls for name, mesh in wall[n].items()}
    )


def shot(
    take: vt.Take,
    mesh: Annotated[Path | None, "The terrain. Without one, the floor of a stone chamber."] = None,
    unit: Annotated[Literal["m", "cm", "mm", "in"] | None, "What the terrain's and path's numbers are in."] = None,
    up: Annotated[Literal["y", "z"] | None, "Their up axis."] = None,
    solver: Annotated[Literal["flip", "levelset"], "FLIP, or the smoother level set."] = "flip",
    resolution: Annotated[int | None, "Cells along the terrain: 160, or 256 for final.", vt.Range(40, 4096)] = None,
    path: Annotated[Path | None, "Curves to follow, from OBJ or USD. The arm pours where the first begins."] = None,
    heading: Annotated[float | None, "Which way it flows, in degrees from +Z to +X.", vt.Range(-360, 360)] = None,
    width: Annotated[float, "The path's width, as a share of the terrain's length.", vt.Range(0.01, 2)] = 0.085,
    guidance: Annotated[float, "How hard straying is punished; 0 flows freely.", vt.Range(0, 20)] = 1.0,
    pour: Annotated[float, "Multiplies the rate of pouring.", vt.Range(0.1, 10)] = 1.0,
    viscosity: Annotated[float, "Multiplies the lava's viscosity.", vt.Range(0.05, 1000)] = 1.0,
    barrier: Annotated[bool, "Stand a wall across the last path."] = True,
    keys: Annotated[int, "Frames between keyframes; 0 for only those of `sculpt`.", vt.Range(0, 1000)] = 12,
    sculpt: Annotated[Path | None, "A sculpt of an exported keyframe, or a folder of them."] = None,
    cracks: Annotated[float, "The width of the material's own cracks; 0 for a sculpt's.", vt.Range(0, 10)] = 1.0,
    sculpt_as: Annotated[Literal["points", "ptex", "geometry"], "How the sculpt is delivered."] = "points",
) -> vt.Delivery:
    if mesh is None and heading is not None:
        raise vt.VitriolError("heading turns the shot on a terrain of your own. Give a mesh, or leave it out.")
    slab = vt.refined(vt.Box((-2.5, -0.15, -HALL / 2), (2.5, 0, HALL / 2)).mesh(), 0.15)
    slab = vt.Mesh(slab.points + np.outer(floor_height(*slab.points.T[::2]), (0, 1, 0)), slab.faces)
    terrain = slab if mesh is None else vt.load_mesh(mesh, unit, up)
    take.say("The terrain is {:.3g} m wide, {:.3g} m tall and {:.3g} m deep.".format(*np.ptp(terrain.bounds, axis=0)))
    if not 1e-4 <= (size := np.ptp(terrain.bounds, axis=0).max()) <= 1e5:
        raise vt.VitriolError(f"{mesh} is {size:.3g} m across, and must be from 0.1 mm to 100 km. Check its unit.")
    layout = vt.TerrainLayout.on(terrain, HALL, 0.0 if mesh is None else heading)
    scale, drawn = layout.scale, [np.array([layout.at(*point) for point in TRUNK + fork]) for fork in FORKS]
    curves = drawn if path is None else vt.load_curves(path, unit, up)
    followed = [layout.followed(curve) for curve in curves]
    if not len(followed[0]) or np.ptp([followed[0][0], curves[0][0]], axis=0)[::2].any():
        raise vt.VitriolError(f"The first curve in {path} starts off the terrain. Check its place, unit and up axis.")
    followed, parts = [each for each in followed if len(each)], {"ground": terrain}
    if barrier and not np.ptp(followed[-1], axis=0).any():
        raise vt.VitriolError(f"The last curve in {path} is too short for a wall. Lengthen it, or set barrier=false.")
    parts |= {"solid": layout.wall_across(followed[-1], 1.44, 0.4, 0.14)} if barrier else {}
    cell = HALL * scale / (resolution or (256 if take.quality == "final" else 160))
    scene = fx.Scene(parts, take, substances={"*": "stone"}, voxel_size=cell, gravity=9.81 * scale, frames=144)

    palm = layout.over(curves[0][0], up=0.72)
    arm = replace(vt.prop(vt.sculpted_arm, 2.1 * scale), transform=vt.Motion(palm, (0, layout.heading, 0)).at(0))
    swing = vt.Motion(rotate=TURNS, pivot=(palm + layout.axes @ (0, 0, -1.9 * scale)).tolist())
    hand = vt.Track(
        {n / 8: tuple(swing.at(n / 8)[:3] @ np.add((*palm, 1), (0, 0.02 * scale, 0, 0))) for n in range(49)}
    )
    speed, down = vt.Track({0: 1.2 * pour * scale, 0.7: 2.1 * pour * scale}), tuple(layout.axes @ (0, -1, 0.15))
    lava = fx.Lava(
        fx.Jet(hand, radius=0.135 * scale, speed=speed, stop=np.inf, direction=down), size=HALL * scale, paths=curves,
        width=width * HALL * scale, guidance=guidance, pull=0, viscosity=31.2 * viscosity * scale**2, ground="/ground",
        solver=solver, keys=keys, sculpt=sculpt, cracks=cracks, sculpt_as=sculpt_as,
        edit={"flow": lambda setup: setup.without(vt.Fall)} if barrier else {},  # The wall is set in the floor.
    )  # fmt: skip

    hall = vt.prop(vt.stone_chamber, 5.0, HALL, floor_height) if mesh is None else {}
    looks = {f"solids/{name}": vt.stone(0.5, vt.Attribute("color") * 0.5) for name in hall}
    looks |= {"solids/ground": vt.stone(0.6 * scale), "solids/arm": vt.stone(0.3 * scale, (0.13, 0.115, 0.105))}
    looks |= {"solids/barrier": vt.stone(0.3 * scale, heat="cut")} if barrier else {}
    camera = vt.Camera(layout.at(0.7, 3.5, up=2.85), layout.at(0, -0.3, up=0.21), fov=36)
    if mesh is not None:
        seen = np.vstack([np.add(palm, (0, 0.3 * scale, 0)), *(each[:80] for each in followed)])
        camera = vt.Camera.framing(np.array([seen.min(0), seen.max(0)]), layout.heading + 25, 32, margin=1.05)
    made = scene.deliver(
        lava, names={"lava": "liquid", "lava_hardened": "solids/hardened", "solids/solid": "solids/barrier"},
        still={f"solids/{name}": part for name, part in hall.items()}, materials=looks, camera=camera,
        lights=[vt.Light(tuple(layout.axes @ way), (0.7, 0.82, 1.0), intensity, angle=25) for way, intensity in LIGHTS],
    )  # fmt: skip
    return replace(made, clips=[made.clips[0], props(made.clips[1:], arm, swing, take.frame_duration)])
