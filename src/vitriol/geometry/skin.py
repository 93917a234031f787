"""The distance field of closed triangles that may fold and cross, quickly enough for every frame. Lengths are cells."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vitriol.core.device import current_device
from vitriol.core.field import Field
from vitriol.core.kernels import Buffer, Floats, Ints, IVecs, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles, TilesView, find_tile, index_near, sample_at, tile_of
from vitriol.geometry.patches import WIDEST, corners_of, cut_patches
from vitriol.geometry.thin_walls import THINNEST
from vitriol.geometry.winding import enclosed_tiles, winding_numbers
from vitriol.numerics.binning import bin_particles
from vitriol.numerics.redistance import redistance
from vitriol.numerics.rows import load_row, store_row

WIDEST_BAND = TILE - WIDEST
_GPU_BATCH = 16  # Patches taken from each tile in one launch: GPU drivers cut long loops short.


class Skin:
    """Triangles, of which the first `closed` enclose matter and the rest are sheets. By default all are closed."""

    def __init__(self, points: np.ndarray, faces: np.ndarray, closed: int | None = None) -> None:
        self.points, self.faces = np.ascontiguousarray(points, np.float32), np.ascontiguousarray(faces, np.int32)
        self.closed = len(faces) if closed is None else closed
        self.patches = cut_patches(self.points, self.faces)

    def distance(self, band: float, wanted: Callable[[np.ndarray], np.ndarray] | None = None) -> Field:
        """Return the signed distance to the outside of whatever the faces wind round, up to `band`.

        wanted: flags, from their coordinates, the tiles in which more than the sign is needed.
        """
        patches = self.patches
        bins = bin_particles(Buffer(patches.centre), 1.0, band + float(patches.half.max(initial=0)))
        self._tiles = tiles = bins.tiles
        order, size = bins.order.read(), tiles.slots * TILE_VALUES
        slots = np.arange(2, tiles.slots, dtype=np.int32)
        slots = slots if wanted is None else slots[wanted(tiles.coords)]
        self._nearest = Buffer(np.full(size, -1, np.int32))
        listed = [Buffer(column.take(order, 0)) for column in (patches.face, patches.centre, patches.half)]
        most = max(int(np.diff(bins.starts.read()).max()), 1)
        batch = _GPU_BATCH if current_device().is_gpu else most

        def lowered(first: int, last: int, nearest: Buffer) -> Buffer:
            squares = Buffer(np.full(size, band * band, np.float32))
            for done in range(0, most, batch):
                _lower(
                    tiles.view, slots, len(slots), bins.starts.constant, done, batch,
                    *(column.constant for column in listed), self.points, self.faces, first, last, band, squares,
                    nearest,
                )  # fmt: skip
            return squares

        values, buried = lowered(0, self.closed, self._nearest), Buffer.zeros(size, np.int32)
        winding = winding_numbers(bins, patches, self.points, self.faces, self.closed)
        _sign(tiles.view, self.points, self.faces, winding.constant, self._nearest, values, buried)
        values.host[: 2 * TILE_VALUES] = np.repeat([band, -band], TILE_VALUES)
        inside = enclosed_tiles(tiles.coords, winding.read()[2 * TILE_VALUES + 7 :: TILE_VALUES] != 0)
        field = Field(Tiles(tiles.coords, inside), values, 1.0)
        if buried.read().any():
            np.minimum(redistance(field, buried.read() != 0).values, field.values, out=field.values)
        if self.closed < len(self.faces):
            nearest = Buffer(np.full(size, -1, np.int32))
            widened = np.sqrt(lowered(self.closed, len(self.faces), nearest).read()) - np.float32(THINNEST / 2)
            nearer = (nearest.read() >= 0) & (widened < field.values)
            field.values[nearer], self._nearest.host[nearer] = widened[nearer], nearest.read()[nearer]
        return field

    def read(self, values: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (points, channels) values at the surface nearest to each of `at`, and how far off that is.

        It searches the band of the last `distance`. Beyond that, values are zero and the distance is huge.
        """
        found, away = np.empty(len(at) * values.shape[1], np.float32), np.empty(len(at), np.float32)
        flat = np.ascontiguousarray(values, np.float32).ravel()
        _read(
            self._tiles.view, self._nearest.constant, self.points, self.faces, flat, values.shape[1], at, len(at),
            found, away,
        )  # fmt: skip
        return found.reshape(len(at), values.shape[1]), away


