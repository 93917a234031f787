"""Reading imperfect triangles as the solids and sheets that a person sees. Lengths are in cells."""

from dataclasses import dataclass

import numpy as np

from vitriol.geometry.meshes.enclosure import Enclosure, area_vectors, areas, normals
from vitriol.geometry.meshes.topology import branching_faces, holes, patches, stitch
from vitriol.numerics.polygons import clip_ears, triangulate

# A patch is a solid if its holes have less than this share of its area. A hemisphere, at 0.5, is a bowl.
_MOST_OPEN = 0.45
_FLAT = 0.01  # A closed part that is thinner than this on average is a two-sided sheet.
_RAYS = 64


@dataclass(frozen=True)
class Repaired:
    """Triangles of the given points.

    solid_faces: closed surfaces that face away from their matter. They may overlap, touch and cross themselves.
    girth: for each of those, twice the volume of its part over the area, which is a plate's thickness.
    capping: for each of those, whether it was added to close a hole.
    sheet_faces: surfaces that enclose nothing.
    """

    points: np.ndarray
    solid_faces: np.ndarray
    girth: np.ndarray
    capping: np.ndarray
    sheet_faces: np.ndarray

    @property
    def solid(self) -> np.ndarray:
        """The closed surfaces as (m, 3, 3) corners."""
        return self.points[self.solid_faces]

    @property
    def sheets(self) -> np.ndarray:
        """The sheets as (m, 3, 3) corners."""
        return self.points[self.sheet_faces]


def repair(points: np.ndarray, faces: np.ndarray, owner: np.ndarray) -> Repaired:
    """Weld, orient and cap triangles. `owner` numbers the mesh of each face: only its own mesh can hollow a part."""
    faces, source = stitch(points, faces, gap=0.5)
    if not len(faces):
        return Repaired(points, faces, np.zeros(0), np.zeros(0, bool), faces)
    patch, flip = patches(faces)
    if (branching := branching_faces(faces)).any():
        patch, flip = patches(faces, _layers(points[_flipped(faces, flip)], patch, branching))
    faces = _flipped(faces, flip)
    count, area = patch.max() + 1, areas(points[faces])
    surface = np.maximum(np.bincount(patch, area), 1e-300)

    # Caps have at least the area of their patch's outline, so flat patches need not be traced at all.
    outline = np.linalg.norm([np.bincount(patch, column) for column in area_vectors(points[faces]).T], axis=0)
    bulging = outline < 0.97 * surface
    caps, cap_patch = _caps(points, holes(faces[bulging[patch]], patch[bulging[patch]]))
    closed, part = np.concatenate([faces, caps]), np.concatenate([patch, cap_patch])
    triangles = points[closed]
    local = triangles - triangles[np.unique(part, return_index=True)[1], :1][part]
    volume = np.bincount(part, np.einsum("ij,ij->i", local[:, 0], area_vectors(local))) / 3
    closed = _flipped(closed, volume[part] < 0)
    triangles = points[closed]
    girth = 2 * np.abs(volume) / surface

    roomy = bulging & (girth > _FLAT)
    solid = roomy & (np.bincount(cap_patch, areas(points[caps]), count) < _MOST_OPEN * surface)
    if solid.any() and (roomy & ~solid).any():
        unsettled = (roomy & ~solid)[cap_patch]
        body = Enclosure(triangles[solid[part]])
        solid |= _seated(body, triangles[len(faces) :][unsettled], cap_patch[unsettled], count)

    # How surely each part was drawn facing outward (1) or inward (-1); flips at random give nearly 0.
    vote = np.bincount(patch, np.where(flip, -area, area)) * np.sign(volume) / surface
    chance = np.sqrt(np.bincount(patch, area**2)) / surface
    facing = np.sign(vote) * (np.abs(vote) > np.minimum(3 * chance, 0.5))
    mesh = owner[source[np.unique(patch, return_index=True)[1]]]
    kept = np.flatnonzero(solid[part])
    part, sheets = part[kept], faces[~solid[patch] & (area > 1e-6)]
    hollow = _cavities(triangles[kept], part, np.abs(volume), facing, mesh)
    return Repaired(points, _flipped(closed[kept], hollow[part]), girth[part], kept >= len(faces), sheets)


