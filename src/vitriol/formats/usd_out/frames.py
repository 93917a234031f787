"""Writing meshes, particles and volumes as one USD layer: a frame of a value clip, or the still set."""

import ctypes
import errno
import math
import os
import re
import shutil
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.instances import Instances
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.volume import Volume
from vitriol.formats.saving import code_in
from vitriol.formats.usd_out.instances import INSTANCER, declare_prototypes, instancer_values
from vitriol.formats.vdb.writer import VELOCITIES, is_level_set

ROOT = "/shot"
RESERVED = ("camera", "lights", "materials")
TRANSFORM = "xformOp:transform"
FIELD = "OpenVDBAsset"
PAINTS = {
    "displayColor": "color3f",
    "materialTint": "float4",
    "materialEmission": "color3f",
    "materialRoughness": "float",
    "materialMetallic": "float",
    "materialDisplacement": "float",
}
FAR = 128.0  # Metres from its origin at which float32 steps pass a hundredth of a millimetre.


@dataclass(frozen=True)
class _Attribute:
    type_name: str
    value: Any
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class VolumeFile:
    """A volume that is in an OpenVDB file, whose `path` is from the layer's folder."""

    volume: Volume
    path: str


def identifiers(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Return a distinct USD identifier for each name. Names that are valid already get first pick."""
    names, used = list(names), set(taken)
    chosen = [""] * len(names)
    for index in sorted(range(len(names)), key=lambda index: _identifier(names[index]) != names[index]):
        stem = chosen[index] = _identifier(names[index])
        count = 1
        while chosen[index] in used:
            count += 1
            chosen[index] = f"{stem}_{count}"
        used.add(chosen[index])
    return chosen


def primvar_name(attribute: str) -> str:
    """Return the primvar that holds an element's attribute."""
    return identifiers([attribute], ["st", "displayOpacity", *PAINTS])[0]


def prim_paths(names: Iterable[str]) -> dict[str, str]:
    """Return a distinct prim path under /shot for each element's name, in which "/" makes groups."""
    paths: dict[str, str] = {}

    def place(parent: str, below: Mapping[str, list[str]]) -> None:
        # Geometry may not hold geometry, so an element and a group of one name are separate prims.
        leaves = [name for name, steps in below.items() if len(steps) == 1]
        groups: dict[str, dict[str, list[str]]] = {}
        for name, steps in below.items():
            if len(steps) > 1:
                groups.setdefault(steps[0], {})[name] = steps[1:]
        chosen = identifiers([below[name][0] for name in leaves] + list(groups), RESERVED if parent == ROOT else ())
        paths.update((name, f"{parent}/{identifier}") for name, identifier in zip(leaves, chosen, strict=False))
        for group, identifier in zip(groups.values(), chosen[len(leaves) :], strict=True):
            place(f"{parent}/{identifier}", group)

    place(ROOT, {name: name.split("/") for name in names})
    return paths


def write_frame(
    file: Path,
    elements: Mapping[str, Mesh | Particles | VolumeFile | Instances],
    paths: Mapping[str, str],
    fps: float,
    number: int | None = None,
    time_scale: float = 1.0,
    paints: Mapping[str, Mapping[str, np.ndarray]] | None = None,
    assets: Mapping[str, Mapping[str, str]] | None = None,
) -> dict[str, Any]:
    """Write elements as samples at frame `number`, or as constant values, to a file that also opens alone.

    Velocities are multiplied by `time_scale`, since USD measures them in seconds of playback.
    `paints` has, by element, the (n, width) values of the primvars of `PAINTS` that its material reads.
    `assets` has, by element, primvars that name a file, from the layer's folder.
    Returns JSON data: "prims", the type and attributes at each path, "bounds", corners around them all, and
    "columns", the width of each element's own attributes.
    """
    layer = new_layer(fps)
    if number is not None:
        layer.startTimeCode = layer.endTimeCode = number
    prims, bounds = {}, []

    def author(path: str, kind: str, attributes: Mapping[str, _Attribute], **fixed: Any) -> None:
        described = {label: [item.type_name, item.metadata] for label, item in attributes.items()}
        prims[path] = {"type": kind, "attributes": described, **fixed}
        specs = declare(layer, path, prims[path]).attributes
        for label, item in attributes.items():
            if number is None:
                specs[label].default = _usd_value(item)
            else:
                layer.SetTimeSample(specs[label].path, number, _usd_value(item))

    for name, element in elements.items():
        fixed = {}
        if isinstance(element, Instances):
            kind, (typed, transform), fixed = INSTANCER, instancer_values(element), {"length": element.length}
            attributes = {label: _Attribute(*each) for label, each in typed.items()}
            extent = element.bounds - transform[:3, 3]
        elif isinstance(element, VolumeFile):
            kind, attributes, transform, extent = "Volume", {}, np.eye(4), element.volume.bounds
        elif isinstance(element, Mesh):
            kind, (attributes, transform) = "Mesh", _mesh(name, element, time_scale)
            extent = _extent(attributes["points"].value)
        else:
            kind, (attributes, transform) = "Points", _points(element, time_scale)
            extent = _extent(attributes["points"].value, element.radius)
        if not (np.isfinite(extent).all() and np.isfinite(transform).all()):
            raise VitriolError(f"'{name}' has positions that are NaN or infinite. Check the pass that makes it.")
        if len(attributes["points"].value) if "points" in attributes else np.ptp(extent, axis=0).any():
            corners = np.stack(np.meshgrid(*extent.T), -1).reshape(-1, 3) @ transform[:3, :3].T + transform[:3, 3]
            bounds += [corners.min(0).tolist(), corners.max(0).tolist()]
        for label, values in (paints or {}).get(name, {}).items():
            values, plain = (values[:, 0], "float") if values.shape[1] == 1 else (values, "float3")
            type_name = f"{PAINTS.get(label, plain)}[]"
            attributes[f"primvars:{label}"] = _Attribute(type_name, values, {"interpolation": "vertex"})
        for label, asset in (assets or {}).get(name, {}).items():
            if f"primvars:{label}" in attributes:
                raise VitriolError(f"'{name}' has an attribute '{label}', which names its Ptex file. Rename one.")
            attributes[f"primvars:{label}"] = _Attribute("asset", asset, {"interpolation": "constant"})
        attributes["extent"] = _Attribute("float3[]", extent)
        attributes[TRANSFORM] = _Attribute("matrix4d", transform)
        if number is not None:
            attributes["visibility"] = _Attribute("token", "inherited")
        author(paths[name], kind, attributes, **fixed)
        if isinstance(element, VolumeFile):
            source = {"filePath": _Attribute("asset", element.path)}
            for child, tokens in _fields(element.volume).items():
                author(f"{paths[name]}/{child}", FIELD, source, tokens=tokens)
    save(layer, file)
    return {"prims": prims, "bounds": bounds, "columns": {name: _widths(item) for name, item in elements.items()}}


def new_layer(fps: float) -> Any:
    """Return a layer in memory that states its units, rate and default prim."""
    from pxr import Sdf

    layer = Sdf.Layer.CreateAnonymous()
    layer.timeCodesPerSecond = layer.framesPerSecond = float(fps)
    layer.pseudoRoot.SetInfo("upAxis", "Y")
    layer.pseudoRoot.SetInfo("metersPerUnit", 1.0)
    layer.defaultPrim = Sdf.PrimSpec(layer, ROOT[1:], Sdf.SpecifierDef, "Xform").name
    return layer


def declare(layer: Any, path: str, prim: Mapping[str, Any]) -> Any:
    """Define a prim as `write_frame` described it, with all that is not animated, and return its spec."""
    from pxr import Sdf

    spec = Sdf.CreatePrimInLayer(layer, path)
    for prefix in spec.path.GetPrefixes():
        ancestor = layer.GetPrimAtPath(prefix)
        ancestor.specifier, ancestor.typeName = Sdf.SpecifierDef, ancestor.typeName or "Xform"
    spec.typeName = prim["type"]
    uniform: dict[str, tuple[str, Any]] = {}
    if prim["type"] == FIELD:
        Sdf.RelationshipSpec(spec.nameParent, f"field:{spec.name}", False).targetPathList.explicitItems = [spec.path]
        Sdf.AttributeSpec(spec, "fieldIndex", Sdf.ValueTypeNames.Int).default = 0
        for name, token in prim["tokens"].items():
            Sdf.AttributeSpec(spec, name, Sdf.ValueTypeNames.Token).default = token
    else:
        uniform["xformOpOrder"] = "token[]", [TRANSFORM]
    if prim["type"] == "Mesh":
        uniform["subdivisionScheme"] = "token", "none"
    if prim["type"] == INSTANCER:
        declare_prototypes(spec, prim["length"])
    for name, (type_name, value) in uniform.items():
        Sdf.AttributeSpec(spec, name, Sdf.ValueTypeNames.Find(type_name), Sdf.VariabilityUniform).default = value
    for name, (type_name, metadata) in prim["attributes"].items():
        attribute = Sdf.AttributeSpec(spec, name, Sdf.ValueTypeNames.Find(type_name))
        for key, value in metadata.items():
            attribute.SetInfo(key, value)
    return spec


def save(layer: Any, file: Path) -> None:
    """Write a layer in the format of the file's suffix, and report a failure as Python's own writes do."""
    from pxr import Tf

    try:
        if layer.Export(str(file)):
            return
        reason = "USD gave no reason"
    except Tf.ErrorException as error:
        reason = " ".join(str(error).split())
    code = errno.ENOSPC if file.parent.is_dir() and shutil.disk_usage(file.parent).free < 1 << 20 else code_in(reason)
    raise OSError(code, reason if code == errno.EIO else os.strerror(code), str(file))


def _identifier(name: str) -> str:
    unaccented = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    word = re.sub(r"[^A-Za-z0-9_]", "_", unaccented)
    return word if word and not word[0].isdigit() else f"_{word}"


def _widths(element: Mesh | Particles | VolumeFile | Instances) -> dict[str, int]:
    if isinstance(element, Particles):
        return {name: element.buffer(name).width for name in element}
    columns = element.attributes if isinstance(element, Mesh) else {}
    return {name: math.prod(np.shape(values)[1:]) for name, values in columns.items()}


def _mesh(name: str, mesh: Mesh, time_scale: float) -> tuple[dict[str, _Attribute], np.ndarray]:
    points, transform = mesh.points, np.array(mesh.transform, np.float64)
    if points.dtype == np.float64 and len(points):
        shift = np.trunc(_extent(points).mean(0) / FAR) * FAR
        if shift.any():
            points = points - shift
            transform[:3, 3] += transform[:3, :3] @ shift
    attributes = {
        "points": _Attribute("point3f[]", points.astype(np.float32, copy=False)),
        "faceVertexCounts": _Attribute("int[]", np.full(len(mesh.faces), mesh.faces.shape[1], np.int32)),
        "faceVertexIndices": _Attribute("int[]", mesh.faces.ravel()),
    }
    if not len(points):
        return attributes, transform
    if mesh.uv is not None:
        if np.shape(mesh.uv) != (*mesh.faces.shape, 2):
            raise VitriolError(f"The uv of '{name}' has shape {np.shape(mesh.uv)}; give {(*mesh.faces.shape, 2)}.")
        uv = np.reshape(mesh.uv, (-1, 2))
        attributes["primvars:st"] = _Attribute("texCoord2f[]", uv, {"interpolation": "faceVarying"})
    columns = {label: np.asarray(values) for label, values in mesh.attributes.items() if not label.startswith("_")}
    for label, values in columns.items():
        vector = label in ("normal", "velocity", "rest")
        if values.shape[:1] != (len(points),) or (vector and values.shape[1:] != (3,)):
            wanted = "three numbers" if vector else "a value or a row"
            raise VitriolError(
                f"The attribute '{label}' of '{name}' has shape {values.shape}; "
                f"give {wanted} for each of its {len(points)} points."
            )
    return attributes | _columns(columns, time_scale), transform


def _points(particles: Particles, time_scale: float) -> tuple[dict[str, _Attribute], np.ndarray]:
    columns = {name: particles.buffer(name).read() for name in particles if not name.startswith("_")}
    attributes = {
        "points": _Attribute("point3f[]", columns.pop("position")),
        "ids": _Attribute("int64[]", columns.pop("id")),
        "widths": _Attribute("float[]", np.array([2 * particles.radius]), {"interpolation": "constant"}),
    }
    transform = np.eye(4)
    transform[:3, 3] = particles.origin
    return attributes | _columns(
        columns if len(particles) else {"velocity": columns["velocity"]}, time_scale
    ), transform


def _fields(volume: Volume) -> dict[str, dict[str, str]]:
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


def _columns(columns: Mapping[str, np.ndarray], time_scale: float) -> dict[str, _Attribute]:
    attributes, others, vertex = {}, {}, {"interpolation": "vertex"}
    for name, values in sorted(columns.items()):
        if name == "normal" and values.shape[1:] == (3,):
            attributes["normals"] = _Attribute("normal3f[]", values, vertex)
        elif name == "velocity":
            attributes["velocities"] = _Attribute("vector3f[]", values if time_scale == 1 else values * time_scale)
        elif name == "rest" and values.shape[1:] == (3,):
            # Not point3f, which importers would move with the object.
            attributes["primvars:rest"] = attributes["primvars:Pref"] = _Attribute("float3[]", values, vertex)
        else:
            others[name] = values.reshape(len(values), -1)
    taken = ["st", "displayOpacity", *PAINTS, *(["rest", "Pref"] if "primvars:rest" in attributes else [])]
    for identifier, values in zip(identifiers(others, taken), others.values(), strict=True):
        base, width = "int" if values.dtype.kind in "biu" else "float", values.shape[1]
        if 2 <= width <= 4:
            attributes[f"primvars:{identifier}"] = _Attribute(f"{base}{width}[]", values, vertex)
        else:
            metadata = vertex if width == 1 else {**vertex, "elementSize": width}
            attributes[f"primvars:{identifier}"] = _Attribute(f"{base}[]", values.ravel(), metadata)
    return attributes


def _extent(points: np.ndarray, radius: float = 0.0) -> np.ndarray:
    if not len(points):
        return np.zeros((2, 3))
    # Column by column is ten times quicker than `min(axis=0)`.
    low, high = np.array([(column.min(), column.max()) for column in points.T], np.float64).T
    return np.array([low - radius, high + radius])


def _usd_value(attribute: _Attribute) -> Any:
    from pxr import Gf, Sdf, Vt

    name = attribute.type_name
    if name == "token":
        return attribute.value
    if name == "asset":
        return Sdf.AssetPath(attribute.value)
    if name == "matrix4d":
        return Gf.Matrix4d(attribute.value.T.tolist())  # USD multiplies row vectors.
    if name == "quath[]":
        return Vt.QuathArray([Gf.Quath(*row) for row in attribute.value.tolist()])
    dtype = np.int64 if name == "int64[]" else np.int32 if name.startswith("int") else np.float32
    return _usd_array(Sdf.ValueTypeNames.Find(name).type.pythonClass, np.ascontiguousarray(attribute.value, dtype))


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
