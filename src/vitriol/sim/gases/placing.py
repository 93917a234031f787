"""Splatting sources into a gas's open cells, so that nothing is lost in a solid or passes through one."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Rows, Vecs, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.selection import Selection
from vitriol.core.tiles import TILE_VALUES, TilesView, sample_at
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.geometry.colliders.open_cells import OpenCells
from vitriol.geometry.colliders.visibility import lifted_clear, push_out, visible_cells
from vitriol.numerics.gas.state import GasChannel
from vitriol.numerics.simd.lane_maths import reduce_max, vabs, vmax
from vitriol.numerics.simd.rows import broadcast, load_row, store_row
from vitriol.numerics.splat import Splat
from vitriol.numerics.stencil import cell_of
from vitriol.sim.clock import Clock
from vitriol.sim.gases.bulk import Bulk
from vitriol.sim.gases.gas import Gas
from vitriol.sim.world import World

_FLUSH = 0.015  # The mean height of a source's exposed part, over its size, under which it is level with a solid.
_MOST_HELD = 3.0  # Cells of vapour and burnt gas that one beside a liquid may hold. The rest is lost in the liquid.
TimedPoints: TypeAlias = tuple[np.ndarray, np.ndarray]
"""Points, from the origin, and the seconds into the step at which each is there."""


@dataclass(frozen=True)
class CellWeights:
    """The weights of some points on the open cells on their side of the solids.

    corners: for each point, a bit for each such cell among its eight. One with none reaches nothing.
    covered: for each point, the weight that it had on them before the rest was added.
    """

    splat: Splat
    corners: Buffer
    covered: Buffer


def cell_weights(colliders: Colliders, clock: Clock, gas: Gas, points: Buffer, cover: bool = True) -> CellWeights:
    """Weigh points, in metres from the origin. With `cover`, the gas is given any cells that they need."""
    points = push_out(colliders, clock.time, clock.dt, points, gas.fine_cell)[0]
    corners, covered = visible_cells(colliders, clock.time, clock.dt, points, gas.fine_cell)
    if cover:
        gas.cover(points)
    splat = Splat(gas.tiles, gas.fine_cell, points)
    splat.keep_to(corners)
    return CellWeights(splat, corners, covered)


def exposed_points(
    world: World, clock: Clock, gas: Gas, points: np.ndarray, inner: TimedPoints, probes: TimedPoints, volume: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return where a source's points give gas, which of them do, and the share of its `volume` that is in the air.

    One that is sunk flush with a solid, or is that solid, gives all that it has from the surface.
    """
    colliders, cell = world.colliders(), gas.fine_cell
    if not colliders.members:
        return points, np.ones(len(points), bool), 1.0
    (moved, deep), (probed, under) = (
        push_out(colliders, clock.time, clock.dt, Buffer(places), cell, delays) for places, delays in (inner, probes)
    )
    clearance, lifted, depths = colliders.distance(moved, clock.time, clock.dt), moved.read(), deep.read()
    share = float((is_clear := under.read() == 0).mean())
    # A point of the lattice may lie just outside the source, and so across a thin wall.
    points = np.where((clearance < min(2 * cell, colliders.reach))[:, None], lifted, points)
    if share < 0.1:
        heights = colliders.distance(probed, clock.time, clock.dt)[is_clear] if share else np.zeros(1)
        if heights.mean() < min(_FLUSH * volume ** (1 / 3), 0.5 * colliders.reach):
            return points, depths < cell, 1.0
    # The exposed part may be too thin to hold a point.
    return points, depths == 0 if (depths == 0).any() else depths < cell, share


def off_solids(world: World, clock: Clock, gas: Gas, points: np.ndarray) -> np.ndarray:
    """Return points moved a cell clear of the solids and walls, unless that would bring them nearer to another."""
    given = Buffer(np.asarray(points, np.float32))
    return lifted_clear(world.colliders(), clock.time, clock.dt, given, gas.fine_cell).host


def push_out_of_solids(gas: Gas, open_cells: OpenCells, colliders: Colliders, clock: Clock) -> bool:
    """Move what is in closed cells, where a solid has grown or been put, to the nearest open ones, if there is any."""
    if len(centres := _stranded(gas, open_cells.before, open_cells.closed)):
        _move(gas, centres, cell_weights(colliders, clock, gas, centres, cover=False), False)
    return len(centres) > 0


