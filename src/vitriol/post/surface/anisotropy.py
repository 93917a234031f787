"""Anisotropic kernels (Yu and Turk 2013): each particle of a sheet or a strand is drawn out along its neighbours.

An ellipsoid is six points that have its covariance, so the mesher blurs, contours and weighs it as it does particles.
Every step is a continuous function of the positions, and none depends on the choice of axes where they are alike.
"""

from typing import NamedTuple

import numpy as np

from vitriol.core.compute.kernels import Floats, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.geometry.particle_grid import SPLINE_VARIANCE, ParticleGrid
from vitriol.numerics.shaping.eigen import principal_axes
from vitriol.numerics.simd.lane_maths import ramp

_WINDOW = 2.0  # The standard deviation of the weights of neighbours, in blurs. It is the unit of length here.
_WAVE = 0.25  # In radians a window.


class Ellipsoids(NamedTuple):
    """The points that stand for some particles, each with its weight and the particle that is its `source`."""

    at: np.ndarray
    weights: np.ndarray
    source: np.ndarray


def ellipsoids(at: np.ndarray, weights: np.ndarray, volume: float, width: float, limits: np.ndarray) -> Ellipsoids:
    """Return the kernels of particles that each hold `volume` times their weight. Deep and lone ones stay one point.

    width: the blur's. limits: the first and last node between the walls. All lengths are in cells.
    """
    scale, count = np.float32(_WINDOW * width), len(at)
    scaled, walls = at / scale, (limits + np.array([[-0.5], [0.5]])).astype(np.float32)
    lattice = ParticleGrid(scaled, 3)
    around, (filled, amount, planar, counted) = _windowed(lattice, weights)[0], np.empty((4, count), np.float32)
    _assess(
        at, weights, around, count, walls, scale, volume / float(scale) ** 3, float(weights.max(initial=1e-30)), filled,
        amount, planar, counted,
    )  # fmt: skip
    # In the order of the tiles, all later work on them runs through memory.
    order = lattice.sorting.order.read()
    if not amount.any():
        return Ellipsoids(at, weights, np.arange(count, dtype=np.int32))
    is_heeded = counted > 0
    if count / 50 < len(lattice.tiles) < 4 * np.count_nonzero(amount == 0):  # Stray drops may have most of the tiles.
        is_heeded &= _windowed(lattice, amount > 0)[0] > 0  # Windows are symmetric: a thin one sees no others.
    near = order[(is_heeded | (amount > 0)).take(order)]

    seen, moments = _moments(ParticleGrid(scaled.take(near, 0), 3, hint=lattice.tiles), counted.take(near))
    offsets, sizes, rank = np.empty((6 * len(near), 3), np.float32), np.ones(count, np.int32), np.empty(count, np.int32)
    _stretch(near, len(near), moments.ravel(), seen, around, amount, planar, filled, offsets, sizes, rank)
    ends = sizes.take(order).cumsum(dtype=np.int32)
    made = np.empty((ends[-1], 3), np.float32), np.empty(ends[-1], np.float32), np.empty(ends[-1], np.int32)
    _lay_out(order, ends, count, sizes, rank, at, weights, offsets, scale, walls, *made)
    return Ellipsoids(*made)


def _windowed(lattice: ParticleGrid, *columns: np.ndarray) -> np.ndarray:
    """Return the sums of some of its particles' columns over the windows round them, as (channels, particles)."""
    return lattice.read(lattice.blurred(lattice.spread(*columns), 1 - 2 * SPLINE_VARIANCE), lattice.at)


