"""Triangulating many small polygons at once, by ear clipping."""

import numpy as np

from vitriol.core.compute.kernels import Floats, Ints, Static, func, in_runs_of, kernel, qd
from vitriol.geometry.meshes.near_pairs import Unfinished
from vitriol.numerics.regions import label_regions

_MOST_CORNERS = 32  # Choosing the best ear each time takes up to the cube of this many turns.


def triangulated(places: np.ndarray, ahead: np.ndarray, face: np.ndarray, is_inner: np.ndarray) -> np.ndarray:
    """Return triangles of the corners of some loops, which join up even where a loop crosses itself.

    places: (2, n), in the plane of each corner's `face`, by which they are sorted. ahead: the next in its loop.
    is_inner: flags the corners that are clear of their face's edges. A clockwise loop of those is a hole.
    """
    import manifold3d

    if not (count := len(ahead)):
        return np.zeros((0, 3), np.int32)
    loop = label_regions(np.column_stack([np.arange(count), ahead]), count)
    first = np.flatnonzero(np.diff(np.maximum.accumulate(loop), prepend=-1))
    (x, y), sizes = places - places.take(first[loop], 1), np.bincount(loop)
    is_hole = (np.bincount(loop, x * y[ahead] - y * x[ahead]) < 0) & (np.bincount(loop, ~is_inner) == 0)
    hard = np.unique(face[first[is_hole | (sizes > _MOST_CORNERS)]])
    easy = np.flatnonzero(~np.isin(face[first], hard))
    starts = np.append(0, (sizes[easy] - 2).cumsum()).astype(np.int32)
    found = [np.full((starts[-1], 3), -1, np.int32)]
    scale = 1 / np.maximum(np.bincount(loop, np.abs(x) + np.abs(y)) / sizes, 1e-300)[loop]
    flat = np.column_stack([x * scale, y * scale]).astype(np.float32).ravel()
    _clip_ears(flat, ahead.astype(np.int32), first[easy].astype(np.int32), starts, len(easy), found[0].ravel())
    if found[0].min(initial=0) < 0:
        raise Unfinished
    for start, end in zip(*(np.searchsorted(face[first], hard, side) for side in ("left", "right")), strict=True):
        rings = [[corner] for corner in first[start:end]]
        for ring in rings:
            while ahead[ring[-1]] != ring[0]:
                ring.append(ahead[ring[-1]])
        triangles = manifold3d.triangulate([places.T[ring] for ring in rings], allow_convex=False)
        found.append(np.concatenate(rings)[triangles])
    return np.concatenate(found)


@func
def _place(places: Static, corner: int) -> qd.math.vec2:
    return qd.Vector([places[2 * corner], places[2 * corner + 1]])


@kernel
def _clip_ears(places: Floats, ahead: Ints, firsts: Ints, starts: Ints, count: int, triangles: Ints) -> None:
    """Cut off the roundest ear that has no other corner in it or on it, or failing that none in it."""
    in_runs_of(128)
    for loop in range(count):
        corner = firsts[loop]
        for made in range(starts[loop], starts[loop + 1]):
            left, best, chosen = starts[loop + 1] - made + 2, -9.0, corner
            for _ in range(qd.select(left == 3, 0, left)):
                middle = ahead[corner]
                other = ahead[middle]
                a, b, c = _place(places, corner), _place(places, middle), _place(places, other)
                size = (b - a).norm_sqr() + (c - b).norm_sqr() + (a - c).norm_sqr() + 1e-30
                score = (b - a).cross(c - a) / size
                if score > best:
                    clear = score  # How surely it is an ear.
                    for _other in range(left - 3):
                        other = ahead[other]
                        p = _place(places, other)
                        if qd.min((b - a).cross(p - a), (c - b).cross(p - b)) > 0:
                            clear = qd.min(clear, (p - c).cross(a - c) / size)
                    if clear < 1e-6:
                        score = qd.max(clear, -1.0) - 1
                if score > best:
                    best, chosen = score, corner
                corner = middle
            corner, tip = chosen, ahead[chosen]
            triangles[3 * made], triangles[3 * made + 1], triangles[3 * made + 2] = corner, tip, ahead[tip]
            ahead[corner] = ahead[tip]
