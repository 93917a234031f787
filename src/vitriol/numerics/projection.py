"""Making a liquid's velocity free of divergence, and undoing its drift in volume.

Faces are weighted by their open share (Batty, Bertails and Bridson 2007), and pressure is zero on the surface itself
(the ghost-fluid method, Gibou and others 2002). Crowded and sparse cells are evened out by a second, rough solve that
moves particles but gives them no velocity, and so no energy (Kugelstadt and others 2019).
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from vitriol.core.kernels import Buffer, Floats, IVecs, Static, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, Slot, Tiles, TilesView, index_beside
from vitriol.numerics import poisson
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.level import Level, face_between, is_liquid
from vitriol.numerics.multigrid import Multigrid, set_row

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


@dataclass(frozen=True)
class Yielding:
    """How each face of a thick liquid gives way, from 0 to 1: to `pressure`, and to volume correction's `drift`."""

    pressure: Buffer
    drift: Buffer


@dataclass(frozen=True)
class Demands:
    """What a liquid may ask of its projection beyond the usual.

    outflow: what each cell's faces should sum to, in m/s, if not to zero.
    jump: the pressure just under the surface, in each cell round it and in the units of `Projection.pressure`.
    thick: the faces round the liquid keep their velocity and take only the change, so that a turn stays a turn.
    """

    outflow: Buffer | None = None
    jump: Buffer | None = None
    thick: bool = False
    yielding: Yielding | None = None


@dataclass(frozen=True)
class _Extras:
    """`Demands` as a kernel argument."""

    jump: Floats
    mobility: Floats
    has_jump: int
    has_mobility: int

    @classmethod
    def of(cls, demands: Demands) -> "_Extras":
        mobility = None if demands.yielding is None else Buffer(demands.yielding.pressure.read().ravel())
        arrays = ((each or Buffer.zeros(0)).constant for each in (demands.jump, mobility))
        return cls(*arrays, int(demands.jump is not None), int(mobility is not None))  # type: ignore[call-arg]


def pressure_system(
    tiles: Tiles, velocity: Buffer, level: Level, boundary: Boundary, demands: Demands | None = None
) -> tuple[Multigrid, Buffer]:
    """Return the matrix and the right side. Cells of `level.excess` that have no unknown are set to zero."""
    demands = demands or Demands()
    wet = level.distance.read().reshape(-1, TILE_VALUES)[Slot.FIRST :].min(1, initial=1) < 0
    system, right = Multigrid(tiles, wet), Buffer.empty(len(velocity))
    _assemble(
        tiles.view, _Extras.of(demands), velocity.constant, level.distance.constant, boundary.opening.constant,
        boundary.velocity.constant, system.matrix, right, level.excess,
    )  # fmt: skip
    system.coarsen()
    if demands.outflow is not None:
        right.host[...] += demands.outflow.read() * (system.matrix.read()[3 : 4 * len(right) : 4] > 0)
    return system, right


def project(
    tiles: Tiles, before: Buffer, weight: Buffer, level: Level, boundary: Boundary, tolerance: float, correction: float,
    demands: Demands,
) -> Projection:  # fmt: skip
    """Solve for pressure, apply it, and extend the result over the faces around that have `weight`.

    `correction` is a cell over the step, in m/s, to correct volume, or zero not to.
    """
    system, right = pressure_system(tiles, before, level, boundary, demands)
    pressure = poisson.solve(system, right, tolerance)
    push = poisson.estimate(system, level.excess) if correction else Buffer.zeros(len(right))
    velocity, drift, layer = before.like(len(right)), before.like(len(right)), Buffer.empty((len(right), 3), np.int32)
    _apply(
        tiles.view, _Extras.of(demands), before.constant, weight.constant, level.distance.constant,
        boundary.opening.constant, pressure.values.constant, push.constant, _CORRECTION_PER_STEP * correction,
        velocity, drift, layer,
    )  # fmt: skip
    for depth in (1, 2, 3):  # Three reach the faces behind the corner of a box.
        _extend(
            tiles.view, boundary.opening.constant, boundary.velocity.constant, before.constant, float(demands.thick),
            depth, velocity, layer,
        )  # fmt: skip
    if demands.yielding is not None and correction:
        drift.host[...] *= demands.yielding.drift.read()
    return Projection(velocity, drift, pressure)


