"""Burning that is limited by oxygen, behind a flame front (after Safvati and Ghoniem 2021)."""

import math
from dataclasses import dataclass

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, TilesView, index_beside
from vitriol.core.tracks import Number, check_number, number_at
from vitriol.numerics.advection import add_at_centres
from vitriol.numerics.flame_front import spread_front
from vitriol.numerics.gas_state import Channel, Contents, Front, add, add_heat, air, held, mass, put
from vitriol.numerics.nesting import Nest, parent_of
from vitriol.sim.clock import Clock
from vitriol.sim.gas import Gas
from vitriol.sim.world import World

_SOOT_EXTINCTION = 8700.0  # In m²/kg, the customary figure for flaming smoke.


@dataclass(frozen=True)
class Burn:
    """Burn a gas's fuel where it has met air, inside a front that starts wherever fuel passes its autoignition.

    rate: how fast mixed fuel burns, in 1/s. Lower gives taller, softer flames.
    spread: the front's speed through the gas, in m/s.
    ignition: the front enters only fuel that is warmer than this, in kelvin. Under ambient, any fuel will do.
    depth: the burn grows from nothing at the front to its full rate this many metres behind; by default a fine cell.
    push: the speed that the front gives the gas as it passes, as a multiple of `spread`.
    afterglow: how long burnt gas counts as flame, in seconds.
    heat, soot: multiply what the fuel gives.
    """

    gas: str
    rate: Number = 40.0
    spread: Number = 3.0
    ignition: Number = 310.0
    depth: Number | None = None
    push: Number = 0.0
    afterglow: Number = 0.06
    heat: Number = 1.0
    soot: Number = 1.0

    def __post_init__(self) -> None:
        for name, most in (
            ("rate", 1e6),
            ("spread", 1e3),
            ("ignition", 1e4),
            ("push", 100),
            ("heat", 1.5),
            ("soot", 1e3),
        ):
            check_number(f"Burn's {name}", getattr(self, name), 0, most)
        check_number("Burn's depth", 1.0 if self.depth is None else self.depth, 1e-9, 1e6)
        check_number("Burn's afterglow", self.afterglow, 1e-6, 1e6)

    def __call__(self, world: World, clock: Clock) -> None:
        gas, now = world.gas(self.gas), clock.middle
        fuel, cell, spread = gas.fuel, gas.fine_cell, number_at(self.spread, now)
        fuelled = np.flatnonzero(gas.channel(Channel.FUEL).reshape(-1, TILE_VALUES).max(1) > 0).astype(np.int32)
        depth = 1.0 if self.depth is None else number_at(self.depth, now) / cell
        limits = gas.warmth(number_at(self.ignition, now)), gas.warmth(fuel.autoignition)
        spread_front(gas.tiles, gas.contents, fuelled, spread * clock.dt / cell, depth + 3, *limits)
        if push := number_at(self.push, now):
            self._push(gas, fuelled, push * spread * spread * clock.dt / cell)

        heat = number_at(self.heat, now) * (fuel.flame - 298) / gas.ambient
        gas.hottest = max(gas.hottest, heat)
        smoke = number_at(self.soot, now) * fuel.soot * _SOOT_EXTINCTION * gas.cell_mass / cell**3
        fading, burnt = math.exp(-clock.dt / number_at(self.afterglow, now)), np.zeros(len(fuelled), np.float32)
        dose = number_at(self.rate, now) * clock.dt
        _burn(gas.contents, fuelled, len(fuelled), dose, depth, fuel.air, heat, smoke, fading, burnt)
        gas.ledger["burnt"] += float(burnt.sum(dtype=np.float64)) * gas.cell_mass
        if len(fuelled) and not gas.ledger["burnt"] and clock.time > clock.memory.setdefault("fuelled", clock.time) + 1:
            clock.warn(
                f"The fuel in '{self.gas}' is not lit. Heat some of it past {fuel.autoignition:g} K with Inject."
            )

    def _push(self, gas: Gas, fuelled: np.ndarray, amount: float) -> None:
        change = Buffer.zeros(3 * gas.air.slots * TILE_VALUES)
        _push_at_front(
            gas.tiles.view, gas.contents, gas.nested(), fuelled, len(fuelled), amount, len(change) // 3, change
        )
        add_at_centres(gas.air, gas.velocity, change)


@kernel
def _burn(
    gas: Contents, slots: Ints, count: int, dose: float, depth: float, needed: float, heat: float, smoke: float,
    fading: float, burnt: Floats,
) -> None:  # fmt: skip
    in_runs_of(8192)
    for i in range(gas.size):
        flame = fading * held(gas, Channel.FLAME, i)
        put(gas, Channel.FLAME, i, qd.select(flame < 2e-4, 0.0, flame))
    in_runs_of(4)
    for n in range(count):
        total = 0.0
        for i in range(slots[n] * 512, slots[n] * 512 + 512):
            behind = held(gas, Channel.FRONT, i) - Front.EDGE
            if behind > 0:
                fuel = held(gas, Channel.FUEL, i)
                left = fuel - qd.min(fuel, air(gas, i) / needed) * (1 - qd.exp(-dose * qd.min(behind / depth, 1.0)))
                put(gas, Channel.FUEL, i, left)
                used = fuel - left
                waste = used * (1 + needed)
                add(gas, Channel.WASTE, i, waste)
                add(gas, Channel.SMOKE, i, used * smoke)
                put(gas, Channel.FLAME, i, qd.min(held(gas, Channel.FLAME, i) + waste / mass(gas, i), 1.0))
                # Nothing gets hotter than a perfect flame, since its products would come apart again.
                add_heat(gas, i, qd.math.clamp(mass(gas, i) * heat - held(gas, Channel.HEAT, i), 0.0, waste * heat))
                total += used
        burnt[n] = total


@kernel
def _push_at_front(
    tiles: TilesView, gas: Contents, nested: Nest, slots: Ints, count: int, amount: float, size: int, change: Floats
) -> None:
    in_runs_of(4)
    for n in range(count):
        for i in range(slots[n] * 512, slots[n] * 512 + 512):
            own = held(gas, Channel.FRONT, i)
            if qd.abs(own - Front.EDGE) < 1:
                onward = qd.Vector.zero(qd.f32, 3)
                for axis, side in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                    other = held(gas, Channel.FRONT, index_beside(tiles.neighbours, i, axis, side))
                    if other > 0:  # The edge of the fuel is no front.
                        onward[axis] += side * (own - other)
                share = (1 - qd.abs(own - Front.EDGE)) / (1 << (3 * nested.shift))
                parent = parent_of(tiles, nested, i)
                onward *= amount * share / (onward.norm() + 1e-3)
                for axis in qd.static(range(3)):
                    change[axis * size + parent] = change[axis * size + parent] + onward[axis]
