"""What a liquid and a swarm have in common."""

from collections.abc import Iterator

import numpy as np

from vitriol.core.internal import internal
from vitriol.core.particles import LAST_SEEN, RADIUS, SOLVER_COLUMNS, Particles
from vitriol.core.record import AttributeRecord
from vitriol.core.rounding import OMITTED, Precision, of_places, of_speeds
from vitriol.numerics.liquid.sdf import PARTICLES_PER_CELL
from vitriol.sim.element import Element

_MEASURES = dict.fromkeys((RADIUS, "viscosity", "neighbors", "strand", "stray", "colliding"), Precision(1e-12, 10))
_MEASURES |= {"temperature": Precision(2**-4, levels=4096), "heat": Precision(2**-12, levels=4096)}


@internal("delivered")
class ParticleElement(AttributeRecord, Element):
    """An element made of `particles`, which sources seed eight to a cell of `cell` metres."""

    particles: Particles
    cell: float

    @property
    def delivered(self) -> Particles:
        """What stands for it in a delivery."""
        return self.particles

    @property
    def particle_volume(self) -> float:
        """The volume that one particle stands for, in m³."""
        return self.cell**3 / PARTICLES_PER_CELL

    def roundings(self) -> dict[str, Precision]:
        cell = min(self.cell, 8 * self.particles.radius)
        # A mesh is bent by how particles have moved from their "rest", which magnifies errors.
        places = of_places(cell / 8 if "rest" in self.particles else cell)
        names = [name for name in self.particles if name in ("position", "rest") or name.startswith(LAST_SEEN)]
        known = dict.fromkeys(names, places) | {"velocity": of_speeds(cell)} | _MEASURES
        return known | dict.fromkeys(SOLVER_COLUMNS, OMITTED)

    def set_origin(self, origin: np.ndarray) -> None:
        self.particles.move_origin(origin)

    def nan_checks(self) -> Iterator[tuple[str, np.ndarray, bool]]:
        for name in self.particles:
            yield name.lstrip("_"), self.particles.buffer(name).read(), name in ("position", "velocity")
