"""Turning a damaged mesh of triangles back into the user's polygons, wherever those are whole.

A corner of the result is a "row": one of the source's corners, or past those, a corner of a face that is split or new.
"""

from dataclasses import dataclass

import numpy as np

from vitriol.core.mesh import Mesh
from vitriol.formats.subdivision import next_corners
from vitriol.formats.usd_out.scene.matching import Located, PrimSurface, clipped
from vitriol.numerics.mesh_query import areas

STORED = "_stored"
"""The attribute with a character's points in the pose in which it was cut. Only there do a rim's two sides agree."""
_FARTHEST_WEIGHT = 50.0  # Beyond this, a sliver of a triangle says nothing of the values round it.


@dataclass(frozen=True, eq=False)
class Blends:
    """The rows past the source's own, as (m, k, 3) `weights` of the source `corners` nearest to each.

    face_corners, face_weights: the same, but all k from the one triangle under the face, which crosses no seam.
    """

    corners: np.ndarray
    weights: np.ndarray
    face_corners: np.ndarray
    face_weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Restored:
    """A damaged mesh as polygons, wound as the source's are.

    rows, corner_points: each corner's row, and its point of the damaged mesh.
    polygons, is_new, is_marked: each face's source polygon, whether it is off that, and whether it shows a mark.
    point_rows, points, origins: for each point, a row, its point of the damaged mesh, and the source's or -1.
    """

    counts: np.ndarray
    indices: np.ndarray
    rows: np.ndarray
    corner_points: np.ndarray
    polygons: np.ndarray
    is_new: np.ndarray
    is_marked: np.ndarray
    point_rows: np.ndarray
    points: np.ndarray
    origins: np.ndarray
    blends: Blends


def restored(source: PrimSurface, mesh: Mesh, cut: np.ndarray, marked: np.ndarray) -> Restored:
    """Return a mesh that has "rest" and "piece" as polygons. `cut` and `marked` flag its new and marked faces.

    A polygon that is whole comes back as it was, unless it was split to carry a mark. It gains the points that a
    split neighbour has on their edge, so there is no crack.
    """
    faces = _SortedFaces(source, mesh, cut)
    part, first = source.part, len(source.part.indices)
    whole = faces.whole_polygons(marked)
    exact = np.flatnonzero((faces.copy >= 0) & ~whole[source.polygon])
    loose = np.flatnonzero(~(faces.old & whole[faces.polygon]))
    loose = loose[np.argsort(~faces.old[loose], kind="stable")]
    k, turn = mesh.faces.shape[1], -1 if source.reversed else 1
    others = [source.corners[exact][:, ::turn].ravel(), (first + k * loose[:, None] + np.arange(k)[::turn]).ravel()]
    counts, rows = faces.outlines(whole, np.concatenate(others))
    rows = np.concatenate([rows, *others])
    counts = np.concatenate([counts, np.full(len(exact), 3), np.full(len(loose), k)])

    ids = faces.ids[rows]
    example = np.full(len(faces.ids), -1)
    example[ids[::-1]] = rows[::-1]  # The first use of each, which is on an old face if any is.
    used = np.flatnonzero(example >= 0)
    origins = faces.origin[example[used]]
    order = np.argsort(np.where(origins < 0, len(part.points), origins), kind="stable")
    numbers = np.zeros(len(example), np.int64)
    numbers[used[order]] = np.arange(len(used))
    point_rows = example[used[order]]

    kept, shown = np.flatnonzero(whole), (faces.copy >= 0) & np.append(marked, False)[faces.copy]
    any_shown = np.bincount(source.polygon[shown], minlength=len(whole)) > 0
    return Restored(
        counts, numbers[ids], rows, faces.point[rows],
        np.concatenate([kept, source.polygon[exact], faces.polygon[loose]]),
        np.concatenate([np.zeros(len(kept) + len(exact), bool), ~faces.old[loose]]),
        np.concatenate([any_shown[kept], shown[exact], marked[faces.loose[loose]]]),
        point_rows, faces.point[point_rows], origins[order], faces.blends(),
    )  # fmt: skip


