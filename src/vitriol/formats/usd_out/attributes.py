"""Meshes, particles and grids as the typed values of USD attributes."""

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.core.particles import RADIUS, Particles
from vitriol.core.tracks import translation
from vitriol.core.volume import Volume
from vitriol.formats.spaces import local_origin
from vitriol.formats.usd_modules import Gf, Sdf, Vt
from vitriol.formats.usd_out.names import identifiers, primvar_names
from vitriol.formats.vdb.fields import VELOCITIES, is_level_set
from vitriol.shading.shading_points import public_attributes


@dataclass(frozen=True)
class UsdAttribute:
    type_name: str
    value: Any
    metadata: dict[str, Any] = field(default_factory=dict)


def mesh_attributes(name: str, mesh: Mesh, time_scale: float) -> tuple[dict[str, UsdAttribute], np.ndarray]:
    """Return a mesh's attributes and its transform."""
    points, transform = mesh.points, np.array(mesh.transform, np.float64)
    if points.dtype == np.float64 and len(points):
        shift = local_origin(extent_of(points).mean(0))
        if shift.any():
            points = points - shift
            transform[:3, 3] += transform[:3, :3] @ shift
    attributes = {
        "points": UsdAttribute("point3f[]", points.astype(np.float32, copy=False)),
        "faceVertexCounts": UsdAttribute("int[]", np.full(len(mesh.faces), mesh.faces.shape[1], np.int32)),
        "faceVertexIndices": UsdAttribute("int[]", mesh.faces.ravel()),
    }
    if not len(points):
        return attributes, transform
    if mesh.uv is not None:
        if np.shape(mesh.uv) != (*mesh.faces.shape, 2):
            raise VitriolError(f"The uv of '{name}' has shape {np.shape(mesh.uv)}; give {(*mesh.faces.shape, 2)}.")
        uv = np.reshape(mesh.uv, (-1, 2))
        attributes["primvars:st"] = UsdAttribute("texCoord2f[]", uv, {"interpolation": "faceVarying"})
    columns = public_attributes(mesh)
    for label, values in columns.items():
        vector = label in ("normal", "velocity", "rest")
        if values.shape[:1] != (len(points),) or (vector and values.shape[1:] != (3,)):
            wanted = "three numbers" if vector else "a value or a row"
            raise VitriolError(
                f"The attribute '{label}' of '{name}' has shape {values.shape}; "
                f"give {wanted} for each of its {len(points)} points."
            )
    return attributes | column_attributes(columns, time_scale), transform


def particle_attributes(particles: Particles, time_scale: float) -> tuple[dict[str, UsdAttribute], np.ndarray]:
    """Return particles' attributes and their transform."""
    columns = public_attributes(particles)
    attributes = {
        "points": UsdAttribute("point3f[]", columns.pop("position")),
        "ids": UsdAttribute("int64[]", columns.pop("id")),
        "widths": UsdAttribute("float[]", np.array([2 * particles.radius]), {"interpolation": "constant"}),
    }
    if RADIUS in particles:
        attributes["widths"] = UsdAttribute("float[]", 2 * particles.radii, {"interpolation": "vertex"})
    if not len(particles):
        columns = {"velocity": columns["velocity"]}
    return attributes | column_attributes(columns, time_scale), translation(particles.origin)


def grid_tokens(volume: Volume) -> dict[str, dict[str, str]]:
    """Return the name of each grid's prim, with the tokens that describe the grid."""
    fields = {}
    for child, (name, grid) in zip(identifiers(volume.grids), volume.grids.items(), strict=True):
        if isinstance(grid, tuple):
            role = "Vector" if name in VELOCITIES else "None"
            tokens = {"fieldDataType": "float3", "fieldClass": "unknown", "vectorDataRoleHint": role}
        else:
            tokens = {"fieldDataType": "float", "fieldClass": "levelSet" if is_level_set(name, grid) else "fogVolume"}
        fields[child] = {"fieldName": name, **tokens}
    return fields


def extent_of(points: np.ndarray, radius: float = 0.0) -> np.ndarray:
    if not len(points):
        return np.zeros((2, 3))
    # Column by column is ten times quicker than `min(axis=0)`.
    low, high = np.array([(column.min(), column.max()) for column in points.T], np.float64).T
    return np.array([low - radius, high + radius])


def usd_value(attribute: UsdAttribute) -> Any:
    name = attribute.type_name
    if name == "token":
        return attribute.value
    if name == "asset":
        return Sdf.AssetPath(attribute.value)
    if name == "matrix4d":
        return Gf.Matrix4d(attribute.value.T.tolist())  # USD multiplies row vectors.
    kind = Sdf.ValueTypeNames.Find(name).type.pythonClass
    if getattr(attribute.value, "dtype", None) == np.dtype(object):
        return kind(list(attribute.value))
    if name == "quath[]":
        return Vt.QuathArray([Gf.Quath(*row) for row in attribute.value.tolist()])
    return _usd_array(kind, np.ascontiguousarray(attribute.value, np.asarray(kind(1)).dtype))


def column_attributes(columns: Mapping[str, np.ndarray], time_scale: float) -> dict[str, UsdAttribute]:
    """Return the attributes that hold a value or a row for each point."""
    attributes, others, vertex = {}, {}, {"interpolation": "vertex"}
    for name, values in sorted(columns.items()):
        if name == "normal" and values.shape[1:] == (3,):
            attributes["normals"] = UsdAttribute("normal3f[]", values, vertex)
        elif name == "velocity":
            attributes["velocities"] = UsdAttribute("vector3f[]", values if time_scale == 1 else values * time_scale)
        elif name == "rest" and values.shape[1:] == (3,):
            # Not point3f, which importers would move with the object.
            attributes["primvars:rest"] = attributes["primvars:Pref"] = UsdAttribute("float3[]", values, vertex)
        else:
            others[name] = values.reshape(len(values), -1)
    taken = ["rest", "Pref"] if "primvars:rest" in attributes else []
    for identifier, values in zip(primvar_names(others, taken), others.values(), strict=True):
        base, width = "int" if values.dtype.kind in "biu" else "float", values.shape[1]
        if 2 <= width <= 4:
            attributes[f"primvars:{identifier}"] = UsdAttribute(f"{base}{width}[]", values, vertex)
        else:
            metadata = vertex if width == 1 else {**vertex, "elementSize": width}
            attributes[f"primvars:{identifier}"] = UsdAttribute(f"{base}[]", values.ravel(), metadata)
    return attributes


def _usd_array(kind: Any, values: np.ndarray) -> Any:
    """Copy values into a new Vt array in one block. `FromNumpy` goes number by number, at ten times the cost."""
    array = kind(len(values))
    if len(values):
        # Vt shows its memory read-only because arrays may share it, which a new one does not.
        view, again = np.asarray(array), np.asarray(array)
        if (view.shape, view.dtype, view.ctypes.data) != (values.shape, values.dtype, again.ctypes.data):
            return kind.FromNumpy(values)
        ctypes.memmove(view.ctypes.data, values.ctypes.data, values.nbytes)
    return array
