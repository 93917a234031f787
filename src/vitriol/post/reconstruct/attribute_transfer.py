"""Attribute transfer: giving cut triangles their UVs, normals and attributes from the source mesh."""

import numpy as np

from vitriol.core.compute.kernels import Floats, IVecs, in_runs_of, kernel, qd
from vitriol.core.maths import unit
from vitriol.core.mesh import Mesh
from vitriol.geometry.meshes.barycentric import blended, in_float64
from vitriol.geometry.meshes.creases import facings, smooth_curvature, split_points
from vitriol.geometry.meshes.trimming import NEW, LabelledTriangles
from vitriol.numerics.regions import label_regions
from vitriol.post.reconstruct.eroded_volume import ErodedVolume
from vitriol.post.reconstruct.posing import BOUND_BY, BOUND_TO
from vitriol.post.reconstruct.source import SourceMesh

Columns = dict[str, np.ndarray]
_NEW_KEY = -1.0  # Below any of a source's corner keys.
_CURVATURE_RINGS = 3
_SIGNALS = ("rest", "cut", "depth", "curvature")


def with_attributes(source: SourceMesh, surface: LabelledTriangles, eroded: ErodedVolume | None) -> Mesh:
    """Return triangles that were cut from an asset as a mesh in its object space, with the old faces first.

    Points are doubled along creases and rims, so that each side has its own normal and attributes. If the asset is
    closed, triangles of no area join the two sides, and it stays so.
    """
    points, faces, origins = _old_faces_first(source, surface)
    old, count = faces[: len(origins)], len(origins)
    weights, own_corners = source.on_welded.weights(origins, points, old), source.corner_numbers.take(origins, 0)
    keys = np.full(faces.shape, _NEW_KEY, np.float32)
    keys[:count] = blended(source.corner_keys.ravel(), own_corners, weights)
    split, example, seams = split_points(faces, keys)
    # Old points come first, as old faces do.
    fresh = example >= 3 * count
    order = np.concatenate([np.flatnonzero(~fresh), np.flatnonzero(fresh)])
    example, renumbered = example[order], np.empty(len(order), np.int32)
    renumbered[order] = np.arange(len(order))
    split, seams = renumbered.take(split), renumbered.take(seams if source.closed else seams[:0])
    kept, welded = example[: len(fresh) - np.count_nonzero(fresh)], faces.take(example)
    at, made = np.split(welded, [len(kept)])

    on_rim = np.zeros(len(points), bool)
    on_rim[made] = True
    shares = weights.reshape(-1, 3).take(kept, 0)
    columns = _old_columns(source, points.take(at, 0), origins[kept // 3], shares, on_rim.take(at))
    if eroded is not None:
        columns["depth"] = eroded.worn(points.take(at, 0))
    given = source.triangles.uv
    uv = None if given is None else [blended(given.reshape(-1, 2), own_corners, weights)]
    flipped = source.repaired.flipped[origins]
    backward = _backward(faces, flipped, len(points))
    if eroded is not None and len(made):
        cut_points = points.take(made, 0)
        cut_faces = Mesh(cut_points.astype(np.float32), split[count:] - len(kept))
        new = _new_columns(source, cut_points, cut_faces, eroded)
        new["normal"][backward[made] != source.mirrored] *= -1
        columns = {name: np.concatenate([old, new[name]], dtype=old.dtype) for name, old in columns.items()}
        if uv is not None:
            uv.append(source.nearest.corner_uvs(cut_faces))

    corners = None if uv is None else _with_seam_uvs(uv, example[seams[:, 0]])
    flips = np.flatnonzero(np.concatenate([flipped, backward[faces[count:, 0]], backward[welded[seams[:, 0]]]]))
    faces = np.concatenate([split, seams])
    for each in (faces,) if corners is None else (faces, corners):
        each[flips] = each[flips, ::-1]
    return Mesh(columns.pop(""), faces, corners, columns, source.mesh.transform)


def _old_faces_first(source: SourceMesh, surface: LabelledTriangles) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the points, the faces without caps and in a fixed order, and the source triangle of each old face."""
    old, new = np.flatnonzero(surface.source >= 0), np.flatnonzero(surface.source == NEW)
    old = np.sort(surface.source[old].astype(np.int64) << 32 | old)
    faces = surface.faces.take(np.concatenate([old & 0xFFFFFFFF, new]), 0).astype(np.int32, copy=False)
    # Which corner is first decides the UVs of a face on a seam, so it must not be left to the boolean.
    _turn_to_lowest((surface.points @ [0.31, 0.57, 0.76]).astype(np.float32), faces[len(old) :], len(new))
    return surface.points, faces, old >> 32


@kernel
def _turn_to_lowest(heights: Floats, faces: IVecs, count: int) -> None:
    in_runs_of(8192)
    for n in range(count):
        face = faces[n]
        for _ in qd.static(range(2)):
            if heights[face[0]] > qd.min(heights[face[1]], heights[face[2]]):
                face = qd.Vector([face[1], face[2], face[0]])
        faces[n] = face


def _with_seam_uvs(uv: list[np.ndarray], like: np.ndarray) -> np.ndarray:
    """Return the faces' UVs and then the seams', each of which takes that of the corner that it is `like`."""
    corners = np.concatenate([*uv, np.empty((len(like), 3, 2), uv[0].dtype)])
    corners[len(corners) - len(like) :] = corners.reshape(-1, 1, 2).take(like, 0)
    return corners


def _source_attributes(source: SourceMesh, corners: np.ndarray, weights: np.ndarray) -> Columns:
    """Return the asset's own attributes at places between some of its points."""
    given = source.mesh.attributes
    found = {name: blended(np.asarray(each), corners, weights) for name, each in given.items() if name not in _SIGNALS}
    return found | ({BOUND_TO: given[BOUND_TO][corners, 0], BOUND_BY: in_float64(weights)} if BOUND_TO in given else {})


def _placed(source: SourceMesh, points: np.ndarray) -> Columns:
    """Return points in object space, under the name "", and as "rest"."""
    transform, world = source.mesh.transform, points + source.origin
    if np.array_equal(transform, np.eye(4)):
        local = world
    else:
        local = (points + (source.origin - transform[:3, 3])) @ np.linalg.pinv(transform[:3, :3]).T
    return {"": local.astype(source.mesh.points.dtype), "rest": source.rest(world)}


def _old_columns(
    source: SourceMesh, points: np.ndarray, origins: np.ndarray, weights: np.ndarray, on_rim: np.ndarray
) -> Columns:
    corners = source.triangles.faces.take(origins, 0)
    # Welding may have moved a border to close a crack, and only the rim has to stay with it.
    apart = np.flatnonzero(source.is_welded[origins] & ~on_rim)
    moves = source.points[corners[apart]] - source.points[source.repaired.welded[origins[apart]]]
    points[apart] += np.einsum("nc,ncx->nx", weights[apart], moves)
    columns = _source_attributes(source, corners, weights) | _placed(source, points)
    wholly = np.flatnonzero(weights == 1)
    wholly = wholly[~on_rim[wholly // 3]]
    for name, given in (("", source.mesh.points), ("rest", source.untouched.attributes["rest"])):
        columns[name][wholly // 3] = given.take(corners.take(wholly), 0)
    if "normal" not in columns:
        columns["normal"] = unit(
            blended(source.normals.reshape(-1, 3), source.corner_numbers.take(origins, 0), weights)
        )
    nothing = np.zeros(len(points), np.float32)
    return columns | {"cut": nothing, "depth": nothing, "curvature": blended(source.curvature, corners, weights)}


def _new_columns(source: SourceMesh, points: np.ndarray, mesh: Mesh, eroded: ErodedVolume) -> Columns:
    origins, closest = source.nearest.nearest(mesh.points)
    columns = _placed(source, points)
    if source.mesh.attributes:
        weights = source.on_given.weights(origins, closest, np.arange(len(points))[:, None])[:, 0]
        columns = _source_attributes(source, source.triangles.faces.take(origins, 0), weights) | columns
    # In a web too thin for the field to have a slope, the faces know better.
    normals = unit(eroded.slope(points) + np.float32(0.1) * unit(facings(mesh.points, mesh.faces)))
    offsets = mesh.points - closest
    return columns | {
        "normal": unit(normals @ source.mesh.transform[:3, :3]),
        "cut": np.ones(len(points), np.float32),
        "depth": eroded.depth(points, np.sqrt(np.einsum("nx,nx->n", offsets, offsets))),
        "curvature": smooth_curvature(mesh.points, mesh.faces, normals.take(mesh.faces, 0), _CURVATURE_RINGS),
    }


def _backward(faces: np.ndarray, flipped: np.ndarray, count: int) -> np.ndarray:
    """Flag the points of islands whose old faces were nearly all wound inward, so that new faces can match them."""
    if not flipped.any():
        return np.zeros(count, bool)
    island = label_regions(faces, count)
    return (np.bincount(island[faces[: len(flipped), 0]], flipped - 0.9, count) > 0)[island]
