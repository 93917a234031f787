"""Writing meshes, particles and volumes as one USD layer: a frame of a value clip, or the still set."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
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
from vitriol.formats.usd_modules import Sdf
from vitriol.formats.usd_out.attributes import (
    UsdAttribute,
    extent_of,
    grid_tokens,
    mesh_attributes,
    particle_attributes,
    usd_value,
)
from vitriol.formats.usd_out.compacting import compacted
from vitriol.formats.usd_out.history import PASSING, FrameHistory, digests_of
from vitriol.formats.usd_out.instances import INSTANCER, instancer_attributes
from vitriol.formats.usd_out.layers import FIELD, SUBSET, TRANSFORM, absent_value, declare, new_layer, save
from vitriol.formats.usd_out.names import INDICES, MARKED, MATERIAL_PRIMVARS, UNMARKED


@dataclass(frozen=True)
class VolumeFile:
    """A volume that is in an OpenVDB file, whose `path` is from the layer's folder."""

    volume: Volume
    path: str


Writable = Mesh | Particles | VolumeFile | Instances


@dataclass(frozen=True)
class Sequel:
    """What makes a layer one frame of a series.

    history: that of the frames before.
    moved: the meshes, by name, of which only the transform differs from the last frame's.
    same: the prims of the elements that do not differ at all.
    files: gives the file of a frame's number, from the layer's folder.
    """

    history: FrameHistory
    moved: Mapping[str, Mesh]
    same: Collection[str]
    files: Callable[[int], str]


def write_frame(
    file: Path,
    elements: Mapping[str, Writable],
    paths: Mapping[str, str],
    fps: float,
    number: int | None = None,
    time_scale: float = 1.0,
    primvars: Mapping[str, Mapping[str, np.ndarray]] | None = None,
    assets: Mapping[str, Mapping[str, str]] | None = None,
    sequel: Sequel | None = None,
) -> dict[str, Any]:
    """Write elements as samples at frame `number`, or as constant values, to a file that also opens alone.

    Velocities are multiplied by `time_scale`, since USD measures them in seconds of playback.
    `primvars` has, by element, the (n, width) values that its material reads, and any `MARKED` faces.
    `assets` has, by element, primvars that name a file, from the layer's folder.
    Returns JSON data: "prims", the type and attributes at each path, "bounds", corners around them all, and
    "columns", the width of each element's own attributes. A `sequel` adds the "digests" and "delta" of its history.
    """
    layer, bounds = _FrameLayer(fps, number, sequel), []
    for name, element in elements.items():
        kind, attributes, transform, extent = _prim(name, element, time_scale)
        if len(attributes["points"].value) if "points" in attributes else np.ptp(extent, axis=0).any():
            bounds += bounds_of([transformed(transform, corners_of(extent))]).tolist()
        own, path = dict((primvars or {}).get(name, {})), paths[name]
        marked = own.pop(MARKED, ())
        _add_primvars(name, attributes, own, (assets or {}).get(name, {}))
        attributes["extent"] = UsdAttribute("float3[]", extent)
        attributes[TRANSFORM] = UsdAttribute("matrix4d", transform)
        if number is not None:
            attributes["visibility"] = UsdAttribute("token", "inherited")
        layer.add(path, "", kind, attributes, **({"length": element.length} if isinstance(element, Instances) else {}))
        if len(marked):
            layer.add(path, f"/{MARKED}", SUBSET, {"indices": UsdAttribute("int[]", marked)})
            if number is None:  # The stage lists them for a mesh that changes.
                others = np.delete(np.arange(len(attributes["faceVertexCounts"].value)), marked)
                layer.add(path, f"/{UNMARKED}", SUBSET, {"indices": UsdAttribute("int[]", others)})
        if isinstance(element, VolumeFile):
            source = {"filePath": UsdAttribute("asset", element.path)}
            for child, tokens in grid_tokens(element.volume).items():
                layer.add(path, f"/{child}", FIELD, source, tokens=tokens)
    for name, mesh in sequel.moved.items() if sequel else ():
        _, _, transform, extent = _prim(name, mesh, time_scale)
        bounds += bounds_of([transformed(transform, corners_of(extent))]).tolist() if len(mesh.points) else []
        layer.move(paths[name], transform)
    return layer.save(file) | {"bounds": bounds, "columns": {name: _widths(item) for name, item in elements.items()}}


