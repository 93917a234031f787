"""The step of liquids of which some are granular: sand and mud."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.core.errors import VitriolError
from vitriol.core.particles import Particles
from vitriol.core.selection import Selection
from vitriol.geometry.colliders.sweep import Blows
from vitriol.numerics.granular.bodies import BuriedBodies
from vitriol.numerics.granular.particles import Bed, GrainState, settle
from vitriol.numerics.granular.solve import StressSolver
from vitriol.numerics.granular.terms import Flag
from vitriol.numerics.liquid.projection import FaceMobility, Projection, ProjectionOptions, project
from vitriol.numerics.liquid.sdf import LiquidSdf
from vitriol.sim.liquids.constraints import Constraint
from vitriol.sim.liquids.expansion import TargetDivergence
from vitriol.sim.liquids.granular_medium import GranularCells
from vitriol.sim.liquids.phase import Phase
from vitriol.sim.liquids.sleep import Sleep
from vitriol.sim.liquids.step import LiquidStep
from vitriol.sim.swarms.fly import collide

STATE = "_grain_state"  # The column of each particle's `GrainState`.
_BOUNCE, _SCATTER = 0.04, 0.17  # Of a loose particle on a solid, as in `Fly`.
_STICKY = 1e3  # The friction of one that has cohesion.
_PACKED_MOBILITY = 0.05  # Other liquids flow round what is packed.
_STILL = 0.04  # A body is at rest if the stress leaves it this share of the speed that it takes away.


def advance_granular(step: LiquidStep) -> None:
    """Take a step in which stress holds what is packed, and the rest flies free."""
    for phase in step.phases:
        _check(phase)
    if (sleep := Sleep(step)).goes_on():
        return
    step.transfer_to_grid([phase.velocity for phase in step.phases])
    sdf, divergence = step.build_sdf()
    sand = GranularStep(step, sdf, divergence)
    pressed, flow = sand.flow_among_liquids() if sand.grid.others else sand.flow_alone()
    own = [_copied(phase.velocity) for phase in sand.grid.phases]
    targets = step.transfer_to_particles(flow)
    step.part_emulsions(sdf, pressed, targets)
    sand.settle_particles(flow, own, targets)
    step.advect_particles(targets)
    step.drain_sealed(sand.divergence)
    sleep.begin_if_still()


class GranularStep:
    """The stages that differ from a liquid's. Its `solver` starts from the last step's stress."""

    def __init__(self, step: LiquidStep, sdf: LiquidSdf, divergence: TargetDivergence) -> None:
        self._step, self._sdf, self.divergence = step, sdf, divergence
        self.grid = GranularCells(step, sdf, divergence.values)
        self.solver = StressSolver(self.grid.cells, self.grid.medium, self.grid.last_stress())

    def flow_alone(self) -> tuple[Projection, Projection]:
        """Return the flow, twice. With no other liquid, only volume correction is left for a projection."""
        step, options = self._step, ProjectionOptions(self._step.correction)
        grids = step.grid.velocity, step.grid.face_weight, self._sdf, step.boundary
        flow = project(step.tiles, *grids, None, 1.0, options)
        cells = self.grid.cells
        cells.scatter(flow.velocity, self._solve(cells.gather(step.grid.velocity, by_axis=True)), by_axis=True)
        return flow, flow

    def flow_among_liquids(self) -> tuple[Projection, Projection]:
        """Return the first projection and the flow.

        The first, in which the last step's stress holds the grains up, finds the other liquids' pressure. The stress
        then bears the grains' buoyant weight, and the second takes the liquids round what has moved.
        """
        step, grid, before = self._step, self.grid, self._step.grid
        assert step.mixture is not None
        free, solved = grid.on_faces(before.velocity), grid.medium.flagged(Flag.SOLVED)
        held = self.solver.stressed(free)
        step.grid = replace(before, velocity=grid.patched(before.velocity, held, solved))
        bodies = self._bodies()
        support = bodies.impulses(self.solver.forces().read()) if bodies else None
        self._push(support, 1)
        pressed, self.divergence = step.project(self._sdf, self.divergence)
        step.extrapolate(pressed)
        flow = step.apply_viscosity(pressed, self._sdf, self.divergence)
        self._push(support, -1)
        step.grid = before

        mobility = grid.on_faces(step.mixture.mobility)
        gradient = (grid.on_faces(pressed.velocity) - held) / np.maximum(mobility, 1e-20)
        found = self._solve(Buffer.of(free + self._buoyancy(free, gradient, mobility))).read().reshape(3, -1)
        others = self._share_of_others()
        is_own = solved | (others < 0.25)
        velocity = grid.patched(flow.velocity, found, is_own)
        usual = step.viscosity.mobility(step) if step.viscosity else FaceMobility(step.mixture.mobility)
        stiff = replace(usual, pressure=grid.patched(usual.pressure, _PACKED_MOBILITY * mobility, solved))
        options = ProjectionOptions(step.correction, mobility=stiff, walls=flow.separation)
        flow = step.solve_pressure(velocity, self._sdf, self.divergence, options)
        step.extrapolate(flow)
        return pressed, replace(flow, velocity=grid.patched(flow.velocity, found, is_own & (others < 0.5)))

    def settle_particles(self, flow: Projection, own: Sequence[Buffer], targets: Sequence[Buffer]) -> None:
        """Free the grains that nothing holds, and stop those that friction does. `own` are their old velocities."""
        step, grid = self._step, self.grid
        bearing = grid.cells.scatter(Buffer.zeros(grid.cells.size), self.solver.bearing)
        bed = Bed(bearing, self._sdf.distance, flow.velocity, Buffer.of(step.frames.wets_static))
        for phase, before in zip(grid.phases, own, strict=True):
            particles, target = phase.liquid.particles, targets[step.phases.index(phase)]
            if STATE not in particles:
                particles.put(STATE, Buffer.zeros(len(particles), np.int32))
            columns = phase.position, before, phase.velocity, phase.affine, target, particles.buffer(STATE)
            settle(phase.bins, step.cell, step.clock.dt, bed, *columns)
            _bounce(step, phase, target)
            if phase.liquid.constraints.has_jitter:  # Later, it would make a resting bed jump.
                target.host[...] += phase.liquid.constraints.take_jitter()

    def _solve(self, free: Buffer) -> Buffer:
        """Return the velocity that the stress leaves of this one, round the bed too, and push the bodies."""
        bodies, floating = self._bodies(), self._step.floating
        velocity = self.solver.solve(free, bodies)
        self.grid.keep_stress(self.solver.stress)
        if floating and bodies:
            speeds = floating.bodies.speeds
            is_still = speeds(bodies.velocities) < _STILL * speeds(bodies.velocities - bodies.free)
            floating.drag(bodies.velocities * ~is_still[:, None] - bodies.free)
            floating.bodies.resolve_contacts()
        return velocity

    def _bodies(self) -> BuriedBodies | None:
        """Return the free bodies as they now move, if the stress reaches any."""
        step, count = self._step, self.grid.cells.count
        if step.floating is None:
            return None
        index = np.flatnonzero(self.solver.on_walls)
        axes = np.eye(3)[index // count]
        points = (self.grid.cells.coords.read()[index % count] + 0.5 - 0.5 * axes) * step.cell
        faces = step.floating.attached(step.world.colliders(step.solids), index, points, axes)
        bodies = step.floating.bodies
        if not len(faces.index):
            return None
        return BuriedBodies(faces, bodies.velocities, bodies.masses / (step.density * step.cell**3))

    def _push(self, impulses: np.ndarray | None, sign: int) -> None:
        if self._step.floating and impulses is not None:
            self._step.floating.bodies.push(sign * self._step.density * self._step.cell**3 * impulses)

    def _share_of_others(self) -> np.ndarray:
        """Return the share of each face's particles that are not granular."""
        grid = self.grid
        others = sum(np.float32(phase.volume) * grid.on_faces(phase.grid.face_weight) for phase in grid.others)
        return np.asarray(others / np.maximum(grid.on_faces(self._step.grid.face_weight), 1e-20))

    def _buoyancy(self, free: np.ndarray, gradient: np.ndarray, mobility: np.ndarray) -> np.ndarray:
        """Return what the other liquids' pressure gradient does to the faces, as if it went on through the pores.

        It may only take from a face's speed, as much as buoyancy would. Otherwise a jet's impact would lift the bed.
        """
        grid, lightest = self.grid, min(phase.density for phase in self.grid.others)
        inside = grid.soaked_in(gradient * ~grid.medium.flagged(Flag.FIXED)) * mobility
        most = -free * np.minimum(lightest * mobility, 1)
        return np.asarray(inside.clip(np.minimum(most, 0), np.maximum(most, 0)) * grid.medium.flagged(Flag.SOLVED))


