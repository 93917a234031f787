"""Booleans and clipping of triangles, which keep track of the face that each part came from."""

from typing import Any, NamedTuple

import numpy as np


class LabelledTriangles(NamedTuple):
    """Triangles of float64 points, and a number for each that its parts inherit. A cutter's faces have `NEW`."""

    points: np.ndarray
    faces: np.ndarray
    source: np.ndarray

    def only(self, kept: np.ndarray) -> "LabelledTriangles":
        """Return the faces that a boolean array marks, with the same points."""
        return self if kept.all() else LabelledTriangles(self.points, self.faces.compress(kept, 0), self.source[kept])

    def compact(self) -> "LabelledTriangles":
        """Return the faces without the points that none of them uses."""
        used, corners = np.zeros(len(self.points), bool), self.faces.astype(np.intp)
        used[corners] = True
        faces = (np.cumsum(used, dtype=np.int32) - 1).take(corners)
        return LabelledTriangles(self.points.compress(used, 0), faces, self.source)


NEW = -1


class BooleanError(Exception):
    """The surfaces were not fit to be cut exactly."""


def concatenated(*parts: LabelledTriangles) -> LabelledTriangles:
    starts = np.cumsum([0, *(len(part.points) for part in parts)]).tolist()
    faces = np.concatenate([part.faces + start for part, start in zip(parts, starts, strict=False)])
    return LabelledTriangles(
        np.concatenate([part.points for part in parts]), faces, np.concatenate([p.source for p in parts])
    )


def boolean(solid: LabelledTriangles, cutter: LabelledTriangles, keep_inside: bool) -> LabelledTriangles:
    """Return the closed surface of what lies outside a closed cutter, or inside it. Old points keep their bits."""
    import manifold3d

    try:
        first = manifold_of(solid.points, solid.faces)
        second = manifold_of(cutter.points, cutter.faces, len(solid.faces))
        result = _checked(first ^ second if keep_inside else first - second).to_mesh64()
    except (manifold3d.ManifoldError, RuntimeError, ValueError) as error:
        raise BooleanError(str(error)) from error
    source = np.concatenate([solid.source, cutter.source])[np.asarray(result.face_id, np.int64)]
    points = np.array(result.vert_properties, np.float64).reshape(-1, 3)
    return LabelledTriangles(points, np.array(result.tri_verts, np.int32).reshape(-1, 3), source)


def manifold_of(points: np.ndarray, faces: np.ndarray, first: int = 0) -> Any:
    """Return closed triangles as a Manifold whose faces are numbered from `first`."""
    import manifold3d

    # With a number of its own, no face is merged with a neighbour in the same plane.
    numbers = np.arange(first, first + len(faces), dtype=np.uint64)
    mesh = manifold3d.Mesh64(np.ascontiguousarray(points), faces.astype(np.uint64), face_id=numbers)
    return _checked(manifold3d.Manifold(mesh))


def _checked(manifold: Any) -> Any:
    if (status := manifold.status().name) != "NoError":
        raise BooleanError(status)
    return manifold


def clipped(surface: LabelledTriangles, values: np.ndarray) -> LabelledTriangles:
    """Return the parts of any triangles where a value, linear between their points, is below zero."""
    points, faces, source = surface
    kept = (values < 0)[faces]
    count = kept.sum(1)
    crossed = np.flatnonzero(count % 3)
    alone = count[crossed] == 1
    odd = (kept[crossed] == alone[:, None]).argmax(1)
    a, b, c = faces[crossed[:, None], (odd[:, None] + np.arange(3)) % 3].astype(np.int64).T
    edges, which = np.unique(np.minimum(a, [b, c]) << 32 | np.maximum(a, [b, c]), return_inverse=True)
    start, end = edges >> 32, edges & 0xFFFFFFFF
    share = np.clip(values[start] / (values[start] - values[end]), 0.01, 0.99)[:, None]
    ab, ac = len(points) + which.reshape(2, -1)
    parts = [(alone, (a, ab, ac)), (~alone, (ab, b, c)), (~alone, (ab, c, ac))]
    return LabelledTriangles(
        np.concatenate([points, points[start] + share * (points[end] - points[start])]),
        np.concatenate([faces[count == 3], *(np.stack(face, 1)[some] for some, face in parts)], dtype=np.int32),
        np.concatenate([source[count == 3], *(source[crossed[some]] for some, _ in parts)]),
    )
