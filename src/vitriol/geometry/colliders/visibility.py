"""Pushing points out of colliders, and finding the open gas cells that each can see."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.maths import cube_corner
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.geometry.colliders.open_cells import is_closed
from vitriol.geometry.colliders.view import (
    BodyColumn,
    CollidersView,
    body_velocity,
    distance_to,
    nearest,
    next_body,
    normal_of,
    param,
    slab_of,
)


def push_out(
    colliders: Colliders, time: float, dt: float, points: Buffer, cell: float, delays: np.ndarray | None = None
) -> tuple[Buffer, Buffer]:
    """Return points moved just out of the colliders as they are at `time`, and how deep each was, in metres.

    A depth is infinite if there is no way out, and zero in the matter that only widens a thin wall.
    delays: for each point, the seconds after `time` at which it is there. Near a moving body it goes back with it.
    """
    moved, depths = points.like(len(points)), Buffer.empty(len(points))
    lapses, reach = Buffer.zeros(0) if delays is None else Buffer.of(delays), min(2 * cell, colliders.reach)
    given = points.constant, len(points), lapses.constant, len(lapses)
    _push_out(colliders.view(time, dt), *given, 1e-3 * cell, reach, moved, depths)
    return moved, depths


def lifted_clear(colliders: Colliders, time: float, dt: float, points: Buffer, cell: float) -> Buffer:
    """Return points moved a `cell` clear of the colliders, unless that would bring them nearer to another."""
    moved = points.like(len(points))
    _lift(colliders.view(time, dt), points.constant, len(points), cell, moved)
    return moved


def visible_cells(colliders: Colliders, time: float, dt: float, points: Buffer, cell: float) -> tuple[Buffer, Buffer]:
    """Return for each point a bit for those of its eight cells that are open and in sight, and their weight.

    A point with no weight is moved to the nearest such cell. If there is none within three more cells, it has no bits.
    """
    corners, weights = Buffer.empty(len(points), np.int32), Buffer.empty(len(points))
    stride = 0.5 * min([cell] + [solid.cell for solid in colliders.solids])
    _find_visible(colliders.view(time, dt), points, len(points), cell, stride, corners, weights)
    return corners, weights


@kernel
def _lift(bodies: CollidersView, points: Vecs, count: int, cell: float, moved: Vecs) -> None:
    in_runs_of(512)
    for n in range(count):
        point, body = points[n], -1
        found = nearest(bodies, point, body)
        if found[3] < cell and body >= 0:
            lifted = point + qd.min(cell - found[3], 2 * cell) * normal_of(bodies, body, found)
            if nearest(bodies, lifted, body)[3] >= 0.5 * found[3]:
                point = lifted
        moved[n] = point


@func
def _rewound(bodies: CollidersView, point: Vec, delay: float, reach: float) -> Vec:
    slab, earlier, least = slab_of(bodies, point), point, reach
    body = next_body(bodies, slab, slab, 0)
    while body < bodies.count and delay > 0:
        there = point - delay * body_velocity(bodies, body, point)
        distance = distance_to(bodies, body, there)[3]
        if distance < least:
            earlier, least = there, distance
        body = next_body(bodies, slab, slab, body + 1)
    return earlier


@kernel
def _push_out(
    bodies: CollidersView, points: Vecs, count: int, delays: Floats, delayed: int, margin: float, reach: float,
    moved: Vecs, depths: Floats,
) -> None:  # fmt: skip
    in_runs_of(512)
    for n in range(count):
        point, depth, tries = points[n], 0.0, 0
        if n < delayed:
            point = _rewound(bodies, point, delays[n], reach)
        while tries < 5:  # Leaving one body, or one side of a corner, can lead into another.
            body = -1
            found = nearest(bodies, point, body)
            tries += 1
            if found[3] > 0:
                tries = 5
            elif tries == 5:
                depth = 1e30
            else:
                its_cell, outward = param(bodies, body, BodyColumn.CELL), normal_of(bodies, body, found)
                deeper = distance_to(bodies, body, point - its_cell * outward)[3]
                if deeper <= -0.8 * its_cell and found[3] < -margin:
                    depth = qd.max(depth, -found[3])
                point += (margin + 0.02 * its_cell - found[3]) * outward
        moved[n], depths[n] = point, depth


@func
def _in_sight(bodies: CollidersView, start: Vec, end: Vec, clearance: float, stride: float) -> bool:
    """`clearance` is the distance at the start."""
    length, gone, clear = (end - start).norm(), qd.max(clearance, stride), clearance > -0.1 * stride
    while gone < length and clear:
        body = -1
        distance = nearest(bodies, start + (end - start) * (gone / length), body)[3]
        clear, gone = distance > -0.1 * stride, gone + qd.max(distance, stride)
    return clear


@kernel
def _find_visible(
    bodies: CollidersView, points: Vecs, count: int, cell: float, stride: float, corners: Ints, weights: Floats
) -> None:
    in_runs_of(256)
    for n in range(count):
        point, at, body = points[n], points[n] / cell - 0.5, -1  # It is rounded as a `Splat` will round it.
        lowest, corners[n], weights[n] = qd.floor(at), 255, 1.0
        clearance = nearest(bodies, point, body)[3]
        if clearance < 2.7 * cell:
            bits, weight, least, best, ring = 0, 0.0, 1e30, lowest, 0
            while ring < 4 and weight < 0.01 and least == 1e30:
                side, closest = 2 * ring + 2, 1e30
                for k in range(side**3):
                    place = lowest + cube_corner(k)
                    if ring > 0:
                        place = lowest - ring + qd.Vector([k // (side * side), k // side % side, k % side])
                    apart, centre = qd.abs(place - at), (place + 0.5) * cell
                    if ring == 0 or apart.norm() < closest:
                        room, length = nearest(bodies, centre, body)[3], apart.norm() * cell
                        usable = room >= 0
                        if usable and room < 0.9 * cell:
                            usable = not is_closed(bodies, centre, cell)
                        if usable and length > clearance + qd.select(clearance > 0, 0.75 * room, 0.0):
                            usable = _in_sight(bodies, point, centre, clearance, stride)
                        if usable and ring == 0:
                            bits, weight = bits | 1 << k, weight + (1 - apart[0]) * (1 - apart[1]) * (1 - apart[2])
                        elif usable:
                            closest, best = apart.norm(), place
                least, ring = closest, ring + 1
            if weight < 0.01:
                bits = qd.select(least < 1e30, 1, 0)
                points[n] = qd.select(least < 1e30, (best + 0.75) * cell, point)
            corners[n], weights[n] = bits, weight
