"""Random points on a scene's parts."""

from collections.abc import Sequence

import numpy as np

from vitriol.core.maths import unit
from vitriol.core.tracks import transformed
from vitriol.effects.scenes.parts import ScenePart
from vitriol.numerics.mesh_query import area_vectors

SAMPLES = 5000


class SurfaceSamples:
    """Points spread evenly over some parts at time zero, with their normals and the part that each is on."""

    def __init__(self, parts: Sequence[ScenePart]) -> None:
        triangles = [part.mesh.world_points[part.mesh.triangulated().faces] for part in parts]
        corners, random = np.concatenate(triangles), np.random.default_rng(0)
        vectors = area_vectors(corners)
        areas = np.linalg.norm(vectors, axis=1)
        chosen = random.choice(len(corners), SAMPLES, p=areas / areas.sum())
        self.points = np.einsum("nc,ncx->nx", random.dirichlet([1, 1, 1], SAMPLES), corners[chosen])
        self.normals, self.area = unit(vectors[chosen]), float(areas.sum())
        self.parts, self._owners = parts, np.repeat(np.arange(len(parts)), list(map(len, triangles)))[chosen]

    def part(self, index: int) -> ScenePart:
        return self.parts[self._owners[index]]

    def posed(self, time: float) -> np.ndarray:
        points = self.points.copy()
        for number, part in enumerate(self.parts):
            points[self._owners == number] = transformed(part.pose_at(time), points[self._owners == number])
        return points
