"""Lava in a meeting: how it flows, crusts and hardens, and how it melts through the set."""

import functools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.boxes import bounds_of, grown, longest_side
from vitriol.core.errors import VitriolError
from vitriol.core.tracks import Number, Track, keyed_values, scaled
from vitriol.effects.build import Build
from vitriol.effects.fire.air import Air, breeze
from vitriol.effects.fire.burning import BurningParts
from vitriol.effects.framing import DUSK, Lighting, View, bearing_of
from vitriol.effects.heat.reactions import boils
from vitriol.effects.lava.course import curves_of, run_of
from vitriol.effects.lava.crusting import STORED, crust, fields
from vitriol.effects.lava.damage import Melted, meltable, melted_look
from vitriol.effects.lava.plan import MOST_CELLS, LavaPlan
from vitriol.effects.meetings.meeting import Meeting
from vitriol.effects.meetings.member import PouredMember
from vitriol.effects.meetings.share import Share
from vitriol.effects.scenes.colliders import drain_beyond
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.scenes.travel import Travel
from vitriol.geometry.shapes import Box
from vitriol.post.sculpts.files import find_sculpts
from vitriol.shading.looks.lava import lava_crust
from vitriol.shading.looks.substances import SUBSTANCES, Substance
from vitriol.shading.materials import Material
from vitriol.shot.clips import Clip
from vitriol.sim.liquids.flip import Flip
from vitriol.sim.liquids.heat import Melt
from vitriol.sim.liquids.level_set import LevelSet
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.liquids.paths import CurveForce, Stray
from vitriol.sim.masks import between, near, touching
from vitriol.sim.particles.attributes import Assign
from vitriol.sim.particles.forces import Gravity
from vitriol.sim.simulation import Operator
from vitriol.sim.solids.carve import Carve
from vitriol.sim.solids.contact import Contact
from vitriol.sim.solids.freeze import Freeze

if TYPE_CHECKING:
    from vitriol.effects.lava.effect import Lava

_STIFFENING = {900: 40 / 0.012, 1080: 50.0, 1220: 0.025 / 0.012, 1470: 1.0}  # Times its viscosity, by kelvin.
_CRUSTED, _MELTS_ROCK, _HARDENS = 1200.0, 1170.0, 1060.0  # In kelvin.
_SLOPE = 0.36  # That a path is pulled as if it had.


