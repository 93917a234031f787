"""The closest faces of a `DeformingSdf`, found eight samples or eight faces at a time. Lengths are in cells."""

from typing import Any

from vitriol.core.compute.kernels import (
    Floats,
    Ints,
    IRows,
    IVecs,
    Rows,
    Static,
    Vecs,
    func,
    in_runs_of,
    qd,
    simd_kernel,
)
from vitriol.core.maths import cube_corner
from vitriol.core.tiles import TilesView, find_tile, index_near, tile_of
from vitriol.geometry.closest_point import closest_on_triangles, row_to_triangle, triangle_terms
from vitriol.numerics.simd.lane_maths import to_float, truncate, vdot, vmax, vmin
from vitriol.numerics.simd.lanes import batch_indices, gather_axis
from vitriol.numerics.simd.rows import broadcast, load_row, store_row, vec_at


@func
def _beyond(low: Static, high: Static, at: Static) -> Any:
    """Return the square of how far a place is from an interval."""
    gap = vmax(vmax(low - at, at - high), 0.0 * at)
    return gap * gap


@func
def _rows_in_reach(squares: Static, slot: int, low: Static, high: Static, band: float) -> Any:
    """Return a bit for each of a tile's rows with a sample that is nearer to a box than to any face so far."""
    places, bits = qd.Vector([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]), qd.Vector.zero(qd.i32, 8)
    across, up, deep = [_beyond(low[axis], high[axis], places) for axis in qd.static(range(3))]
    lower_half, upper_half = bits, bits
    for x in range(qd.max(qd.ceil(low[0] - band, qd.i32), 0), qd.min(qd.floor(high[0] + band, qd.i32) + 1, 8)):
        found, aside = 0 * bits, deep + across[x]
        for y in qd.static(range(8)):
            is_nearer = aside + up[y] < load_row(squares, slot * 512 + x * 64 + y * 8)
            found = found | qd.select(is_nearer, bits + qd.static(1 << y), bits)
        found = found << (8 * (x & 3))
        lower_half, upper_half = lower_half | found * (1 - (x >> 2)), upper_half | found * (x >> 2)
    return qd.Vector([_any_bits(lower_half), _any_bits(upper_half)])


@func
def _any_bits(row: Static) -> int:
    four = qd.Vector([row[0], row[1], row[2], row[3]]) | qd.Vector([row[4], row[5], row[6], row[7]])
    return (four[0] | four[2]) | (four[1] | four[3])


@func
def _update_rows(
    a: Static, b: Static, c: Static, face: int, slot: int, rows: Static, squares: Static, nearest: Static
) -> None:
    """Update the rows of a tile that have a bit in `rows` from one triangle, given from the tile's corner."""
    terms, z = triangle_terms(a, b, c), qd.Vector([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])
    for part in range(2):
        left = rows[part]
        while left != 0:
            place = 32 * part + qd.math.popcnt((left & -left) - 1)
            left &= left - 1
            x, y, row = 1.0 * (place >> 3), 1.0 * (place & 7), slot * 512 + place * 8
            best, old = load_row(squares, row), load_row(nearest, row)
            square = row_to_triangle(terms, x, y, z)
            store_row(nearest, row, old + qd.select(square < best, face - old, 0 * old))
            store_row(squares, row, vmin(square, best))


