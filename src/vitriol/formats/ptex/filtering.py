"""Look-ups in a Ptex texture that pass through its texels' centres and are continuous over the whole mesh."""

import numpy as np
from numpy.typing import ArrayLike

from vitriol.core.errors import VitriolError
from vitriol.formats.ptex.seams import Seams, mix
from vitriol.formats.ptex.texture import Ptex, full_scale

_BATCH = 1 << 16  # Keeps the temporary arrays in the processor's cache.
_ROUNDING = 1e-4  # How far outside its face a position may have strayed in the caller's arithmetic.
_AROUND_A_NODE = ((0, 0, False), (-1, 0, False), (0, -1, False), (-1, 0, True), (0, -1, True), (-1, -1, True))


class PtexFilter:
    """A texture made ready for look-ups. Keep it for as long as the texels do not change."""

    def __init__(self, ptex: Ptex) -> None:
        if ptex.tangent_vectors:
            raise VitriolError("Ptex tangent vectors cannot be filtered across faces; export them in object space.")
        self._ptex, self._seams = ptex, Seams(ptex)

    def __call__(self, faces: ArrayLike, u: ArrayLike, v: ArrayLike) -> np.ndarray:
        """Return float32 values as (..., channels), with integer texels scaled to 0 to 1.

        The arguments broadcast together. u and v run from 0 to 1, and in a triangle so does their sum.
        """
        ptex = self._ptex
        try:
            faces, u, v = np.broadcast_arrays(faces, u, v)
        except ValueError:
            raise VitriolError("A Ptex look-up's faces, u and v differ in shape; give one of each a point.") from None
        if faces.size and (faces.dtype.kind not in "iu" or faces.min() < 0 or faces.max() >= len(ptex)):
            raise VitriolError(f"A Ptex look-up names a face that is not there; give integers, 0 to {len(ptex) - 1}.")
        furthest = u + v if ptex.sides == 3 else np.maximum(u, v)
        if not ((np.minimum(u, v) >= -_ROUNDING) & (furthest <= 1 + _ROUNDING)).all():
            raise VitriolError("A Ptex look-up lies outside its face; keep u, v and a triangle's u + v from 0 to 1.")
        shape, faces, u, v = faces.shape, faces.ravel(), u.ravel(), v.ravel()
        values = np.empty((len(faces), ptex.channels), np.float32)
        look_up = self._seams.in_quads if ptex.sides == 4 else self._in_triangles
        for start in range(0, len(faces), _BATCH):
            batch = slice(start, start + _BATCH)
            place = (np.clip(axis[batch].astype(float), 0, 1) for axis in (u, v))
            values[batch] = look_up(faces[batch].astype(np.int64), *place) / full_scale(ptex.dtype)
        return values.reshape(*shape, ptex.channels)

    def _in_triangles(self, faces: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Interpolate from a texel's centre straight out to its outline, on which it agrees with its neighbours."""
        size = self._seams.width[faces]
        scale = size / np.maximum(u + v, 1)
        x, y = u * scale, v * scale
        i = np.minimum(x.astype(np.int64), size - 1)
        j = np.minimum(y.astype(np.int64), size - 1 - i)
        x, y = x - i, y - j
        inverted = (x + y > 1) & (i + j < size - 1)
        # The texel's corner 0 is its square one; corners 1 and 2 lie a step of `sign` from it in u and in v.
        sign, x, y = 1 - 2 * inverted, np.where(inverted, 1 - x, x), np.where(inverted, 1 - y, y)
        weights = np.stack([1 - x - y, x, y])
        least, rows = weights.argmin(0), np.arange(len(faces))
        floor = weights[least, rows]
        side = (least + 1) % 3  # The nearest one, from the corner of that number to the next.
        along = np.clip((weights[(side + 1) % 3, rows] - floor) / np.maximum(1 - 3 * floor, 1e-12), 0, 1)
        centre = self._texel(faces, i, j, inverted)
        other_i, other_j = i - sign * (side == 2), j - sign * (side == 0)
        on_seam = (other_i < 0) | (other_j < 0) | (other_i + other_j + ~inverted >= size)
        outline = np.empty_like(centre)

        at = np.flatnonzero(on_seam)
        passed = np.choose(side[at], [i[at], j[at], size[at] - 1 - j[at]])
        outline[at] = self._seams.edge(3 * faces[at] + side[at], (passed + along[at]) / size[at])

        at = np.flatnonzero(~on_seam)
        corner = (side + (along > 0.5)) % 3
        node_i, node_j = i + inverted + sign * (corner == 1), j + inverted + sign * (corner == 2)
        middle = (centre[at] + self._texel(faces[at], other_i[at], other_j[at], ~inverted[at])) / 2
        outline[at] = mix(middle, self._node(faces[at], node_i[at], node_j[at]), np.abs(2 * along[at] - 1))
        return mix(outline, centre, 3 * floor)

    def _texel(self, faces: np.ndarray, i: np.ndarray, j: np.ndarray, inverted: np.ndarray | bool) -> np.ndarray:
        """Return the upright or inverted texel of a triangle's cell (i, j)."""
        seams = self._seams
        last = seams.width[faces] - 1
        column, row = np.where(inverted, last - j, i), np.where(inverted, last - i, j)
        return seams.texels(seams.start[faces] + column * seams.u_step[faces] + row * seams.v_step[faces])

    def _node(self, faces: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Return the values where a triangle's texels meet at their corners."""
        size = self._seams.width[faces]
        values = np.empty((len(faces), self._ptex.channels), np.float32)
        inner = (i > 0) & (j > 0) & (i + j < size)
        face, column, row = faces[inner], i[inner], j[inner]
        values[inner] = sum(self._texel(face, column + di, row + dj, flip) for di, dj, flip in _AROUND_A_NODE) / 6
        face, column, row, size = faces[~inner], i[~inner], j[~inner], size[~inner]
        side = np.where(row == 0, 0, np.where(column == 0, 2, 1))
        values[~inner] = self._seams.edge(3 * face + side, np.choose(side, [column, row, size - row]) / size)
        return values
