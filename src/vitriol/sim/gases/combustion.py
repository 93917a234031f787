"""Burning that is limited by oxygen, behind a flame front (after Safvati and Ghoniem 2021)."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer, Floats, Ints, Rows, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.errors import LARGEST, VitriolError
from vitriol.core.tiles import TILE_VALUES, TilesView, index_beside
from vitriol.core.tracks import Number, check_number, keyed_values, number_at
from vitriol.numerics.faces import add_at_centres
from vitriol.numerics.gas.flame_front import spread_front
from vitriol.numerics.gas.state import Front, GasChannel, mass_of
from vitriol.numerics.nesting import TileNesting, parent_of
from vitriol.numerics.peaks import tile_max_abs
from vitriol.numerics.simd.lane_maths import reduce_max, vexp
from vitriol.numerics.simd.rows import broadcast, load_row, store_row
from vitriol.sim.clock import Clock
from vitriol.sim.gases.forces import GasForce
from vitriol.sim.gases.gas import Gas
from vitriol.sim.gases.thermal import mean_decay
from vitriol.sim.world import World

_SOOT_EXTINCTION = 8700.0  # In m²/kg, the customary figure for flaming smoke.
_FASTEST_CELLS = 1e6  # In a second. The front takes two passes over the gas for each.


@causal()
@dataclass(frozen=True)
class Burn(GasForce):
    """Combustion: burn a gas's fuel where it has met air, inside a flame front that starts by autoignition.

    rate: how fast mixed fuel burns, in 1/s. Lower gives taller, softer flames.
    speed: the front's speed through the gas, in m/s.
    ignition: the front enters only fuel that is warmer than this, in kelvin. Under ambient, any fuel will do.
    depth: the burn grows from nothing at the front to its full rate this many metres behind; by default a fine cell.
    push: the speed that the front gives the gas as it passes, as a multiple of `speed`. Such a blast takes short steps.
    afterglow: how long burnt gas counts as flame, in seconds.
    heat, soot: multiply what the fuel gives.
    """

    gas: str
    rate: Number = 40.0
    _: KW_ONLY
    speed: Number = 3.0
    ignition: Number = 310.0
    depth: Number | None = None
    push: Number = 0.0
    afterglow: Number = 0.06
    heat: Number = 1.0
    soot: Number = 1.0

    def __post_init__(self) -> None:
        limits = {"rate": 1e6, "speed": LARGEST, "ignition": 1e4, "push": 100, "heat": 1.5, "soot": LARGEST}
        for name, most in limits.items():
            check_number(f"Burn's {name}", getattr(self, name), 0, most)
        check_number("Burn's depth", 1.0 if self.depth is None else self.depth, 1e-9, 1e6)
        check_number("Burn's afterglow", self.afterglow, 1e-6, 1e6)

    def prepare(self, world: World, clock: Clock) -> None:
        if (speed := max(keyed_values(self.speed))) > (most := _FASTEST_CELLS * world.gas(self.gas).fine_cell):
            raise VitriolError(f"Burn's speed is {speed:g} m/s; make it under {most:g}, a million cells a second.")

    def __call__(self, world: World, clock: Clock) -> None:
        gas, now = world.gas(self.gas), clock.middle
        fuel, cell, speed = gas.fuel, gas.fine_cell, number_at(self.speed, now)
        depth = 1.0 if self.depth is None else number_at(self.depth, now) / cell
        limits = gas.warmth(number_at(self.ignition, now)), gas.warmth(fuel.autoignition)
        front = spread_front(gas.tiles, gas.values, gas.expansion, speed * clock.dt / cell, depth + 3, *limits)
        if push := number_at(self.push, now):
            self._push(gas, front, push * speed * speed * clock.dt / cell)

        heat = number_at(self.heat, now) * (fuel.flame - 298) / gas.ambient
        gas.hottest = max(gas.hottest, heat)
        smoke = number_at(self.soot, now) * fuel.soot * _SOOT_EXTINCTION * gas.cell_mass / cell**3
        decay, burnt = clock.dt / number_at(self.afterglow, now), Buffer.empty(gas.tiles.slots)
        # What burns early in a step has faded by its end. Without that, a frame with longer steps would flash.
        fading, fresh = math.exp(-decay), mean_decay(decay)
        rate_dt, state = number_at(self.rate, now) * clock.dt, (gas.values, gas.size, gas.expansion, front.constant)
        _burn(*state, rate_dt, depth, fuel.air, heat, smoke, fading, fresh, burnt)
        gas.ledger["burnt"] += float(burnt.read().sum(dtype=np.float64)) * gas.cell_mass
        unlit = not gas.ledger["burnt"] and tile_max_abs(gas.values, GasChannel.FUEL * gas.size, gas.size).any()
        if unlit and clock.time > clock.memory.setdefault("fuelled", clock.time) + 1:
            clock.warn(
                f"The fuel in '{self.gas}' is not lit. Heat some of it past {fuel.autoignition:g} K with Inject."
            )

    def pace(self, world: World, clock: Clock) -> float:
        """Let a blast, which burns faster than it moves, use about a quarter of its mixed fuel in a step."""
        push, rate, speed = (number_at(each, clock.time) for each in (self.push, self.rate, self.speed))
        # Fuel that burns at once waits for its front.
        return min(7 * rate, 2 * speed / world.gas(self.gas).cell) if push else 0.0

    def _push(self, gas: Gas, front: Buffer, amount: float) -> None:
        change = Buffer.zeros(3 * gas.air.slots * TILE_VALUES)
        slots = np.flatnonzero(tile_max_abs(front)).astype(np.int32)
        _push_at_front(
            gas.tiles.view, front.constant, gas.nested(), slots, len(slots), amount, len(change) // 3, change
        )
        add_at_centres(gas.air, gas.velocity, change)


@simd_kernel
def _burn(
    gas: Rows, size: int, expansion: float, front: Rows, rate_dt: float, depth: float, needed: float, hottest: float,
    soot: float, fading: float, fresh: float, burnt: Floats,
) -> None:  # fmt: skip
    in_runs_of(4)
    for slot in range(size >> 9):
        total = broadcast(0.0)
        for row in range(slot * 64, slot * 64 + 64):
            first = row * 8
            flame, inside = fading * load_row(gas, GasChannel.FLAME * size + first), load_row(front, first)
            flame = qd.select(flame < 2e-4, 0.0, flame)
            if reduce_max(inside) > Front.EDGE:
                smoke, heat, fuel, waste, swell = [load_row(gas, n * size + first) for n in qd.static(range(5))]
                mass, behind = mass_of(heat, swell, expansion), qd.max(inside - 1.0 * Front.EDGE, 0.0)
                mixed = qd.min(fuel, qd.max(mass - fuel - waste, 0.0) / needed)
                left = fuel - mixed * (1 - vexp(-rate_dt * qd.min(behind / depth, 1.0)))
                used = fuel - left
                made = used * (1 + needed)
                flame = qd.select(behind > 0, qd.min(flame + fresh * made / mass, 1.0), flame)
                # Nothing gets hotter than a perfect flame, since its products would come apart again.
                given = qd.min(qd.max(mass * hottest - heat, 0.0), made * hottest)
                after = smoke + used * soot, heat + given, left, waste + made, swell + expansion * given
                for n in qd.static(range(5)):
                    store_row(gas, n * size + first, after[n])
                total += used
            store_row(gas, GasChannel.FLAME * size + first, flame)
            store_row(gas, GasChannel.FRONT * size + first, qd.select(inside > 1e-6, inside, 0.0))
        burnt[slot] = total.sum()


@kernel
def _push_at_front(
    tiles: TilesView, front: Floats, nested: TileNesting, slots: Ints, count: int, amount: float, size: int,
    change: Floats,
) -> None:  # fmt: skip
    in_runs_of(4)
    for n in range(count):
        for i in range(slots[n] * 512, slots[n] * 512 + 512):
            own = front[i]
            if qd.abs(own - Front.EDGE) < 1:
                onward = qd.Vector.zero(qd.f32, 3)
                for axis, side in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                    other = front[index_beside(tiles.neighbours, i, axis, side)]
                    if other > 1e-6:  # The edge of the fuel is no front.
                        onward[axis] += side * (own - other)
                share = (1 - qd.abs(own - Front.EDGE)) / (1 << (3 * nested.shift))
                parent = parent_of(tiles, nested, i)
                onward *= amount * share / (onward.norm() + 1e-3)
                for axis in qd.static(range(3)):
                    change[axis * size + parent] = change[axis * size + parent] + onward[axis]
