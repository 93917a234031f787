"""A ball of burning gas in a one-metre box with an open top."""

import math
from typing import Annotated, Literal

import vitriol as vt

BURNER = [  # Deep enough to hold the lower half of the ball, in which little is alight yet.
    (0, 0), (0.09, 0), (0.095, 0.012), (0.14, 0.035), (0.168, 0.075), (0.178, 0.12), (0.168, 0.12), (0.158, 0.078),
    (0.133, 0.044), (0, 0.03),
]  # fmt: skip


@vt.shot_pass
def burn(
    resolution: int, detail: int, fuel: str, power: float, soot: float, turbulence: float, walls: bool
) -> vt.Simulation:
    """Simulate the fire."""
    gas = vt.Gas(1 / resolution, detail, fuel)
    # The side walls take the outermost cells of the box.
    box = vt.Walls((gas.cell, 0, gas.cell), (1 - gas.cell, math.inf, 1 - gas.cell)) if walls else vt.Walls.floor()
    ball = vt.Sphere((0.5, 0.15, 0.5), 0.1)
    steps: list[vt.Operator] = [
        vt.Inject("gas", ball, fuel=1000 * power / gas.fuel.energy, temperature=400, flicker=0.7, name="the ball"),
        vt.Inject("gas", ball, temperature=900, stop=0.05, name="the match"),
        vt.Burn("gas", soot=soot),
        vt.Buoyancy("gas"),
        vt.Swirl("gas", 8.0 * turbulence),
        vt.Turbulence("gas", 14.0 * turbulence, size=0.07, rate=8.0),
        vt.Flow("gas", limit=vt.Box((-1, -1, -1), (2, 0.98, 2))),
    ]
    return vt.Simulation(vt.World(gas=gas, box=box), steps, cfl=2.0)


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
    cells, finer = resolution or (96 if take.quality == "final" else 64), detail or (1 if resolution else 2)
    return vt.Delivery(
        clips=[burn(cells, finer, fuel, power, soot, turbulence, walls).select(gas="gas")],
        still={"floor": vt.ground(24, (0.5, 0, 0.5)), "burner": vt.lathe(BURNER, (0.5, 0, 0.5))},
        materials={
            "gas": vt.VolumeMaterial(
                (0.15, 0.15, 0.15), density=1.5, flame=170, contrast=9, temperature_scale=0.95, light=2
            ),
            "floor": vt.stone(0.25, (0.2, 0.19, 0.18)),
            "burner": vt.Material((0.1, 0.09, 0.085), roughness=0.45, metallic=0.6),
        },
        camera=vt.Camera((1.2, 0.62, 2.2), (0.5, 0.43, 0.5)),
        lights=[vt.Light((-0.6, 0.7, -0.3), (0.6, 0.75, 1.0), intensity=0.12, angle=20)],
        sky=vt.Sky(zenith=(0.03, 0.04, 0.06), horizon=(0.018, 0.021, 0.03)),
        frames=54,
    )
