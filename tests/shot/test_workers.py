import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import av
import numpy as np
import pytest
from openjd.model import decode_job_template
from PIL import Image
from support import command, delivered, vitriol
from toy_shots import Tally, shower

import vitriol as vt
from vitriol.cli import main
from vitriol.core.compute.device import Device
from vitriol.shot.workers.farming import do_step, write_job
from vitriol.shot.workers.settings import RunSettings

SHOT = '''
import os, signal, time
from pathlib import Path
import numpy as np
import vitriol as vt
from vitriol.shot.cache.read_hooks import unrecorded

def note(*words):
    with open(Path(__file__).parent / "made.log", "a") as log:
        print(*words, os.getpid(), file=log)

class Rise:
    def __init__(self, speed):
        self.world, self.speed = {"height": 0.0, "frame": 0}, speed

    def advance(self, duration, seed=0):
        from vitriol.core.stepping import FrameReport
        self.world = {"height": self.world["height"] + self.speed * duration, "frame": self.world["frame"] + 1}
        note("rise", self.speed, self.world["frame"])
        return FrameReport()

@vt.shot_pass
def rise(speed):
    return Rise(speed)

def is_first(marker):
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True

def company(fate, frame):
    """Wait until a second process is at work, and meet one's fate once."""
    folder = Path(__file__).parent
    if frame == 1:  # No second process joins a pass before it has a frame.
        return
    (folder / f"{os.getpid()}.here").touch()
    deadline = time.monotonic() + 90
    while len(list(folder.glob("*" + ".here"))) < 2 and time.monotonic() < deadline:
        time.sleep(0.02)
    time.sleep(0.05)
    if fate == "killed" and not (folder / f"{os.getpid()}.spared").exists() and is_first(folder / "dead"):
        os.kill(os.getpid(), signal.SIGKILL)
    if fate == "wrong" and frame == 8:
        # The run may meet the error before a worker has stored the frames that it locked.
        while len(list(folder.parent.glob("out/cache/tile-*/*.frame"))) < 7 and time.monotonic() < deadline:
            time.sleep(0.02)
        raise ValueError("no eighth frame")

@vt.shot_pass
def tile(risen, size, fate):
    def make(frame):
        if fate:
            with unrecorded():  # The markers are the test's, and no input.
                company(fate, frame)
        print("A pass may print.")
        assert size < 9, "too large"
        corners = np.array([(0, 0, 0), (size, 0, 0), (size, size, 0), (0, size, 0)]) + (0, risen[frame]["height"], 0)
        note("tile", size, frame)
        return {"tile": vt.Mesh(corners, np.array([[0, 1, 2, 3]]))}
    return make

def shot(take, speed: float = 2.4, size: float = 1, fate: str = "", at: tuple[float, float] = (0, 0)):
    camera = vt.Camera((*at, 9), (*at, 0)) if at[0] >= 0 else None
    return vt.Delivery([tile(rise(speed), size, fate)], camera=camera, sky=vt.Sky((0, 0, 0), (0, 0, 0)), frames=8)
'''


@pytest.fixture
def shot(tmp_path):
    (file := tmp_path / "Säure {{Param.Order}} $HOME" / "tiles.py").parent.mkdir()
    file.write_text(SHOT)
    file.with_name(f"{os.getpid()}.spared").touch()
    return file


def made(shot, name):
    """Return how often each frame of a pass was made, and the processes that made them."""
    rows = [line.split() for line in (shot.parent / "made.log").read_text().splitlines() if line.startswith(name)]
    return Counter((float(row[1]), int(row[2])) for row in rows), {int(row[3]) for row in rows}


def assert_whole(out, shot, sizes=(1.0,)):
    assert [points[0, 1] for points in delivered(out, "tile", "points")] == pytest.approx(0.1 * np.arange(1, 9))
    assert made(shot, "rise")[0] == {(2.4, frame): 1 for frame in range(1, 9)}
    assert made(shot, "tile")[0] == {(size, frame): 1 for size in sizes for frame in range(1, 9)}


@pytest.mark.slow
def test_a_local_worker_shares_the_frames_and_its_death_loses_none(shot, tmp_path):
    run = vt.run(shot, parameters={"fate": "killed"}, out=tmp_path / "out", preview=False, workers=2, progress=Tally())
    assert_whole(run.out, shot)
    assert (shot.parent / "dead").exists() and not run.report["passes"]["tile"]["cached"]
    for marker in shot.parent.glob("*.here"):
        assert int(marker.stem) == os.getpid() or not Path(f"/proc/{marker.stem}").exists()


@pytest.mark.slow
def test_an_error_in_a_worker_shows_the_users_line(shot, tmp_path):
    done = vitriol("run", shot, "--set=fate=wrong", "--workers=2", "--no-preview", "--out", tmp_path / "out")
    assert done.returncode == 2
    assert 'raise ValueError("no eighth frame")' in done.stderr and "frame 8" in done.stderr
    assert vt.open_run(tmp_path / "out").made() == {"rise": 8, "tile": 7}


