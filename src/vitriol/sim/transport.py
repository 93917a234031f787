"""Moving what a gas holds, so that none of it is made or lost on the way."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE, TILE_VALUES, Slot, Tiles, TilesView, sample_at
from vitriol.numerics.advection import Moves, advect
from vitriol.numerics.gas_state import Channel, Contents, Survey, faintest, growth_now, held
from vitriol.numerics.nesting import Nest, parent_of
from vitriol.numerics.refinement import stop_at_solids
from vitriol.numerics.rows import load_row, store_row
from vitriol.sim.gas import Gas

_NEAR_SOLID = 1 << int(Channel.COUNT)
_MOST_RESTORED = 0.25  # More is lost only where a solid swallows the gas, and that must not come back elsewhere.


class Bounds(IntEnum):
    FADE_CELLS = 6  # How far beyond its limit a gas is gone.
    CONSERVED = 5  # The channels, from the first, that are amounts.


@dataclass(frozen=True)
class Cargo:
    """Before a move: a bit for each channel that each slot has, and the total of each amount that must arrive."""

    channels: np.ndarray
    totals: np.ndarray


def thin_out(gas: Gas, tiles: Tiles, found: Survey, unmet: Buffer, travel: float) -> Cargo:
    """Move a gas to other tiles, fade it beyond its limit, and dilute what is about to swell.

    `travel` is the farthest move of the step, in coarse cells.
    """
    gas.check_room(len(tiles), len(gas.air))
    sources = np.concatenate([np.zeros(2, np.int32), gas.tiles.find(tiles.coords)])
    box = np.array([[-1e9] * 3, [1e9] * 3]) if gas.limit is None else (gas.limit - gas.origin) / gas.fine_cell
    old, channels = gas.contents, found.channels[sources]
    gas.tiles, gas.values = tiles, Buffer.zeros(Channel.COUNT * tiles.slots * TILE_VALUES)
    kept, corners = np.zeros(Bounds.CONSERVED * tiles.slots, np.float32), box.astype(np.float32).ravel()
    _thin_out(
        tiles.view,
        old,
        sources,
        channels,
        gas.nested(),
        unmet.constant,
        corners,
        travel,
        gas.most_warmth,
        gas.values,
        kept,
    )
    totals = kept.reshape(tiles.slots, -1).sum(0, dtype=np.float64)
    gas.ledger["outflow"] += max(float(found.fuel.sum() - totals[Channel.FUEL]), 0.0) * gas.cell_mass
    return Cargo(channels, totals)


def carry(gas: Gas, cargo: Cargo, moves: Moves, reach: int, room: Buffer, closed: np.ndarray, sealed: bool) -> None:
    """Advect a gas by moves of up to `reach` cells, through the cells that have room.

    In a `sealed` space, heat and swelling pile up until their errors dwarf the air that is their difference. There the
    lack of air is carried in place of the swelling.
    """
    if sealed:
        _swap_swell_and_lack(gas.values.host.reshape(int(Channel.COUNT), -1), gas.expansion)
        _swap_swell_and_lack(cargo.totals, gas.expansion)
        cargo.channels[Slot.FIRST :] |= 1 << Channel.SWELL
    tiles, lying = gas.tiles, cargo.channels & (1 << Channel.LIQUID)
    channels = cargo.channels ^ lying | np.where(closed, _NEAR_SOLID, 0).astype(np.int32)
    for _ in range(math.ceil(reach / TILE)):
        channels = np.bitwise_or.reduce(channels[tiles.neighbours], 1)
    stop_at_solids(tiles, moves, room, np.flatnonzero(channels & _NEAR_SOLID))
    liquid, traces = gas.channel(Channel.LIQUID), faintest(gas.fine_cell) / 20
    traces[Channel.FRONT] = 1e-3
    gas.values = advect(tiles, gas.values, channels, traces[: Channel.LIQUID], moves, room, _NEAR_SOLID)
    if lying.any():
        gas.values.host.reshape(int(Channel.COUNT), -1)[Channel.LIQUID] = liquid
    _restore_totals(gas, cargo.totals, channels)
    if sealed:
        values = gas.values.host.reshape(int(Channel.COUNT), -1)
        lack = values[Channel.SWELL, 2 * TILE_VALUES :]
        air = np.maximum(1 - lack, 0) * room.read()[2 * TILE_VALUES :]
        lack += air * np.clip(
            (cargo.totals[Channel.SWELL] - lack.sum(dtype=np.float64)) / max(air.sum(), 1e-9), -0.25, 1
        )
        _swap_swell_and_lack(values, gas.expansion)


def _swap_swell_and_lack(amounts: np.ndarray, expansion: float) -> None:
    taken = expansion * amounts[Channel.HEAT] + amounts[Channel.FUEL] + amounts[Channel.WASTE]
    amounts[Channel.SWELL] = taken - amounts[Channel.SWELL]


def _restore_totals(gas: Gas, totals: np.ndarray, channels: np.ndarray) -> None:
    """Bring each amount back to its total, from which interpolation drifts by a few percent a second.

    The change falls on values between zero and the peak, where interpolation errs, and so makes no new extreme.
    Fuel is scaled evenly, which always closes its ledger.
    """
    sums = np.zeros(gas.tiles.slots * Bounds.CONSERVED * 4, np.float32)
    _sum_tiles(gas.contents, channels, gas.tiles.slots, sums)
    by_tile = sums.reshape(gas.tiles.slots, -1, 4)
    arrived, positive, squared = by_tile[..., :3].sum(0, dtype=np.float64).T
    flatten = 1 / np.maximum(by_tile[..., 3].max(0), 1e-20)
    flatten[Channel.FUEL] = 0
    slack = positive - squared * flatten
    gains = np.divide(totals - arrived, slack, out=np.zeros(len(totals)), where=slack > 0).clip(-1, _MOST_RESTORED)
    gains[Channel.SWELL] = 0  # Swelling has both signs, and is soon let out.
    _adjust(gas.contents, channels, gas.tiles.slots, gains.astype(np.float32), flatten)
    gas.ledger["outflow"] += float((totals - (1 + gains) * arrived)[Channel.FUEL]) * gas.cell_mass


@kernel
def _thin_out(
    tiles: TilesView, old: Contents, sources: Ints, channels: Ints, nested: Nest, unmet: Floats, box: Floats,
    travel: float, hottest: float, values: Floats, kept: Floats,
) -> None:  # fmt: skip
    in_runs_of(4)
    for slot in range(2, tiles.slots):
        size, totals, waiting = tiles.slots * 512, qd.Vector.zero(qd.f32, 5), 0
        low, high, present = qd.Vector([box[0], box[1], box[2]]), qd.Vector([box[3], box[4], box[5]]), channels[slot]
        if present != 0:
            for i in range(slot * 512, slot * 512 + 512):
                source, at = sources[slot] * 512 + (i & 511), sample_at(tiles, i) + 0.5
                left, beyond = 1.0, qd.max(low - at, at - high).max()
                if beyond > 0:
                    beyond /= 1 << nested.shift
                    left = qd.select(beyond < Bounds.FADE_CELLS, qd.exp(-0.25 * beyond * qd.max(travel, 0.2)), 0.0)
                shrink, swell, denied = 1.0, held(old, Channel.SWELL, source), unmet[parent_of(tiles, nested, i)]
                if swell != 0 or denied != 0:
                    shrink = qd.exp(denied - growth_now(old, source))
                    swell = left * ((1 + swell) * shrink - 1)
                    if qd.abs(swell) > 1e-5:
                        values[Channel.SWELL * size + i], waiting = swell, 1
                    totals[Channel.SWELL] += qd.select(denied != 0, held(old, Channel.SWELL, source), swell / shrink)
                for channel in qd.static((Channel.SMOKE, Channel.HEAT, Channel.FUEL, Channel.WASTE)):
                    if present >> channel & 1:
                        amount = left * held(old, channel, source)
                        if qd.static(channel == Channel.HEAT):
                            amount = qd.min(amount, (1 + swell) / (shrink * (1.0 / hottest + old.expansion)))
                        values[channel * size + i] = shrink * amount
                        totals[channel] += amount
                for channel in qd.static((Channel.FLAME, Channel.FRONT, Channel.LIQUID)):
                    if present >> channel & 1:
                        values[channel * size + i] = left * held(old, channel, source)
        for channel in qd.static(range(5)):
            kept[slot * 5 + channel] = totals[channel]
        channels[slot] = present & ~(1 << Channel.SWELL) | waiting << Channel.SWELL


@kernel
def _sum_tiles(gas: Contents, channels: Ints, slots: int, sums: Floats) -> None:
    in_runs_of(64)
    for job in range(slots * Bounds.CONSERVED):
        slot, channel = job // Bounds.CONSERVED, job % Bounds.CONSERVED
        if channels[slot] >> channel & 1:
            first, total, positive, squared, peak = channel * gas.size + slot * 512, 0.0, 0.0, 0.0, 0.0
            for n in range(512):
                total += gas.values[first + n]
                above = qd.max(gas.values[first + n], 0.0)
                positive, squared, peak = positive + above, squared + above * above, qd.max(peak, above)
            sums[4 * job], sums[4 * job + 1], sums[4 * job + 2], sums[4 * job + 3] = total, positive, squared, peak


@kernel
def _adjust(gas: Contents, channels: Ints, slots: int, gains: Floats, flatten: Floats) -> None:
    in_runs_of(64)
    for job in range(slots * Bounds.CONSERVED):
        slot, channel = job // Bounds.CONSERVED, job % Bounds.CONSERVED
        if channels[slot] >> channel & 1:
            gain, over_peak, start = gains[channel], flatten[channel], channel * (gas.size >> 3) + slot * 64
            for first in range(start, start + 64):
                row = load_row(gas.values, first * 8)
                row += gain * qd.max(row, 0.0) * qd.min(1 - row * over_peak, 1.0)
                store_row(gas.values, first * 8, row)
