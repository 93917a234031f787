"""Small sums and constants that several layers share, for NumPy and for kernels."""

import numpy as np

from vitriol.core.compute.kernels import IVec, Static, Vec, func, qd

ROOM_TEMPERATURE = 293.15


def smoothstep(share: np.ndarray) -> np.ndarray:
    """Ease from 0 to 1 as `share` goes from 0 to 1."""
    share = np.clip(share, 0, 1)
    return share * share * (3 - 2 * share)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Return vectors along the last axis at length 1, or 0 if they have none."""
    return vectors / np.maximum(np.sqrt(np.einsum("...x,...x->...", vectors, vectors)), 1e-30)[..., None]


def shifted_by(points: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Return `points + step` for (n, 3) points, many rows at a time, since NumPy is slow on short ones."""
    if len(points) < 1024 or np.ndim(points) != 2:
        return np.add(points, step, order="C")
    moved, whole = np.array(points, np.result_type(points, step), order="C"), len(points) // 256 * 256
    rows = moved[:whole].reshape(whole // 256, -1)
    rows += np.tile(step, 256)
    moved[whole:] += step
    return moved


def sums_at(index: np.ndarray, rows: np.ndarray, count: int = 0) -> np.ndarray:
    """Add up (n, k) rows by their index, into at least `count` rows."""
    return np.stack([np.bincount(index, column, count) for column in rows.T], 1)


@func
def eased(share: float) -> float:
    """`smoothstep`, in a kernel."""
    held = qd.min(qd.max(share, 0.0), 1.0)
    return held * held * (3.0 - 2.0 * held)


@func
def triple(values: Static, first: int) -> Vec:
    """Return three neighbouring values of a float array."""
    return qd.Vector([values[first], values[first + 1], values[first + 2]])


@func
def cube_corner(number: int) -> IVec:
    """Return one of a unit cube's eight corners, x slowest."""
    return qd.Vector([number >> 2, number >> 1 & 1, number & 1])
