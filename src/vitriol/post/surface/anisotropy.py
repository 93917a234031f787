"""Anisotropic kernels (Yu and Turk 2013): each particle of a sheet or a strand is drawn out along its neighbours.

An ellipsoid is six points that have its covariance, so the mesher blurs, contours and weighs it as it does particles.
Every step is a continuous function of the positions, and none depends on the choice of axes where they are alike.
"""

from typing import Any, NamedTuple

import numpy as np

from vitriol.core.compute.kernels import Floats, Ints, Static, Vecs, func, in_runs_of, kernel, qd, simd_kernel
from vitriol.geometry.particle_grid import SPLINE_VARIANCE, ParticleGrid
from vitriol.numerics.shaping.eigen import axes_in_lanes
from vitriol.numerics.simd.lane_maths import ramp, vclamp, vdot, vlog, vmax
from vitriol.numerics.simd.lanes import batch_indices, gather, lanes, scatter_axis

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

    waves, sums = _waves(ParticleGrid(scaled.take(near, 0), 3, hint=lattice.tiles), counted.take(near))
    offsets, sizes, rank = np.empty((6 * len(near), 3), np.float32), np.ones(count, np.int32), np.empty(count, np.int32)
    _stretch(
        near, len(near), waves.ravel(), sums.ravel(), _WAVE, around, amount, planar, filled, offsets, sizes, rank,
        lanes(),
    )  # fmt: skip
    ends = sizes.take(order).cumsum(dtype=np.int32)
    made = np.empty((ends[-1], 3), np.float32), np.empty(ends[-1], np.float32), np.empty(ends[-1], np.int32)
    _lay_out(order, ends, count, sizes, rank, at, weights, offsets, scale, walls, *made)
    return Ellipsoids(*made)


def _windowed(lattice: ParticleGrid, *columns: np.ndarray) -> np.ndarray:
    """Return the sums of some of its particles' columns over the windows round them, as (channels, particles)."""
    return lattice.read(lattice.blurred(lattice.spread(*columns), 1 - 2 * SPLINE_VARIANCE), lattice.at)


