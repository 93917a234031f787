"""What erosion has taken from a piece, as a volume to cut from its meshes.

A solid's field only stands in for a mesh: it rounds edges and widens thin walls. So a place is eaten only if it is
outside the field now, and matter was lost there. Untouched edges that stand proud of the field are then spared.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, in_runs_of, kernel, qd
from vitriol.core.field import Field
from vitriol.core.tiles import TILE, TILE_VALUES, WITHIN, Slot, Tiles, TilesView, index_beside
from vitriol.geometry.meshes.trimming import NEW, LabelledTriangles
from vitriol.geometry.meshing.surface_nets import surface_net
from vitriol.post.reconstruct.layering import Layering, rows_of

_SPARED = 0.2  # How far from being eaten, in cells, an untouched sample is held.
_GAIN = 8.0  # A loss of a sixth of a cell opens the way to the field's own surface.
_OVERHANG = 1.5  # How far a mesh may stand proud of its field, in cells.


@dataclass(frozen=True, eq=False)
class ErodedVolume:
    """The erosion of one asset in one piece. Points are in metres from `origin`, at rest.

    field: negative in what is to be cut away; or, if the piece is `loose`, in what is to be kept.
    left: the piece's distance field round the asset, in each run.
    limits: the box at rest in which each of those is known, or None.
    layerings: how the asset lies in each of those, where that matters.
    """

    field: Field
    loose: bool
    left: Sequence[Field]
    origin: np.ndarray
    limits: Sequence[np.ndarray | None] = (None,)
    layerings: Sequence[Layering | None] = (None,)

    @property
    def box(self) -> np.ndarray:
        """The corners, at rest, of a box round all that it cuts, or strips of a coat."""
        boxes = [tile_bounds(self.field, self.field.buffer.read().reshape(-1, TILE_VALUES)[2:].min(1) < 0)]
        boxes += [tile_bounds(left, _risen(each.original, left)) for left, each in self._layered if each.coat]
        return _round_all(boxes)

    @property
    def _layered(self) -> list[tuple[Field, Layering]]:
        return [(left, each) for left, each in zip(self.left, self.layerings, strict=True) if each is not None]

    def worn(self, points: np.ndarray) -> np.ndarray:
        """Return how much of a coat has gone at points of the first surface, in metres."""
        found = np.zeros(len(points), np.float32)
        for left, each in self._layered:
            if each.coat:
                at = points + self.origin
                found = np.maximum(found, np.minimum(left.sample(at) - each.surface(at), np.float32(each.coat)))
        return found

    def depth(self, points: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """Return how deep points of the cut lie, given what is `measured` to the mesh.

        Erosion follows layers in the field, so that is what says which one is bare.
        """
        found, points = [], points + self.origin
        for left, each in self._layered:
            if each.has_layers:
                first = each.surface(points)
                found.append(left.sample(points) - np.where(first > 1.5 * left.cell - left.outside, first, -measured))
        return np.max(found, 0).clip(0).astype(measured.dtype) if found else measured

    @property
    def has_inner(self) -> bool:
        return any(each.inner for _, each in self._layered)

    def to_inner(self, points: np.ndarray) -> np.ndarray:
        """Return the signed distance to the assets inside this one, in metres."""
        found = (each.to_inner(points + self.origin) for _, each in self._layered)
        return np.min([np.full(len(points), np.inf), *found], axis=0)

    def same_as(self, other: "ErodedVolume") -> bool:
        ours, theirs = [self.field, *self.left], [other.field, *other.left]
        return self.loose == other.loose and len(ours) == len(theirs) and all(map(same, ours, theirs))

    def eaten(self, points: np.ndarray) -> np.ndarray:
        """Return a value that is above zero at the points that are gone."""
        return self.field.sample(points + self.origin) * (1 if self.loose else -1)

    def distance(self, points: np.ndarray) -> np.ndarray:
        """Return the signed distance to what is left, in metres."""
        points = points + self.origin
        found = np.array([field.sample(points) for field in self.left])
        for row, box in zip(found, self.limits, strict=True):
            if box is not None and len(found) > 1:
                row[((points < box[0]) | (points > box[1])).any(1)] = -self.left[0].outside
        return found.max(0)

    def slope(self, points: np.ndarray) -> np.ndarray:
        """Return a vector that points out of what is left, and turns smoothly from cell to cell."""
        steps = np.concatenate([np.eye(3), -np.eye(3)]) * (0.7 * self.field.cell)
        values = self.distance((points + steps[:, None]).reshape(-1, 3)).reshape(2, 3, -1)
        return (values[0] - values[1]).T / np.float32(self.field.cell)

    @functools.cached_property
    def cutter(self) -> LabelledTriangles:
        """The closed surface of `field`."""
        points, faces = surface_net(self.field)
        return LabelledTriangles(points + (self.field.origin - self.origin), faces, np.full(len(faces), NEW))


def tile_bounds(field: Field, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Return the corners of a box that has a cell to spare round some of a field's tiles."""
    coords = field.tiles.coords[chosen].astype(np.float64)
    corners = np.array([coords.min(0, initial=np.inf) * TILE - 1, (coords.max(0, initial=-np.inf) + 1) * TILE])
    return field.origin + corners * field.cell


