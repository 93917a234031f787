"""Bounding volume hierarchies: one that follows each element's Morton codes, and one over the elements."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vecs, func, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.maths import triple
from vitriol.numerics.simd.lane_maths import vabs, vmax, vmin
from vitriol.numerics.simd.lanes import gather
from vitriol.numerics.simd.rows import broadcast, prefetch_ints, set_vec, vec_at
from vitriol.numerics.simd.vectors import from_bits, reduce_row
from vitriol.render.rays.heap import BvhNode, Corner, Face, LeafLink, LeafRows, SphereRecord, put_number, put_numbers


@dataclass(frozen=True)
class BvhLink:
    """A link into the heap, and the box (low, high) around all that it leads to."""

    link: int
    box: np.ndarray


NOTHING = BvhLink(0, np.full((2, 3), 1e18, np.float32))  # A point beyond the end of every ray.


class Bvh:
    """The topology of a BVH over primitives, each midway between the two `points` in its row of `anchors`.

    order: the primitive that each record must hold.
    words: the space that the nodes and leaves need in the heap.
    """

    def __init__(self, points: Buffer, anchors: np.ndarray) -> None:
        self._count = count = len(anchors)
        # Quantiles, so that a stray drop far away does not squeeze all the rest into one cell.
        low, high = np.quantile(points.read()[anchors[:: count // 1024 + 1, 0]], [0.01, 0.99], axis=0)
        side = max(1.5 * float((high - low).max()), 1e-9)
        codes = np.empty(count, np.int32)
        grid = np.array([*(low + high - side) / 2, 1024 / side], np.float32)
        _encode(points.constant, anchors.ravel(), count, grid, codes)
        keys = codes.astype(np.int64) << 32 | np.arange(count)
        keys.sort()
        self.order = keys.astype(np.int32)
        ordered, spans = Buffer((keys >> 32).astype(np.int32)), np.array([[0, count]], np.int32)
        self._levels: list[tuple[np.ndarray, np.ndarray]] = []  # The children's spans, and their numbers.
        self._nodes = self._leaves = 0
        while len(spans):
            children = np.empty((BvhNode.WIDTH * len(spans), 2), np.int32)
            _split(ordered.constant, spans.ravel(), len(spans), children.reshape(-1))
            sizes = children[:, 1] - children[:, 0]
            is_node = sizes > LeafRows.WIDTH
            nodes, leaves = (np.cumsum(kind, dtype=np.int32) for kind in (is_node, (sizes > 0) & ~is_node))
            self._nodes += len(spans)
            self._levels.append((children, np.where(is_node, nodes + (self._nodes - 1), leaves + (self._leaves - 1))))
            self._leaves += int(leaves[-1])
            spans = children.compress(is_node, 0)
        self.words = self._nodes * BvhNode.SIZE + self._leaves * LeafRows.SIZE

    def write(self, heap: Buffer, at: int, records: int, spheres: bool, has_cuts: bool = False) -> BvhLink:
        """Put the nodes and leaves at `at`, over the faces or spheres that are stored from `records` on.

        has_cuts: without it, every `Corner.CUT` is known to be 0.
        """
        end, boxes = self._nodes, Buffer.empty((2 * self._nodes, 3))
        leaves = at + self._nodes * BvhNode.SIZE + LeafLink.SPHERES * spheres
        for children, numbers in reversed(self._levels):
            first = end - len(children) // BvhNode.WIDTH
            _link(children.ravel(), numbers, first, end, records, leaves, int(has_cuts), boxes, heap, at)
            end = first
        return BvhLink(at if self._leaves > 1 else ~(leaves + self._count - 1), boxes.read()[:2].copy())


def join(branches: Sequence[BvhLink], heap: np.ndarray, at: int) -> None:
    """Write a tree over whole elements with its root at `at`. It takes at most a node for each branch, or else one."""
    free = at

    def grow(group: Sequence[BvhLink]) -> BvhLink:
        nonlocal free
        address, free = free, free + BvhNode.SIZE
        parts = [[branch] for branch in group] if len(group) <= BvhNode.WIDTH else [list(group)]
        while len(parts) < min(len(group), BvhNode.WIDTH):
            parts.sort(key=len)
            parts += _cheapest_halves(parts.pop())
        children = [part[0] if len(part) == 1 else grow(part) for part in parts]
        used, children = max(len(children), 1), children + [NOTHING] * (BvhNode.WIDTH - len(children))
        boxes = np.array([child.box for child in children], np.float32)
        heap[address : address + BvhNode.LINKS] = boxes.reshape(-1, 6).T.ravel().view(np.int32)
        heap[address + BvhNode.LINKS :][: BvhNode.WIDTH] = [child.link for child in children]
        return BvhLink(address, np.array([boxes[:used, 0].min(0), boxes[:used, 1].max(0)]))

    grow(branches)


def _cheapest_halves(group: Sequence[BvhLink]) -> tuple[list[BvhLink], list[BvhLink]]:
    """Split by surface area, along an axis or by size, which parts a floor from what stands on it."""
    boxes = np.array([branch.box for branch in group], np.float64)
    orders = np.argsort([*boxes.sum(1).T, (boxes[:, 1] - boxes[:, 0]).sum(1)], kind="stable")
    counts = np.arange(1, len(group))

    def cost(ordered: np.ndarray) -> np.ndarray:
        sides = np.maximum.accumulate(ordered[:, :, 1], 1) - np.minimum.accumulate(ordered[:, :, 0], 1)
        # The small term halves a pile of equal boxes evenly, which keeps the tree shallow.
        return (sides * np.roll(sides, 1, -1)).sum(-1)[:, :-1] * counts * (1 + 1e-6 * counts)

    costs = cost(boxes[orders]) + cost(boxes[orders[:, ::-1]])[:, ::-1]
    way, last = np.unravel_index(np.argmin(costs), costs.shape)
    ordered = [group[n] for n in orders[way]]
    return ordered[: last + 1], ordered[last + 1 :]


@kernel
def _encode(points: Vecs, anchors: Ints, count: int, grid: Floats, codes: Ints) -> None:
    in_runs_of(1024)
    for n in range(count):
        middle = 0.5 * (points[anchors[2 * n]] + points[anchors[2 * n + 1]])
        place = (middle - triple(grid, 0)) * grid[3]
        cell = qd.cast(qd.min(qd.max(place, 0.0), 1023.0), qd.i32)
        cell = (cell | cell << 16) & 0x030000FF
        cell = (cell | cell << 8) & 0x0300F00F
        cell = (cell | cell << 4) & 0x030C30C3
        cell = (cell | cell << 2) & 0x09249249
        codes[n] = cell[0] << 2 | cell[1] << 1 | cell[2]


@func
def _middle(codes: Static, first: int, end: int) -> int:
    """Return where the highest bit that differs within a run of sorted codes changes, or else the run's middle."""
    differing, middle = codes[first] ^ codes[end - 1], (first + end) >> 1
    if differing != 0:
        shift, before, size = 31 - qd.math.clz(differing), first, end - first
        while size > 1:
            before += qd.select(codes[before + (size >> 1)] >> shift & 1, 0, size >> 1)
            size -= size >> 1
        middle = before + 1
    return middle


