"""Loading polygon models from files, in metres with Y up."""

import dataclasses
import itertools
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from vitriol.core.mesh import Mesh
from vitriol.core.paths import user_path
from vitriol.core.tracks import transformed
from vitriol.formats.alembic.reader import read_alembic
from vitriol.formats.gltf.reader import read_gltf
from vitriol.formats.model import AnimationClip, Model, Part, Unreadable
from vitriol.formats.obj.reader import read_obj
from vitriol.formats.opening import (
    USD_SUFFIXES,
    Unit,
    Up,
    check_space,
    read_by_suffix,
    reading,
    to_world,
    warn_assumed,
    warn_of,
)
from vitriol.formats.part_names import PartNames, short_names
from vitriol.formats.ply_reader import read_ply
from vitriol.formats.point_data import joined_attribute, placed_attributes
from vitriol.formats.sequences import is_sequence, name_of, numbered_files
from vitriol.formats.stl_reader import read_stl
from vitriol.formats.textures import material_beside
from vitriol.formats.usd_in.reader import read_usd
from vitriol.numerics.polygons import triangulate
from vitriol.shading.asset import Asset

READERS: dict[str, Callable[[Path], Model]] = {
    ".obj": read_obj,
    ".ply": read_ply,
    ".stl": read_stl,
    **dict.fromkeys([".gltf", ".glb"], read_gltf),
    **dict.fromkeys(USD_SUFFIXES, read_usd),
    ".abc": read_alembic,
}
PlacedParts = list[tuple[Part, Mesh, np.ndarray]]


def load_assets(path: str | os.PathLike[str], unit: Unit | None = None, up: Up | None = None) -> list[Asset]:
    """Return a model's parts as triangles in the world, in metres with Y up, each with a name of its own.

    See `vitriol.load_assets`, which also takes volumes.
    """
    model, placed = _load(Path(path), unit, up)
    assets = assets_of(model, placed)
    warn_of(model.path, model.notes + model.material_notes + _animation_notes(model))
    return assets


def assets_of(model: Model, placed: PlacedParts) -> list[Asset]:
    """Return an asset for each material of each part."""
    return [asset for assets in assets_by_part(model, with_short_names(placed), PartNames()) for asset in assets]


def with_short_names(placed: PlacedParts) -> PlacedParts:
    names = short_names([part.name for part, _, _ in placed], [part.path for part, _, _ in placed])
    return [(dataclasses.replace(each[0], name=name), *each[1:]) for each, name in zip(placed, names, strict=True)]


def assets_by_part(model: Model, placed: PlacedParts, taken: PartNames, guess: bool = True) -> list[list[Asset]]:
    """Return the assets of each part, with names that are not yet `taken`.

    guess: give parts that have UVs and no material the image that lies beside their file.
    """
    bare = [mesh.uv is not None and part.materials == [("", None)] for part, mesh, _ in placed]
    guessed = material_beside(model) if guess and any(bare) else None
    assets: list[list[Asset]] = []
    subsets: dict[tuple[int, int], _Subset] = {}  # Meshes that share their faces go on sharing them.
    for (part, mesh, material_of), is_bare in zip(placed, bare, strict=True):
        used = np.flatnonzero(np.bincount(material_of))
        assets.append([])
        for n in used:
            label, material = part.materials[n]
            name = "_".join(filter(None, [part.name or name_of(model.path), label if len(used) > 1 else ""]))
            if (key := (id(mesh.faces), int(n))) not in subsets:
                subsets[key] = _Subset(mesh, material_of == n if len(used) > 1 else slice(None))
            look = guessed if is_bare else material, part.material_paths[n] if part.material_paths else label
            assets[-1].append(Asset(taken.claim(name), subsets[key].of(mesh), *look))
    return assets


def load_mesh(path: str | os.PathLike[str], unit: Unit | None = None, up: Up | None = None) -> Mesh:
    """Return all of a model's parts as one mesh, without materials. Otherwise as `load_assets`."""
    model, placed = _load(Path(path), unit, up)
    warn_of(model.path, model.notes + _animation_notes(model))
    return join_meshes([with_faces(mesh, slice(None)) for _, mesh, _ in placed])


def join_meshes(meshes: list[Mesh]) -> Mesh:
    """Return meshes of triangles in the world as one."""
    starts = np.cumsum([0] + [len(mesh.points) for mesh in meshes[:-1]])
    faces = np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)])
    uv = None
    if any(mesh.uv is not None for mesh in meshes):
        uv = np.concatenate([np.zeros((len(m.faces), 3, 2), np.float32) if m.uv is None else m.uv for m in meshes])
    names, counts = dict.fromkeys(name for mesh in meshes for name in mesh.attributes), [len(m.points) for m in meshes]
    attributes = {name: joined_attribute([mesh.attributes.get(name) for mesh in meshes], counts) for name in names}
    return Mesh(np.concatenate([mesh.points for mesh in meshes]), faces, uv, attributes)


