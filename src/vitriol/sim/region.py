"""The shapes and meshes that users give to operators as regions of space."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.boxes import bounds_of, grown
from vitriol.core.compute.kernels import Buffer
from vitriol.core.field import Field
from vitriol.core.mesh import Mesh
from vitriol.core.tiles import Tiles
from vitriol.geometry.shapes import Box, Cylinder, Shape, Sphere
from vitriol.geometry.voxels.voxelize import distance_field
from vitriol.numerics.masks import RegionKind, near_region


@dataclass(frozen=True)
class Region:
    """The signed distance to a primitive, or to a mesh out to `reach` metres, to about a hundredth of its size.

    cell: the metres between a mesh's samples, if they must be closer than that.
    """

    shape: Shape | Mesh
    reach: float = 0.0
    cell: float = math.inf

    def distance(self, points: np.ndarray) -> np.ndarray:
        return self.shape.distance(points) if isinstance(self.shape, Shape) else self._field.sample(points)

    def far_distance(self, points: np.ndarray) -> np.ndarray:
        """Return the same, but beyond a mesh's reach no less than the distance to its box."""
        if isinstance(self.shape, Shape):
            return self.shape.distance(points)
        box = Box(*self._box).distance(points)
        return np.maximum(self._field.sample(points), np.where(box > 0, box, -np.inf))

    @property
    def has_kernel(self) -> bool:
        """Whether `weights` can measure it, as it cannot a user's own `Shape`."""
        return isinstance(self.shape, Mesh) or type(self.shape) in (Sphere, Box, Cylinder)

    def weights(self, points: Buffer, radii: Buffer, placing: np.ndarray, distance: float, soft: float) -> Buffer:
        """Return `near_region` for points that a 4×4 transform takes to where the shape is."""
        match shape := self.shape:
            case Sphere():
                kind, ends, radius = RegionKind.SPHERE, np.array([shape.center] * 2), shape.radius
            case Cylinder():
                kind, ends, radius = RegionKind.CYLINDER, np.array([shape.start, shape.end]), shape.radius
            case Box():
                kind, ends, radius = RegionKind.BOX, shape.bounds, 0.0
            case _:
                kind, ends, radius = RegionKind.FIELD, self._box, 0.0
        places = np.vstack([ends, self._field.origin]) - placing[:3, 3]
        return near_region(points, radii, kind, placing[:3, :3], places, radius, self._field, distance, soft)

    @property
    def _box(self) -> np.ndarray:
        return grown(self.shape.bounds, 2 * self._field.cell)

    @functools.cached_property
    def _field(self) -> Field:
        if isinstance(self.shape, Shape):
            return Field.filled(Tiles(), 1.0)
        low, high = self.shape.bounds
        size = float((high - low).max())
        cell = max(min(size / 96, self.cell), size / 1024, self.reach / 8)
        return distance_field([self.shape], cell, (low + high) / 2, band_cells=self.reach / cell + 3)


def as_list(given: Any) -> list[Any]:
    """Return a parameter that takes one thing or several as a list."""
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]


def are_shapes(given: Any) -> bool:
    return all(isinstance(shape, Shape | Mesh) for shape in as_list(given))


def as_mesh(shape: Shape | Mesh) -> Mesh:
    return shape.mesh() if isinstance(shape, Shape) else shape


def box_round(shapes: Iterable[Shape | Mesh]) -> np.ndarray:
    """Return the lowest and highest corner of some shapes."""
    return bounds_of([shape.bounds for shape in shapes])


def volume_of(shapes: Iterable[Shape | Mesh]) -> float:
    """Return the m³ in some shapes, however they are wound. What they share counts twice."""
    return sum(abs(as_mesh(shape).volume) for shape in shapes)
