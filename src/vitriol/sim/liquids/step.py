"""The stages of a liquid's step, which `Flip` and `LevelSet` put in order."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vitriol.core import limits
from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import unknown
from vitriol.core.particles import BORN
from vitriol.core.tiles import Tiles
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.geometry.colliders.cut_cells import CutCells
from vitriol.geometry.colliders.sweep import sweep
from vitriol.geometry.colliders.view import BodyColumn
from vitriol.numerics.binning import bin_together
from vitriol.numerics.coupling import BodyCoupling
from vitriol.numerics.liquid import capillarity
from vitriol.numerics.liquid.mixture import Mixture, add_interface_tension, add_slip, mixed
from vitriol.numerics.liquid.projection import (
    FaceMobility,
    Projection,
    ProjectionOptions,
    extrapolate,
    project,
    with_offsets,
)
from vitriol.numerics.liquid.rest_frames import RestFrames, rest_frames
from vitriol.numerics.liquid.sdf import LiquidSdf, particle_sdf
from vitriol.numerics.liquid.separation import Adhesion
from vitriol.numerics.liquid.sorted_particles import nearness
from vitriol.numerics.liquid.transfer import MacGrid, to_grid, to_particles
from vitriol.numerics.splat import Splat
from vitriol.numerics.viscosity.solve import TOLERANCE, solve_viscosity
from vitriol.sim.clock import Clock
from vitriol.sim.liquids.blends import blends
from vitriol.sim.liquids.expansion import TargetDivergence, swelling, with_sources
from vitriol.sim.liquids.floating import Floating
from vitriol.sim.liquids.phase import Phase, listed
from vitriol.sim.liquids.solver import LastPressure, top_speed
from vitriol.sim.liquids.step_speed import SpeedHistogram
from vitriol.sim.liquids.viscosity import ViscosityStep
from vitriol.sim.solids.bodies import FreeBodies
from vitriol.sim.world import World

_SKIN_CELLS = 0.1
_JITTER_SPEED = 1.0  # In cells a second. Slower liquid stays on its fill's lattice.
_JITTER_VISCOSITY = 10.0  # Kinematic, in cells² a second. More viscous liquid may be standing in for a solid.
_LOOK_EVERY = 8  # Steps.
_BYTES_A_TILE = 130_000
_FEWER_TILES = "Use larger cells, or a Sink for spray. Finished frames are kept."


@dataclass
class Workspace:
    """What one step leaves for the next. No result depends on it."""

    cut_cells: CutCells
    tiles: Tiles | None = None


class LiquidStep:
    """One step's grids, for liquids that share them, in the coarsest one's cells. Making it sorts the particles."""

    grid: MacGrid  # From `transfer_to_grid`, as are `mixture` and `viscosity`.
    mixture: Mixture | None = None
    viscosity: ViscosityStep | None = None
    cell_weight: Buffer  # From `build_sdf`. It counts how far particles have swollen.

    def __init__(self, phases: Sequence[Phase], world: World, clock: Clock, bodies: FreeBodies | None) -> None:
        self.phases, self.world, self.clock, self.blends = phases, world, clock, blends(phases)
        self.cell = max(phase.liquid.cell for phase in phases)
        # Viscosity is solved in units of this density, so a viscous liquid's is taken.
        self.density = max((phase.liquid.is_viscous, phase.liquid.density) for phase in phases)[1]
        self.solids = list(
            dict.fromkeys(name for phase in phases for name in world.collider_names(phase.solver.solids))
        )
        colliders = world.colliders(self.solids)
        key = Workspace, self.cell, colliders, *(phase.name for phase in phases)
        self.work = world.scratch(key, lambda: Workspace(CutCells(colliders, self.cell)))
        self.floating = None if bodies is None else Floating(bodies, colliders, self.cell, self.density, clock)
        self._sort()
        self.correction = any(phase.solver.keep_volume for phase in phases) * self.cell / clock.dt
        self.boundary = self.work.cut_cells.boundary(self.tiles, clock.time, clock.dt)

    @functools.cached_property
    def frames(self) -> RestFrames:
        return rest_frames(self.tiles, self.grid.velocity, self.grid.face_weight, self.boundary)

    def nearness(self, phase: Phase) -> Buffer:
        """Return minus the least distance, in metres, that each of a liquid's particles starts from any solid."""
        if phase.nearness is None:
            phase.nearness = nearness(phase.bins, self.cell, phase.position, self.boundary)
        return phase.nearness

    def transfer_to_grid(self, velocities: Sequence[Buffer]) -> None:
        """Transfer a velocity of each liquid's particles to the MAC grid, with any viscosity and constraints."""
        for phase, velocity in zip(self.phases, velocities, strict=True):
            self.grid = phase.grid = to_grid(phase.bins, self.cell, phase.position, velocity, phase.affine)
        if len(self.phases) > 1:
            grids, volumes, densities = zip(*((p.grid, p.volume, p.density) for p in self.phases), strict=True)
            self.mixture = mixed(self.tiles, grids, volumes, densities)
            self.grid = self.mixture.grid
        if viscous := [phase for phase in self.phases if phase.liquid.is_viscous]:
            self.viscosity = ViscosityStep.of(self, viscous, *self._no_slip_and_slip(viscous))
            for phase, walls in self.viscosity.thin_walls:
                walls.correct_grid(velocities[self.phases.index(phase)], phase.affine)

    def build_sdf(self) -> tuple[LiquidSdf, TargetDivergence]:
        """Return the particles' SDF, and the divergence that swelling and sources ask for."""
        self.cell_weight, swell = swelling(self.phases, self.tiles, self.cell, self.grid.cell_weight, self.clock.dt)
        sdf = particle_sdf(self.tiles, self.cell_weight, self.boundary)
        return sdf, with_sources(swell, self.phases, self.tiles, self.cell, sdf.excess, self.clock.dt)

    def project(self, sdf: LiquidSdf, divergence: TargetDivergence) -> tuple[Projection, TargetDivergence]:
        """Apply pressure and surface tension. Return the flow, and the divergence that it could be given."""
        pascals = self.density * self.cell / self.clock.kick
        tensions = [blend.surface_tension / self.cell / pascals for blend in self.blends]
        least = min(tensions)
        jump = capillarity.surface_curvature(self.tiles, sdf, self.boundary, least) if least else None
        velocity = self._with_interface_tension(sdf, tensions)
        # To open a gap of one cell at a wall is to make two new surfaces.
        adhesion = Adhesion(2 * least, self.viscosity.adhesion(self.cell) if self.viscosity else None)
        mobility = FaceMobility(self.mixture.mobility) if self.mixture else None
        if self.floating and (wetted := self.floating.wet(self.tiles, self.boundary, sdf, self.mixture)):
            self.boundary, offsets = wetted
            velocity = with_offsets(self.tiles, velocity, offsets, sdf, self.boundary, mobility)
        # A viscous liquid's volume is corrected in its second projection.
        options = ProjectionOptions(0.0 if self.viscosity else self.correction, jump, mobility, adhesion)
        flow = self.solve_pressure(velocity, sdf, divergence, options)
        if divergence.forced and (sealed := flow.pressure.removed) is not None:
            divergence = divergence.zeroed_in(sealed)  # A source is emitting into a space that is sealed and full.
            flow = self.solve_pressure(velocity, sdf, divergence, options)
        for phase in self.phases:
            last = LastPressure.of(self.world, phase.name)
            last.tiles, last.values, last.cell, last.pascals = self.tiles, flow.pressure.values, self.cell, pascals
        return replace(flow, before=self.grid.velocity), divergence

    def extrapolate(self, flow: Projection) -> None:
        """Extrapolate the flow's velocity into the air and the solids, in place."""
        extrapolate(self.tiles, flow, self.boundary, change_only=self.viscosity is not None)

    def apply_viscosity(self, flow: Projection, sdf: LiquidSdf, divergence: TargetDivergence) -> Projection:
        """Solve for viscosity and constraints, and then project and extrapolate again. Inviscid flow is unchanged."""
        if self.viscosity is None:
            return flow
        viscosity = self.viscosity.with_separation(flow).with_divergence(divergence, flow, self.boundary)
        cells, dt_over_cell = viscosity.cells, self.clock.dt / self.cell
        faces, bodies = viscosity.faces, None
        if self.floating:
            faces, bodies = self.floating.in_viscosity(faces, *viscosity.walls)
        solved = solve_viscosity(cells, faces, cells.gather(flow.velocity), self.frames, dt_over_cell, bodies)
        if self.floating and bodies:
            self.floating.drag(solved.body_changes)
        remedy = "Narrow its range, or use more substeps."
        self.clock.check_solve(f"The viscosity of {listed(viscosity.phases)}", solved.error, 10 * TOLERANCE, remedy)
        options = ProjectionOptions(self.correction, mobility=viscosity.mobility(self), walls=flow.separation)
        # `part_emulsions` reads the first projection.
        velocity = Buffer(flow.velocity.read().copy()) if len(self.blends) > 1 else flow.velocity
        flow = self.solve_pressure(cells.scatter(velocity, solved.velocity), sdf, divergence, options)
        self.extrapolate(flow)
        viscosity.correct_spin(flow, solved)
        return flow

    def keep_momentum(self, flow: Projection) -> None:
        """Balance what the flow has exchanged with free bodies, in place."""
        if self.floating is not None:
            mass = self.mixture.face_mass if self.mixture else self.grid.face_weight
            self.floating.keep_momentum(self.tiles, mass, self.grid.velocity, flow, self.boundary, self.frames)

    def measure_bulk(self, flow: Projection, sdf: LiquidSdf) -> None:
        """Note the speed that sets the next step. A viscous thread has no bulk, but is no more free than one."""
        if self.viscosity is None:
            histogram = SpeedHistogram(self.tiles, self.cell, self.clock.dt)
            histogram.count_cells(self.grid.velocity, flow.velocity, sdf, self.boundary)
            for phase in self.phases:
                bodies = self.world.colliders(phase.solver.solids).view(self.clock.time, self.clock.dt)
                histogram.count_strikes(bodies, phase.position, phase.velocity, self.cell_weight)
            speed = histogram.speed()
            for liquid in (self.world.liquid(phase.name) for phase in self.phases):
                liquid.bulk_speed = max(liquid.bulk_speed or 0.0, speed)

    def transfer_to_particles(self, flow: Projection) -> list[Buffer]:
        """Give the particles the flow's velocity, and return where it takes each liquid's by the end of the step."""
        dt, targets = self.clock.dt, {}
        for phase in self.phases:
            before = replace(self.grid, aprons=phase.grid.aprons)
            particles = phase.position, phase.velocity, phase.affine, phase.flip_ratio
            targets[phase] = to_particles(phase.bins, self.cell, before, flow, self.frames, *particles, dt)
        for phase, walls in self.viscosity.thin_walls if self.viscosity else ():
            walls.correct_particles(flow, phase.flip_ratio, dt, phase.velocity, phase.affine, targets[phase])
        return list(targets.values())

    def part_emulsions(self, sdf: LiquidSdf, pressed: Projection, targets: Sequence[Buffer]) -> None:
        """Add to `targets` how far drops finer than a cell rise or sink, by the first projection's pressure."""
        if self.mixture is None or len(self.blends) < 2:
            return
        stiffness = self.viscosity.stiffness() if self.viscosity else None
        for blend in self.blends:
            weight = blend.cell_weight
            for phase in blend.phases:
                add_slip(
                    phase.bins, self.cell, phase.position, weight, phase.density, self.mixture, sdf, pressed, stiffness,
                    self.clock.kick, self.clock.dt, targets[self.phases.index(phase)],
                )  # fmt: skip

    def advect_particles(self, targets: Sequence[Buffer]) -> None:
        """Move free particles toward their targets, as far as the solids let them, and held ones with their frame."""
        may_overturn = self._may_overturn()
        for phase, target in zip(self.phases, targets, strict=True):
            liquid, constraints, position = phase.liquid, phase.liquid.constraints, phase.position
            if constraints.has_jitter and (may_overturn or top_speed(phase.velocity) > _JITTER_SPEED * self.cell):
                is_runny = liquid.viscosities < _JITTER_VISCOSITY * liquid.density * liquid.cell**2
                target.host[...] += constraints.take_jitter() * is_runny[..., None]
            held = constraints.held()
            pinned = held.gather(position) if len(held) else None
            colliders = self.world.colliders(phase.solver.solids)
            free = self.floating.among(colliders).indices if self.floating else None
            moving = colliders.view(self.clock.time, self.clock.dt), position, target, phase.velocity
            is_moving = colliders.transforms(self.clock.time, self.clock.dt).params[:, BodyColumn.MOVING].any()
            near = self.nearness(phase) if colliders.solids and not is_moving else None
            if (blows := sweep(*moving, _SKIN_CELLS * liquid.cell, free, near)) and self.floating:
                self.floating.take_blows(phase, blows)
            if pinned is not None:
                constraints.move_held(held, pinned, self.clock.dt)

    def drain_sealed(self, divergence: TargetDivergence) -> None:
        """Remove what this step emitted into spaces that are sealed and full, which would otherwise be packed in."""
        if divergence.sealed is None:
            return
        for phase in (phase for phase in self.phases if phase.emitted):
            is_sealed = Splat(self.tiles, self.cell, phase.position.read()).read(divergence.sealed) > 0
            if (surplus := is_sealed & (phase.liquid.particles[BORN] >= np.float32(self.clock.time))).any():
                phase.liquid.drain(surplus)
                self.clock.warn(
                    f"A source of '{phase.name}' pours into a space that is sealed and full, so what it adds is "
                    "drained. Stop it sooner, or give the liquid a way out."
                )

    def _sort(self) -> None:
        phases = self.phases
        reach = max(phase.solver.reach_cells for phase in phases)
        if any(phase.liquid.surface_tension for phase in phases):
            reach = max(reach, capillarity.REACH_CELLS)
        with_gaps = self.floating.with_gaps if self.floating else None
        binned = bin_together([phase.position for phase in phases], self.cell, reach, self.work.tiles, with_gaps)
        self.tiles = self.work.tiles = binned[0].tiles
        limits.LIQUID_TILES.check(listed(phases), len(self.tiles), _FEWER_TILES, _BYTES_A_TILE)
        for phase, bins in zip(phases, binned, strict=True):
            phase.liquid.particles.reorder(bins.order)
            phase.bins, phase.volume = bins, (phase.liquid.cell / self.cell) ** 3
            phase.density = phase.liquid.density / self.density

    def _may_overturn(self) -> bool:
        """Say whether a liquid lies on a lighter one. On their fills' lattices they would stay balanced for ever."""
        if self.mixture is None or self.world.steps % _LOOK_EVERY:
            return False
        pressure = LastPressure.of(self.world, self.phases[0].name).values
        is_even = any(phase.liquid.constraints.has_jitter for phase in self.phases)
        return is_even and pressure is not None and self.mixture.is_top_heavy(pressure)

    def _with_interface_tension(self, sdf: LiquidSdf, tensions: Sequence[float]) -> Buffer:
        """Return the grid's velocity with the pull of each liquid's own surface, beyond the least of their tensions.

        An interface has the mean of its two liquids' tensions.
        """
        if self.mixture is None or len(tensions) < 2 or not any(tensions):
            return self.grid.velocity
        velocity = Buffer(self.grid.velocity.read().copy())
        for blend, tension in zip(self.blends, tensions, strict=True):
            if tension:
                own = particle_sdf(self.tiles, blend.cell_weight, self.boundary)
                curvature = capillarity.surface_curvature(self.tiles, own, self.boundary, 1.0)
                shares = tension / 2, tension - min(tensions)
                add_interface_tension(
                    self.tiles, velocity, own, sdf, curvature, *shares, self.mixture.mobility, self.boundary
                )
        return velocity

    def solve_pressure(
        self, velocity: Buffer, sdf: LiquidSdf, divergence: TargetDivergence, options: ProjectionOptions
    ) -> Projection:
        tolerance, weight = min(phase.solver.tolerance for phase in self.phases), self.grid.face_weight

        def projected(bodies: BodyCoupling | None) -> Projection:
            terms = divergence.values, tolerance, replace(options, bodies=bodies)
            return project(self.tiles, velocity, weight, sdf, self.boundary, *terms)

        flow = self.floating.solve_pressure(projected) if self.floating else projected(None)
        remedy = "A solid may be crushing it: give it a way out, or raise the tolerance."
        self.clock.check_solve(f"The pressure in {listed(self.phases)}", flow.pressure.residual, tolerance, remedy)
        return flow

    def _no_slip_and_slip(self, viscous: Sequence[Phase]) -> tuple[Colliders, Colliders]:
        """A solid is free-slip if every viscous liquid that meets it slides along it."""
        stuck = set()
        for solver in (phase.solver for phase in viscous):
            names = self.world.collider_names(solver.solids)
            slip = names if solver.slip is True else self.world.collider_names(solver.slip or ())
            for name in slip:
                if name not in names:
                    raise unknown(f"solid in {type(solver).__name__}'s slip", name, names)
            stuck |= set(names) - set(slip)
        no_slip, free_slip = ([name for name in self.solids if (name in stuck) == kind] for kind in (True, False))
        return self.world.colliders(no_slip), self.world.colliders(free_slip)