def _bounce(step: LiquidStep, phase: Phase, target: Buffer) -> None:
    """Give loose grains the friction of the solids that they hit, and mark those that hit none as "airborne"."""
    liquid, particles, colliders = phase.liquid, phase.liquid.particles, step.world.colliders(phase.solver.solids)
    particles.put("airborne", airborne := Buffer.empty(len(particles)))
    _mark_loose(particles.buffer(STATE).constant, len(particles), airborne)
    if not (colliders.members and len(loose := Selection.over(airborne))):
        return
    columns: dict[str, Any] = {"position": loose.gather(phase.position), "velocity": loose.gather(phase.velocity)}
    flying = Particles(columns)
    friction = _STICKY if liquid.cohesion else math.tan(math.radians(liquid.repose))
    collide(colliders, flying, loose.gather(target), step.clock, 0.1 * liquid.cell, _BOUNCE, friction, _SCATTER)
    before = loose.read(phase.velocity) if step.floating else None
    ends = (each.constant for each in (flying.buffer("position"), flying.buffer("velocity"), phase.position))
    _land(loose.order.constant, len(loose), *ends, target, phase.velocity, airborne)
    if step.floating and len(hit := np.flatnonzero(loose.read(airborne) == 0)):
        body, change = (
            step.floating.among(colliders).nearest_to(loose.read(target)[hit]),
            loose.read(phase.velocity) - before,
        )
        if len(hit := hit[body >= 0]):
            step.floating.take_blows(phase, Blows(loose.indices[hit], body[body >= 0], change[hit]))


