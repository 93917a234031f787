"""Making a semi-Lagrangian step conservative beside moving solids (after Lentine, Aanjaneya and Fedkiw 2011).

A step reads some old cells with less weight than their volume, and others with more. Beforehand, volume diffuses from
the first to the second and takes its contents along. So nothing is lost or made, and an even fog stays even.
"""

from typing import Any

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    Rows,
    Static,
    func,
    in_order,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.tiles import Slot, Tiles, TilesView, index_beside, rows_beside, within
from vitriol.numerics.gas.state import GasChannel
from vitriol.numerics.simd.lane_maths import vabs, vmax
from vitriol.numerics.simd.rows import broadcast, load_row, next_row, store_row
from vitriol.numerics.stencil import corners_near, gather_channel

_SWEEPS, _MOST_ROUNDS = 8, 8
_UNREAD = 0.25  # The share of its volume under which a cell is read too little to wait for diffusion.


def read_weights(
    tiles: Tiles, readers: np.ndarray, back: Buffer, before: Buffer, after: Buffer, grid: Buffer, faint: np.ndarray
) -> Buffer:
    """Return the sum of the weights with which the slots `readers` will read each cell.

    Air with less than `faint` of each channel passes freely in and out of the tiles.
    """
    weights, slots = Buffer.zeros(len(before)), Buffer(readers.astype(np.int32))
    _sum_weights(
        tiles.view, slots.constant, len(slots), back.constant, before.constant, after.constant, grid.constant,
        Buffer(faint).constant, weights,
    )  # fmt: skip
    return weights


def rebalance(
    tiles: Tiles, slots: np.ndarray, grid: Buffer, channels: np.ndarray, volumes: Buffer, weights: Buffer
) -> np.ndarray:
    """Shift a grid's amounts in some slots, so that their sum by `weights` is near what it was by `volumes`.

    They have no new extremes. Return what the first sum is still over, by channel and chosen slot.
    channels: for each chosen slot, a bit for each channel that is an amount there.
    volumes: of those slots' cells, after two constant tiles. A closed cell has neither volume nor weight.
    """
    part, bits = Tiles(tiles.coords[slots - Slot.FIRST]), Buffer.of(np.append([0, 0], channels), np.int32)
    every = int(np.bitwise_or.reduce(channels))
    present = np.flatnonzero(every >> np.arange(every.bit_length()) & 1)
    chosen = Buffer.of(np.append([0, 0], slots), np.int32).constant, Buffer.of(present, np.int32).constant
    layout, count = (*chosen, len(present), part.slots, tiles.slots), 1 + len(present)
    old, new, wanted = (
        Buffer.empty(count * len(volumes)),
        Buffer.zeros(count * len(volumes)),
        Buffer.empty(len(volumes)),
    )
    _collect(*layout, grid.constant, volumes.constant, weights.constant, old, wanted)
    _drain(part, old, wanted)
    for _ in range(_MOST_ROUNDS):
        for _ in range(_SWEEPS):
            _diffuse(part.view, wanted.constant, count, old.constant, new)
            old, new = new, old
        _put_back(
            *layout,
            bits.constant,
            old.constant,
            wanted.constant,
            grid,
            sums := Buffer.empty(2 * len(present) * part.slots),
        )
        added, held = sums.read().reshape(2, len(present), -1).astype(np.float64)
        if (np.abs(added.sum(1)) <= 0.03 * held.sum(1)).all():
            break
    errors = np.zeros((every.bit_length(), len(slots)))
    errors[present] = _cancelled(part, added)[:, Slot.FIRST :]
    return errors


def _cancelled(tiles: Tiles, errors: np.ndarray) -> np.ndarray:
    """Let errors of opposite signs cancel within each group of touching tiles, as further diffusion would."""
    groups = np.arange(tiles.slots)
    while not np.array_equal(groups, joined := groups[groups[tiles.neighbours].max(1)]):
        groups = joined
    shares = [np.bincount(groups, each) / np.maximum(np.bincount(groups, np.abs(each)), 1e-30) for each in errors]
    return np.asarray(np.array(shares)[:, groups] * np.abs(errors))


