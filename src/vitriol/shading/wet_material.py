"""The material of a film of liquid over another surface."""

from dataclasses import dataclass

import numpy as np

from vitriol.core.errors import check_range
from vitriol.core.internal import internal
from vitriol.core.maths import smoothstep
from vitriol.core.record import record
from vitriol.shading.materials import BaseMaterial, ElementKind, Material, Triple

DRY, SOAKED = 0.1, 0.55
"""The attribute "wet" at which a film starts to show, and at which it shows fully."""


@internal("opacity")
@record("wet_material")
@dataclass(frozen=True)
class WetMaterial(BaseMaterial):
    """A clear coat, for a mesh that lies just over others. By its attribute "wet", it makes them darker and glossier.

    color: multiplies the colour of what is under it.
    roughness: of its gloss.
    """

    kind = "film"
    shades = ("mesh",)

    color: Triple = (0.58, 0.56, 0.54)
    roughness: float = 0.18

    def check(self, name: str) -> None:
        self._check_colours(name, ["color"])
        check_range(f"The greatest channel of the color of '{name}'", max(self.color), 0, 1)
        self._check_ranges(name, roughness=(0, 1))

    def stand_in(self, element: ElementKind) -> Material:
        return Material((0.0, 0.0, 0.0), roughness=self.roughness)

    def opacity(self, wet: np.ndarray) -> np.ndarray:
        """Return the opacity of a black sheet that darkens as much. Light crosses it on the way in and out."""
        return (1 - float(np.mean(self.color)) ** 0.5) * smoothstep((wet - DRY) / (SOAKED - DRY))
