"""Exact distances from the lattice to triangles nearby. Lengths are in cells, and triangles are (m, 3, 3) corners."""

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    IRows,
    IVecs,
    Rows,
    Vecs,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.field import Field
from vitriol.core.mesh import faces_near
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles, TilesView, sample_at, tile_of
from vitriol.geometry.closest_point import closest_on_outline, row_to_triangle, triangle_terms
from vitriol.numerics.simd.lane_maths import reduce_max, vmax, vmin
from vitriol.numerics.simd.rows import broadcast, load_row, store_row, vec_at

_LONGEST = 12.0  # Longer triangles are split, so that each one's box stays close to it.
_BATCH = 100_000  # Triangles sorted into tiles at a time, which bounds the memory for a dense scan.
_ROUND = 512  # Triangles a tile takes in one launch: GPU drivers cut long loops short.


def split(triangles: np.ndarray, longest: float, box: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Halve triangles until no edge is over `longest`. Return the pieces, and the triangle that each is part of.

    box: pieces that miss it are dropped, and those that are within it are left whole.
    """
    source = np.arange(len(triangles))
    done, sources = [triangles[:0]], [source[:0]]
    while len(triangles):
        edges = triangles - triangles[:, [1, 2, 0]]
        lengths = np.einsum("ijk,ijk->ij", edges, edges)
        long, kept = (lengths > longest**2).any(1), np.ones(len(triangles), bool)
        if box is not None:
            low, high = triangles.min(1), triangles.max(1)
            kept = ((low <= box[1]) & (high >= box[0])).all(1)
            long &= kept & ((low < box[0]) | (high > box[1])).any(1)
        done.append(triangles[kept & ~long])
        sources.append(source[kept & ~long])
        rows, first = np.flatnonzero(long), lengths[long].argmax(1)
        a, b, c = (triangles[rows, (first + n) % 3] for n in range(3))
        middle = (a + b) / 2
        triangles = np.concatenate([np.stack([a, middle, c], 1), np.stack([middle, b, c], 1)])
        source = np.tile(source[rows], 2)
    return np.concatenate(done), np.concatenate(sources)


def cropped_to(points: np.ndarray, faces: np.ndarray, box: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return triangles that cover all of some faces that is in a box, and little more, and the face of each."""
    if box is None:
        return points[faces], np.arange(len(faces))
    near = np.flatnonzero(faces_near(points, faces, box))
    pieces, source = split(points[faces[near]], _LONGEST, box)
    return pieces, near[source]


def tiles_in_band(triangles: np.ndarray, band: float) -> Tiles:
    """Return the tiles that a distance field of some triangles needs."""
    pieces, _ = split(triangles, _LONGEST)
    found = (Tiles(_reached(pieces[start : start + _BATCH], band)[0]).coords for start in range(0, len(pieces), _BATCH))
    return Tiles(np.concatenate([np.zeros((0, 3), int), *found]))


def unsigned_distance(triangles: np.ndarray, band: float) -> tuple[Field, np.ndarray]:
    """Return the distance to the triangles, up to `band`, and for each of its values the step to the nearest point."""
    pieces, _ = split(triangles, _LONGEST)
    batches = [pieces[start : start + _BATCH] for start in range(0, len(pieces), _BATCH)]
    tiles = tiles_in_band(pieces, band)
    field, steps = Field.filled(tiles, 1.0, band, -band), Buffer.zeros((tiles.slots * TILE_VALUES, 3))
    squares, nearest = Buffer.empty(len(steps)), Buffer.zeros(len(steps), np.int32)
    squares.host[...] = band**2
    for batch in batches:
        coords, piece = _reached(batch, band)
        slots = tiles.find(coords)
        listed = Buffer(piece[np.argsort(slots, kind="stable")].astype(np.int32))
        counts = np.bincount(slots, minlength=tiles.slots)
        ends = np.cumsum(counts)
        # Corners are measured from a sample beside them, so float32 is as exact far from the origin as near it.
        anchors = np.floor(batch[:, 0])
        corners = Buffer((batch - anchors[:, None]).astype(np.float32).reshape(-1, 3))
        arrays = Buffer(anchors.astype(np.int32)).constant, corners.constant
        for done in range(0, counts.max(), _ROUND):
            busy = np.flatnonzero(counts > done)
            first = ends[busy] - counts[busy] + done
            work = np.stack([busy, first, np.minimum(first + _ROUND, ends[busy])], 1).astype(np.int32)
            _find_nearest(
                tiles.view, Buffer(work).constant, len(work), listed.constant, *arrays, band, squares, nearest
            )
        _find_steps(tiles.view, *arrays, band, nearest, field.buffer, steps)
    return field, steps.read()


def region_leaders(distance: Field) -> np.ndarray:
    """For each sample of an unsigned distance, return the index of a sample on the same side of the surface.

    Most samples of a tile name the same few, so only those need an inside test.
    """
    leaders = Buffer.zeros(len(distance.buffer), np.int32)
    _find_leaders(distance.buffer.constant, distance.tiles.slots, leaders)
    return leaders.read()


def ragged_indices(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return every pair (n, k) with k below `counts[n]`."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def _reached(triangles: np.ndarray, band: float) -> tuple[np.ndarray, np.ndarray]:
    """Pair each triangle with the tiles that its band may reach, and those that interpolate toward them."""
    a, b, c = triangles.swapaxes(0, 1)  # NumPy reduces along a short axis many times slower.
    low = np.floor((np.minimum(np.minimum(a, b), c) - band) / TILE).astype(np.int64)
    size = np.floor((np.maximum(np.maximum(a, b), c) + band) / TILE).astype(np.int64) - low + 1
    piece, n = ragged_indices(size[:, 0] * size[:, 1] * size[:, 2])
    n, z = np.divmod(n, size[:, 2].take(piece))
    return low.take(piece, 0) + np.stack([*np.divmod(n, size[:, 1].take(piece)), z], 1), piece


@simd_kernel
def _find_nearest(
    tiles: TilesView, work: IVecs, count: int, listed: Ints, anchors: IVecs, corners: Vecs, band: float, squares: Rows,
    nearest: IRows,
) -> None:  # fmt: skip
    """Lower each sample's squared distance by some triangles of its tile, and number the nearest from 1."""
    in_runs_of(4)
    for job in range(count):
        slot, zero = work[job][0], broadcast(0.0)
        tile, z = tile_of(tiles, slot), qd.Vector([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])
        for entry in range(work[job][1], work[job][2]):
            n = listed[entry]
            shift = qd.Vector([qd.cast(anchors[n][k] - 8 * tile[k], qd.f32) for k in qd.static(range(3))])
            a, b, c = [vec_at(corners, 3 * n + k) + shift for k in qd.static(range(3))]
            low, high, terms = vmin(vmin(a, b), c), vmax(vmax(a, b), c), triangle_terms(a, b, c)
            deep = vmax(vmax(low[2] - z, z - high[2]), zero)
            for x in range(qd.max(qd.ceil(low[0] - band, qd.i32), 0), qd.min(qd.floor(high[0] + band, qd.i32), 7) + 1):
                aside = qd.max(low[0] - x, x - high[0], 0.0) ** 2
                reach = qd.sqrt(qd.max(band * band - aside, 0.0))
                first, last = qd.max(qd.ceil(low[1] - reach, qd.i32), 0), qd.min(qd.floor(high[1] + reach, qd.i32), 7)
                for y in range(first, last + 1):
                    row, across = slot * 512 + x * 64 + y * 8, aside + qd.max(low[1] - y, y - high[1], 0.0) ** 2
                    best = load_row(squares, row)
                    if reduce_max(best - deep * deep) > across:  # Its box is nearer than the best.
                        found, own = row_to_triangle(terms, x, y, z), load_row(nearest, row)
                        store_row(nearest, row, qd.select(found < best, 0 * own + (n + 1), own))
                        store_row(squares, row, vmin(found, best))


@kernel
def _find_steps(
    tiles: TilesView, anchors: IVecs, corners: Vecs, band: float, nearest: Ints, distance: Floats, steps: Vecs
) -> None:
    """Measure the samples that have a nearest triangle, and forget it."""
    in_runs_of(2048)
    for index in range(tiles.slots * 512):
        if nearest[index] > 0:
            n = nearest[index] - 1
            shift = qd.cast(anchors[n] - sample_at(tiles, index), qd.f32)
            a, b, c = corners[3 * n] + shift, corners[3 * n + 1] + shift, corners[3 * n + 2] + shift
            ab, bc, ca = b - a, c - b, a - c
            normal = ab.cross(bc)
            # A sliver's normal is mostly rounding error, and its edges are all there is to it.
            has_face = normal.norm_sqr() > 1e-7 * (qd.max(a, b, c) - qd.min(a, b, c)).norm_sqr()
            normal *= qd.select(has_face, 1 / qd.max(normal.norm(), 1e-20), 0.0)
            step = normal * normal.dot(a)
            if qd.min(ab.cross(normal).dot(a), bc.cross(normal).dot(b), ca.cross(normal).dot(c)) <= 0:
                step = closest_on_outline(a, b, c, ab, bc, ca)
            nearest[index], distance[index], steps[index] = 0, qd.min(step.norm(), band), step


@kernel
def _find_leaders(distance: Floats, slots: int, leaders: Ints) -> None:
    in_runs_of(16)
    for slot in range(2, slots):
        for index in range(slot * 512, slot * 512 + 512):
            leader = index
            for axis in qd.static(range(3)):
                if (index >> (3 * axis)) & 7 > 0:
                    before = index - (1 << (3 * axis))
                    # The empty balls about two samples overlap, so the edge between them is clear.
                    if qd.min(distance[index], distance[before]) > 0.02 and distance[index] + distance[before] > 1.02:
                        leader = qd.min(leader, leaders[before])
            leaders[index] = leader
