"""The named, shaded parts that a model's file holds."""

from dataclasses import dataclass

from vitriol.core.mesh import Mesh
from vitriol.shading.materials import Material


@dataclass(frozen=True, eq=False)
class Asset:
    """A part of a model: its `name`, its `mesh`, and the `material` that its file gave it, if any.

    material_name: that material's path or name in the file.
    """

    name: str
    mesh: Mesh
    material: Material | None = None
    material_name: str = ""
