"""Water, as a FLIP liquid or as shaped drops."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.tracks import Number, scaled
from vitriol.effects.build import Build
from vitriol.effects.passes import meshed_swarm
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.settings import COLOR, Drying, Mask, Point
from vitriol.effects.sources.pouring import Pouring
from vitriol.effects.spills.limits import falling_seconds, ground_in, spill_limit
from vitriol.effects.spills.shaped import Shaped
from vitriol.effects.spills.swarming import SWARM, pour
from vitriol.effects.spills.water_member import WATER_JETS, WaterMember, water_look
from vitriol.geometry.solids.walls import Walls
from vitriol.shading.looks.points import water_drops
from vitriol.shot.parameters import Range
from vitriol.sim.masks import between, some, touching
from vitriol.sim.particles.forces import CurlNoise, Gravity, Wind
from vitriol.sim.particles.shaping import Shaping
from vitriol.sim.particles.sources import Sink
from vitriol.sim.region import box_round
from vitriol.sim.simulation import Operator
from vitriol.sim.swarms.fly import Fly

_ONLY = {
    "liquid": "viscosity surface_tension stickiness damping apic whitewater",
    "drops": "count grain amount lifetime bounce friction",
}


@dataclass(frozen=True, eq=False)
class Water(Shaped):
    """Water that pours, splashes, runs over a set and fills what holds it. It damages nothing.

    Its passes are "flow", "surface" and "whitewater", and it delivers the mesh "water" and the points "whitewater".
    "wetting" and "film" make the "wet" on the set. As drops, "pour" takes the place of "flow" and "whitewater", and
    those that fly apart are the points "water_drops".
    """

    _: KW_ONLY
    form: Annotated[
        Literal["liquid", "drops"], "A FLIP liquid, or fine drops that fall in sheets and strands and fill nothing."
    ] = "liquid"
    viscosity: Annotated[float, "In Pa·s: 0.1 for oil, and 10 for honey.", Range(0, 1e12)] = 0.0
    surface_tension: Annotated[
        float | None, "In N/m. By default water's 0.072 where voxels are under 5 mm, so that it shows.", Range(0, 1e6)
    ] = None
    stickiness: Annotated[Number, "How much the set holds it back; at 0 it slides freely.", Range(0, 100)] = 1.0
    damping: Annotated[Number | None, "How fast motion finer than a voxel dies away, in 1/s.", Range(0, 1e6)] = None
    apic: Annotated[bool | None, "Use APIC, which is smoother, in place of FLIP. By default, if viscous."] = None
    tank: Annotated[Mask, "A closed box that holds it: the bounds of a shape, or of a prim, which is hidden."] = ()
    surface: Annotated[bool, "Deliver its mesh."] = True
    smoothing: Annotated[float, "Of its mesh, as in `liquid_surface`.", Range(0.5, 4)] = 1.0
    particles: Annotated[bool, 'Deliver its particles, as "water_particles".'] = False
    amount: Annotated[Number, "Multiplies the drops that jets pour.", Range(0, 100)] = 1.0
    lifetime: Annotated[
        float | None, "Of a drop, in seconds. By default they go once they land.",
        Range(1e-3),
    ] = None  # fmt: skip
    bounce: Annotated[Number | None, "The share of its speed that a drop keeps on a hit.", Range(0, 1)] = None
    friction: Annotated[Number | None, "The steepest slope on which a drop rests.", Range(0, 100)] = None
    color: Annotated[Point, "What is left of white light after a seventh of its `size`.", COLOR] = (0.5, 0.8, 0.89)
    whitewater: Annotated[Number, "Multiplies its spray, foam and bubbles; 0 leaves them out.", Range(0, 100)] = 1.0
    drying: Drying = 12.0

    def __post_init__(self) -> None:
        super().__post_init__()
        other = "drops" if self.form == "liquid" else "liquid"
        self._refuse_unused(_ONLY[other], f"is for the form '{other}'. Set form to that, or leave it out.")
        if self.form == "liquid" and self.shaping is None:
            self._refuse_unused("shaping_radius", "needs shaping, which is off for a liquid. Set that to 1.")
        if self.form == "drops" and self.wind is None:
            self._refuse_unused("density", "only decides how far wind blows its drops. Give it a wind.")
        if not (self.surface or self.particles):
            raise VitriolError("Water has no surface and no particles, and would deliver nothing. Turn one on.")

    def takes(self, scene: Scene) -> Sequence[ScenePart]:
        return [*super().takes(scene), *scene.parts_in(self.tank)]

    @property
    def has_regions(self) -> bool:
        return not self.edit

    def member(self, scene: Scene) -> WaterMember | None:
        return WaterMember(self, scene) if self.form == "liquid" else None

    def build(self, scene: Scene, build: Build) -> None:
        pouring, tank = Pouring.of(self, scene, WATER_JETS), scene.shapes_in(self.tank)
        limit = box_round(tank) if tank else spill_limit(pouring)
        self._drops(build, pouring, limit, {"tank": Walls(*limit.tolist())} if tank else {})

    def _drops(self, build: Build, pouring: Pouring, limit: np.ndarray, walls: dict[str, Any]) -> None:
        size, time, gravity = pouring.scale.size, pouring.scale.time, pouring.scene.gravity
        shaping = 1.0 if self.shaping is None else self.shaping
        fall = falling_seconds(pouring, ground_in(pouring, limit))
        young = between("age", high=0.1 * time, soft=0.19 * time)
        steps: list[Operator] = [
            Gravity(SWARM, (0, -gravity, 0)),
            CurlNoise(SWARM, scaled(self.turbulence, 0.3 * gravity), 0.062 * size, 2.4 / time),
            *([] if self.wind is None else [Wind(SWARM, self.wind, 1000 / (self.density or 1000) / time, ~touching)]),
            Shaping(
                SWARM, self.shaping_radius or size / 50, along_minor=scaled(shaping, -gravity),
                toward_major=(scaled(shaping, 2 * gravity), ~young), settle=scaled(shaping, 5.6 / time),
                where=some(0.88, soft=0.1) & ~touching & between("age", high=0.9 * fall, soft=0.1 * fall), measure=True,
            ),
            Fly(
                SWARM, bounce=0.2 if self.bounce is None else self.bounce,
                friction=0.05 if self.friction is None else self.friction, scatter=0.17,
            ),
            *([] if self.lifetime else [Sink(SWARM, between("age", fall), rate=11 / time)]),
        ]  # fmt: skip
        lifetime, scatter = self.lifetime or fall + 0.45 * time, 0.03 * pouring.scale.speed
        poured, volume = pour(self, build, pouring, limit, lifetime, scatter, steps, **walls)
        drops = water_drops(self.color, depth=size / 42, shutter=min(time / 0.8, 1) / 96)
        if self.surface:
            meshed = build.add("surface", meshed_swarm(poured, SWARM, volume=volume, smoothing=self.smoothing))
            build.show("water", meshed, SWARM, water_look(self, size))
            build.show("water_drops", meshed, f"{SWARM}_drops", drops)
        if self.particles:
            build.show("water_particles", poured, SWARM, drops, hidden=self.surface)