@func
def _unit_normal(a: Vec, b: Vec, c: Vec) -> Vec:
    """Return zero for a sliver, whose normal is mostly rounding error and whose edges are all there is to it."""
    normal = (b - a).cross(c - b)
    proper = normal.norm_sqr() > 1e-7 * qd.max((b - a).norm_sqr(), (c - b).norm_sqr())
    return normal * qd.select(proper, 1 / qd.max(normal.norm(), 1e-20), 0.0)


@func
def _edge_terms(start: Vec, end: Vec, normal: Vec) -> Any:
    """Return an edge's start, direction and outward side as rows, and its length."""
    length = (end - start).norm()
    along = qd.select(length > 1e-6, (end - start) / qd.max(length, 1e-6), qd.Vector([1.0, 0.0, 0.0]))
    return qd.Matrix.rows([start, along, along.cross(normal)]), length


@func
def _row_to_edge(edge: Static, length: float, x: float, y: float, z: Static) -> Any:
    """Return how far each sample of a row is from an edge, squared, and how far it is outside it."""
    dx, dy, dz = x - edge[0, 0], y - edge[0, 1], z - edge[0, 2]
    along = dx * edge[1, 0] + dy * edge[1, 1] + dz * edge[1, 2]
    on = qd.min(qd.max(along, 0.0), length)
    ex, ey, ez = dx - on * edge[1, 0], dy - on * edge[1, 1], dz - on * edge[1, 2]
    return ex * ex + ey * ey + ez * ez, dx * edge[2, 0] + dy * edge[2, 1] + dz * edge[2, 2]


@func
def _within(low: float, high: float, square: float) -> Any:
    """Return the range of a tile's samples whose squared distance from an interval is under `square`."""
    reach = qd.sqrt(qd.max(square, 0.0))
    return qd.max(qd.ceil(low - reach, qd.i32), 0), qd.min(qd.floor(high + reach, qd.i32) + 1, 8)


@kernel
def _lower(
    tiles: TilesView, slots: Ints, count: int, starts: Ints, done: int, batch: int, owner: Ints, centre: Vecs,
    half: Vecs, points: Vecs, faces: IVecs, first_face: int, last_face: int, band: float, squares: Floats,
    nearest: Ints,
) -> None:  # fmt: skip
    """Lower each tile's squared distances by the patches in the tiles round it, a row at a time with no branches."""
    in_runs_of(4)
    for job in range(count):
        slot = slots[job]
        corner = qd.cast(tile_of(tiles, slot) * 8, qd.f32)
        for side in range(27):
            beside = tiles.neighbours[slot * 27 + (side + 13) % 27]
            for patch in range(starts[beside] + done, qd.min(starts[beside] + done + batch, starts[beside + 1])):
                low, high = centre[patch] - corner - half[patch], centre[patch] - corner + half[patch]
                gap, face = qd.max(low - 7, -high, 0.0), owner[patch]
                if gap.norm_sqr() < band * band and first_face <= face < last_face:
                    p, q, r = corners_of(points, faces, face)
                    a, b, c = p - corner, q - corner, r - corner
                    normal = _unit_normal(a, b, c)
                    ab, ab_length = _edge_terms(a, b, normal)
                    bc, bc_length = _edge_terms(b, c, normal)
                    ca, ca_length = _edge_terms(c, a, normal)
                    z = qd.Vector([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])
                    deep = qd.max(low[2] - z, z - high[2], 0.0) ** 2
                    left = band * band - gap[2] * gap[2]
                    first_x, end_x = _within(low[0], high[0], left - gap[1] * gap[1])
                    for x in range(first_x, end_x):
                        across = qd.max(low[0] - x, x - high[0], 0.0) ** 2
                        first_y, end_y = _within(low[1], high[1], left - across)
                        for y in range(first_y, end_y):
                            row = slot * 512 + x * 64 + y * 8
                            aside = across + qd.max(low[1] - y, y - high[1], 0.0) ** 2
                            best = load_row(squares, row)
                            if (best - deep).max() > aside:
                                to_ab, past_ab = _row_to_edge(ab, ab_length, x, y, z)
                                to_bc, past_bc = _row_to_edge(bc, bc_length, x, y, z)
                                to_ca, past_ca = _row_to_edge(ca, ca_length, x, y, z)
                                above = (x - a[0]) * normal[0] + (y - a[1]) * normal[1] + (z - a[2]) * normal[2]
                                over = qd.max(past_ab, past_bc, past_ca) < 0
                                square = qd.select(over, above * above, qd.min(to_ab, to_bc, to_ca))
                                store_row(nearest, row, qd.select(square < best, face, load_row(nearest, row)))
                                store_row(squares, row, qd.min(square, best))


