"""Signals that burnt looks are made of: the rest position, a blurred mask, and a sparse layer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.field import Field
from vitriol.core.record import record
from vitriol.core.tiles import AROUND, TILE, TILE_VALUES, WITHIN, Slot, Tiles
from vitriol.numerics.splat import Splat, tiles_touched
from vitriol.shading.materials import Triple
from vitriol.shading.mesh_batch import MeshBatch
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import Signal, Value, evaluate, evaluate_scalar

_BALL = 1.7 * AROUND / np.maximum(np.linalg.norm(AROUND, axis=1, keepdims=True), 1)  # In cells.


@record("signal_rest")
@dataclass(frozen=True, eq=False)
class Rest(Signal):
    """The attribute "rest", or else the place in object space. Patterns in it are `longer` times as long, by axis."""

    longer: Triple = (1.0, 1.0, 1.0)

    def at(self, sites: ShadingPoints) -> np.ndarray:
        places = evaluate("rest", sites) if sites.has("rest") else sites.local
        return (
            places
            if self.longer == (1.0, 1.0, 1.0)
            else np.divide(places, np.array(self.longer, places.dtype), order="F")
        )


@record("signal_nearby")
@dataclass(frozen=True, eq=False)
class Nearby(Signal):
    """How much of the surface round about is `marked`: near 1 inside a mark, and 0 from twice `reach` metres outside.

    It is a blur by area in rest space, so it does not change when a surface moves or is meshed anew.
    """

    marked: Signal
    reach: float

    def at(self, sites: ShadingPoints) -> np.ndarray:
        memo: dict[Any, Any] = sites.memo
        if self not in memo:
            memo[self] = self._blurred(sites.element, sites.time)
        if memo[self] is None:
            return np.zeros((1, 1), np.float32)
        blurred, places = memo[self]
        return blurred.sample(sites.interpolate(places))[:, None]

    def for_shaders(self, sites: ShadingPoints) -> np.ndarray:
        return self.at(sites)

    def _blurred(self, mesh: Any, time: float) -> tuple[Field, np.ndarray] | None:
        """Return the blur, with cells one unit wide, and where each of a mesh's points lies in it."""
        if not hasattr(mesh, "faces"):
            return None
        points = ShadingPoints(mesh, time)
        marks = np.broadcast_to(evaluate_scalar("A mark", self.marked, points)[:, 0], points.count)
        shares = sum(marks.take(corner) for corner in mesh.faces.T) / mesh.faces.shape[1]
        if not len(chosen := np.flatnonzero(shares > 1e-3)):
            return None
        starts = mesh.starts if isinstance(mesh, MeshBatch) else np.array([0, points.count])
        places = _separate_meshes(Rest().at(points) / np.float64(self.reach / 2), starts)
        a, b, c, d = places.take(mesh.faces[chosen][:, [0, 1, 2, -1]].T, 0)
        normals, centres = np.cross(c - a, d - b), (a + b + c + d) / 4 + 0.5
        # A face wider than the blur would gather all of its mark at its centre.
        areas = np.minimum(np.sqrt(np.einsum("ni,ni->n", normals, normals)) / 2, 2.0)
        tiles = Tiles(tiles_touched(centres, 1.0))
        sums = Splat(tiles, 1.0, centres).spread(shares[chosen] * areas).read()[Slot.FIRST * TILE_VALUES :]
        # One splat alone would have the square outline of its cells.
        filled = np.flatnonzero(sums)
        cells = tiles.coords[filled // TILE_VALUES] * TILE + WITHIN[filled % TILE_VALUES]
        spots = (cells[:, None] + 0.5 + _BALL).reshape(-1, 3)
        # A field is read only in its own tiles, which must reach a sample below the spots.
        tiles = Tiles((cells[:, None] + 3 * AROUND[np.abs(AROUND).all(1)]) >> 3)
        blurred = Splat(tiles, 1.0, spots).spread(np.repeat(sums[filled] * (3.5 / len(_BALL)), len(_BALL)))
        return Field(tiles, blurred, 1.0), places


def _separate_meshes(places: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Move each run of places by whole units to a box of its own near zero, so that no mesh marks another."""
    low, high = np.floor(np.minimum.reduceat(places, starts[:-1])), np.maximum.reduceat(places, starts[:-1])
    side = int(np.ceil(len(low) ** (1 / 3)))
    boxes = np.column_stack(np.unravel_index(np.arange(len(low)), (side,) * 3)) * np.ceil((high - low).max(0) + TILE)
    return (places + np.repeat(boxes - low, np.diff(starts), 0)).astype(np.float32)


@record("signal_layer")
@dataclass(frozen=True, eq=False)
class MaskedMix(Signal):
    """Exactly `under` where `mask` is 0 or less, and `over` elsewhere, which is only evaluated there."""

    under: Value
    over: Value
    mask: Signal

    def at(self, sites: ShadingPoints) -> np.ndarray:
        under, covered = evaluate(self.under, sites), evaluate_scalar("A mask", self.mask, sites)[:, 0] > 0
        if not covered.any():
            return under
        if covered.all():
            return evaluate(self.over, sites)
        rows, some = sites.subset(self.mask, covered)
        over = evaluate(self.over, some)
        result = np.empty((sites.count, max(under.shape[1], over.shape[1])), np.float32, "F")
        result[:] = under
        for channel, column in enumerate(result.T):
            column[rows] = over[:, channel % over.shape[1]]
        return result
