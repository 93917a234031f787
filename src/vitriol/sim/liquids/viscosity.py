"""Setting up a step's viscosity solve from particles, constraints and colliders, and applying it to the grid."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import VitriolError
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.liquid.projection import FaceMobility, Projection
from vitriol.numerics.liquid.sdf import PARTICLES_PER_CELL
from vitriol.numerics.liquid.sorted_particles import spread
from vitriol.numerics.liquid.wet_cells import WetCells
from vitriol.numerics.viscosity.solve import ViscositySolution
from vitriol.numerics.viscosity.stress import IN_WALL, SlipColumn, ViscousFaces
from vitriol.sim.liquids.constraints import Constraints
from vitriol.sim.liquids.expansion import TargetDivergence
from vitriol.sim.liquids.liquid import MAX_VISCOSITY
from vitriol.sim.liquids.phase import Phase
from vitriol.sim.liquids.thin_walls import ThinWalls
from vitriol.sim.liquids.viscous_walls import WallCells, divergence_rows, no_slip_terms, slip_rows

if TYPE_CHECKING:
    from vitriol.sim.liquids.step import LiquidStep

_FORCED_BULK = 1e4  # Far above a pipe's resistance in these units, which is about 3 (length / radius)².
# Air must creep in before a viscous liquid can leave a no-slip wall, which takes about its viscosity over the
# suction (Stefan adhesion). It holds unless that is quicker than this, in 1/s. So 10 cm of honey hangs, and oil falls.
_PEELING_RATE = 100.0
_RIGID = 1e9  # A column of 100 cells this stiff sags a cell in half a million steps. More would only add rounding.
_MAX_CONTRAST = 1e4  # In mobility. The pressure solve can take no more in float32.


@dataclass(frozen=True)
class ViscosityStep:
    """The viscous liquids' wet cells, with their viscosity, constraints and walls on the faces.

    A runny liquid adds its mass to the faces that they reach, and is not solved for elsewhere.
    """

    phases: Sequence[Phase]
    cells: WetCells
    faces: ViscousFaces
    walls: tuple[WallCells, WallCells]  # No-slip and free-slip.
    thin_walls: list[tuple[Phase, ThinWalls]]

    @classmethod
    def of(
        cls, step: "LiquidStep", phases: Sequence[Phase], no_slip: Colliders, free_slip: Colliders
    ) -> "ViscosityStep":
        tiles, grid, kick = step.tiles, step.grid, np.float32(step.clock.kick)
        weights = [phase.grid.face_weight for phase in phases]
        cells = WetCells(
            tiles, weights[0] if len(phases) == 1 else Buffer(np.add.reduce([each.read() for each in weights]))
        )
        fills = [cells.gather(p.grid.face_weight) * np.float32(p.volume / PARTICLES_PER_CELL) for p in phases]
        mass = fill = functools.reduce(np.add, fills)
        if step.mixture is not None:
            grid = replace(grid, face_weight=step.mixture.face_mass)
            mass = (fill > 0) * cells.gather(grid.face_weight) / np.float32(PARTICLES_PER_CELL)
        means = [_face_means(phase, step.cell, cells) for phase in phases]
        stiffness = np.zeros_like(mass)
        for phase, own, mean in zip(phases, fills, means, strict=True):
            viscosity = np.exp(mean["viscosity"]) if "viscosity" in mean else np.float32(phase.liquid.viscosity)
            alone = np.minimum(viscosity * kick / np.float32(step.density * step.cell**2), _RIGID)
            stiffness += alone if step.mixture is None else alone * (own / np.maximum(mass, 1e-30))
        masses = [own * np.float32(phase.density) for phase, own in zip(phases, fills, strict=True)]
        guide, velocity = _guides(means, masses, stiffness, kick)
        stuck, sliding = (WallCells.touching(step, phases, cells, each) for each in (no_slip, free_slip))
        walls = no_slip_terms(stuck, sliding, fill, stiffness)
        thin_walls = [
            (phase, ThinWalls(phase, grid, each))
            for each in (stuck, sliding) if each.cut.any() for phase in phases
        ]  # fmt: skip
        for each in (stuck, sliding):
            cells.unlink(each.listed, each.cut)
        faces = ViscousFaces(mass, stiffness, *walls, guide, velocity, slip_rows(sliding, mass, stiffness))
        return cls(phases, cells, faces, (stuck, sliding), thin_walls)

    def stiffness(self) -> Buffer:
        """Return the stiffness of every face of the tiles."""
        return self.cells.scatter(Buffer.zeros((self.cells.size, 3)), self.faces.stiffness)

    def adhesion(self, cell: float) -> Buffer:
        """Return the adhesion of no-slip walls in each cell, in the pressure solve's units."""
        on_walls = self.faces.stiffness * (self.faces.gap != 1)
        stiffness = np.maximum(np.maximum(on_walls[:, 0], on_walls[:, 1]), on_walls[:, 2])
        return self.cells.scatter(Buffer.zeros(self.cells.size), np.float32(_PEELING_RATE * cell) * stiffness)

    def with_separation(self, projected: Projection) -> "ViscosityStep":
        """Return a copy without the free-slip walls' penalties where the liquid has separated from them."""
        cells, slip = self.cells, self.faces.slip
        if slip is None or projected.separation is None:
            return self
        leaving = cells.gather(projected.separation.divergence) > 0
        unpressed = cells.gather(projected.pressure.values) <= 0
        for _ in range(3):  # A wall's penalties reach beyond the cells that have a pressure.
            leaving |= unpressed & leaving[cells.neighbours].any(1)
            leaving[0] = False
        return replace(self, faces=replace(self.faces, slip=slip * ~leaving[:, None]))

    def with_divergence(self, target: TargetDivergence, projected: Projection, boundary: Boundary) -> "ViscosityStep":
        """Return a copy with a target divergence, and with a far higher bulk viscosity if a source is forcing the flow.

        Otherwise viscosity would hold the liquid in a pipe, and pressure then blow it out of the end like a balloon.
        """
        if target.values is None:
            return self
        cells, faces = self.cells, replace(self.faces, divergence=self.cells.gather(target.values))
        if target.forced and faces.divergence is not None:
            slip = np.zeros((cells.count, SlipColumn.STRIDE), np.float32)
            if faces.slip is not None:
                slip[...] = faces.slip
            listed = np.flatnonzero((cells.gather(projected.pressure.values) != 0) & ~slip.any(1))
            listed = listed[(cells.six_faces(faces.gap, listed) <= IN_WALL).any((1, 2))]
            penalty = _FORCED_BULK * faces.stiffness[listed].mean(1)
            slip[listed] = divergence_rows(cells, listed, boundary, faces.divergence[listed], penalty)
            faces = replace(faces, slip=slip, bulk=_FORCED_BULK)
        return replace(self, faces=faces)

    def correct_spin(self, projected: Projection, solved: ViscositySolution) -> None:
        """Apply `solved.spin_correction` to the projection that followed it."""
        for grid, change in zip((projected.velocity, projected.drift), solved.spin_correction or (), strict=False):
            self.cells.scatter(grid, self.cells.gather(grid) + change)

    def mobility(self, step: "LiquidStep") -> FaceMobility:
        """Return how the faces respond to pressure and volume correction, which must not bend a stiff part."""
        faces = self.faces
        inertia = 1 + 0.1 * faces.stiffness + faces.guide / np.maximum(faces.mass, 1e-20)
        is_alone = len(self.phases) == len(step.phases)
        lightest = np.where(faces.mass > 0.25, inertia, np.inf).min() if is_alone else np.float32(1)
        mobility = np.clip(lightest / inertia, 1 / _MAX_CONTRAST, 1)
        pressure, drift = self.cells.filled(mobility, 1), self.cells.filled(1 / inertia, 1)
        if step.mixture is not None:
            pressure.host[...] *= step.mixture.mobility.read()
        return FaceMobility(pressure, drift)


