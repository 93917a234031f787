"""The pressure smoother's traffic, beside what the machine's memory can carry."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from vitriol.core.compute.kernels import Buffer, Rows, in_runs_of, simd_kernel
from vitriol.core.tiles import Tiles
from vitriol.numerics.multigrid import Multigrid
from vitriol.numerics.simd.rows import load_row, store_row

BYTES_A_CELL = 28
"""One red and black sweep must read a cell's four matrix entries, its right side and its value, and write the value."""


@simd_kernel
def _triad(a: Rows, b: Rows, c: Rows, rows: int) -> None:
    in_runs_of(16)
    for run in range(rows // 1024):
        for row in range(run * 1024, run * 1024 + 1024):
            store_row(a, row * 8, load_row(b, row * 8) + 0.5 * load_row(c, row * 8))


def _best(work: Callable[[], None]) -> float:
    times = []
    for _ in range(9):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def _bandwidth() -> float:
    size = 2**26
    arrays = [Buffer.empty(size) for _ in range(3)]
    for array in arrays:
        array.host[...] = 1
    return 12 * size / _best(lambda: _triad(*arrays, size // 8)) / 1e9


def smoother(side: int = 256) -> Iterator[tuple[str, str]]:
    bandwidth = _bandwidth()
    tiles = Tiles(np.indices([side // 8] * 3).reshape(3, -1).T)
    system = Multigrid(tiles, np.ones(len(tiles), bool))
    system.matrix.host.reshape(-1, 4, 8)[128 : tiles.slots * 64] = np.array([1, 1, 1, 6])[:, None]
    system.residual.host[1024 : tiles.slots * 512] = 1
    system.coarsen()
    seconds = _best(lambda: system.sweep(0))
    least = BYTES_A_CELL * side**3 / seconds / 1e9
    yield "Memory bandwidth: STREAM's triad on 256 MB arrays, on all threads", f"{bandwidth:.1f} GB/s"
    yield (
        f"A red and black sweep of the pressure smoother at {side}³",
        f"{1000 * seconds:.1f} ms. At {BYTES_A_CELL} bytes a cell that is {least / bandwidth:.2f} of the bandwidth "
        "(the aim is 0.5)",
    )
