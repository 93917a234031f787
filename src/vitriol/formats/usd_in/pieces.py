"""Rigid pieces that were animated in another tool, from USD."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from vitriol.core.compute.memory import check_memory
from vitriol.core.mesh import Mesh
from vitriol.core.paths import user_path
from vitriol.core.poses import Poses
from vitriol.formats.meshes import place_part, with_faces
from vitriol.formats.model import Model, Part, Unreadable
from vitriol.formats.opening import (
    USD_SUFFIXES,
    Unit,
    Up,
    check_file,
    check_space,
    reading,
    to_world,
    warn_assumed,
    warn_of,
)
from vitriol.formats.part_names import PartNames
from vitriol.formats.rigid_motion import rigid_moves
from vitriol.formats.usd_in.motion import children
from vitriol.formats.usd_in.reader import StageReader
from vitriol.formats.usd_modules import Usd, UsdGeom, UsdSkel

_REMEDY = "Export rigid pieces with animated transforms"


def load_pieces(
    path: str | os.PathLike[str], unit: Unit | None = None, up: Up | None = None
) -> tuple[dict[str, Mesh], Poses]:
    """Return a USD file's pieces where they lie at its first time code, which is time zero, and their motion.

    Each mesh, shape and instance is a piece, in metres with Y up and with its scale applied. It is named for its prim
    and that prim's parent, as "beam/chunk3", or "debris/7" for an instance. `unit` and `up` override the file's own.
    """
    path = user_path(path)
    check_space(unit, up)
    with reading(path):
        check_file(path, "animation")
        if path.suffix.lower() not in USD_SUFFIXES:
            raise Unreadable("is not a USD file", "Export the pieces as .usd, .usda, .usdc or .usdz.")
        with _PieceReader.opened(path) as reader:
            model, times, transforms = reader.read_pieces()
        space = np.eye(4)
        space[:3, :3] = to_world(unit or model.metres, up or model.up)
        meshes = {part.name: with_faces(place_part(part, space[:3, :3])[0], slice(None)) for part in model.parts}
        centres = np.array([mesh.bounds.mean(0) for mesh in meshes.values()])
        moves, bent = rigid_moves(space @ transforms, centres)
        if bent.any():
            sample, piece = np.argwhere(bent)[0]
            fault = f"changes the scale of '{model.parts[piece].name}' at {times[sample]:.3g} s"
            raise Unreadable(fault, "Keep scales constant.")
    warn_assumed(path, model.assumed, unit, up, model.metres)
    warn_of(model.path, model.notes)
    return meshes, Poses(list(meshes), times, moves, centres)


class _PieceReader(StageReader):
    def read_pieces(self) -> tuple[Model, np.ndarray, np.ndarray]:
        """Return the pieces, the times in seconds, and the (times, pieces, 4, 4) transforms to the file's world."""
        rate, codes, names = self.rate(), self._codes(), PartNames()
        transforms: list[list[np.ndarray]] = []
        parts: dict[str, Part] = {}
        for code in codes:
            self.time = Usd.TimeCode(code)
            self.transforms = UsdGeom.XformCache(self.time)
            shown = {each[0]: each[1:] for each in self._shown(self.stage.GetPseudoRoot(), np.eye(4))}
            if not transforms:
                for key, (name, prim, transform) in shown.items():
                    if (part := self.part(prim)) and (part.counts >= 3).any():
                        if np.linalg.det(transform) == 0:
                            raise Unreadable(f"gives '{name}' a scale of 0", "Keep scales constant and above 0.")
                        parts[key] = replace(part, name=names.claim(name), transform=transform)
                        self._check_rigid(prim, name, codes)
                first = set(shown)
                check_memory(f"The animation in {self.model.path.name}", 1024.0 * len(codes) * len(parts))
            if changed := sorted(map(str, first ^ set(shown))):
                raise Unreadable(f"shows or hides {changed[0]} at time code {code:g}", "Keep every piece throughout.")
            transforms.append([shown[key][2] for key in parts])
        if not parts:
            raise Unreadable("has no faces to show", f"{_REMEDY}.")
        matrices = np.array(transforms)
        if not np.isfinite(matrices).all():
            raise Unreadable("has transform values that are NaN or infinite", "Remove them and export it again.")
        if (matrices == matrices[0]).all():
            self.model.notes.append("nothing in it moves.")
        return replace(self.model, parts=list(parts.values())), (codes - codes[0]) / rate, matrices

    def _codes(self) -> np.ndarray:
        """Return the authored time codes, and the whole ones between, since two keys may be many turns apart."""
        keys = set()
        for prim in self.stage.Traverse(Usd.TraverseInstanceProxies()):
            for attribute in prim.GetAttributes():
                keys.update(attribute.GetTimeSamples())
        if self.stage.HasAuthoredTimeCodeRange():
            start, end = self.stage.GetStartTimeCode(), self.stage.GetEndTimeCode()
        else:
            start, end = min(keys, default=0.0), max(keys, default=0.0)
        step = max(self.stage.GetTimeCodesPerSecond() // 96, 1)
        check_memory(f"The animation in {self.model.path.name}", 1024.0 * (end - start) / step)
        codes = np.unique([start, end, *keys, *np.arange(math.ceil(start), end, step)])
        return codes[(codes >= start) & (codes <= max(start, end))]

    def _shown(self, prim: Any, parent: np.ndarray) -> Iterator[tuple[str, str, Any, np.ndarray]]:
        """Yield a lasting key, a name, the prim and the transform of each piece at or under a prim."""
        if (transform := self.world_transform(prim, parent)) is None:
            return
        if prim.IsA(UsdGeom.PointInstancer):
            if self.is_rendered(prim):
                yield from self._instanced(UsdGeom.PointInstancer(prim), transform)
            return
        if prim.IsA(UsdGeom.Gprim) and self.is_rendered(prim):
            yield str(prim.GetPath()), "/".join(str(prim.GetPath()).split("/")[1:][-2:]), prim, transform
        for child in children(prim):
            yield from self._shown(child, transform)

    def _instanced(self, instancer: Any, world: np.ndarray) -> Iterator[tuple[str, str, Any, np.ndarray]]:
        roots = [self.stage.GetPrimAtPath(target) for target in instancer.GetPrototypesRel().GetTargets()]
        chosen, ids = self.array(instancer.GetProtoIndicesAttr()), self.array(instancer.GetIdsAttr())
        ids = ids if len(ids) else np.arange(len(chosen))
        matrices = instancer.ComputeInstanceTransformsAtTime(
            self.time, self.time, instancer.ExcludeProtoXform, instancer.IgnoreMask
        )
        if not (all(roots) and len(matrices) == len(ids) == len(chosen) and set(chosen) <= set(range(len(roots)))):
            raise Unreadable(f"has instances that do not match their prototypes or positions in {instancer.GetPath()}")
        prototypes = [list(self._shown(root, np.eye(4))) for root in roots]
        mask = instancer.ComputeMaskAtTime(self.time) or [True] * len(chosen)
        for number, prototype, matrix, visible in zip(ids, chosen, matrices, mask, strict=True):
            for key, _, prim, local in prototypes[prototype] if visible else ():
                name = f"{instancer.GetPrim().GetName()}/{number}"
                yield f"{instancer.GetPath()}[{number}]{key}", name, prim, world @ np.array(matrix).T @ local

    def _check_rigid(self, prim: Any, name: str, codes: np.ndarray) -> None:
        if UsdSkel.Root.Find(prim) and UsdSkel.BindingAPI(prim).GetJointWeightsAttr().HasAuthoredValue():
            raise Unreadable(f"skins '{name}' to a skeleton", f"{_REMEDY}.")
        for label in ("points", "faceVertexIndices", "size", "radius", "height"):
            if (attribute := prim.GetAttribute(label)) and attribute.ValueMightBeTimeVarying():
                first = np.array(attribute.Get(codes[0]))
                if any(not np.array_equal(first, attribute.Get(code)) for code in codes[1:]):
                    raise Unreadable(f"deforms '{name}', whose {label} attribute is animated", f"{_REMEDY}.")
