"""The particle level set solver, in which the grid holds the surface and the velocity."""

from dataclasses import dataclass

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.core.selection import Selection
from vitriol.core.tiles import TilesView
from vitriol.numerics.liquid import level_set
from vitriol.numerics.liquid.level_set import LiquidGrids
from vitriol.numerics.liquid.level_set_volume import correct_volume
from vitriol.numerics.liquid.projection import Projection
from vitriol.numerics.liquid.sdf import PARTICLES_PER_CELL
from vitriol.numerics.reductions import extremes
from vitriol.numerics.splat import Splat
from vitriol.numerics.stencil import corners_at
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.flip import advance_particles
from vitriol.sim.liquids.joint import solve_jointly
from vitriol.sim.liquids.phase import AFFINE, Phase
from vitriol.sim.liquids.solver import LiquidSolver
from vitriol.sim.liquids.step import LiquidStep
from vitriol.sim.world import World


@dataclass(frozen=True)
class LevelSet(LiquidSolver):
    """The level set solver: move a liquid as an SDF and a velocity on its grid. It takes `Flip`'s place in a list.

    Its surface is smoother than FLIP's, and it splashes less. The particles are markers that the flow carries along:
    they hold attributes and take forces, so every other operator works on either solver. While it touches another
    liquid the markers carry its surface too, as APIC's particles do.

    solids, tolerance, slip: as in `Flip`.
    keep_volume: hold the surface to the volume in the ledger, and keep the markers evenly spread.
    """

    reach_cells = level_set.REACH_CELLS
    keeps_grids = True

    def __call__(self, world: World, clock: Clock) -> None:
        solve_jointly(self, world, clock)

    def advance(self, step: LiquidStep) -> None:
        if len(step.phases) > 1 or step.phases[0].liquid.is_granular:
            return advance_particles(step)
        (phase,) = step.phases
        liquid = phase.liquid
        grids = (liquid.level_set or LiquidGrids.empty()).on(step.tiles, step.world.collider_names(self.solids))

        _transfer_forces(step, phase, grids)
        markers, divergence = step.build_sdf()
        new = _new_weight(step, phase)
        corrected = level_set.correct_with_markers(grids.sdf, markers, new, step.cell_weight, step.boundary)
        sdf = level_set.for_pressure(grids.sdf, markers)
        flow, divergence = step.project(sdf, divergence)
        step.extrapolate(flow)
        flow = step.apply_viscosity(flow, sdf, divergence)
        step.keep_momentum(flow)
        step.advect_particles(step.transfer_to_particles(flow))
        liquid.level_set = _advect_grids(step, phase, grids, flow, corrected)

        liquid.particles.put("velocity", liquid.level_set.velocity_at(step.cell, phase.position))
        step.clock.memory[f"next_id of {self.liquid}"] = liquid.particles.next_id
        step.drain_sealed(divergence)


def _transfer_forces(step: LiquidStep, phase: Phase, grids: LiquidGrids) -> None:
    """A marker left the last step with the grid's velocity, so any difference is a force or a source."""
    if AFFINE in phase.liquid.particles:  # From when it last touched another liquid.
        del phase.liquid.particles[AFFINE]
    change = grids.velocity_at(step.cell, phase.position)
    _subtract_from(phase.velocity.constant, len(change), change)
    step.transfer_to_grid([change])
    _add_by_axis(grids.flow.constant, len(grids.sdf), step.grid.velocity)


def _new_weight(step: LiquidStep, phase: Phase) -> Buffer:
    """Return the weight, in each cell, of the markers that are new in this step."""
    first_new = step.clock.memory.get(f"next_id of {phase.name}", 0) if phase.liquid.level_set else 0
    is_new = Buffer.empty(len(phase.position))
    _mark_new(phase.liquid.particles.buffer("id").constant, len(is_new), first_new, is_new)
    new = Selection.over(is_new)
    splat = Splat(step.tiles, step.cell, new.gather(phase.position))
    return splat.add_to(Buffer.zeros(splat.size), new.gather(is_new))


def _advect_grids(
    step: LiquidStep, phase: Phase, grids: LiquidGrids, flow: Projection, corrected: Buffer
) -> LiquidGrids:
    """Advect the SDF and the velocity, redistance, and correct the volume. The markers have moved already."""
    weight, known, clock = step.cell_weight, step.grid.face_weight, step.clock
    if extremes(corrected)[1]:
        grids = level_set.redistanced(grids, corrected, 1.0, weight, step.boundary)
    grids, travel = level_set.advected(grids, flow, step.frames, known, step.boundary, clock.dt / step.cell)
    boundary, reached = (
        step.work.cut_cells.boundary(step.tiles, clock.time + clock.dt, clock.dt),
        Buffer.zeros(len(weight)),
    )
    _mark_reached(step.tiles.view, phase.position.constant, len(phase.position), step.cell, reached)
    grids = level_set.redistanced(grids, travel, 0.25, reached, boundary)
    if phase.solver.keep_volume:
        correct_volume(grids.sdf, travel, boundary, weight, 1 / PARTICLES_PER_CELL)
    return grids


@kernel
def _subtract_from(whole: Vecs, count: int, values: Vecs) -> None:
    in_runs_of(8192)
    for n in range(count):
        values[n] = whole[n] - values[n]


@kernel
def _add_by_axis(channels: Floats, size: int, grid: Vecs) -> None:
    in_runs_of(8192)
    for n in range(size):
        grid[n] = grid[n] + qd.Vector([channels[a * size + n] for a in qd.static(range(3))])


@kernel
def _mark_new(ids: Ints, count: int, first: int, is_new: Floats) -> None:
    in_runs_of(16384)
    for n in range(count):
        is_new[n] = qd.select(ids[n] >= first, 1.0, 0.0)


@kernel
def _mark_reached(tiles: TilesView, position: Vecs, count: int, cell: float, reached: Floats) -> None:
    in_runs_of(1024)
    for n in range(count):
        indices, weights = corners_at(tiles, position[n] / cell - 0.5)
        for corner in qd.static(range(8)):
            if weights[corner] > 0:
                reached[indices[corner]] = 1.0
