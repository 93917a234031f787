"""The value clips that join a stage's frames, and their manifests.

Most attributes are in one clip set, with a clip for each frame. Those that hold their values over some frames are in
sets on their own element, one for each pattern of changes. Those that never change come from the first's file.
"""

import bisect
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from vitriol.formats.usd_modules import Sdf, Vt
from vitriol.formats.usd_out.history import HeldValues
from vitriol.formats.usd_out.layers import absent_value, save
from vitriol.formats.usd_out.names import ROOT

Prims = Mapping[str, Mapping[str, Any]]
Holds = Mapping[str, Sequence[HeldValues]]


def manifest_file(manifest: str, number: int) -> str:
    """Return the manifest of each element's own clip set with a number. 0 is the set that they share."""
    return manifest.replace(".usda", f".{number}.usda") if number else manifest


def manifests(moving: Prims, holds: Holds, first: int) -> list[dict[str, str]]:
    """Return for each manifest, by its number, the types of the attributes that it lists, by their paths."""
    found = [
        {f"{path}.{name}": kind for path, prim in moving.items() for name, (kind, _) in prim["attributes"].items()}
    ]
    for path, own in holds.items():
        types = [{path + attribute: found[0].pop(path + attribute) for attribute in hold.attributes} for hold in own]
        changing = [listed for listed, hold in zip(types, own, strict=True) if hold.changes != [first]]
        found += [{} for _ in changing[len(found) - 1 :]]
        for number, listed in enumerate(changing, 1):
            found[number] |= listed
    return found


def write_manifest(file: Path, types: Mapping[str, str]) -> None:
    """Write a list of animated attributes, with the values that hold in a clip without them: empty and hidden."""
    layer = Sdf.Layer.CreateAnonymous()
    Sdf.CreatePrimInLayer(layer, ROOT)
    for path, type_name in types.items():
        prim, _, name = path.partition(".")
        spec = Sdf.AttributeSpec(Sdf.CreatePrimInLayer(layer, prim), name, Sdf.ValueTypeNames.Find(type_name))
        spec.default = absent_value(spec)
    save(layer, file)


def add_clips(layer: Any, frames: Mapping[int, str], manifest: str, holds: Holds, is_whole: bool) -> None:
    """Give a stage's prims their values from the file of each frame.

    is_whole: whether it has all of those files' prims, so that the first can be its weakest sublayer. That costs less
        than a reference on each prim, and USD refuses references in a folder with a control character in its name.
    """
    layer.GetPrimAtPath(ROOT).SetInfo("clips", {"default": clip_set(ROOT, frames, manifest)})
    first = min(frames)
    if is_whole and any(hold.changes == [first] for own in holds.values() for hold in own):
        layer.subLayerPaths.append(f"./{frames[first]}")
    for path, own in holds.items():
        spec, changing, sets = layer.GetPrimAtPath(path), [hold for hold in own if hold.changes != [first]], {}
        if len(changing) < len(own) and not is_whole:
            spec.referenceList.Prepend(Sdf.Reference(f"./{frames[first]}", path))
        for number, hold in enumerate(changing, 1):
            sources = {start: start for start in (first, *hold.changes)} | {start - 1: start for start in hold.early}
            # Between two samples USD blends, and even equal ones do not come out exact. So each frame has its own.
            times = range(first, max(sources) + 1)
            files = {start: frames[sources[start]] for start in sorted(sources)}
            sets[f"held{number}"] = clip_set(path, files, manifest_file(manifest, number), times)
        if sets:
            spec.SetInfo("clips", sets)


def clip_set(path: str, files: Mapping[Any, str], manifest: str, times: Collection[float] = ()) -> dict[str, Any]:
    """Return the metadata that gives a prim the values at `path` in a file from each time code on.

    times: those at which they have samples, if not where the files begin.
    """
    numbers = {file: number for number, file in enumerate(dict.fromkeys(files.values()))}
    return {
        "primPath": path,
        "manifestAssetPath": Sdf.AssetPath(f"./{manifest}"),
        "assetPaths": Sdf.AssetPathArray([f"./{file}" for file in numbers]),
        "active": Vt.Vec2dArray([(code, numbers[file]) for code, file in files.items()]),
        "times": Vt.Vec2dArray([(code, code) for code in times or files]),
    }


def files_shown(layer: Any, numbers: Collection[int]) -> set[str]:
    """Return the clips, manifests and sublayers that a stage's own layer needs on some frames, from its folder."""
    found, specs = set(layer.subLayerPaths), list(layer.rootPrims)
    for spec in specs:
        specs += spec.nameChildren
        for clips in spec.GetInfo("clips").values() if spec.HasInfo("clips") else ():
            starts, clip_numbers = zip(*clips["active"], strict=True)
            shown = (int(clip_numbers[max(bisect.bisect(starts, number) - 1, 0)]) for number in numbers)
            found |= {clips["manifestAssetPath"].path, *(clips["assetPaths"][number].path for number in shown)}
    return found
