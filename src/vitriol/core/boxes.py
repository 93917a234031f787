"""Axis-aligned bounding boxes, each given as its lowest and highest corner in a (2, 3) array."""

from collections.abc import Sequence

import numpy as np


def bounds_of(points: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Return the box round several arrays of points or other boxes, some of which may be empty."""
    ends = np.array([[(axis.min(), axis.max()) for axis in np.transpose(each)] for each in points if len(each)])
    return np.array([ends[:, :, 0].min(0), ends[:, :, 1].max(0)])


def longest_side(box: np.ndarray) -> float:
    return float(np.ptp(box, axis=0).max())


def corners_of(bounds: np.ndarray) -> np.ndarray:
    """Return the eight corners of a box."""
    return np.stack(np.meshgrid(*np.transpose(bounds)), -1).reshape(-1, 3)


def box_about(point: np.ndarray, bounds: np.ndarray, size: float) -> np.ndarray:
    """Return the part of a box that is at most `size` across, with its middle as near to a point as can be."""
    extent = np.minimum(np.ptp(bounds, axis=0), size)
    low = np.clip(point - extent / 2, bounds[0], bounds[1] - extent)
    return np.array([low, low + extent])


def grown(bounds: np.ndarray, margin: float | Sequence[float] | np.ndarray) -> np.ndarray:
    """Return a box with a margin on every side."""
    return bounds + np.array([[-1.0], [1.0]]) * margin


def overlaps(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Flag those of (n, 2, 3) boxes that meet a box."""
    return ((boxes[..., 0, :] <= box[1]) & (boxes[..., 1, :] >= box[0])).all(-1)
