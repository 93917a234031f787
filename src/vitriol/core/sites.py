"""The places on a mesh or on particles at which signals are worked out."""

from typing import TYPE_CHECKING, Any

import numpy as np

from vitriol.core.errors import VitriolError, unknown

if TYPE_CHECKING:
    from vitriol.core.mesh import Mesh
    from vitriol.core.particles import Particles


def attribute_names(element: "Mesh | Particles") -> list[str]:
    """Return the names of the values that a mesh or particles have at each point."""
    holder: Any = getattr(element, "attributes", element)
    return list(holder)


class Sites:
    """An element's points at one time, or places between them.

    corners, weights: (k, n) indices of points, and their shares in each of n places.
    blur: (n,) metres over which each place is seen, so that patterns can leave out finer detail.
    """

    def __init__(
        self,
        element: "Mesh | Particles",
        time: float = 0.0,
        corners: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        blur: np.ndarray | None = None,
    ) -> None:
        self._element: Any
        self._element = element
        self._is_mesh = hasattr(element, "faces")
        self._points = self._element.points if self._is_mesh else self._element.buffer("position").read()
        self._corners, self._weights = corners, weights
        self.time = time
        self.count = len(self._points) if corners is None else corners.shape[1]
        self.blur = np.zeros(self.count, np.float32) if blur is None else blur
        self._read: dict[str, np.ndarray] = {}
        # Layers of a material share signals, which are worked out once. Holding each keeps its id unique.
        self.known: dict[int, tuple[object, np.ndarray]] = {}

    def has(self, name: str) -> bool:
        return name == "world" or name in attribute_names(self._element)

    def attribute(self, name: str) -> np.ndarray:
        """Return an attribute as (n, width). "world" is the position in the world, as float64."""
        if name not in self._read:
            self._read[name] = self._world() if name == "world" else self._between(self._stored(name))
        return self._read[name]

    def _stored(self, name: str) -> np.ndarray:
        if name not in (names := attribute_names(self._element)):
            raise unknown("attribute", name, names)
        values = np.asarray(self._element.attributes[name] if self._is_mesh else self._element.buffer(name).read())
        if values.shape[:1] != (len(self._points),) or values.ndim > 2 or values.dtype.kind not in "biuf":
            raise VitriolError(
                f"The attribute '{name}' is {values.dtype} of shape {values.shape}; "
                f"give a number or a row of numbers for each of the {len(self._points)} points."
            )
        return values[:, None] if values.ndim == 1 else values

    def _world(self) -> np.ndarray:
        local = self._between(self._points).astype(np.float64)
        if not self._is_mesh:
            return local + self._element.origin
        return np.einsum("ij,nj->ni", self._element.transform[:3, :3], local) + self._element.transform[:3, 3]

    def _between(self, values: np.ndarray) -> np.ndarray:
        kind = np.float64 if values.dtype == np.float64 else np.float32
        if self._corners is None:
            return values.astype(kind, copy=False)
        first, *others = (values.take(corner, 0).astype(kind, copy=False) for corner in self._corners)
        if self._weights is None:
            return first
        # Differences keep a constant exact, and a large position as precise as it was.
        return first + sum(
            (other - first) * share[:, None] for other, share in zip(others, self._weights[1:], strict=True)
        )
