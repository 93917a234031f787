"""The row of AOVs that each path fills: its light by source, and its first surface."""

from enum import IntEnum

from vitriol.core.compute.kernels import Static, Vec, func, qd


class AovColumn(IntEnum):
    """The layout of a row. After a radiance for each lamp comes each volume's opacity."""

    SKY = 0
    EMISSION = 3
    VOLUMES = 6
    BACKDROP = 9
    NORMAL = 12  # Times `COVER`.
    COVER = 15  # The share of the first surface that shows.
    LAMPS = 16


@func
def add_to_aov(aovs: Static, aov_row: int, source: int, radiance: Vec) -> Vec:
    """Add radiance to a source's AOV, unless the row is negative, and return it."""
    if aov_row >= 0:
        for channel in qd.static(range(3)):
            at = aov_row + source + channel
            aovs[at] = aovs[at] + radiance[channel]
    return radiance


@func
def record_cover(aovs: Static, aov_row: int, cover: float, normal: Vec) -> None:
    aovs[aov_row + AovColumn.COVER] = cover
    add_to_aov(aovs, aov_row, AovColumn.NORMAL, cover * normal)
