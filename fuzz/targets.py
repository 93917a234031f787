"""For each reader: files to begin from, a way to damage them that its checksums miss, and how it is called."""

import contextlib
import json
import math
import re
import struct
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import Any
from unittest import mock

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.field import Field
from vitriol.core.mesh import Mesh
from vitriol.core.rounding import Precision, RoundedFrame
from vitriol.core.tiles import Tiles
from vitriol.core.volume import Volume
from vitriol.formats.ptex.files import Adjacency, Ptex, load_ptex, save_ptex
from vitriol.formats.vdb import encoding as vdb_bytes
from vitriol.formats.vdb import writer as vdb_writer
from vitriol.formats.volumes import load_volume, save_volume
from vitriol.shot.cache import store
from vitriol.shot.cache.drafts import Draft

Mutate = Callable[[bytes], bytes]
_EXTREMES = [
    *(struct.pack("<I", n) for n in (0, 1, 4096, 1 << 16, 1 << 23, 1 << 30, (1 << 31) - 1, 1 << 31, (1 << 32) - 1)),
    *(struct.pack("<q", n) for n in (-1, -(1 << 63), (1 << 63) - 1, 1 << 40)),
    *(struct.pack("<f", x) for x in (np.nan, np.inf, -1, 3e38, 1e-45)),
    *(struct.pack("<d", x) for x in (np.nan, 1e-300, 1e-30, 1e-4, 0.7, -1, 1e4, 1e29)),
    *(bytes([n]) for n in range(17)),
]
_SHAPES = [[], [0], [1], [3], [0, 3], [1, 3], [9000], [10**9, 0], [0, 10**9], [10**9], [1] * 70, [-1], [2.0], [True]]
_TYPES = ["|b1", "|u1", "<i8", ">f4", "<f2", "<c8", "<U0", "<U1", "|S0", "|O", "<M8[s]", "(9999,9999)f8", "f4,i4", "("]
_ODD = [
    None, True, -1, 0, 1, 2**31, 10**9, 10**400, 0.5, 1e308, float("nan"), float("inf"), "", "~nobody0", "\0", "../x",
    [], {}, [[]], [10**9] * 3, {"tuple": [10**5] * 4}, {"items": []}, {"array": 0}, {"array": -1}, {"path": "/"},
]  # fmt: skip


class Packed:
    """A binary format with zlib streams in it. Some seeds only store theirs, so the contents can be changed."""

    refusal: type[Exception] = VitriolError

    def __init__(self, folder: Path) -> None:
        self.file = folder / "input"

    def mutated(self, data: bytes, random: Random, mutate: Mutate) -> bytes:
        if len(data) < 64 or random.random() < 0.15:
            return mutate(data)
        # Most of a sparse file is zeros, and offsets are stated in it, so aim near the rest and keep the length.
        changed, used = bytearray(data), np.flatnonzero(np.diff(np.frombuffer(data, np.uint8)))
        at = int(random.choice(used[: random.choice([100, 600, None])])) if len(used) else 0
        at = max(at + random.randint(-7, 1), 0)
        new = random.choice(_EXTREMES) if random.random() < 0.5 else mutate(data[at : at + 16])[:16]
        changed[at : at + len(new)] = new
        for stream in re.finditer(b"\x78\x01\x01", bytes(changed)):
            start = stream.end() + 4
            end = start + int.from_bytes(changed[stream.end() : stream.end() + 2], "little")
            if start <= at + 16 and at < end <= len(changed) - 4:
                changed[end : end + 4] = zlib.adler32(changed[start:end]).to_bytes(4, "big")
        return bytes(changed)


class Vdb(Packed):
    def seeds(self) -> Iterator[bytes]:
        tiles = Tiles(np.array([[0, 0, 0], [1, 0, 0]]), np.array([[2, 0, 0]]))
        smoke, surface = Field.filled(tiles, 0.1, 0, 1), Field.filled(tiles, 0.1, 0.3, -0.3)
        smoke.values[1024::37], surface.values[1024::41], surface.values[1030::50] = 0.5, 0.1, -0.3
        turned = vdb_bytes.text("AffineMap") + struct.pack(
            "<16d", 0.8, 0.6, 0, 0, -0.6, 0.8, 0, 0, 0, 0, 1, 0, *[0] * 4
        )
        variants = [
            {"compressor": vdb_bytes.compressor},
            {"compressor": lambda flags, half: lambda data: _raw_chunk(bytes(data), half)},
            {"_transform": lambda name, field: turned},
        ]
        for grids in ({"density": smoke}, {"surface": surface}, {"vel": (smoke,) * 3}, {"a": smoke, "b": surface}):
            for half, compression in ((False, "zip"), (True, "blosc")):
                for variant in variants:
                    with mock.patch.multiple(vdb_writer, **variant):
                        save_volume(self.file, Volume(grids), half, compression)
                    yield (data := self.file.read_bytes())
                    # As a stream it states no offsets, so its parts may change in length.
                    stream = data[:20] + b"\0" + data[21:]
                    yield stream.replace(vdb_bytes.text("unknown"), vdb_bytes.text("staggered"))

    def read(self, data: bytes) -> None:
        self.file.write_bytes(data)
        load_volume(self.file, unit="m", up="y")


