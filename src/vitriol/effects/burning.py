"""Fire on a scene's parts: its spread over them, its flames, and the air that it and steam rise in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.tracks import Number, Vector, scaled
from vitriol.effects.build import Build
from vitriol.effects.damage import Damage
from vitriol.effects.framing import gas_limit, toward
from vitriol.effects.parts import ScenePart
from vitriol.effects.scale import Scale
from vitriol.effects.scene import Scene
from vitriol.effects.setup import Setup
from vitriol.geometry.shapes import Box
from vitriol.shading.looks.scorch import scorched
from vitriol.shading.materials import Material, VolumeMaterial
from vitriol.shot.clips import Clip
from vitriol.sim.gases.combustion import Burn
from vitriol.sim.gases.flow import Flow
from vitriol.sim.gases.forces import Buoyancy, Swirl, Turbulence
from vitriol.sim.gases.fumes import Kindle
from vitriol.sim.gases.gas import Gas
from vitriol.sim.gases.thermal import Cool, Dissipate
from vitriol.sim.replay import Replay
from vitriol.sim.simulation import Operator


@dataclass(frozen=True, eq=False)
class Air:
    """The air round an action: the box that its gases keep to, and its `wind` in m/s."""

    scale: Scale
    limit: Box
    wind: Vector

    @classmethod
    def round(
        cls, scene: Scene, scale: Scale, subject: np.ndarray, cell: float, bearing: float | None, wind: Vector | None
    ) -> "Air":
        """Return air whose breeze, unless a `wind` is given, crosses the side that faces `bearing` and so bares it."""
        breeze = tuple(0.55 * scale.speed * each for each in toward((50.0 if bearing is None else bearing) + 75))
        return cls(scale, gas_limit(scene, subject, scale.size, cell), breeze if wind is None else wind)

    def operators(self, gas: str, stir: float) -> list[Operator]:
        """Return the steps that move a gas. `stir` is its turbulence, from about 5 for steam to 8 for flames."""
        scale = self.scale
        return [
            Buoyancy(gas, (0, -5 * scale.acceleration, 0)),
            Swirl(gas, 6.0 / scale.time),
            Turbulence(gas, stir * scale.acceleration, size=0.1 * scale.size, rate=6.0 / scale.time),
            Flow(gas, limit=self.limit, wind=self.wind),
        ]


def blaze(build: Build, air: Air, cell: float, eaten: Clip, marked: Clip, solids: Sequence[str], fire: Number) -> Clip:
    """Add the flames and smoke of the "set" in `eaten`, where `marked` has lit it. They flow round `solids`."""
    size, time = air.scale.size, air.scale.time
    steps: list[Operator] = [
        Replay(eaten, *solids),
        Replay(marked, "marks"),
        Kindle("gas", "marks", "set", scaled(fire, 0.0013 * air.scale.speed), lasts=1.1),
        Burn("gas", rate=30.0 / time, speed=3 * air.scale.speed, afterglow=0.07 * time, soot=14 / size),
        Cool("gas", radiation=0.8 / time),
        Dissipate("gas", 0.5 / time),
        *air.operators("gas", 8),
    ]
    burning = build.simulate("blaze", Setup({"gas": Gas(cell, 2, "heptane", expansion=0.5)}, steps, cfl=3.0))
    build.show("fire", burning, "gas", VolumeMaterial((0.14,) * 3, 0.8, flame=190 / size, contrast=10, light=0.45))
    return burning


def scorching(parts: Sequence[ScenePart], eaten: Clip, marked: Clip, size: float) -> Damage:
    """Return the damage of the "set" in `eaten`, which shows the marks in `marked`."""

    def look(part: ScenePart, material: Material) -> Material:
        return scorched(material, 0.07 * size, part.substance or "wood", light=1)

    return Damage(parts, eaten, "set", marked, look)
