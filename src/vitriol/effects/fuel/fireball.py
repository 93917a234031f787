"""An explosion: fuel at rest is flung out and round as a mist, is lit, swells, and contracts as it cools."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.tracks import Track, scaled
from vitriol.effects.fire.air import Air, Flames
from vitriol.effects.fuel.plan import FuelPlan
from vitriol.effects.meetings.share import Share
from vitriol.geometry.shapes import Sphere
from vitriol.shading.materials import VolumeMaterial
from vitriol.sim.gases.combustion import Burn
from vitriol.sim.gases.coupling import Blow, Evaporate, Feed, Swell
from vitriol.sim.gases.forces import Buoyancy, Swirl, Turbulence
from vitriol.sim.gases.gas import FUELS, Gas
from vitriol.sim.gases.injection import Inject
from vitriol.sim.gases.thermal import Cool, Dissipate
from vitriol.sim.masks import between, during
from vitriol.sim.particles.attributes import Assign
from vitriol.sim.particles.forces import CurlNoise, Drag, Radial, Vortex
from vitriol.sim.simulation import Operator
from vitriol.sim.where import Where

if TYPE_CHECKING:
    from vitriol.effects.fuel.effect import Fuel

_FUSE = 0.42  # From the first push to the flash, in the action's own time.


@dataclass(frozen=True, eq=False)
class Fireball:
    """A mist and its fire, which act on each other. Nothing starts with any velocity."""

    fuel: "Fuel"
    plan: FuelPlan

    def mist(self, name: str) -> Share:
        """Return what fills its pools and flings them."""
        pouring, fills, forces = self.plan.pouring, list[Operator](), list[Operator]()
        for number, ((pool, shapes), box) in enumerate(zip(pouring.pools, pouring.pool_boxes, strict=True)):
            own = self._of_pool(number)
            attributes = {"fuel": 1.0} | ({} if own is None else {"pool": float(number)})
            fills += replace(pouring, pools=[(pool, shapes)]).operators(name, attributes)
            start = max(self._flashes[number] - self._fuse, pool.start - self.fuel.preroll)
            forces += self._flinging(name, box, start, own)
        return Share(sources=fills, forces=[Drag(name, 6.0 / self.plan.scale.time), *forces])

    def burning(self, name: str, mass: float) -> Share:
        """Return what lights the mist and turns it to vapour. A layer of it one cell deep has this `mass`, in kg/m²."""
        size, time, flashes = self.plan.scale.size, self.plan.scale.time, list[Operator]()
        lighting = FUELS[self.fuel.kind].autoignition + 60
        for number, (flash, box) in enumerate(zip(self._flashes, self.plan.pouring.pool_boxes, strict=True)):
            own, heart = self._of_pool(number), Sphere(box.mean(0).tolist(), 0.18 * size)
            flashes += [  # The flash heats all of it.
                Assign(name, "warmth", 1.0, during(flash) if own is None else during(flash) & own, rate=8.0 / time),
                Inject("gas", heart, temperature=lighting, start=flash, stop=flash + 0.1 * time, name="the flash"),
            ]
        return Share(
            forces=[Blow(name, by="gas", rate=1.5 / time), Swell(name, by="gas", gain=0.3)],
            flaming=[
                Feed("gas", by=name, grip=200.0 / time),
                *(flashes if self.fuel.lit else ()),
                Evaporate(
                    name, into="gas", flux=scaled(self.fuel.fierceness, mass / 2 / (0.4 * time)), stays_warm=0.7 * time
                ),
            ],
        )

    def flames(self, air: Air) -> Flames:
        fuel, scale, last = self.fuel, self.plan.scale, max(self._flashes)
        size, time, unit = scale.size, scale.time, scale.gravity / 9.81

        def until_collapse(before: float, after: float = 0.0) -> Track:
            return Track({last + 0.6 * time: before, last + 0.75 * time: after}, "smooth")

        steps: list[Operator] = [
            Burn(
                "gas", until_collapse(28.0 / time, 4.5 / time), speed=2.45 * scale.speed, ignition=0, push=0.3,
                afterglow=until_collapse(0.04 * time, 0.5 * time), soot=scaled(fuel.soot, 11.4 / size),
            ),
            Cool("gas", rate=until_collapse(0.0, 3.2 * fuel.cooling / time), radiation=0.15 * fuel.cooling / time),
            Dissipate("gas", until_collapse(0.3/time, 1.0 / time)),
            Buoyancy("gas", (0, -1.5 * unit, 0)),  # It hangs in the air for long enough to be seen to contract.
            Swirl("gas", until_collapse(5.0 / time, 1.0 / time)),
            Turbulence("gas", until_collapse(10.0 * unit), size=0.107 * size, rate=4.0 / time),
            # Swelling smooths its surface, which only small eddies break up again.
            Turbulence("gas", until_collapse(28.0 * unit, 2.0 * unit), size=0.045 * size, rate=8.0 / time),
        ]  # fmt: skip
        look = VolumeMaterial((0.3,) * 3, 1.8, flame=150 / size, contrast=12, light=1.3)
        air = replace(air, wisps=until_collapse(1.8, 0.7))
        return Flames(Gas(self.plan.gas_cell, self.plan.detail(fuel), fuel.kind), steps, air, look, rank=1)

    @property
    def _fuse(self) -> float:
        return _FUSE * self.plan.scale.time if self.fuel.delay is None else self.fuel.delay

    @property
    def _flashes(self) -> list[float]:
        """When each pool is lit, in seconds."""
        starts, given = [pool.start - self.fuel.preroll for pool, _ in self.plan.pouring.pools], self.fuel.ignitions
        return [max(min((each.time for each in given), default=start + self._fuse), start) for start in starts]

    def _of_pool(self, number: int) -> Where | None:
        return between("pool", number, number) if len(self.plan.pouring.pools) > 1 else None

    def _flinging(self, name: str, box: np.ndarray, start: float, where: Where | None) -> list[Operator]:
        """Return the forces that fling the pool in a box out and round from `start`."""
        scale, (wide, tall, deep) = self.plan.scale, np.ptp(box, axis=0)
        time, under = scale.time, 0.4 * max(min(wide, deep) - tall, 0)  # A puddle is thrown upward.
        heart = tuple((box.mean(0) - (0, under, 0)).tolist())

        def pulse(given: float | None, usual: float) -> Track:
            peak = usual * scale.gravity if given is None else given
            return Track({start + 0.05 * time: 0.0, start + 0.15 * time: peak, start + 0.45 * time: 0.0}, "smooth")

        return [
            Radial(name, heart, pulse(self.fuel.radial, 1.12), where=where),
            Vortex(name, heart, pulse(self.fuel.vortex, 4.08), axis=(0.25, 1, 0.45), where=where),
            CurlNoise(name, pulse(None, 2.55), size=0.067 * scale.size, rate=2.0 / time, where=where),
        ]
