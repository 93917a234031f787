"""Decoding a material's maps, for whatever draws or copies them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.srgb import from_srgb
from vitriol.formats.exr import read_image
from vitriol.formats.opening import check_file, open_image, reading
from vitriol.shading.texture import FIRST_TILE, Image, Texture

_CODES = np.arange(256, dtype=np.float32) / 255
_WIDEST_ATLAS = 4096


def is_float(image: object) -> bool:
    """Whether an image is a file of high range."""
    return isinstance(image, Path) and image.suffix.lower() in (".exr", ".hdr")


def read_pixels(image: Image | bytes, what: str | None = None) -> np.ndarray:
    """Return an image as (height, width, 3 or 4) with the top row first: uint8, or linear float32 if `is_float`."""
    if isinstance(image, np.ndarray):
        return image
    what = what or f"The texture {image!s}"
    if isinstance(image, Path) and is_float(image):
        with reading(image):
            check_file(image, "texture")
        return np.nan_to_num(read_image(image, what).astype(np.float32))
    try:
        with open_image(image, what) as opened:
            if opened.mode == "F":
                grey = (np.nan_to_num(np.asarray(opened)).clip(0, 1) * 255).round()
                return grey.astype(np.uint8)[..., None].repeat(3, 2)
            if opened.mode.startswith("I"):  # Pillow's own conversion clips 16 bits to white.
                return (np.asarray(opened) >> 8).clip(0, 255).astype(np.uint8)[..., None].repeat(3, 2)
            mode = "RGBA" if opened.has_transparency_data else "RGB"
            return np.array(opened if opened.mode == mode else opened.convert(mode))
    except (OSError, ValueError, SyntaxError):
        raise VitriolError(f"{what} cannot be read. Save it as PNG, JPEG or OpenEXR.") from None


def linear_texels(texture: Texture, image: Image, most: float = np.inf) -> np.ndarray:
    """Return one of a texture's images as (height, width, 3) from 0 to 1, before its scale and bias.

    Rows run upward, as v does. It is halved until it has at most `most` texels.
    """
    pixels = read_pixels(image)[::-1]
    if texture.channel == "a" and pixels.shape[2] == 3:
        return np.ones((1, 1, 3), np.float32)
    pixels = pixels[..., :3] if texture.channel == "rgb" else pixels[..., ["rgba".index(texture.channel)]]
    if pixels.dtype == np.uint8:
        texels = (from_srgb(_CODES) if texture.srgb and texture.channel != "a" else _CODES)[pixels]
    else:
        texels = pixels.clip(0, 1)
    while texels[..., 0].size > max(most, 1):
        texels = halved(texels)
    return np.broadcast_to(texels, (*texels.shape[:2], 3))


def histogram(pixels: np.ndarray) -> np.ndarray | None:
    """Return the share of an image's pixels that have each code, for each channel, or None if it is of floats."""
    from PIL import Image as Pillow

    if pixels.dtype != np.uint8:
        return None
    return np.reshape(Pillow.fromarray(pixels).histogram(), (-1, 256)) / (pixels.shape[0] * pixels.shape[1])


def mean_value(texture: Texture, histograms: Mapping[Path, np.ndarray | None]) -> np.ndarray:
    """Return the mean of a texture's three values. A file that has one of `histograms` is not decoded again."""
    means = []
    for image in texture.tiles.values():
        shares = histograms.get(image) if isinstance(image, Path) else histogram(image)
        if shares is None:
            means.append(linear_texels(texture, image, 1)[0, 0])
        else:
            codes = np.broadcast_to(np.arange(256, dtype=np.uint8)[:, None], (1, 256, len(shares)))
            values = np.broadcast_to(linear_texels(texture, codes)[0], (256, 3))
            channels = [0, 1, 2] if texture.channel == "rgb" else ["rgba".index(texture.channel) % len(shares)] * 3
            means.append((values * shares[channels].T).sum(0))
    return np.mean(means, 0, np.float64) * texture.scale + texture.bias


def resized(texels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return an image at a size no smaller than its own, by repeating texels."""
    return texels[np.arange(height) * texels.shape[0] // height][:, np.arange(width) * texels.shape[1] // width]


def halved(level: np.ndarray) -> np.ndarray:
    """Return the next mip level."""
    return _half_the_rows(_half_the_rows(level).swapaxes(0, 1)).swapaxes(0, 1)


def _half_the_rows(level: np.ndarray) -> np.ndarray:
    """An odd number of rows are shared, so that the picture does not shift."""
    rows, half = len(level), len(level) // 2
    if rows == 1:
        return level
    if rows % 2 == 0:
        return (level[::2] + level[1::2]) / 2
    n = np.arange(half, dtype=np.float32)[:, None, None]
    return ((half - n) * level[:-1:2] + half * level[1::2] + (n + 1) * level[2::2]) / rows


@dataclass(frozen=True, eq=False)
class Atlas:
    """A small copy of a texture's values, with any tiles side by side as they lie in UV space.

    values: (height, width, 3), with rows upward.
    span: the u and v that it covers.
    wrap: what lies beyond those.
    """

    values: np.ndarray
    span: tuple[int, int]
    wrap: tuple[str, str]

    @classmethod
    def of(cls, texture: Texture, wrap: tuple[str, str], side: int) -> "Atlas":
        """Return a texture with up to `side` texels across each tile."""
        places = {divmod(number - FIRST_TILE, 10): image for number, image in texture.tiles.items()}
        columns, rows = texture.span
        side = min(side, _WIDEST_ATLAS // max(rows, columns))
        tiles = {place: linear_texels(texture, image, side * side) for place, image in places.items()}
        height, width = np.max([tile.shape[:2] for tile in tiles.values()], 0)
        values = np.zeros((rows, height, columns, width, 3), np.float32)
        for (row, column), tile in tiles.items():
            values[row, :, column] = resized(tile, height, width)
        scale, bias = np.float32(texture.scale), np.float32(texture.bias)
        values = values.reshape(rows * height, columns * width, 3) * scale + bias
        return cls(values, texture.span, ("black", "black") if texture.tiled else wrap)

    def at(self, uv: np.ndarray) -> np.ndarray:
        """Return the values of the texels that hold (..., 2) UVs."""
        cells, inside = [], np.ones(uv.shape[:-1], bool)
        for axis, (mode, size) in enumerate(zip(self.wrap, self.values.shape[1::-1], strict=True)):
            cell = np.floor(uv[..., axis] * (size / self.span[axis])).astype(np.int64)
            if mode == "repeat":
                cell %= size
            elif mode == "mirror":
                cell = np.minimum(cell % (2 * size), (-1 - cell) % (2 * size))
            elif mode == "black":
                inside &= (cell >= 0) & (cell < size)
            cells.append(cell.clip(0, size - 1))
        return self.values[cells[1], cells[0]] * inside[..., None]
