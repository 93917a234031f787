"""Sand in a meeting, as a granular FLIP liquid, and its grains."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.boxes import bounds_of
from vitriol.core.particles import Particles
from vitriol.core.rounding import RoundedFrame
from vitriol.core.tracks import keyed_values, scaled
from vitriol.effects.build import Build
from vitriol.effects.meetings.meeting import Meeting
from vitriol.effects.meetings.member import Member, PouredMember
from vitriol.effects.meetings.share import Share
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.sources.pouring import Pouring
from vitriol.effects.sources.streams import JetDefaults
from vitriol.effects.spills.limits import falling_seconds, ground_in, pouring_seconds, spill_limit
from vitriol.numerics.liquid.sdf import PARTICLES_PER_CELL
from vitriol.post.grains import IN_FLIGHT, SHOWN_CELLS, grain_radius, grains_of
from vitriol.shading.looks.points import sand_grains
from vitriol.shading.looks.substances import SUBSTANCES
from vitriol.shading.signals import Attribute, Mix, Value
from vitriol.shot.clips import Clip, shot_pass
from vitriol.sim.liquids.flip import Flip
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.liquids.soaking import Soak
from vitriol.sim.masks import between, some
from vitriol.sim.particles.forces import CurlNoise, Gravity, Wind
from vitriol.sim.particles.shaping import Shaping
from vitriol.sim.simulation import Operator
from vitriol.sim.world import World

if TYPE_CHECKING:
    from vitriol.effects.spills.sand import Sand

_JETS = JetDefaults(width=0.075, overspeed=1.05, fan=3.0)  # A wider one flattens its heap.
_DRAFT, _FINAL = 70, 105  # Voxels across the action.
_GRAINS = {"draft": 900_000, "final": 3_000_000}
_LOW_SLOPE = 0.4  # Height over radius, of a heap that a jet has spread.
_MOST_EACH = 200  # Grains for one particle.
_WET_COHESION = 1000.0  # In Pa, of capillary bridges.
_WET_TINT = np.array([0.5, 0.45, 0.4])


class SandMember(PouredMember):
    """Sand in its scene."""

    effect: "Sand"
    pass_name = "pour"
    set_share = collider_share = 0.5
    most_cells = 35_000
    cfl = 3.0  # What is fastest is in free flight, which is exact for any step.
    is_granular = True

    def __init__(self, sand: "Sand", scene: Scene) -> None:
        pouring = Pouring.of(sand, scene, _JETS)
        seconds = pouring_seconds(pouring)
        brief = math.sqrt(min(pouring.scale.time / 0.8, 1))  # A small action takes more steps to a frame.
        cell = pouring.cell(_DRAFT, _FINAL, seconds, brief * self.most_cells)
        super().__init__(sand, pouring, sand.substance("sand"), spill_limit(pouring), cell, seconds)

    def share(self, meeting: Meeting) -> Share:
        sand, name = self.effect, meeting.names[self]
        return Share(
            elements={name: Liquid(meeting.cell, self.density, repose=sand.repose, cohesion=sand.cohesion)},
            sources=self.pouring.operators(name, {"airborne": 0.0}, scatter=0.046 * self.scale.speed),
            forces=[Gravity(name, (0, -self.scene.gravity, 0)), *self._in_the_air(name, meeting.cell)],
            solvers=[Flip(name)],
            sinks=sand.drains(self.scene, name, meeting.reach),
        )

    def finish(self, meeting: Meeting, live: Clip, build: Build) -> None:
        sand, cell, time = self.effect, meeting.cell, self.scale.time
        each = min((sand.count or _GRAINS[self.scene.take.quality]) / self._shown(cell), _MOST_EACH)
        if sand.grain and not sand.count:
            each = min((grain_radius(cell, 1) / sand.grain) ** 2, _MOST_EACH)
        radius = sand.grain or grain_radius(cell, max(each, 1))
        grains = build.add("grains", _grained(live, meeting.names[self], each, radius, 0.012 * time))
        color: Value = sand.color
        if any(member.is_watery for member in meeting.members):
            color = Mix(sand.color, tuple((_WET_TINT * sand.color).tolist()), Attribute("wet", missing=0.0))
        build.show("sand", grains, "sand", sand_grains(color, shutter=min(time / 0.8, 1) / 200))
        sand.draw(build, self.pouring, "sand", cell, meeting.reach)
        foot, view = self._heap_radius * np.array([0.7, 0, 0.7]), build.views[-1]
        ground = self.pouring.landings * (1, 0, 1) + (0, view.subject[0, 1], 0)
        build.views[-1] = replace(view, subject=bounds_of([view.subject, ground - foot, ground + foot]))

    @property
    def _heap_radius(self) -> float:
        """Of a low heap of all of it, in metres."""
        return math.cbrt(3 * self.volume / (math.pi * _LOW_SLOPE))

    def _in_the_air(self, name: str, cell: float) -> list[Operator]:
        """Return the forces on what is falling."""
        sand, size, time, gravity = self.effect, self.scale.size, self.scale.time, self.scene.gravity
        airborne, shaping = between("airborne", 0.5), 1.0 if sand.shaping is None else sand.shaping
        steps: list[Operator] = []
        if any(keyed_values(sand.turbulence)):
            steps += [CurlNoise(name, scaled(sand.turbulence, 0.2 * gravity), 0.057 * size, 2.4 / time, airborne)]
        if sand.wind is not None:
            steps += [Wind(name, sand.wind, 1660 / self.density / time, airborne & some(0.0, soft=0.8))]
        shaped = Shaping(
            name, sand.shaping_radius or max(size / 52, 1.5 * cell), toward_center=scaled(shaping, 1.5 * gravity),
            toward_major=scaled(shaping, 0.6 * gravity), settle=scaled(shaping, 2.4 / time), where=some(0.25, soft=0.7),
            measure=True, among=airborne,
        )  # fmt: skip
        return [*steps, shaped]

    def _shown(self, cell: float) -> float:
        """Return about how many particles show at most: those in flight, and those on its heap."""
        fall = falling_seconds(self.pouring, ground_in(self.pouring, self.reach))
        flying = IN_FLIGHT * (self.pouring.volume(fall) - self.pouring.volume(0))
        area = math.pi * self._heap_radius**2
        return max(PARTICLES_PER_CELL * (min(flying + SHOWN_CELLS * cell * area, self.volume)) / cell**3, 1)


def soak(meeting: Meeting, sand: Member, water: Member) -> Share:
    """Water makes sand dark and cohesive. In a small scene it holds less, or nothing could wash it away."""
    cohesion = min(_WET_COHESION, 0.05 * SUBSTANCES["sand"].density * meeting.scene.gravity * sand.scale.size)
    return Share(reactions=[Soak(meeting.names[sand], meeting.names[water], cohesion, 0.1 * sand.scale.time)])


@shot_pass
def _grained(clip: Clip, name: str, each: float, radius: float, streak: float) -> Callable[[int], dict[str, Particles]]:
    def grains(frame: int) -> dict[str, Particles]:
        world = clip[frame]
        assert isinstance(world, World)
        sand, colliders = world.liquid(name), world.colliders()
        made = grains_of(sand.particles, sand.cell, each, radius, colliders, world.time, streak)
        return RoundedFrame({"sand": made}, min(sand.cell, 8 * radius))

    return grains
