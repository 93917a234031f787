"""Marching octahedra: the zero level of a sparse field as a closed mesh of quads.

The field is sampled at nodes and cube centres. Each grid face owns the octahedron of its four corners and the two
centres beside it. These fill space and meet in triangles, so neighbours always agree on where the surface crosses.
"""

import numpy as np

from vitriol.core.errors import VitriolError, check_range
from vitriol.core.field import Field
from vitriol.core.kernels import Buffer, Floats, Ints, IVec, IVecs, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.maths import cube_corner
from vitriol.core.mesh import Mesh
from vitriol.core.tiles import AROUND, TILE_VALUES, Slot, Tiles, index_near, within
from vitriol.geometry.octahedron_table import CORNERS, Patch, cube_table, patch_table
from vitriol.geometry.splines import spline_indices, spline_sample, spline_weights


def contour(field: Field, *, centres: Field | None = None, margin: float = 0.05) -> Mesh:
    """Return the closed, oriented, manifold quad mesh round the samples of `field` that are below zero.

    centres: the values half a cell further along each axis. By default they are interpolated from the nodes.
    margin: the share of an edge that a point keeps from its ends, against slivers. 0 is the most accurate.

    Points are float32, in metres from `field.origin`, which is in the transform. "normal" is the field's gradient.
    """
    check_range("margin", margin, 0, 0.5)
    if centres is not None and not centres.tiles.same_as(field.tiles):
        raise VitriolError("The centres of a field are on other tiles than its nodes; move them with Field.on.")
    work = _crossed_tiles(field, centres)
    transform = np.eye(4)
    transform[:3, 3] = field.origin
    if not len(work):
        nothing = np.zeros((0, 3), np.float32)
        return Mesh(nothing, np.zeros((0, 4), np.int32), None, {"normal": nothing}, transform)

    # Rows for the two constant slots come first, so that `sources` is indexed like a table of neighbours.
    sources = Buffer(np.concatenate([np.zeros(54, np.int32), field.tiles.find(work.coords[:, None] + AROUND)]))
    nodes, view, patches = field.buffer.constant, work.view, patch_table().ravel()
    signs, cases, places = (Buffer.empty(work.slots * TILE_VALUES, np.int32) for _ in range(3))
    middles = Buffer.empty(work.slots * TILE_VALUES)
    given = nodes if centres is None else centres.buffer.constant
    _find_signs(sources, work.slots, nodes, given, int(centres is not None), signs, middles)

    counts = np.zeros(2 * work.slots, np.int32)
    _count(view.neighbours, work.slots, signs, cube_table(), patches, cases, places, counts)
    totals = counts.reshape(-1, 2).cumsum(0, dtype=np.int32)
    starts = totals.ravel() - counts

    point_count, quad_count = totals[-1]
    points, normals = np.empty((point_count, 3), np.float32), np.empty((point_count, 3), np.float32)
    quads = np.empty(4 * quad_count, np.int32)
    coords = np.pad(work.coords, ((2, 0), (0, 0)))
    _write_points(
        sources, view.neighbours, coords, work.slots, nodes, middles, patches, cases, places, starts,
        field.cell, margin, points, normals,
    )  # fmt: skip
    _write_quads(view.neighbours, work.slots, patches, cases, places, starts, quads)
    return Mesh(points, quads.reshape(-1, 4), None, {"normal": normals}, transform)


def _crossed_tiles(field: Field, centres: Field | None) -> Tiles:
    """Return the tiles, stored or not, whose cubes see both signs."""
    values = [each.buffer.read().reshape(-1, TILE_VALUES) for each in (field, centres) if each is not None]
    low, high = np.min([each.min(1) for each in values], 0), np.max([each.max(1) for each in values], 0)
    if not (np.isfinite(low).all() and np.isfinite(high).all()):
        raise VitriolError("A field to be meshed has values that are NaN or infinite; mend what made it.")
    if low[Slot.OUTSIDE] < 0:
        raise VitriolError("A field to be meshed is negative far from its tiles; make it negative inside only.")
    holding = [field.tiles.coords[low[Slot.FIRST :] < 0], field.tiles.inside]
    candidates = Tiles(np.concatenate(holding)[:, None] - CORNERS).coords
    seen = field.tiles.find(candidates[:, None] + CORNERS).reshape(-1, 8)
    return Tiles(candidates[(low[seen] < 0).any(1) & (high[seen] >= 0).any(1)])


@func
def _interpolate_centre(sources: Static, nodes: Static, slot: int, cube: IVec) -> float:
    """Return the mean of cubics along the four diagonals. A plain mean would dimple every curved surface."""
    near, far = 0.0, 0.0
    low, high = 3e38, -3e38
    for n in range(8):
        value = nodes[index_near(sources, slot, cube + cube_corner(n))]
        near += value
        far += nodes[index_near(sources, slot, cube + 3 * cube_corner(n) - 1)]
        low, high = qd.min(low, value), qd.max(high, value)
    return qd.min(qd.max((9 * near - far) / 64, low), high)


