"""Colliders as kernels see them: the layout of their parameters, and look-ups of SDF and velocity."""

from dataclasses import dataclass
from enum import IntEnum

from vitriol.core.compute.kernels import Floats, Ints, IVec, Static, Vec, func, qd
from vitriol.core.field import blend, sample_tile
from vitriol.core.maths import triple
from vitriol.core.tiles import Slot, probe


class BodyColumn(IntEnum):
    """Offsets into a body's parameters. Its space is in metres, about its field's origin."""

    NOW = 0  # The 3×4 transform from the simulation's space to the body's, at the start of the step.
    NEXT = 12  # The same at the end.
    LOW = 24
    HIGH = 27
    CELL = 30  # Zero for walls.
    # 0 at rest, and 1 if rigid. For one that deforms, the slot among the values where its velocities start.
    MOVING = 31
    STRIDE = 32


class BroadPhase(IntEnum):
    """The broad phase: space is cut into slabs along each axis, each with a bit for every body that reaches it."""

    SLABS = 64
    BITS = 30  # Bodies to a word.
    LOW = 0  # These follow the bodies' numbers: where the slabs begin, and how many there are to a metre.
    SCALE = 3
    FAR = 6  # No body that is left out is nearer than this.
    SOLIDS = 7  # The two corners of a box round wherever any solid goes in the step.


@dataclass(frozen=True)
class CollidersView:
    """Colliders as a kernel argument: each wall, and each piece of each solid. Their fields lie end to end."""

    params: Floats
    # Three a body: where its hash table starts, the table's mask, and its first slot. Then, by word, axis and slab,
    # the bodies that have begun by that slab and those that have not ended.
    layout: Ints
    table: Ints
    neighbours: Ints
    values: Floats
    count: int
    solids: int  # How many of them are not walls.
    dt: float


@func
def param(bodies: CollidersView, body: int, what: Static) -> float:
    return bodies.params[body * BodyColumn.STRIDE + what]


@func
def param3(bodies: CollidersView, body: int, which: Static) -> Vec:
    return qd.Vector([param(bodies, body, which + axis) for axis in qd.static(range(3))])


@func
def to_body(bodies: CollidersView, body: int, when: Static, point: Vec) -> Vec:
    rows = [when + 4 * row for row in qd.static(range(3))]
    return qd.Vector([param3(bodies, body, row).dot(point) + param(bodies, body, row + 3) for row in qd.static(rows)])


@func
def from_body(bodies: CollidersView, body: int, when: Static, vector: Vec) -> Vec:
    """Rotate a vector from a body's space to the simulation's."""
    turned = param3(bodies, body, when) * vector[0] + param3(bodies, body, when + 4) * vector[1]
    return turned + param3(bodies, body, when + 8) * vector[2]


@func
def deforms(bodies: CollidersView, body: int) -> bool:
    return param(bodies, body, BodyColumn.MOVING) > 1


@func
def band_of(bodies: CollidersView, body: int) -> float:
    return bodies.values[bodies.layout[body * 3 + 2] * 512]


@func
def body_velocity(bodies: CollidersView, body: int, point: Vec) -> Vec:
    """Return the mean velocity, over the step, of the body's material that starts at `point`."""
    velocity = qd.Vector.zero(qd.f32, 3)
    if deforms(bodies, body):
        sample = qd.floor(
            to_body(bodies, body, BodyColumn.NOW, point) / param(bodies, body, BodyColumn.CELL) + 0.5, qd.i32
        )
        slot = probe(bodies.table, bodies.layout[body * 3], bodies.layout[body * 3 + 1], sample >> 3)
        block = slot * 64 + (sample >> 1 & 3).dot(qd.Vector([16, 4, 1]))
        velocity = triple(bodies.values, qd.cast(param(bodies, body, BodyColumn.MOVING), qd.i32) * 512 + 3 * block)
    elif param(bodies, body, BodyColumn.MOVING) > 0:
        shift = to_body(bodies, body, BodyColumn.NOW, point) - to_body(bodies, body, BodyColumn.NEXT, point)
        velocity = from_body(bodies, body, BodyColumn.NEXT, shift) / bodies.dt
    return velocity


