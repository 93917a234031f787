"""The closest point on a segment or triangle, for kernels. Code on the host asks a `MeshQuery` instead.

There are forms for one point, for a row of points and for a batch of triangles. Each hoists different terms out of its
caller's loop, so they round differently.
"""

from typing import Any

from vitriol.core.compute.kernels import Static, Vec, func, qd
from vitriol.numerics.simd.lane_maths import vclamp, vcross, vdot, vmax, vmin
from vitriol.numerics.simd.rows import broadcast


@func
def along_segment(start: Vec, span: Vec, least_square: Static) -> float:
    """Return how far along a segment its closest point to zero is, from 0 to 1."""
    return qd.math.clamp(-start.dot(span) / qd.max(span.norm_sqr(), least_square), 0.0, 1.0)


@func
def closest_on_outline(a: Vec, b: Vec, c: Vec, ab: Vec, bc: Vec, ca: Vec) -> Vec:
    """Return the closest point to zero on a triangle's three edges."""
    closest = a + ab * along_segment(a, ab, 1e-20)
    for other in qd.static((b + bc * along_segment(b, bc, 1e-20), c + ca * along_segment(c, ca, 1e-20))):
        if other.norm_sqr() < closest.norm_sqr():
            closest = other
    return closest


@func
def _minus(a: Static, b: Static) -> Any:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@func
def _unit_normal(ab: Static, bc: Static) -> Any:
    """Return zero for a sliver, whose normal is mostly rounding error and whose edges are all there is to it."""
    normal = vcross(ab, bc)
    square = vdot(normal, normal)
    proper = square > 1e-7 * vmax(vdot(ab, ab), vdot(bc, bc))
    scale = qd.select(proper, 1 / qd.max(qd.sqrt(square), 1e-20), 0.0 * square)
    return normal[0] * scale, normal[1] * scale, normal[2] * scale


@func
def _edge_terms(start: Static, edge: Static, normal: Static) -> Any:
    """Return an edge's start, its direction, its outward side and its length."""
    length = edge.norm()
    along = edge / qd.max(length, 1e-6)
    if length <= 1e-6:
        along = qd.Vector([1.0, 0.0, 0.0])
    return start, along, along.cross(normal), length


@func
def _row_to_edge(edge: Static, x: float, y: float, z: Static) -> Any:
    """Return how far each sample of a row is from an edge, squared, and how far it is outside it."""
    offset = broadcast(x - edge[0][0]), broadcast(y - edge[0][1]), z - edge[0][2]
    on = vclamp(vdot(offset, edge[1]), broadcast(0.0), broadcast(edge[3]))
    rest = [offset[axis] - on * edge[1][axis] for axis in qd.static(range(3))]
    return vdot(rest, rest), vdot(offset, edge[2])


@func
def triangle_terms(a: Static, b: Static, c: Static) -> Any:
    """Return what `row_to_triangle` needs of a triangle: its normal, and the terms of its three edges."""
    normal = qd.Vector(_unit_normal(b - a, c - b))
    return normal, _edge_terms(a, b - a, normal), _edge_terms(b, c - b, normal), _edge_terms(c, a - c, normal)


@func
def row_to_triangle(terms: Static, x: float, y: float, z: Static) -> Any:
    """Return the squared distances from a row of points along z to one triangle."""
    normal, a = terms[0], terms[1][0]
    to_ab, past_ab = _row_to_edge(terms[1], x, y, z)
    to_bc, past_bc = _row_to_edge(terms[2], x, y, z)
    to_ca, past_ca = _row_to_edge(terms[3], x, y, z)
    above = (x - a[0]) * normal[0] + (y - a[1]) * normal[1] + (z - a[2]) * normal[2]
    over = vmax(vmax(past_ab, past_bc), past_ca) < broadcast(0.0)
    return qd.select(over, above * above, vmin(vmin(to_ab, to_bc), to_ca))


@func
def to_segments(start: Static, edge: Static) -> Any:
    """Return the share of the way along each of a batch of edges that is nearest to zero, and its squared distance."""
    zero = 0.0 * start[0]
    on = vclamp(-1.0 * vdot(start, edge) / vmax(vdot(edge, edge), zero + 1e-20), zero, zero + 1)
    place = [start[axis] + on * edge[axis] for axis in qd.static(range(3))]
    return on, vdot(place, place)


@func
def closest_on_triangles(a: Static, b: Static, c: Static) -> Any:
    """Return triangles' squared distances from zero, and its barycentric weights on them and in their planes."""
    ab, bc, ca = _minus(b, a), _minus(c, b), _minus(a, c)
    normal, zero = _unit_normal(ab, bc), 0.0 * a[0]
    u, v, w = vdot(vcross(b, bc), normal), vdot(vcross(c, ca), normal), vdot(vcross(a, ab), normal)
    total = u + v + w
    p, q, r = [qd.select(total > zero + 1e-12, n / vmax(total, zero + 1e-12), zero - 1e6) for n in qd.static((u, v, w))]
    on_ab, to_ab = to_segments(a, ab)
    on_bc, to_bc = to_segments(b, bc)
    on_ca, to_ca = to_segments(c, ca)
    is_bc, is_ca, is_over = to_bc < to_ab, to_ca < vmin(to_ab, to_bc), vmin(vmin(p, q), r) >= zero
    u = qd.select(is_over, p, qd.select(is_ca, on_ca, qd.select(is_bc, zero, 1 - on_ab)))
    v = qd.select(is_over, q, qd.select(is_ca, zero, qd.select(is_bc, 1 - on_bc, on_ab)))
    w = qd.select(is_over, r, qd.select(is_ca, 1 - on_ca, qd.select(is_bc, on_bc, zero)))
    place = [u * a[axis] + v * b[axis] + w * c[axis] for axis in qd.static(range(3))]
    return vdot(place, place), u, v, w, p, q, r
