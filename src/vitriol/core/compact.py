"""A mesh that was cut from a solid, stored without what its arrays repeat of each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.lasting import LastingArray
from vitriol.core.mesh import Mesh
from vitriol.core.record import record
from vitriol.core.rounding import SHADING, Precision

_FEW = 2048  # Points, under which there is nothing to gain.


@record("compact")
@dataclass(frozen=True, eq=False)
class Compact:
    """A `mesh` with "rest", from voxels of `cell` metres. It is read back as a Mesh.

    Its points are stored as shifts from "rest", which are mostly zero, and its UVs by point, but for those at seams.
    """

    mesh: Mesh
    cell: float

    @classmethod
    def if_large(cls, mesh: Mesh, cell: float) -> "Compact | Mesh":
        return mesh if len(mesh.points) < _FEW or isinstance(mesh.points, LastingArray) else cls(mesh, cell)

    def roundings(self) -> dict[str, Precision]:
        scale = max(float(np.abs(self.mesh.transform[:3, :3]).max()), 1.0)
        shifts, uv = Precision(self.cell / 2048 / scale, levels=0), Precision(2**-18, levels=0)
        return SHADING | {"shifts": shifts, "uv": uv, "depth": Precision(self.cell / 128)}

    def to_record(self) -> dict[str, Any]:
        mesh, uv = self.mesh, self.mesh.uv
        stored: dict[str, Any] = {"faces": mesh.faces, "attributes": mesh.attributes, "transform": mesh.transform}
        stored |= {"shifts": mesh.points - mesh.attributes["rest"], "uv": uv}
        if uv is not None and uv.dtype == np.float32:
            corners, pairs = mesh.faces.ravel(), np.ascontiguousarray(uv).view(np.uint64).ravel()
            by_point = np.zeros(len(mesh.points), np.uint64)
            by_point[corners] = pairs
            seams = np.flatnonzero(by_point.take(corners) != pairs).astype(np.int32)
            stored["uv"] = [by_point.view(np.float32).reshape(-1, 2), seams, uv.reshape(-1, 2)[seams]]
        return stored

    @classmethod
    def from_record(cls, shifts: np.ndarray, faces: np.ndarray, uv: Any, **stored: Any) -> Mesh:
        if isinstance(uv, list):
            by_point, seams, at_seams = uv
            uv = by_point.view(np.uint64).take(faces).view(np.float32).reshape(*faces.shape, 2)
            uv.reshape(-1, 2)[seams] = at_seams
        return Mesh(shifts + stored["attributes"]["rest"], faces, uv, **stored)
