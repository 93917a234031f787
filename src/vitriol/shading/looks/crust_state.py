"""The per-point inputs of lava's crust, computed once a frame from a mesh's attributes."""

from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.maths import smoothstep
from vitriol.core.mesh import Mesh
from vitriol.shading.looks.strain import principal_stretches, smoothed_gradient
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import evaluate

STAGGER = 0.28
"""The share of the time between keys by which half of the rafts are undistorted before their key, and half after it."""


class CrustColumn(IntEnum):
    """The columns of a point's inputs."""

    REST = 0  # On the last key, then on the next.
    STAGGER = 6  # For each key, from its rest to that of its late rafts. Its early ones lie as far the other way.
    HEADING = 12  # The way that ropes bow.
    HANDOVER = 15  # The share of the fade's time that has gone.
    SPEED = 16  # From 0, still, to 1, flowing.
    DISTORTION = 17  # From 0 to 1, how badly the pattern is distorted: on each key's early rafts, then its late ones.
    COMPRESSION = 21  # Likewise, how many times finer it has become.
    SIZE = 25


def _read(mesh: Mesh, name: str, width: int, missing: Any = None) -> np.ndarray:
    if missing is not None and name not in mesh.attributes:
        return np.broadcast_to(np.asarray(missing, np.float32), (len(mesh.points), width))
    values = evaluate(name, ShadingPoints(mesh))
    if values.shape[1] != width:
        raise VitriolError(f"The attribute '{name}' has {values.shape[1]} numbers a point; lava needs {width}.")
    return values.astype(np.float32, copy=False)


def _check_mesh(element: Any) -> None:
    if not isinstance(element, Mesh):
        raise VitriolError("Lava's crust needs a mesh, and was given particles. Mesh them first.")


def flow_direction(mesh: Mesh, size: float) -> np.ndarray:
    """Return the way downstream. On still lava that is the way that it grows older, which time does not change."""
    _check_mesh(mesh)
    normals, ages = _read(mesh, "normal", 3), _read(mesh, "age", 1, 0.0)[:, 0]
    if not len(ages):
        return normals
    # The underside has ages of its own, which must not steer the top.
    heading = smoothed_gradient(mesh.points, ages, np.maximum(normals[:, 1], 0) + 0.02, size) + [2e-3, 1e-3, 1e-3]
    return _tangents(_tangents(heading, normals) + _read(mesh, "velocity", 3, 0.0) * (1.2 / size), normals)


def _tangents(vectors: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Return unit vectors that lie in the surface."""
    flat = vectors - normals * np.einsum("ni,ni->n", vectors, normals)[:, None]
    return (flat / np.sqrt(np.einsum("ni,ni->n", flat, flat) + 1e-12)[:, None]).astype(np.float32)


def crust_columns(mesh: Mesh, size: float) -> np.ndarray:
    """Return a `CrustColumn` for each point."""
    heading, rest = flow_direction(mesh, size), _read(mesh, "rest", 3)
    rests = [rest, _read(mesh, "rest_next", 3, rest)]
    staggers = [STAGGER * _read(mesh, name, 3, 0.0) for name in ("travel", "travel_next")]
    sides = (-1, 1) if "travel" in mesh.attributes else (0,)
    maps = [place + side * stagger for place, stagger in zip(rests, staggers, strict=True) for side in sides]
    least, most = np.stack(principal_stretches(mesh, maps), 2).repeat(2 // len(sides), 2).transpose(1, 0, 2)
    gone = 0.5 - np.sin(np.arcsin(1 - 2 * _read(mesh, "handover", 1, 0.0).clip(0, 1)) / 3)  # It undoes a smoothstep.
    distortion = smoothstep((np.maximum(1 / (least + 1e-3), 0.65 * most) - 2.0) / 4.5)
    speed = smoothstep(np.linalg.norm(_read(mesh, "velocity", 3, 0.0), axis=1, keepdims=True) / size)
    columns = [*(each / size for each in (*rests, *staggers)), heading, gone, speed, distortion, most]
    return np.concatenate(columns, 1, dtype=np.float32)


def crust_strain(mesh: Mesh, size: float) -> np.ndarray:
    """Return for each point how hard it is pulled apart, how fast it advances, and how deep it is sunk: 1 is much."""
    _check_mesh(mesh)
    normals, velocity = _read(mesh, "normal", 3), _read(mesh, "velocity", 3, 0.0)
    # The rate holds steady through a key, where the stretch itself starts again from 1.
    rate = (principal_stretches(mesh, [mesh.points + 0.02 * velocity])[0][:, 1] - 1) / 0.02
    pulled = np.clip(rate / 4, 0, 2) + 0.4 * np.log2(np.clip(_read(mesh, "stretch", 1, 1.0)[:, 0], 0.7, 3))
    advance = np.einsum("ni,ni->n", velocity, normals) / size
    sunk = -np.einsum("ni,ni->n", _read(mesh, "displacement", 3, 0.0), normals) / size
    return np.stack([pulled, smoothstep((advance - 0.25) / 1.0), smoothstep(sunk / 0.14)], 1, dtype="f")
