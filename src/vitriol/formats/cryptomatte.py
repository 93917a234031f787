"""Cryptomatte layers, by version 1.2 of Friedman and Jones's specification."""

import json
import struct
from collections.abc import Mapping

import numpy as np

_WORD = 0xFFFFFFFF


def murmur3(data: bytes) -> int:
    """Return Appleby's MurmurHash3, of 32 bits and with a seed of 0."""

    def turned(word: int, bits: int) -> int:
        return ((word & _WORD) << bits | (word & _WORD) >> 32 - bits) & _WORD

    def scrambled(chunk: bytes) -> int:
        return turned(int.from_bytes(chunk, "little") * 0xCC9E2D51, 15) * 0x1B873593 & _WORD

    state, whole = 0, len(data) & ~3
    for at in range(0, whole, 4):
        state = (turned(state ^ scrambled(data[at : at + 4]), 13) * 5 + 0xE6546B64) & _WORD
    state ^= scrambled(data[whole:]) ^ len(data)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ state >> shift) * factor & _WORD
    return state


def id_of(name: str) -> int:
    """Return the bits of a name's float, which is never denormal, infinite or NaN."""
    bits = murmur3(name.encode(errors="replace"))
    return bits ^ 1 << 23 if bits >> 23 & 255 in (0, 255) else bits


def renamed(ranks: np.ndarray, names: Mapping[str, str]) -> np.ndarray:
    """Return (height, width, ranks, 2) ids and coverages under new `names`. Those that share one are merged."""
    old, new = np.array([(0, 0), *sorted((id_of(a), id_of(b)) for a, b in names.items())], np.uint32).T
    given, cover = np.ascontiguousarray(ranks[..., 0]).view(np.uint32), ranks[..., 1].copy()
    place = np.searchsorted(old, given).clip(max=len(old) - 1)
    ids = np.where(old[place] == given, new[place], given)
    for later in range(1, ids.shape[-1]):
        for earlier in range(later):
            moved = cover[..., later] * (ids[..., later] == ids[..., earlier])
            cover[..., earlier] += moved
            cover[..., later] -= moved
    pairs = np.stack([(ids * (cover > 0)).view(np.float32), cover], -1)
    return np.take_along_axis(pairs, np.argsort(-cover, -1, kind="stable")[..., None], -2)


def layer_of(kind: str, ranks: np.ndarray, names: set[str]) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Return the channels and the header's attributes of the Cryptomatte `kind`, whose manifest has `names`."""
    planes = np.moveaxis(ranks.reshape(*ranks.shape[:2], -1), 2, 0)
    channels = {f"{kind}{n // 4:02d}.{'rgba'[n % 4]}": plane for n, plane in enumerate(planes)}
    manifest = json.dumps({name: struct.pack(">I", id_of(name)).hex() for name in sorted(names)})
    facts = {"name": kind, "hash": "MurmurHash3_32", "conversion": "uint32_to_float32", "manifest": manifest}
    return channels, {f"cryptomatte/{id_of(kind) >> 4:07x}/{key}": value for key, value in facts.items()}
