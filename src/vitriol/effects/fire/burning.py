"""Fire on a scene's parts: its spread over them, its flames, and the embers and debris that it sheds."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any

import numpy as np

from vitriol.core.boxes import bounds_of, longest_side
from vitriol.core.internal import internal
from vitriol.core.tracks import Number, Track, Vector, keyed_values, scaled
from vitriol.effects.effect import Effect
from vitriol.effects.fire.air import Air, Flames, gas_limit
from vitriol.effects.scale import Scale
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.scenes.travel import Travel
from vitriol.effects.settings import VECTOR, Mask, Point
from vitriol.effects.setup import Setup
from vitriol.geometry.shapes import Box
from vitriol.numerics.mesh_query import area_vectors
from vitriol.shading.looks.scorch import scorched
from vitriol.shading.looks.substances import SUBSTANCES, Substance
from vitriol.shading.materials import Material, VolumeMaterial
from vitriol.shot.clips import Clip
from vitriol.shot.parameters import Range
from vitriol.sim.gases.combustion import Burn
from vitriol.sim.gases.coupling import Blow
from vitriol.sim.gases.fumes import Kindle
from vitriol.sim.gases.gas import Gas
from vitriol.sim.gases.thermal import Cool, Dissipate
from vitriol.sim.particles.forces import CurlNoise, Gravity
from vitriol.sim.region import box_round
from vitriol.sim.replay import Replay
from vitriol.sim.simulation import Operator
from vitriol.sim.solids.burn_away import BurnAway
from vitriol.sim.solids.scorch import Ignition, Scorch, check_ignitions
from vitriol.sim.swarms.embers import Spark
from vitriol.sim.swarms.fly import Fly, Stir
from vitriol.sim.swarms.swarm import Swarm

FLAME_KELVIN = 1200.0  # The mean of a buoyant flame.
SET_CELL = 0.625  # The voxel size of parts that are eaten or burnt, as a share of the action's.
_BURNS_THROUGH = 2.4  # The seconds that a board lasts once both its sides are alight.
_COAT_FUEL = 0.6  # The least that a character has that fire crosses, where wood is 1.
_DEPTHS = np.array([0.005, 0.02])  # The least and the most that a surface recedes in that time, in sizes.


@internal("air", "burns", "masks", "scorch")
@dataclass(frozen=True, eq=False)
class Burns(Effect):
    """The base of the effects that set a scene's parts on fire."""

    _: KW_ONLY
    fire: Annotated[Number, "Multiplies the flames; 0 leaves them out.", Range(0, 100)] = 1.0
    spread: Annotated[float, "Multiplies how fast and far the fire spreads.", Range(0, 1000)] = 1.0
    reach: Annotated[float | None, "How far it spreads from where it starts, in metres.", Range(0, 1e9)] = None
    burn_time: Annotated[float | None, "How long a place is in flames, in seconds.", Range(0.01, 1e6)] = None
    coverage: Annotated[Mask | None, "The most that burns: regions, or a mesh that is painted white there."] = None
    ignitions: Annotated[Sequence[Ignition], "More places and times at which fire starts."] = ()
    embers: Annotated[Number, "Multiplies the embers; 0 leaves them out.", Range(0, 1000)] = 1.0
    debris: Annotated[int, "How many burning chunks fall.", Range(0, 1000)] = 0
    wind: Annotated[Point | Track | None, "In m/s. By default a breeze that keeps the damage in sight.", VECTOR] = None
    limit: Annotated[Mask | None, "The box that gases keep to. By default, what the camera sees."] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ignitions(type(self).__name__, self.ignitions)

    @property
    def burns(self) -> bool:
        return any(keyed_values(self.fire))

    @property
    def masks(self) -> dict[str, Mask | None]:
        return {"coverage": self.coverage, "limit": self.limit}

    def takes(self, scene: Scene) -> Sequence[ScenePart]:
        return [*super().takes(scene), *scene.proxies_in(*self.masks.values())]

    def scorch(self, scene: Scene, solid: str, by: str | None, speed: float, reach: float, **more: Any) -> Scorch:
        """Return the operator that spreads the fire, at a default `speed` in m/s and `reach` in metres."""
        reach = reach * self.spread if self.reach is None else self.reach
        given: dict[str, Any] = {"ignitions": self.ignitions, "coverage": scene.shapes_in(self.coverage) or None}
        return Scorch("marks", solid, by, speed=speed * self.spread, reach=reach, **given | more)

    def air(
        self, scene: Scene, scale: Scale, subject: np.ndarray, cell: float, wind: Vector, travel: Travel | None
    ) -> Air:
        """Return the air round a subject and its travel, with a default `wind`."""
        limit, core = gas_limit(scene, subject, scale.size, cell, travel)
        if shapes := scene.shapes_in(self.limit):
            limit, core = Box(*box_round(shapes).tolist()), None
        return Air(scale, limit, wind if self.wind is None else self.wind, travel, core)


