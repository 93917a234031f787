"""Fuel in a meeting: its liquid, the gas that it burns in, and the char that it leaves."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.tracks import Number, Track, scaled
from vitriol.effects.build import Build
from vitriol.effects.fire.air import Air, Flames
from vitriol.effects.fire.burning import FLAME_KELVIN, BurningParts, as_lit, catches
from vitriol.effects.fire.reactions import hot_liquids
from vitriol.effects.fuel.fireball import Fireball
from vitriol.effects.fuel.plan import MIST, MOST_CELLS, FuelPlan
from vitriol.effects.meetings.meeting import Meeting
from vitriol.effects.meetings.member import ClearSurface, PouredMember
from vitriol.effects.meetings.share import Share
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.geometry.shapes import Box, Sphere
from vitriol.shading.looks.substances import Substance
from vitriol.shading.materials import LiquidMaterial, VolumeMaterial
from vitriol.shot.clips import Clip
from vitriol.sim.gases.catching import Catch
from vitriol.sim.gases.combustion import Burn
from vitriol.sim.gases.coupling import Blow, Evaporate, Feed, Swell
from vitriol.sim.gases.forces import Buoyancy, Swirl, Turbulence
from vitriol.sim.gases.gas import Gas
from vitriol.sim.gases.thermal import Cool, Dissipate
from vitriol.sim.liquids.flip import Flip
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.masks import between, near, touching
from vitriol.sim.particles.forces import CurlNoise, Gravity
from vitriol.sim.particles.sources import Sink
from vitriol.sim.simulation import Operator
from vitriol.sim.solids.contact import Contact, Stick
from vitriol.sim.solids.scorch import Ignition, Scorch
from vitriol.sim.where import Where

if TYPE_CHECKING:
    from vitriol.effects.fuel.effect import Fuel

_COLD: dict[str, Number] = {"fuel": 1.0, "burning": 0.0}  # `Scorch` reads the second before `Catch` has set it.


class FuelMember(PouredMember):
    """Fuel in its scene, as a liquid or as the mist of a `fireball`."""

    effect: "Fuel"
    has_flame, most_cells = True, MOST_CELLS
    thaw_rate = 0.03  # Its flames are all round a part at once.

    def __init__(self, fuel: "Fuel", scene: Scene) -> None:
        self.plan = plan = FuelPlan.of(fuel, scene)
        substance, pouring = fuel.substance("fuel"), plan.pouring_in(plan.cell)
        if fuel.explode and fuel.density is None:
            mass = fuel.mass or MIST * plan.scale.size**3 * len(pouring.pools)
            substance = replace(substance, density=mass / pouring.volume(0))
        plan = self.plan = replace(plan, pouring=pouring)
        super().__init__(fuel, pouring, substance, plan.reach, plan.cell, 3 * plan.scale.time)
        self.fireball = Fireball(fuel, plan) if fuel.explode else None
        self.pass_name, self.liquid, self.cfl = ("blast", "fuel", 2.5) if fuel.explode else ("blaze", "liquid", 3.0)
        self.drying = 0.0 if fuel.explode or fuel.glow is not None else fuel.drying
        self.air = Air(plan.scale, plan.limits[0], fuel.wind, self.travel, plan.limits[1])
        if fuel.glow is None:
            self.surface = ClearSurface("fuel", LiquidMaterial(fuel.color, 0.006 * self.scale.size, 1.4), ["fuel"])

    def damages(self, reach: np.ndarray) -> Mapping[ScenePart, Substance | None]:
        return {part: as_lit(part, self.air) for part in self.scene.near(reach) if self._chars and part.burns}

    @property
    def thaws_with(self) -> float:
        return FLAME_KELVIN if self._chars else self.kelvin

    @property
    def _chars(self) -> bool:
        """Whether its flames last for long enough to harm parts."""
        return self.effect.lit and not self.effect.explode

    def is_cold(self, meeting: Meeting) -> bool:
        """Say whether it is kept out of the gas. Alone it has one even so, which an edit may heat."""
        return meeting.is_shared and not self.effect.lit and not hot_liquids(meeting)

    def burning(self, meeting: Meeting) -> BurningParts | None:
        if not (parts := [part for part in meeting.damaged[self] if catches(part)]):
            return None
        cell, middle = self.plan.gas_cell, self.subject.mean(0)
        return BurningParts(self.effect, parts, self.air, cell, middle, 1.0, 0.0016, 10.0, self.effect.burn_away)

    def flames(self, meeting: Meeting) -> Flames | None:
        if self.is_cold(meeting):
            return None
        flames = self._blaze() if self.fireball is None else self.fireball.flames(self.air)
        if self.effect.glow is None:
            return flames
        red, green, blue = (147 / self.scale.size * each for each in self.effect.glow)
        return replace(flames, look=replace(flames.look, emission=(red, green, blue)))

    def share(self, meeting: Meeting) -> Share:
        name, (low, high) = meeting.names[self], meeting.reach.tolist()
        elements, beyond = {name: Liquid(meeting.cell, self.density)}, ~near(Box(low, high))
        if self.fireball is not None:
            spent = Sink(name, between("fuel", high=0.002) | beyond)
            solver = Flip(name, damping=7.3 / self.scale.time)
            return replace(self.fireball.mist(name), elements=elements, solvers=[solver], sinks=[spent])
        size, time, gravity, sticks = self.scale.size, self.scale.time, self.scale.gravity, self.effect.stickiness
        film, puddle = meeting.outside_pools(), meeting.outside_pools(self.slow)
        return Share(
            elements=elements,
            sources=self._sources(name, meeting.cell),
            forces=[
                Gravity(name, (0, -gravity, 0)),
                CurlNoise(name, 0.3 * gravity, size=0.076 * size, rate=5.0 / time, where=~self.slow),
                Contact(name),
                Stick(name, strength=scaled(sticks, 0.1 * gravity), grip=scaled(sticks, 3 / time), where=film),
                Stick(name, strength=0.0, grip=scaled(sticks, 6 / time), where=puddle),  # So a puddle stops.
            ],
            solvers=[Flip(name, damping=5.0 / time)],
            sinks=[Sink(name, between("fuel", high=0.01) | beyond)],
        )

    def finish(self, meeting: Meeting, live: Clip, build: Build) -> None:
        fuel, name, size = self.effect, meeting.names[self], self.scale.size
        if fuel.glow is not None:
            build.show("fuel", live, name, None, hidden=True)
        self.pouring.draw(build, "fuel", meeting.cell)
        build.draw("limit", "fuel", Box(*meeting.reach.tolist()))
        build.draw("source", "match", *(Sphere(each.position, 0.015 * size) for each in fuel.ignitions))
        view = self.plan.view
        burnt_through = self.pouring.span[0] + 5 * self.beat if self in meeting.burning and fuel.burn_away else 0
        build.views.append(replace(view, seconds=max(view.seconds, burnt_through)))

    @property
    def slow(self) -> Where:
        return between("velocity", high=0.3 * self.scale.speed, soft=0.5 * self.scale.speed)

    def matches(self, meeting: Meeting) -> tuple[Sequence[Ignition], float]:
        """Return where and when it is lit, and how near to there the liquid must come."""
        fuel, pouring = self.effect, self.pouring
        if fuel.ignitions or not fuel.lit:
            return fuel.ignitions, math.inf if self.plan.is_still else 0.08 * self.scale.size
        if fuel.delay is None and pouring.pools and hot_liquids(meeting):
            self.scene.take.say("The pool of fuel waits for the lava to light it. With a delay it lights itself.")
            return (), math.inf
        wait = (0.2 * self.scale.time if fuel.delay is None else fuel.delay) - self.preroll
        edges = [(box[0, 0], box[1, 1], box[:, 2].mean()) for box in pouring.pool_boxes]
        pools = zip(pouring.pools, edges, strict=True)
        return [Ignition(tuple(map(float, edge)), pool.start + wait) for (pool, _), edge in pools], math.inf

    def _sources(self, name: str, cell: float) -> list[Operator]:
        """Return its fills, and its emitters, whose liquid a pilot flame warms."""
        fuel, streams = self.effect, self.pouring.all_streams
        pouring = self.plan.pouring_in(cell) if cell > self.cell else self.pouring
        steps = replace(pouring, streams=[], added=[]).operators(name, _COLD)
        for seed, stream in enumerate(streams):
            lights = min(each.start for each in streams if each.name == stream.name) + (fuel.delay or 0)
            pilot = Track({lights - 1: 0.0, lights: 1.0}, "step") if fuel.delay else 1.0
            warmth = {"warmth": pilot} if fuel.lit and not fuel.ignitions else {}
            steps += stream.emitters(name, _COLD | warmth, seed)
        return steps

    def _blaze(self) -> Flames:
        fuel, size, time, gravity = self.effect, self.scale.size, self.scale.time, self.scale.gravity
        soot = scaled(fuel.soot, 4.9 / size)
        steps: list[Operator] = [
            Burn("gas", 45.0 / time, speed=1.8 * self.scale.speed, ignition=0, afterglow=0.11 * time, soot=soot),
            Cool("gas", radiation=0.5 * fuel.cooling / time),
            Dissipate("gas", 0.5 / time),
            Buoyancy("gas", (0, -gravity, 0)),
            Swirl("gas", 2.5 / time),
            Turbulence("gas", 1.7 * gravity, size=0.076 * size, rate=6.0 / time),
        ]
        look = VolumeMaterial((0.15,) * 3, 1.5, flame=215 / size, contrast=8, temperature_scale=0.97, light=1.3)
        gas = Gas(self.plan.gas_cell, self.plan.detail(fuel), fuel.kind, expansion=0.7)
        return Flames(gas, steps, self.air, look, rank=2)


def burn_fuel(meeting: Meeting, member: FuelMember) -> Share:
    """Return how liquid fuel and the gas act on each other, and the marks of burning liquid on the set."""
    fuel, name = member.effect, meeting.names[member]
    if member.is_cold(meeting):
        return Share()
    if member.fireball is not None:
        return member.fireball.burning(name, member.density * meeting.cell)
    size, time, speed, (matches, reach) = (
        member.scale.size,
        member.scale.time,
        member.scale.speed,
        member.matches(meeting),
    )
    spread = 0.45 * speed if fuel.spread is None else fuel.spread
    char = Scorch(
        "marks", meeting.set_name, name, delay=0.3 * time, speed=0.06 * speed, reach=0.05 * size, patience=math.inf,
        burning=between("burning", 1e-12),
    )  # fmt: skip
    return Share(
        forces=[Blow(name, by="gas", rate=0.3 / time), Swell(name, by="gas", gain=0.02)],
        marking=[char] if meeting.damaged[member] else [],
        flaming=[
            Feed("gas", by=name, grip=500.0 / time),
            Catch(name, "gas", spread, ignitions=matches, reach=reach, patience=2 * max(time, 0.5)),
            Evaporate(name, into="gas", flux=scaled(fuel.fierceness, member.plan.flux)),
            # The rush of air strips liquid that is in flight.
            Evaporate(name, into="gas", flux=scaled(fuel.fierceness, 0.018 * speed), where=~touching & ~member.slow),
        ],
    )
