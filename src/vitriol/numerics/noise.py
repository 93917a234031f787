"""Smooth gradient noise, and the divergence-free flow that is its curl (Bridson, Hourihan and Nordenstam 2007)."""

from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Floats, Static, Vecs, func, in_runs_of, qd, simd_kernel
from vitriol.numerics.simd.lane_maths import to_int
from vitriol.numerics.simd.lanes import batch_indices, gather_axis, lanes
from vitriol.numerics.simd.vectors import from_bits


def noise(points: np.ndarray, seed: int = 0) -> np.ndarray:
    """Return noise with zero mean, an RMS of about 0.4 and features one unit across, at (n, 3) points."""
    values = np.empty(len(points), np.float32)
    _noise_at(np.ascontiguousarray(points, np.float32), len(points), seed % 2**30, values, lanes())
    return values


@func
def gradient_noise(x: Static, y: Static, z: Static, seed: int) -> Any:
    """Return the three parts of the noise's exact gradient, and then its value, at a batch of places."""
    floors = [qd.floor(each) for each in qd.static((x, y, z))]
    parts = x - floors[0], y - floors[1], z - floors[2]
    eases = [f * f * f * (f * (f * 6.0 - 15.0) + 10.0) for f in qd.static(parts)]
    slopes = [30.0 * f * f * (f - 1.0) * (f - 1.0) for f in qd.static(parts)]
    first = to_int(floors[0]) * 374761393 + to_int(floors[1]) * 668265263 + to_int(floors[2]) * 1440662683
    by_x, by_y, by_z, value = 0.0 * x, 0.0 * x, 0.0 * x, 0.0 * x
    for n in range(8):
        corner = n >> 2, n >> 1 & 1, n & 1
        bits = first + (corner[0] * 374761393 + corner[1] * 668265263 + corner[2] * 1440662683 + seed * 1274126177)
        bits = (bits ^ (bits >> 15 & 0x1FFFF)) * 0x2C1B3C6D
        bits = (bits ^ (bits >> 12 & 0xFFFFF)) * 0x297A2D39
        bits = bits ^ (bits >> 15 & 0x1FFFF)
        # Ten bits of the hash for each axis, put where they make a float from 1 to 2.
        way = [
            (from_bits((bits >> 2 + 10 * a & 1023) << 13 | 0x3F800000) - 1.0) * (1024 / 511.5) - 1.0
            for a in qd.static(range(3))
        ]
        u, v, w = [(1.0 - corner[a]) + (2.0 * corner[a] - 1.0) * eases[a] for a in qd.static(range(3))]
        du, dv, dw = [(2.0 * corner[a] - 1.0) * slopes[a] for a in qd.static(range(3))]
        p, q, r = [way[a] * (parts[a] - 1.0 * corner[a]) for a in qd.static(range(3))]
        height, weight = p + q + r, u * v * w
        value += weight * height
        by_x += weight * way[0] + height * du * v * w
        by_y += weight * way[1] + height * u * dv * w
        by_z += weight * way[2] + height * u * v * dw
    return 2.0 * by_x, 2.0 * by_y, 2.0 * by_z, 2.0 * value


@func
def curl_at(x: Static, y: Static, z: Static, phase: float, seed: int) -> Any:
    """Return a flow with no divergence, an RMS speed of about 1 and eddies one unit across. `phase` evolves it."""
    u, v, w = 0.0 * x, 0.0 * x, 0.0 * x
    for part in range(3):
        # Each part of the potential slides its own way, so the flow changes rather than drifts.
        a, b, c = [qd.select(part == k, 1.0, 0.0) for k in qd.static(range(3))]
        at = x + (a * phase + 0.37 * part), y + (b * phase + 0.37 * part), z + (c * phase + 0.37 * part)
        by_x, by_y, by_z, _ = gradient_noise(at[0], at[1], at[2], seed * 3 + part)
        u, v, w = u + by_y * c - by_z * b, v + by_z * a - by_x * c, w + by_x * b - by_y * a
    return 0.415 * u, 0.415 * v, 0.415 * w


@simd_kernel
def _noise_at(points: Vecs, count: int, seed: int, values: Floats, width: Static) -> None:
    in_runs_of(128)
    for batch in range((count + width - 1) // width):
        chosen = batch_indices(batch * width, count, width)
        x, y, z = [gather_axis(points, chosen, axis) for axis in qd.static(range(3))]
        found = gradient_noise(x, y, z, seed)[3]
        for k in qd.static(range(width)):
            values[chosen[k]] = found[k]
