"""Volumes that glow by a ramp over one of their grids."""

import numpy as np

from vitriol.core.errors import VitriolError, check_positive, check_range, check_vector, unknown
from vitriol.core.field import Field
from vitriol.core.tiles import TILE_VALUES, Slot
from vitriol.core.volume import Volume
from vitriol.shading.materials import Triple, VolumeMaterial
from vitriol.shading.signals import Ramp


def dissolving_metal(
    depth: float = 0.01,
    *,
    solid: float = 7850.0,
    ages: Triple = (0.0, 0.25, 0.7),
    green: Triple = (0.25, 1.1, 0.03),
    yellow: Triple = (11.0, 5.5, 0.5),
    light: float = 1.0,
    cooling: float | None = None,
) -> VolumeMaterial:
    """Return metal that glows acid green, goes black and then turns bright yellow, for the grids "density" and "age".

    depth: the metres of solid metal that stop 63% of light. Raise it for a softer, thinner look.
    solid: the "density" of solid metal. It is steel's, in kg/m³.
    ages: the seconds at which it is green, black and yellow.
    green, yellow: the radiance of a thick body of it.
    light: as in `VolumeMaterial`.
    cooling: the seconds in which it then dims through orange to a dull red. Left out, it stays yellow.
    """
    check_positive("dissolving_metal's depth", depth)
    check_positive("dissolving_metal's solid", solid)
    check_range("dissolving_metal's light", light, 0, 1e6)
    young, black, old = check_vector("dissolving_metal's ages", ages).tolist()
    if not young < black < old:
        raise VitriolError(f"dissolving_metal's ages are {ages!r}; give three that rise.")
    first, last = check_vector("dissolving_metal's green", green), check_vector("dissolving_metal's yellow", yellow)
    # On its way from black it heats through red and orange, as metal does.
    heating = {0.0: (0.0, 0.0, 0.0), 0.3: (0.04, 0.008, 0.002), 0.65: (0.3, 0.14, 0.05), 1.0: (1.0, 1.0, 1.0)}
    keys = {young: first, (young + black) / 2: 0.25 * first}
    keys |= {black + share * (old - black): last * gain for share, gain in heating.items()}
    if cooling is not None:
        check_positive("dissolving_metal's cooling", cooling)
        keys |= {old + 0.25 * cooling: last * (0.4, 0.17, 0.06), old + cooling: last * (0.05, 0.01, 0.003)}
    ramp = Ramp("age", {age: tuple(color.tolist()) for age, color in keys.items()})
    return VolumeMaterial((0.04, 0.04, 0.04), 1 / (solid * depth), light=light, incandescence=ramp)


def bake_emission(volume: Volume, material: VolumeMaterial) -> Volume:
    """Return a volume with its material's `incandescence` as the colour grid "emission", in radiance for each metre."""
    if not isinstance(volume, Volume) or getattr(material, "incandescence", None) is None:
        raise VitriolError("bake_emission takes a Volume, and a VolumeMaterial that has an incandescence.")
    density = _scalar(volume, "density")
    red, green, blue = (
        Field(density.tiles, channel, density.cell, density.origin)
        for channel in emission_of(volume, material, density).T
    )
    return Volume({**volume.grids, "emission": (red, green, blue)})


def emission_of(volume: Volume, material: VolumeMaterial, density: Field) -> np.ndarray:
    """Return the radiance for each metre at every value of `density`, which is the volume's on any lattice: (n, 3)."""
    ramp, amounts = material.incandescence, density.buffer.read()
    assert ramp is not None and isinstance(ramp.by, str)
    grid, filled = _scalar(volume, ramp.by), np.flatnonzero(amounts > 0)
    filled = filled[filled >= Slot.INSIDE * TILE_VALUES]
    if grid.cell == density.cell and np.array_equal(grid.origin, density.origin):
        by = grid.on(density.tiles).values[filled]
    else:
        by = np.concatenate([grid.buffer.read()[: Slot.FIRST * TILE_VALUES], grid.sample(density.positions())])[filled]
    if not np.isfinite(by).all():
        raise VitriolError(f"The grid '{ramp.by}' has values that are NaN or infinite. Check the pass that makes it.")
    emission = np.zeros((len(amounts), 3), np.float32)
    emission[filled] = ramp.of(by[:, None]) * (material.density * amounts[filled, None])
    return emission


def _scalar(volume: Volume, name: str) -> Field:
    if name not in volume.grids:
        raise unknown("grid for a volume's incandescence", name, volume.grids)
    if isinstance(grid := volume.grids[name], tuple):
        raise VitriolError(f"The grid '{name}' is a vector; an incandescence needs one number at each place.")
    return grid