@dataclass(frozen=True, eq=False)
class BurningParts:
    """The fire that an `effect` sets on some `parts`.

    cell: the voxel size of the flames' velocity, in metres.
    top, time: the highest place that is lit, and about when it is alight.
    flux: of its vapour, relative to the action's speed. lasts: the seconds for which a place burns.
    burn_away: multiplies how fast they are used up.
    detail: as in `Gas`.
    """

    effect: Effect
    parts: Sequence[ScenePart]
    air: Air
    cell: float
    top: np.ndarray
    time: float
    flux: float
    lasts: float
    burn_away: float = 1.0
    detail: int = 2

    @property
    def embers(self) -> Number:
        return self.effect.embers if isinstance(self.effect, Burns) else 0.0

    @property
    def debris(self) -> int:
        return self.effect.debris if isinstance(self.effect, Burns) else 0

    @property
    def _vapour(self) -> float:
        """What wood in full flame gives off, in kg/(m² s)."""
        return self.flux * self.air.scale.speed * self.air.draught

    def kindle(self, solid: str) -> Kindle:
        flux = scaled(self.effect.fire if isinstance(self.effect, Burns) else 1.0, self._vapour)
        return Kindle("gas", "marks", solid, flux, lasts=self.lasts)

    def using_up(self, solid: str, faster: float, interval: float) -> BurnAway:
        """Return the recession that burns through a typical part within a shot, unless that is thick."""
        scale, seconds = self.air.scale, _BURNS_THROUGH * math.sqrt(max(self.air.scale.time, 1.0))
        size = min(scale.size, longest_side(bounds_of([part.bounds for part in self.parts])))
        halves = [0.0 if part.deforming else _half_thickness(part) for part in self.parts]  # A runner needs its legs.
        depth = float(np.clip(np.median(halves), *size * _DEPTHS))
        share = self._vapour / (faster * depth / seconds * SUBSTANCES["wood"].density)
        return BurnAway(
            solid, "marks", self.kindle(solid).flux, min(share, 1.0), lasts=self.lasts, pitting=0.8,
            pit_size=0.12 * size, interval=interval,
        )  # fmt: skip

    @property
    def flames(self) -> Flames:
        size, time = self.air.scale.size, self.air.scale.time
        # Flames that glow briefly are thin sheets, with the damage showing through. Coarse voxels cannot hold those.
        afterglow, soot = (0.032, 6) if self.detail == 4 else (0.055, 10)
        steps: list[Operator] = [
            Burn(
                "gas", rate=100.0 / time, speed=3 * self.air.scale.speed, afterglow=afterglow * time, soot=soot / size
            ),
            Cool("gas", radiation=0.3 / time),
            Dissipate("gas", 0.5 / time),
            *self.air.forces("gas", lift=10, stir=3),
        ]
        look = VolumeMaterial((0.14,) * 3, 0.8, flame=175 / size, contrast=9)
        return Flames(Gas(self.cell, self.detail, "heptane", expansion=0.2), steps, replace(self.air, wisps=0.9), look)


def catches(part: ScenePart) -> bool:
    """Say whether heat alone lights a part, as it does wood and not stone."""
    return any(layer.fuel > 0 and layer.spread > 0 for layer in part.layers)


def as_lit(part: ScenePart, air: Air) -> Substance | None:
    """Return a part's substance as a flame meets it. Fire crosses a character as it does wood, if it does at all.

    Its hair and clothes are seldom modelled, and it is not in view for long. What has fuel enough gains none from
    the `air`'s draught, or its flames would hide it.
    """
    if part.deforming is None or part.substance is None:
        return part.substance
    crossed = [layer for layer in part.layers if layer.fuel and layer.spread]
    lit = {
        each: replace(each, fuel=max(each.fuel / air.draught, _COAT_FUEL), spread=max(each.spread, 1))
        for each in crossed
    }
    return part.substance.with_layers([lit.get(layer, layer) for layer in part.layers])


def _half_thickness(part: ScenePart) -> float:
    """Return a part's volume over its area, in metres."""
    vectors = area_vectors(part.mesh.world_points[part.mesh.triangulated().faces])
    return abs(part.mesh.volume) / max(float(np.linalg.norm(vectors, axis=1).sum()), 1e-30)


def flame_cell(scene: Scene, cell: float) -> float:
    """Return the flames' voxel size for an action's. A final's larger picture would show a draft's share."""
    return (1.35 if scene.take.quality == "final" else 2) * cell


def scorched_look(part: ScenePart, material: Material, size: float, by_acid: bool, buried: bool) -> Material:
    """Return a part's material, showing the marks of an action of some size. Other liquids only darken it."""
    wet: dict[str, Any] = {} if by_acid else {"tint": (0.5, 0.46, 0.42)}
    return scorched(material, 0.07 * size, part.substance or "wood", light=1, buried=buried, **wet)


def sparks(scene: Scene, air: Air, blaze: Clip, live: Clip, inert: Sequence[str], amount: Number) -> Setup:
    """Return embers that rise from a fire and land on the `inert` solids of `live`. Characters stir them."""
    scale, size, time = air.scale, air.scale.size, air.scale.time
    characters = [part.deforming for part in scene.near(air.limit.bounds) if part.deforming is not None]
    steps: list[Operator] = [
        Replay(blaze, "gas"),
        *([Replay(live, *inert)] if inert else ()),
        Spark("embers", "gas", scaled(amount, 1.7e5 / size**3 / time), lifetime=1.9 * time, speed=scale.speed),
        Gravity("embers", (0, -0.4 * scene.gravity, 0)),
        CurlNoise("embers", 1.2 * scene.gravity, size=size / 6),
        Blow("embers", "gas", rate=3.0 / time),
        *(Stir("embers", character, reach=0.14 * size) for character in characters),
        Fly("embers"),
    ]
    return Setup({"embers": Swarm(radius=size / 1200, cell=size / 36)}, steps)
