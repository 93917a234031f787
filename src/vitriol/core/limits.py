"""The sizes past which input is refused on any machine. Below them it must still fit in memory. See docs/limits.md."""

import math
from dataclasses import dataclass

from vitriol.core.compute.memory import check_memory
from vitriol.core.errors import VitriolError


@dataclass(frozen=True)
class Limit:
    """At most `most` of something, whose plural name is `unit`."""

    most: int
    unit: str

    def error(self, what: str, remedy: str, count: float | None = None) -> VitriolError:
        amount = "too many" if count is None else f"{math.ceil(count):,}" if count < 1e18 else "over 10¹⁸"
        return VitriolError(f"{what} has {amount} {self.unit}, and the limit is {self.most:,}. {remedy}")

    def check(self, what: str, count: float, remedy: str, bytes_each: float = 0) -> None:
        """Refuse `what` if `count` is past the limit, or if that many of `bytes_each` would not fit in memory."""
        if count > self.most:
            raise self.error(what, remedy, count)
        if bytes_each:
            check_memory(what, count * bytes_each, remedy)


PARTICLES = Limit(400_000_000, "particles")
EXTENT = Limit(1 << 23, "cells from the origin")  # A tile's three coordinates share a 63-bit sort key.
LIQUID_TILES = Limit(130_000, "tiles of 8³ cells")  # Transfers index 8,000 numbers for each with 30 bits.
VISCOUS_NODES = Limit(8_000_000, "coarse nodes")  # Each has 248 numbers of a matrix.
MESHED_VALUES = Limit(1_000_000_000, "values on its grid")
GAS_TILES = Limit(500_000, "tiles of 8³ cells")  # Its eight channels share one 31-bit index.
TILES = Limit(4_000_000, "tiles of 8³ cells")  # Kernels index a field's values with 31 bits.
FILLED_TILES = Limit(1 << 20, "tiles of 8³ cells to fill in")  # A few bytes of a VDB can claim 4096³ voxels.
INSIDE_TILES = Limit(1 << 24, "tiles of 8³ cells inside it")
STRETCH = Limit(256, "cubes to each of its stretched voxels")
FILE = Limit(1_000_000_000_000, "bytes")
WHOLE_FILE = Limit(8_000_000_000, "bytes")
UNPACKED = Limit(64_000_000_000, "bytes once unpacked")
PTEX = Limit(2_000_000_000, "bytes once unpacked")  # Only the default of `load_ptex`.
CORNERS = Limit(600_000_000, "points or corners")
PARTS = Limit(5_000_000, "parts")
PIXELS = Limit(175_000_000, "pixels")  # Just under where Pillow stops.
