"""An explosion: fuel at rest is flung out and round as a mist, is lit, swells, and contracts as it cools."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from vitriol.core.tracks import Track, scaled
from vitriol.effects.fuel.plan import MIST, FuelPlan
from vitriol.effects.setup import Setup
from vitriol.geometry.shapes import Box, Sphere
from vitriol.sim.gases.combustion import Burn
from vitriol.sim.gases.coupling import Blow, Evaporate, Feed, Swell
from vitriol.sim.gases.flow import Flow
from vitriol.sim.gases.forces import Buoyancy, Swirl, Turbulence
from vitriol.sim.gases.gas import FUELS, Gas
from vitriol.sim.gases.injection import Inject
from vitriol.sim.gases.thermal import Cool, Dissipate
from vitriol.sim.liquids.flip import Flip
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.particles.attributes import Assign
from vitriol.sim.particles.forces import CurlNoise, Drag, Radial, Vortex
from vitriol.sim.particles.sources import Sink
from vitriol.sim.simulation import Operator
from vitriol.sim.where import Where, between, during, near

if TYPE_CHECKING:
    from vitriol.effects.fuel.effect import Fuel

_FUSE = 0.42  # From the first push to the flash, in the action's own time.


def fireball(fuel: "Fuel", plan: FuelPlan, solids: dict[str, Any]) -> Setup:
    """Return the mist and its fire, which act on each other. Nothing starts with any velocity."""
    size, time, speed, unit = plan.scale.size, plan.scale.time, plan.scale.speed, plan.scale.gravity / 9.81
    pouring, fuse = plan.pouring, _FUSE * time if fuel.delay is None else fuel.delay
    mass = fuel.mass or MIST * size**3 * len(pouring.pools)
    mist = Liquid(plan.cell, fuel.density or mass / pouring.volume(0))
    fills, forces, flashes = list[Operator](), list[Operator](), list[Operator]()
    last, lighting = -np.inf, FUELS[fuel.kind].autoignition + 60
    for number, ((pool, shapes), box) in enumerate(zip(pouring.pools, pouring.pool_boxes, strict=True)):
        start, own = pool.start - fuel.preroll, between("pool", number, number) if len(pouring.pools) > 1 else None
        flash = max(min((each.time for each in fuel.ignitions), default=start + fuse), start)
        last, attributes = max(last, flash), {"fuel": 1.0} | ({} if own is None else {"pool": float(number)})
        fills += replace(pouring, pools=[(pool, shapes)]).operators("fuel", attributes)
        forces += _flinging(fuel, plan, box, max(flash - fuse, start), own)
        heart = Sphere(box.mean(0).tolist(), 0.18 * size)
        flashes += [  # The flash heats all of it.
            Assign("fuel", "warmth", 1.0, during(flash) if own is None else during(flash) & own, rate=8.0 / time),
            Inject("gas", heart, temperature=lighting, start=flash, stop=flash + 0.1 * time, name="the flash"),
        ]

    def until_collapse(before: float, after: float = 0.0) -> Track:
        return Track({last + 0.6 * time: before, last + 0.75 * time: after}, "smooth")

    steps: list[Operator] = [
        *fills,
        Drag("fuel", 6.0 / time),
        *forces,
        Blow("fuel", by="gas", rate=1.5 / time),
        Swell("fuel", by="gas", gain=0.3),
        Flip("fuel"),
        Sink("fuel", between("fuel", high=0.002) | ~near(Box(*plan.reach.tolist()))),
        Feed("gas", by="fuel", grip=200.0 / time),
        *(flashes if fuel.lit else ()),
        Evaporate("fuel", into="gas", flux=scaled(fuel.fierceness, mist.density * mist.cell / 2 / (0.4 * time))),
        Burn(
            "gas", until_collapse(40.0 / time, 1.0 / time), speed=2.45 * speed, ignition=0, push=0.3,
            afterglow=until_collapse(0.05 * time, 0.6 * time), soot=scaled(fuel.soot, 11.4 / size),
        ),
        Cool("gas", rate=until_collapse(0.0, 4.0 * fuel.cooling / time), radiation=0.3 * fuel.cooling / time),
        Dissipate("gas", 0.3 / time),
        Buoyancy("gas", (0, -1.5 * unit, 0)),  # It hangs in the air for long enough to be seen to contract.
        Swirl("gas", until_collapse(3.0 / time)),
        Turbulence("gas", until_collapse(10.0 * unit), size=0.107 * size, rate=4.0 / time),
        Flow("gas", limit=plan.limit, wind=fuel.wind),
    ]  # fmt: skip
    elements = {"fuel": mist, "gas": Gas(plan.gas_cell, fuel.detail, fuel.kind)}
    return Setup(elements | solids, steps, cfl=2.5, preroll=fuel.preroll)


def _flinging(fuel: "Fuel", plan: FuelPlan, box: np.ndarray, start: float, where: Where | None) -> list[Operator]:
    """Return the forces that fling the pool in a box out and round from `start`."""
    time, gravity, (wide, tall, deep) = plan.scale.time, plan.scale.gravity, np.ptp(box, axis=0)
    heart = tuple((box.mean(0) - (0, 0.4 * max(min(wide, deep) - tall, 0), 0)).tolist())  # A puddle is thrown upward.

    def pulse(given: float | None, usual: float) -> Track:
        peak = usual * gravity if given is None else given
        return Track({start + 0.05 * time: 0.0, start + 0.15 * time: peak, start + 0.45 * time: 0.0}, "smooth")

    return [
        Radial("fuel", heart, pulse(fuel.radial, 1.12), where=where),
        Vortex("fuel", heart, pulse(fuel.vortex, 4.08), axis=(0.25, 1, 0.45), where=where),
        CurlNoise("fuel", pulse(None, 2.55), size=0.067 * plan.scale.size, rate=2.0 / time, where=where),
    ]
