"""Binding a mesh to particles, in two steps: points to nearby anchors on the mesh, and anchors to particles.

Lengths are in particle spacings. Each result is a sparse matrix of weights whose rows sum to 1.
"""

from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Rows, in_runs_of, qd, simd_kernel
from vitriol.geometry.meshes.scatter import downsampled
from vitriol.numerics.simd.lane_maths import vmin
from vitriol.numerics.simd.rows import broadcast, load_row, set_value, store_row, value_at

ANCHOR_SPACING = 1.5
BLEND_RADIUS = 3.0
"""Over the diagonal of an anchor's box, so that every point reaches an anchor."""
CANDIDATES, BOUND = 192, 112
"""How many of the nearest particles an anchor considers, and how many it keeps."""


def blend_weights(points: np.ndarray, anchors: np.ndarray) -> Any:
    """Return (points, anchors) weights. They are a smooth function of place alone, so seams cannot open."""
    from scipy.sparse import csr_array, vstack
    from scipy.spatial import KDTree

    tree, blocks = KDTree(anchors), []
    for start in range(0, len(points), 65536):
        block = points[start : start + 65536]
        pairs = KDTree(block).sparse_distance_matrix(tree, BLEND_RADIUS, output_type="ndarray")
        weights = (1 - (pairs["v"] / BLEND_RADIUS) ** 2) ** 3
        blocks.append(csr_array((weights, (pairs["i"], pairs["j"])), (len(block), len(anchors))))
    return _normalised(vstack(blocks, format="csr"))


def particle_weights(anchors: np.ndarray, particles: np.ndarray, distances: np.ndarray) -> Any:
    """Return (anchors, particles) weights, given each anchor's distance from the nearest particle.

    An anchor far out, as on a thin ear, is on a long lever. It takes a sparser set from a region as wide as it is far.
    """
    from scipy.sparse import csr_array

    wanted = np.log2(np.maximum(distances / 2, 1))
    levels = [np.arange(len(particles))]
    while len(levels) - 1 < wanted.max() and len(fewer := downsampled(particles, 2 ** len(levels))) >= CANDIDATES:
        levels.append(fewer)
    wanted = np.minimum(wanted, len(levels) - 1)
    total = csr_array((len(anchors), len(particles)))
    for level, members in enumerate(levels):
        share = 1 - np.abs(wanted - level)
        if len(rows := np.flatnonzero(share > 0)):
            nearest, weights = _neighborhoods(anchors[rows] / 2**level, particles[members] / 2**level)
            row, rank = np.nonzero(weights)
            places = rows[row], members[nearest[row, rank]]
            total = total + csr_array((weights[row, rank] * share[rows[row]], places), total.shape)
    return _normalised(total)


def _normalised(weights: Any) -> Any:
    weights.sort_indices()
    weights.data = (weights.data / np.repeat(weights.sum(1), np.diff(weights.indptr))).astype(np.float32)
    weights.indices, weights.indptr = weights.indices.astype(np.int32), weights.indptr.astype(np.int32)
    return weights


def _neighborhoods(anchors: np.ndarray, particles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each anchor's nearest particles, and weights that fall with the distance through the liquid."""
    from scipy.spatial import KDTree

    count = min(CANDIDATES, len(particles))
    straight, nearest = KDTree(particles).query(anchors, count)
    rows = np.pad(nearest.reshape(len(anchors), count), ((0, 0), (0, -count % 8)), "edge")
    paths = Buffer.empty(rows.size)
    _path_lengths(*(Buffer.of(each.take(rows)) for each in particles.T), *rows.shape, paths)
    # A path between lattice points zigzags, and starts a little to one side. Only a longer one is a detour.
    detours = np.maximum(paths.read().reshape(rows.shape)[:, :count] - 1, 0) / 1.15
    squares = np.maximum(straight**2 - straight[:, :1] ** 2, detours**2)
    limit = np.partition(squares, BOUND, 1)[:, BOUND] if count > BOUND else 2 * squares.max(1)
    weights = np.maximum(1 - squares / np.maximum(limit, 1)[:, None], 0) ** 2
    return nearest, weights / weights.sum(1, keepdims=True)


@simd_kernel
def _path_lengths(x: Rows, y: Rows, z: Rows, sets: int, count: int, lengths: Rows) -> None:
    """Find the shortest path from the first of each set of places to the rest (Dijkstra). A jump costs triple."""
    in_runs_of(16)
    for group in range(sets):
        first, zero = group * count, broadcast(0.0)
        for row in range(count >> 3):
            store_row(lengths, first + 8 * row, zero - 1e9)  # Negative until it is final.
        here, so_far = first, 0.0
        for _ in range(count):
            set_value(lengths, here, so_far)
            u, v, w, best, shortest = value_at(x, here), value_at(y, here), value_at(z, here), zero, zero + 2e9
            for row in range(count >> 3):
                start = first + 8 * row
                dx, dy, dz = load_row(x, start) - u, load_row(y, start) - v, load_row(z, start) - w
                old, step = load_row(lengths, start), qd.sqrt(dx * dx + dy * dy + dz * dz) + 1e-6
                length = vmin(-1.0 * old, so_far + qd.select(step < zero + 1.8, step, 3 * step))
                store_row(lengths, start, -1.0 * length)
                length = qd.select(old < zero, length, zero + 2e9)
                best, shortest = qd.select(length < shortest, zero + 8.0 * row, best), vmin(length, shortest)
            so_far = 2e9
            for lane in qd.static(range(8)):
                if shortest[lane] < so_far:
                    here, so_far = first + int(best[lane]) + lane, shortest[lane]