class _FrameLayer:
    """A layer that is being filled, with what `write_frame` says of it."""

    def __init__(self, fps: float, number: int | None, sequel: Sequel | None) -> None:
        self._layer, self._number, self._sequel = new_layer(fps), number, sequel
        if number is not None:
            self._layer.startTimeCode = self._layer.endTimeCode = number
        # The stage looks in the first frame for what never changes. Two equal arrays take the room of one.
        self._has_defaults = number is None or (sequel is not None and sequel.history.is_empty)
        self._prims: dict[str, dict[str, Any]] = {}
        self._digests: dict[str, dict[str, list[str]]] = {}
        self._moved: dict[str, None] = {}

    def add(self, element: str, child: str, kind: str, attributes: Mapping[str, UsdAttribute], **fixed: Any) -> None:
        """Add an element's prim, or the one whose path from there is `child`."""
        digests, held = dict.fromkeys(attributes, PASSING), set[str]()
        if self._sequel and kind in ("Mesh", "Points", SUBSET):
            digests, is_held = digests_of(attributes), self._sequel.history.held
            held = {n for n, item in attributes.items() if is_held(element, f"{child}.{n}", item.type_name, digests[n])}
        # With no rows, those that are held are described as ever, at no cost.
        attributes = {n: replace(item, value=item.value[:0]) if n in held else item for n, item in attributes.items()}
        odd = [n for n in attributes if self._sequel and self._sequel.history.is_odd(element, f"{child}.{n}")]
        attributes, path = compacted(attributes, odd), element + child
        described = {name: [item.type_name, item.metadata] for name, item in attributes.items()}
        self._prims[path] = {"type": kind, "attributes": described, **fixed}
        specs = declare(self._layer, path, self._prims[path]).attributes
        for name, item in attributes.items():
            source = name.removesuffix(INDICES)
            self._digests.setdefault(element, {})[f"{child}.{name}"] = [item.type_name, digests[source]]
            if source not in held:
                self._set(specs[name], usd_value(item))

    def move(self, element: str, transform: np.ndarray) -> None:
        self._moved[element] = None
        self._set(self._over(f"{element}.{TRANSFORM}", "matrix4d"), usd_value(UsdAttribute("matrix4d", transform)))

    def save(self, file: Path) -> dict[str, Any]:
        facts: dict[str, Any] = {"prims": self._prims}
        if sequel := self._sequel:
            delta = sequel.history.delta(self._digests, self._moved, sequel.same)
            for path, type_name in delta.gone.items():
                spec = self._over(path, type_name)
                self._set(spec, absent_value(spec))
            if delta.base is not None:  # Clips ignore it. It is for the layer when opened alone.
                self._layer.subLayerPaths.append(sequel.files(delta.base))
            facts |= {"digests": self._digests, "delta": vars(delta)}
        save(self._layer, file)
        return facts

    def _over(self, path: str, type_name: str) -> Any:
        prim, _, name = path.partition(".")
        return Sdf.AttributeSpec(Sdf.CreatePrimInLayer(self._layer, prim), name, Sdf.ValueTypeNames.Find(type_name))

    def _set(self, spec: Any, value: Any) -> None:
        if self._has_defaults:
            spec.default = value
        if self._number is not None:
            self._layer.SetTimeSample(spec.path, self._number, value)


def _prim(
    name: str, element: Writable, time_scale: float
) -> tuple[str, dict[str, UsdAttribute], np.ndarray, np.ndarray]:
    """Return the type of an element's prim, its attributes, its transform, and its extent in its own space."""
    attributes: dict[str, UsdAttribute] = {}
    if isinstance(element, VolumeFile):
        kind, transform, extent = "Volume", np.eye(4), element.volume.bounds
    elif isinstance(element, Instances):
        attributes, transform = instancer_attributes(element)
        kind, extent = INSTANCER, element.bounds - transform[:3, 3]
    elif isinstance(element, Mesh):
        attributes, transform = mesh_attributes(name, element, time_scale)
        kind, extent = "Mesh", extent_of(attributes["points"].value)
    else:
        attributes, transform = particle_attributes(element, time_scale)
        widest = float(attributes["widths"].value.max(initial=0))
        kind, extent = "Points", extent_of(attributes["points"].value, widest / 2)
    if not (np.isfinite(extent).all() and np.isfinite(transform).all()):
        raise VitriolError(f"'{name}' has positions that are NaN or infinite. Check the pass that makes it.")
    return kind, attributes, transform, extent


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
