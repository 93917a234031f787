"""Materials that signals drive, worked out at every sample, so that a pattern does not depend on the mesh's faces."""

from collections.abc import Iterator

import numpy as np

from vitriol.core.compute.kernels import Buffer, Ints, func, in_runs_of, kernel, qd
from vitriol.core.particles import Particles
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.vectors import store_run
from vitriol.render.rays.ends import EndKind, PathEnd
from vitriol.render.rays.heap import Face, Leaf, SphereRecord, number, vector
from vitriol.render.rays.queue import Ray
from vitriol.render.scene import HeapElement, RenderScene
from vitriol.render.surfaces.materials import ShadedSample
from vitriol.render.surfaces.relief import bump_slopes
from vitriol.shading.mesh_batch import MeshBatch
from vitriol.shading.shade import shade, shade_overpaint
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import varies

_SAMPLE = np.dtype((np.void, 4 * ShadedSample.SIZE))  # NumPy moves a row far faster as one item.


def shading_points_of(
    scene: RenderScene, hits: np.ndarray, u: np.ndarray, v: np.ndarray, blur: np.ndarray, batched: bool
) -> Iterator[tuple[str, HeapElement, np.ndarray, ShadingPoints]]:
    """Yield each element that is hit: its name, itself, which of the hits are on it, and those as shading points.

    batched: the first member of a `MeshBatch` stands for all of it.
    """
    heap, records = scene.heap.read(), hits & ~np.int32(Leaf.FLAGS)
    elements, named, leaders = heap.take(records), list(scene.stored.items()), dict[int, int]()
    leader, first_face = np.arange(len(named)), np.zeros(len(named), np.int32)
    for n, (_, stored) in enumerate(named):
        if batched and isinstance(stored.subject, MeshBatch):
            leader[n] = leaders.setdefault(id(stored.subject), n)
            first_face[n] = stored.subject.face_starts[stored.member]
    transforms = [getattr(stored.source, "transform", np.eye(3))[:3, :3] for _, stored in named]
    backward = np.linalg.det(np.reshape(transforms, (-1, 3, 3))) < 0  # Such a mesh's faces were stored so.
    groups = leader.take(elements)
    for group in np.flatnonzero(np.bincount(groups)):
        (name, stored), rows = named[group], np.flatnonzero(groups == group)
        subject, index = stored.subject if batched else stored.source, records[rows]
        if isinstance(subject, Particles):
            corners, weights = heap.take(index + SphereRecord.INDEX)[None], None
        else:
            sides, half, own = subject.faces.shape[1], hits[rows] & np.int32(Leaf.SECOND_HALF), elements[rows]
            steps = np.array([0 * half, 1 + half, 2 + half])
            if backward.any():
                steps = np.where(backward.take(own), -steps % sides, steps)
            corners = subject.faces.take((heap.take(index + Face.INDEX) + first_face.take(own)) * sides + steps)
            weights = np.array([1 - u[rows] - v[rows], u[rows], v[rows]])
        memo = stored.memo if subject is stored.subject else None
        yield name, stored, rows, ShadingPoints(subject, scene.time, corners, weights, blur[rows], 0.0, memo, scene.eye)


class ShadingCache:
    """The `ShadedSample`s of one batch of paths. A fixed camera reuses them while the set is still."""

    def __init__(self) -> None:
        self.elements: list[HeapElement] = []
        self.keys = Buffer.zeros(2 * Ray.BATCH * 4, np.int32)
        self.shaded = Buffer.zeros(2 * Ray.BATCH * ShadedSample.SIZE)


@func
def shaded_index(record: int) -> int:
    """Return the number of a `PathEnd`'s `ShadedSample`. Reflections are rare, so theirs are stored apart."""
    return (record >> 1) + (record & 1) * Ray.BATCH


def evaluate_materials(scene: RenderScene, ends: Buffer, paths: int, cache: ShadingCache) -> None:
    """Give a `ShadedSample` to each `PathEnd` of the first `paths` that lies on a driven material."""
    elements, before, cache.elements = list(scene.stored.values()), cache.elements, []
    kept = [n < len(before) and before[n] is stored for n, stored in enumerate(elements)]
    states = np.array([(stored.driven is not None) * (1 + same) for stored, same in zip(elements, kept, strict=True)])
    wanted = np.empty(2 * paths, np.int32)
    _find_wanted(scene.heap.constant, ends.constant, paths, states.astype(np.int32), scene.metres, cache.keys, wanted)
    if len(found := wanted[wanted >= 0]):
        keys = np.ascontiguousarray(cache.keys.read().reshape(-1, 4).take(found, 0).T)
        hits, (u, v, blur), table = keys[0], keys[1:].view(np.float32), cache.shaded.host
        for name, stored, rows, points in shading_points_of(scene, hits, u, v, blur, True):
            assert stored.driven is not None
            evaluated = np.zeros((ShadedSample.SIZE, len(rows)), np.float32)
            parts = shade(name, stored.driven, points).values()
            np.concatenate([part.T for part in parts], out=evaluated[: ShadedSample.SLOPE])
            if varies(stored.driven.bump):
                slopes = bump_slopes(name, stored.driven, points, scene.heap.constant, hits[rows], scene.metres)
                evaluated[ShadedSample.SLOPE : ShadedSample.OVERPAINT] = slopes.T
            if stored.driven.overpaint is not None:
                amount, paint = shade_overpaint(name, stored.driven.overpaint, points)
                np.concatenate([part.T for part in (amount, *paint.values())], out=evaluated[ShadedSample.OVERPAINT :])
            table.view(_SAMPLE)[found[rows]] = np.ascontiguousarray(evaluated.T).view(_SAMPLE)[:, 0]
    cache.elements = elements


@kernel
def _find_wanted(heap: Ints, ends: Ints, paths: int, states: Ints, metres: float, keys: Ints, wanted: Ints) -> None:
    """Give each `PathEnd` the number of its `ShadedSample` if that needs shading, or else -1. Renew the `keys`.

    states: for each element, 0 if it needs no shading, 1 if it has changed and 2 if it has not.
    keys: for each sample, its hit, u, v and blur.
    """
    in_runs_of(1024)
    for record in range(2 * paths):
        end, own, state = record * PathEnd.SIZE, shaded_index(record), 0
        if ends[end + PathEnd.KIND] != EndKind.NOTHING:
            state = states[heap[ends[end + PathEnd.HIT] & ~Leaf.FLAGS]]
        wanted[record] = -1
        if state > 0:
            facing = qd.max(vector(ends, end + PathEnd.NORMAL).dot(vector(ends, end + PathEnd.VIEW)), 0.02)
            blur = qd.bit_cast(number(ends, end + PathEnd.WIDTH) * (0.8 * metres) / qd.sqrt(facing), qd.i32)
            key = qd.Vector([ends[end + PathEnd.HIT], ends[end + PathEnd.U], ends[end + PathEnd.V], blur])
            if state == 1 or record & 1 or (load_run(keys, 4 * own, 4) != key).any():
                wanted[record] = own
                store_run(keys, 4 * own, key)
        elif record & 1 == 0:
            keys[4 * own] = -1  # It must forget, since its element may change while it is hidden.
