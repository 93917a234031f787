"""Acid in a meeting: how it flies and clings, and how it eats, steams and lights the set."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.boxes import grown
from vitriol.core.tracks import keyed_values, scaled
from vitriol.effects.acid.collapse import Collapse, wrecked
from vitriol.effects.acid.dissolving import MOLTEN
from vitriol.effects.build import Build
from vitriol.effects.fire.air import Air, breeze
from vitriol.effects.fire.burning import SET_CELL, BurningParts, flame_cell
from vitriol.effects.framing import View
from vitriol.effects.meetings.meeting import Meeting
from vitriol.effects.meetings.member import ClearSurface, Member, PouredMember
from vitriol.effects.meetings.share import Share
from vitriol.effects.scenes.colliders import drain_beyond
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.scenes.travel import extended
from vitriol.effects.sources.budgets import settled
from vitriol.effects.sources.pouring import Pouring
from vitriol.effects.sources.streams import JetDefaults
from vitriol.geometry.shapes import Box
from vitriol.shading.incandescence import dissolving_metal
from vitriol.shading.looks.substances import Substance
from vitriol.shading.materials import LiquidMaterial
from vitriol.shot.clips import Clip
from vitriol.sim.gases.fumes import Steam
from vitriol.sim.liquids.flip import Flip
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.masks import between, near, touching
from vitriol.sim.particles.attributes import Consume
from vitriol.sim.particles.forces import CurlNoise, Gravity
from vitriol.sim.particles.sources import Sink
from vitriol.sim.solids.carve import Carve
from vitriol.sim.solids.contact import Contact, Stick
from vitriol.sim.where import Where

if TYPE_CHECKING:
    from vitriol.effects.acid.effect import Acid

_JETS = JetDefaults(width=0.019, seconds=1.4, bursts=3, wander=1.0, roughness=0.7)
_DEEP = 1.7  # How much faster deep acid digs than a splash does.
_GLOW = 0.31  # Enough to stay green on a dark set. More would hide what is behind it.
_CLEAR = 4.0  # The radii of its stream in which it takes on its colour, so that the set shows through any stream.
_WADED = 20.0  # The dose that a wader meets, however large the pool.
_FRESH = between("acidity", 0.9, soft=0.85)


class AcidMember(PouredMember):
    """Acid in its scene.

    dose: how many times the usual amount there is, or 1 if less. A flood must not hide or eat all that it hits.
    slowness: how much slower it eats and burns in a large action, so that those keep some pace with its fall.
    delay: the seconds for which a place is eaten before it burns.
    waders: the characters that are all that its pools attack. Its defaults then follow them, and not the pools.
    """

    effect: "Acid"
    is_watery = True
    pass_name, corrodes, set_share, most_cells = "spit", True, SET_CELL, 12_000

    def __init__(self, acid: "Acid", scene: Scene) -> None:
        pouring = Pouring.of(acid, scene, _JETS)
        met = _attacked(scene.near(grown(pouring.subject, 0.1 * pouring.scale.size)))
        self.waders = met if pouring.travel and not pouring.streams and all(part.deforming for part in met) else []
        if self.waders and pouring.travel:
            pouring = Pouring.of(acid, scene, _JETS, min(pouring.scale.size, pouring.travel.size))
        size, volume = pouring.scale.size, pouring.volume(3.0)
        puddle = 1.2 * math.sqrt(volume / (math.pi * size / 80))  # Its radius, at a draft's voxel deep.
        reach = pouring.reach(float(np.clip(puddle, 0.8 * size, 2.5 * size)), 3 * size)
        super().__init__(acid, pouring, acid.substance("acid"), reach, pouring.cell(80, 128, most=self.most_cells), 3.0)
        self.cfl = 3.0 if acid.collapse else 2.0
        self.dose = float(np.clip(volume / (0.0033 * pouring.girth**2 * size), 1, _WADED if self.waders else np.inf))
        self.whitewater, self.wind, self.drying = acid.whitewater, acid.wind, acid.drying
        self.slowness = math.sqrt(max(pouring.scale.time, 1.0))
        self.delay = 0.75 * self.slowness if acid.delay is None else acid.delay
        glow = tuple(_GLOW * max(acid.color) * (each / max(*acid.color, 1e-9)) ** 1.6 for each in acid.color)
        clear = [_CLEAR * settled(stream.radius, stream.start) for stream in pouring.streams]
        look = LiquidMaterial(acid.color, depth=max([0.05 * size, *clear]), emission=glow)
        molten = dissolving_metal(cooling=0.8) if acid.molten else None
        self.surface = ClearSurface("acid", look, ["acidity"], molten=molten)

    def damages(self, reach: np.ndarray) -> Mapping[ScenePart, Substance | None]:
        return {part: part.substance for part in _attacked(self.scene.near(reach))}

    def pieces(self, meeting: Meeting, build: Build) -> Clip | None:
        given = Collapse() if self.effect.collapse is True else self.effect.collapse
        if isinstance(given, Collapse):
            scene = meeting.scene.without(part for part in meeting.scene.parts if part.body)
            return wrecked(given, scene, build, self.pouring, [p for p in meeting.parts if not p.body], meeting.reach)
        return given if isinstance(given, Clip) else None

    @functools.cached_property
    def air(self) -> Air:
        wind = breeze(self.scale, self.pouring.bearing)
        return self.effect.air(self.scene, self.scale, self.subject, 2 * self.cell, wind, self.travel)

    def burning(self, meeting: Meeting) -> BurningParts | None:
        acid, parts, (start, stop) = self.effect, list(meeting.damaged[self]), self.pouring.span
        if not (acid.burns and any(part.burns for part in parts)):
            return None
        cell = 2.3 * self.cell if acid.collapse else flame_cell(self.scene, self.cell)  # A wreck hides coarser cells.
        # A splash lights only small patches, whose flames need finer voxels and can afford them.
        cell, detail = (cell, 2) if acid.collapse or self.travel or self.dose > 4 else (2 * self.cell, 4)
        top = max(self.pouring.landings, key=lambda point: point[1])
        alight = min(stop, start + 3) + 0.4 * self.scale.time + self.delay
        lasts = acid.burn_time or 1.1 * self.slowness**2
        return BurningParts(acid, parts, self.air, cell, top, alight, 0.002, lasts, detail=detail)

    def share(self, meeting: Meeting) -> Share:
        acid, name, cell = self.effect, meeting.names[self], meeting.cell
        size, time, gravity, sticks = self.scale.size, self.scale.time, self.scale.gravity, acid.stickiness
        film, fresh = meeting.outside_pools(), meeting.outside_pools(_FRESH)
        band = max(size / 53, 1.5 * cell)  # Alike in draft and final.
        waiting = [Contact(name, meeting.set_name, band)] if self.waders else []  # Its banks must not spend it first.
        return Share(
            elements={name: Liquid(cell, self.density)},
            sources=self.pouring.operators(name, {"acidity": 1.0}),
            forces=[
                Gravity(name, (0, -gravity, 0)),
                CurlNoise(name, gravity / 6, size=0.12 * size, rate=3.0 / time, where=film),
                Contact(name, band=band),
                Stick(name, strength=scaled(sticks, 2.2 * gravity), grip=scaled(sticks, 18 / time), where=film),
                Stick(name, strength=scaled(sticks, 1.6 * gravity), grip=scaled(sticks, 112 / time), where=fresh),
            ],
            reactions=[*waiting, self.spending(name)],
            solvers=[Flip(name, damping=40.0 / time)],
            sinks=[Sink(name, self._boiling_off(meeting), rate=0.8), drain_beyond(name, meeting.reach)],
        )

    def finish(self, meeting: Meeting, live: Clip, build: Build) -> None:
        acid, scene, pouring, size, time = self.effect, self.scene, self.pouring, self.scale.size, self.scale.time
        if not meeting.damaged[self]:
            scene.take.say("The acid eats nothing, since nothing near it has a substance that it attacks.")
        pouring.draw(build, "acid", meeting.cell)
        build.draw("limit", "acid", Box(*meeting.reach.tolist()))
        for name in ("protect", "within", "coverage"):
            build.draw("mask", name, *scene.shapes_in(acid.masks[name]))
        start, stop = pouring.span
        subject = pouring.subject + np.array([(0, 0, 0), (0, 0.12 * size, 0)])
        seconds = max(min(stop, start + 6) + 1.6 * max(time, 1) + 1.5 * time * bool(acid.collapse), 3.0)
        build.views.append(View(subject, pouring.landings, pouring.bearing, seconds, start + 0.4 * time))

    def spending(self, liquid: str) -> Consume:
        """Return what spends a liquid's acidity on the solids that it touches."""
        return Consume(liquid, "acidity", rate=1 / (self.effect.lasts or 0.45 * self.slowness), where=touching)

    def _boiling_off(self, meeting: Meeting) -> Where:
        """Return the spent acid that lies on what it hit, and not on the ground or in a pool."""
        (low, high), size = meeting.reach, self.scale.size
        foot = extended(self.subject, self.travel, 0.0)[0, 1]
        ground = Box(low - size, (high[0] + size, foot + 2 * meeting.cell, high[2] + size))
        return meeting.outside_pools(between("acidity", high=0.01) & ~near(ground))


