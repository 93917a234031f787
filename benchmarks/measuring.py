"""Running one program by itself, and measuring it."""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Measured:
    """A finished run: its wall time, its own process's peak memory in MB, and what it reported.

    cpu: the seconds of CPU of all its processes. disk: the bytes of its folder.
    first_picture: the seconds until it had one. start_up: those of the same command again, if that was asked for.
    """

    seconds: float
    megabytes: float
    report: dict[str, Any]
    cpu: float
    disk: int
    first_picture: float
    start_up: float

    @property
    def working(self) -> float:
        """The seconds of the whole process, less its start-up."""
        return self.seconds - self.start_up

    def frames(self, name: str) -> list[dict[str, Any]]:
        return self.report["passes"][name]["frames"]


class Process(NamedTuple):
    seconds: float
    megabytes: float
    output: str
    cpu: float


def launch(command: list[str], environment: dict[str, str]) -> Process:
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        child = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, env=os.environ | environment)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - began, status
        output.seek(0)
        text = output.read()
    if status:
        raise SystemExit(f"{' '.join(command)} failed:\n{text}")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Process(seconds, megabytes, text, usage.ru_utime + usage.ru_stime)


def vitriol(
    shot: str, *flags: str, cold: bool = False, again: bool = False, device: str = "cpu",
    environment: dict[str, str] | None = None, **parameters: Any,
) -> Measured:  # fmt: skip
    """Run a shot as a user would, in a new folder. A `cold` run compiles every kernel.

    again: then repeat the command, which finds everything made, to time its start-up.
    """
    with tempfile.TemporaryDirectory(prefix="vitriol-benchmark-") as folder:
        out, settings = Path(folder, "out"), [f"--set={name}={value}" for name, value in parameters.items()]
        command = [
            sys.executable,
            "-m",
            "vitriol",
            "run",
            shot,
            f"--device={device}",
            f"--out={out}",
            *flags,
            *settings,
        ]
        environment = (environment or {}) | ({"QD_OFFLINE_CACHE_FILE_PATH": f"{folder}/kernels"} if cold else {})
        began, run = time.time(), launch(command, environment)
        report = json.loads((out / "report.json").read_text())
        disk = sum({found.st_ino: found.st_size for found in map(Path.lstat, out.rglob("*"))}.values())
        first = min((picture.stat().st_mtime - began for picture in out.glob("preview/*.png")), default=math.inf)
        start_up = launch(command, environment).seconds if again else 0.0
        return Measured(run.seconds, run.megabytes, report, run.cpu, disk, first, start_up)


def mantaflow(scene: str, cells: int, frames: int, *flags: str) -> dict[str, Any]:
    """Bake a scene in Blender's Mantaflow, to its end."""
    command = [sys.executable, str(HERE / "mantaflow.py"), scene, str(cells), str(frames), "--budget=1e6", *flags]
    return json.loads(launch(command, {}).output)


def peer_runs(scene: str, cells: int, frames: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield a row's label and Mantaflow's figures: at settings that match ours, and at its own."""
    if shutil.which("blender") is None:
        print("Mantaflow is not measured: there is no blender on the PATH.", file=sys.stderr)
        return
    yield "The same in Mantaflow", mantaflow(scene, cells, frames)
    yield "The same at Mantaflow's default settings", mantaflow(scene, cells, frames, "--defaults")