@kernel
def _find_signs(
    sources: Ints, slots: int, nodes: Floats, given: Floats, is_given: int, signs: Ints, middles: Floats
) -> None:
    in_runs_of(256)
    for row in range(2 * 64, slots * 64):
        slot, start = row >> 6, within(row * 8)
        below = qd.Vector.zero(qd.i32, 4)  # For each row of nodes round this row of cubes, nine signs.
        for n in qd.static(range(4)):
            first = index_near(sources, slot, start + qd.Vector([n >> 1, n & 1, 0]))
            for k in range(8):
                below[n] |= qd.select(nodes[first + k] < 0, 1 << k, 0)
            last = index_near(sources, slot, start + qd.Vector([n >> 1, n & 1, 8]))
            below[n] |= qd.select(nodes[last] < 0, 256, 0)
        for k in range(8):
            code = 0
            for n in qd.static(range(4)):
                code |= (below[n] >> k & 3) << (2 * n)
            cube = start + qd.Vector([0, 0, k])
            middle = qd.select(code == 0, 1.0, -1.0)
            if is_given:
                middle = given[index_near(sources, slot, cube)]
            elif 0 < code < 255:
                middle = _interpolate_centre(sources, nodes, slot, cube)
            middles[row * 8 + k] = middle
            signs[row * 8 + k] = code | qd.select(middle < 0, 256, 0)


@func
def _patch(cases: int, axis: int) -> int:
    return (axis * 64 + (cases >> (6 * axis) & 63)) * Patch.WIDTH


@kernel
def _count(
    neighbours: Ints, slots: int, signs: Ints, cubes: Ints, patches: Ints, cases: Ints, places: Ints, counts: Ints
) -> None:
    """Give each cube its three cases, and in `places` 14 bits for its points below their first index in the tile."""
    in_runs_of(4)
    for slot in range(2, slots):
        points, quads = 0, 0
        for index in range(slot * 512, slot * 512 + 512):
            code = signs[index]
            case, used = cubes[code] >> 11, cubes[code] & 2047
            for axis in qd.static(range(3)):
                beside = index_near(neighbours, slot, within(index) + cube_corner(4 >> axis))
                inside = code >> (4 >> axis) & 1  # A cube in a tile that was left out has one sign throughout.
                if beside >= 1024:
                    inside = signs[beside] >> 8
                case |= inside << (6 * axis + 5)
            if case == 0 or case == (1 << 18) - 1:
                case = 0
            else:
                for axis in qd.static(range(3)):
                    quads += patches[_patch(case, axis) + Patch.QUADS]
                    used |= qd.select(patches[_patch(case, axis) + Patch.HUB] != 0, 2048 << axis, 0)
            cases[index] = case
            places[index] = points << 14 | used
            points += qd.math.popcnt(used)
        counts[2 * slot] = points
        counts[2 * slot + 1] = quads


@func
def _site(sources: Static, neighbours: Static, nodes: Static, middles: Static, index: int, site: int) -> qd.math.vec4:
    """Return where one of a cube's 12 sites lies in its tile, in cells, and the value there."""
    cube = within(index) + cube_corner(qd.select(site < 8, site, (8 >> (site & 3)) & 7))
    at, value = qd.cast(cube, qd.f32), 0.0
    if site < 8:
        value = nodes[index_near(sources, index >> 9, cube)]
    else:
        at += 0.5
        value = middles[index_near(neighbours, index >> 9, cube)]
    return qd.Vector([at[0], at[1], at[2], value])


@func
def _gradient(sources: Static, nodes: Static, slot: int, at: Vec) -> Vec:
    base, weights, slopes = spline_weights(at)
    indices = spline_indices(sources, slot, qd.Matrix.rows([base, base + 1, base + 2]))
    return spline_sample(nodes, 0, indices, weights, slopes)[:3]


@kernel
def _write_points(
    sources: Ints,
    neighbours: Ints,
    coords: IVecs,
    slots: int,
    nodes: Floats,
    middles: Floats,
    patches: Ints,
    cases: Ints,
    places: Ints,
    starts: Ints,
    cell: float,
    margin: float,
    points: Vecs,
    normals: Vecs,
) -> None:
    in_runs_of(2048)
    for index in range(2 * 512, slots * 512):
        slot, left = index >> 9, places[index] & 16383
        point = starts[2 * slot] + (places[index] >> 14)
        while left != 0:
            place = qd.math.popcnt((left & -left) - 1)
            left &= left - 1
            ends = 8 * 16 + place - 3
            if place < 3:
                ends = 4 >> place
            elif place >= 11:
                ends = patches[_patch(cases[index], place - 11) + Patch.HUB]
            a = _site(sources, neighbours, nodes, middles, index, ends & 15)
            b = _site(sources, neighbours, nodes, middles, index, ends >> 4)
            share = qd.abs(a[3]) / qd.max(qd.abs(a[3] - b[3]), 1e-37)
            at = a[:3] + qd.min(qd.max(share, margin), 1 - margin) * (b[:3] - a[:3])
            normal = _gradient(sources, nodes, slot, at)
            if qd.abs(normal).max() < 1e-30:
                normal = (b[:3] - a[:3]) * qd.select(a[3] < 0, 1.0, -1.0)
            points[point] = (coords[slot] * 8 + at) * cell
            normals[point] = (normal / qd.abs(normal).max()).normalized()
            point += 1


@kernel
def _write_quads(
    neighbours: Ints, slots: int, patches: Ints, cases: Ints, places: Ints, starts: Ints, quads: Ints
) -> None:
    in_runs_of(4)
    for slot in range(2, slots):
        written = 4 * starts[2 * slot + 1]
        for index in range(slot * 512, slot * 512 + 512):
            if cases[index] != 0:
                for axis in range(3):
                    patch = _patch(cases[index], axis)
                    for n in range(4 * patches[patch + Patch.QUADS]):
                        corner = patches[patch + Patch.CORNERS + n]
                        owner = index_near(neighbours, slot, within(index) + cube_corner(corner >> 4))
                        earlier = qd.math.popcnt(places[owner] & ((1 << (corner & 15)) - 1))
                        quads[written] = starts[2 * (owner >> 9)] + (places[owner] >> 14) + earlier
                        written += 1