def push_out_of_liquid(gas: Gas, bulk: Bulk, colliders: Colliders, clock: Clock) -> None:
    """Move what liquid has covered to its surface, where that swells the gas by the room that it takes."""
    if not len(centres := _stranded(gas, bulk.open_cells(gas), bulk.reaches(gas))):
        return
    _move(gas, centres, cell_weights(colliders, clock, gas, bulk.surfaced(centres, 0.501 * gas.fine_cell)), True)
    # A pocket between liquid and a solid cannot swell. It would gather what is pushed into it without end.
    _limit_crowding(gas.values, gas.size, _MOST_HELD, lost := Buffer.empty(gas.tiles.slots))
    gas.ledger["outflow"] += float(lost.read().sum(dtype=np.float64)) * gas.cell_mass


def _move(gas: Gas, centres: Buffer, placed: CellWeights, is_liquid: bool) -> None:
    """Move the amounts of some cells. In liquid, those that reach nowhere stay, and the rest take their room along."""
    amounts = Buffer.empty(len(centres) * GasChannel.FLAME)
    given = centres.constant, placed.corners.constant, len(centres), gas.fine_cell
    _take(gas.tiles.view, gas.values, *given, int(is_liquid), gas.expansion, amounts)
    placed.splat.add_to(gas.values, amounts, channels=int(GasChannel.FLAME))


def _stranded(gas: Gas, is_open: Buffer, has_closed: np.ndarray) -> Buffer:
    """Return the centres of the closed cells that hold anything, in the slots that are flagged."""
    slots, centres = Buffer(np.flatnonzero(has_closed).astype(np.int32)), Buffer.empty((0, 3))
    held = Buffer.empty(len(slots) * TILE_VALUES)
    if len(slots):
        _find_stranded(gas.values.constant, gas.size, is_open.constant, slots.constant, len(slots), held)
        if len(chosen := Selection.over(held)):
            centres = Buffer.empty((len(chosen), 3))
            _find_centres(gas.tiles.view, slots.constant, chosen.order.constant, len(chosen), gas.fine_cell, centres)
    return centres


@simd_kernel
def _find_stranded(values: Rows, size: int, is_open: Rows, slots: Ints, count: int, held: Rows) -> None:
    in_runs_of(1024)
    for job in range(count * 64):
        first, peak = slots[job >> 6] * 512 + (job & 63) * 8, broadcast(0.0)
        closed = 1 - load_row(is_open, first)
        for channel in range(qd.select(reduce_max(closed) > 0, int(GasChannel.SWELL), 0)):
            peak = vmax(peak, closed * vabs(load_row(values, channel * size + first)))
        store_row(held, job * 8, peak)


@kernel
def _find_centres(tiles: TilesView, slots: Ints, order: Ints, count: int, cell: float, centres: Vecs) -> None:
    in_runs_of(1024)
    for n in range(count):
        centres[n] = (sample_at(tiles, slots[order[n] >> 9] * 512 + (order[n] & 511)) + 0.5) * cell


@kernel
def _take(
    tiles: TilesView, values: Floats, centres: Vecs, corners: Ints, count: int, cell: float, is_liquid: int,
    expansion: float, amounts: Floats,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for n in range(count):
        index, first = cell_of(tiles, centres[n] / cell - 0.5), n * GasChannel.FLAME
        for channel in range(GasChannel.FLAME):
            own = channel * tiles.slots * 512 + index
            amounts[first + channel] = qd.select(is_liquid and corners[n] == 0, 0.0, values[own])
            values[own] = values[own] - amounts[first + channel]
        if is_liquid:
            heat, fuel, waste = [amounts[first + channel] for channel in qd.static(range(1, 4))]
            amounts[first + GasChannel.SWELL] = expansion * heat + fuel + waste


@simd_kernel
def _limit_crowding(values: Rows, size: int, most: float, lost: Floats) -> None:
    in_runs_of(16)
    for slot in range(size >> 9):
        total = broadcast(0.0)
        for row in range(slot * 64, slot * 64 + 64):
            fuel = load_row(values, GasChannel.FUEL * size + row * 8)
            held = fuel + load_row(values, GasChannel.WASTE * size + row * 8)
            if reduce_max(held) > most:
                kept = most / qd.max(held, most)
                total += fuel * (1 - kept)
                for channel in range(GasChannel.FLAME):
                    store_row(values, channel * size + row * 8, kept * load_row(values, channel * size + row * 8))
        lost[slot] = total.sum()
