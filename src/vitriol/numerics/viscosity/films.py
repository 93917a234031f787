"""Friction for coats that are too thin for the grid to hold their profile.

The grid's nearest face may be half a cell from a wall, so left alone it lets a coat of any thinness slide as one of
that depth would. Lubrication theory gives a coat of depth h a flux of h³/3 times the force over the viscosity. Each
column of faces that stands on a wall is given the friction that brings the grid's own flux down to that.
"""

import numpy as np

from vitriol.numerics.liquid.wet_cells import WetCells
from vitriol.numerics.viscosity.stress import IN_WALL, open_share

_THINNEST = 0.02  # In cells, which is less than one particle spread over a cell's face.


def film_friction(
    cells: WetCells, listed: np.ndarray, normal: np.ndarray, gap: np.ndarray, mass: np.ndarray
) -> np.ndarray:
    """Return each face's rate of friction, in units of the stiffness.

    listed: the cells that are near a sticky wall, and `normal` that wall's in each.
    mass: as a share of the room that other walls leave.
    """
    axis = np.abs(normal).argmax(1)
    rise = normal[np.arange(len(axis)), axis]
    outward, neighbours = 2 * axis + (rise > 0), cells.neighbours
    second = neighbours[listed, outward]
    # A column starts at the first face that is clear of the wall.
    clear = gap[listed]
    which, face = np.nonzero((clear > IN_WALL) & (clear <= np.abs(rise)[:, None] + IN_WALL) & (mass[listed] > 0))
    column = np.stack([neighbours[listed, outward ^ 1], listed, second, neighbours[second, outward]])[:, which]
    buried, first, middle, top = masses = mass[column, face]
    spacing, height = np.abs(rise)[which], clear[which, face]

    # The grid's own flux: each link between faces shears under the weight of all that lies beyond it.
    firm, free = first / open_share(height), spacing * (first + middle + top)
    at_wall = np.where(height > 0.5, (firm + (buried + first) / open_share(height - 0.5)) / 3, firm)
    flux = free**2 * height / at_wall + spacing**3 * (middle + top) ** 2 * 4 / (firm + first + 2 * middle)
    depth = np.maximum(spacing * masses.sum(0), _THINNEST)
    is_coat = np.clip(1 - 3 * top / (buried + first), 0, 1)  # Deep liquid reaches the top of its column.
    rate = is_coat * np.maximum(3 * free / depth**3 - free / np.maximum(flux, 1e-30), 0)

    friction = np.zeros(mass.shape, np.float32)
    friction[column[2], face] = rate * np.isin(column[2], listed, kind="table")  # Others know no wall's velocity.
    # Particles read the face in the wall too, so it is held ten times as hard as the coat.
    friction[column[0], face] = is_coat * 10 * 3 / depth**2
    friction[column[1], face] = rate
    friction[0] = 0
    return friction
