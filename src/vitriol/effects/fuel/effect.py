"""Liquid fuel that burns in flight, in pools or as a fireball (Safvati and Ghoniem 2021)."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any, Literal

from vitriol.core.boxes import grown
from vitriol.core.errors import VitriolError
from vitriol.core.tracks import Number, Track, scaled
from vitriol.effects.build import Build
from vitriol.effects.effect import Effect, Poured
from vitriol.effects.fire.burning import scorching
from vitriol.effects.fire.effect import Fire
from vitriol.effects.fuel.fireball import fireball
from vitriol.effects.fuel.plan import FuelPlan
from vitriol.effects.passes import meshed_liquid
from vitriol.effects.scenes.colliders import colliders, voxelised
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.settings import COLOR, VECTOR, Mask, Point
from vitriol.effects.setup import Setup
from vitriol.geometry.shapes import Box, Sphere
from vitriol.geometry.solids.marks import Marks
from vitriol.shading.looks.substances import SUBSTANCES
from vitriol.shading.materials import LiquidMaterial, VolumeMaterial
from vitriol.shot.clips import Clip
from vitriol.shot.parameters import Range
from vitriol.sim.gases.catching import Catch
from vitriol.sim.gases.combustion import Burn
from vitriol.sim.gases.coupling import Blow, Evaporate, Feed, Swell
from vitriol.sim.gases.flow import Flow
from vitriol.sim.gases.forces import Buoyancy, Swirl, Turbulence
from vitriol.sim.gases.gas import Gas
from vitriol.sim.gases.thermal import Cool, Dissipate
from vitriol.sim.liquids.flip import Flip
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.particles.forces import CurlNoise, Gravity
from vitriol.sim.particles.sources import Sink
from vitriol.sim.replay import Replay
from vitriol.sim.simulation import Operator
from vitriol.sim.solids.contact import Contact, Stick
from vitriol.sim.solids.scorch import Ignition, Scorch, check_ignitions
from vitriol.sim.where import between, near, touching


@dataclass(frozen=True, eq=False)
class Fuel(Poured):
    """Liquid fuel: a jet that burns in flight, splashes and burns on; a pool that fire runs across; or an explosion.

    It lights itself, unless a `Fire` is within its reach. Parts whose substance burns are charred where it lands.
    Its passes are "blaze", or "blast" if it explodes, then "smoulder" and "surface". It delivers "fuel" and "fire".
    """

    _: KW_ONLY
    lit: Annotated[bool, "False keeps it cold, whatever `Fire` is near."] = True
    delay: Annotated[float | None, "From a source's start until it lights itself, in seconds.", Range(0, 600)] = None
    ignitions: Annotated[Sequence[Ignition], "Places and times at which it is lit, in place of that."] = ()
    kind: Annotated[Literal["heptane", "gasoline"], "What burns."] = "heptane"
    fierceness: Annotated[Number, "Multiplies how fast it turns to vapour, and so the flames.", Range(0, 20)] = 1.0
    spread: Annotated[Number | None, "How fast fire runs over it, in m/s.", Range(0, 1e4)] = None
    stickiness: Annotated[Number, "How hard it clings; 0 runs off like water.", Range(0, 10)] = 1.0
    soot: Annotated[Number, "Multiplies the smoke.", Range(0, 100)] = 1.0
    cooling: Annotated[float, "Multiplies how fast the fire cools, and a fireball contracts.", Range(0, 100)] = 1.0
    wind: Annotated[Point | Track, "In m/s.", VECTOR] = (0.0, 0.0, 0.0)
    limit: Annotated[Mask | None, "The box that its gas keeps to. By default, what the camera sees."] = None
    color: Annotated[Point, "Of the liquid.", COLOR] = (0.6, 0.35, 0.1)
    glow: Annotated[Point | None, "A colour in which it glows as a volume. It is then delivered as points.", COLOR] = (
        None
    )
    detail: Annotated[Literal[1, 2, 4], "How many times finer the flames' voxels are than the air's."] = 2
    explode: Annotated[bool, "Fling its pools out and round as a mist, and burn that as a fireball."] = False
    mass: Annotated[
        float | None, "Of an explosion's fuel, in kg. 1 kg makes a fireball about 6 m across.", Range(1e-12, 1e7)
    ] = None
    radial: Annotated[float | None, "An explosion's outward push, in m/s².", Range(0, 1e6)] = None
    vortex: Annotated[float | None, "An explosion's push round its axis, in m/s².", Range(-1e6, 1e6)] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ignitions("Fuel", self.ignitions)
        if self.explode:
            self._refuse_unused("spread stickiness", "does nothing in an explosion. Leave it out.")
        else:
            self._refuse_unused("mass radial vortex", "needs explode. Turn it on.")
        if self.glow is not None:
            self._refuse_unused("color", "does not show when it has a glow. Give one of them.")
        if self.explode and self.jets:
            raise VitriolError("Only a pool of fuel can explode. Give the jet a Fuel of its own.")
        if self.mass is not None and self.density is not None:
            raise VitriolError("Fuel has both a mass and a density; give one.")
        if not self.lit and (self.ignitions or self.delay is not None):
            raise VitriolError("Fuel is not lit, so its ignitions and delay would do nothing. Leave them out.")

    def takes(self, scene: Scene) -> Sequence[ScenePart]:
        return [*super().takes(scene), *scene.proxies_in(self.limit)]

    def is_lit_by(self, scene: Scene, fire: Fire) -> bool:
        """Say whether a `Fire` is within its reach, and so lights it."""
        if not self.lit:
            return False
        plan, place = FuelPlan.of(self, scene.without(self.takes(scene))), fire.place(scene)
        low, high = grown(plan.action, 0.15 * plan.scale.size)
        return bool(((low <= place) & (place <= high)).all())

    def among(self, scene: Scene, effects: Sequence[Effect]) -> "Fuel":
        fires = [each for each in effects if isinstance(each, Fire) and self.is_lit_by(scene, each)]
        matches = [Ignition(tuple(fire.place(scene).tolist()), fire.start) for fire in fires]
        return replace(self, ignitions=[*self.ignitions, *matches])

    def build(self, scene: Scene, build: Build) -> None:
        plan = FuelPlan.of(self, scene).with_deep_pools()
        size, limit, cell = plan.scale.size, plan.limit, plan.cell
        burns = self.lit and not self.explode
        parts = [part for part in scene.near(plan.reach) if burns and part.burns]
        solids = {"set": voxelised(parts, cell, plan.reach, scene.open_air)} if parts else {}
        solids |= colliders(scene, cell, plan.reach, parts)
        if self.explode:
            liquid, burning = "fuel", build.simulate("blast", fireball(self, plan, solids))
            look = VolumeMaterial((0.13,) * 3, 4, flame=425 / size, contrast=11, light=1.3)
        else:
            liquid, burning = "liquid", build.simulate("blaze", self._blaze(plan, solids))
            look = VolumeMaterial((0.15,) * 3, 1.5, flame=230 / size, contrast=8, temperature_scale=0.97, light=1.3)
        if parts:
            _char(build, plan, parts, burning)
        if self.glow is None:
            surface = build.add("surface", meshed_liquid(burning, liquid, attributes=["fuel"]))
            build.show("fuel", surface, liquid, LiquidMaterial(self.color, depth=0.006 * size, ior=1.4))
        else:
            red, green, blue = (147 / size * each for each in self.glow)
            look = replace(look, emission=(red, green, blue))
            build.show("fuel", burning, liquid, None, hidden=True)
        build.show("fire", burning, "gas", look)

        plan.pouring.draw(build, "fuel", cell)
        build.draw("limit", "fuel", Box(*plan.reach.tolist()))
        build.draw("limit", "fire", limit)
        build.draw("source", "match", *(Sphere(each.position, 0.015 * size) for each in self.ignitions))
        build.view = plan.view

    def _blaze(self, plan: FuelPlan, solids: dict[str, Any]) -> Setup:
        """Return the liquid and its fire, which act on each other."""
        size, time, speed, gravity = plan.scale.size, plan.scale.time, plan.scale.speed, plan.scale.gravity
        slow = between("velocity", high=0.3 * speed, soft=0.5 * speed)
        matches, reach = self._matches(plan)
        spread, soot = 0.45 * speed if self.spread is None else self.spread, scaled(self.soot, 4.9 / size)
        steps: list[Operator] = [
            *self._sources(plan),
            Gravity("liquid", (0, -gravity, 0)),
            CurlNoise("liquid", 0.3 * gravity, size=0.076 * size, rate=5.0 / time, where=~slow),
            Contact("liquid"),
            Stick("liquid", strength=scaled(self.stickiness, 0.1 * gravity), grip=scaled(self.stickiness, 3 / time)),
            Stick("liquid", strength=0.0, grip=scaled(self.stickiness, 6 / time), where=slow),  # So a puddle stops.
            Blow("liquid", by="gas", rate=0.3 / time),
            Swell("liquid", by="gas", gain=0.02),
            Flip("liquid", damping=5.0 / time),
            Sink("liquid", between("fuel", high=0.01) | ~near(Box(*plan.reach.tolist()))),
            Feed("gas", by="liquid", grip=500.0 / time),
            Catch("liquid", "gas", spread, ignitions=matches, reach=reach, patience=2 * max(time, 0.5)),
            Evaporate("liquid", into="gas", flux=scaled(self.fierceness, plan.flux)),
            # The rush of air strips liquid that is in flight.
            Evaporate("liquid", into="gas", flux=scaled(self.fierceness, 0.018 * speed), where=~touching & ~slow),
            Burn("gas", 30.0 / time, speed=1.8 * speed, ignition=0, afterglow=0.12 * time, soot=soot),
            Cool("gas", radiation=0.5 * self.cooling / time),
            Dissipate("gas", 0.5 / time),
            Buoyancy("gas", (0, -gravity, 0)),
            Swirl("gas", 4.0 / time),
            Turbulence("gas", 1.5 * gravity, size=0.076 * size, rate=6.0 / time),
            Flow("gas", limit=plan.limit, wind=self.wind),
        ]
        elements = {
            "liquid": Liquid(plan.cell, self.density or SUBSTANCES["fuel"].density),
            "gas": Gas(plan.gas_cell, self.detail, self.kind, expansion=0.7),
        }
        return Setup(elements | solids, steps, cfl=3.0, preroll=self.preroll)

    def _sources(self, plan: FuelPlan) -> list[Operator]:
        """Return its fills, and its emitters, whose liquid a pilot flame warms."""
        steps = replace(plan.pouring, streams=[]).operators("liquid", {"fuel": 1.0})
        for seed, stream in enumerate(plan.pouring.streams):
            lights = min(each.start for each in plan.pouring.streams if each.name == stream.name) + (self.delay or 0)
            pilot = Track({lights - 1: 0.0, lights: 1.0}, "step") if self.delay else 1.0
            warmth = {"warmth": pilot} if self.lit and not self.ignitions else {}
            steps += stream.emitters("liquid", {"fuel": 1.0, **warmth}, seed)
        return steps

    def _matches(self, plan: FuelPlan) -> tuple[Sequence[Ignition], float]:
        """Return where and when it is lit, and how near to there the liquid must come."""
        if self.ignitions or not self.lit:
            return self.ignitions, math.inf if plan.is_still else 0.08 * plan.scale.size
        wait = (0.2 * plan.scale.time if self.delay is None else self.delay) - self.preroll
        edges = [(box[0, 0], box[1, 1], box[:, 2].mean()) for box in plan.pouring.pool_boxes]
        pools = zip(plan.pouring.pools, edges, strict=True)
        return [Ignition(tuple(map(float, edge)), pool.start + wait) for (pool, _), edge in pools], math.inf


def _char(build: Build, plan: FuelPlan, parts: Sequence[ScenePart], burning: Clip) -> None:
    """Add the marks that burning liquid leaves on some parts."""
    size, time = plan.scale.size, plan.scale.time
    scorch = Scorch(
        "marks", "set", "liquid", delay=0.3 * time, speed=0.06 * plan.scale.speed, reach=0.05 * size,
        patience=math.inf, burning=between("burning", 1e-12),
    )  # fmt: skip
    setup = Setup({"marks": Marks(2 * plan.cell)}, [Replay(burning, "liquid", "set"), scorch])
    build.damage.append(scorching(parts, burning, build.simulate("smoulder", setup), size))
