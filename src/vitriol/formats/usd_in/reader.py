"""The geometry that a USD stage shows."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from vitriol.core import limits
from vitriol.formats.model import AnimationClip, Model, Part, Unreadable
from vitriol.formats.subdivision import without_holes
from vitriol.formats.usd_in.cages import subdivided_if_cage
from vitriol.formats.usd_in.layers import capturing_diagnostics, open_stage
from vitriol.formats.usd_in.materials import BoundMaterial, read_bound_material
from vitriol.formats.usd_in.motion import Skins, children, keys_under
from vitriol.formats.usd_in.primitives import PRIMITIVES, primitive_part
from vitriol.formats.usd_in.primvars import add_attributes, primvar_colour, read_vertex_colours
from vitriol.formats.usd_modules import Usd, UsdGeom, UsdShade
from vitriol.shading.materials import Material


def read_usd(path: Path) -> Model:
    """Return each visible mesh, shape and instance as a part, at the first frame."""
    with StageReader.opened(path) as reader:
        return reader.read()


class StageReader:
    def __init__(self, path: Path, stage: Any) -> None:
        self.stage = stage
        self.model = Model(path, metres=UsdGeom.GetStageMetersPerUnit(stage), up=UsdGeom.GetStageUpAxis(stage).lower())
        if not 0 < self.model.metres < np.inf:
            raise Unreadable(f"has a metersPerUnit of {self.model.metres:g}", "Make it a number above 0.")
        stated = {"unit": "metersPerUnit", "up": "upAxis"}
        self.model.assumed = tuple(what for what, key in stated.items() if not stage.HasAuthoredMetadata(key))
        timed = stage.HasAuthoredTimeCodeRange()
        self.time = Usd.TimeCode(stage.GetStartTimeCode()) if timed else Usd.TimeCode.EarliestTime()
        self.transforms = UsdGeom.XformCache(self.time)
        self.materials: dict[Any, BoundMaterial] = {}
        self.skins = Skins(stage)
        self.static_parts: dict[Any, Part | None] = {}

    @classmethod
    @contextlib.contextmanager
    def opened(cls, path: Path) -> Iterator[Self]:
        """Give a reader of a file. What USD reports meanwhile is added to its model's notes."""
        notes: list[str] = []
        stage = open_stage(path, notes)
        with capturing_diagnostics(notes):
            yield (reader := cls(path, stage))
        reader.model.notes += notes

    def read(self) -> Model:
        self.model.parts = list(self.parts(self.stage.GetPseudoRoot(), np.eye(4)))
        # A copy, since a model that its own animation referred to would keep the file open, and stale, after its use.
        return dataclasses.replace(self.model, animations=self.animations())

    def rate(self) -> float:
        """Return the time codes in a second."""
        if not 0 < (rate := self.stage.GetTimeCodesPerSecond()) < np.inf:
            raise Unreadable(f"has a timeCodesPerSecond of {rate:g}", "Make it a number above 0.")
        return rate

    def animations(self) -> list[AnimationClip]:
        keys = [*(keys_under(self.stage.GetPseudoRoot()) or ()), *self.skins.keys()]
        if not keys:
            return []
        rate = self.rate()
        codes, moves = np.unique(np.concatenate([codes for _, codes in keys])), tuple(dict(keys))
        first, last = self.stage.GetStartTimeCode(), self.stage.GetEndTimeCode()
        if self.stage.HasAuthoredTimeCodeRange() and first < last:
            codes = np.unique([first, last, *codes.clip(first, last)])
        curved = moves != ("points",) and "faces" not in moves
        return [AnimationClip("", codes / rate, self.parts_at, moves, curved, rate)]

    def parts_at(self, seconds: float) -> list[Part]:
        # A time a hair before a key would get the faces of the key before.
        self.time = Usd.TimeCode(round(seconds * self.stage.GetTimeCodesPerSecond(), 8))
        self.transforms.SetTime(self.time)
        with capturing_diagnostics(self.model.notes):
            return list(self.parts(self.stage.GetPseudoRoot(), np.eye(4)))

    def world_transform(self, prim: Any, parent: np.ndarray) -> np.ndarray | None:
        """Return a prim's transform to the world, given its parent's, or None if it hides all that is under it."""
        if (imageable := UsdGeom.Imageable(prim)) and imageable.GetVisibilityAttr().Get(self.time) == "invisible":
            return None
        local, resets = self.transforms.GetLocalTransformation(prim)
        return np.array(local).T if resets else parent @ np.array(local).T

    def is_rendered(self, prim: Any) -> bool:
        """Return whether a prim's purpose is one that a render shows. A child may state another."""
        return not prim.IsA(UsdGeom.Imageable) or UsdGeom.Imageable(prim).ComputePurpose() not in ("guide", "proxy")

    def parts(self, prim: Any, parent: np.ndarray) -> Iterator[Part]:
        """Yield what a prim and its descendants show, given its parent's transform."""
        if (transform := self.world_transform(prim, parent)) is None:
            return
        if prim.IsA(UsdGeom.PointInstancer):
            if self.is_rendered(prim):
                yield from self.instances(UsdGeom.PointInstancer(prim), transform)
            return
        if prim.GetPath() in self.static_parts:
            part = self.static_parts[prim.GetPath()]
        else:
            part = self.part(prim) if self.is_rendered(prim) else None
            own = (each for each in prim.GetAttributes() if not each.GetName().startswith("xformOp"))
            if prim not in self.skins and not any(each.ValueMightBeTimeVarying() for each in own):
                self.static_parts[prim.GetPath()] = part
        if part:
            path = str(prim.GetPath())
            yield dataclasses.replace(part, transform=transform @ part.transform, identity=path, path=path)
        for child in children(prim):
            yield from self.parts(child, transform)

    def part(self, prim: Any) -> Part | None:
        """Return what one prim shows, in its own space."""
        if prim.IsA(UsdGeom.Mesh):
            return self.mesh(UsdGeom.Mesh(prim))
        if prim.GetTypeName() in PRIMITIVES:
            return self.primitive(prim)
        if prim.IsA(UsdGeom.Curves):
            self.model.notes.append(f"its {prim.GetTypeName()} prims are left out of its meshes. See load_curves.")
        elif prim.IsA(UsdGeom.Gprim):
            self.model.notes.append(f"its {prim.GetTypeName()} prims are left out. Convert them to meshes.")
        return None

    def instances(self, instancer: Any, world: np.ndarray) -> Iterator[Part]:
        prototypes = []
        for target in instancer.GetPrototypesRel().GetTargets():
            if not (root := self.stage.GetPrimAtPath(target)):
                raise Unreadable(f"has instances of {target}, which is missing")
            parts = self.parts(root, np.eye(4))
            prototypes.append([dataclasses.replace(part, path=part.path.removeprefix(str(target))) for part in parts])
        chosen = np.array(instancer.GetProtoIndicesAttr().Get(self.time) or [], np.int64)
        if len(chosen) and not 0 <= chosen.min() <= chosen.max() < len(prototypes):
            raise Unreadable(f"has instances of prototypes beyond the {len(prototypes)} in {instancer.GetPath()}")
        copies = np.bincount(chosen, minlength=len(prototypes))
        what, remedy = f"{self.model.path}, with its instances,", "Export fewer of them."
        limits.PARTS.check(what, int(copies @ [len(parts) for parts in prototypes]), remedy, bytes_each=2000)
        corners = [sum(max(len(part.points), len(part.indices)) for part in parts) for parts in prototypes]
        limits.CORNERS.check(what, int(copies @ corners), remedy, bytes_each=50)
        ids = self.array(instancer.GetIdsAttr())
        ids = ids if len(ids) == len(chosen) else np.arange(len(chosen))
        if shown := instancer.ComputeMaskAtTime(self.time):
            chosen, ids = chosen[np.array(shown)], ids[np.array(shown)]
        time = self.time
        if time.IsEarliestTime():  # Velocities would carry the instances back to that time, which is -1e308.
            keys = [each.GetTimeSamples() for each in instancer.GetPrim().GetAttributes()]
            time = min((codes[0] for codes in keys if codes), default=0.0)
        # The parts carry their prototype's own transform already.
        matrices = instancer.ComputeInstanceTransformsAtTime(time, time, instancer.ExcludeProtoXform)
        if len(matrices) != len(chosen):
            raise Unreadable(f"has instances that do not match their positions in {instancer.GetPath()}")
        for number, prototype, matrix in zip(ids, chosen, matrices, strict=True):
            for part in prototypes[prototype]:
                identity, path = (f"{instancer.GetPath()}[{number}]{each}" for each in (part.identity, part.path))
                transform = world @ np.array(matrix).T @ part.transform
                yield dataclasses.replace(part, transform=transform, identity=identity, path=path)

    def primitive(self, prim: Any) -> Part:
        part, shading = primitive_part(prim, self.time), self.bound_material(prim, prim)
        part.materials, part.material_paths = [(shading.name, shading.material)], [shading.path]
        if prim in self.skins:
            part.points, part.transform = self.skins.deformed(prim, part.points, self.transforms)
        return part

    def mesh(self, mesh: Any) -> Part:
        prim = mesh.GetPrim()
        points = self.array(mesh.GetPointsAttr(), np.float64).reshape(-1, 3)
        counts, indices = self.array(mesh.GetFaceVertexCountsAttr()), self.array(mesh.GetFaceVertexIndicesAttr())
        part = Part(prim.GetName(), points, counts, indices, clockwise=mesh.GetOrientationAttr().Get() == "leftHanded")
        if prim in self.skins:
            part.points, part.transform = self.skins.deformed(prim, points, self.transforms)
        if (velocities := self.array(mesh.GetVelocitiesAttr(), np.float64)).shape == points.shape:
            part.velocities = velocities
        part.check()

        bound = [self.bound_material(prim, prim)]
        material_of = np.zeros(len(counts), np.int64)
        for subset in UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets():
            bound.append(self.bound_material(subset.GetPrim(), prim))
            material_of[self.faces(subset.GetIndicesAttr(), part)] = [s.path for s in bound].index(bound[-1].path)
        part.materials = [(shading.name, shading.material) for shading in bound]
        part.material_paths = [shading.path for shading in bound]
        read_vertex_colours(self.model, part, prim, bound[0].colour_set or "displayColor", self.time)
        uv_sets = {n: self.uv_set(prim, bound[n].uv_mapping.uv_set) for n in np.unique(material_of)}
        for n, primvar in uv_sets.items():
            if primvar and (uv := self.uv(primvar, part)) is not None:
                part.uv = np.zeros_like(uv) if part.uv is None else part.uv
                own = np.repeat(material_of == n, counts)
                part.uv[own] = bound[n].uv_mapping.of(uv[own])
        add_attributes(self.model, part, prim, {each.GetPrimvarName() for each in uv_sets.values() if each}, self.time)

        material_of[self.faces(mesh.GetHoleIndicesAttr(), part)] = -1
        part.material_of = material_of
        return without_holes(subdivided_if_cage(self.model, mesh, part, self.array))

    def array(self, attribute: Any, dtype: type = np.int64) -> np.ndarray:
        values = attribute.Get(self.time)
        return np.array([] if values is None else values, dtype)

    def faces(self, attribute: Any, part: Part) -> np.ndarray:
        faces = self.array(attribute)
        if len(faces) and not 0 <= faces.min() <= faces.max() < len(part.counts):
            raise Unreadable(f"names faces beyond the mesh's {len(part.counts)} in {attribute.GetPath()}")
        return faces

    def bound_material(self, bound: Any, gprim: Any) -> BoundMaterial:
        """Return the material bound to a prim or subset, or else one of the display colour."""
        shading = BoundMaterial()
        for purpose in (UsdShade.Tokens.preview, UsdShade.Tokens.full):
            # The binding is followed by hand, since a material from an .mtlx file is not on the stage.
            binding = UsdShade.MaterialBindingAPI(bound).ComputeBoundMaterial(purpose)[1]
            if shading.material is None and binding and (targets := binding.GetForwardedTargets()):
                if targets[-1] not in self.materials:
                    self.materials[targets[-1]] = read_bound_material(self.model, self.stage, targets[-1])
                shading = self.materials[targets[-1]]
        if shading.material is None or shading.colour_set:
            if colour := primvar_colour(self.model, gprim, shading.colour_set or "displayColor", self.time):
                coloured = dataclasses.replace(shading.material or Material(), color=colour)
                return dataclasses.replace(shading, material=coloured)
        return shading

    def uv_set(self, prim: Any, wanted: str) -> Any:
        """Return the primvar of UVs that the material reads, or else the likeliest, if there is any."""
        sets = [
            primvar
            for primvar in UsdGeom.PrimvarsAPI(prim).FindPrimvarsWithInheritance()
            if re.fullmatch(r"(texCoord2.|float2|double2|half2)\[\]|texCoord3.\[\]", str(primvar.GetTypeName()))
        ]
        return min(
            sets,
            default=None,
            key=lambda p: (p.GetPrimvarName() != wanted, p.GetPrimvarName() != "st", "tex" not in str(p.GetTypeName())),
        )

    def uv(self, primvar: Any, part: Part) -> np.ndarray | None:
        """Return a UV for each corner."""
        place = {
            "constant": np.zeros_like(part.indices),
            "uniform": np.repeat(np.arange(len(part.counts)), part.counts),
            "faceVarying": np.arange(len(part.indices)),
        }.get(primvar.GetInterpolation(), part.indices)
        values = primvar.ComputeFlattened(self.time)
        if not values or len(values) <= place.max(initial=-1):
            self.model.notes.append(f"the UVs of '{part.name}' do not fit its faces, and are left out.")
            return None
        return np.array(values, np.float64)[place, :2]