@kernel
def _split(codes: Ints, spans: Ints, count: int, children: Ints) -> None:
    """Cut each span of records, a first and an end, into up to eight, by halving the longest again and again."""
    in_runs_of(256)
    for n in range(count):
        at = 2 * BvhNode.WIDTH * n
        children[at], children[at + 1] = spans[2 * n], spans[2 * n + 1]
        for made in range(1, BvhNode.WIDTH):
            longest, most = at, 0
            for child in range(made):
                size = children[at + 2 * child + 1] - children[at + 2 * child]
                longest, most = qd.select(size > most, at + 2 * child, longest), qd.max(size, most)
            end = children[longest + 1]
            middle = end
            if most > LeafRows.WIDTH:
                middle = _middle(codes, end - most, end)
            children[longest + 1], children[at + 2 * made], children[at + 2 * made + 1] = middle, middle, end


@simd_kernel
def _link(
    children: Ints, numbers: Ints, begin: int, end: int, records: int, leaves: int, has_cuts: int, boxes: Vecs,
    heap: Ints, at: int,
) -> None:  # fmt: skip
    """Write one level's nodes, their `boxes` and their leaves. `leaves` is the first's address, plus its flag."""
    in_runs_of(64)
    for n in range(begin, end):
        all_low, all_high = qd.Vector([1e18, 1e18, 1e18]), qd.Vector([-1e18, -1e18, -1e18])
        for lane in range(BvhNode.WIDTH):
            child, place = (n - begin) * BvhNode.WIDTH + lane, at + n * BvhNode.SIZE + lane
            first, size = children[2 * child], children[2 * child + 1] - children[2 * child]
            link, low, high = 0, qd.Vector([1e18, 1e18, 1e18]), qd.Vector([-1e18, -1e18, -1e18])
            if size > LeafRows.WIDTH:
                link = at + numbers[child] * BvhNode.SIZE
                low, high = vec_at(boxes, 2 * numbers[child]), vec_at(boxes, 2 * numbers[child] + 1)
            elif size > 0:
                for ahead in qd.static(range(8)):
                    prefetch_ints(heap, records + (first + 24 + ahead) * Face.SIZE)
                link = ~(leaves + numbers[child] * LeafRows.SIZE + size - 1)
                _fill_leaf(heap, ~link, records, first, has_cuts, low, high)
            for axis in qd.static(range(3)):
                put_number(heap, place + BvhNode.LOW + BvhNode.WIDTH * axis, low[axis])
                put_number(heap, place + BvhNode.HIGH + BvhNode.WIDTH * axis, qd.select(size > 0, high[axis], 1e18))
            heap[place + BvhNode.LINKS] = link
            all_low, all_high = vmin(all_low, low), vmax(all_high, high)
        set_vec(boxes, 2 * n, all_low)
        set_vec(boxes, 2 * n + 1, all_high)


