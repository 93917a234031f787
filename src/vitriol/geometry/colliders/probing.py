"""Finding the nearest wall where a solid's own field cannot tell: beyond its band, and in the middle of a thin wall."""

from typing import Any

from vitriol.core.compute.kernels import Buffer, Floats, Vecs, func, in_runs_of, kernel, qd
from vitriol.geometry.colliders.colliders import Colliders
from vitriol.geometry.colliders.view import CollidersView, body_velocity, nearest, normal_of

_MOST_STEPS = 6


def query_within(
    colliders: Colliders, points: Buffer, reach: float, time: float, dt: float
) -> tuple[Buffer, Buffer, Buffer]:
    """As `Colliders.query`, in flat buffers, but right out to about `reach` metres, however fine the solids' cells."""
    count, band = len(points), colliders.reach if colliders.solids else 0.0
    steps = min(int(reach / (0.7 * band)) + 1, _MOST_STEPS) if 0 < band < reach else 0
    found = Buffer.empty(count), Buffer.empty(3 * count), Buffer.empty(3 * count)
    if count:
        _probe(colliders.view(time, dt), points.constant, count, reach, band, steps, *found)
    return found


@func
def _direction(n: int) -> Any:
    """Return one of the three axes, or from 3 to 5 their opposites."""
    return qd.select(qd.Vector([0, 1, 2]) == n % 3, 1.0, 0.0) * qd.select(n < 3, 1.0, -1.0)


@kernel
def _probe(
    bodies: CollidersView, points: Vecs, count: int, reach: float, band: float, steps: int, distances: Floats,
    normals: Floats, velocities: Floats,
) -> None:  # fmt: skip
    """One loop takes the point itself and then any probes round it, so that the look-up is compiled once."""
    in_runs_of(256)
    for n in range(count):
        zero = qd.Vector.zero(qd.f32, 3)
        distance, normal, velocity, shift = 0.0, zero, zero, zero
        probe, probes, best, is_far = 0, 1, 3e38, False
        while probe < probes:
            body, at, outward, speed = -1, points[n] + shift, zero, zero
            found = nearest(bodies, at, body)
            if body >= 0:
                outward, speed = normal_of(bodies, body, found), body_velocity(bodies, body, at)
            if probe == 0:
                distance, normal, velocity = found[3], outward, speed
                is_far = steps > 0 and distance > 0.8 * band
                if is_far:
                    distance, probes = qd.max(distance, reach), 1 + 6 * steps
                elif distance < 0 and distance > -0.5 * qd.min(reach, band):
                    # On a thin wall's middle surface the normal is lost. One that leads out finds a true one there.
                    shift, probes = (0.2 * band - distance) * normal, 2
            elif is_far:
                # Each probe within the band gives a plane. One that has passed through the wall gives under zero.
                to_plane = found[3] - outward.dot(shift)
                if qd.abs(found[3]) <= 0.75 * band and to_plane >= 0.75 * band and to_plane < best:
                    best, distance, normal, velocity = to_plane, to_plane, outward, speed
            elif probe == 1:
                normal, probes = outward, qd.select(found[3] < 0, 8, 2)
            else:
                # The small bias keeps rounding from picking the side.
                depth = -found[3] - 4 * shift.dot(qd.Vector([0.03, 0.011, 0.004]))
                if depth < best:
                    best, normal = depth, outward
            if is_far:
                shift = reach * (probe // 6 + 1) / steps * _direction(probe % 6)
            elif probe > 0:
                shift = 0.25 * band * _direction(probe - 1)
            probe += 1
        distances[n] = distance
        for a in qd.static(range(3)):
            normals[n * 3 + a], velocities[n * 3 + a] = normal[a], velocity[a]
