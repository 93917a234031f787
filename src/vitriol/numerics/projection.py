"""Making a liquid's velocity free of divergence, and undoing its drift in volume.

Faces are weighted by their open share (Batty, Bertails and Bridson 2007), and pressure is zero on the surface itself
(the ghost-fluid method, Gibou and others 2002). Crowded and sparse cells are evened out by a second, rough solve that
moves particles but gives them no velocity, and so no energy (Kugelstadt and others 2019).
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from vitriol.core.kernels import Buffer, Floats, IVecs, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, Slot, Tiles, TilesView, index_beside
from vitriol.numerics import poisson
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.level import Level, face_between, is_liquid
from vitriol.numerics.multigrid import Multigrid, set_row
from vitriol.numerics.transfer import Deposit

_CORRECTION_PER_STEP = 0.5


class _Layer(IntEnum):
    """How many steps a face is from one that was solved for."""

    SOLVED = 0
    WANTED = 8
    UNUSED = 9


@dataclass(frozen=True)
class Projection:
    """Face velocities and the `drift` that corrects volume, in m/s, and pressure times dt / (density * cell)."""

    velocity: Buffer
    drift: Buffer
    pressure: poisson.Solution


def pressure_system(tiles: Tiles, velocity: Buffer, level: Level, boundary: Boundary) -> tuple[Multigrid, Buffer]:
    """Return the matrix and the right side. Cells of `level.excess` that have no unknown are set to zero."""
    wet = level.distance.read().reshape(-1, TILE_VALUES)[Slot.FIRST :].min(1, initial=1) < 0
    system, right = Multigrid(tiles, wet), Buffer.empty(len(velocity))
    _assemble(
        tiles.view, velocity.constant, level.distance.constant, boundary.opening.constant, boundary.velocity.constant,
        system.matrix, right, level.excess,
    )  # fmt: skip
    system.coarsen()
    return system, right


def project(
    tiles: Tiles, grid: Deposit, level: Level, boundary: Boundary, tolerance: float, cell_over_dt: float, correct: bool,
    outflow: Buffer | None = None,
) -> Projection:  # fmt: skip
    """Solve for pressure, apply it, and extend the result over the faces around that particles read.

    `outflow` is what each cell's faces should sum to, in m/s, if not to zero.
    """
    system, right = pressure_system(tiles, grid.velocity, level, boundary)
    if outflow is not None:
        right.host[...] += outflow.read() * (system.matrix.read()[3 : 4 * len(right) : 4] > 0)
    pressure = poisson.solve(system, right, tolerance)
    push = poisson.estimate(system, level.excess) if correct else Buffer.zeros(len(right))
    velocity, drift = grid.velocity.like(len(right)), grid.velocity.like(len(right))
    layer = Buffer.empty((len(right), 3), np.int32)
    _apply(
        tiles.view, grid.velocity.constant, grid.face_weight.constant, level.distance.constant,
        boundary.opening.constant, pressure.values.constant, push.constant, _CORRECTION_PER_STEP * cell_over_dt,
        velocity, drift, layer,
    )  # fmt: skip
    for depth in (1, 2, 3):  # Three reach the faces behind the corner of a box.
        _extend(tiles.view, boundary.opening.constant, boundary.velocity.constant, depth, velocity, layer)
    return Projection(velocity, drift, pressure)


@func
def _steepness(a: float, b: float) -> float:
    """Return 1 over the liquid's share of the way between two cell centres, at least one of which is liquid."""
    return 1 - qd.max(a, b, 0.0) / qd.min(a, b)


@kernel
def _assemble(
    tiles: TilesView,
    velocity: Vecs,
    distance: Floats,
    opening: Vecs,
    solid: Vecs,
    matrix: Floats,
    right: Floats,
    excess: Floats,
) -> None:
    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        row, outflow = qd.Vector.zero(qd.f32, 4), 0.0
        if is_liquid(distance[i]):
            for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                other = index_beside(tiles.neighbours, i, axis, step)
                face = face_between(i, other, step)
                share = opening[face][axis]
                outflow += step * (share * velocity[face][axis] + (1 - share) * solid[face][axis])
                row[3] += share * _steepness(distance[i], distance[other])
                if qd.static(step < 0):
                    row[axis] = qd.select(is_liquid(distance[other]), share, 0.0)
            set_row(matrix, i, row)
        right[i] = qd.select(row[3] > 0, -outflow, 0.0)
        if row[3] == 0:
            excess[i] = 0


@kernel
def _apply(
    tiles: TilesView, before: Vecs, weight: Vecs, distance: Floats, opening: Vecs, pressure: Floats, push: Floats,
    push_scale: float, velocity: Vecs, drift: Vecs, layer: IVecs,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        after, moved = before[i], qd.Vector.zero(qd.f32, 3)
        state = qd.select(weight[i] > 0, _Layer.WANTED, _Layer.UNUSED)
        for axis in qd.static(range(3)):
            lower = index_beside(tiles.neighbours, i, axis, -1)
            if is_liquid(qd.min(distance[i], distance[lower])) and opening[i][axis] > 0:
                steepness = _steepness(distance[i], distance[lower])
                after[axis] -= steepness * (pressure[i] - pressure[lower])
                moved[axis] = -push_scale * qd.math.clamp(steepness * (push[i] - push[lower]), -1.0, 1.0)
                state[axis] = _Layer.SOLVED
        velocity[i], drift[i], layer[i] = after, moved, state


@kernel
def _extend(tiles: TilesView, opening: Vecs, solid: Vecs, depth: int, velocity: Vecs, layer: IVecs) -> None:
    """Copy velocity one face out: once into the air, and on into solids, where liquid slips but cannot enter."""
    in_runs_of(1024)
    for i in range(1024, tiles.slots * 512):
        for axis in qd.static(range(3)):
            if layer[i][axis] == _Layer.WANTED:
                closed = opening[i][axis] == 0
                if closed or depth == 1:
                    total, count, faced = 0.0, 0, False
                    for along, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                        other = index_beside(tiles.neighbours, i, along, step)
                        if layer[other][axis] < depth:
                            faced = True
                            if qd.static(along != axis) or not closed:
                                total += velocity[other][axis]
                                count += 1
                    if faced:  # A closed face with liquid only in front of it is one that the solid pushes.
                        velocity[i][axis] = total / count if count > 0 else solid[i][axis]
                        layer[i][axis] = depth
