"""Finding where solids' SDFs have been edited, so that only the cut cells there are rebuilt."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, in_runs_of, kernel, qd
from vitriol.core.field import Field
from vitriol.core.tiles import TILE, Slot, Tiles
from vitriol.geometry.colliders.colliders import BodyTransforms, Colliders
from vitriol.geometry.colliders.view import BodyColumn
from vitriol.geometry.solids.solid import Solid


class SdfEdits:
    """Some colliders' edited fields, as they were last seen."""

    def __init__(self, colliders: Colliders) -> None:
        self._colliders = colliders
        self._seen: dict[int, tuple[int, Field]] = {}

    def since_last(self, now: BodyTransforms) -> tuple[np.ndarray, np.ndarray]:
        """Return (n, 2, 3) boxes round every place whose distance has changed, and the bodies that they account for."""
        boxes, located = [np.zeros((0, 2, 3))], np.zeros(len(now.params), bool)
        for place, solid in enumerate(self._colliders.solids):
            if not isinstance(solid, Solid) or not (edits := int(solid.pieces.edits.sum())):
                continue
            if len(solid.bend_times(0)) == len(solid.pieces):
                continue
            field, first = solid.field, self._colliders.first_body(solid)
            known, seen = self._seen.get(place, (0, None))
            if seen is None or not _holds(field.tiles, seen.tiles):
                self._seen[place] = edits, field.on_device(field.tiles)
                continue
            located[first : first + len(solid.pieces)] = True
            located[[first + piece for piece in solid.bend_times(0)]] = False
            if known != edits:
                seen = seen if seen.tiles is field.tiles else seen.on_device(field.tiles)
                coords, low, high = _catch_up(seen, field)
                self._seen[place] = edits, seen
                bodies = first + solid.pieces.of_tiles(coords)
                frames = now.params[bodies, BodyColumn.NOW : BodyColumn.NEXT].reshape(-1, 3, 4)
                middles = np.einsum("nij,ni->nj", frames[..., :3], (low + high) / 2 * field.cell - frames[..., 3])
                # A sample reaches a cell past itself.
                halves = np.einsum("nij,ni->nj", np.abs(frames[..., :3]), ((high - low) / 2 + 1) * field.cell)
                boxes.append(np.stack([middles - halves, middles + halves], 1))
        return np.concatenate(boxes), located


def _holds(tiles: Tiles, earlier: Tiles) -> bool:
    return tiles is earlier or bool((tiles.find(earlier.coords) >= Slot.FIRST).all())


def _catch_up(seen: Field, field: Field) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make one field like another. Return the tiles that differed, and the first and last samples that did, by axis."""
    found = Buffer.empty(field.tiles.slots, np.int32)
    _copy_differences(field.buffer.constant, field.tiles.slots, seen.buffer, found)
    changed = np.flatnonzero(found.read()[Slot.FIRST :])
    along = (found.read()[changed + Slot.FIRST, None] >> np.arange(3 * TILE) & 1).reshape(-1, 3, TILE)
    coords = field.tiles.coords[changed]
    return coords, coords * TILE + along.argmax(2), coords * TILE + TILE - 1 - along[..., ::-1].argmax(2)


@kernel
def _copy_differences(values: Floats, slots: int, seen: Floats, found: Ints) -> None:
    """Give each tile a bit for every slice across x, then y and then z, in which any sample differs."""
    in_runs_of(32)
    for slot in range(slots):
        differing, slices = 0, 0
        for n in range(slot * 512, slot * 512 + 512):
            differing += qd.select(values[n] != seen[n], 1, 0)
        for k in range(qd.select(differing > 0, 512, 0)):
            n, own = slot * 512 + k, 1 << (k >> 6) | 256 << (k >> 3 & 7) | 65536 << (k & 7)
            slices |= qd.select(values[n] != seen[n], own, 0)
            seen[n] = values[n]
        found[slot] = slices
