"""Stages that work at once, a frame apart, and the locks by which their processes keep out of each other's way."""

import itertools
import signal
import subprocess
import sys
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import command
from toy_shots import Tally, bake

import vitriol as vt
from vitriol.core.compute.device import Device
from vitriol.shot.cache import frame_locks
from vitriol.shot.cache.frame_locks import FileLock, FrameLocks
from vitriol.shot.cache.store import FrameStore
from vitriol.shot.files import write_atomically
from vitriol.shot.output import previewing
from vitriol.shot.progress import Silence
from vitriol.shot.runner import RunOptions, execute
from vitriol.shot.workers import pipeline, team, worker
from vitriol.shot.workers.scheduler import Scheduler
from vitriol.shot.workers.settings import RunSettings, as_json
from vitriol.shot.workers.stages import Order, Stage

SHOT = """
import os, time, warnings
from pathlib import Path
import numpy as np
import vitriol as vt
from vitriol.core.errors import Assumption
from vitriol.core.stepping import FrameReport
from vitriol.shot.cache.read_hooks import unrecorded

HERE = Path(__file__).parent

def wait_for(pattern):
    deadline = time.monotonic() + 60
    with unrecorded():
        while not list(HERE.glob(pattern)):
            assert time.monotonic() < deadline, f"{pattern} never came"
            time.sleep(0.02)

class Count:
    def __init__(self, step):
        self.world, self.step = {"frame": 0, "sum": 0.0}, step

    def advance(self, duration, seed=0):
        frame = self.world["frame"] + 1
        self.world = {"frame": frame, "sum": self.world["sum"] + self.step(frame)}
        return FrameReport()

def tile(height):
    return vt.Mesh(np.array([(0, height, 0), (1, height, 0), (1, height + 1, 0)]), np.array([[0, 1, 2]]))

@vt.shot_pass
def pour(awaited) -> vt.Simulation:
    def step(frame):
        if frame == 5:
            warnings.warn(f"Pouring in {os.getpid()}.", Assumption)
            wait_for(awaited)
        return 0.1
    return Count(step)

@vt.shot_pass
def follow(poured, lead) -> vt.Simulation:
    def step(frame):
        if frame == 2:
            warnings.warn(f"Following in {os.getpid()}.", Assumption)
        return poured[min(frame + lead, 6)]["sum"]
    return Count(step)

@vt.shot_pass
def mesh(followed):
    return lambda frame: {"tile": tile(followed[frame]["sum"])}

def shot(take, awaited: str, lead: int = 0):
    camera, sky = vt.Camera((0, 1, 9), (0, 1, 0)), vt.Sky((0, 0, 0), (0, 0, 0))
    return vt.Delivery([mesh(follow(pour(awaited), lead))], camera=camera, sky=sky, frames=6)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("workers", "lead", "awaited"),
    [(2, 0, "cache/preview-*/00004.frame"), (5, 1, ".vitriol/staging/frames/shot.0003.usdc")],
)
def test_later_stages_keep_up_with_a_simulation_that_is_still_going(tmp_path, workers, lead, awaited):
    """The first simulation does not make its fifth frame until a last stage has all that it can have by then."""
    (file := tmp_path / "chain.py").write_text(SHOT)
    settings = {"workers": workers, "preview": "preview" in awaited, "progress": (tally := Tally())}
    run = vt.run(file, parameters={"awaited": f"out/{awaited}", "lead": lead}, out=tmp_path / "out", **settings)
    heights = np.cumsum(0.1 * np.minimum(np.arange(1, 7) + lead, 6))
    assert [run.frame(n)["tile"].points[0, 1] for n in range(1, 7)] == pytest.approx(heights)
    assert set(tally.made.values()) == {6} and not run.report["warnings"]
    places = [line.split()[-1] for line in tally.lines if line.startswith(("Pouring", "Following"))]
    assert len(places) == len(set(places)) == 2
    assert not list(tmp_path.glob("out/cache/*/*.lock")) and not (tmp_path / "out/.vitriol/workers").exists()


NOTED = """
import numpy as np
import vitriol as vt

