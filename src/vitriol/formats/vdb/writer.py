"""Writing a volume as an OpenVDB file. A tile is a leaf already, so only the nodes above it are built."""

import functools
import hashlib
import itertools
import struct
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError, unknown
from vitriol.core.field import Field
from vitriol.core.tiles import TILE, TILE_VALUES, Slot, Tiles
from vitriol.core.volume import Grid, Volume
from vitriol.formats.vdb.encoding import (
    ACTIVE_ONLY,
    BLOSC,
    HALF_SUFFIX,
    MAGIC,
    REPEAT_MARK,
    ZIP,
    Inactive,
    compressor,
    metadata,
    text,
)
from vitriol.formats.vdb.fields import SPLIT_VELOCITY, VELOCITIES, is_level_set
from vitriol.formats.vdb.tree import LOWER, UPPER

_COMPRESSIONS = {"blosc": BLOSC, "zip": ZIP}
_VERSIONS = 224, 10, 0  # Of the file, and of a library that writes such files.
# Any other grid might hold places, times or ids, which need more than half floats.
_SHADED = ("density", "temperature", "flame", "fuel", "emission", *VELOCITIES)
_HALF_ERROR = 0.002  # The share of a grid's range by which half floats may be out, and still be enough.
_TRIED_LEAVES, _WORTH_PACKING = 64, 0.98
_Compressor = Callable[[bytes | memoryview], bytes]


@dataclass(frozen=True)
class _GridValues:
    """What a grid stores, in the file's order: leaves, and tiles that hold the constant `inside`.

    coords, is_leaf: all of them, as (m, 3) and (m,).
    values: the leaves' active values, one after another.
    masks, counts: a bit for each of a leaf's 512 voxels that is stored, and how many are.
    negated: for each of those voxels, whether it is minus the background.
    """

    background: np.ndarray
    inside: np.ndarray
    is_level_set: bool
    coords: np.ndarray
    is_leaf: np.ndarray
    values: np.ndarray
    masks: np.ndarray
    counts: np.ndarray
    negated: np.ndarray | None


def write_vdb(
    file: Path, volume: Volume, half: bool | None = False, compression: str = "blosc", time_scale: float = 1.0
) -> None:
    """Write every grid of a volume, with velocities multiplied by `time_scale`.

    half: whether to store 16-bit floats, or None to do so in each grid for which those are enough.
    """
    if compression not in _COMPRESSIONS:
        raise unknown("compression", str(compression), _COMPRESSIONS)
    start = MAGIC + struct.pack("<3I?", *_VERSIONS, True)
    parts = [metadata({"creator": "Vitriol"}), struct.pack("<I", len(volume.grids))]
    for name, grid in volume.grids.items():
        if not isinstance(name, str) or not name or REPEAT_MARK in name or len(text(name)) > 1024:
            raise VitriolError(f"A grid is named {name!r:.40}; give it a short name, such as 'density'.")
        is_velocity = name in VELOCITIES if isinstance(grid, tuple) else SPLIT_VELOCITY.fullmatch(name)
        gain = time_scale if is_velocity else 1.0
        position = len(start) + 36 + sum(map(len, parts))
        parts += _grid(name, _components(name, grid), gain, half, compression, position)
    # Readers tell files apart by their UUID, so it follows the contents.
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    with file.open("wb") as stream:
        stream.writelines([start, str(uuid.UUID(bytes=digest.digest()[:16], version=4)).encode(), *parts])


def _components(name: str, grid: Grid) -> tuple[Field, ...]:
    if not isinstance(grid, tuple):
        return (grid,)
    if any(part.cell != grid[0].cell or (part.origin != grid[0].origin).any() for part in grid):
        raise VitriolError(f"The parts of the grid '{name}' differ in cell or origin. Sample all three at one place.")
    if all(part.tiles.same_as(grid[0].tiles) for part in grid):
        return grid
    tiles = Tiles(np.concatenate([coords for part in grid for coords in (part.tiles.coords, part.tiles.inside)]))
    return tuple(part.on(tiles) for part in grid)


def _grid(
    name: str, fields: tuple[Field, ...], gain: float, half: bool | None, compression: str, at: int
) -> list[bytes]:
    """Return the bytes of a grid that will begin `at` that place in the file."""
    stored, flags = _grid_values(name, fields, gain, half), _COMPRESSIONS[compression] | ACTIVE_ONLY
    half = stored.values.dtype == np.float16
    value_type = "float" if len(fields) == 1 else "vec3s"
    entries = _statistics(stored) | {
        "name": name,
        "class": "level set" if stored.is_level_set else "fog volume" if len(fields) == 1 else "unknown",
        "value_type": value_type,
        "is_local_space": False,
        "is_saved_as_half_float": half,
        "file_compression": f"{compression} + active values",
    }
    if len(fields) == 3:
        entries["vector_type"] = "contravariant relative" if name in VELOCITIES else "invariant"
    chunk = compressor(flags, half)
    label = text(name) + text(f"Tree_{value_type}_5_4_3{HALF_SUFFIX if half else ''}") + text("")
    nodes = b"".join([struct.pack("<I", flags), metadata(entries), _transform(name, fields[0]), *_root(stored, chunk)])
    voxels = b"".join(_leaves(stored, chunk))
    start = at + len(label) + 24
    return [label, struct.pack("<3q", start, start + len(nodes), start + len(nodes) + len(voxels)), nodes, voxels]


