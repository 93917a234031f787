"""USD meshes that are subdivision cages."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vitriol.formats.model import Model, Part, Unreadable
from vitriol.formats.subdivision import MOST_QUADS, edge_sharpness, subdivided

Array = Callable[..., np.ndarray]


def smoothed(model: Model, mesh: Any, part: Part, array: Array) -> Part:
    """Return a mesh's part, subdivided if it asks to be. `array` reads an attribute at the time in hand."""
    scheme = mesh.GetSubdivisionSchemeAttr()
    if scheme.Get() in ("none", "bilinear") or not len(part.indices):
        return part
    # The schema's default is Catmull-Clark, but a file that never mentions it seldom means its boxes to be round.
    if not scheme.HasAuthoredValue():
        if not mesh.GetNormalsAttr().HasAuthoredValue() and not mesh.GetPrim().HasAttribute("primvars:normals"):
            model.notes.append("meshes that state no subdivisionScheme are read as plain polygons.")
        return part
    levels = 2 if 4 * len(part.indices) <= MOST_QUADS else 1
    if scheme.Get() != "catmullClark" or part.counts.min() < 3 or len(part.indices) > MOST_QUADS:
        model.notes.append(f"'{part.name}' is read as its cage. Subdivide it before export to have it smooth.")
        return part
    part.check()
    corners = np.zeros(len(part.points))
    pointed, sharpness = array(mesh.GetCornerIndicesAttr()), array(mesh.GetCornerSharpnessesAttr(), float)
    if len(pointed) != len(sharpness) or ((pointed < 0) | (pointed >= len(corners))).any():
        raise Unreadable(f"has sharp corners that do not fit the points of '{part.name}'")
    corners[pointed] = sharpness
    pin_corners = mesh.GetInterpolateBoundaryAttr().Get() != "edgeOnly"
    return subdivided(part, levels, _creases(mesh, part, array), corners, pin_corners)


def _creases(mesh: Any, part: Part, array: Array) -> np.ndarray:
    """Return the sharpness of the edge that leaves each polygon corner."""
    chains, lengths = array(mesh.GetCreaseIndicesAttr()), array(mesh.GetCreaseLengthsAttr())
    sharpness = array(mesh.GetCreaseSharpnessesAttr(), np.float64)
    return edge_sharpness(part, chains, lengths, sharpness)
