"""Implicit diffusion of particle attributes, with no flux through the liquid's surface."""

from enum import IntEnum

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.selection import gathered
from vitriol.core.tiles import TILE_VALUES, TilesView, index_beside
from vitriol.numerics import poisson
from vitriol.numerics.binning import bin_particles
from vitriol.numerics.liquid.sorted_particles import corners_of, spread
from vitriol.numerics.multigrid import Multigrid
from vitriol.numerics.poisson_matrix import set_cell
from vitriol.numerics.stencil import gather_channel

_ROUND_TRIP = 1 / 6  # Going to the grid and back diffuses by this much, in cells².
_SIDES = ((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))


class _Sum(IntEnum):
    """The offsets of a particle's amounts, and of a cell's sums of them.

    Weighting a cell's mean by how readily each particle takes it makes the exchange within the cell add up to zero.
    """

    WEIGHT = 0
    CONDUCTANCE = 1
    STIRRED = 2  # The weight, times the share of the cell's mean that the particle takes.
    WEIGHTED_VALUE = 3
    STIRRED_VALUE = 4
    STRIDE = 8


def diffused(
    position: np.ndarray, values: np.ndarray, cell: float, area: float | np.ndarray, capacity: np.ndarray | None = None
) -> np.ndarray:
    """Return (n,) or (n, channels) values after `diffuse`."""
    columns = [Buffer.of(each) for each in values.reshape(len(values), -1).T]
    diffuse(Buffer(np.asarray(position, np.float32)), columns, cell, area, capacity)
    return np.stack([each.read() for each in columns], 1).reshape(values.shape)


