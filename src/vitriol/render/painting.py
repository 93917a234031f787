"""Materials that signals drive, worked out at every sample, so that a pattern does not depend on the mesh's faces."""

from collections.abc import Iterator

import numpy as np

from vitriol.core.kernels import Buffer
from vitriol.core.mesh import Mesh
from vitriol.core.paint import paint
from vitriol.core.signals import varies
from vitriol.core.sites import Sites
from vitriol.render.heap import Ball, Face, Leaf
from vitriol.render.materials import Paint
from vitriol.render.paths import End, Kind
from vitriol.render.relief import bump_slopes
from vitriol.render.scene import Scene, Stored


def sites_of(
    scene: Scene, hits: np.ndarray, u: np.ndarray, v: np.ndarray, blur: np.ndarray, only_driven: bool
) -> Iterator[tuple[str, Stored, np.ndarray, Sites]]:
    """Yield each element that is hit: its name, itself, which of the hits are on it, and those as sites."""
    heap, records = scene.heap.read(), hits & ~np.int32(Leaf.FLAGS)
    elements = heap.take(records)
    for element, (name, stored) in enumerate(scene.stored.items()):
        if (only_driven and stored.driven is None) or not len(rows := np.flatnonzero(elements == element)):
            continue
        if isinstance(stored.source, Mesh):
            sides, half = stored.source.faces.shape[1], hits[rows] & np.int32(Leaf.SECOND_HALF)
            steps = np.array([0 * half, 1 + half, 2 + half])
            if np.linalg.det(stored.source.transform[:3, :3]) < 0:  # Its faces were stored backward.
                steps = -steps % sides
            corners = stored.source.faces.take(heap.take(records[rows] + Face.INDEX) * sides + steps)
            weights = np.array([1 - u[rows] - v[rows], u[rows], v[rows]])
        else:
            corners, weights = heap.take(records[rows] + Ball.INDEX)[None], None
        yield name, stored, rows, Sites(stored.source, scene.time, corners, weights, blur[rows], memo=stored.memo)


def paint_ends(scene: Scene, ends: Buffer, count: int, paints: Buffer) -> None:
    """Give a `Paint` to each of the first `count` `End`s that lies on a driven material."""
    words = ends.read().reshape(-1, End.SIZE)[:count]
    found = np.flatnonzero(words[:, End.KIND] != Kind.NOTHING)
    driven = np.array([stored.driven is not None for stored in scene.stored.values()])
    found = found[driven[scene.heap.read().take(words[:, End.HIT][found] & ~np.int32(Leaf.FLAGS))]]
    words = words.take(found, 0)
    values = words.view(np.float32)
    facing = np.einsum("ni,ni->n", values[:, End.NORMAL :][:, :3], values[:, End.VIEW :][:, :3])
    blur = values[:, End.WIDTH] * np.float32(0.8 * scene.metres) / np.sqrt(np.maximum(facing, 0.02))
    for name, stored, rows, sites in sites_of(scene, words[:, End.HIT], values[:, End.U], values[:, End.V], blur, True):
        assert stored.driven is not None
        painted = paint(name, stored.driven, sites)
        slopes = np.zeros((len(rows), 3), np.float32)
        if varies(stored.driven.bump):
            slopes = bump_slopes(name, stored.driven, sites, scene.heap.constant, words[rows, End.HIT], scene.metres)
        paints.host.reshape(-1, Paint.SIZE)[found[rows]] = np.concatenate([*painted.values(), slopes], 1)
