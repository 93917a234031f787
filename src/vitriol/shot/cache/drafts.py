"""A frame on its way to the disk, as JSON and the arrays to store."""

import functools
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.record import decode, encode
from vitriol.core.rounding import Code, Precision
from vitriol.shot.cache.consistency import check_record
from vitriol.shot.cache.side_by_side import side_by_side

_KINDS = "biufcSU"
_DTYPE = re.compile(rf"[<>|][{_KINDS}][1-9]\d{{0,8}}")  # NumPy would parse any other text as a Python literal.
_ROUNDED_FROM = 1 << 15  # In bytes. Rounding a smaller array would save next to nothing.

Item = Mapping[str, Any]  # What a frame's header says of an array.


class Draft:
    """A frame's `value` as JSON, its `arrays`, and the `items` that describe them in its header.

    With `rounding`, the arrays that its records give a precision are replaced by their codes.
    exact: those arrays as they were, by number.
    """

    def __init__(self, value: Any, rounding: bool = False) -> None:
        self.arrays: list[np.ndarray] = []
        self.items: list[dict[str, Any]] = []
        self.exact: dict[int, np.ndarray] = {}
        self._precisions: dict[int, Precision] = {}
        self.value = encode(value, self._keep, check_record, self._keep_to_round if rounding else None)
        self._round()

    def view(self) -> Any:
        """Return the frame as it will be read."""
        return decode(self.value, lambda n: unrounded(self.arrays[n], self.items[n]).copy())

    def _keep(self, array: np.ndarray) -> int:
        if array.dtype.kind not in _KINDS:
            raise VitriolError(f"An array of {array.dtype} cannot be stored in a frame. Use numbers or text.")
        self.arrays.append(array)
        self.items.append({"dtype": array.dtype.str, "shape": array.shape})
        return len(self.arrays) - 1

    def _keep_to_round(self, array: np.ndarray, precision: Precision) -> int:
        number = self._keep(array)
        if array.dtype in (np.float32, np.float64) and array.nbytes >= _ROUNDED_FROM:
            self._precisions[number] = precision
        return number

    def _round(self) -> None:
        arrays = [np.asarray(self.arrays[number]) for number in self._precisions]
        found = side_by_side(lambda array, precision: precision.coded(array), arrays, [*self._precisions.values()])
        for number, array, coded in zip(self._precisions, arrays, found, strict=True):
            if coded is not None:
                (codes, code), self.exact[number] = coded, array
                self.arrays[number] = codes
                self.items[number] |= {"dtype": codes.dtype.str, "rounded": [array.dtype.str, code.exponent, code.bits]}


def type_read(item: Item) -> str:
    """Return the NumPy type of an array as it is read, which for one that was rounded is not that of its codes."""
    return item["rounded"][0] if "rounded" in item else item["dtype"]


def size_read(item: Item) -> int:
    return size_of_array(type_read(item), item["shape"])


def size_of_array(dtype: str, shape: list[int]) -> int:
    """Return the bytes of an array that a header describes, or raise ValueError if there can be none such."""
    if len(shape) > 64 or (shape and not 0 <= min(shape) <= max(shape) < 1 << 48):
        raise ValueError("An array's shape makes no sense.")
    return math.prod(shape) * _item_size(dtype)


@functools.lru_cache(maxsize=64)
def _item_size(dtype: str) -> int:
    if not _DTYPE.fullmatch(dtype):
        raise ValueError("An array's type makes no sense.")
    return np.dtype(dtype).itemsize


def unrounded(array: np.ndarray, item: Item) -> np.ndarray:
    """Return a stored array as floats, if its item says that it holds codes."""
    match item.get("rounded"):
        case None:
            return array
        case ["<f4" | "<f8" as dtype, int(exponent), None | int() as bits] if array.dtype.kind in "iu":
            with np.errstate(all="ignore"):
                return Code(exponent, bits).values(array, np.dtype(dtype))
    raise ValueError("An array's rounding makes no sense.")
