"""Exact distances from the lattice to triangles nearby. Lengths are in cells, and triangles are (m, 3, 3) corners."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, IVecs, Vecs, in_runs_of, kernel, qd
from vitriol.core.field import Field
from vitriol.core.mesh import faces_near
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles
from vitriol.geometry.closest_point import closest_on_outline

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
    for batch in batches:
        coords, piece = _reached(batch, band)
        slots = tiles.find(coords)
        listed = Buffer(piece[np.argsort(slots, kind="stable")].astype(np.int32))
        counts = np.bincount(slots, minlength=tiles.slots)
        ends = np.cumsum(counts)
        # Corners are measured from a sample beside them, so float32 is as exact far from the origin as near it.
        anchors = np.floor(batch[:, 0])
        corners = Buffer((batch - anchors[:, None]).astype(np.float32).reshape(-1, 3))
        arrays = listed.constant, Buffer(anchors.astype(np.int32)).constant, corners.constant
        for done in range(0, counts.max(), _ROUND):
            busy = np.flatnonzero(counts > done)
            first = ends[busy] - counts[busy] + done
            work = np.stack([busy, first, np.minimum(first + _ROUND, ends[busy])], 1).astype(np.int32)
            _update_distances(
                tiles.coords[busy - 2].astype(np.int32), work, len(work), *arrays, band, field.buffer, steps
            )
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
    deep, high = size[piece, 2], size[piece, 1]
    return low[piece] + np.stack([n // (deep * high), n // deep % high, n % deep], 1), piece


@kernel
def _update_distances(
    coords: IVecs,
    work: IVecs,
    count: int,
    listed: Ints,
    anchors: IVecs,
    corners: Vecs,
    band: float,
    distance: Floats,
    steps: Vecs,
) -> None:
    in_runs_of(32)
    for slab in range(count * 8):
        job, x = work[slab >> 3], slab & 7
        for entry in range(job[1], job[2]):
            n = listed[entry]
            shift = qd.cast(anchors[n] - coords[slab >> 3] * 8 - qd.Vector([x, 0, 0]), qd.f32)
            a, b, c = corners[3 * n] + shift, corners[3 * n + 1] + shift, corners[3 * n + 2] + shift
            low, high = qd.min(a, b, c), qd.max(a, b, c)
            aside = qd.max(low[0], -high[0], 0.0)
            if aside < band:
                reach = qd.sqrt(band * band - aside * aside)
                first, last = qd.max(qd.ceil(low - reach, qd.i32), 0), qd.min(qd.floor(high + reach, qd.i32), 7)
                ab, bc, ca = b - a, c - b, a - c
                normal = ab.cross(bc)
                # A sliver's normal is mostly rounding error, and its edges are all there is to it.
                has_face = normal.norm_sqr() > 1e-7 * (high - low).norm_sqr()
                normal *= qd.select(has_face, 1 / qd.max(normal.norm(), 1e-20), 0.0)
                out_ab, out_bc, out_ca = ab.cross(normal), bc.cross(normal), ca.cross(normal)
                for y in range(first[1], last[1] + 1):
                    for z in range(first[2], last[2] + 1):
                        index = job[0] * 512 + x * 64 + y * 8 + z
                        p = qd.Vector([0.0, qd.cast(y, qd.f32), qd.cast(z, qd.f32)])
                        best = distance[index] * distance[index]
                        if qd.max(low - p, p - high, 0.0).norm_sqr() < best:
                            pa, pb, pc = a - p, b - p, c - p
                            step = normal * normal.dot(pa)
                            if step.norm_sqr() < best:
                                if qd.min(out_ab.dot(pa), out_bc.dot(pb), out_ca.dot(pc)) <= 0:
                                    step = closest_on_outline(pa, pb, pc, ab, bc, ca)
                                if step.norm_sqr() < best:
                                    distance[index] = step.norm()
                                    steps[index] = step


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
