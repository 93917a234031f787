"""The kernels that set up `iterate`, and read what it has found. Arrays are one channel after another."""

from enum import IntEnum
from typing import Any

from vitriol.core.compute.kernels import Floats, Ints, Rows, Static, func, in_runs_of, kernel, qd, simd_kernel
from vitriol.numerics.granular.iteration import Given, Unknown
from vitriol.numerics.simd.lane_maths import vabs, vmax
from vitriol.numerics.simd.rows import broadcast, load_row, store_row


class Flag(IntEnum):
    """The places of a cell's bits. The last two are three each: one for each lower face."""

    PACKED = 0  # It is full enough to bear stress.
    FLOODED = 1  # Another liquid is there instead.
    ACTIVE = 2  # It is packed, and has an open face.
    FIXED = 3  # The face moves with a solid.
    SOLVED = 6  # It is an open face of an active cell.


@func
def has(flags: Static, cell: int, flag: int) -> int:
    return flags[cell] >> flag & 1


@func
def _round_edge(beside: Static, i: int, axis: int) -> Any:
    """Return the four cells round the edge along an axis from a cell's lowest corner."""
    b, c = (axis + 1) % 3, (axis + 2) % 3
    return qd.Vector([i, beside[i * 6 + 2 * b], beside[i * 6 + 2 * c], beside[beside[i * 6 + 2 * c] * 6 + 2 * b]])


@func
def _count_on_edge(flags: Static, cells: Static, axis: int, flag: int) -> int:
    """Return how many of the four faces that meet on an edge have a flag."""
    b, c = flag + (axis + 1) % 3, flag + (axis + 2) % 3
    return has(flags, cells[0], b) + has(flags, cells[2], b) + has(flags, cells[0], c) + has(flags, cells[1], c)


@kernel
def find_unknowns(beside: Ints, count: int, mass: Floats, lightest: float, flags: Ints, inverse: Floats) -> None:
    """Flag what is active and solved, and find one over each solved face's mass."""
    in_runs_of(4096)
    for i in range(count):
        closed = 1
        for a in qd.static(range(3)):
            closed &= has(flags, i, Flag.FIXED + a) & has(flags, beside[i * 6 + 2 * a + 1], Flag.FIXED + a)
        flags[i] = flags[i] | (has(flags, i, Flag.PACKED) & (1 - closed)) << Flag.ACTIVE
    in_runs_of(4096)
    for i in range(count):
        own = flags[i]
        for a in qd.static(range(3)):
            is_active = has(flags, i, Flag.ACTIVE) | has(flags, beside[i * 6 + 2 * a], Flag.ACTIVE)
            solved = is_active & (1 - has(flags, i, Flag.FIXED + a))
            own |= solved << (Flag.SOLVED + a)
            inverse[a * count + i] = solved / qd.max(mass[a * count + i], lightest)
        flags[i] = own


@kernel
def fill_terms(
    beside: Ints, count: int, flags: Ints, inverse: Floats, friction: Floats, cohesion: Floats, viscosity: Floats,
    divergence: Floats, damping: float, modulus: float, terms: Floats, stress: Floats,
) -> None:  # fmt: skip
    """Fill all that does not depend on the velocity, and clear the stress where nothing bears it."""
    in_runs_of(1024)
    for i in range(count):
        active, softest = has(flags, i, Flag.ACTIVE), 0.0
        for a in qd.static(range(3)):
            b, c = qd.static((a + 1) % 3, (a + 2) % 3)
            own, above = inverse[a * count + i], inverse[a * count + beside[i * 6 + 2 * a + 1]]
            softest = vmax(softest, qd.max(own, 1.0) + qd.max(above, 1.0))
            terms[(Given.GAIN + a) * count + i], stress[a * count + i] = damping * own, active * stress[a * count + i]
            # An edge with a face in the air bears nothing. One on a wall is as strong as the cells that are not in it.
            cells = _round_edge(beside, i, a)
            unknowns, on_walls = (
                _count_on_edge(flags, cells, a, Flag.SOLVED),
                _count_on_edge(flags, cells, a, Flag.FIXED),
            )
            if unknowns > 0 and unknowns + on_walls == 4:
                faces = qd.Vector([b * count + i, b * count + cells[2], c * count + i, c * count + cells[1]])
                softness, bearers = 0.0, 0
                for n in qd.static(range(4)):
                    softness += qd.max(inverse[faces[n]], 1.0)
                    bearers += has(flags, cells[n], Flag.ACTIVE)
                terms[(Given.EDGE_MODULUS + a) * count + i] = 4 * modulus / softness
                terms[(Given.EDGE_SHARE + a) * count + i] = 1.0 / qd.select(on_walls > 0, qd.max(bearers, 2), 4)
            else:
                stress[(3 + a) * count + i] = 0.0
        terms[Given.DIVERGENCE * count + i] = divergence[i]
        if active:
            # A modulus follows the harmonic mean of its faces' masses, which keeps the iteration stable for any.
            terms[Given.MODULUS * count + i] = 2 * modulus / softest
            terms[Given.FRICTION * count + i], terms[Given.COHESION * count + i] = friction[i], cohesion[i]
            terms[Given.TENSION * count + i] = cohesion[i] / qd.max(friction[i], 0.5)  # The cone's apex, or a cut-off.
            terms[Given.VISCOSITY * count + i] = viscosity[i]


