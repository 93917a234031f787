"""Primvars in forms that a binary USD layer compresses, under types that every reader knows.

A layer compresses integers, and floats that are whole or have at most 1,024 distinct values. It never compresses
vectors, so colours and UVs are indexed. Half floats are no use: Blender ignores `half[]`, and the schemas fix the rest.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from vitriol.formats.usd_out.attributes import UsdAttribute
from vitriol.formats.usd_out.names import INDICES

INDEXED = ("color3f[]", "texCoord2f[]")
# Only what is known to be for shading is rounded. Any other attribute might be a place, a time or an id.
_SHADING = re.compile(r"wet|char|heat|temperature|acidity|curvature|fuel|warmth|material(Roughness|Metallic|Opacity)")
_INPUT = re.compile(r"materialInput\d+")
_STEPS = 511  # On each side of zero.
_FEW = 2048  # Rows, under which there is nothing to gain.
_SPIKE = 0.003  # Values whose mean is under this share of their largest would be lost in its steps.
_BRIGHTEST = 1e7  # The steps of a brighter colour would not fit 21 bits.
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


def compacted(attributes: Mapping[str, UsdAttribute], odd: Collection[str] = ()) -> dict[str, UsdAttribute]:
    """Return a prim's attributes with its colours and UVs indexed and its shading rounded.

    Whether one is indexed depends on its type alone, since it must be so on all frames or on none.
    odd: those whose tables are to have an odd length. The others' is even.
    """
    result = {}
    for name, item in attributes.items():
        if item.type_name in INDEXED:
            table, indices = (_colours if item.type_name == "color3f[]" else _uvs)(item.value)
            if len(table) < len(indices) and len(table) % 2 != (name in odd):
                # Between frames, USD would blend two tables of one length, whose rows have nothing in common.
                table = np.concatenate([table, table[-1:]])
            result[name], result[name + INDICES] = replace(item, value=table), UsdAttribute("int[]", indices)
        elif item.type_name == "float[]":
            values = shading_rounded(name.removeprefix("primvars:"), item.value, "primvars:cut" in attributes)
            result[name] = replace(item, value=values)
        else:
            result[name] = item
    return result


def shading_rounded(name: str, values: np.ndarray, is_cut: bool) -> np.ndarray:
    """Return a primvar's numbers, to within 0.3% of the largest if it is only for shading.

    The steps grow finer toward zero, as square roots do.
    is_cut: whether a "depth" is a wound's, and not a liquid's, whose smallest values matter most.
    """
    if len(values) < _FEW or not (_SHADING.fullmatch(name) or _INPUT.fullmatch(name) or (name == "depth" and is_cut)):
        return values
    values = np.asarray(values, np.float32)
    sizes = np.abs(values)
    if not 1e-30 < (largest := float(sizes.max())) < 1e30:
        return values
    if name == "temperature" and largest >= 200:  # Its glow is too steep for the steps.
        return np.rint(values)
    if sizes.sum() < _SPIKE * largest * np.count_nonzero(sizes != 0):
        return values
    steps, square = _steps(sizes, largest)
    return np.copysign(steps * steps / square, values) + np.float32(0)


def _steps(values: np.ndarray, largest: float) -> tuple[np.ndarray, np.float32]:
    """Return whole numbers, and what their squares are divided by to give `values`. Most frames share that."""
    square = np.float32(_STEPS**2 / 2 ** np.ceil(np.log2(largest)))
    steps = values * square
    return np.rint(np.sqrt(steps, out=steps), out=steps), square


def _colours(colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a table and indices that give colours to within half a step of 8-bit sRGB."""
    colours = np.asarray(colours, np.float32)
    if len(colours) < _FEW or not 0 <= colours.min() <= (largest := float(colours.max())) < _BRIGHTEST:
        return colours, np.arange(len(colours), dtype=np.int32)
    steps, square = _steps(colours, min(max(largest, 1e-30), 1.0))
    red, green, blue = (steps[:, channel].astype(np.int64) for channel in range(3))
    rows, indices = distinct((red << 42 | green << 21 | blue).view(np.uint64))
    return steps.take(rows, 0) ** 2 / square, indices


def _uvs(uv: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    uv = np.ascontiguousarray(uv, np.float32)
    if len(uv) < _FEW:
        return uv, np.arange(len(uv), dtype=np.int32)
    rows, indices = distinct(uv.view(np.uint64)[:, 0])
    return uv.take(rows, 0), indices


def distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each distinct uint64 first occurs, in rising order, and which of those each one is.

    It hashes, at a fraction of the cost of `np.unique`'s sort.
    """
    every = np.arange(len(keys), dtype=np.int32)
    firsts, left = every.copy(), every
    while len(keys):
        # The first key in a slot takes it, and those that differ from that one try again.
        bits, keys = len(keys).bit_length(), (keys ^ keys >> np.uint64(32)) * _SCRAMBLE
        slots, owners = (keys >> np.uint64(64 - bits)).view(np.int64), np.empty(1 << bits, np.int32)
        owners[slots[::-1]] = every[: len(keys)][::-1]
        found = owners.take(slots)
        if left is every:
            firsts = found
        else:
            firsts[left] = left.take(found)
        again = np.flatnonzero(keys.take(found) != keys)
        keys, left = keys.take(again), left.take(again)
    rows, numbers = np.flatnonzero(firsts == every), np.empty_like(every)
    numbers[rows] = every[: len(rows)]
    return rows, numbers.take(firsts)
