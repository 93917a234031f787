"""A gas in a sealed space, where its lack of air is advected in place of its swelling."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Rows, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView
from vitriol.numerics.gas.state import GasChannel
from vitriol.numerics.nesting import TileNesting, parent_of
from vitriol.numerics.simd.rows import broadcast, load_row, store_row


def swap_swell_and_lack(values: Buffer, expansion: float) -> None:
    """Turn a gas's swelling into its lack of air, or back."""
    _swap(values, len(values) // GasChannel.COUNT, expansion)


def restore_lack(values: Buffer, is_open: Buffer, total: float) -> None:
    """Bring the lack of air back to a total, by the same share of each open cell's air."""
    sums = Buffer.empty(2 * len(is_open) // TILE_VALUES)
    _take_air(values, is_open.constant, len(is_open), 0.0, sums)
    lack, air = sums.read().reshape(-1, 2).sum(0, dtype=np.float64)
    _take_air(values, is_open.constant, len(is_open), float(np.clip((total - lack) / max(air, 1e-9), -0.25, 1)), sums)


def open_fractions(fine: Tiles, nested: TileNesting, coarse: Tiles, is_open: Buffer) -> np.ndarray:
    """Return the share of each coarse cell whose fine cells are open. It is never quite zero."""
    closed = Buffer.zeros(coarse.slots * TILE_VALUES)
    _count_closed(fine.view, nested, is_open.constant, closed)
    return np.maximum(1 - closed.read() / np.float32(8**nested.shift), np.float32(1e-6))


@simd_kernel
def _swap(values: Rows, size: int, expansion: float) -> None:
    in_runs_of(1024)
    for row in range(size >> 3):
        heat, fuel, waste, swell = [load_row(values, n * size + row * 8) for n in qd.static(range(1, 5))]
        store_row(values, GasChannel.SWELL * size + row * 8, expansion * heat + fuel + waste - swell)


@simd_kernel
def _take_air(values: Rows, is_open: Rows, size: int, share: float, sums: Floats) -> None:
    """`sums` gets each slot's lack and air as they were."""
    in_runs_of(16)
    for slot in range(size >> 9):
        lacks, airs = broadcast(0.0), broadcast(0.0)
        for row in range(slot * 64, slot * 64 + 64):
            lack = load_row(values, GasChannel.SWELL * size + row * 8)
            air = qd.max(1 - lack, 0.0) * load_row(is_open, row * 8)
            store_row(values, GasChannel.SWELL * size + row * 8, lack + share * air)
            lacks, airs = lacks + lack, airs + air
        sums[2 * slot], sums[2 * slot + 1] = lacks.sum(), airs.sum()


@kernel
def _count_closed(fine: TilesView, nested: TileNesting, is_open: Floats, closed: Floats) -> None:
    in_runs_of(8)
    for slot in range(2, fine.slots):  # No two tiles share a coarse cell.
        for index in range(slot * 512, qd.select(nested.parents[slot] < 2, 0, slot * 512 + 512)):
            parent = parent_of(fine, nested, index)
            closed[parent] = closed[parent] + 1 - is_open[index]
