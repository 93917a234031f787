"""The cache reads delivered arrays from the delivered files, and loses nothing when those go or change."""

import errno
import itertools
import os
import shutil

import numpy as np
import pytest
from pxr import Sdf
from toy_shots import bake

import vitriol as vt
from vitriol.core.rounding import RoundedFrame
from vitriol.core.stepping import FrameReport
from vitriol.shot.cache import blobs
from vitriol.shot.cache.pruning import prune

COUNT, FRAMES = 20_000, 2
PACKED = FRAMES * COUNT * 3  # No less can hold the positions, which are noise.


def columns(frame, seed):
    random = np.random.default_rng([frame, seed])
    return {"position": random.random((COUNT, 3), np.float32), "velocity": np.zeros((COUNT, 3)), "mass": np.ones(COUNT)}


@vt.shot_pass
def dust(seed):
    return lambda frame: RoundedFrame({"dust": vt.Particles(columns(frame, seed))}, 0.125)


def shot(take, pattern: int = 0):
    return vt.Delivery([dust(pattern)], frames=FRAMES)


def stored(cache):
    return sum(file.stat().st_size for file in cache.glob("dust-*/arrays/*"))


def assert_whole(clip, seed=0):
    for frame in range(1, FRAMES + 1):
        expected = np.rint(columns(frame, seed)["position"] * 1024) / 1024
        np.testing.assert_array_equal(clip[frame]["dust"]["position"], expected, strict=True)


def test_a_delivered_array_is_on_disk_once_and_outlives_its_take(tmp_path):
    bake(shot, tmp_path)
    assert stored(tmp_path / "cache") < PACKED / 20
    layers = {file.stat().st_ino for file in tmp_path.glob("frames/*.usdc")}
    assert {file.stat().st_ino for file in tmp_path.glob("cache/delivered/*")} == layers
    shutil.rmtree(tmp_path / "frames")
    bake(shot, tmp_path)
    assert {file.stat().st_ino for file in tmp_path.glob("frames/*.usdc")} == layers
    for name in ("frames", "takes"):
        shutil.rmtree(tmp_path / name)
    assert_whole(vt.open_run(tmp_path).clips["dust"])
    assert "dust" not in bake(shot, tmp_path)[1].made
    assert_whole(vt.open_run(tmp_path).clips["dust"])


def test_the_arrays_of_a_superseded_draft_are_packed_again_as_they_were(tmp_path):
    bake(shot, tmp_path / "packed", cache=tmp_path / "elsewhere")
    (packed,) = tmp_path.glob("elsewhere/dust-*")
    assert stored(tmp_path / "elsewhere") > PACKED and not (tmp_path / "elsewhere/delivered").exists()
    first = bake(shot, out := tmp_path / "out")[0]
    bake(shot, out, parameters={"pattern": 1})
    assert len(list(out.glob("cache/delivered/*"))) == FRAMES
    for file in packed.glob("arrays/*"):
        assert (out / "cache" / packed.name / "arrays" / file.name).read_bytes() == file.read_bytes()
    assert_whole(first.clips["dust"])


@pytest.mark.parametrize("harm", ["flip", "truncate"])
def test_a_frame_whose_delivered_file_is_overwritten_is_made_again(tmp_path, harm):
    bake(shot, tmp_path)
    data = bytearray((file := tmp_path / "frames/shot.0002.usdc").read_bytes())
    data[data.index(vt.open_run(tmp_path).clips["dust"][2]["dust"]["position"].tobytes()) + 999] ^= 1
    file.write_bytes(data[: 1000 if harm == "truncate" else None])
    with pytest.raises(vt.VitriolError, match="Frame 2 of 'dust' is not in the cache, or is damaged"):
        vt.open_run(tmp_path).clips["dust"][2]
    assert_whole(bake(shot, tmp_path)[0].clips["dust"])


def test_a_layer_that_is_edited_and_saved_costs_no_frame(tmp_path):
    bake(shot, tmp_path)
    layer = Sdf.Layer.FindOrOpen(str(tmp_path / "frames/shot.0002.usdc"))
    Sdf.CreatePrimInLayer(layer, "/mine")
    layer.Save()
    del layer
    result, tally = bake(shot, tmp_path)
    assert "dust" not in tally.made
    assert_whole(result.clips["dust"])


def test_a_pinned_pass_has_its_own_arrays(tmp_path):
    bake(shot, tmp_path)
    bake(shot, tmp_path, parameters={"pattern": 1}, pins=["dust"])
    for file in tmp_path.glob("cache/delivered/*"):
        file.write_bytes(b"")
    assert_whole(vt.open_run(tmp_path).clips["dust"])


class Drift:
    def __init__(self, seed):
        self.world = RoundedFrame({"dust": vt.Particles(columns(0, seed))}, 0.125)

    def advance(self, duration, seed=0):
        moved = columns(0, 0) | {"position": self.world["dust"]["position"] * np.float32(0.9)}
        self.world = RoundedFrame({"dust": vt.Particles(moved)}, 0.125)
        return FrameReport()


@vt.shot_pass
def drift(seed):
    return Drift(seed)


