"""A frame's exposure, and the motions that no element stores: those of the camera and of transforms."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from vitriol.core.camera import ASPECT, Camera
from vitriol.core.mesh import Mesh
from vitriol.core.tracks import transformed


@dataclass(frozen=True, eq=False)
class Shutter:
    """An exposure of some simulated `seconds`, centred on its frame.

    drift: 4×4, from a place in the world to the velocity that the camera's motion seems to give it.
    rates: for meshes whose transforms change, 4×4 from a point in object space to its velocity in the world.
    """

    seconds: float = 0.0
    drift: np.ndarray = field(default_factory=lambda: np.zeros((4, 4)))
    rates: Mapping[str, np.ndarray] = field(default_factory=dict)

    def drift_in(self, to_view: np.ndarray) -> np.ndarray:
        """Return the drift in view units, as the 12 float32 of its first three rows."""
        return (to_view @ self.drift @ np.linalg.inv(to_view))[:3].astype(np.float32).ravel()


CLOSED = Shutter()


def camera_drift(camera: Camera, time: float, seconds: float) -> np.ndarray:
    """Return a `Shutter`'s drift, for a camera's moves, turns and zooms over some seconds round a time."""
    opens, middle, closes = (projection(camera.at(time + share * seconds)) for share in (-0.5, 0.0, 0.5))
    return np.linalg.solve(middle, closes - opens) / seconds


def projection(camera: Camera) -> np.ndarray:
    """Return the 4×4 from the world to a space in which x and y over the depth are a place in the picture."""
    lens = np.eye(4)
    lens[:2, :2] /= math.tan(math.radians(camera.fov) / 2)
    lens[:2, 2] = np.multiply(camera.offset, 2 * ASPECT / camera.gate[0])
    return lens @ np.linalg.inv(camera.transform)


def transform_rate(mesh: Mesh, other: Mesh, seconds: float) -> np.ndarray | None:
    """Return a `Shutter`'s rate for a mesh that was `other` some seconds ago, or None if its transform is at rest.

    Its middle goes straight and it turns about that, which a difference of matrices would not do.
    """
    from scipy.spatial.transform import Rotation

    now, then = mesh.transform, other.transform
    if np.array_equal(now, then) or not (len(mesh.points) and len(other.points)):
        return None
    if not np.linalg.det(now) * np.linalg.det(then) > 0:
        return None
    box, carried = mesh.bounds, dataclasses.replace(other, transform=now).bounds
    if np.abs(other.bounds - box).max() < 0.1 * np.abs(carried - box).max():  # It has only changed its object space.
        return None
    left, stretches, right = np.linalg.svd(now[:3, :3] @ np.linalg.inv(then[:3, :3]))
    spin = np.cross(np.eye(3), Rotation.from_matrix(left @ right).as_rotvec()) + left * np.log(stretches) @ left.T
    middle, rate = box.mean(0), np.zeros((4, 4))
    travel = middle - transformed(then @ np.linalg.inv(now), middle[None])[0]
    rate[:3] = np.column_stack([spin, travel - spin @ middle])
    return rate @ now / seconds