def _copied(velocity: Buffer) -> Buffer:
    copy = velocity.like(len(velocity))
    _copy(velocity.constant, len(velocity), copy)
    return copy


def _check(phase: Phase) -> None:
    liquid = phase.liquid
    if liquid.is_granular and phase.solver.keeps_grids:
        raise VitriolError(f"'{phase.name}' has a repose or a cohesion, which LevelSet cannot solve. Use Flip.")
    if liquid.is_granular and any(kind in liquid.constraints for kind in Constraint):
        raise VitriolError(
            f"'{phase.name}' has a repose or a cohesion, so it cannot be held, guided or damped. Use forces on it."
        )


@kernel
def _copy(source: Vecs, count: int, target: Vecs) -> None:
    in_runs_of(16384)
    for n in range(count):
        target[n] = source[n]


@kernel
def _mark_loose(states: Ints, count: int, airborne: Floats) -> None:
    in_runs_of(16384)
    for n in range(count):
        airborne[n] = qd.select(states[n] == GrainState.LOOSE, 1.0, 0.0)


@kernel
def _land(
    loose: Ints, count: int, end: Vecs, after: Vecs, start: Vecs, target: Vecs, velocity: Vecs, airborne: Floats
) -> None:
    """Give loose grains what their collisions left. One that hit something and has hardly moved stays still."""
    in_runs_of(4096)
    for k in range(count):
        n, place, moving = loose[k], end[k], after[k]
        if (moving != velocity[n]).any():
            airborne[n] = 0.0
            if (place - start[n]).norm() < 0.01 * (target[n] - start[n]).norm():
                place, moving = start[n], qd.Vector.zero(qd.f32, 3)
        target[n], velocity[n] = place, moving