def _waves(lattice: ParticleGrid, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return as (13, n) 1 and six long waves' cosines and sines at its particles, and the sums over their neighbours.

    The waves run along x, y, z, x + y, x + z and y + z. A wave's mean over the neighbours has the way to their middle
    as its phase, and their variance as its fading. Sums of squares would be lost to rounding.
    """
    x, y, z = np.multiply(lattice.at.read().T, np.float32(_WAVE), order="C")
    phases, waves = np.array([x, y, z, x + y, x + z, y + z]), np.ones((13, len(weights)), np.float32)
    np.cos(phases, out=waves[1:7])
    np.sin(phases, out=waves[7:])
    return waves, _windowed(lattice, (waves * weights).T)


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


@func
def _angle(y: Static, x: Static) -> Any:
    """Return the angles of some vectors, to within rounding if they are under a radian."""
    half = y / qd.max(x + qd.sqrt(x * x + y * y), 1e-6)
    quarter = half / (1 + qd.sqrt(1 + half * half))
    square = quarter * quarter
    return 4 * quarter * (1 + square * (-1 / 3 + square * (1 / 5 + square * (-1 / 7 + square * (1 / 9)))))


@func
def _moments(waves: Static, sums: Static, wave: float, count: int, rows: Static) -> Any:
    """Return the way to some particles' neighbours' middle, and their covariance as xx, yy, zz, xy, xz and yz."""
    scale = 1 / qd.max(gather(sums, rows, 0), 1e-20)
    real, imaginary = [
        [scale * gather(sums, rows, (k + n) * count) for k in qd.static(range(6))] for n in qd.static((1, 7))
    ]
    cos, sin = [[gather(waves, rows, (k + n) * count) for k in qd.static(range(3))] for n in qd.static((1, 7))]
    x, y, z = [
        _angle(imaginary[k] * cos[k] - real[k] * sin[k], real[k] * cos[k] + imaginary[k] * sin[k]) / wave
        for k in qd.static(range(3))
    ]
    xx, yy, zz, xy, xz, yz = [
        vlog(qd.max(real[k] * real[k] + imaginary[k] * imaginary[k], 1e-20)) / (-wave * wave)
        for k in qd.static(range(6))
    ]
    return x, y, z, xx, yy, zz, 0.5 * (xy - xx - yy), 0.5 * (xz - xx - zz), 0.5 * (yz - yy - zz)


@simd_kernel
def _stretch(
    chosen: Ints, count: int, waves: Floats, sums: Floats, wave: float, around: Floats, amount: Floats, planar: Floats,
    filled: Floats, offsets: Vecs, sizes: Ints, rank: Ints, lanes: Static,
) -> None:  # fmt: skip
    """Give each chosen particle whose neighbours have a thin axis six points, a size of 6, and its `rank` among them.

    sums: of the `waves`, over its neighbours that are not too deep to count.
    """
    in_runs_of(64)
    for batch in range((count + lanes - 1) // lanes):
        rows = batch_indices(batch * lanes, count, lanes)
        n = gather(chosen, rows, 0)
        most = gather(amount, n, 0)
        if most.sum() > 0:
            x, y, z, xx, yy, zz, xy, xz, yz = _moments(waves, sums, wave, count, rows)
            zero, full = 0.0 * most, gather(filled, n, 0)
            # No lattice or wall is square to these, so the points fall evenly along any strand that follows one.
            tilted = qd.Matrix([[0.8, 0.48, 0.36], [-0.48, 0.872, -0.096], [-0.36, -0.096, 0.928]])
            ways = [[zero + tilted[k, a] for a in qd.static(range(3))] for k in qd.static(range(3))]
            found = axes_in_lanes((xx, yy, zz, xy, xz, yz), 1e-5, ways[0], ways[1], ways[2])
            values, axes = found[:3], (found[3:6], found[6:9], found[9:])
            share = most * (1 - ramp(0.3, 0.7, values[2]))
            crest = ramp(0.02, 0.2, 1 - gather(sums, rows, 0) / qd.max(gather(around, n, 0), 1e-30))
            gain = (1 - crest) * (0.9 - 0.4 * ramp(0.0, 0.15, full))  # Few particles need the longest kernels.
            # A curved sheet stays put, since its stretch leaves it by as much as the same gain of flattening draws it
            # in. The crest of a deep body moves out instead, by what the blur will wear off it.
            inward = share * (gain - 0.4 * crest * ramp(0.1, 0.25, full))
            shortest = values[1] + gather(planar, n, 0) * (values[2] - values[1])
            # These three are along the axes.
            middle = [vdot(axis, (x, y, z)) for axis in qd.static(axes)]
            lengths = [
                share * ramp(0.1, 0.7, value - shortest) * qd.sqrt(3 * gain * vclamp(value, zero, zero + 1.5))
                for value in qd.static(values)
            ]
            shift = [
                inward * ramp(0.1, 0.7, values[0] - values[k]) * (1 - ramp(0.05, 0.3, values[k])) * middle[k]
                for k in qd.static(range(3))
            ]
            reach = zero
            for way in range(3):
                arm = [
                    lengths[k] * vdot(axes[k], [tilted[way, a] for a in qd.static(range(3))])
                    for k in qd.static(range(3))
                ]
                # No arm reaches out past a rim or an end, where the neighbours all lie to one side.
                spread = vdot(values, [each * each for each in qd.static(arm)])
                lean = vdot(arm, middle) / qd.sqrt(vmax(spread, zero + 1e-12))
                for end in range(2):
                    sign = 1.0 - 2 * end
                    step = [shift[k] + sign * (1 - ramp(0.2, 1.0, -sign * lean)) * arm[k] for k in qd.static(range(3))]
                    reach = reach + vdot(step, step)
                    for a in qd.static(range(3)):
                        scatter_axis(
                            offsets, 6 * rows + (2 * way + end), a, vdot(step, [axis[a] for axis in qd.static(axes)])
                        )
            for lane in qd.static(range(lanes)):
                sizes[n[lane]], rank[n[lane]] = qd.select(reach[lane] > 0, 6, 1), rows[lane]
