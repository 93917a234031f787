"""Checking that a record's arrays agree with each other, as it is stored and as it is read.

Kernels check no bounds, so an array that is shorter than its tiles or points say would crash the process. These checks
look at shapes and types, and not at the values, so their cost does not grow with a frame's size.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.field import Field
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.tiles import TILE_VALUES, Tiles
from vitriol.numerics.gas.state import GasChannel


def check_record(tag: str, value: Any) -> None:
    """Refuse a record whose parts do not fit together. Those that it holds have their own turn."""
    if tag in _CHECKS:
        _CHECKS[tag](value)


def _expect(what: str, array: Any, *shape: int, dtype: Any = None) -> None:
    if np.shape(array) != shape:
        raise VitriolError(f"{what} has shape {np.shape(array)}; give {shape}.")
    if dtype is not None and array.dtype != dtype:
        raise VitriolError(f"{what} is {array.dtype}; give {np.dtype(dtype)}.")


def _samples(tiles: Tiles) -> int:
    return tiles.slots * TILE_VALUES


def _field(field: Field) -> None:
    _expect("A field's array of values", field.buffer.read(), _samples(field.tiles), dtype=np.float32)
    _expect("A field's origin", field.origin, 3)


def _mesh(mesh: Mesh) -> None:
    _expect("A mesh's transform", mesh.transform, 4, 4)
    if mesh.uv is not None and len(mesh.faces):
        _expect("A mesh's uv", mesh.uv, *mesh.faces.shape, 2)
    for name, values in mesh.attributes.items() if len(mesh.points) else ():
        if not name.startswith("_"):
            _expect(f"A mesh's attribute '{name}'", values, len(mesh.points), *np.shape(values)[1:])


def _wrapped_mesh(given: Any) -> None:
    _mesh(given if isinstance(given, Mesh) else given.mesh)


def _particles(particles: Particles) -> None:
    count = len(particles)
    _expect("The origin of some particles", particles.origin, 3)
    for name in {"position", "velocity", "id", *particles}:
        column = particles.buffer(name).read()
        vector = name in ("position", "velocity")
        whole = name == "id" or (column.dtype == np.int32 and not vector)
        row = (3,) if vector else () if name == "id" else column.shape[1:2]
        _expect(f"The particle attribute '{name}'", column, count, *row, dtype=np.int32 if whole else np.float32)


def _gas(gas: Any) -> None:
    _expect("A gas's origin", gas.origin, 3)
    if "values" in vars(gas):  # One that has just been read has checked its own.
        _expect("A gas's contents", gas.values.read(), GasChannel.COUNT * _samples(gas.tiles))
    _expect("A gas's velocity", gas.velocity.read(), 3 * _samples(gas.air))
    _expect("A gas's swelling", gas.swelling.read(), _samples(gas.air))


def _liquid_grids(grids: Any) -> None:
    _expect("A level set's distance", grids.distance, _samples(grids.tiles))
    _expect("A level set's velocity", grids.velocity, 3, _samples(grids.tiles))


def _marks(marks: Any) -> None:
    _expect("The origin of Marks", marks.origin, 3)
    for name, values in marks.grids.items():
        _expect(f"The mark '{name}'", values, _samples(marks.tiles))


def _poses(poses: Any) -> None:
    _expect("The transforms of Poses", poses.transforms, len(poses.times), len(poses.names), 4, 4)
    _expect("The centers of Poses", poses.centers, len(poses.names), 3)


def _pieces(pieces: Any) -> None:
    for name, row in {"shifts": (3,), "boxes": (2, 3), "roots": (), "edits": ()}.items():
        _expect(f"The array of {name} of a solid's pieces", getattr(pieces, name), max(len(pieces), 1), *row)


def _rigid_state(rigid: Any) -> None:
    for name, row in {"poses": (4, 4), "centres": (3,), "velocities": (3,), "spins": (3,), "forces": (9,)}.items():
        _expect(f"The array of {name} of a solid's loose pieces", getattr(rigid, name), len(rigid.poses), *row)


def _mass_properties(known: Any) -> None:
    for name, row in {"edits": (), "inertias": (3, 3), "frictions": (), "extents": (3,), "counts": ()}.items():
        _expect(f"The array of {name} of a solid's loose pieces", getattr(known, name), len(known.masses), *row)
    for name, row in {"arms": (3,), "normals": (3,), "radii": ()}.items():
        _expect(
            f"The array of {name} of a solid's contact samples", getattr(known, name), int(known.counts.sum()), *row
        )


_CHECKS: dict[str, Callable[[Any], None]] = {
    "field": _field,
    "mesh": _mesh,
    "lasting": _wrapped_mesh,
    "compact": _wrapped_mesh,
    "particles": _particles,
    "gas": _gas,
    "liquid_grids": _liquid_grids,
    "marks": _marks,
    "poses": _poses,
    "pieces": _pieces,
    "flights": _rigid_state,
    "mass_properties": _mass_properties,
}
