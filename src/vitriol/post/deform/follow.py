"""Wrapping drips that were simulated on a still mesh on to the same mesh as it deforms."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.core.compute.memory import check_memory
from vitriol.core.errors import VitriolError, check_positive, unknown
from vitriol.core.internal import internal
from vitriol.core.maths import shifted_by, smoothstep
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.tiles import TILE, TilesView, find_tile
from vitriol.geometry.meshes.scatter import downsampled, scatter, triangle_areas
from vitriol.numerics.binning import bin_particles
from vitriol.numerics.mesh_query import normals

NEIGHBOURS = 16
"""How many scattered points lie within the radius of a drip on a flat surface."""
LANDMARKS, NEAREST_LANDMARKS = 600, 10
"""About how many of them guide the drops that have no neighbours, and how many guide each."""


@internal("neighbours")
class Follow:
    """A wrap deformer for drips, bound to points scattered on `mesh` at rest. Call it with drips and the moved mesh.

    radius: how far a drip looks for scattered points, in metres. Make it about twice the thickest drip's depth.
        By default it is 4% of the mesh's longest side.
    """

    def __init__(self, mesh: Mesh, radius: float | None = None, seed: int = 0) -> None:
        from scipy.spatial import KDTree

        if not isinstance(mesh, Mesh) or not (area := triangle_areas(mesh).sum()) > 0:
            raise VitriolError("Follow's mesh has no faces; give the Mesh that the drips were simulated on.")
        self.radius = 0.04 * float(np.ptp(mesh.bounds, axis=0).max()) if radius is None else radius
        check_positive("Follow's radius", self.radius)
        count = max(math.ceil(NEIGHBOURS * area / (math.pi * self.radius**2)), 32)
        check_memory(f"Following a mesh within {self.radius:g} m", 400 * count, "Make Follow's radius larger.")
        self._rest = mesh.world_points
        self.scatter = scatter(mesh, count, seed)
        self.points = self.scatter.of(self._rest)
        self._to_face = np.linalg.inv(_frames(self._rest[self.scatter.corners]))
        self._reach = max(math.sqrt(area / LANDMARKS), self.radius)
        self._landmarks = downsampled(self.points, math.sqrt(area / LANDMARKS))
        self._landmark_tree, local = KDTree(self.points[self._landmarks]), self._in_radii(self.points)
        self._bins = bin_particles(Buffer(local), 1 / TILE, TILE)
        self._listed = Buffer(local.take(self._bins.order.read(), 0))

    def neighbours(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pair (n, 3) positions in the world with the scattered `points` within the radius.

        Return each pair's position index, in rising order, its point index, and its distance as a share of the radius.
        """
        bins, counts = self._bins, np.empty(len(positions), np.int32)
        at = Buffer(self._in_radii(positions)).constant
        given = bins.tiles.view, bins.starts.constant, bins.order.constant, self._listed.constant, at, len(positions)
        _pair(*given, 0, counts, np.empty(0, np.int32), np.empty(0, np.float32))
        points, distances = np.empty(counts.sum(), np.int32), np.empty(counts.sum(), np.float32)
        _pair(*given, 1, counts.cumsum(dtype=np.int32) - counts, points, distances)
        return np.arange(len(positions)).repeat(counts), points, distances

    def _in_radii(self, world: np.ndarray) -> np.ndarray:
        return (shifted_by(world, -self.points[0]) / self.radius).clip(-5e5, 5e5).astype(np.float32)

    def __call__(self, drips: Particles, mesh: Mesh, attributes: Sequence[str] = ()) -> Particles:
        """Return a copy of the drips, moved as the surface near them has moved in `mesh`, and with its velocity added.

        They gain the mesh's named `attributes`, and unless they have one, "rest": where they were before this move.
        """
        names = [attributes] if isinstance(attributes, str) else list(attributes)
        self._check(drips, mesh, names)
        columns = {name: drips.buffer(name).read().copy() for name in drips}
        columns.setdefault("rest", columns["position"].copy())
        positions = drips.world_positions
        near, far, used = self._weights(positions)

        def mean(values: np.ndarray) -> np.ndarray:
            flat = values.reshape(len(values), math.prod(values.shape[1:])).astype(np.float32)
            return (near @ flat + far @ flat).reshape(len(positions), *values.shape[1:])

        chosen, world = self.scatter[used], mesh.world_points
        velocity = np.asarray(mesh.attributes.get("velocity", np.zeros(world.shape)))[chosen.corners]
        velocity = velocity @ mesh.transform[:3, :3].T
        frames = _frames(world[chosen.corners])
        strain = mean(frames @ self._to_face[used] - np.eye(3))
        flow = mean(_frame_rates(frames, velocity) @ self._to_face[used])

        # The gap to the surface turns with it. That lever levels off, so that a drop which falls clear falls straight.
        arm = positions - self.points[0] - mean(self.points[used] - self.points[0])
        length = np.maximum(np.linalg.norm(arm, axis=1, keepdims=True) / self._reach, 1)
        arm *= (2 - 1 / length) / length
        columns["position"] += mean(chosen.of(world - self._rest)) + np.einsum("nij,nj->ni", strain, arm)
        columns["velocity"] += np.einsum("nij,nj->ni", strain, columns["velocity"] / length**2)
        surface_velocity = mean(np.einsum("nc,nci->ni", chosen.weights, velocity))
        columns["velocity"] += surface_velocity + np.einsum("nij,nj->ni", flow, arm)
        for name in names:
            columns[name] = mean(chosen.of(mesh.attributes[name]))
        return Particles.from_record(columns, origin=drips.origin, radius=drips.radius, next_id=drips.next_id)

    def _check(self, drips: Particles, mesh: Mesh, names: list[str]) -> None:
        if not isinstance(drips, Particles) or not isinstance(mesh, Mesh):
            raise VitriolError("Follow is called with the drips' Particles and then the deformed Mesh; give those.")
        if len(mesh.points) != len(self._rest):
            raise VitriolError(
                f"Follow's rest mesh has {len(self._rest)} points and the deformed one has {len(mesh.points)}; "
                "give it the mesh that the Deformer was given, and follow before merging."
            )
        if not np.isfinite(drips.buffer("position").read()).all():
            raise VitriolError("Follow's drips have positions that are NaN or infinite; remove them.")
        for name in names:
            if name in ("position", "velocity", "id", "rest"):
                raise VitriolError(f"Follow's attributes name '{name}', which the drips keep for themselves; omit it.")
            if name not in mesh.attributes:
                raise unknown("mesh attribute", name, [key for key in mesh.attributes if key[0] != "_"])

    def _weights(self, positions: np.ndarray) -> tuple[Any, Any, np.ndarray]:
        """Return sparse weights on neighbours and on landmarks, with a row for each drip, and each column's point."""
        from scipy.sparse import csr_array

        drip, point, distance = self.neighbours(positions)
        weight = (1 - distance**2) ** 2
        total = np.bincount(drip, weight, len(positions))
        # As its neighbours run out, a drip passes to the nearest landmarks, of which the last has no weight.
        held = smoothstep(total / (0.1 * NEIGHBOURS))
        weight *= (held / np.maximum(total, 1e-30)).astype(np.float32).take(drip)
        loose, count = np.flatnonzero(held < 1), min(NEAREST_LANDMARKS, len(self._landmarks))
        far, landmark = self._landmark_tree.query(positions[loose], range(1, count + 1))
        pull = (far[:, -1:] / np.maximum(far, 1e-6 * self.radius) - 1) ** 2 + 1e-30
        pull *= ((1 - held[loose]) / pull.sum(1))[:, None]

        landmark, used = self._landmarks[landmark].ravel(), np.zeros(len(self.points), bool)
        used[point] = used[landmark] = True
        columns, rows, shape = np.cumsum(used, dtype=np.int32) - 1, np.arange(len(held) + 1), (len(held), used.sum())
        near = csr_array((weight, columns.take(point), np.searchsorted(drip, rows)), shape)
        guides = pull.astype(np.float32).ravel(), columns.take(landmark), count * np.searchsorted(loose, rows)
        return near, csr_array(guides, shape), np.flatnonzero(used)


