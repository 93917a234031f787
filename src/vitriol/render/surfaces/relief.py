"""A material's relief: displacement, which moves a mesh's points, and bump, which only tilts its normals."""

import dataclasses
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Floats, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.core.mesh import Mesh, faces_round
from vitriol.numerics.simd.vectors import unit
from vitriol.render.rays.heap import triangle_of
from vitriol.shading.looks.marks import MaskedMix
from vitriol.shading.materials import Material
from vitriol.shading.shade import evaluate_relief
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import evaluate, varies


def displaced(name: str, mesh: Mesh, material: Material, samples: ShadingPoints) -> Mesh:
    """Return the element `name` with its points, which are `samples`, moved by its material's displacement."""
    offsets = evaluate_relief(name, material, "displacement", samples)
    if not offsets.any():
        return mesh
    around, given = faces_round(mesh), mesh.attributes.get("normal")
    has_normals = given is not None and np.shape(given) == mesh.points.shape
    before = _point_normals(mesh.points, mesh.faces, around)
    normals = _units(np.asarray(given, np.float32)) if has_normals else before
    # Normals that were given may lie on either side of the faces.
    side = np.where(np.einsum("ni,ni->n", normals, before) < 0, np.float32(-1), np.float32(1))[:, None]
    points = mesh.points + (offsets if offsets.shape[1] == 3 else offsets * normals)
    if not has_normals:
        return dataclasses.replace(mesh, points=points)
    # Only the change is taken from the faces, whose slivers would spoil normals that came from a field.
    # It is shared with the neighbours, or a crease that crosses the faces aslant would shade as a zip.
    change = _point_normals(points, mesh.faces, around) - before
    nearby = around @ (around.T @ np.column_stack([change, np.ones(len(change), np.float32)]))
    renewed = _units(normals + side * (0.3 * change + 0.7 * nearby[:, :3] / np.maximum(nearby[:, 3:], 1)))
    return dataclasses.replace(mesh, points=points, attributes=mesh.attributes | {"normal": renewed})


def bump_slopes(
    name: str, material: Material, samples: ShadingPoints, heap: Ints, hits: np.ndarray, metres: float
) -> np.ndarray:
    """Return the gradient of the bump in the world, as (n, 3), at `samples` that are the `hits` of rays on a mesh."""
    if isinstance(bump := material.bump, MaskedMix) and not varies(bump.under):  # It is flat outside its mask.
        evaluate_relief(name, material, "bump", samples)
        slopes, covered = np.zeros((samples.count, 3), np.float32), evaluate(bump.mask, samples)[:, 0] > 0
        if not covered.all():
            if covered.any():
                rows, some = samples.subset(bump.mask, covered)
                slopes[rows] = _slopes(
                    name, dataclasses.replace(material, bump=bump.over), some, heap, hits[rows], metres
                )
            return slopes
    return _slopes(name, material, samples, heap, hits, metres)


def _slopes(
    name: str, material: Material, samples: ShadingPoints, heap: Ints, hits: np.ndarray, metres: float
) -> np.ndarray:
    count = samples.count
    axes, steps = np.empty((2 * count, 3), np.float32), np.empty((2, 3, count), np.float32)
    _lay_steps(heap, hits, samples.blur, count, metres, axes, steps.reshape(-1))
    here = evaluate_relief(name, material, "bump", samples)
    first, second = (evaluate_relief(name, material, "bump", samples.shifted(step)) - here for step in steps)
    return np.multiply(first, axes[:count], order="F") + np.multiply(second, axes[count:], order="F")


def _units(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ni,ni->n", vectors, vectors) + np.float32(1e-36))[:, None]


def _point_normals(points: np.ndarray, faces: np.ndarray, around: Any) -> np.ndarray:
    first, second = (points.take(faces[:, to], 0) - points.take(faces[:, start], 0) for start, to in ((0, 2), (1, -1)))
    return _units(around @ np.cross(first, second)).astype(np.float32, copy=False)


@kernel
def _lay_steps(heap: Ints, hits: Ints, blur: Floats, count: int, metres: float, axes: Vecs, steps: Floats) -> None:
    """Find two short steps at right angles in each hit's triangle: as changes of weights, and over their length²."""
    in_runs_of(1024)
    for n in range(count):
        _a, ab, ac = triangle_of(heap, hits[n])
        area, length = ab.cross(ac), qd.max(0.5 * blur[n], 1e-5 * metres)
        # The steps do not follow the triangle's edges, so that the slope is the same however a surface is meshed.
        along = unit(area.cross(qd.Vector([0.7863, 0.0917, 0.611])))
        scaled = area * (length / (metres * area.norm_sqr() + 1e-36))
        for turn in range(2):
            u, v = along.cross(ac).dot(scaled), ab.cross(along).dot(scaled)
            at = 3 * turn * count + n
            steps[at], steps[at + count], steps[at + 2 * count] = -u - v, u, v
            axes[turn * count + n] = along / length
            along = unit(area.cross(along))
