"""Telling rigid motion from a file's animated transforms."""

import numpy as np

_RIGID = 5e-3  # The most by which a piece may stretch. Turns stored in half precision come near it.


def rigid_moves(transforms: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest rigid moves from the first of (t, n, 4, 4) transforms to each, and where they fall short.

    centres: (n, 3), a point of each piece at first, which is moved exactly. It may be far from zero.
    """
    unscale = np.tile(np.eye(4), (len(centres), 1, 1))
    unscale[:, :3, :3] = np.linalg.pinv(transforms[0, :, :3, :3])
    unscale[:, :3, 3] = -np.einsum("nij,nj->ni", unscale[:, :3, :3], transforms[0, :, :3, 3])
    moves = transforms @ unscale
    left, stretch, right = np.linalg.svd(moves[..., :3, :3])
    mirrored = np.linalg.det(left @ right) < 0
    left[mirrored, :, 2] *= -1
    turns = left @ right
    moves[..., :3, 3] += np.einsum("tnij,nj->tni", moves[..., :3, :3] - turns, centres)
    moves[..., :3, :3] = turns
    moves[still := (transforms == transforms[0]).all((2, 3))] = np.eye(4)
    return moves, ((np.abs(stretch - 1).max(2) > _RIGID) | mirrored) & ~still
