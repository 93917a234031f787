"""Rounding floats within stated bounds, to whole-number codes that compress well.

A record class opts in with a method `roundings`, which returns a `Precision` by the name of a field, or of a key at any
depth within its fields. Only a pass's frames are rounded, and never the checkpoints that a simulation resumes from.
"""

import math
from dataclasses import dataclass

import numpy as np

_BLOCK = 1 << 16  # So many values stay in a core's cache from one operation to the next.


@dataclass(frozen=True)
class Precision:
    """Floats become multiples of `step`, a power of two. With `bits`, large ones keep that many after their first.

    A value moves by half a step, or by 2 ** -(bits + 1) of itself if that is more. Zero and the order of values are
    kept, equal values stay equal, and rounding twice changes nothing more.
    """

    step: float
    bits: int | None = None

    @classmethod
    def within(cls, step: float, bits: int | None = None) -> "Precision":
        """Return the coarsest whose step is at most `step`."""
        return cls(2.0 ** min(max(math.frexp(step)[1] - 1, -80), 80), bits)

    def codes(self, values: np.ndarray) -> np.ndarray | None:
        """Return float32 or float64 values as the narrowest integers, or None if any is NaN, or infinite or nearly."""
        flat = values.reshape(-1)
        ends = np.array([flat.min(initial=0), flat.max(initial=0)], values.dtype)
        if not (np.abs(ends) < 1e37).all():
            return None
        is_signed = bool(ends[0] < 0)
        most = int(np.abs(self._coded(ends, is_signed)).max())
        codes = np.empty(len(flat), np.min_scalar_type(-most - 1 if is_signed else most))
        for at in range(0, len(flat), _BLOCK):
            codes[at : at + _BLOCK] = self._coded(flat[at : at + _BLOCK], is_signed)
        return codes.reshape(values.shape)

    def values(self, codes: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Return the floats that some `codes` stand for."""
        knee, first, shift = self._scale(dtype)
        if max(int(codes.max(initial=0)), -int(codes.min(initial=0))) << shift <= 1 << np.finfo(dtype).nmant:
            return np.multiply(codes, dtype.type(self.step), dtype=dtype)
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
        knee = dtype.type(self.step * 2.0**bits)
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
