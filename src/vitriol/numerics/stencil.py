"""Stencils on tiles: trilinear ones, for kernels that read many channels at one place, and the upwind one.

A grid is one channel after another, each a field on the same tiles.
"""

from typing import Any

from vitriol.core.compute.kernels import Static, Vec, func, qd
from vitriol.core.tiles import TilesView, find_tile, index_near, offset, tile_of
from vitriol.numerics.simd.lane_maths import vmax, vmin
from vitriol.numerics.simd.rows import broadcast


@func
def corners_near(tiles: TilesView, slot: int, at: Vec) -> Any:
    """Return the storage indices and weights of the 8 samples round `at`, in cells from the corner of a tile."""
    base = qd.floor(at, qd.i32)
    f, home = at - base, slot
    if base.min() < -8 or base.max() > 14:
        home = find_tile(tiles, tile_of(tiles, slot) + (base >> 3))
        base &= 7
    indices = qd.Vector.zero(qd.i32, 8)
    if (base & 7).max() < 7:
        first = index_near(tiles.neighbours, home, base)
        for n in qd.static(range(8)):
            indices[n] = first + (n >> 2) * 64 + (n >> 1 & 1) * 8 + (n & 1)
    else:
        for n in qd.static(range(8)):
            indices[n] = index_near(tiles.neighbours, home, base + qd.Vector([n >> 2, n >> 1 & 1, n & 1]))
    x, y, z = qd.Vector([1 - f[0], f[0]]), qd.Vector([1 - f[1], f[1]]), qd.Vector([1 - f[2], f[2]])
    return indices, qd.Vector([x[n >> 2] * y[n >> 1 & 1] * z[n & 1] for n in qd.static(range(8))])


@func
def corners_at(tiles: TilesView, at: Vec) -> Any:
    """As `corners_near`, for a point in cells from the origin."""
    # The tile of the nearest sample, which exists whenever the point is in the set.
    tile = qd.floor(at + 0.5, qd.i32) >> 3
    slot = find_tile(tiles, tile)
    return corners_near(tiles, slot, at - tile * 8)


@func
def gather_channel(values: Static, start: int, indices: Static) -> Any:
    """Return the 8 values of the channel that begins at `values[start]`."""
    return qd.Vector([values[start + indices[n]] for n in qd.static(range(8))])


@func
def cell_of(tiles: TilesView, at: Vec) -> int:
    """Return the storage index of the sample nearest to a point, in cells from the origin."""
    sample = qd.floor(at + 0.5, qd.i32)
    return find_tile(tiles, sample >> 3) * 512 + offset(sample)


@func
def upwind_distance(a: Static, b: Static, c: Static, cell: float) -> Any:
    """Solve Godunov's upwind form of |∇d| = 1 (Zhao 2005) for a row, given the lesser neighbours on each axis."""
    low, high, zero = vmin(a, b), vmax(a, b), broadcast(0.0)
    first, second, last = vmin(low, c), vmax(low, vmin(high, c)), vmax(high, c)
    p, q = (second - first) / cell, (last - first) / cell
    step = (p + qd.sqrt(vmax(2 - p * p, zero))) / 2
    step = qd.select(q < step, (p + q + qd.sqrt(vmax(3 - 2 * (p * p + q * q - p * q), zero))) / 3, step)
    return first + qd.select(p < zero + 1, step, zero + 1) * cell
