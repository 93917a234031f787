"""Bounding volume hierarchies: a radix tree over each element's Morton codes (Karras 2012), and one over elements."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, IVecs, Static, Vecs, func, in_runs_of, kernel, qd
from vitriol.render.heap import Leaf, Node, put_vector


@dataclass(frozen=True)
class Branch:
    """A link into the heap, and the box (low, high) around all that it leads to."""

    link: int
    box: np.ndarray


NOTHING = Branch(0, np.array([[1e18] * 3, [-1e18] * 3], np.float32))


class Tree:
    """The shape of the hierarchy over primitives, each midway between the two `points` in its row of `anchors`.

    order: the primitive that each record must hold.
    boxes: low and high for each record, for the caller to fill before `write`.
    words: the room that the nodes need in the heap.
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
        self._spans = Buffer.empty((count - 1, 3), np.int32)
        _split((keys >> 32).astype(np.int32), count, self._spans)
        spans = self._spans.read()
        self._ranks = np.cumsum(spans[:, 2] - spans[:, 0] >= Leaf.LARGEST, dtype=np.int32)
        self.words = int(self._ranks[-1]) * Node.SIZE if count > 1 else 0
        self._levels = [count]
        while self._levels[-1] > 1:
            self._levels.append((self._levels[-1] + 7) // 8)
        self.boxes = Buffer.empty((2 * sum(self._levels), 3))

    def write(self, heap: Buffer, at: int, records: int, stride: int) -> Branch:
        """Put the nodes at `at`, over records `stride` words apart from `records` (an address plus leaf flags)."""
        start = 0
        for size in self._levels[:-1]:
            _merge_boxes(self.boxes, start, size)
            start += size
        _link(self._spans.constant, self._ranks, self.boxes, self._count, records, stride, heap, at)
        return Branch(at if self.words else ~(records + self._count - 1), self.boxes.read()[-2:].copy())


def join(branches: Sequence[Branch], heap: np.ndarray, at: int) -> None:
    """Write a tree over whole elements with its root at `at`. It takes a node for each branch, and at least one."""
    free = at

    def node(left: Branch, right: Branch, address: int) -> Branch:
        heap[address : address + Node.LINKS] = np.concatenate([left.box, right.box]).ravel().view(np.int32)
        heap[address + Node.LINKS : address + Node.LINKS + 2] = left.link, right.link
        return Branch(address, np.array([np.minimum(left.box, right.box)[0], np.maximum(left.box, right.box)[1]]))

    def grow(group: Sequence[Branch]) -> Branch:
        nonlocal free
        if len(group) == 1:
            return group[0]
        address, free = free, free + Node.SIZE
        left, right = _cheapest_halves(group)
        return node(grow(left), grow(right), address)

    if len(branches) > 1:
        grow(branches)
    else:
        node(branches[0] if branches else NOTHING, NOTHING, at)


def _cheapest_halves(group: Sequence[Branch]) -> tuple[list[Branch], list[Branch]]:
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
        place = (
            0.5 * (points[anchors[2 * n]] + points[anchors[2 * n + 1]]) - qd.Vector([grid[0], grid[1], grid[2]])
        ) * grid[3]
        cell = qd.cast(qd.min(qd.max(place, 0.0), 1023.0), qd.i32)
        cell = (cell | cell << 16) & 0x030000FF
        cell = (cell | cell << 8) & 0x0300F00F
        cell = (cell | cell << 4) & 0x030C30C3
        cell = (cell | cell << 2) & 0x09249249
        codes[n] = cell[0] << 2 | cell[1] << 1 | cell[2]


@func
def _shared_bits(codes: Static, count: int, first: int, second: int) -> int:
    shared = -1
    if 0 <= second < count:
        differing = codes[first] ^ codes[second]
        shared = qd.math.clz(qd.select(differing == 0, first ^ second, differing)) + qd.select(differing == 0, 32, 0)
    return shared


@func
def _run(codes: Static, count: int, start: int, way: int, bits: int) -> int:
    """Return how many codes in a row beside `start` share more than `bits` leading bits with it."""
    step = 1
    while _shared_bits(codes, count, start, start + step * way) > bits:
        step *= 2
    length = step >> 1
    step >>= 2
    while step > 0:
        if _shared_bits(codes, count, start, start + (length + step) * way) > bits:
            length += step
        step >>= 1
    return length


@kernel
def _split(codes: Ints, count: int, spans: IVecs) -> None:
    """Find each node's first record, the last of its left child, and its last."""
    in_runs_of(1024)
    for n in range(count - 1):
        before, after = _shared_bits(codes, count, n, n - 1), _shared_bits(codes, count, n, n + 1)
        way = qd.select(after > before, 1, -1)
        end = n + way * _run(codes, count, n, way, qd.min(before, after))
        middle = n + way * _run(codes, count, n, way, _shared_bits(codes, count, n, end)) + qd.min(way, 0)
        spans[n] = qd.Vector([qd.min(n, end), middle, qd.max(n, end)])


@kernel
def _merge_boxes(boxes: Vecs, start: int, size: int) -> None:
    """Append a box around each eight of a level, so that any run's box takes few reads and no atomics."""
    in_runs_of(256)
    for n in range((size + 7) >> 3):
        low, high = qd.Vector([1e18, 1e18, 1e18]), qd.Vector([-1e18, -1e18, -1e18])
        for member in range(start + 8 * n, start + qd.min(8 * n + 8, size)):
            low, high = qd.min(low, boxes[2 * member]), qd.max(high, boxes[2 * member + 1])
        boxes[2 * (start + size + n)] = low
        boxes[2 * (start + size + n) + 1] = high


@kernel
def _link(spans: IVecs, ranks: Ints, boxes: Vecs, count: int, records: int, stride: int, heap: Ints, at: int) -> None:
    in_runs_of(1024)
    for n in range(count - 1):
        span = spans[n]
        if span[2] - span[0] >= Leaf.LARGEST:
            node = at + (ranks[n] - 1) * Node.SIZE
            for side in range(2):
                first = qd.select(side == 0, span[0], span[1] + 1)
                end = qd.select(side == 0, span[1], span[2]) + 1
                link = ~(records + first * stride + end - first - 1)
                if end - first > Leaf.LARGEST:
                    link = at + (ranks[span[1] + side] - 1) * Node.SIZE
                low, high = qd.Vector([1e18, 1e18, 1e18]), qd.Vector([-1e18, -1e18, -1e18])
                level, size = 0, count
                while first < end:
                    if (first | end) & 7 == 0:
                        first, end, level, size = first >> 3, end >> 3, level + size, (size + 7) >> 3
                    else:
                        member = level + first
                        if first & 7 != 0:
                            first += 1
                        else:
                            end -= 1
                            member = level + end
                        low, high = qd.min(low, boxes[2 * member]), qd.max(high, boxes[2 * member + 1])
                put_vector(heap, node + 6 * side, low)
                put_vector(heap, node + 6 * side + 3, high)
                heap[node + Node.LINKS + side] = link


@func
def put_box(boxes: Static, record: int, low: Static, high: Static) -> None:
    """Set a record's box in `Tree.boxes`, with a margin that covers the rounding in a ray's box test."""
    boxes[2 * record] = low - 1e-6 * (1.0 + qd.abs(low))
    boxes[2 * record + 1] = high + 1e-6 * (1.0 + qd.abs(high))
