"""Casting a ray through a scene's hierarchies."""

from typing import Any

from vitriol.core.kernels import Static, Vec, func, qd
from vitriol.core.maths import triple
from vitriol.render.heap import Ball, Face, Leaf, Node, number, unit, vector
from vitriol.render.materials import Look
from vitriol.render.scene import SceneView


@func
def cast(scene: SceneView, origin: Vec, direction: Vec, any_solid: int, through_liquid: Static, skipped: float) -> Any:
    """Return (hit, distance, u, v, passed, glow) for the nearest surface along a unit direction.

    hit: a record's address plus `Leaf` flags, or -1. u and v weigh the triangle's second and third corners.
    any_solid: if not 0, stop at the first opaque surface found, which need not be the nearest.
    through_liquid: hit only opaque surfaces, and give the share of light that `passed` the liquid before them, and
    that liquid's `glow`.
    skipped: a length before `origin` that also counts as liquid, if the ray starts in liquid.
    """
    inverse = 1.0 / qd.select(qd.abs(direction) < 1e-12, 1e-12, direction)
    shift = origin * inverse
    near = qd.select(inverse < 0.0, 3, 0) + qd.Vector([0, 1, 2])
    far = qd.Vector([3, 5, 7]) - near
    x_axis = unit(
        qd.select(
            qd.abs(direction[1]) < 0.9,
            qd.Vector([direction[2], 0.0, -direction[0]]),
            qd.Vector([0.0, -direction[2], direction[1]]),
        )
    )
    y_axis = direction.cross(x_axis)

    hit, distance, u, v, handicap = -1, 1e9, 0.0, 0.0, 0.0
    # Signed distances to a closed surface add up to the length inside it, in whatever order they are found.
    optical, glowing = qd.Vector([0.0, 0.0, 0.0]), 0.0
    clear, entered, liquid = 1.0, 0.0, -1

    stack = qd.Vector.zero(qd.i32, 64)
    top, link, in_liquids = 1, scene.everything, False
    if qd.static(through_liquid):  # Solids come first, so that the ray's length is known by the time of liquids.
        stack[1] = scene.liquids
        top, link = 2, scene.solids
    while top > 0:
        descend = False
        if link >= 0:
            enter0, leave0 = _slab(scene.heap, link, near, far, inverse, shift, distance)
            enter1, leave1 = _slab(scene.heap, link + 6, near, far, inverse, shift, distance)
            first, second = scene.heap[link + Node.LINKS], scene.heap[link + Node.LINKS + 1]
            if enter0 <= leave0:
                descend, link = True, first
                if enter1 <= leave1:
                    link = qd.select(enter1 < enter0, second, first)
                    stack[top] = first + second - link
                    top = qd.min(top + 1, 63)
            elif enter1 <= leave1:
                descend, link = True, second
        else:
            record, count = ~link & ~Leaf.FLAGS, (~link & 3) + 1
            if ~link & Leaf.SPHERES:
                for n in range(count):
                    ball = record + n * Ball.SIZE
                    centre = vector(scene.heap, ball + Ball.CENTRE) - origin
                    inside = (
                        number(scene.heap, ball + Ball.RADIUS) ** 2 - centre.dot(x_axis) ** 2 - centre.dot(y_axis) ** 2
                    )
                    if inside > 0.0:
                        along = centre.dot(direction) - qd.sqrt(inside)
                        if 0.0 < along < distance:
                            hit, distance, handicap = ball + Leaf.SPHERES, along, 0.0
            else:
                for n in range(count):
                    face = record + n * Face.SIZE
                    # Corners are projected along the ray, so neighbouring faces agree on an edge and leave no crack.
                    a = vector(scene.heap, face + Face.POINTS) - origin
                    b = vector(scene.heap, face + Face.POINTS + 3) - origin
                    ax, ay, bx, by = a.dot(x_axis), a.dot(y_axis), b.dot(x_axis), b.dot(y_axis)
                    slack = 1e-7 * (ax * ax + ay * ay + bx * bx + by * by)
                    for half in range(scene.heap[face + Face.SIDES] - 2):
                        c = vector(scene.heap, face + Face.POINTS + 6 + 3 * half) - origin
                        cx, cy = c.dot(x_axis), c.dot(y_axis)
                        wa, wb, wc = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
                        if _least(wa, wb, wc) >= -slack or _most(wa, wb, wc) <= slack:
                            normal = (b - a).cross(c - a)
                            slope, area = normal.dot(direction), wa + wb + wc
                            if qd.abs(slope) > slack and qd.abs(area) > slack:
                                look = scene.heap[face + Face.ELEMENT] * Look.SIZE
                                # A solid wins against liquid that lies flush with it, or that ends under a pixel short:
                                # meshing leaves such a hair of air, which would mirror rays away from a wet floor.
                                along, late = normal.dot(a) / slope, 0.0
                                if scene.looks[look + Look.IOR] > 0.0:
                                    late = qd.select(slope > 0.0, 5e-4, 1e-5)
                                if along > 0.0 and along + late < distance:
                                    if in_liquids:
                                        liquid, leaving = look, qd.select(slope > 0.0, 1.0, -1.0)
                                        optical += triple(scene.looks, look + Look.ABSORPTION) * (leaving * along)
                                        glowing += leaving * along / scene.looks[look + Look.DEPTH]
                                        entered -= leaving
                                        # Light that meets the surface aslant is bent or mirrored away.
                                        clear *= 0.98 - 0.6 * (1.0 - slope * slope / normal.norm_sqr()) ** 4
                                    else:
                                        hit, distance, handicap = face + half, along + late, late
                                        u, v = wb / area, wc / area
                        b, bx, by = c, cx, cy
            if any_solid != 0 and hit >= 0:
                top = 1
        if not descend:
            top -= 1
            link = stack[top]
            if qd.static(through_liquid):
                in_liquids = in_liquids or top == 1

    distance -= handicap
    glow = qd.Vector([0.0, 0.0, 0.0])
    passed = qd.Vector([1.0, 1.0, 1.0])
    if liquid >= 0:
        uncounted = qd.select(entered < 0.0, skipped, 0.0)
        if entered > 0.0 and hit >= 0:  # The ray ends on a solid under the liquid.
            uncounted = distance
        optical += triple(scene.looks, liquid + Look.ABSORPTION) * uncounted
        glowing += uncounted / scene.looks[liquid + Look.DEPTH]
        passed = clear * qd.exp(-qd.max(optical, 0.0))
        glow = triple(scene.looks, liquid + Look.EMISSION) * (1.0 - qd.exp(-qd.max(glowing, 0.0)))
    return hit, distance, u, v, passed, glow


@func
def _slab(heap: Static, box: int, near: Static, far: Static, inverse: Static, shift: Static, limit: float) -> Any:
    """Return the distances at which a ray enters and leaves a box."""
    enter = qd.Vector([heap[box + near[0]], heap[box + near[1]], heap[box + near[2]]])
    leave = qd.Vector([heap[box + far[0]], heap[box + far[1]], heap[box + far[2]]])
    entering, leaving = qd.bit_cast(enter, qd.f32) * inverse - shift, qd.bit_cast(leave, qd.f32) * inverse - shift
    first, last = _most(entering[0], entering[1], entering[2]), _least(leaving[0], leaving[1], leaving[2])
    return qd.select(first > 0.0, first, 0.0), qd.select(last < limit, last, limit)


# On a CPU `qd.min` and `qd.max` of floats test for NaN, which takes three instructions where these take one.
@func
def _least(a: float, b: float, c: float) -> float:
    lesser = qd.select(a < b, a, b)
    return qd.select(lesser < c, lesser, c)


@func
def _most(a: float, b: float, c: float) -> float:
    greater = qd.select(a > b, a, b)
    return qd.select(greater > c, greater, c)
