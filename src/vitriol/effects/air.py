"""The air that an effect's steam and flames rise in."""

from dataclasses import dataclass

from vitriol.core.tracks import Vector
from vitriol.effects.framing import toward
from vitriol.effects.scale import Scale
from vitriol.geometry.shapes import Box
from vitriol.sim.gases.flow import Flow
from vitriol.sim.gases.forces import Buoyancy, Swirl, Turbulence
from vitriol.sim.simulation import Operator
from vitriol.sim.world import Names


@dataclass(frozen=True, eq=False)
class Air:
    """The air round an action: the box that its gases keep to, and its `wind` in m/s."""

    scale: Scale
    limit: Box
    wind: Vector

    def operators(self, gas: str, stir: float, solids: Names = None) -> list[Operator]:
        """Return the steps that move a gas round `solids`. `stir` is its turbulence: 5 for steam, 8 for flames."""
        scale = self.scale
        return [
            Buoyancy(gas, (0, -5 * scale.acceleration, 0)),
            Swirl(gas, 6.0 / scale.time),
            Turbulence(gas, stir * scale.acceleration, size=0.1 * scale.size, rate=6.0 / scale.time),
            Flow(gas, solids, limit=self.limit, wind=self.wind),
        ]


def breeze(scale: Scale, bearing: float | None, strength: float = 1.0) -> Vector:
    """Return a wind that crosses the side which faces `bearing`, and so keeps it clear of smoke."""
    return tuple(0.55 * strength * scale.speed * each for each in toward((50.0 if bearing is None else bearing) + 75))
