"""Lava that follows paths, melts what is in its way and hardens, under a crust (Seddon, LeTarte and Kirk 2012)."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

from vitriol.core.boxes import grown
from vitriol.core.errors import VitriolError
from vitriol.core.tracks import Number, Track, keyed_values, scaled
from vitriol.effects.build import Build
from vitriol.effects.effect import Poured
from vitriol.effects.fire.burning import Burns
from vitriol.effects.framing import DUSK, View, bearing_of
from vitriol.effects.lava.course import Curves, curves_of, run_of
from vitriol.effects.lava.crusting import STORED, SculptForm, crust, fields
from vitriol.effects.lava.damage import Melted, add_damage, meltable
from vitriol.effects.lava.plan import LavaPlan
from vitriol.effects.lava.scale import LavaScale
from vitriol.effects.scenes.colliders import anchors, colliders, drain_beyond, voxelised
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.settings import Parts
from vitriol.effects.setup import Setup, Voxelised
from vitriol.geometry.shapes import Box
from vitriol.post.sculpts.files import find_sculpts
from vitriol.shading.looks.lava import lava_crust
from vitriol.shading.looks.substances import SUBSTANCES
from vitriol.shot.clips import Clip
from vitriol.shot.parameters import Range
from vitriol.sim.liquids.flip import Flip
from vitriol.sim.liquids.heat import Melt
from vitriol.sim.liquids.level_set import LevelSet
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.liquids.paths import CurveForce, Stray
from vitriol.sim.particles.attributes import Assign
from vitriol.sim.particles.forces import Gravity
from vitriol.sim.simulation import Operator
from vitriol.sim.solids.carve import Carve
from vitriol.sim.solids.contact import Contact
from vitriol.sim.solids.fall import Fall
from vitriol.sim.solids.freeze import Freeze
from vitriol.sim.where import between, near, touching

_STIFFENING = {900: 40 / 0.012, 1080: 50.0, 1220: 0.025 / 0.012, 1470: 1.0}  # Times its viscosity, by kelvin.
_CRUSTED, _MELTS_ROCK, _HARDENS = 1200.0, 1170.0, 1060.0  # In kelvin.
_SLOPE = 0.36  # That a path is pulled as if it had.
_SET_CELL = 0.7  # Of the liquid's.


@dataclass(frozen=True, eq=False)
class Lava(Poured, Burns):
    """Lava that flows, crusts and hardens into banks, and melts through the parts in its way that melt or burn.

    Its passes are "flow", "fields" and "crust", and "smoulder", "blaze" and "sparks" if something burns. It delivers
    "lava", "lava_hardened", "keyframes/lava", "fire" and "embers". Its `size` is the length of the flow.
    """

    _: KW_ONLY
    paths: Annotated[Curves | None, "Curves to follow, as seen from above. Without them it flows freely."] = None
    width: Annotated[float | None, "Of its paths, in metres.", Range(1e-7, 1e6)] = None
    guidance: Annotated[Number, "How hard it is slowed and cooled off its paths.", Range(0, 20)] = 1.0
    pull: Annotated[
        Number | None, "Along its paths, in m/s². By default, what they lack of a slope of 20°.", Range(0, 1e7)
    ] = None
    viscosity: Annotated[float | None, "At 1470 K, in Pa·s. It rises as the lava cools.", Range(1e-12, 1e15)] = None
    surface_tension: Annotated[float | None, "In N/m.", Range(0, 1e18)] = None
    temperature: Annotated[Number, "As it is poured, in kelvin.", Range(1100, 3000)] = 1470.0
    cooling: Annotated[Number, "Multiplies how fast it crusts, and hardens where it slows.", Range(0, 100)] = 1.0
    bite: Annotated[Number | None, "How fast it melts stone, in m/s; 0 melts nothing.", Range(0, 1e5)] = None
    ground: Annotated[
        Parts | None, "Parts that it never melts. By default, broad ones under it, unless of ice or wax."
    ] = None
    solver: Annotated[Literal["flip", "levelset"], "FLIP, or the smoother level set."] = "flip"
    plate: Annotated[float | None, "The width of its crust's plates, in metres.", Range(1e-7, 1e6)] = None
    glow: Annotated[Number, "Multiplies the light that it gives off.", Range(0, 1e3)] = 1.0
    cracks: Annotated[Number, "Multiplies the width of its material's cracks; 0 for a sculpt's.", Range(0, 10)] = 1.0
    keys: Annotated[int, "Frames between keyframes; 0 for only those of `sculpt`.", Range(0, 1000)] = 12
    sculpt: Annotated[Path | None, "A sculpt of an exported keyframe, or a folder of them."] = None
    sculpt_as: Annotated[SculptForm, "How the sculpt is delivered."] = "points"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.paths is None:
            self._refuse_unused("width pull guidance", "does nothing, since it has no paths. Give it some.")

    def build(self, scene: Scene, build: Build) -> None:
        plan = LavaPlan.of(self, scene, [] if self.paths is None else curves_of(scene, self.paths), self.width)
        pouring, melting = plan.pouring, self._melting(scene, plan)
        solids = _solids(scene, plan, melting)
        poured = build.simulate("flow", self._setup(scene, plan, solids, melting))
        seconds = max(pouring.span[0], 0) + plan.seconds
        seconds = self._surface(scene, build, poured, plan.scale, "ground" in solids, seconds)
        if melting:
            add_damage(self, scene, build, melting, poured, list(solids), plan.subject, plan.cell)

        pouring.draw(build, "lava", plan.cell)
        build.draw("limit", "lava", Box(*plan.reach.tolist()))
        build.draw("mask", "coverage", *scene.shapes_in(self.coverage))
        if plan.route is not None:
            build.draw("path", "lava", *plan.courses)
        heading = bearing_of(np.mean([course[-1] - course[0] for course in plan.courses], 0), 0.25 * plan.scale.size)
        bearing = pouring.bearing if heading is None else heading
        spots = np.concatenate([pouring.landings, *plan.courses])
        build.view = View(plan.subject, spots, bearing, seconds, None, 28.0, DUSK)

    def _melting(self, scene: Scene, plan: LavaPlan) -> Melted:
        if self.bite is not None and not any(keyed_values(self.bite)):
            return {}
        ground = None if self.ground is None else scene.parts_in(self.ground)
        return meltable(scene, plan.reach, plan.scale.size, max(keyed_values(self.temperature)), ground)

    def _setup(self, scene: Scene, plan: LavaPlan, solids: dict[str, Any], melting: Melted) -> Setup:
        length, time, gravity = plan.scale.length, plan.scale.time, scene.gravity
        density = self.density or SUBSTANCES["lava"].density
        # Banks take a quarter of what runs along a path, so it must run shallower to get as far.
        viscosity = self.viscosity or density * plan.scale.viscosity * (1 if plan.route is None else 0.35)
        tension = density * gravity * (0.03 * length) ** 2 if self.surface_tension is None else self.surface_tension
        held = anchors(scene, list(melting), plan.cell, plan.reach) if melting else []
        eating: list[Operator] = [
            Contact("lava", "barrier"),
            Carve(
                "barrier", "lava", _bite(plan, melting) if self.bite is None else self.bite,
                touching & between("temperature", _MELTS_ROCK, soft=60), max(1.3 * plan.cell, 0.04 * length),
                release=0.4 * all(substance.kind == "stone" for substance in melting.values()), latent=8,
                pitting=0.4, pit_size=0.12 * length,
            ),
            Fall("barrier", (0, -gravity, 0), held),
        ]  # fmt: skip
        hardening = Freeze("lava", "ground", between("temperature", high=_HARDENS), cooling=0.08 / time)
        steps: list[Operator] = [
            *plan.pouring.operators("lava", {"temperature": self.temperature, "poured": Track({-1e4: -1e4, 1e4: 1e4})}),
            Assign("lava", "temperature", _CRUSTED, between("temperature", _CRUSTED), scaled(self.cooling, 0.3 / time)),
            *self._steering(scene, plan),
            Melt("lava", {kelvin: viscosity * times for kelvin, times in _STIFFENING.items()}),
            *(eating if melting else ()),
            Gravity("lava", (0, -gravity, 0)),
            Flip("lava") if self.solver == "flip" else LevelSet("lava"),
            *([hardening] if "ground" in solids else ()),
            drain_beyond("lava", plan.reach),
        ]
        liquid = Liquid(plan.cell, density, surface_tension=tension)
        cfl = 2.0 if time > 0.8 else 3.0  # In a small flow, only the thread that falls is fast.
        return Setup({"lava": liquid, **solids}, steps, cfl, self.preroll)

    def _steering(self, scene: Scene, plan: LavaPlan) -> list[Operator]:
        """Return what keeps it to its paths, or else hardens it where it slows and before it comes to its limit."""
        size, time = plan.scale.size, plan.scale.time
        if plan.route is None or not any(keyed_values(self.guidance)):
            speed = plan.scale.length / time
            slow = between("velocity", high=0.05 * speed, soft=0.25 * speed)
            inside = near(Box(*grown(plan.reach, (-0.2 * size, size, -0.2 * size)).tolist()), soft=0.12 * size)
            return [
                Assign("lava", "temperature", 700, slow, scaled(self.cooling, 0.25 / max(time, 0.8))),
                Stray("lava", inside, 50 / time, 840 / time),
                *_pulling(plan, self.pull or 0.0),
            ]
        course = max(plan.courses, key=lambda course: run_of(course)[-1])
        slope = (course[0, 1] - course[-1, 1]) / (run_of(course)[-1] or size)
        pull = scene.gravity * float(np.clip(_SLOPE - slope, 0, 1.5 * _SLOPE)) if self.pull is None else self.pull
        stray = Stray("lava", plan.route, scaled(self.guidance, 25 / time), scaled(self.guidance, 420 / time))
        return [stray, *_pulling(plan, pull)]

    def _surface(
        self, scene: Scene, build: Build, poured: Clip, scale: LavaScale, hardens: bool, seconds: float
    ) -> float:
        """Add the meshes, keyframes and sculpts, and return the shot's seconds, which must hold every sculpt."""
        take, plate = scene.take, self.plate or 0.15 * scale.length
        files = {} if self.sculpt is None else find_sculpts(self.sculpt, take.start)
        length = take.frames or (
            math.ceil(scene.frames / 24 / take.frame_duration - 1e-6) if scene.frames else math.inf
        )
        for late in [files.pop(frame) for frame in list(files) if frame > length]:
            take.say(f"{late} is not used, since the shot ends before its frame.")
        if not self.keys and not files:
            raise VitriolError("keys is 0 and there is no sculpt, which leaves no keyframe. Raise keys, or give one.")
        parts = {part: stored for part, stored in STORED.items() if hardens or part == "liquid"}
        surface = build.add("fields", fields(poured, "ground" if hardens else None))
        meshes = build.add("crust", crust(surface, parts, self.keys, plate, files, self.sculpt_as))
        look = lava_crust(plate, glow=self.glow, cracks=self.cracks)
        for name, stored in zip(("lava", "lava_hardened"), parts.values(), strict=False):
            build.show(name, meshes, stored, look)
            if self.sculpt_as == "ptex":
                build.show(f"{name}/displacement", meshes, f"{stored}/displacement", None)
        build.show("keyframes/lava", meshes, "keyframes/liquid", None)
        return max(seconds, math.ceil(24 * max(files, default=0) * take.frame_duration) / 24)


