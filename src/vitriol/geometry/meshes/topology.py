"""How triangles join: welding, closing cracks, finding patches and tracing their borders."""

from collections import defaultdict

import numpy as np

HASH_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


def stitch(points: np.ndarray, faces: np.ndarray, gap: float) -> tuple[np.ndarray, np.ndarray]:
    """Join open borders that lie within `gap` of each other, and drop repeated and collapsed faces.

    Return the new faces, and the given face that each came from. Only points on borders are merged, so closed
    parts that touch stay apart.
    """
    faces, source = _distinct_faces(faces, np.arange(len(faces)))
    for merge in (_merge_equal, _merge_near):
        border, _ = _open_edges(faces)
        if not len(border):
            return faces, source
        faces, source = _distinct_faces(merge(points, border, gap)[faces], source)
    border, owners = _open_edges(faces)
    if not len(border):
        return faces, source
    slivers, edges = _junction_slivers(points, border, faces[owners], gap)
    return _distinct_faces(np.concatenate([faces, slivers]), np.concatenate([source, source[owners[edges]]]))


def patches(faces: np.ndarray, group: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Number the sets of faces that meet two to an edge, counting only faces of one `group`.

    Return each face's patch, and whether to flip it so that its patch is wound one way.
    """
    first, second, clash = shared_edges(faces, group)
    # Each face is two nodes, itself and its reverse, so a patch is two components: one for each way to wind it.
    a, b = first // 3 * 2, second // 3 * 2 + clash
    sides = components(2 * len(faces), np.concatenate([a, a ^ 1]), np.concatenate([b, b ^ 1])).reshape(-1, 2)
    return np.unique(sides.min(1), return_inverse=True)[1], sides[:, 0] > sides[:, 1]


def branching_faces(faces: np.ndarray) -> np.ndarray:
    """Flag the faces that have an edge where three or more meet."""
    _, which, uses = _edge_uses(_edges(faces))
    return (uses[which] > 2).reshape(-1, 3).any(1)


def holes(faces: np.ndarray, patch: np.ndarray) -> list[tuple[int, list[int]]]:
    """Return each hole's patch and its loop of points, wound as the polygon that would close it."""
    edges, owner = _edges(faces), np.repeat(patch, 3)
    first, which, _ = _edge_uses(edges, owner)
    excess = np.bincount(which, np.sign(edges[:, 1] - edges[:, 0]), len(first)).astype(int)
    onward: dict[tuple[int, int], list[int]] = defaultdict(list)
    for edge, count in zip(first[excess != 0].tolist(), excess[excess != 0].tolist(), strict=True):
        start, end = sorted(edges[edge].tolist(), reverse=count > 0)
        onward[int(owner[edge]), start] += [end] * abs(count)
    loops = []
    for part, start in list(onward):
        path, places = [start], {start: 0}
        while ahead := onward[part, path[-1]]:
            point = ahead.pop()
            if point in places:
                loops.append((part, path[places[point] :]))
                while path[-1] != point:
                    del places[path.pop()]
            else:
                places[point] = len(path)
                path.append(point)
    return loops


def edge_numbers(faces: np.ndarray) -> np.ndarray:
    """Number the distinct edges, and return the number of the one that leaves each corner."""
    return _edge_uses(_edges(faces))[1]


def twin_corners(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two corners that each edge leaves, for the edges that just two faces share, wound alike."""
    a, b, clash = shared_edges(faces)
    return a[~clash], b[~clash]


def shared_edges(faces: np.ndarray, group: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each edge that just two faces of a `group` share, return the corners it leaves, and if windings clash."""
    edges = _edges(faces)
    _, which, uses = _edge_uses(edges, None if group is None else np.repeat(group, 3))
    shared = np.flatnonzero(uses[which] == 2)
    a, b = (np.sort(which[shared] << 32 | shared) & 0xFFFFFFFF).reshape(-1, 2).T
    return a, b, edges[a, 0] == edges[b, 0]


def is_watertight(faces: np.ndarray) -> bool:
    """Say whether each edge is used as often one way as the other, with no welding."""
    starts, ends = faces.astype(np.int64), np.roll(faces, -1, 1).astype(np.int64)
    return np.array_equal(np.sort(starts << 32 | ends, axis=None), np.sort(ends << 32 | starts, axis=None))


def fans(faces: np.ndarray, hard: np.ndarray) -> np.ndarray:
    """Number the sets of corners round a point that no edge parts. `hard` flags the edge that leaves each corner."""
    a, b = twin_corners(faces)
    a, b = a[~hard[a]], b[~hard[a]]
    return components(faces.size, np.concatenate([a, next_corners(a)]), np.concatenate([next_corners(b), b]))


def next_corners(corners: np.ndarray) -> np.ndarray:
    return corners + 1 - 3 * (corners // 3 * 3 + 2 == corners)  # NumPy divides several times as fast as it takes `%`.


def _edges(faces: np.ndarray) -> np.ndarray:
    return faces.take([0, 1, 1, 2, 2, 0], 1).reshape(-1, 2).astype(np.int64)


def _edge_uses(edges: np.ndarray, group: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """Return the first use of each distinct edge, which of those each edge is, and how often each is used."""
    keys = np.minimum(*edges.T) << 32 | np.maximum(*edges.T)
    if group is not None and group.any():
        keys = np.unique(keys, return_inverse=True)[1] << 32 | group
    # Asking np.unique for the first uses would cost a stable sort.
    _, which, uses = np.unique(keys, return_inverse=True, return_counts=True)
    first = np.full(len(uses), len(keys))
    np.minimum.at(first, which, np.arange(len(keys)))
    return first, which, uses


def _open_edges(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    edges = _edges(faces)
    first, _, uses = _edge_uses(edges)
    return edges[first[uses == 1]], first[uses == 1] // 3


def components(count: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Label the connected components of `count` nodes, where each of `a` is linked to its `b`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    return connected_components(coo_array((np.ones(len(a), bool), (a, b)), (count, count)), directed=False)[1]


def first_equal(rows: np.ndarray) -> np.ndarray:
    """Return, for each row, the index of the first row that equals it."""
    order = np.lexsort(rows.T)
    fresh = np.ones(len(rows), bool)
    fresh[1:] = (rows[order[1:]] != rows[order[:-1]]).any(1)
    first = np.empty_like(order)
    first[order] = order[fresh][np.cumsum(fresh) - 1]
    return first


def _distinct_faces(faces: np.ndarray, source: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ordered = np.sort(faces, 1)
    keep = (first_equal(ordered) == np.arange(len(faces))) & np.diff(ordered).all(1)
    return faces[keep], source[keep]


def _merge_equal(points: np.ndarray, border: np.ndarray, gap: float) -> np.ndarray:
    loose, target = np.unique(border), np.arange(len(points))
    target[loose] = loose[first_equal(np.round(points[loose] / (1e-4 * gap)))]
    return target


def _merge_near(points: np.ndarray, border: np.ndarray, gap: float) -> np.ndarray:
    from scipy.spatial import KDTree

    loose, target = np.unique(border), np.arange(len(points))
    # A point reaches only a part of the way to its neighbours on the border, so fine detail does not collapse.
    reach = np.full(len(points), gap)
    np.minimum.at(reach, border, 0.3 * np.linalg.norm(points[border[:, 0]] - points[border[:, 1]], axis=1)[:, None])
    distance, other = KDTree(points[loose]).query(points[loose], 6, distance_upper_bound=gap)
    a, rank = np.nonzero(distance < reach[loose, None])
    b = other[a, rank]
    mutual = distance[a, rank] < reach[loose[b]]
    cluster = components(len(loose), a[mutual], b[mutual])
    target[loose] = loose[np.unique(cluster, return_index=True)[1][cluster]]
    return target


def _junction_slivers(
    points: np.ndarray, border: np.ndarray, owners: np.ndarray, gap: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return flat triangles that lead each open edge through the border points that lie on it, and their edges."""
    from scipy.spatial import KDTree

    loose = np.unique(border)
    start, span = points[border[:, 0]], points[border[:, 1]] - points[border[:, 0]]
    length = np.maximum(np.linalg.norm(span, axis=1), 1e-6 * gap)
    near = KDTree(points[loose]).query_ball_point(start + span / 2, 0.4999 * length)
    edge = np.repeat(np.arange(len(border)), [len(found) for found in near])
    point = loose[np.concatenate(near).astype(int)]
    along = np.einsum("ij,ij->i", points[point] - start[edge], span[edge]) / length[edge] ** 2
    aside = np.linalg.norm(points[point] - start[edge] - along[:, None] * span[edge], axis=1)
    on = np.flatnonzero((aside < np.minimum(gap, 0.1 * length[edge])) & (owners[edge] != point[:, None]).all(1))
    on = on[np.lexsort([along[on], edge[on]])]
    edge, point = edge[on], point[on]
    following = np.where(np.diff(edge, append=-1) == 0, np.roll(point, -1), border[edge, 1])
    return np.stack([border[edge, 0], point, following], 1), edge
