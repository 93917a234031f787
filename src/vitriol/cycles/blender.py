"""Finding a Blender that can do the job, and running our script in it."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from vitriol.core.errors import VitriolError
from vitriol.core.paths import user_path
from vitriol.core.text import command_line

SCRIPTS = Path(__file__).with_name("inside")
VARIABLE = "VITRIOL_BLENDER"
MARK = "VITRIOL "  # It starts each line that the script sends back.
_OLDEST = 5, 0
_PROBE_SECONDS = 120
# These would change Blender's libraries or colours.
_UNSET_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "OCIO", "PXR_PLUGINPATH_NAME")


@dataclass(frozen=True)
class Blender:
    """A Blender program, or a Python that has `bpy`, and the script that it runs."""

    program: Path
    version: str = ""
    script: Path = SCRIPTS / "main.py"

    def command(self, *arguments: str) -> list[str]:
        script = [str(self.script), "--", *arguments]
        if self.program.name.lower().startswith("python"):
            return [str(self.program), "-I", *script]
        return [str(self.program), "--background", "--factory-startup", "--python-exit-code", "1", "--python", *script]

    def run(self, job: Path, log: TextIO) -> Iterator[dict[str, Any]]:
        """Yield what the script reports as it does a job. All that Blender prints goes in the log."""
        reason = None
        with subprocess.Popen(self.command(str(job)), **_process_options()) as process:
            try:
                for line in process.stdout or ():
                    log.write(line)
                    log.flush()
                    if (message := _message_in(line)) is not None:
                        reason = message.get("error", reason)
                        yield message
                status = process.wait()
            finally:
                process.kill()
        if status or reason:
            reason = reason or (
                f"it was ended by signal {-status}" if status < 0 else f"it exited with status {status}"
            )
            raise VitriolError(f"Blender failed: {reason}. Finished frames are kept. See {log.name}.")


def own_python() -> Path:
    """Return the Python of an environment for `bpy` alone, inside Vitriol's."""
    return Path(sys.prefix, "blender", "Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def find_blender(given: str | os.PathLike[str] | None = None) -> Blender:
    """Return the Blender that is `given`, or else the first usable one of those on the PATH and in `bpy`."""
    if given := given or os.environ.get(VARIABLE):
        if (program := shutil.which(user_path(given))) is None:
            raise VitriolError(f"{given} is not a program. Give Blender's own, or a Python that has bpy.")
        programs = [Path(program).absolute()]
    else:
        programs = [Path(program)] if (program := shutil.which("blender")) else []
        programs += [Path(sys.executable)] if importlib.util.find_spec("bpy") else []
        programs += [own_python()] if own_python().exists() else []
    faults = []
    for each in programs:
        if isinstance(found := _probe(Blender(each)), Blender):
            return found
        faults.append(f"{each} {found}.")
    raise VitriolError("\n".join([*(faults or ["No Blender was found."]), _remedy()]))


def _remedy() -> str:
    # bpy for Python 3.11 would bring in NumPy 1, which Vitriol cannot run on, so it gets an environment of its own.
    other = ["py", "-3.13"] if sys.platform == "win32" else ["python3.13"]
    python = [sys.executable] if sys.version_info[:2] in ((3, 11), (3, 13)) else other
    make = command_line(*python, "-m", "venv", own_python().parents[1])
    install = command_line(own_python(), "-m", "pip", "install", "bpy")
    return (
        f"Cycles needs Blender {_OLDEST[0]}.{_OLDEST[1]} or later from blender.org, on the PATH or as --blender. "
        f"Or install it as the package bpy, where Vitriol will find it:\n  {make}\n  {install}"
    )


def _probe(blender: Blender) -> Blender | str:
    """Return a Blender with its version, or what is wrong with it."""
    try:
        done = subprocess.run(blender.command("--probe"), **_process_options(), timeout=_PROBE_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"does not start ({getattr(error, 'strerror', None) or 'no answer'})"
    lines = done.stdout.splitlines()
    facts = next((each for each in map(_message_in, lines) if each and "version" in each), None)
    if facts is None:
        return "does not answer as Blender" + (f" ({lines[-1].strip()[:200]})" if lines else "")
    version = ".".join(map(str, facts["version"]))
    faults = ["is too old"] * (tuple(facts["version"]) < _OLDEST) + [f"has no {name}" for name in facts["lacks"]]
    return f"is Blender {version}, which {' and '.join(faults)}" if faults else Blender(blender.program, version)


def _process_options() -> dict[str, Any]:
    environment = {name: value for name, value in os.environ.items() if name not in _UNSET_VARIABLES}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return {"env": environment, "encoding": "utf-8", "errors": "replace", **streams}


def _message_in(line: str) -> dict[str, Any] | None:
    try:
        message = json.loads(line.removeprefix(MARK)) if line.startswith(MARK) else None
    except ValueError:
        return None
    return message if isinstance(message, dict) else None
