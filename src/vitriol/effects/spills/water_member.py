"""Water in a meeting, as a FLIP liquid."""

from typing import TYPE_CHECKING, Any

import numpy as np

from vitriol.core.boxes import bounds_of, grown, longest_side
from vitriol.core.tracks import keyed_values, scaled
from vitriol.effects.bodies.sizes import box_of
from vitriol.effects.build import Build
from vitriol.effects.meetings.meeting import Meeting
from vitriol.effects.meetings.member import ClearSurface, PouredMember
from vitriol.effects.meetings.share import Share
from vitriol.effects.scenes.rooms import holds
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.setup import Voxelised
from vitriol.effects.sources.pouring import Pouring
from vitriol.effects.sources.streams import JetDefaults
from vitriol.effects.spills.limits import pouring_seconds, spill_limit
from vitriol.geometry.shapes import Box
from vitriol.geometry.solids.walls import Walls
from vitriol.shading.materials import LiquidMaterial
from vitriol.shot.clips import Clip
from vitriol.sim.liquids.flip import Flip
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.masks import between, touching
from vitriol.sim.particles.forces import CurlNoise, Gravity, Wind
from vitriol.sim.particles.shaping import Shaping
from vitriol.sim.region import box_round
from vitriol.sim.simulation import Operator
from vitriol.sim.solids.contact import Contact, Stick

if TYPE_CHECKING:
    from vitriol.effects.spills.water import Water

WATER_JETS = JetDefaults(width=0.065, fan=1.5)
_DRAFT, _FINAL = 95, 152  # Voxels across the action.
_TENSION = 0.072  # In N/m.
_WATERY = 955.0, 1210.0  # In kg/m³, from boiling water to brine. Any other stands for an oil, and mixes with nothing.
_OILY = 0.02  # So does one of this many Pa·s.


