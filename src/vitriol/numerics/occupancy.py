"""The cells of a lattice that hold points."""

import numpy as np

from vitriol.core.tiles import AROUND

_KEY = np.array([1 << 42, 1 << 21, 1])
UP = int(_KEY[1])  # From the key of a cell to that of the one above.


def cell_keys(points: np.ndarray, cell: float) -> np.ndarray:
    """Return one number for the cell that each of (n, 3) points is in."""
    return np.floor(points / cell).astype(np.int64) @ _KEY


def within(points: np.ndarray, others: np.ndarray, margin: float) -> np.ndarray:
    """Return the indices of the points that are in the box round `others`, grown by a margin."""
    chosen = np.arange(len(points) if len(others) else 0)
    for axis in (0, 2, 1) if len(others) else ():
        along = points[chosen, axis]
        chosen = chosen[(along >= others[:, axis].min() - margin) & (along <= others[:, axis].max() + margin)]
    return chosen


def near_any(points: np.ndarray, others: np.ndarray, reach: float) -> np.ndarray:
    """Return the indices of all the points within `reach` of one of `others`, and of some up to twice as far."""
    chosen = within(points, others, 2 * reach)
    others = others[within(others, points[chosen], 2 * reach)]
    beside = np.unique(cell_keys(others, reach))[:, None] + AROUND @ _KEY
    return chosen[np.isin(cell_keys(points[chosen], reach), np.unique(beside))]
