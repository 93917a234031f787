"""A ball of burning gas in a one-metre box with an open top."""

import math
from typing import Annotated, Literal

import vitriol as vt
from vitriol import effects as fx

BURNER = [  # Deep enough to hold the lower half of the ball, in which little is alight yet.
    (0, 0), (0.09, 0), (0.095, 0.012), (0.14, 0.035), (0.168, 0.075), (0.178, 0.12), (0.168, 0.12), (0.158, 0.078),
    (0.133, 0.044), (0, 0.03),
]  # fmt: skip


def shot(
    take: vt.Take,
    resolution: Annotated[
        int | None, "Cells along the box. Left out: 64, or 96 for final, with detail 2.", vt.Range(8, 4096)
    ] = None,
    detail: Annotated[Literal[1, 2, 4] | None, "How many times finer the cells of all that shows are."] = None,
    fuel: Annotated[Literal["methane", "propane", "heptane", "gasoline"], "What burns."] = "propane",
    power: Annotated[float, "The heat released, in kW.", vt.Range(0.1, 1000)] = 28.0,
    soot: Annotated[float, "Multiplies the fuel's smoke.", vt.Range(0, 1000)] = 8.0,
    turbulence: Annotated[float, "Multiplies the added eddies; 0 leaves the physics alone.", vt.Range(0, 10)] = 1.0,
    walls: Annotated[bool, "Close the box's sides."] = True,
) -> vt.Delivery:
    cell = 1 / (resolution or (96 if take.quality == "final" else 64))
    # The side walls take the outermost cells of the box.
    box = vt.Walls((cell, 0, cell), (1 - cell, math.inf, 1 - cell)) if walls else vt.Walls.floor()
    fire = fx.Fire(
        (0.5, 0.15, 0.5), size=1.0, power=power, fuel=fuel, soot=soot, turbulence=turbulence,
        detail=detail or (1 if resolution else 2), limit=vt.Box((-1, -1, -1), (2, 0.98, 2)),
        edit={"burn": lambda setup: setup.insert(box=box)},
    )  # fmt: skip
    return fx.Scene([], take, voxel_size=cell).deliver(
        fire,
        names={"fire": "gas"},
        still={"floor": vt.ground(24, (0.5, 0, 0.5)), "burner": vt.lathe(BURNER, (0.5, 0, 0.5))},
        materials={
            "floor": vt.stone(0.25, (0.2, 0.19, 0.18)),
            "burner": vt.Material((0.1, 0.09, 0.085), roughness=0.45, metallic=0.6),
        },
        camera=vt.Camera((1.2, 0.62, 2.2), (0.5, 0.43, 0.5)),
        lights=[vt.Light((-0.6, 0.7, -0.3), (0.6, 0.75, 1.0), intensity=0.12, angle=20)],
        sky=vt.Sky(zenith=(0.03, 0.04, 0.06), horizon=(0.018, 0.021, 0.03)),
        frames=54,
    )
