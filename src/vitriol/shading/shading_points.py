"""Shading points: the places on a mesh or on particles at which signals are evaluated."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Floats, Ints, in_runs_of, qd, simd_kernel
from vitriol.core.errors import VitriolError, unknown
from vitriol.core.mesh import SIMULATED_VELOCITY, Mesh
from vitriol.core.particles import Particles
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.rows import prefetch
from vitriol.numerics.simd.vectors import store_run
from vitriol.shading.mesh_batch import MeshBatch


def attribute_names(element: Mesh | Particles | MeshBatch) -> list[str]:
    """Return the names of the values that a mesh or particles have at each point."""
    holder: Any = element.members[0] if isinstance(element, MeshBatch) else element
    return list(getattr(holder, "attributes", holder))


def attribute_values(element: Any, name: str) -> np.ndarray:
    """Return one of those values of a mesh or particles, for every point."""
    return np.asarray(element.attributes[name]) if hasattr(element, "faces") else element.buffer(name).read()


def public_attributes(element: Mesh | Particles) -> dict[str, np.ndarray]:
    """Return the attributes that users see and files hold: those with no leading underscore."""
    return {name: attribute_values(element, name) for name in attribute_names(element) if not name.startswith("_")}


def rows_of(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return some rows of (n, width) values, which keep their order in memory."""
    return values.take(rows, 0) if values.flags.c_contiguous else values.T.take(rows, 1).T


