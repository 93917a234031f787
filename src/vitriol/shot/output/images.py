"""Putting copies of textures and of the sky's image in a take."""

import functools
from collections.abc import Mapping

from vitriol.formats.usd_out.images import image_stem, texture_files, write_dome, write_texture
from vitriol.shading.lights import Sky
from vitriol.shading.materials import BaseMaterial
from vitriol.shot.output.staging import Staging


def publish_textures(materials: Mapping[str, BaseMaterial], folder: Staging) -> dict[str, dict[str, str]]:
    """Return the files of each material's maps."""
    textures: dict[str, dict[str, str]] = {}
    for name, material in materials.items():
        for setting, texture in material.maps.items():
            reference, files = texture_files(texture)
            textures.setdefault(name, {})[setting] = f"textures/{reference}"
            for file, image in files.items():
                folder.publish(f"textures/{file}", functools.partial(write_texture, image), f"textures/{file}")
    return textures


def publish_dome(sky: Sky, folder: Staging) -> str | None:
    """Return the file of the sky's image, if it has one."""
    if sky.image is None:
        return None
    dome = f"textures/{image_stem({0: sky.image})}.exr"
    folder.publish(dome, functools.partial(write_dome, sky.image), dome)
    return dome