def _drain(tiles: Tiles, held: Buffer, weights: Buffer) -> None:
    """Pass the unread part of cells that are hardly read, by the shortest open way, to cells that are.

    `held` is each cell's volume and then its contents.
    """
    steps, deepest, done = Buffer.empty(len(weights), np.int32), Buffer.zeros(1, np.int32), 0
    _find_unread(held.constant, weights.constant, len(weights), _UNREAD, steps)
    while done == 0 or deepest.read()[0] == done:
        for _ in range(3):
            _go_deeper(tiles.view, done := done + 1, steps, deepest)
    passed = Buffer.empty(len(held))
    for layer in range(int(deepest.read()[0]), -1, -1):
        _pass_on(tiles.view, steps.constant, layer, weights.constant, len(held) // len(weights), passed, held)


@simd_kernel
def _collect(
    slots: Ints, channels: Ints, count: int, chosen: int, every: int, grid: Rows, volumes: Rows, weights: Rows,
    held: Rows, wanted: Rows,
) -> None:  # fmt: skip
    in_runs_of(256)
    for row in range(chosen * 64):
        source, volume = slots[row >> 6] * 512 + (row & 63) * 8, load_row(volumes, row * 8)
        store_row(held, row * 8, volume)
        store_row(wanted, row * 8, load_row(weights, source))
        for n in range(count):
            store_row(
                held, (n + 1) * chosen * 512 + row * 8, volume * load_row(grid, channels[n] * every * 512 + source)
            )


@simd_kernel
def _put_back(
    slots: Ints, channels: Ints, count: int, chosen: int, every: int, bits: Ints, held: Rows, weights: Rows, grid: Rows,
    sums: Floats,
) -> None:  # fmt: skip
    """`sums` gets what reading will add to each channel in each slot, and then how much each holds."""
    in_runs_of(16)
    for job in range(count * chosen):
        slot, channel, added, size = job % chosen, channels[job // chosen], broadcast(0.0), broadcast(0.0)
        for row in range(64):
            first, own = slot * 512 + row * 8, (channel * every + slots[slot]) * 512 + row * 8
            volume, amount = load_row(held, first), load_row(held, (chosen + job) * 512 + row * 8)
            found = qd.select(volume > 1e-6, amount / qd.max(volume, 1e-6), load_row(grid, own))
            added, size = added + found * load_row(weights, first) - amount, size + vabs(amount)
            if slot >= 2:
                store_row(grid, own, found * qd.cast(bits[slot] >> channel & 1, qd.f32))
        sums[job], sums[count * chosen + job] = added.sum(), size.sum()


@kernel
def _find_unread(volumes: Floats, weights: Floats, size: int, unread: float, steps: Ints) -> None:
    """Give 0 steps to the cells that are read, -1 to those that are hardly read, and -2 to those that are closed."""
    in_runs_of(8192)
    for i in range(size):
        steps[i] = qd.select(weights[i] < unread * volumes[i], -1, qd.select(volumes[i] > 0, 0, -2))


@func
def _six_beside(tiles: TilesView, index: int) -> Any:
    return qd.Vector([index_beside(tiles.neighbours, index, k >> 1, 2 * (k & 1) - 1) for k in qd.static(range(6))])


@kernel
def _go_deeper(tiles: TilesView, layer: int, steps: Ints, deepest: Ints) -> None:
    in_runs_of(4096)
    for i in range(tiles.slots * 512):
        if steps[i] == -1:
            beside = _six_beside(tiles, i)
            for k in range(6):
                if steps[beside[k]] == layer - 1:
                    steps[i], deepest[0] = layer, layer


@kernel
def _pass_on(
    tiles: TilesView, steps: Ints, layer: int, weights: Floats, count: int, passed: Floats, held: Floats
) -> None:
    """Have a layer's cells take what the next has passed, and pass a share to each of their ways in turn."""
    in_runs_of(2048)
    for i in range(tiles.slots * 512):
        if steps[i] == layer:
            size, beside, ways, share = tiles.slots * 512, _six_beside(tiles, i), 0, 0.0
            for k in range(6):
                ways += qd.select(steps[beside[k]] == layer - 1, 1, 0)
                for channel in range(qd.select(steps[beside[k]] == layer + 1, count, 0)):
                    held[channel * size + i] = held[channel * size + i] + passed[channel * size + beside[k]]
            if layer > 0:
                share = 1 - weights[i] / held[i]
                for channel in range(count):
                    own = held[channel * size + i]
                    passed[channel * size + i], held[channel * size + i] = own * share / ways, own - own * share


@func
def _is_clear(grid: Static, size: int, faint: Static, index: int) -> bool:
    clear = True
    for channel in range(int(GasChannel.SWELL)):
        clear = clear and qd.abs(grid[channel * size + index]) < faint[channel]
    return clear


@kernel
def _sum_weights(
    tiles: TilesView, slots: Ints, count: int, back: Floats, before: Floats, after: Floats, grid: Floats, faint: Floats,
    weights: Floats,
) -> None:  # fmt: skip
    in_order()
    for job in range(count * 512):
        size, slot = tiles.slots * 512, slots[job >> 9]
        i = slot * 512 + (job & 511)
        if after[i] > 0:
            offset = qd.Vector([back[i], back[size + i], back[2 * size + i]])
            indices, shares = corners_near(tiles, slot, within(i) + offset)
            read, entering = shares * gather_channel(before, 0, indices), 0.0
            ahead = within(i) - offset
            if (indices.min() < 1024 or ahead.min() < 0 or ahead.max() > 7) and _is_clear(grid, size, faint, i):
                entering = qd.select(indices < 1024, shares, 0.0).sum()
                there, leaving = corners_near(tiles, slot, ahead)
                qd.atomic_add(weights[i], before[i] * qd.select(there < 1024, leaving, 0.0).sum())
            read /= qd.max(read.sum() + entering, 1e-6)
            for n in qd.static(range(8)):
                qd.atomic_add(weights[indices[n]], read[n])


@simd_kernel
def _diffuse(tiles: TilesView, weights: Rows, count: int, old: Rows, new: Rows) -> None:
    """Even out volume over weight. The first of `count` channels is the volume, and the others go with it, upwind."""
    in_runs_of(128)
    for row in range(128, tiles.slots * 64):
        size, beside = tiles.slots * 512, rows_beside(tiles.neighbours, row)
        weight, volume = load_row(weights, row * 8), load_row(old, row * 8)
        taken, given = [broadcast(0.0) for _ in qd.static(range(6))], broadcast(0.0)
        for k in qd.static(range(6)):
            its_weight = next_row(weights, 0, weight, beside, k >> 1, 2 * (k & 1) - 1)
            its_volume = next_row(old, 0, volume, beside, k >> 1, 2 * (k & 1) - 1)
            inflow = 0.15 * (its_volume * weight - volume * its_weight) / qd.max(vmax(weight, its_weight), 1e-6)
            taken[k] += qd.max(inflow, 0.0) / qd.max(its_volume, 1e-12)
            given += qd.max(-1.0 * inflow, 0.0)
        kept = 1 - given / qd.max(volume, 1e-12)
        for channel in range(count):
            own = load_row(old, channel * size + row * 8)
            after = kept * own
            for k in qd.static(range(6)):
                after += taken[k] * next_row(old, channel * size, own, beside, k >> 1, 2 * (k & 1) - 1)
            store_row(new, channel * size + row * 8, after)
