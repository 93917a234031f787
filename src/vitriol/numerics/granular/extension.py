"""Extrapolating among `WetCells`, a layer at a time."""

from vitriol.core.compute.kernels import Buffer, Floats, Ints, in_runs_of, kernel
from vitriol.numerics.liquid.wet_cells import WetCells


def extend(cells: WetCells, values: Buffer, layers: Buffer, depth: int) -> Buffer:
    """Set each wanted value that is reached to the mean of its neighbours in the layers before, and return them.

    layers: 1 for each value that is known, 0 if it is wanted, and else -1. Both are (channels, count), and both change.
    """
    for layer in range(1, depth + 1):
        _add_layer(cells.beside.constant, cells.count, len(values), layer, layers, values)
    return values


@kernel
def _add_layer(beside: Ints, count: int, size: int, last: int, layers: Ints, values: Floats) -> None:
    in_runs_of(4096)
    for n in range(size):
        if layers[n] == 0:
            i, total, sources = n % count, 0.0, 0
            for side in range(6):
                other = n - i + beside[i * 6 + side]
                if layers[other] > 0 and layers[other] <= last:
                    total, sources = total + values[other], sources + 1
            if sources > 0:
                values[n], layers[n] = total / sources, last + 1
