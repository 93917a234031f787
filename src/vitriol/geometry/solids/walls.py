"""Domain walls, which cannot move or erode."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.internal import internal
from vitriol.core.record import record


@internal("collider", "is_element")
@record("walls")
@dataclass(frozen=True)
class Walls:
    """Domain walls: they keep liquid between the corners `low` and `high`, in metres. An infinite side is open."""

    low: Sequence[float] = (-math.inf,) * 3
    high: Sequence[float] = (math.inf,) * 3
    is_element = True

    def __post_init__(self) -> None:
        if np.shape(self.low) != (3,) or np.shape(self.high) != (3,) or not np.less(self.low, self.high).all():
            raise VitriolError(f"Walls run from {self.low} to {self.high}; give two corners, the second one higher.")

    @classmethod
    def floor(cls, height: float = 0.0) -> "Walls":
        """Return an endless floor."""
        return cls((-math.inf, float(height), -math.inf))

    @property
    def bounds(self) -> np.ndarray:
        """The two corners, as (2, 3)."""
        return np.array([self.low, self.high], np.float64)

    def collider(self) -> "Walls":
        return self