class WaterMember(PouredMember):
    """Water in its scene. `tank` is the box that holds it, if it has one."""

    effect: "Water"
    surface: ClearSurface
    pass_name = "flow"
    set_share = collider_share = 0.5

    def __init__(self, water: "Water", scene: Scene) -> None:
        pouring, tank = Pouring.of(water, scene, WATER_JETS), scene.shapes_in(water.tank)
        self.tank = box_round(tank) if tank else None
        reach = spill_limit(pouring) if self.tank is None else self.tank
        super().__init__(water, pouring, water.substance("water"), reach, _cell(pouring), pouring_seconds(pouring))
        if self.tank is not None:
            wide = 0.9 * np.ptp(self.tank, axis=0)[::2]
            self.held_pools = [box for box in pouring.pool_boxes if (np.ptp(box, axis=0)[::2] > wide).all()]
        look = water_look(water, self.scale.size)
        self.surface = ClearSurface("water", look, smoothing=water.smoothing, is_meshed=water.surface)
        self.whitewater, self.wind, self.drying = water.whitewater, water.wind, water.drying
        self.is_watery = _WATERY[0] <= self.density <= _WATERY[1] and water.viscosity < _OILY

    def share(self, meeting: Meeting) -> Share:
        water, name, cell, tank = self.effect, meeting.names[self], meeting.cell, self._tank(meeting)
        is_walled = any(isinstance(each, Walls) for each in tank.values())
        limit = meeting.reach
        if self.tank is not None:  # With no lid, a splash must have room to fall back in.
            limit = bounds_of([limit, grown(self.tank, (0, 2 * longest_side(self.tank), 0))])
        damping = 12 / self.scale.time if water.damping is None else water.damping
        return Share(
            elements={name: Liquid(cell, self.density, water.viscosity, self._tension(cell)), **tank},
            sources=self.pouring.operators(name, scatter=0.02 * self.scale.speed),
            forces=[Gravity(name, (0, -self.scene.gravity, 0)), *self._forces(meeting)],
            solvers=[Flip(name, damping=damping, apic=water.apic)],
            sinks=water.drains(self.scene, name, None if is_walled else limit),
        )

    def finish(self, meeting: Meeting, live: Clip, build: Build) -> None:
        water, name = self.effect, meeting.names[self]
        if water.particles:
            build.show(
                "water_particles", live, name, None if water.surface else self.surface.look, hidden=water.surface
            )
        water.draw(build, self.pouring, "water", meeting.cell, meeting.reach)

    def _tank(self, meeting: Meeting) -> dict[str, Any]:
        """Return its tank. Walls would shut out what starts beyond them, and shut flames in, so then it has no lid."""
        if self.tank is None:
            return {}
        name, others = meeting.names[self].replace("water", "tank"), [e for e in meeting.members if e is not self]
        starts = [*(box for each in others for box in each.open_air), *map(box_of, meeting.bodies.values())]
        if meeting.flames is None and all(holds(self.tank, box) for box in starts):
            return {name: Walls(*self.tank.tolist())}
        sides: dict[str, Box] = {}
        for end, axis in ((0, 0), (1, 0), (0, 1), (0, 2), (1, 2)):
            box = grown(self.tank, 2 * meeting.cell)
            box[1, 1], box[1 - end, axis] = self.tank[1, 1], self.tank[end, axis]
            sides[f"side {len(sides) + 1}"] = Box(*box.tolist())
        return {name: Voxelised(sides, meeting.cell / 2)}

    def _tension(self, cell: float) -> float:
        if self.effect.surface_tension is not None:
            return self.effect.surface_tension
        # Under a millimetre it falls with the voxel's volume, which keeps the capillary step from shrinking further.
        return _TENSION * min(cell / 1e-3, 1) ** 3 if cell < 5e-3 else 0.0

    def _forces(self, meeting: Meeting) -> list[Operator]:
        """Return what acts on the liquid beside gravity."""
        water, size, time, gravity = self.effect, self.scale.size, self.scale.time, self.scale.gravity
        name, cell, film = meeting.names[self], meeting.cell, meeting.outside_pools()
        flying = ~touching & between("velocity", 0.6 * size / time, soft=0.3 * size / time)  # Not the body of a pool.
        steps: list[Operator] = []
        if any(keyed_values(water.stickiness)):
            grip = scaled(water.stickiness, 5 / time)
            steps += [Stick(name, None, scaled(water.stickiness, 0.5 * gravity), grip, film)]
        if self.pouring.streams and any(keyed_values(water.turbulence)):
            steps += [CurlNoise(name, scaled(water.turbulence, gravity / 8), 0.08 * size, 3 / time, flying)]
        if water.wind is not None:
            steps += [Wind(name, water.wind, 0.5 / time, flying)]
        if water.shaping is not None and any(keyed_values(water.shaping)):
            pull, radius = scaled(water.shaping, 2 * gravity), water.shaping_radius or 2.5 * cell
            steps += [Shaping(name, radius, toward_major=pull, where=flying)]
        return [Contact(name), *steps] if steps else []


def water_look(water: "Water", size: float) -> LiquidMaterial:
    """Return the material of its mesh, in an action `size` metres across."""
    glow = tuple(0.075 * (each / max(*water.color, 1e-9)) ** 3 for each in water.color)
    return LiquidMaterial(water.color, size / 7, emission=glow)


def _cell(pouring: Pouring) -> float:
    """Return the voxel size, which is finer for a shallow pool as long as that holds no more liquid than a deep one."""
    seconds, most = pouring_seconds(pouring), WaterMember.most_cells
    cell = pouring.cell(_DRAFT, _FINAL, seconds, most)
    if pouring.scene.voxel_size is not None or not pouring.pools:
        return cell
    finer = _DRAFT / _FINAL if pouring.scene.take.quality == "final" else 1.0
    thinnest = min(float(np.ptp(shape.bounds, axis=0).min()) for _, shapes in pouring.pools for shape in shapes)
    return min(cell, finer * max(thinnest / 8, (pouring.volume(seconds) / most) ** (1 / 3), pouring.scale.size / 400))
