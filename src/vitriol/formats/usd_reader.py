"""The geometry that a USD stage shows."""

import codecs
import dataclasses
import re
import uuid
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core.look import Material
from vitriol.formats.model import Model, Part, Unreadable, cut_short, decode_text
from vitriol.formats.subdivision import MOST_QUADS, edge_sharpness, subdivided
from vitriol.formats.usd_materials import Shading, paint_part, primvar_colour, read_shading
from vitriol.formats.usd_primitives import PRIMITIVES, primitive_part


def read_usd(path: Path, stage: "type[Stage] | None" = None) -> Model:
    """Return each visible mesh, shape and instance as a part, at the first frame, or what another `stage` reads."""
    from pxr import Tf, UsdUtils

    # While this lives, it takes the messages that USD would print.
    diagnostics = UsdUtils.CoalescingDiagnosticDelegate()
    try:
        model = (stage or Stage)(path).read()
        messages = [item.commentary for item in diagnostics.TakeUncoalescedDiagnostics()]
    except Tf.ErrorException as error:
        line = re.search(r"line (\d+)|:(\d+):\d+", str(error))
        raise cut_short("or is not valid USD" + (f" (line {line[1] or line[2]})" if line else "")) from None
    finally:
        del diagnostics
    for message in messages:
        if lost := re.search(r"Could not (?:open asset|load sublayer) @(.*?)@", message):
            model.notes.append(f"the file '{lost[1]}' that it refers to is missing or damaged, and is left out.")
        else:
            model.notes.append(f"USD reports: {' '.join(message.split())[:200]}")
    return model


def _open(path: Path) -> Any:
    from pxr import Sdf, Usd

    with path.open("rb") as file:
        start = file.read(4096)
    if path.suffix.lower() == ".usdz" and not zipfile.is_zipfile(path):
        raise cut_short("or is not a USDZ package")
    marked = start.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not marked and not re.match(rb"#usda[^\n]*\r[^\n]", start):
        return Usd.Stage.Open(str(path.absolute()))
    # USD refuses a byte-order mark, and lines that end in a bare carriage return.
    # This layer is never saved; its name anchors relative paths in the same folder.
    name = path.absolute().with_name(f"{uuid.uuid4().hex}.usda")
    layer = Sdf.Layer.New(Sdf.FileFormat.FindById("usda"), str(name))
    layer.ImportFromString(decode_text(path.read_bytes()))
    return Usd.Stage.Open(layer)


