"""Samples of whole surfaces, from which come their mean colours and the light that they cast."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from vitriol.core.mesh import Mesh
from vitriol.render.light.emitters import LightSamples, sample_surface
from vitriol.render.rays.primitives import in_view
from vitriol.shading.mesh_batch import MeshBatch
from vitriol.shading.shading_points import ShadingPoints

FEW_SAMPLES, MANY_SAMPLES = 1 << 12, 1 << 15  # For a mean colour or an even glow, and for a glow that may be in spots.
_FEWEST_SAMPLES = 32


def sample_surfaces(meshes: dict[str, Mesh], to_view: np.ndarray, count: int, eye: np.ndarray) -> list[LightSamples]:
    """Return about `count` points on some meshes, which share them by size."""
    points = [in_view(name, mesh.points, to_view @ mesh.transform) for name, mesh in meshes.items()]
    counts = [count]
    if len(meshes) > 1:  # Sizes in object space, so that a piece keeps its samples as it turns.
        sizes = np.array([_size(mesh) for mesh in meshes.values()]) + 1e-30
        shares = 2 ** np.round(np.log2(1.5 * sizes / sizes.sum()))  # Steps, so that its neighbours seldom change them.
        counts = np.clip(count * shares, _FEWEST_SAMPLES, count).astype(int).tolist()
    return [sample_surface(*each, eye) for each in zip(meshes.values(), points, counts, strict=True)]


def shading_points_at(
    samples: Sequence[LightSamples], subject: Mesh | MeshBatch, time: float, metres: float, memo: dict[Hashable, Any]
) -> ShadingPoints:
    """Return shading points for the samples on a mesh, or on each member of a batch. A view unit is `metres` long."""
    starts = subject.starts.tolist() if isinstance(subject, MeshBatch) else [0]
    corners = np.concatenate([each.corners + start for each, start in zip(samples, starts, strict=False)], 1)
    weights = np.concatenate([each.weights for each in samples], 1)
    area = sum(each.area * len(each.faces) for each in samples) / weights.shape[1]
    # Faces take the mean of only a few samples, so thin bright lines must be spread over several.
    return ShadingPoints(subject, time, corners, weights, span=4 * math.sqrt(area) * metres, memo=memo)


def _size(mesh: Mesh) -> float:
    """Return half the area of a mesh's box."""
    x, y, z = (float(np.ptp(mesh.points[:, axis])) * math.hypot(*mesh.transform[:3, axis]) for axis in range(3))
    return x * y + y * z + z * x
