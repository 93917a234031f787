"""Signals that burnt looks are made of: the rest position, a blurred mask, and a sparse layer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Floats, Ints, IVecs, Vecs, in_order, in_runs_of, kernel, qd
from vitriol.core.field import Field
from vitriol.core.record import record
from vitriol.core.tiles import AROUND, TILE, TILE_VALUES, WITHIN, Slot, Tiles
from vitriol.numerics.splat import Splat, tiles_touched
from vitriol.shading.materials import Triple
from vitriol.shading.mesh_batch import MeshBatch
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import Signal, Value, evaluate, evaluate_scalar

_BALL = 1.7 * AROUND / np.maximum(np.linalg.norm(AROUND, axis=1, keepdims=True), 1)  # In cells.
# The trilinear weights that those places give to the 5³ cells round a mark.
_STAMP = np.einsum("ni,nj,nk->ijk", *np.maximum(1 - np.abs(_BALL.T[..., None] - np.arange(-2, 3)), 0))
_STAMP = (3.5 / len(_BALL) * _STAMP).astype(np.float32).ravel()
_CORNERS = 2 * np.indices((2, 2, 2)).reshape(3, -1).T - 1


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
        if not marks.max(initial=0) > 1e-3:
            return None
        starts = mesh.starts if isinstance(mesh, MeshBatch) else np.array([0, points.count])
        places = _separate_meshes(Rest().at(points), self.reach / 2, starts)
        amounts, centres = np.empty(len(mesh.faces), np.float32), np.empty((len(mesh.faces), 3), np.float32)
        _weigh_faces(places, mesh.faces.ravel(), *mesh.faces.shape, np.array(marks, np.float32), amounts, centres)
        if not len(chosen := np.flatnonzero(amounts > 0)):
            return None
        centres = centres.take(chosen, 0)
        tiles = Tiles(tiles_touched(centres, 1.0))
        sums = Splat(tiles, 1.0, centres).spread(amounts[chosen]).read()[Slot.FIRST * TILE_VALUES :]
        # One splat alone would have the square outline of its cells.
        filled = np.flatnonzero(sums)
        cells = tiles.coords[filled // TILE_VALUES] * TILE + WITHIN[filled % TILE_VALUES]
        # A field is read only in its own tiles, which must reach a sample below the ball.
        tiles = Tiles((cells[:, None] + 3 * _CORNERS) >> 3)
        slots, blurred = tiles.find(((cells[:, None] + 2 * _CORNERS) >> 3).reshape(-1, 3)), Field.filled(tiles, 1.0)
        _stamp(((cells - 2) & 7).astype(np.int32), slots, sums[filled], len(cells), _STAMP, blurred.buffer)
        return blurred, places


def _separate_meshes(places: np.ndarray, cell: float, starts: np.ndarray) -> np.ndarray:
    """Return places in cells. Each run moves by whole ones to its own box near zero, so that none marks another."""
    axes = np.divide(places.T, cell, dtype=np.float64, order="C")
    low, high = np.floor(np.minimum.reduceat(axes, starts[:-1], 1)).T, np.maximum.reduceat(axes, starts[:-1], 1).T
    side = int(np.ceil(len(low) ** (1 / 3)))
    boxes = np.column_stack(np.unravel_index(np.arange(len(low)), (side,) * 3)) * np.ceil((high - low).max(0) + TILE)
    return np.stack(axes + np.repeat((boxes - low).T, np.diff(starts), 1), 1, dtype=np.float32)


@kernel
def _weigh_faces(
    places: Vecs, faces: Ints, count: int, sides: int, marks: Floats, amounts: Floats, centres: Vecs
) -> None:
    """Give each face its marked area in cells, and if that is not 0 its centre as a `Splat` takes it."""
    in_runs_of(2048)
    for face in range(count):
        a, b, c, d = [faces[face * sides + qd.min(k, sides - 1)] for k in qd.static(range(4))]
        share = (marks[a] + marks[b] + marks[c] + qd.select(sides == 4, marks[d], 0.0)) / sides
        amounts[face] = 0.0
        if share > 1e-3:
            # A face wider than the blur would gather all of its mark at its centre.
            amounts[face] = share * qd.min(0.5 * (places[c] - places[a]).cross(places[d] - places[b]).norm(), 2.0)
            centres[face] = 0.25 * (places[a] + places[b] + places[c] + places[d]) + 0.5


@kernel
def _stamp(firsts: IVecs, slots: Ints, amounts: Floats, count: int, stamp: Floats, values: Floats) -> None:
    """Add a stamp for each amount. Its first cell lies at `firsts` in the first of its eight tiles' `slots`."""
    in_order()
    for n in range(count):
        for i, j in qd.ndrange(5, 5):
            x, y = firsts[n][0] + i, firsts[n][1] + j
            for k in qd.static(range(5)):
                z = firsts[n][2] + k
                at = 512 * slots[8 * n + (x >> 3) * 4 + (y >> 3) * 2 + (z >> 3)] + 64 * (x & 7) + 8 * (y & 7) + (z & 7)
                qd.atomic_add(values[at], amounts[n] * stamp[25 * i + 5 * j + k])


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
