"""Materials as rows of numbers, one for each element of a frame."""

from enum import IntEnum

import numpy as np

from vitriol.core.errors import check_positive, check_range, check_vector
from vitriol.core.look import LiquidMaterial, Material
from vitriol.render.textures import Textures


class Look(IntEnum):
    """The columns of a row. Colours take three."""

    COLOR = 0
    EMISSION = 3  # A liquid's glow.
    CUT_COLOR = 6
    BOUNCE = 9  # The radiance that it is taken to send to other surfaces.
    ABSORPTION = 12  # For each view unit.
    ROUGHNESS = 15
    METALLIC = 16
    IOR = 17  # 0 for an opaque material.
    DEPTH = 18
    FADE = 19  # The distance from the target at which a backdrop has become sky; 0 for anything else.
    GRAIN = 20  # 3×4, from view units to the cells of the etching's noise.
    TEXTURE = 32  # The address, as its high and low 16 bits, which float32 holds exactly.
    SIZE = 34


def as_droplets(liquid: LiquidMaterial) -> Material:
    """Return the glossy opaque material that stands for a liquid on particles, which are too small to refract."""
    red, green, blue = (0.7 * channel for channel in liquid.color)
    glow = liquid.glow
    return Material((red, green, blue), roughness=0.25, emission=(0.5 * glow[0], 0.5 * glow[1], 0.5 * glow[2]))


def look_row(
    name: str, material: Material | LiquidMaterial, textures: Textures, metres: float, lit: np.ndarray
) -> np.ndarray:
    """Return a material's row. A view unit is `metres` long, and `lit` is a typical white surface's radiance."""
    row = np.zeros(Look.SIZE, np.float32)
    color = _colour(name, "color", material.color)
    if isinstance(material, LiquidMaterial):
        check_positive(f"The depth of '{name}'", material.depth)
        check_range(f"The ior of '{name}'", material.ior, 1, 4)
        row[Look.ABSORPTION :][:3] = -np.log(np.clip(color, 1e-6, 1)) * metres / material.depth
        row[Look.EMISSION :][:3] = _colour(name, "glow", material.glow)
        row[Look.IOR], row[Look.DEPTH] = material.ior, material.depth / metres
        return row
    check_range(f"The roughness of '{name}'", material.roughness, 0, 1)
    check_range(f"The metallic of '{name}'", material.metallic, 0, 1)
    texture, mean = (0, np.ones(3)) if material.texture is None else textures.add(material.texture)
    emission = _colour(name, "emission", material.emission)
    bare = 0.6 * color * mean if material.cut_color is None else _colour(name, "cut_color", material.cut_color)
    row[Look.COLOR :][:3], row[Look.EMISSION :][:3], row[Look.CUT_COLOR :][:3] = color, emission, bare
    row[Look.BOUNCE :][:3] = emission + color * mean * lit
    row[Look.ROUGHNESS], row[Look.METALLIC] = material.roughness, material.metallic
    row[Look.TEXTURE :][:2] = divmod(texture, 65536)
    return row


def _colour(name: str, what: str, value: object) -> np.ndarray:
    colour = check_vector(f"The {what} of '{name}'", value)
    check_range(f"The least channel of the {what} of '{name}'", colour.min(), 0)
    return colour
