"""Materials that signals drive, worked out at every sample, so that a pattern does not depend on the mesh's faces."""

import itertools
from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, in_runs_of, kernel, qd
from vitriol.core.particles import Particles
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.rows import prefetch, prefetch_ints
from vitriol.numerics.simd.vectors import store_run
from vitriol.render.rays.ends import EndKind, PathEnd, prefetch_ends
from vitriol.render.rays.heap import Face, Leaf, SphereRecord, number, vector
from vitriol.render.rays.queue import Ray
from vitriol.render.scene import HeapElement, RenderScene
from vitriol.render.surfaces.materials import ShadedSample
from vitriol.render.surfaces.relief import bump_slopes
from vitriol.shading.mesh_batch import MeshBatch
from vitriol.shading.shade import shade, shade_overpaint
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import varies

_MOST_KEPT = 1 << 22  # Samples, which take 88 bytes each.


class _Key(IntEnum):
    """All that a `ShadedSample` depends on."""

    HIT = 0
    U = 1
    V = 2
    BLUR = 3
    VERSION = 4
    SIZE = 5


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
    # The faces of a mirrored mesh were stored backward.
    backward = (np.linalg.det(np.reshape(transforms, (-1, 3, 3))) < 0).astype(np.int32)
    groups = leader.take(elements)
    for group in np.flatnonzero(np.bincount(groups)):
        (name, stored), rows = named[group], np.flatnonzero(groups == group)
        subject = stored.subject if batched else stored.source
        if isinstance(subject, Particles):
            corners, weights = heap.take(records[rows] + SphereRecord.INDEX)[None], None
        else:
            corners, faces = np.empty((3, len(rows)), np.int32), (subject.faces.ravel(), subject.faces.shape[1])
            _find_corners(scene.heap.constant, hits[rows], len(rows), *faces, first_face, backward, corners.reshape(-1))
            weights = np.array([u.take(rows)] * 2 + [v.take(rows)])
            weights[0] = 1 - weights[1] - weights[2]
        memo = stored.memo if subject is stored.subject else None
        yield name, stored, rows, ShadingPoints(subject, scene.time, corners, weights, blur[rows], 0.0, memo, scene.eye)


