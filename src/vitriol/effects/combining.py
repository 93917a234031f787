"""Delivering the regions of one effect as one simulation would have been: one prim for each of its elements."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vitriol.core.boxes import grown
from vitriol.core.errors import VitriolError
from vitriol.core.field import Field
from vitriol.core.mesh import Mesh
from vitriol.core.particles import RADIUS, Particles
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles
from vitriol.core.tracks import transformed
from vitriol.core.volume import Grid, Volume
from vitriol.effects.build import Build, Output
from vitriol.formats.meshes import join_meshes
from vitriol.shot.clips import Clip, shot_pass

_WHOLE = "whole"


def combined_builds(builds: Sequence[Build]) -> Build:
    """Return the builds of an effect's regions as one. An element has the material of the first that delivers it."""
    whole = Build.joined([replace(each, outputs={}, wetted=[]) for each in builds])
    for name in dict.fromkeys(name for each in builds for name in each.outputs):
        whole.outputs[name] = combined_output(name, [each.outputs[name] for each in builds if name in each.outputs])
    whole.wetted = [[wetted for each in builds for regions in each.wetted for wetted in regions]]
    return whole


def combined_output(name: str, outputs: Sequence[Output]) -> Output:
    """Return several regions' outputs as one, which for the element "acid" is that of the pass "all_acid"."""
    if len(outputs) == 1:
        return outputs[0]
    (clip := combined([each.clip.select({_WHOLE: each.stored}) for each in outputs])).call.name = f"all_{name}"
    return replace(outputs[0], clip=clip, stored=_WHOLE)


@shot_pass
def combined(clips: Sequence[Clip]) -> Callable[[int], dict[str, Any]]:
    def whole(frame: int) -> dict[str, Any]:
        parts = [clip[frame][_WHOLE] for clip in clips]
        join = _meshes if isinstance(parts[0], Mesh) else _volumes if isinstance(parts[0], Volume) else _particles
        return {_WHOLE: join(parts)}

    return whole


def _meshes(meshes: Sequence[Mesh]) -> Mesh:
    """Their transforms are translations, to their worlds' origins."""
    if len(filled := [each for each in meshes if len(each.faces)] or meshes[:1]) == 1:
        return filled[0]
    if len({each.faces.shape[1] for each in filled}) > 1:
        filled = [each.triangulated() for each in filled]
    back = np.linalg.inv(transform := filled[0].transform)
    moved = [replace(e, points=transformed(back @ e.transform, e.points).astype(np.float32)) for e in filled]
    return replace(join_meshes(moved), transform=transform)


def _particles(regions: Sequence[Particles]) -> Particles:
    """Their ids are interleaved, so that each particle keeps its own from frame to frame."""
    whole, is_alike = (
        Particles(origin=regions[0].origin, radius=regions[0].radius),
        len({e.radius for e in regions}) == 1,
    )
    for number, each in enumerate(regions):
        columns = {name: each.buffer(name).read() for name in each if not name.startswith("_") or name == RADIUS}
        columns["position"] = each.world_positions - whole.origin
        columns["id"] = columns["id"].astype(np.int64) * len(regions) + number
        if columns["id"].max(initial=0) >= 2**31:
            raise VitriolError("Over two billion particles were emitted, which is more than ids allow. Emit fewer.")
        whole.add(**columns | ({} if is_alike else {RADIUS: each.radii}))
    return whole


def _volumes(volumes: Sequence[Volume]) -> Volume:
    grids: dict[str, Grid] = {}
    for name in dict.fromkeys(name for each in volumes for name in each.grids):
        found: list[Any] = [each.grids[name] for each in volumes if name in each.grids]
        if isinstance(found[0], tuple):
            x, y, z = map(_fields, zip(*found, strict=True))
            grids[name] = x, y, z
        else:
            grids[name] = _fields(found)
    return Volume(grids)


def _fields(fields: Sequence[Field]) -> Field:
    """Return the sum of what each has above its background, on the voxels of the finest."""
    finest = min(fields, key=lambda each: each.cell)
    fields = [_on_voxels_of(finest, each) for each in fields if len(each.tiles)]
    tiles = Tiles(np.concatenate([finest.tiles.coords[:0], *(each.tiles.coords for each in fields)]))
    whole = Field.filled(tiles, finest.cell, finest.outside, origin=finest.origin)
    values = whole.values.reshape(-1, TILE_VALUES)
    for each in fields:
        slots, own = tiles.find(each.tiles.coords), each.buffer.read().reshape(-1, TILE_VALUES)[2:]
        values[slots] = np.where(own == each.outside, values[slots], own + (values[slots] - whole.outside))
    return whole


def _on_voxels_of(model: Field, field: Field) -> Field:
    if field.cell == model.cell and (field.origin == model.origin).all():
        return field
    box = grown(np.array([(0, 0, 0), (TILE - 1,) * 3]), 1) * field.cell  # All that one tile's values reach.
    ends = (field.tiles.coords[:, None] * (TILE * field.cell) + box + field.origin - model.origin) / (TILE * model.cell)
    low, high = np.floor(ends).astype(int).swapaxes(0, 1)
    steps = np.array(list(itertools.product(range(int((high - low).max()) + 1), repeat=3)))
    tiles = Tiles(np.minimum(low[:, None] + steps, high[:, None]))
    made = Field.filled(tiles, model.cell, field.outside, origin=model.origin)
    made.values[2 * TILE_VALUES :] = field.sample(made.positions())
    return made
