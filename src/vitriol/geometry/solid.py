"""The things that liquid runs into: solids, which can move and be eaten, and walls, which cannot."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError, check_positive, check_range, unknown
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.record import record
from vitriol.core.tiles import TILE_VALUES, Slot, Tiles
from vitriol.core.tracks import Motion, transformed
from vitriol.geometry.shapes import Shape
from vitriol.geometry.voxelize import distance_field


@record("walls")
@dataclass(frozen=True)
class Walls:
    """Walls that keep liquid between the corners `low` and `high`, in metres. An infinite side is open."""

    low: Sequence[float] = (-math.inf,) * 3
    high: Sequence[float] = (math.inf,) * 3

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


@record("solid")
class Solid:
    """Assets merged into one rigid body that liquid collides with, carves and freezes on to.

    shapes: a mesh or primitive, or several by name.
    cell: the size of its detail, in metres; half of the liquid's cell suits. Thinner walls widen to 1.5 cells.
    motion: a transform track. The body is stored at rest, so holes travel with it and are never resampled.
    erodibility: by name, how fast each asset is eaten. The default is 1, and 0 is immune.
    """

    def __init__(
        self,
        shapes: Mesh | Shape | Mapping[str, Mesh | Shape],
        cell: float,
        motion: Motion | None = None,
        erodibility: Mapping[str, float] | None = None,
    ) -> None:
        check_positive("A solid's cell", cell)
        self.shapes = dict(shapes) if isinstance(shapes, Mapping) else {"solid": shapes}
        if not self.shapes or not all(isinstance(shape, Mesh | Shape) for shape in self.shapes.values()):
            raise VitriolError("A solid needs a mesh or shape, or a dictionary of them by name.")
        self.motion = motion
        self.erodibility = dict(erodibility or {})
        for name, rate in self.erodibility.items():
            if name not in self.shapes:
                raise unknown("asset in erodibility", name, self.shapes)
            check_range(f"The erodibility of '{name}'", rate, 0, 1e6)
        # On whole cells from zero, so that a still solid's samples line up with the liquid's.
        origin = np.round(self._rest_bounds().mean(0) / cell) * cell
        self.original = distance_field(list(self.shapes.values()), cell, origin)
        self.parts = {}
        if len(self.shapes) > 1:
            self.parts = {name: distance_field([shape], cell, origin) for name, shape in self.shapes.items()}
        self.field = self.original.copy()
        self.time = 0.0
        self.edits = 0
        self.grains = Particles(origin=origin)  # The particles that have frozen on to it, where it lies at rest.
        self.ledger = {"initial": self.original.volume(), "eroded": 0.0}

    def to_record(self) -> dict[str, Any]:
        """Store only the tiles that differ from the original, which is the same in every frame."""
        now = self.field.buffer.read().reshape(-1, TILE_VALUES)
        changed = np.flatnonzero((now != self.original.on(self.field.tiles).values.reshape(now.shape)).any(1))
        kept = ("shapes", "motion", "erodibility", "original", "parts", "time", "edits", "grains", "ledger")
        difference = {"tiles": self.field.tiles, "changed": changed, "values": now[changed]}
        return {name: getattr(self, name) for name in kept} | difference

    @classmethod
    def from_record(cls, tiles: Tiles, changed: np.ndarray, values: np.ndarray, **kept: Any) -> "Solid":
        solid = cls.__new__(cls)
        vars(solid).update(kept)
        solid.field = solid.original.on(tiles)
        solid.field.values.reshape(-1, TILE_VALUES)[changed] = values
        return solid

    def transform_at(self, time: float) -> np.ndarray:
        """Return the 4×4 transform from rest to the world at `time` seconds."""
        return np.eye(4) if self.motion is None else self.motion.at(time)

    @property
    def volume(self) -> float:
        """What is left, in m³."""
        return self.field.volume()

    def distance(self, points: np.ndarray) -> np.ndarray:
        """Return the signed distance of (n, 3) world points as it is now, in metres, limited to a few cells."""
        return self.field.sample(transformed(np.linalg.inv(self.transform_at(self.time)), points))

    def erodibility_at(self, points: np.ndarray) -> np.ndarray:
        """Return the erodibility of the asset that each of (n, 3) rest points is deepest in, or nearest to."""
        rates = np.array([self.erodibility.get(name, 1.0) for name in self.shapes], np.float32)
        if (rates == rates[0]).all():
            return np.full(len(points), rates[0])
        return rates[np.argmin([self.parts[name].sample(points) for name in self.shapes], axis=0)]

    def open_tiles(self, coords: np.ndarray, shared: Slot = Slot.INSIDE) -> np.ndarray:
        """Give values of their own to any of these tiles that read as the `shared` one, and return the slots of all."""
        tiles = self.field.tiles
        lacking = tiles.find(coords) == shared
        if lacking.any():
            self.field = self.field.on(Tiles(np.concatenate([tiles.coords, coords[lacking]]), tiles.inside))
        return self.field.tiles.find(coords)

    def _rest_bounds(self) -> np.ndarray:
        corners = np.concatenate([shape.bounds for shape in self.shapes.values()])
        return np.array([corners.min(0), corners.max(0)])
