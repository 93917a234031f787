"""Loading a model from any file: polygons as they are, and a volume as its surface."""

import os
from pathlib import Path

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.field import Field
from vitriol.core.mesh import Asset, Mesh
from vitriol.formats import meshes
from vitriol.formats.opening import Unit, Up
from vitriol.formats.vdb_writer import is_level_set
from vitriol.formats.volumes import is_vdb, list_grids, load_volume
from vitriol.geometry.octahedra import contour


def load_assets(path: str | os.PathLike[str], unit: Unit | None = None, up: Up | None = None) -> list[Asset]:
    """Return a model's parts as triangles in the world, in metres with Y up, each with a name of its own.

    A part with several materials gives one asset for each. An OpenVDB file gives one for each level set, or else
    the surface of its fog at half the peak. `unit` and `up` say what the file's numbers mean, and override what it
    states. If it states nothing they are metres (centimetres for USD) and Y.
    """
    if not is_vdb(path):
        return meshes.load_assets(path, unit, up)
    grids = load_volume(path, _shapely_grids(path), unit, up).grids
    surfaces = {name: _surface(name, grid) for name, grid in grids.items() if isinstance(grid, Field)}
    assets = [Asset(name if len(grids) > 1 else Path(path).stem, mesh) for name, mesh in surfaces.items()]
    if not (assets := [asset for asset in assets if len(asset.mesh.faces)]):
        raise VitriolError(f"{path} has nothing inside the grid '{next(iter(grids))}'. Export a frame that has.")
    return assets


def load_mesh(path: str | os.PathLike[str], unit: Unit | None = None, up: Up | None = None) -> Mesh:
    """Return all of a model's parts as one mesh, without materials. Otherwise as `load_assets`."""
    if not is_vdb(path):
        return meshes.load_mesh(path, unit, up)
    return meshes.joined([asset.mesh for asset in load_assets(path, unit, up)])


def _shapely_grids(path: str | os.PathLike[str]) -> list[str]:
    """Name the grids that give a file its shape: its level sets, or else its density, or else its first scalar."""
    entries = list_grids(path)
    scalars = [entry for entry in entries if entry.encoding.width == 1]
    chosen = (
        [entry for entry in scalars if entry.kind == "level set" or entry.label == "surface"]
        or [entry for entry in scalars if entry.label == "density"]
        or scalars[:1]
    )
    if not chosen:
        held = ", ".join(f"'{entry.name}' ({entry.type[:20]})" for entry in entries[:6]) or "no grids"
        raise VitriolError(f"{path} has {held}, and a shape needs a level set or fog of floats. Export one of those.")
    return [entry.name for entry in chosen]


def _surface(name: str, field: Field) -> Mesh:
    if not is_level_set(name, field):
        half = field.outside / 2 + field.values.max() / 2
        field = Field(field.tiles, np.float32(half) - field.values, field.cell, field.origin)
    quads = contour(field)
    return Mesh(quads.world_points, quads.faces).triangulated()
