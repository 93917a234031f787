"""Joining the pieces of an asset into one mesh in the world."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vitriol.core.maths import unit
from vitriol.core.mesh import Mesh
from vitriol.core.tracks import transformed


class PosedPiece(NamedTuple):
    """A piece's mesh at rest, its number, its 4×4 pose, and how that changes in a second."""

    mesh: Mesh
    piece: int
    pose: np.ndarray
    rate: np.ndarray


def asset_of(name: str) -> str:
    """Return "beam" for the fragment "beam/3", and any other name as it is."""
    asset, _, number = name.rpartition("/")
    return asset if asset and number.isdigit() else name


def joined(parts: Sequence[PosedPiece]) -> Mesh:
    """Return one mesh with the attribute "piece", and "velocity" if any moves. What only some have is 0 on the rest."""
    moving = any(part.rate.any() for part in parts)
    meshes = [
        dataclasses.replace(mesh, attributes=mesh.attributes | {"piece": np.full(len(mesh.points), piece, np.int32)})
        for mesh, piece, _, _ in parts
    ]
    if len(parts) == 1 and not moving and np.array_equal(parts[0].pose, np.eye(4)):
        return meshes[0]
    meshes = [posed(mesh, part.pose, part.rate, moving) for mesh, part in zip(meshes, parts, strict=True)]
    if len({mesh.faces.shape[1] for mesh in meshes}) > 1:
        meshes = [mesh.triangulated() for mesh in meshes]
    starts = np.cumsum([0, *(len(mesh.points) for mesh in meshes)]).tolist()
    faces = np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)])
    uv = None
    if any(mesh.uv is not None for mesh in meshes):
        uv = np.concatenate([np.zeros((*m.faces.shape, 2), np.float32) if m.uv is None else m.uv for m in meshes])
    attributes = {}
    for name, like in {name: np.asarray(v) for mesh in meshes for name, v in mesh.attributes.items()}.items():
        absent = np.zeros((1, *like.shape[1:]), like.dtype)
        attributes[name] = np.concatenate(
            [m.attributes[name] if name in m.attributes else absent.repeat(len(m.points), 0) for m in meshes]
        )
    return Mesh(np.concatenate([mesh.points for mesh in meshes]), faces, uv, attributes)


def posed(mesh: Mesh, pose: np.ndarray, rate: np.ndarray, moving: bool) -> Mesh:
    """Return a mesh in the world, with "velocity" if it is `moving`."""
    matrix, rate = pose @ mesh.transform, rate @ mesh.transform
    axes, attributes = matrix[:3, :3], dict(mesh.attributes)
    if "normal" in attributes:
        attributes["normal"] = unit(attributes["normal"] @ np.linalg.pinv(axes).astype(np.float32))
    if moving or "velocity" in attributes:
        own = attributes["velocity"] @ axes.T if "velocity" in attributes else 0
        attributes["velocity"] = (transformed(rate, mesh.points) + own).astype(np.float32)
    faces, uv = mesh.faces, mesh.uv
    if np.linalg.det(axes) < 0:  # The mirror is no longer in the transform, to say which side is out.
        faces, uv = faces[:, ::-1], None if uv is None else uv[:, ::-1]
    return Mesh(mesh.points @ axes.T + matrix[:3, 3], faces, uv, attributes)
