"""What a renderer's shader needs at each point to evaluate a material's signals for itself."""

import dataclasses
import json
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.core.record import encode
from vitriol.shading.materials import BaseMaterial, Material
from vitriol.shading.overpaint import Overpaint
from vitriol.shading.shade import evaluate_relief
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import Signal
from vitriol.shading.wet_material import WetMaterial

DISPLACEMENT = "materialDisplacement"
INPUT = "materialInput"


def needs_primvars(material: BaseMaterial) -> bool:
    """Whether a material puts primvars on its element."""
    if isinstance(material, WetMaterial):
        return True
    surface = material.stand_in("mesh")
    return bool(surface.driven or surface.displacement is not None or baked_signals(surface))


def baked_signals(material: Any) -> list[tuple[str, Any]]:
    """Return the signals in a material that read the whole mesh, which a shader cannot, each after its primvar.

    Such a signal has a method `for_shaders`, which takes `ShadingPoints` and returns (n, 1) or (n, 3) numbers.
    """
    found: list[Any] = []
    seen: set[int] = set()

    def visit(owner: Any) -> None:
        for field in dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else ():
            if isinstance(signal := getattr(owner, field.name), Signal | Overpaint) and id(signal) not in seen:
                seen.add(id(signal))
                found.extend([signal] * hasattr(signal, "for_shaders"))
                visit(signal)

    visit(material)
    # A stored material comes back with copies of the signals that it shared, and must give them the same names.
    numbers: dict[str, int] = {}
    return [(f"{INPUT}{numbers.setdefault(_contents(each), len(numbers) + 1)}", each) for each in found]


def _contents(signal: Signal) -> str:
    try:
        return json.dumps(encode(signal, lambda _: 0), default=str)
    except VitriolError:  # It holds a signal of the user's own.
        return str(id(signal))


def shader_primvars(name: str, material: Material, points: ShadingPoints) -> dict[str, np.ndarray]:
    """Return a material's inputs at the points of the meshes `name`, and its metres of displacement outward."""
    primvars = {label: signal.for_shaders(points) for label, signal in dict(baked_signals(material)).items()}
    if material.displacement is not None:
        moved = evaluate_relief(name, material, "displacement", points)
        primvars[DISPLACEMENT] = moved if moved.shape[1] == 1 else (moved * _normals(points)).sum(1, keepdims=True)
    return {label: np.broadcast_to(values, (points.count, values.shape[1])) for label, values in primvars.items()}


def _normals(points: ShadingPoints) -> np.ndarray:
    if points.has("normal"):
        return points.attribute("normal")
    mesh: Mesh = points.element
    a, b, c, d = mesh.points[mesh.faces[:, [0, 1, 2, -1]].T]
    normals = np.zeros(mesh.points.shape)
    np.add.at(normals, mesh.faces, np.cross(c - a, d - b)[:, None])
    return normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30)
