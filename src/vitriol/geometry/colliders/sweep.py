"""Swept collisions: a particle's whole path is traced, in each body's own space, so no speed takes it through."""

from dataclasses import dataclass

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.geometry.colliders.view import (
    BodyColumn,
    BroadPhase,
    CollidersView,
    band_of,
    body_distance,
    body_velocity,
    deforms,
    distance_to,
    from_body,
    next_body,
    param,
    param3,
    slab_of,
    to_body,
    unit,
)


@dataclass(frozen=True)
class Blows:
    """The particles that have hit free bodies, the body that each hit last, and the change in its velocity."""

    particle: np.ndarray
    body: np.ndarray
    change: np.ndarray


def sweep(
    bodies: CollidersView, position: Buffer, target: Buffer, velocity: Buffer, margin: float,
    free: np.ndarray | None = None, nearness: Buffer | None = None,
) -> Blows | None:  # fmt: skip
    """Move each position toward its target, sliding along what it meets and staying `margin` metres off it.

    A particle that hits a body loses the part of its velocity, relative to the body, that points into it.
    free: for each body, its index among the free ones or -1, if their blows are wanted.
    nearness: if no body moves, minus a distance from each position within which there is none. It saves tracing.
    """
    if not bodies.solids:
        _keep_in_walls(bodies, position, target.constant, velocity, len(position), margin)
        return None
    count = 0 if free is None else len(position)
    struck, change = Buffer.zeros(count, np.int32), Buffer.empty((count, 3))
    _sweep(
        bodies, position, target.constant, velocity, len(position), margin,
        (nearness or Buffer.zeros(0)).constant, len(nearness or ()),
        np.zeros(0, np.int32) if free is None else free, struck, change, free is not None,
    )  # fmt: skip
    if free is None or not len(hit := np.flatnonzero(struck.read())):
        return None
    return Blows(hit, struck.read()[hit] - 1, change.read()[hit])


@func
def _stop_at_walls(bodies: CollidersView, body: int, margin: float, end: Static, velocity: Static) -> bool:
    kept = qd.math.clamp(
        end, param3(bodies, body, BodyColumn.LOW) + margin, param3(bodies, body, BodyColumn.HIGH) - margin
    )
    pushed = kept - end
    velocity = qd.select(pushed * velocity < 0, 0.0, velocity)
    end = kept
    return pushed.norm_sqr() > 0


@func
def _slide_on_solid(bodies: CollidersView, body: int, margin: float, start: Vec, end: Static, velocity: Static) -> bool:
    at, goal = to_body(bodies, body, BodyColumn.NOW, start), to_body(bodies, body, BodyColumn.NEXT, end)
    deforming = deforms(bodies, body)
    if deforming:  # Its field is that of the step's start, so the path is traced relative to the nearest surface.
        goal -= bodies.dt * body_velocity(bodies, body, start)
    low, high = param3(bodies, body, BodyColumn.LOW), param3(bodies, body, BodyColumn.HIGH)
    apart = qd.max(low - qd.max(at, goal), qd.min(at, goal) - high)
    hit = False
    # A rigid body's box holds its whole band, and only the first cell of that can stop a path.
    if apart.max() < qd.select(deforming, 0.0, param(bodies, body, BodyColumn.CELL) - band_of(bodies, body)):
        # A stride ends at most a fifth of a cell deep, and no wall is under one and a half cells thick.
        depth = 0.2 * param(bodies, body, BodyColumn.CELL)
        gap, rest = qd.min(margin, depth), goal - at
        for stride in range(256):
            found = body_distance(bodies, body, at)
            if stride == 0 and found[3] < -2 * depth and rest.norm_sqr() > 0 and not deforming:
                # Liquid from a nozzle that is set in a wall starts buried, and is let out.
                at, rest = goal, qd.Vector.zero(qd.f32, 3)
                continue
            if stride == 0 and found[3] > 0:
                # Lifting liquid that rests within the margin would set a still pool rocking.
                gap = qd.min(gap, found[3] + rest.norm())
            if found[3] < gap:
                hit = True
                normal = unit(found[:3])
                at += (gap - found[3]) * normal
                rest -= qd.min(rest.dot(normal), 0.0) * normal
                outward = from_body(bodies, body, BodyColumn.NEXT, normal)
                velocity -= qd.min((velocity - body_velocity(bodies, body, start)).dot(outward), 0.0) * outward
            length = rest.norm()
            if length == 0 or (not hit and length < found[3] - gap):
                break
            share = qd.min(qd.max(found[3], gap + depth) / length, 1.0)
            at += share * rest
            rest *= 1 - share
            hit = hit or stride == 255  # Out of strides: stop short rather than leap.
        if hit:
            end += from_body(bodies, body, BodyColumn.NEXT, at - goal)
    return hit


