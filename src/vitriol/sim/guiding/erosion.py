"""Keeping a solid's erosion to its draft's, but for the pits and rims that are finer than the draft's voxel."""

import itertools
from collections.abc import Sequence

import numpy as np

from vitriol.core.field import Field
from vitriol.core.maths import smoothstep
from vitriol.core.tiles import TILE, TILE_VALUES, Slot, Tiles
from vitriol.geometry.particle_grid import low_pass
from vitriol.geometry.solids.editing import points_at
from vitriol.geometry.solids.erosion import Appetite
from vitriol.geometry.solids.solid import Solid
from vitriol.numerics.noise import noise
from vitriol.sim.clock import Clock
from vitriol.sim.guiding.pieces import distance_to

_WIDTH, _SLACK, _PIT_SIZE = 2.2, 2.5, 2.0  # In the draft's cells.
_PITTING = 0.35
_FIRST = 2 * TILE_VALUES


def guide_erosion(
    solid: Solid, previous: Field, draft: Solid, earlier: Solid | None, eaters: Sequence[Appetite], share: float,
    is_in_step: bool, clock: Clock,
) -> None:  # fmt: skip
    """Correct what a frame has eaten. No matter comes back that the frame began without.

    previous, earlier: the solid's field and the draft at the start of the frame.
    is_in_step: whether their pieces are the same, but for those that the draft has shed in this frame.
    """
    if not eaters or len(solid.grains) or len(draft.grains):
        return
    shared = len(solid.pieces) if is_in_step else 0
    coords = _edited_tiles(solid, previous, draft, earlier, shared)
    if not is_in_step:
        coords = coords[solid.pieces.of_tiles(coords) < len(np.unique(solid.homes))]
    if not len(tiles := Tiles(coords)):
        return
    slots, band, unit = solid.open_tiles(tiles.coords), np.float32(solid.band), np.float32(draft.cell)
    values, before = solid.field.on(tiles).values, previous.on(tiles).values
    samples = np.flatnonzero(np.minimum(values, before)[_FIRST:] < band) + _FIRST
    points, now, before = points_at(solid, tiles, samples), values[samples], np.minimum(values, before)[samples]
    pieces = solid.pieces.of_tiles(tiles.coords)[samples // TILE_VALUES - 2]
    rest, roots = points - solid.pieces.shifts[pieces], solid.pieces.roots[pieces]
    original, whole = (
        each.original.sample(rest + each.pieces.shifts[roots]).clip(-band, band) for each in (solid, draft)
    )
    theirs, first = (_sampled(each, pieces, roots, rest, shared, solid.band) for each in (draft, earlier))
    first = np.where(np.isnan(first), whole, first)
    count = solid.pieces.of_tiles(previous.tiles.coords).max(initial=0) + 1
    before = np.where(np.isin(roots, solid.pieces.roots[count:]), now, before)  # What has broken off was not eaten.

    # Near the first surface the draft gives only a depth, since its surface is not as sharp as ours.
    depth = smoothstep((theirs - whole) / (2 * unit))
    target, slack = theirs + (1 - depth) * (original - whole), np.float32(_SLACK) * unit
    is_near = (np.abs(target) < 0.75 * band).astype(np.float32)

    def means(*grids: np.ndarray) -> np.ndarray:
        rows = np.zeros((1 + len(grids), len(values)), np.float32)
        rows[:, samples] = [is_near, *(is_near * each for each in grids)]
        sums = low_pass(tiles, rows, _WIDTH * draft.cell / solid.cell)[:, samples]
        return sums[1:] / np.maximum(sums[0], np.float32(0.05))

    error, change = np.clip(now - target, -slack, slack), np.abs(theirs - first) + now - before
    smooth, activity = means(error, change)
    wanted = np.where(np.abs(target) < band, target + error - smooth, target)
    # What the guide eats is pitted as what liquid eats is.
    pits = noise((rest - solid.field.origin) / (_PIT_SIZE * unit), clock.seed[0])
    wanted += np.float32(_PITTING) * pits * np.clip(wanted - before, 0, 2 * unit) * (np.abs(wanted) < band)
    # Where nothing is being eaten, correcting again and again would wear the pits smooth.
    gain = np.float32(share) * np.minimum(np.maximum(activity, change) / (0.1 * np.abs(wanted - now) + 1e-30), 1)
    rise = np.maximum(now + gain * (wanted.clip(-band, band) - now) - before, 0)
    # Pits that have run ahead cannot be filled, so the rest must wait for them.
    excess, mean = means(np.clip(before + rise - target, -slack, slack), rise)
    new = before + rise * (1 - np.float32(share) * is_near * np.clip(excess / (mean + 1e-30), 0, 1))

    raised = np.flatnonzero(new > now)
    new[raised] = now[raised] + _allowed(solid, eaters, points[raised], now[raised], (new - now)[raised])
    values[samples] = new
    solid.field.values.reshape(-1, TILE_VALUES)[slots] = values.reshape(-1, TILE_VALUES)[2:]
    solid.pieces.edits[np.unique(pieces[new != now])] += 1
    solid.book_erosion()


def forget_dropped(previous: Field, before: Field, after: Field) -> None:
    """Take what has crumbled away out of a frame's first field, or the guide would put it back, in mid-air."""
    changed = np.flatnonzero(after.values != before.values)
    at = previous.tiles.indices(before.tiles.samples(changed))
    at, changed = at[at >= _FIRST], changed[at >= _FIRST]
    previous.values[at] = np.maximum(previous.values[at], after.values[changed])


def _edited_tiles(solid: Solid, previous: Field, draft: Solid, earlier: Solid | None, shared: int) -> np.ndarray:
    """Return the solid's tiles, in its atlas, in and round what the frame has changed in it or in the draft."""
    found = [_changed(solid.field, previous)]
    theirs = _changed(draft.field, draft.original if earlier is None else earlier.field)
    pieces = draft.pieces.of_tiles(theirs)
    ours = np.where(pieces < shared, pieces, draft.pieces.roots[pieces])
    steps = np.linspace(-0.5, TILE - 0.5, int(np.ceil(draft.cell / solid.cell)) + 1)
    for corner in np.stack(np.meshgrid(steps, steps, steps), -1).reshape(-1, 3):
        rest = draft.field.origin + (theirs * TILE + corner) * draft.cell - draft.pieces.shifts[pieces]
        found.append(np.floor((rest + solid.pieces.shifts[ours] - solid.field.origin) / (TILE * solid.cell)))
    coords = Tiles(np.concatenate(found)).coords
    return coords[solid.field.tiles.find(coords) != Slot.OUTSIDE]


def _changed(now: Field, before: Field) -> np.ndarray:
    differs = now.buffer.read() != before.on(now.tiles).values
    return now.tiles.coords[differs.reshape(-1, TILE_VALUES)[2:].any(1)]


def _sampled(
    draft: Solid | None, pieces: np.ndarray, roots: np.ndarray, rest: np.ndarray, shared: int, band: float
) -> np.ndarray:
    """Return the draft's SDF at points of some pieces, or NaN where it has no such piece.

    shared: how many pieces are the same in both. The draft's others count for all that have their root.
    """
    found = np.full(len(rest), np.nan, np.float32)
    if draft is None:
        return found
    starts = np.flatnonzero(np.diff(pieces, prepend=-1))  # Tiles are in order, so a piece's points come in a few runs.
    for start, stop in itertools.pairwise([*starts, len(pieces)]):
        kin, own = np.flatnonzero(draft.pieces.roots == roots[start]), slice(start, stop)
        for piece in kin[(kin == pieces[start]) | (kin >= shared)]:
            found[own] = np.fmin(found[own], distance_to(draft, piece, rest[own]))
    return found.clip(-band, band)


def _allowed(
    solid: Solid, eaters: Sequence[Appetite], points: np.ndarray, levels: np.ndarray, rises: np.ndarray
) -> np.ndarray:
    """Return as much of some rises as any operator could have made: none in a mask, and none into what is immune."""
    matter, most = solid.matter, np.zeros(len(points), np.float32)
    strata = matter.strata(points) if matter.is_layered else None
    for rows, protected in eaters:
        own = rises * matter.on_surface(rows, points) if strata is None else strata.rise(levels, rises, 1.0 * rows)
        most = np.maximum(most, own if protected is None else own * ~protected(solid.as_given(points)))
    return most * ~solid.beyond_region(points)
