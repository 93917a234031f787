"""Fire and smoke as Gaussian splats, since viser has no volumes."""

from dataclasses import dataclass

import numpy as np

from vitriol.core.field import Field
from vitriol.core.tiles import TILE, TILE_VALUES, Slot, Tiles
from vitriol.core.volume import Volume
from vitriol.render.tone_mapping import tone_map
from vitriol.shading.blackbody import Kelvin, flame_radiance
from vitriol.shading.incandescence import emission_of
from vitriol.shading.materials import VolumeMaterial
from vitriol.viewer.colours import GREY, ColourScale, grid_of
from vitriol.viewer.space import DISTANCE, ViewSpace

MOST_SPLATS = 150_000
AMOUNTS = ("density", "flame", "fuel")
_WIDTH = 0.65  # A splat's deviation, in cells. Narrower ones show the lattice, and wider ones blur.
_FAINT = 0.04  # The browser cuts a splat off at an opacity of 0.01, so fainter cells are pooled into larger ones.
_FLAME_DEPTH = DISTANCE / 40  # How far one sees into a bright flame, in the browser's units.
_DAYLIGHT = 0.6
_FLAME_GAIN = 2.5  # Splats hide each other where real flames would add up.


@dataclass(frozen=True, eq=False)
class Splats:
    """Round splats in the browser's units, with uint8 sRGB colours. `coarser` is how many cells the finest spans."""

    centres: np.ndarray
    deviations: np.ndarray
    colours: np.ndarray
    opacities: np.ndarray
    coarser: int = 1


def splats_of(
    volume: Volume,
    material: VolumeMaterial,
    space: ViewSpace,
    most: int = MOST_SPLATS,
    scale: ColourScale | None = None,
) -> Splats:
    """Return splats that stop as much light as the smoke does, in a scale's colours, or else as smoke and flame."""
    values = None if scale is None else grid_of(volume, scale.attribute)
    lattices: dict[tuple[float, ...], dict[str, Field]] = {}
    for name in AMOUNTS:
        if isinstance(grid := volume.grids.get(name), Field):
            lattices.setdefault((grid.cell, *grid.origin), {})[name] = grid
    found, coarser = [np.zeros((0, 8))], 1
    for grids in lattices.values():
        first = next(iter(grids.values()))
        tiles = Tiles(np.concatenate([part for g in grids.values() for part in (g.tiles.coords, g.tiles.inside)]))
        lattice = Field.filled(tiles, first.cell, origin=first.origin)
        cells = _extinction_and_radiance(volume, grids, lattice, material, space)
        if values is not None:  # It takes the radiance's place, and so is averaged by what each cell hides.
            seen = np.flatnonzero(cells[:, 0])
            cells[seen, 1] = cells[seen, 0] * _sampled(values, lattice, seen + Slot.FIRST * TILE_VALUES)
        rows, finest = _pooled(cells, tiles, first.cell, most // len(lattices))
        rows[:, :3] = space.of(first.origin + rows[:, :3] * first.cell)
        rows[:, 3] *= _WIDTH * first.cell * space.scale
        found.append(rows)
        coarser = max(coarser, finest)
    rows = np.concatenate(found)
    if scale is None and len(rows):
        colours = tone_map(rows[None, :, 5:])[0]
    else:
        colours = scale.colours(rows[:, 5]) if scale and values else np.full((len(rows), 3), GREY, np.uint8)
    return Splats(rows[:, :3].astype(np.float32), rows[:, 3], colours, -np.expm1(-rows[:, 4]), coarser)


def _extinction_and_radiance(
    volume: Volume, grids: dict[str, Field], lattice: Field, material: VolumeMaterial, space: ViewSpace
) -> np.ndarray:
    """Return each cell's extinction and radiance, both for a metre, as (cells, 4)."""
    own = slice(Slot.FIRST * TILE_VALUES, None)
    placed = {name: grid.on(lattice.tiles) for name, grid in grids.items()}
    amounts = {name: np.nan_to_num(grid.values[own], posinf=0).clip(0) for name, grid in placed.items()}
    count = len(lattice.tiles) * TILE_VALUES
    smoke, light = material.density * amounts.get("density", np.zeros(count, np.float32)), np.zeros((count, 3), "f4")
    if "fuel" in amounts:
        light += amounts["fuel"][:, None] * np.array(material.emission, np.float32)
    if "density" in amounts and material.incandescence is not None:
        light += emission_of(volume, material, placed["density"])[own]
    if "flame" in amounts and len(burning := np.flatnonzero(amounts["flame"])):
        kelvin = material.temperature_scale * _temperatures(volume, lattice, burning + own.start)
        gain = _FLAME_GAIN * material.flame * amounts["flame"][burning]
        light[burning] += flame_radiance(np.nan_to_num(kelvin, posinf=0), gain, material.contrast)
    # A splat cannot add light without covering what is behind, so a flame stops some, as though it were sooty.
    extinction = smoke + np.minimum(light.max(1, initial=0), space.scale / _FLAME_DEPTH)
    return np.column_stack([extinction, light + (smoke * _daylight(smoke))[:, None] * np.array(material.color, "f4")])


def _daylight(smoke: np.ndarray) -> np.ndarray:
    """Return the light on each cell: more where smoke thins upward, which gives billows a top and an underside."""
    cubes = smoke.reshape(-1, TILE, TILE, TILE)
    return (_DAYLIGHT * (1 - 0.8 * np.tanh(3 * np.gradient(cubes, axis=2) / (cubes + 1e-6)))).ravel()


def _temperatures(volume: Volume, lattice: Field, indices: np.ndarray) -> np.ndarray:
    if not isinstance(grid := volume.grids.get("temperature"), Field):
        return np.full(len(indices), float(Kelvin.REFERENCE))
    return _sampled(grid, lattice, indices)


def _sampled(grid: Field, lattice: Field, indices: np.ndarray) -> np.ndarray:
    if grid.cell == lattice.cell and np.array_equal(grid.origin, lattice.origin):
        return grid.on(lattice.tiles).values[indices]
    return grid.sample(lattice.positions(indices))


def _pooled(cells: np.ndarray, tiles: Tiles, cell: float, most: int) -> tuple[np.ndarray, int]:
    """Return rows of a centre and a width in cells, an optical depth and a radiance, and the finest width allowed."""
    blocks = cells.reshape(len(tiles), TILE, TILE, TILE, 4)
    found, finest, budget = [], 1, most
    for width in (1, 2, 4, 8):
        # A Gaussian covers 2π deviations squared, over which it spreads what the cell stops.
        depths = blocks[..., 0] * (cell / (2 * np.pi * (_WIDTH * width) ** 2))
        chosen = depths >= (_FAINT if width < TILE else _FAINT / 4)
        if chosen.sum() > budget * 3 // 4 and width < TILE:
            finest = 2 * width
        else:
            tile, *within = np.nonzero(chosen)
            centres = tiles.coords[tile] * TILE + (np.stack(within, 1) + 0.5) * width - 0.5
            radiance = blocks[chosen][:, 1:] / blocks[chosen][:, :1]
            found.append(np.column_stack([centres, np.full(len(tile), width), depths[chosen], radiance]))
            blocks[chosen] = 0
            budget -= len(tile)
        if width < TILE:
            blocks = blocks[:, ::2] + blocks[:, 1::2]
            blocks = blocks[:, :, ::2] + blocks[:, :, 1::2]
            blocks = blocks[:, :, :, ::2] + blocks[:, :, :, 1::2]
    return np.concatenate(found), finest
