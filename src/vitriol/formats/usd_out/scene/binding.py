"""Giving a prim's marked faces a material that shows their marks, and leaving the user's on the rest.

Blender's importer needs two things that USD does not. It gives a face that is in no subset the first subset's
material, so such faces get a subset that binds nothing. And it reads subsets only once, but its own `SLOT` attribute
on every frame, as it does any primvar.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vitriol.formats.usd_modules import UsdGeom, UsdShade
from vitriol.formats.usd_out.materials import add_painted_material
from vitriol.formats.usd_out.names import MARKED, UNMARKED, identifiers
from vitriol.formats.usd_out.scene.marks import PAINTS
from vitriol.formats.usd_out.scene.polygons import MATERIAL_FAMILY, Polygons

SLOT = "material_index"


def divided(
    prim: Any, original: Polygons, polygons: Polygons, marked: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the indices of each of a prim's subsets, ours too, and the slot of each face's material in Blender.

    polygons: the prim on one frame. marked: flags its faces that leave their material for ours.
    """
    subsets = {name: subset.indices for name, subset in polygons.subsets.items()}
    faces = [name for name, subset in polygons.subsets.items() if subset.element_type == "face"]
    materials = {name: path for name in faces if (path := _material_of(prim.GetChild(name)))}
    own = _material_of(prim)
    order = [*materials.values(), *[own] * bool(own and _unbound(original).any())]
    slots = np.full(len(marked), order.index(own) if own in order else len(order))
    for name in faces:
        if name in materials and materials[name] != own:
            slots[subsets[name]] = order.index(materials[name])
        if polygons.subsets[name].family == MATERIAL_FAMILY:
            subsets[name] = subsets[name][~marked[subsets[name]]]
    slots[marked] = len(order)
    ours = np.flatnonzero(_unbound(polygons) & ~marked), np.flatnonzero(marked)
    return subsets | dict(zip(identifiers([UNMARKED, MARKED], prim.GetAllChildrenNames()), ours, strict=True)), slots


def add_subsets(prim: Any, filled: Mapping[str, bool], root: str) -> None:
    """Define our subsets on a prim, if it is ever marked. `filled` says which have any faces, ours last."""
    stage, (*_, unmarked, marked) = prim.GetStage(), filled
    if not filled[marked]:
        return
    if not (material := UsdShade.Material.Get(stage, path := f"{root}/materials/{MARKED}")):
        UsdGeom.Scope.Define(stage, f"{root}/materials")
        material = add_painted_material(stage, path, PAINTS)
    for name in filter(filled.get, (unmarked, marked)):
        subset = UsdGeom.Subset.Define(stage, prim.GetPath().AppendChild(name))
        subset.CreateElementTypeAttr("face")
        subset.CreateFamilyNameAttr(MATERIAL_FAMILY)
    # A binding for one purpose, anywhere above, would beat one for all purposes here.
    above = UsdShade.MaterialBindingAPI(prim)
    for purpose in above.GetMaterialPurposes():
        if not purpose or above.ComputeBoundMaterial(purpose)[1] != above.ComputeBoundMaterial()[1]:
            UsdShade.MaterialBindingAPI.Apply(subset.GetPrim()).Bind(material, materialPurpose=purpose)
    if not prim.HasAttribute(f"subsetFamily:{MATERIAL_FAMILY}:familyType"):
        UsdGeom.Subset.SetFamilyType(UsdGeom.Mesh(prim), MATERIAL_FAMILY, "nonOverlapping")


def _unbound(polygons: Polygons) -> np.ndarray:
    """Flag the faces that are in no subset of the family that binds materials."""
    flags = np.ones(len(polygons.part.counts), bool)
    for subset in polygons.subsets.values():
        if subset.family == MATERIAL_FAMILY and subset.element_type == "face":
            flags[subset.indices] = False
    return flags


def _material_of(prim: Any) -> Any:
    """Return the path that a prim is bound to, or None. A material from an .mtlx file is not on our stage."""
    for purpose in (UsdShade.Tokens.full, UsdShade.Tokens.preview):
        binding = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial(purpose)[1]
        if binding and (targets := binding.GetForwardedTargets()):
            return targets[-1]
    return None
