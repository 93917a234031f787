"""The bulk of a world's liquids, as the obstacle that a gas meets. Spray, mist and thin films are no part of it."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Rows, Vecs, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView, index_beside
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.geometry.colliders.flooded_cells import Outlets, filled_cells
from vitriol.geometry.colliders.open_cells import OpenCells
from vitriol.numerics import masks
from vitriol.numerics.binning import bin_together
from vitriol.numerics.boundary import Boundary
from vitriol.numerics.nesting import TileNesting, nest, parents_row
from vitriol.numerics.peaks import max_abs, tile_max_abs
from vitriol.numerics.simd.rows import load_row, store_row
from vitriol.numerics.splat import Splat
from vitriol.sim.clock import Clock
from vitriol.sim.gases.gas import Gas
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.world import World

_FULL = 2 / 3  # Over a half, so that the gas reaches a pool's surface and a flame stands on its fuel.
_MIST = 50.0  # In kg/m³. A lighter liquid stands for drops in air.
_PROBES = np.array([[(x, y, z) for y in (1, 2)] for x, z in ((0, 0), (-2, 0), (2, 0), (0, -2), (0, 2))])  # In cells.


@dataclass(frozen=True, eq=False)
class Bulk:
    """The cells that liquid fills, on a lattice of `cell` metres, which is a gas's cell or a power of two times it.

    grid: 1 for each such cell, and then the three components of its velocity.
    """

    tiles: Tiles
    cell: float
    grid: Buffer
    colliders: Colliders
    clock: Clock

    def blocking(self, gas: Gas, boundary: Boundary) -> Boundary:
        """Return a boundary with the faces of its cells closed too, and moving as the liquid does."""
        old = boundary.face_fraction, boundary.velocity
        fraction, velocity = (each.like(len(each)) for each in old)
        filled = self._on(gas.air, gas.cell, 4)
        _close_faces(gas.air.view, filled.constant, *(each.constant for each in old), fraction, velocity)
        return Boundary(fraction, velocity, boundary.cut)

    def closing(self, gas: Gas, cells: OpenCells) -> OpenCells:
        """Return a gas's open cells, less its own."""
        grids = {id(each): each for each in (cells.before, cells.after, cells.either)}
        left = {key: self.open_cells(gas, each) for key, each in grids.items()}
        return replace(
            cells, before=left[id(cells.before)], after=left[id(cells.after)], either=left[id(cells.either)],
            closed=cells.closed | self.reaches(gas),
        )  # fmt: skip

    def open_cells(self, gas: Gas, otherwise: Buffer | None = None) -> Buffer:
        """Return 1 for each of a gas's fine cells that it leaves open, of those that are `otherwise` so."""
        is_open = self._on(gas.tiles, gas.fine_cell, 1)
        _leave_open(is_open, (otherwise or is_open.like(8)).constant, int(otherwise is not None), gas.size >> 3)
        return is_open

    def reaches(self, gas: Gas) -> np.ndarray:
        """Say for each slot of a gas's fine tiles whether it may have a cell there."""
        parents = self.tiles.find(gas.tiles.coords >> self._shift(gas.fine_cell))
        return np.take(self._has_any, np.concatenate([[0, 0], parents]))

    def surfaced(self, points: Buffer, inset: float) -> Buffer:
        """Return points, with those in it moved `inset` metres past its nearest free surface."""
        return self._outlets.surfaced(points, inset)

    def risen(self, points: np.ndarray) -> np.ndarray:
        """Return points raised through it and through solids, until there is air over them or close beside.

        A pocket of one cell, such as boiling leaves, is no air.
        """
        moved, rising = np.array(points, np.float32), np.arange(len(points))
        filled = self.grid.read()[: self.tiles.slots * TILE_VALUES] > 0
        top = self.tiles.samples(np.flatnonzero(filled))[:, 1].max() * self.cell
        while len(rising := rising[moved[rising, 1] < top]):
            probes = (moved[rising, None, None] + self.cell * _PROBES).reshape(-1, 3)
            is_wet = filled[self.tiles.indices(np.floor(probes / self.cell).astype(np.int64))]
            is_air = ~is_wet & (_clearance(self.colliders, self.clock, probes) > 0.5 * self.cell)
            is_wet, is_air = (each.reshape(len(rising), -1, 2) for each in (is_wet, is_air))
            rising = rising[is_wet.any((1, 2)) & ~is_air.all(2).any(1)]
            moved[rising, 1] += self.cell
        return moved

    @functools.cached_property
    def _outlets(self) -> Outlets:
        return Outlets(self.tiles, self.cell, self.grid, self.colliders, self.clock.time, self.clock.dt)

    @functools.cached_property
    def _has_any(self) -> np.ndarray:
        return tile_max_abs(self.grid, 0, self.tiles.slots * TILE_VALUES) > 0

    def _shift(self, cell: float) -> int:
        return round(math.log2(self.cell / cell))

    def _on(self, tiles: Tiles, cell: float, channels: int) -> Buffer:
        found, nested = Buffer.empty(channels * tiles.slots * TILE_VALUES), nest(tiles, self.tiles, self._shift(cell))
        _from_parents(tiles.view, nested, self.grid.constant, self.tiles.slots * TILE_VALUES, channels, found)
        return found


