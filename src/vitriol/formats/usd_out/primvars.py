"""The values that a material's signals give each point, as primvars for its shaders."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError, VitriolWarning
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.text import and_more
from vitriol.formats.texels import Atlas
from vitriol.formats.usd_out.map_products import map_product
from vitriol.formats.usd_out.names import MARKED, OPACITY, TINT
from vitriol.formats.usd_out.signals import needs_primvars, shader_primvars
from vitriol.shading.materials import WIDTHS, Material
from vitriol.shading.mesh_batch import MeshBatch, group_batches
from vitriol.shading.shade import is_coarse, point_spacing, shade, shade_overpaint, undersamples_pattern
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.wet_material import WetMaterial

# For each setting that a signal can drive: the surface's input, and the primvar that feeds it.
DRIVEN = {
    "color": ("diffuseColor", "displayColor"),
    "emission": ("emissiveColor", "materialEmission"),
    "roughness": ("roughness", "materialRoughness"),
    "metallic": ("metallic", "materialMetallic"),
}
_ATLAS_SIDE = 512
_COVERED = 0.05  # The amount of an overpaint that is worth the loss of a map's detail.


def primvars_of(
    elements: Mapping[str, Any],
    materials: Mapping[str, Any],
    time: float = 0.0,
    atlases: dict[Any, tuple[Atlas, np.ndarray]] | None = None,
) -> dict[str, dict[str, np.ndarray]]:
    """Return, by element, what signals give each point at `time` seconds, under the names that the shaders read.

    A mesh whose maps they multiply also has the indices of its `MARKED` faces.
    atlases: where those maps and their gains are kept from one frame to the next.
    """
    driven = {
        name: element for name, element in elements.items() if name in materials and needs_primvars(materials[name])
    }
    meshes = {name: element for name, element in driven.items() if isinstance(element, Mesh) and len(element.points)}
    particles = [[name] for name, element in driven.items() if isinstance(element, Particles) and len(element)]
    primvars, too_coarse, atlases = {}, [], {} if atlases is None else atlases
    for group in group_batches(meshes, materials) + particles:
        batch = MeshBatch([meshes[name] for name in group]) if len(group) > 1 else driven[group[0]]
        material = materials[group[0]]
        span = pattern_span([meshes[name] for name in group]) if group[0] in meshes else 0.0
        shaded = shade(group[0], material, points := ShadingPoints(batch, time, span=span), material.driven)
        more = shader_primvars(group[0], material.stand_in("mesh"), points) if group[0] in meshes else {}
        more |= {OPACITY: material.opacity(points.attribute("wet"))} if isinstance(material, WetMaterial) else {}
        paint = getattr(material, "overpaint", None)
        cover = None if paint is None else shade_overpaint(group[0], paint, points)
        starts = batch.starts if isinstance(batch, MeshBatch) else [0, points.count]
        for name, start, end in zip(group, starts, starts[1:], strict=False):
            own = {part: values[start:end] for part, values in shaded.items()}
            primvars[name] = {DRIVEN[part][1]: values for part, values in own.items()}
            primvars[name] |= {label: values[start:end] for label, values in more.items()}
            if name in meshes and is_coarse(mesh := meshes[name]):
                alone = ShadingPoints(mesh, time, span=span) if len(group) > 1 else points
                if undersamples_pattern(name, material, mesh, alone, own):
                    too_coarse.append(repr(name))
            if name in meshes and meshes[name].uv is not None and own.keys() & material.maps.keys():
                primvars[name] |= _with_maps(meshes[name], material, own, atlases)
            if cover is not None:
                amount, paints = cover[0][start:end], {part: values[start:end] for part, values in cover[1].items()}
                primvars[name] |= _overpainted(driven[name], material, primvars[name], amount, paints)
    if too_coarse:
        subject = f"{and_more(too_coarse)} {'have' if too_coarse[1:] else 'has'}"
        message = f"{subject} too few points to carry a material's pattern to USD."
        warnings.warn(f"{message} Subdivide the model, or use vt.refined.", VitriolWarning, 2)
    return primvars


def pattern_span(meshes: Sequence[Mesh]) -> float:
    """Return the metres under which a pattern is too fine for the points of some meshes."""
    return 3 * float(np.median([point_spacing(mesh) for mesh in meshes]))


def map_gain(material: Material, part: str) -> np.ndarray:
    """Return the constant that stands for a setting beside its map: its value on a mesh with no attributes."""
    bare = Mesh(np.eye(3), np.array([[0, 1, 2]]))
    try:
        with warnings.catch_warnings(action="ignore", category=VitriolWarning):
            return shade("", material, ShadingPoints(bare), [part])[part][0]
    except VitriolError:  # It needs an attribute.
        return np.ones(WIDTHS[part], np.float32)


def covered_faces(mesh: Mesh, amount: np.ndarray) -> np.ndarray:
    """Flag the faces that show an overpaint, given its (n, 1) amount at the points."""
    return (amount[:, 0] > _COVERED)[mesh.faces].any(1)


def _overpainted(
    element: Any, material: Material, under: Mapping[str, np.ndarray], amount: np.ndarray,
    paints: Mapping[str, np.ndarray],
) -> dict[str, np.ndarray]:  # fmt: skip
    """Return the primvars that an overpaint changes. The faces that it covers give up their maps."""
    labels = {part: DRIVEN[part][1] for part in paints}
    primvars = {label: under[label] + amount * (paints[part] - under[label]) for part, label in labels.items()}
    if isinstance(element, Mesh) and element.uv is not None and material.maps:
        covered = np.flatnonzero(covered_faces(element, amount))
        primvars[MARKED] = np.union1d(under.get(MARKED, covered), covered)
    return primvars


def _with_maps(
    mesh: Mesh, material: Material, shaded: Mapping[str, np.ndarray], atlases: dict[Any, tuple[Atlas, np.ndarray]]
) -> dict[str, np.ndarray]:
    """Return the products of settings and their maps at the points, and the faces that those show better.

    UsdPreviewSurface has no node that multiplies a map by a primvar. So a face shows either the map times a constant,
    which lacks the signal, or that product, which lacks the map's detail, whichever is nearer to the truth.
    """
    maps = material.maps
    primvars, gain = {TINT: shaded["color"]} if "color" in shaded and "color" in maps else {}, 0.0
    for part in (part for part in shaded if part in maps):
        if (material, part) not in atlases:
            atlases[material, part] = Atlas.of(maps[part], material.wrap, _ATLAS_SIDE), map_gain(material, part)
        atlas, constant = atlases[material, part]
        highest = np.inf if part == "color" else 1.0
        primvars[DRIVEN[part][1]], better = map_product(mesh, atlas, shaded[part], constant, highest)
        gain = gain + better
    return primvars | {MARKED: np.flatnonzero(gain > 1e-4)}
