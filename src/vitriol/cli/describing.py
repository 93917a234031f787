"""What `vitriol info` prints."""

import ast
import inspect
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from rich.table import Table
from rich.text import Text

from vitriol.cli.forecasting import describe_needs
from vitriol.cli.terminal import Terminal, console
from vitriol.core.mesh import Mesh
from vitriol.core.tiles import TILE, TILE_VALUES, WITHIN, Slot
from vitriol.core.volume import Grid
from vitriol.formats.opening import Unit, Up
from vitriol.shot.loading import loaded, recipes
from vitriol.shot.orders import Order
from vitriol.shot.parameters import REQUIRED, as_text
from vitriol.shot.planning import planned
from vitriol.shot.progress import Notices


def is_asset(target: str) -> bool:
    path = Path(target).expanduser()
    return path.suffix.lower() not in ("", ".py") and not path.is_dir()


def describe_recipes() -> None:
    summaries = {name: ast.get_docstring(ast.parse(path.read_bytes())) for name, path in recipes().items()}
    _table(["Recipe", "What it shows"], [(name, _summary(text)) for name, text in summaries.items()])


def describe_shot(order: Order) -> None:
    out = console()
    with loaded(order.shot) as shot:
        out.print(shot.name, style="bold")
        out.print(f"{shot.description}\n" if shot.description else "")
        parameters = shot.parameters
        rows = [
            (name, "required" if item.default is REQUIRED else as_text(item.default), item.accepts, item.description)
            for name, item in parameters.items()
        ]
        _table(["Parameter", "Default", "Takes", "Meaning"], rows)
    needed = [name for name, item in parameters.items() if item.default is REQUIRED and name not in order.parameters]
    if needed:
        out.print(f"Add --set {needed[0]}=VALUE to see the passes.")
        return
    with Terminal() as terminal, planned(order, terminal) as plan:
        passes = [
            (node.name, ", ".join(each.name for each in node.upstream), _summary(inspect.getdoc(node.call.function)))
            for node in (bake.node for bake in plan.bakes.values())
        ]
        _table(["Pass", "Reads", "Meaning"], passes)
        describe_needs(plan, _table)


def describe_asset(path: Path, unit: Unit | None, up: Up | None) -> None:
    from vitriol.formats.meshes import load_assets
    from vitriol.formats.volumes import is_vdb

    if is_vdb(path):
        _describe_volume(path, unit, up)
        return
    with Notices(Terminal()).catching():
        assets = load_assets(path, unit=unit, up=up)
    bounds = np.concatenate([asset.mesh.bounds for asset in assets])
    console().print(f"{path}: {len(assets)} part{'s' * (len(assets) != 1)}, {_size(bounds)}, with Y up\n")
    rows = [
        (
            asset.name,
            f"{len(asset.mesh.points):,}",
            f"{len(asset.mesh.faces):,}",
            _size(asset.mesh.bounds),
            f"{_open_edges(asset.mesh):,}",
            "no" if asset.mesh.uv is None else "yes",
            "no" if asset.material is None or asset.material.texture is None else "yes",
        )
        for asset in assets
    ]
    _table(["Part", "Points", "Faces", "Size", "Open edges", "UVs", "Texture"], rows)


def _describe_volume(path: Path, unit: Unit | None, up: Up | None) -> None:
    from vitriol.formats.volumes import list_grids, load_volume

    entries, rows = list_grids(path), []
    with Notices(Terminal()).catching():
        for entry in entries:
            count = entry.metadata.get("file_voxel_count")
            row = [entry.name, entry.type + " (half)" * entry.encoding.half, entry.kind]
            row.append(f"{count:,}" if isinstance(count, int) else "not stated")
            rows.append(
                row if entry.refusal else row + _measures(load_volume(path, entry.name, unit, up).grids[entry.name])
            )
    console().print(f"{path}: {len(entries)} grid{'s' * (len(entries) != 1)}, with Y up\n")
    _table(["Grid", "Type", "Class", "Active voxels", "Voxel", "Size", "Values"], rows)
    for entry in entries:
        if entry.refusal:
            console().print(f"'{entry.name}' cannot be read: it {entry.refusal}.")


def _measures(grid: Grid) -> list[str]:
    """Return a grid's voxel size, the size of all that differs from its background, and its range of values."""
    fields = grid if isinstance(grid, tuple) else (grid,)
    tiles, cell = fields[0].tiles, fields[0].cell
    differs = np.any([field.values.reshape(-1, TILE_VALUES)[Slot.FIRST :] != field.outside for field in fields], 0)
    size = "empty"
    if differs.any():
        sides = []
        for axis in range(3):
            planes = np.stack([differs[:, WITHIN[:, axis] == step].any(1) for step in range(TILE)], 1)
            sides.append(np.ptp((tiles.coords[:, axis, None] * TILE + np.arange(TILE))[planes]) + 1)
        size = _size(np.array([np.zeros(3), sides]) * cell)
    low, high = min(field.values.min() for field in fields), max(field.values.max() for field in fields)
    return [f"{cell:.4g} m", size, f"{low:.4g} to {high:.4g}"]


def _open_edges(mesh: Mesh) -> int:
    """Count the edges with one face, taking points in one place as one, since many formats split them at seams."""
    faces = np.unique(mesh.points + 0.0, axis=0, return_inverse=True)[1].reshape(-1)[mesh.faces]
    ends = np.sort(np.stack([faces, np.roll(faces, -1, axis=1)], -1).reshape(-1, 2), axis=1)
    ends = ends[ends[:, 0] != ends[:, 1]]
    return int((np.unique(ends[:, 0] * len(mesh.points) + ends[:, 1], return_counts=True)[1] == 1).sum())


def _size(corners: np.ndarray) -> str:
    return " × ".join(f"{side:.4g}" for side in np.ptp(corners, axis=0)) + " m"


def _summary(docstring: str | None) -> str:
    return " ".join((docstring or "").partition("\n\n")[0].split())


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(
            heading, overflow="fold", no_wrap=heading in ("Parameter", "Pass", "Recipe", "Part", "Grid", "Class")
        )
    for row in rows:
        table.add_row(*map(Text, row))
    if table.row_count:
        console().print(table, "", soft_wrap=False)
