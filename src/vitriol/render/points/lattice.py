"""A point cloud's density, on a lattice round the camera's target, and cone tracing through it.

The lattice is fixed, so nothing swims or pops, and its cells widen with distance, so it holds all of space. Only the
nodes beside points are ever visited.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    IVec,
    Static,
    Vec,
    Vecs,
    func,
    in_order,
    in_runs_of,
    kernel,
    qd,
)
from vitriol.core.maths import cube_corner, eased, triple
from vitriol.numerics.simd.lane_maths import to_float, to_int, vabs, vmax, vmin
from vitriol.numerics.simd.lanes import gather
from vitriol.numerics.simd.vectors import max_component, min_component, reciprocal, reduce_row, vadd
from vitriol.render.points.cloud import PointCloud, PointStyle, Streak
from vitriol.render.volumes.voxels import blend_one


class LatticeLayout(IntEnum):
    """The lattice. Each level of its pyramid has half the cells of the last on a side."""

    CELLS = 256
    SIDE = 257
    LEVELS = 6


class LatticeBounds(IntEnum):
    """Where the lattice lies, in view units."""

    CORE = 0  # The distance from the target within which cells are about even.
    LOW = 1  # The box round all that casts a shadow.
    HIGH = 4
    SIZE = 7


class DensitySums(IntEnum):
    """What a node sums over the points beside it."""

    CENTRE = 0
    COUNT = 3
    AREA = 4  # Their cross-sections.
    SHADE = 5  # The part of that which stops light.
    SIZE = 6


class DensityLattice:
    """One frame's cloud at a time.

    nodes: those beside points. `slots` has, for every node, one more than its place among them, or 0.
    sigma: for each node of each level, the extinction per view unit.
    """

    def __init__(self) -> None:
        sizes = [((LatticeLayout.CELLS >> level) + 1) ** 3 for level in range(LatticeLayout.LEVELS)]
        self._starts = np.cumsum([0, *sizes]).tolist()
        self.slots, self.sigma = Buffer.zeros(sizes[0], np.int32), Buffer.zeros(self._starts[-1])
        self.nodes, self._columns = np.zeros(0, np.int32), list[np.ndarray]()
        self.sums, self.span = Buffer.zeros(0), np.zeros(LatticeBounds.SIZE, np.float32)

    def load(self, cloud: PointCloud, core: float) -> None:
        """Replace the last frame's points. `core` is as in `LatticeBounds`."""
        _clear(self.nodes, len(self.nodes), self.slots, self.sigma)
        for level, columns in enumerate(self._columns, 1):
            _clear_columns(columns, len(columns), self._starts[level], (LatticeLayout.CELLS >> level) + 1, self.sigma)
        points = (cloud.places.constant, cloud.styles.constant, cloud.table.constant, cloud.count, core)
        found, count = np.empty(min(8 * cloud.count, self._starts[1]), np.int32), np.zeros(1, np.int32)
        _find(*points, self.slots, found, count)
        self.nodes = np.sort(found[: count[0]])
        self.sums = Buffer.zeros(len(self.nodes) * DensitySums.SIZE)
        self.span = np.array([core, *[1e9] * 3, *[-1e9] * 3], np.float32)
        _fill(*points, self.nodes, len(self.nodes), self.slots, self.sums, self.sigma, self.span)
        self._columns = _columns_over(self.nodes)
        for level, columns in enumerate(self._columns[1:], 2):
            side = (LatticeLayout.CELLS >> level) + 1
            _halve(columns, len(columns), self._starts[level - 1], self._starts[level], side, self.sigma)

    def shown_nodes(self, cloud: PointCloud) -> np.ndarray:
        """Return a mask that has each node beside a point that shows, and the even nodes round those."""
        if 8 * np.count_nonzero(cloud.rows.read() == int(Streak.NO_ROWS)) < cloud.count:  # Too few to pay for a search.
            return np.ones(len(self.nodes), bool)
        cells, shown = np.zeros((2, len(self.nodes) + 1), np.int32)
        points = (cloud.places.constant, cloud.rows.constant, cloud.count, float(self.span[LatticeBounds.CORE]))
        _mark_shown(*points, self.nodes, len(self.nodes), self.slots.constant, cells, shown)
        return shown[1:] != 0


