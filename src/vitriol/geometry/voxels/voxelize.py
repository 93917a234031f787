"""Voxelising meshes and primitives into one SDF. Below `distance_field`, lengths are in cells."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from vitriol.core.compute.memory import check_memory
from vitriol.core.errors import VitriolError, check_positive, check_vector
from vitriol.core.field import Field
from vitriol.core.mesh import Mesh, faces_near
from vitriol.core.tiles import TILE, TILE_VALUES, WITHIN, Slot, Tiles
from vitriol.geometry.meshes.cropping import clustered, stand_in
from vitriol.geometry.meshing.octahedron_table import CORNERS
from vitriol.geometry.shapes import Box, Shape
from vitriol.geometry.voxels.bodies import BodySdf, mesh_body, primitive_body
from vitriol.geometry.voxels.inside import inside_test
from vitriol.geometry.voxels.narrow_band import cropped_to, unsigned_distance
from vitriol.geometry.voxels.repair import repair
from vitriol.geometry.voxels.thin_walls import EPSILON, THINNEST, Contains, free_sheets, mid_surfaces, widened
from vitriol.numerics.mesh_query import MeshQuery, areas
from vitriol.numerics.redistance import redistance

_BYTES_A_SAMPLE = 40  # At the peak, while a mesh's signs are found.
_BYTES_AN_INSIDE_TILE = 250
_DENSE = 200_000  # With more triangles than this in a region, those that the lattice cannot tell apart are merged.
_CLUSTER_CELLS = 0.75


def distance_field(
    shapes: Sequence[Mesh | Shape],
    cell: float,
    origin: Any = (0.0, 0.0, 0.0),
    band_cells: float = 4,
    thicken: bool = True,
    vessels: Sequence[np.ndarray | None] = (),
    region: np.ndarray | None = None,
) -> Field:
    """Return the signed distance, in metres and negative inside, to the union of `shapes` in the world.

    Meshes may be open, unwelded, flipped or overlapping: they become the solid that a person sees.

    cell: metres between samples, which lie at `origin + cell * (i, j, k)`.
    band_cells: the values are limited to this many cells either side of the surface.
    thicken: widen sheets and walls about their middle to 1.5 cells, so that nothing can pass between samples.
        Turn it off to fill a source, where volume matters; a sheet then has no inside.
    vessels: for each shape, what `find_vessels` says of it. Without them a cup is capped, and stands for what it holds.
    region: two corners in metres, beyond which there is no matter. The field then costs only what that box holds.
    """
    check_positive("cell", cell)
    origin, band = check_vector("origin", origin), max(float(band_cells), 2.0)
    for shape in shapes:
        if not isinstance(shape, Mesh | Shape):
            raise VitriolError(f"A {type(shape).__name__} cannot be made a solid. Give a Mesh or a Shape.")
    limit = None if region is None else (region - origin) / cell
    box = None if limit is None else np.array([(limit[0] - band - 1) // TILE, (limit[1] + band) // TILE + 1]) * TILE
    outlines = [shape if isinstance(shape, Mesh) else shape.mesh() for shape in shapes]
    _check_size(outlines, cell, origin, band, region)

    flags = list(vessels) or [None] * len(shapes)
    exact = [isinstance(shape, Shape) and flags[n] is None for n, shape in enumerate(shapes)]
    bodies: list[BodySdf] = []
    searched = []  # Solids that may have thin walls.
    for shape in itertools.compress(shapes, exact):
        assert isinstance(shape, Shape)
        wide = widened(shape, THINNEST * cell) if thicken else shape
        bodies.append(primitive_body(wide or shape, cell, origin, band, box))
        if wide is None:
            outline = repair(*in_cells([shape.mesh()], cell, origin))
            triangles, source = cropped_to(outline.points, outline.solid_faces, box)
            searched += [(MeshQuery(triangles), outline.thickness[source])] if len(triangles) else []
    given = [n for n in range(len(shapes)) if not exact[n]]
    points, faces, owner = in_cells([outlines[n] for n in given], cell, origin)
    left_open = np.zeros(len(faces), bool)
    for number, n in enumerate(given):
        if flags[n] is not None:
            left_open[owner == number] = flags[n]
    meshes = repair(points, faces, owner, left_open)
    if len(meshes.solid_faces):
        at, closed, thickness = points, meshes.solid_faces, meshes.thickness
        if box is not None and faces_near(at, closed, box).sum() > _DENSE:
            at, closed, kept, tilted = clustered(at, closed, _CLUSTER_CELLS)
            thickness = np.where(tilted, np.inf, thickness[kept])  # Or a fold would pass for a thin wall.
        triangles, source = cropped_to(at, closed, box)
        solid = MeshQuery(triangles) if len(triangles) else None
        inside = inside_test(at, closed) if box is None else _inside_test(at, closed, box)
        bodies.append(mesh_body(triangles, inside, band, box))
        searched += [(solid, thickness[source])] if solid else []

    field, contains = _union(bodies, band), functools.partial(_in_any, bodies)
    sheets = cropped_to(points, meshes.sheet_faces, box)[0]
    thin = [free_sheets(sheets, field, contains) if bodies else sheets]
    if thicken:
        thin += [mid_surfaces(solid, thickness, field, contains) for solid, thickness in searched]
    field = _with_walls(field, np.concatenate(thin), THINNEST / 2 if thicken else 0.0)
    field = _trimmed(field if limit is None else _within(field, limit), band_cells)
    return Field(field.tiles, field.values * np.float32(cell), cell, origin)


def _inside_test(points: np.ndarray, faces: np.ndarray, box: Any) -> Contains:
    """Return the inside test of closed faces, which holds only in a box."""
    near = faces_near(points, faces, box)
    points, far = stand_in(points, faces, near, box)
    return inside_test(points, np.concatenate([faces[near], far]))


def _within(field: Field, limit: np.ndarray) -> Field:
    """Return a field's intersection with a box."""
    box, reach = Box(*limit.tolist()), field.outside + TILE * 3**0.5 / 2
    coords = np.concatenate([field.tiles.coords, field.tiles.inside])
    central, stored = box.distance((coords + 0.5) * TILE), np.arange(len(coords)) < len(field.tiles)
    crossed, deep = np.abs(central) < reach, central <= -reach
    field = field.on(Tiles(coords[crossed | (deep & stored)], coords[deep & ~stored]))
    rows, slots = field.values.reshape(-1, TILE_VALUES), field.tiles.find(coords[crossed])
    for start in range(0, len(slots), 64):
        some = slots[start : start + 64]
        samples = (field.tiles.coords[some - 2, None] * float(TILE) + WITHIN).reshape(-1, 3)
        rows[some] = np.maximum(rows[some], np.minimum(box.distance(samples), field.outside).reshape(-1, TILE_VALUES))
    return field