@pytest.mark.slow
def test_a_dask_worker_is_killed_and_no_frame_is_lost_or_made_twice(shot, tmp_path, monkeypatch):
    from distributed import LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    with LocalCluster(n_workers=2, threads_per_worker=2, **settings) as cluster:
        run = vt.run(
            shot, parameters={"fate": "killed"}, out=tmp_path / "out", preview=False,
            scheduler=cluster.scheduler_address, profile=True, progress=Tally(),
        )  # fmt: skip
        stages = run.report["profile"]["stages"]
        assert stages["pass tile"]["by_workers"]["frames"] == 8
        assert any("waiting for other processes" in stages[name]["parts"] for name in ("pass rise", "pass tile"))
        assert os.getpid() not in made(shot, "rise")[1]
        assert_whole(run.out, shot)
        assert (shot.parent / "dead").exists() and not run.report["warnings"]
        remote = {"cache": run.out / "cache", "scheduler": cluster.scheduler_address, "progress": Tally()}
        vt.wedge(shot, {"size": "2,3"}, out=tmp_path / "wedge", frames=2, **remote)
        frames, workers = made(shot, "tile")
        assert os.getpid() not in workers and list(frames.values()) == [1] * 12

        cluster.wait_for_workers(2, timeout=200)  # The one that was killed is started again, and must not come later.
        cluster.sync(cluster.scheduler.retire_workers, names=[0, 1], close_workers=True)
        monkeypatch.setattr("vitriol.shot.workers.pools.PATIENCE", 0.5)
        alone = vt.run(shot, parameters={"size": 4}, out=tmp_path / "alone", preview=False, **remote)
        assert "no workers" in alone.report["warnings"][0] and alone.made()["tile"] == 8


@pytest.mark.slow
def test_a_wedge_shares_its_upstream_and_labels_its_variants(shot, tmp_path):
    done = vitriol("wedge", shot, "--vary", "size=0.5,1,2", "--workers=2", "--out", tmp_path / "out")
    assert done.returncode == 0 and "Warning" not in done.stdout, done.stdout + done.stderr
    variants = json.loads((tmp_path / "out/wedge.json").read_text())["variants"]
    assert [each["label"] for each in variants] == ["size=0.5", "size=1.0", "size=2.0"]
    assert_whole(tmp_path / "out" / variants[1]["folder"], shot, (0.5, 1.0, 2.0))
    assert len(made(shot, "tile")[1]) == 2

    sheet = np.asarray(Image.open(tmp_path / "out/sheet.png"))[36:, 6:, 1].reshape(3, 294, 4, 486)
    areas = (sheet[:, :270, 0, :480] > 40).sum((1, 2))
    assert areas / areas[1] == pytest.approx([0.25, 1, 4], rel=0.12)
    labels = sheet[:, 270:, 0]
    assert labels.max() > 150 and (labels[0] != labels[1]).any()
    with av.open(str(tmp_path / "out/wedge.mp4")) as movie:
        assert [frame.width for frame in movie.decode(video=0)] == [6 + 2 * 486] * 8

    again = vt.wedge(shot, {"size": [1, 2]}, out=tmp_path / "out", workers=1, progress=Tally())
    assert all(run.report["preview"]["cached"] for run in again.runs.values())
    assert again.runs["size=2.0"].frame(8)["tile"].points[:, 0].max() == 2


def test_variants_share_one_camera_and_one_that_fails_costs_only_itself(shot, tmp_path):
    with pytest.raises(AssertionError, match="too large") as failure:
        vt.wedge(
            shot, {"size": "1,9,2"}, parameters={"at": (-1, 0)}, out=tmp_path, frames=1, workers=1, progress=Tally()
        )
    assert "failed: size=9.0." in failure.value.__notes__[-1]
    small, large = (vt.open_run(tmp_path / "variants" / name) for name in ("size-1.0", "size-2.0"))
    assert small.delivery.camera == large.delivery.camera == vt.Camera.framing(large.report["delivery"]["bounds"])
    assert Image.open(tmp_path / "sheet.png").height == 36 + 2 * 294


def test_vectors_and_seeds_can_be_varied(shot, tmp_path):
    found = vt.wedge(shot, {"at": "0,1,2,3", "seed": "4;5"}, out=tmp_path, frames=1, workers=1, progress=Tally())
    settings = [(run.delivery.camera.target[:2], run.take.seed) for run in found.runs.values()]
    assert settings == [((0, 1), 4), ((0, 1), 5), ((2, 3), 4), ((2, 3), 5)]