def _guides(
    means: Sequence[Mapping[str, np.ndarray]], masses: Sequence[np.ndarray], stiffness: np.ndarray, kick: np.float32
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `guide` and `target` of `ViscousFaces`, from each liquid's constraints and its mass on the faces."""
    total, pull = np.zeros((2, *stiffness.shape), np.float32)
    for mean, mass in zip(means, masses, strict=True):
        if mean.keys() - {"viscosity"}:
            strength, velocity, drag = Constraints.on_faces(mean, len(mass))
            # At a strength of one half, a guide wins over viscosity on scales above a few cells.
            guide = strength / (1.001 - strength) * mass * (1 + 0.1 * stiffness)
            pull += guide * velocity
            total += guide if drag is None else guide + mass * drag * kick  # Drag is a guide toward rest.
    return total, pull / np.maximum(total, 1e-20)


def _face_means(phase: Phase, cell: float, cells: WetCells) -> dict[str, np.ndarray]:
    """Return the particles' means on the cells' faces: of their constraints, and of the logarithm of "viscosity"."""
    liquid = phase.liquid
    particles, columns = liquid.particles, liquid.constraints.to_splat()
    if "viscosity" in particles:
        own = particles.buffer("viscosity").read()
        if not (own.ndim == 1 and 0 <= own.min() <= own.max() <= np.float32(MAX_VISCOSITY)):
            raise VitriolError(
                f"The attribute 'viscosity' runs from {own.min():g} to {own.max():g}; "
                f"make it one number for each particle, from 0 to {MAX_VISCOSITY:g} Pa·s."
            )
        # A plain mean would let one cold particle freeze all that its stencil reaches.
        columns["viscosity"] = np.log(np.maximum(liquid.viscosities, 1e-9), dtype=np.float32)
    if not columns:
        return {}
    amounts = [Buffer.zeros(8 * len(particles)) for _ in range(len(columns) // 8 + 1)]
    for n, column in enumerate([1, *columns.values()]):
        amounts[n // 8].host[n % 8 :: 8] = column
    grids = [cells.gather(spread(phase.bins, cell, phase.position, each)) for each in amounts]
    weight, *totals = (sums for grid in grids for sums in np.moveaxis(cells.on_faces(grid), 2, 0))
    scale = 1 / np.maximum(weight, 1e-20)
    return {name: total * scale for name, total in zip(columns, totals, strict=False)}