@func
def _fill_leaf(heap: Static, link: int, records: int, first: int, has_cuts: int, low: Static, high: Static) -> None:
    """Copy records to a leaf, and grow a box round them, with a margin that covers the rounding in a ray's box test."""
    leaf, stride = link & ~LeafLink.FLAGS, qd.select(link & LeafLink.SPHERES, SphereRecord.SIZE, Face.SIZE)
    start = records + first * stride
    heap[leaf + LeafRows.FIRST], heap[leaf + LeafRows.ELEMENT] = start, heap[start + Face.ELEMENT]
    heap[leaf + LeafRows.SIDES] = heap[start + Face.SIDES]
    lanes = start + vmin(qd.Vector([0, 1, 2, 3, 4, 5, 6, 7]), link & LeafLink.LAST) * stride
    is_sphere, extra = link & LeafLink.SPHERES != 0, broadcast(0.0)
    if is_sphere:
        extra = from_bits(gather(heap, lanes, SphereRecord.RADIUS))
    elif has_cuts:
        extra = from_bits(gather(heap, gather(heap, lanes, Face.CORNERS), Corner.CUT))
    put_numbers(heap, leaf + LeafRows.INTERFACE, extra)
    for axis in qd.static(range(3)):
        least, most = broadcast(1e18), broadcast(-1e18)
        for corner in range(qd.select(is_sphere, 1, 4)):
            first = qd.select(is_sphere, SphereRecord.CENTRE + axis, Face.POINTS + 4 * axis + corner)
            row = from_bits(gather(heap, lanes, first))
            put_numbers(heap, leaf + axis * LeafRows.AXIS + corner * LeafRows.WIDTH, row)
            least, most = vmin(least, row), vmax(most, row)
        if is_sphere:
            least, most = least - extra, most + extra
        low[axis], high[axis] = reduce_row(least, vmin), reduce_row(most, vmax)
    low, high = low - 1e-6 * (1.0 + vabs(low)), high + 1e-6 * (1.0 + vabs(high))