def _columns_over(nodes: np.ndarray) -> list[np.ndarray]:
    """Return, for each coarser level, the numbers of the columns along z that some of the finest nodes reach."""
    reached, found = np.zeros((LatticeLayout.SIDE, LatticeLayout.SIDE), bool), []
    reached.reshape(-1)[nodes // int(LatticeLayout.SIDE)] = True
    for _level in range(1, LatticeLayout.LEVELS):
        for _axis in range(2):
            reached, between = reached[::2].copy(), reached[1::2]
            reached[1:] |= between
            reached[:-1] |= between
            reached = reached.T
        found.append(np.flatnonzero(reached).astype(np.int32))
    return found


@func
def in_lattice(point: Vec, core: float) -> Vec:
    """Return a place in cells."""
    return (point / qd.sqrt(point * point + core * core) * 0.9999 + 1.0) * (0.5 * LatticeLayout.CELLS)


@func
def cell_at(point: Vec, core: float) -> Vec:
    """Return the sides of the cells at a place."""
    stretch = 1.0 + point * point / (core * core)
    return stretch * qd.sqrt(stretch) * (2.0 * core / LatticeLayout.CELLS)


@func
def corner_of(place: Vec, corner: int) -> Any:
    """Return one of the eight nodes round a place in cells, and its weight."""
    cell, offset = qd.cast(place, qd.i32), cube_corner(corner)
    shares = qd.select(offset == 1, place - cell, 1.0 - (place - cell))
    return _number(cell + offset, LatticeLayout.SIDE), shares[0] * shares[1] * shares[2]


@func
def _number(node: IVec, side: int) -> int:
    return (node[0] * side + node[1]) * side + node[2]


@func
def _coords(number: int, side: int) -> IVec:
    return qd.Vector([number // (side * side), number // side % side, number % side])


@func
def _extinction_at(sigma: Static, start: int, side: int, place: Vec) -> float:
    """Return the level that begins at `start` and has `side` nodes a side, at a place in the finest cells."""
    scaled = place * ((side - 1) / LatticeLayout.CELLS)
    part, node = scaled - qd.floor(scaled), start + _number(to_int(qd.floor(scaled)), side)
    return blend_one(sigma, node, side * side, side, 1, part)


@func
def optical_depth(sigma: Static, span: Static, origin: Vec, direction: Vec, skipped: float, spread: float) -> float:
    """Return the optical depth along a cone that is `spread` times as wide as long, less its first `skipped` cells."""
    core, total = span[LatticeBounds.CORE], 0.0
    inverse = reciprocal(direction, 1e-6)
    low, high = triple(span, LatticeBounds.LOW) - origin, triple(span, LatticeBounds.HIGH) - origin
    step = 2.0 * core / LatticeLayout.CELLS
    margin = 2.0 * step + 0.5 * spread * vmax(vabs(low), vabs(high)).norm()
    low, high = (low - margin) * inverse, (high + margin) * inverse
    near, far = max_component(vmin(low, high)), vmin(min_component(vmax(low, high)), 8.0 * core)
    # Steps and levels depend only on the distance gone, so the result is smooth from one origin to the next.
    at, start, side = skipped * step, 0, int(LatticeLayout.SIDE)
    far = qd.select(near < far and span[LatticeBounds.LOW] < 1e9, far, -1.0)
    while at < far and total < 12.0:
        middles, lengths = qd.Vector.zero(qd.f32, 8), qd.Vector.zero(qd.f32, 8)
        starts, sides, taken = qd.Vector.zero(qd.i32, 8), qd.Vector.zero(qd.i32, 8) + 1, 0
        while at < far and taken < 8:
            if spread * at > 2.0 * step and side > (LatticeLayout.CELLS >> LatticeLayout.LEVELS - 1) + 1:
                start, side, step = start + side * side * side, (side >> 1) + 1, 2.0 * step
            if at + step > near:
                is_next = qd.Vector([0, 1, 2, 3, 4, 5, 6, 7]) == taken
                middles, lengths = qd.select(is_next, at + 0.5 * step, middles), qd.select(is_next, step, lengths)
                starts, sides, taken = qd.select(is_next, start, starts), qd.select(is_next, side, sides), taken + 1
            at += step
        total += reduce_row(lengths * _extinction_along(sigma, starts, sides, origin, direction, middles, core), vadd)
    return total


@func
def _extinction_along(
    sigma: Static, starts: Static, sides: Static, origin: Vec, direction: Vec, distances: Static, core: float
) -> Any:
    """As `_extinction_at`, at a row of distances along a ray, each with its own level."""
    half, nodes = 0.5 * to_float(sides - 1), 0 * sides
    points = [origin[axis] + distances * direction[axis] for axis in qd.static(range(3))]
    places = [(point / qd.sqrt(point * point + core * core) * 0.9999 + 1.0) * half for point in qd.static(points)]
    for place in qd.static(places):
        nodes = nodes * sides + to_int(qd.floor(place))
    x, y, z = [place - qd.floor(place) for place in qd.static(places)]
    found = qd.Vector.zero(qd.f32, 8)
    for edge in range(4):
        first = starts + nodes + sides * ((edge >> 1) * sides + (edge & 1))
        low, high = gather(sigma, first, 0), gather(sigma, first, 1)
        found += qd.select(edge >> 1, x, 1.0 - x) * qd.select(edge & 1, y, 1.0 - y) * (low + z * (high - low))
    return found


@func
def outward_of(slots: Static, sums: Static, sigma: Static, node: int, point: Vec, core: float) -> Any:
    """Return the cloud's relative density gradient at a node, and its mean `DensitySums.AREA` there."""
    fine, area = qd.Vector([0.0, 0.0, 0.0]), 1e-30
    for x, y, z in qd.ndrange((-1, 2), (-1, 2), (-1, 2)):
        beside = node + (x * LatticeLayout.SIDE + y) * LatticeLayout.SIDE + z
        slot = slots[qd.min(qd.max(beside, 0), LatticeLayout.SIDE**3 - 1)]
        if slot > 0:
            weight = (2 - x * x) * (2 - y * y) * (2 - z * z) / 64.0
            part = sums[(slot - 1) * DensitySums.SIZE + DensitySums.AREA] * weight
            fine = fine - part * qd.Vector([float(x), float(y), float(z)])
            area += part
    # Grains nearly as wide as a cell scatter more than they show the shape. The next level averages that out, but
    # would bead thin strands of fine ones.
    row, place = (slots[node] - 1) * DensitySums.SIZE, in_lattice(point, core)
    cells = sums[row + DensitySums.COUNT] * cell_at(point, core).min() ** 2
    graininess = eased(1.5 * sums[row + DensitySums.AREA] / cells - 0.3)
    coarse, total = qd.Vector([0.0, 0.0, 0.0]), 1e-30
    for corner in range(qd.select(graininess > 0.0, 8, 0)):
        offset = 2.0 * to_float(cube_corner(corner)) - 1.0
        beside_place = qd.min(qd.max(place + 1.5 * offset, 0.0), 255.9)
        part = _extinction_at(sigma, LatticeLayout.SIDE**3, (LatticeLayout.SIDE >> 1) + 1, beside_place)
        coarse = coarse - part * offset
        total += part
    return (1.0 - 0.5 * graininess) * fine / area + graininess * coarse / total, area


@kernel
def _clear(nodes: Ints, count: int, slots: Ints, sigma: Floats) -> None:
    for n in range(count):
        slots[nodes[n]], sigma[nodes[n]] = 0, 0.0


@kernel
def _clear_columns(columns: Ints, count: int, start: int, side: int, sigma: Floats) -> None:
    in_runs_of(64)
    for n in range(count):
        for z in range(side):
            sigma[start + columns[n] * side + z] = 0.0


@kernel
def _find(
    places: Vecs, styles: Ints, table: Floats, count: int, core: float, slots: Ints, found: Ints, total: Ints
) -> None:
    in_runs_of(4096)
    for n in range(count):
        if table[styles[n] + PointStyle.OPACITY] > 0.0:
            place = in_lattice(places[n], core)
            for corner in qd.static(range(8)):
                node, _weight = corner_of(place, corner)
                if slots[node] == 0:
                    if qd.atomic_or(slots[node], 1) == 0:
                        found[qd.atomic_add(total[0], 1)] = node


@kernel
def _mark_shown(
    places: Vecs, rows: Ints, count: int, core: float, nodes: Ints, used: int, slots: Ints, cells: Ints, shown: Ints
) -> None:
    """Mark the slot of the first corner of each shown point's cell in `cells`, and then its nodes' in `shown`."""
    in_runs_of(4096)
    for n in range(count):
        if rows[n] != Streak.NO_ROWS:
            slot = slots[corner_of(in_lattice(places[n], core), 0)[0]]
            if cells[slot] == 0:
                cells[slot] = 1
    in_runs_of(1024)
    for n in range(used):
        if cells[n + 1] != 0:
            cell = _coords(nodes[n], LatticeLayout.SIDE)
            for corner in range(8):
                shown[slots[_number(cell + cube_corner(corner), LatticeLayout.SIDE)]] = 1
                shown[slots[_number((cell & ~1) + 2 * cube_corner(corner), LatticeLayout.SIDE)]] = 1


@kernel
def _fill(
    places: Vecs, styles: Ints, table: Floats, count: int, core: float, nodes: Ints, used: int, slots: Ints,
    sums: Floats, sigma: Floats, span: Floats,
) -> None:  # fmt: skip
    for n in range(used):
        slots[nodes[n]] = n + 1
    in_order()
    for n in range(count):
        style, point = styles[n], places[n]
        area = 3.14159265 * table[style + PointStyle.RADIUS] ** 2 * table[style + PointStyle.OPACITY]
        if table[style + PointStyle.OPACITY] > 0.0:
            place, shade = in_lattice(point, core), area * (1.0 - 0.85 * table[style + PointStyle.WETNESS])
            values = qd.Vector([point[0], point[1], point[2], 1.0, area, shade])
            for corner in qd.static(range(8)):
                node, weight = corner_of(place, corner)
                row = (slots[node] - 1) * DensitySums.SIZE
                for part in qd.static(range(6)):
                    qd.atomic_add(sums[row + part], (weight + 1e-9) * values[part])
    in_order()
    for n in range(used):
        row, node = n * DensitySums.SIZE, nodes[n]
        centre = triple(sums, row + DensitySums.CENTRE) / sums[row + DensitySums.COUNT]
        cell = cell_at(centre, core)
        thick = sums[row + DensitySums.SHADE] / (cell[0] * cell[1] * cell[2])
        # What is already opaque must not count for more, or coarse levels would fatten its shadow.
        thick *= qd.rsqrt(1.0 + (0.4 * thick * cell.min()) ** 2)
        sigma[node] = thick
        if thick * core > 1e-4:
            for axis in qd.static(range(3)):
                qd.atomic_min(span[LatticeBounds.LOW + axis], centre[axis] - cell[axis])
                qd.atomic_max(span[LatticeBounds.HIGH + axis], centre[axis] + cell[axis])
        coords = _coords(node, LatticeLayout.SIDE)
        for corner in range(8):
            parent = _number((coords + cube_corner(corner)) >> 1, (LatticeLayout.SIDE >> 1) + 1)
            qd.atomic_add(sigma[LatticeLayout.SIDE * LatticeLayout.SIDE * LatticeLayout.SIDE + parent], thick / 64.0)


@kernel
def _halve(columns: Ints, count: int, finer: int, start: int, side: int, sigma: Floats) -> None:
    in_runs_of(256)
    for turn in range(count * side):
        n = columns[turn // side] * side + turn % side
        node, total = 2 * _coords(n, side), 0.0
        if node.min() > 0 and node.max() < 2 * side - 2:
            for x, y in qd.ndrange((-1, 2), (-1, 2)):
                at = finer + _number(node + qd.Vector([x, y, 0]), 2 * side - 1)
                total += (2 - qd.abs(x)) * (2 - qd.abs(y)) * (sigma[at - 1] + 2.0 * sigma[at] + sigma[at + 1])
        sigma[start + n] = total / 64.0
