"""Acid that clings to a set, eats it, steams and sets it on fire (Aubel and Ong 2020)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.tracks import Number, Track, keyed_values, scaled
from vitriol.effects.build import Build
from vitriol.effects.burning import Air, blaze, scorching
from vitriol.effects.colliders import colliders, voxelised
from vitriol.effects.effect import Poured
from vitriol.effects.framing import View
from vitriol.effects.parts import ScenePart
from vitriol.effects.passes import meshed_liquid
from vitriol.effects.pouring import Pouring
from vitriol.effects.scene import Scene
from vitriol.effects.settings import Mask, Point
from vitriol.effects.setup import Setup
from vitriol.effects.streams import Habit
from vitriol.geometry.shapes import Box
from vitriol.geometry.solids.marks import Marks
from vitriol.shading.materials import LiquidMaterial, VolumeMaterial
from vitriol.shot.clips import Clip
from vitriol.shot.parameters import Range
from vitriol.sim.gases.fumes import Steam
from vitriol.sim.gases.gas import Gas
from vitriol.sim.gases.thermal import Dissipate
from vitriol.sim.liquids.flip import Flip
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.particles.attributes import Consume
from vitriol.sim.particles.forces import CurlNoise, Gravity
from vitriol.sim.particles.sources import Sink
from vitriol.sim.replay import Replay
from vitriol.sim.simulation import Operator
from vitriol.sim.solids.carve import Carve
from vitriol.sim.solids.contact import Contact, Stick
from vitriol.sim.solids.fall import Fall
from vitriol.sim.solids.scorch import Ignition, Scorch
from vitriol.sim.where import between, near, touching

_JETS = Habit(width=0.019, seconds=1.4, bursts=3, wander=1.0, roughness=0.7)
_DEEP = 1.7  # How much faster deep acid digs than a splash does.
_SET_CELL = 0.625  # Of the liquid's.


@dataclass(frozen=True, eq=False)
class Acid(Poured):
    """Acid that clings to what it hits, eats the parts that have a substance, steams, and sets them on fire.

    Its passes are "spit", "smoulder", "fume", "blaze" and "surface". It delivers "acid", "steam" and "fire".
    """

    _: KW_ONLY
    bite: Annotated[Number | None, "How fast a fresh splash digs into wood, in m/s.", Range(0, 1e5)] = None
    stickiness: Annotated[Number, "How hard it clings; 0 runs off like water.", Range(0, 10)] = 1.0
    release: Annotated[Number, "The share of eaten matter that turns to acid.", Range(0, 1)] = 0.05
    pitting: Annotated[Number, "How unevenly it eats.", Range(0, 1)] = 0.6
    protect: Annotated[Mask, "Regions that are never eaten."] = ()
    within: Annotated[Mask, "A stencil, outside which nothing is eaten."] = ()
    color: Annotated[Point, "Of the liquid."] = (0.42, 0.92, 0.03)
    steam: Annotated[Number, "Multiplies the steam; 0 leaves it out.", Range(0, 100)] = 1.0
    fire: Annotated[Number, "Multiplies the flames; 0 leaves them out.", Range(0, 20)] = 1.0
    delay: Annotated[float, "How long a place is eaten before it burns, in seconds.", Range(0, 600)] = 0.75
    spread: Annotated[float, "Multiplies how fast and far the fire spreads.", Range(0, 100)] = 1.0
    coverage: Annotated[Mask | None, "The most that burns: regions, or a mesh that is painted white there."] = None
    ignitions: Annotated[Sequence[Ignition], "More places and times at which fire starts."] = ()
    wind: Annotated[Point | Track | None, "In m/s. By default a breeze that keeps the holes in sight."] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self._burns and (self.ignitions or self.coverage is not None):
            raise VitriolError("fire is 0, so ignitions and coverage would do nothing. Raise it, or leave them out.")

    def takes(self, scene: Scene) -> Sequence[ScenePart]:
        """A mesh with no substance that serves as a mask is no part of the set."""
        masks = [part for mask in (self.protect, self.within, self.coverage) for part in scene.parts_in(mask)]
        return [*super().takes(scene), *(part for part in masks if part.substance is None)]

    def build(self, scene: Scene, build: Build) -> None:
        pouring = Pouring.of(self, scene, _JETS)
        size, cell = pouring.scale.size, pouring.cell(80, 128)
        reach = pouring.reach(0.8 * size, 3 * size)
        parts = [part for part in scene.near(reach) if part.substance and part.substance.erodibility]
        solids = ({"set": voxelised(parts, _SET_CELL * cell, reach)} if parts else {}) | colliders(
            scene, cell, reach, parts
        )
        eaten = build.simulate("spit", self._spit(scene, pouring, cell, reach, solids))
        if parts:
            self._aftermath(scene, build, pouring, cell, parts, eaten, list(solids))
        else:
            scene.take.say("The acid eats nothing, since nothing near it has a substance that it attacks.")
        glow = tuple(0.45 * max(self.color) * (each / max(*self.color, 1e-9)) ** 1.6 for each in self.color)
        surface = build.add("surface", meshed_liquid(eaten, "acid", attributes=["acidity"], name="liquid"))
        build.show("acid", surface, "liquid", LiquidMaterial(self.color, depth=0.03 * size, emission=glow))

        pouring.draw(build, "acid", cell)
        build.draw("limit", "acid", Box(*reach.tolist()))
        for name in ("protect", "within", "coverage"):
            build.draw("mask", name, *scene.shapes_in(getattr(self, name)))
        start, stop = pouring.span
        subject = pouring.subject + np.array([(0, 0, 0), (0, 0.12 * size, 0)])
        seconds, first_look = min(stop, start + 6) + 1.6 * max(pouring.scale.time, 1), start + 0.4 * pouring.scale.time
        build.view = View(subject, pouring.landings, pouring.bearing, max(seconds, 3.0), first_look)

    @property
    def _burns(self) -> bool:
        return any(keyed_values(self.fire))

    def _spit(self, scene: Scene, pouring: Pouring, cell: float, reach: np.ndarray, solids: dict[str, Any]) -> Setup:
        size, time, gravity = pouring.scale.size, pouring.scale.time, scene.gravity
        fresh, bite = between("acidity", 0.9, soft=0.85), 0.34 * pouring.girth if self.bite is None else self.bite
        eating: list[Operator] = [
            Carve(
                "set", by="acid", rate=scaled(bite, _DEEP), where=touching & fresh, radius=max(size / 64, 1.25 * cell),
                release=self.release, pitting=self.pitting, pit_size=0.07 * pouring.girth,
                protect=scene.shapes_in(self.protect), within=scene.shapes_in(self.within),
            ),
            Fall("set", (0, -gravity, 0)),
        ]  # fmt: skip
        puddle = near(Box(reach[0] - size, (reach[1, 0] + size, pouring.subject[0, 1] + 2 * cell, reach[1, 2] + size)))
        steps: list[Operator] = [
            *pouring.operators("acid", {"acidity": 1.0}),
            Gravity("acid", (0, -gravity, 0)),
            CurlNoise("acid", gravity / 6, size=0.12 * size, rate=3.0 / time),
            Contact("acid", band=max(size / 53, 1.5 * cell)),  # Alike in draft and final.
            Stick("acid", strength=scaled(self.stickiness, 2.2 * gravity), grip=scaled(self.stickiness, 18 / time)),
            Stick(
                "acid", strength=scaled(self.stickiness, 1.6 * gravity), grip=scaled(self.stickiness, 112 / time),
                where=fresh,
            ),
            Consume("acid", "acidity", rate=2.2, where=touching),
            *(eating if "set" in solids else ()),
            Flip("acid", damping=40.0 / time),
            Sink("acid", between("acidity", high=0.01) & ~puddle, rate=0.8),  # Spent acid boils off what it hit.
            Sink("acid", ~near(Box(*reach.tolist()))),
        ]  # fmt: skip
        return Setup({"acid": Liquid(cell, self.density or 1000.0), **solids}, steps, preroll=self.preroll)

    def _aftermath(
        self, scene: Scene, build: Build, pouring: Pouring, cell: float, parts: Sequence[ScenePart], eaten: Clip,
        solids: Sequence[str],
    ) -> None:  # fmt: skip
        """Add the marks, the steam and the fire, none of which acts back on the acid."""
        size, time, (start, stop) = pouring.scale.size, pouring.scale.time, pouring.span
        scorch = Scorch(
            "marks", "set", "acid", delay=self.delay if self._burns else None, ignitions=self.ignitions,
            speed=0.12 * size * self.spread, coverage=scene.shapes_in(self.coverage) or None,
            reach=0.045 * size * self.spread, depth=0.0117 * size, patience=0.8 * max(time, 1),
            head_start=max(-0.6 - (start + min(stop, start + 1.4)) / 2, 0),
        )  # fmt: skip
        marks = Marks(2 * _SET_CELL * cell)
        marked = build.simulate("smoulder", Setup({"marks": marks}, [Replay(eaten, "acid", "set"), scorch]))
        build.damage.append(scorching(parts, eaten, marked, size))

        air = Air.round(scene, pouring.scale, pouring.subject, 2 * cell, pouring.bearing, self.wind)
        build.draw("limit", "steam and fire", air.limit)
        if any(keyed_values(self.steam)):
            steps: list[Operator] = [
                Replay(eaten, "acid", *solids),
                Steam(
                    "steam",
                    "set",
                    "acid",
                    scaled(self.steam, 5000 / size / time),
                    520,
                    between("acidity", 0.9, soft=0.5),
                ),
                Dissipate("steam", 2.4 / time),
                *air.operators("steam", 5),
            ]
            fume = build.simulate("fume", Setup({"steam": Gas(2.5 * cell, 2, expansion=0)}, steps, cfl=3.0))
            build.show("steam", fume, "steam", VolumeMaterial((0.92, 0.92, 0.92)))
        if self._burns and any(part.substance and part.substance.fuel for part in parts):
            finer = 1.35 if scene.take.quality == "final" else 2  # A larger picture would show the cells.
            blaze(build, air, finer * cell, eaten, marked, solids, self.fire)
