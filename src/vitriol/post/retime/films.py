"""A wet film between two frames, which must stay on the surface that it covers."""

from dataclasses import replace

import numpy as np

from vitriol.core.mesh import Mesh
from vitriol.numerics.mesh_query import MeshQuery, interpolated
from vitriol.post.retime.curves import hermite, lerp
from vitriol.post.retime.matching import edge_length


def is_film(mesh: Mesh) -> bool:
    """Whether it is what `wet_film` makes. Wet sand may have the same attributes, but is quads."""
    return mesh.faces.shape[1] == 3 and mesh.attributes.keys() - {"velocity"} == {"normal", "wet"}


class FilmBetween:
    """The film `last`, drawn back toward `first`, which is `duration` seconds earlier. What is newly wet fades in."""

    def __init__(self, first: Mesh, last: Mesh, duration: float) -> None:
        self._last, self._arriving = last, last.attributes.get("velocity", np.zeros_like(last.points)) * duration
        self._starts, self._leaving = last.points - self._arriving, self._arriving.copy()
        self._wet = np.zeros(len(last.points), np.float32)
        if not len(first.faces):
            return
        corners, weights = MeshQuery(first.points.astype(np.float64), first.faces).barycentric(self._starts)
        found = interpolated(first.points, corners, weights)
        reach = 0.1 * edge_length(last.points, last.faces) + 0.3 * np.linalg.norm(self._arriving, axis=1)
        known = np.linalg.norm(found - self._starts, axis=1) < reach
        self._wet[known] = interpolated(first.attributes["wet"], corners, weights)[known]
        if "velocity" in first.attributes and (moving := known & self._arriving.any(1)).any():
            self._leaving[moving] = duration * interpolated(first.attributes["velocity"], corners, weights)[moving]
            self._starts[moving] = found[moving]

    def at(self, share: float) -> Mesh:
        last = self._last
        points = hermite(self._starts, last.points, self._leaving, self._arriving, share).astype(last.points.dtype)
        wet = lerp(self._wet, last.attributes["wet"], share).astype(np.float32)
        return replace(last, points=points, attributes=last.attributes | {"wet": wet})