@func
def body_distance(bodies: CollidersView, body: int, at: Vec) -> qd.math.vec4:
    """Return a vector along the outward normal, of any length, and then the distance, in the body's own space."""
    below, above = at - param3(bodies, body, BodyColumn.LOW), param3(bodies, body, BodyColumn.HIGH) - at
    inset, cell = qd.min(below, above), param(bodies, body, BodyColumn.CELL)
    first_slot = bodies.layout[body * 3 + 2]
    found = qd.Vector.zero(qd.f32, 4)
    if cell == 0:
        found[3] = inset.min()
        for axis in qd.static(range(3)):
            if inset[axis] == found[3]:
                found[axis] = qd.select(below[axis] < above[axis], 1.0, -1.0)
    elif inset.min() < 0:
        found[3] = band_of(bodies, body) - inset.min()
    else:
        sample = at / cell
        slot = probe(bodies.table, bodies.layout[body * 3], bodies.layout[body * 3 + 1], qd.floor(sample, qd.i32) >> 3)
        if slot < Slot.FIRST:
            found[3] = bodies.values[(first_slot + slot) * 512]
        else:
            found = sample_tile(bodies.neighbours, bodies.values, first_slot + slot, sample)
    return found


@func
def distance_to(bodies: CollidersView, body: int, point: Vec) -> qd.math.vec4:
    """As `body_distance`, for a point in the simulation's space at the start of the step."""
    return body_distance(bodies, body, to_body(bodies, body, BodyColumn.NOW, point))


