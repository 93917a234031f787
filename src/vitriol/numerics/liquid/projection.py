"""The pressure projection, volume correction, and velocity extrapolation.

Faces are weighted by their open fraction (Batty, Bertails and Bridson 2007), and pressure is zero on the surface itself
(the ghost-fluid method, Gibou and others 2002). Crowded and sparse cells are evened out by a second, rough solve that
moves particles but gives them no velocity, and so no energy (Kugelstadt and others 2019).
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Ints,
    IRows,
    Rows,
    Static,
    VecRows,
    Vecs,
    func,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.tiles import Tiles, TilesView, rows_beside
from vitriol.numerics import poisson
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.coupling import BodyCoupling
from vitriol.numerics.liquid.sdf import LiquidSdf, is_liquid
from vitriol.numerics.liquid.separation import Adhesion, Separation, optional, solve_pressure
from vitriol.numerics.multigrid import Multigrid
from vitriol.numerics.poisson_matrix import set_links
from vitriol.numerics.simd.lane_maths import reduce_max, reduce_min, vclamp, vmax, vmin
from vitriol.numerics.simd.rows import (
    axis_row,
    broadcast,
    face_row,
    load_row,
    next_axis_row,
    next_row,
    store_axes,
    store_row,
)

_CORRECTION_PER_STEP = 0.5


class _ExtrapolationLayer(IntEnum):
    """How many steps a face is from one that was solved for."""

    SOLVED = 0
    WANTED = 8
    UNUSED = 9


@dataclass(frozen=True)
class Projection:
    """Face velocities and the `drift` that corrects volume, in m/s, and pressure times dt / (density * cell).

    before: the velocities that were projected.
    layer: each face's `_ExtrapolationLayer`.
    """

    velocity: Buffer
    drift: Buffer
    pressure: poisson.Solution
    separation: Separation | None
    before: Buffer
    layer: Buffer


@dataclass(frozen=True)
class FaceMobility:
    """How each face responds to `pressure`, and to volume correction's `drift`: less if it is denser or stiffer."""

    pressure: Buffer
    drift: Buffer | None = None


@dataclass(frozen=True)
class ProjectionOptions:
    """A projection's optional terms.

    correction: a cell over the step, in m/s, to correct volume, or zero not to.
    jump: the pressure just under the surface, in each cell round it and in the units of `Projection.pressure`.
    walls: where liquid may leave them, as `solve_pressure` takes it.
    bodies: free ones, which yield to the pressure. The boundary must have their velocities.
    """

    correction: float
    jump: Buffer | None = None
    mobility: FaceMobility | None = None
    walls: Adhesion | Separation | None = None
    bodies: BodyCoupling | None = None


