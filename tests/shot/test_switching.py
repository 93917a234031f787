"""The top level shows exactly one take, wherever a run is killed or the disk fills up."""

import errno
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from toy_shots import bake, quad

import vitriol as vt
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.switching import switch

CHANGES = ("link", "symlink", "mkdir", "rename", "replace", "unlink", "rmdir")
NEED_ROOM = ("link", "symlink", "mkdir")


@vt.shot_pass
def raised(height):
    return lambda n: {"card": quad(height + n)} | ({"keyframes/card": vt.Keyframe(quad(height))} if n == 3 else {})


def shot(take, height: float = 1.0):
    return vt.Delivery([raised(height)], spaces=[vt.Space("cm", "z")] * (height > 1))


def first(out):
    return bake(shot, out, frames=3, quality="final")


def second(out):
    """It changes some files, keeps one, adds one, and removes a frame and a whole folder."""
    return bake(shot, out, frames=2, parameters={"height": 5})


def shown(out):
    """Return what a program reads at the top level."""
    files = (file for pattern in ("*.usd?", "[fk]*/*") for file in out.glob(pattern) if file.exists())
    return {file.relative_to(out).as_posix(): file.read_bytes() for file in files}


def is_complete(out):
    return json.loads((out / "report.json").read_text())["complete"]


def links_in(out):
    return [file for file in out.rglob("*") if file.is_symlink()]


def before_each(patch, names, hook):
    busy = []

    def watched(function):
        def call(*arguments, **keywords):
            if not busy:
                busy.append(True)
                try:
                    hook(function.__name__, *arguments)
                finally:
                    busy.clear()
            return function(*arguments, **keywords)

        return call

    for name in names:
        owner = io if name == "open" else os
        patch.setattr(owner, name, watched(getattr(owner, name)))


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    """Return a folder with the first take and both takes' passes, and what each take shows."""
    top = tmp_path_factory.mktemp("takes")
    first(top / "one")
    bake(shot, top / "one", frames=2, parameters={"height": 5}, passes="raised")
    first(top / "one")
    second(top / "two")
    return top / "one", shown(top / "one"), shown(top / "two")


@pytest.mark.slow
@pytest.mark.parametrize("lacking", [(), ("link",), ("symlink",), ("link", "symlink")])
def test_a_kill_before_any_change_leaves_one_take_which_the_next_run_tidies(tmp_path, monkeypatch, takes, lacking):
    start, old, new = takes
    out, states = shutil.copytree(start, tmp_path / "out"), {}

    def refuse(*arguments, **keywords):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    def kill(*call):
        """Keep the folder as SIGKILL would leave it."""
        now = shown(out)
        assert now in (old, new) or ("symlink" in lacking and "shot.usda" not in now)
        assert not is_complete(out) or now == new or not (out / ".vitriol/staging").exists()
        names = frozenset((file, file.is_symlink()) for file in out.rglob("*") if "scratch" not in file.parts)
        if (key := (names, now == new)) not in states and (out / "takes/0002").exists():
            states[key] = shutil.copytree(out, tmp_path / str(len(states)), symlinks=True), now

    with monkeypatch.context() as patch:
        before_each(patch, CHANGES, kill)
        for name in lacking:
            patch.setattr(os, name, refuse)
        second(out)
    assert shown(out) == new and is_complete(out) and not links_in(out) and not (out / "keyframes").exists()
    assert len(states) > 30
    for count, (killed, seen) in enumerate(states.values()):
        with OutputFolder(killed).opened():
            assert shown(killed) in ([seen] if "shot.usda" in seen else [old, new]) and not links_in(killed)
        assert shown(killed / "takes/0001") == old
        if count % 8 == 0:
            assert second(killed)[1].made == {} and shown(killed) == new
            assert len(list(killed.glob("takes/*"))) == 2 and not list(killed.rglob("*.edited*"))


def test_a_disk_that_fills_up_at_any_write_leaves_one_take(tmp_path, monkeypatch, takes):
    start, old, new = takes

    def fill_up(name, path, *more):
        nonlocal left
        is_read = name == "open" and (not more or "r" in more[0])
        if not (is_read or (name == "mkdir" and Path(path).exists()) or str(path).endswith("lock")):
            left -= 1
            if left < 0:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    for room in range(1000):
        out, left = shutil.copytree(start, tmp_path / str(room)), room
        try:
            with monkeypatch.context() as patch:
                before_each(patch, (*NEED_ROOM, "open"), fill_up)
                second(out)
            break
        except vt.VitriolError as error:
            assert "no room" in str(error) and shown(out) == old and not links_in(out)
    assert room > 40 and shown(out) == new and is_complete(out)
    second(tmp_path / str(room - 1))
    assert shown(tmp_path / str(room - 1)) == new


def test_a_signal_waits_for_the_end_of_a_switch_with_no_symbolic_links(tmp_path, monkeypatch):
    for name in ("shot.usda", "a", "new"):
        (tmp_path / name).write_text(name)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sys, "platform", "win32")
        before_each(patch, ["rename"], lambda *call: signal.raise_signal(signal.SIGINT))
        switch(tmp_path, dict.fromkeys(["shot.usda", "b"], tmp_path / "new"), ["a"])
    signal.signal(signal.SIGINT, before)
    assert {file.name: file.read_text() for file in tmp_path.glob("[!.]*")} == dict.fromkeys(
        ["shot.usda", "b", "new"], "new"
    )


SHOT = """
import os, time
from pathlib import Path
import numpy as np
import vitriol as vt

@vt.shot_pass
def card(waits):
    def frame(n):
        if waits and n > 1:  # No second process joins a pass before it has a frame.
            Path(waits, str(os.getpid())).touch()
            time.sleep(100)
        return {"card": vt.Mesh(np.eye(3), np.array([[0, 1, 2]]))}
    return frame

def shot(take, waits: str = ""):
    return vt.Delivery([card(waits)], frames=6)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("name", "workers"), [("SIGTERM", 2), ("SIGHUP", 1), ("SIGKILL", 1)])
def test_a_run_that_a_signal_ends_is_not_reported_complete_and_leaves_no_worker(tmp_path, name, workers):
    out, number = tmp_path / "out", getattr(signal, name)
    (file := tmp_path / "s.py").write_text(SHOT)
    (waiting := tmp_path / "waiting").mkdir()
    bake(file, out)
    old = shown(out)
    flags = ["--no-preview", "--device=cpu", f"--out={out}", f"--set=waits={waiting}", f"--workers={workers}"]
    with subprocess.Popen(
        [sys.executable, "-m", "vitriol", "run", file, *flags], stderr=subprocess.PIPE, text=True,
        start_new_session=True, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as child:  # fmt: skip
        while len(list(waiting.iterdir())) < workers:
            assert child.poll() is None
            time.sleep(0.02)
        os.killpg(child.pid, number)
        errors = child.communicate()[1]
    assert not is_complete(out) and is_complete(out / "takes/0001") and shown(out) == old
    if name != "SIGKILL":
        assert child.returncode == 128 + number and errors.startswith("Stopped.")
    with pytest.raises(ProcessLookupError):
        os.killpg(child.pid, 0)
