"""Mean curvature that is smooth in space and steady in time, for driving materials (Dwivedi and others 2020)."""

import math
from collections.abc import Sequence

import numpy as np

from vitriol.core.compute.kernels import Floats, IVecs, Vecs, in_order, kernel, qd
from vitriol.core.errors import VitriolError, check_positive
from vitriol.core.maths import shifted_by, unit
from vitriol.core.mesh import Mesh
from vitriol.geometry.particle_grid import SPLINE_VARIANCE, ParticleGrid
from vitriol.geometry.voxels.patches import corners_of
from vitriol.geometry.voxels.repair import repair
from vitriol.numerics.mesh_query import areas


class Curvature:
    """The mean curvature of a mesh as it deforms: `Curvature(rest, 0.002)(mesh, before=[...], after=[...])`.

    It is in 1/m at each point: 1/r on a ball, and negative in creases. The mesh may be open, unwelded or flipped.

    radius: the width of the blur (its standard deviation), in metres on the mesh at rest. Below a third of an
        edge's length it makes no difference.
    """

    def __init__(self, rest: Mesh, radius: float) -> None:
        if not isinstance(rest, Mesh) or not len(rest.faces):
            raise VitriolError("Curvature needs a Mesh with faces; give the mesh at rest.")
        check_positive("Curvature's radius", radius)
        points, faces = rest.world_points - rest.bounds[0], rest.triangulated().faces
        edge = max(math.sqrt(2 * areas(points[faces]).mean()), 1e-12)
        repaired = repair(points / edge * 20, faces, np.zeros(len(faces), np.int64))
        self._faces = np.concatenate([repaired.solid_faces[~repaired.capping], repaired.sheet_faces]).astype(np.int32)
        # Blurring at rest keeps the sides of a fold apart, and the weights the same on every frame.
        self._lattice = _lattice(points, max(radius, edge / 3))
        self._count = len(points)
        self._known: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []  # Points, transform and curvature.

    def __call__(self, mesh: Mesh, before: Sequence[Mesh] = (), after: Sequence[Mesh] = ()) -> np.ndarray:
        """Return the curvature at a deformed mesh's points, averaged with the frames just `before` and `after` it.

        Both are in order of time. As many of each are used, so that nothing lags. Frames that the last call saw
        are not measured again.
        """
        reach = min(len(before), len(after))
        window = [*list(before)[len(before) - reach :], mesh, *list(after)[:reach]]
        known, total = [], np.zeros(self._count, np.float32)
        for n, each in enumerate(window):
            if not isinstance(each, Mesh) or len(each.points) != self._count:
                raise VitriolError(
                    f"Curvature was given something other than a mesh of {self._count:,} points, as at rest. "
                    "Give the deformed mesh, before it is merged."
                )
            known.append(self._of(each))
            total += known[-1][2] * np.float32((reach + 1 - abs(n - reach)) / (reach + 1) ** 2)
        self._known = known
        return total

    def _of(self, mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        for points, transform, found in self._known:
            if np.array_equal(transform, mesh.transform) and np.array_equal(points[::64], mesh.points[::64]):
                if np.array_equal(points, mesh.points):
                    return points, transform, found
        world = mesh.world_points
        found = _measured(self._lattice, shifted_by(world, -world[0]).astype(np.float32), self._faces)
        return mesh.points.copy(), np.array(mesh.transform), found


def curvature_from_normals(points: np.ndarray, faces: np.ndarray, normals: np.ndarray, radius: float) -> np.ndarray:
    """As `Curvature`, for clean triangles of float32 points whose normals are known."""
    return _bending(_lattice(points, radius), points, faces, normals)


def _lattice(points: np.ndarray, radius: float) -> ParticleGrid:
    """Return the points on cells of such a size that spreading and reading back blurs by `radius`."""
    return ParticleGrid(points * (math.sqrt(2 * SPLINE_VARIANCE) / radius), 2)


def _measured(lattice: ParticleGrid, points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    sums = np.zeros_like(points)
    _add_normals(points, faces, len(faces), sums)
    return _bending(lattice, points, faces, unit(sums.astype(np.float64)).astype(np.float32))


def _bending(lattice: ParticleGrid, points: np.ndarray, faces: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Blur the faces' total curvature and their area apart and then divide, so that slivers count for little."""
    totals, sizes = np.zeros(len(points), np.float32), np.zeros(len(points), np.float32)
    _integrate(points, faces, normals, len(faces), totals, sizes)
    total, size = lattice.read(lattice.spread(totals, sizes), lattice.at)
    return total / np.maximum(size, np.float32(1e-30))


@kernel
def _add_normals(points: Vecs, faces: IVecs, count: int, sums: Vecs) -> None:
    """Weigh faces as Max 1999 does, which is exact on a ball however uneven its triangles are."""
    in_order()
    for face in range(count):
        a, b, c = corners_of(points, faces, face)
        squares = qd.Vector([(b - a).norm_sqr(), (c - b).norm_sqr(), (a - c).norm_sqr()])
        if squares.sum() > 1e-18:  # The product of two must not round to zero.
            squares += 1e-3 / 3 * squares.sum()
            facing, corners = (b - a).cross(c - b), faces[face]
            for k in qd.static(range(3)):
                qd.atomic_add(sums[corners[k]], facing / qd.max(squares[k] * squares[(k + 2) % 3], 2e-38))


@kernel
def _integrate(points: Vecs, faces: IVecs, normals: Vecs, count: int, totals: Floats, sizes: Floats) -> None:
    """Add each face's curvature and area to its corners. Mean curvature is half the divergence of the normal."""
    in_order()
    for face in range(count):
        a, b, c = corners_of(points, faces, face)
        at_a, at_b, at_c = corners_of(normals, faces, face)
        facing, corners = (b - a).cross(c - a), faces[face]
        total = facing.normalized(1e-36).dot((a - c).cross(at_b - at_a) + (b - a).cross(at_c - at_a)) / 4
        for k in qd.static(range(3)):
            qd.atomic_add(totals[corners[k]], total)
            qd.atomic_add(sizes[corners[k]], facing.norm() / 2)
