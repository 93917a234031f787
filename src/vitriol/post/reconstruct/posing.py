"""Giving a character's mesh, which was cut at rest, the pose of its animation."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from vitriol.core.deforming import GIVEN
from vitriol.core.maths import smoothstep, unit
from vitriol.core.mesh import Mesh
from vitriol.core.patched import POINT
from vitriol.core.tracks import transformed
from vitriol.geometry.skins.frames import cofactors, gradients
from vitriol.geometry.skins.skin import Skin
from vitriol.geometry.solids.solid import Solid
from vitriol.numerics.mesh_query import areas

BOUND_TO, BOUND_BY = "_corners", "_weights"
"""The attributes with the corners and weights of the place on the skin that each point is on, or nearest to."""
_DEEP_CELLS = 3.0  # From this depth on, a point moves with the cage alone.


def with_binding(mesh: Mesh) -> Mesh:
    """Return an animation's mesh with each point bound to itself."""
    count = len(mesh.points)
    corners, weights = np.arange(count, dtype=np.int32).repeat(3).reshape(-1, 3), np.tile([1.0, 0.0, 0.0], (count, 1))
    kept = {name: values for name, values in mesh.attributes.items() if name != "velocity"}
    return replace(mesh, attributes=kept | {BOUND_TO: corners, BOUND_BY: weights})


def lasting_skin(last: Skin | None, skin: Skin | None) -> Skin | None:
    """Return an earlier frame's skin if it equals this one's, since it has already found the poses round this time."""

    def arrays(each: Skin) -> list[Any]:
        moves = [(one.times, one.points, one.mesh.points, one.mesh.transform) for one in each.animations.values()]
        own = list(each.animations), list(each.given), each.cell, each.origin
        return [*own, *each.given.values(), *each.cage.to_record().values(), *itertools.chain(*moves)]

    return last if last and skin and all(map(_is_equal, arrays(last), arrays(skin))) else skin


def _is_equal(first: Any, second: Any) -> bool:
    """Compare arrays, unless they are one in memory, as the constant ones of a clip's frames are."""
    first, second = np.asarray(first), np.asarray(second)
    return first.__array_interface__ == second.__array_interface__ or np.array_equal(first, second)


def bent(solid: Solid, skin: Skin | None, piece: int, name: str, mesh: Mesh) -> Mesh:
    """Return what is left of an asset in one of a solid's pieces, in the pose that it has now, with "velocity"."""
    assert skin is not None
    pose = _SkinPose(skin, solid.cell, name, mesh)
    time, attributes = solid.bend_times(solid.time)[piece], dict(mesh.attributes)
    before, after, rate = pose.animation.span_round(time)
    points, moves = pose.points(time), rate and piece not in solid.freed
    velocity = (pose.points(after) - pose.points(before)) * rate if moves else np.zeros_like(points)
    in_object = np.linalg.solve(mesh.transform, pose.animation.mesh.transform)  # A large mesh is cut in the world.
    if not np.array_equal(mesh.transform, pose.animation.mesh.transform):
        points, velocity = transformed(in_object, points), velocity @ in_object[:3, :3].T
    if "normal" in attributes:
        turns = cofactors(in_object[:3, :3] @ pose.turns_at(slice(None))(time) @ np.linalg.inv(in_object[:3, :3]))
        attributes["normal"] = unit(np.einsum("nij,nj->ni", turns, attributes["normal"])).astype(np.float32)
    attributes = {name: values for name, values in attributes.items() if name not in (BOUND_TO, BOUND_BY, POINT)}
    attributes["velocity"], rest = velocity.astype(np.float32), attributes["rest"]
    attributes[GIVEN] = pose.as_given(skin.given[name]).astype(rest.dtype) if name in skin.given else rest
    return replace(mesh, points=points.astype(mesh.points.dtype), attributes=attributes)


class _SkinPose:
    """The points of a cut mesh at any time, in its animation's object space.

    One on the skin stays on its triangle. One under it follows the cage, which is smooth where the nearest triangle
    changes, and is drawn toward its triangle's frame the shallower it is, so that a wound's rim stays shut.
    """

    def __init__(self, skin: Skin, cell: float, name: str, mesh: Mesh) -> None:
        self.animation, self._skin = skin.animations[name], skin
        self._corners, self._weights = mesh.attributes[BOUND_TO], mesh.attributes[BOUND_BY]
        self._to_object = np.linalg.inv(self.animation.mesh.transform)
        self._blend = _blending(self._corners, self._weights, len(self.animation.mesh.points))
        self._under = np.flatnonzero(mesh.attributes["cut"])
        self._rest = transformed(mesh.transform, mesh.points[self._under])
        nearest = self._on_skin(self.animation.mesh.points)[self._under]
        self._offsets = transformed(self._to_object, self._rest) - nearest
        self._depths = np.linalg.norm(self._offsets, axis=1, keepdims=True)
        self._share = smoothstep(mesh.attributes["depth"][self._under, None] / (_DEEP_CELLS * cell))
        self._turns_under = self.turns_at(self._under)

    def points(self, time: float) -> np.ndarray:
        points = self._on_skin(self.animation.points_at(time))
        if len(under := self._under):
            rigid = points[under] + np.einsum("nij,nj->ni", self._turns_under(time), self._offsets)
            pull = transformed(self._to_object, self._skin.moved(self._rest, time)) - rigid
            # Beside a limb that it touches at rest, the cage may take a point for one of that limb's.
            length = np.maximum(np.linalg.norm(pull, axis=1, keepdims=True), 1e-30)
            points[under] = rigid + self._share * np.minimum(self._depths / length, 1) * pull
        return points

    def as_given(self, given: np.ndarray) -> np.ndarray:
        """Return them in the world, on the mesh that had these points before another pose was chosen."""
        points = transformed(self.animation.mesh.transform, self._on_skin(given))
        if len(self._under):
            points[self._under] = self._skin.as_given(self._rest)
        return points

    def turns_at(self, which: np.ndarray | slice) -> Callable[[float], np.ndarray]:
        """Return a function of time: the skin's deformation gradient at some points, from the faces round each."""
        mesh, corners, weights = self.animation.mesh, self._corners[which], self._weights[which]
        faces, wanted = mesh.triangulated().faces, np.zeros(len(mesh.points), bool)
        wanted[corners] = True
        flags = wanted.take(faces)
        faces = faces.compress(flags[:, 0] | flags[:, 1] | flags[:, 2], 0)
        rest = mesh.points.take(faces, 0).astype(np.float64)
        sizes = areas(rest) + 1e-30
        shares = sizes[:, None] / np.bincount(faces.ravel(), sizes.repeat(3)).take(faces)
        means, blend = _blending(faces, shares, len(wanted)).T, _blending(corners, weights, len(wanted))

        def turns(time: float) -> np.ndarray:
            posed = self.animation.points_at(time).take(faces, 0).astype(np.float64)
            return (blend @ (means @ gradients(rest, posed, self._skin.pose(time).scale).reshape(-1, 9))).reshape(
                -1, 3, 3
            )

        return turns

    def _on_skin(self, points: np.ndarray) -> np.ndarray:
        return self._blend @ points.astype(np.float64)


def _blending(corners: np.ndarray, weights: np.ndarray, count: int) -> Any:
    """Return the sparse matrix that blends `count` rows by (n, 3) corners and weights."""
    from scipy.sparse import csr_array

    return csr_array((weights.ravel(), corners.ravel(), np.arange(0, corners.size + 1, 3)), (len(corners), count))