def _grid_values(name: str, fields: tuple[Field, ...], gain: float, half: bool | None) -> _GridValues:
    tiles, level_set = fields[0].tiles, len(fields) == 1 and is_level_set(name, fields[0])
    parts = [field.buffer.read().reshape(-1, TILE_VALUES) for field in fields]
    parts = parts if gain == 1 else [part * np.float32(gain) for part in parts]
    kind = "<f2" if _is_half(name, parts, half) else "<f4"
    background, inside = (np.array([part[slot, 0] for part in parts], kind) for slot in (Slot.OUTSIDE, Slot.INSIDE))
    parts = [part[Slot.FIRST :] for part in parts]
    active = ~functools.reduce(np.logical_and, map(_rounds_to, parts, background))
    is_leaf, constant, negated = active.any(1), tiles.inside[: len(tiles.inside) * (inside != background).any()], None
    if level_set:
        negated = _rounds_to(parts[0], -background[0])
        active &= ~negated
        if inside[0] == -background[0]:
            deep = negated.all(1)
            is_leaf, constant = is_leaf & ~deep, np.concatenate([constant, tiles.coords[deep]])

    slots = np.concatenate([np.flatnonzero(is_leaf), np.full(len(constant), -1)])
    coords = np.concatenate([tiles.coords[is_leaf], constant]).astype(np.int64)
    order = np.lexsort([_place(coords, LOWER), _place(coords // LOWER, UPPER), *(coords // (UPPER * LOWER)).T[::-1]])
    slots, coords = slots[order], coords[order]
    leaves = slots[slots >= 0]
    active = active.take(leaves, 0)
    masks = _packed(active)
    counts = np.bitwise_count(masks.view(np.uint64)).sum(1, np.int64)
    places = np.flatnonzero(active)
    places += np.repeat((leaves - np.arange(len(leaves))) * TILE_VALUES, counts)
    values = np.empty((len(places), len(parts)), kind)
    for axis, part in enumerate(parts):
        values[:, axis] = part.take(places)
    negated = None if negated is None else negated[leaves]
    return _GridValues(background, inside, level_set, coords, slots >= 0, values, masks, counts, negated)


def _is_half(name: str, parts: list[np.ndarray], asked: bool | None) -> bool:
    """Say whether to store half floats, having checked that the file can hold the values."""
    ends = np.array([(part.min(), part.max()) for part in parts], np.float64)
    largest, most = np.abs(ends).max(), float(np.finfo(np.float16).max)
    if not np.isfinite(largest):
        raise VitriolError(f"The grid '{name}' has values that are NaN or infinite. Check what made it.")
    if asked and largest > most:
        raise VitriolError(f"The grid '{name}' reaches {largest:.3g}, and half floats stop at 65,504. Save it in full.")
    if asked is not None:
        return asked
    if name not in _SHADED or largest >= most:
        return False
    return bool(float(np.spacing(np.float16(min(largest, 6e4)))) / 2 <= _HALF_ERROR * np.ptp(ends, axis=1).max())


def _rounds_to(values: np.ndarray, stored: Any) -> np.ndarray:
    """Flag the float32 values that the file would hold as `stored`. It is far quicker than rounding them all."""
    if stored.dtype == np.float32:
        return values == stored
    ends = []
    for way in (-1, 1):
        with np.errstate(over="ignore"):
            middle = (np.float32(np.nextafter(stored, np.float16(way * np.inf))) + np.float32(stored)) / 2
            ends.append(middle if np.float16(middle) == stored else np.nextafter(middle, np.float32(stored)))
    return (values >= ends[0]) & (values <= ends[1])


def _statistics(stored: _GridValues) -> dict[str, str | bool | int | list[int]]:
    """Return the count and box of the active voxels, which programs show without loading them."""
    solid = stored.coords[~stored.is_leaf & (not stored.is_level_set)] * TILE
    used = stored.counts > 0
    corners, slabs = stored.coords[stored.is_leaf][used] * TILE, stored.masks.view(np.uint64)[used]
    rows = functools.reduce(np.bitwise_or, slabs.T)[:, None].view(np.uint8)  # A word is an x, a byte a y and a bit a z.
    along_z = np.unpackbits(functools.reduce(np.bitwise_or, rows.T)[:, None], 1, bitorder="little")
    reach = np.stack([slabs != 0, rows != 0, along_z], 1)
    low = np.concatenate([corners + reach.argmax(2), solid])
    high = np.concatenate([corners + TILE - 1 - reach[..., ::-1].argmax(2), solid + TILE - 1])
    limits = np.iinfo(np.int32)  # An empty box is inside out.
    return {
        "file_bbox_min": low.min(0, initial=limits.max).tolist(),
        "file_bbox_max": high.max(0, initial=limits.min).tolist(),
        "file_voxel_count": len(stored.values) + len(solid) * TILE_VALUES,
        "file_mem_bytes": len(stored.masks) * (4 * TILE_VALUES * len(stored.background) + 96),
    }


def _transform(name: str, field: Field) -> bytes:
    if not np.isfinite(field.origin).all():
        raise VitriolError(f"The origin of the grid '{name}' is NaN or infinite. Check what made it.")
    cell = field.cell
    scales = np.repeat([cell, cell, 1 / cell, 1 / cell**2, 0.5 / cell], 3)
    return text("UniformScaleTranslateMap") + struct.pack("<18d", *field.origin, *scales)


def _root(stored: _GridValues, chunk: _Compressor) -> Iterator[bytes]:
    """Yield all nodes, depth first."""
    uppers, leaves_before = _runs(stored.coords // (UPPER * LOWER)), np.concatenate([[0], np.cumsum(stored.is_leaf)])
    yield struct.pack("<i", 1) + stored.background.astype("<f4").tobytes() + struct.pack("<2I", 0, len(uppers))
    for upper in uppers:
        coords, is_leaf = stored.coords[upper], stored.is_leaf[upper]
        yield struct.pack("<3i", *coords[0] // (UPPER * LOWER) * (UPPER * LOWER * TILE))
        yield _node(stored, UPPER, _place(coords // LOWER, UPPER), np.zeros(0, int), chunk)
        for lower in _runs(coords // LOWER):
            places = _place(coords[lower], LOWER)
            yield _node(stored, LOWER, places[is_leaf[lower]], places[~is_leaf[lower]], chunk)
            first, end = leaves_before[upper.start + lower.start], leaves_before[upper.start + lower.stop]
            yield stored.masks[first:end].tobytes()


def _node(stored: _GridValues, side: int, children: np.ndarray, constants: np.ndarray, chunk: _Compressor) -> bytes:
    """Return a node with children and constant tiles at some places. Only a level set's constants are inactive."""
    is_child, is_constant = np.zeros((2, side**3), bool)
    is_child[children], is_constant[constants] = True, True
    if not stored.is_level_set or not len(constants):
        active, kind = _packed(is_constant).tobytes(), Inactive.BACKGROUND
        values = chunk(stored.inside.tobytes() * len(constants))
    elif stored.inside[0] == -stored.background[0]:
        active, kind = bytes(side**3 // 8), Inactive.NEGATED_OR_BACKGROUND
        values = _packed(~is_constant).tobytes() + chunk(b"")
    else:
        active, kind = bytes(side**3 // 8), Inactive.GIVEN_OR_BACKGROUND
        values = stored.inside.astype("<f4").tobytes() + _packed(~is_constant).tobytes() + chunk(b"")
    return _packed(is_child).tobytes() + active + bytes([kind]) + values


def _leaves(stored: _GridValues, chunk: _Compressor) -> list[bytes | memoryview]:
    masks, kinds = stored.masks, np.full((len(stored.masks), 1), Inactive.BACKGROUND, np.uint8)
    heads = _rows(np.hstack([masks, kinds]))
    if stored.negated is not None:
        picks = _packed(~stored.negated)
        for n in np.flatnonzero(stored.negated.any(1)):
            heads[n] = masks[n].tobytes() + bytes([Inactive.NEGATED_OR_BACKGROUND]) + picks[n].tobytes()
    data, sizes = stored.values.reshape(-1).view(np.uint8).data, stored.counts * stored.background.nbytes
    ends = sizes.cumsum().tolist()
    blocks = [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    tried = blocks[:: 1 + len(blocks) // _TRIED_LEAVES]
    # Smoke in half floats is too noisy for blosc, and a call for each leaf would be most of the work.
    if sizes.all() and sum(map(len, map(chunk, tried))) > _WORTH_PACKING * sum(len(block) + 8 for block in tried):
        columns = heads, _rows(-sizes.astype("<i8")[:, None]), blocks
        return list(itertools.chain.from_iterable(zip(*columns, strict=True)))
    return list(itertools.chain.from_iterable(zip(heads, map(chunk, blocks), strict=True)))


def _rows(table: np.ndarray) -> list[bytes]:
    return table.view(f"V{table.shape[1] * table.itemsize}")[:, 0].tolist()


def _place(coords: np.ndarray, side: int) -> np.ndarray:
    """Return where children lie in the table of a node that is `side` of them wide."""
    return coords % side @ np.array([side * side, side, 1])


def _runs(rows: np.ndarray) -> list[slice]:
    """Return the stretches of equal rows."""
    breaks = [0, *(np.flatnonzero((rows[1:] != rows[:-1]).any(1)) + 1).tolist(), len(rows)]
    return list(map(slice, breaks, breaks[1:])) if len(rows) else []


def _packed(bits: np.ndarray) -> np.ndarray:
    return np.packbits(bits, axis=-1, bitorder="little")