@func
def _steepness(a: float, b: float) -> float:
    """Return 1 over the liquid's share of the way between two cell centres, at least one of which is liquid."""
    return 1 - qd.max(a, b, 0.0) / qd.min(a, b)


@func
def _mobility(extras: _Extras, face: int, axis: Static) -> float:
    found = 1.0
    if extras.has_mobility:
        found = extras.mobility[face * 3 + axis]
    return found


@func
def _surface_pressure(extras: _Extras, distance: Static, wet: int, other: int) -> float:
    """Return the pressure where the surface passes between a liquid cell and another, or zero if it does not."""
    found = 0.0
    if extras.has_jump and not is_liquid(distance[other]):
        found = extras.jump[wet] + (extras.jump[other] - extras.jump[wet]) / _steepness(distance[wet], distance[other])
    return found


@kernel
def _assemble(
    tiles: TilesView, extras: _Extras, velocity: Vecs, distance: Floats, opening: Vecs, solid: Vecs, matrix: Floats,
    right: Floats, excess: Floats,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        row, outflow = qd.Vector.zero(qd.f32, 4), 0.0
        if is_liquid(distance[i]):
            for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                other = index_beside(tiles.neighbours, i, axis, step)
                face = face_between(i, other, step)
                share = opening[face][axis]
                outflow += step * (share * velocity[face][axis] + (1 - share) * solid[face][axis])
                share *= _mobility(extras, face, axis)
                link = share * _steepness(distance[i], distance[other])
                row[3] += link
                outflow -= link * _surface_pressure(extras, distance, i, other)
                if qd.static(step < 0):
                    row[axis] = qd.select(is_liquid(distance[other]), share, 0.0)
            set_row(matrix, i, row)
        right[i] = qd.select(row[3] > 0, -outflow, 0.0)
        if row[3] == 0:
            excess[i] = 0


@kernel
def _apply(
    tiles: TilesView, extras: _Extras, before: Vecs, weight: Vecs, distance: Floats, opening: Vecs, pressure: Floats,
    push: Floats, push_scale: float, velocity: Vecs, drift: Vecs, layer: IVecs,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        after, moved = before[i], qd.Vector.zero(qd.f32, 3)
        state = qd.select(weight[i] > 0, _Layer.WANTED, _Layer.UNUSED)
        for axis in qd.static(range(3)):
            lower = index_beside(tiles.neighbours, i, axis, -1)
            if is_liquid(qd.min(distance[i], distance[lower])) and opening[i][axis] > 0:
                steepness = _steepness(distance[i], distance[lower]) * _mobility(extras, i, axis)
                rise = pressure[i] - pressure[lower]
                if is_liquid(distance[i]):
                    rise -= _surface_pressure(extras, distance, i, lower)
                else:
                    rise += _surface_pressure(extras, distance, lower, i)
                after[axis] -= steepness * rise
                moved[axis] = -push_scale * qd.math.clamp(steepness * (push[i] - push[lower]), -1.0, 1.0)
                state[axis] = _Layer.SOLVED
        velocity[i], drift[i], layer[i] = after, moved, state


@kernel
def _extend(
    tiles: TilesView, opening: Vecs, solid: Vecs, before: Vecs, kept: float, depth: int, velocity: Vecs, layer: IVecs
) -> None:
    """Copy velocity one face out: once into the air, and on into solids, where liquid slips but cannot enter.

    Where `kept` is 1, it is the change from `before` that is copied.
    """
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
                                total += velocity[other][axis] + kept * (before[i][axis] - before[other][axis])
                                count += 1
                    if faced:  # A closed face with liquid only in front of it is one that the solid pushes.
                        velocity[i][axis] = total / count if count > 0 else solid[i][axis]
                        layer[i][axis] = depth
