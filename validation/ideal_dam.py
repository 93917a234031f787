"""The dam break of an ideal fluid, by methods that share nothing with Vitriol's solvers.

The water is first a mesh of quadrilaterals that move with it, each held to its area by SHAKE. Before that tangles, the
flow is long and shallow, and goes on as upright columns under Serre's equations. Neither has any damping. Lengths are
in widths of the column, and times in √(a/g).
"""

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded
from scipy.sparse.linalg import factorized

SHALLOW_FROM = 2.2


def height_at_wall(cells: int, times: np.ndarray) -> np.ndarray:
    """Return the height at the wall, over the starting height, with `cells` across the column."""
    dt = 0.08 / cells
    points = np.stack(np.meshgrid(np.arange(cells + 1), np.arange(2 * cells + 1), indexing="ij"), -1) / cells
    before, heights = points - [0, dt**2 / 2], []
    for _ in range(round(SHALLOW_FROM / dt)):
        before, points = points, _stepped(points, (points - before) / dt, dt)
        heights.append(points[0, -1, 1])
    (last, _), (edges, area) = (_columns(each, 4 * cells) for each in (before, points))
    while len(heights) * dt < times[-1]:
        last, edges = edges, 2 * edges - last + dt**2 * _acceleration(edges, (edges - last) / dt, area)
        heights.append(area / edges[1])
    return np.interp(times, dt * np.arange(1, len(heights) + 1), heights) / 2


def _stepped(points: np.ndarray, velocity: np.ndarray, dt: float) -> np.ndarray:
    node = np.arange(points[..., 0].size).reshape(points.shape[:2])
    quads = np.stack([node[:-1, :-1], node[1:, :-1], node[1:, 1:], node[:-1, 1:]], -1).reshape(-1, 4)

    def areas_and_slopes(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        corners = flat.reshape(-1, 2)[quads]
        slopes = (np.roll(corners, -1, 1) - np.roll(corners, 1, 1))[..., ::-1] * [0.5, -0.5]
        return (corners * slopes)[..., 0].sum(1), slopes

    areas, slopes = areas_and_slopes(points)
    free = np.ones(points.shape)
    free[0, :, 0] = free[:, 0, 1] = 0  # The wall and the floor.
    mobility = free.ravel() / np.bincount(quads.ravel(), np.repeat(areas / 4, 4)).repeat(2)
    places = np.repeat(np.arange(len(quads)), 8), (2 * quads[..., None] + [0, 1]).ravel()
    divergence = sparse.csr_matrix((slopes.ravel(), places))
    push = sparse.diags(mobility) @ divergence.T
    pressure = factorized((divergence @ push).tocsc())
    moved = (points + dt * free * (velocity - [0, dt])).ravel()
    for _ in range(3):
        moved -= push @ pressure(areas_and_slopes(moved)[0] - areas)
    return np.asarray(moved.reshape(points.shape))


def _columns(points: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """Return the edges of columns of equal area under a mesh's surface, and that area. The tip is left out."""
    x, y = np.concatenate([points[:, -1], points[-1, -2::-1]]).T
    under = np.append(0, np.cumsum(np.diff(x) * (y[1:] + y[:-1]) / 2))
    return np.interp(np.linspace(0, 1.9, count + 1), np.maximum.accumulate(under), x), 1.9 / count


def _acceleration(edges: np.ndarray, speeds: np.ndarray, area: float) -> np.ndarray:
    """A column of depth h pushes its edges apart by h² (g/2 + h''/3), and h'' depends on their accelerations."""
    depth = area / np.diff(edges)
    push = np.append(depth**2 / 2 + 2 / 3 * depth**5 * (np.diff(speeds) / area) ** 2, 0)
    inertia = np.append(depth**4 / (3 * area), 0)
    bands = [-inertia[:-1], area + inertia[:-1] + inertia[1:]]
    return np.append(0, solveh_banded(bands, -np.diff(push)))
