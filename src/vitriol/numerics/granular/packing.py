"""Which wet cells of a granular medium are packed enough to bear stress."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.numerics.granular.terms import Flag, has
from vitriol.numerics.liquid.wet_cells import WetCells
from vitriol.numerics.regions import label_linked

_PACKED_CELLS = 0.15  # A cell this far outside the surface is a third full, and bears stress.
_DENSE_CELLS = -0.4  # One of falling grains must be four fifths full, or a stream would clot.


def classify(
    cells: WetCells, distance: Buffer, fraction: Buffer, others: Buffer | None, limit: float = _PACKED_CELLS
) -> Buffer:
    """Return the cells' `Flag` bits, from the grains' SDF, the faces' open fractions, and any other liquids' SDF."""
    flags, flood = Buffer.empty(cells.count, np.int32), ((others or distance).constant, int(others is not None))
    _classify(cells.storage.constant, cells.count, distance.constant, limit, fraction.constant, *flood, flags)
    return flags


def keep_supported(cells: WetCells, flags: Buffer, distance: Buffer, falling: Buffer) -> None:
    """Unpack the thin cells in which `falling` is positive, and then what is joined to no solid or liquid."""
    links, grid = Buffer.empty(4 * cells.count, np.int32), (cells.beside.constant, cells.count)
    _link_packed(*grid, cells.storage.constant, distance.constant, _DENSE_CELLS, falling.constant, flags, links)
    regions, count = label_linked(links, 4, cells.count)
    _unpack_unsupported(*grid, regions.constant, Buffer.zeros(count, np.int32), flags)


def packed_share(cells: WetCells, flags: Buffer) -> float:
    """Return the share of the wet cells that are packed."""
    counts = Buffer.zeros(2, np.int32)
    _count(cells.storage.constant, cells.count, flags.constant, counts)
    return float(counts.read()[0] / max(counts.read()[1], 1))


def packed_grid(cells: WetCells, flags: Buffer, value: float) -> Buffer:
    """Return a grid that has a value in the packed cells, and zero elsewhere."""
    grid = Buffer.zeros(cells.size)
    _mark_packed(cells.storage.constant, cells.count, flags.constant, value, grid)
    return grid


@kernel
def _classify(
    storage: Ints,
    count: int,
    distance: Floats,
    limit: float,
    fraction: Vecs,
    others: Floats,
    has_others: int,
    flags: Ints,
) -> None:
    in_runs_of(4096)
    for i in range(count):
        own, index = 0, storage[i]
        if index > 0:
            is_flooded = has_others and others[index] < 0
            own = qd.select(distance[index] < limit, 1 << Flag.PACKED, qd.select(is_flooded, 1 << Flag.FLOODED, 0))
            for a in qd.static(range(3)):
                own |= qd.select(fraction[index][a] < 0.5, 1 << (Flag.FIXED + a), 0)
        flags[i] = own


@kernel
def _link_packed(
    beside: Ints, count: int, storage: Ints, distance: Floats, dense: float, falling: Floats, flags: Ints, links: Ints
) -> None:
    in_runs_of(8192)
    for i in range(count):
        if falling[i] > 0 and not distance[storage[i]] < dense:
            flags[i] = flags[i] & ~(1 << Flag.PACKED)
    in_runs_of(4096)
    for i in range(count):
        links[i * 4] = i
        for a in qd.static(range(3)):
            below = beside[i * 6 + 2 * a]
            links[i * 4 + 1 + a] = qd.select(has(flags, i, Flag.PACKED) & has(flags, below, Flag.PACKED), below, i)


@kernel
def _unpack_unsupported(beside: Ints, count: int, regions: Ints, is_firm: Ints, flags: Ints) -> None:
    in_runs_of(4096)
    for i in range(count):
        if has(flags, i, Flag.PACKED):
            around = flags[i]
            for side in range(6):
                around |= flags[beside[i * 6 + side]]
            if around & (7 << Flag.FIXED | 1 << Flag.FLOODED):
                is_firm[regions[i]] = 1
    in_runs_of(8192)
    for i in range(count):
        if is_firm[regions[i]] == 0:
            flags[i] = flags[i] & ~(1 << Flag.PACKED)


@kernel
def _count(storage: Ints, count: int, flags: Ints, counts: Ints) -> None:
    in_runs_of(16)
    for run in range((count + 511) // 512):
        packed, wet = 0, 0
        for i in range(run * 512, qd.min(run * 512 + 512, count)):
            packed, wet = packed + has(flags, i, Flag.PACKED), wet + qd.select(storage[i] > 0, 1, 0)
        qd.atomic_add(counts[0], packed)
        qd.atomic_add(counts[1], wet)


@kernel
def _mark_packed(storage: Ints, count: int, flags: Ints, value: float, grid: Floats) -> None:
    in_runs_of(8192)
    for i in range(count):
        if has(flags, i, Flag.PACKED):
            grid[storage[i]] = value
