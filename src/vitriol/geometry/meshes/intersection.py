"""A boolean that works only along the curves where two surfaces cross, and keeps or drops their other faces whole.

Every decision is made in float64 and then checked against its neighbours'. If any disagree, or a surface overlaps
itself, the general boolean of `trimming` does the whole job.
"""

from typing import NamedTuple

import numpy as np

from vitriol.geometry.meshes import trimming
from vitriol.geometry.meshes.near_pairs import Unfinished, near_pairs
from vitriol.geometry.meshes.polygons import triangulated
from vitriol.geometry.meshes.trimming import LabelledTriangles
from vitriol.numerics.regions import label_regions

_NUDGE = 1e-8 * np.array([0.5377, 0.8622, 0.3188])  # A share of the cutter's size. It breaks ties.
_NEXT = [1, 2, 0]


class Tangled(Exception):
    """The curves do not close, or do not part an inside from an outside."""


class _CurveSegments(NamedTuple):
    """The segments of the curves. Each has a face of the solid and one of the cutter in `pairs`, as (2, n).

    The rest are (2, n) too, for its start and its end, each of which is where an edge of one passes through the other.
    owner: 0 if that edge is the solid's, or 1. edge: its number, three to a face. along: where on it, in rising order.
    point: its number in `positions`.
    """

    pairs: np.ndarray
    owner: np.ndarray
    edge: np.ndarray
    along: np.ndarray
    point: np.ndarray
    positions: np.ndarray


def boolean(solid: LabelledTriangles, cutter: LabelledTriangles, keep_inside: bool) -> LabelledTriangles:
    """Return the closed surface of what lies outside a closed cutter, or inside it. Old points keep their bits.

    The cutter is manifold, and its triangles are all of about one size.
    """
    try:
        return cut_along_curves(solid, cutter, keep_inside)
    except (Tangled, Unfinished):
        return trimming.boolean(solid, cutter, keep_inside)


def cut_along_curves(solid: LabelledTriangles, cutter: LabelledTriangles, keep_inside: bool) -> LabelledTriangles:
    """Do the same, or raise `Tangled`."""
    if not (len(solid.faces) and len(cutter.faces)):
        return solid.only(np.full(len(solid.faces), not keep_inside)).compact()
    # The nudge goes by powers of 16, so that it stays the same as the cutter grows.
    nudge = _NUDGE * 16 ** np.ceil(np.log2(np.abs(cutter.points).max()) / 4)
    points, faces, source = trimming.concatenated(solid, cutter._replace(points=cutter.points + nudge))
    first, rough = len(solid.faces), points.astype(np.float32)
    segments = _segments(points, faces, near_pairs(rough, faces[:first], faces[first:]) + np.array([[0], [first]]))
    is_crossed = np.zeros(len(faces), bool)
    is_crossed[segments.pairs] = True
    crossed, whole = np.flatnonzero(is_crossed), np.flatnonzero(~is_crossed)
    edges = (3 * crossed[:, None] + np.arange(3)).ravel()
    ends = np.array([faces[crossed].ravel(), faces[crossed][:, _NEXT].ravel()])
    is_cut = np.zeros(faces.size, bool)
    is_cut[segments.edge] = True

    others = faces.take(whole, 0)
    links = np.concatenate([others, ends[[0, 1, 1]].compress(~is_cut[edges], 1).T])
    is_kept = _is_inside(points, rough, faces, first, len(solid.points), label_regions(links, len(points)))
    is_kept[: len(solid.points)] ^= not keep_inside
    every = np.concatenate([points, segments.positions])
    parts, parents = _parts(every, faces, segments, edges, ends, is_kept[ends], not keep_inside)

    kept = is_kept[others[:, 0]]
    parents = np.concatenate([whole[kept], parents])
    order = np.argsort(parents, kind="stable")
    left = np.concatenate([others.compress(kept, 0), parts], dtype=np.int32).take(order, 0)
    if not keep_inside:
        made = left[np.count_nonzero(parents < first) :]
        made[:, 0], made[:, 2] = made[:, 2], made[:, 0].copy()
    return LabelledTriangles(every, left, source[parents[order]]).compact()


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return cross products of vectors whose axis comes first, on which NumPy is several times as quick."""
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _by_axis(points: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return np.moveaxis(points.take(chosen, 0), -1, 0)


def _segments(points: np.ndarray, faces: np.ndarray, pairs: np.ndarray) -> _CurveSegments:
    """Return where pairs of faces cross, running with what is outside the cutter on the solid's left (Möller 1997)."""
    corners = np.ascontiguousarray(np.moveaxis(faces.take(pairs, 0), 2, 0))
    at = np.ascontiguousarray(_by_axis(points, corners))
    normals = _cross(at[:, 1] - at[:, 0], at[:, 2] - at[:, 0])
    heights = _dot(at - at[:, :1, ::-1], normals[:, None, ::-1])
    above = (heights > 0).view(np.uint8)
    cases = above[0] | above[1] << 1 | above[2] << 2
    both = np.flatnonzero(((cases > 0) & (cases < 7)).all(0))
    pairs, cases, rows = pairs.take(both, 1), cases.take(both, 1), both + np.array([[0], [pairs.shape[1]]])

    # A face is in the other's plane from one of its edges to another. These are by end, face and pair.
    falling, rising = np.array([0, 0, 1, 1, 2, 0, 2, 0])[cases], np.array([0, 2, 0, 2, 1, 1, 0, 0])[cases]
    side, falls = np.array([[falling[0], rising[1]], [rising[0], falling[1]]]), np.eye(2, dtype=bool)[..., None]
    tail, head = (each * corners[0].size + rows for each in (side, np.take(_NEXT, side)))
    low, high = np.where(falls, head, tail), np.where(falls, tail, head)
    share = heights.take(low) / (heights.take(low) - heights.take(high))
    start = at.reshape(3, -1).take(low, 1)
    found = start + share * (at.reshape(3, -1).take(high, 1) - start)
    far = _dot(found - found[:, :1, :1], _cross(normals[:, 1], normals[:, 0]).take(both, 1))

    met = np.flatnonzero(far[0].max(0) < far[1].min(0))
    owner = np.array([far[0, 1] > far[0, 0], far[1, 1] < far[1, 0]]).take(met, 1).astype(np.int64)
    chosen, pairs = (np.array([[0], [2]]) + owner) * len(both) + met, pairs.take(met, 1)
    own, other = (np.take_along_axis(pairs, each, 0) for each in (owner, 1 - owner))
    edge = corners.take(low.take(chosen)).astype(np.int64) << 32 | corners.take(high.take(chosen))
    keys = np.unique(edge, return_inverse=True)[1].reshape(2, -1) * len(faces) + other
    order = np.argsort(keys, 1)
    ordered, point = np.take_along_axis(keys, order, 1), np.empty_like(order)
    if (ordered[0] != ordered[1]).any() or not np.diff(ordered[0]).all():
        raise Tangled
    np.put_along_axis(point, order, len(points) + np.arange(len(met)), 1)
    along = share.take(chosen) * np.where(owner == [[0], [1]], -1, 1)
    positions = found.reshape(3, -1).take(chosen[0, order[0]], 1).T
    return _CurveSegments(pairs, owner, 3 * own + side.take(chosen), along, point, positions)