class LavaMember(PouredMember):
    """Lava in its scene. Its `scale` is that of its fire and steam, and `plan.scale` that of its flow."""

    effect: "Lava"
    pass_name, set_name, melts, hardens = "flow", "barrier", True, True
    steam_fading = 1.1
    set_share, collider_share, most_cells = 0.7, 0.7, MOST_CELLS

    def __init__(self, lava: "Lava", scene: Scene) -> None:
        curves = [] if lava.paths is None else curves_of(scene, lava.paths)
        self.plan = plan = LavaPlan.of(lava, scene, curves, lava.width)
        super().__init__(lava, plan.pouring, lava.substance("lava"), plan.reach, plan.cell, math.inf)
        self.subject, self.scale = plan.subject, scene.scale(0.5 * longest_side(plan.subject))
        self.travel = plan.pouring.travel or Travel.through(scene, plan.subject, plan.pouring.span[0], plan.scale.size)
        self.kelvin = max(keyed_values(lava.temperature))
        self.cfl = 2.0 if plan.scale.time > 0.8 else 3.0  # In a small flow, only the thread that falls is fast.

    @functools.cached_property
    def air(self) -> Air:
        wind = breeze(self.scale, None, 0.3)
        return self.effect.air(self.scene, self.scale, self._steam_box, 2 * self.cell, wind, self.travel)

    @property
    def steam_cell(self) -> float:
        return float(np.clip(self.scale.size / 34, self.cell, 2.5 * self.cell))

    @property
    def _steam_box(self) -> np.ndarray:
        """Its subject, with room for a plume."""
        return self.subject + np.outer([0, 0.35 * self.scale.size], [0, 1, 0])

    def damages(self, reach: np.ndarray) -> Mapping[ScenePart, Substance | None]:
        return self._melted(reach, say=True)

    def thaws(self, reach: np.ndarray) -> list[ScenePart]:
        return [part for part, substance in self._melted(reach).items() if any(map(self.softens, substance.layers))]

    def softens(self, layer: Substance) -> bool:
        return layer.is_soft

    def thawing(self, meeting: Meeting) -> Number:
        return scaled(self.bite(meeting), 3)

    def bite(self, meeting: Meeting) -> Number:
        """Return how fast stone melts, in m/s: less if it is poured on to a slender part, which would go at once."""
        if self.effect.bite is not None:
            return self.effect.bite
        plan, melted = self.plan, meeting.damaged[self]
        hit = [part for stream in plan.pouring.streams if (part := stream.flights[0].part) in melted and part]
        widths = [0.07 * float(np.median(np.ptp(part.bounds, axis=0))) for part in hit]
        return min(0.27 * plan.scale.length, max(widths, default=math.inf)) / plan.scale.time

    @property
    def skin(self) -> tuple[float, float]:
        return 0.08 * self.plan.scale.length, self.plan.scale.time

    def burning(self, meeting: Meeting) -> BurningParts | None:
        lava, scale, cell = self.effect, self.scale, 2 * self.cell
        parts = [
            part
            for part, substance in meeting.damaged[self].items()
            if substance and any(each.fuel for each in substance.layers)
        ]
        if not (parts and lava.burns):
            return None
        box = bounds_of([part.swept_bounds for part in parts]).clip(*grown(self.subject, scale.size / 2))
        air = lava.air(self.scene, scale, box, cell, breeze(scale, None, 0.3), self.travel)
        return BurningParts(lava, parts, air, cell, box.mean(0), 2.0, 0.004, lava.burn_time or 4.0)

    def share(self, meeting: Meeting) -> Share:
        lava, plan, name, gravity = self.effect, self.plan, meeting.names[self], self.scene.gravity
        time, bead = plan.scale.time, 0.03 * plan.scale.length
        # Banks take a quarter of what runs along a path, so it must run shallower to get as far.
        viscosity = lava.viscosity or self.density * plan.scale.viscosity * (1 if plan.route is None else 0.35)
        tension = self.density * gravity * bead**2 if lava.surface_tension is None else lava.surface_tension
        attributes = {"temperature": lava.temperature, "poured": Track({-1e4: -1e4, 1e4: 1e4})}
        hardening = Freeze(name, "ground", between("temperature", high=_HARDENS), cooling=0.08 / time)
        return Share(
            elements={name: Liquid(meeting.cell, self.density, surface_tension=tension, **SUBSTANCES["lava"].thermal)},
            sources=plan.pouring.operators(name, attributes),
            forces=[
                Assign(
                    name, "temperature", _CRUSTED, between("temperature", _CRUSTED), scaled(lava.cooling, 0.3 / time)
                ),
                *self._steering(name, meeting.reach),
            ],
            reactions=[Melt(name, {kelvin: viscosity * times for kelvin, times in _STIFFENING.items()})],
            solvers=[Gravity(name, (0, -gravity, 0)), Flip(name) if lava.solver == "flip" else LevelSet(name)],
            sinks=[*([hardening] if "ground" in meeting.solids else ()), drain_beyond(name, meeting.reach)],
        )

    def look(self, meeting: Meeting, part: ScenePart, material: Material) -> Material:
        substance = meeting.parts[part]
        assert substance is not None
        return melted_look(substance, material, self.scale.size)

    def finish(self, meeting: Meeting, live: Clip, build: Build) -> None:
        plan, pouring = self.plan, self.pouring
        # The ground keeps the grains of every lava, so the first delivers them all.
        hardens = "ground" in meeting.solids and self is next(each for each in meeting.members if each.hardens)
        steams = any(boils(meeting, each) for each in meeting.members)
        seconds = max(
            max(pouring.span[0], 0) + plan.seconds, self._add_surface(live, meeting.names[self], hardens, steams, build)
        )
        pouring.draw(build, "lava", meeting.cell)
        build.draw("limit", "lava", Box(*meeting.reach.tolist()))
        build.draw("mask", "coverage", *self.scene.shapes_in(self.effect.coverage))
        if plan.route is not None:
            build.draw("path", "lava", *plan.courses)
        heading = bearing_of(np.mean([course[-1] - course[0] for course in plan.courses], 0), 0.25 * plan.scale.size)
        bearing = pouring.bearing if heading is None else heading
        spots = np.concatenate([pouring.landings, *plan.courses])
        subject, lighting = (self._steam_box, Lighting()) if steams else (plan.subject, DUSK)  # Steam needs daylight.
        build.views.append(View(subject, spots, bearing, seconds, None, 28.0, lighting))

    def _melted(self, reach: np.ndarray, say: bool = False) -> Melted:
        lava = self.effect
        if lava.bite is not None and not any(keyed_values(lava.bite)):
            return {}
        ground = None if lava.ground is None else self.scene.parts_in(lava.ground)
        found, spared = meltable(self.scene, reach, self.plan.scale.size, self.kelvin, ground)
        if say and spared:
            self.scene.take.say(
                f"The lava takes {spared[0].path} for its ground, and does not melt it. Its `ground` can name others."
            )
        return found

    def _steering(self, name: str, reach: np.ndarray) -> list[Operator]:
        """Return what keeps it to its paths, or else hardens it where it slows and before it comes to its limit."""
        lava, plan, size, time = self.effect, self.plan, self.plan.scale.size, self.plan.scale.time
        if plan.route is None or not any(keyed_values(lava.guidance)):
            speed = plan.scale.length / time
            slow = between("velocity", high=0.05 * speed, soft=0.25 * speed)
            inside = near(Box(*grown(reach, (-0.2 * size, size, -0.2 * size)).tolist()), soft=0.12 * size)
            return [
                Assign(name, "temperature", 700, slow, scaled(lava.cooling, 0.25 / max(time, 0.8))),
                Stray(name, inside, 50 / time, 840 / time),
                *self._pulling(name, lava.pull or 0.0),
            ]
        course = max(plan.courses, key=lambda course: run_of(course)[-1])
        slope = (course[0, 1] - course[-1, 1]) / (run_of(course)[-1] or size)
        pull = self.scene.gravity * float(np.clip(_SLOPE - slope, 0, 1.5 * _SLOPE)) if lava.pull is None else lava.pull
        stray = Stray(name, plan.route, scaled(lava.guidance, 25 / time), scaled(lava.guidance, 420 / time))
        return [stray, *self._pulling(name, pull)]

    def _pulling(self, name: str, pull: Number) -> list[Operator]:
        route = self.plan.route
        return [CurveForce(name, route, pull)] if route is not None and any(keyed_values(pull)) else []

    def _add_surface(self, live: Clip, liquid: str, hardens: bool, steams: bool, build: Build) -> float:
        """Add the meshes, keyframes and sculpts, and return the seconds that hold every sculpt."""
        lava, scene, take = self.effect, self.scene, self.scene.take
        plate = lava.plate or 0.15 * self.plan.scale.length
        files = {} if lava.sculpt is None else find_sculpts(lava.sculpt, take.start)
        length = take.frames or (
            math.ceil(scene.frames / 24 / take.frame_duration - 1e-6) if scene.frames else math.inf
        )
        for late in [files.pop(frame) for frame in list(files) if frame > length]:
            take.say(f"{late} is not used, since the shot ends before its frame.")
        if not lava.keys and not files:
            raise VitriolError("keys is 0 and there is no sculpt, which leaves no keyframe. Raise keys, or give one.")
        parts = {part: stored for part, stored in STORED.items() if hardens or part == "liquid"}
        surface = build.add("fields", fields(live, liquid, "ground" if hardens else None))
        meshes = build.add("crust", crust(surface, parts, lava.keys, plate, files, lava.sculpt_as))
        # The light that it casts on a set is exaggerated, and would make steam glow brighter than the lava itself.
        look = lava_crust(plate, glow=lava.glow, cracks=lava.cracks, light=1.0 if steams else 5.0)
        for name, stored in zip(("lava", "lava_hardened"), parts.values(), strict=False):
            build.show(name, meshes, stored, look)
            if lava.sculpt_as == "ptex":
                build.show(f"{name}/displacement", meshes, f"{stored}/displacement", None)
        build.show("keyframes/lava", meshes, "keyframes/liquid", None)
        return math.ceil(24 * max(files, default=0) * take.frame_duration) / 24


def melt_through(meeting: Meeting, member: LavaMember) -> Share:
    """Return lava's erosion of the set, and the fire that it lights there."""
    lava, plan, name, solid = member.effect, member.plan, meeting.names[member], meeting.set_name
    layers = [layer for each in meeting.damaged[member].values() if each for layer in each.layers]
    melted, length = [layer for layer in layers if layer.erodibility], plan.scale.length
    carve = Carve(
        solid, name, member.bite(meeting),
        touching & between("temperature", _MELTS_ROCK, soft=60), max(1.3 * meeting.cell, 0.04 * length),
        release=0.4 * all(substance.kind == "stone" for substance in melted), latent=8,
        pitting=0.4, pit_size=0.12 * length, erodibility=meeting.erodibility(member),
    )  # fmt: skip
    speed, reach = 0.15 * member.scale.speed, 0.15 * member.scale.size
    scorch = lava.scorch(member.scene, solid, None, speed, reach, delay=0.1, depth=0.3 * meeting.cell)
    eating: list[Operator] = [Contact(name, solid), carve] if melted else []
    return Share(reactions=eating, marking=[scorch] * (member in meeting.burning), cuts=True)
