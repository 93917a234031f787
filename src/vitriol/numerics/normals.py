"""Normals that are sharp at creases and smooth elsewhere."""

import numpy as np

from vitriol.core.maths import sums_at, unit

_SMOOTH = 0.7  # The cosine of the sharpest smooth edge, as in the preview.
_SURELY_SMOOTH = 0.93  # Faces that all lie this near their mean are all smooth with each other.


def corner_normals(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return a normal for each corner of each triangle or quad, smooth except across edges sharper than 45 degrees."""
    corners, at = points[faces], faces.ravel()
    facing = unit(np.cross(corners[:, 2] - corners[:, 0], corners[:, -1] - corners[:, 1])).repeat(faces.shape[1], 0)
    leaving = unit(np.roll(corners, -1, 1) - corners)
    angles = np.arccos(np.clip(-(leaving * np.roll(leaving, 1, 1)).sum(2), -1, 1)).ravel()
    normals = unit(sums_at(at, facing * angles[:, None], len(points)))[at]

    creased = np.zeros(len(points), bool)
    creased[at[(normals * facing).sum(1) < _SURELY_SMOOTH]] = True
    chosen = np.flatnonzero(creased[at])
    chosen = chosen[np.argsort(at[chosen], kind="stable")]
    edges, uses = np.unique(at.astype(np.int64) << 32 | np.roll(faces, -1, 1).ravel(), return_counts=True)
    miswound = np.isin(at[chosen], [edges[uses > 1] >> 32, edges[uses > 1] & 0xFFFFFFFF])
    first, last = (np.searchsorted(at[chosen], at[chosen], side) for side in ("left", "right"))
    totals, going = np.zeros((len(chosen), 3)), np.arange(len(chosen))
    while len(going):
        other = chosen[first[going]]
        agreement = (facing[other] * facing[chosen[going]]).sum(1)
        sign = (agreement > _SMOOTH) * 1.0 - ((agreement < -_SMOOTH) & miswound[going])
        totals[going] += facing[other] * (sign * angles[other])[:, None]
        first[going] += 1
        going = going[first[going] < last[going]]
    normals[chosen] = np.where(totals.any(1, keepdims=True), unit(totals), normals[chosen])
    return normals.reshape(*faces.shape, 3)
