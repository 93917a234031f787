"""Vorticity, and a repeating field of random eddies that is cheap to look up."""

import functools

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import Tiles, TilesView, in_row_beside, rows_beside
from vitriol.numerics.stencil import blended, corner_weights

EDDY_SAMPLES = 4.0
"""How many of the table's samples a typical eddy is across."""
_SIDE = 32
_SMAGORINSKY = 0.2


def eddy_table(phase: float, seed: int) -> Buffer:
    """Return a 32³ flow with no divergence and an RMS speed of 1. Its eddies renew once for each unit of `phase`."""
    modes, rates = _modes(seed)
    flow = np.fft.irfftn(modes * np.exp(1j * (rates * phase % (2 * np.pi)).astype(np.float32)), axes=(0, 1, 2))
    return Buffer(flow.reshape(-1, 3).astype(np.float32))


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


def vorticity(tiles: Tiles, centred: Buffer) -> Buffer:
    """Return the curl of a velocity at the cells' centres, times the cell, in m/s. It is zero beside missing tiles."""
    curl = centred.like(len(centred))
    _curl(tiles.view, centred.constant, curl)
    return curl


def with_eddy_viscosity(tiles: Tiles, velocity: Buffer, curl: Buffer, opening: Buffer, dt_over_cell: float) -> Buffer:
    """Return a velocity smoothed as the eddies too small for its cells would (Smagorinsky 1963).

    Without it, buoyancy grows streaks one cell wide, which advection along them never damps.
    """
    smooth = velocity.like(len(velocity))
    _diffuse(tiles.view, velocity.constant, curl.constant, opening.constant, _SMAGORINSKY**2 * dt_over_cell, smooth)
    return smooth


@kernel
def _diffuse(tiles: TilesView, velocity: Floats, curl: Vecs, opening: Vecs, scale: float, smooth: Floats) -> None:
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        beside = rows_beside(tiles.neighbours, row)
        for i in range(row * 8, row * 8 + 8):
            size, own = tiles.slots * 512, curl[i].norm_sqr()
            before = qd.Vector([velocity[i], velocity[size + i], velocity[2 * size + i]])
            after = before
            for axis, step in qd.static(((0, -1), (0, 1), (1, -1), (1, 1), (2, -1), (2, 1))):
                other = in_row_beside(beside, i, axis, step)
                share = qd.min(scale * qd.sqrt(qd.max(own, curl[other].norm_sqr())), 1 / 8)
                theirs = qd.Vector([velocity[other], velocity[size + other], velocity[2 * size + other]])
                after += share * qd.min(opening[i], opening[other]) * (theirs - before)
            for axis in qd.static(range(3)):
                smooth[axis * size + i] = after[axis]


@kernel
def _curl(tiles: TilesView, centred: Vecs, curl: Vecs) -> None:
    in_runs_of(256)
    for row in range(tiles.slots * 64):
        beside = rows_beside(tiles.neighbours, row)
        for i in range(row * 8, row * 8 + 8):
            total, lowest = qd.Vector.zero(qd.f32, 3), i
            for axis in qd.static(range(3)):
                below, above = in_row_beside(beside, i, axis, -1), in_row_beside(beside, i, axis, 1)
                total += 0.5 * qd.Vector.unit(3, axis, qd.f32).cross(centred[above] - centred[below])
                lowest = qd.min(lowest, below, above)
            curl[i] = qd.select(lowest < 1024, 0.0, total)
