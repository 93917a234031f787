"""A USD stage as a scene."""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core import limits
from vitriol.formats.model import Part, Unreadable
from vitriol.formats.scene_file import Emission, Prim, PrimKind, Sampler, SceneFile, remembered
from vitriol.formats.spaces import TO_Y_UP, Space
from vitriol.formats.usd_in.cameras import stage_cameras
from vitriol.formats.usd_in.curves import curves_part
from vitriol.formats.usd_in.instancers import PointInstances
from vitriol.formats.usd_in.layers import capturing_diagnostics
from vitriol.formats.usd_in.lights import LIGHTS, read_emission, render_camera
from vitriol.formats.usd_in.motion import children, own_keys
from vitriol.formats.usd_in.primitives import PRIMITIVES
from vitriol.formats.usd_in.reader import StageReader
from vitriol.formats.usd_in.tags import layer_tags, prim_tags
from vitriol.formats.usd_modules import Usd, UsdGeom

_ROOT = Prim("/", "group")
_KINDS: dict[str, PrimKind] = {
    **dict.fromkeys(["Mesh", *PRIMITIVES], "mesh"),
    **dict.fromkeys(["BasisCurves", "NurbsCurves"], "curves"),
    **dict.fromkeys(LIGHTS, "light"),
    "Camera": "camera",
}


def read_usd_scene(path: Path) -> SceneFile:
    """Return every prim, hidden ones too, but for materials, subsets and point instancers' prototypes."""
    with _SceneReader.opened(path) as reader:
        return reader.read_scene()


