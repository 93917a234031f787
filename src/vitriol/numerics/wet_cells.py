"""The cells that a liquid's particles weigh on, as a list, so that a thin strand costs no more than it holds."""

import numpy as np

from vitriol.core.kernels import Buffer, Ints, IVecs, Vecs, in_runs_of, kernel, qd
from vitriol.core.tiles import Tiles, TilesView, index_beside, sample_at


class WetCells:
    """Every cell that has weight on one of its six faces. Cell 0 stands for all the others, and holds zeros.

    index: each one's storage index on the tiles.
    coords: its integer coordinates, as (count, 3).
    beside: its six neighbours: below and above in x, then in y and z.
    """

    def __init__(self, tiles: Tiles, face_weight: Buffer) -> None:
        self.size = len(face_weight)
        number = Buffer.zeros(self.size, np.int32)
        _mark(tiles.view, face_weight.constant, number)
        self.index = np.concatenate([[0], np.flatnonzero(number.read())]).astype(np.int32)
        self.count = len(self.index)
        number.host[self.index] = np.arange(self.count)
        self.coords, self.beside = np.zeros((self.count, 3), np.int32), Buffer.zeros(6 * self.count, np.int32)
        _link(tiles.view, self.index, self.count, number.constant, self.coords, self.beside)

    @property
    def neighbours(self) -> np.ndarray:
        """`beside`, as (count, 6)."""
        return self.beside.read().reshape(-1, 6)

    def of(self, grid: np.ndarray) -> np.ndarray:
        """Return these cells' rows of an array that has one for each cell of the tiles."""
        rows = grid.take(self.index, 0)
        rows[0] = 0
        return rows

    def on_faces(self, grid: np.ndarray) -> np.ndarray:
        """Return, for each lower face, the sum of a grid's values in the two cells that it parts."""
        own = self.of(grid)
        return own[:, None] + own.take(self.neighbours[:, ::2])

    def onto(self, grid: np.ndarray, rows: np.ndarray) -> Buffer:
        """Write these cells' rows into an array that has one for each cell of the tiles."""
        grid[self.index[1:]] = rows[1:]
        return Buffer(grid)


@kernel
def _mark(tiles: TilesView, weight: Vecs, wet: Ints) -> None:
    in_runs_of(2048)
    for i in range(1024, tiles.slots * 512):
        total = weight[i].sum()
        for axis in qd.static(range(3)):
            total += weight[index_beside(tiles.neighbours, i, axis, 1)][axis]
        wet[i] = qd.select(total > 0, 1, 0)


@kernel
def _link(tiles: TilesView, index: Ints, count: int, number: Ints, coords: IVecs, beside: Ints) -> None:
    in_runs_of(2048)
    for n in range(1, count):
        coords[n] = sample_at(tiles, index[n])
        for axis, side in qd.static(qd.ndrange(3, 2)):
            beside[n * 6 + 2 * axis + side] = number[index_beside(tiles.neighbours, index[n], axis, 2 * side - 1)]