@vt.shot_pass
def blown(gust) -> vt.Simulation:
    world = vt.World(dust=vt.Swarm())
    world["dust"].add("emitted", np.eye(3), {})
    pull = vt.Track({0: (0, -1, 0), 0.3: (0, -1, 0), 1: (gust, 0, 0)})
    return vt.Simulation(world, [vt.Gravity("dust", pull), vt.Fly("dust")])

@vt.shot_pass
def sail(clip):
    return lambda n: {"sail": vt.Mesh(clip[n]["dust"].particles["position"], np.array([[0, 1, 2]]))}

def shot(take, gust: float = 1.0, framed: bool = True):
    camera = vt.Camera((0, 0, 9), (0, 0, 0)) if framed else None
    return vt.Delivery([sail(blown(gust))], camera=camera, frames=12, first_look=2 if framed else None)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("framed", "layers"), [(True, False), (False, False), (True, True)])
def test_a_late_note_reuses_the_same_frames_with_workers_and_gives_the_same_files(tmp_path, framed, layers):
    (file := tmp_path / "noted.py").write_text(NOTED)
    made, files, settings = [], [], {"preview": True, "layers": layers}
    for workers in (1, 3):
        bake(file, out := tmp_path / str(workers), parameters={"framed": framed}, workers=1, **settings)
        _, tally = bake(file, out, parameters={"gust": 9, "framed": framed}, workers=workers, **settings)
        made.append((tally.made["blown"], tally.made["sail"], [line for line in tally.lines if "starts from" in line]))
        files.append({each.name: each.read_bytes() for each in out.glob("[fpl]*/*.*")})
        assert any(line.startswith("The first picture") for line in tally.lines) == framed
    assert made[0] == made[1] and made[0][:2] == (5, 5) and files[0] == files[1] and len(files[0]) > 24


@pytest.mark.parametrize(
    ("backend", "threads", "memory", "frames", "shares"),
    [
        ("cpu", 2, 64e9, 12, [2]),
        ("cpu", 32, 64e9, 12, [1, 1, 1, *[0] * 8]),
        ("cpu", 32, 10e9, 12, [1, 1]),
        ("cpu", 32, 64e9, 6, []),
        ("cpu", 1, 64e9, 12, []),
        ("cuda", 32, 64e9, 12, []),
    ],
)
def test_workers_follow_the_cores_the_memory_and_the_work_and_the_run_needs_none_of_them(
    tmp_path, monkeypatch, backend, threads, memory, frames, shares
):
    """No worker ever comes here, and memory is short as soon as they have been asked for. Any pass may simulate."""
    asked = []
    monkeypatch.setattr(team.LocalPool, "submit", lambda _, task: asked.append(task.simulations) or Future())
    monkeypatch.setattr("vitriol.shot.planning.use_device", lambda *_: Device(backend, threads))
    for name, value in (("available_memory", memory), ("peak_memory", 1e8), ("spare_memory", 0.1 * memory)):
        monkeypatch.setattr(team, name, lambda value=value: value)
    (file := tmp_path / "chain.py").write_text(SHOT)
    for _ in range(2):  # The second run is cached.
        run, _ = bake(
            file, tmp_path / "out", parameters={"awaited": "chain.py"}, frames=frames, progress=(tally := Tally())
        )
        assert asked == shares and run.made() == dict.fromkeys(("pour", "follow", "mesh"), frames)
        assert any("Memory is short" in line for line in tally.lines) == bool(shares and tally.made)


def test_the_run_takes_a_simulation_that_a_worker_has_left_without_failing(tmp_path, monkeypatch):
    """The other workers stay, but take no simulation."""

    def submit(_, task):
        future = Future()
        if task.simulations:
            future.set_result("")
        return future

    waits = itertools.count()

    def pause():
        assert next(waits) < 100, "It waits for ever."

    monkeypatch.setattr(team.LocalPool, "submit", submit)
    monkeypatch.setattr("vitriol.shot.workers.scheduler.pause", pause)
    (file := tmp_path / "chain.py").write_text(SHOT)
    run, _ = bake(file, tmp_path / "out", parameters={"awaited": "chain.py"}, workers=5)
    assert run.made() == dict.fromkeys(("pour", "follow", "mesh"), 6)


