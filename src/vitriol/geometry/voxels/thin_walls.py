"""Finding what is too thin for the lattice to hold. Lengths are in cells, and triangles are (m, 3, 3) corners."""

from collections.abc import Callable, Iterator

import numpy as np

from vitriol.core.field import Field
from vitriol.geometry.shapes import Box, Cylinder, Shape, Sphere
from vitriol.geometry.voxels.narrow_band import split
from vitriol.numerics.mesh_query import MeshQuery, areas, normals

THINNEST = 1.5
"""The least thickness of a wall. Interpolation can lose half a cell of depth, which leaves a quarter."""
EPSILON = 0.02
"""How far beyond a surface to look for what is on that side of it."""

Contains = Callable[[np.ndarray], np.ndarray]
_PIECE = 1.5  # The longest edge of the pieces that are judged one by one.
_ROOT = 2.0  # How far a sheet is kept inside a body that it enters.
_OPPOSED = np.cos(np.radians(35))  # Faces that meet at a wider angle make an edge, not a wall.


def widened(shape: Shape, least: float) -> Shape | None:
    """Return a primitive that measures at least `least` metres each way, or None if it is of another kind."""
    if type(shape) is Sphere:
        return Sphere(shape.center, max(shape.radius, least / 2))
    if type(shape) is Box:
        low, high = shape.bounds
        extra = np.maximum(least - (high - low), 0) / 2
        return Box(tuple(low - extra), tuple(high + extra))
    if type(shape) is Cylinder:
        span = np.subtract(shape.end, shape.start)
        extra = span * max(least / float(np.linalg.norm(span)) - 1, 0) / 2
        return Cylinder(tuple(shape.start - extra), tuple(shape.end + extra), max(shape.radius, least / 2))
    return None


def mid_surfaces(solid: MeshQuery, thickness: np.ndarray, distance: Field, contains: Contains) -> np.ndarray:
    """Return triangles along the middle of each thin wall of `solid`.

    `distance` and `contains` describe all the matter there is, so a thin coat on a thick body is no wall.
    A face whose `thickness` is infinite is passed over.
    """
    facing, middles = normals(solid.triangles), [np.zeros((0, 3, 3))]
    proper = np.flatnonzero((areas(solid.triangles) > 1e-9) & np.isfinite(thickness))
    for pieces, source in _pieces(solid.triangles[proper]):
        centres, face = pieces.mean(1), proper[source]
        shallow = np.flatnonzero(distance.sample(centres - facing[face]) > -THINNEST / 2)
        shallow = shallow[~contains(centres[shallow] + EPSILON * facing[face[shallow]])]
        pieces, centres, face = pieces[shallow], centres[shallow], face[shallow]
        depth, far_face = _depths(solid, centres, -facing[face], contains)
        opposed = np.abs(np.einsum("ij,ij->i", facing[face], facing[far_face])) > _OPPOSED
        # A wire of three sides has no opposed faces, but is thin as a whole.
        thin = (depth < THINNEST) & (opposed | (depth == 0) | (thickness[face] < THINNEST / 3))
        inset = pieces[thin] - (depth[thin, None] / 2 * facing[face[thin]])[:, None]
        middles.append(_lengthened(inset, depth[thin] / 2, contains))
    return np.concatenate(middles)


def free_sheets(sheets: np.ndarray, distance: Field, contains: Contains) -> np.ndarray:
    """Return the sheets less what lies in or on a solid, where it would only raise a bump."""
    if not len(sheets):
        return sheets
    from scipy.spatial import KDTree

    coarse, _ = split(sheets, distance.outside)
    near = distance.sample(coarse.mean(1)) < 0.9 * distance.outside
    pieces, _ = split(coarse[near], _PIECE)
    centres, aside = pieces.mean(1), 5 * EPSILON * normals(pieces)
    free = ~(contains(centres + aside) | contains(centres - aside))
    if free.any() and not free.all():
        # A sheet runs on a little way into a body, or a crack would open where it enters.
        free[~free] = KDTree(centres[free]).query(centres[~free], distance_upper_bound=_ROOT)[0] < _ROOT
    return np.concatenate([coarse[~near], pieces[free]])


def _lengthened(middles: np.ndarray, reach: np.ndarray, contains: Contains) -> np.ndarray:
    """Push each triangle's corners out by its `reach`, if they stay in matter, so that walls meet at a bend.

    No ray finds the bend itself thin, since there it runs along the other wall.
    """
    outward = middles - middles.mean(1, keepdims=True)
    pushed = middles + outward * reach[:, None, None] / np.maximum(np.linalg.norm(outward, axis=2, keepdims=True), 1e-9)
    return np.where(contains(pushed.reshape(-1, 3)).reshape(-1, 3, 1), pushed, middles)


def _pieces(triangles: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield small pieces and the triangle of each, in batches that stay in the processor's cache."""
    coarse, source = split(triangles, 8 * _PIECE)
    for start in range(0, len(coarse), 1024):
        pieces, within = split(coarse[start : start + 1024], _PIECE)
        yield pieces, source[start + within]


def _depths(solid: MeshQuery, starts: np.ndarray, inward: np.ndarray, contains: Contains) -> tuple[np.ndarray, ...]:
    """Return how far each ray runs through matter, or infinity if that is no thin wall, and the face it leaves by."""
    depth, face = np.zeros(len(starts)), np.zeros(len(starts), np.int64)
    going = np.arange(len(starts))
    while len(going):
        ahead = starts[going] + (depth[going, None] + EPSILON) * inward[going]
        buried = contains(ahead)
        going = going[buried]
        face[going], further = solid.cast(ahead[buried], inward[going], THINNEST)
        depth[going] += EPSILON + further
        going = going[depth[going] < THINNEST]
    return depth, face
