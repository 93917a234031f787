"""An eaten solid between two frames.

The later mesh is used throughout, so nothing switches on the way. Its newly cut faces are drawn back, at rest, to the
earlier surface, and each of its pieces moves rigidly from where it was.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vitriol.core.maths import smoothstep, unit
from vitriol.core.mesh import CUT_REST, Mesh
from vitriol.core.tracks import transformed
from vitriol.post.retime.curves import hermite, lerp, nearest_rotation, rebased, slerp
from vitriol.post.retime.matching import closest_weights, edge_length, matched_attributes, mixed, picking, point_normals

_SPREAD = 3.0  # In edges: a wall this near to an earlier cut has receded from it. From twice as far, it is new.
_SLIVER = 1e-4  # A triangle's width over its length, under which it has no width.
_RIGID = 1e-4  # The share of a piece's size by which it may bend, and be rigid.


@dataclass(frozen=True)
class _PieceMotion:
    """Some of the later mesh's `points`, and the rigid 4×4 that takes them `back` to the earlier frame."""

    points: np.ndarray
    back: np.ndarray
    bends: bool


class ErosionBetween:
    """The solid from `first` to `last`, which is `duration` seconds later. Both have "rest", and the later has "cut".

    first: as given, or in the later one's object space if a reconstruction has changed that.
    """

    def __init__(self, first: Mesh, last: Mesh, duration: float) -> None:
        self._last, self._duration = last, duration
        match = _Match(first, last)
        was = match.places @ first.points
        in_world = np.abs(transformed(first.transform, was) - last.world_points).mean()
        if in_world < 0.5 * np.abs((was - last.points) @ last.transform[:3, :3].T).mean():
            first = rebased(first, last.transform)
            was = match.places @ first.points
        self.first = first
        blank = {name: np.zeros((len(first.points), *shape)) for name, shape in (("cut", ()), ("velocity", (3,)))}
        own = {name: values for name, values in last.attributes.items() if not name.startswith("_")}
        own.setdefault("velocity", np.zeros(last.points.shape, np.float32))
        self._own, self._values = own, matched_attributes(match.values, blank | first.attributes, own)
        self._has_velocity = any("velocity" in each.attributes for each in (first, last))
        self._values["cut"] = np.minimum(self._values["cut"], own["cut"])
        self._values["rest"] = (own["rest"] + match.shifts).astype(own["rest"].dtype)
        self._turned = [name for name in ("normal",) if name in self._values]
        self._offsets, self._pieces = np.zeros(last.points.shape), list[_PieceMotion]()
        self._find_pieces(match, was, _labels(first)[match.nearest])
        self._uv_shifts = _uv_shifts(last, match.shifts, match.is_cut)

    def at(self, share: float) -> Mesh:
        last, own, values = self._last, self._own, self._values
        attributes = {CUT_REST: own["rest"]} | last.attributes
        attributes |= {name: lerp(values[name], own[name], share) for name in values}
        points = last.points + (1 - share) * self._offsets
        leaving, arriving = values["velocity"] * self._duration, own["velocity"] * self._duration
        for piece in self._pieces:
            rows = piece.points
            centre, tangents = last.points[rows].mean(0, np.float64), (leaving[rows].mean(0), arriving[rows].mean(0))
            place = hermite(transformed(piece.back, centre), centre, *tangents, share)
            pose = slerp(piece.back, np.eye(4), centre, place, share)
            if piece.bends:
                was = transformed(piece.back, last.points[rows] + self._offsets[rows])
                points[rows] = (
                    lerp(was, last.points[rows], share) + share * (1 - share) / 2 * (leaving - arriving)[rows]
                )
            else:
                points[rows] = transformed(pose, points[rows])
            for name in self._turned:
                attributes[name][rows] = attributes[name][rows] @ pose[:3, :3].T
        attributes |= {name: unit(attributes[name]) for name in self._turned}
        if not self._has_velocity:
            del attributes["velocity"]
        uv = last.uv if last.uv is None else (last.uv + (1 - share) * self._uv_shifts).astype(last.uv.dtype)
        return replace(last, points=points.astype(last.points.dtype), uv=uv, attributes=attributes)

    def _find_pieces(self, match: "_Match", was: np.ndarray, earlier: np.ndarray) -> None:
        """Fit each piece's motion, given where each point `was` and in which piece, and keep what that leaves."""
        now, labels = self._last.points, _labels(self._last)
        order = np.argsort(labels, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            # Pieces touch at rest, so some points are matched to a neighbour's.
            numbers, counts = np.unique(earlier[rows], return_counts=True)
            is_own = earlier[rows] == numbers[counts.argmax()]
            ours, strays = rows[is_own], rows[~is_own]
            kept = ours[match.is_kept[ours]]
            if len(kept) >= 4:
                back = _rigid_fit(now[kept], was[kept])
                bends = (
                    np.abs(transformed(back, now[kept]) - was[kept]).max() > _RIGID * np.ptp(now[rows], axis=0).max()
                )
            else:  # All of it is newly cut, so the motion is that of the places that it is drawn back to.
                rest = self._last.attributes["rest"][ours]
                forth = _rigid_fit(rest, now[ours])
                back, bends = _rigid_fit(transformed(forth, rest + match.shifts[ours]), was[ours]), False
            moving = ours if bends else ours[~match.is_kept[ours]]
            self._offsets[moving] = transformed(np.linalg.inv(back), was[moving]) - now[moving]
            for name in self._turned:
                self._values[name][ours] = self._values[name][ours] @ back[:3, :3]
                self._values[name][strays] = self._own[name][strays]
            self._values["velocity"][strays] = self._values["velocity"][ours].mean(0)
            if bends or not np.array_equal(back, np.eye(4)):
                self._pieces.append(_PieceMotion(rows, back, bool(bends)))


class _Match:
    """Where each point of the later mesh was on the earlier one, found at rest.

    places, values: the weights of the earlier points that give its position, and its attributes.
    nearest: the earlier point that counts most. shifts: the way there at rest.
    is_kept: it was there already. is_cut: it is on a cut face.
    """

    def __init__(self, first: Mesh, last: Mesh) -> None:
        from scipy.spatial import cKDTree

        old, new = (np.asarray(each.attributes["rest"], np.float64) for each in (first, last))
        was_cut, self.is_cut = _is_cut(first), _is_cut(last)
        size = float(np.ptp(old, axis=0).max()) or 1.0
        tiny = 1e-6 * size
        # Points are doubled along rims, creases and seams, and each should find the one on its own side.
        sides = [
            np.column_stack([rest, cut * size, 0.1 * tiny * np.tanh(_labels(mesh) / 64), 1e-4 * tiny * _normals(mesh)])
            for rest, cut, mesh in ((old, was_cut, first), (new, self.is_cut, last))
        ]
        distances, twins = cKDTree(sides[0], balanced_tree=False).query(sides[1], distance_upper_bound=tiny)
        self.is_kept = distances < tiny
        self.places = self.values = picking(np.minimum(twins, len(old) - 1), len(old))
        facing = np.zeros(new.shape)  # That of the cut, for the points on it and their twins along its rim.
        if self.is_cut.any():
            distances, twin = cKDTree(new[self.is_cut]).query(new, distance_upper_bound=tiny)
            facing[distances < tiny] = point_normals(Mesh(new, _unmixed(last)))[self.is_cut][twin[distances < tiny]]
        if len(fresh := np.flatnonzero(~self.is_kept)):
            places, values = _drawn_back(Mesh(old, _unmixed(first)), was_cut, new[fresh], facing[fresh])
            values = mixed(values, places, self.is_cut[fresh])
            spread, is_fresh = picking(fresh, len(new)).T, ~self.is_kept
            self.places = mixed(self.places, spread @ places, is_fresh)
            self.values = mixed(self.values, spread @ values, is_fresh)
        self.shifts = np.where(self.is_kept[:, None], 0, self.places @ old - new)
        self.is_kept |= np.abs(self.shifts).max(1) < tiny
        places = self.places.tocoo()
        order = np.argsort(places.data, kind="stable")
        self.nearest = np.zeros(len(new), np.int64)
        self.nearest[places.row[order]] = places.col[order]


def _drawn_back(earlier: Mesh, was_cut: np.ndarray, points: np.ndarray, facing: np.ndarray) -> tuple[Any, Any]:
    """Return the weights of the places that some new points come from, and of the skin nearest to those.

    A cut that is `facing` as the surface did has sunk from it, and fades in. A wall has receded from an earlier cut.
    """
    old, is_cut = earlier.points, was_cut[earlier.faces[:, 0]]
    places = closest_weights(old, earlier.faces, points)
    if is_cut.any():
        to_cut, edge = closest_weights(old, earlier.faces[is_cut], points), edge_length(old, earlier.faces[is_cut])
        further = np.linalg.norm(to_cut @ old - points, axis=1) - np.linalg.norm(places @ old - points, axis=1)
        is_wall = smoothstep(1 - 2 * np.einsum("nx,nx->n", facing, places @ point_normals(earlier))) * facing.any(1)
        places = mixed(places, to_cut, is_wall * (1 - smoothstep(further / (_SPREAD * edge) - 1)))
    return places, places if is_cut.all() else closest_weights(old, earlier.faces[~is_cut], places @ old)


def _unmixed(mesh: Mesh) -> np.ndarray:
    """Return its triangles, but for those of no area that join the two sides of a rim."""
    faces = mesh.triangulated().faces
    return faces[_is_cut(mesh)[faces].sum(1) % 3 == 0]


def _is_cut(mesh: Mesh) -> np.ndarray:
    return np.asarray(mesh.attributes.get("cut", np.zeros(len(mesh.points)))) > 0.5


def _labels(mesh: Mesh) -> np.ndarray:
    return np.asarray(mesh.attributes.get("piece", np.zeros(len(mesh.points), np.int32)))


def _normals(mesh: Mesh) -> np.ndarray:
    return np.asarray(mesh.attributes.get("normal", np.zeros(mesh.points.shape)))


def _rigid_fit(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return the rigid 4×4 that best takes some points to others (Kabsch)."""
    matrix = np.eye(4)
    if np.abs(end - start).max() > 1e-6 * np.abs(start).max():
        centres = start.mean(0, np.float64), end.mean(0, np.float64)
        matrix[:3, :3] = nearest_rotation((end - centres[1]).T @ (start - centres[0]))
        matrix[:3, 3] = centres[1] - matrix[:3, :3] @ centres[0]
    return matrix


def _uv_shifts(mesh: Mesh, shifts: np.ndarray, is_cut: np.ndarray) -> np.ndarray:
    """Return how the corners' UVs change as a rim's points slide over the skin, so that its texture stays put."""
    if mesh.uv is None or mesh.faces.shape[1] != 3:
        return np.zeros(())
    changes = np.zeros(mesh.uv.shape, np.float32)
    rows = np.flatnonzero(shifts[mesh.faces].any((1, 2)) & ~is_cut[mesh.faces].any(1))
    faces, uv = mesh.faces[rows], mesh.uv[rows].astype(np.float64)
    corners = np.asarray(mesh.attributes["rest"], np.float64)[faces]
    edges = corners[:, 1:] - corners[:, :1]
    found = shifts[faces] @ (np.linalg.pinv(edges, _SLIVER) @ (uv[:, 1:] - uv[:, :1]))
    # A sliver cannot tell how UVs change across it, so its corners follow a wider face's that have the same UV.
    is_wide = np.linalg.matrix_rank(edges, rtol=_SLIVER) == 2
    known = np.full((len(shifts), 4), np.nan)
    known[faces[is_wide]] = np.dstack([uv, found])[is_wide]
    follows = ~is_wide[:, None] & (np.abs(known[faces, :2] - uv) < 1e-5).all(2)
    changes[rows] = np.where(follows[..., None], known[faces, 2:], found)
    return changes
