"""A short effect that is made once and placed many times, each with its own start."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from vitriol.core.boxes import corners_of
from vitriol.core.errors import check_positive, check_range, check_vector
from vitriol.core.internal import internal
from vitriol.core.mesh import Mesh
from vitriol.core.record import record
from vitriol.core.volume import Volume

Parts: TypeAlias = Mapping[str, Mesh | Volume]
"""One frame of a library."""
LIBRARY_KEY = "reel"
"""The name of a library's `LibraryFrames` in the first frame of its clip."""


@record("placement")
@dataclass(frozen=True)
class Placement:
    """Where and when a library plays: `scale` times as large, with its origin at `position`.

    rotate: turns it by so many degrees about Y, from +Z toward +X.
    start: the time in the shot, in seconds, of the library's time zero. It may be negative.
    """

    position: Sequence[float] | np.ndarray
    rotate: float = 0.0
    scale: float = 1.0
    start: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "position", tuple(check_vector("A placement's position", self.position).tolist()))
        check_range("A placement's rotate", self.rotate, -1e9, 1e9)
        check_positive("A placement's scale", self.scale)
        check_range("A placement's start", self.start, -1e9, 1e9)

    @property
    def transform(self) -> np.ndarray:
        """4×4, from the library's space to the world."""
        cos, sin = math.cos(math.radians(self.rotate)), math.sin(math.radians(self.rotate))
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([self.scale * np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]]), self.position])
        return matrix


@record("reel")
@dataclass(frozen=True, eq=False)
class LibraryFrames:
    """All of a library's frames, from its first, and a digest of them."""

    frames: Sequence[Parts]
    digest: str


@internal("digest")
@record("instances")
@dataclass(frozen=True, eq=False)
class Instances:
    """Instancing: the placements of a library on one frame of a shot, as `instanced` makes them.

    showing: the library's frame that each placement shows, from 1, or 0 outside its span.
    frames: those that are showing, by number, each once.
    parts, length: the names in the whole library, and its count of frames.
    """

    placements: Sequence[Placement]
    showing: np.ndarray
    frames: Mapping[int, Parts]
    parts: tuple[str, ...]
    length: int
    digest: str

    def placed(self, part: str) -> list[tuple[Placement, Mesh | Volume]]:
        """Return each placement that shows a part, with that part in the library's space."""
        pairs = zip(self.placements, self.showing.tolist(), strict=True)
        return [(placement, self.frames[n][part]) for placement, n in pairs if n and part in self.frames[n]]

    @property
    def bounds(self) -> np.ndarray:
        """The lowest and highest corner of all that shows, as (2, 3). With nothing, a point at the first placement."""
        corners = [
            corners_of(box) @ placement.transform[:3, :3].T + placement.position
            for part in self.parts
            for placement, element in self.placed(part)
            if np.ptp(box := element.bounds, axis=0).any()
        ]
        points = np.concatenate(corners or [[self.placements[0].position if self.placements else np.zeros(3)]])
        return np.array([points.min(0), points.max(0)])
