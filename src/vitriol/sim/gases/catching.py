"""Fire that runs over a liquid fuel."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    Rows,
    Vec,
    Vecs,
    func,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.errors import LARGEST, check_range
from vitriol.core.selection import Selection
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.numerics.automaton import run_front
from vitriol.numerics.gas.state import Front, GasChannel
from vitriol.numerics.masks import constant
from vitriol.numerics.simd.rows import load_row, store_row
from vitriol.numerics.splat import Splat
from vitriol.numerics.stencil import cell_of
from vitriol.sim.clock import Clock
from vitriol.sim.felt_heat import felt_kelvin
from vitriol.sim.gases.bulk import surface_of
from vitriol.sim.gases.coupling import columns_of, coupling_points, tiles_round
from vitriol.sim.liquids.liquid import ROOM_TEMPERATURE, Liquid
from vitriol.sim.particles.sources import format_point
from vitriol.sim.solids.scorch import Ignition, check_ignitions
from vitriol.sim.uses import Role, Use
from vitriol.sim.world import World

_CATCHES = 0.5  # The "warmth" of liquid in air that is 200 K above ambient.
_BELOW = 0.1  # The share of its depth that counts in the distance to liquid under an ignition.


@causal()
@dataclass(frozen=True)
class Catch:
    """Flame spread: liquid fuel catches fire, stays alight and lights the liquid that it touches. `Evaporate` follows.

    It catches where its "warmth" passes one half, as in hot gas or over burning wood, and where it, or a liquid that it
    touches, is over its `ignites_at`. It then stays warm and holds a flame front in the `gas`, and its attribute
    "burning" counts the seconds. Give `Burn` `ignition=0`, since a pool's vapour is cool.

    speed: how fast fire crosses the liquid, in m/s.
    ignitions: from its time on, each lights the liquid that is nearest to it.
    reach: how near that must be, in metres. A match falls, so liquid under it may be ten times as far.
    patience: warn if the ignitions have lit nothing after so many seconds.
    """

    liquid: str
    gas: str
    speed: Number = 1.5
    _: KW_ONLY
    ignitions: Sequence[Ignition] = ()
    reach: float = math.inf
    patience: float = 2.0

    def __post_init__(self) -> None:
        check_number("Catch's speed", self.speed, 0, LARGEST)
        check_ignitions("Catch", self.ignitions)
        check_range("Catch's reach", self.reach, 0)
        check_range("Catch's patience", self.patience, 0)

    def uses(self) -> list[Use]:
        reads = ["warmth", "burning", "drenched", "temperature"]
        return [Use(self.liquid, reads=reads, writes=["burning"]), Use(self.gas, Role.SOURCE)]

    def __call__(self, world: World, clock: Clock) -> None:
        liquid, gas = world.liquid(self.liquid), world.gas(self.gas)
        if not len(particles := liquid.particles):
            return
        burning, warmth, drenched, kelvin = columns_of(liquid, "burning", "warmth", "drenched", "temperature")
        ages, found, struck = Buffer.empty(len(particles)), Buffer.zeros(2, np.int32), self._struck(world, clock)
        given = burning, warmth, drenched, kelvin, struck.constant, len(particles)
        _light(*given, _CATCHES, liquid.ignites_at, ROOM_TEMPERATURE, clock.dt, ages, found)
        any_lit, any_unlit = found.read()
        if any_lit and any_unlit and (speed := number_at(self.speed, clock.middle)):
            _spread_ages(tiles_round(world, self.liquid), liquid, ages, drenched, speed, clock.dt)
        particles.put("burning", ages)
        if any_lit:
            clock.memory["lit"] = True
            points = surface_of(world, clock, gas, coupling_points(world, clock, self.liquid, self.gas))
            gas.cover(points := Selection.over(ages).gather(points))
            shares = Splat(gas.tiles, gas.fine_cell, points).add_to(Buffer.zeros(gas.size), constant(1.0, len(points)))
            _hold_front(gas.values, gas.size, shares.constant)

    def _struck(self, world: World, clock: Clock) -> Buffer:
        """Return 1 for each particle that an ignition lights in this step, or that touches a liquid that is hot."""
        liquid = world.liquid(self.liquid)
        position, struck = liquid.particles.buffer("position"), Buffer.zeros(len(liquid.particles))
        if others := [each for each in world.values() if isinstance(each, Liquid) and each is not liquid]:
            struck.host[:] = felt_kelvin(others, position.read()) > liquid.ignites_at
        for ignition in self.ignitions:
            if ignition.time <= clock.middle:
                place = np.subtract(ignition.position, liquid.particles.origin).tolist()
                least = Buffer(np.array([1e30], np.float32).view(np.int32))
                _strike(
                    position.constant, len(position), *place, _BELOW, liquid.cell, min(self.reach, 1e30), least, struck
                )
                waited = clock.time - clock.memory.setdefault("struck", clock.time)
                if waited > self.patience and "lit" not in clock.memory:
                    clock.warn(
                        f"The fuel has not come within {self.reach:.2g} m of the fire at "
                        f"{format_point(np.array(ignition.position))}, and is not lit. Move the fire into its way."
                    )
        return struck


def _spread_ages(tiles: Tiles, liquid: Liquid, ages: Buffer, drenched: Any, speed: float, dt: float) -> None:
    """Find how long each particle has burnt at a step's end, once fire has run through the cells that hold any."""
    size, crossing, cells = tiles.slots * TILE_VALUES, liquid.cell / speed, Buffer.empty(len(ages), np.int32)
    oldest, waiting, arrivals = Buffer.zeros(size, np.int32), Buffer.zeros(size), Buffer.empty(size)
    given = liquid.particles.buffer("position").constant, liquid.cell, ages.constant, drenched, len(ages)
    _find_arrivals(tiles.view, *given, dt, cells, oldest, waiting, arrivals)
    chosen = Selection.over(waiting).order
    run_front(tiles, arrivals, chosen, constant(crossing, len(chosen)), crossing, np.ones(tiles.slots, bool), -dt, 0.0)
    _age(cells.constant, arrivals.constant, drenched, len(ages), dt, ages)