class ShadingCache:
    """The `ShadedSample`s of the first few samples of each pixel. A fixed camera reuses them while the set is still.

    slots: for each `PathEnd` of the last batch, the number of its row in `shaded`. Those that are not kept come first.
    """

    def __init__(self, pixels: int, samples: int) -> None:
        self._pixels, self._kept = pixels, min(samples, _MOST_KEPT // pixels)
        self.slots, self.shaded = Buffer.zeros(2 * Ray.BATCH, np.int32), Buffer.zeros(0)
        self._keys = Buffer.zeros(0, np.int32)
        self._versions: dict[int, tuple[HeapElement, int]] = {}  # Holding an element keeps its id unique.
        self._counter = itertools.count(1)

    def evaluate(self, scene: RenderScene, ends: Buffer, pixels: np.ndarray, first: int, end: int) -> None:
        """Give a `ShadedSample` to each `PathEnd` on a driven material, of some pixels' samples from first to end."""
        elements = scene.stored.values()
        if not any(stored.driven for stored in elements):
            return
        if not len(self.shaded):
            rows = 2 * Ray.BATCH + self._kept * self._pixels
            self.shaded, self._keys = Buffer.zeros(rows * ShadedSample.SIZE), Buffer.zeros(rows * _Key.SIZE, np.int32)
        self._versions = {id(each): self._versions.get(id(each)) or (each, next(self._counter)) for each in elements}
        versions = np.array([self._versions[id(each)][1] * (each.driven is not None) for each in elements], np.int32)
        wanted, samples = np.empty(2 * len(pixels) * (end - first), np.int32), (pixels, len(pixels), first, end)
        layout = (self._kept, self._pixels, versions, scene.metres)
        _find_wanted(scene.heap.constant, ends.constant, *samples, *layout, self._keys, self.slots, wanted)
        if len(found := wanted.compress(wanted >= 0)):
            keys = np.empty((_Key.VERSION, len(found)), np.int32)
            _take_keys(self._keys.constant, found, len(found), keys.reshape(-1))
            try:
                self._shade(scene, found, keys[_Key.HIT], *keys[_Key.U :].view(np.float32))
            except BaseException:
                self._versions = {}  # The keys already claim rows that were not filled.
                raise

    def _shade(
        self, scene: RenderScene, slots: np.ndarray, hits: np.ndarray, u: np.ndarray, v: np.ndarray, blur: np.ndarray
    ) -> None:
        for name, stored, rows, points in shading_points_of(scene, hits, u, v, blur, True):
            material = stored.driven
            assert material is not None
            parts = [*shade(name, material, points).values(), np.zeros((len(rows), 3), np.float32, "F")]
            if varies(material.bump):
                parts[-1] = bump_slopes(name, material, points, scene.heap.constant, hits[rows], scene.metres)
            if material.overpaint is None:
                parts.append(np.zeros((len(rows), 1), np.float32))
            else:
                amount, paint = shade_overpaint(name, material.overpaint, points)
                parts += [amount, *paint.values()]
            columns = np.empty((sum(part.shape[1] for part in parts), len(rows)), np.float32)
            np.concatenate([part.T for part in parts], out=columns)
            _store_rows(columns.reshape(-1), len(columns), slots[rows], len(rows), self.shaded)


@kernel
def _find_corners(
    heap: Ints, hits: Ints, count: int, faces: Ints, sides: int, first_faces: Ints, backward: Ints, corners: Ints
) -> None:
    """Find the three points of each hit's triangle, corner by corner. Two arrays have an entry for each element."""
    in_runs_of(2048)
    for n in range(count):
        record, half = hits[n] & ~Leaf.FLAGS, hits[n] & Leaf.SECOND_HALF
        first = (heap[record + Face.INDEX] + first_faces[heap[record]]) * sides
        corners[n] = faces[first]
        for k in qd.static((1, 2)):
            corners[k * count + n] = faces[first + qd.select(backward[heap[record]], sides - k - half, k + half)]


@kernel
def _find_wanted(
    heap: Ints, ends: Ints, pixels: Ints, count: int, first: int, end: int, kept: int, picture: int, versions: Ints,
    metres: float, keys: Ints, slots: Ints, wanted: Ints,
) -> None:  # fmt: skip
    """Give each `PathEnd` its slot, and that again in `wanted` if it needs shading, or else -1. Renew the `keys`.

    versions: for each element, 0 if it needs no shading, or else a number that no other element has had.
    """
    in_runs_of(512)
    for n in range(count):
        prefetch_ends(ends, (n + 24) * (end - first))
        prefetch_ints(keys, _Key.SIZE * (2 * Ray.BATCH + first * picture + pixels[qd.min(n + 32, count - 1)]))
        for turn in range(2 * (end - first)):
            record, sample = 2 * n * (end - first) + turn, first + (turn >> 1)
            at, version = record * PathEnd.SIZE, 0
            if ends[at + PathEnd.KIND] != EndKind.NOTHING:
                version = versions[heap[ends[at + PathEnd.HIT] & ~Leaf.FLAGS]]
            wanted[record] = -1
            if version > 0:
                is_kept = turn & 1 == 0 and sample < kept
                slot = qd.select(is_kept, 2 * Ray.BATCH + sample * picture + pixels[n], record)
                facing = qd.max(vector(ends, at + PathEnd.NORMAL).dot(vector(ends, at + PathEnd.VIEW)), 0.02)
                blur = qd.bit_cast(number(ends, at + PathEnd.WIDTH) * (0.8 * metres) / qd.sqrt(facing), qd.i32)
                key = qd.Vector([ends[at + PathEnd.HIT], ends[at + PathEnd.U], ends[at + PathEnd.V], blur, version])
                slots[record] = slot
                if not is_kept or (load_run(keys, _Key.SIZE * slot, 5) != key).any():
                    wanted[record] = slot
                    store_run(keys, _Key.SIZE * slot, key)


@kernel
def _take_keys(keys: Ints, slots: Ints, count: int, columns: Ints) -> None:
    in_runs_of(4096)
    for n in range(count):
        for k in qd.static(range(4)):
            columns[k * count + n] = keys[_Key.SIZE * slots[n] + k]


@kernel
def _store_rows(columns: Floats, width: int, slots: Ints, count: int, shaded: Floats) -> None:
    in_runs_of(2048)
    for n in range(count):
        prefetch(shaded, slots[qd.min(n + 16, count - 1)] * ShadedSample.SIZE + 8)
        for k in range(width):
            shaded[slots[n] * ShadedSample.SIZE + k] = columns[k * count + n]
