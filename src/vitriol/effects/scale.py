"""Froude scaling: the speeds and times that go with an action's size, by which one set of defaults suits any scene."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    """An action that is `size` metres across, under a `gravity` in m/s²."""

    size: float
    gravity: float

    @property
    def time(self) -> float:
        """The seconds that stand for one second of an action 3.3 m across on Earth."""
        return math.sqrt(3 * self.size / self.gravity)

    @property
    def speed(self) -> float:
        """One size in one such time, in m/s."""
        return self.size / self.time

    @property
    def acceleration(self) -> float:
        """One such speed in one such time, in m/s²."""
        return self.gravity / 3

    def cell(self, resolution: float) -> float:
        """Return the voxel size for so many cells across.

        A small action is quick, and takes more steps to a frame. Its cells are coarser, to save some of that.
        """
        return self.size / (resolution * min(self.time, 1.0) ** 0.25)
