"""Meshes and solids, made ready for the browser."""

import dataclasses
import functools
import io
import zlib

import numpy as np

from vitriol.core.maths import sums_at
from vitriol.core.mesh import Mesh
from vitriol.core.srgb import from_srgb, to_srgb
from vitriol.core.tracks import transformed
from vitriol.formats.texels import Atlas
from vitriol.geometry.meshing.surface_nets import surface_net
from vitriol.geometry.solids.solid import Solid
from vitriol.numerics.normals import corner_normals
from vitriol.shading.materials import CUT_SHADE, BaseMaterial, Material
from vitriol.shading.shade import shade
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.wet_material import WetMaterial
from vitriol.viewer.colours import GREY, NOT_A_NUMBER, ColourScale, values_of
from vitriol.viewer.glb import DrawnMesh
from vitriol.viewer.space import ViewSpace

MOST_TRIANGLES = 500_000
_MOST_CREASED = 60_000  # In a mesh with more triangles they are so small that a rounded edge does not show.
_TEXTURE_SIDE = 1024


def surface_of(
    name: str,
    mesh: Mesh,
    given: BaseMaterial,
    time: float,
    scale: ColourScale | None,
    space: ViewSpace,
    texture: bytes | None = None,
    most: int = MOST_TRIANGLES,
) -> DrawnMesh:
    """Return a mesh that has faces, in the colours of a scale if one is given, with at most `most` triangles."""
    mesh, material = mesh.triangulated(), given.stand_in("mesh")
    points = space.of(mesh.world_points)
    if scale is not None and (values := values_of(mesh, scale.attribute)) is not None:
        return _on_ramp(mesh, points, scale.along(values), most)
    if scale is None:
        surface = _shade_vertices(name, mesh, points, material, time)
    else:
        surface = DrawnMesh(points, mesh.faces, np.full_like(points, from_srgb(np.divide(GREY, 255))), lit=False)
    if isinstance(given, WetMaterial):
        opacity = given.opacity(ShadingPoints(mesh).attribute("wet"))
        surface = dataclasses.replace(surface, colours=np.column_stack([surface.colours, opacity]))
    if scale is None and texture is not None and mesh.uv is not None:
        image = material.maps["color"]
        wrap = ("clamp", "clamp") if image.tiled else material.wrap
        surface = dataclasses.replace(surface, texture=texture, wrap=wrap)
        mesh = dataclasses.replace(mesh, uv=mesh.uv / image.span)
    surface = _decimated(surface, mesh, most) if len(mesh.faces) > most else _split_at_seams(surface, mesh)
    return surface if surface.lit else _with_baked_lighting(surface)


def _on_ramp(mesh: Mesh, points: np.ndarray, along: np.ndarray, most: int) -> DrawnMesh:
    """Return an unlit mesh whose texture is the ramp. Colours at its points would blend to some that are off it."""
    is_finite = np.isfinite(along)
    surface = DrawnMesh(
        points, mesh.faces, np.column_stack([np.where(is_finite, along.clip(-1e4, 1e4), 0), ~is_finite])
    )
    surface = _decimated(surface, mesh, most) if len(mesh.faces) > most else surface
    white, clamped = np.ones_like(surface.points), ("clamp", "clamp")
    return DrawnMesh(surface.points, surface.faces, white, uv=surface.colours, texture=_ramp(), lit=False, wrap=clamped)


@functools.cache
def _ramp() -> bytes:
    """Return a PNG file of the ramp, above the colour of NaN."""
    from PIL import Image

    ramp = ColourScale("", 0, 1).colours(np.linspace(0, 1, _TEXTURE_SIDE))
    Image.fromarray(np.stack([ramp, np.full_like(ramp, NOT_A_NUMBER)])).save(encoded := io.BytesIO(), "PNG")
    return encoded.getvalue()


def _with_baked_lighting(surface: DrawnMesh) -> DrawnMesh:
    """Shade a grey mesh to show its form. A shot's own lights would tint it."""
    a, b, c = surface.points[surface.faces.T]
    normals = sums_at(surface.faces.ravel(), np.cross(b - a, c - a).repeat(3, 0), len(surface.points))
    facing = normals @ (0.62, 0.2, 0.76) / (np.linalg.norm(normals, axis=1) + 1e-30)
    colours = surface.colours.copy()
    colours[:, :3] *= 0.25 + 0.9 * facing[:, None] ** 2  # Floors are dark, so that what lies on them shows.
    return dataclasses.replace(surface, colours=colours)


def _split_at_seams(surface: DrawnMesh, mesh: Mesh) -> DrawnMesh:
    """Split the points at sharp edges and at the seams of a texture."""
    keys = [] if surface.texture is None or mesh.uv is None else [mesh.uv.reshape(-1, 2) * (1, -1) + (0, 1)]
    if len(mesh.faces) <= _MOST_CREASED and "normal" not in mesh.attributes:
        keys.append(corner_normals(surface.points.astype(np.float64), mesh.faces).reshape(-1, 3).round(2))
    return _split_points(surface, np.concatenate(keys, 1)) if keys else surface


