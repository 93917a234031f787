import functools
import json
import struct
import subprocess
import sys
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from records import samples

from vitriol.core import record
from vitriol.core.lasting import ConstantArray
from vitriol.core.rounding import RoundedFrame
from vitriol.shot.cache import side_by_side, store
from vitriol.shot.cache.blobs import Blobs
from vitriol.shot.cache.drafts import Draft
from vitriol.shot.cache.store import FrameStore, UnusableFrame


@given(arrays.arrays(st.sampled_from(["f4", "f8", "i4", "u1", "?"]), arrays.array_shapes(min_dims=0, min_side=0)))
def test_arrays_come_back_as_they_were(tmp_path_factory, array):
    entry = FrameStore(tmp_path_factory.mktemp("entry"))
    entry.write(1, {"a": array.T, "b": (1, "two")}, {})
    frame = entry.read(1)
    np.testing.assert_array_equal(frame["a"], array.T, strict=True)
    assert frame["b"] == (1, "two") and frame["a"].flags.writeable


def test_an_unchanging_array_is_stored_once(tmp_path):
    entry, rock = FrameStore(tmp_path), np.random.default_rng(0).random(100_000)
    for frame in range(10):
        entry.write(frame, {"rock": rock.copy(), "frame": frame}, {})
    assert sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file()) < 1.05 * rock.nbytes


def test_a_constant_array_is_written_and_read_once_and_again_if_its_file_is_lost(tmp_path, monkeypatch):
    entry, run = FrameStore(tmp_path), np.random.default_rng(0).random(100_000)
    entry.write(0, run.view(ConstantArray), {})
    with monkeypatch.context() as patched:
        patched.delattr(Blobs, "write")
        entry.write(1, run.view(ConstantArray), {})
    first, second = entry.read(0), entry.read(1)
    assert np.shares_memory(first, second) and not second.flags.writeable and np.array_equal(second, run)
    next((tmp_path / "arrays").iterdir()).unlink()
    entry.write(2, run.view(ConstantArray), {})
    assert np.array_equal(FrameStore(tmp_path).read(2), run)


@pytest.mark.parametrize("size", [40_000, 4_000_000], ids=["in turn", "side by side"])
def test_arrays_with_one_checksum_stay_apart(tmp_path, size):
    # Any message followed by its own CRC-32 has the same CRC-32.
    messages = [bytes([value]) * size for value in (1, 2)]
    twins = [np.frombuffer(data + zlib.crc32(data).to_bytes(4, "little"), np.uint8) for data in messages]
    assert zlib.crc32(twins[0]) == zlib.crc32(twins[1])
    FrameStore(tmp_path).write(1, twins, {})
    np.testing.assert_array_equal(FrameStore(tmp_path).read(1), twins)


def test_the_files_are_the_same_on_any_number_of_threads(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    frame = RoundedFrame({name: random.random((400_000, 3), np.float32) for name in ("points", "normal", "own")}, 0.1)
    files = []
    for threads in (1, 4):
        monkeypatch.setattr(side_by_side, "current_device", functools.partial(SimpleNamespace, threads=threads))
        FrameStore(folder := tmp_path / str(threads) / "entry").write(1, Draft(frame, True), {}, checkpoint=True)
        files.append({file.name: file.read_bytes() for file in folder.rglob("*") if file.is_file()})
    assert len(files[0]) == 5 and files[0] == files[1]
    np.testing.assert_array_equal(list(FrameStore(folder).read_exact(1).values()), list(frame.values()))


def test_damage_to_any_byte_is_noticed(tmp_path):
    FrameStore(tmp_path).write(1, {"a": np.arange(4)}, {})
    file = tmp_path / "00001.frame"
    data = file.read_bytes()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]):
            file.write_bytes(damaged)
            with pytest.raises(UnusableFrame):
                FrameStore(tmp_path).read(1)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    def pieces():
        yield b"new"
        raise KeyboardInterrupt

    (tmp_path / "file").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        store.write_atomically(tmp_path / "file", pieces())
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def forged(folder, value, change):
    """Return an entry whose frame has had its header changed, with a checksum to match."""
    FrameStore(folder).write(1, value, {})
    data = (folder / "00001.frame").read_bytes()
    end = 24 + int.from_bytes(data[12:20], "little")
    change(header := json.loads(data[24:end]))
    text = json.dumps(header).encode()
    (folder / "00001.frame").write_bytes(
        data[:12] + struct.pack("<QI", len(text), zlib.crc32(text)) + text + data[end:]
    )
    return FrameStore(folder)


@pytest.mark.parametrize(
    "value",
    [
        {"record": "no such class", "fields": {}},
        {"record": "mesh", "fields": []},
        {"record": "mesh", "fields": {"points": 1, "faces": 2}},
        {"record": "tiles", "fields": {"coords": [10**400] * 3}},
        {"record": "sky", "fields": {"intensity": -1.0}},
        [{"array": 0}, {"array": 0}],
    ],
)
def test_a_sound_header_with_an_impossible_value_is_unusable(tmp_path, value):
    assert forged(tmp_path, np.zeros(0), lambda header: None).read(1).shape == (0,)
    with pytest.raises(UnusableFrame):
        forged(tmp_path, np.zeros(0), lambda header: header.update(value=value)).read(1)


@pytest.mark.parametrize("array", [{"dtype": "(,"}, {"dtype": "<U0", "shape": [10**9]}, {"shape": [0, 10**400]}])
def test_a_sound_header_with_an_impossible_array_is_unusable(tmp_path, array):
    with pytest.raises(UnusableFrame):
        forged(tmp_path, np.zeros(0), lambda header: header["arrays"][0].update(array)).header(1)


def test_every_record_comes_back_as_it_was(tmp_path):
    values = samples()
    assert values.keys() == {tag for tag, kind in record._classes.items() if kind.__module__.startswith("vitriol.")}
    entry = FrameStore(tmp_path)
    del values["patched"], values["lasting"], values["compact"]  # Each is read back as the mesh that it stands for.
    assert entry.write(1, values, {}).digest == entry.write(1, entry.read(1), {}).digest


@pytest.mark.slow
def test_a_process_that_only_reads_frames_knows_every_record_class():
    def tags(modules):
        code = f"import {modules}, vitriol.core.record as r; print(sorted(r._classes.keys() - {{'order', 'task'}}))"
        return subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout

    assert tags("vitriol.shot.cache.record_classes") == tags("vitriol._api, vitriol.effects.damage")
