"""Where and when something was struck."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError, check_range
from vitriol.core.record import record


@record("hits")
@dataclass(frozen=True, eq=False)
class Hits:
    """Places that a liquid touched, from `contacts` or written by hand.

    points: (n, 3), in metres in the world.
    times: the second at which each was first touched, or one for all.
    doses: for how many seconds each was touched, or one for all.
    """

    points: Any
    times: Any = 0.0
    doses: Any = 1.0

    def __post_init__(self) -> None:
        try:
            points = np.array(self.points, np.float64)
            points = points if points.size else points.reshape(0, 3)
            each = [np.broadcast_to(np.asarray(v, np.float64), points.shape[:1]) for v in (self.times, self.doses)]
            sound = points.shape[1:] == (3,) and all(np.isfinite(values).all() for values in (points, *each))
        except (TypeError, ValueError):
            sound = False
        if not sound:
            raise VitriolError("Hits need finite (n, 3) points, and times and doses that are one number or n.")
        for name, values in zip(("points", "times", "doses"), (points, *each), strict=True):
            object.__setattr__(self, name, values.copy())

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Hits":
        return Hits(self.points[chosen], self.times[chosen], self.doses[chosen])

    def soaked(self, seconds: float) -> "Hits":
        """Return the places touched for at least `seconds`, which leaves out stray drops."""
        check_range("The seconds of soaking", seconds, 0)
        return self[self.doses >= seconds]
