"""Sampling a surface, and clustering the emission of a frame's meshes into small area lights, or patches."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from vitriol.core.compute.kernels import Floats, Ints, Vecs, in_runs_of, kernel
from vitriol.core.mesh import Mesh

# Each step halves every part: by place, or by facing, which parts the two sides of a thin pool.
_CUTS = ("place", "place", "place", "facing", "place", "place", "place")
_SLANTS = np.array([[1, 0.9, 0.8], [-0.8, 1, 0.9], [0.9, 0.8, -1], [-1, 0.9, -0.8]])


class AreaLight(IntEnum):
    """The layout of a light."""

    CENTRE = 0
    FACING = 3  # The mean of its normals, which is shorter the more they differ.
    BACK = 6  # The share of it that also shines backward.
    POWER = 7  # Radiance times area, in view units.
    RADIUS = 10  # The root mean square distance from the centre.
    SCATTER = 11  # The share of its power that goes to each direction alike.
    SIZE = 12
    GROUP = 8  # Lights come in whole groups of so many, and there are at most `GROUPS`.
    GROUPS = 16


@dataclass(frozen=True)
class LightSamples:
    """Points that each have an equal `area` of a mesh. `corners` and `weights` are as in `ShadingPoints`."""

    faces: np.ndarray
    corners: np.ndarray
    weights: np.ndarray
    places: np.ndarray
    normals: np.ndarray
    area: float
    is_sheet: bool


def sample_surface(mesh: Mesh, points: np.ndarray, count: int, eye: np.ndarray) -> LightSamples:
    """Return `count` points on a mesh whose own are `points`. If it is closed they face the side that `eye` is on."""
    faces, columns = mesh.faces.T, np.ascontiguousarray(points.T)
    vectors, areas = np.empty((len(mesh.faces), 3), np.float32), np.empty(len(mesh.faces), np.float32)
    _face_areas(np.ascontiguousarray(points, np.float32), mesh.faces.ravel(), *mesh.faces.shape, vectors, areas)
    running, weights = np.cumsum(areas, dtype=np.float64), _even_weights(count, len(faces))
    chosen = np.searchsorted(running, (np.arange(count) + 0.5) * running[-1] / count)
    corners, area = np.ascontiguousarray(mesh.faces.take(chosen, 0).T), float(running[-1]) / count
    places = np.einsum("ikn,kn->in", columns.take(corners, 1), weights)
    normals = np.ascontiguousarray(vectors.take(chosen, 0).T) / (areas[chosen] + np.float32(1e-30))
    apart = places - eye[:, None].astype(np.float32)
    outward = np.einsum("in,in->n", apart, normals)
    winding = area * (outward / (np.einsum("in,in->n", apart, apart) + area + 1e-12) ** 1.5).sum() / (4 * np.pi)
    if (outward.sum() < 0) != (abs(winding) > 0.5):  # The sum is its volume, which is negative if it is inside out.
        normals = -normals
    return LightSamples(chosen, corners, weights, places, normals, area, bool(np.linalg.norm(normals.mean(1)) > 0.15))


@functools.lru_cache(maxsize=32)
def _even_weights(count: int, sides: int) -> np.ndarray:
    """Return the shares of a face's corners in places that follow Roberts's R2 sequence. They must not be changed."""
    u, v = (0.5 + np.arange(count) * 0.7548776662) % 1, (0.5 + np.arange(count) * 0.5698402910) % 1
    if sides == 4:
        return np.array([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v], np.float32)
    return np.array([1 - np.sqrt(u), np.sqrt(u) * (1 - v), np.sqrt(u) * v], np.float32)


def emitting_samples(samples: LightSamples, emission: np.ndarray) -> np.ndarray:
    """Return a column for each point that gives off light, laid out as an `AreaLight` is up to its power."""
    back = np.full((1, len(emission)), samples.is_sheet, np.float32)
    emitting = np.concatenate([samples.places, samples.normals, back, emission.T * samples.area])
    return emitting[:, emitting[AreaLight.POWER :].sum(0) > 1e-20]


def reach_of(table: np.ndarray) -> float:
    """Return the distance within which some lights are too coarse to stand for their surface."""
    power = table[:, AreaLight.POWER :][:, :3].sum(1, np.float64)
    return float(2.5 * np.average(table[:, AreaLight.RADIUS], weights=power)) if len(table) else 0.0


def patch_table(emitting: Sequence[np.ndarray]) -> np.ndarray:
    """Return the lights for some results of `emitting_samples`.

    Each keeps its part's power, centre, spread and facing. The cuts move smoothly with the glow, so that a surface
    that is meshed anew on each frame gives steady light.
    """
    if not sum(each.shape[1] for each in emitting):
        return np.zeros((0, AreaLight.SIZE), np.float32)
    rows = np.concatenate(emitting, 1).astype(np.float64, order="C")
    places = rows[: AreaLight.FACING]
    normals = rows[AreaLight.FACING : AreaLight.BACK]
    power = rows[AreaLight.POWER :].sum(0)
    part = np.zeros(len(power), np.intp)

    def means(values: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(part, row * power) for row in values]) / (totals + 1e-300)

    for step, cut in enumerate(_CUTS):
        values, totals = places if cut == "place" else normals, np.bincount(part, power)
        apart = values - means(values, totals).take(part, 1)
        # This leans toward the longest axis, but does not jump as that does when two are nearly equal.
        across = means(apart * np.einsum("i,in->n", _SLANTS[step % len(_SLANTS)], apart), totals)
        part = 2 * part + (np.einsum("in,in->n", apart, across.take(part, 1)) > 1e-18)
    totals = np.bincount(part, power)
    mean = means(rows[: AreaLight.POWER], totals)
    radius = np.sqrt(means(((places - mean[: AreaLight.FACING].take(part, 1)) ** 2).sum(0)[None], totals)) + 1e-4
    scatter = (1 - np.linalg.norm(mean[AreaLight.FACING : AreaLight.BACK], axis=0)) * (1 + mean[AreaLight.BACK]) / 4
    powers = [np.bincount(part, row) for row in rows[AreaLight.POWER :]]
    table = np.vstack([mean, *powers, radius, np.maximum(scatter, 0)]).T[totals > 0]
    spare = np.zeros((-len(table) % AreaLight.GROUP, AreaLight.SIZE))
    spare[:, AreaLight.RADIUS] = 1
    return np.concatenate([table, spare]).astype(np.float32, order="C")


@kernel
def _face_areas(points: Vecs, corners: Ints, count: int, sides: int, vectors: Vecs, areas: Floats) -> None:
    in_runs_of(2048)
    for face in range(count):
        first = face * sides
        across = points[corners[first + 2]] - points[corners[first]]
        vector = 0.5 * across.cross(points[corners[first + sides - 1]] - points[corners[first + 1]])
        vectors[face], areas[face] = vector, vector.norm()
