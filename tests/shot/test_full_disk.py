"""Writes that the system cuts short, at every stage of a run. A limit on a file's size stands in for a full disk."""

import contextlib
import resource

import numpy as np
import pytest
from toy_shots import bake, quad, rain

import vitriol as vt
from vitriol.core.field import Field
from vitriol.core.tiles import Tiles
from vitriol.formats.exr import write_exr
from vitriol.formats.movie import write_movie, write_sheet
from vitriol.shot.output.folder import OutputFolder


@contextlib.contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@vt.shot_pass
def dressed():
    def frame(n):
        smoke = Field.filled(Tiles(np.zeros((1, 3), int)), 0.1)
        smoke.values[1024:] = np.random.default_rng(n).random(512)
        texels = smoke.values[:1280].reshape(1, 16, 16, 5)
        return {"a": quad(n), "a/b": vt.Ptex.of(texels), "smoke": vt.Volume({"density": smoke})}

    return frame


def shot(take):
    return vt.Delivery([rain().select(particles="drops"), dressed()], frames=2)


def delivery(out):
    return {file.name: file.read_bytes() for name in ("*.usd?", "[fpv]*/*") for file in out.glob(name)}


@pytest.mark.parametrize("simulated", [False, True])
def test_a_run_that_is_given_more_and_more_room_ends_as_one_that_had_enough(tmp_path, simulated):
    whole, out, stops = delivery(bake(shot, tmp_path / "whole")[0].out), tmp_path / "out", 0
    for name in ("rain", "dressed") if simulated else ():
        bake(shot, out, passes=name)
    for size in np.geomspace(100, 30_000 if simulated else 300_000, 20).astype(int).tolist():
        finished = set(out.glob("cache/*/*.frame"))
        try:
            with room_for(size):
                bake(shot, out)
        except vt.VitriolError as error:
            assert "no room" in str(error)
            stops += 1
        assert finished <= set(out.glob("cache/*/*.frame")) and delivery(out).items() <= whole.items()
    assert stops > 10 and delivery(out) == whole and len(whole) == 9
    assert not [*out.rglob("*.part"), *out.rglob("*.edited*")]


@pytest.mark.parametrize("name", ["a.mp4", "a.png", "a.exr", "a.usda", "a.usdc"])
def test_no_library_passes_off_a_cut_file_as_whole(tmp_path, name):
    from vitriol.formats.usd_out.frames import write_frame

    picture = np.random.default_rng(0).integers(0, 255, (40, 16, 3), np.uint8)
    write = {
        "a.mp4": lambda file: write_movie(file, [picture] * 2, 24),
        "a.png": lambda file: write_sheet(file, {"1": picture}, "a"),
        "a.exr": lambda file: write_exr(file, {"R": picture[..., 0]}),
    }.get(name, lambda file: write_frame(file, {"a": quad()}, {"a": "/shot/a"}, 24) and None)
    write(tmp_path / name)
    size, folder = (tmp_path / name).stat().st_size, OutputFolder(tmp_path / "out")
    for room in (100, size // 2, size - 1):
        with pytest.raises(vt.VitriolError, match="no room"), folder.opened(), room_for(room):
            folder.publish(name, write)
        assert not (folder.path / name).exists()


def test_a_file_written_after_a_cut_line_of_the_journal_is_still_the_runs_own(tmp_path):
    with (folder := OutputFolder(tmp_path)).opened():
        with pytest.raises(OSError), room_for(20):
            folder.publish("a", lambda file: file.write_text("a"))
        folder.publish("report.json", lambda file: file.write_text("stopped"))
    with (folder := OutputFolder(tmp_path)).opened():
        folder.publish("report.json", lambda file: file.write_text("done"))
    assert (tmp_path / "report.json").read_text() == "done"
