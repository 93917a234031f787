"""Glowing green fuel is flung out and round, and becomes a fireball that swells, cools and contracts."""

from typing import Annotated, Literal

import numpy as np

import vitriol as vt

SPAN = 5.0
HEART = (0.0, 1.5, 0.0)
RADIUS = 0.3


@vt.shot_pass
def blast(
    resolution: int, detail: int, mass: float, radial: float, vortex: float, delay: float, cooling: float, soot: float
) -> vt.Simulation:
    """Simulate the fuel and its fire together. Nothing starts with any velocity."""
    cell, ball = SPAN / resolution, vt.Sphere(HEART, RADIUS)
    mist = vt.Liquid(0.4 * cell, density=mass / (4 / 3 * np.pi * RADIUS**3))
    world = vt.World(fuel=mist, gas=vt.Gas(cell, detail, "heptane"), floor=vt.Walls.floor())

    def pulse(strength: float) -> vt.Track:
        return vt.Track({0.05: 0.0, 0.15: strength, 0.45: 0.0}, "smooth")

    def until_collapse(before: float, after: float = 0.0) -> vt.Track:
        return vt.Track({delay + 0.6: before, delay + 0.75: after}, "smooth")

    embers = until_collapse(0.05, 0.6)
    steps: list[vt.Operator] = [
        vt.Fill("fuel", ball, attributes={"fuel": 1.0}, name="the fuel"),
        vt.Drag("fuel", 6.0),
        vt.Radial("fuel", HEART, pulse(radial)),
        vt.Vortex("fuel", HEART, pulse(vortex), axis=(0.25, 1, 0.45)),
        vt.CurlNoise("fuel", pulse(25.0), size=0.22, rate=2.0),
        vt.Blow("fuel", by="gas", rate=1.5),
        vt.Swell("fuel", by="gas", gain=0.3),
        vt.Flip("fuel"),
        vt.Sink("fuel", vt.between("fuel", high=0.002)),
        vt.Feed("gas", by="fuel", grip=200.0),
        vt.Assign("fuel", "warmth", 1.0, where=vt.during(delay), rate=8.0),  # The flash heats all of it.
        vt.Evaporate("fuel", into="gas", flux=2.5 * mist.density * mist.cell / 2),  # A drop lasts 0.4 s.
        vt.Inject("gas", vt.Sphere(HEART, 2 * RADIUS), temperature=550, start=delay, stop=delay + 0.1),
        vt.Burn("gas", until_collapse(40.0, 1.0), speed=8.0, ignition=0, push=0.3, afterglow=embers, soot=soot),
        vt.Cool("gas", rate=until_collapse(0.0, 4.0 * cooling), radiation=0.3 * cooling),
        vt.Dissipate("gas", 0.3),
        vt.Buoyancy("gas", (0, -1.5, 0)),
        vt.Swirl("gas", until_collapse(3.0)),
        vt.Turbulence("gas", until_collapse(10.0), size=0.35, rate=4.0),
        vt.Flow("gas", limit=vt.Box((-4, -1, -4), (4, 4.8, 4))),
    ]
    return vt.Simulation(world, steps, cfl=2.5)


def shot(
    take: vt.Take,
    resolution: Annotated[int | None, "Cells along 5 m: 90, or 140 for final.", vt.Range(16, 4096)] = None,
    detail: Annotated[Literal[1, 2, 4], "How many times finer the cells of all that shows are."] = 2,
    mass: Annotated[
        float, "The fuel, in kg. A real fireball is about 6 m across for 1 kg.", vt.Range(0.001, 1e4)
    ] = 0.1,
    radial: Annotated[float, "The outward push, in m/s².", vt.Range(0, 1e4)] = 11.0,
    vortex: Annotated[float, "The push round the axis, in m/s².", vt.Range(-1e4, 1e4)] = 40.0,
    delay: Annotated[float, "When it is lit, in seconds.", vt.Range(0, 600)] = 0.42,
    cooling: Annotated[float, "Multiplies how fast the fireball cools and contracts.", vt.Range(0, 100)] = 1.0,
    soot: Annotated[float, "Multiplies the fuel's smoke.", vt.Range(0, 100)] = 3.5,
) -> vt.Delivery:
    cells = resolution or (140 if take.quality == "final" else 90)
    burning = blast(cells, detail, mass, radial, vortex, delay, cooling, soot)
    fire = vt.VolumeMaterial(
        (0.13, 0.13, 0.13), density=4, flame=130, contrast=11, emission=(3.0, 45.0, 0.8), light=1.3
    )
    return vt.Delivery(
        clips=[burning.select(gas="gas", particles="fuel")],
        still={"floor": vt.ground(160)},
        materials={"gas": fire, "floor": vt.stone(1.2, (0.11, 0.105, 0.1))},
        hidden=["particles"],
        camera=vt.Camera((0, 2.1, 6.6), (0, 1.55, 0), fov=30),
        lights=[vt.Light((-0.7, 0.6, 0.35), (0.65, 0.78, 1.0), intensity=1.3, angle=15)],
        sky=vt.Sky(zenith=(0.08, 0.1, 0.16), horizon=(0.025, 0.03, 0.045)),
        frames=48,
    )
