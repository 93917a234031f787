"""Cellular noise (Worley 1996) with true distances to the borders, and the cheap lattice noises that go with it."""

from typing import Any

from vitriol.core.kernels import IVec, Vec, func, qd
from vitriol.core.maths import cube_corner


@func
def scattered(node: IVec, seed: int) -> Vec:
    """Return three numbers from 0 to 1 for a node of the lattice. They repeat every 1024 nodes."""
    bits = ((node[0] & 1023) | (node[1] & 1023) << 10 | (node[2] & 1023) << 20) * 747796405 + seed * 668265263
    bits = (bits ^ (bits >> 15 & 0x1FFFF)) * 739982445
    bits = (bits ^ (bits >> 13 & 0x7FFFF)) * 695872825
    bits ^= bits >> 16 & 0xFFFF
    return (qd.Vector([bits >> 20, bits >> 10, bits]) & 1023) / 1023.0


@func
def wobble(place: Vec, seed: int) -> Vec:
    """Return three smooth noises from -1 to 1, in blotches one unit across."""
    cell = qd.floor(place, qd.i32)
    part = place - cell
    eased, total = part * part * (3.0 - 2.0 * part), qd.Vector([0.0, 0.0, 0.0])
    for corner in qd.static(range(8)):
        step = cube_corner(corner)
        weight = qd.select(step == 1, eased, 1.0 - eased)
        total += weight[0] * weight[1] * weight[2] * scattered(cell + step, seed)
    return 2.0 * total - 1.0


@func
def nearest_border(place: Vec, normal: Vec, seed: int) -> Any:
    """Return the distance to the nearest border of cells one unit across, and the nodes of the cells on its two sides.

    With a unit `normal` the distance is measured in the plane across it, so that a border which a surface meets at a
    slant is no wider than the others. With zero it is measured in space.
    """
    cell = qd.floor(place, qd.i32)
    start = cell - place - 0.9
    xs, ys, zs = qd.Vector.zero(qd.f32, 27), qd.Vector.zero(qd.f32, 27), qd.Vector.zero(qd.f32, 27)
    least, own = 1e9, 0
    for n in range(27):
        step = _step(n)
        # Seeds keep clear of their cubes' sides, so that those beyond the 27 hardly ever matter.
        toward = start + step + 0.8 * scattered(cell + step - 1, seed)
        xs[n], ys[n], zs[n] = toward[0], toward[1], toward[2]
        square = toward.norm_sqr()
        own, least = qd.select(square < least, n, own), qd.min(square, least)
    centre, nearest, other = qd.Vector([xs[own], ys[own], zs[own]]), 1e9, 0
    for n in range(27):
        toward = qd.Vector([xs[n], ys[n], zs[n]])
        apart = toward - centre
        across = apart.norm_sqr() - 0.97 * apart.dot(normal) ** 2
        square = qd.select(n == own, 1e9, (toward.norm_sqr() - least) ** 2 / (across + 1e-12))
        other, nearest = qd.select(square < nearest, n, other), qd.min(square, nearest)
    return 0.5 * qd.sqrt(nearest), cell + _step(own) - 1, cell + _step(other) - 1


@func
def _step(n: int) -> IVec:
    x, row = n * 57 >> 9, n * 43 >> 7  # n // 9 and n // 3, below 27.
    return qd.Vector([x, row - 3 * x, n - 3 * row])


@func
def _wave(turns: float) -> float:
    """Return a sine to within 0.06, at a fraction of its cost."""
    part = turns - qd.floor(turns) - 0.5
    return 16.0 * part * (qd.abs(part) - 0.5)


@func
def arcs(place: Vec, heading: Vec, waves: float, seed: int) -> float:
    """Return from 0 to 1 the height of round ridges with narrow creases, `waves` to a unit, that bow toward `heading`.

    Each node of the lattice sends out rings from a centre behind it, and their phases are blended (Tricard and others
    2019). The spacing therefore holds however the heading turns, and ridges fork where two trains meet.
    """
    cell = qd.floor(place, qd.i32)
    part = place - cell
    eased, cosine, sine = part * part * (3.0 - 2.0 * part), 0.0, 0.0
    for corner in range(8):
        step = cube_corner(corner)
        weight, random = qd.select(step == 1, eased, 1.0 - eased), scattered(cell + step, seed)
        radius = 0.9 + 0.8 * random[0]
        turns = ((part - step + radius * heading).norm() - radius) * waves * (0.8 + 0.4 * random[1]) + random[2]
        share = (weight[0] * weight[1] * weight[2]) ** 2
        cosine += share * _wave(turns + 0.25)
        sine += share * _wave(turns)
    return (qd.sqrt(0.5625 + 0.5 * cosine * qd.rsqrt(cosine * cosine + sine * sine + 1e-4)) - 0.25) / 0.781
