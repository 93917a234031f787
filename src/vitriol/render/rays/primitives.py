"""Turning a mesh or particles into records and a BVH in the heap."""

from collections.abc import Callable

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vecs, in_runs_of, kernel, qd, simd_kernel
from vitriol.core.errors import VitriolError, check_positive
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.numerics.simd.lane_maths import vdot, vmin
from vitriol.numerics.simd.lanes import gather, gather_axis
from vitriol.numerics.simd.rows import prefetch_ints
from vitriol.numerics.simd.vectors import store_run
from vitriol.render.rays.bvh import Bvh, BvhLink
from vitriol.render.rays.heap import Corner, Face, FaceShading, SphereRecord, corner_point, put_numbers, put_vector
from vitriol.render.surfaces.normals import corner_normals

Reserve = Callable[[int], tuple[Buffer, int]]
"""Takes a number of words, and returns the heap and the address of that much space."""


def store_mesh(
    name: str, mesh: Mesh, to_view: np.ndarray, element: int, reserve: Reserve, tints: np.ndarray | None = None
) -> tuple[BvhLink, int]:
    """Store a mesh that has faces, and also return its first's address. `to_view` is from the world to view units.

    tints: a row of float32 for each point, which take the place of UVs.
    """
    matrix = to_view @ mesh.transform
    points = Buffer(in_view(name, mesh.points, matrix))
    faces = np.ascontiguousarray(mesh.faces)
    count, sides = faces.shape
    uv = _checked(name, "uv", mesh.uv, (count, sides, 2))
    cut = _checked(name, "cut", mesh.attributes.get("cut"), (len(points),))
    given = _checked(name, "normal", mesh.attributes.get("normal"), (len(points), 3))
    if len(given):
        axes = matrix[:3, :3].T / max(np.abs(matrix[:3, :3]).max(), 1e-300)
        normals, turn = Buffer(given.reshape(-1, 3)), np.cross(axes[[1, 2, 0]], axes[[2, 0, 1]])
    else:
        normals, turn = corner_normals(points, faces), np.eye(3)
    bvh = Bvh(points, faces[:, ::2])
    tints = np.zeros((0, 0), np.float32) if tints is None else tints
    words = bvh.words + count * (Face.SIZE + FaceShading.SIZE)
    heap, at = reserve(words + tints.size)
    records = at + bvh.words
    if tints.size:
        heap.host[at + words :][: tints.size] = tints.view(np.int32).ravel()
    # A mirroring transform turns faces inside out, and a liquid's inside is told by their winding.
    outward = -1 if np.linalg.det(matrix[:3, :3]) < 0 else 1
    header = np.array([element, sides, outward, len(given), len(uv), len(cut), at + words, tints.shape[1]], np.int32)
    shading = (normals.constant, np.ascontiguousarray(turn, np.float32), uv, cut)
    _store_faces(points.constant, faces.ravel(), bvh.order, count, header, *shading, heap, records)
    return bvh.write(heap, at, records, spheres=False, has_cuts=len(cut) > 0), records


