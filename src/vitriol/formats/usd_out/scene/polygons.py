"""All that one of the user's prims holds for its points, corners and faces."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core.tracks import transformed
from vitriol.formats.model import Model, Part
from vitriol.formats.usd_in.cages import subdivided_if_cage
from vitriol.formats.usd_in.motion import Skins, children
from vitriol.formats.usd_in.primitives import primitive_part
from vitriol.formats.usd_modules import UsdGeom
from vitriol.numerics.normals import corner_normals
from vitriol.numerics.polygons import triangulate

NORMALS = ("normals", "primvars:normals")
MATERIAL_FAMILY = "materialBind"


@dataclass(frozen=True, eq=False)
class Primvar:
    """A primvar that is not constant. `values` has a row for each entry, of objects if they are not numbers."""

    type_name: str
    interpolation: str
    values: np.ndarray
    indices: np.ndarray | None = None
    element_size: int = 1

    @property
    def flattened(self) -> np.ndarray:
        return self.values if self.indices is None else self.values[self.indices]


@dataclass(frozen=True, eq=False)
class PrimSubset:
    element_type: str
    family: str
    indices: np.ndarray


@dataclass(frozen=True, eq=False)
class Polygons:
    """A prim as `part`, in its own space, with its `primvars` by attribute, `subsets` by name, and `holes`.

    converted: whether it was a cage, an implicit shape or a skin, so that the prim's own arrays are others.
    """

    part: Part
    primvars: dict[str, Primvar] = field(default_factory=dict)
    subsets: dict[str, PrimSubset] = field(default_factory=dict)
    holes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    converted: bool = False


def read_polygons(prim: Any, transforms: Any, skins: Skins) -> Polygons:
    """Return a mesh or shape at the time of an XformCache, with the polygons that `read_usd` gives it."""
    time = transforms.GetTime()

    def array(attribute: Any, dtype: type = np.int64) -> np.ndarray:
        values = attribute.Get(time)
        return np.array([] if values is None else values, dtype)

    if mesh := UsdGeom.Mesh(prim):
        topology = array(mesh.GetFaceVertexCountsAttr()), array(mesh.GetFaceVertexIndicesAttr())
        points, left_handed = array(mesh.GetPointsAttr(), float), mesh.GetOrientationAttr().Get() == "leftHanded"
        part = Part(prim.GetName(), points.reshape(-1, 3), *topology, clockwise=left_handed)
    else:
        part = primitive_part(prim, time)
    if prim in skins:
        points, to_prim = skins.deformed(prim, part.points, transforms)
        part.points = transformed(to_prim, points)
    if not mesh:
        return _with_normals(Polygons(part, converted=True))
    subsets = {}
    for subset in filter(None, map(UsdGeom.Subset, children(prim))):
        kind, indices = subset.GetElementTypeAttr().Get(), array(subset.GetIndicesAttr())
        indices = indices[(indices >= 0) & (indices < len(part.counts))] if kind == "face" else indices
        subsets[subset.GetPrim().GetName()] = PrimSubset(kind, subset.GetFamilyNameAttr().Get(), indices)
    polygons = Polygons(part, _primvars(mesh, part, time), subsets, array(mesh.GetHoleIndicesAttr()), prim in skins)
    polygons = _subdivided(polygons, lambda cage: subdivided_if_cage(Model(Path()), mesh, cage, array))
    if any(name in polygons.primvars for name in NORMALS):
        return _with_normals(polygons) if polygons.converted else polygons
    return polygons if mesh.GetSubdivisionSchemeAttr().Get() in ("none", "bilinear") else _with_normals(polygons)


def is_animated(prim: Any, skins: Skins) -> bool:
    """Whether anything that `read_polygons` reads may change with time."""
    own = [each for each in prim.GetAttributes() if not each.GetName().startswith(("xformOp", "visibility"))]
    own += [subset.GetIndicesAttr() for child in children(prim) if (subset := UsdGeom.Subset(child))]
    return prim in skins or any(each.ValueMightBeTimeVarying() for each in own)


def _primvars(mesh: Any, part: Part, time: Any) -> dict[str, Primvar]:
    """Return those that fit the mesh. No renderer uses the others, and they are left as they are."""
    lengths = dict.fromkeys(["vertex", "varying"], len(part.points))
    lengths |= {"uniform": len(part.counts), "faceVarying": len(part.indices)}
    given = [(mesh.GetNormalsAttr(), mesh.GetNormalsInterpolation(), None, 1)] + [
        (
            each.GetAttr(),
            each.GetInterpolation(),
            each.GetIndices(time) if each.IsIndexed() else None,
            each.GetElementSize(),
        )
        for each in UsdGeom.PrimvarsAPI(mesh).GetPrimvarsWithAuthoredValues()
        if each.GetTypeName().isArray and not each.GetName().startswith("primvars:skel:")
    ]
    found = {}
    for attribute, interpolation, indices, size in given:
        stored, type_name = attribute.Get(time), str(attribute.GetTypeName())
        if interpolation not in lengths or not stored or size < 1 or len(stored) % size:
            continue
        is_text = type_name.startswith(("string", "token", "asset", "quat", "timecode", "pathExpression"))
        values = np.fromiter(stored, object, len(stored)) if is_text else np.array(stored)
        values = values.reshape(-1, size, *values.shape[1:]) if size > 1 else values
        rows = np.arange(len(values)) if indices is None else np.array(indices, np.int64)
        if len(rows) == lengths[interpolation] and 0 <= rows.min(initial=0) <= rows.max(initial=0) < len(values):
            found[attribute.GetName()] = Primvar(
                type_name, interpolation, values, None if indices is None else rows, size
            )
    return found


def _subdivided(polygons: Polygons, subdivide: Any) -> Polygons:
    """Return a cage as the surface that it stands for. `subdivide` does that to a part, or returns it as it is."""
    cage = polygons.part
    of_points = {
        n: each.flattened for n, each in polygons.primvars.items() if each.interpolation in ("vertex", "varying")
    }
    fine = subdivide(replace(cage, material_of=np.arange(len(cage.counts)), attributes=of_points))
    if len(fine.indices) == len(cage.indices):
        return polygons
    primvars = {}
    for name, each in polygons.primvars.items():
        values = each.flattened
        if each.interpolation == "uniform":
            values = values[fine.material_of]
        elif name in of_points:
            values = fine.attributes[name]
        elif values.dtype.kind == "f":
            values = subdivide(replace(cage, uv=values.reshape(len(values), -1))).uv.reshape(-1, *values.shape[1:])
        else:
            values = np.repeat(values, len(fine.indices) // len(cage.indices), 0)
        primvars[name] = replace(each, values=values.astype(each.values.dtype), indices=None)

    def faces(parents: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(fine.material_of, parents))

    # The cage's points come first among the surface's, so a subset of those stands.
    subsets = {
        n: replace(s, indices=faces(s.indices)) if s.element_type == "face" else s for n, s in polygons.subsets.items()
    }
    part = Part(cage.name, fine.points, fine.counts, fine.indices, clockwise=cage.clockwise)
    return Polygons(part, primvars, subsets, faces(polygons.holes), True)


def smooth_normals(part: Part) -> np.ndarray:
    """Return a normal for each corner, which is smooth except at creases."""
    corners, _ = triangulate(part.points, part.counts, part.indices)
    normals = np.zeros((len(part.indices), 3), np.float32)
    if len(corners):
        normals[corners] = corner_normals(part.points, part.indices[corners]) * (-1 if part.clockwise else 1)
    return normals


def _with_normals(polygons: Polygons) -> Polygons:
    """Give normals to a surface that was smooth by its nature, which plain polygons are not."""
    names = [name for name in NORMALS if name in polygons.primvars] or NORMALS[:1]
    smooth = Primvar("normal3f[]", "faceVarying", smooth_normals(polygons.part))
    return replace(polygons, primvars=polygons.primvars | dict.fromkeys(names, smooth))