def bulk_of(world: World, clock: Clock, gas: Gas) -> Bulk | None:
    """Return the bulk of the liquids that a gas's `Flow` meets, if they have any."""
    names = [name for name in world if isinstance(world[name], Liquid)] if gas.liquids is None else gas.liquids
    liquids = {name: each for name in names if (each := world.liquid(name)).density >= _MIST and len(each.particles)}
    if not liquids:
        return None
    # Borrowing clears the scratch, so replayed liquids are looked at once a frame.
    state = [(name, world.steps, name in clock.moved, len(each.particles)) for name, each in liquids.items()]
    state = [each for each in state if each[0] not in world.borrowed]
    last: list[Any] = world.scratch((Bulk, gas.cell, *liquids), lambda: [None, None, None])
    if last[0] != state:
        last[:] = state, *_found(list(liquids.values()), gas, world.colliders(), clock, last[2])
    return last[1]


def surface_of(world: World, clock: Clock, gas: Gas, points: Buffer) -> Buffer:
    """Return points, with those under liquid brought to its surface, where their bubbles would burst."""
    bulk = bulk_of(world, clock, gas)
    return points if bulk is None else bulk.surfaced(points, 0.501 * gas.fine_cell)


def surfaced(world: World, clock: Clock, gas: Gas, points: np.ndarray) -> np.ndarray:
    """Return the same for NumPy."""
    return surface_of(world, clock, gas, Buffer(np.asarray(points, np.float32))).host


def with_shares(velocities: Buffer, shares: Buffer) -> Buffer:
    """Return four amounts for each particle: its velocity times its share, and then that share."""
    amounts = Buffer.empty(4 * len(shares))
    _weigh_velocities(velocities.constant, shares.constant, len(shares), amounts)
    return amounts


def _found(
    liquids: Sequence[Liquid], gas: Gas, colliders: Colliders, clock: Clock, hint: Tiles | None
) -> tuple[Bulk | None, Tiles]:
    """Return the bulk, if there is any, and the tiles round the particles, which are the next step's `hint`."""
    # In cells that are finer than the liquid's there would be gaps between its particles.
    cell = gas.cell * 2 ** max(math.ceil(math.log2(0.8 * max(each.cell for each in liquids) / gas.cell)), 0)
    positions = [each.particles.buffer("position") for each in liquids]
    tiles = bin_together(positions, cell, 2.6, hint)[0].tiles  # They hold the cells beside the filled ones too.
    sums = Buffer.zeros(4 * tiles.slots * TILE_VALUES)
    for liquid, position in zip(liquids, positions, strict=True):
        amounts = with_shares(liquid.particles.buffer("velocity"), masks.constant(1.0, len(position)))
        Splat(tiles, cell, position).add_to(sums, amounts, liquid.particle_volume / cell**3)
    if max_abs(sums, 3 * len(sums) // 4) <= _FULL:
        return None, tiles
    grid = filled_cells(tiles, cell, sums, _FULL, colliders, clock.time, clock.dt)
    return Bulk(tiles, cell, grid, colliders, clock), tiles


def _clearance(colliders: Colliders, clock: Clock, points: np.ndarray) -> np.ndarray:
    """Return the distance to the solids, or infinity where that is too far to be known."""
    distance = colliders.distance(Buffer(points.astype(np.float32)), clock.time, clock.dt)
    return np.where(distance < colliders.reach, distance, np.inf)


@kernel
def _weigh_velocities(velocities: Vecs, shares: Floats, count: int, amounts: Floats) -> None:
    in_runs_of(4096)
    for n in range(count):
        for axis in qd.static(range(3)):
            amounts[4 * n + axis] = shares[n] * velocities[n][axis]
        amounts[4 * n + 3] = shares[n]


@simd_kernel
def _from_parents(tiles: TilesView, nested: TileNesting, grid: Rows, size: int, channels: int, found: Rows) -> None:
    in_runs_of(512)
    for row in range(tiles.slots * 64):
        for channel in range(channels):
            store_row(
                found, channel * tiles.slots * 512 + row * 8, parents_row(grid, channel * size, tiles, nested, row)
            )


@simd_kernel
def _leave_open(cells: Rows, otherwise: Rows, has_otherwise: int, rows: int) -> None:
    in_runs_of(2048)
    for row in range(rows):
        is_open = 1 - load_row(cells, row * 8)
        if has_otherwise:
            is_open *= load_row(otherwise, row * 8)
        store_row(cells, row * 8, is_open)


@kernel
def _close_faces(
    tiles: TilesView, bulk: Floats, fractions: Vecs, speeds: Vecs, new_fractions: Vecs, new_speeds: Vecs
) -> None:
    in_runs_of(2048)
    for i in range(tiles.slots * 512):
        size, fraction, speed = tiles.slots * 512, fractions[i], speeds[i]
        for axis in qd.static(range(3)):
            lower = index_beside(tiles.neighbours, i, axis, -1)
            if bulk[i] + bulk[lower] > 0:
                flow = (bulk[(axis + 1) * size + i] + bulk[(axis + 1) * size + lower]) / (bulk[i] + bulk[lower])
                speed[axis] = fraction[axis] * flow + (1 - fraction[axis]) * speed[axis]
                fraction[axis] = 0.0
        new_fractions[i], new_speeds[i] = fraction, speed
