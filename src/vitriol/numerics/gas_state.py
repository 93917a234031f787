"""What a gas's cells hold, and its equation of state.

Amounts are for a cell's volume, relative to ambient air, so that they mix by plain averaging and conserve what they
should. Heat and new vapour first add `SWELL`, the extra volume that the contents want; the solver then lets that out.
With an expansion of 1 this is an ideal gas at constant pressure.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, Static, func, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView
from vitriol.numerics.nesting import Nest, parent_of


class Channel(IntEnum):
    SMOKE = 0  # Extinction, in 1/m.
    HEAT = 1  # Mass times the rise in temperature, over the ambient temperature.
    FUEL = 2  # The mass of vapour.
    WASTE = 3  # The mass of burnt fuel and of the air that it took.
    SWELL = 4
    FLAME = 5  # The share that has just burnt.
    FRONT = 6  # `Front.EDGE` plus the depth inside the flame front, in cells; 0 far outside.
    LIQUID = 7  # The share that liquid fuel fills. It is laid down afresh each step, and never carried.
    COUNT = 8


class Front(IntEnum):
    EDGE = 2


@dataclass(frozen=True)
class Contents:
    """A gas's fine grid as a kernel argument."""

    values: Floats
    size: int  # Of one channel.
    expansion: float


@dataclass(frozen=True)
class Survey:
    """For each slot: a bit for each channel that is not all zero, and its fuel. `blocks` hold something that shows."""

    channels: np.ndarray
    fuel: np.ndarray
    blocks: np.ndarray


def faintest(cell: float) -> np.ndarray:
    """Return the least of each channel that is worth a tile."""
    # Two tiles of such smoke stop half a percent of light. The others are about two kelvin, or what could give that.
    return np.array([3e-4 / cell, 7e-3, 1e-4, 1e-2, 1e-3, 4e-3, 1e9, 1e-6], np.float32)


def survey(tiles: Tiles, gas: Contents, cell: float) -> Survey:
    channels, octants = np.zeros(tiles.slots, np.int32), np.zeros(tiles.slots, np.int32)
    fuel = np.zeros(tiles.slots, np.float32)
    _survey(gas, tiles.slots, faintest(cell), channels, octants, fuel)
    tile, octant = np.nonzero(octants[2:, None] >> np.arange(8) & 1)
    return Survey(channels, fuel.astype(np.float64), tiles.coords[tile] * 2 + (octant[:, None] >> [2, 1, 0] & 1))


def coarse_state(tiles: Tiles, gas: Contents, nested: Nest, coarse: Tiles) -> tuple[Buffer, Buffer]:
    """Return each coarse cell's heat once it has swollen, and the logarithm of how much it swells in this step."""
    heat, growth = Buffer.zeros(coarse.slots * TILE_VALUES), Buffer.zeros(coarse.slots * TILE_VALUES)
    _restrict(tiles.view, gas, nested, heat, growth)
    return heat, growth


@func
def held(gas: Contents, channel: Static, i: int) -> float:
    return gas.values[channel * gas.size + i]


@func
def put(gas: Contents, channel: Static, i: int, value: float) -> None:
    gas.values[channel * gas.size + i] = value


@func
def add(gas: Contents, channel: Static, i: int, amount: float) -> None:
    put(gas, channel, i, held(gas, channel, i) + amount)


@func
def mass(gas: Contents, i: int) -> float:
    # The floor is air at over 3,600 K, which only rounding reaches.
    return qd.max(1 + held(gas, Channel.SWELL, i) - gas.expansion * held(gas, Channel.HEAT, i), 0.08)


@func
def warmth(gas: Contents, i: int) -> float:
    """Return the rise in temperature, over the ambient temperature."""
    return held(gas, Channel.HEAT, i) / mass(gas, i)


@func
def air(gas: Contents, i: int) -> float:
    """Return the mass that is neither fuel nor waste, and so still has its oxygen."""
    return qd.max(mass(gas, i) - held(gas, Channel.FUEL, i) - held(gas, Channel.WASTE, i), 0.0)


@func
def add_heat(gas: Contents, i: int, heat: float) -> None:
    add(gas, Channel.HEAT, i, heat)
    add(gas, Channel.SWELL, i, gas.expansion * heat)


@func
def add_vapour(gas: Contents, i: int, amount: float, its_warmth: float) -> None:
    add(gas, Channel.FUEL, i, amount)
    add(gas, Channel.SWELL, i, amount)
    add_heat(gas, i, amount * its_warmth)


@func
def growth_now(gas: Contents, i: int) -> float:
    """Return the logarithm of the swelling to let out in one step. Of a great one, part waits, as pressure would."""
    wanted = qd.log(qd.max(1 + held(gas, Channel.SWELL, i), 0.1))
    return 0.5 * (wanted + qd.math.clamp(wanted, -0.4, 0.4))


@kernel
def _survey(gas: Contents, slots: int, faint: Floats, channels: Ints, octants: Ints, fuel: Floats) -> None:
    in_runs_of(8)
    for slot in range(2, slots):
        present, showing, total = 0, 0, 0.0
        for channel in range(Channel.COUNT):
            first, peak = channel * gas.size + slot * 512, 0
            for n in range(512):
                peak |= qd.bit_cast(gas.values[first + n], qd.i32)
            if peak & 0x7FFFFFFF:
                present |= 1 << channel
                if showing != 255:
                    for n in range(512):
                        octant = (n >> 6 & 4) | (n >> 4 & 2) | (n >> 2 & 1)
                        showing |= qd.select(qd.abs(gas.values[first + n]) > faint[channel], 1 << octant, 0)
                if channel == Channel.FUEL:
                    for n in range(512):
                        total += gas.values[first + n]
        channels[slot], octants[slot], fuel[slot] = present, showing, total


@kernel
def _restrict(tiles: TilesView, gas: Contents, nested: Nest, heat: Floats, growth: Floats) -> None:
    in_runs_of(4)
    for slot in range(2, tiles.slots):  # No two tiles share a coarse cell.
        share = 1.0 / (1 << (3 * nested.shift))
        if nested.parents[slot] > 0:
            for i in range(slot * 512, slot * 512 + 512):
                own, swell = held(gas, Channel.HEAT, i), held(gas, Channel.SWELL, i)
                if own != 0 or swell != 0:
                    parent = parent_of(tiles, nested, i)
                    heat[parent] = heat[parent] + share * own / (1 + swell)
                    if swell != 0:
                        growth[parent] = growth[parent] + share * growth_now(gas, i)