def _attacked(parts: Sequence[ScenePart]) -> list[ScenePart]:
    return [part for part in parts if part.is_attacked]


def eat(meeting: Meeting, member: AcidMember) -> Share:
    """Return acid's erosion of the set, and the marks and steam of that."""
    acid, scene, name, solid = member.effect, member.scene, meeting.names[member], meeting.set_name
    size, time, slow, carve = member.scale.size, member.scale.time, member.slowness, _carve(meeting, member)
    start, stop = member.pouring.span
    early = max(-0.6 - (start + min(stop, start + 1.4)) / 2, 0)
    scorch = acid.scorch(
        scene, solid, name, 0.12 * size / slow, 0.045 * size, delay=member.delay if acid.burns else None,
        depth=0.0117 * size, patience=0.8 * max(time, 1), head_start=early,
    )  # fmt: skip
    if meeting.has_live_marks:  # They are there through the pre-roll, and the acid may be meant for another liquid.
        scorch = replace(scorch, patience=math.inf, head_start=0.0)
    amount = scaled(acid.steam, 5000 * member.air.draught * slow / size / time / member.dose**0.85)
    steam = Steam("steam", solid, name, amount, 520, between("acidity", 0.9, soft=0.5))
    return Share(reactions=[carve], marking=[scorch], steaming=[steam] * any(keyed_values(acid.steam)), cuts=True)


