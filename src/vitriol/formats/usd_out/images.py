"""The copies of textures and of the sky's image that go beside a stage."""

import hashlib
import shutil
from pathlib import Path

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.formats.exr import read_panorama, write_exr
from vitriol.formats.opening import open_image
from vitriol.formats.usd_out.names import identifiers

_PORTABLE = (".png", ".jpg", ".jpeg")


def texture_name(texture: Path | np.ndarray) -> str:
    """Return a file name for a texture's copy, which differs if its contents do."""
    if isinstance(texture, np.ndarray):
        return f"texture-{hashlib.sha256(repr(texture.shape).encode() + texture.tobytes()).hexdigest()[:12]}.png"
    path = Path(texture)
    suffix = path.suffix.lower() if path.suffix.lower() in _PORTABLE else ".png"
    return f"{identifiers([path.stem])[0][:60]}-{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}{suffix}"


def write_texture(texture: Path | np.ndarray, file: Path) -> None:
    """Copy a texture, as PNG unless it is in a format that every USD reader knows."""
    from PIL import Image, UnidentifiedImageError

    if isinstance(texture, np.ndarray):
        Image.fromarray(texture).save(file)
    elif Path(texture).suffix.lower() in _PORTABLE:
        shutil.copyfile(texture, file)
    else:
        try:
            with open_image(Path(texture), f"The texture {texture}") as image:
                image.convert("RGB").save(file)
        except UnidentifiedImageError:
            raise VitriolError(f"The texture {texture} is not an image that can be read. Save it as PNG.") from None


def write_dome(image: Path | np.ndarray, file: Path) -> None:
    """Write a sky's image as linear OpenEXR, which every renderer reads alike."""
    write_exr(file, dict(zip("RGB", np.moveaxis(read_panorama(image), 2, 0), strict=True)))