@simd_kernel
def update_distances(
    tiles: TilesView, slots: Ints, count: int, starts: Ints, done: int, batch: int, owner: Ints, centre: Vecs,
    half: Vecs, points: Vecs, faces: IVecs, first_face: int, last_face: int, band: float, squares: Rows,
    nearest: IRows,
) -> None:  # fmt: skip
    """Update each tile's squared distances and closest faces from the patches in the tiles round it."""
    in_runs_of(4)
    for job in range(count):
        slot = slots[job]
        corner = 8 * to_float(tile_of(tiles, slot))
        for side in range(27):
            beside = tiles.neighbours[slot * 27 + (side + 13) % 27]
            first, end = starts[beside] + done, qd.min(starts[beside] + done + batch, starts[beside + 1])
            for group in range((end - first + 7) >> 3):
                patches, gap = batch_indices(first + 8 * group, end, 8), broadcast(0.0)
                for axis in qd.static(range(3)):
                    reach = gather_axis(half, patches, axis) + 3.5
                    gap = gap + _beyond(-1.0 * reach, reach, gather_axis(centre, patches, axis) - (corner[axis] + 3.5))
                bits = qd.Vector([1, 2, 4, 8, 16, 32, 64, 128])
                left = _any_bits(qd.select(gap < broadcast(band * band), bits, 0 * bits))
                left &= (1 << qd.min(end - first - 8 * group, 8)) - 1
                while left != 0:
                    patch = first + 8 * group + qd.math.popcnt((left & -left) - 1)
                    left &= left - 1
                    middle, size, face = vec_at(centre, patch) - corner, vec_at(half, patch), owner[patch]
                    rows = _rows_in_reach(squares, slot, middle - size, middle + size, band)
                    if (rows[0] | rows[1]) != 0 and first_face <= face < last_face:
                        a, b, c = [vec_at(points, faces[face][k]) - corner for k in qd.static(range(3))]
                        _update_rows(a, b, c, face, slot, rows, squares, nearest)


@simd_kernel
def read_nearest(
    tiles: TilesView, nearest: Ints, points: Vecs, faces: IVecs, values: Floats, channels: int, at: Vecs, count: int,
    found: Floats, away: Floats,
) -> None:  # fmt: skip
    """Read each point's values on the nearest of the faces that are nearest to the eight samples round it."""
    in_runs_of(128)
    for run in range((count + 15) >> 4):
        known, listed = qd.Vector([0x7FFFFFFF, 0, 0]), qd.Vector.zero(qd.i32, 8)
        i, j, k, zero = listed, listed, listed, broadcast(0.0)
        ax, ay, az, bx, by, bz, cx, cy, cz = zero, zero, zero, zero, zero, zero, zero, zero, zero
        for n in range(16 * run, qd.min(16 * run + 16, count)):
            x, y, z = at[n][0], at[n][1], at[n][2]
            base = truncate(qd.floor(vec_at(at, n)))
            if ((base[0] ^ known[0]) | (base[1] ^ known[1]) | (base[2] ^ known[2])) != 0:  # A cube has several points.
                known, slot = base, find_tile(tiles, base >> 3)
                samples = [index_near(tiles.neighbours, slot, (base & 7) + cube_corner(m)) for m in qd.static(range(8))]
                listed = qd.Vector([nearest[index] for index in qd.static(samples)])
                i, j, k = [gather_axis(faces, qd.max(listed, 0), m) for m in qd.static(range(3))]
                ax, ay, az, bx, by, bz, cx, cy, cz = [
                    gather_axis(points, (i, j, k)[qd.static(m // 3)], m % 3) for m in qd.static(range(9))
                ]
            a, b, c = (ax - x, ay - y, az - z), (bx - x, by - y, bz - z), (cx - x, cy - y, cz - z)
            squares, u, v, w, p, q, r = closest_on_triangles(a, b, c)
            squares = qd.select(listed >= 0, squares, broadcast(1e30))
            best, least = 0, squares[0]
            for m in qd.static(range(1, 8)):
                best, least = qd.select(squares[m] < least, m, best), vmin(squares[m], least)
            # The faces nearest to the samples may miss the point by half a cell, so values run a little past an edge.
            shares, beyond = qd.Vector([u[best], v[best], w[best]]), qd.Vector([p[best], q[best], r[best]])
            shares = shares + (beyond - shares) * qd.select(beyond.min() < -1e5, 0.0, 3 / qd.max(-beyond.min(), 3.0))
            shares = shares * qd.select(least < 1e30, 1.0, 0.0)
            rows, away[n] = [each[best] * channels for each in qd.static((i, j, k))], qd.sqrt(least)
            for channel in range(channels):
                found[n * channels + channel] = vdot(shares, [values[row + channel] for row in qd.static(rows)])
