"""What `vitriol info FILE` prints."""

import dataclasses
import warnings
from pathlib import Path

import numpy as np

from vitriol.cli.printing import console, print_table
from vitriol.cli.terminal import Terminal
from vitriol.core.errors import VitriolError
from vitriol.core.text import counted
from vitriol.core.tiles import TILE, TILE_VALUES, WITHIN, Slot
from vitriol.core.volume import Grid
from vitriol.formats.cameras import list_cameras
from vitriol.formats.curves import load_curves
from vitriol.formats.meshes import PlacedParts, assets_of, placed_parts, read_model, with_short_names
from vitriol.formats.model import Model
from vitriol.formats.opening import Unit, Up, reading, warn_of
from vitriol.formats.sequences import is_sequence, numbered_files, pattern_around
from vitriol.formats.spaces import Space
from vitriol.formats.volumes import is_vdb, list_grids, load_volume
from vitriol.geometry.meshes.defects import defects_of
from vitriol.shot.progress import Notices

_MOST_ROWS = 40
_TREATMENTS = {
    "open_edges": ("Open edges", "A solid caps holes, and makes a thin wall of a vessel, a pipe or a wide-open sheet."),
    "non_manifold_edges": ("Non-manifold edges", "A solid is the union of what meets there."),
    "flipped_faces": ("Flipped faces", "A solid is the same either way. Fly collides with fronts only."),
    "degenerate_faces": ("Degenerate faces", "They are kept, and change no solid."),
    "loose_points": ("Loose points", "They are left out."),
}


def describe_asset(path: Path, unit: Unit | None, up: Up | None) -> None:
    if is_vdb(path):
        frames = numbered_files(path) if is_sequence(path) else []
        _describe_volume(frames[0][1] if frames else path, unit, up)
        _describe_sequence(path)
        return
    with Notices(Terminal()).catching():
        with reading(path):
            model = read_model(path)
        cameras = [] if is_sequence(path) else list_cameras(path)
        curves = _curves(path, unit, up)
        with reading(path):
            faceless = not any((part.counts >= 3).any() for part in model.parts)
            placed = [] if faceless and (cameras or curves or model.animations) else placed_parts(model, unit, up)
        _describe_parts(model, placed, unit, up)
        _describe_defects(model, placed)
        _describe_animation(model)
        _describe_sequence(path)
        if cameras:
            console().print(f"Cameras, for load_camera: {', '.join(cameras)}")
        if curves:
            console().print(f"Curves, for load_curves: {len(curves):,}, within {_size(np.concatenate(curves))}")
        warn_of(model.path, model.notes + model.material_notes)


def _curves(path: Path, unit: Unit | None, up: Up | None) -> list[np.ndarray]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return load_curves(path, unit, up)
    except VitriolError as error:
        if not any(words in str(error) for words in ("has no curves", "kind of curve file")) and path.is_file():
            Terminal().warn(str(error))
        return []


def _describe_parts(model: Model, placed: PlacedParts, unit: Unit | None, up: Up | None) -> None:
    assets, space = assets_of(model, placed), Space(unit or model.metres, up or model.up)
    size = f", {_size(np.concatenate([asset.mesh.bounds for asset in assets]))}, with Y up" if assets else ""
    console().print(f"{model.path}: {len(assets):,} part{'s' * (len(assets) != 1)}{size}")
    for label, what, value, given in (("Unit", "unit", space.unit, unit), ("Up", "up", space.up.upper(), up)):
        source = "as given" if given else f"assumed; set --{what} if not" if what in model.assumed else "as it states"
        console().print(f"{label}: {value if isinstance(value, str) else f'{value:g} m'} ({source})")
    console().print()
    rows = [
        (
            asset.name,
            f"{len(asset.mesh.points):,}",
            f"{len(asset.mesh.faces):,}",
            _size(asset.mesh.bounds),
            "no" if asset.mesh.uv is None else "yes",
            "no" if asset.material is None or asset.material.texture is None else "yes",
        )
        for asset in assets[:_MOST_ROWS]
    ]
    more = [(f"and {len(assets) - _MOST_ROWS:,} more",)] * (len(assets) > _MOST_ROWS)
    print_table(["Part", "Points", "Faces", "Size", "UVs", "Texture"], [*rows, *more])


def _describe_defects(model: Model, placed: PlacedParts) -> None:
    found = [(part.name, dataclasses.asdict(defects_of(mesh))) for part, mesh, _ in with_short_names(placed)]
    rows = []
    for kind, (label, treatment) in _TREATMENTS.items():
        total = sum(counts[kind] for _, counts in found) + model.loose_points * (kind == "loose_points")
        names = list(dict.fromkeys(name for name, counts in found if counts[kind] and name))
        if total:
            rows.append((label, f"{total:,}", ", ".join(names[:3] + ["…"] * (len(names) > 3)), treatment))
    print_table(["Defect", "Count", "In", "What Vitriol does"], rows)
    if placed and not rows:
        console().print("No defects.\n")


def _describe_animation(model: Model) -> None:
    rows = []
    for clip in model.animations:
        first, last = clip.times[[0, -1]]
        span = f"{first:.4g} to {last:.4g} s" if clip.in_seconds else f"frames {first:g} to {last:g}"
        span += f" (frames {first * clip.rate:g} to {last * clip.rate:g} at {clip.rate:g} fps)" if clip.rate else ""
        rows.append((clip.name or "(unnamed)", span, f"{len(clip.times):,}", ", ".join(clip.moves)))
    print_table(["Clip", "Range", "Keys", "Moves"], rows)
    console().print("load_animation plays it; load_mesh holds it still." if rows else "No animated meshes.")


def _describe_sequence(path: Path) -> None:
    if pattern := path if is_sequence(path) else pattern_around(path):
        frames = [frame for frame, _ in numbered_files(pattern)]
        gaps = frames[-1] - frames[0] + 1 - len(set(frames))
        missing = f", with {gaps:,} missing, which is an error" if gaps else ""
        console().print(f"Sequence: {pattern.name} has frames {frames[0]} to {frames[-1]}{missing}.")


def _describe_volume(path: Path, unit: Unit | None, up: Up | None) -> None:
    entries, rows = list_grids(path, up), []
    with Notices(Terminal()).catching():
        for entry in entries:
            count = entry.metadata.get("file_voxel_count")
            row = [entry.name, entry.type + " (half)" * entry.encoding.half, entry.kind]
            row.append(f"{count:,}" if isinstance(count, int) else "not stated")
            rows.append(
                row if entry.refusal else row + _measures(load_volume(path, entry.name, unit, up).grids[entry.name])
            )
    console().print(f"{path}: {counted(len(entries), 'grid')}, with Y up\n")
    print_table(["Grid", "Type", "Class", "Active voxels", "Voxel", "Size", "Values"], rows)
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


def _size(corners: np.ndarray) -> str:
    return " × ".join(f"{side:.4g}" for side in np.ptp(corners, axis=0)) + " m"
