"""Solid boundaries on the MAC grid, as cut cells."""

from dataclasses import dataclass
from enum import IntEnum

from vitriol.core.compute.kernels import Buffer


class Cut(IntEnum):
    """The bits of `Boundary.cut`."""

    OPEN_OCTANTS = 255  # One for each eighth of the cell whose middle is outside the solids, x slowest.
    NEAR = 256  # A solid may lie within the cell's transfer stencil.
    SPLIT = 512  # A thin wall parts the cell in two, so all its faces are closed.
    CLEARANCE = 1024  # The top three count the whole quarters of a cell from its centre to the nearest solid.


@dataclass(frozen=True)
class Boundary:
    """For each cell: its three lower faces' open fractions, the solid's speed across them (m/s), and `Cut` bits."""

    face_fraction: Buffer
    velocity: Buffer
    cut: Buffer
