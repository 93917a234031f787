"""Offsetting an advected level set along its normals until it holds the right volume."""

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, in_runs_of, kernel, qd
from vitriol.core.tiles import TILE_VALUES
from vitriol.numerics.boundary import Boundary, Cut
from vitriol.numerics.liquid.level_set import BAND_CELLS
from vitriol.numerics.reductions import extremes

_MAX_OFFSET = 0.2  # In cells a step.


def correct_volume(distance: Buffer, travel: Buffer, boundary: Boundary, weight: Buffer, cells_each: float) -> None:
    """Move the surface to hold the markers' volume outside solids: most where it travels, as it loses most there.

    weight: the markers' in each cell, of which a unit fills `cells_each`.
    """
    size = len(distance)
    shares, sums = Buffer.empty(size), Buffer.empty(3 * size // TILE_VALUES)
    _share_offset(size, BAND_CELLS, distance.constant, travel.constant, shares)
    most = max(extremes(shares)[1], 0.01)
    for limit in (2 * BAND_CELLS, BAND_CELLS):
        _measure_volume(
            size // TILE_VALUES, *(each.constant for each in (distance, shares, boundary.cut, weight)), sums
        )
        volume, area, markers = sums.read().reshape(-1, 3).sum(0, np.float64)
        offset = np.clip((volume - markers * cells_each) / max(area / most, 1e-9), -_MAX_OFFSET / 2, _MAX_OFFSET / 2)
        _offset(size, shares.constant, float(offset / most), limit, distance)


@kernel
def _share_offset(size: int, band: float, distance: Floats, travel: Floats, shares: Floats) -> None:
    in_runs_of(16384)
    for n in range(size):
        shares[n] = qd.select(distance[n] < band, travel[n] + 0.01, 0.0)


@kernel
def _measure_volume(slots: int, distance: Floats, shares: Floats, cut: Ints, weight: Floats, sums: Floats) -> None:
    """Sum for each tile the open volume under the surface, the shares on it, and the markers' weight."""
    in_runs_of(16)
    for slot in range(slots):
        volume, area, markers = 0.0, 0.0, 0.0
        for n in range(slot * 512, slot * 512 + 512):
            opened = 0.125 * qd.math.popcnt(cut[n] & Cut.OPEN_OCTANTS)
            volume += opened * qd.math.clamp(0.5 - distance[n], 0.0, 1.0)
            area += qd.select(qd.abs(distance[n]) < 0.5, opened * shares[n], 0.0)
            markers += weight[n]
        sums[slot * 3], sums[slot * 3 + 1], sums[slot * 3 + 2] = volume, area, markers


@kernel
def _offset(size: int, shares: Floats, offset: float, limit: float, distance: Floats) -> None:
    in_runs_of(16384)
    for n in range(size):
        if shares[n] > 0:
            distance[n] = qd.math.clamp(distance[n] + shares[n] * offset, -limit, limit)
