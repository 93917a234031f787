"""Telling the openings that a modeller drew from the holes that damage left."""

import numpy as np

from vitriol.core.maths import unit
from vitriol.geometry.meshes.enclosure import Enclosure, area_vectors, areas
from vitriol.geometry.voxels.capping import Capped

_LARGE = 0.04  # Of its patch's area. On a ball, that is a hole 0.4 times as wide.
_GENTLE = np.radians(31)  # The mean turn at the corners of a smooth outline. A ragged one turns twice as much.
_LEVEL = 0.06  # How far a rim strays from its plane, in its radii.
_SPOKES = 8


class Openings:
    """Measures of each hole of a shell.

    area, centre, normal: of its cap, facing out. radius: of a circle of that area.
    drawn: its outline is smooth, or a flat, convex polygon other than a triangle.
    large: it is a good share of its patch.
    rim: it is large, or is an even end to a neck. A hole in a surface that carries on round it is no rim.
    damage: it is neither a rim nor drawn.
    """

    def __init__(self, shell: Capped) -> None:
        count, caps = len(shell.loops), shell.caps
        spanned = _sums(shell.cap_hole, area_vectors(caps), count)
        self.area, self.normal = np.linalg.norm(spanned, axis=1), unit(spanned)
        weights = areas(caps) + 1e-30
        self.centre = _sums(shell.cap_hole, caps.mean(1) * weights[:, None], count)
        self.centre /= np.maximum(np.bincount(shell.cap_hole, weights, count), 1e-30)[:, None]
        self.radius = np.sqrt(self.area / np.pi)

        sizes = np.array([len(loop) for loop in shell.loops], np.int64)
        hole = np.repeat(np.arange(count), sizes)
        corners = shell.points[[point for loop in shell.loops for point in loop]]
        following = np.arange(len(hole)) + 1
        following[sizes.cumsum() - 1] -= sizes
        along = unit(corners[following] - corners)
        turn = np.bincount(hole, np.arccos(np.einsum("ij,ij->i", along, along[following]).clip(-1, 1)), count)
        # Only a flat, convex loop turns as little as once round (Fenchel's theorem).
        self.drawn = (sizes > 3) & ((turn < 2.2 * np.pi) | (turn < _GENTLE * sizes))
        heights = np.einsum("ij,ij->i", corners - self.centre[hole], self.normal[hole])
        level = (sizes > 3) & (np.bincount(hole, heights**2, count) < sizes * (_LEVEL * self.radius) ** 2)

        self.large = self.area > _LARGE * shell.surface[shell.hole_patch]
        self.rim = self.large.copy()
        doubted = np.flatnonzero((self.drawn | level) & ~self.large & (self.area > 1e-6))
        if len(doubted):
            self.rim[doubted] = self._ends_a_neck(shell, doubted)
        self.damage = ~self.rim & ~self.drawn

    def _ends_a_neck(self, shell: Capped, chosen: np.ndarray) -> np.ndarray:
        """Flag the holes behind which their patch widens at less than 45°, by spokes cast from half a radius in."""
        normal, radius = self.normal[chosen], self.radius[chosen, None]
        across = unit(np.cross(normal, np.eye(3)[np.abs(normal).argmin(1)]))
        angles = (np.arange(_SPOKES)[:, None, None] + 0.3) * 2 * np.pi / _SPOKES
        spokes = np.cos(angles) * across + np.sin(angles) * np.cross(normal, across)
        hubs = np.tile(self.centre[chosen] - radius / 2 * normal, (_SPOKES, 1))
        own = np.isin(shell.patch, shell.hole_patch[chosen])
        reach = Enclosure(shell.points[shell.faces[own]]).cast(hubs, spokes.reshape(-1, 3))[1]
        return (reach.reshape(_SPOKES, -1) < 1.5 * radius.T).mean(0) > 0.7


def _sums(group: np.ndarray, vectors: np.ndarray, count: int) -> np.ndarray:
    return np.stack([np.bincount(group, column, count) for column in vectors.T], 1).astype(np.float64)
