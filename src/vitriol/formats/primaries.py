"""Converting linear colours between Rec. 709 and other primaries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_D65, _ACES_WHITE = (0.3127, 0.329), (0.32168, 0.33767)
REC_709 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, *_D65)
PRIMARIES = {
    "lin_rec709_scene": REC_709,
    "lin_ap1_scene": (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, *_ACES_WHITE),
    "lin_ap0_scene": (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, *_ACES_WHITE),
    "lin_p3d65_scene": (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, *_D65),
    "lin_rec2020_scene": (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, *_D65),
}
"""The x and y of red, green, blue and white, by the Color Interop Forum's names."""
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


def to_rec709(primaries: Sequence[float]) -> np.ndarray:
    """Return the 3×3 matrix from colours with these primaries. White stays white, by Bradford's adaptation."""
    return np.linalg.solve(_to_cones(REC_709), _to_cones(primaries)).astype(np.float32)


def _to_cones(primaries: Sequence[float]) -> np.ndarray:
    """Return the matrix from colours to the responses of the cones, as shares of those to white."""
    x, y = np.reshape(primaries, (4, 2)).T
    cones = _BRADFORD @ np.array([x, y, 1 - x - y])
    return cones[:, :3] * np.linalg.solve(cones[:, :3], cones[:, 3]) / cones[:, 3:]


@dataclass(frozen=True, eq=False)
class LinearSpace:
    """A colour space that is a `matrix` away from linear Rec. 709, and what an OpenEXR `header` says of it."""

    name: str
    matrix: np.ndarray
    header: Mapping[str, Any]

    @classmethod
    def of(cls, name: str, matrix: np.ndarray) -> "LinearSpace":
        for label, primaries in PRIMARIES.items():
            if np.allclose(to_rec709(primaries) @ matrix, np.eye(3), atol=2e-3):
                return cls(name, matrix, {"chromaticities": primaries, "colorInteropID": label})
        # A matrix does not tell which white was meant, so these are the primaries as adapted to D65.
        xyz = np.linalg.solve(_BRADFORD, (_BRADFORD @ _xyz(_D65))[:, None] * _to_cones(REC_709)) @ np.linalg.inv(matrix)
        xyz = np.column_stack([xyz, xyz.sum(1)])
        return cls(name, matrix, {"chromaticities": tuple((xyz[:2] / xyz.sum(0)).T.ravel().tolist())})

    def from_rec709(self, colours: np.ndarray) -> np.ndarray:
        return colours if self is LINEAR_REC_709 else colours @ self.matrix.T

    def to_rec709(self, colours: np.ndarray) -> np.ndarray:
        return colours if self is LINEAR_REC_709 else colours @ np.linalg.inv(self.matrix).T


def _xyz(chromaticity: Sequence[float]) -> np.ndarray:
    return np.array([*chromaticity, 1 - sum(chromaticity)])


LINEAR_REC_709 = LinearSpace.of("Linear Rec.709", np.eye(3, dtype=np.float32))