def eat_diluted(meeting: Meeting, member: AcidMember, water: Member) -> Share:
    """Return the erosion by water that has taken up acid. One acid speaks for all."""
    if member is not next(each for each in meeting.members if each.corrodes and meeting.damaged[each]):
        return Share()
    name = meeting.names[water]
    finds_contact = any(isinstance(step, Contact) for step in water.share(meeting).forces)
    carve = replace(_carve(meeting, member), by=name, release=0.0, carries={})
    return Share(forces=[] if finds_contact else [Contact(name)], reactions=[member.spending(name), carve])


def _carve(meeting: Meeting, member: AcidMember) -> Carve:
    acid, scene, name, solid = member.effect, member.scene, meeting.names[member], meeting.set_name
    size, slow, girth = member.scale.size, member.slowness, member.pouring.girth
    usual = 0.34 * girth / member.dose**0.25 / slow
    if member.waders:  # Legs are slender, and under deep acid all round.
        usual = 0.005 * size / slow
    bite = usual if acid.bite is None else acid.bite
    return Carve(
        solid, by=name, rate=scaled(bite, _DEEP), where=touching & _FRESH, radius=max(size / 64, 1.25 * meeting.cell),
        release=acid.release, pitting=acid.pitting, pit_size=0.07 * girth, protect=scene.shapes_in(acid.protect),
        within=scene.shapes_in(acid.within), carries={part.name: MOLTEN for part in scene.parts_in(acid.molten)},
        erodibility=meeting.erodibility(member), measure=True,
    )  # fmt: skip
