"""Splatting sources into a gas's open cells, so that nothing is lost in a solid or passes through one."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Rows, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TILE_VALUES
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.geometry.colliders.open_cells import OpenCells
from vitriol.geometry.colliders.visibility import push_out, visible_cells
from vitriol.numerics.gas.state import GasChannel
from vitriol.numerics.simd.lane_maths import reduce_max, vabs, vmax
from vitriol.numerics.simd.rows import broadcast, load_row
from vitriol.numerics.splat import Splat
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

    reached: for each point, whether it has any such cell.
    covered: for each point, the weight that it had on them before the rest was added.
    """

    splat: Splat
    reached: np.ndarray
    covered: np.ndarray


def cell_weights(colliders: Colliders, clock: Clock, gas: Gas, points: np.ndarray, cover: bool = True) -> CellWeights:
    """Weigh points, in metres from the origin. With `cover`, the gas is given any cells that they need."""
    points = push_out(colliders, clock.time, clock.dt, points, np.zeros(len(points)), gas.fine_cell)[0]
    points, corners, covered = visible_cells(colliders, clock.time, clock.dt, points, gas.fine_cell)
    if cover:
        gas.cover(points)
    splat = Splat(gas.tiles, gas.fine_cell, points)
    splat.keep_to(corners)
    return CellWeights(splat, corners > 0, covered)


def exposed_points(
    world: World, clock: Clock, gas: Gas, points: np.ndarray, inner: TimedPoints, probes: TimedPoints, volume: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return where a source's points give gas, which of them do, and the share of its `volume` that is in the air.

    One that is sunk flush with a solid, or is that solid, gives all that it has from the surface.
    """
    colliders, cell = world.colliders(), gas.fine_cell
    if not colliders.members:
        return points, np.ones(len(points), bool), 1.0
    lifted, depths = push_out(colliders, clock.time, clock.dt, *inner, cell)
    clearance = colliders.distance(Buffer(lifted), clock.time, clock.dt)
    probed, sunk = push_out(colliders, clock.time, clock.dt, *probes, cell)
    share = float((sunk == 0).mean())
    # A point of the lattice may lie just outside the source, and so across a thin wall.
    points = np.where((clearance < min(2 * cell, colliders.reach))[:, None], lifted, points)
    if share < 0.1:
        heights = colliders.distance(Buffer(probed[sunk == 0]), clock.time, clock.dt) if share else np.zeros(1)
        if heights.mean() < min(_FLUSH * volume ** (1 / 3), 0.5 * colliders.reach):
            return points, depths < cell, 1.0
    # The exposed part may be too thin to hold a point.
    return points, depths == 0 if (depths == 0).any() else depths < cell, share


def off_solids(world: World, clock: Clock, gas: Gas, points: np.ndarray) -> np.ndarray:
    """Return points moved a cell clear of the solids and walls, unless that would bring them nearer to another."""
    colliders = world.colliders()
    near = colliders.query(Buffer(points), clock.time, clock.dt)
    lifts = np.clip(gas.fine_cell - near.distance, 0, 2 * gas.fine_cell)
    which = np.flatnonzero(lifts)
    lifted, moved = points[which] + near.normal[which] * lifts[which, None], points.copy()
    clearer = colliders.distance(Buffer(lifted), clock.time, clock.dt) >= 0.5 * near.distance[which]
    moved[which[clearer]] = lifted[clearer]
    return moved


def push_out_of_solids(gas: Gas, open_cells: OpenCells, colliders: Colliders, clock: Clock) -> bool:
    """Move what is in closed cells, where a solid has grown or been put, to the nearest open ones, if there is any."""
    if not len(cells := _stranded(gas, open_cells.before, open_cells.closed)):
        return False
    amounts = gas.channels[: GasChannel.FLAME]
    splat = cell_weights(colliders, clock, gas, (gas.tiles.samples(cells) + 0.5) * gas.fine_cell, cover=False).splat
    amounts += splat.spread(amounts[:, cells].T).read().reshape(amounts.shape)
    amounts[:, cells] = 0
    return True


def push_out_of_liquid(gas: Gas, bulk: Bulk, colliders: Colliders, clock: Clock) -> None:
    """Move what liquid has covered to its surface, where that swells the gas by the room that it takes."""
    if not len(cells := _stranded(gas, bulk.open_cells(gas), bulk.reaches(gas))):
        return
    at = gas.tiles.samples(cells)
    placed = cell_weights(colliders, clock, gas, bulk.surfaced((at + 0.5) * gas.fine_cell, 0.501 * gas.fine_cell))
    amounts, cells = gas.channels[: GasChannel.FLAME], gas.tiles.indices(at)  # It may have more tiles now.
    moved = amounts[:, cells] * placed.reached
    amounts[:, cells] -= moved
    moved[GasChannel.SWELL] = gas.expansion * moved[GasChannel.HEAT] + moved[GasChannel.FUEL] + moved[GasChannel.WASTE]
    amounts += placed.splat.spread(moved.T).read().reshape(amounts.shape)
    # A pocket between liquid and a solid cannot swell. It would gather what is pushed into it without end.
    held = amounts[GasChannel.FUEL] + amounts[GasChannel.WASTE]
    crowded = np.flatnonzero(held > _MOST_HELD)
    kept = _MOST_HELD / held[crowded]
    gas.ledger["outflow"] += float(amounts[GasChannel.FUEL, crowded] @ (1 - kept)) * gas.cell_mass
    amounts[:, crowded] *= kept


def _stranded(gas: Gas, is_open: Buffer, has_closed: np.ndarray) -> np.ndarray:
    """Return the closed cells that hold anything, in the slots that are flagged."""
    slots = Buffer(np.flatnonzero(has_closed).astype(np.int32))
    stranded = Buffer.empty(len(slots))
    _find_stranded(gas.values.constant, gas.size, is_open.constant, slots.constant, len(slots), stranded)
    if not stranded.read().any():
        return np.zeros(0, np.int64)
    cells = (slots.read()[stranded.read() > 0, None] * TILE_VALUES + np.arange(TILE_VALUES)).ravel()
    return cells[(is_open.read()[cells] == 0) & gas.channels[: GasChannel.SWELL, cells].any(0)]


@simd_kernel
def _find_stranded(values: Rows, size: int, is_open: Rows, slots: Ints, count: int, stranded: Floats) -> None:
    in_runs_of(16)
    for n in range(count):
        peak = broadcast(0.0)
        for row in range(slots[n] * 64, slots[n] * 64 + 64):
            closed = 1 - load_row(is_open, row * 8)
            for channel in range(qd.select(reduce_max(closed) > 0, int(GasChannel.SWELL), 0)):
                peak = vmax(peak, closed * vabs(load_row(values, channel * size + row * 8)))
        stranded[n] = reduce_max(peak)
