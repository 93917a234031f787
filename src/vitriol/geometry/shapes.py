"""Primitive shapes, for solids, sources and regions."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.errors import VitriolError, check_positive, check_vector, check_whole
from vitriol.core.mesh import Mesh
from vitriol.core.record import record

_SEGMENTS = 48


class Shape(ABC):
    """A primitive with an exact signed distance (SDF). Lengths are in metres."""

    @abstractmethod
    def distance(self, points: np.ndarray) -> np.ndarray:
        """Return the signed distance of (n, 3) points, negative inside."""

    @abstractmethod
    def mesh(self) -> Mesh:
        """Return the surface as polygons with UVs."""

    @property
    @abstractmethod
    def bounds(self) -> np.ndarray:
        """The lowest and highest corner, as (2, 3)."""


@record("sphere")
@dataclass(frozen=True)
class Sphere(Shape):
    """A ball of `radius` metres about `center`."""

    center: Sequence[float]
    radius: float

    def __post_init__(self) -> None:
        check_vector("A sphere's center", self.center)
        check_positive("A sphere's radius", self.radius)

    def distance(self, points: np.ndarray) -> np.ndarray:
        return _length(_from(self.center, points)) - self.radius

    @property
    def bounds(self) -> np.ndarray:
        return np.add(self.center, [[-self.radius], [self.radius]])

    def mesh(self) -> Mesh:
        angle = np.linspace(0, np.pi, _SEGMENTS // 2 + 1)
        return lathe(self.radius * np.stack([np.sin(angle).round(12), -np.cos(angle)], 1), self.center)


@record("box")
@dataclass(frozen=True)
class Box(Shape):
    """An axis-aligned box from the corner `low` to the corner `high`, in metres."""

    low: Sequence[float]
    high: Sequence[float]

    def __post_init__(self) -> None:
        if not (check_vector("A box's low", self.low) < check_vector("A box's high", self.high)).all():
            raise VitriolError(
                f"A box runs from {self.low} to {self.high}; make the second corner higher on each axis."
            )

    def distance(self, points: np.ndarray) -> np.ndarray:
        sides = zip(_from(self.low, points), _from(self.high, points), strict=True)
        return _corner_distance([np.maximum(-low, high) for low, high in sides])

    @property
    def bounds(self) -> np.ndarray:
        return np.array([self.low, self.high], np.float64)

    def mesh(self) -> Mesh:
        points = np.stack(np.meshgrid(*self.bounds.T, indexing="ij"), -1).reshape(-1, 3)
        faces = np.array([[0, 1, 3, 2], [5, 4, 6, 7], [0, 4, 5, 1], [3, 7, 6, 2], [4, 0, 2, 6], [1, 5, 7, 3]])
        return Mesh(points, faces, np.tile(np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32), (6, 1, 1)))


@record("cylinder")
@dataclass(frozen=True)
class Cylinder(Shape):
    """A cylinder of `radius` metres with flat ends at `start` and `end`."""

    start: Sequence[float]
    end: Sequence[float]
    radius: float

    def __post_init__(self) -> None:
        span = check_vector("A cylinder's end", self.end) - check_vector("A cylinder's start", self.start)
        check_positive("A cylinder's length", float(np.linalg.norm(span)))
        check_positive("A cylinder's radius", self.radius)

    @functools.cached_property
    def _length(self) -> float:
        return float(np.linalg.norm(np.subtract(self.end, self.start)))

    @functools.cached_property
    def _axis(self) -> np.ndarray:
        return np.subtract(self.end, self.start) / self._length

    def distance(self, points: np.ndarray) -> np.ndarray:
        parts = list(zip(_from(self.start, points), self._axis, strict=True))
        along = functools.reduce(np.add, (part * share for part, share in parts))
        across = _length([part - along * share for part, share in parts])
        return _corner_distance([across - self.radius, np.maximum(-along, along - self._length)])

    @property
    def bounds(self) -> np.ndarray:
        reach = self.radius * np.sqrt(np.maximum(1 - self._axis**2, 0))
        return np.array([np.minimum(self.start, self.end) - reach, np.maximum(self.start, self.end) + reach])

    def mesh(self) -> Mesh:
        upright = lathe([(0, 0), (self.radius, 0), (self.radius, self._length), (0, self._length)])
        first, second = perpendiculars(self._axis)
        return Mesh(upright.points @ np.array([second, self._axis, first]) + self.start, upright.faces, upright.uv)


def _from(origin: Sequence[float], points: np.ndarray) -> list[np.ndarray]:
    """Return x, y and z apart, which NumPy works on several times faster than on rows of three."""
    return [np.asarray(points)[..., axis] - np.float64(origin[axis]) for axis in range(3)]


def _length(parts: list[np.ndarray]) -> np.ndarray:
    return np.sqrt(functools.reduce(np.add, map(np.square, parts)))


def _corner_distance(beyond: list[np.ndarray]) -> np.ndarray:
    return _length([np.maximum(part, 0) for part in beyond]) + np.minimum(functools.reduce(np.maximum, beyond), 0)


def perpendiculars(axis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two unit vectors whose cross product is the unit vector `axis`. They turn smoothly except through -X."""
    x, y, z = axis.tolist()
    if x < -1 + 1e-9:
        return np.array([0.0, 0.0, 1.0]), np.array([0.0, 1.0, 0.0])
    u, v, w = -y, 1 - y * y / (1 + x), -y * z / (1 + x)
    return np.array([u, v, w]), np.array([y * w - z * v, z * u - x * w, x * v - y * u])