@kernel
def _sign(
    tiles: TilesView, points: Vecs, faces: IVecs, winding: Ints, nearest: Ints, values: Floats, buried: Ints
) -> None:
    """Turn squares into signed distances, and flag the samples that have matter beyond their nearest face too."""
    in_runs_of(4096)
    for index in range(1024, tiles.slots * 512):
        distance = qd.sqrt(values[index])
        if winding[index] != 0:
            if nearest[index] >= 0:
                a, b, c = corners_of(points, faces, nearest[index])
                behind = (b - a).cross(c - b).dot(a - sample_at(tiles, index))
                if winding[index] != qd.select(behind >= 0, 1, -1) and distance > 0.002:
                    buried[index], nearest[index] = 1, -1
            distance = -qd.max(distance, 1e-6)
        values[index] = distance


@func
def _projected(a: Vec, b: Vec, c: Vec) -> Vec:
    """Return the shares of a triangle's corners in the point of its plane that is nearest to zero."""
    normal = _unit_normal(a, b, c)
    shares = qd.Vector([b.cross(c - b).dot(normal), c.cross(a - c).dot(normal), a.cross(b - a).dot(normal)])
    return qd.select(shares.sum() > 1e-12, shares / qd.max(shares.sum(), 1e-12), -1e6)


@func
def _closest(a: Vec, b: Vec, c: Vec) -> Vec:
    """Return the shares of a triangle's corners in its point that is nearest to zero."""
    shares = _projected(a, b, c)
    if shares.min() < 0:
        least = 3e38
        for n, start, end in qd.static(((0, a, b), (1, b, c), (2, c, a))):
            on = qd.math.clamp(start.dot(start - end) / qd.max((end - start).norm_sqr(), 1e-20), 0.0, 1.0)
            square = (start + on * (end - start)).norm_sqr()
            if square < least:
                least = square
                shares[n], shares[(n + 1) % 3], shares[(n + 2) % 3] = 1 - on, on, 0.0
    return shares


@kernel
def _read(
    tiles: TilesView, nearest: Ints, points: Vecs, faces: IVecs, values: Floats, channels: int, at: Vecs, count: int,
    found: Floats, away: Floats,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for n in range(count):
        base = qd.floor(at[n], qd.i32)
        slot = find_tile(tiles, base >> 3)
        least, best, last, shares = 1e30, 0, -1, qd.Vector.zero(qd.f32, 3)
        for k in range(8):
            face = nearest[index_near(tiles.neighbours, slot, (base & 7) + qd.Vector([k >> 2, k >> 1 & 1, k & 1]))]
            if face >= 0 and face != last:
                p, q, r = corners_of(points, faces, face)
                a, b, c = p - at[n], q - at[n], r - at[n]
                own, last = _closest(a, b, c), face
                square = (own[0] * a + own[1] * b + own[2] * c).norm_sqr()
                if square < least:
                    least, best, shares = square, face, own
        away[n] = qd.sqrt(least)
        # The faces nearest to the samples may miss the point by half a cell, so values run on a little past an edge.
        p, q, r = corners_of(points, faces, best)
        beyond = _projected(p - at[n], q - at[n], r - at[n])
        beyond = shares + (beyond - shares) * qd.select(beyond.min() < -1e5, 0.0, 3 / qd.max(-beyond.min(), 3.0))
        for channel in range(channels):
            corners = qd.Vector([values[faces[best][k] * channels + channel] for k in qd.static(range(3))])
            found[n * channels + channel] = beyond.dot(corners)
