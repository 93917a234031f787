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

from vitriol.core.camera import ASPECT
from vitriol.core.errors import VitriolError
from vitriol.cycles.blender import SCRIPTS, find_blender
from vitriol.cycles.layers import FrameMotion, LayerPlan, renders_for
from vitriol.cycles.stage import DeliveredStage
from vitriol.formats.exr import read_channels, write_exr
from vitriol.formats.usd_paths import usd_path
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
        self._aspect = aspect = settings.size[0] / settings.size[1] if settings.set_as else ASPECT
        self._scene: dict[str, Any] = self._stage.describe(aspect, settings.set_as, settings.finisher.cg) | {
            "set_as": settings.set_as,
            "renders": renders_for(settings.set_as),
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
        self._shared = _digest(self._scene, scripts, self.blender.version, settings.finisher.space_stamp)

    def stamp(self, number: int) -> str:
        """Return a digest of all that a frame is made from. Copying or moving the run leaves it as it is."""
        files = self._stage.files(number)
        files += self._stage.files(self._stage.numbers[0]) if self._settings.set_as else []
        return _digest(self._shared, number, [(file.name, self._crc(file)) for file in files])

    def picture(self, folder: OutputFolder, number: int) -> np.ndarray:
        """Return a frame's beauty, or its comp over the plate or else the clean set."""
        finisher, channels = self._settings.finisher, read_channels(folder.path / exr_file(number))

        def layer(name: str) -> np.ndarray:
            return np.stack([channels[name + letter] for letter in "RGB"], -1).astype(np.float32)

        beauty, catches = layer(""), self._settings.set_as == "catcher"
        through = (1 - channels["A"][..., None]) * (layer("shadow.") if catches else np.ones(3, np.float32))
        if finisher.plate:
            return finisher.over_plate(beauty, through, number, in_space=True)
        whole = beauty + through * layer("clean.") if catches else beauty
        return finisher.picture(np.maximum(finisher.space.to_rec709(whole), 0))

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
            work, waiting, plan = Path(name), set(stamps), self._plan({})
            job: dict[str, Any] = {"stage": usd_path(self._stage.file), "work": name, "frames": list(stamps)}
            job |= {"device": self._settings.device, "threads": self._settings.threads}
            job["blend"] = str(self._home / BLEND) if blend else None
            (work / "job.json").write_text(json.dumps(job | self._scene))
            for message in self.blender.run(work / "job.json", log):
                if "objects" in message:
                    plan = self._plan(message["objects"])
                elif "blend" in message:
                    folder.publish(BLEND, functools.partial(_move, work / BLEND), blend_stamp)
                    blend = False
                elif (number := message.get("frame")) in waiting:
                    write = functools.partial(self._write, plan, work, number, log.name)
                    folder.publish(exr_file(number), write, stamps[number])
                    waiting.remove(number)
                    yield number
            if waiting or blend:
                raise VitriolError(f"Blender stopped before it had finished. See {log.name}.")

    def _plan(self, objects: Mapping[str, str]) -> LayerPlan:
        """Plan the layers of a scene whose `objects` in Blender have these prims."""
        prims = self._scene["prims"]
        drawn = {name: path for name, path in objects.items() if path not in prims or not prims[path]["hidden"]}
        mattes = {
            kind: {name: prims[path]["names"][kind] if path in prims else path for name, path in drawn.items()}
            for kind in ("CryptoObject", "CryptoMaterial")
        }
        liquids = [name for name, path in drawn.items() if path in prims and prims[path]["is_clear"]]
        return LayerPlan(self._settings.set_as, self._scene["lights"], mattes, liquids, self._settings.finisher.space)

    def _write(self, plan: LayerPlan, work: Path, number: int, log: str, file: Path) -> None:
        def read(kind: str) -> dict[str, np.ndarray]:
            try:
                found = read_channels(rendered := work / f"{number:04d}.{kind}.exr")
            except VitriolError:
                raise VitriolError(f"Blender's picture of frame {number} is missing or damaged. See {log}.") from None
            rendered.unlink()
            planes = {name.lower(): plane for name, plane in found.items()}
            images = {name.rpartition(".")[0] for name in planes}
            return {name: np.stack([planes[f"{name}.{letter}"] for letter in "rgba"], -1) for name in images}

        height = self._settings.size[1]
        cameras = {step: self._stage.projection(number + step, self._aspect, height) for step in (-1, 0, 1)}
        channels, header = plan.layers(read, FrameMotion(1 / self._scene["fps"], cameras))
        write_exr(file, channels, plan.space, software=f"Vitriol, Blender {self.blender.version} Cycles", **header)


def _move(source: Path, file: Path) -> None:
    shutil.move(source, file)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]
