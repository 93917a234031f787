"""The zero level of a field with one point to each sheet in a cube (Gibson 1998; Nielson 2004), for use as a cutter.

It has a third of the faces that `contour` gives. It is closed, oriented and manifold. A cube's corners are numbered
with x slowest, and its edge 4 a + n runs along the axis a, on the far side of the next axis if n & 2 and of the last
if n & 1.
"""

import functools
import itertools

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, IVec, Static, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.field import Field
from vitriol.core.maths import cube_corner
from vitriol.core.tiles import TILE_VALUES, Slot, Tiles, TilesView, index_near, sample_at, within

_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)), np.int32)


def surface_net(field: Field) -> tuple[np.ndarray, np.ndarray]:
    """Return points, in metres from the field's origin, and the triangles round its samples that are below zero."""
    holding = field.tiles.coords[field.buffer.read().reshape(-1, TILE_VALUES)[Slot.FIRST :].min(1) < 0]
    tiles = Tiles(np.concatenate([holding, field.tiles.inside])[:, None] - _CORNERS)
    slots = field.tiles.find(tiles.coords[:, None] + _CORNERS)
    cases, table = Buffer.zeros(tiles.slots * TILE_VALUES, np.int32), _table()
    _classify(slots, field.buffer.constant, len(tiles), cases)
    cubes = np.flatnonzero(cases.read() != 0).astype(np.int32)
    if not (count := len(cubes)):
        return np.zeros((0, 3)), np.zeros((0, 3), np.int32)
    resolved, sizes = np.empty(count, np.int32), np.empty(2 * count, np.int32)
    _resolve(tiles.view, cases.constant, table, cubes, count, resolved, sizes)
    sheets, quads = (np.append(0, each.cumsum()).astype(np.int32) for each in sizes.reshape(2, -1))
    homes, offsets = np.empty((sheets[-1], 3), np.int32), np.empty((sheets[-1], 3), np.float32)
    faces = np.empty((2 * quads[-1], 3), np.int32)
    _place(
        tiles.view, slots, field.buffer.constant, table, cubes, count, resolved, sheets, cases, homes.ravel(), offsets
    )
    _connect(tiles.view, cases.constant, table, cubes, count, resolved, sheets, quads, offsets, faces.ravel())
    return (homes + offsets.astype(np.float64)) * field.cell, faces


@functools.cache
def _table() -> np.ndarray:
    """Return 14 numbers for each case: each edge's sheet or -1, the number of sheets, and the pinched face or -1.

    Sheets keep apart corners that are below zero on a face's diagonal. One that then crosses a face twice pinches it.
    """
    ends = [((n >> 1) * (4 >> (a + 1) % 3) + (n & 1) * (4 >> (a + 2) % 3), 4 >> a) for a in range(3) for n in range(4)]
    edges, rows = [{low, low + step} for low, step in ends], []
    for case in range(256):
        below = [{c for c in edge if case >> c & 1} for edge in edges]
        sheet, doubled = [n if len(each) == 1 else -1 for n, each in enumerate(below)], dict[int, list[int]]()
        for face, (axis, side) in enumerate(itertools.product(range(3), (0, 1))):
            own = [n for n in range(12) if sheet[n] >= 0 and all(c >> 2 - axis & 1 == side for c in edges[n])]
            for m, n in itertools.combinations(own, 2):
                if len(own) == 2 or below[m] == below[n]:
                    sheet = [sheet[m] if each == sheet[n] else each for each in sheet]
            doubled |= {face: own} if len(own) == 4 else {}
        pinched = [face for face, own in doubled.items() if len({sheet[n] for n in own}) == 1]
        names = sorted(set(sheet) - {-1})
        rows.append([*(names.index(each) if each >= 0 else -1 for each in sheet), len(names), max(pinched, default=-1)])
    return np.array(rows, np.int32).ravel()


@func
def _value(slots: Static, values: Static, tile: int, local: IVec) -> float:
    """Return a sample from 0 to 8 along each axis of a tile, given the `slots` of the eight tiles from each one."""
    home = slots[8 * tile + (local[0] >> 3) * 4 + (local[1] >> 3) * 2 + (local[2] >> 3)]
    return values[home * 512 + (local[0] & 7) * 64 + (local[1] & 7) * 8 + (local[2] & 7)]


@func
def _step(axis: int) -> IVec:
    return cube_corner(4 >> axis % 3)


