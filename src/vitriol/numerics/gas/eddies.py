"""A repeating field of random eddies that is cheap to look up."""

import functools
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Rows, Static, func, in_runs_of, qd, simd_kernel
from vitriol.core.tiles import TilesView, tile_of
from vitriol.numerics.simd.lane_maths import to_int
from vitriol.numerics.simd.lanes import unsigned
from vitriol.numerics.simd.padding import gather_corners, row_coords, trilerp
from vitriol.numerics.simd.rows import broadcast, load_row, store_row

EDDY_SAMPLES = 4.0
"""How many of the table's samples a typical eddy is across."""
_SIDE = 32
_WAVES = np.arange(-8, 9)


def eddy_table(phase: float, seed: int, spacing: float = 1.0, depth: int = 40) -> Buffer:
    """Return a 32³ flow with no divergence and an RMS speed of 1. Its eddies renew once for each unit of `phase`.

    Each axis is a channel of 33 × 33 × `depth`, which goes on with its first samples again. Along z it is interpolated
    at every `spacing` samples, and `depth` is a multiple of eight.
    """
    modes, rates = _modes(seed)
    turned = (rates * phase % (2 * np.pi)).astype(np.float32)
    weights = Buffer((modes * (np.cos(turned) + 1j * np.sin(turned))).view(np.float32).ravel())
    across, along = _waves(spacing, depth)
    lines = _summed(weights, along, len(modes) * len(_WAVES) ** 2, 9, depth, True)
    sheets = _summed(across, lines, _SIDE + 1, len(_WAVES), depth, True)
    return _summed(across, sheets, _SIDE + 1, len(_WAVES), (_SIDE + 1) * depth, False)


def _summed(weights: Buffer, terms: Buffer, count: int, waves: int, width: int, is_complex: bool) -> Buffer:
    """Return the product of complex (count, waves) weights with each (waves, width) block of terms, or its real part.

    Weights have their two parts side by side, and terms all of the real parts first.
    """
    blocks = len(terms) // (2 * waves * width)
    found = Buffer.empty((1 + is_complex) * blocks * count * width)
    _sum_waves(weights.constant, terms.constant, blocks, count, waves, width >> 3, is_complex, found)
    return found


def _waves(spacing: float, depth: int) -> tuple[Buffer, Buffer]:
    across, along = _wave_values(spacing, depth)
    return Buffer(across), Buffer(along)


@functools.lru_cache(maxsize=4)
def _wave_values(spacing: float, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights of an inverse Fourier transform across x or y, and the terms of a real one along z."""
    turn, (lower, past) = 2j * np.pi / _SIDE, np.divmod(np.arange(depth) * spacing, 1)
    across, waves = np.exp(turn * np.outer(np.arange(_SIDE + 1) % _SIDE, _WAVES)) / _SIDE, np.arange(9)[:, None]
    along = ((1 - past) * np.exp(turn * waves * lower) + past * np.exp(turn * waves * (lower + 1))) / _SIDE
    along[1:] *= 2
    return across.astype(np.complex64).view(np.float32).ravel(), Buffer.of(np.array([along.real, along.imag])).read()


@functools.lru_cache(maxsize=4)
def _modes(seed: int) -> tuple[np.ndarray, np.ndarray]:
    random, frequencies = np.random.default_rng(seed), np.fft.fftfreq(_SIDE, 1 / _SIDE)
    waves = np.stack(np.meshgrid(frequencies, frequencies, np.arange(_SIDE // 2 + 1), indexing="ij"), -1)
    number = np.maximum(np.linalg.norm(waves, axis=-1, keepdims=True), 1)
    across = np.cross(waves / number, random.normal(size=waves.shape) + 1j * random.normal(size=waves.shape))
    # Kolmogorov's spectrum over a little under two octaves, in which small eddies turn faster.
    modes = across * number ** (-11 / 6) * ((number > 2.5) & (number < 9))
    modes /= np.sqrt((np.fft.irfftn(modes, axes=(0, 1, 2)) ** 2).sum(-1).mean())
    rates = random.normal(size=number.shape) * 2 * (number / 4) ** (2 / 3)
    modes, rates = (np.moveaxis(each[_WAVES][:, _WAVES, :9], 3, 0).copy() for each in (modes, rates))
    return modes.astype(np.complex64), rates


@func
def eddy_coords(tiles: TilesView, row: int, scale: float) -> Any:
    """Return where a row's cells lie in the table, for `eddy_flow`. A cell is `scale` of its samples."""
    corner, places = tile_of(tiles, row >> 6), row_coords(row)
    at = [(places[axis] + qd.cast(corner[axis] * 8, qd.f32)) * scale for axis in qd.static(range(3))]
    x, y, z = [to_int(qd.floor(each) - 32 * qd.floor(each / 32)) & 31 for each in at]
    return (x * 33 + y) * 40 + z, at[0] - qd.floor(at[0]), at[1] - qd.floor(at[1]), at[2] - qd.floor(at[2])


@func
def eddy_flow(table: Static, found: Static, axis: int) -> Any:
    """Return a row of one component of the table's flow."""
    return trilerp(gather_corners(table, found[0] + axis * 43560, 40, 1320), found[1], found[2], found[3])


@simd_kernel
def _sum_waves(
    weights: Floats, terms: Rows, blocks: int, count: int, waves: int, rows: int, is_complex: Static, found: Rows
) -> None:
    in_runs_of(64)
    for job in range(blocks * count):
        first, own, imaginary = job // count * waves * rows, job % count * waves, blocks * waves * rows
        for row in range(rows):
            parts = [broadcast(0.0) for _ in qd.static(range(4))]
            for wave in range(waves):
                at = first + wave * rows + row
                x, y = load_row(terms, unsigned(8 * at)), load_row(terms, unsigned(8 * (imaginary + at)))
                a, b = [weights[unsigned(2 * (own + wave)) + k] for k in qd.static(range(2))]
                for n, product in qd.static(((0, a * x), (1, b * y), (2, a * y), (3, b * x))):
                    parts[n] += product
            store_row(found, 8 * (job * rows + row), parts[0] - parts[1])
            if qd.static(is_complex):
                store_row(found, 8 * ((blocks * count + job) * rows + row), parts[2] + parts[3])