def _load(path: Path, unit: str | None, up: str | None) -> tuple[Model, PlacedParts]:
    check_space(unit, up)
    with reading(path):
        model = read_model(user_path(path))
        placed = placed_parts(model, unit, up)
    warn_assumed(model.path, model.assumed, unit, up, model.metres)
    return model, placed


def placed_parts(model: Model, unit: str | None, up: str | None) -> PlacedParts:
    """Return each part that has faces, with its mesh and the material of each triangle."""
    space = to_world(unit or model.metres, up or model.up)
    for part in model.parts:
        part.check()
        if (part.counts < 3).any():
            model.notes.append("faces with under three corners are left out.")
    placed = [(part, *place_part(part, space)) for part in model.parts if (part.counts >= 3).any()]
    if not placed:
        why = "".join(f"; {note.rstrip('.')}" for note in list(dict.fromkeys(model.notes))[:2])
        raise Unreadable(f"has no faces to show{why}", "Check that it is whole, and export visible polygons.")
    if not any(_has_area(mesh) for _, mesh, _ in placed):
        raise Unreadable("has no size: its faces are all points or lines", "Check its scale and export it again.")
    return placed


def _animation_notes(model: Model) -> list[str]:
    note = "its animation is left out, and it stands still. To play it, use load_animation in a shot of your own."
    return [note] * bool(model.animations)


def _read_sequence(pattern: Path) -> Model:
    """Return the first frame that shows anything, with an animation that reads the others as it is asked for them."""
    found = numbered_files(pattern)
    if not found:
        raise Unreadable("matches no files", "Check the path, and put #### where the frame number goes.")
    for (before, file), (after, other) in itertools.pairwise(found):
        if after == before:
            raise Unreadable(f"has frame {after} twice, as {file.name} and {other.name}", "Remove one.")
        if after > before + 1:
            gap = f"frame {before + 1}" if after == before + 2 else f"frames {before + 1} to {after - 1}"
            raise Unreadable(f"lacks {gap}", "Export every frame.")
    files, model = dict(found), Model(pattern)

    def read(frame: float) -> Model:
        with reading(files[round(frame)]):
            own = read_model(files[round(frame)])
            for n, part in enumerate(own.parts):
                part.check()
                part.identity = part.identity or str(n)  # Exporters put the frame number in objects' names too.
        model.notes += own.notes
        return own

    for frame in files:
        if (first := read(frame)).parts:
            break
    model = dataclasses.replace(first, path=pattern, notes=model.notes, animations=[])
    if len(files) > 1:
        frames = np.array(list(files), np.float64)
        model.animations = [AnimationClip("", frames, lambda n: read(n).parts, ("numbered files",), in_seconds=False)]
    return model


def read_model(path: Path) -> Model:
    """Return what a file, or a pattern of numbered files, holds. Call it within `reading`."""
    return _read_sequence(path) if is_sequence(path) else read_by_suffix(path, READERS, "mesh", ".vdb")


def place_part(part: Part, space: np.ndarray, like: tuple[Mesh, np.ndarray] | None = None) -> tuple[Mesh, np.ndarray]:
    """Return a part's triangles in the world, and the material of each.

    like: this function's result for another instance of the part that is mirrored alike, whose triangles are shared.
    """
    points, attributes = transformed(part.transform, part.points) @ space.T, placed_attributes(part, space)
    if like is not None:
        return Mesh(points, like[0].faces, like[0].uv, attributes), like[1]
    corners, polygon = triangulate(part.points, part.counts, part.indices)
    if part.clockwise != (np.linalg.det(part.transform[:3, :3]) < 0):
        corners = corners[:, ::-1]
    uv = None if part.uv is None else part.uv[corners].astype(np.float32)
    mesh = Mesh(points, part.indices[corners], uv, attributes)
    return mesh, np.zeros_like(polygon) if part.material_of is None else part.material_of[polygon]


def with_faces(mesh: Mesh, faces: np.ndarray | slice) -> Mesh:
    """Return some of a mesh's faces, with just the points that they use."""
    return _Subset(mesh, faces).of(mesh)


class _Subset:
    """Some faces of any mesh that has the same faces and UVs as the one given."""

    def __init__(self, mesh: Mesh, faces: np.ndarray | slice) -> None:
        used = np.zeros(len(mesh.points), bool)
        used[corners := mesh.faces[faces]] = True
        self.used, self.faces = np.flatnonzero(used), (np.cumsum(used, dtype=np.int32) - 1)[corners].reshape(-1, 3)
        self.uv = None if mesh.uv is None else mesh.uv[faces]

    def of(self, mesh: Mesh) -> Mesh:
        attributes = {name: values.take(self.used, 0) for name, values in mesh.attributes.items()}
        return Mesh(mesh.points.take(self.used, 0), self.faces, self.uv, attributes)


def _has_area(mesh: Mesh) -> bool:
    a, b, c = mesh.points[mesh.faces.T]
    return bool(np.cross(b - a, c - a).any())
