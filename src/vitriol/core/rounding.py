"""Rounding floats within stated bounds, to whole-number codes that compress well.

A record class opts in with a method `roundings`, which returns a `Precision` by the name of a field, or of a key at any
depth within its fields. Only a pass's frames are rounded, and never the checkpoints that a simulation resumes from.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

_BLOCK = 1 << 16  # So many values stay in a core's cache from one operation to the next.
_MOST_EXPONENT = 80


@dataclass(frozen=True)
class Precision:
    """How far an array's values may move: by half a `step`, or by 2 ** -(`bits` + 1) of themselves if that is more.

    levels: the fewest steps from zero to its largest magnitude, so that what is faint throughout is not lost.
    Zero and the order of values are kept, and equal values stay equal.
    """

    step: float
    bits: int | None = None
    levels: int = 128

    def coded(self, values: np.ndarray) -> "tuple[np.ndarray, Code] | None":
        """Return float32 or float64 values as integers, and their code.

        None says to leave them: one is NaN or next to infinite, or all are equal, and so cost nothing as they are.
        """
        ends = _ends(values)
        if ends[0] == ends[1] or not (largest := float(np.abs(ends).max())) < 1e37:
            return None
        step = min(self.step, largest / self.levels) if self.levels else self.step
        code = Code(min(math.frexp(max(step, 2.0**-_MOST_EXPONENT))[1] - 1, _MOST_EXPONENT), self.bits)
        return code.of(values, ends), code


OMITTED = Precision(2.0**_MOST_EXPONENT, 0, 0)
"""For what only a solver reads, and can start again without. It is read back as zeros."""


SHADING = dict.fromkeys(("acidity", "char", "curvature", "fuel", "heat", "wet"), Precision(2**-10, 9, 1024))
SHADING |= {"temperature": Precision(0.25, levels=1024)}
"""For a mesh's attributes that only colour it."""


def of_places(cell: float) -> Precision:
    """Return the precision of positions among voxels of `cell` metres."""
    return Precision(cell / 128)


def of_speeds(cell: float) -> Precision:
    """Return the precision of velocities among such voxels. In a 24th of a second, it errs as `of_places` does."""
    return Precision(cell / 128 * 24, 9, 1024)


class RoundedFrame(dict[str, Any]):
    """A frame of meshes and particles that were made from voxels of `cell` metres, and need not be stored far finer."""

    def __init__(self, elements: Mapping[str, Any], cell: float, **more: Precision) -> None:
        super().__init__(elements)
        self._cell, self._more = cell, more

    def roundings(self) -> dict[str, Precision]:
        known = dict.fromkeys(("points", "position"), of_places(self._cell)) | {"velocity": of_speeds(self._cell)}
        return known | SHADING | {"normal": Precision(2**-9)} | self._more


@dataclass(frozen=True)
class Code:
    """Integers that count steps of 2 ** `exponent`. With `bits`, each doubling beyond 2 ** bits of them has as many."""

    exponent: int
    bits: int | None

    def __post_init__(self) -> None:
        if not (abs(self.exponent) <= _MOST_EXPONENT and 0 <= (self.bits or 0) <= 23):
            raise ValueError("No such code is ever made.")

    def of(self, values: np.ndarray, ends: np.ndarray | None = None) -> np.ndarray:
        """Return the codes of some values, in the narrowest type. `ends` are their `_ends`, if those are known."""
        ends = _ends(values) if ends is None else ends
        flat, is_signed = values.reshape(-1), bool(ends[0] < 0)
        most = int(np.abs(self._coded(ends, is_signed)).max())
        if not most:
            return np.zeros(values.shape, np.uint8)
        codes = np.empty(len(flat), np.min_scalar_type(-most - 1 if is_signed else most))
        for at in range(0, len(flat), _BLOCK):
            codes[at : at + _BLOCK] = self._coded(flat[at : at + _BLOCK], is_signed)
        return codes.reshape(values.shape)

    def values(self, codes: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Return the floats that some `codes` stand for."""
        knee, first, shift = self._scale(dtype)
        if max(int(codes.max(initial=0)), -int(codes.min(initial=0))) << shift <= 1 << np.finfo(dtype).nmant:
            return np.multiply(codes, dtype.type(2.0**self.exponent), dtype=dtype)
        flat, values = codes.reshape(-1), np.empty(codes.size, dtype)
        for at in range(0, len(flat), _BLOCK):
            whole, out = flat[at : at + _BLOCK].astype(first.dtype), values[at : at + _BLOCK]
            raised = ((np.abs(whole) << shift) + first).view(dtype)
            np.minimum(raised - knee, raised * 0.5, out=out)
            if codes.dtype.kind == "i":
                out.view(first.dtype)[...] |= whole & np.iinfo(first.dtype).min
        return values.reshape(codes.shape)

    def _scale(self, dtype: np.dtype) -> tuple[np.floating, np.signedinteger, int]:
        """Return the magnitude from which steps grow, its bits as an integer, and how many bits a code drops."""
        digits = np.finfo(dtype).nmant
        bits = digits if self.bits is None else self.bits
        knee = dtype.type(2.0 ** (self.exponent + bits))
        return knee, knee.view(f"i{dtype.itemsize}"), digits - bits

    def _coded(self, values: np.ndarray, is_signed: bool) -> np.ndarray:
        # Adding the knee gives all smaller magnitudes its exponent, as a float's own subnormals share theirs.
        knee, first, shift = self._scale(values.dtype)
        sizes = np.abs(values) if is_signed else values
        raised = np.maximum(sizes, knee)
        raised += sizes
        codes = raised.view(first.dtype)
        codes -= first - (1 << shift >> 1)
        codes >>= shift
        if is_signed:
            signs = values.view(first.dtype) >> 8 * values.itemsize - 1
            codes ^= signs
            codes -= signs
        return codes


def _ends(values: np.ndarray) -> np.ndarray:
    return np.array([values.min(), values.max()] if values.size else [0, 0], values.dtype)
