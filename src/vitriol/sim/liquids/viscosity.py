"""Setting up a step's viscosity solve from particles, constraints and colliders, and applying it to the grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, in_runs_of, kernel, qd
from vitriol.core.errors import VitriolError
from vitriol.core.maths import triple
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.liquid.projection import FaceMobility, Projection
from vitriol.numerics.liquid.sdf import PARTICLES_PER_CELL
from vitriol.numerics.liquid.wet_cells import WetCells
from vitriol.numerics.reductions import extremes
from vitriol.numerics.viscosity.face_means import FaceMeans
from vitriol.numerics.viscosity.solve import ViscositySolution
from vitriol.numerics.viscosity.stress import SlipColumn, ViscousFaces
from vitriol.numerics.viscosity.walls import fill_divergence_rows, release_slip_rows
from vitriol.sim.liquids.expansion import TargetDivergence
from vitriol.sim.liquids.liquid import MAX_VISCOSITY
from vitriol.sim.liquids.phase import Phase
from vitriol.sim.liquids.thin_walls import ThinWalls
from vitriol.sim.liquids.viscous_walls import WallCells

if TYPE_CHECKING:
    from vitriol.sim.liquids.step import LiquidStep

_FORCED_BULK = 1e4  # Far above a pipe's resistance in these units, which is about 3 (length / radius)².
# Air must creep in before a viscous liquid can leave a no-slip wall, which takes about its viscosity over the
# suction (Stefan adhesion). It holds unless that is quicker than this, in 1/s. So 10 cm of honey hangs, and oil falls.
_PEELING_RATE = 100.0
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
        tiles, grid, kick = step.tiles, step.grid, step.clock.kick
        weights = [phase.grid.face_weight for phase in phases]
        cells = WetCells(
            tiles, weights[0] if len(phases) == 1 else Buffer(np.add.reduce([each.read() for each in weights]))
        )
        fills = [cells.gather(weight) for weight in weights]
        fill, stiffness, guide, pull = (Buffer.zeros(3 * cells.count) for _ in range(4))
        for phase, own in zip(phases, fills, strict=True):
            _add_fill(len(own), phase.volume / PARTICLES_PER_CELL, own, fill)
        mass = fill
        if step.mixture is not None:
            grid = replace(grid, face_weight=step.mixture.face_mass)
            _keep_where_filled(len(fill), 1 / PARTICLES_PER_CELL, fill.constant, mass := cells.gather(grid.face_weight))
        means = [_face_means(phase, step.cell, cells) for phase in phases]
        for own, mean in zip(fills, means, strict=True):
            mean.add_stiffness(kick / (step.density * step.cell**2), own, mass if step.mixture else None, stiffness)
        for phase, own, mean in zip(phases, fills, means, strict=True):
            mean.add_guides(own, phase.density, stiffness, kick, guide, pull)
        stuck, sliding = (WallCells(step, phases, cells, each) for each in (no_slip, free_slip))
        walls = stuck.no_slip_terms(sliding, fill, stiffness)
        thin_walls = [
            (phase, ThinWalls(phase, grid, each)) for each in (stuck, sliding) if each.is_cut for phase in phases
        ]
        stuck.unlink()
        sliding.unlink()
        faces = ViscousFaces(mass, stiffness, *walls, guide, pull, sliding.slip_rows(mass, stiffness))
        return cls(phases, cells, faces, (stuck, sliding), thin_walls)

    def stiffness(self) -> Buffer:
        """Return the stiffness of every face of the tiles."""
        return self.cells.scatter(Buffer.zeros((self.cells.size, 3)), self.faces.stiffness)

    def adhesion(self, cell: float) -> Buffer:
        """Return the adhesion of no-slip walls in each cell, in the pressure solve's units."""
        faces, found = self.faces, Buffer.empty(self.cells.count)
        _adhesion(len(found), faces.stiffness.constant, faces.gap.constant, _PEELING_RATE * cell, found)
        return self.cells.scatter(Buffer.zeros(self.cells.size), found)

    def with_separation(self, projected: Projection) -> "ViscosityStep":
        """Return a copy without the free-slip walls' penalties where the liquid has separated from them."""
        cells, slip = self.cells, self.faces.slip
        if slip is None or projected.separation is None:
            return self
        opening, pressure = cells.gather(projected.separation.divergence), cells.gather(projected.pressure.values)
        rows, spare = Buffer.empty(len(slip)), Buffer.zeros(cells.count)
        release_slip_rows(cells.beside.constant, cells.count, opening, pressure.constant, spare, slip.constant, rows)
        return replace(self, faces=replace(self.faces, slip=rows))

    def with_divergence(self, target: TargetDivergence, projected: Projection, boundary: Boundary) -> "ViscosityStep":
        """Return a copy with a target divergence, and with a far higher bulk viscosity if a source is forcing the flow.

        Otherwise viscosity would hold the liquid in a pipe, and pressure then blow it out of the end like a balloon.
        """
        if target.values is None:
            return self
        cells, faces = self.cells, replace(self.faces, divergence=self.cells.gather(target.values))
        if target.forced and faces.divergence is not None:
            slip = Buffer.empty(cells.count * SlipColumn.STRIDE)
            grids = map(cells.gather, (projected.pressure.values, boundary.face_fraction, boundary.velocity))
            given = (each.constant for each in (faces.gap, faces.stiffness, *grids, faces.divergence))
            before = faces.slip or Buffer.zeros(len(slip))
            fill_divergence_rows(cells.beside.constant, cells.count, *given, _FORCED_BULK, before.constant, slip)
            faces = replace(faces, slip=slip, bulk=_FORCED_BULK)
        return replace(self, faces=faces)

    def correct_spin(self, projected: Projection, solved: ViscositySolution) -> None:
        """Apply `solved.spin_correction` to the projection that followed it."""
        for grid, change in zip((projected.velocity, projected.drift), solved.spin_correction or (), strict=False):
            self.cells.scatter(grid, change, kept=1.0)

    def mobility(self, step: "LiquidStep") -> FaceMobility:
        """Return how the faces respond to pressure and volume correction, which must not bend a stiff part."""
        faces, cells = self.faces, self.cells
        yielding, of_full = Buffer.empty(len(faces.mass)), Buffer.empty(len(faces.mass))
        _yielding(len(yielding), faces.mass.constant, faces.stiffness.constant, faces.guide.constant, yielding, of_full)
        drift = cells.scatter(cells.uniform_grid(1.0), yielding)
        most = extremes(of_full)[1] if len(self.phases) == len(step.phases) else 1.0
        _rescale(len(yielding), 1 / max(most, 1e-30), 1 / _MAX_CONTRAST, yielding)
        pressure = cells.scatter(cells.uniform_grid(1.0), yielding)
        if step.mixture is not None:
            pressure.host[...] *= step.mixture.mobility.read()
        return FaceMobility(pressure, drift)


