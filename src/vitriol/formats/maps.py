"""Making a material of the image maps that a model's file describes."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitriol.formats.model import Model
from vitriol.formats.texels import is_float, mean_value
from vitriol.formats.textures import as_colour
from vitriol.shading.materials import Material
from vitriol.shading.texture import MAPS, Texture


@dataclass(frozen=True)
class UvMapping:
    """How a map lies on a mesh: the UV set that it reads, the 3×3 transform of those UVs, and its wrap modes."""

    uv_set: str = ""
    transform: np.ndarray = field(default_factory=lambda: np.eye(3))
    wrap: tuple[str, str] = ("repeat", "repeat")

    def of(self, uv: np.ndarray) -> np.ndarray:
        """Return (n, 2) UVs after the transform."""
        return uv @ self.transform[:2, :2].T + self.transform[:2, 2]


def uv_transform(scale: Any = 1.0, radians: float = 0.0, shift: Any = 0.0) -> np.ndarray:
    """Return the 3×3 matrix that scales UVs, then turns them from +u toward +v, and then shifts them."""
    matrix, cos, sin = np.eye(3), np.cos(radians), np.sin(radians)
    matrix[:2, :2], matrix[:2, 2] = np.array([[cos, -sin], [sin, cos]]) * np.array(scale), shift
    return matrix


def with_maps(
    model: Model, name: str, material: Material, maps: Mapping[str, tuple[Texture, UvMapping]]
) -> tuple[Material, UvMapping]:
    """Return a material whose settings, by their parts in `MAPS`, are given by maps, and its UV mapping.

    Each setting keeps a value that suits a mesh without the map, such as the mean of a roughness map.
    """
    lead = next((maps[part][1] for part in MAPS if part in maps), UvMapping())
    changes: dict[str, Any] = {"wrap": lead.wrap}
    for part, (texture, uv_mapping) in maps.items():
        if part == "color":
            changes |= _colour(texture)
            continue
        if part != "normal":
            changes[part] = float(np.clip(mean := mean_value(texture, model.histograms)[0], 0, 1))
            if mean <= 0:
                continue
            scale, bias = (np.divide(values, changes[part]) for values in (texture.scale, texture.bias))
            texture = dataclasses.replace(texture, scale=scale, bias=bias)
        if uv_mapping.uv_set != lead.uv_set or not np.allclose(uv_mapping.transform, lead.transform):
            model.material_notes.append(f"the {part} map of '{name}' is left out, as its UVs differ from the others'.")
            continue
        if uv_mapping.wrap != lead.wrap:
            model.material_notes.append(f"the {part} map of '{name}' takes the wrap modes of the others.")
        changes[MAPS[part]] = texture
    return dataclasses.replace(material, **changes), lead


def _colour(texture: Texture) -> dict[str, Any]:
    """Return a material's color and texture, which is a plain image if that says it all."""
    if any(texture.bias):
        return {"color": (1.0, 1.0, 1.0), "texture": texture}
    plain = texture.channel == "rgb" and not texture.tiled and (texture.srgb or is_float(texture.image))
    image = texture.image[..., :3] if isinstance(texture.image, np.ndarray) else texture.image
    return {"color": as_colour(texture.scale), "texture": image if plain else dataclasses.replace(texture, scale=1.0)}