def test_the_pace_of_a_pass_starts_workers_only_if_enough_work_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "_WORTH_SECONDS", 4.0)
    stages, idle = [Toy(tmp_path, "mesh", {}, 0)], SimpleNamespace(is_asked_for=False, planning=1.0)
    stages[0].made = 38
    assert [pipeline._is_worth_sharing(stages, idle, seconds, 1) for seconds in (0.1, 0.55, 0.65)] == [0, 0, 1]


def test_what_a_worker_does_before_the_run_looks_is_not_cached_and_its_locks_are_cleared(tmp_path, monkeypatch):
    """This worker has made everything by the time that it is started, and is ended while it holds some locks."""

    def submit(_, task):
        assert worker.serve(as_json(task)) == ""
        for entry in tmp_path.glob("out/cache/*-*/"):
            if entry.name.startswith(("mesh", "preview")):
                (entry / "6.lock").touch()
        (future := Future()).set_result("")
        return future

    monkeypatch.setattr(team.LocalPool, "submit", submit)
    monkeypatch.setattr(FileLock, "is_taken", lambda lock: lock.path.name == "lease")
    monkeypatch.setitem(previewing.SIZES, "draft", (32, 18))
    (file := tmp_path / "chain.py").write_text(SHOT)
    run, tally = bake(file, tmp_path / "out", parameters={"awaited": "chain.py"}, workers=2, preview=True)
    assert tally.made == dict.fromkeys(("pour", "follow", "mesh", "delivery", "preview"), 6)
    assert not any(each["cached"] for each in (*run.report["passes"].values(), run.report["preview"]))
    assert not list(tmp_path.glob("out/cache/*/*.lock"))


