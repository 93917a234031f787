"""The marks on a damaged mesh, and the faces on which a material of ours must stand in for the user's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vitriol.core.deforming import FIRM, GIVEN
from vitriol.core.maths import ROOM_TEMPERATURE
from vitriol.core.mesh import Mesh
from vitriol.formats.usd_out.names import MARKED, TINT
from vitriol.formats.usd_out.primvars import DRIVEN, covered_faces, pattern_span, primvars_of
from vitriol.formats.usd_out.signals import baked_signals
from vitriol.shading.materials import WIDTHS, BaseMaterial
from vitriol.shading.overpaint import PAINT, SMEAR
from vitriol.shading.shade import shade, shade_overpaint
from vitriol.shading.shading_points import ShadingPoints

UNMARKED_VALUES = {
    "wet": 0.0,
    "char": 0.0,
    "heat": 0.0,
    "temperature": ROOM_TEMPERATURE,
    "cut": 0.0,
    "broken": 0.0,
    "depth": 0.0,
    SMEAR: 0.0,
}
"""Each attribute that marks a mesh, with its value where nothing has happened."""
SHADER_INPUTS = ("curvature", *PAINT.values())
"""What else of a mesh's own the look of its marks may read."""
PAINTS = {
    "color": "materialColor",
    "emission": "materialEmission",
    "roughness": "materialRoughness",
    "metallic": "materialMetallic",
}
"""The primvar that holds each setting of the marked faces' material."""
_FAINT = 1e-3  # Of a mark's range, or of room temperature.
_SHALLOW = 1e-7  # Metres. The loss of a coat is a mark, however thin it was.
_VISIBLE = 0.05  # The share by which a colour must change to be worth the loss of the user's material.


def has_marks(mesh: Mesh, blanks: Mapping[str, float] = UNMARKED_VALUES) -> bool:
    """Whether any of a mesh's marks is above its value in `blanks`."""
    return any(
        np.max(mesh.attributes[name], initial=blank) > blank + (_SHALLOW if name == "depth" else _FAINT * max(blank, 1))
        for name, blank in blanks.items()
        if name in mesh.attributes
    )


def new_faces(mesh: Mesh) -> np.ndarray:
    """Flag the faces that are no part of the user's polygons, which on a melt is all but a character's cold ones."""
    flags = [mesh.attributes[name] > 0.5 for name in ("cut", "broken") if name in mesh.attributes]
    if not flags and GIVEN in mesh.attributes:
        return (mesh.attributes["bound"] < FIRM)[mesh.faces].any(1)
    return np.any(flags, 0)[mesh.faces].all(1) if flags else np.ones(len(mesh.faces), bool)


@dataclass(frozen=True)
class Painter:
    """Shades elements with their `materials`, at `time` seconds. `atlases` is as for `primvars_of`."""

    materials: Mapping[str, BaseMaterial]
    time: float
    atlases: dict[Any, Any]

    def paint(self, name: str, mesh: Mesh) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Return `PAINTS` and its baked signals at an element's points, and flags for the faces where marks show."""
        material, count = self.materials.get(name), len(mesh.points)
        inputs = {label: np.zeros((count, 1), np.float32) for label, _ in baked_signals(material)}
        if material is None or not material.driven or not len(mesh.faces) or not has_marks(mesh):
            blank = {part: np.zeros((count, WIDTHS[part]), np.float32) for part in PAINTS}
            return _as_paints(blank) | inputs, np.zeros(len(mesh.faces), bool)
        driven = primvars_of({name: mesh}, self.materials, self.time, self.atlases)[name]
        blanks = {key: np.full(count, value, np.float32) for key, value in UNMARKED_VALUES.items()}
        unmarked = replace(mesh, attributes={key: blanks.get(key, own) for key, own in mesh.attributes.items()})
        clean = shade(name, material, ShadingPoints(unmarked, self.time, span=pattern_span([mesh])))
        shaded = {part: driven.get(DRIVEN[part][1], clean[part]) for part in PAINTS}

        glows = _differs(shaded["emission"], clean["emission"])[mesh.faces].any(1)
        stained = _differs(driven.get(TINT, shaded["color"]), clean["color"])[mesh.faces].any(1)
        if MARKED in driven:  # On the other faces, the points would lose more of a map than the stain adds.
            stained &= np.isin(np.arange(len(mesh.faces)), driven[MARKED])
        if paint := getattr(material, "overpaint", None):
            stained |= covered_faces(mesh, shade_overpaint(name, paint, ShadingPoints(mesh, self.time))[0])
        return _as_paints(shaded) | {label: driven[label] for label in inputs}, glows | stained | (
            new_faces(mesh) & ("cut" in mesh.attributes)
        )


def _as_paints(shaded: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {label: shaded[part] if WIDTHS[part] > 1 else shaded[part][:, 0] for part, label in PAINTS.items()}


def _differs(colours: np.ndarray, clean: np.ndarray) -> np.ndarray:
    return np.abs(colours - clean).max(1) > _VISIBLE * clean.max(1) + 0.002
