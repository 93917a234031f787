"""Rays that wait to be traced, and what each has found.

One kernel aims a batch, `tracing.trace` follows it through the scene, and another reads the results.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import Buffer, Static, Vec, func, qd
from vitriol.core.maths import triple
from vitriol.numerics.simd.lane_maths import vabs, vexp, vmax
from vitriol.numerics.simd.lanes import unsigned
from vitriol.numerics.simd.vectors import reciprocal
from vitriol.render.rays.heap import number, put_number, put_vector, vector
from vitriol.render.scene import SceneView
from vitriol.render.surfaces.materials import MaterialColumn


class Ray(IntEnum):
    """A ray's record."""

    ORIGIN = 0
    DISTANCE = 3  # To the hit, plus `LATE`.
    INVERSE = 4
    HIT = 7  # A record's address plus `Leaf` flags, -1 for nothing, or `IDLE`.
    DIRECTION = 8
    ANY_SOLID = 11
    AXES = 12  # The three, ending with the one along which it runs most.
    LIQUID = 15  # The `MaterialColumn` of the last that it passed, or -1.
    SHEAR = 16  # Its slope on the first two axes.
    LATE = 18
    U = 19
    V = 20
    # Signed distances to a closed surface add up to the length inside it, in whatever order they are found.
    OPTICAL = 21
    GLOWING = 24
    CLEAR = 25
    ENTERED = 26
    NOTES = 28  # Four words for whoever aimed it.
    SIZE = 32
    PACKET = 32  # So many neighbours in a batch go through the scene together.
    BATCH = 1 << 16  # Enough to hide the cost of a launch, and few enough to stay in cache.
    IDLE = -2


class Rays:
    """The records of a batch."""

    def __init__(self) -> None:
        self.records = Buffer.zeros(Ray.BATCH * Ray.SIZE, np.int32)

    def batches(self, items: int, each: int) -> Iterator[tuple[int, int]]:
        """Yield the first and the count of as many items as fit in a batch, when they have `each` rays."""
        device = current_device()  # Packets are the same at any size, and a small batch stays in the cores' own caches.
        most = Ray.BATCH if device.is_gpu else min(8192 * device.threads, Ray.BATCH)
        size = max(most // (each * Ray.PACKET), 1) * Ray.PACKET
        if size * each * Ray.SIZE > len(self.records):
            self.records = Buffer.zeros(size * each * Ray.SIZE, np.int32)
        for first in range(0, items, size):
            yield first, min(size, items - first)


@func
def ray_of(item: int, nth: int, each: int) -> int:
    """Return the address of one of an item's rays. It lies beside the like rays of the items beside it."""
    return unsigned((((item >> 5) * each + nth) * Ray.PACKET + (item & 31)) * Ray.SIZE)


@func
def set_ray(rays: Static, ray: int, origin: Vec, direction: Vec, any_solid: int) -> None:
    """Start a ray along a unit direction. Unless `any_solid` is 0, it may stop at a solid that is not the nearest."""
    at, inverse, sizes = unsigned(ray), reciprocal(direction, 1e-12), vabs(direction)
    major = qd.select(sizes[0] > vmax(sizes[1], sizes[2]), 0, qd.select(sizes[1] > sizes[2], 1, 2))
    scale = qd.select(major == 0, inverse[0], qd.select(major == 1, inverse[1], inverse[2]))
    put_vector(rays, at + Ray.ORIGIN, origin)
    put_vector(rays, at + Ray.INVERSE, inverse)
    put_vector(rays, at + Ray.DIRECTION, direction)
    put_number(rays, at + Ray.DISTANCE, 1e9)
    rays[at + Ray.HIT], rays[at + Ray.ANY_SOLID], rays[at + Ray.LIQUID], rays[at + Ray.LATE] = -1, any_solid, -1, 0
    for k in qd.static(range(2)):
        rays[at + Ray.AXES + k] = qd.select(major == k, 2, k)
        put_number(rays, at + Ray.SHEAR + k, scale * qd.select(major == k, direction[2], direction[k]))
    rays[at + Ray.AXES + 2] = major


@func
def limit_ray(rays: Static, ray: int, length: float) -> None:
    """Set the greatest distance of a ray that has been started."""
    put_number(rays, ray + Ray.DISTANCE, vmax(length, 0.0))


@func
def hit_of(rays: Static, ray: int) -> Any:
    """Return (hit, distance, u, v). u and v weigh the triangle's second and third corners."""
    distance = number(rays, ray + Ray.DISTANCE) - number(rays, ray + Ray.LATE)
    return rays[ray + Ray.HIT], distance, number(rays, ray + Ray.U), number(rays, ray + Ray.V)


@func
def ray_result(scene: SceneView, rays: Static, ray: int, skipped: float) -> Any:
    """Return (hit, distance, passed, glow) for a ray that went through liquid.

    passed, glow: the share of light that the liquid before the hit lets by, and what it gives off.
    skipped: a length before the ray's origin that also counts as liquid, if it starts in liquid.
    """
    hit, distance, liquid = rays[ray + Ray.HIT], number(rays, ray + Ray.DISTANCE), rays[ray + Ray.LIQUID]
    passed, glow = qd.Vector([1.0, 1.0, 1.0]), qd.Vector([0.0, 0.0, 0.0])
    if liquid >= 0:
        entered = number(rays, ray + Ray.ENTERED)
        uncounted = qd.select(entered < 0.0, skipped, 0.0)
        if entered > 0.0 and distance < 1e9:  # The ray ends under the liquid.
            uncounted = distance
        absorption = triple(scene.materials, liquid + MaterialColumn.ABSORPTION)
        optical = vector(rays, ray + Ray.OPTICAL) + absorption * uncounted
        glowing = number(rays, ray + Ray.GLOWING) + uncounted / scene.materials[liquid + MaterialColumn.DEPTH]
        passed = number(rays, ray + Ray.CLEAR) * vexp(-1.0 * vmax(optical, 0.0))
        glow = triple(scene.materials, liquid + MaterialColumn.EMISSION) * (1.0 - qd.exp(-vmax(glowing, 0.0)))
    return hit, distance, passed, glow