@kernel
def find_forces(beside: Ints, count: int, stress: Floats, forces: Floats) -> None:
    in_runs_of(4096)
    for i in range(count):
        for a in qd.static(range(3)):
            b, c = qd.static((a + 1) % 3, (a + 2) % 3)
            shear = stress[(3 + b) * count + beside[i * 6 + 2 * c + 1]] - stress[(3 + b) * count + i]
            shear = shear + stress[(3 + c) * count + beside[i * 6 + 2 * b + 1]] - stress[(3 + c) * count + i]
            forces[a * count + i] = stress[a * count + i] - stress[a * count + beside[i * 6 + 2 * a]] + shear


@kernel
def start(
    beside: Ints, count: int, flags: Ints, inverse: Floats, mass: Floats, wall: Floats, free: Floats, forces: Floats,
    stress: Floats, grip: Floats, terms: Floats, state: Floats, busy: Floats,
) -> None:  # fmt: skip
    """Fill the rest of the terms and the first state, and mark the `busy` rows.

    Grip is the friction of what lies between a wall and the nearest pressure, which is half of a thin layer.
    """
    in_runs_of(2048)
    for i in range(count):
        load, is_busy = 0.0, flags[i] >> Flag.SOLVED > 0 or has(flags, i, Flag.ACTIVE)
        for a in qd.static(range(3)):
            face, above = a * count + i, beside[i * 6 + 2 * a + 1]
            is_fixed, upper = has(flags, i, Flag.FIXED + a), a * count + above
            terms[Given.FREE * count + face] = free[face]
            state[face] = qd.select(is_fixed, wall[face], free[face] + inverse[face] * forces[face])
            state[Unknown.NORMAL * count + face] = stress[face]
            state[Unknown.SHEAR * count + face] = stress[3 * count + face]
            if is_fixed and has(flags, above, Flag.SOLVED + a):
                load += qd.max(mass[face] * (wall[face] - free[face]), 0.0)
            if has(flags, above, Flag.FIXED + a) and has(flags, i, Flag.SOLVED + a):
                load += qd.max(mass[upper] * (free[upper] - wall[upper]), 0.0)
            is_busy = is_busy or terms[Given.EDGE_MODULUS * count + face] > 0
        grip[i] = load * terms[Given.FRICTION * count + i]
        if is_busy:
            busy[i >> 3] = 1.0
    in_runs_of(2048)
    for i in range(count):
        for a in range(3):
            share = terms[(Given.EDGE_SHARE + a) * count + i]
            if share > 0:
                cells = _round_edge(beside, i, a)
                if _count_on_edge(flags, cells, a, Flag.FIXED) > 1:
                    total = (grip[cells[0]] + grip[cells[1]]) + (grip[cells[2]] + grip[cells[3]])
                    terms[(Given.EDGE_GRIP + a) * count + i] = share * total


@simd_kernel
def measure_change(rows: Ints, busy: int, count: int, terms: Rows, state: Rows, last: Rows, sums: Floats) -> None:
    """Sum, for each 64 rows, how far the solved faces have moved since the `last` call, and from the free velocity."""
    in_runs_of(8)
    for run in range((busy + 63) // 64):
        lately, wholly = broadcast(0.0), broadcast(0.0)
        for n in range(run * 64, qd.min(run * 64 + 64, busy)):
            for a in qd.static(range(3)):
                at = a * count + rows[n] * 8
                now, is_solved = load_row(state, at), load_row(terms, Given.GAIN * count + at) > 0
                lately += qd.select(is_solved, vabs(now - load_row(last, at)), 0.0)
                wholly += qd.select(is_solved, vabs(now - load_row(terms, Given.FREE * count + at)), 0.0)
                store_row(last, at, now)
        sums[2 * run], sums[2 * run + 1] = lately.sum(), wholly.sum()


@kernel
def finish(
    count: int, flags: Ints, cohesion: Floats, viscosity: Floats, state: Floats, stress: Floats, bearing: Floats
) -> None:
    in_runs_of(4096)
    for i in range(count):
        for k in qd.static(range(6)):
            stress[k * count + i] = state[(Unknown.NORMAL + k) * count + i]
        holds = cohesion[i] > 0 or viscosity[i] > 0 or stress[i] + stress[count + i] + stress[2 * count + i] < 0
        bearing[i] = qd.select(holds, has(flags, i, Flag.ACTIVE), 0) - has(flags, i, Flag.FLOODED)


@kernel
def widen(beside: Ints, count: int, side: int, bits: Ints, flag: int, widened: Ints) -> None:
    """Mark the cells that have a flag, or whose neighbour on one side has."""
    in_runs_of(8192)
    for i in range(count):
        widened[i] = has(bits, i, flag) | has(bits, beside[i * 6 + side], flag)


@kernel
def first_layer(
    beside: Ints, count: int, flags: Ints, near: Ints, bearing: Floats, mass: Floats, state: Floats, free: Floats,
    velocity: Floats, layers: Ints,
) -> None:  # fmt: skip
    """Prepare `extend`. A wall's face is known only where the medium pushes on it."""
    in_runs_of(2048)
    for i in range(count):
        for a in qd.static(range(3)):
            face, below, above = a * count + i, beside[i * 6 + 2 * a], beside[i * 6 + 2 * a + 1]
            is_fixed, is_solved = has(flags, i, Flag.FIXED + a), has(flags, i, Flag.SOLVED + a)
            pushes = qd.select(bearing[i] > 0, has(flags, above, Flag.SOLVED + a), 0)
            pushes |= qd.select(bearing[below] > 0, has(flags, below, Flag.SOLVED + a), 0)
            is_wanted = mass[face] > 0 and (near[i] | near[below]) > 0
            velocity[face] = qd.select(is_solved | is_fixed, state[face], free[face])
            layers[face] = qd.select(is_solved | (is_fixed & pushes), 1, qd.select(is_wanted, 0, -1))
