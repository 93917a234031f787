"""Rendering a delivery's missing frames with Cycles."""

import functools
import hashlib
import json
import shutil
import tempfile
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.cycles.blender import SCRIPTS, find_blender
from vitriol.cycles.stage import DeliveredStage
from vitriol.formats.exr import read_panorama, write_rgb_exr
from vitriol.formats.usd_paths import usd_path
from vitriol.render.preview import picture_of
from vitriol.shot.files import file_crc
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.names import RENDER_LOG
from vitriol.shot.output.render_settings import RenderSettings
from vitriol.shot.reading import Run

BLEND = "shot.blend"


def exr_file(number: int) -> str:
    return f"{number:04d}.exr"


class CyclesBackend:
    """Renders a run's frames as OpenEXR files. A saved scene's paths lead to the run from the folder `home`."""

    suffix = "exr"

    def __init__(self, run: Run, settings: RenderSettings, home: Path) -> None:
        self.blender = find_blender(settings.blender)
        self._run, self._settings, self._stage, self._home = run, settings, DeliveredStage(run), home
        take, numbers = run.take, self._stage.numbers
        self._scene = self._stage.describe() | {
            "size": settings.size,
            "samples": settings.samples,
            "shutter": float(self._stage.shutter() if settings.shutter is None else settings.shutter),
            "denoise": settings.denoise,
            "fps": float(take.fps),
            "time_scale": float(take.time_scale),
            "range": [numbers[0], numbers[-1]],
        }
        self._crc = functools.cache(file_crc)
        scripts = [self._crc(file) for file in sorted(SCRIPTS.glob("*.py"))]
        self._shared = _digest(self._scene, scripts, self.blender.version)

    def stamp(self, number: int) -> str:
        """Return a digest of all that a frame is made from. Copying or moving the run leaves it as it is."""
        return _digest(self._shared, number, [(file.name, self._crc(file)) for file in self._stage.files(number)])

    def picture(self, folder: OutputFolder, number: int) -> np.ndarray:
        return picture_of(read_panorama(folder.path / exr_file(number)))

    def render(self, folder: OutputFolder, stamps: Mapping[int, str]) -> Generator[int, None, None]:
        """Publish the frames of `stamps` and yield each one's number, after saving a scene if one is wanted."""
        blend_stamp = _digest(self._shared, str(self._run.out), str(self._home), self._crc(self._stage.file))
        blend = self._settings.blend and folder.keep(BLEND, blend_stamp) is None
        if not (stamps or blend):
            return
        with (
            tempfile.TemporaryDirectory(dir=folder.cache) as name,
            (folder.path / RENDER_LOG).open("w", encoding="utf-8") as log,
        ):
            work, waiting = Path(name), set(stamps)
            job: dict[str, Any] = {"stage": usd_path(self._stage.file), "work": name, "frames": list(stamps)}
            job |= {"device": self._settings.device, "threads": self._settings.threads}
            job["blend"] = str(self._home / BLEND) if blend else None
            (work / "job.json").write_text(json.dumps(job | self._scene))
            for message in self.blender.run(work / "job.json", log):
                if "blend" in message:
                    folder.publish(BLEND, functools.partial(_move, work / BLEND), blend_stamp)
                    blend = False
                elif (number := message.get("frame")) in waiting:
                    write = functools.partial(self._write, work / exr_file(number), log.name)
                    folder.publish(exr_file(number), write, stamps[number])
                    waiting.remove(number)
                    yield number
            if waiting or blend:
                raise VitriolError(f"Blender stopped before it had finished. See {log.name}.")

    def _write(self, rendered: Path, log: str, file: Path) -> None:
        try:
            pixels = read_panorama(rendered)
        except VitriolError:
            raise VitriolError(f"Blender's picture {rendered.name} is missing or damaged. See {log}.") from None
        software = f"Vitriol, Blender {self.blender.version} Cycles"
        write_rgb_exr(file, pixels, software=software)
        rendered.unlink()


def _move(source: Path, file: Path) -> None:
    shutil.move(source, file)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]
