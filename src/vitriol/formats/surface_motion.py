"""Guessing how a surface moved between two frames whose points do not correspond."""

import numpy as np

from vitriol.core.mesh import Mesh


def closest_travel(points: np.ndarray, target: Mesh) -> np.ndarray:
    """Return the step from each of (n, 3) points to a mesh of triangles: one shift for all, then the shortest way.

    The shortest way alone sees no sliding, so a ball in flight would move at a third of its speed.
    """
    import igl

    corners, faces, points = target.points.astype(np.float64), target.faces.astype(np.int64), points.astype(np.float64)
    tree = igl.AABB()
    tree.init(corners, faces)

    def steps(starts: np.ndarray) -> np.ndarray:
        return tree.squared_distance(corners, faces, np.ascontiguousarray(starts))[2] - starts

    shift, few = np.zeros(3), points[:: len(points) // 1000 + 1]
    for _ in range(8):  # Point-to-plane registration (Chen and Medioni 1992), for translation only.
        step = steps(few + shift)
        length = np.linalg.norm(step, axis=1, keepdims=True)
        normals = step / (length + 1e-30)
        # Points that are on the target already have no normal, and damp the shift as a still pool should.
        damping = 0.01 * len(few) + (length < 1e-9).sum()
        shift += np.linalg.solve(normals.T @ normals + damping * np.eye(3), step.sum(0))
    return shift + steps(points + shift)
