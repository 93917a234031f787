"""The tags on a USD prim or layer."""

import functools
import operator
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.formats.model import Unreadable
from vitriol.formats.scene_file import Tag, tag_name
from vitriol.formats.usd_modules import Sdf, Usd, UsdGeom


def prim_tags(prim: Any, rate: float) -> dict[str, Tag]:
    """Return a prim's tags. `rate` is its stage's time codes in a second."""
    tags: dict[str, Tag] = {}
    for key, source in _properties(prim):
        if isinstance(source, Usd.Relationship):
            targets = [str(target.GetPrimPath()) for target in source.GetForwardedTargets()]
            tag = Tag(targets[0] if len(targets) == 1 else targets) if targets else None
        else:
            tag = None if _is_by_instance(source) else _tag(_samples(source, rate), functools.partial(_whole, source))
        if tag is not None and tags.setdefault(key, tag) != tag:
            raise Unreadable(f"has the tag '{key}' twice on {prim.GetPath()}, with different values", "Remove one.")
    return tags


def instance_tags(instancer: Any, rate: float, count: int) -> list[dict[str, Tag]]:
    """Return the tags that a point instancer's primvars give each of its instances."""
    tags: list[dict[str, Tag]] = [{} for _ in range(count)]
    for key, source in _properties(instancer):
        samples = _samples(source, rate) if _is_by_instance(source) else {}
        if any(len(values) != count for values in samples.values()):
            raise Unreadable(f"has values that do not fit its {count} instances in {source.GetPath()}")
        for n, own in enumerate(tags):
            own |= {key: tag} if (tag := _tag(samples, operator.itemgetter(n))) else {}
    return tags


def layer_tags(layer: Any) -> dict[str, Tag]:
    """Return the tags in a layer's customLayerData, where USD nests names at their colons."""
    data = dict(layer.customLayerData)
    nested = data.get("vitriol")
    data |= {f"vitriol:{name}": value for name, value in nested.items()} if isinstance(nested, Mapping) else {}
    return {key: Tag(_plain(value)) for name, value in data.items() if (key := tag_name(name))}


def _properties(prim: Any) -> Iterator[tuple[str, Any]]:
    for name in prim.GetAuthoredPropertyNames():
        if (key := tag_name(name)) and not (name.startswith("primvars:") and name.endswith(":indices")):
            yield key, prim.GetProperty(name)


def _is_array_primvar(source: Any) -> bool:
    return isinstance(source, Usd.Attribute) and UsdGeom.Primvar.IsPrimvar(source) and source.GetTypeName().isArray


def _varies(source: Any) -> bool:
    return _is_array_primvar(source) and UsdGeom.Primvar(source).GetInterpolation() != "constant"


def _is_by_instance(source: Any) -> bool:
    return _varies(source) and source.GetPrim().IsA(UsdGeom.PointInstancer)


def _samples(attribute: Any, rate: float) -> dict[float, Any]:
    """Return an attribute's values by seconds, or its default at zero."""
    get = UsdGeom.Primvar(attribute).ComputeFlattened if _is_array_primvar(attribute) else attribute.Get
    codes = attribute.GetTimeSamples()
    if not codes and attribute.HasSpline() and (knots := list(attribute.GetSpline().GetKnots().keys())):
        codes = np.union1d(knots, np.arange(np.ceil(knots[0]), knots[-1])).tolist()
    times = {code / rate: code for code in codes} or {0.0: Usd.TimeCode.Default()}
    return {seconds: value for seconds, code in times.items() if (value := _plain(get(code))) is not None}


def _tag(samples: dict[float, Any], pick: Callable[[Any], Any]) -> Tag | None:
    samples = {time: pick(value) for time, value in samples.items()}
    if (first := next(iter(samples.values()), "")) in ("", [], None):
        return None
    return Tag(first, samples if any(value != first for value in samples.values()) else {})


def _whole(attribute: Any, value: Any) -> Any:
    """Houdini writes an attribute of faces or points once for each, and one of the whole as an array of one."""
    if not (_is_array_primvar(attribute) and value and (_varies(attribute) or len(value) == 1)):
        return value
    if any(each != value[0] for each in value):
        fault = f"has values that differ over the mesh in {attribute.GetPath()}"
        raise Unreadable(fault, "A tag is for a whole prim, so split the mesh.")
    return value[0]


def _plain(value: Any) -> Any:
    """Return one of USD's values in Python's own types."""
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        single = np.float32(value) if abs(value) < 1e38 else value
        return float(str(single)) if float(single) == value else value  # 0.06 as it was typed, not 0.0599999987.
    if isinstance(value, Sdf.AssetPath):
        return Path(value.resolvedPath or value.path) if value.path else None
    return [_plain(each) for each in value] if hasattr(value, "__len__") else str(value)