def ground(size: float, center: Sequence[float] = (0.0, 0.0, 0.0)) -> Mesh:
    """Return a level square `size` metres across, about `center`, to deliver as a floor. `Walls.floor` collides."""
    check_positive("The ground's size", size)
    corners = np.array([(-1, 0, -1), (-1, 0, 1), (1, 0, 1), (1, 0, -1)])
    return Mesh(check_vector("The ground's center", center) + size / 2 * corners, np.array([[0, 1, 2, 3]]))


def terrain(size: float, height: Callable[[np.ndarray, np.ndarray], np.ndarray], divisions: int = 96) -> Mesh:
    """Return a closed block of land, `size` metres square about x = z = 0, which liquid can run down and pool in.

    height: gives the metres of its top at arrays of x and z. Its base is a twentieth of `size` under the lowest.
    divisions: the quads along each side. Its UVs are a view from above.
    """
    check_positive("The terrain's size", size)
    count = check_whole("The terrain's divisions", divisions, 1, 2048) + 1
    x, z = np.meshgrid(*[np.linspace(-size / 2, size / 2, count)] * 2, indexing="ij")
    y = np.asarray(height(x.copy(), z.copy()) if callable(height) else None)
    if y.dtype.kind not in "biuf" or y.shape not in ((), x.shape) or not np.isfinite(y).all():
        raise VitriolError("The terrain's height must be a function that gives a finite number for each x and z.")
    top, index = np.stack(np.broadcast_arrays(x, y, z), -1).reshape(-1, 3), np.arange(count**2).reshape(count, count)
    rim = np.concatenate([index[0, :-1], index[:-1, -1], index[-1, :0:-1], index[:0:-1, 0]])
    base = np.vstack([top[rim], np.zeros(3)])
    base[:, 1] = top[:, 1].min() - size / 20
    foot = len(top) + np.arange(len(rim))
    land = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], -1).reshape(-1, 4)
    sides = np.stack([rim, foot, np.roll(foot, -1), np.roll(rim, -1)], -1)
    under = np.stack([foot[::2], np.full(len(foot) // 2, foot[-1] + 1), np.roll(foot, -2)[::2], foot[1::2]], -1)
    points, faces = np.vstack([top, base]), np.vstack([land, sides, under])
    return Mesh(points, faces, (0.5 + points[faces][..., ::2] * (1, -1) / size).astype(np.float32))


def lathe(
    profile: Sequence[Sequence[float]] | np.ndarray, base: Sequence[float] = (0.0, 0.0, 0.0), segments: int = _SEGMENTS
) -> Mesh:
    """Spin a profile of (radius, height) points, in metres, about the vertical through `base`.

    Go up the outside. A profile that starts and ends at radius 0 gives a closed mesh. `v` runs along the profile.
    It has `segments` quads round.
    """
    radius, height = np.asarray(profile, np.float64).T
    around = np.arange(segments) / segments * 2 * np.pi
    rings = np.stack(
        np.broadcast_arrays(radius[:, None] * np.sin(around), height[:, None], np.cos(around) * radius[:, None]), -1
    )
    ring, segment = np.meshgrid(np.arange(len(radius) - 1), np.arange(segments), indexing="ij")
    ring = (ring.reshape(-1, 1) + np.array([0, 0, 1, 0, 1, 1])).reshape(-1, 3)
    segment = (segment.reshape(-1, 1) + np.array([0, 1, 1, 0, 1, 0])).reshape(-1, 3)
    faces = ring * segments + np.where(radius[ring] == 0, 0, segment % segments)
    along = np.concatenate([[0], np.cumsum(np.hypot(np.diff(radius), np.diff(height)))])
    uv = np.stack([segment / segments, along[ring] / along[-1]], -1).astype(np.float32)
    proper = (faces != np.roll(faces, 1, 1)).all(1)
    used, faces = np.unique(faces[proper], return_inverse=True)
    return Mesh(rings.reshape(-1, 3)[used] + base, faces.reshape(-1, 3), uv[proper])