@func
def _sample_cube(bodies: CollidersView, around: int, middle: Vec, step: float, found: Static) -> None:
    """Interpolate 3×3×3 points, up to a cell apart along a field's own axes, from the 4×4×4 samples that hold them."""
    first = qd.floor(middle - step, qd.i32)
    at = [middle[axis] - first[axis] + step * qd.Vector([-1.0, 0.0, 1.0]) for axis in qd.static(range(3))]
    tiles = [(first + k) >> 3 for k in qd.static(range(4))]
    places = [(first + k) & 7 for k in qd.static(range(4))]
    for n in qd.static(range(27)):
        found[n] = 0.0
    for x in range(first[0], first[0] + 4):
        sheet = qd.Matrix.zero(qd.f32, 3, 3)
        for j in qd.static(range(4)):
            line = qd.Vector.zero(qd.f32, 3)
            for k in qd.static(range(4)):
                home = bodies.neighbours[around + (x >> 3) * 9 + tiles[j][1] * 3 + tiles[k][2]]
                value = bodies.values[home * 512 + (x & 7) * 64 + places[j][1] * 8 + places[k][2]]
                line += value * _tent(at[2] - k)
            sheet += _tent(at[1] - j).outer_product(line)
        across = _tent(at[0] - (x - first[0]))
        for n in qd.static(range(27)):
            found[n] = found[n] + across[n // 9] * sheet[n // 3 % 3, n % 3]


@func
def _tent(offsets: Vec) -> Vec:
    return qd.max(1.0 - qd.abs(offsets), 0.0)


@func
def distances_round(bodies: CollidersView, body: int, centre: Vec, step: float, found: Static) -> bool:
    """Find a solid's distance at 3×3×3 points `step` apart, x slowest, with one search for a tile.

    Say whether it could, which it can if the centre is within two steps of the surface and all are in the band.
    """
    cell, slot = param(bodies, body, BodyColumn.CELL), 0
    middle = to_body(bodies, body, BodyColumn.NOW, centre) / qd.max(cell, 1e-30)
    if step < 2 * cell:
        tile = qd.floor(middle, qd.i32) >> 3
        middle -= 8 * tile
        if band_of(bodies, body) > 3.55 * step:
            slot = probe(bodies.table, bodies.layout[body * 3], bodies.layout[body * 3 + 1], tile)
    if slot >= Slot.FIRST:
        around = (bodies.layout[body * 3 + 2] + slot) * 27 + 13
        turn = qd.Matrix.rows([param3(bodies, body, 4 * row) for row in qd.static(range(3))]) * (step / cell)
        is_square = qd.abs(turn - turn[0, 0] * qd.Matrix.identity(qd.f32, 3)).max() == 0
        is_separable = is_square and 0 < turn[0, 0] < 1.001
        if is_separable:
            _sample_cube(bodies, around, middle, qd.min(turn[0, 0], 1.0), found)
        for n in range(qd.select(is_separable, 0, 27)):
            at = middle + turn @ qd.Vector([n // 9 - 1.0, n // 3 % 3 - 1.0, n % 3 - 1.0])
            base = qd.floor(at, qd.i32)
            steps = [((base + k) >> 3) * qd.Vector([9, 3, 1]) for k in qd.static(range(2))]
            places = [((base + k) & 7) * qd.Vector([64, 8, 1]) for k in qd.static(range(2))]
            corners = qd.Vector.zero(qd.f32, 8)
            for i, j, k in qd.static(qd.ndrange(2, 2, 2)):
                home = bodies.neighbours[around + steps[i][0] + steps[j][1] + steps[k][2]]
                corners[4 * i + 2 * j + k] = bodies.values[home * 512 + places[i][0] + places[j][1] + places[k][2]]
            found[n] = blend(corners, at - base)[3]
    return slot >= Slot.FIRST


@func
def normal_of(bodies: CollidersView, body: int, found: Static) -> Vec:
    """Return the unit normal, in the simulation's space, of what `distance_to` found."""
    return from_body(bodies, body, BodyColumn.NOW, unit(found[:3]))


@func
def slab_of(bodies: CollidersView, point: Vec) -> IVec:
    at = (point - param3(bodies, bodies.count, BroadPhase.LOW)) * param3(bodies, bodies.count, BroadPhase.SCALE)
    return qd.cast(qd.math.clamp(at, 0.0, BroadPhase.SLABS - 1.0), qd.i32)


@func
def next_body(bodies: CollidersView, first: IVec, last: IVec, start: int) -> int:
    """Return the first body from `start` on that reaches between two slabs on each axis, or else their count."""
    found, word, passed = bodies.count, start // BroadPhase.BITS, start % BroadPhase.BITS
    while found == bodies.count and word * BroadPhase.BITS + passed < bodies.count:
        bits = -1 << passed
        for axis in qd.static(range(3)):
            row = 3 * bodies.count + (word * 3 + axis) * 2 * BroadPhase.SLABS
            bits &= bodies.layout[row + 2 * last[axis]] & bodies.layout[row + 2 * first[axis] + 1]
        if bits != 0:
            found = word * BroadPhase.BITS + qd.math.popcnt((bits & -bits) - 1)
        word, passed = word + 1, 0
    return found


@func
def nearest(bodies: CollidersView, point: Vec, which: Static, skipped: int = -1) -> qd.math.vec4:
    """Return `distance_to` for the nearest body but `skipped`, and set `which` to that body."""
    best, slab = qd.Vector([0.0, 0.0, 0.0, param(bodies, bodies.count, BroadPhase.FAR)]), slab_of(bodies, point)
    body = next_body(bodies, slab, slab, 0)
    while body < bodies.count:
        found = distance_to(bodies, body, point)
        if found[3] < best[3] and body != skipped:
            best, which = found, body  # noqa: F841
        body = next_body(bodies, slab, slab, body + 1)
    return best


@func
def two_nearest(bodies: CollidersView, point: Vec, which: Static) -> qd.math.vec2:
    """Return the distances to the nearest body and to the next, and set `which` to the first."""
    far, slab = param(bodies, bodies.count, BroadPhase.FAR), slab_of(bodies, point)
    best, second, body = far, far, next_body(bodies, slab, slab, 0)
    while body < bodies.count:
        found = distance_to(bodies, body, point)[3]
        second = qd.min(second, qd.max(found, best))
        if found < best:
            best, which = found, body  # noqa: F841
        body = next_body(bodies, slab, slab, body + 1)
    return qd.Vector([best, second])


@func
def unit(vector: Vec) -> Vec:
    return vector / qd.sqrt(qd.max(vector.norm_sqr(), 1e-30))
