"""The one array of 32-bit words that holds a frame's geometry, and the layout of its records.

One array keeps a ray's inner loop to a single pointer, and lets an unchanged element stay where it is.
Lengths are in view units: the camera's target is the origin and the camera is 1 away, which makes float32
tolerances independent of a shot's size and place.

A link is a node's address, or a `LeafLink`.
"""

from enum import IntEnum
from typing import Any

from vitriol.core.compute.kernels import Static, Vec, func, qd
from vitriol.numerics.simd.lanes import unsigned
from vitriol.numerics.simd.rows import prefetch_ints


class BvhNode(IntEnum):
    """Eight boxes and the link that each encloses. Each side of the boxes is a row, which a ray tests at once."""

    WIDTH = 8
    LOW = 0  # A row for each axis.
    HIGH = 24
    LINKS = 48
    SIZE = 64


class Face(IntEnum):
    """A quad. A triangle repeats its third corner."""

    ELEMENT = 0
    CORNERS = 1  # The address of its `Corner` records, which are kept apart so that a face is one cache line.
    SIDES = 2
    INDEX = 3  # Its number in its mesh.
    POINTS = 4  # Four x, four y and four z.
    SIZE = 16


class Corner(IntEnum):
    NORMAL = 0
    UV = 3  # Or the address of a tinted liquid's values at the point.
    CUT = 5  # Or a liquid's `INTERFACE`.
    SIZE = 6


class FaceShading(IntEnum):
    """What a face's `CORNERS` leads to: four `Corner`s, and then the emission round it if a signal drives that."""

    EMITTED = 4 * Corner.SIZE
    SIZE = EMITTED + 3


class SphereRecord(IntEnum):
    ELEMENT = 0
    RADIUS = 1
    INDEX = 2
    CENTRE = 4
    SIZE = 8


class Leaf(IntEnum):
    """Flags in the low bits of a hit, which are free because records start on multiples of 8."""

    SECOND_HALF = 1  # The triangle of a quad's first, third and fourth corners.
    SPHERES = 4
    FLAGS = 7


class LeafRows(IntEnum):
    """A leaf's records again, one in each lane, so that a ray tests all of them at once."""

    WIDTH = 8
    POINTS = 0  # For each axis, a row for each corner. Spheres have their centres as the first corner.
    AXIS = 32
    INTERFACE = 96  # Of a liquid's faces. Spheres have their radii here.
    FIRST = 104  # The address of its first record. The others follow that.
    ELEMENT = 105
    SIDES = 106
    SIZE = 112


class LeafLink(IntEnum):
    """A link to a leaf is the complement of its address plus these."""

    LAST = 7  # The bits that hold its last lane.
    SPHERES = 8
    FLAGS = 15


@func
def number(heap: Static, at: int) -> float:
    return qd.bit_cast(heap[at], qd.f32)


@func
def vector(heap: Static, at: int) -> Vec:
    return numbers(heap, at, 3)


@func
def numbers(heap: Static, at: int, count: Static) -> Any:
    """Return neighbouring numbers, which a SIMD kernel loads at once."""
    first = unsigned(at)
    return qd.Vector([qd.bit_cast(heap[first + k], qd.f32) for k in qd.static(range(count))])


@func
def corner_point(heap: Static, face: int, corner: int) -> Vec:
    first = unsigned(face + corner) + Face.POINTS
    return qd.Vector([qd.bit_cast(heap[first + 4 * axis], qd.f32) for axis in qd.static(range(3))])


@func
def triangle_of(heap: Static, hit: int) -> Any:
    """Return the first corner of the triangle that a hit is on, and the edges from there to its second and third."""
    face, half = hit & ~Leaf.FLAGS, hit & Leaf.SECOND_HALF
    first = corner_point(heap, face, 0)
    return first, corner_point(heap, face, 1 + half) - first, corner_point(heap, face, 2 + half) - first


@func
def prefetch_hits(heap: Static, soon: int, later: int) -> None:
    """Start to fetch the record of a `later` hit, and the corners of one whose record is here. Either may be -1."""
    prefetch_ints(heap, qd.max(later, 0))
    if soon >= 0 and soon & Leaf.SPHERES == 0:
        corners = heap[(soon & ~Leaf.FLAGS) + Face.CORNERS]
        for part in qd.static((0, 12, 23)):
            prefetch_ints(heap, corners + part)


@func
def interface_of(heap: Static, face: int) -> float:
    """Return the `INTERFACE` of a liquid's face."""
    return number(heap, heap[face + Face.CORNERS] + Corner.CUT)


@func
def put_number(heap: Static, at: int, value: float) -> None:
    heap[at] = qd.bit_cast(value, qd.i32)


@func
def put_numbers(heap: Static, at: int, given: Static) -> None:
    """Store neighbouring numbers, which a SIMD kernel does at once."""
    first, values = unsigned(at), given
    for k in qd.static(range(values.n)):
        heap[first + k] = qd.bit_cast(values[k], qd.i32)


@func
def put_vector(heap: Static, at: int, value: Vec) -> None:
    for axis in qd.static(range(3)):
        heap[at + axis] = qd.bit_cast(value[axis], qd.i32)