def _moments(lattice: ParticleGrid, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return its particles' neighbours' weight, and as (9, n) the way to their mean and their variance along six ways.

    Those are x, y, z, x + y, x + z and y + z. A long wave's mean over them has the two as its phase and its fading.
    Sums of squares would be lost to rounding.
    """
    x, y, z = np.multiply(lattice.at.read().T, np.float32(_WAVE), order="C")
    phases = np.array([x, y, z, x + y, x + z, y + z])
    waves = np.empty((13, len(weights)), np.float32)
    waves[0], cosines, sines = 1, np.cos(phases, out=waves[1:7]), np.sin(phases, out=waves[7:])
    sums = _windowed(lattice, (waves * weights).T)
    real, imaginary = np.split(sums[1:] / np.maximum(sums[0], np.float32(1e-20)), 2)
    cosines, sines, moments = cosines[:3], sines[:3], np.empty((9, len(weights)), np.float32)
    turns = np.arctan2(imaginary[:3] * cosines - real[:3] * sines, real[:3] * cosines + imaginary[:3] * sines)
    np.divide(turns, np.float32(_WAVE), out=moments[:3])
    np.divide(np.log(np.maximum(real**2 + imaginary**2, np.float32(1e-20))), np.float32(-(_WAVE**2)), out=moments[3:])
    return sums[0], moments


@kernel
def _assess(
    at: Vecs, weights: Floats, around: Floats, count: int, walls: Vecs, scale: float, volume: float, heaviest: float,
    filled: Floats, amount: Floats, planar: Floats, counted: Floats,
) -> None:  # fmt: skip
    """Give each particle the share of its window that liquid fills, which is 0.5 at a deep surface, and what follows.

    amount, planar: how far it may stretch along one axis, and along a second. counted: its weight as a neighbour.
    """
    in_runs_of(2048)
    for n in range(count):
        full = around[n] * volume
        if full < 0.7:  # It is too deep to count otherwise, and walls only add to that.
            for axis in range(3):
                low, high = qd.abs(at[n][axis] - walls[0][axis]) / scale, qd.abs(at[n][axis] - walls[1][axis]) / scale
                if qd.min(low, high) < 10:
                    within = 1 - 1 / (1 + qd.exp(1.7 * qd.min(low, 10.0))) - 1 / (1 + qd.exp(1.7 * qd.min(high, 10.0)))
                    full /= qd.max(within, 0.01)
        crowd = around[n] / (0.058 * heaviest)  # That is the weight that a particle gives itself, on average.
        filled[n], amount[n] = full, ramp(1.3, 2.2, crowd) * (1 - ramp(0.3, 0.48, full))
        planar[n] = ramp(2.8, 5.0, crowd)  # Any three lie in a plane, and would make a flake.
        counted[n] = weights[n] * (1 - ramp(0.5, 0.7, full))


@kernel
def _lay_out(
    order: Ints, ends: Ints, count: int, sizes: Ints, rank: Ints, at: Vecs, weights: Floats, offsets: Vecs,
    scale: float, walls: Vecs, points: Vecs, shares: Floats, source: Ints,
) -> None:  # fmt: skip
    in_runs_of(2048)
    for place in range(count):
        n, first = order[place], ends[place] - sizes[order[place]]
        if sizes[n] == 1:
            points[first], shares[first], source[first] = at[n], weights[n], n
        else:
            for k in range(6):
                point = at[n] + scale * offsets[6 * rank[n] + k]
                mirrored = 2 * qd.math.clamp(point, walls[0], walls[1]) - point
                points[first + k] = qd.math.clamp(mirrored, walls[0], walls[1])
                shares[first + k], source[first + k] = weights[n] / 6, n


@kernel
def _stretch(
    chosen: Ints, count: int, moments: Floats, seen: Floats, around: Floats, amount: Floats, planar: Floats,
    filled: Floats, offsets: Vecs, sizes: Ints, rank: Ints,
) -> None:  # fmt: skip
    """Give each chosen particle whose neighbours have a thin axis six points, a size of 6, and its `rank` among them.

    seen: the weight of its neighbours that are not too deep to count.
    """
    in_runs_of(512)
    for row in range(count):
        n, reach = chosen[row], 0.0
        if amount[n] == 0:
            continue
        m = qd.Vector([moments[k * count + row] for k in qd.static(range(9))])
        xy, xz, yz = 0.5 * (m[6] - m[3] - m[4]), 0.5 * (m[7] - m[3] - m[5]), 0.5 * (m[8] - m[4] - m[5])
        # No lattice or wall is square to these, so the points fall evenly along any strand that follows one.
        tilted = qd.Matrix([[0.8, 0.48, 0.36], [-0.48, 0.872, -0.096], [-0.36, -0.096, 0.928]])
        covariance = qd.Matrix([[m[3], xy, xz], [xy, m[4], yz], [xz, yz, m[5]]])
        values, axes = principal_axes(covariance, 1e-5, tilted)
        share = amount[n] * (1 - ramp(0.3, 0.7, values[2]))
        crest = ramp(0.02, 0.2, 1 - seen[row] / around[n])
        gain = (1 - crest) * (0.9 - 0.4 * ramp(0.0, 0.15, filled[n]))  # Few particles need the longest kernels.
        # A curved sheet stays put, since its stretch leaves it by as much as the same gain of flattening draws it in.
        # The crest of a deep body moves out instead, by what the blur will wear off it.
        inward = gain - 0.4 * crest * ramp(0.1, 0.25, filled[n])
        shortest = values[1] + planar[n] * (values[2] - values[1])
        root, shift = qd.Matrix.zero(qd.f32, 3, 3), qd.Vector.zero(qd.f32, 3)
        for k in qd.static(range(3)):
            axis = qd.Vector([axes[k, 0], axes[k, 1], axes[k, 2]])
            length = ramp(0.1, 0.7, values[k] - shortest) * qd.sqrt(3 * gain * qd.math.clamp(values[k], 0.0, 1.5))
            flat = ramp(0.1, 0.7, values[0] - values[k]) * (1 - ramp(0.05, 0.3, values[k]))
            root += share * length * axis.outer_product(axis)
            shift += share * inward * flat * axis.dot(m[:3]) * axis
        for k in qd.static(range(3)):
            arm = root @ qd.Vector([tilted[k, 0], tilted[k, 1], tilted[k, 2]])
            # No arm reaches out past a rim or an end, where the neighbours all lie to one side.
            lean = arm.dot(m[:3]) / qd.sqrt(qd.max(arm.dot(covariance @ arm), 1e-12))
            ahead, behind = shift + (1 - ramp(0.2, 1.0, -lean)) * arm, shift - (1 - ramp(0.2, 1.0, lean)) * arm
            offsets[6 * row + 2 * k], offsets[6 * row + 2 * k + 1] = ahead, behind
            reach += ahead.norm_sqr() + behind.norm_sqr()
        sizes[n], rank[n] = qd.select(reach > 0, 6, 1), row