def project(
    tiles: Tiles, before: Buffer, weight: Buffer, sdf: LiquidSdf, boundary: Boundary, divergence: Buffer | None,
    tolerance: float, options: ProjectionOptions,
) -> Projection:  # fmt: skip
    """Solve for pressure and subtract its gradient. Cells of `sdf.excess` that have no unknown are set to zero.

    weight: the particles' on each face. Faces that have some and are not solved for are left for `extrapolate`.
    divergence: what each cell's faces should sum to, in m/s, if not to zero.
    """
    size, correction, fraction = len(before), options.correction, boundary.face_fraction.constant
    terms = *optional(options.jump), *optional(options.mobility.pressure if options.mobility else None, (8, 3))
    system, rhs = Multigrid(tiles, sdf.wet_tiles), Buffer.empty(size)
    _assemble(
        tiles.view, *optional(divergence), *terms, before.constant, sdf.distance.constant, fraction,
        boundary.velocity.constant, system.matrix, rhs, sdf.excess,
    )  # fmt: skip
    system.coarsen()
    if options.bodies is not None:
        options.bodies.add_gap_flow(rhs)
    pressure, separation = solve_pressure(system, rhs, boundary, tolerance, options.walls, options.bodies)
    if separation is not None and correction:
        _keep_gaps_open(separation.cells.constant, size // 8, sdf.excess)
    potential = poisson.estimate(system, sdf.excess) if correction else Buffer.zeros(size)
    velocity, drift, layer = before.like(size), before.like(size), Buffer.empty(3 * size, np.int32)
    _subtract_gradient(
        tiles.view, *terms, before.constant, weight.constant, sdf.distance.constant, fraction, pressure.values.constant,
        potential.constant, _CORRECTION_PER_STEP * correction, velocity, drift, layer,
    )  # fmt: skip
    if correction and options.mobility and options.mobility.drift is not None:
        _scale_drift(options.mobility.drift.constant, size, drift)
    return Projection(velocity, drift, pressure, separation, before, layer)


def extrapolate(tiles: Tiles, flow: Projection, boundary: Boundary, change_only: bool) -> None:
    """Fill in a projection's velocity on the faces round the liquid.

    change_only: those faces keep their own velocity and take only the change, which keeps a viscous body's spin.
    """
    walls = flow.separation.wall_velocity(tiles.view, boundary, flow.velocity) if flow.separation else boundary.velocity
    inputs = boundary.face_fraction.constant, walls.constant, flow.before.constant
    pending = Buffer.empty(tiles.slots * 64, np.int32)
    for depth in (1, 2, 3):  # Three reach the faces behind the corner of a box.
        _extrapolate(tiles.view, *inputs, float(change_only), depth, flow.velocity, flow.layer, pending)


def with_offsets(
    tiles: Tiles, velocity: Buffer, offsets: Buffer, sdf: LiquidSdf, boundary: Boundary, mobility: FaceMobility | None
) -> Buffer:
    """Return the velocity to project so that each cell's unknown is its pressure plus an offset."""
    found, grids = velocity.like(len(velocity)), (velocity, offsets, sdf.distance, boundary.face_fraction)
    _add_gradient(
        tiles.view, *(g.constant for g in grids), *optional(mobility.pressure if mobility else None, (8, 3)), found
    )
    return found


@simd_kernel
def _add_gradient(
    tiles: TilesView, before: VecRows, values: Rows, distance: Rows, fractions: VecRows, mobility: VecRows,
    has_mobility: int, after: VecRows,
) -> None:  # fmt: skip
    in_runs_of(512)
    for row in range(tiles.slots * 64):
        first, beside = row * 8, rows_beside(tiles.neighbours, row)
        own, here = load_row(distance, first), load_row(values, first)
        u, v, w = axis_row(before, first, 0), axis_row(before, first, 1), axis_row(before, first, 2)
        for axis, speed in qd.static(((0, u), (1, v), (2, w))):
            factor = ghost_fluid_weight(own, next_row(distance, 0, own, beside, axis, -1))
            if has_mobility:
                factor *= axis_row(mobility, first, axis)
            change = factor * (here - next_row(values, 0, here, beside, axis, -1))
            speed += qd.select(axis_row(fractions, first, axis) > 0, change, 0.0)
        store_axes(after, first, u, v, w)


@kernel
def _scale_drift(mobility: Vecs, size: int, drift: Vecs) -> None:
    in_runs_of(16384)
    for n in range(size):
        drift[n] = drift[n] * mobility[n]


@simd_kernel
def _keep_gaps_open(separated: Rows, rows: int, excess: Rows) -> None:
    """Stop volume correction from drawing liquid back to a wall that it is leaving."""
    in_runs_of(4096)
    for row in range(rows):
        own = load_row(excess, row * 8)
        store_row(excess, row * 8, own - load_row(separated, row * 8) * qd.min(own, 0.0))


@func
def ghost_fluid_weight(a: Static, b: Static) -> Any:
    """Return 1/θ, where θ is the liquid's fraction of the way between two rows of centres, of which one is liquid."""
    return 1 - vmax(vmax(a, b), 0.0) / vmin(vmin(a, b), -0.02)


@func
def _surface_pressure(jump: Static, other_jump: Static, distance: Static, other: Static) -> Any:
    """Return the pressure where the surface passes between liquid cells and others, or zero where it does not."""
    return qd.select(is_liquid(other), 0.0, jump + (other_jump - jump) / ghost_fluid_weight(distance, other))


@simd_kernel
def _assemble(
    tiles: TilesView, target: Rows, has_target: int, jump: Rows, has_jump: int, mobility: VecRows, has_mobility: int,
    velocity: VecRows, distance: Rows, fractions: VecRows, solid: VecRows, matrix: Rows, rhs: Rows, excess: Rows,
) -> None:  # fmt: skip
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        first, diagonal, divergence = row * 8, broadcast(0.0), broadcast(0.0)
        own = load_row(distance, first)
        if is_liquid(reduce_min(own)):
            beside, wet = rows_beside(tiles.neighbours, row), qd.select(is_liquid(own), 1.0, 0.0)
            for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                other = next_row(distance, 0, own, beside, axis, step)
                share = face_row(fractions, first, beside, axis, step)
                divergence += step * share * face_row(velocity, first, beside, axis, step)
                divergence += step * (1 - share) * face_row(solid, first, beside, axis, step)
                if has_mobility:
                    share *= face_row(mobility, first, beside, axis, step)
                link = wet * share * ghost_fluid_weight(own, other)
                diagonal += link
                if has_jump:
                    here = load_row(jump, first)
                    there = next_row(jump, 0, here, beside, axis, step)
                    divergence = divergence - link * _surface_pressure(here, there, own, other)
                if qd.static(step < 0):
                    set_links(matrix, first, axis, qd.select(is_liquid(other), wet * share, 0.0))
            set_links(matrix, first, 3, diagonal)
            if has_target:
                divergence = divergence - load_row(target, first)
        store_row(rhs, first, qd.select(diagonal > 0, -1.0 * divergence, 0.0))
        store_row(excess, first, qd.select(diagonal > 0, load_row(excess, first), 0.0))


@simd_kernel
def _subtract_gradient(
    tiles: TilesView, jump: Rows, has_jump: int, mobility: VecRows, has_mobility: int, before: VecRows, weight: VecRows,
    distance: Rows, fractions: VecRows, pressure: Rows, potential: Rows, drift_scale: float, velocity: VecRows,
    drift: VecRows, layer: IRows,
) -> None:  # fmt: skip
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        first, beside = row * 8, rows_beside(tiles.neighbours, row)
        own = load_row(distance, first)
        u, v, w = axis_row(before, first, 0), axis_row(before, first, 1), axis_row(before, first, 2)
        x, y, z = broadcast(0.0), broadcast(0.0), broadcast(0.0)
        lowers = [next_row(distance, 0, own, beside, axis, -1) for axis in qd.static(range(3))]
        states = [
            qd.select(axis_row(weight, first, axis) > 0, _ExtrapolationLayer.WANTED, _ExtrapolationLayer.UNUSED)
            for axis in qd.static(range(3))
        ]
        if is_liquid(reduce_min(vmin(vmin(own, lowers[0]), vmin(lowers[1], lowers[2])))):
            here, centre = load_row(pressure, first), load_row(potential, first)
            for axis, speed, shift in qd.static(((0, u, x), (1, v, y), (2, w, z))):
                lower = lowers[axis]
                wet = qd.select(is_liquid(vmin(own, lower)), axis_row(fractions, first, axis), 0.0)
                factor = qd.select(wet > 0, ghost_fluid_weight(own, lower), 0.0)
                if has_mobility:
                    factor *= axis_row(mobility, first, axis)
                difference = here - next_row(pressure, 0, here, beside, axis, -1)
                if has_jump:
                    ours = load_row(jump, first)
                    theirs = next_row(jump, 0, ours, beside, axis, -1)
                    below = _surface_pressure(ours, theirs, own, lower)
                    difference += qd.select(is_liquid(own), -1.0 * below, _surface_pressure(theirs, ours, lower, own))
                speed += -1.0 * factor * difference
                slope = factor * (centre - next_row(potential, 0, centre, beside, axis, -1))
                shift += -drift_scale * vclamp(slope, -1.0, 1.0)
                states[axis] = qd.select(wet > 0, _ExtrapolationLayer.SOLVED, states[axis])
        for axis in qd.static(range(3)):
            store_row(layer, axis * tiles.slots * 512 + first, states[axis])
        store_axes(velocity, first, u, v, w)
        store_axes(drift, first, x, y, z)


@func
def _extrapolate_axis(
    tiles: TilesView, fractions: Static, solid: Static, before: Static, change_only: float, depth: int,
    velocity: Static, layer: Static, row: int, axis: Static,
) -> int:  # fmt: skip
    """Return a bit for the axis if any of the row's closed faces is still wanted."""
    first, start = row * 8, axis * tiles.slots * 512
    state, is_open = load_row(layer, start + first), qd.select(axis_row(fractions, first, axis) > 0, 1.0, 0.0)
    needed = qd.select(state == _ExtrapolationLayer.WANTED, 1 - is_open * qd.select(depth > 1, 1.0, 0.0), 0.0)
    is_pending = 0
    if reduce_max(needed) > 0:
        beside = rows_beside(tiles.neighbours, row)
        own, old = axis_row(velocity, first, axis), axis_row(before, first, axis)
        total, count, adjacent = broadcast(0.0), broadcast(0.0), broadcast(0.0)
        for along, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
            known = qd.select(next_row(layer, start, state, beside, along, step) < depth, needed, 0.0)
            adjacent += known
            if qd.static(along == axis):
                known *= is_open
            other = next_axis_row(velocity, own, beside, axis, along, step)
            total += known * (other + change_only * (old - next_axis_row(before, old, beside, axis, along, step)))
            count += known
        # A closed face with liquid only in front of it is one that the solid pushes.
        found = qd.select(count > 0, total / vmax(count, 1.0), axis_row(solid, first, axis))
        found = qd.select(adjacent > 0, found, own)
        rows = [found if qd.static(a == axis) else axis_row(velocity, first, a) for a in qd.static(range(3))]
        store_axes(velocity, first, rows[0], rows[1], rows[2])
        store_row(layer, start + first, qd.select(adjacent > 0, depth, state))
        is_pending = qd.select(reduce_max(qd.select(adjacent > 0, 0.0, needed * (1 - is_open))) > 0, 1 << axis, 0)
    return is_pending


@simd_kernel
def _extrapolate(
    tiles: TilesView, fractions: VecRows, solid: VecRows, before: VecRows, change_only: float, depth: int,
    velocity: VecRows, layer: IRows, pending: Ints,
) -> None:  # fmt: skip
    """Extrapolate velocity by one face: once into the air, and on into solids, where liquid slips but cannot enter.

    Where `change_only` is 1, it is the change from `before` that is extrapolated.
    """
    in_runs_of(256)
    for row in range(128, tiles.slots * 64):
        wanted, left = qd.select(depth == 1, 7, pending[row]), 0
        for a in qd.static(range(3)):
            if wanted >> a & 1:
                left |= _extrapolate_axis(tiles, fractions, solid, before, change_only, depth, velocity, layer, row, a)
        pending[row] = left
