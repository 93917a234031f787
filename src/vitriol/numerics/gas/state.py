"""What a gas's cells hold, and its equation of state.

Amounts are for a cell's volume, relative to ambient air, so that they mix by plain averaging and conserve what they
should. Heat and new vapour first add `SWELL`, the extra volume that the contents want; the solver then lets that out.
With an expansion of 1 this is an ideal gas at constant pressure.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Rows, Static, func, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView
from vitriol.numerics.nesting import TileNesting, nest, parent_of
from vitriol.numerics.simd.lane_maths import reduce_max, reduce_sum, vabs, vlog, vmax
from vitriol.numerics.simd.rows import broadcast, evens, load_row, odds, prefetch
from vitriol.numerics.simd.vectors import store_run


class GasChannel(IntEnum):
    SMOKE = 0  # Extinction, in 1/m.
    HEAT = 1  # Mass times the rise in temperature, over the ambient temperature.
    FUEL = 2  # The mass of vapour.
    WASTE = 3  # The mass of burnt fuel and of the air that it took.
    SWELL = 4
    FLAME = 5  # The share that has just burnt.
    FRONT = 6  # `Front.EDGE` plus the depth inside the flame front, in cells; 0 far outside.
    LIQUID = 7  # The share that liquid fuel fills. It is laid down afresh each step, and never advected.
    COUNT = 8


class Front(IntEnum):
    EDGE = 2


@dataclass(frozen=True)
class TileSummary:
    """For each slot: a bit for each channel, and each eighth, that is not all zero, and its fuel.

    `showing` has a bit for each eighth that holds visible gas.
    """

    channels: np.ndarray
    octants: np.ndarray
    showing: np.ndarray
    fuel: np.ndarray


def activity_thresholds(cell: float) -> np.ndarray:
    """Return the least of each channel that is worth a tile."""
    # Two tiles of such smoke stop half a percent of light. The others are about two kelvin, or what could give that.
    return np.array([3e-4 / cell, 7e-3, 1e-4, 1e-2, 1e-3, 4e-3, 1e9, 1e-6], np.float32)


def summarise_tiles(tiles: Tiles, values: Buffer, cell: float) -> TileSummary:
    found = Buffer.empty(4 * tiles.slots)
    _summarise(values.constant, tiles.slots, Buffer(activity_thresholds(cell)).constant, found)
    channels, octants, showing = found.read().reshape(-1, 4).T[:3].astype(np.int32)
    return TileSummary(channels, octants, showing, found.read()[3::4].astype(np.float64))


def coarse_state(tiles: Tiles, values: Buffer, shift: int, coarse: Tiles, growing: bool) -> tuple[Buffer, Buffer]:
    """Return each coarse cell's heat once it has swollen.

    If `growing`, the second is the logarithm of how much it swells in this step.
    """
    heat, growth = Buffer.zeros(coarse.slots * TILE_VALUES), Buffer.zeros(coarse.slots * TILE_VALUES if growing else 8)
    _restrict(tiles.view, nest(tiles, coarse, shift), values.constant, shift, int(growing), heat, growth)
    return heat, growth


@func
def mass_of(heat: Static, swell: Static, expansion: float) -> Any:
    """Return a row's mass. The floor is air at over 3,600 K, which only rounding reaches."""
    return qd.max(1 + swell - expansion * heat, 0.08)


@func
def excess_of(heat: float, expansion: float, ambient: float) -> float:
    """Return the kelvin by which gas that is not swelling is above the `ambient` temperature."""
    return ambient * heat / mass_of(heat, 0.0, expansion)


@func
def step_growth(swell: Static) -> Any:
    """Return by what factor a row swells in one step. Of a great swelling, part waits, as pressure would."""
    wanted = qd.max(1 + swell, 0.1)
    return qd.sqrt(wanted * qd.min(qd.max(wanted, 0.67032005), 1.4918247))  # That is e to the -0.4 and to the 0.4.


@simd_kernel
def _summarise(values: Rows, slots: int, faint: Floats, found: Floats) -> None:
    in_runs_of(16)
    for slot in range(slots):
        present, fuel = 0, 0.0
        held, showing = qd.Vector.zero(qd.i32, 8), qd.Vector.zero(qd.i32, 8)
        for channel in range(GasChannel.COUNT):
            total, most = broadcast(0.0), broadcast(0.0)
            for half in range(2):
                peaks = [broadcast(0.0), broadcast(0.0)]
                for x in range(4 * half, 4 * half + 4):
                    first = (channel * slots + slot) * 512 + x * 64
                    for n in qd.static(range(4)):
                        prefetch(values, first + 512 + 16 * n)
                    for part in qd.static(range(2)):
                        a, b, c, d = [load_row(values, first + part * 32 + y * 8) for y in qd.static(range(4))]
                        peaks[part] = vmax(peaks[part], vmax(vmax(vabs(a), vabs(b)), vmax(vabs(c), vabs(d))))
                        total += (a + b) + (c + d)
                for part in qd.static(range(2)):
                    octants = qd.Vector([1, 1, 1, 1, 2, 2, 2, 2]) << 4 * half + 2 * part
                    held |= qd.select(peaks[part] > 0, octants, 0)
                    showing |= qd.select(peaks[part] > faint[channel], octants, 0)
                    most = vmax(most, peaks[part])
            present |= qd.select(reduce_max(most) > 0, 1 << channel, 0)
            fuel = qd.select(channel == GasChannel.FUEL, reduce_sum(total), fuel)
        found[4 * slot], found[4 * slot + 3] = float(present), fuel
        for n, bits in qd.static(((1, held), (2, showing))):
            found[4 * slot + n] = float(bits[0] | bits[1] | bits[2] | bits[3] | bits[4] | bits[5] | bits[6] | bits[7])


@simd_kernel
def _restrict(
    tiles: TilesView, nested: TileNesting, values: Rows, shift: Static, growing: int, heat: Floats, growth: Floats
) -> None:
    in_runs_of(16)
    for slot in range(2, tiles.slots):
        size, detail, side = tiles.slots * 512, qd.static(1 << shift), qd.static(8 >> shift)
        corner = parent_of(tiles, nested, slot * 512)
        for place in range(qd.select(corner < 1024, 0, side * side)):
            x, y, warm, grown = place >> 3 - shift, place & side - 1, broadcast(0.0), broadcast(0.0)
            for n in range(detail * detail):
                first = slot * 512 + (x * detail + (n >> shift)) * 64 + (y * detail + (n & detail - 1)) * 8
                for channel in qd.static((GasChannel.HEAT, GasChannel.SWELL)):
                    prefetch(values, channel * size + first + 1024)
                swell = load_row(values, GasChannel.SWELL * size + first)
                warm += load_row(values, GasChannel.HEAT * size + first) / (1 + swell)
                if growing != 0 and reduce_max(vabs(swell)) > 0:
                    grown += vlog(step_growth(swell))
            for _ in qd.static(range(shift)):
                warm, grown = evens(warm, warm) + odds(warm, warm), evens(grown, grown) + odds(grown, grown)
            means = [qd.Vector([each[k] for k in qd.static(range(8 >> shift))]) for each in qd.static((warm, grown))]
            store_run(heat, corner + x * 64 + y * 8, qd.static(0.125**shift) * means[0])
            if growing:
                store_run(growth, corner + x * 64 + y * 8, qd.static(0.125**shift) * means[1])
