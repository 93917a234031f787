"""Frames are rounded, and yet a simulation that is resumed goes on from exactly where it was."""

import os
import time

import numpy as np
import pytest
from toy_shots import Tally, bake

import vitriol as vt
from vitriol.core.record import copied
from vitriol.core.stepping import NaNError
from vitriol.shot.cache import pass_cache
from vitriol.shot.cache.drafts import Draft
from vitriol.shot.cache.store import FrameStore

CELL, COUNT = 0.1, 3000


def cloud():
    world, random = vt.World(drops=vt.Liquid(CELL)), np.random.default_rng(0)
    world["drops"].particles.add(random.uniform(0.1, 0.9, (COUNT, 3)), velocity=random.normal(size=(COUNT, 3)))
    return world


def scramble(world, clock):
    """The logistic map, which soon makes much of any error."""
    position = world["drops"].particles["position"]
    position[:] = np.float32(3.99) * position * (1 - position)
    os.write(1, b".")


@vt.shot_pass
def chaos(*more):
    return vt.Simulation(cloud(), [scramble, *more], max_substeps=1)


def shot(take):
    return vt.Delivery([chaos().select(drops="drops")])


@pytest.fixture(autouse=True)
def often(monkeypatch):
    monkeypatch.setattr(pass_cache, "CHECKPOINT_FRAMES", 4)


@pytest.fixture
def steps(capfd):
    """Gives the number of steps since it was last called."""
    return lambda: capfd.readouterr().out.count(".")


def run(folder, frames, shot=shot, **more):
    result, tally = bake(shot, folder, frames=frames, passes="chaos", **more)
    return [world["drops"].particles["position"] for world in result.clips["chaos"]], tally


def exact(frames):
    simulation, made = vt.Simulation(cloud(), [scramble], max_substeps=1), []
    for _ in range(frames):
        simulation.advance(1 / 24)
        made.append(simulation.world["drops"].particles["position"].copy())
    return made


def assert_unbroken(frames):
    """Each must be the exact one, on a grid of the power of two that is next below a 128th of a cell."""
    np.testing.assert_array_equal(frames, np.rint(np.array(exact(len(frames))) * 2048) / 2048)


def checkpoints(folder):
    return sorted(file.stem for file in folder.glob("cache/chaos-*/*.exact"))


def test_readers_get_rounded_frames_even_where_there_are_checkpoints(tmp_path):
    assert_unbroken(run(tmp_path, 10)[0])
    assert checkpoints(tmp_path) == ["00000", "00004", "00008", "00010"]


def test_a_run_is_lengthened_from_its_last_frame(tmp_path, steps):
    run(tmp_path, 6)
    steps()
    frames = run(tmp_path, 20)[0]
    assert steps() == 14
    assert_unbroken(frames)


@pytest.mark.parametrize("harm", ["none", "delete", "flip", "swap"])
def test_a_lost_frame_is_made_again_from_the_last_sound_checkpoint(tmp_path, steps, harm):
    run(tmp_path, 12)
    (entry,) = tmp_path.glob("cache/chaos-*")
    (entry / "00011.frame").unlink()
    data = (file := entry / "00008.exact").read_bytes()
    file.unlink()
    if harm != "delete":
        wrong = {"flip": data[:-1] + bytes([data[-1] ^ 1]), "swap": (entry / "00004.exact").read_bytes()}
        file.write_bytes(wrong.get(harm, data))
    steps()
    frames = run(tmp_path, 12)[0]
    assert steps() == (3 if harm == "none" else 7) and file.read_bytes() == data
    assert_unbroken(frames)


def test_ctrl_c_loses_no_step(tmp_path, steps):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, 12, progress=Tally(stop_at=("chaos", 7)))
    assert checkpoints(tmp_path) == ["00000", "00004", "latest"]
    frames = run(tmp_path, 12)[0]
    assert steps() == 12 and "latest" not in checkpoints(tmp_path)
    assert_unbroken(frames)


@pytest.mark.parametrize(("seconds", "repeated"), [(1e9, 3), (0, 0)])
def test_a_kill_loses_steps_only_if_they_were_quick(tmp_path, monkeypatch, steps, seconds, repeated):
    monkeypatch.setattr(pass_cache, "_LATEST_SECONDS", seconds)
    monkeypatch.setattr(pass_cache.PassCache, "pause", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, 12, progress=Tally(stop_at=("chaos", 7)))
    frames = run(tmp_path, 12)[0]
    assert steps() == 12 + repeated
    assert_unbroken(frames)


