"""A run on three hosts that share a folder, of which one is cut off midway and later comes back.

Each host is a network namespace. They all see one disk, whereas a real host that loses its network hangs on its next
access to the shared one, with its locks still held. So the host that is cut off is frozen too.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest
from support import command
from toy_shots import bake

import vitriol as vt

SCHEDULER = "tcp://10.77.0.1:8786"
WORKER = """
from distributed.cli.dask_worker import main
from vitriol.shot.cache import frame_locks
frame_locks.SILENCE = 5.0
main()
"""
STIRRED = """
import time
from collections.abc import Callable
from pathlib import Path
import numpy as np
import vitriol as vt
from vitriol.core.stepping import FrameReport
from vitriol.shot.cache.read_hooks import unrecorded

def gate(name):
    with unrecorded():
        Path(__file__).with_name(f"at {name}").touch()
        while not Path(__file__).with_name(name).exists():
            time.sleep(0.02)

class Stir:
    def __init__(self, step):
        self.world, self.step = {"frame": 0, "points": np.random.rand(300, 3)}, step

    def advance(self, duration, seed=0):
        frame, points = self.world["frame"] + 1, self.world["points"]
        self.world = {"frame": frame, "points": np.sin(7 * points + self.step(frame) + np.random.rand(3))}
        return FrameReport()

@vt.shot_pass
def spit(gates) -> vt.Simulation:
    return Stir(lambda frame: (frame in gates and gate(gates[frame])) or 0)

@vt.shot_pass
def fume(left, right) -> vt.Simulation:
    return Stir(lambda frame: left[frame]["points"] * right[frame]["points"])

@vt.shot_pass
def surface(clip) -> Callable:
    return lambda frame: {"cloud": vt.Mesh(clip[frame]["points"], np.arange(300).reshape(-1, 3))}

def shot(take):
    return vt.Delivery([surface(fume(spit({4: "cut", 9: "back"}), spit({})))], frames=12)
"""
REGIONS = """
import vitriol as vt
from vitriol import effects as fx

def shot(take):
    crates = {"left": vt.Box((0, 0, 0), (0.5, 0.5, 0.5)), "right": vt.Box((12, 0, 0), (12.5, 0.5, 0.5))}
    scene = fx.Scene(crates, take, substances={"*": "wood"}, floor=0, voxel_size=0.02, frames=30)
    return scene.deliver(fx.Acid([fx.Jet((0.2, 0.7, 0.8), "left"), fx.Jet((12.2, 0.7, 0.8), "right")], delay=0.2))
