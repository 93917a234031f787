"""Joining per-frame USD layers into one stage, through value clips."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vitriol.core.errors import VitriolError
from vitriol.formats.usd_modules import Sdf, Usd, Vt
from vitriol.formats.usd_out.camera import add_camera, camera_times
from vitriol.formats.usd_out.clips import Holds, Prims, add_clips
from vitriol.formats.usd_out.instances import INSTANCER
from vitriol.formats.usd_out.layers import SUBSET, declare, new_layer, save
from vitriol.formats.usd_out.look import StageLook, add_look
from vitriol.formats.usd_out.names import ROOT, UNMARKED

_WORDS = {"Mesh": "a mesh", "Points": "particles", "Volume": "a volume", INSTANCER: "instances"}


@dataclass(frozen=True)
class StageLayout:
    """What a stage is made of. Files are given from the stage's folder, with forward slashes.

    paths: the prim of each element, by name.
    frames: the file of each frame, by number, in order.
    moving, still: the prims in those files and in `still_file`, as `write_frame` describes them.
    libraries: the files of instancers' prototypes, whose prims count among `still`.
    parts: the prims of each part of a library, by name.
    unmarked: the faces of moving meshes that are never marked, by path.
    holds: the attributes that some frames leave to earlier ones.
    is_whole: whether `moving` has every prim of the frames.
    """

    paths: Mapping[str, str]
    frames: Mapping[int, str]
    manifest: str
    still_file: str
    moving: Prims
    still: Prims
    libraries: Sequence[str] = ()
    parts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    unmarked: Mapping[str, Sequence[int]] = field(default_factory=dict)
    holds: Holds = field(default_factory=dict)
    is_whole: bool = True


def merge_prims(frames: Iterable[Mapping[str, Any]]) -> Prims:
    """Return every prim and attribute that occurs in frames that `write_frame` described."""
    prims: dict[str, dict[str, Any]] = {}
    for frame in frames:
        for path, prim in frame["prims"].items():
            known = prims.setdefault(path, {**prim, "attributes": {}})
            if known["type"] != prim["type"]:
                kinds = " on some frames and ".join(_WORDS[each["type"]] for each in (known, prim))
                raise VitriolError(f"{path} is {kinds} on others. Use two names.")
            if known.get("tokens") != prim.get("tokens"):
                raise VitriolError(f"The grid {path} changes type or class between frames. Use two names.")
            for name, kind in prim["attributes"].items():
                if known["attributes"].setdefault(name, kind) != kind:
                    raise VitriolError(f"{name} of {path} changes type or width between frames. Keep one dtype.")
    return prims


def write_stage(file: Path, layout: StageLayout, look: StageLook, fps: float, time_scale: float = 1.0) -> None:
    """Write the stage that users open."""
    layer = new_layer(fps)
    layer.startTimeCode, layer.endTimeCode = min(layout.frames), max(layout.frames)
    for path, prim in {**layout.still, **layout.moving}.items():
        declare(layer, path, prim)
    for path, faces in layout.unmarked.items():
        subset = declare(layer, f"{path}/{UNMARKED}", {"type": SUBSET, "attributes": {"indices": ("int[]", {})}})
        layer.SetTimeSample(subset.attributes["indices"].path, layer.startTimeCode, Vt.IntArray(faces))
    for name, path in layout.paths.items():
        if layer.GetPrimAtPath(path):
            for prefix, step in zip(Sdf.Path(path).GetPrefixes()[1:], name.split("/"), strict=True):
                if prefix.name != step:
                    layer.GetPrimAtPath(prefix).SetInfo("displayName", step.encode(errors="replace").decode())
    stage = Usd.Stage.Open(layer)
    if look.camera is not None:
        add_camera(stage, look.camera, camera_times(layout.frames, time_scale / fps))
    add_look(stage, look, {**{name: [path] for name, path in layout.paths.items()}, **layout.parts})
    # Relative paths go in once the stage is closed: a layer in memory has no folder to resolve them from.
    del stage
    for name in (layout.still_file, *layout.libraries):
        layer.subLayerPaths.append(f"./{name}")
    layer.GetPrimAtPath(ROOT).kind = "component"
    add_clips(layer, layout.frames, layout.manifest, layout.holds, layout.is_whole)
    save(layer, file)
