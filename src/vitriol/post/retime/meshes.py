"""Meshes between two frames: the choice of method, transforms, and meshes that keep their faces."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vitriol.core.maths import unit
from vitriol.core.mesh import Mesh
from vitriol.core.tracks import transformed
from vitriol.post.retime.curves import blended, catmull_rom, hermite, rebased, slerp
from vitriol.post.retime.eroding import ErosionBetween
from vitriol.post.retime.films import FilmBetween, is_film
from vitriol.post.retime.flowing import SurfaceMorph


class MeshBetween:
    """The mesh from `first` to `last`, which is `duration` seconds later.

    outer: gives it on the frames before and after those two, or None where there is none.
    """

    def __init__(self, first: Mesh, last: Mesh, duration: float, outer: Callable[[], list[Mesh | None]]) -> None:
        self._duration, self._outer = duration, functools.cache(outer)
        self._shape: Callable[[float], Mesh]
        if _same_faces(first, last) and not _has_pieces_that_move(first, last):
            self._shape = self._deformed
        elif is_film(last):
            first = rebased(first, last.transform)
            self._shape = FilmBetween(first, last, duration).at
        elif _is_eroded(first, last):
            erosion = ErosionBetween(first, last, duration)
            first, self._shape = erosion.first, erosion.at
        else:
            first, self._shape = rebased(first, last.transform), self._flowed
        self._first, self._last = first, last

    def at(self, share: float) -> Mesh:
        return replace(self._shape(share), transform=self._transform(share))

    def _transform(self, share: float) -> np.ndarray:
        first, last = self._first, self._last
        if np.array_equal(first.transform, last.transform):
            return last.transform
        centre = (last.points.min(0) + last.points.max(0)) / 2 if len(last.points) else np.zeros(3)
        before, after = self._outer()
        places = [transformed(each.transform, centre) if each else None for each in (before, first, last, after)]
        return slerp(first.transform, last.transform, centre, catmull_rom(places, share), share)

    def _deformed(self, share: float) -> Mesh:
        first, last = self._first, self._last
        near = first if share < 0.5 else last
        attributes = dict(near.attributes)
        for name in first.attributes.keys() & last.attributes.keys():
            if not np.array_equal(old := np.asarray(first.attributes[name]), new := np.asarray(last.attributes[name])):
                attributes[name] = unit(blended(old, new, share)) if name == "normal" else blended(old, new, share)
        if np.array_equal(first.points, last.points):
            points = last.points
        elif "velocity" in first.attributes and "velocity" in last.attributes:
            leaving, arriving = (each.attributes["velocity"] * self._duration for each in (first, last))
            points = hermite(first.points, last.points, leaving, arriving, share)
        else:
            before, after = (each.points if each and _same_faces(each, last) else None for each in self._outer())
            points = catmull_rom([before, first.points, last.points, after], share)
        return replace(near, points=points.astype(near.points.dtype, copy=False), attributes=attributes)

    def _flowed(self, share: float) -> Mesh:
        return self._forward.at(share) if share < 0.5 else self._backward.at(1 - share)

    @functools.cached_property
    def _forward(self) -> SurfaceMorph:
        return SurfaceMorph(self._first, self._last, self._duration)

    @functools.cached_property
    def _backward(self) -> SurfaceMorph:
        return SurfaceMorph(self._last, self._first, -self._duration)


def _same_faces(first: Mesh, last: Mesh) -> bool:
    return len(first.points) == len(last.points) and np.array_equal(first.faces, last.faces)


def _is_eroded(first: Mesh, last: Mesh) -> bool:
    """Whether they are what a `Reconstruction` leaves of one asset."""
    return "cut" in last.attributes and all("rest" in each.attributes and len(each.faces) for each in (first, last))


def _has_pieces_that_move(first: Mesh, last: Mesh) -> bool:
    return "piece" in last.attributes and _is_eroded(first, last) and not np.array_equal(first.points, last.points)