class PtexFile(Packed):
    def seeds(self) -> Iterator[bytes]:
        random, compress = np.random.default_rng(0), zlib.compress
        quads = Mesh(random.random((6, 3)), np.array([[0, 1, 2, 3], [1, 0, 4, 5]]))
        metadata = {"name": "rock", "large": np.arange(300, dtype=np.int32)}
        tiled = np.zeros((1, 128, 256, 1), np.float32)
        tiled[0, 3, 4] = 1
        textures = [Ptex.of(tiled)]
        for dtype in ("u1", "u2", "f2", "f4"):
            faces = [(random.random(shape) * 200).astype(dtype) for shape in ((8, 8, 2), (2, 4, 2), (1, 1, 2))]
            textures += [Ptex.of(faces[:2], quads, alpha=1), Ptex.of(faces[::2], Adjacency.apart(2, 3))]
        for texture in [*textures, Ptex.of(faces, metadata=metadata)]:
            save_ptex(self.file, texture, compression="zip")
            yield self.file.read_bytes()
            with mock.patch("zlib.compress", lambda data, level=1: compress(data, 0 if len(data) < 2000 else level)):
                save_ptex(self.file, texture, compression="zip")
            yield self.file.read_bytes()

    def read(self, data: bytes) -> None:
        self.file.write_bytes(data)
        load_ptex(self.file, level=(0, 0, 1, 3)[zlib.crc32(data) % 4]).mesh()


class Cache:
    """An input is a frame's JSON, a zero byte, and its small arrays. The prefix and the checksums are made to fit."""

    refusal: type[Exception] = store.UnusableFrame

    def __init__(self, folder: Path) -> None:
        self.folder, self.file = folder / "entry", folder / "entry" / "00001.frame"
        self.parts: list[Any] = []

    def seeds(self) -> Iterator[bytes]:
        sys.path.append(str(Path(__file__).parents[1] / "tests"))
        from records import samples

        plain = {"text": np.array(["a", "bc"]), "large": np.arange(5000), "none": np.zeros((0, 3)), 1: (Path(), None)}
        ramp = np.linspace(-2, 2, 9000, dtype=np.float32).reshape(-1, 3)
        rounded = Draft(RoundedFrame({"ramp": ramp}, 1.0, ramp=Precision(2**-8, 5)), rounding=True)
        packed = [ramp[:300], np.arange(900).reshape(-1, 3)]
        for value in [plain, rounded, packed, *samples().values()]:
            store.FrameStore(self.folder).write(1, value, {"reach": [1, None]})
            data = self.file.read_bytes()
            length, rest = store._PREFIX.unpack_from(data)[2], data[store._PREFIX.size :]
            self.parts += [holder[key] for holder, key in _places(json.loads(rest[:length]))]
            yield rest[:length] + b"\0" + rest[length:]

    def mutated(self, data: bytes, random: Random, mutate: Mutate) -> bytes:
        text, _, arrays = data.partition(b"\0")
        try:
            header = json.loads(text)
            holder, key = random.choice(list(_places(header)))
            if (roll := random.random()) < 0.1:
                return mutate(data)
            if roll < 0.2:
                del holder[key]
            elif roll < 0.4:
                at, new = random.randrange(len(arrays)) & ~3, random.choice(_EXTREMES)
                arrays = (arrays[:at] + new + arrays[at + len(new) :])[: len(arrays)]
            elif roll < 0.5:
                item = random.choice(header["arrays"])
                item[name] = random.choice(
                    _SHAPES if (name := random.choice(["shape", "dtype"])) == "shape" else _TYPES
                )
            else:
                holder[key] = json.loads(json.dumps(random.choice(_ODD if roll < 0.75 else self.parts)))
            with contextlib.suppress(Exception):
                arrays = _fitted(header["arrays"], arrays)
            return json.dumps(header).encode() + b"\0" + arrays
        except (ValueError, LookupError, TypeError, RecursionError):
            return mutate(data)

    def read(self, data: bytes) -> None:
        text, _, arrays = data.partition(b"\0")
        prefix = store._PREFIX.pack(store._MAGIC, store.VERSION, len(text), zlib.crc32(text))
        self.file.write_bytes(data if data.startswith(store._MAGIC) else prefix + text + arrays)
        store.FrameStore(self.folder).header(1)
        store.FrameStore(self.folder).read(1)


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    """Yield every list or dictionary in some JSON, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def _fitted(items: list[Any], data: bytes) -> bytes:
    """Return as many bytes as the small arrays claim, and give each its checksum."""
    parts = []
    for item in items:
        if "blob" not in item:
            size = math.prod(map(int, item["shape"])) * np.dtype(item["dtype"]).itemsize
            size = min(item.get("packed", size), 100_000)
            part, data = data[:size].ljust(size, b"\0"), data[size:]
            item["crc"] = zlib.crc32(part)
            parts.append(part)
    return b"".join(parts)


def _raw_chunk(data: bytes, half: bool) -> bytes:
    return b"" if half and not data else struct.pack("<q", -len(data)) + data


TARGETS = {"vdb": Vdb, "ptex": PtexFile, "cache": Cache}
