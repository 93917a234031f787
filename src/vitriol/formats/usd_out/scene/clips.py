"""The value clips that hold the touched prims: a layer for each frame, one of the originals, and their manifest."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.formats.usd_modules import Sdf, Vt
from vitriol.formats.usd_out.attributes import UsdAttribute, usd_value
from vitriol.formats.usd_out.layers import save
from vitriol.formats.usd_out.scene.overrides import Override

Described = dict[str, Any]
"""JSON data of a prim in a clip: its "attributes" and "marks", each of its "subsets" with whether that has any
faces, whether it has "grown" beyond the original, and its "extents" in the order of its samples."""


def write_clip(file: Path, samples: Iterable[tuple[str, float, Override]]) -> dict[str, Described]:
    """Write overrides, each after its prim's path in the clip and its time code. Describe each prim."""
    layer, described = Sdf.Layer.CreateAnonymous(), dict[str, Described]()
    for path, code, override in samples:
        _sample(layer, path, override.attributes, code)
        for name, indices in override.subsets.items():
            _sample(layer, f"{path}/{name}", {"indices": UsdAttribute("int[]", indices)}, code)
        extents = described[path]["extents"] if path in described else []
        described[path] = {
            "extents": [*extents, np.asarray(override.attributes["extent"].value).tolist()],
            "attributes": {name: [each.type_name, each.metadata] for name, each in override.attributes.items()},
            "subsets": {name: bool(len(indices)) for name, indices in override.subsets.items()},
            "marks": override.marks,
            "grown": override.has_grown,
        }
    save(layer, file)
    return described


def merged(frames: Iterable[Described]) -> Described:
    """Describe a prim over all of some frames."""
    whole: Described = {"attributes": {}, "subsets": {}, "marks": [], "grown": False}
    for frame in frames:
        whole["attributes"] |= frame["attributes"]
        whole["subsets"] |= {name: full or whole["subsets"].get(name, False) for name, full in frame["subsets"].items()}
        whole["marks"], whole["grown"] = sorted({*whole["marks"], *frame["marks"]}), whole["grown"] or frame["grown"]
    return whole


def write_clip_manifest(file: Path, prims: Mapping[str, Described]) -> None:
    """Write the list of the attributes that the clips give, which are empty in a clip that lacks them."""
    layer = Sdf.Layer.CreateAnonymous()
    for path, prim in prims.items():
        for name, (type_name, _) in prim["attributes"].items():
            kind = Sdf.ValueTypeNames.Find(type_name)
            Sdf.AttributeSpec(Sdf.CreatePrimInLayer(layer, path), name, kind).default = kind.defaultValue
        for name in prim["subsets"]:
            subset = Sdf.CreatePrimInLayer(layer, f"{path}/{name}")
            Sdf.AttributeSpec(subset, "indices", Sdf.ValueTypeNames.IntArray).default = Vt.IntArray()
    save(layer, file)


def _sample(layer: Any, path: str, attributes: Mapping[str, UsdAttribute], code: float) -> None:
    prim = Sdf.CreatePrimInLayer(layer, path)
    for name, item in attributes.items():
        spec = prim.attributes.get(name) or Sdf.AttributeSpec(prim, name, Sdf.ValueTypeNames.Find(item.type_name))
        layer.SetTimeSample(spec.path, code, usd_value(item))
