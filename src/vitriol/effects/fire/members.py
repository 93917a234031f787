"""`Fire` in a meeting: as fire that spreads over parts, or as a gas flame."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.boxes import bounds_of, box_about, corners_of, grown, longest_side, overlaps
from vitriol.core.tracks import Number, keyed_values, scaled
from vitriol.effects.build import Build
from vitriol.effects.fire.air import Flames, breeze
from vitriol.effects.fire.burning import FLAME_KELVIN, SET_CELL, BurningParts, as_lit, catches, flame_cell
from vitriol.effects.framing import DUSK, View, bearing_of
from vitriol.effects.meetings.meeting import Meeting
from vitriol.effects.meetings.member import Member
from vitriol.effects.meetings.share import Share
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.rooms import check_outside
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.scenes.travel import Travel, extended, rest_of_characters
from vitriol.geometry.shapes import Sphere
from vitriol.shading.looks.substances import Substance
from vitriol.shading.materials import VolumeMaterial
from vitriol.shot.clips import Clip
from vitriol.sim.gases.combustion import Burn
from vitriol.sim.gases.forces import Buoyancy, Swirl, Turbulence
from vitriol.sim.gases.gas import Gas
from vitriol.sim.gases.injection import Inject
from vitriol.sim.simulation import Operator
from vitriol.sim.solids.scorch import Ignition

if TYPE_CHECKING:
    from vitriol.effects.fire.effect import Fire

_SPREADS = 0.35  # Sizes in a second.
_STRUCTURE = 3.0  # Times a part's size. A floor that it stands on is no part of its structure.


class SpreadingFire(Member):
    """Fire that is lit on a `part`, at a `spot` on that as it is at time zero."""

    effect: "Fire"
    pass_name, kelvin, set_share, collider_share = "smoulder", FLAME_KELVIN, SET_CELL, 2.0

    def __init__(self, fire: "Fire", scene: Scene, part: ScenePart, spot: np.ndarray) -> None:
        carried = part.carrying(spot[None])
        lit = carried(fire.start)[0]
        named = scene.named(fire.at) if isinstance(fire.at, str) else None
        structure = _structure_of(scene, part)
        built = named if isinstance(named, list) else structure
        whole = bounds_of([e.bounds_at(fire.start) if e.deforming else e.bounds + (lit - spot) for e in built])
        size = fire.size or min(longest_side(whole), scene.seen_at(lit, fire.start))
        scale, subject = scene.scale(size), box_about(lit, whole, size)
        self.travel = Travel.through(scene, subject, fire.start, size) if part.deforming else None
        travelled = [] if part.deforming else [carried(time) - lit + subject for time in part.key_times]
        reach = extended(grown(bounds_of([subject, *travelled]), 0.6 * size), self.travel, 0.6 * size)
        tall = subject + np.outer([0, 0.5 * size], [0, 1, 0])
        super().__init__(fire, scene, scale, tall, reach, scene.cell(scale, 80, 128))
        self.spot, self.lit, self.bearing = spot, lit, bearing_of(lit - whole.mean(0), 0.05 * size)
        # Only a room can hold the part and the air over it.
        self.open_air = [part.bounds + np.outer([0, 0.3 * size], [0, 1, 0])]
        self.air = fire.air(scene, scale, tall, 2 * self.cell, breeze(scale, self.bearing, 0.3), self.travel)
        # Flames can light what is across a gap only if they are in the pass that keeps the marks.
        plume = subject + size * np.array([(0, 0, 0), (0, 0.5, 0)])
        apart = [each for each in scene.near(plume) if catches(each) and each not in (*structure, *built)]
        if fire.burns and any(each.bounds[0, 1] > lit[1] + 2 * self.cell for each in apart):
            self.pass_name, self.has_flame, self.cfl = "blaze", True, 3.0

    def damages(self, reach: np.ndarray) -> Mapping[ScenePart, Substance | None]:
        near = self.scene.near(self.reach)  # It spreads no further.
        return {part: as_lit(part, self.air) for part in near if part.burns}

    def burning(self, meeting: Meeting) -> BurningParts | None:
        fire, parts, cell = self.effect, list(meeting.damaged[self]), flame_cell(self.scene, self.cell)
        if not fire.burns:
            return None
        lasts = fire.burn_time or 10.0
        return BurningParts(fire, parts, self.air, cell, self.lit, fire.start + 1.5, 0.004, lasts, fire.burn_away)

    def share(self, meeting: Meeting) -> Share:
        fire, size = self.effect, self.scale.size
        speed, reach = _SPREADS * size / self.beat, 3 * size
        ignitions = [Ignition(tuple(self.spot.tolist()), fire.start), *fire.ignitions]
        scorch = fire.scorch(self.scene, meeting.set_name, None, speed, reach, delay=None, ignitions=ignitions)
        return Share(marking=[scorch])

    def finish(self, meeting: Meeting, live: Clip, build: Build) -> None:
        start = self.effect.start
        build.draw("source", "fire", Sphere(self.lit.tolist(), 0.02 * self.scale.size))
        build.draw("mask", "coverage", *self.scene.shapes_in(self.effect.coverage))
        build.draw_voxel("fire", self.lit, self.cell)
        seconds = start + (6.0 * self.beat if self.effect.burn_away else 4.0)
        build.views.append(View(self.subject, self.lit[None], self.bearing, seconds, start + 0.7, lighting=DUSK))


class GasFlame(Member):
    """A flame of so many kW, whose fuel comes from a `ball`. `name` is what messages call it."""

    effect: "Fire"
    pass_name, kelvin, has_flame = "burn", FLAME_KELVIN, True

    def __init__(self, fire: "Fire", scene: Scene, power: Number, name: str) -> None:
        # A flame's height goes as its power to the 2/5 (Heskestad 1983).
        size, place = fire.size or (max(*keyed_values(power), 1e-6) / 28) ** 0.4, fire.place(scene)
        self.power, self.place, self.ball = power, place, Sphere(tuple(place.tolist()), 0.1 * size)
        check_outside(scene, name, [place, *corners_of(self.ball.bounds)], fire.start)
        scale, subject = scene.scale(size), place + size * np.array([(-0.25, -0.15, -0.25), (0.25, 0.7, 0.25)])
        cell = scene.cell(scale, 64, 96)
        self.travel = Travel.through(scene, subject, fire.start, math.inf)
        self.air = fire.air(scene, scale, subject, cell, (0.0, 0.0, 0.0), self.travel)
        super().__init__(fire, scene, scale, subject, self.air.limit.bounds, cell)
        self.open_air = [self.ball.bounds]

    def damages(self, reach: np.ndarray) -> Mapping[ScenePart, Substance | None]:
        flame = self.place + self.scale.size * np.array([(-0.3, -0.1, -0.3), (0.3, 1.1, 0.3)])
        lit = [part for part in self.scene.near(flame) if catches(part)]
        joined = {each for part in lit for each in _structure_of(self.scene, part)}
        return {part: as_lit(part, self.air) for part in self.scene.near(reach) if part in joined}

    def burning(self, meeting: Meeting) -> BurningParts | None:
        fire, parts = self.effect, list(meeting.damaged[self])
        if not parts:
            return None
        return BurningParts(
            fire, parts, self.air, self.cell, self.place, fire.start + 1.5, 0.0022, 10.0, fire.burn_away
        )

    def flames(self, meeting: Meeting) -> Flames:
        fire, size, gravity = self.effect, self.scale.size, self.scale.gravity
        quick = math.sqrt(gravity / 9.81 / size)
        steps: list[Operator] = [
            Burn("gas", 50.0, afterglow=0.05, soot=scaled(fire.soot, 1 / size)),
            Buoyancy("gas", (0, -gravity, 0)),
            Swirl("gas", scaled(fire.turbulence, 6.0 * quick)),
            Turbulence("gas", scaled(fire.turbulence, 14.0 * gravity / 9.81), size=0.07 * size, rate=8.0 * quick),
        ]
        look = VolumeMaterial((0.08,) * 3, density=1.5, flame=120 / size, contrast=9, temperature_scale=0.95, light=2.6)
        return Flames(Gas(self.cell, fire.detail, fire.fuel), steps, self.air, look)

    def share(self, meeting: Meeting) -> Share:
        assert meeting.flames is not None
        ball, start, stop = self.ball, self.effect.start, self.effect.stop
        fuel = scaled(self.power, 1000 / meeting.flames.gas.fuel.energy)
        speed, reach = _SPREADS * self.scale.size / self.beat, 3 * self.scale.size
        scorch = self.effect.scorch(self.scene, meeting.set_name, None, speed, reach, delay=None)
        return Share(
            marking=[scorch] * (self in meeting.burning),
            flaming=[
                Inject("gas", ball, fuel=fuel, temperature=400, flicker=0.7, start=start, stop=stop, name="the ball"),
                Inject("gas", ball, temperature=900, start=start, stop=start + 0.05, name="the match"),
            ],
        )

    def finish(self, meeting: Meeting, live: Clip, build: Build) -> None:
        build.draw("source", "fire", self.ball)
        build.draw_voxel("fire", self.place, self.cell)
        seconds = self.effect.start + (5.0 * self.beat if self in meeting.burning else 2.25)
        build.views.append(View(self.subject, self.place[None], None, seconds, lighting=DUSK))


def _structure_of(scene: Scene, part: ScenePart) -> list[ScenePart]:
    """Return the structure that a part is in: what burns and touches it, or those, up to a few times its own size."""
    if part.deforming is not None:
        return [part, *rest_of_characters(scene, [part])]
    size, found = longest_side(part.bounds), [part]
    near = scene.near(grown(part.bounds, _STRUCTURE * size))
    others = [each for each in near if catches(each) and each is not part and not each.deforming]
    boxes, is_free = np.reshape([each.bounds for each in others], (-1, 2, 3)), np.ones(len(others), bool)
    whole = part.bounds
    for member in found:
        for index in np.flatnonzero(is_free & overlaps(boxes, grown(member.bounds, 0.01 * size))).tolist():
            is_free[index] = False
            if longest_side(both := bounds_of([whole, boxes[index]])) <= _STRUCTURE * size:
                whole = both
                found.append(others[index])
    return found