def both(take, pattern: int = 0):
    return vt.Delivery([dust(pattern), drift(pattern + 5).select(drift="dust")], frames=3)


def positions(run):
    return [run.frame(frame)[name]["position"].copy() for frame in (1, 2, 3) for name in ("dust", "drift")]


@pytest.mark.parametrize("harm", ["zero", "truncate", "delete"])
def test_pinning_makes_again_the_frames_whose_files_were_overwritten(tmp_path, harm):
    before = positions(bake(both, tmp_path, parameters={"pattern": 2}, seed=3)[0])
    for file in tmp_path.glob("frames/shot.000[13].usdc"):
        file.write_bytes(bytes(0 if harm == "truncate" else file.stat().st_size))
    if harm == "delete":
        shutil.rmtree(tmp_path / "cache/delivered")
    with pytest.raises(vt.VitriolError, match="Frame 3 of 'drift' is not in the cache, or is damaged"):
        vt.open_run(tmp_path).clips["drift"][3]
    run, tally = bake(both, tmp_path, parameters={"pattern": 1}, pins=["dust", "drift"])
    np.testing.assert_array_equal(positions(run), before)
    assert sum("of the pinned" in line for line in tally.lines) == 2 and run.report["complete"]


def recoded(take):
    return vt.Delivery([dust(7)], frames=FRAMES)


def test_a_pin_finds_its_arrays_in_a_layer_that_was_exported_over_its_file(tmp_path):
    bake(shot, tmp_path)
    layer = Sdf.Layer.OpenAsAnonymous(str(file := tmp_path / "frames/shot.0002.usdc"))
    spec = Sdf.AttributeSpec(Sdf.CreatePrimInLayer(layer, "/a"), "mine", Sdf.ValueTypeNames.DoubleArray)
    spec.default = np.random.default_rng(0).random(999).tolist()
    layer.Export(str(tmp_path / "edited.usdc"))
    del layer, spec
    shutil.copyfile(tmp_path / "edited.usdc", file)
    with pytest.raises(vt.VitriolError, match="is damaged"):
        vt.open_run(tmp_path).clips["dust"][2]
    assert_whole(bake(recoded, tmp_path, pins=["dust"])[0].clips["dust"])


def test_a_pin_whose_frame_cannot_be_made_again_stops_at_once_and_its_remedy_works(tmp_path):
    bake(shot, tmp_path)
    (file := tmp_path / "frames/shot.0002.usdc").write_bytes(bytes(file.stat().st_size))
    with pytest.raises(vt.VitriolError, match="has lost frame 2, whose delivered file was overwritten"):
        bake(recoded, tmp_path, pins=["dust"])
    assert vt.open_run(tmp_path).report["complete"]
    bake(shot, tmp_path)
    assert_whole(bake(recoded, tmp_path, pins=["dust"])[0].clips["dust"])


def test_a_copied_folder_is_whole_and_pruning_drops_its_spare_files(tmp_path):
    bake(shot, tmp_path / "first")
    shutil.copytree(tmp_path / "first", copy := tmp_path / "copy")
    shutil.rmtree(tmp_path / "first")
    assert_whole(vt.open_run(copy).clips["dust"])
    prune(copy)
    assert not list(copy.glob("cache/delivered/*"))
    assert_whole(vt.open_run(copy).clips["dust"])


def test_a_disk_without_links_keeps_the_packed_arrays(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    assert_whole(bake(shot, tmp_path)[0].clips["dust"])
    assert stored(tmp_path / "cache") > PACKED


def test_pruning_a_full_disk_makes_its_own_room(tmp_path, monkeypatch):
    bake(shot, tmp_path)
    for name in ("frames", "takes"):
        shutil.rmtree(tmp_path / name)

    def used():
        return stored(tmp_path / "cache") + sum(file.stat().st_size for file in tmp_path.glob("cache/delivered/*"))

    def write(path, pieces, write=blobs.write_atomically):
        if used() + sum(map(len, pieces)) > size:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, pieces)

    monkeypatch.setattr(blobs, "write_atomically", write)
    size = used()
    with pytest.raises(vt.VitriolError, match="no room"):
        prune(tmp_path)
    assert_whole(vt.open_run(tmp_path).clips["dust"])
    size += COUNT * 3 * 2  # One frame's codes fit, but not two.
    prune(tmp_path)
    assert not list(tmp_path.glob("cache/delivered/*"))
    assert_whole(vt.open_run(tmp_path).clips["dust"])


def test_ctrl_c_while_arrays_and_references_are_swapped_leaves_both_takes_whole(tmp_path, monkeypatch):
    def write(path, pieces, write=blobs.write_atomically):
        if path.exists() and next(swaps) == stop:
            raise KeyboardInterrupt
        write(path, pieces)

    for stop in range(2 * FRAMES):  # The first take's arrays are packed again, and then the second's are referred to.
        first, swaps = bake(shot, out := tmp_path / str(stop))[0], itertools.count()
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(blobs, "write_atomically", write)
            bake(shot, out, parameters={"pattern": 1})
        second = vt.open_run(out)
        assert second.report["complete"]
        assert_whole(second.clips["dust"], 1)
        assert "dust" not in bake(shot, out)[1].made
        assert_whole(first.clips["dust"])
