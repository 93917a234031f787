"""Keyframes: the quad meshes that go out to a sculpting package, and the mark by which they are known again."""

import contextlib
import mmap
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.core.record import record
from vitriol.core.tracks import transformed
from vitriol.formats.saving import saving

_FAR = 128.0  # Metres from zero at which a sculpting package's float32 steps pass a hundredth of a millimetre.
_MARK = re.compile(rb"keyframe_[0-9a-f]{8}")


@record("keyframe")
@dataclass(frozen=True, eq=False)
class Keyframe:
    """A mesh of quads that is delivered as an OBJ file to sculpt on, and not as a prim."""

    mesh: Mesh

    def __post_init__(self) -> None:
        check_keyframe(self.mesh)


def check_keyframe(mesh: Mesh) -> None:
    if not isinstance(mesh, Mesh):
        raise VitriolError(f"A keyframe is a {type(mesh).__name__}; give a Mesh of quads.")
    if not len(mesh.faces):
        raise VitriolError("A keyframe has no faces. Choose a frame on which there is a surface.")
    if mesh.faces.shape[1] != 4:
        raise VitriolError("A keyframe is made of triangles; give a mesh of quads, as a liquid's surface is.")


def to_export(mesh: Mesh) -> np.ndarray:
    """Return the 4×4 matrix from a keyframe's object space to its file's: the world, brought near zero if it is far."""
    matrix = np.array(mesh.transform, np.float64)
    matrix[:3, 3] -= np.trunc(mesh.bounds.mean(0) / _FAR) * _FAR
    return matrix


def exported(mesh: Mesh) -> Mesh:
    """Return a keyframe as its file holds it."""
    matrix = to_export(mesh)
    return Mesh(transformed(matrix, mesh.points).astype(np.float32), mesh.faces)


def mark_of(mesh: Mesh) -> str:
    """Return the name of a keyframe's object. Packages drop comments, but most keep this through any edit."""
    return f"keyframe_{zlib.crc32(exported(mesh).points.tobytes(), zlib.crc32(mesh.faces.tobytes())):08x}"


def marks_in(file: Path) -> set[str]:
    """Return the names of keyframes that occur in a file of any format."""
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return {mark.decode() for mark in _MARK.findall(data)}


def write_keyframe(file: Path, mesh: Mesh) -> None:
    points = exported(mesh).points
    with file.open("w", encoding="ascii", newline="\n") as stream:
        stream.write("# Metres, Y up. Subdivide and sculpt, keep the object's name, and save as another file.\n")
        stream.write(f"o {mark_of(mesh)}\n")
        stream.write("v %.9g %.9g %.9g\n" * len(points) % tuple(points.ravel().tolist()))
        stream.write("s 1\n" + "f %d %d %d %d\n" * len(mesh.faces) % tuple((mesh.faces.ravel() + 1).tolist()))


def save_keyframe(path: str | os.PathLike[str], mesh: Mesh) -> None:
    """Write a mesh of quads as an OBJ file to sculpt on, in metres with Y up. An existing file is never replaced."""
    check_keyframe(mesh)
    with creating(path, ".obj") as draft:
        write_keyframe(draft, mesh)


@contextlib.contextmanager
def creating(path: str | os.PathLike[str], suffix: str) -> Iterator[Path]:
    """Give a draft to write, as `saving` does, for a file that must be new."""

    def check_new() -> None:
        if os.path.lexists(Path(path).expanduser()):
            raise VitriolError(f"{path} exists already and may hold a sculpt. Choose another name, or move it.")

    if Path(path).suffix.lower() != suffix:
        raise VitriolError(f"{path} has the wrong extension; end it in {suffix}.")
    check_new()
    with saving(path) as draft:
        yield draft
        check_new()  # Writing takes seconds, in which a package may have saved there.
