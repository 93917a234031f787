"""Splitting triangles only where they are needed, the same way whatever else is split (Rivara 1984)."""

from collections.abc import Sequence

import numpy as np

from vitriol.core.compute.memory import check_memory
from vitriol.core.mesh import faces_near
from vitriol.numerics.mesh_query import areas

Limits = Sequence[tuple[np.ndarray | None, float]]


class Bisection:
    """Every triangle that comes of halving longest edges until they are short enough, as a forest of nodes.

    finest: the longest edge that is left, or pairs of a box (None for everywhere) and that length within it.
    points: the given ones, and then the middles of edges.
    faces, roots: each node's corners, and the given face that it lies in.
    """

    def __init__(self, points: np.ndarray, faces: np.ndarray, finest: float | Limits) -> None:
        limits = finest if isinstance(finest, Sequence) else [(None, finest)]
        for box, size in limits:
            area = areas(points[faces if box is None else faces[faces_near(points, faces, box)]])
            area = area if box is None else np.minimum(area, (np.ptp(box, axis=0) ** 2).sum())
            needed = 150 * 16 * area.sum() / size**2
            check_memory(f"Splitting faces down to {size:g} m", needed, "Make detail's size larger.")
        is_local = any(box is not None for box, _ in limits)
        faces, roots, above = faces.astype(np.int64), np.arange(len(faces)), np.full(len(faces), -1)
        longer = np.full(len(faces), np.inf)
        keys, middles, levels = np.array([-1]), np.array([-1]), []
        while True:
            corners = points.take(faces.T, 0)
            edges = corners[[1, 2, 0]] - corners
            lengths = np.sqrt(np.einsum("cfx,cfx->cf", edges, edges))
            longest, middle = lengths.max(0), np.full(len(faces), -1)
            due = np.zeros(len(faces), bool)
            for box, size in limits:
                due |= (longest > size) & (True if box is None else faces_near(points, faces, box))
            # A face outside the boxes waits, since it must be split if a neighbour comes to halve an edge of theirs.
            waiting = ~due & (longest > min(size for _, size in limits)) & is_local
            sides = np.sort([faces[waiting], faces[waiting][:, [1, 2, 0]]], 0)
            sides = sides[0] << 32 | sides[1]
            due[waiting] = (keys[np.searchsorted(keys, sides, "right") - 1] == sides).any(1)
            split = np.flatnonzero(due)
            waiting &= ~due & due.any()
            level = faces.astype(np.int32), roots, above, middle, longest, longer
            if not len(split):
                levels.append(list(level))
                break
            a, b, c = faces[split[:, None], (lengths.take(split, 1).argmax(0)[:, None] + np.arange(3)) % 3].T
            # The face on the other side may have halved this edge some levels ago.
            edges = np.minimum(a, b) << 32 | np.maximum(a, b)
            distinct, which = np.unique(edges, return_inverse=True)
            fresh = distinct[keys[np.searchsorted(keys, distinct, "right") - 1] != distinct]
            places = np.searchsorted(keys, fresh)
            middles = np.insert(middles, places, len(points) + np.arange(len(fresh)))
            keys = np.insert(keys, places, fresh)
            points = np.concatenate([points, (points.take(fresh >> 32, 0) + points.take(fresh & 0xFFFFFFFF, 0)) / 2])
            middle[split] = new = middles[np.searchsorted(keys, distinct)][which]
            levels.append([column.compress(~waiting, 0) for column in level])
            faces = np.concatenate([np.stack([a, new, c, new, b, c], 1).reshape(-1, 3), faces[waiting]])
            roots, above, longer = (
                np.concatenate([parents[split].repeat(2), own[waiting]])
                for parents, own in ((roots, roots), (middle, above), (longest, longer))
            )
        self.points = points
        self.faces, self.roots, self._above, self._middle, self._longest, self._longer = map(
            np.concatenate, zip(*levels, strict=True)
        )
        inner = (self._middle >= 0) & (self._above >= 0)
        self._needs = self._middle[inner], self._above[inner]

    def coarsest_under(self, size: float) -> np.ndarray:
        """Return the nodes with no edge over `size` whose parents have one."""
        return np.flatnonzero((self._longest <= size) & (self._longer > size) & (self._above >= 0))

    def conforming(self, nodes: np.ndarray) -> np.ndarray:
        """Return the nodes of the coarsest mesh without a crack that has these nodes, or their descendants."""
        used = np.zeros(len(self.points) + 1, bool)  # The last stands for no point.
        used[self._above[nodes]] = True
        middle, above = self._needs
        while (found := used[middle]).any():
            used[above[found]] = True
            waiting = ~used[above]
            middle, above = middle[waiting], above[waiting]
        return np.flatnonzero((used[self._above] | (self._above < 0)) & ~used[self._middle])
