"""What `vitriol layout` draws of a shot's set-up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from vitriol.core.mesh import Mesh
from vitriol.core.record import record
from vitriol.geometry.shapes import Shape

Kind = Literal["substance", "source", "arc", "mask", "path", "limit", "voxel"]
DYNAMIC = "dynamic"
"""The word before the substance of a free body."""


@record("layout_item")
@dataclass(frozen=True, eq=False)
class LayoutItem:
    """A piece of guide geometry, in the world at time zero.

    label: a part's substance, which is empty for an inert collider; otherwise what the item is or belongs to.
    shape: (n, 3) points for an arc or a path. A voxel is a box of its size, where the action is.
    chosen: the settings that its source ended with, by PRIM.TAG, for `vitriol info`.
    elements: the names under which a part is delivered.
    """

    kind: Kind
    label: str
    shape: Mesh | Shape | np.ndarray
    chosen: Mapping[str, Any] = field(default_factory=dict)
    elements: Sequence[str] = ()


def inert(meshes: Mapping[str, Mesh]) -> list[LayoutItem]:
    """Return meshes as parts with no substance."""
    return [LayoutItem("substance", "", mesh) for mesh in meshes.values()]


def batched(items: Sequence[LayoutItem]) -> list[LayoutItem]:
    """Return items with all the parts of each substance as one mesh of triangles, whose "part" numbers them."""
    parts: dict[str, list[Mesh]] = {}
    names: dict[str, list[str]] = {}
    for item in items:
        if item.kind == "substance" and not isinstance(item.shape, np.ndarray):
            parts.setdefault(item.label, []).append(item.shape if isinstance(item.shape, Mesh) else item.shape.mesh())
            names.setdefault(item.label, []).extend(item.elements)
    solid = {label: kept for label, meshes in parts.items() if (kept := [mesh for mesh in meshes if len(mesh.faces)])}
    guides = [item for item in items if item.kind != "substance"]
    whole = [LayoutItem("substance", label, joined(meshes), elements=names[label]) for label, meshes in solid.items()]
    return [*whole, *guides]


def joined(meshes: Sequence[Mesh]) -> Mesh:
    """Return the bare triangles of some meshes in the world, with the number of each point's mesh as "part"."""
    counts = np.array([len(mesh.points) for mesh in meshes])
    bare = (Mesh(mesh.points, mesh.faces).triangulated() if mesh.faces.shape[1] == 4 else mesh for mesh in meshes)
    faces = np.concatenate([mesh.faces + int(at) for mesh, at in zip(bare, counts.cumsum() - counts, strict=True)])
    numbers = np.repeat(np.arange(len(meshes), dtype=np.int32), counts)
    return Mesh(np.concatenate([mesh.world_points for mesh in meshes]), faces, attributes={"part": numbers})