@kernel
def _pair(
    tiles: TilesView, starts: Ints, order: Ints, listed: Vecs, at: Vecs, count: int, writes: int, firsts: Ints,
    points: Ints, distances: Floats,
) -> None:  # fmt: skip
    """Count each position's neighbours into `firsts`, or write them from there. A tile is a radius wide."""
    in_runs_of(256)
    for n in range(count):
        slot, row = find_tile(tiles, qd.floor(at[n], qd.i32)), qd.select(writes, firsts[n], 0)
        for side in range(27):
            beside = tiles.neighbours[27 * slot + side]
            for k in range(starts[beside], starts[beside + 1]):
                square = (listed[k] - at[n]).norm_sqr()
                if writes and square <= 1:
                    points[row], distances[row] = order[k], qd.sqrt(square)
                row += qd.select(square <= 1, 1, 0)
        firsts[n] = row


def _frames(corners: np.ndarray) -> np.ndarray:
    """Return two edges and the unit normal of each (3, 3) triangle, as columns."""
    return np.stack([corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0], normals(corners)], 2)


def _frame_rates(frames: np.ndarray, velocities: np.ndarray) -> np.ndarray:
    """Return how fast triangles' frames change, given the velocities of their corners."""
    first, second, normal = frames.transpose(2, 0, 1)
    rates = velocities[:, 1] - velocities[:, 0], velocities[:, 2] - velocities[:, 0]
    growth = np.cross(rates[0], second) + np.cross(first, rates[1])
    growth -= normal * np.einsum("ij,ij->i", normal, growth)[:, None]
    area = np.linalg.norm(np.cross(first, second), axis=1, keepdims=True)
    # A triangle crushed to a line has no direction to turn.
    floor = 1e-3 * (np.square(first) + np.square(second)).sum(1, keepdims=True) + 1e-30
    return np.stack([*rates, growth / np.maximum(area, floor)], 2)
