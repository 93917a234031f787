"""Working on the part of a large mesh that is in a box, which is given as its lowest and highest corner."""

import numpy as np

_CLUSTERS = 12  # Along each side of the box.


def overlaps(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Flag those of (n, 2, 3) boxes that meet a box."""
    return ((boxes[..., 0, :] <= box[1]) & (boxes[..., 1, :] >= box[0])).all(-1)


def stand_in(points: np.ndarray, faces: np.ndarray, near: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return more points, and a few triangles that close the faces `near` a box as the others did.

    Far points are merged on a coarse lattice, each staying on its own side of every plane of the box. So no far face
    enters the box, and the surface winds round each place in it as often as before.
    """
    size, side = np.ptp(box, axis=0) / _CLUSTERS, _CLUSTERS + 2
    cluster = np.zeros(len(points), np.int64)
    for column, low, high, step in zip(points.T, *box, size, strict=True):
        within = np.clip((column - low) / step, 0, _CLUSTERS - 1).astype(np.int64)
        cluster = cluster * side + within + 1 - (column < low) + (column > high)
    target = cluster + len(points)
    target[faces[near]] = faces[near]
    a, b, c = (target[corner] for corner in faces.T)
    kept = (a != b) & (b != c) & (c != a) & ~near
    centres = box[0] + (np.argwhere(np.ones((side,) * 3)) - 0.5) * size
    return np.concatenate([points, centres]), np.column_stack([a[kept], b[kept], c[kept]])