def test_a_note_steps_on_from_the_checkpoint_before_it(tmp_path, steps):
    def noted(take, start: float = 9.0):
        fill = vt.Fill("drops", vt.Box((0.2, 0.2, 0.2), (0.4, 0.4, 0.4)), time=start)
        return vt.Delivery([chaos(fill).select(drops="drops")])

    run(tmp_path, 12, noted)
    steps()
    frames = run(tmp_path, 12, noted, parameters={"start": 10.5 / 24})[0]
    assert steps() == 4
    for one, other in zip(frames, run(tmp_path / "new", 12, noted, parameters={"start": 10.5 / 24})[0], strict=True):
        np.testing.assert_array_equal(one, other)


def test_slow_frames_have_checkpoints_more_often_and_repeating_them_is_announced(tmp_path, monkeypatch, steps):
    def write(cache, frame, value, facts, *more, write=pass_cache.PassCache.write):
        write(cache, frame, value, facts | {"seconds": 110.0}, *more)

    monkeypatch.setattr(pass_cache, "CHECKPOINT_FRAMES", 24)
    monkeypatch.setattr(pass_cache.PassCache, "write", write)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, 10, progress=Tally(stop_at=("chaos", 5)))
    run(tmp_path, 10)
    assert checkpoints(tmp_path) == ["00000", "00003", "00006", "00009", "00010"]
    next(tmp_path.glob("cache/chaos-*/00009.frame")).unlink()
    steps()
    frames, tally = run(tmp_path, 10)
    assert steps() == 3 and any("repeats its frames from 7" in line and "220 s" in line for line in tally.lines)
    assert_unbroken(frames)


def test_a_gpu_has_a_checkpoint_on_every_frame(tmp_path, monkeypatch):
    monkeypatch.setattr(pass_cache, "gpu_in_use", lambda: True)
    run(tmp_path, 3)
    assert checkpoints(tmp_path) == ["00000", "00001", "00002", "00003"]


def test_steps_that_do_not_repeat_go_on_from_the_stored_frame_with_a_warning(tmp_path):
    def jolt(world, clock):
        world["drops"].particles["velocity"][:, 0] += time.perf_counter_ns() % 99_991

    def unsteady(take):
        return vt.Delivery([chaos(jolt).select(drops="drops")])

    before = run(tmp_path, 7, unsteady)[0]
    next(tmp_path.glob("cache/chaos-*/00007.exact")).unlink()
    after, tally = run(tmp_path, 8, unsteady)
    assert any("did not repeat its frames" in line and "frame 7" in line for line in tally.lines)
    np.testing.assert_array_equal(after[:7], before)
    np.testing.assert_array_equal(after[7], np.rint(np.float32(3.99) * after[6] * (1 - after[6]) * 2048) / 2048)


def test_the_step_that_made_a_nan_is_named_from_the_exact_world(tmp_path):
    seventh = float(exact(7)[-1][0, 0])

    def poison(world, clock):
        if world["drops"].particles["position"][0, 0] == seventh:
            world["drops"].particles["velocity"][0] = np.nan

    with pytest.raises(vt.VitriolError, match="poison") as error:
        run(tmp_path, 8, lambda take: vt.Delivery([chaos(poison).select(drops="drops")]))
    assert not isinstance(error.value, NaNError)


def test_a_gas_is_read_within_the_stated_bounds_and_resumed_exactly(tmp_path):
    gas, random = vt.Gas(0.02), np.random.default_rng(0)
    gas.cover(random.uniform(0, 0.5, (200, 3)))
    gas.channels[:, 1024:] = random.random((8, gas.size - 1024)) ** 4 * np.c_[[9e4, 0.86, 0.05, 0.1, 0, 1, 6, 1]]
    FrameStore(tmp_path).write(1, Draft(gas, rounding=True), {}, checkpoint=True)
    read = FrameStore(tmp_path).read(1)
    np.testing.assert_allclose(read.field("temperature").values, gas.field("temperature").values, rtol=0.002)
    np.testing.assert_allclose(read.field("density").values, gas.field("density").values, rtol=0.004, atol=4e-5 / 0.02)
    assert not np.array_equal(read.channels, gas.channels)
    np.testing.assert_array_equal(FrameStore(tmp_path).read_exact(1).channels, gas.channels)


def test_a_stored_gas_is_delivered_as_its_whole_fields_are():
    gas, random = vt.Gas(0.02), np.random.default_rng(0)
    gas.cover(random.uniform(0, 0.9, (60, 3)))
    tiles = random.random((8, len(gas.tiles), 512)) * (random.random((8, len(gas.tiles), 1)) < 0.4)
    gas.channels[:, 1024:] = tiles.reshape(8, -1)
    stored = copied(gas)
    for name in ("density", "temperature", "flame", "fuel"):
        whole = gas.field(name)
        for grid in (gas.delivered.grids[name], stored.delivered.grids[name]):
            assert 0 < len(grid.tiles) < len(gas.tiles)
            np.testing.assert_array_equal(grid.on(gas.tiles).values, whole.values)
    np.testing.assert_array_equal(stored.channels, gas.channels)
