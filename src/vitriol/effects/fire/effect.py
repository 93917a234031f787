"""Fire that is lit at a place: on the parts that burn there, or as a flame of its own."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

import numpy as np

from vitriol.core.boxes import bounds_of, box_about, corners_of, grown, longest_side
from vitriol.core.errors import VitriolError
from vitriol.core.internal import internal
from vitriol.core.tracks import Number, keyed_values, scaled, transformed
from vitriol.effects.build import Build
from vitriol.effects.effect import Effect
from vitriol.effects.fire.air import breeze
from vitriol.effects.fire.burning import SET_CELL, BurningParts, Burns, flame_cell, scorching
from vitriol.effects.framing import DUSK, View, bearing_of
from vitriol.effects.scenes.colliders import colliders, voxelised
from vitriol.effects.scenes.parts import Locator, SceneCurve, ScenePart
from vitriol.effects.scenes.rooms import buried_in, check_outside
from vitriol.effects.scenes.samples import SurfaceSamples
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.settings import Point
from vitriol.effects.setup import Setup
from vitriol.geometry.shapes import Sphere
from vitriol.geometry.solids.marks import Marks
from vitriol.shading.materials import VolumeMaterial
from vitriol.shot.parameters import Range
from vitriol.sim.gases.combustion import Burn
from vitriol.sim.gases.flow import Flow
from vitriol.sim.gases.forces import Buoyancy, Swirl, Turbulence
from vitriol.sim.gases.gas import Gas
from vitriol.sim.gases.injection import Inject
from vitriol.sim.particles.sources import format_point
from vitriol.sim.simulation import Operator
from vitriol.sim.solids.scorch import Ignition

_NEAR = 0.35  # Of a part's size, within which a locator lights it.
_FLAME_ONLY = "stop fuel soot turbulence detail"
_SPREADING_ONLY = "fire spread reach burn_time coverage ignitions embers debris"


@internal("place")
@dataclass(frozen=True, eq=False)
class Fire(Burns):
    """Fire that lights what is `at` a place, spreads over the parts that burn, and chars them.

    Its passes are "smoulder", "blaze" and "sparks", and it delivers "fire" and "embers". With a `power` it is a gas
    flame that needs nothing to burn, from the one pass "burn".
    """

    at: Annotated[str | Locator | Point, "A locator, a point, or parts, which catch near their foot."]
    _: KW_ONLY
    start: Annotated[float, "When it is lit, in seconds from the shot's time zero.", Range(0, 1e6)] = 0.0
    size: Annotated[float | None, "Of the action, in metres. By default, that of what burns.", Range(1e-4, 1e5)] = None
    power: Annotated[Number | None, "The heat that a gas flame releases, in kW.", Range(0, 1e9)] = None
    stop: Annotated[float, "When a gas flame is turned off.", Range(0)] = math.inf
    fuel: Annotated[Literal["methane", "propane", "heptane", "gasoline"], "What a gas flame burns."] = "propane"
    soot: Annotated[Number, "Multiplies a gas flame's smoke.", Range(0, 1000)] = 8.0
    turbulence: Annotated[Number, "Multiplies a gas flame's added eddies.", Range(0, 10)] = 1.0
    detail: Annotated[Literal[1, 2, 4], "How many times finer a gas flame's voxels are than the air's."] = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.power is None:
            self._refuse_unused(_FLAME_ONLY, "is for a gas flame. Give it a power in kW, or leave it out.")
        else:
            self._refuse_unused(_SPREADING_ONLY, "is for fire on parts, and it has a power. Leave one of them out.")

    def place(self, scene: Scene) -> np.ndarray:
        """Return where it is lit."""
        found = scene.named(self.at) if isinstance(self.at, str) else self.at
        if isinstance(found, Locator):
            return transformed(found.pose_at(self.start), np.asarray(found.position, np.float64))
        if isinstance(found, SceneCurve):
            return transformed(found.pose_at(self.start), found.curves[0][0])
        if not isinstance(found, list) or not isinstance(self.at, str):
            return np.asarray(found, np.float64)
        points = SurfaceSamples(found).posed(self.start)
        low, high = bounds_of([points])
        middle = (low + high) / 2
        eye = middle + (high - low) * (0.3, 0, 1) if scene.camera is None else scene.camera.at(self.start).position
        foot = (middle + np.clip(eye, low, high)) / 2  # Low down, on the side that shows.
        foot[1] = low[1] + 0.2 * (high[1] - low[1])
        return points[np.linalg.norm(points - foot, axis=1).argmin()]

    @property
    def starts(self) -> list[float]:
        return [self.start]

    def among(self, scene: Scene, effects: Sequence[Effect]) -> Effect | None:
        lights_fuel = any(effect.is_lit_by(scene, self) for effect in effects)
        return None if lights_fuel and self.power is None and self._kindling(scene) is None else self

    def build(self, scene: Scene, build: Build) -> None:
        if self.power is not None:
            self._flame(scene, build, self.power)
        elif kindling := self._kindling(scene):
            self._spreading(scene, build, *kindling)
        else:
            raise VitriolError(
                f"The fire at {self._name(scene)} is near nothing that burns. Move it, give a part there a substance "
                "such as wood, or give the fire a power in kW, which makes it a flame of its own."
            )

    def _name(self, scene: Scene) -> str:
        return self.at if isinstance(self.at, str) else getattr(self.at, "path", format_point(self.place(scene)))

    def _kindling(self, scene: Scene) -> tuple[ScenePart, np.ndarray] | None:
        """Return the part that it lights, and the spot on that at time zero."""
        place, found = self.place(scene), []
        for part in (part for part in scene.standing if part.burns):
            within, point = _NEAR * longest_side(part.bounds), part.at_rest(place, self.start)
            if np.linalg.norm(point - np.clip(point, *part.bounds)) <= within:
                squares, _, nearest = part.query.closest(point[None])
                found += [(squares[0], part, nearest[0])] * bool(squares[0] <= within**2)
        if not found and (around := buried_in(scene, place, self.start)) is not None and around.burns:
            return around, around.query.closest(around.at_rest(place, self.start)[None])[2][0]
        return min(found, key=lambda each: each[0])[1:] if found else None

    def _spreading(self, scene: Scene, build: Build, part: ScenePart, spot: np.ndarray) -> None:
        lit = transformed(part.pose_at(self.start), spot)
        named = scene.named(self.at) if isinstance(self.at, str) else None
        whole = bounds_of([each.bounds for each in (named if isinstance(named, list) else [part])]) + (lit - spot)
        size = self.size or min(longest_side(whole), scene.seen_at(lit, self.start))
        scale, subject = scene.scale(size), box_about(lit, whole, size)
        travelled = [transformed(part.pose_at(time), spot) - lit + subject for time in part.key_times]
        cell, reach = scene.cell(scale, 80, 128), grown(bounds_of([subject, *travelled]), 0.6 * size)
        parts = [each for each in scene.near(reach) if each.burns]
        over = part.bounds + np.outer([0, 0.3 * size], [0, 1, 0])  # Only a room can hold the part and the air over it.
        solids = {"set": voxelised(parts, SET_CELL * cell, reach, [over])} | colliders(scene, 2 * cell, reach, parts)
        ignitions = [Ignition(tuple(spot.tolist()), self.start), *self.ignitions]
        scorch = self.scorch(
            scene, None, 0.22 * size / max(scale.time, 1.0) ** 0.5, 1.2 * size, delay=None, ignitions=ignitions
        )
        marked = build.simulate("smoulder", Setup({"marks": Marks(2 * SET_CELL * cell), **solids}, [scorch]))
        build.damage.append(scorching(parts, marked, marked, size))

        bearing = bearing_of(lit - whole.mean(0), 0.05 * size)
        tall = subject + np.array([(0, 0, 0), (0, 0.5 * size, 0)])
        air = self.air(scene, build, scale, tall, 2 * cell, breeze(scale, bearing, 0.3))
        if self.burns:
            burning = BurningParts(parts, marked, marked, list(solids), flame_cell(scene, cell), lit, self.start + 1.5)
            self.burn(scene, build, air, burning, 0.0022, 10.0)
        build.draw("source", "fire", Sphere(lit.tolist(), 0.02 * size))
        build.draw("mask", "coverage", *scene.shapes_in(self.coverage))
        build.draw_voxel("fire", lit, cell)
        build.view = View(tall, lit[None], bearing, self.start + 4, self.start + 0.7, lighting=DUSK)

    def _flame(self, scene: Scene, build: Build, power: Number) -> None:
        # A flame's height goes as its power to the 2/5 (Heskestad 1983).
        size, place = self.size or (max(*keyed_values(power), 1e-6) / 28) ** 0.4, self.place(scene)
        scale, ball = scene.scale(size), Sphere(tuple(place.tolist()), 0.1 * size)
        check_outside(scene, self._name(scene), [place, *corners_of(ball.bounds)], self.start)
        gas, quick = Gas(scene.cell(scale, 64, 96), self.detail, self.fuel), math.sqrt(scene.gravity / 9.81 / size)
        subject = place + size * np.array([(-0.25, -0.15, -0.25), (0.25, 0.7, 0.25)])
        air = self.air(scene, build, scale, subject, gas.cell, (0.0, 0.0, 0.0))
        fuel, match = scaled(power, 1000 / gas.fuel.energy), self.start + 0.05
        steps: list[Operator] = [
            Inject(
                "gas", ball, fuel=fuel, temperature=400, flicker=0.7, start=self.start, stop=self.stop, name="the ball"
            ),
            Inject("gas", ball, temperature=900, start=self.start, stop=match, name="the match"),
            Burn("gas", soot=scaled(self.soot, 1 / size)),
            Buoyancy("gas", (0, -scene.gravity, 0)),
            Swirl("gas", scaled(self.turbulence, 8.0 * quick)),
            Turbulence("gas", scaled(self.turbulence, 14.0 * scene.gravity / 9.81), size=0.07 * size, rate=8.0 * quick),
            Flow("gas", limit=air.limit, wind=air.wind),
        ]
        burning = build.simulate("burn", Setup({"gas": gas, **colliders(scene, gas.cell, air.limit.bounds)}, steps))
        look = VolumeMaterial((0.15,) * 3, density=1.5, flame=170 / size, contrast=9, temperature_scale=0.95, light=2)
        build.show("fire", burning, "gas", look)
        build.draw("source", "fire", ball)
        build.draw_voxel("fire", place, gas.cell)
        build.view = View(subject, place[None], None, self.start + 2.25, lighting=DUSK)