class ShadingPoints:
    """The shading points (`sites`) of one element at one time: its own points, or places within its faces.

    corners, weights: (k, n) indices of points, and their barycentric weights in each of n places.
    blur: (n,) filter widths in metres, so that patterns can leave out finer detail.
    span: metres that each place stands for, if they sample a whole surface. Thin lines that keep their mean may
        widen to it.
    memo: the results of `derived`, shared by all shading points on one element.
    eye: the camera's place in the world, if they are what it sees.
    """

    element: Any

    def __init__(
        self,
        element: Mesh | Particles | MeshBatch,
        time: float = 0.0,
        corners: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        blur: np.ndarray | None = None,
        span: float = 0.0,
        memo: dict[Hashable, np.ndarray] | None = None,
        eye: np.ndarray | None = None,
    ) -> None:
        self.element, self.eye = element, eye
        self._parent: tuple[dict[int, tuple[object, np.ndarray]], np.ndarray] | None = None
        self._subsets: dict[int, tuple[np.ndarray, ShadingPoints]] = {}
        self._is_mesh = hasattr(element, "faces")
        self._points = self.element.points if self._is_mesh else self.element.buffer("position").read()
        self._corners, self._weights = corners, weights
        self.time, self.span, self.memo = time, span, {} if memo is None else memo
        self.count = len(self._points) if corners is None else corners.shape[1]
        self.blur = np.zeros(self.count, np.float32) if blur is None else blur
        self._interpolated: dict[Hashable, Any] = {}
        # Layers of a material share signals, which are evaluated once. Holding each keeps its id unique.
        self.results: dict[int, tuple[object, np.ndarray]] = {}

    @property
    def local(self) -> np.ndarray:
        """The places in object space, as (n, 3)."""
        return self.once(("local",), lambda: self.interpolate(self._points))

    def subset(self, mask: object, chosen: np.ndarray) -> "tuple[np.ndarray, ShadingPoints]":
        """Return the rows that the signal `mask` has `chosen`, and those as sites, which reuse the results here."""
        if id(mask) not in self._subsets:
            rows = np.flatnonzero(chosen)
            corners = rows[None] if self._corners is None else self._corners.take(rows, 1)
            weights = None if self._weights is None else self._weights.take(rows, 1)
            part = ShadingPoints(self.element, self.time, corners, weights, self.blur.take(rows), self.span, self.memo)
            part._parent, part.eye = (self.results, rows), self.eye
            self._subsets[id(mask)] = rows, part
        return self._subsets[id(mask)]

    def cached_in_parent(self, signal: object) -> np.ndarray | None:
        """Return a signal's values if they are cached in the sites that these are a subset of."""
        if self._parent is None or id(signal) not in self._parent[0]:
            return None
        values = self._parent[0][id(signal)][1]
        return values if len(values) == 1 else rows_of(values, self._parent[1])

    def has(self, name: str) -> bool:
        return name == "world" or name in attribute_names(self.element)

    def attribute(self, name: str) -> np.ndarray:
        """Return an attribute as (n, width). "world" is the position in the world, as float64."""
        return self.once(name, self._world if name == "world" else lambda: self.interpolate(self._stored(name)))

    def derived(self, key: Hashable, make: Callable[[Any], np.ndarray]) -> np.ndarray:
        """Return as `attribute` does the (points, width) values that `make` computes, once, from the whole element."""
        if key not in self.memo:
            owner = self.element
            self.memo[key] = (
                np.concatenate([*map(make, owner.members)]) if isinstance(owner, MeshBatch) else make(owner)
            )
        return self.once(key, lambda: self.interpolate(self.memo[key]))

    def once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """Return what `make` works out for these places, which it is asked for only once."""
        if key not in self._interpolated:
            self._interpolated[key] = make()
        return self._interpolated[key]

    def shifted(self, change: np.ndarray) -> "ShadingPoints":
        """Return the places between points whose weights differ from these by `change`."""
        assert self._weights is not None
        return ShadingPoints(
            self.element, self.time, self._corners, self._weights + change, self.blur, self.span, self.memo
        )

    def _stored(self, name: str) -> np.ndarray:
        if name not in (names := attribute_names(self.element)):
            raise unknown("attribute", name, names)
        name = SIMULATED_VELOCITY if name == "velocity" and SIMULATED_VELOCITY in names else name
        values = (
            self.element.joined(name) if isinstance(self.element, MeshBatch) else attribute_values(self.element, name)
        )
        if values.shape[:1] != (len(self._points),) or values.ndim > 2 or values.dtype.kind not in "biuf":
            raise VitriolError(
                f"The attribute '{name}' is {values.dtype} of shape {values.shape}; "
                f"give a number or a row of numbers for each of the {len(self._points)} points."
            )
        return values[:, None] if values.ndim == 1 else values

    def _world(self) -> np.ndarray:
        if isinstance(self.element, MeshBatch):
            return self.interpolate(self.element.world_points)
        local = self.interpolate(self._points).astype(np.float64, copy=False)
        if not self._is_mesh:
            return local + self.element.origin
        linear, shift = self.element.transform[:3, :3], self.element.transform[:3, 3]
        if not np.array_equal(linear, np.eye(3)):
            local = np.einsum("ij,jn->in", linear, np.ascontiguousarray(local.T)).T
        return np.add(local, shift, order="F") if shift.any() else local

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        """Return (points, width) values at the sites."""
        kind = np.float64 if values.dtype == np.float64 else np.float32
        if self._corners is None:
            return values.astype(kind, copy=False)
        is_packed = values.dtype == np.float32 and values.flags.c_contiguous
        if (
            self._weights is not None
            and self._weights.dtype == np.float32
            and len(self._weights) in (3, 4)
            and is_packed
        ):
            result = np.empty((self.count, values.shape[1]), np.float32)
            shares = (self._corners.astype(np.int32, copy=False).ravel(), self._weights.ravel(), len(self._corners))
            _blend(values.ravel(), values.shape[1], *shares, self.count, result.reshape(-1))
            return result
        first, *others = (values.take(corner, 0).astype(kind, copy=False) for corner in self._corners)
        if self._weights is None:
            return first
        # Differences keep a constant exact, and a large position as precise as it was.
        changes = (
            np.multiply(other - first, share[:, None], order="F")
            for other, share in zip(others, self._weights[1:], strict=True)
        )
        return np.add(first, sum(changes), order="F")


@simd_kernel
def _blend(values: Floats, width: int, corners: Ints, weights: Floats, sides: int, count: int, result: Floats) -> None:
    in_runs_of(1024)
    for n in range(count):
        for side in qd.static((0, 2)):
            prefetch(values, corners[side * count + qd.min(n + 16, count - 1)] * width)
        a, b, c = [corners[side * count + n] * width for side in qd.static(range(3))]
        d, u, v, w = a, weights[count + n], weights[2 * count + n], 0.0
        if sides == 4:
            d, w = corners[3 * count + n] * width, weights[3 * count + n]
        column = 0
        for run in qd.static((8, 3, 1)):
            while column + run <= width:
                first = load_run(values, a + column, run)
                second, third, fourth = [load_run(values, at + column, run) - first for at in qd.static((b, c, d))]
                store_run(result, n * width + column, first + (second * u + third * v + fourth * w))
                column += run
