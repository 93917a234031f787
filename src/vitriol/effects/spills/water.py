"""Water, as a FLIP liquid or as shaped drops."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.tracks import Number, keyed_values, scaled
from vitriol.effects.build import Build
from vitriol.effects.passes import meshed_liquid
from vitriol.effects.scenes.colliders import colliders
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.settings import COLOR, Mask, Point
from vitriol.effects.setup import Setup
from vitriol.effects.sources.pouring import Pouring
from vitriol.effects.sources.streams import JetDefaults
from vitriol.effects.spills.limits import ground_in, pouring_seconds, spill_limit
from vitriol.effects.spills.swarming import SWARM, Shaped, falling_seconds
from vitriol.geometry.solids.walls import Walls
from vitriol.shading.looks.points import water_drops
from vitriol.shading.looks.substances import SUBSTANCES
from vitriol.shading.materials import LiquidMaterial
from vitriol.shot.parameters import Range
from vitriol.sim.liquids.flip import Flip
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.particles.forces import CurlNoise, Gravity, Wind
from vitriol.sim.particles.shaping import Shaping
from vitriol.sim.particles.sources import Sink
from vitriol.sim.region import box_round
from vitriol.sim.simulation import Operator
from vitriol.sim.solids.contact import Contact, Stick
from vitriol.sim.swarms.fly import Fly
from vitriol.sim.where import between, some, touching

_JETS = JetDefaults(width=0.065, fan=1.5)
_DRAFT, _FINAL = 95, 152  # Voxels across the action.
_WATER, _TENSION = SUBSTANCES["water"], 0.072  # In N/m.
_ONLY = {
    "liquid": "viscosity surface_tension stickiness damping apic surface smoothing particles",
    "drops": "count grain amount lifetime bounce friction",
}


@dataclass(frozen=True, eq=False)
class Water(Shaped):
    """Water that pours, splashes, runs over a set and fills what holds it. It damages nothing.

    Its passes are "flow" and "surface", and it delivers the mesh "water". As drops, its pass is "pour" and "water" is
    points.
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
    color: Annotated[Point, "What is left of white light after a seventh of its `size`.", COLOR] = (0.5, 0.8, 0.89)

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

    def build(self, scene: Scene, build: Build) -> None:
        pouring, tank = Pouring.of(self, scene, _JETS), scene.shapes_in(self.tank)
        limit = box_round(tank) if tank else spill_limit(pouring)
        walls = {"tank": Walls(*limit.tolist())} if tank else {}
        (self._liquid if self.form == "liquid" else self._drops)(build, pouring, limit, walls)

    def _liquid(self, build: Build, pouring: Pouring, limit: np.ndarray, walls: dict[str, Any]) -> None:
        scene, scale, cell = pouring.scene, pouring.scale, _cell(pouring)
        liquid = Liquid(cell, self.density or _WATER.density, self.viscosity, self._tension(cell))
        damping = 12 / scale.time if self.damping is None else self.damping
        steps: list[Operator] = [
            *pouring.operators("water", scatter=0.02 * scale.speed),
            Gravity("water", (0, -scene.gravity, 0)),
            *self._forces(pouring, cell),
            Flip("water", damping=damping, apic=self.apic),
            *self.drains(scene, "water", None if walls else limit),
        ]
        elements = {"water": liquid, **walls, **colliders(scene, cell / 2, limit)}
        flow = build.simulate("flow", Setup(elements, steps, preroll=self.preroll))
        red, green, blue = (0.075 * (each / max(*self.color, 1e-9)) ** 3 for each in self.color)
        look = LiquidMaterial(self.color, scale.size / 7, emission=(red, green, blue))
        if self.particles:
            build.show("water_particles", flow, "water", None if self.surface else look, hidden=self.surface)
        if self.surface:
            meshed = meshed_liquid(flow, "water", smoothing=self.smoothing, attributes=(), name="liquid")
            build.show("water", build.add("surface", meshed), "liquid", look)
        self.draw(build, pouring, "water", cell, limit)

    def _tension(self, cell: float) -> float:
        if self.surface_tension is not None:
            return self.surface_tension
        # Under a millimetre it falls with the voxel's volume, which keeps the capillary step from shrinking further.
        return _TENSION * min(cell / 1e-3, 1) ** 3 if cell < 5e-3 else 0.0

    def _forces(self, pouring: Pouring, cell: float) -> list[Operator]:
        """Return what acts on the liquid beside gravity."""
        size, time, gravity = pouring.scale.size, pouring.scale.time, pouring.scene.gravity
        flying = ~touching & between("velocity", 0.6 * size / time, soft=0.3 * size / time)  # Not the body of a pool.
        steps: list[Operator] = []
        if any(keyed_values(self.stickiness)):
            steps += [Stick("water", None, scaled(self.stickiness, 0.5 * gravity), scaled(self.stickiness, 5 / time))]
        if pouring.streams and any(keyed_values(self.turbulence)):
            steps += [CurlNoise("water", scaled(self.turbulence, gravity / 8), 0.08 * size, 3 / time, flying)]
        if self.wind is not None:
            steps += [Wind("water", self.wind, 0.5 / time, flying)]
        if self.shaping is not None and any(keyed_values(self.shaping)):
            pull, radius = scaled(self.shaping, 2 * gravity), self.shaping_radius or 2.5 * cell
            steps += [Shaping("water", radius, toward_major=pull, where=flying)]
        return [Contact("water"), *steps] if steps else []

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
        poured = self.pour(build, pouring, "water", limit, lifetime, scatter, steps, **walls)
        build.show("water", poured, SWARM, water_drops(self.color, depth=size / 42, shutter=min(time / 0.8, 1) / 96))


def _cell(pouring: Pouring) -> float:
    """Return the voxel size, which is finer for a shallow pool as long as that holds no more liquid than a deep one."""
    seconds, most = pouring_seconds(pouring), 60_000
    cell = pouring.cell(_DRAFT, _FINAL, seconds, most)
    if pouring.scene.voxel_size is not None or not pouring.pools:
        return cell
    finer = _DRAFT / _FINAL if pouring.scene.take.quality == "final" else 1.0
    thinnest = min(float(np.ptp(shape.bounds, axis=0).min()) for _, shapes in pouring.pools for shape in shapes)
    return min(cell, finer * max(thinnest / 8, (pouring.volume(seconds) / most) ** (1 / 3), pouring.scale.size / 400))