def changed_bounds(original: Field, now: Field, gone: Field | None) -> np.ndarray:
    """Return the corners of a box round what is `gone` from a field, and round losses too slight to cut."""
    return _round_all([tile_bounds(now, _risen(original, now)), *([tile_bounds(gone)] if gone else [])])


def same(first: Field, second: Field) -> bool:
    if first is second:
        return True
    alike = first.cell == second.cell and first.tiles.same_as(second.tiles)
    return alike and np.array_equal(first.buffer.read(), second.buffer.read())


def removal(original: Field, now: Field, layering: Layering | None = None) -> Field | None:
    """Return a field that is negative where matter has gone, or None if none has."""
    tiles = Tiles(np.concatenate([original.tiles.coords, original.tiles.inside, now.tiles.coords, now.tiles.inside]))
    tiles = Tiles(tiles.coords[_risen(original, now, tiles)])
    before, after = rows_of(original, tiles.coords), rows_of(now, tiles.coords)
    before, after, shape = layering.seen(tiles.coords, before, after) if layering else (before, after, after)
    risen = (after > before).any(1)
    if not risen.any():
        return None
    changed, rows = Tiles(tiles.coords[risen]), slice(None) if risen.all() else risen
    eaten = _eaten(changed, before[rows], after[rows], shape[rows], now.cell)
    gone = (eaten > 0).any(1)
    if not gone.any():
        return None
    # The samples round about place the surface too, and must not depend on which tiles have changed.
    around, spared = Tiles(changed.coords[gone]).grown(), np.float32(_SPARED * now.cell)
    values = now.on(around).values.reshape(-1, TILE_VALUES)
    np.maximum(np.negative(values, out=values), spared, out=values)[: Slot.FIRST] = spared
    slots = around.find(changed.coords)
    values[slots[slots > 0]] = -eaten[slots > 0]
    return Field(around, values, now.cell, now.origin)


def remainder(original: Field, piece: Field, elsewhere: Sequence[Field], layering: Layering | None) -> Field:
    """Return a field that is negative in and round a loose piece, but not where it, or another run, has lost matter."""
    tiles, kept = piece.tiles, piece.copy()
    values = kept.values.reshape(-1, TILE_VALUES)[2:]
    before = rows_of(original, tiles.coords)
    before, after, shape = layering.seen(tiles.coords, before, values) if layering else (before, values, values)
    eaten = _eaten(tiles, before, after, shape, piece.cell)
    values[:] = np.maximum(eaten, values - np.float32(_OVERHANG * piece.cell))
    for other in elsewhere:
        np.maximum(values, -_on_lattice(other, piece, tiles), out=values)
    return kept


def cropped(field: Field, part: Tiles) -> Field:
    """Return a copy of a field in only the tiles that an asset reaches."""
    kept = (each[part.find(each) != Slot.OUTSIDE] for each in (field.tiles.coords, field.tiles.inside))
    return field.on(Tiles(*kept))


def within(field: Field | None, part: Tiles) -> Field | None:
    """Return a removal cropped to an asset, or None if it takes nothing there."""
    if field is None:
        return None
    field = cropped(field, part)
    return field if field.buffer.read().min() < 0 else None


def own_removal(gone: Field | None, now: Field, part: Tiles, layering: Layering | None) -> Field | None:
    """Return what an asset has lost of all that is `gone` from a piece. It is empty if that is only some of a coat."""
    if layering is None:
        return within(gone, part)
    ours = removal(cropped(layering.original, part), cropped(now, part), layering)
    if ours is None and layering.coat and _risen(layering.original, cropped(now, part)).any():
        return Field.filled(Tiles(), now.cell, _SPARED * now.cell, _SPARED * now.cell, now.origin)
    return ours


