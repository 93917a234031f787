"""What liquids and fire have done to a solid's surface."""

import dataclasses
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from vitriol.core.errors import VitriolError, check_positive
from vitriol.core.field import Field
from vitriol.core.internal import internal
from vitriol.core.maths import ROOM_TEMPERATURE
from vitriol.core.mesh import Mesh
from vitriol.core.record import AttributeRecord, record
from vitriol.core.tiles import TILE_VALUES, Tiles

NEVER = 1e30
WET_LIFT = 1.0
"""The cells off a surface at which `Wet` keeps its map."""
SHOWN = {"wet": 0.0, "char": 0.0, "temperature": ROOM_TEMPERATURE}
"""What `paint` gives, with the values of a surface that nothing has touched."""
_BLANKS = {
    # In seconds: when a cell was first and last eaten, last wet, lit and put out, and until when it cannot catch.
    "eaten": NEVER, "bitten": -NEVER, "wetted": -NEVER, "lit": NEVER, "quenched": -NEVER, "damp": -NEVER,
    # In metres: its distance from the erosion, its depth, and how much of that lights nothing.
    "beyond": NEVER, "depth": 0, "spared": 0,
    # The seconds for which it has been heated, how hot it was when put out, and how far it is from being soaked.
    "heated": 0, "glow": 0, "lack": 1,
    "covered": -1, "touched": 0, **SHOWN,
}  # fmt: skip


@internal(
    "cells_of",
    "centres",
    "cover",
    "field",
    "fuel",
    "grid",
    "is_element",
    "ledger",
    "lit_in",
    "share_of",
    "shared_rows",
    "touched_bounds",
)
@record("marks")
class Marks(AttributeRecord):
    """Wet, char and heat maps of a solid, which `Scorch` or `Wet` keeps.

    `cell` is the voxel size (m): twice the solid's suits. It lies where the solid does at rest,
    and so rides on moving pieces.
    """

    is_element = True
    fuel: Mapping[str, float] = MappingProxyType({})  # What a `Kindle` that reads them has been told, by asset.
    ledger: dict[str, float] | None = None  # The kilograms that `BurnAway` has used up.

    def __init__(self, cell: float) -> None:
        check_positive("The cell of Marks", cell)
        self.cell, self.origin, self.tiles = float(cell), np.zeros(3), Tiles()
        self.grids = {name: np.full(2 * TILE_VALUES, value, np.float32) for name, value in SHOWN.items()}

    def to_record(self) -> dict[str, Any]:
        """A map that is mostly blank is stored as its marked cells and their values."""
        marked = {name: np.flatnonzero(grid != np.float32(_BLANKS.get(name, 0))) for name, grid in self.grids.items()}
        few = {name: cells for name, cells in marked.items() if 3 * len(cells) < len(self.grids[name])}
        sparse = {name: [cells.astype(np.int32), self.grids[name][cells]] for name, cells in few.items()}
        return vars(self) | {"grids": self.grids | sparse}

    @classmethod
    def from_record(cls, **stored: Any) -> Self:
        made = super().from_record(**stored)
        made.grids = dict(made.grids)
        for name in (name for name, grid in stored["grids"].items() if isinstance(grid, list)):
            cells, values = stored["grids"][name]
            made.grids[name] = np.full(made.tiles.slots * TILE_VALUES, _BLANKS.get(name, 0), np.float32)
            made.grids[name][cells] = values
        return made

    def field(self, name: str) -> Field:
        """Return "wet" or "char", from 0 to 1, or "temperature", in kelvin. They reach two cells from the surface."""
        return Field(self.tiles, self.grids[name], self.cell, self.origin)

    def paint(self, mesh: Mesh) -> Mesh:
        """Return a mesh that has the attribute "rest" with "wet", "char" and "temperature" too."""
        if "rest" not in mesh.attributes:
            raise VitriolError('Marks can paint only a mesh with the attribute "rest", as Reconstruction gives.')
        rest = mesh.attributes["rest"]
        return dataclasses.replace(mesh, attributes=mesh.attributes | {n: self.field(n).sample(rest) for n in SHOWN})

    def touched(self, points: np.ndarray) -> np.ndarray:
        """Say which of (n, 3) rest points are near any mark. Once near, a point always is."""
        return self.field("touched").sample(points) > 0 if "touched" in self.grids else np.zeros(len(points), bool)

    def touched_bounds(self) -> np.ndarray | None:
        """Return the corners of a box round all that is `touched`, if anything is."""
        if not len(cells := np.flatnonzero(self.grids.get("touched", np.zeros(0))[2 * TILE_VALUES :] != 0)):
            return None
        samples = np.ascontiguousarray(self.tiles.samples(cells + 2 * TILE_VALUES).T)
        return self.origin + np.array([samples.min(1), samples.max(1)]) * self.cell + [[-self.cell], [self.cell]]

    def lit_at(self, points: np.ndarray) -> np.ndarray:
        """Return when fire reached each of (n, 3) points of the surface at rest, in seconds, or infinity."""
        return self.lit_in(self.cells_of(points))

    def lit_in(self, cells: np.ndarray) -> np.ndarray:
        """Return the same for some cells."""
        lit = self.grids["lit"][cells] if "lit" in self.grids else np.full(len(cells), NEVER)
        return np.where(lit < np.float32(NEVER), lit, np.inf)

    def shared_rows(self) -> dict[str, list[str]]:
        return {} if self.ledger is None else {"wood_kg": list(self.ledger)}

    def share_of(self, row: str) -> dict[str, float]:
        return self.ledger or {} if row == "wood_kg" else {}

    # The rest is for operators.

    def grid(self, name: str) -> np.ndarray:
        """Return a grid to read or change. It is made when it is first asked for."""
        if name not in self.grids:
            self.grids[name] = np.full(self.tiles.slots * TILE_VALUES, _BLANKS[name], np.float32)
        return self.grids[name]

    def cells_of(self, points: np.ndarray) -> np.ndarray:
        """Return the storage index of the cell that each point is in."""
        return self.tiles.indices(np.round((points - self.origin) / self.cell).astype(np.int64))

    def centres(self, cells: np.ndarray) -> np.ndarray:
        return self.origin + self.tiles.samples(cells) * self.cell

    def cover(self, points: np.ndarray) -> None:
        """Allocate the cells round some points."""
        blocks = Tiles(np.round((points - self.origin) / self.cell).astype(np.int64) >> 2).coords
        tiles = Tiles(np.concatenate([self.tiles.coords, Tiles(blocks).grown().coords >> 1]))
        if not tiles.same_as(self.tiles):
            self.grids, self.tiles = {name: self.field(name).on(tiles).values for name in self.grids}, tiles
