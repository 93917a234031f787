"""What each pixel shows first, and how that moves in the picture."""

from enum import IntEnum

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vecs, in_runs_of, kernel, qd
from vitriol.core.errors import VitriolError
from vitriol.core.maths import triple
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.vectors import store_run
from vitriol.render.lens import Lens, ray_through, streak_of
from vitriol.render.motion.shutter import Shutter
from vitriol.render.rays.ends import PathEnd
from vitriol.render.rays.heap import Leaf, number, numbers, put_number
from vitriol.render.scene import RenderScene
from vitriol.render.surfaces.shading_cache import shading_points_of


class Foremost(IntEnum):
    """A pixel's nearest hit, laid out as from `PathEnd.FIRST` on, and the mean of its samples' veils."""

    HIT = 0
    U = 1
    V = 2
    DEPTH = 3
    VEIL = 4
    SIZE = 8


class Fronts:
    """The `Foremost` of each pixel of one picture.

    A pixel on an outline belongs to its nearest surface. Otherwise a thing would leave its sharp outline behind.
    """

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.records = Buffer.zeros(width * height * Foremost.SIZE, np.int32)

    def add(self, pixels: np.ndarray, before: int, after: int, ends: Buffer) -> None:
        """Take in a batch of pixels, which have had `before` samples and now have `after`."""
        _keep_nearest(pixels, len(pixels), before, after, ends.constant, self.records)

    @property
    def veil(self) -> np.ndarray:
        """(height, width, 4): the radiance that volumes add before the surfaces, and the share that they let by."""
        return self.records.read().view(np.float32).reshape(self.height, self.width, -1)[..., Foremost.VEIL :]

    def vectors(self, scene: RenderScene, lens: Buffer, shutter: Shutter) -> np.ndarray | None:
        """Return (height, width, 2): the pixels that each surface goes right and down. None if nothing moves."""
        rows, drift = self.records.read().reshape(-1, Foremost.SIZE), shutter.drift_in(scene.to_view)
        own = {name: _velocities(name, stored.source) for name, stored in scene.stored.items()}
        moves = np.array([each is not None or name in shutter.rates for name, each in own.items()], bool)
        if not (moves.any() or drift.any()):
            return None
        marks = np.empty(len(rows), np.int32)
        _mark_moving(self.records.constant, scene.heap.constant, moves.astype(np.int32), len(rows), marks)
        chosen = np.flatnonzero(marks != 0)
        hits, *places = np.ascontiguousarray(rows.take(chosen, 0)[:, : Foremost.DEPTH].T)
        (u, v), velocities = (each.view(np.float32) for each in places), np.zeros((len(rows), 3), np.float32)
        for name, stored, found, points in shading_points_of(scene, hits, u, v, np.zeros_like(u), False):
            source, velocity = stored.source, np.zeros((len(found), 3))
            if (values := own[name]) is not None:
                velocity += points.interpolate(values) @ getattr(source, "transform", np.eye(3))[:3, :3].T
            if (rate := shutter.rates.get(name)) is not None and isinstance(source, Mesh):
                velocity += points.interpolate(source.points) @ rate[:3, :3].T + rate[:3, 3]
            velocities[chosen[found]] = np.nan_to_num(velocity / scene.metres, posinf=0, neginf=0)
        vectors, picture = np.empty(2 * len(rows), np.float32), (lens.constant, self.width, len(rows))
        _project(self.records.constant, velocities, drift, int(drift.any()), float(shutter.seconds), *picture, vectors)
        return vectors.reshape(self.height, self.width, 2)


def _velocities(name: str, source: Mesh | Particles) -> np.ndarray | None:
    """Return the velocities of an element's points, unless it has none but zeros."""
    if isinstance(source, Particles):
        values = source.buffer("velocity").read()
    elif (values := np.asarray(source.attributes.get("velocity", ()))).size and values.shape != source.points.shape:
        raise VitriolError(f"The 'velocity' of '{name}' has shape {values.shape}; give {source.points.shape}.")
    return values if values.any() else None


@kernel
def _keep_nearest(pixels: Ints, count: int, before: int, after: int, ends: Ints, fronts: Ints) -> None:
    in_runs_of(1024)
    for n in range(count):
        at = pixels[n] * Foremost.SIZE
        veil = numbers(fronts, at + Foremost.VEIL, 4) * float(before)
        for sample in range(after - before):
            end = 2 * (n * (after - before) + sample) * PathEnd.SIZE
            veil += numbers(ends, end + PathEnd.VEIL, 4)
            if before + sample == 0 or number(ends, end + PathEnd.FIRST_DEPTH) < number(fronts, at + Foremost.DEPTH):
                store_run(fronts, at, load_run(ends, end + PathEnd.FIRST, 4))
        for k in qd.static(range(4)):
            put_number(fronts, at + Foremost.VEIL + k, veil[k] / after)


@kernel
def _mark_moving(fronts: Ints, heap: Ints, moves: Ints, count: int, marks: Ints) -> None:
    """moves: for each element, whether it does."""
    in_runs_of(4096)
    for pixel in range(count):
        hit, marks[pixel] = fronts[pixel * Foremost.SIZE + Foremost.HIT], 0
        if hit >= 0:
            marks[pixel] = moves[heap[hit & ~Leaf.FLAGS]]


@kernel
def _project(
    fronts: Ints,
    velocities: Vecs,
    drift: Floats,
    drifts: int,
    seconds: float,
    lens: Floats,
    width: int,
    count: int,
    vectors: Floats,
) -> None:
    in_runs_of(2048)
    for pixel in range(count):
        streak = qd.Vector([0.0, 0.0])
        if drifts != 0 or velocities[pixel].norm_sqr() > 0.0:
            ray, back = ray_through(lens, pixel % width + 0.5, pixel // width + 0.5), triple(lens, Lens.BACK)
            point = back - ray * (qd.min(number(fronts, pixel * Foremost.SIZE + Foremost.DEPTH), 1e4) / ray.dot(back))
            opens, closes = streak_of(lens, drift, point, velocities[pixel], seconds)
            streak = closes - opens
        store_run(vectors, 2 * pixel, streak)
