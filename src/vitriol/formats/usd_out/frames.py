"""Writing meshes, particles and volumes as one USD layer: a frame of a value clip, or the still set."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core.boxes import bounds_of, corners_of
from vitriol.core.errors import VitriolError
from vitriol.core.instances import Instances
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.tracks import transformed
from vitriol.core.volume import Volume
from vitriol.formats.usd_out.attributes import (
    UsdAttribute,
    extent_of,
    grid_tokens,
    mesh_attributes,
    particle_attributes,
    usd_value,
)
from vitriol.formats.usd_out.compacting import compacted
from vitriol.formats.usd_out.instances import INSTANCER, instancer_attributes
from vitriol.formats.usd_out.layers import FIELD, SUBSET, TRANSFORM, declare, new_layer, save
from vitriol.formats.usd_out.names import MARKED, MATERIAL_PRIMVARS, UNMARKED


@dataclass(frozen=True)
class VolumeFile:
    """A volume that is in an OpenVDB file, whose `path` is from the layer's folder."""

    volume: Volume
    path: str


Writable = Mesh | Particles | VolumeFile | Instances


def write_frame(
    file: Path,
    elements: Mapping[str, Writable],
    paths: Mapping[str, str],
    fps: float,
    number: int | None = None,
    time_scale: float = 1.0,
    primvars: Mapping[str, Mapping[str, np.ndarray]] | None = None,
    assets: Mapping[str, Mapping[str, str]] | None = None,
    moved: Mapping[str, Mesh] | None = None,
) -> dict[str, Any]:
    """Write elements as samples at frame `number`, or as constant values, to a file that also opens alone.

    Velocities are multiplied by `time_scale`, since USD measures them in seconds of playback.
    `primvars` has, by element, the (n, width) values that its material reads, and any `MARKED` faces.
    `assets` has, by element, primvars that name a file, from the layer's folder.
    `moved` has meshes whose shape is in another layer, and of which only the transform is written.
    Returns JSON data: "prims", the type and attributes at each path, "bounds", corners around them all, and
    "columns", the width of each element's own attributes.
    """
    layer = new_layer(fps)
    if number is not None:
        layer.startTimeCode = layer.endTimeCode = number
    prims, bounds = {}, []

    def author(path: str, kind: str, attributes: Mapping[str, UsdAttribute], **fixed: Any) -> None:
        described = {label: [item.type_name, item.metadata] for label, item in attributes.items()}
        prims[path] = {"type": kind, "attributes": described, **fixed}
        specs = declare(layer, path, prims[path]).attributes
        for label, item in attributes.items():
            if number is None:
                specs[label].default = usd_value(item)
            else:
                layer.SetTimeSample(specs[label].path, number, usd_value(item))

    for name, element in elements.items():
        kind, attributes, transform, extent = _prim(name, element, time_scale)
        if not (np.isfinite(extent).all() and np.isfinite(transform).all()):
            raise VitriolError(f"'{name}' has positions that are NaN or infinite. Check the pass that makes it.")
        if len(attributes["points"].value) if "points" in attributes else np.ptp(extent, axis=0).any():
            corners = transformed(transform, corners_of(extent))
            bounds += [corners.min(0).tolist(), corners.max(0).tolist()]
        own = dict((primvars or {}).get(name, {}))
        marked = own.pop(MARKED, ())
        _add_primvars(name, attributes, own, (assets or {}).get(name, {}))
        attributes = compacted(attributes)
        attributes["extent"] = UsdAttribute("float3[]", extent)
        attributes[TRANSFORM] = UsdAttribute("matrix4d", transform)
        if number is not None:
            attributes["visibility"] = UsdAttribute("token", "inherited")
        fixed = {"length": element.length} if isinstance(element, Instances) else {}
        author(paths[name], kind, attributes, **fixed)
        if len(marked):
            author(f"{paths[name]}/{MARKED}", SUBSET, {"indices": UsdAttribute("int[]", marked)})
            if number is None:  # The stage lists them for a mesh that changes.
                others = np.delete(np.arange(len(attributes["faceVertexCounts"].value)), marked)
                author(f"{paths[name]}/{UNMARKED}", SUBSET, {"indices": UsdAttribute("int[]", others)})
        if isinstance(element, VolumeFile):
            source = {"filePath": UsdAttribute("asset", element.path)}
            for child, tokens in grid_tokens(element.volume).items():
                author(f"{paths[name]}/{child}", FIELD, source, tokens=tokens)
    for name, mesh in (moved or {}).items():
        _, _, transform, extent = _prim(name, mesh, time_scale)
        bounds += bounds_of([transformed(transform, corners_of(extent))]).tolist() if len(mesh.points) else []
        author(paths[name], "Mesh", {TRANSFORM: UsdAttribute("matrix4d", transform)})
    save(layer, file)
    return {"prims": prims, "bounds": bounds, "columns": {name: _widths(item) for name, item in elements.items()}}


def _prim(
    name: str, element: Writable, time_scale: float
) -> tuple[str, dict[str, UsdAttribute], np.ndarray, np.ndarray]:
    """Return the type of an element's prim, its attributes, its transform, and its extent in its own space."""
    if isinstance(element, VolumeFile):
        return "Volume", {}, np.eye(4), element.volume.bounds
    if isinstance(element, Instances):
        attributes, transform = instancer_attributes(element)
        return INSTANCER, attributes, transform, element.bounds - transform[:3, 3]
    if isinstance(element, Mesh):
        attributes, transform = mesh_attributes(name, element, time_scale)
        return "Mesh", attributes, transform, extent_of(attributes["points"].value)
    attributes, transform = particle_attributes(element, time_scale)
    widest = float(attributes["widths"].value.max(initial=0))
    return "Points", attributes, transform, extent_of(attributes["points"].value, widest / 2)


def _add_primvars(
    name: str, attributes: dict[str, UsdAttribute], primvars: Mapping[str, np.ndarray], assets: Mapping[str, str]
) -> None:
    for label, values in primvars.items():
        values, plain = (values[:, 0], "float") if values.shape[1] == 1 else (values, "float3")
        type_name = f"{MATERIAL_PRIMVARS.get(label, plain)}[]"
        attributes[f"primvars:{label}"] = UsdAttribute(type_name, values, {"interpolation": "vertex"})
    for label, asset in assets.items():
        if f"primvars:{label}" in attributes:
            raise VitriolError(f"'{name}' has an attribute '{label}', which names its Ptex file. Rename one.")
        attributes[f"primvars:{label}"] = UsdAttribute("asset", asset, {"interpolation": "constant"})


def _widths(element: Writable) -> dict[str, int]:
    if isinstance(element, Particles):
        return {name: element.buffer(name).width for name in element}
    columns = element.attributes if isinstance(element, Mesh) else {}
    return {name: math.prod(np.shape(values)[1:]) for name, values in columns.items()}
