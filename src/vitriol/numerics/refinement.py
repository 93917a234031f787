"""Giving a fine grid the moves of a coarse flow, with the eddies that the coarse grid is too coarse for."""

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES, Tiles, TilesView, sample_at
from vitriol.numerics.advection import Moves
from vitriol.numerics.eddies import eddy_at
from vitriol.numerics.nesting import Nest, in_parent, parent_of
from vitriol.numerics.stencil import blended, cell_of, corners_near


def refined(fine: Tiles, coarse: Tiles, nested: Nest, moves: Moves, unrest: Buffer | None, eddies: Buffer) -> Moves:
    """Return the moves of the fine cells. `unrest` is how far eddies reach in each coarse cell, in fine cells."""
    result = Moves(Buffer.empty((fine.slots * TILE_VALUES, 3)), Buffer.empty((fine.slots * TILE_VALUES, 3)))
    _refine(
        fine.view, coarse.view, nested, moves.back.constant, moves.ahead.constant,
        (unrest or Buffer.zeros(0)).constant, int(unrest is not None), eddies.constant, result.back, result.ahead,
    )  # fmt: skip
    return result


def stop_at_solids(tiles: Tiles, moves: Moves, room: Buffer, slots: np.ndarray) -> None:
    """Shorten the moves in some slots, so that none passes through a cell that has no room."""
    _stop(tiles.view, slots.astype(np.int32), len(slots), room.constant, moves.back, moves.ahead)


@kernel
def _refine(
    fine: TilesView, coarse: TilesView, nested: Nest, back: Vecs, ahead: Vecs, unrest: Floats, stirred: int,
    eddies: Vecs, fine_back: Vecs, fine_ahead: Vecs,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for i in range(1024, fine.slots * 512):
        parent = parent_of(fine, nested, i)
        came, goes = back[parent], ahead[parent]
        if nested.shift > 0:
            detail = qd.cast(1 << nested.shift, qd.f32)
            indices, weights = corners_near(coarse, parent >> 9, (in_parent(fine, nested, i) + 0.5) / detail - 0.5)
            came, goes = detail * blended(back, indices, weights), detail * blended(ahead, indices, weights)
            if stirred:
                reach = 0.0
                for n in qd.static(range(8)):
                    reach += weights[n] * unrest[indices[n]]
                if reach > 0.01:
                    stir = reach * eddy_at(eddies, sample_at(fine, i) * (1.6 / detail))
                    came, goes = came - stir, goes + stir
        fine_back[i], fine_ahead[i] = came, goes


@func
def _clear_part(tiles: TilesView, room: Static, start: Vec, move: Vec) -> Vec:
    # Closed cells are too thick to cross in a stride of one cell on every axis.
    strides = qd.ceil(qd.abs(move).max(), qd.i32)
    taken = strides
    for stride in range(strides):
        if room[cell_of(tiles, start + move * ((stride + 1.0) / strides))] == 0:
            taken = qd.min(taken, stride)
    return move * (qd.cast(taken, qd.f32) / qd.max(strides, 1))


@kernel
def _stop(tiles: TilesView, slots: Ints, count: int, room: Floats, back: Vecs, ahead: Vecs) -> None:
    in_runs_of(512)
    for job in range(count * 512):
        i = slots[job >> 9] * 512 + (job & 511)
        if room[i] > 0:
            start = qd.cast(sample_at(tiles, i), qd.f32)
            back[i], ahead[i] = _clear_part(tiles, room, start, back[i]), _clear_part(tiles, room, start, ahead[i])
