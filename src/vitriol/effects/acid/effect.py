"""Acid that clings to a set, eats it, steams and sets it on fire (Aubel and Ong 2020)."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.tracks import Number, keyed_values, scaled
from vitriol.effects.acid.collapse import Collapse, wrecked
from vitriol.effects.acid.dissolving import MOLTEN, acid_and_metal
from vitriol.effects.build import Build
from vitriol.effects.effect import Poured
from vitriol.effects.fire.air import breeze
from vitriol.effects.fire.burning import SET_CELL, BurningParts, Burns, flame_cell, scorching
from vitriol.effects.framing import View
from vitriol.effects.passes import meshed_liquid
from vitriol.effects.scenes.colliders import anchors, colliders, drain_beyond, voxelised
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.settings import COLOR, Mask, Parts, Point
from vitriol.effects.setup import Setup
from vitriol.effects.sources.pouring import Pouring
from vitriol.effects.sources.streams import JetDefaults
from vitriol.geometry.shapes import Box
from vitriol.geometry.solids.marks import Marks
from vitriol.shading.incandescence import dissolving_metal
from vitriol.shading.looks.substances import SUBSTANCES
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
from vitriol.sim.where import between, near, touching

_JETS = JetDefaults(width=0.019, seconds=1.4, bursts=3, wander=1.0, roughness=0.7)
_DEEP = 1.7  # How much faster deep acid digs than a splash does.


@dataclass(frozen=True, eq=False)
class Acid(Poured, Burns):
    """Acid that clings to what it hits, eats the parts that have a substance, steams, and sets them on fire.

    Its passes are "spit", "smoulder", "fume", "blaze", "sparks" and "surface". It delivers "acid", "steam", "fire" and
    "embers".
    """

    _: KW_ONLY
    bite: Annotated[Number | None, "How fast a fresh splash digs into wood, in m/s.", Range(0, 1e5)] = None
    stickiness: Annotated[Number, "How hard it clings; 0 runs off like water.", Range(0, 10)] = 1.0
    lasts: Annotated[float | None, "The seconds on a surface in which it is spent.", Range(1e-3, 1e6)] = None
    release: Annotated[Number, "The share of eaten matter that turns to acid.", Range(0, 1)] = 0.05
    pitting: Annotated[Number, "How unevenly it eats.", Range(0, 1)] = 0.6
    protect: Annotated[Mask, "Regions that are never eaten."] = ()
    within: Annotated[Mask, "A stencil, outside which nothing is eaten."] = ()
    molten: Annotated[Parts, 'Parts that run off as glowing metal, delivered as the volume "metal".'] = ()
    collapse: Annotated[
        bool | Collapse | Clip,
        'Break the set where it is hit, and let it fall. A clip gives "pieces" and "poses" of your own.',
    ] = False
    color: Annotated[Point, "Of the liquid.", COLOR] = (0.42, 0.92, 0.03)
    steam: Annotated[Number, "Multiplies the steam; 0 leaves it out.", Range(0, 100)] = 1.0
    delay: Annotated[float | None, "How long a place is eaten before it burns, in seconds.", Range(0, 600)] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.burns and (self.ignitions or self.coverage is not None):
            raise VitriolError("fire is 0, so ignitions and coverage would do nothing. Raise it, or leave them out.")

    @property
    def masks(self) -> dict[str, Mask | None]:
        return super().masks | {"protect": self.protect, "within": self.within}

    def build(self, scene: Scene, build: Build) -> None:
        pouring = Pouring.of(self, scene, _JETS)
        size, time, cell = pouring.scale.size, pouring.scale.time, pouring.cell(80, 128, most=12_000)
        puddle = 1.2 * math.sqrt(pouring.volume(3.0) / (math.pi * size / 80))  # Its radius, at a draft's voxel deep.
        reach = pouring.reach(float(np.clip(puddle, 0.8 * size, 2.5 * size)), 3 * size)
        parts = _attacked(scene, reach)
        solids = self._set(scene, build, pouring, parts, cell, reach) | colliders(scene, cell, reach, parts)
        eaten = build.simulate("spit", self._spit(scene, pouring, cell, reach, solids))
        if parts:
            self._aftermath(scene, build, pouring, cell, parts, eaten, list(solids))
        else:
            scene.take.say("The acid eats nothing, since nothing near it has a substance that it attacks.")
        self._surface(scene, build, eaten, size)

        pouring.draw(build, "acid", cell)
        build.draw("limit", "acid", Box(*reach.tolist()))
        for name in ("protect", "within", "coverage"):
            build.draw("mask", name, *scene.shapes_in(self.masks[name]))
        start, stop = pouring.span
        subject = pouring.subject + np.array([(0, 0, 0), (0, 0.12 * size, 0)])
        seconds = max(min(stop, start + 6) + 1.6 * max(time, 1) + 1.5 * time * bool(self.collapse), 3.0)
        build.view = View(subject, pouring.landings, pouring.bearing, seconds, start + 0.4 * time)

    def _set(
        self, scene: Scene, build: Build, pouring: Pouring, parts: Sequence[ScenePart], cell: float, reach: np.ndarray
    ) -> dict[str, Any]:
        """Return the solid that it eats, if there is one."""
        if not parts and not self.collapse:
            return {}
        pieces = Collapse() if self.collapse is True else self.collapse
        if isinstance(pieces, Collapse):
            pieces = wrecked(pieces, scene, build, pouring, parts, reach)
        whole = voxelised(parts, SET_CELL * cell, reach, scene.open_air)
        return {"set": replace(whole, shapes=pieces, motion=None) if isinstance(pieces, Clip) else whole}

    def _spit(self, scene: Scene, pouring: Pouring, cell: float, reach: np.ndarray, solids: dict[str, Any]) -> Setup:
        size, time, gravity = pouring.scale.size, pouring.scale.time, scene.gravity
        fresh, bite = between("acidity", 0.9, soft=0.85), self.bite
        if bite is None:
            bite = 0.34 * pouring.girth / _dose(pouring) ** 0.25 / _slowness(pouring)
        ground = anchors(scene, _attacked(scene, reach), cell, reach) if "set" in solids else []
        eating: list[Operator] = [
            Carve(
                "set", by="acid", rate=scaled(bite, _DEEP), where=touching & fresh, radius=max(size / 64, 1.25 * cell),
                release=self.release, pitting=self.pitting, pit_size=0.07 * pouring.girth,
                protect=scene.shapes_in(self.protect), within=scene.shapes_in(self.within),
                carries={part.name: MOLTEN for part in scene.parts_in(self.molten)},
            ),
            *([] if self.collapse else [Fall("set", (0, -gravity, 0), ground)]),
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
            Consume("acid", "acidity", rate=1 / (self.lasts or 0.45 * _slowness(pouring)), where=touching),
            *(eating if "set" in solids else ()),
            Flip("acid", damping=40.0 / time),
            Sink("acid", between("acidity", high=0.01) & ~puddle, rate=0.8),  # Spent acid boils off what it hit.
            drain_beyond("acid", reach),
        ]  # fmt: skip
        liquid = Liquid(cell, self.density or SUBSTANCES["acid"].density)
        return Setup({"acid": liquid, **solids}, steps, 3.0 if self.collapse else 2.0, self.preroll)

    def _aftermath(
        self, scene: Scene, build: Build, pouring: Pouring, cell: float, parts: Sequence[ScenePart], eaten: Clip,
        solids: Sequence[str],
    ) -> None:  # fmt: skip
        """Add the marks, the steam and the fire, none of which acts back on the acid."""
        scale, size, time, (start, stop) = pouring.scale, pouring.scale.size, pouring.scale.time, pouring.span
        slow = _slowness(pouring)
        delay = 0.75 * slow if self.delay is None else self.delay
        scorch = self.scorch(
            scene, "acid", 0.12 * size / slow, 0.045 * size, delay=delay if self.burns else None, depth=0.0117 * size,
            patience=0.8 * max(time, 1), head_start=max(-0.6 - (start + min(stop, start + 1.4)) / 2, 0),
        )  # fmt: skip
        marking = Setup({"marks": Marks(2 * SET_CELL * cell)}, [Replay(eaten, "acid", *solids), scorch])
        marked = build.simulate("smoulder", marking)
        build.damage.append(scorching(parts, eaten, marked, size))

        air = self.air(scene, build, scale, pouring.subject, 2 * cell, breeze(scale, pouring.bearing))
        if any(keyed_values(self.steam)):
            amount = scaled(self.steam, 5000 * slow / size / time / _dose(pouring) ** 0.85)
            strong = between("acidity", 0.9, soft=0.5)
            # Steam is too soft to show that it passes through a wreck, whose many pieces are dear to flow round.
            met = [name for name in solids if name != "set"] if self.collapse else None
            steps: list[Operator] = [
                Replay(eaten, "acid", *solids),
                Steam("steam", "set", "acid", amount, 520, strong),
                Dissipate("steam", 2.4 / time),
                *air.operators("steam", 5, met),
            ]
            fume = build.simulate(
                "fume", Setup({"steam": Gas(max(2 * cell, min(2.5 * cell, size / 32)), 2, expansion=0)}, steps, cfl=3.0)
            )
            build.show("steam", fume, "steam", VolumeMaterial((0.92, 0.92, 0.92)))
        if self.burns and any(part.burns for part in parts):
            gas_cell = 2.3 * cell if self.collapse else flame_cell(scene, cell)  # A whole wreck hides coarser cells.
            top, alight = max(pouring.landings, key=lambda point: point[1]), min(stop, start + 3) + 0.4 * time + delay
            burning = BurningParts(parts, eaten, marked, solids, gas_cell, top, alight)
            self.burn(scene, build, air, burning, flux=0.0013, lasts=1.1 * slow**2)

    def _surface(self, scene: Scene, build: Build, eaten: Clip, size: float) -> None:
        if scene.parts_in(self.molten):
            metal = dissolving_metal()
            surface = build.add("surface", acid_and_metal(eaten, metal, SUBSTANCES["metal"].density))
            build.show("metal", surface, "metal", metal)
        else:
            surface = build.add("surface", meshed_liquid(eaten, "acid", attributes=["acidity"], name="liquid"))
        glow = tuple(0.45 * max(self.color) * (each / max(*self.color, 1e-9)) ** 1.6 for each in self.color)
        build.show("acid", surface, "liquid", LiquidMaterial(self.color, depth=0.03 * size, emission=glow))


def _dose(pouring: Pouring) -> float:
    """Return how many times the usual amount of acid there is, or 1 if less. A flood must not hide or eat it all."""
    return max(pouring.volume(3.0) / (0.0033 * pouring.girth**2 * pouring.scale.size), 1.0)


def _slowness(pouring: Pouring) -> float:
    """Return how much slower it eats and burns in a large action, so that those keep some pace with its fall."""
    return math.sqrt(max(pouring.scale.time, 1.0))


def _attacked(scene: Scene, reach: np.ndarray) -> list[ScenePart]:
    return [p for p in scene.near(reach) if p.substance and (p.substance.erodibility or p.substance.fuel)]