class _SortedFaces:
    """A damaged mesh's faces, sorted into copies of the source's triangles and the `loose` rest.

    copy: for each source triangle, the face that is a copy of it, or -1.
    old, polygon: for each loose face, whether it lies in a source triangle, and the polygon under it.
    point, origin, ids: for each row, its point of the mesh, of the source and of the result. -1 is none.
    """

    def __init__(self, source: PrimSurface, mesh: Mesh, cut: np.ndarray) -> None:
        self._source, self._mesh, self._rest = source, mesh, mesh.attributes["rest"]
        self._tolerance, self._place = source.tolerance(self._rest), _places(mesh)
        self._sites = source.sites_at(self._rest) if not cut.all() else np.full(len(self._rest), -1)
        uncut, self.copy = np.flatnonzero(~cut), np.full(len(source.faces), -1)
        if len(uncut):
            self.copy = np.append(uncut, -1)[source.copies(self._sites[mesh.faces[uncut]])]
        # Faces of no area only join the doubled points along creases and rims, which are welded here.
        places = np.sort(self._place[mesh.faces], 1)
        loose = (places[:, 1:] != places[:, :-1]).sum(1) >= 2
        loose[self.copy[self.copy >= 0]] = False
        self.loose = np.flatnonzero(loose)
        self._corners = mesh.faces[self.loose]
        self._at = self._located(~cut[self.loose])
        self.old, self.polygon = self._at.on_surface & ~cut[self.loose], source.polygon[self._at.triangle]
        self._weights = clipped(self._at.weights)
        self.point, self.origin, self.ids = self._rows()

    def _located(self, is_uncut: np.ndarray) -> Located:
        """Place the loose faces. Where the source overlaps itself, an uncut one is of a triangle with no copy."""
        faces, lacking = self._rest[self._corners], np.flatnonzero(self.copy < 0)
        at = self._source.locate(faces, self._tolerance)
        if len(lacking) and len(astray := np.flatnonzero(is_uncut & (self.copy[at.triangle] >= 0))):
            again = self._source.locate(faces[astray], self._tolerance, lacking)
            for first, second in zip(at, again, strict=True):
                first[astray[again.on_surface]] = second[again.on_surface]
        return at

    def _rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        source, indices = self._source, self._source.part.indices
        under = source.faces[self._at.triangle]
        # Unequal gains break the tie at an edge's middle alike for the faces on both sides.
        gains = 1 + 0.1 * np.sin(source.sites[under] * 12.9898)
        nearest = np.take_along_axis(source.corners[self._at.triangle], (self._weights * gains[:, None]).argmax(2), 1)
        is_original = self.old[:, None] & (self._sites[self._corners] == source.sites[indices[nearest]])

        own = np.full(len(indices), -1)
        own[nearest[is_original]] = self._corners[is_original]
        if len(copied := np.flatnonzero(self.copy >= 0)):
            copies = self._mesh.faces[self.copy[copied]]
            same = source.sites[source.faces[copied]][:, :, None] == self._sites[copies][:, None]
            own[source.corners[copied]] = np.take_along_axis(copies, same.argmax(2), 1)
        # A corner on a straight edge may be only in triangles of no area, which cannot be located.
        by_point = np.full(len(source.points), -1)
        by_point[indices[own >= 0]] = own[own >= 0]
        point = np.concatenate([np.where(own >= 0, own, by_point[indices]), self._corners.ravel()])
        origin = np.concatenate([indices, np.where(is_original, indices[nearest], -1).ravel()])

        # Points at one place are welded, unless they are on the two sides of one of the source's own seams.
        side = np.where(is_original | source.is_doubled[indices[nearest]], indices[nearest], -1)
        side = np.concatenate([indices, np.where(self.old[:, None], side, -1).ravel()])
        is_old = np.concatenate([np.ones(len(indices), bool), self.old.repeat(self._corners.shape[1])]) & (point >= 0)
        place, of_place = np.append(self._place, len(self._place))[point], np.full(len(self._place) + 1, -1)
        of_place[place[is_old]] = side[is_old]
        keys = place * (len(source.points) + 1) + np.where(is_old, side, of_place[place]) + 1
        return point, origin, np.unique(keys, return_inverse=True)[1]

    def whole_polygons(self, marked: np.ndarray) -> np.ndarray:
        """Flag the source's polygons that are all there, in one piece, and need no more points than their own."""
        source, part, old = self._source, self._source.part, self.old
        count, copied = len(part.counts), self.copy >= 0
        left = np.bincount(self._at.triangle[old], areas(self._rest[self._corners[old]].astype(float)), len(copied))
        lacking = ~copied & (np.abs(left - source.areas) > self._tolerance * source.perimeters)
        on_rim = np.zeros(len(self._place), bool)
        on_rim[self._place[self._corners[~old]]] = True
        rims = on_rim[self._place[self._corners]].any(1)
        broken = np.zeros(count, bool)
        broken[source.polygon[lacking]] = broken[self.polygon[old & (rims | marked[self.loose])]] = True

        owner, points = np.repeat(np.arange(count), part.counts), self.point[: len(part.indices)]
        pieces = np.append(self._mesh.attributes["piece"], -1)[points]
        broken[owner[(points < 0) | (pieces != pieces[next_corners(part.counts)])]] = True
        present = np.zeros(count, bool)
        present[source.polygon[copied]] = present[self.polygon[old]] = True
        whole = present & ~broken
        # A polygon of no area, which closes a T-junction, cannot be located once it is split. Its neighbours tell.
        if (slivers := (~present & ~broken & (np.bincount(source.polygon, minlength=count) > 0))[owner]).any():
            start, end, span = part.indices, part.indices[next_corners(part.counts)], len(part.points)
            is_met = np.isin((end * span + start)[slivers], (start * span + end)[whole[owner]])
            whole[owner[slivers][is_met]] = True
        return whole

    def outlines(self, whole: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the counts and rows of the whole polygons, with the points that the rows `others` put on them."""
        source, part, first = self._source, self._source.part, len(self._source.part.indices)
        needed = np.zeros(len(self._place), bool)
        needed[self._place[self.point[others]]] = True
        is_extra = self.origin[first:].reshape(self._corners.shape) < 0
        face, corner = np.nonzero(
            (self.old & whole[self.polygon])[:, None] & is_extra & needed[self._place[self._corners]]
        )

        # Each lies on the edge of its triangle that is opposite the lightest corner.
        weights, corners = self._weights[face, corner], source.corners[self._at.triangle[face]]
        ends = (weights.argmin(1)[:, None] + ([2, 1] if source.reversed else [1, 2])) % 3
        start, end = np.take_along_axis(corners, ends, 1).T
        along, added = np.take_along_axis(weights, ends, 1)[:, 1], first + self._corners.shape[1] * face + corner
        on_outline = np.flatnonzero(next_corners(part.counts)[start] == end)
        once = np.unique(start[on_outline] * len(self.ids) + self.ids[added[on_outline]], return_index=True)[1]
        chosen = on_outline[once]
        chosen = chosen[np.lexsort((along[chosen], start[chosen]))]

        rows = np.flatnonzero(np.repeat(whole, part.counts))
        rows = np.insert(rows, np.searchsorted(rows, start[chosen], "right"), added[chosen])
        return (part.counts + np.bincount(self.polygon[face[chosen]], minlength=len(whole)))[whole], rows

    def blends(self) -> Blends:
        source, new = self._source, ~self.old
        under = np.repeat(source.corners[self._at.triangle][:, None], self._corners.shape[1], 1)
        corners, weights = under.copy(), self._weights.copy()
        points, which = np.unique(self._corners[new], return_inverse=True)
        triangle, nearest = source.closest(self._rest[points])
        corners[new], weights[new] = source.corners[triangle][which], nearest[which]
        usable = new & (np.abs(self._at.weights) < _FARTHEST_WEIGHT).all((1, 2))
        return Blends(corners, weights, under, np.where(usable[:, None, None], self._at.weights, self._weights))


def _places(mesh: Mesh) -> np.ndarray:
    """Return a number for each point, which those of one piece that are at one place, now and at rest, share."""
    places = [mesh.attributes[STORED]] if STORED in mesh.attributes else [mesh.points, mesh.attributes["rest"]]
    columns = np.column_stack([*places, mesh.attributes["piece"]]).astype(np.float64) + 0.0
    bits = columns.view(np.uint64)
    salts = np.random.default_rng(0).integers(2**64, size=bits.shape[1], dtype=np.uint64) | np.uint64(1)
    return np.unique(((bits ^ bits >> np.uint64(29)) * salts).sum(1), return_inverse=True)[1]