def _check_size(meshes: list[Mesh], cell: float, origin: np.ndarray, band: float, region: np.ndarray | None) -> None:
    needed, boxes = 0.0, []
    for mesh in meshes:
        points, faces, bounds = mesh.world_points, mesh.triangulated().faces, mesh.bounds
        if not np.isfinite(points).all():
            raise VitriolError("A mesh's transform holds NaN or infinity; mend it.")
        if region is not None:
            faces, bounds = faces[faces_near(points, faces, region)], np.clip(bounds, *region)
        boxes.append(bounds)
        size = np.ptp(bounds, axis=0) / cell
        area = float(np.minimum(areas((points - bounds[0])[faces]) / cell / cell, size @ size).sum())
        depth = 2 * band + 2 * TILE
        samples = min((area + size.max() * depth) * depth, np.prod(size + depth))
        # No surface holds more than the sphere of its area does.
        volume = min(area * area**0.5 / 10.6 if region is None else np.inf, np.prod(size))
        needed += samples * _BYTES_A_SAMPLE + volume / TILE_VALUES * _BYTES_AN_INSIDE_TILE
    check_memory(f"A solid with cells of {cell:.3g} m", needed)
    for bounds in boxes:
        Tiles(np.clip((bounds - origin) / (cell * TILE), -1e9, 1e9))  # Refuses what is out of the lattice's reach.


