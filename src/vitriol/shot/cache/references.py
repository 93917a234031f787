"""Keeping no second copy of what is delivered.

A USD layer holds float arrays verbatim, and a picture's file is the bytes that the preview cached. Once a take is
saved, the blob of such an array becomes a reference into a hard link of that file, in the cache's `delivered` folder.
When no take has the file any more, its arrays are packed again and the link goes, since the file is the larger.
"""

import contextlib
import functools
import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vitriol.shot.cache.blobs import Blobs, bytes_of
from vitriol.shot.cache.drafts import Item, type_read
from vitriol.shot.cache.store import FrameStore, UnusableFrame
from vitriol.shot.output.names import DELIVERED_FILES

_MOST_COLUMNS = 4


def refer(cache: Path, file: Path, crc: int, frame: int, stores: Iterable[FrameStore]) -> None:
    """Replace the blobs of a frame that a delivered file holds by references. They stay if it cannot be linked."""
    link = cache / DELIVERED_FILES / f"{crc:08x}-{file.stat().st_size}"
    if link.exists():
        return
    data = file.read_bytes()
    places_of = _places_in(data)
    for store in stores:
        with contextlib.suppress(UnusableFrame, OSError, ValueError):
            for item in store.blob_items(frame):
                places = places_of(item) if store.blobs.is_packed_and_unshared(item["blob"]) else []
                values = bytes_of(store.blobs.read(item)) if places else b""
                if (offset := next((at for at in places if data.startswith(values, at)), None)) is not None:
                    if not link.exists():
                        link.parent.mkdir(exist_ok=True)
                        os.link(file, link)
                    store.blobs.refer(item, link.name, offset, values)
            store.blobs.hold_only(())


def take_back(cache: Path) -> None:
    """Pack again the arrays of files that have been edited or that no take has."""
    going = {link.name: list[_Referred]() for link in (cache / DELIVERED_FILES).glob("*") if _is_spare(link)}
    for referred in _referred_in((*cache.glob("*/arrays"), *cache.glob("*/*/arrays")) if going else ()):
        going.get(referred.where["file"], []).append(referred)
    for link in sorted(going, key=lambda link: len(going[link])):  # On a full disk, each makes room for the next.
        for referred in going[link]:
            _take_back(cache, *referred)
        (cache / DELIVERED_FILES / link).unlink(missing_ok=True)


def take_back_entry(entry: Path) -> None:
    """Pack again all of an entry's arrays, as far as the delivered files still hold them."""
    for referred in _referred_in(entry.rglob("arrays")):
        _take_back(entry.parent, *referred)


def has_lost_arrays(entry: Path) -> bool:
    """Say whether any of an entry's arrays is no longer where a delivered file had it."""
    return not all(blobs.is_sound(name) for blobs, name, _ in _referred_in(entry.rglob("arrays")))


class _Referred(NamedTuple):
    blobs: Blobs
    name: str
    where: Item


def _referred_in(folders: Iterable[Path]) -> list[_Referred]:
    return [_Referred(blobs, *found) for blobs in map(Blobs, folders) for found in blobs.references().items()]


def _take_back(cache: Path, blobs: Blobs, name: str, where: Item) -> None:
    """A layer that was written anew over its file still has the arrays that were not edited, at other offsets."""
    if not blobs.take_back(name, where):
        with contextlib.suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            places = _places_in((cache / DELIVERED_FILES / where["file"]).read_bytes())(where)
            any(blobs.take_back(name, {**where, "offset": offset}) for offset in places)


def _is_spare(link: Path) -> bool:
    status = link.stat()
    return status.st_nlink == 1 or not link.name.endswith(f"-{status.st_size}")


def _places_in(data: bytes) -> Callable[[Item], list[int]]:
    """Return what gives the offsets at which an array may lie in a file's data, going by its shape alone."""
    words = np.frombuffer(data, "<u8", len(data) // 8)
    # In a layer, an array is aligned to eight bytes, and follows the number of its rows.
    after = functools.cache(lambda rows: (8 * np.flatnonzero(words == rows) + 8).tolist())

    def places(item: Item) -> list[int]:
        dtype, shape = type_read(item), item["shape"]
        if dtype == "<f4" and math.prod(shape[1:]) <= _MOST_COLUMNS:
            return after(shape[0])
        return [0] if dtype == "|u1" and shape == [len(data)] else []

    return places