class _SceneReader(StageReader):
    def __init__(self, path: Path, stage: Any) -> None:
        super().__init__(path, stage)
        if self.model.up not in TO_Y_UP:
            raise Unreadable(f"has '{self.model.up}' for its up axis", "Make it Y or Z.")
        self.codes_a_second = self.rate()
        self.codes = {code for _, codes in self.skins.keys() for code in codes}
        self.render_settings: list[Any] = []
        self.keyed_in_prototypes: dict[Any, set[str]] = {}
        self.shapes: dict[Any, list[Part]] = {}

    def read_scene(self) -> SceneFile:
        stage, model = self.stage, self.model
        root = replace(_ROOT, tags=layer_tags(stage.GetRootLayer()))
        found = [prim for child in children(stage.GetPseudoRoot()) for prim in self.prims(child, root)]
        cameras = stage_cameras(self)
        assert cameras.fps is not None
        return SceneFile(
            model, Space(model.metres, model.up), {prim.path: prim for prim in [root, *found]}, cameras.fps,
            self.frames(cameras.fps), np.array(sorted(self.codes)) / self.codes_a_second, replace(cameras, notes=[]),
            render_camera(stage, self.render_settings), self.authored(),
        )  # fmt: skip

    def frames(self, fps: float) -> tuple[int, int] | None:
        """Return the first and last frame. A range of one frame is how a still is exported, and is no shot's length."""
        ends = np.array([self.stage.GetStartTimeCode(), self.stage.GetEndTimeCode()]) * fps / self.codes_a_second
        if not (self.stage.HasAuthoredTimeCodeRange() and np.isfinite(ends).all()):
            return None
        first, last = math.ceil(ends[0] - 1e-6), math.floor(ends[1] + 1e-6)
        return (first, last) if first < last else None

    def authored(self) -> np.ndarray:
        """Blender converts a scene's unit and axes by a transform on the root that it adds."""
        root = self.stage.GetDefaultPrim()
        if root and root.GetCustomDataByKey("Blender:generated") and UsdGeom.Xformable(root):
            return np.array(UsdGeom.Xformable(root).GetLocalTransformation()).T[:3, :3]
        return np.eye(3)

    def code(self, seconds: float) -> float:
        return round(float(seconds) * self.codes_a_second, 8)  # A hair before a key is the key before.

    def prims(self, source: Any, parent: Prim) -> Iterator[Prim]:
        """Yield a prim and those under it."""
        path, type_name, tags = str(source.GetPath()), source.GetTypeName(), prim_tags(source, self.codes_a_second)
        if type_name in ("Material", "Shader", "NodeGraph", "GeomSubset"):
            if tags.keys() & {"substance", "effect"}:  # The materials that Vitriol delivers keep other settings so.
                raise Unreadable(f"has tags on {path}, which is a {type_name}", "Put them on a mesh or a group.")
            return
        if type_name == "DomeLight":  # As does its sky.
            tags = {name: tag for name, tag in tags.items() if name not in ("zenith", "horizon", "showImage")}
        self.render_settings += [source] * (type_name == "RenderSettings")
        kind, keyed = _KINDS.get(type_name) or self.other_kind(source), self.keyed(source)
        prim = Prim(path, kind, tags, self.placing(source, parent, keyed), self.showing(source, parent, keyed))
        own = replace(prim, identity=path, shown=prim.shown if self.is_rendered(source) else _never)
        if kind in ("mesh", "curves"):
            deforms = source in self.skins or bool(keyed & {"points", "faces"})
            own = replace(own, parts_at=functools.partial(self.shape, source, deforms), deforms=deforms)
        yield replace(own, emission_at=functools.partial(self.emission, source)) if kind == "light" else own
        if type_name == "PointInstancer":
            yield from self.point_instances(source, own, keyed)
        else:
            for child in children(source):
                yield from self.prims(child, prim)

    def other_kind(self, source: Any) -> PrimKind:
        if source.IsA(UsdGeom.Gprim) and self.is_rendered(source):
            self.model.notes.append(f"its {source.GetTypeName()} prims are left out. Convert them to meshes.")
        elif source.GetTypeName().endswith("Light"):
            self.model.notes.append(f"its {source.GetTypeName()} prims do not light the preview.")
        return "transform" if source.IsA(UsdGeom.Xformable) else "group"

    def keyed(self, source: Any) -> set[str]:
        """Return what is animated on a prim, and note its time codes."""
        shared = source.GetPrimInPrototype() if source.IsInstanceProxy() else source
        if shared not in self.keyed_in_prototypes:
            keys = list(own_keys(source))
            self.codes.update(*(codes for _, codes in keys))
            self.keyed_in_prototypes[shared] = {what for what, _ in keys}
        return self.keyed_in_prototypes[shared]

    def placing(self, source: Any, parent: Prim, keyed: set[str]) -> Sampler:
        if not (xformable := UsdGeom.Xformable(source)) or not xformable.GetXformOpOrderAttr().HasAuthoredValue():
            return parent.transforms

        def transforms(times: np.ndarray) -> np.ndarray:
            steps = xformable.GetOrderedXformOps()
            codes = map(self.code, times if "transforms" in keyed else times[:1])
            local = np.array([xformable.GetLocalTransformation(steps, code) for code in codes]).mT
            return local if xformable.GetResetXformStack() else parent.transforms(times) @ local

        return remembered(transforms)

    def showing(self, source: Any, parent: Prim, keyed: set[str]) -> Sampler:
        if not (attribute := source.GetAttribute("visibility")) or not attribute.HasAuthoredValue():
            return parent.shown

        def shown(times: np.ndarray) -> np.ndarray:
            codes = map(self.code, times if "visibility" in keyed else times[:1])
            return parent.shown(times) & np.array([attribute.Get(code) != "invisible" for code in codes])

        return remembered(shown)

    def shape(self, source: Any, deforms: bool, seconds: float) -> list[Part]:
        """Return a mesh or curves in its own space. Instances that look alike are read once."""
        if deforms or (key := _look_alike(source)) not in self.shapes:
            self.time = Usd.TimeCode(self.code(seconds))
            self.transforms.SetTime(self.time)
            with capturing_diagnostics(self.model.notes):
                part = curves_part(self, source) if source.IsA(UsdGeom.Curves) else self.part(source)
            if deforms:
                return [part] if part else []
            self.shapes[key] = [part] if part else []
        return self.shapes[key]

    def emission(self, source: Any, seconds: float) -> Emission:
        with capturing_diagnostics(self.model.notes):
            return read_emission(self.model, source, self.code(seconds))

    def point_instances(self, source: Any, prim: Prim, keyed: set[str]) -> Iterator[Prim]:
        prototypes, instancer = [], UsdGeom.PointInstancer(source)
        for target in instancer.GetPrototypesRel().GetTargets():
            if not (root := self.stage.GetPrimAtPath(target)) or source.GetPath().HasPrefix(target):
                raise Unreadable(f"has instances of {target}, which is missing or holds its own instancer")
            first, *rest = self.prims(root, _ROOT)
            tags = dict(first.tags)
            while (root := root.GetParent()) != source and root.GetPath().HasPrefix(source.GetPath()):
                tags = prim_tags(root, self.codes_a_second) | tags
            prototypes.append([replace(first, tags=tags), *rest])
        start = self.time.GetValue()
        instances = PointInstances(source, prim, start, self.code, keyed)
        if len(chosen := instances.chosen) and not 0 <= chosen.min() <= chosen.max() < len(prototypes):
            raise Unreadable(f"has instances of prototypes beyond the {len(prototypes)} in {prim.path}")
        if any(each.ValueMightBeTimeVarying() for each in (instancer.GetIdsAttr(), instancer.GetProtoIndicesAttr())):
            self.model.notes += [f"{prim.path} keeps the instances of its first frame."] * ("visibility" in keyed)
        count = int(np.bincount(chosen, minlength=len(prototypes)) @ [len(each) for each in prototypes])
        limits.PARTS.check(f"{self.model.path}, with its instances,", count, "Export fewer of them.", bytes_each=2000)
        yield from instances.prims(prototypes, self.codes_a_second)


def _never(times: np.ndarray) -> np.ndarray:
    return np.zeros(1, bool)


def _look_alike(source: Any) -> Any:
    """Return what a prim has in common with all that share its prototype, and inherit the same looks and primvars."""
    if not source.IsInstanceProxy():
        return source.GetPath()
    key, above = [source.GetPrimInPrototype().GetPath()], source
    while above := above.GetParent():
        for each in above.GetAuthoredPropertiesInNamespace("primvars"):
            key.append((each.GetName(), str(each.Get()) if isinstance(each, Usd.Attribute) else ""))
        for each in above.GetAuthoredPropertiesInNamespace("material"):
            if "collection" in each.GetName() or not isinstance(each, Usd.Relationship):
                return source.GetPath()
            targets = map(source.GetStage().GetPrimAtPath, each.GetForwardedTargets())
            shared = tuple(str(t.GetPrimInPrototype() if t and t.IsInstanceProxy() else t) for t in targets)
            key.append((each.GetName(), each.GetMetadata("bindMaterialAs"), shared if all(shared) else each.GetPath()))
    return tuple(key)