def jpeg_of(material: Material) -> bytes:
    """Return a small copy of a material's texture, with any tiles side by side."""
    from PIL import Image

    atlas = Atlas.of(material.maps["color"], material.wrap, _TEXTURE_SIDE)
    pixels = np.rint(255 * to_srgb(atlas.values[::-1].clip(0, 1))).astype(np.uint8)
    if material.wrap[0] == "black":  # glTF has no such mode, but a black border that is clamped looks the same.
        pixels[:, [0, -1]] = 0
    if material.wrap[1] == "black":
        pixels[[0, -1]] = 0
    Image.fromarray(pixels).save(encoded := io.BytesIO(), "JPEG", quality=90, subsampling=0)
    return encoded.getvalue()


class SolidMesher:
    """Meshes a simulation's solid, frame after frame. A piece that was not eaten keeps its mesh."""

    def __init__(self) -> None:
        self._nets: dict[tuple[int, int, float], tuple[np.ndarray, np.ndarray]] = {}

    def __call__(self, solid: Solid) -> Mesh:
        known, self._nets = self._nets, {}
        points, faces, count = [np.zeros((0, 3))], [np.zeros((0, 3), np.int32)], 0
        for piece in solid.split():
            field = piece.field
            key = zlib.crc32(field.buffer.read().data), zlib.crc32(field.tiles.coords.tobytes()), field.cell
            local, triangles = self._nets[key] = known.get(key) or surface_net(field)
            rest = local + field.origin
            points.append(transformed(piece.transform, piece.bend(rest) if piece.bend else rest))
            faces.append(triangles + count)
            count += len(local)
        return Mesh(np.concatenate(points), np.concatenate(faces))


def _shade_vertices(name: str, mesh: Mesh, points: np.ndarray, material: Material, time: float) -> DrawnMesh:
    parts = shade(name, material, ShadingPoints(mesh, time))
    colours, emission = parts["color"], parts["emission"]
    if material.etched and "cut" in mesh.attributes:
        bare = CUT_SHADE * colours if material.cut_color is None else np.array(material.cut_color)
        colours = colours + np.clip(mesh.attributes["cut"].reshape(-1, 1), 0, 1) * (bare - colours)
    # glTF has one emission for a whole mesh, so what varies goes into the colour, which may pass 1.
    even = np.minimum(emission.min(0), 1)
    glow = emission - even
    glow = glow * (3 / (1 + glow.max(1, keepdims=True)))
    roughness, metallic = float(parts["roughness"].mean()), float(parts["metallic"].mean())
    return DrawnMesh(points, mesh.faces, colours + glow, roughness, metallic, tuple(even.tolist()))


def _split_points(surface: DrawnMesh, keys: np.ndarray) -> DrawnMesh:
    """Give corners whose keys differ points of their own. With a texture, the first two keys are the UV."""
    corners = surface.faces.ravel()
    rows = np.column_stack([corners, keys]) + 0.0  # Adding zero makes -0.0 the same bytes as 0.0.
    _, first, faces = np.unique(rows.view(f"V{8 * rows.shape[1]}").ravel(), return_index=True, return_inverse=True)
    uv, kept = None if surface.texture is None else keys[first, :2], corners[first]
    points, colours = surface.points[kept], surface.colours[kept]
    return dataclasses.replace(surface, points=points, colours=colours, faces=faces.reshape(-1, 3), uv=uv)


def _decimated(surface: DrawnMesh, mesh: Mesh, most: int) -> DrawnMesh:
    """Merge the points in each cell of a lattice (Rossignac and Borrel 1993), which leaves no holes."""
    points, faces = surface.points.astype(np.float64), surface.faces
    some = points[faces[:: 1 + len(faces) // 4096]]
    edge = float(np.median(np.linalg.norm(some[:, 1] - some[:, 0], axis=1)))
    cell = max(edge * (len(faces) / most) ** 0.5, np.ptp(points, axis=0).max() / 2**20, 1e-12)
    while True:
        cells = ((points - points.min(0)) / cell).astype(np.int64)
        _, group = np.unique(cells @ [1 << 42, 1 << 21, 1], return_inverse=True)
        merged = group[faces]
        kept = (merged != np.roll(merged, 1, 1)).all(1)
        if kept.sum() <= most:
            break
        cell *= max(1.15, (kept.sum() / most) ** 0.5)
    sizes = np.bincount(group)[:, None]
    points, colours = (sums_at(group, rows, len(sizes)) / sizes for rows in (points, surface.colours))
    thinned = dataclasses.replace(surface, points=points.astype(np.float32), colours=colours, faces=merged[kept])
    if surface.texture is None or mesh.uv is None:
        return thinned
    return _split_points(thinned, mesh.uv[kept].reshape(-1, 2) * (1, -1) + (0, 1))
