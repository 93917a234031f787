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
from vitriol.formats.scene_file import Prim, PrimKind, Sampler, SceneFile, remembered
from vitriol.formats.spaces import TO_Y_UP, Space
from vitriol.formats.usd_in.cameras import stage_cameras
from vitriol.formats.usd_in.curves import curves_part
from vitriol.formats.usd_in.layers import capturing_diagnostics
from vitriol.formats.usd_in.motion import children, own_keys
from vitriol.formats.usd_in.primitives import PRIMITIVES
from vitriol.formats.usd_in.reader import StageReader
from vitriol.formats.usd_in.tags import layer_tags, prim_tags
from vitriol.formats.usd_modules import Usd, UsdGeom

_ROOT = Prim("/", "group")


def read_usd_scene(path: Path) -> SceneFile:
    """Return every prim, hidden ones too, but for those of materials and of point instancers' prototypes."""
    with _SceneReader.opened(path) as reader:
        return reader.read_scene()


class _SceneReader(StageReader):
    def read_scene(self) -> SceneFile:
        stage, model = self.stage, self.model
        if model.up not in TO_Y_UP:
            raise Unreadable(f"has '{model.up}' for its up axis", "Make it Y or Z.")
        self.codes_a_second = self.rate()
        self.codes = [codes for _, codes in self.skins.keys()]
        self.prototypes: set[Any] = set()
        root = replace(_ROOT, tags=layer_tags(stage.GetRootLayer()))
        found = [prim for child in children(stage.GetPseudoRoot()) for prim in self.prims(child, root)]
        prims = {prim.path: prim for prim in [root, *found]}
        cameras = stage_cameras(self)
        keys = np.unique(np.concatenate([[], *self.codes])) / self.codes_a_second
        assert cameras.fps is not None
        return SceneFile(
            model, Space(model.metres, model.up), prims, cameras.fps, self.frames(cameras.fps), lambda: keys, cameras
        )

    def frames(self, fps: float) -> tuple[int, int] | None:
        """Return the first and last frame. A range of one frame is how a still is exported, and is no shot's length."""
        ends = np.array([self.stage.GetStartTimeCode(), self.stage.GetEndTimeCode()]) * fps / self.codes_a_second
        if not (self.stage.HasAuthoredTimeCodeRange() and np.isfinite(ends).all()):
            return None
        first, last = math.ceil(ends[0] - 1e-6), math.floor(ends[1] + 1e-6)
        return (first, last) if first < last else None

    def code(self, seconds: float) -> float:
        return round(float(seconds) * self.codes_a_second, 8)  # A hair before a key is the key before.

    def prims(self, source: Any, parent: Prim) -> Iterator[Prim]:
        """Yield a prim and those under it."""
        if source.GetTypeName() in ("Material", "Shader", "NodeGraph"):
            return
        path, kind, moves = str(source.GetPath()), self.kind(source), dict[str, bool]()
        for what, codes in own_keys(source):
            moves[what] = True
            self.codes.append(codes)
        tags = prim_tags(source, self.codes_a_second)
        transforms, visible = self.placing(source, parent, "transforms" in moves), self.showing(source, parent, moves)
        prim = Prim(path, kind, tags, transforms, visible, identity=path)
        own = prim if self.is_rendered(source) else replace(prim, shown=lambda times: np.zeros(1, bool))
        if kind in ("mesh", "curves"):
            deforms = source in self.skins or "points" in moves or "faces" in moves
            own = replace(own, parts_at=functools.partial(self.shape, source), deforms=deforms)
        yield own
        if source.IsA(UsdGeom.PointInstancer):
            yield from self.point_instances(UsdGeom.PointInstancer(source), own, bool(moves))
            return
        for child in children(source):
            yield from self.prims(child, prim)

    def kind(self, source: Any) -> PrimKind:
        if source.IsA(UsdGeom.Mesh) or source.GetTypeName() in PRIMITIVES:
            return "mesh"
        if source.IsA(UsdGeom.BasisCurves) or source.IsA(UsdGeom.NurbsCurves):
            return "curves"
        if source.IsA(UsdGeom.Gprim) and self.is_rendered(source):
            self.model.notes.append(f"its {source.GetTypeName()} prims are left out. Convert them to meshes.")
        return "camera" if source.IsA(UsdGeom.Camera) else "transform" if source.IsA(UsdGeom.Xformable) else "group"

    def placing(self, source: Any, parent: Prim, moves: bool) -> Sampler:
        if not (xformable := UsdGeom.Xformable(source)) or not xformable.GetXformOpOrderAttr().HasAuthoredValue():
            return parent.transforms

        def transforms(times: np.ndarray) -> np.ndarray:
            steps = xformable.GetOrderedXformOps()
            codes = map(self.code, times if moves else times[:1])
            local = np.array([xformable.GetLocalTransformation(steps, code) for code in codes]).mT
            return local if xformable.GetResetXformStack() else parent.transforms(times) @ local

        return remembered(transforms)

    def showing(self, source: Any, parent: Prim, moves: dict[str, bool]) -> Sampler:
        if not (attribute := source.GetAttribute("visibility")) or not attribute.HasAuthoredValue():
            return parent.shown

        def shown(times: np.ndarray) -> np.ndarray:
            codes = map(self.code, times if "visibility" in moves else times[:1])
            return parent.shown(times) & np.array([attribute.Get(code) != "invisible" for code in codes])

        return remembered(shown)

    def shape(self, source: Any, seconds: float) -> list[Part]:
        self.time = Usd.TimeCode(self.code(seconds))
        self.transforms.SetTime(self.time)
        with capturing_diagnostics(self.model.notes):
            part = curves_part(self, source) if source.IsA(UsdGeom.Curves) else self.part(source)
        return [part] if part else []

    def point_instances(self, instancer: Any, parent: Prim, moves: bool) -> Iterator[Prim]:
        """Yield the prims of each instance of the first frame."""
        path, prototypes = parent.path, []
        for target in instancer.GetPrototypesRel().GetTargets():
            if not (root := self.stage.GetPrimAtPath(target)):
                raise Unreadable(f"has instances of {target}, which is missing")
            prototypes.append(list(self.prims(root, _ROOT)))
        chosen, ids = self.array(instancer.GetProtoIndicesAttr()), self.array(instancer.GetIdsAttr())
        if len(chosen) and not 0 <= chosen.min() <= chosen.max() < len(prototypes):
            raise Unreadable(f"has instances of prototypes beyond the {len(prototypes)} in {path}")
        count = sum(len(prototypes[n]) for n in chosen)
        limits.PARTS.check(f"{self.model.path}, with its instances,", count, "Export fewer of them.", bytes_each=2000)
        ids = ids if len(ids) == len(chosen) else np.arange(len(chosen))

        def matrices(times: np.ndarray) -> np.ndarray:
            codes = map(self.code, times if moves else times[:1])
            flags = instancer.ExcludeProtoXform, instancer.IgnoreMask
            return np.array([instancer.ComputeInstanceTransformsAtTime(code, code, *flags) for code in codes]).mT

        placed = remembered(matrices)
        for n, (number, prototype) in enumerate(zip(ids, chosen, strict=True)):
            for prim in prototypes[prototype]:
                yield replace(
                    prim,
                    path=f"{path}[{number}]{prim.path.removeprefix(prototypes[prototype][0].path)}",
                    identity=f"{path}[{number}]{prim.identity}",
                    transforms=lambda t, n=n, prim=prim: parent.transforms(t) @ placed(t)[:, n] @ prim.transforms(t),
                    shown=lambda t, prim=prim: parent.shown(t) & prim.shown(t),
                )
