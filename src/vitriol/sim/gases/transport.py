"""Conservative advection of a gas's smoke, heat and fuel."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Rows, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TILE, TILE_VALUES, Slot, Tiles, TilesView, tile_of
from vitriol.geometry.colliders.open_cells import OpenCells, clip_backtrace
from vitriol.geometry.colliders.view import CollidersView
from vitriol.numerics.gas.amounts import TileSum, advect_amounts
from vitriol.numerics.gas.conservation import read_weights, rebalance
from vitriol.numerics.gas.refinement import stop_at_solids
from vitriol.numerics.gas.sealed import restore_lack, swap_swell_and_lack
from vitriol.numerics.gas.state import GasChannel, TileSummary, activity_thresholds, step_growth
from vitriol.numerics.gas.upstream import found_upstream
from vitriol.numerics.nesting import TileNesting, parents_row
from vitriol.numerics.simd.lane_maths import reduce_max, vabs, vexp
from vitriol.numerics.simd.padding import row_coords
from vitriol.numerics.simd.rows import broadcast, load_row, store_row
from vitriol.sim.gases.gas import Gas

_NEAR_SOLID = 1 << int(GasChannel.COUNT)
_MOST_RESTORED = 0.25  # More is lost only where solids crush the gas, and that must not come back elsewhere.


class Transport(IntEnum):
    FADE_CELLS = 6  # How far beyond its limit a gas is gone.
    CONSERVED = 5  # The channels, from the first, that are amounts.


@dataclass(frozen=True)
class ConservedTotals:
    """Before advection: a bit for each channel that each slot has, and the total of each conserved channel.

    swelling: the logarithm of how much each coarse cell asks to grow in the step, and `unmet` what it is denied.
    """

    channels: np.ndarray
    totals: np.ndarray
    swelling: Buffer
    unmet: Buffer | None


def dilute(
    gas: Gas, tiles: Tiles, summary: TileSummary, swelling: Buffer, unmet: Buffer | None, cfl: float
) -> ConservedTotals:
    """Move a gas to other tiles, fade it beyond its limit, and dilute what is about to swell.

    `unmet` is the growth of each coarse cell that a sealed region denied.
    `cfl` is the longest backtrace of the step, in coarse cells.
    """
    sources = gas.tiles.slots_of(tiles)
    box = np.array([[-1e9] * 3, [1e9] * 3]) if gas.limit is None else (gas.limit - gas.origin) / gas.fine_cell
    old, old_size, channels = gas.values, gas.size, Buffer(summary.channels[sources])
    gas.tiles, gas.values = tiles, Buffer.empty(GasChannel.COUNT * tiles.slots * TILE_VALUES)
    kept, corners = Buffer.empty(Transport.CONSERVED * tiles.slots), Buffer(box.astype(np.float32).ravel())
    _dilute(
        tiles.view, old.constant, old_size, gas.expansion, Buffer(sources).constant, channels, gas.nested(),
        (unmet or old).constant, int(unmet is not None), corners.constant, cfl, gas.most_warmth, gas.values, kept,
    )  # fmt: skip
    totals = kept.read().reshape(tiles.slots, -1).sum(0, dtype=np.float64)
    gas.ledger["outflow"] += max(float(summary.fuel.sum() - totals[GasChannel.FUEL]), 0.0) * gas.cell_mass
    return ConservedTotals(channels.host, totals, swelling, unmet)


def advect_gas(
    gas: Gas, conserved: ConservedTotals, back: Buffer, bounds: Buffer, reach: int, cells: OpenCells,
    bodies: CollidersView, stirred: np.ndarray, sealed: bool,
) -> None:  # fmt: skip
    """Advect a gas along backtraces of up to `reach` cells, through its open cells.

    `bounds` are each tile's own, as for `found_upstream`.
    In the slots that solids have `stirred`, amounts are conserved locally.
    In a `sealed` space, heat and swelling pile up until their errors dwarf the air that is their difference. There the
    lack of air is advected in place of the swelling.
    """
    if sealed:
        swap_swell_and_lack(gas.values, gas.expansion)
        _, heat, fuel, waste, swell = conserved.totals
        conserved.totals[GasChannel.SWELL] = gas.expansion * heat + fuel + waste - swell
        conserved.channels[Slot.FIRST :] |= 1 << GasChannel.SWELL
    tiles, held = gas.tiles, conserved.channels | np.where(cells.closed, _NEAR_SOLID, 0).astype(np.int32)
    channels = np.append(held[:2], found_upstream(tiles.coords, bounds, tiles, held, np.full(tiles.slots, 255)))
    stop_at_solids(tiles, back, cells.either, np.flatnonzero(channels & _NEAR_SOLID))
    swept = np.flatnonzero(cells.swept & (channels > _NEAR_SOLID))  # They have that bit and something to advect.
    clip_backtrace(bodies, tiles, gas.fine_cell, cells.after, swept, back)
    stop_at_solids(tiles, back, cells.either, swept)  # Following one body may lead through another.
    stirred = np.flatnonzero(stirred & (channels > _NEAR_SOLID) & (channels % (1 << Transport.CONSERVED) > 0))
    added = _conserve(gas, conserved, stirred, channels, back, reach, cells) if len(stirred) else None
    held[stirred] |= channels[stirred] & _NEAR_SOLID - 1
    traces = activity_thresholds(gas.fine_cell)[: GasChannel.LIQUID] / 20
    traces[GasChannel.FRONT] = 1e-3
    found = advect_amounts(tiles, gas.values, held, channels, traces, back, cells.before, cells.after, _NEAR_SOLID)
    sums, bits = found.read().reshape(tiles.slots, len(traces), -1)[:, : Transport.CONSERVED], Buffer(channels)
    if added is not None:
        _restore_nearby(gas, added.T + sums[..., TileSum.SHARPENED], sums, bits)
        sums = _summed(gas, bits)
    _restore_totals(gas, conserved.totals, sums, bits)
    if sealed:
        restore_lack(gas.values, cells.after, float(conserved.totals[GasChannel.SWELL]))
        swap_swell_and_lack(gas.values, gas.expansion)


def _conserve(
    gas: Gas, conserved: ConservedTotals, stirred: np.ndarray, channels: np.ndarray, back: Buffer, reach: int,
    cells: OpenCells,
) -> np.ndarray:  # fmt: skip
    """Shift the amounts in the `stirred` slots, so that advection will read each of them with a total weight of 1.

    Return what advection will add all the same, by amount and slot.
    """
    tiles, near = gas.tiles, np.isin(np.arange(gas.tiles.slots), stirred)
    for _ in range(math.ceil(reach / TILE)):
        near = near[tiles.neighbours].any(1)
    faint, slots = activity_thresholds(gas.fine_cell), np.concatenate([[0, 1], stirred])
    weights = read_weights(tiles, np.flatnonzero(near), back, cells.before, cells.after, gas.values, faint)
    growth, unmet = Buffer.empty(len(slots) * TILE_VALUES), conserved.unmet or conserved.swelling
    _growth(
        tiles.view, gas.nested(), Buffer(slots.astype(np.int32)).constant, len(slots), conserved.swelling.constant,
        unmet.constant, int(conserved.unmet is not None), cells.before.constant, growth,
    )  # fmt: skip
    errors = rebalance(tiles, stirred, gas.values, channels[stirred] % (1 << Transport.CONSERVED), growth, weights)
    added = np.zeros((int(Transport.CONSERVED), tiles.slots))
    added[: len(errors), stirred] = errors
    return added


def _restore_nearby(gas: Gas, added: np.ndarray, sums: np.ndarray, channels: Buffer) -> None:
    """Take what was `added` to each amount in each slot from the slots round it, as `_restore_totals` would."""
    around = np.ascontiguousarray(gas.tiles.neighbours.T)
    positive, squared, peak = (sums[..., each].copy() for each in (TileSum.POSITIVE, TileSum.SQUARED, TileSum.PEAK))
    flatten = 1 / np.maximum(peak.take(around, 0).max(0), 1e-20)
    slack, held = (each.take(around, 0).sum(0) for each in (positive - squared * flatten, positive))
    # An even fog has next to no slack, and taking it all from that would dig holes where it is thinnest.
    slack = np.maximum(slack, 0.2 * (added > 0) * held)
    gains = np.divide(-added, slack, out=np.zeros(added.shape), where=slack > 0).take(around, 0).sum(0).clip(-1, 1)
    gains[:, GasChannel.SWELL] = 0
    settings = np.concatenate([gains, flatten, np.zeros(gains.shape)], 1)
    _adjust(gas.values, channels.constant, gas.tiles.slots, Buffer.of(settings).constant, 1)


def _summed(gas: Gas, channels: Buffer) -> np.ndarray:
    """Return, by slot and amount, the sum, the sum of the positive values and of their squares, and the peak."""
    sums = Buffer.empty(gas.tiles.slots * Transport.CONSERVED * 4)
    _sum_tiles(gas.values.constant, channels.constant, gas.tiles.slots, sums)
    return sums.read().reshape(gas.tiles.slots, -1, 4)


def _restore_totals(gas: Gas, totals: np.ndarray, sums: np.ndarray, channels: Buffer) -> None:
    """Bring each amount back to its total, from which interpolation drifts by a few percent a second.

    The change falls on values between zero and the peak, where interpolation errs, and so makes no new extreme.
    What they have no slack for, as in a room that is full of smoke, is scaled evenly. So is all of the fuel.
    """
    by_amount = np.ascontiguousarray(sums.T)
    arrived, positive, squared = by_amount[: TileSum.PEAK].sum(2, dtype=np.float64)
    flatten = 1 / np.maximum(by_amount[TileSum.PEAK].max(1), 1e-20)
    flatten[GasChannel.FUEL] = 0
    slack = positive - squared * flatten
    gains = np.divide(totals - arrived, slack, out=np.zeros(len(totals)), where=slack > 0).clip(-1, _MOST_RESTORED)
    rest = np.divide(totals - arrived - gains * slack, positive, out=np.zeros(len(totals)), where=positive > 0)
    rest = rest.clip(-_MOST_RESTORED, _MOST_RESTORED) * (flatten > 0)
    gains[GasChannel.SWELL] = rest[GasChannel.SWELL] = 0  # Swelling has both signs, and is soon let out.
    settings = Buffer(np.concatenate([gains, flatten, rest]).astype(np.float32))
    _adjust(gas.values, channels.constant, gas.tiles.slots, settings.constant, 0)
    gas.ledger["outflow"] += float((totals - (1 + gains) * arrived)[GasChannel.FUEL]) * gas.cell_mass


@simd_kernel
def _dilute(
    tiles: TilesView, old: Rows, old_size: int, expansion: float, sources: Ints, channels: Ints, nested: TileNesting,
    unmet: Rows, has_unmet: int, box: Floats, cfl: float, hottest: float, values: Rows, kept: Floats,
) -> None:  # fmt: skip
    in_runs_of(4)
    for slot in range(tiles.slots):
        size, present, corner = tiles.slots * 512, channels[slot], tile_of(tiles, slot)
        totals, waiting = [broadcast(0.0) for _ in qd.static(range(5))], broadcast(0.0)
        for row in range(slot * 64, slot * 64 + 64):
            after = [broadcast(0.0) for _ in qd.static(range(8))]
            if present != 0:
                source, places, beyond = sources[slot] * 512 + (row & 63) * 8, row_coords(row), broadcast(0.0)
                for axis in qd.static(range(3)):
                    at = places[axis] + (corner[axis] * 8 + 0.5)
                    beyond = qd.max(beyond, box[axis] - at, at - box[3 + axis])
                left, denied = broadcast(1.0), broadcast(0.0)
                if reduce_max(beyond) > 0:
                    beyond = beyond * (1.0 / (1 << nested.shift))
                    left = qd.select(beyond < 1.0 * Transport.FADE_CELLS, vexp(-0.25 * qd.max(cfl, 0.2) * beyond), 0.0)
                held = load_row(old, GasChannel.SWELL * old_size + source)
                shrink = qd.select(held != 0, 1 / step_growth(held), 1.0)
                if has_unmet:
                    denied = parents_row(unmet, 0, tiles, nested, row)
                    if reduce_max(vabs(denied)) > 0:
                        shrink *= vexp(denied)
                swell = left * ((1 + held) * shrink - 1)
                after[GasChannel.SWELL] += qd.select(vabs(swell) > 1e-5, swell, 0.0)
                waiting = qd.max(waiting, after[GasChannel.SWELL] * after[GasChannel.SWELL])
                totals[GasChannel.SWELL] += qd.select(denied != 0, held, swell / shrink)
                for channel in qd.static((0, 1, 2, 3, 5, 6, 7)):
                    if present >> channel & 1:
                        amount = left * load_row(old, channel * old_size + source)
                        if qd.static(channel < Transport.CONSERVED):
                            totals[channel] += amount
                            amount *= shrink
                        if qd.static(channel == GasChannel.HEAT):  # What is over the limit comes back to cooler cells.
                            amount = qd.min(amount, (1 + swell) / (1.0 / hottest + expansion))
                        after[channel] += amount
            for channel in qd.static(range(8)):
                store_row(values, channel * size + row * 8, after[channel])
        for channel in qd.static(range(5)):
            kept[slot * 5 + channel] = totals[channel].sum()
        channels[slot] = present & ~(1 << GasChannel.SWELL) | qd.select(waiting.max() > 0, 1 << GasChannel.SWELL, 0)


@simd_kernel
def _growth(
    tiles: TilesView, nested: TileNesting, slots: Ints, count: int, swelling: Rows, unmet: Rows, has_unmet: int,
    is_open: Rows, volumes: Rows,
) -> None:  # fmt: skip
    """Find the volume, in cells, that each cell of some slots will fill after the step."""
    in_runs_of(256)
    for job in range(count * 64):
        row, volume = slots[job >> 6] * 64 + (job & 63), broadcast(0.0)
        if row >= 128:
            growth = parents_row(swelling, 0, tiles, nested, row)
            if has_unmet:
                growth = growth - parents_row(unmet, 0, tiles, nested, row)
            volume = load_row(is_open, row * 8) * vexp(growth)
        store_row(volumes, job * 8, volume)


@simd_kernel
def _sum_tiles(values: Rows, channels: Ints, slots: int, sums: Floats) -> None:
    in_runs_of(64)
    for job in range(slots * Transport.CONSERVED):
        slot, channel = job // Transport.CONSERVED, job % Transport.CONSERVED
        total, positive, squared, peak = broadcast(0.0), broadcast(0.0), broadcast(0.0), broadcast(0.0)
        for n in range(64 * (channels[slot] >> channel & 1)):
            row = load_row(values, (channel * slots + slot) * 512 + n * 8)
            above = qd.max(row, 0.0)
            total, positive, squared, peak = total + row, positive + above, squared + above * above, qd.max(peak, above)
        for n, found in qd.static(((0, total.sum()), (1, positive.sum()), (2, squared.sum()), (3, peak.max()))):
            sums[4 * job + n] = found


@simd_kernel
def _adjust(values: Rows, channels: Ints, slots: int, settings: Floats, by_slot: int) -> None:
    """`settings` has each amount's gain, then 1 over the value at which that ends, and then its even gain.

    With `by_slot` it has those for each slot in turn.
    """
    in_runs_of(64)
    for job in range(slots * Transport.CONSERVED):
        slot, channel = job // Transport.CONSERVED, job % Transport.CONSERVED
        first, start = by_slot * slot * 3 * Transport.CONSERVED + channel, (channel * slots + slot) * 512
        gain, over_peak, even = [settings[first + n * Transport.CONSERVED] for n in qd.static(range(3))]
        for n in range(64 * (channels[slot] >> channel & 1)):
            row = load_row(values, start + n * 8)
            row += qd.max(row, 0.0) * (gain * qd.min(1 - row * over_peak, 1.0) + even)
            store_row(values, start + n * 8, row)