class Stage:
    def __init__(self, path: Path) -> None:
        from pxr import Usd, UsdGeom

        self.stage = stage = _open(path)
        self.model = Model(path, metres=UsdGeom.GetStageMetersPerUnit(stage), up=UsdGeom.GetStageUpAxis(stage).lower())
        timed = stage.HasAuthoredTimeCodeRange()
        self.time = Usd.TimeCode(stage.GetStartTimeCode()) if timed else Usd.TimeCode.EarliestTime()
        self.transforms = UsdGeom.XformCache(self.time)
        self.shadings: dict[Any, Shading] = {}

    def read(self) -> Model:
        if not 0 < self.model.metres < np.inf:
            raise Unreadable(f"has a metersPerUnit of {self.model.metres:g}", "Make it a number above 0.")
        self.model.parts = list(self.parts(self.stage.GetPseudoRoot(), np.eye(4)))
        return self.model

    def parts(self, prim: Any, parent: np.ndarray) -> Iterator[Part]:
        """Yield what a prim and its descendants show, given its parent's transform."""
        from pxr import Usd, UsdGeom

        kind, notes = prim.GetTypeName(), self.model.notes
        if imageable := UsdGeom.Imageable(prim):
            if imageable.GetVisibilityAttr().Get(self.time) == "invisible":
                return
            if imageable.ComputePurpose() in ("guide", "proxy"):
                return
            moves = prim.IsA(UsdGeom.Xformable) and UsdGeom.Xformable(prim).TransformMightBeTimeVarying()
            shifts = (prim.GetAttribute(name) for name in ("points", "positions"))
            if moves or kind == "SkelRoot" or any(a and a.ValueMightBeTimeVarying() for a in shifts):
                notes.append("its animation and skinning are left out, and it stands as in its first frame.")
        local, resets = self.transforms.GetLocalTransformation(prim)
        transform = np.array(local).T if resets else parent @ np.array(local).T
        if prim.IsA(UsdGeom.PointInstancer):
            yield from self.instances(UsdGeom.PointInstancer(prim), transform)
            return
        if part := self.part(prim):
            part.transform = transform
            yield part
        for child in prim.GetFilteredChildren(Usd.TraverseInstanceProxies()):
            yield from self.parts(child, transform)

    def part(self, prim: Any) -> Part | None:
        """Return what one prim shows, in its own space."""
        from pxr import UsdGeom

        if prim.IsA(UsdGeom.Mesh):
            return self.mesh(UsdGeom.Mesh(prim))
        if prim.GetTypeName() in PRIMITIVES:
            return self.primitive(prim)
        if prim.IsA(UsdGeom.Gprim):
            self.model.notes.append(f"its {prim.GetTypeName()} prims are left out. Convert them to meshes.")
        return None

    def instances(self, instancer: Any, world: np.ndarray) -> Iterator[Part]:
        prototypes = []
        for target in instancer.GetPrototypesRel().GetTargets():
            if not (root := self.stage.GetPrimAtPath(target)):
                raise Unreadable(f"has instances of {target}, which is missing")
            prototypes.append(list(self.parts(root, np.eye(4))))
        chosen = np.array(instancer.GetProtoIndicesAttr().Get(self.time) or [], np.int64)
        if shown := instancer.ComputeMaskAtTime(self.time):
            chosen = chosen[np.array(shown)]
        # The parts carry their prototype's own transform already.
        placings = instancer.ComputeInstanceTransformsAtTime(self.time, self.time, instancer.ExcludeProtoXform)
        if len(placings) != len(chosen):
            raise Unreadable(f"has instances that do not match their positions in {instancer.GetPath()}")
        for prototype, placing in zip(chosen, placings, strict=True):
            for part in prototypes[prototype]:
                yield dataclasses.replace(part, transform=world @ np.array(placing).T @ part.transform)

    def primitive(self, prim: Any) -> Part:
        part, shading = primitive_part(prim, self.time), self.shading(prim, prim)
        part.materials = [(shading.name, shading.material)]
        return part

    def mesh(self, mesh: Any) -> Part:
        from pxr import UsdShade

        prim = mesh.GetPrim()
        points = self.array(mesh.GetPointsAttr(), np.float64).reshape(-1, 3)
        counts, indices = self.array(mesh.GetFaceVertexCountsAttr()), self.array(mesh.GetFaceVertexIndicesAttr())
        part = Part(prim.GetName(), points, counts, indices, clockwise=mesh.GetOrientationAttr().Get() == "leftHanded")
        part.check()

        bound = [self.shading(prim, prim)]
        material_of = np.zeros(len(counts), np.int64)
        for subset in UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets():
            bound.append(self.shading(subset.GetPrim(), prim))
            material_of[self.faces(subset.GetIndicesAttr(), part)] = [s.path for s in bound].index(bound[-1].path)
        part.materials = [(shading.name, shading.material) for shading in bound]
        paint_part(self.model, part, prim, bound[0].colour_set or "displayColor", self.time)
        for n in np.unique(material_of):
            if (uv := self.uv(prim, part, bound[n].uv_set)) is not None:
                part.uv = np.zeros_like(uv) if part.uv is None else part.uv
                own = np.repeat(material_of == n, counts)
                part.uv[own] = uv[own] @ bound[n].uv_transform[:, :2].T + bound[n].uv_transform[:, 2]

        # Holes shape the surface around them, so they go only after subdivision.
        material_of[self.faces(mesh.GetHoleIndicesAttr(), part)] = -1
        part.material_of = material_of
        part = self.smoothed(mesh, part)
        assert part.material_of is not None
        kept = part.material_of >= 0
        corners = np.repeat(kept, part.counts)
        part.counts, part.material_of, part.indices = part.counts[kept], part.material_of[kept], part.indices[corners]
        part.uv = None if part.uv is None else part.uv[corners]
        return part

    def array(self, attribute: Any, dtype: type = np.int64) -> np.ndarray:
        values = attribute.Get(self.time)
        return np.array([] if values is None else values, dtype)

    def faces(self, attribute: Any, part: Part) -> np.ndarray:
        faces = self.array(attribute)
        if len(faces) and not 0 <= faces.min() <= faces.max() < len(part.counts):
            raise Unreadable(f"names faces beyond the mesh's {len(part.counts)} in {attribute.GetPath()}")
        return faces

    def shading(self, bound: Any, gprim: Any) -> Shading:
        """Return the material bound to a prim or subset, or else one of the display colour."""
        from pxr import UsdShade

        shading = Shading()
        if material := UsdShade.MaterialBindingAPI(bound).ComputeBoundMaterial(UsdShade.Tokens.preview)[0]:
            if material.GetPath() not in self.shadings:
                self.shadings[material.GetPath()] = read_shading(self.model, material)
            shading = self.shadings[material.GetPath()]
        if shading.material is None or shading.colour_set:
            if colour := primvar_colour(self.model, gprim, shading.colour_set or "displayColor", self.time):
                coloured = dataclasses.replace(shading.material or Material(), color=colour)
                return dataclasses.replace(shading, material=coloured)
        return shading

    def uv(self, prim: Any, part: Part, wanted: str) -> np.ndarray | None:
        """Return a UV for each corner, from the set that the material reads, or else the likeliest."""
        from pxr import UsdGeom

        sets = [
            primvar
            for primvar in UsdGeom.PrimvarsAPI(prim).FindPrimvarsWithInheritance()
            if re.fullmatch(r"(texCoord2.|float2|double2|half2)\[\]|texCoord3.\[\]", str(primvar.GetTypeName()))
        ]
        if not sets:
            return None
        primvar = min(
            sets,
            key=lambda p: (p.GetPrimvarName() != wanted, p.GetPrimvarName() != "st", "tex" not in str(p.GetTypeName())),
        )
        place = {
            "constant": np.zeros_like(part.indices),
            "uniform": np.repeat(np.arange(len(part.counts)), part.counts),
            "faceVarying": np.arange(len(part.indices)),
        }.get(primvar.GetInterpolation(), part.indices)
        values = primvar.ComputeFlattened(self.time)
        if not values or len(values) <= place.max():
            self.model.notes.append(f"the UVs of '{part.name}' do not fit its faces, and are left out.")
            return None
        return np.array(values, np.float64)[place, :2]

    def smoothed(self, mesh: Any, part: Part) -> Part:
        scheme = mesh.GetSubdivisionSchemeAttr()
        if scheme.Get() in ("none", "bilinear") or not len(part.indices):
            return part
        # The schema's default is Catmull-Clark, but a file that never mentions it seldom means its boxes to be round.
        if not scheme.HasAuthoredValue():
            if not mesh.GetNormalsAttr().HasAuthoredValue() and not mesh.GetPrim().HasAttribute("primvars:normals"):
                self.model.notes.append("meshes that state no subdivisionScheme are read as plain polygons.")
            return part
        levels = 2 if 4 * len(part.indices) <= MOST_QUADS else 1
        if scheme.Get() != "catmullClark" or part.counts.min() < 3 or len(part.indices) > MOST_QUADS:
            self.model.notes.append(f"'{part.name}' is read as its cage. Subdivide it before export to have it smooth.")
            return part
        part.check()
        corners = np.zeros(len(part.points))
        pointed, sharpness = self.array(mesh.GetCornerIndicesAttr()), self.array(mesh.GetCornerSharpnessesAttr(), float)
        if len(pointed) != len(sharpness) or ((pointed < 0) | (pointed >= len(corners))).any():
            raise Unreadable(f"has sharp corners that do not fit the points of '{part.name}'")
        corners[pointed] = sharpness
        pin_corners = mesh.GetInterpolateBoundaryAttr().Get() != "edgeOnly"
        return subdivided(part, levels, self.creases(mesh, part), corners, pin_corners)

    def creases(self, mesh: Any, part: Part) -> np.ndarray:
        """Return the sharpness of the edge that leaves each polygon corner."""
        chains, lengths = self.array(mesh.GetCreaseIndicesAttr()), self.array(mesh.GetCreaseLengthsAttr())
        sharpness = self.array(mesh.GetCreaseSharpnessesAttr(), np.float64)
        return edge_sharpness(part, chains, lengths, sharpness)
