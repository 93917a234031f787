"""A mesh whose points move, as a character's do."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.core.record import record


@record("deforming")
class Deforming:
    """One topology, with its points sampled in time. They move straight between samples, and rest outside them.

    mesh: gives the faces, UVs, attributes and transform.
    times: in seconds, rising.
    points: (times, n, 3), in metres, in the mesh's object space.
    time: the moment that a delivery shows, which a world that holds it keeps at its own.
    """

    def __init__(self, mesh: Mesh, times: Sequence[float] | np.ndarray, points: Any, time: float = 0.0) -> None:
        if not isinstance(mesh, Mesh) or not len(mesh.faces):
            raise VitriolError("Deforming's mesh has no faces; give a Mesh. For a file, use load_mesh.")
        self.mesh, self.times, self.time = mesh, np.array(times, np.float64), float(time)
        rising = self.times.ndim == 1 and len(self.times) > 1 and (np.diff(self.times) > 0).all()
        if not (rising and np.isfinite(self.times).all()):
            raise VitriolError("Deforming's times must be two or more finite numbers that rise. Sort them.")
        wanted = (len(self.times), *mesh.points.shape)
        if len(points) != wanted[0] or any(np.shape(sample) != wanted[1:] for sample in points):
            raise VitriolError(f"Deforming's points must have the shape {wanted}: all of the mesh's, at every time.")
        points = np.asarray(points)
        if not np.isfinite(points).all():
            raise VitriolError("Deforming's points are NaN or infinite in places; mend them.")
        self.points = points if points.dtype == np.float32 else points.astype(np.float64, copy=False)

    def to_record(self) -> dict[str, Any]:
        return dict(vars(self))

    def at(self, time: float) -> Mesh:
        """Return the mesh at `time` seconds, with the attribute "velocity" in m/s."""
        # A difference across a sample has no jump there, as the slope of either side would.
        half = float(np.diff(self.times).min()) / 2
        velocity = (self._points_at(time + half) - self._points_at(time - half)) / (2 * half)
        kept = {name: values for name, values in self.mesh.attributes.items() if name != "normal"}
        attributes = {"rest": self.mesh.points.astype(np.float32), **kept, "velocity": velocity.astype(np.float32)}
        return dataclasses.replace(self.mesh, points=self._points_at(time), attributes=attributes)

    @property
    def delivered(self) -> Mesh:
        """What stands for it in a delivery."""
        return self.at(self.time)

    def seen_from(self, origin: np.ndarray, time: float) -> np.ndarray:
        """Return the points in the world at `time` seconds, as float32 metres from `origin`."""
        transform = self.mesh.transform
        return (self._points_at(time) @ transform[:3, :3].T + (transform[:3, 3] - origin)).astype(np.float32)

    def top_speed(self, time: float, dt: float) -> float:
        """Return the greatest speed of any point over the next `dt` seconds, in m/s."""
        path = [self.seen_from(self.mesh.transform[:3, 3], each) for each in np.linspace(time, time + dt, 3)]
        return float(np.linalg.norm(np.diff(path, axis=0), axis=-1).max()) * 2 / dt

    def _points_at(self, time: float) -> np.ndarray:
        place = float(np.interp(time, self.times, np.arange(len(self.times))))
        before = min(int(place), len(self.times) - 2)
        return self.points[before] + (place - before) * (self.points[before + 1] - self.points[before])