def store_emission(heap: Buffer, records: int, count: int, faces: np.ndarray, emission: np.ndarray) -> None:
    """Give each of a stored mesh's `count` faces the mean of the `emission` that was found on some `faces` near it."""
    steps, indices = np.empty(count, np.float32), np.empty(count, np.int32)
    _step_along(heap.constant, records, count, steps, indices)
    run = -(-8 * count // len(faces))  # Faces are stored in an order that keeps neighbours together.
    # Now and then the order leaps, and a run that went with it would set a cold face alight.
    starts = steps > 2 * np.sqrt(run) * steps.mean(dtype=np.float64)
    starts[::run] = True
    stored, runs, firsts = np.cumsum(starts, dtype=np.int32) - 1, np.empty(count, np.int32), np.flatnonzero(starts)
    runs[indices] = stored
    into = runs.take(faces)
    found = np.flatnonzero(totals := np.bincount(into))
    along = np.add.reduceat(np.cumsum(steps, dtype=np.float64), firsts) / np.diff(firsts, append=count)
    means = [np.interp(along, along[found], np.bincount(into, each)[found] / totals[found]) for each in emission.T]
    _store_emissions(np.stack(means, 1, dtype=np.float32), stored, count, records + count * Face.SIZE, heap)


def store_particles(name: str, particles: Particles, to_view: np.ndarray, element: int, reserve: Reserve) -> BvhLink:
    """Store one or more particles as spheres."""
    check_positive(f"The radius of '{name}'", particles.radius)
    matrix = to_view.copy()
    matrix[:3, 3] += to_view[:3, :3] @ particles.origin
    centres = Buffer(in_view(name, particles.buffer("position").read(), matrix))
    count, radius = len(centres), float(particles.radius * to_view[0, 0])
    bvh = Bvh(centres, np.broadcast_to(np.arange(count, dtype=np.int32)[:, None], (count, 2)))
    heap, at = reserve(bvh.words + count * SphereRecord.SIZE)
    records = at + bvh.words
    _store_spheres(centres.constant, bvh.order, count, radius, element, heap, records)
    return bvh.write(heap, at, records, spheres=True)


def in_view(name: str, points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Transform in float64, so that a shot far from the origin keeps its detail."""
    if not (np.isfinite(matrix).all() and np.isfinite(points).all()):
        raise VitriolError(f"'{name}' has positions or a transform that are NaN or infinite, so it cannot be drawn.")
    result = np.empty(points.shape, np.float32)
    for axis, row in enumerate(matrix[:3]):
        result[:, axis] = sum((points[:, k] * row[k] for k in np.flatnonzero(row[:3])), row[3])
    return result


def _checked(name: str, attribute: str, values: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    """Return an optional attribute as flat, finite float32, which is empty if it is absent."""
    if values is None:
        return np.zeros(0, np.float32)
    if np.shape(values) != shape:
        raise VitriolError(f"The '{attribute}' of '{name}' has shape {np.shape(values)}; give {shape}.")
    flat = np.ascontiguousarray(values, np.float32).ravel()
    return flat if np.isfinite(flat).all() else np.nan_to_num(flat, posinf=0, neginf=0)


@simd_kernel
def _store_faces(
    points: Vecs, faces: Ints, order: Ints, count: int, header: Ints, normals: Vecs, turn: Vecs, uv: Floats,
    cut: Floats, heap: Ints, records: int,
) -> None:  # fmt: skip
    in_runs_of(512)
    for n in range(count):
        element, sides, outward = header[0], header[1], header[2]
        has_normals, has_uv, has_cut = header[3], header[4], header[5]
        record = records + n * Face.SIZE
        corners = records + count * Face.SIZE + n * FaceShading.SIZE
        prefetch_ints(faces, order[qd.min(n + 16, count - 1)] * sides)
        steps = vmin(qd.Vector([0, 1, 2, 3]), sides - 1)
        own = order[n] * sides + qd.select(steps * outward < 0, sides - steps, steps)
        at = gather(faces, own, 0)
        store_run(heap, record, qd.Vector([element, corners, sides, order[n]]))
        for axis in qd.static(range(3)):
            put_numbers(heap, record + Face.POINTS + 4 * axis, gather_axis(points, at, axis))
        x, y, z = [gather_axis(normals, qd.select(has_normals != 0, at, own), axis) for axis in qd.static(range(3))]
        turned = [turn[0][axis] * x + turn[1][axis] * y + turn[2][axis] * z for axis in qd.static(range(3))]
        scale = 1.0 / qd.sqrt(vdot(turned, turned) + 1e-36)
        u, v, cuts = [qd.Vector.zero(qd.f32, 4) for _ in qd.static(range(3))]
        if has_uv != 0:
            u, v = gather(uv, 2 * own, 0), gather(uv, 2 * own, 1)
        if has_cut != 0:
            cuts = gather(cut, at, 0)
        columns = scale * turned[0], scale * turned[1], scale * turned[2], u, v, cuts
        put_numbers(heap, corners, qd.Vector([columns[k % 6][k // 6] for k in qd.static(range(24))]))
        for k in range(qd.select(header[7] != 0, 4, 0)):
            heap[corners + k * Corner.SIZE + Corner.UV] = header[6] + header[7] * at[k]


@kernel
def _store_spheres(
    centres: Vecs, order: Ints, count: int, radius: float, element: int, heap: Ints, records: int
) -> None:
    in_runs_of(1024)
    for n in range(count):
        record, centre = records + n * SphereRecord.SIZE, centres[order[n]]
        heap[record + SphereRecord.ELEMENT] = element
        heap[record + SphereRecord.INDEX] = order[n]
        heap[record + SphereRecord.RADIUS] = qd.bit_cast(radius, qd.i32)
        put_vector(heap, record + SphereRecord.CENTRE, centre)


@kernel
def _step_along(heap: Ints, records: int, count: int, steps: Floats, indices: Ints) -> None:
    """Give each stored face its distance from the one before, summed over the axes, and its number in its mesh."""
    in_runs_of(2048)
    for n in range(count):
        face = records + n * Face.SIZE
        apart = corner_point(heap, face, 0) - corner_point(heap, face - qd.min(n, 1) * Face.SIZE, 0)
        steps[n], indices[n] = qd.abs(apart).sum() + 1e-12, heap[face + Face.INDEX]


@kernel
def _store_emissions(means: Vecs, runs: Ints, count: int, shadings: int, heap: Ints) -> None:
    in_runs_of(2048)
    for n in range(count):
        put_vector(heap, shadings + n * FaceShading.SIZE + FaceShading.EMITTED, means[runs[n]])
