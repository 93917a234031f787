"""Colour textures: reading, mip-mapping and filtered look-up."""

from pathlib import Path

import numpy as np

from vitriol.core.compute.kernels import Buffer, Static, Vec, func, qd
from vitriol.core.errors import VitriolError
from vitriol.core.srgb import from_srgb
from vitriol.formats.opening import open_image
from vitriol.numerics.wide.lane_maths import as_floats

_CODES = np.arange(256) / 255
_LINEAR = from_srgb(_CODES).astype(np.float32)


class Textures:
    """All of a run's textures in one array.

    A texture is its number of levels, then (address, width, height) for each. A texel is three 10-bit square roots
    of linear values, which is finer than 8-bit sRGB and decodes with one multiplication. Rows run upward, as v does.
    """

    def __init__(self) -> None:
        self.texels = Buffer.zeros(1, np.int32)  # Address 0 means no texture.
        self._known: dict[object, tuple[int, np.ndarray, object]] = {}

    def add(self, texture: Path | np.ndarray) -> tuple[int, np.ndarray]:
        """Return a texture's address and its mean linear colour, loading it the first time."""
        key = id(texture) if isinstance(texture, np.ndarray) else texture
        if key not in self._known:
            levels = [_LINEAR[_pixels(texture)[::-1]]]
            while levels[-1].size > 3:
                levels.append(_halved(_halved(levels[-1]).swapaxes(0, 1)).swapaxes(0, 1))
            address = len(self.texels)
            header, at = [len(levels)], address + 1 + 3 * len(levels)
            for level in levels:
                header += [at, level.shape[1], level.shape[0]]
                at += level.size // 3
            self.texels = Buffer(np.concatenate([self.texels.read(), header, *map(_packed, levels)], dtype=np.int32))
            self._known[key] = address, levels[-1][0, 0], texture  # Holding the array keeps its id unique.
        return self._known[key][:2]


def _pixels(texture: Path | np.ndarray) -> np.ndarray:
    if isinstance(texture, np.ndarray):
        if texture.dtype != np.uint8 or texture.ndim != 3 or texture.shape[2] not in (3, 4) or not texture.size:
            raise VitriolError(f"A texture is {texture.dtype} of shape {texture.shape}; give (height, width, 3) uint8.")
        return texture[..., :3]
    try:
        with open_image(texture, f"The texture {texture}") as image:
            if image.mode.startswith("I;16"):  # Pillow's own conversion clips these to white.
                return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, 2)
            return np.asarray(image.convert("RGB"))
    except OSError as error:
        raise VitriolError(f"The texture {texture} cannot be read ({error}). Give a PNG or JPEG file.") from None


def _halved(level: np.ndarray) -> np.ndarray:
    """Average rows down to half as many. An odd number shares rows, so that the picture does not shift."""
    rows, half = len(level), len(level) // 2
    if rows == 1:
        return level
    if rows % 2 == 0:
        return (level[::2] + level[1::2]) / 2
    n = np.arange(half, dtype=np.float32)[:, None, None]
    return ((half - n) * level[:-1:2] + half * level[1::2] + (n + 1) * level[2::2]) / rows


def _packed(level: np.ndarray) -> np.ndarray:
    red, green, blue = np.rint(np.sqrt(level) * 1023).astype(np.int32).reshape(-1, 3).T
    return red | green << 10 | blue << 20


@func
def sample_texture(texels: Static, texture: int, u: float, v: float, footprint: float) -> Vec:
    """Return the linear colour of a repeating texture, averaged over `footprint` units of UV."""
    coarsest = texels[texture] - 1
    texels_covered = footprint * footprint * texels[texture + 2] * texels[texture + 3]
    detail = qd.min(0.7213475 * qd.log(qd.max(texels_covered, 1.0)), coarsest)
    finer = int(detail)
    colour = qd.Vector([0.0, 0.0, 0.0])
    for level in range(finer, finer + qd.select(detail > finer, 2, 1)):
        at, width, height = (
            texels[texture + 3 * level + 1],
            texels[texture + 3 * level + 2],
            texels[texture + 3 * level + 3],
        )
        x, y = (u - qd.floor(u)) * width + 0.5, (v - qd.floor(v)) * height + 0.5
        for tap in range(4):
            column, row = int(x) - 1 + (tap & 1), int(y) - 1 + (tap >> 1)
            weight = (1.0 - qd.abs(x - 1.0 - column)) * (1.0 - qd.abs(y - 1.0 - row)) * (1.0 - qd.abs(detail - level))
            column = qd.select(column < 0, width - 1, qd.select(column >= width, 0, column))
            row = qd.select(row < 0, height - 1, qd.select(row >= height, 0, row))
            texel = texels[at + row * width + column]
            root = as_floats(qd.Vector([texel, texel >> 10, texel >> 20]) & 1023)
            colour += weight * root * root
    return colour / (1023.0 * 1023.0)
