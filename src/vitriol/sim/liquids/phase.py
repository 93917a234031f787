"""One liquid's part in a step that it may share with others."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.particles import solver_column
from vitriol.numerics.binning import Bins
from vitriol.numerics.liquid.transfer import MacGrid
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.liquids.solver import LiquidSolver

AFFINE = solver_column("_affine")  # The column of APIC's velocity gradients.


@dataclass(eq=False)
class Phase:
    """A solver, its liquid or some of that, and the positions that each source has just added to it.

    The step sets the rest. volume, density: a particle's, relative to those that the step measures by.
    """

    solver: LiquidSolver
    liquid: Liquid
    emitted: Sequence[np.ndarray]
    volume: float = 1.0
    density: float = 1.0
    affine: Buffer | None = None
    flip_ratio: float = 0.0
    nearness: Buffer | None = None
    bins: Bins = field(init=False)
    grid: MacGrid = field(init=False)

    @property
    def name(self) -> str:
        return self.solver.liquid

    @property
    def position(self) -> Buffer:
        return self.liquid.particles.buffer("position")

    @property
    def velocity(self) -> Buffer:
        return self.liquid.particles.buffer("velocity")

    def use_ratio(self, flip_ratio: float | None) -> None:
        """Transfer as FLIP with this ratio, or as APIC."""
        particles = self.liquid.particles
        if flip_ratio is None and AFFINE not in particles:
            particles[AFFINE] = np.zeros((len(particles), 9))
        self.affine, self.flip_ratio = (particles.buffer(AFFINE), 0.0) if flip_ratio is None else (None, flip_ratio)


def listed(phases: Sequence[Phase]) -> str:
    """Return their names as a message gives them."""
    return " and ".join(f"'{phase.name}'" for phase in phases)
