"""A gas's grids without their empty tiles, which are most. So they are stored, and read until a solver needs them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import VitriolError
from vitriol.core.tiles import TILE_VALUES


@dataclass(frozen=True, eq=False)
class UsedTiles:
    """used: for each channel and slot, whether any of its values is not zero. rows: those tiles, for each channel."""

    used: np.ndarray
    rows: list[np.ndarray]

    @classmethod
    def of(cls, values: Buffer, channels: int = 1) -> "UsedTiles":
        tiles = values.read().reshape(channels, -1, TILE_VALUES)
        used = tiles.view(np.uint32).max(2) != 0
        return cls(used, [own.compress(marked, 0) for own, marked in zip(tiles, used, strict=True)])

    @classmethod
    def stored(cls, used: np.ndarray, rows: Any, channels: int, slots: int) -> "UsedTiles":
        """Take the `rows` of all channels, together or by name, and refuse any that do not fit."""
        counts = (used := used.reshape(channels, slots)).sum(1)
        parts = list(rows.values()) if isinstance(rows, Mapping) else np.split(rows, counts.cumsum()[:-1])
        shapes = [((count, TILE_VALUES), np.float32) for count in counts]
        if used.dtype != bool or [(part.shape, part.dtype) for part in parts] != shapes:
            raise VitriolError("A gas's stored tiles do not fit together.")
        return cls(used, parts)

    def channel(self, number: int) -> np.ndarray:
        """Return all the values of one channel."""
        values = np.zeros((self.used.shape[1], TILE_VALUES), np.float32)
        values[self.used[number]] = self.rows[number]
        return values.ravel()

    def buffer(self) -> Buffer:
        values = np.zeros((*self.used.shape, TILE_VALUES), np.float32)
        for own, marked, rows in zip(values, self.used, self.rows, strict=True):
            own[marked] = rows
        return Buffer(values.ravel())

    def within(self, kept: np.ndarray, channels: list[Any]) -> "UsedTiles":
        """Return the slots that `kept` marks, with only some channels."""
        used = self.used & np.isin(np.arange(len(self.rows)), channels)[:, None] & kept
        rows = [each.compress(new[old], 0) for each, old, new in zip(self.rows, self.used, used, strict=True)]
        return UsedTiles(used[:, kept], rows)
