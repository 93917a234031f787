"""A repeating field of random eddies that is cheap to look up."""

import functools

import numpy as np

from vitriol.core.kernels import Buffer, Static, Vec, func, qd
from vitriol.numerics.stencil import blended, corner_weights

EDDY_SAMPLES = 4.0
"""How many of the table's samples a typical eddy is across."""
_SIDE = 32
_KEYS = 8  # Tables for each unit of phase, between which it is interpolated.


def eddy_table(phase: float, seed: int) -> Buffer:
    """Return a 32³ flow with no divergence and an RMS speed of 1. Its eddies renew once for each unit of `phase`."""
    key, share = divmod(phase * _KEYS, 1)
    return Buffer(_keyed(int(key), seed) * np.float32(1 - share) + _keyed(int(key) + 1, seed) * np.float32(share))


@functools.lru_cache(maxsize=16)
def _keyed(key: int, seed: int) -> np.ndarray:
    modes, rates = _modes(seed)
    turned = (rates * (key / _KEYS) % (2 * np.pi)).astype(np.float32)
    return np.fft.irfftn(modes * np.exp(1j * turned), axes=(0, 1, 2)).reshape(-1, 3).astype(np.float32)


@functools.lru_cache(maxsize=4)
def _modes(seed: int) -> tuple[np.ndarray, np.ndarray]:
    random, whole = np.random.default_rng(seed), np.fft.fftfreq(_SIDE, 1 / _SIDE)
    waves = np.stack(np.meshgrid(whole, whole, np.arange(_SIDE // 2 + 1), indexing="ij"), -1)
    number = np.maximum(np.linalg.norm(waves, axis=-1, keepdims=True), 1)
    across = np.cross(waves / number, random.normal(size=waves.shape) + 1j * random.normal(size=waves.shape))
    # Kolmogorov's spectrum over a little under two octaves, in which small eddies turn faster.
    modes = across * number ** (-11 / 6) * ((number > 2.5) & (number < 9))
    modes /= np.sqrt((np.fft.irfftn(modes, axes=(0, 1, 2)) ** 2).sum(-1).mean())
    return modes.astype(np.complex64), random.normal(size=number.shape) * 2 * (number / 4) ** (2 / 3)


@func
def eddy_at(table: Static, at: Vec) -> Vec:
    """Return the table's flow at a point, in its samples."""
    base = qd.floor(at, qd.i32)
    low, high = (base & 31) * qd.Vector([1024, 32, 1]), ((base + 1) & 31) * qd.Vector([1024, 32, 1])
    x, y, z = qd.Vector([low[0], high[0]]), qd.Vector([low[1], high[1]]), qd.Vector([low[2], high[2]])
    indices = qd.Vector([x[n >> 2] + y[n >> 1 & 1] + z[n & 1] for n in qd.static(range(8))])
    weights = corner_weights(at - base)
    return blended(table, indices, weights)