def union(removals: Sequence[Field], lattice: Field) -> Field:
    """Return what any of some removals takes, on the lattice of another field, which is at least as fine."""
    if len(removals) == 1 and removals[0].cell == lattice.cell:
        return removals[0]
    covered = []
    for field in removals:
        scale = field.cell / lattice.cell
        low = field.tiles.coords * scale + (field.origin - lattice.origin) / (TILE * lattice.cell)
        steps = np.argwhere(np.ones((1 if _aligned(field, lattice) else int(scale) + 2,) * 3))
        covered.append((np.floor(low)[:, None] + steps).reshape(-1, 3))
    spared = _SPARED * lattice.cell
    result = Field.filled(Tiles(np.concatenate(covered)), lattice.cell, spared, spared, lattice.origin)
    values = [_on_lattice(field, lattice, result.tiles) for field in removals]
    least = functools.reduce(np.minimum, values)
    result.values[2 * TILE_VALUES :] = np.where(np.isinf(least), spared, least).ravel()
    return result


def _aligned(field: Field, lattice: Field) -> bool:
    return field.cell == lattice.cell and np.array_equal(field.origin, lattice.origin)


def _on_lattice(field: Field, lattice: Field, tiles: Tiles) -> np.ndarray:
    """Return a field's values in some tiles of another's lattice, and infinity where it has no tiles."""
    if _aligned(field, lattice):
        stored = field.tiles.find(tiles.coords)[:, None] >= Slot.FIRST
        return np.where(stored, rows_of(field, tiles.coords), np.float32(np.inf))
    points = lattice.origin + (tiles.coords[:, None] * TILE + WITHIN).reshape(-1, 3) * lattice.cell
    stored = field.tiles.find(np.floor((points - field.origin) / (TILE * field.cell))) >= Slot.FIRST
    return np.where(stored, field.sample(points), np.float32(np.inf)).reshape(-1, TILE_VALUES)


def _round_all(boxes: Sequence[np.ndarray]) -> np.ndarray:
    """Return the box round some, any of which may be empty."""
    return np.array([np.min(boxes, 0)[0], np.max(boxes, 0)[1]])


def _risen(original: Field, now: Field, tiles: Tiles | None = None) -> np.ndarray:
    """Flag those of some tiles, or else of a field's own, in which it has lost something."""
    coords = (now.tiles if tiles is None else tiles).coords
    flags, slots = np.empty(len(coords), np.int32), (original.tiles.find(coords), now.tiles.find(coords))
    _compare(*slots, len(coords), original.buffer.constant, now.buffer.constant, flags)
    return flags != 0


def _eaten(tiles: Tiles, before: np.ndarray, after: np.ndarray, shape: np.ndarray, cell: float) -> np.ndarray:
    """Return rows that are the `shape` of what is left where matter has gone, and below zero elsewhere."""
    half, lost, spare = np.float32(cell / 2), *(Buffer.zeros(tiles.slots * TILE_VALUES) for _ in range(2))
    np.subtract(after.clip(-half, half).ravel(), before.clip(-half, half).ravel(), out=lost.host[2 * TILE_VALUES :])
    # Samples in the air rise for some way round a pit, so a rise counts only beside a sample that has lost matter.
    _dilate(tiles.view, lost, spare)
    rise = np.minimum(after - before, spare.read().reshape(-1, TILE_VALUES)[Slot.FIRST :])
    return np.minimum(shape, np.float32(_GAIN) * rise - np.float32(_SPARED * cell))


@kernel
def _compare(old_slots: Ints, slots: Ints, count: int, before: Floats, after: Floats, flags: Ints) -> None:
    in_runs_of(128)
    for tile in range(count):
        old, new, risen = old_slots[tile] * 512, slots[tile] * 512, 0
        for n in range(512):
            risen |= qd.select(after[new + n] > before[old + n], 1, 0)
        flags[tile] = risen


@kernel
def _dilate(tiles: TilesView, values: Floats, most: Floats) -> None:
    """Find the most of each sample and the 26 round it, an axis at a time. `values` are lost."""
    for axis, source, target in qd.static(((0, values, most), (1, most, values), (2, values, most))):
        in_runs_of(16384)
        for index in range(1024, tiles.slots * 512):
            below, above = [index_beside(tiles.neighbours, index, axis, step) for step in qd.static((-1, 1))]
            target[index] = qd.max(source[index], source[below], source[above])
