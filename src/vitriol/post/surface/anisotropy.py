"""Anisotropic kernels (Yu and Turk 2013): each particle of a sheet or a strand is drawn out along its neighbours.

An ellipsoid is six points that have its covariance, so the mesher blurs, contours and weighs it as it does particles.
Every step is a continuous function of the positions, and none depends on the choice of axes where they are alike.
"""

from typing import NamedTuple

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Vecs, in_runs_of, kernel, qd
from vitriol.core.maths import smoothstep
from vitriol.geometry.particle_grid import NO_WALL, SPLINE_VARIANCE, ParticleGrid
from vitriol.numerics.shaping.eigen import principal_axes
from vitriol.numerics.simd.lane_maths import ramp

_WINDOW = 2.0  # The standard deviation of the weights of neighbours, in blurs. It is the unit of length here.
_PEAK = 0.058  # The weight that a particle gives itself, on average.
_DEEP = 0.3, 0.48  # The share of the window that liquid fills, over which kernels become round. 0.5 is a deep surface.
_UNSEEN = 0.5, 0.7  # The same, over which particles stop counting as neighbours.
_STRAND = 1.3, 2.2  # The particles in the window, over which a drop becomes a part of a strand.
_SHEET = 2.8, 5.0  # And of a sheet. Any three lie in a plane, and would make a flake.
_WAVE = 0.25  # In radians a window.
_WAYS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32)


class Ellipsoids(NamedTuple):
    """The points that stand for some particles, each with its weight and the particle that is its `source`."""

    at: np.ndarray
    weights: np.ndarray
    source: np.ndarray


def ellipsoids(at: np.ndarray, weights: np.ndarray, volume: float, width: float, limits: np.ndarray) -> Ellipsoids:
    """Return the kernels of particles that each hold `volume` times their weight. Deep and lone ones stay one point.

    width: the blur's. limits: the first and last node between the walls. All lengths are in cells.
    """
    scale = np.float32(_WINDOW * width)
    lattice, walls = ParticleGrid(at / scale, 3), (limits + np.array([[-0.5], [0.5]])).astype(np.float32)
    around = _windowed(lattice, lattice.at, weights)[0]
    filled = around * np.float32(volume / scale**3)
    for axis in np.flatnonzero((np.abs(limits) < NO_WALL).any(0)):
        low, high = (np.abs(at[:, axis] - wall) / scale for wall in walls[:, axis])
        filled /= np.maximum(_within(low) + _within(high), 0.01)
    crowd = around / np.float32(_PEAK * weights.max())
    amount = _rising(crowd, *_STRAND) * (1 - _rising(filled, *_DEEP))
    if not len(thin := np.flatnonzero(amount)):
        return Ellipsoids(at, weights, np.arange(len(at)))

    near = np.flatnonzero(filled < _UNSEEN[1])
    counted = weights[near] * (1 - _rising(filled[near], *_UNSEEN))
    seen, moments = _moments(at[near] / scale, counted, amount[near] > 0)
    offsets = np.empty((6 * len(thin), 3), np.float32)
    shares = amount[thin], _rising(crowd[thin], *_SHEET), filled[thin], 1 - seen / around[thin]
    _stretch(moments.T.ravel(), *shares, len(thin), offsets)
    drawn = offsets.reshape(-1, 18).any(1)
    single = np.ones(len(at), bool)
    single[thin[drawn]] = False
    whole, parted = np.flatnonzero(single), thin[drawn].repeat(6)
    points = at[parted] + scale * offsets[drawn.repeat(6)]
    points = np.clip(2 * points.clip(*walls) - points, *walls)  # Walls are mirrors.
    return Ellipsoids(
        np.concatenate([at[whole], points]), np.concatenate([weights[whole], weights[parted] / np.float32(6)]),
        np.concatenate([whole, parted]),
    )  # fmt: skip


def _rising(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return smoothstep((values - np.float32(low)) / np.float32(high - low))


def _within(distance: np.ndarray) -> np.ndarray:
    """Return the share of the window that lies between its middle and a plane."""
    return np.float32(0.5) * np.tanh(np.float32(0.85) * distance)


def _windowed(lattice: ParticleGrid, at: Buffer, *columns: np.ndarray) -> np.ndarray:
    """Return the sums of some of its particles' columns over the windows round points, as (channels, points)."""
    return lattice.read(lattice.blurred(lattice.spread(*columns), 1 - 2 * SPLINE_VARIANCE), at)


def _moments(at: np.ndarray, weights: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return some particles' neighbours' weight, and as (9, n) the way to their mean and their variance along `_WAYS`.

    A long wave's mean over them has those as its phase and its fading. Sums of squares would be lost to rounding.
    """
    phases = np.float32(_WAVE) * sum(way[:, None] * place for way, place in zip(_WAYS.T, at.T, strict=True))
    cosines, sines = np.cos(phases), np.sin(phases)
    sums = _windowed(ParticleGrid(at, 3), Buffer(at[chosen]), weights, (cosines * weights).T, (sines * weights).T)
    real, imaginary = np.split(sums[1:] / np.maximum(sums[0], np.float32(1e-20)), 2)
    cosines, sines = cosines[:3, chosen], sines[:3, chosen]
    turns = np.arctan2(imaginary[:3] * cosines - real[:3] * sines, real[:3] * cosines + imaginary[:3] * sines)
    fading = -np.log(np.maximum(real**2 + imaginary**2, np.float32(1e-20)))
    return sums[0], np.concatenate([turns / np.float32(_WAVE), fading / np.float32(_WAVE**2)])


@kernel
def _stretch(
    moments: Floats, amount: Floats, planar: Floats, filled: Floats, hidden: Floats, count: int, offsets: Vecs
) -> None:
    """Give each particle its six points, which are all exactly at it if its neighbours have no thin axis.

    planar: how far it may stretch along a second axis. hidden: the share of its neighbours that are too deep to count.
    """
    in_runs_of(512)
    for n in range(count):
        m = qd.Vector([moments[9 * n + k] for k in qd.static(range(9))])
        xy, xz, yz = 0.5 * (m[6] - m[3] - m[4]), 0.5 * (m[7] - m[3] - m[5]), 0.5 * (m[8] - m[4] - m[5])
        # No lattice or wall is square to these, so the points fall evenly along any strand that follows one.
        tilted = qd.Matrix([[0.8, 0.48, 0.36], [-0.48, 0.872, -0.096], [-0.36, -0.096, 0.928]])
        covariance = qd.Matrix([[m[3], xy, xz], [xy, m[4], yz], [xz, yz, m[5]]])
        values, axes = principal_axes(covariance, 1e-5, tilted)
        share = amount[n] * (1 - ramp(0.3, 0.7, values[2]))
        crest = ramp(0.02, 0.2, hidden[n])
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
            offsets[6 * n + 2 * k] = shift + (1 - ramp(0.2, 1.0, -lean)) * arm
            offsets[6 * n + 2 * k + 1] = shift - (1 - ramp(0.2, 1.0, lean)) * arm
