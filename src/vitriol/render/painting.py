"""Materials that signals drive, worked out at every sample, so that a pattern does not depend on the mesh's faces."""

from collections.abc import Iterator

import numpy as np

from vitriol.core.crowd import Crowd
from vitriol.core.kernels import Buffer
from vitriol.core.paint import paint
from vitriol.core.particles import Particles
from vitriol.core.signals import varies
from vitriol.core.sites import Sites
from vitriol.render.heap import Ball, Face, Leaf
from vitriol.render.materials import Paint
from vitriol.render.paths import End, Kind
from vitriol.render.relief import bump_slopes
from vitriol.render.scene import Scene, Stored


def sites_of(
    scene: Scene, hits: np.ndarray, u: np.ndarray, v: np.ndarray, blur: np.ndarray, in_crowds: bool
) -> Iterator[tuple[str, Stored, np.ndarray, Sites]]:
    """Yield each element that is hit: its name, itself, which of the hits are on it, and those as sites.

    in_crowds: the first member of a crowd stands for all of it.
    """
    heap, records = scene.heap.read(), hits & ~np.int32(Leaf.FLAGS)
    elements, named, leaders = heap.take(records), list(scene.stored.items()), dict[int, int]()
    leader, first_face = np.arange(len(named)), np.zeros(len(named), np.int32)
    for n, (_, stored) in enumerate(named):
        if in_crowds and isinstance(stored.subject, Crowd):
            leader[n] = leaders.setdefault(id(stored.subject), n)
            first_face[n] = stored.subject.face_starts[stored.member]
    transforms = [getattr(stored.source, "transform", np.eye(3))[:3, :3] for _, stored in named]
    backward = np.linalg.det(np.reshape(transforms, (-1, 3, 3))) < 0  # Such a mesh's faces were stored so.
    groups = leader.take(elements)
    for group in np.flatnonzero(np.bincount(groups)):
        (name, stored), rows = named[group], np.flatnonzero(groups == group)
        subject, index = stored.subject if in_crowds else stored.source, records[rows]
        if isinstance(subject, Particles):
            corners, weights = heap.take(index + Ball.INDEX)[None], None
        else:
            sides, half, own = subject.faces.shape[1], hits[rows] & np.int32(Leaf.SECOND_HALF), elements[rows]
            steps = np.array([0 * half, 1 + half, 2 + half])
            if backward.any():
                steps = np.where(backward.take(own), -steps % sides, steps)
            corners = subject.faces.take((heap.take(index + Face.INDEX) + first_face.take(own)) * sides + steps)
            weights = np.array([1 - u[rows] - v[rows], u[rows], v[rows]])
        memo = stored.memo if subject is stored.subject else None
        yield name, stored, rows, Sites(subject, scene.time, corners, weights, blur[rows], memo=memo)


class Canvas:
    """The paint that one batch of paths found on the frame before. A fixed camera finds it again on a still set."""

    def __init__(self, paths: int) -> None:
        self.elements: list[Stored] = []
        self.keys, self.paints = np.zeros((4, paths), np.int32), np.zeros((paths, Paint.SIZE), np.float32)


def paint_ends(scene: Scene, ends: Buffer, count: int, paints: Buffer, canvas: Canvas | None = None) -> None:
    """Give a `Paint` to each of the first `count` `End`s that lies on a driven material."""
    words, elements = ends.read().reshape(-1, End.SIZE)[:count], list(scene.stored.values())
    found = np.flatnonzero(words[:, End.KIND] != Kind.NOTHING)
    owners = scene.heap.read().take(words[:, End.HIT][found] & ~np.int32(Leaf.FLAGS))
    is_driven = np.array([stored.driven is not None for stored in elements]).take(owners)
    found, owners = found[is_driven], owners[is_driven]
    words, table = words.take(found, 0), paints.host.reshape(-1, Paint.SIZE)
    values = words.view(np.float32)
    facing = np.einsum("ni,ni->n", values[:, End.NORMAL :][:, :3], values[:, End.VIEW :][:, :3])
    blur = values[:, End.WIDTH] * np.float32(0.8 * scene.metres) / np.sqrt(np.maximum(facing, 0.02))
    hits, u, v = words[:, End.HIT], values[:, End.U], values[:, End.V]
    if canvas is not None:
        keys, paths = np.array([hits, *(each.view(np.int32) for each in (u, v, blur))]), found >> 1
        before, canvas.elements = canvas.elements, []
        kept = np.array([n < len(before) and before[n] is stored for n, stored in enumerate(elements)])
        is_own = found & 1 == 0  # Not a reflection.
        known = is_own & kept.take(owners) & (canvas.keys.take(paths, 1) == keys).all(0)
        table[found[known]] = canvas.paints.take(paths[known], 0)
        found, hits, u, v, blur, keys, is_own = (each[..., ~known] for each in (found, hits, u, v, blur, keys, is_own))
    for name, stored, rows, sites in sites_of(scene, hits, u, v, blur, True):
        assert stored.driven is not None
        painted = paint(name, stored.driven, sites)
        slopes = np.zeros((len(rows), 3), np.float32)
        if varies(stored.driven.bump):
            slopes = bump_slopes(name, stored.driven, sites, scene.heap.constant, hits[rows], scene.metres)
        table[found[rows]] = np.concatenate([*painted.values(), slopes], 1)
    if canvas is not None:
        # A path that found nothing to paint must forget, since its element may change while it is hidden.
        still = np.zeros(len(canvas.paints), bool)
        still[paths[known]] = True
        canvas.keys[0, ~still] = -1
        fresh = found[is_own]
        canvas.keys[:, fresh >> 1], canvas.paints[fresh >> 1] = keys[:, is_own], table.take(fresh, 0)
        canvas.elements = elements