def diffuse(
    position: Buffer, columns: list[Buffer], cell: float, area: float | np.ndarray, capacity: np.ndarray | None = None
) -> None:
    """Give some columns a step of diffusion, in place. Each stays within its range, and keeps its weighted sum.

    area: diffusivity times time, in m², for all particles or for each. Unlike conductors meet in series.
    capacity: how much each particle holds for a unit of value, in any unit: its volume, or its heat capacity.

    Particles take the grid's change, which does not blur them. They also give up some of what differs between them
    within a cell, which the grid cannot see, and the grid diffuses that much less.
    """
    if not (uneven := [(each, low, high) for each in columns for low, high in [_range_of(each)] if low < high]):
        return
    weights, amount = 1.0 if capacity is None else capacity / capacity.mean(), np.asarray(area / cell**2, np.float64)
    mixed = -np.expm1(-amount / (2 * _ROUND_TRIP))
    terms = Buffer.of(np.stack(np.broadcast_arrays(weights, (amount - mixed * _ROUND_TRIP) * weights, mixed), -1))
    bins, count, blocks = bin_particles(position, cell, 0.501), len(position), -(-len(position) // 1024)
    tiles, size, position = bins.tiles, bins.tiles.slots * TILE_VALUES, gathered(position, bins.order)
    particles = bins.order.constant, count, terms.constant, 3 * int(len(terms) > 3)
    system = Multigrid(tiles, np.ones(len(tiles), bool))
    for values, low, high in uneven:
        amounts = Buffer.zeros(count * _Sum.STRIDE)
        _list_amounts(*particles, values.constant, low, amounts)
        sums, rhs, near = spread(bins, cell, position, amounts), Buffer.empty(size), Buffer.empty(size)
        if values is uneven[0][0]:
            _assemble(tiles.view, sums.constant, system.matrix, mass := Buffer.zeros(len(system.residual)))
            system.coarsen(mass, 1e6)
        _inflow(tiles.view, sums.constant, rhs, near)
        grids = near.constant, poisson.solve(system, rhs, 1e-4).values.constant
        change, totals = Buffer.empty(count), Buffer.empty(2 * blocks)
        places = tiles.view, bins.home.constant, position.constant, cell
        _find_changes(*particles, *places, *grids, values.constant, low, high, change, totals)
        # The gains or the losses, whichever are more, are scaled down to equal the others.
        gained, lost = totals.read().reshape(-1, 2).sum(0, dtype=np.float64).tolist()
        if both := min(gained, lost):
            _add_changes(bins.order.constant, count, change.constant, both / gained, both / lost, low, high, values)


def _range_of(values: Buffer) -> tuple[float, float]:
    found = Buffer.empty(2 * -(-len(values) // 1024))
    _find_ranges(values.constant, len(values), found)
    return float(found.read().min(initial=np.inf)), float(found.read().max(initial=-np.inf))


@kernel
def _find_ranges(values: Floats, count: int, found: Floats) -> None:
    in_runs_of(8)
    for block in range((count + 1023) // 1024):
        low, high = values[block * 1024], values[block * 1024]
        for n in range(block * 1024, qd.min(block * 1024 + 1024, count)):
            low, high = qd.min(low, values[n]), qd.max(high, values[n])
        found[2 * block], found[2 * block + 1] = low, high


@kernel
def _list_amounts(
    order: Ints, count: int, terms: Floats, stride: int, values: Floats, low: float, amounts: Floats
) -> None:
    in_runs_of(4096)
    for n in range(count):
        weight, conductance, mixed = [terms[order[n] * stride + k] for k in qd.static(range(3))]
        above = values[order[n]] - low
        listed = qd.Vector([weight, conductance, weight * mixed, weight * above, weight * mixed * above])
        for k in qd.static(range(5)):
            amounts[n * _Sum.STRIDE + k] = listed[k]


@func
def _link(sums: Static, cell: int, other: int) -> float:
    """Return the conductance between two cells: the harmonic mean of their own."""
    ours, theirs = sums[cell * _Sum.STRIDE + _Sum.CONDUCTANCE], sums[other * _Sum.STRIDE + _Sum.CONDUCTANCE]
    return 2 * ours * theirs / qd.max(ours + theirs, 1e-20)


@func
def _mean(sums: Static, cell: int, value: Static, weight: Static) -> float:
    return sums[cell * _Sum.STRIDE + value] / qd.max(sums[cell * _Sum.STRIDE + weight], 1e-20)


@kernel
def _assemble(tiles: TilesView, sums: Floats, matrix: Floats, mass: Floats) -> None:
    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        mass[i] = sums[i * _Sum.STRIDE + _Sum.WEIGHT]
        if mass[i] > 0:
            row = qd.Vector([0.0, 0.0, 0.0, mass[i]])
            for axis, step in qd.static(_SIDES):
                link = _link(sums, i, index_beside(tiles.neighbours, i, axis, step))
                row[3] += link
                if qd.static(step < 0):
                    row[axis] = link
            set_cell(matrix, i, row)


@kernel
def _inflow(tiles: TilesView, sums: Floats, rhs: Floats, near: Floats) -> None:
    in_runs_of(1024)
    for i in range(tiles.slots * 512):
        inflow = 0.0
        if sums[i * _Sum.STRIDE + _Sum.WEIGHT] > 0:
            own = _mean(sums, i, _Sum.WEIGHTED_VALUE, _Sum.WEIGHT)
            for axis, step in qd.static(_SIDES):
                other = index_beside(tiles.neighbours, i, axis, step)
                inflow += _link(sums, i, other) * (_mean(sums, other, _Sum.WEIGHTED_VALUE, _Sum.WEIGHT) - own)
        rhs[i], near[i] = inflow, _mean(sums, i, _Sum.STIRRED_VALUE, _Sum.STIRRED)


@kernel
def _find_changes(
    order: Ints, count: int, terms: Floats, stride: int, tiles: TilesView, home: Ints, position: Vecs, cell: float,
    near: Floats, solved: Floats, values: Floats, low: float, high: float, changes: Floats, totals: Floats,
) -> None:  # fmt: skip
    in_runs_of(2)
    for block in range((count + 1023) // 1024):
        gained, lost = 0.0, 0.0
        for n in range(block * 1024, qd.min(block * 1024 + 1024, count)):
            indices, shares = corners_of(tiles, home[n], position[n], cell)
            own, weight, mixed = values[order[n]], terms[order[n] * stride], terms[order[n] * stride + 2]
            change = mixed * (gather_channel(near, 0, indices).dot(shares) - (own - low))
            change = qd.math.clamp(change + gather_channel(solved, 0, indices).dot(shares), low - own, high - own)
            changes[n] = change
            gained, lost = gained + weight * qd.max(change, 0.0), lost - weight * qd.min(change, 0.0)
        totals[2 * block], totals[2 * block + 1] = gained, lost


@kernel
def _add_changes(
    order: Ints, count: int, changes: Floats, gains: float, losses: float, low: float, high: float, values: Floats
) -> None:
    in_runs_of(4096)
    for n in range(count):
        change = changes[n] * qd.select(changes[n] > 0, gains, losses)
        values[order[n]] = qd.math.clamp(values[order[n]] + change, low, high)