def _face_means(phase: Phase, cell: float, cells: WetCells) -> FaceMeans:
    liquid, own = phase.liquid, phase.liquid.particles.buffer_or_none("viscosity")
    if len(own.shape) == 1:
        values = liquid.particles.floats("viscosity") if len(own) else own
        means = FaceMeans(
            cells, phase.bins, cell, phase.position, values, liquid.viscosity, liquid.constraints.columns()
        )
        if not len(own) or means.most_viscous() <= np.float32(MAX_VISCOSITY):
            return means
    raise VitriolError(
        f"The attribute 'viscosity' runs from {own.read().min():g} to {own.read().max():g}; "
        f"make it one number for each particle, from 0 to {MAX_VISCOSITY:g} Pa·s."
    )


@kernel
def _add_fill(size: int, scale: float, own: Floats, total: Floats) -> None:
    in_runs_of(16384)
    for face in range(size):
        own[face] = scale * own[face]
        total[face] = total[face] + own[face]


@kernel
def _keep_where_filled(size: int, scale: float, fill: Floats, mass: Floats) -> None:
    in_runs_of(16384)
    for face in range(size):
        mass[face] = qd.select(fill[face] > 0, scale * mass[face], 0.0)


@kernel
def _adhesion(count: int, stiffness: Floats, gap: Floats, scale: float, found: Floats) -> None:
    in_runs_of(8192)
    for i in range(count):
        found[i] = scale * qd.select(triple(gap, i * 3) != 1, triple(stiffness, i * 3), 0.0).max()


@kernel
def _yielding(size: int, mass: Floats, stiffness: Floats, guide: Floats, found: Floats, of_full: Floats) -> None:
    """Find one over each face's inertia, and the same for only those that are a quarter full."""
    in_runs_of(16384)
    for face in range(size):
        found[face] = 1 / (1 + 0.1 * stiffness[face] + guide[face] / qd.max(mass[face], 1e-20))
        of_full[face] = qd.select(mass[face] > 0.25, found[face], 0.0)


@kernel
def _rescale(size: int, scale: float, least: float, values: Floats) -> None:
    in_runs_of(16384)
    for face in range(size):
        values[face] = qd.math.clamp(scale * values[face], least, 1.0)