def in_cells(meshes: list[Mesh], cell: float, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the meshes' points and triangles as one list of each, and the mesh of each triangle."""
    points, faces, count = [np.zeros((0, 3))], [np.zeros((0, 3), np.int64)], 0
    for mesh in meshes:
        points.append((mesh.world_points - origin) / cell)
        faces.append(mesh.triangulated().faces + count)
        count += len(mesh.points)
    owner = np.repeat(np.arange(len(meshes)), [len(block) for block in faces[1:]])
    return np.concatenate(points), np.concatenate(faces), owner


def _in_any(bodies: list[BodySdf], points: np.ndarray) -> np.ndarray:
    inside = np.zeros(len(points), bool)
    for body in bodies:
        inside[~inside] = body.contains(points[~inside])
    return inside


def _common_tiles(fields: list[Field]) -> Tiles:
    """Return the tiles of a union: those of any field, unless they are deep inside another."""
    none = np.zeros((0, 3), np.int32)
    coords = np.concatenate([none, *(field.tiles.coords for field in fields)])
    deep = Tiles(None, np.concatenate([none, *(field.tiles.inside for field in fields)]))
    return Tiles(coords[deep.find(coords) == Slot.OUTSIDE], deep.inside)


def _union(bodies: list[BodySdf], band: float) -> Field:
    """Return the least of the bodies' distances, with depths found afresh wherever the nearest face may be buried."""
    union = Field.filled(_common_tiles([body.distance for body in bodies]), 1.0, band, -band)
    least = union.values.reshape(-1, TILE_VALUES)
    second, doubted = np.full_like(least, band), np.zeros(least.shape, bool)
    for body in bodies:
        slots = np.concatenate([[0, 0], union.tiles.find(body.distance.tiles.coords)])
        doubted[slots[body.buried >> 9], body.buried & 511] = True
        values = body.distance.values.reshape(-1, TILE_VALUES)[slots >= Slot.FIRST]
        slots = slots[slots >= Slot.FIRST]
        second[slots] = np.minimum(second[slots], np.maximum(least[slots], values))
        least[slots] = np.minimum(least[slots], values)
    doubted |= second + least < EPSILON  # Another body reaches the nearest point of the first.
    unknown = (doubted & (least < -EPSILON / 2) & (least > -union.outside)).ravel()

    # A sample on a face is in a seam if there is matter all round it. The probes lean to miss other faces.
    seam = np.flatnonzero(np.abs(union.values) <= EPSILON / 2)
    for probe in (2 * CORNERS - 1) * EPSILON * np.array([1.1, 1.3, 1.7]):
        seam = seam[_in_any(bodies, union.tiles.samples(seam) + probe)]
    union.values[seam], unknown[seam] = -EPSILON, True
    if unknown.any():
        np.minimum(redistance(union, unknown).values, union.values, out=union.values)
    return union


def _with_walls(field: Field, middles: np.ndarray, half_width: float) -> Field:
    if not len(middles):
        return field
    walls, _ = unsigned_distance(middles, field.outside + half_width)
    union = field.on(_common_tiles([field, walls]))
    np.minimum(union.values, walls.on(union.tiles).values - np.float32(half_width), out=union.values)
    return union


def _trimmed(field: Field, band: float) -> Field:
    """Limit the values to `band`, and make constant each tile that interpolates to nothing else."""
    values = np.clip(field.values, -band, band).reshape(-1, TILE, TILE, TILE)
    varies = np.zeros(len(values), bool)
    for octant in CORNERS:
        # A point in a tile also reads the first samples of the tiles above it.
        read = values[:, *(slice(1 if step else TILE) for step in octant)]
        above = field.tiles.neighbours[:, 13 + octant @ [9, 3, 1]]
        varies |= (read.min((1, 2, 3))[above] < np.float32(band)) & (read.max((1, 2, 3))[above] > -np.float32(band))
    coords, varies, deep = field.tiles.coords, varies[2:], values[2:, 0, 0, 0] < 0
    tiles = Tiles(coords[varies], np.concatenate([field.tiles.inside, coords[~varies & deep]]))
    return Field(field.tiles, values, 1.0).on(tiles)