def _pulling(plan: LavaPlan, pull: Number) -> list[Operator]:
    return [CurveForce("lava", plan.route, pull)] if plan.route is not None and any(keyed_values(pull)) else []


def _bite(plan: LavaPlan, melting: Melted) -> float:
    """Return how fast stone melts, in m/s: less if it is poured on to a slender part, which would go at once."""
    hit = [part for stream in plan.pouring.streams if (part := stream.flights[0].part) in melting and part]
    widths = [0.07 * float(np.median(np.ptp(part.bounds, axis=0))) for part in hit]
    return min(0.27 * plan.scale.length, max(widths, default=math.inf)) / plan.scale.time


def _solids(scene: Scene, plan: LavaPlan, melting: Melted) -> dict[str, Any]:
    """Return the colliders. All that is still and does not melt is the "ground", which lava hardens on."""
    cell, (low, high) = _SET_CELL * plan.cell, grown(plan.reach, 2 * plan.cell)
    solids = colliders(scene, cell, plan.reach, list(melting), "ground")
    if solids.pop("floor", None) is not None and scene.floor is not None and scene.floor > low[1]:
        slab = Box((low[0], scene.floor - 4 * cell, low[2]), (high[0], scene.floor, high[2]))  # Walls cannot grow.
        ground = solids.get("ground", Voxelised({}, cell))
        solids["ground"] = replace(ground, shapes={**ground.shapes, "the floor": slab})
    if melting:
        substances = {part.name: substance for part, substance in melting.items()}
        solids["barrier"] = replace(voxelised(list(melting), cell, plan.reach, scene.open_air), substances=substances)
    return solids