"""


def ip(*words):
    subprocess.run(["ip", *words], check=True, capture_output=True)


class Hosts:
    """A bridge in a namespace of its own, with a scheduler's host and three workers' on it."""

    def __init__(self, folder, stack):
        self._folder, self._stack, self._name = folder, stack, f"vitriol-{uuid.uuid4().hex[:8]}"
        self._add(switch := self._space("switch"))
        ip("-n", switch, "link", "add", "bridge0", "up", "type", "bridge")
        for host in range(4):
            self._add(space := self._space(host))
            ip("-n", switch, "link", "add", f"port{host}", "type", "veth", "peer", "name", "eth0", "netns", space)
            ip("-n", switch, "link", "set", f"port{host}", "master", "bridge0", "up")
            ip("-n", space, "address", "add", f"10.77.0.{host + 1}/24", "dev", "eth0")
            ip("-n", space, "link", "set", "eth0", "up")
            ip("-n", space, "link", "set", "lo", "up")

    def start_cluster(self):
        self.start(0, sys.executable, "-m", "distributed.cli.dask_scheduler", "--host=10.77.0.1", "--no-dashboard")
        flags = SCHEDULER, "--nthreads=1", "--no-nanny", "--no-dashboard", f"--local-directory={self._folder}/dask"
        self.workers = {
            host: self.start(host, sys.executable, "-c", WORKER, *flags, f"--host=10.77.0.{host + 1}")
            for host in (1, 2, 3)
        }
        self.wait_until(lambda: all("Registered to" in self.log(host) for host in self.workers))

    def start(self, host, *words):
        log = self._stack.enter_context((self._folder / f"{host}.log").open("ab"))
        process = subprocess.Popen(["ip", "netns", "exec", self._space(host), *words], stdout=log, stderr=log)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def log(self, host):
        return (self._folder / f"{host}.log").read_text()

    def wait_until(self, happened, seconds=180):
        deadline = time.monotonic() + seconds
        while not (found := happened()):
            assert time.monotonic() < deadline, "\n".join(map(self.log, range(4)))
            time.sleep(0.02)
        return found

    def holder_of(self, lock):
        """Return the host that holds a lock."""
        for line in Path("/proc/locks").read_text().splitlines():
            *_, kind, process, file, _, _ = line.split()
            if kind == "WRITE" and file.endswith(f":{lock.stat().st_ino}"):
                return next((host for host, worker in self.workers.items() if worker.pid == int(process)), None)
        return None

    def cut_off(self, host):
        self.workers[host].send_signal(signal.SIGSTOP)
        ip("-n", self._space("switch"), "link", "set", f"port{host}", "down")

    def bring_back(self, host):
        ip("-n", self._space("switch"), "link", "set", f"port{host}", "up")
        self.workers[host].send_signal(signal.SIGCONT)

    def _space(self, host):
        return f"{self._name}-{host}"

    def _add(self, space):
        ip("netns", "add", space)
        self._stack.callback(ip, "netns", "delete", space)


@pytest.fixture
def hosts(tmp_path):
    if not shutil.which("ip") or os.geteuid():
        pytest.skip("needs root and iproute2, to make network namespaces")
    with contextlib.ExitStack() as stack:
        try:
            made = Hosts(tmp_path, stack)
        except subprocess.CalledProcessError as error:
            pytest.skip(f"needs network namespaces, with veth pairs and a bridge: {error.stderr.decode().strip()}")
        made.start_cluster()
        yield made


def start_run(hosts, shot, out, *flags):
    return hosts.start(0, *command("run", shot, "--scheduler", SCHEDULER, "--device=cpu", "--out", out, *flags))


def entry_of(hosts, out, name):
    """Return a pass's folder in the cache, once the run has been planned."""
    hosts.wait_until(lambda: (out / "report.json").exists())
    return vt.open_run(out).clips[name].call.source.cache.folder


def assert_same(out, alone):
    spread = vt.open_run(out)
    assert spread.report["complete"] and spread.report["warnings"] == alone.report["warnings"]
    for name, clip in alone.clips.items():
        assert [each.digest for each in spread.headers(spread.clips[name])] == [e.digest for e in alone.headers(clip)]
    names = [file.relative_to(alone.out) for file in alone.out.glob("[fpv]*/*.*")]
    assert len(names) > len(alone)
    assert [name for name in names if (out / name).read_bytes() != (alone.out / name).read_bytes()] == []


@pytest.mark.slow
def test_a_host_that_is_cut_off_loses_its_simulation_and_its_late_frame_changes_nothing(hosts, tmp_path):
    (shot := tmp_path / "stirred.py").write_text(STIRRED)
    run = start_run(hosts, shot, out := tmp_path / "spread", "--no-preview")
    entries = [entry_of(hosts, out, name) for name in ("spit", "fume")]
    hosts.wait_until(lambda: (tmp_path / "at cut").exists() and (entries[1] / "00003.frame").exists())
    lost, follower = (hosts.holder_of(entry / "all.lock") for entry in entries)
    assert lost and follower and lost != follower

    hosts.cut_off(lost)
    (tmp_path / "cut").touch()
    hosts.wait_until((tmp_path / "at back").exists)
    assert hosts.holder_of(entries[0] / "all.lock") not in (None, lost)

    first = (late := entries[0] / "00004.frame").stat().st_ino
    hosts.bring_back(lost)
    hosts.wait_until(lambda: late.stat().st_ino != first)
    (tmp_path / "back").touch()
    assert run.wait(180) == 0, hosts.log(0)
    assert_same(out, bake(shot, tmp_path / "alone", workers=1)[0])


@pytest.mark.validate
def test_regions_of_acid_on_three_hosts_less_one_are_those_of_one_machine(hosts, tmp_path):
    (shot := tmp_path / "regions.py").write_text(REGIONS)
    run = start_run(hosts, shot, out := tmp_path / "spread")
    entries = [entry_of(hosts, out, name) for name in ("spit", "spit_2")]
    hosts.wait_until((entries[0] / "00005.frame").exists, 900)
    hosts.cut_off(hosts.holder_of(entries[0] / "all.lock"))
    assert run.wait(1800) == 0, hosts.log(0)
    assert_same(out, bake(shot, tmp_path / "alone", workers=1, preview=True)[0])