def _is_inside(
    points: np.ndarray, rough: np.ndarray, faces: np.ndarray, first_face: int, first_point: int, region: np.ndarray
) -> np.ndarray:
    """Flag the points that the other surface winds round, by a ray along x from one in each region."""
    samples = np.flatnonzero(np.diff(np.maximum.accumulate(region), prepend=-1)).astype(np.int32)
    flat, windings = rough.copy(), []
    flat[:, 0] = 0
    ours, theirs = np.split(samples, [np.searchsorted(samples, first_point)])
    for own, others in ((ours, faces[first_face:]), (theirs, faces[:first_face])):
        face, ray = near_pairs(flat, others, own.repeat(3).reshape(-1, 3))
        x, y, z = _by_axis(points, others[face].T) - _by_axis(points, own[ray])[:, None]
        areas = y * z[_NEXT] - z * y[_NEXT]
        facing = (areas > 0).all(0) * 1 - (areas < 0).all(0)
        if ((facing == 0) & areas.any(0) & ((areas >= 0).all(0) | (areas <= 0).all(0))).any():
            raise Tangled
        windings.append(np.bincount(ray, facing * (facing * _dot(areas[_NEXT], x) > 0), len(own)))
    winding = np.concatenate(windings)
    if winding.min() < 0 or winding.max() > 1:
        raise Tangled
    return (winding == 1)[region]


def _parts(
    points: np.ndarray, faces: np.ndarray, segments: _CurveSegments, edges: np.ndarray, ends: np.ndarray,
    is_kept: np.ndarray, subtracting: bool,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """Return the triangles that are left of the crossed faces, wound as those are, and the face that each is of.

    edges, ends, is_kept: those faces' edges, the (2, n) points that each runs between, and which of those stay.
    """
    # What is left of an edge begins where a segment arrives on it, and ends where one leaves.
    leaves = np.array([[True], [False]]) ^ ((segments.owner == 0) & (not subtracting))
    stops = []
    for end, chosen in enumerate((~leaves, leaves)):
        edge = np.concatenate([edges[is_kept[end]], segments.edge[chosen]])
        along = np.concatenate([np.full(is_kept[end].sum(), 4.0 * end - 2), segments.along[chosen]])
        order = np.argsort(along)
        order = order[np.sort(edge[order] << 32 | np.arange(len(edge))) & 0xFFFFFFFF]
        stops.append((edge[order], np.concatenate([ends[end][is_kept[end]], segments.point[chosen]])[order]))
    if not np.array_equal(stops[0][0], stops[1][0]):
        raise Tangled
    ours, theirs = segments.point if subtracting else segments.point[::-1], segments.point
    face = np.concatenate([stops[0][0] // 3, *segments.pairs])
    tail, head = (np.concatenate([stops[end][1], ours[end], theirs[end]]) for end in (0, 1))
    order, arriving = np.argsort(face << 32 | tail), np.argsort(face << 32 | head)
    if not np.array_equal(tail[order], head[arriving]):
        raise Tangled
    ahead = np.empty_like(order)
    ahead[arriving] = np.arange(len(order))
    face, tail = face[order], tail[order]
    at = _by_axis(points, faces.take(face, 0).T)
    across, arm = at[:, 1] - at[:, 0], _by_axis(points, tail) - at[:, 0]
    up = _cross(_cross(across, at[:, 2] - at[:, 0]), across)
    places = np.array([_dot(arm, each) / np.maximum(np.sqrt(_dot(each, each)), 1e-300) for each in (across, up)])
    corners = triangulated(places, ahead[order], face, order >= len(stops[0][0]))
    if len(corners) < len(face) / 3:
        raise Tangled
    return tail[corners], face[corners[:, 0]]