@pytest.mark.parametrize(
    ("vary", "settings", "words"),
    [
        ({"sized": "1,2"}, {}, "Did you mean 'size'"),
        ({"size": "1,two"}, {}, "give a number"),
        ({"size": "1,1.0"}, {}, "twice"),
        ({"size": "1,2"}, {"parameters": {"size": 3}}, "both set and varied"),
        ({"size": range(11), "speed": range(11)}, {}, "over 100"),
        ({}, {}, "something to vary"),
        ({"size": "1,2"}, {"frame": 2}, "Did you mean 'frames'"),
        ({"size": "1,2"}, {"workers": 0}, "workers is 0"),
    ],
)
def test_a_bad_wedge_is_refused_before_any_work(vary, settings, words, shot, tmp_path):
    with pytest.raises(vt.VitriolError, match=words):
        vt.wedge(shot, vary, out=tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


def test_a_function_cannot_go_to_other_processes_and_a_missing_extra_is_named(shot, tmp_path, monkeypatch):
    with pytest.raises(vt.VitriolError, match="Put it in a file"):
        vt.run(shower, out=tmp_path, workers=2)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(vt.VitriolError, match="-m pip install distributed"):
        vt.run(shot, out=tmp_path, scheduler="unused")


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_a_farm_job_asks_for_a_gpu_if_it_was_planned_on_one(backend, shot, monkeypatch):
    monkeypatch.setattr("vitriol.shot.planning.use_device", lambda *_: Device(backend, 1))
    assert not main(["farm", str(shot), "--out", str(shot.parent / "out"), "--set", "fate="])
    steps = decode_job_template(template=json.loads((shot.parent / "out/farm/job.json").read_text())).steps
    hosts = [step.hostRequirements for step in steps]
    asked = [[(amount.name, amount.min) for amount in host.amounts] if host else None for host in hosts]
    assert asked == [[("amount.worker.gpu", 1)] if backend == "cuda" else None] * 4


@pytest.mark.slow
def test_a_farm_job_passes_openjd_and_delivers_the_run(shot, tmp_path):
    out, openjd = shot.parent / "out", [sys.executable, "-m", "openjd"]
    assert vitriol("farm", shot, "--out", out, "--batch=5", "--set", "fate=").returncode == 0
    job = json.loads((out / "farm/job.json").read_text())
    assert {step["name"]: [each["dependsOn"] for each in step.get("dependencies", [])] for step in job["steps"]} == {
        "0 rise": [],
        "1 tile": ["0 rise"],
        "preview": ["0 rise", "1 tile"],
        "delivery": ["0 rise", "1 tile", "preview"],
    }
    assert job["steps"][1]["parameterSpace"]["taskParameterDefinitions"][0]["range"] == ["1-5", "6-8"]
    for verb in ("check", "run"):
        done = subprocess.run([*openjd, verb, out / "farm/job.json"], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert_whole(out, shot)
    report = vt.open_run(out).report
    assert len(made(shot, "tile")[1]) == 2 and (out / "preview.mp4").is_file()
    assert report["preview"]["cached"] and all(each["cached"] for each in report["passes"].values())

    shot.write_text(SHOT.replace("(size, 0, 0)", "(size, 1, 0)"))
    done = vitriol("work", out / "farm/order.json", "--step=1")
    assert done.returncode == 2 and "'tile' differs" in done.stderr


@pytest.mark.validate
def test_workers_end_with_a_run_that_is_killed(shot, tmp_path):
    arguments = "run", shot, "--set=fate=slow", "--frames=400", "--workers=2", "--no-preview", "--out", tmp_path / "out"
    with subprocess.Popen(command(*arguments)) as run:
        while len(markers := list(shot.parent.glob("*.here"))) < 2 and run.poll() is None:
            time.sleep(0.05)
        run.send_signal(signal.SIGKILL)
    (worker,) = (Path(f"/proc/{marker.stem}/status") for marker in markers if int(marker.stem) != run.pid)
    deadline = time.monotonic() + 30
    while worker.exists() and "zombie" not in worker.read_text():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.validate
def test_a_recipe_is_the_same_bits_with_workers_and_without(tmp_path):
    runs = [vt.run("tank", parameters={"resolution": 20}, frames=24, out=tmp_path / str(n), workers=n) for n in (1, 3)]
    for name in [f"preview/{frame:04d}.png" for frame in range(1, 25)]:
        assert (runs[0].out / name).read_bytes() == (runs[1].out / name).read_bytes()


def test_a_farm_learns_each_passs_kind_by_setting_it_up_and_a_late_simulation_runs_once(shot, tmp_path):
    late = "@vt.shot_pass\ndef again(risen):\n    return Rise(risen[1]['frame'] * 7)\n\ndef shot("
    shot.write_text(SHOT.replace("def shot(", late).replace("tile(rise(speed),", "tile(again(rise(speed)),"))
    job = write_job(RunSettings(shot, {}, tmp_path / "out", device="cpu"), 4, Tally())
    steps = json.loads(job.read_text())["steps"]
    assert ["parameterSpace" in step for step in steps[:3]] == [False, True, True]
    for step, frames in ((0, None), (1, "5-8"), (1, "1-4")):
        assert frames != "1-4" or len(made(shot, "rise")[0]) == 8
        do_step(job.with_name("order.json"), step, frames, Tally())
    assert made(shot, "rise")[0] == {(speed, frame): 1 for speed in (2.4, 7) for frame in range(1, 9)}
