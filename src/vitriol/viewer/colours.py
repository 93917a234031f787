"""Colours for attributes, and their legend."""

import html
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.field import Field
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.tiles import TILE_VALUES, Slot
from vitriol.core.volume import Volume
from vitriol.shading.shading_points import attribute_values, public_attributes

# sRGB, from cold to hot. The cold end is light enough to show against the backdrop.
RAMP = np.array([(60, 70, 220), (30, 170, 240), (60, 220, 130), (245, 225, 50), (250, 130, 30), (220, 30, 30)])
NOT_A_NUMBER = (255, 0, 255)
GREY = (120, 120, 120)
"""For what lacks the attribute."""
Range = tuple[float, float]

_UNITS = {
    name: unit
    for unit, names in {
        "m": "depth thickness rest rest_next travel travel_next surface", "m/s": "velocity vel", "K": "temperature",
        "s": "age lifetime", "1/s": "cooling", "1/m": "curvature", "Pa·s": "viscosity", "Pa": "cohesion",
    }.items()
    for name in names.split()
}  # fmt: skip


@dataclass(frozen=True)
class ColourScale:
    """An attribute, and the values at the two ends of the ramp."""

    attribute: str
    low: float
    high: float

    def along(self, values: np.ndarray) -> np.ndarray:
        """Return where values lie on the ramp, which runs from 0 to 1."""
        return (values - self.low) / ((self.high - self.low) or 1e-30)

    def colours(self, values: np.ndarray) -> np.ndarray:
        """Return (n, 3) uint8 sRGB. Values beyond the range take the colour of its end."""
        along = self.along(values) * (len(RAMP) - 1)
        colours = np.stack([np.interp(along, np.arange(len(RAMP)), channel) for channel in RAMP.T], 1)
        colours[~np.isfinite(values)] = NOT_A_NUMBER
        return colours.round().astype(np.uint8)

    def legend(self, unit: str = "") -> str:
        stops = ",".join(f"rgb({red},{green},{blue})" for red, green, blue in RAMP.tolist())
        low, high, name = f"{self.low:.9g}", f"{self.high:.9g}", html.escape(self.attribute)
        name += f" ({unit})" if unit else ""
        return (
            f'<div style="padding:0 .75em .6em;font-size:.8em"><div style="height:.9em;'
            f'background:linear-gradient(to right,{stops})"></div><div style="display:flex;gap:1em;'
            f'justify-content:space-between"><span>{low}</span><span>{name}</span><span>{high}</span></div></div>'
        )


ALL_GREY = ColourScale("_", 0, 1)
"""A scale for which no element has values, since such a name is private."""


def attributes_of(element: Any) -> list[str]:
    """Return the names that an element can be coloured by."""
    if isinstance(element, Volume):
        return [name for name in element.grids if not name.startswith("_")]
    if not isinstance(element, Mesh | Particles):
        return []
    count = len(element.points if isinstance(element, Mesh) else element)
    columns = {name: values for name, values in public_attributes(element).items() if name != "position"}
    return [name for name, each in columns.items() if each.dtype.kind in "biuf" and each.shape[:1] == (count,)]


def is_empty(element: Any) -> bool:
    if isinstance(element, Volume):
        return not np.ptp(element.bounds, axis=0).any()
    return isinstance(element, Mesh | Particles) and not len(element.faces if isinstance(element, Mesh) else element)


def unit_of(name: str, elements: Iterable[Any]) -> str:
    """Return the unit of one of Vitriol's own attributes on some elements. Shares and users' attributes have none."""
    if name == "density":
        return "1/m" if all(isinstance(each, Volume) for each in elements) else ""
    return _UNITS.get(name, "")


def values_of(element: Mesh | Particles, name: str) -> np.ndarray | None:
    """Return a number for each point, which for a vector is its length, or None if there is no such attribute."""
    if name not in attributes_of(element):
        return None
    values = attribute_values(element, name).astype(np.float64)
    values = values.reshape(len(values), int(np.prod(values.shape[1:])))
    return values[:, 0] if values.shape[1] == 1 else np.linalg.norm(values, axis=1)


def grid_of(volume: Volume, name: str) -> Field | None:
    """Return the same for a volume's voxels."""
    if name not in attributes_of(volume):
        return None
    if isinstance(grid := volume.grids[name], Field):
        return grid
    first = grid[0]
    return Field(
        first.tiles, np.linalg.norm([each.on(first.tiles).values for each in grid], axis=0), first.cell, first.origin
    )


def range_of(element: Any, name: str) -> Range | None:
    """Return the least and greatest of an attribute's finite values, if there are any."""
    if isinstance(element, Volume):
        values = None if (grid := grid_of(element, name)) is None else grid.values[Slot.FIRST * TILE_VALUES :]
    else:
        values = values_of(element, name)
    if values is None or not len(values := values[np.isfinite(values)]):
        return None
    return float(values.min()), float(values.max())


def union(ranges: Iterable[Range | None]) -> Range | None:
    ends = [end for each in ranges for end in each or ()]
    return (min(ends), max(ends)) if ends else None
