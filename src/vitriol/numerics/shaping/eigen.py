"""The principal axes of a symmetric 3×3 matrix, which stay near earlier axes wherever the matrix leaves them free.

The most distinct axis comes from cross products, and the other two from one plane rotation (Eberly 2014). A vector here
is its x, y and z apart, each a number or a batch of lanes.
"""

from typing import Any

from vitriol.core.compute.kernels import Mat, Static, func, qd
from vitriol.numerics.simd.lane_maths import vabs, vcross, vdot, vmax, vmin


@func
def _either(margin: Static, first: Static, second: Static) -> Any:
    """Return the first vector where a margin is over 0, and else the second."""
    over = margin > 0.0 * margin
    x, y, z = [qd.select(over, first[k], second[k]) for k in qd.static(range(3))]
    return x, y, z


@func
def _mixed(a: Static, first: Static, b: Static, second: Static) -> Any:
    return a * first[0] + b * second[0], a * first[1] + b * second[1], a * first[2] + b * second[2]


@func
def _unit(vector: Static) -> Any:
    scale = 1.0 / qd.sqrt(vdot(vector, vector))
    return vector[0] * scale, vector[1] * scale, vector[2] * scale


@func
def _times(m: Static, v: Static) -> Any:
    """Return the product of a matrix, given as xx, yy, zz, xy, xz and yz, and a vector."""
    x, y = m[0] * v[0] + m[3] * v[1] + m[4] * v[2], m[3] * v[0] + m[1] * v[1] + m[5] * v[2]
    return x, y, m[4] * v[0] + m[5] * v[1] + m[2] * v[2]


@func
def _across(axis: Static, wanted: Static) -> Any:
    """Return the unit vector square to `axis` that is nearest `wanted`, or any if all are as near."""
    along, zero = -1.0 * vdot(wanted, axis), 0.0 * axis[0]
    square = _mixed(1.0, wanted, along, axis)
    spare = _either(vabs(axis[0]) - 0.6, (-1.0 * axis[1], axis[0], zero), (zero, -1.0 * axis[2], axis[1]))
    chosen = _either(vdot(square, square) - 1e-4, square, spare)
    left = -1.0 * vdot(chosen, axis)
    exact = _mixed(1.0, chosen, left, axis)
    return _unit(exact)


@func
def _lone_axis(m: Static, noise: float, otherwise: Static) -> Any:
    """Return the axis whose eigenvalue is farthest from the others, and a number over 0 if that is the least."""
    mean, zero = (m[0] + m[1] + m[2]) * (1.0 / 3.0), 0.0 * m[0]
    own, mixed = (m[0] - mean, m[1] - mean, m[2] - mean), (m[3], m[4], m[5])
    size = qd.sqrt((vdot(own, own) + 2.0 * vdot(mixed, mixed)) * (1.0 / 6.0))
    scale = 1.0 / vmax(size, zero + noise)
    xx, yy, zz, xy, xz, yz = [each * scale for each in qd.static((own[0], own[1], own[2], m[3], m[4], m[5]))]
    minors = vcross((xy, yy, yz), (xz, yz, zz))
    oblate = qd.select(size > zero + noise, -0.5 * vdot((xx, xy, xz), minors), zero)
    h = vmin(vabs(oblate), zero + 1.0)
    # The root of x³ - 3x = 2h that is farthest from the others: a close guess, and one of Newton's steps.
    root = 1.7320508 + h * (0.3333333 + h * (-0.0856 + 0.0202159 * h))
    root = 2.0 * (root * root * root + h) / (3.0 * (root * root - 1.0))
    root = qd.select(oblate > zero, -1.0 * root, root)
    a, b, c = (xx - root, xy, xz), (xy, yy - root, yz), (xz, yz, zz - root)
    ab, bc, ca = vcross(a, b), vcross(b, c), vcross(c, a)
    longer = _either(vdot(bc, bc) - vdot(ab, ab), bc, ab)
    longest = _either(vdot(ca, ca) - vdot(longer, longer), ca, longer)
    found = _either(size - noise, longest, otherwise)
    x, y, z = _unit(found)
    return x, y, z, oblate


@func
def axes_in_lanes(m: Static, noise: float, first: Static, second: Static, third: Static) -> Any:
    """Return the eigenvalues from largest to least, and then the x, y and z of each axis, on its earlier one's side.

    m: xx, yy, zz, xy, xz and yz.
    Eigenvalues that differ by less than `noise` count as equal. The `first` earlier axis must not be zero.
    """
    x, y, z, oblate = _lone_axis(m, noise, first)
    lone, wanted, zero = (x, y, z), _either(oblate, first, second), 0.0 * x
    u = _across(lone, wanted)
    v = vcross(lone, u)
    by_u, by_v, by_lone = _times(m, u), _times(m, v), _times(m, lone)
    shear, mean, own = vdot(by_u, v), 0.5 * (vdot(by_u, u) + vdot(by_v, v)), vdot(by_lone, lone)
    gap = vdot(by_u, u) - mean
    apart = qd.sqrt(gap * gap + shear * shear)
    of_u, of_v = qd.select(gap < zero, shear, gap + apart), qd.select(gap < zero, apart - gap, shear)
    turned = _mixed(of_u, u, of_v, v)
    chosen = _either(apart - noise, turned, u)
    wide = _unit(chosen)
    narrow = vcross(lone, wide)
    values = _either(
        oblate,
        (mean + apart, mean - apart, vmin(own, mean - apart)),
        (vmax(own, mean + apart), mean + apart, mean - apart),
    )
    axes = _either(oblate, wide, lone), _either(oblate, narrow, wide), _either(oblate, lone, narrow)
    dots = vdot(axes[0], first), vdot(axes[1], second), vdot(axes[2], third)
    signs = [qd.select(dot < zero, zero - 1.0, zero + 1.0) for dot in qd.static(dots)]
    a, b, c, d, e, f, g, h, i = [signs[k // 3] * axes[k // 3][k % 3] for k in qd.static(range(9))]
    return values[0], values[1], values[2], a, b, c, d, e, f, g, h, i


@func
def principal_axes(matrix: Mat, noise: float, earlier: Mat) -> Any:
    """Return `axes_in_lanes` for one matrix: its eigenvalues, and its axes as rows, as `earlier` has them."""
    m = matrix[0, 0], matrix[1, 1], matrix[2, 2], matrix[0, 1], matrix[0, 2], matrix[1, 2]
    rows = [(earlier[k, 0], earlier[k, 1], earlier[k, 2]) for k in qd.static(range(3))]
    found = axes_in_lanes(m, noise, rows[0], rows[1], rows[2])
    axes = qd.Matrix([[found[3 + 3 * k + j] for j in qd.static(range(3))] for k in qd.static(range(3))])
    return qd.Vector([found[0], found[1], found[2]]), axes