CHATTY = """
import multiprocessing, signal, sys
import numpy as np
import vitriol as vt

HEIGHTS = []

def talk(world, clock):
    HEIGHTS.append(1)
    if len(HEIGHTS) == 1:
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print("It has", pool.map(abs, [-7]), "and read", repr(sys.stdin.read()))
            print("Its pool can be ended:", pool.apply(signal.getsignal, [signal.SIGTERM]) != signal.SIG_IGN)

@vt.shot_pass
def pour() -> vt.Simulation:
    return vt.Simulation(vt.World(dust=vt.Swarm()), [talk], max_substeps=1)

@vt.shot_pass
def mesh(poured):
    return lambda n: {"tile": vt.Mesh(np.eye(3) + len(HEIGHTS), np.array([[0, 1, 2]]))}

def shot(take):
    return vt.Delivery([mesh(pour())], frames=3)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="It has no fork.")
def test_a_pass_in_a_worker_can_print_fork_and_ask_for_input_and_its_globals_are_warned_of(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    (file := tmp_path / "chatty.py").write_text(CHATTY)
    run = command("run", file, "--workers=4", "--no-preview", "--device=cpu", "--out", tmp_path / "out")
    done = subprocess.run(run, capture_output=True, text=True, timeout=200, check=True)
    assert done.stderr.count("It has [7] and read ''") == 1
    assert "Its pool can be ended: True" in done.stderr
    assert any("'pour' changes a global" in each for each in vt.open_run(tmp_path / "out").report["warnings"])


class Toy(Stage):
    """A stage as one of several schedulers sees it. They share `frames`, which says who made each."""

    def __init__(self, folder, name, frames, who, inputs=(), order=Order.ANY):
        super().__init__((name, ""), 48, inputs)
        self.locks, self.frames, self.who, self._order = (
            FrameLocks(folder / name),
            frames.setdefault(name, {}),
            who,
            order,
        )

    order = property(lambda self: self._order)

    def has(self, frame):
        return frame in self.frames

    def make(self, frame):
        assert frame not in self.frames and all(each.has(frame) for each in self.inputs)
        if self.order is Order.ANY or self.locks[None].take():
            self.frames[frame] = self.who
        return frame in self.frames


def play(folder, count, simulations, stages_of):
    """Have some schedulers take turns at a frame each. Return who made each frame, and how many rounds that took."""
    frames = {}
    teams = [(Scheduler(simulations), stages_of(lambda *a, who=who, **k: Toy(folder, *a[:1], frames, who, *a[1:], **k)))
             for who in range(count)]  # fmt: skip
    for rounds in itertools.count(1):
        for scheduler, stages in teams:
            for stage in stages:
                stage.look()
            scheduler.step(stages, stages[0])
        if all(len(each) == 48 for each in frames.values()):
            for scheduler, stages in teams:
                scheduler.close()
                for stage in stages:
                    stage.locks.release()
            return frames, rounds


def test_a_chain_spreads_over_as_many_processes_and_ends_a_few_frames_after_its_simulation(tmp_path):
    def chain(stage):
        pour = stage("pour", order=Order.SIMULATION)
        fume = stage("fume", [pour], order=Order.SIMULATION)
        return [pour, fume, mesh := stage("mesh", [pour]), stage("preview", [fume, mesh])]

    frames, rounds = play(tmp_path, 4, 1, chain)
    assert sorted(who for each in frames.values() for who in set(each.values())) == [0, 1, 2, 3] and rounds <= 48 + 3


@pytest.mark.parametrize("is_whole", [False, True])
def test_a_pass_of_unknown_reach_is_hurried_only_once_it_cannot_be_kept_waiting(tmp_path, is_whole):
    frames, scheduler = {"pour": dict.fromkeys(range(1, 49 if is_whole else 30))}, Scheduler(1)
    pour = Toy(tmp_path, "pour", frames, 0, order=Order.SIMULATION)
    stages = [
        pour,
        Toy(tmp_path, "fume", frames, 0, [pour], Order.SIMULATION),
        Toy(tmp_path, "crust", frames, 0, [pour]),
    ]
    for stage in stages:
        stage.first, stage.may_read_far = 6, True
    for _ in range(12):
        for stage in stages:
            stage.look()
        scheduler.step(stages[1:], pour)
    assert [len(frames[name]) for name in ("fume", "crust")] == ([6, 6] if is_whole else [12, 0])
    scheduler.close(), stages[1].locks.release()


@pytest.mark.slow
def test_a_shot_with_no_first_look_has_a_picture_before_its_other_frames_are_meshed(tmp_path, monkeypatch):
    """No worker ever comes, so the order is the run's own."""

    class Watcher(Tally):
        def say(self, text):
            if text.startswith("The first picture"):
                seen.append((text[-9:-1], len(list(tmp_path.glob("out/cache/mesh-*/*.frame")))))

    monkeypatch.setattr(team.LocalPool, "submit", lambda _, task: Future())
    monkeypatch.setitem(previewing.SIZES, "draft", (32, 18))
    (file := tmp_path / "chain.py").write_text(SHOT.replace("follow(pour(awaited), lead)", "pour(awaited)"))
    seen, settings = [], {"frames": 24, "workers": 2, "preview": True, "progress": Watcher()}
    bake(file, tmp_path / "out", parameters={"awaited": "chain.py"}, **settings)
    assert seen == [("0003.png", 3)]


def test_processes_share_one_stage_in_runs_and_none_is_left_idle(tmp_path):
    frames, rounds = play(tmp_path, 3, 1, lambda stage: [stage("preview")])
    runs = len(list(itertools.groupby(who for _, who in sorted(frames["preview"].items()))))
    assert rounds <= 48 / 3 + 2 and runs <= 48 / 4


HOLDER = """
import sys, pathlib
from vitriol.shot.cache import frame_locks
frame_locks._HEARTBEAT = 0.01
lock = frame_locks.FileLock(pathlib.Path(sys.argv[1]))
print(lock.take(), flush=True)
input()
print(lock.is_ours, lock.take(), flush=True)
lock.release()
"""