@func
def _is_wedged(bodies: CollidersView, start: Vec, end: Vec) -> bool:
    """Say whether one body has pressed a particle into a still solid, through which it would then be let out."""
    wedged, slab = False, slab_of(bodies, end)
    body = next_body(bodies, slab, slab, 0)
    while body < bodies.count:
        if param(bodies, body, BodyColumn.CELL) > 0 and param(bodies, body, BodyColumn.MOVING) == 0:
            before = distance_to(bodies, body, start)[3]
            after = distance_to(bodies, body, end)[3]
            wedged = wedged or after < qd.min(before, 0.0)
        body = next_body(bodies, slab, slab, body + 1)
    return wedged


@func
def _collide(
    bodies: CollidersView, margin: float, start: Vec, end: Static, velocity: Static, free: Static, blow: Static,
    has_free: Static,
) -> None:  # fmt: skip
    # The broad phase has two bands to spare, which only a path that has been turned aside needs.
    low, high, spare = qd.min(start, end), qd.max(start, end), 0.75 * param(bodies, bodies.count, BroadPhase.FAR)
    first, last = slab_of(bodies, low + spare), slab_of(bodies, high - spare)
    # Sliding off one body can lead into another, so repeat until none is hit.
    body, last_hit, rounds = next_body(bodies, first, last, 0), bodies.count, 0
    while body != last_hit and rounds < 3:
        hit = False
        if param(bodies, body, BodyColumn.CELL) == 0:
            hit = _stop_at_walls(bodies, body, margin, end, velocity)
        else:
            before = velocity
            hit = _slide_on_solid(bodies, body, margin, start, end, velocity)
            if qd.static(has_free):
                if free[body] >= 0 and (velocity - before).norm_sqr() > 0:
                    blow.body, blow.change = free[body] + 1, blow.change + velocity - before
        if hit:
            last_hit, first, last = body, slab_of(bodies, low), slab_of(bodies, high)
        body = next_body(bodies, first, last, body + 1)
        if body == bodies.count and last_hit < bodies.count:
            body, rounds = next_body(bodies, first, last, 0), rounds + 1
    if body != last_hit and _is_wedged(bodies, start, end):
        end = start


@kernel
def _sweep(
    bodies: CollidersView, position: Vecs, target: Vecs, velocity: Vecs, count: int, margin: float, nearness: Floats,
    known: int, free: Ints, struck: Ints, change: Vecs, has_free: Static,
) -> None:  # fmt: skip
    in_runs_of(256)
    for n in range(count):
        start, end, own = position[n], target[n], velocity[n]
        low = param3(bodies, bodies.count, BroadPhase.SOLIDS)
        high = param3(bodies, bodies.count, BroadPhase.SOLIDS + 3)
        clear = qd.max(low - qd.max(start, end), qd.min(start, end) - high).max() > margin
        if n < known:
            clear = clear or 1.25 * (end - start).norm() + margin + nearness[n] < 0
        if not clear:
            blow = qd.Struct(body=0, change=qd.Vector.zero(qd.f32, 3))
            _collide(bodies, margin, start, end, own, free, blow, has_free)
            if qd.static(has_free):
                if blow.body:
                    struck[n], change[n] = blow.body, blow.change
        for body in range(qd.select(clear and bodies.solids < bodies.count, bodies.count, 0)):
            if param(bodies, body, BodyColumn.CELL) == 0:
                _stop_at_walls(bodies, body, margin, end, own)
        position[n], velocity[n] = end, own


@kernel
def _keep_in_walls(
    bodies: CollidersView, position: Vecs, target: Vecs, velocity: Vecs, count: int, margin: float
) -> None:
    """As `_sweep` with no solids, in which few velocities need even be read."""
    in_runs_of(32)
    for block in range((count + 127) // 128):
        low, high = qd.Vector([-3e38, -3e38, -3e38]), qd.Vector([3e38, 3e38, 3e38])
        for body in range(bodies.count):
            low = qd.max(low, param3(bodies, body, BodyColumn.LOW) + margin)
            high = qd.min(high, param3(bodies, body, BodyColumn.HIGH) - margin)
        for n in range(block * 128, qd.min(block * 128 + 128, count)):
            end = target[n]
            if ((end < low) | (end > high)).any():
                own = velocity[n]
                for body in range(bodies.count):
                    _stop_at_walls(bodies, body, margin, end, own)
                velocity[n] = own
            position[n] = end