@kernel
def _classify(slots: Ints, values: Floats, count: int, cases: Ints) -> None:
    """Give each cube that the surface crosses a bit for each corner that is below zero."""
    in_runs_of(512)
    for row in range(64 * count):
        signs = qd.Vector([0, 0, 0, 0])
        for n in qd.static(range(4)):
            x, y = (row >> 3 & 7) + (n >> 1), (row & 7) + (n & 1)
            place, start = 8 * (row >> 6) + (x >> 3) * 4 + (y >> 3) * 2, (x & 7) * 64 + (y & 7) * 8
            first, bits = slots[place] * 512 + start, qd.select(values[slots[place + 1] * 512 + start] < 0, 256, 0)
            for z in range(8):
                bits |= qd.select(values[first + z] < 0, 1 << z, 0)
            signs[n] = bits
        if signs.max() > 0 and signs.min() < 511:
            for z in range(8):
                case = ((signs >> z & 3) << qd.Vector([0, 2, 4, 6])).sum()
                cases[1024 + 8 * row + z] = qd.select(case == 255, 0, case)


@kernel
def _resolve(tiles: TilesView, cases: Ints, table: Ints, cubes: Ints, count: int, resolved: Ints, sizes: Ints) -> None:
    """Choose each cube's row of the table, and count its points and quads.

    Two cubes that pinch one face would give four quads an edge, so both take the other diagonal (Wenger 2013).
    """
    in_runs_of(2048)
    for n in range(count):
        case = cases[cubes[n]]
        row, face = case, table[14 * case + 13]
        if face >= 0:
            beside = within(cubes[n]) + (2 * (face & 1) - 1) * _step(face >> 1)
            if table[14 * cases[index_near(tiles.neighbours, cubes[n] >> 9, beside)] + 13] == face ^ 1:
                row = case ^ 255
        resolved[n], sizes[n] = row | (case & 1) << 8, table[14 * row + 12]
        sizes[count + n] = ((case ^ case >> 1) & 1) + ((case ^ case >> 2) & 1) + ((case ^ case >> 4) & 1)


@kernel
def _place(
    tiles: TilesView, slots: Ints, values: Floats, table: Ints, cubes: Ints, count: int, resolved: Ints, sheets: Ints,
    numbers: Ints, homes: Ints, offsets: Vecs,
) -> None:  # fmt: skip
    """Put each sheet's point at the mean of its crossings, from its cube's corner. Leave each cube its number."""
    in_runs_of(1024)
    for n in range(count):
        tile, local, home = (cubes[n] >> 9) - 2, within(cubes[n]), sample_at(tiles, cubes[n])
        corners = qd.Vector([_value(slots, values, tile, local + cube_corner(c)) for c in qd.static(range(8))])
        numbers[cubes[n]] = n
        for point in range(sheets[n], sheets[n + 1]):
            total, crossings = qd.Vector.zero(qd.f32, 3), 0
            for edge in range(12):
                if table[14 * (resolved[n] & 255) + edge] == point - sheets[n]:
                    axis = edge >> 2
                    low = (edge >> 1 & 1) * (4 >> (axis + 1) % 3) + (edge & 1) * (4 >> (axis + 2) % 3)
                    # A crossing keeps from the ends of its edge, so that no two points coincide.
                    share = qd.math.clamp(corners[low] / (corners[low] - corners[low + (4 >> axis)]), 0.02, 0.98)
                    total, crossings = total + cube_corner(low) + share * _step(axis), crossings + 1
            offsets[point] = total / crossings
            for a in qd.static(range(3)):
                homes[3 * point + a] = home[a]


@kernel
def _connect(
    tiles: TilesView, numbers: Ints, table: Ints, cubes: Ints, count: int, resolved: Ints, sheets: Ints, quads: Ints,
    offsets: Vecs, faces: Ints,
) -> None:  # fmt: skip
    """Join the points round each crossed edge that leaves a cube's first corner, split along the shorter diagonal."""
    in_runs_of(1024)
    for n in range(count):
        first = 6 * quads[n]
        for axis in range(3):
            if table[14 * (resolved[n] & 255) + 4 * axis] >= 0:
                left, down, ring = _step(axis + 1), _step(axis + 2), qd.Vector([0, 0, 0, 0])
                for k in range(4):
                    back = within(cubes[n]) - (k >> 1) * left - (k & 1) * down
                    cube = numbers[index_near(tiles.neighbours, cubes[n] >> 9, back)]
                    ring[k] = sheets[cube] + table[14 * (resolved[cube] & 255) + 4 * axis + k]
                a, b, c, d = ring[0], ring[2], ring[3], ring[1]
                one, other = offsets[a] - offsets[c] + left + down, offsets[b] - offsets[d] - left + down
                if resolved[n] < 256:
                    b, d = d, b
                if one.norm_sqr() > other.norm_sqr():
                    a, b, c, d = b, c, d, a
                for k, point in qd.static(enumerate((a, b, c, a, c, d))):
                    faces[first + k] = point
                first += 6
