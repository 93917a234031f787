"""A run that was stored in each released format opens whole. Never store one of them again."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from api.storing import CELL, lattice, steps
from records import samples
from support import delivered

import vitriol as vt
from vitriol.core.record import copied, encode
from vitriol.shot.cache.store import VERSION, FrameStore


@pytest.fixture(scope="module", params=range(1, VERSION + 1))
def run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with zipfile.ZipFile(Path(__file__).with_name(f"cache_v{request.param}.zip")) as archive:
        archive.extractall(folder)
    return vt.open_run(folder)


def height_after(frames):
    return 2.05 - 9.81 / 2 * (frames / 24) ** 2


def test_its_frames_and_look_are_read(run):
    assert len(run) == 2 and run.made().items() >= {"fall": 2, "shelf": 2, "card": 2}.items()
    frame = run.frame(2)
    assert frame.keys() - {"dust"} == {"drops", "smoke", "card", "floor"}
    assert len(frame["drops"]) == 64 and (frame["drops"]["acidity"] == 0.5).all()
    assert frame["drops"].world_positions[:, 1].mean() == pytest.approx(height_after(2), abs=0.05 * CELL)
    assert frame["smoke"].grids["density"].sample([(0.2, 0.2, 0.2)]) == pytest.approx(24 * 2 / 24, rel=0.01)
    assert run.clips["fall"][2]["block"].distance(np.array([(1.1, 0.25, 0.1)])) == pytest.approx(0.05, abs=0.1 * CELL)
    assert tuple(run.delivery.materials["card"].color) == (0.1, 0.2, 0.3)
    assert tuple(run.delivery.camera.position) == (0, 1, 5)


def test_every_kind_of_record_is_read_as_it_was_made(run):
    stored, made = run.clips["shelf"][1]["samples"], samples()
    assert len(stored) > 50
    for tag, value in stored.items():
        assert encode(value, np.ndarray.tolist) == encode(copied(made[tag]), np.ndarray.tolist), tag


def test_its_checkpoint_goes_on_falling(run):
    world = run.clips["fall"][2]
    vt.Simulation(world, steps()).advance(1 / 24)
    assert world["water"].particles.world_positions[:, 1].mean() == pytest.approx(height_after(3), abs=0.05 * CELL)


@pytest.mark.parametrize("run", range(2, VERSION + 1), indirect=True)
def test_its_rounded_frames_and_their_checkpoints_are_read(run):
    for frame, world in enumerate(run.clips["haze"][n] for n in range(3)):
        np.testing.assert_allclose(world["dust"].particles["position"], lattice() + frame / 24, rtol=0, atol=CELL / 256)
    exact = FrameStore(next(run.out.glob("cache/haze-*"))).read_exact(2)
    np.testing.assert_allclose(exact["dust"].particles["position"], lattice() + 2 / 24, rtol=0, atol=1e-6)
    assert len(list(run.out.glob("cache/delivered/*"))) == 2


def test_its_delivered_files_hold_the_same_frames(run):
    np.testing.assert_allclose(delivered(run.out, "drops", "points")[1], run.frame(2)["drops"].world_positions)
    density = vt.load_volume(sorted(run.out.rglob("*.vdb"))[1]).grids["density"]
    assert density.sample([(0.2, 0.2, 0.2)]) == pytest.approx(2, rel=0.01)


@vt.shot_pass
def fall():
    raise AssertionError("A pinned pass is never set up.")


@vt.shot_pass
def lowest(clip):
    return lambda frame: {"drop": vt.Particles({"position": clip[frame]["water"].particles.world_positions[:1]})}


def test_its_simulation_can_be_pinned_under_a_new_pass(run, tmp_path):
    shutil.copytree(run.out, out := tmp_path / "out")
    pinned = vt.run(
        lambda _: vt.Delivery([lowest(fall())], frames=2), out=out, pins="fall", preview=False, device="cpu"
    )
    approved = run.clips["fall"][2]["water"].particles.world_positions[:1]
    assert pinned.frame(2)["drop"].world_positions == pytest.approx(approved)
