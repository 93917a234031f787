"""Running the engine in a child process, and hearing from it without ever waiting."""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, BinaryIO

import bpy

from .changes import with_properties

HAS_USD = bpy.app.build_options.usd
NO_USD = "This Blender was built without USD, which Vitriol needs. Use one from blender.org"
_MADE_BY = json.loads(Path(__file__).with_name("engine.json").read_bytes())
_MARK = b"VITRIOL "
# Blender's own would change the engine's libraries or colours.
_UNSET_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "OCIO", "PXR_PLUGINPATH_NAME", "MATERIALX_SEARCH_PATH")
_EXTENSION = __name__.partition(".addon.inside")[0]


@with_properties(
    python=bpy.props.StringProperty(
        name="Python", subtype="FILE_PATH", default=_MADE_BY["python"],
        description="The Python in which Vitriol is installed. At first it is the one that made this extension",
    )
)  # fmt: skip
class VitriolPreferences(bpy.types.AddonPreferences):
    bl_idname = _EXTENSION

    def draw(self, context: Any) -> None:
        self.layout.prop(self, "python")


def own_folder(name: str) -> Path:
    """Return a folder that is the extension's, and outlives its updates."""
    return Path(bpy.utils.extension_path_user(_EXTENSION, path=name, create=True))


class Child:
    """The engine at one job. `heard` has the last value of everything that it has said.

    log: where its output is kept, if not only while it runs.
    is_copying: the save under way is a job's, and not the artist's.
    """

    is_copying = False

    def __init__(self, job: dict, log: Path | None = None) -> None:
        self.heard: dict[str, Any] = {}
        self.is_cancelled, self._unfinished, self._last_line = False, b"", ""
        self._work = Path(tempfile.mkdtemp(prefix="vitriol-", dir=bpy.app.tempdir or None))
        self._log = log or self._work / "log"
        self._process: subprocess.Popen[bytes] | None = None
        python = bpy.context.preferences.addons[_EXTENSION].preferences.python
        environment = {name: value for name, value in os.environ.items() if name not in _UNSET_VARIABLES}
        environment |= {"PYTHONPATH": os.pathsep.join(_MADE_BY["path"]), "PYTHONUTF8": "1"}
        try:
            job = job | {"stamp": _MADE_BY["stamp"]} | (self._copy() if job["kind"] in ("bake", "layout") else {})
            (self._work / "job.json").write_text(json.dumps(job))
            self._log.parent.mkdir(parents=True, exist_ok=True)
            output = self._log.open("wb")
            self._output: BinaryIO = self._log.open("rb")  # It stays readable if its folder is deleted.
        except (OSError, RuntimeError) as error:
            self.heard["error"] = f"Cannot write the bake's files: {error}. Choose another folder, or make room."
            return
        with output:
            try:
                self._process = subprocess.Popen(
                    [python, "-P", "-m", "vitriol.addon.child", str(self._work / "job.json")], stdin=subprocess.PIPE,
                    stdout=output, stderr=subprocess.STDOUT, env=environment,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )  # fmt: skip
            except OSError as error:
                remedy = "Give Vitriol's Python in Preferences > Add-ons > Vitriol."
                self.heard["error"] = f"{python} does not start: {error.strerror}. {remedy}"
                self._output.close()

    def _copy(self) -> dict[str, Any]:
        """Save the file as it is now, for another Blender to export while this one goes on."""
        context, Child.is_copying = bpy.context, True
        try:
            with contextlib.redirect_stdout(io.StringIO()):  # Or the console would tell of every copy.
                bpy.ops.wm.save_as_mainfile(filepath=str(self._work / "copy.blend"), copy=True, compress=False)
        finally:
            Child.is_copying = False
        return {
            "copy": str(self._work / "copy.blend"),
            "blender": bpy.app.binary_path or sys.executable,
            "home": bpy.path.abspath("//"),
            "scene": context.scene.name,
            "view_layer": context.view_layer.name,
            "is_trusted": context.preferences.filepaths.use_scripts_auto_execute and not bpy.app.autoexec_fail,
        }

    def listen(self) -> bool:
        """Take in what it has said since, and return whether it is still at work."""
        if self._process is not None:
            is_running = self._process.poll() is None
            whole, _, self._unfinished = (self._unfinished + self._output.read()).rpartition(b"\n")
            for line in filter(None, whole.splitlines()):
                if line.startswith(_MARK):
                    self.heard |= json.loads(line.removeprefix(_MARK))
                else:
                    self._last_line = line.decode(errors="replace")
            if is_running:
                return True
            if self._process.returncode and not self.is_cancelled:
                where = "" if self._log.is_relative_to(self._work) else f" See {self._log}."
                self.heard["error"] = f"Vitriol ended with status {self._process.returncode}: {self._last_line}{where}"
            self._close_input()
            self._output.close()
        self._process = None
        shutil.rmtree(self._work, ignore_errors=True)
        return False

    def cancel(self) -> None:
        self.is_cancelled = True
        self._close_input()

    def _close_input(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
