"""Smooth gradient noise, and the divergence-free flow that is its curl (Bridson, Hourihan and Nordenstam 2007)."""

import numpy as np

from vitriol.core.compute.kernels import Floats, IVec, Vec, Vecs, func, in_runs_of, kernel, qd


def noise(points: np.ndarray, seed: int = 0) -> np.ndarray:
    """Return noise with zero mean, an RMS of about 0.4 and features one unit across, at (n, 3) points."""
    values = np.empty(len(points), np.float32)
    _noise_at(np.ascontiguousarray(points, np.float32), len(points), seed % 2**30, values)
    return values


@func
def _lattice_gradient(node: IVec, seed: int) -> Vec:
    bits = qd.cast(node[0] * 374761393 + node[1] * 668265263 + node[2] * 1440662683 + seed * 1274126177, qd.u32)
    bits = (bits ^ (bits >> 15)) * qd.u32(0x2C1B3C6D)
    bits = (bits ^ (bits >> 12)) * qd.u32(0x297A2D39)
    mixed = qd.cast((bits ^ (bits >> 15)) >> 2, qd.i32)
    return qd.Vector([mixed & 1023, mixed >> 10 & 1023, mixed >> 20]) / 511.5 - 1


@func
def gradient_noise(at: Vec, seed: int) -> qd.math.vec4:
    """Return the noise's exact gradient and then its value."""
    base = qd.floor(at, qd.i32)
    f = at - base
    ease, slope = f * f * f * (f * (f * 6 - 15) + 10), 30 * f * f * (f - 1) * (f - 1)
    gradient, value = qd.Vector.zero(qd.f32, 3), 0.0
    for n in range(8):
        corner = qd.Vector([n >> 2, n >> 1 & 1, n & 1])
        w, dw = qd.select(corner == 1, ease, 1 - ease), qd.select(corner == 1, slope, -slope)
        direction = _lattice_gradient(base + corner, seed)
        height = direction.dot(f - corner)
        value += w[0] * w[1] * w[2] * height
        gradient += w[0] * w[1] * w[2] * direction
        gradient += height * qd.Vector([dw[0] * w[1] * w[2], w[0] * dw[1] * w[2], w[0] * w[1] * dw[2]])
    return 2 * qd.Vector([gradient[0], gradient[1], gradient[2], value])


@func
def curl_at(at: Vec, phase: float, seed: int) -> Vec:
    """Return a flow with no divergence, an RMS speed of about 1 and eddies one unit across. `phase` evolves it."""
    curl = qd.Vector.zero(qd.f32, 3)
    for part in range(3):
        # Each part of the potential slides its own way, so the flow changes rather than drifts.
        axis = qd.cast(qd.Vector([0, 1, 2]) == part, qd.f32)
        curl += gradient_noise(at + axis * phase + 0.37 * part, seed * 3 + part)[:3].cross(axis)
    return 0.415 * curl


@kernel
def _noise_at(points: Vecs, count: int, seed: int, values: Floats) -> None:
    in_runs_of(512)
    for n in range(count):
        values[n] = gradient_noise(points[n], seed)[3]