@func
def _gap(point: Vec, place: Vec, below: float) -> float:
    offset = point - place
    offset[1] *= qd.select(offset[1] < 0, below, 1.0)
    return offset.norm()


@kernel
def _strike(
    position: Vecs, count: int, x: float, y: float, z: float, below: float, cell: float, reach: float, least: Ints,
    struck: Floats,
) -> None:  # fmt: skip
    in_runs_of(16)
    for run in range((count + 255) // 256):
        gap = 1e30
        for n in range(run * 256, qd.min(run * 256 + 256, count)):
            gap = qd.min(gap, _gap(position[n], qd.Vector([x, y, z]), below))
        qd.atomic_min(least[0], qd.bit_cast(gap, qd.i32))  # Lengths sort as their bits do.
    in_runs_of(4096)
    for n in range(count):
        if _gap(position[n], qd.Vector([x, y, z]), below) <= qd.min(qd.bit_cast(least[0], qd.f32) + cell, reach):
            struck[n] = 1.0


@kernel
def _light(
    burning: Floats, warmth: Floats, drenched: Floats, kelvin: Floats, struck: Floats, count: int, catches: float,
    ignites_at: float, room: float, dt: float, ages: Floats, found: Ints,
) -> None:  # fmt: skip
    """`found` says whether any particle is alight, and whether any is not."""
    in_runs_of(4096)
    for n in range(count):
        is_hot = qd.select(kelvin[n] == 0, room, kelvin[n]) > ignites_at
        alight = drenched[n] == 0 and (burning[n] > 0 or warmth[n] > catches or struck[n] > 0 or is_hot)
        ages[n] = qd.select(alight, burning[n] + dt, 0.0)
        if found[qd.select(alight, 0, 1)] == 0:
            found[qd.select(alight, 0, 1)] = 1


@kernel
def _find_arrivals(
    tiles: TilesView, position: Vecs, cell: float, ages: Floats, drenched: Floats, count: int, dt: float, cells: Ints,
    oldest: Ints, waiting: Floats, arrivals: Floats,
) -> None:  # fmt: skip
    """Find when fire reached each cell, in seconds from the step's end, and flag those that it may yet enter."""
    in_runs_of(2048)
    for n in range(count):
        cells[n] = cell_of(tiles, position[n] / cell - 0.5)
        if qd.bit_cast(ages[n], qd.i32) > oldest[cells[n]]:
            qd.atomic_max(oldest[cells[n]], qd.bit_cast(ages[n], qd.i32))
        if drenched[n] == 0:
            waiting[cells[n]] = 1.0
    in_runs_of(8192)
    for index in range(tiles.slots * 512):
        arrivals[index] = qd.select(oldest[index] > 0, -qd.bit_cast(oldest[index], qd.f32), 1e30)
        waiting[index] = qd.select(arrivals[index] > -dt, waiting[index], 0.0)


@kernel
def _age(cells: Ints, arrivals: Floats, drenched: Floats, count: int, dt: float, ages: Floats) -> None:
    in_runs_of(4096)
    for n in range(count):
        if ages[n] == 0 and drenched[n] == 0 and arrivals[cells[n]] <= 0:
            ages[n] = qd.math.clamp(-arrivals[cells[n]], 1e-6 * dt, dt)


@simd_kernel
def _hold_front(gas: Rows, size: int, shares: Rows) -> None:
    in_runs_of(1024)
    for row in range(size >> 3):
        front = load_row(gas, GasChannel.FRONT * size + row * 8)
        held = qd.select(load_row(shares, row * 8) > 0, qd.max(front, Front.EDGE + 1.0), front)
        store_row(gas, GasChannel.FRONT * size + row * 8, held)
