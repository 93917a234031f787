"""The means of particles' viscosity and constraints on the faces, and the stiffness and guides that they give."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vecs, func, in_runs_of, kernel, qd
from vitriol.numerics.binning import Bins
from vitriol.numerics.liquid.sorted_particles import spread
from vitriol.numerics.liquid.wet_cells import WetCells

_RIGID = 1e9  # A column of 100 cells this stiff sags a cell in half a million steps. More would only add rounding.


class _Spread(IntEnum):
    """The channels of a cell's first eight sums. Any second eight hold the guides' targets, and then the frames."""

    WEIGHT = 0
    LOG_VISCOSITY = 1  # A plain mean would let one cold particle freeze all that its stencil reaches.
    HOLD = 2
    GUIDE = 3
    DAMP = 4
    DRAG = 5
    FRAME = 6


class FaceMeans:
    """One liquid's sums in the cells. Its particles' `own` viscosities are in Pa·s, and 0 takes the `usual` one.

    constraints: the columns of hold, guide, damping, drag, target and frame. They and `own` may be empty.
    """

    def __init__(
        self, cells: WetCells, bins: Bins, cell: float, position: Buffer, own: Buffer, usual: float,
        constraints: Sequence[Buffer],
    ) -> None:  # fmt: skip
        self._cells, self._usual, self._varies = cells, usual, len(own) > 0
        self._is_constrained, self._has_vectors = any(constraints[:4]), any(constraints[4:])
        self._sums = self._vectors = Buffer.zeros(0)
        self._most = Buffer.zeros(1, np.int32)
        if self._varies or self._is_constrained:
            count, columns = len(position), (own, *constraints)
            scalars, vectors = Buffer.zeros(8 * count), Buffer.zeros(8 * count * self._has_vectors)
            present = sum(bool(len(each)) << n for n, each in enumerate(columns))
            _pack(count, present, usual, *(each.constant for each in columns), scalars, vectors, self._most)
            self._sums = spread(bins, cell, position, scalars)
            if self._has_vectors:
                self._vectors = spread(bins, cell, position, vectors)

    def most_viscous(self) -> float:
        """Return the greatest of the particles' own viscosities, or NaN if one is negative or NaN."""
        return float(self._most.read().view(np.float32)[0])

    def add_stiffness(self, scale: float, fill: Buffer, mass: Buffer | None, stiffness: Buffer) -> None:
        """Add its viscosity times `scale`, weighted by its `fill` over any `mass` of a mixture."""
        shares = fill.constant, (mass or fill).constant, int(mass is not None)
        _add_stiffness(*self._given(), int(self._varies), self._usual, scale, _RIGID, *shares, stiffness)

    def add_guides(
        self, fill: Buffer, density: float, stiffness: Buffer, kick: float, guide: Buffer, pull: Buffer
    ) -> None:
        """Add its constraints to the `guide` and `pull` of `ViscousFaces`."""
        if self._is_constrained:
            vectors = self._vectors.constant, int(self._has_vectors)
            _add_guides(*self._given(), *vectors, fill.constant, density, stiffness.constant, kick, guide, pull)

    def _given(self) -> tuple[Any, ...]:
        return self._cells.storage.constant, self._cells.beside.constant, self._cells.count, self._sums.constant


@kernel
def _pack(
    count: int, present: int, usual: float, own: Floats, hold: Floats, guide: Floats, damp: Floats, drag: Floats,
    target: Vecs, frame: Vecs, scalars: Floats, vectors: Floats, most: Ints,
) -> None:  # fmt: skip
    """`present` has a bit for each column that is not empty."""
    in_runs_of(8)
    for run in range((count + 255) // 256):
        top = 0
        for n in range(run * 256, qd.min(run * 256 + 256, count)):
            first = n * 8
            scalars[first + _Spread.WEIGHT] = 1.0
            if present & 1:
                bits = qd.select(own[n] < 0, 0x7FC00000, qd.bit_cast(own[n], qd.i32) & 0x7FFFFFFF)
                top = qd.select(bits > top, bits, top)
                scalars[first + _Spread.LOG_VISCOSITY] = qd.log(qd.max(qd.select(own[n] > 0, own[n], usual), 1e-9))
            for k, column in qd.static(((1, hold), (2, guide), (3, damp), (4, drag))):
                if present >> k & 1:
                    scalars[first + 1 + k] = column[n]
            if present & 32:
                for a in qd.static(range(3)):
                    vectors[first + a] = target[n][a] * scalars[first + _Spread.GUIDE]
            if present & 64:
                scalars[first + _Spread.FRAME] = qd.max(scalars[first + _Spread.HOLD], scalars[first + _Spread.DAMP])
                for a in qd.static(range(3)):
                    vectors[first + 3 + a] = frame[n][a] * scalars[first + _Spread.FRAME]
        qd.atomic_max(most[0], top)


@func
def _on_face(sums: Static, own: int, below: int, channel: int) -> float:
    """Return the sum of a channel in the two cells, by storage index, that a face parts."""
    return qd.select(own > 0, sums[own * 8 + channel], 0.0) + qd.select(below > 0, sums[below * 8 + channel], 0.0)


@kernel
def _add_stiffness(
    storage: Ints, beside: Ints, count: int, sums: Floats, varies: int, usual: float, scale: float, most: float,
    fill: Floats, mass: Floats, is_mixed: int, stiffness: Floats,
) -> None:  # fmt: skip
    in_runs_of(2048)
    for i in range(count):
        for a in range(3):
            face, viscosity = i * 3 + a, usual
            if varies:
                own, below = storage[i], storage[beside[i * 6 + 2 * a]]
                weight = qd.max(_on_face(sums, own, below, _Spread.WEIGHT), 1e-20)
                viscosity = qd.exp(_on_face(sums, own, below, _Spread.LOG_VISCOSITY) / weight)
            share = qd.select(is_mixed, fill[face] / qd.max(mass[face], 1e-30), 1.0)
            stiffness[face] = stiffness[face] + qd.min(viscosity * scale, most) * share


@kernel
def _add_guides(
    storage: Ints, beside: Ints, count: int, sums: Floats, vectors: Floats, has_vectors: int, fill: Floats,
    density: float, stiffness: Floats, kick: float, total: Floats, pull: Floats,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for i in range(count):
        for a in range(3):
            face, own, below = i * 3 + a, storage[i], storage[beside[i * 6 + 2 * a]]
            scale = 1 / qd.max(_on_face(sums, own, below, _Spread.WEIGHT), 1e-20)
            hold, guide, damp, drag, relative = [scale * _on_face(sums, own, below, 2 + k) for k in qd.static(range(5))]
            strength, target, frame = qd.max(qd.select(a == 1, 0.0, damp), guide), 0.0, 0.0
            if has_vectors:
                frame = scale * _on_face(vectors, own, below, 3 + a) / qd.max(relative, 1e-20)
                target = scale * _on_face(vectors, own, below, a) / qd.max(strength, 1e-20)
                target += frame * (1 - guide / qd.max(strength, 1e-20))
            # A face on the edge of a held part is half held, and must not move at all.
            hold = qd.min(2.2 * hold, 1.0) ** 3
            strength, mass = qd.min(qd.max(strength, hold), 1.0), fill[face] * density
            # At a strength of one half, a guide wins over viscosity on scales above a few cells.
            drawn = strength / (1.001 - strength) * mass * (1 + 0.1 * stiffness[face])
            pull[face] = pull[face] + drawn * (target * (1 - hold) + hold * frame)
            total[face] = total[face] + drawn + mass * drag * kick  # Drag is a guide toward rest.
