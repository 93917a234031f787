"""Cutting polygons, concave ones too, into triangles."""

import numpy as np


def triangulate(points: np.ndarray, counts: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut polygons into triangles of the same winding.

    Polygon p has `counts[p]` corners, and `indices` names the point at each corner, polygon after polygon.
    Return each triangle's corners as (m, 3) places in `indices`, and its polygon. Under three corners give none.
    """
    counts = np.asarray(counts, np.int64)
    starts, pieces = np.cumsum(counts) - counts, np.maximum(counts - 2, 0)
    firsts = np.cumsum(pieces) - pieces
    polygon = np.repeat(np.arange(len(counts)), pieces)
    step = np.arange(len(polygon)) - firsts[polygon]
    corners = starts[polygon, None] + np.stack([np.zeros_like(step), step + 1, step + 2], 1)
    if len(polygon) == np.count_nonzero(pieces):
        return corners, polygon

    # The fan from the first corner is right unless one of its triangles faces backward.
    a, b, c = points[indices[corners.T]]
    normals = np.cross(b - a, c - a)
    overall = np.stack([np.bincount(polygon, column, len(counts)) for column in normals.T], 1)
    folded = np.unique(polygon[np.einsum("ij,ij->i", normals, overall[polygon]) <= 0])
    folded = folded[(counts[folded] > 3) & overall[folded].any(1)]
    quads = folded[counts[folded] == 4]
    corners[firsts[quads]] = starts[quads, None] + [1, 2, 3]
    corners[firsts[quads] + 1] = starts[quads, None] + [1, 3, 0]
    for p in folded[counts[folded] > 4]:
        outline = points[indices[starts[p] : starts[p] + counts[p]]]
        corners[firsts[p] : firsts[p] + pieces[p]] = starts[p] + clip_ears(outline)
    return corners, polygon


def clip_ears(outline: np.ndarray) -> np.ndarray:
    """Return (n - 2, 3) triangles that span a loop of (n, 3) points, which need not be flat or simple.

    The ear with the shortest cut goes first, so the triangles hug a bent loop.
    """
    outline = outline - outline.mean(0)
    normal = np.cross(outline, np.roll(outline, -1, 0)).sum(0)
    across = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    flat = outline @ across + 1j * (outline @ np.cross(normal, across)) / (np.linalg.norm(normal) or 1)
    count = len(outline)
    before, after = np.roll(np.arange(count), 1), np.roll(np.arange(count), -1)
    left = np.ones(count, bool)
    slack = 1e-12 * np.abs(flat).max() ** 2

    def cost(corner: int) -> float:
        a, b, c = flat[before[corner]], flat[corner], flat[after[corner]]
        cut = float(np.linalg.norm(outline[after[corner]] - outline[before[corner]]))
        others = flat[left & (flat != a) & (flat != b) & (flat != c)]
        for start, end in ((c, a), (a, b), (b, c)):
            others = others[((others - start) * np.conj(end - start)).imag >= -slack]
        is_ear = ((c - b) * np.conj(b - a)).imag > slack and not len(others)
        # A loop that crosses itself runs out of ears, and must still be spanned.
        return cut if is_ear else cut + no_ear

    no_ear = 4 * float(np.abs(outline).max())
    costs = np.array([cost(corner) for corner in range(count)])
    triangles = np.empty((count - 2, 3), np.int64)
    for n in range(count - 2):
        corner = int(costs.argmin())
        a, c = before[corner], after[corner]
        triangles[n] = a, corner, c
        after[a], before[c], left[corner], costs[corner] = c, a, False, np.inf
        costs[a], costs[c] = cost(a), cost(c)
    return triangles
