"""Splitting a merged mesh into the assets that it was made of."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vitriol.core.maths import shifted_by
from vitriol.core.mesh import Mesh
from vitriol.core.tracks import transformed
from vitriol.formats.meshes import with_faces
from vitriol.geometry.meshes.uv_transfer import UvSource
from vitriol.numerics.mesh_query import MeshQuery


class AssetSplit:
    """Gives each face of a `Merge`'s mesh to the asset that is nearest to its "rest", with that asset's UVs.

    poses: the (n, 4, 4) transforms that took the `assets` to where they were merged. "rest" is taken back through them.
    """

    def __init__(self, assets: Sequence[Mesh], poses: np.ndarray) -> None:
        posed = [replace(mesh, transform=pose @ mesh.transform) for mesh, pose in zip(assets, poses, strict=True)]
        self._origin, self._back = posed[0].bounds.mean(0), np.linalg.inv(poses)
        self._uvs = [None if mesh.uv is None else UvSource(mesh, self._origin) for mesh in posed]
        corners = [mesh.world_points[mesh.triangulated().faces] for mesh in posed]
        self._all, self._each = MeshQuery(np.concatenate(corners)), [MeshQuery(each) for each in corners]
        self._owners = np.repeat(np.arange(len(corners)), [len(each) for each in corners])

    def __call__(self, merged: Mesh) -> list[Mesh]:
        """Return a mesh for each asset. A single one keeps its quads; several are triangles."""
        pieces = [merged]
        if len(self._each) > 1:
            whole, owners = self._bordered(merged.triangulated())
            pieces = [
                replace(with_faces(whole, owners == n), transform=whole.transform) for n in range(len(self._each))
            ]
        return [self._dressed(*each) for each in zip(pieces, self._uvs, self._back, strict=True)]

    def _dressed(self, mesh: Mesh, uvs: UvSource | None, back: np.ndarray) -> Mesh:
        rest = mesh.attributes["rest"]
        uv = None if uvs is None else uvs.corner_uvs(Mesh(shifted_by(rest, -self._origin), mesh.faces))
        return replace(mesh, uv=uv, attributes=mesh.attributes | {"rest": transformed(back, rest).astype(np.float32)})

    def _bordered(self, mesh: Mesh) -> tuple[Mesh, np.ndarray]:
        """Return triangles with points slid on to the borders between assets, and the asset of each face.

        Of each edge that crosses a border, the nearer end goes to it. Whole faces alone would make a staircase.
        """
        rest = mesh.attributes["rest"].astype(np.float64)
        squares, nearest, _ = self._all.closest(rest)
        owners, start, end = self._owners[nearest], mesh.faces.ravel(), np.roll(mesh.faces, -1, 1).ravel()
        crosses = owners[start] != owners[end]
        near, far = np.concatenate([[start[crosses], end[crosses]], [end[crosses], start[crosses]]], 1)
        gaps = np.empty(len(near))  # How much further the other end's asset is than a point's own.
        for asset in np.unique(owners[far]):
            chosen = owners[far] == asset
            gaps[chosen] = np.sqrt(self._each[asset].closest(rest[near[chosen]]).squares)
        gaps = np.maximum(gaps - np.sqrt(squares[near]), 1e-30)
        shares = gaps / (gaps + np.roll(gaps, len(gaps) // 2))
        order = np.argsort(shares, kind="stable")[: np.count_nonzero(shares <= 0.5)]
        moves = order[np.unique(near[order], return_index=True)[1]]
        near, far, shares = near[moves], far[moves], shares[moves]

        def slid(values: np.ndarray) -> np.ndarray:
            result = values.copy()
            result[near] += np.einsum("n,n...->n...", shares, values[far] - values[near])
            return result

        kept = np.ones(len(rest), bool)
        kept[near] = False
        corner = np.take_along_axis(mesh.faces, kept[mesh.faces].argmax(1)[:, None], 1)[:, 0]
        attributes = {name: slid(values) for name, values in mesh.attributes.items()}
        return replace(mesh, points=slid(mesh.points), attributes=attributes), owners[corner]
