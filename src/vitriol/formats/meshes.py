"""Loading models from files, in metres with Y up."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np

from vitriol.core.errors import VitriolError, VitriolWarning, unknown
from vitriol.core.mesh import Asset, Mesh
from vitriol.formats.gltf_reader import read_gltf
from vitriol.formats.model import Model, Part, Unreadable
from vitriol.formats.obj_reader import read_obj
from vitriol.formats.ply_reader import read_ply
from vitriol.formats.stl_reader import read_stl
from vitriol.formats.textures import material_beside
from vitriol.formats.usd_reader import read_usd
from vitriol.numerics.polygons import triangulate

Unit = Literal["m", "cm", "mm", "in"]
Up = Literal["y", "z"]

READERS: dict[str, Callable[[Path], Model]] = {
    ".obj": read_obj,
    ".ply": read_ply,
    ".stl": read_stl,
    **dict.fromkeys([".gltf", ".glb"], read_gltf),
    **dict.fromkeys([".usd", ".usda", ".usdc", ".usdz"], read_usd),
}
_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
_TO_Y_UP = {"y": np.eye(3), "z": np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])}


def load_assets(path: str | os.PathLike[str], unit: Unit | None = None, up: Up | None = None) -> list[Asset]:
    """Return a model's parts as triangles in the world, in metres with Y up, each with a name of its own.

    A part with several materials gives one asset for each. `unit` and `up` say what the file's numbers mean,
    and override what it states. If it states nothing they are metres (centimetres for USD) and Y.
    """
    model, placed = _load(Path(path), unit, up)
    bare = [mesh.uv is not None and part.materials == [("", None)] for part, mesh, _ in placed]
    guessed = material_beside(model) if any(bare) else None
    assets, taken = [], _Names()
    for (part, mesh, material_of), is_bare in zip(placed, bare, strict=True):
        used = np.unique(material_of)
        for n in used:
            label, material = part.materials[n]
            name = "_".join(filter(None, [part.name or model.path.stem, label if len(used) > 1 else ""]))
            assets.append(Asset(taken.claim(name), _only(mesh, material_of == n), guessed if is_bare else material))
    _warn(model, model.notes + model.material_notes)
    return assets


def load_mesh(path: str | os.PathLike[str], unit: Unit | None = None, up: Up | None = None) -> Mesh:
    """Return all of a model's parts as one mesh, without materials. Otherwise as `load_assets`."""
    model, placed = _load(Path(path), unit, up)
    meshes = [_only(mesh, slice(None)) for _, mesh, _ in placed]
    starts = np.cumsum([0] + [len(mesh.points) for mesh in meshes[:-1]])
    faces = np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)])
    uv = None
    if any(mesh.uv is not None for mesh in meshes):
        uv = np.concatenate([np.zeros((len(m.faces), 3, 2), np.float32) if m.uv is None else m.uv for m in meshes])
    _warn(model, model.notes)
    return Mesh(np.concatenate([mesh.points for mesh in meshes]), faces, uv)


class _Names:
    """Names that differ even where case does not count, as in file names."""

    def __init__(self) -> None:
        self._claims: dict[str, int] = {}

    def claim(self, wanted: str) -> str:
        name = wanted
        while name.casefold() in self._claims:
            self._claims[wanted.casefold()] += 1
            name = f"{wanted}_{self._claims[wanted.casefold()]}"
        self._claims[name.casefold()] = 1
        return name


def _load(path: Path, unit: str | None, up: str | None) -> tuple[Model, list[tuple[Part, Mesh, np.ndarray]]]:
    """Return the model, and each part that has faces with its mesh and the material of each triangle."""
    if unit is not None and str(unit).lower() not in _METRES:
        raise unknown("unit", str(unit), _METRES)
    if up is not None and str(up).lower() not in _TO_Y_UP:
        raise unknown("up axis", str(up), _TO_Y_UP)
    try:
        model = _read(path.expanduser())
        if (up := (up or model.up).lower()) not in _TO_Y_UP:
            raise Unreadable(f"has '{model.up}' for its up axis", "Set up to y or z.")
        to_world = _TO_Y_UP[up] * (_METRES[unit.lower()] if unit else model.metres)
        for part in model.parts:
            part.check()
            if (part.counts < 3).any():
                model.notes.append("faces with under three corners are left out.")
        placed = [(part, *_place(part, to_world)) for part in model.parts if (part.counts >= 3).any()]
        if not placed:
            why = "".join(f"; {note.rstrip('.')}" for note in list(dict.fromkeys(model.notes))[:2])
            raise Unreadable(f"has no faces to show{why}", "Check that it is whole, and export visible polygons.")
        if not any(_has_area(mesh) for _, mesh, _ in placed):
            raise Unreadable("has no size: its faces are all points or lines", "Check its scale and export it again.")
    except Unreadable as fault:
        raise VitriolError(f"{path} {fault}") from None
    except OSError as error:
        raise VitriolError(
            f"{error.filename or path} cannot be read: {error.strerror}. Check its path and permissions."
        ) from None
    return model, placed


def _read(path: Path) -> Model:
    if path.is_dir():
        raise Unreadable("is a folder", "Name a mesh file in it.")
    if not path.exists():
        raise Unreadable("does not exist", "Check the path.")
    if path.suffix.lower() not in READERS:
        raise Unreadable("is not a kind of mesh file that Vitriol reads", f"Export it as one of {', '.join(READERS)}.")
    if not path.stat().st_size:
        raise Unreadable("is empty", "Copy or export it again.")
    with path.open("rb") as file:
        if file.read(23) == b"version https://git-lfs":
            raise Unreadable("is a Git LFS pointer and not the model", "Run `git lfs pull`.")
    # Stray bits in a damaged file are refused as NaN later, and need no word from NumPy.
    with np.errstate(all="ignore"):
        return READERS[path.suffix.lower()](path)


def _place(part: Part, to_world: np.ndarray) -> tuple[Mesh, np.ndarray]:
    corners, polygon = triangulate(part.points, part.counts, part.indices)
    if part.clockwise != (np.linalg.det(part.transform[:3, :3]) < 0):
        corners = corners[:, ::-1]
    points = (part.points @ part.transform[:3, :3].T + part.transform[:3, 3]) @ to_world.T
    mesh = Mesh(points, part.indices[corners], None if part.uv is None else part.uv[corners].astype(np.float32))
    return mesh, np.zeros_like(polygon) if part.material_of is None else part.material_of[polygon]


def _only(mesh: Mesh, faces: np.ndarray | slice) -> Mesh:
    """Return some of a mesh's faces, with just the points that they use."""
    used, renumbered = np.unique(mesh.faces[faces], return_inverse=True)
    return Mesh(mesh.points[used], renumbered.reshape(-1, 3), None if mesh.uv is None else mesh.uv[faces])


def _has_area(mesh: Mesh) -> bool:
    a, b, c = mesh.points[mesh.faces.T]
    return bool(np.cross(b - a, c - a).any())


def _warn(model: Model, notes: list[str]) -> None:
    for note in dict.fromkeys(notes):
        warnings.warn(f"{model.path.name}: {note}", VitriolWarning, stacklevel=3)