def _flipped(faces: np.ndarray, flip: np.ndarray) -> np.ndarray:
    faces = faces.copy()
    faces[flip] = faces[flip, ::-1]
    return faces


def _layers(triangles: np.ndarray, patch: np.ndarray, branching: np.ndarray) -> np.ndarray:
    """Sort the patches at branching edges into skin (0), inner walls (1) and fins (2), by the sides that see the sky.

    Skin then meets skin two to an edge. The test is that of Takayama et al. 2014.
    """
    tangled = np.unique(patch[branching])
    random = np.random.default_rng(0)
    order = np.argsort(patch, kind="stable")
    area = areas(triangles)
    total, each = np.cumsum(area[order]), np.bincount(patch, area)
    pick = np.cumsum(each)[tangled, None] - each[tangled, None] * random.uniform(0.001, 0.999, (len(tangled), _RAYS))
    chosen = triangles[order[np.minimum(np.searchsorted(total, pick.ravel()), len(order) - 1)]]
    starts = np.einsum("ij,ijk->ik", random.dirichlet([2, 2, 2], len(chosen)), chosen)
    scatter = random.normal(size=starts.shape)
    directions = normals(chosen) + 0.95 * scatter / np.linalg.norm(scatter, axis=1, keepdims=True)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    scene = Enclosure(triangles)
    seen = [
        (scene.cast(starts + 0.01 * side * directions, side * directions)[0] < 0).reshape(-1, _RAYS).sum(1)
        for side in (1, -1)
    ]
    layer = np.zeros(len(each), np.int64)
    layer[tangled] = np.select([np.maximum(*seen) == 0, 4 * np.minimum(*seen) > np.maximum(*seen)], [1, 2])
    return layer[patch]


def _caps(points: np.ndarray, loops: list[tuple[int, list[int]]]) -> tuple[np.ndarray, np.ndarray]:
    """Return faces that close the holes, and the patch of each."""
    small, large = [hole for hole in loops if len(hole[1]) <= 5], [hole for hole in loops if len(hole[1]) > 5]
    indices = np.array([point for _, loop in small for point in loop], np.int64)
    corners, polygon = triangulate(points, np.array([len(loop) for _, loop in small]), indices)
    caps = [indices[corners], *(np.array(loop)[clip_ears(points[loop])] for _, loop in large)]
    owners = np.array([part for part, _ in small], np.int64)[polygon]
    return np.concatenate(caps), np.concatenate([owners, *(np.full(len(loop) - 2, part) for part, loop in large)])


def _seated(body: Enclosure, caps: np.ndarray, patch: np.ndarray, count: int) -> np.ndarray:
    """Flag the patches whose openings lie against a body or in it, as a lid's or an eye's do."""
    area = areas(caps)
    opening = np.bincount(patch, area, count)
    beyond = caps.mean(1) + 0.1 * np.sqrt(opening[patch, None]) * normals(caps)
    covered = body.contains(beyond) | body.contains(caps.mean(1))
    return np.bincount(patch, area * covered, count) > 0.9 * opening


def _cavities(
    triangles: np.ndarray, part: np.ndarray, volume: np.ndarray, facing: np.ndarray, mesh: np.ndarray
) -> np.ndarray:
    """Flag the parts that lie wholly within the matter of another, and were not drawn facing the way it does."""
    hollow = np.zeros(len(volume), bool)
    if abs(facing[part].sum()) == len(part):
        return hollow
    order = np.argsort(part, kind="stable")
    parts, starts = np.unique(part[order], return_index=True)
    members = np.split(triangles[order], starts[1:])
    low, high = np.array([m.min((0, 1)) for m in members]), np.array([m.max((0, 1)) for m in members])
    enclosures: dict[int, Enclosure] = {}
    for n in np.argsort(-volume[parts], kind="stable"):
        around = np.flatnonzero((low < low[n]).all(1) & (high > high[n]).all(1) & (mesh[parts] == mesh[parts[n]]))
        probes = members[n][:: 1 + len(members[n]) // 2000].reshape(-1, 3)
        for outer in around[np.argsort(volume[parts[around]], kind="stable")]:
            if outer not in enclosures:
                enclosures[outer] = Enclosure(members[outer])
            if enclosures[outer].contains(probes).all():
                hollow[parts[n]] = not hollow[parts[outer]] and facing[parts[n]] * facing[parts[outer]] <= 0
                break
    return hollow
