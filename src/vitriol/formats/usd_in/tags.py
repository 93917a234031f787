"""The tags on a USD prim or layer."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.formats.model import Unreadable
from vitriol.formats.scene_file import Tag, tag_name
from vitriol.formats.usd_modules import Sdf, Usd, UsdGeom


def prim_tags(prim: Any, rate: float, instance: int | None = None) -> dict[str, Tag]:
    """Return a prim's tags, or those that an instancer's primvars give one `instance`. `rate`: time codes a second."""
    tags: dict[str, Tag] = {}
    for name in prim.GetAuthoredPropertyNames():
        if not (key := tag_name(name)) or (name.startswith("primvars:") and name.endswith(":indices")):
            continue
        source = prim.GetProperty(name)
        if isinstance(source, Usd.Relationship):
            targets = [str(target.GetPrimPath()) for target in source.GetForwardedTargets()]
            tag = Tag(targets[0] if len(targets) == 1 else targets) if targets and instance is None else None
        else:
            tag = _attribute_tag(source, rate, instance)
        if tag is not None and tags.setdefault(key, tag) != tag:
            raise Unreadable(f"has the tag '{key}' twice on {prim.GetPath()}, with different values", "Remove one.")
    return tags


def layer_tags(layer: Any) -> dict[str, Tag]:
    """Return the tags in a layer's customLayerData, where USD nests names at their colons."""
    data = dict(layer.customLayerData)
    nested = data.get("vitriol")
    data |= {f"vitriol:{name}": value for name, value in nested.items()} if isinstance(nested, Mapping) else {}
    return {key: Tag(_plain(value)) for name, value in data.items() if (key := tag_name(name))}


def _attribute_tag(attribute: Any, rate: float, instance: int | None) -> Tag | None:
    primvar = UsdGeom.Primvar(attribute) if UsdGeom.Primvar.IsPrimvar(attribute) else None
    varies = primvar is not None and primvar.GetInterpolation() != "constant" and attribute.GetTypeName().isArray
    if (instance is not None) != (varies and attribute.GetPrim().IsA(UsdGeom.PointInstancer)):
        return None

    def value_at(time: Any) -> Any:
        value = _plain((primvar.ComputeFlattened if primvar else attribute.Get)(time))
        if not (primvar and attribute.GetTypeName().isArray and value):
            return value
        if instance is not None:
            return value[instance] if instance < len(value) else None
        # Houdini writes an attribute of faces or points once for each, and one of the whole as an array of one.
        if varies and any(each != value[0] for each in value):
            fault = f"has values that differ over the mesh in {attribute.GetPath()}"
            raise Unreadable(fault, "A tag is for a whole prim: split the mesh.")
        return value[0] if varies or len(value) == 1 else value

    codes = attribute.GetTimeSamples()
    if not codes and attribute.HasSpline():
        knots = list(attribute.GetSpline().GetKnots().keys())
        codes = np.union1d(knots, np.arange(np.ceil(knots[0]), knots[-1])).tolist() if knots else []
    samples = {code / rate: value for code in codes if (value := value_at(code)) is not None}
    first = next(iter(samples.values())) if samples else value_at(Usd.TimeCode.Default())
    if first is None or first == "":
        return None
    return Tag(first, samples if any(value != first for value in samples.values()) else {})


def _plain(value: Any) -> Any:
    """Return one of USD's values in Python's own types."""
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        single = np.float32(min(abs(value), 1e38)) * np.sign(value, dtype=np.float32, casting="unsafe")
        return float(str(single)) if float(single) == value else value  # 0.06 as it was typed, not 0.0599999987.
    if isinstance(value, Sdf.AssetPath):
        return Path(value.resolvedPath or value.path) if value.path else None
    return [_plain(each) for each in value] if hasattr(value, "__len__") else str(value)
