"""The values along the edges and at the corners of Ptex faces, on which all the faces that meet there agree.

An edge is numbered face × sides + k, and so is the corner at which it starts.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, func, in_runs_of, kernel, qd
from vitriol.core.compute.memory import check_memory
from vitriol.core.errors import VitriolError
from vitriol.formats.ptex.texture import Ptex


class _Edge(IntEnum):
    """The columns of the table of edges."""

    FIRST = 0  # Its first texel, the step to the next, and their count.
    STEP = 1
    COUNT = 2
    NEXT = 3  # The edge after it in its face.
    TWIN = 4  # The edge across it, and the one beside its second half, or -1.
    SECOND = 5
    HALF = 6  # Which half of its twin it is, or -1.
    RIM = 7  # 0 if it has a twin, 1 on a black border and 2 on a clamped one.
    FINENESS = 8
    WIDTH = 9


def mix(low: np.ndarray, high: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Blend rows of values, with a share for each row."""
    return low + (high - low) * share.astype(np.float32)[:, None]


class Seams:
    """A texture's texels in one table, and its edges and corners. Values are float32 in their stored scale."""

    def __init__(self, ptex: Ptex) -> None:
        self.sides = ptex.sides
        self.width, self.height = np.ascontiguousarray(ptex.resolutions.T)
        self.start, self.u_step, self.v_step = np.zeros((3, len(ptex)), np.int64)
        parts, size = [], 0
        for block in ptex.blocks:
            texels = block.distinct
            self.start[block.faces] = size + np.arange(len(texels)) * texels.shape[1] * texels.shape[2]
            if not block.is_flat:
                self.u_step[block.faces], self.v_step[block.faces] = 1, texels.shape[2]
            parts.append(texels.reshape(-1, ptex.channels))
            size += len(parts[-1])
        self._channels, count = ptex.channels, len(ptex) * ptex.sides
        if (numbers := (size + 2 * count) * ptex.channels) >= 1 << 31:
            raise VitriolError(f"A Ptex of {size:,} texels is too large to filter; export it at a lower resolution.")
        check_memory("Filtering this Ptex", 4.0 * numbers, "Export it at a lower resolution.")
        # After the texels come the value at each corner, and the kink at the middle of each edge.
        self._table = np.concatenate([*parts, np.zeros((2 * count, ptex.channels), np.float32)], dtype=np.float32)
        self._corners, self._kinks = self._table[size:].reshape(2, count, -1)
        self._lay_rows(ptex)
        self._join_edges(ptex)
        self._join_corners()
        columns = self._first, self._step, self._count, self._next, self._twin, self._second, self._half
        edges = np.stack([*columns, self._open * (1 + self._clamps), self._fineness], 1, dtype=np.int32)
        self._given = Buffer(self._table.ravel()).constant, ptex.channels, Buffer(edges.ravel()).constant, size, count

    def texels(self, indices: np.ndarray) -> np.ndarray:
        return self._table.take(indices, 0)

    def edge(self, edges: np.ndarray, along: np.ndarray) -> np.ndarray:
        """Return the values at fractions of the way along edges: a blend of the rows of texels on either side."""
        values = np.zeros((len(edges), self._channels), np.float32)
        _on_edges(*self._given, edges.astype(np.int32), along.astype(np.float32), len(edges), values.ravel())
        return values

    def in_quads(self, faces: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Interpolate bilinearly, and over the outer half texel fade to the seams as a Coons patch does."""
        values, places = (
            np.zeros((len(faces), self._channels), np.float32),
            (u.astype(np.float32), v.astype(np.float32)),
        )
        _in_quads(*self._given, faces.astype(np.int32), *places, len(faces), values.ravel())
        return values

    def _lay_rows(self, ptex: Ptex) -> None:
        """Find the texels along each edge: the first, the step to the next, and their count."""
        du, dv, width, height = self.u_step, self.v_step, self.width, self.height
        right, top = du * (width - 1), dv * (height - 1)
        if self.sides == 4:
            firsts, steps, counts = [0 * du, right, right + top, top], [du, dv, -du, -dv], [width, height] * 2
        else:
            firsts, steps, counts = [0 * du, right, top], [du, dv - du, -dv], [width] * 3
        self._first = (self.start[:, None] + np.stack(firsts, 1)).ravel()
        self._step, self._count = np.stack(steps, 1).ravel(), np.stack(counts, 1).ravel()
        self._next = np.roll(np.arange(len(self._count)).reshape(-1, self.sides), -1, 1).ravel()
        self._is_subface = np.repeat(ptex.adjacency.subfaces & (self.sides == 4), self.sides)
        self._fineness = self._count[self._next] * (1 + self._is_subface)

    def _join_edges(self, ptex: Ptex) -> None:
        adjacency, own = ptex.adjacency, np.arange(len(self._count))
        self._open = adjacency.faces.ravel() < 0
        self._twin = np.where(self._open, own, (adjacency.faces * np.int64(self.sides) + adjacency.edges).ravel())
        # A periodic border wraps positions only. As in renderers, the filter crosses it where the adjacency says so.
        clamps = [border != "black" for border in ptex.borders[::-1]]
        self._clamps = np.tile(clamps, 2 * len(ptex)) if self.sides == 4 else np.ones(len(own), bool)
        # A whole face meets two subfaces along one edge, and names only the one beside its first half.
        halves = np.flatnonzero(self._is_subface & ~self._is_subface[self._twin])
        is_second = self._twin[self._twin[halves]] != halves
        self._half, self._second = np.full((2, len(own)), -1)
        self._half[halves], self._second[self._twin[halves[is_second]]] = is_second, halves[is_second]

    def _join_corners(self) -> None:
        """Average the corner texels around each point of the mesh."""
        from scipy.sparse import coo_matrix
        from scipy.sparse.csgraph import connected_components

        count = len(self._count)
        linked = np.flatnonzero(~self._open & (self._half != 0))
        links = coo_matrix((np.ones(len(linked)), (linked, self._next[self._twin[linked]])), (count, count))
        _, points = connected_components(links, directed=False)
        values, weights = self.texels(self._first), self._fineness * self._count * (1.0 + self._is_subface)
        terms = [(points, values, weights)]
        if self.sides == 4:
            # Beyond an open edge lie imagined texels: copies of the face's own, or black.
            ahead, behind = np.arange(count), np.argsort(self._next)
            for crossed in ([ahead], [behind], [ahead, behind]):
                at = np.flatnonzero(np.all([self._open[edges] for edges in crossed], 0))
                clamps = np.all([self._clamps[edges[at]] for edges in crossed], 0)
                terms.append((points[at], values[at] * clamps[:, None], weights[at]))
        split = np.flatnonzero(self._second >= 0)
        a, b = (self.texels(self._first[split] + (self._count[split] - n) // 2 * self._step[split]) for n in (1, 0))
        middles, midway = points[self._twin[split]], (a + b) / 2
        terms.append((middles, midway, 2 * weights[split]))
        at, values, weights = map(np.concatenate, zip(*terms, strict=True))
        sums = np.stack([np.bincount(at, weights * channel) for channel in values.T], 1)
        means = (sums / np.bincount(at, weights)[:, None]).astype(np.float32)
        self._corners[:], self._kinks[split] = means[points], means[middles] - midway


@func
def _locate(position: float, count: int) -> Any:
    """Place a position from 0 to 1 among `count` texels.

    Return the texel before, the share of the next, and how far through the half texel at either end it lies, 0 to 1.
    """
    exact = position * count - 0.5
    inner = qd.min(qd.max(exact, 0.0), count - 1.0)
    before = qd.cast(inner, qd.i32)
    return before, inner - before, 2 * qd.abs(exact - inner)


@func
def _add(table: Static, channels: int, rows: Static, weights: Static, values: Static, n: int) -> None:
    """Add four rows of the table to the values of a look-up. A row with no weight need not be there."""
    at = qd.select(weights == 0, rows[0], rows) * channels
    for channel in range(channels):
        found = qd.Vector([table[at[k] + channel] for k in qd.static(range(4))])
        values[n * channels + channel] = values[n * channels + channel] + found.dot(weights)


@func
def _add_edge(
    table: Static, channels: int, edges: Static, corners: int, total: int, edge: int, along: float, weight: float,
    values: Static, n: int,
) -> None:  # fmt: skip
    """Add the texels on both sides of an edge, bent at the ends and at a T-junction to meet the values there."""
    own = edge * _Edge.WIDTH
    other, there, half, rim = edges[own + _Edge.TWIN], 1 - along, edges[own + _Edge.HALF], edges[own + _Edge.RIM]
    if edges[own + _Edge.SECOND] >= 0:
        other = qd.select(along > 0.5, edges[own + _Edge.SECOND], other)
        there = qd.select(along > 0.5, 2.0, 1.0) - 2 * along
    there = qd.select(rim > 0, along, qd.select(half >= 0, (half + there) / 2, there))
    # The finer side's texels lie nearer to the edge.
    theirs = 1.0 * edges[other * _Edge.WIDTH + _Edge.FINENESS]
    theirs /= theirs + edges[own + _Edge.FINENESS]
    for side in range(2):
        chosen, at = qd.select(side, other, edge), qd.select(side, there, along)
        first, step, count, ahead = [edges[chosen * _Edge.WIDTH + k] for k in qd.static(range(4))]
        before, share, outer = _locate(at, count)
        first, inner = first + before * step, qd.select(side == 1 and rim == 1, 0.0, 1 - outer)
        rows = qd.Vector([first, first + step, corners + qd.select(at < 0.5, chosen, ahead), corners + total + chosen])
        shares = qd.Vector([inner * (1 - share), inner * share, outer, qd.max(1 - qd.abs(2 * at - 1) * count, 0.0)])
        _add(table, channels, rows, shares * weight * qd.select(side, theirs, 1 - theirs), values, n)


@kernel
def _on_edges(
    table: Floats, channels: int, edges: Ints, corners: int, total: int, chosen: Ints, along: Floats, count: int,
    values: Floats,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for n in range(count):
        _add_edge(table, channels, edges, corners, total, chosen[n], along[n], 1.0, values, n)


@kernel
def _in_quads(
    table: Floats, channels: int, edges: Ints, corners: int, total: int, faces: Ints, us: Floats, vs: Floats,
    count: int, values: Floats,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for n in range(count):
        u, v, bottom, right = us[n], vs[n], 4 * faces[n] * _Edge.WIDTH, (4 * faces[n] + 1) * _Edge.WIDTH
        column, s, u_outer = _locate(u, edges[bottom + _Edge.COUNT])
        row, t, v_outer = _locate(v, edges[right + _Edge.COUNT])
        du, dv = edges[bottom + _Edge.STEP], edges[right + _Edge.STEP]
        rows = edges[bottom + _Edge.FIRST] + column * du + row * dv + qd.Vector([0, du, dv, du + dv])
        shares = qd.Vector([(1 - s) * (1 - t), s * (1 - t), (1 - s) * t, s * t]) * (1 - u_outer) * (1 - v_outer)
        if u_outer * v_outer > 0:  # Both edges bring the corner, where only one texel counts.
            rows[3] = corners + 4 * faces[n] + qd.select(v > 0.5, qd.select(u > 0.5, 2, 3), qd.select(u > 0.5, 1, 0))
            shares[3] = -u_outer * v_outer
        _add(table, channels, rows, shares, values, n)
        for axis in range(qd.select(u_outer > 0, 0, 1), qd.select(v_outer > 0, 2, 1)):
            side = qd.select(axis, qd.select(v > 0.5, 2, 0), qd.select(u > 0.5, 1, 3))
            along, weight = qd.select(axis, u, v), qd.select(axis, v_outer, u_outer)
            along = qd.select(side < 2, along, 1 - along)
            _add_edge(table, channels, edges, corners, total, 4 * faces[n] + side, along, weight, values, n)
