"""The preview of a finished run, at any size, from its cache."""

import functools
import warnings
from collections.abc import Generator, Mapping

import numpy as np

from vitriol.core.compute.device import use_device
from vitriol.core.errors import VitriolWarning
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.previewing import Pictures
from vitriol.shot.output.render_settings import RenderSettings
from vitriol.shot.output.shutters import Shutters
from vitriol.shot.output.stamps import stamp_of
from vitriol.shot.reading import Run, camera_of


class PreviewBackend:
    """The `Backend` that draws each picture as it is asked for."""

    suffix = "png"

    def __init__(self, run: Run, options: RenderSettings) -> None:
        device = use_device(options.device, options.threads)
        names, first = run.report["delivery"]["prims"], functools.partial(run.frame, 1)
        self._pictures = Pictures(
            run.delivery, options.size, camera_of(run), options.quality, options.finisher, names, first
        )
        self._run, self._renderers, camera = run, self._pictures.renderers, self._pictures.camera
        self._shutters = Shutters(camera, run.take.frame_duration, len(run), run.frame, options.shutter)
        self._stamp = stamp_of(
            camera, self._renderers.settings, options.size, options.shutter, run.identity, device.backend
        )
        for name in run.unstored:
            message = f"The material of '{name}' has a signal of your own, which only `vitriol run` can draw."
            warnings.warn(f"{message} It is plain here.", VitriolWarning, 2)

    def stamp(self, number: int) -> str:
        return stamp_of(self._stamp, number)

    def render(self, folder: OutputFolder, stamps: Mapping[int, str]) -> Generator[int, None, None]:
        yield from stamps

    def picture(self, folder: OutputFolder, number: int) -> np.ndarray:
        run = self._run
        frame = number - run.take.start + 1
        time, shown = frame * run.take.frame_duration, self._renderers.visible(run.frame(frame))
        return self._pictures.draw(shown, number, time, self._shutters.at(frame, shown))