@pytest.mark.parametrize("fate", ["killed", "frozen"])
def test_a_lock_is_taken_from_a_holder_that_dies_or_goes_silent_and_not_before(tmp_path, monkeypatch, fate):
    lock = FileLock(tmp_path / "all.lock")
    with subprocess.Popen([sys.executable, "-c", HOLDER, lock.path], stdin=-1, stdout=-1, text=True) as holder:
        try:
            assert holder.stdout.readline() == "True\n"
            beats = set()
            while len(beats) < 5:
                assert not lock.take() and lock.is_taken()
                beats.add(lock.path.read_bytes())
            if fate == "killed":
                holder.kill(), holder.wait()
                assert lock.take()
                return
            holder.send_signal(signal.SIGSTOP)
            monkeypatch.setattr(frame_locks, "SILENCE", 0.2)
            frame_locks.wait_until(lock.take)
            holder.send_signal(signal.SIGCONT)
            assert holder.communicate("\n")[0] == "False False\n" and lock.is_ours
        finally:
            holder.kill(), lock.release()


def test_without_the_systems_locks_a_file_keeps_others_out_until_it_is_silent(tmp_path, monkeypatch):
    monkeypatch.setattr(frame_locks, "_flock", lambda file, shared: None)
    first, second = FileLock(tmp_path / "1.lock"), FileLock(tmp_path / "1.lock")
    assert first.take() and not second.take()
    first.release()
    first.path.write_bytes(b"left by a process that was killed")
    assert not second.take()
    monkeypatch.setattr(frame_locks, "SILENCE", 0.05)
    frame_locks.wait_until(second.take)
    second.release()


def test_only_one_of_two_that_find_a_dead_lock_at_once_gets_it(tmp_path, monkeypatch):
    slow, quick = FileLock(tmp_path / "1.lock"), FileLock(tmp_path / "1.lock")
    slow.path.touch()
    got = []

    def unlink(path, unlink=Path.unlink):
        monkeypatch.undo()
        got.append(quick.take())
        unlink(path)

    monkeypatch.setattr(Path, "unlink", unlink)
    got.append(slow.take())
    assert got == [False, True] and slow.is_ours
    slow.release()


def test_a_file_that_another_run_sweeps_away_as_it_is_written_still_appears(tmp_path, monkeypatch):
    def replace(path, target, replace=Path.replace):
        monkeypatch.undo()
        FrameStore(tmp_path).sweep()
        replace(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    write_atomically(tmp_path / "inputs", iter([b"a", b"b"]))
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"ab"]


def test_a_process_that_waits_gives_up_only_the_locks_that_it_has_set_aside(tmp_path, monkeypatch):
    monkeypatch.setattr(frame_locks, "_PATIENCE", 0.0)
    ours, theirs = FrameLocks(tmp_path), FrameLocks(tmp_path)
    assert ours[None].take()
    with ours.held(3):
        frame_locks.wait_until(theirs[None].take)
        assert not theirs[3].take() and theirs.is_busy()
    theirs.release()


@pytest.mark.parametrize("in_step", [False, True])
def test_a_run_that_is_watched_delivers_while_it_simulates(tmp_path, in_step):
    heard = []

    class Listener(Silence):
        def advance(self, stage):
            heard.append(stage)

    @vt.shot_pass
    def fall() -> vt.Simulation:
        steps = [vt.Fill("dust", vt.Sphere((0, 0, 0), 0.1)), vt.Gravity("dust"), vt.Fly("dust")]
        return vt.Simulation(vt.World(dust=vt.Swarm()), steps)

    settings = RunSettings(lambda take: vt.Delivery([fall()], frames=16), out=tmp_path)
    execute(settings, Listener(), RunOptions(preview=False, in_step=in_step))
    assert heard.count("delivery") == 16 and heard.index("delivery") == (4 if in_step else 16)


def test_in_step_a_process_serves_the_stage_that_is_furthest_behind(tmp_path):
    frames, scheduler = {}, Scheduler(2, in_step=True)
    pour = Toy(tmp_path, "pour", frames, 0, order=Order.SIMULATION)
    fume = Toy(tmp_path, "fume", frames, 0, [pour], Order.SIMULATION)
    stages = [pour, fume, Toy(tmp_path, "mesh", frames, 0, [fume])]
    for _ in range(100):
        scheduler.step(stages, stages[0])
        for stage in stages:
            stage.look()
    scheduler.close(), pour.locks.release(), fume.locks.release()
    made = [stage.made for stage in stages]
    assert min(made) > 0 and max(made) - min(made) <= 8
