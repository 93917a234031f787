"""Placing props on any terrain, whatever its size and slope."""

from dataclasses import dataclass

import numpy as np

from vitriol.core.errors import VitriolError, check_positive
from vitriol.core.mesh import Mesh
from vitriol.core.tracks import Motion
from vitriol.geometry.polylines import arc_lengths, points_along
from vitriol.post.deform.refine import refined
from vitriol.props.masonry import block_wall

Place = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class TerrainLayout:
    """A plan laid on a terrain: from its middle, in units of `scale` metres, turned `heading` degrees from +Z to +X.

    points, middle: some points of the terrain, and the middle of its box.
    """

    points: np.ndarray
    middle: np.ndarray
    scale: float
    heading: float

    @classmethod
    def on(cls, terrain: Mesh, length: float, heading: float | None = None) -> "TerrainLayout":
        """Fit a plan that is `length` units long. By default its +Z is down the terrain's mean slope."""
        check_positive("A terrain layout's length", length)
        low, high = terrain.bounds
        middle, (wide, _, deep) = (low + high) / 2, high - low
        points = refined(terrain, max(wide, deep) / 60).world_points
        if heading is None:
            slope = np.linalg.lstsq((points - points.mean(0))[:, ::2], points[:, 1] - points[:, 1].mean())[0]
            heading = float(np.degrees(np.arctan2(*-slope)))
        sine, cosine = np.abs([np.sin(np.radians(heading)), np.cos(np.radians(heading))]) + 1e-9
        along, across = min(wide / sine, deep / cosine), min(wide / cosine, deep / sine)
        return cls(points, middle, float(min(along, 2 * across)) / length, heading)

    @property
    def axes(self) -> np.ndarray:
        """The 3×3 rotation from the plan to the world."""
        return Motion(rotate=(0, self.heading, 0)).at(0)[:3, :3]

    def at(self, x: float, z: float, up: float = 0.0) -> Place:
        """Return the point that is `up` units over a place in the plan."""
        return self.over(self.middle + self.scale * self.axes @ (x, 0, z), up)

    def over(self, point: np.ndarray, up: float = 0.0) -> Place:
        """Return the point that is `up` units over the terrain, above or below one in the world."""
        apart = np.hypot(*(self.points - point)[:, ::2].T)
        top = self.points[apart <= apart.min() + 0.06 * self.scale, 1].max()
        return float(point[0]), float(top + up * self.scale), float(point[2])

    def followed(self, curve: np.ndarray) -> np.ndarray:
        """Return 101 evenly spaced points of a curve, on the terrain, less those that are beyond it."""
        run = arc_lengths(curve)
        points = points_along(curve, run, np.linspace(0, run[-1], 101))
        within = ((self.points.min(0) <= points) & (points <= self.points.max(0)))[:, ::2].all(1)
        return np.array([self.over(point) for point in points[within]])

    def wall_across(self, curve: np.ndarray, length: float, height: float, thickness: float) -> Mesh:
        """Return a `block_wall`, sized in the plan's units, that stands across the middle of a `followed` curve."""
        before, after = curve[int(0.45 * len(curve))], curve[int(0.53 * len(curve))]
        if not (run := np.hypot(*(after - before)[::2])):
            raise VitriolError("The curve is too short for a wall to stand across it. Lengthen it.")
        across = np.cross(after - before, (0, 1, 0)) * length / 2 * self.scale / run
        ends = [self.over((before + after) / 2 + side * across) for side in (-1, 1)]
        return block_wall(ends[0], ends[1], height * self.scale, thickness * self.scale)
