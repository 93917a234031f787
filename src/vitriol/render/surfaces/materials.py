"""Materials as rows of numbers, one for each element of a frame."""

import dataclasses
from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.render.surfaces.textures import MOST_COLOUR_TEXELS, MOST_DATA_TEXELS, Textures
from vitriol.shading.materials import CUT_SHADE, WIDTHS, BaseMaterial, LiquidMaterial, Material
from vitriol.shading.shade import shade
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import evaluate_scalar, varies
from vitriol.shading.wet_material import WetMaterial


class MaterialColumn(IntEnum):
    """The columns of a row. Colours take three."""

    COLOR = 0
    EMISSION = 3  # A liquid's glow.
    CUT_COLOR = 6
    BOUNCE = 9  # The radiance that it is taken to reflect to other surfaces.
    ABSORPTION = 12  # For each view unit.
    ROUGHNESS = 15
    METALLIC = 16
    IOR = 17  # 0 for an opaque material.
    DEPTH = 18
    FADE = 19  # The distance from the target at which a backdrop has become sky; 0 for anything else.
    GRAIN = 20  # 3×4, from view units to the cells of the etching's noise.
    EMITTED = 32  # Its mean emission, times the material's `light`.
    PATCHED = 35  # 1 if area lights replace its emission at a distance.
    DRIVEN = 36  # 1 if each sample has a `ShadedSample`, or each point of a liquid its own tint.
    MAP_COUNT = 37  # How many of `MAPS` must be looked at.
    MAPS = 38  # The address of each, as its high and low 16 bits, which float32 holds exactly.
    SIZE = 46


TINT_COLUMNS = np.r_[
    MaterialColumn.ABSORPTION + np.arange(3), MaterialColumn.EMISSION + np.arange(3), MaterialColumn.DEPTH
]
"""The look of a liquid's inside."""


class Map(IntEnum):
    """The order of a row's maps."""

    COLOR = 0
    ROUGHNESS = 1
    METALLIC = 2
    NORMAL = 3


class ShadedSample(IntEnum):
    """The columns of the values that a material's signals give at one sample."""

    COLOR = 0
    EMISSION = 3
    ROUGHNESS = 6
    METALLIC = 7
    SLOPE = 8  # The gradient of the bump.
    OVERPAINT = 11  # Its amount, and then its colour, roughness and metallic.
    SIZE = 17


def material_row(material: BaseMaterial, textures: Textures, metres: float, lit: np.ndarray) -> np.ndarray:
    """Return a material's row. A view unit is `metres` long, and `lit` is a typical white surface's radiance."""
    return TRANSLATORS[material.kind](material, textures, metres, lit)


def _liquid_row(material: LiquidMaterial, textures: Textures, metres: float, lit: np.ndarray) -> np.ndarray:
    row = np.zeros(MaterialColumn.SIZE, np.float32)
    row[MaterialColumn.IOR], row[MaterialColumn.DRIVEN] = material.ior, material.is_tinted
    if not material.is_tinted:
        color, glow, depth = (
            np.array(each, float, ndmin=1) for each in (material.color, material.emission, material.depth)
        )
        row[TINT_COLUMNS] = _tint(color, glow, depth, metres)
    return row


def point_tints(name: str, material: LiquidMaterial, points: ShadingPoints, metres: float) -> np.ndarray:
    """Return a liquid's `TINT_COLUMNS` at each point of its mesh."""
    shaded = shade(name, material, points, material.signal_inputs)
    depth = evaluate_scalar(f"The depth of '{name}'", material.depth, points)
    if not depth.min() > 0:
        raise VitriolError(f"The depth of '{name}' is {depth.min():g} in places; keep '{material.depth}' above 0.")
    return _tint(shaded["color"], shaded["emission"], np.broadcast_to(depth, (points.count, 1)), metres)


def _tint(color: np.ndarray, emission: np.ndarray, depth: np.ndarray, metres: float) -> np.ndarray:
    absorption = -np.log(np.clip(color, 1e-6, 1)) * metres / depth
    return np.concatenate([absorption, emission, depth / metres], -1, dtype=np.float32)


def _surface_row(material: Material, textures: Textures, metres: float, lit: np.ndarray) -> np.ndarray:
    row = np.zeros(MaterialColumn.SIZE, np.float32)
    row[MaterialColumn.DRIVEN] = bool(material.driven) or varies(material.bump)
    if zeros := dict[str, Any]({part: (0.0, 0.0, 0.0) if WIDTHS[part] == 3 else 0.0 for part in material.driven}):
        material = dataclasses.replace(material, **zeros)
    color, mean = np.array(material.color, float), np.ones(3)
    for part, texture in material.maps.items():
        most, slot = MOST_COLOUR_TEXELS if part == "color" else MOST_DATA_TEXELS, Map[part.upper()]
        address, value = textures.add(texture, material.wrap, most)
        row[MaterialColumn.MAPS + 2 * slot :][:2], row[MaterialColumn.MAP_COUNT] = divmod(address, 65536), slot + 1
        mean = value if part == "color" else mean
    emission = np.array(material.emission, float)
    bare = CUT_SHADE * color * mean if material.cut_color is None else np.array(material.cut_color, float)
    row[MaterialColumn.COLOR :][:3] = color
    row[MaterialColumn.EMISSION :][:3] = emission
    row[MaterialColumn.CUT_COLOR :][:3] = bare
    row[MaterialColumn.BOUNCE :][:3], row[MaterialColumn.EMITTED :][:3] = color * mean * lit, emission * material.light
    row[MaterialColumn.ROUGHNESS], row[MaterialColumn.METALLIC] = np.array([material.roughness, material.metallic])
    return row


def _film_row(material: WetMaterial, textures: Textures, metres: float, lit: np.ndarray) -> np.ndarray:
    return _surface_row(Material(material.color, roughness=material.roughness), textures, metres, lit)


TRANSLATORS: dict[str, Callable[..., np.ndarray]] = {
    "surface": _surface_row,
    "points": _surface_row,
    "liquid": _liquid_row,
    "film": _film_row,
}
"""What makes a row, by the kind of material. Volumes have none: see `volumes/bricks.py`."""
