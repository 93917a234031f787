"""The preview of a finished run, at any size, from its cache."""

import warnings
from typing import Any

import numpy as np

from vitriol.core.device import current_device
from vitriol.core.errors import VitriolWarning
from vitriol.core.point_material import PointMaterial
from vitriol.formats.cameras import load_camera
from vitriol.render.points import PointPreview
from vitriol.render.preview import Preview
from vitriol.shot.delivering import STAGE, lights_of, stamp_of
from vitriol.shot.previewing import shown_of
from vitriol.shot.reading import Run


class Again:
    """Pictures of a run's frames, by their numbers in the delivered files."""

    def __init__(self, run: Run, size: tuple[int, int], quality: str) -> None:
        delivery = run.delivery
        self._run, self._size, self._last = run, size, dict[Any, Preview]()
        self._camera = delivery.camera or load_camera(run.out / STAGE)  # The run framed one.
        self._look: Any = delivery.materials, lights_of(delivery), delivery.sky, quality
        self._stamp = stamp_of(self._camera, self._look, size, run.identity, current_device().backend)
        for name in run.unstored:
            message = f"The material of '{name}' has a signal of your own, which only `vitriol run` can draw."
            warnings.warn(f"{message} It is plain here.", VitriolWarning, 2)

    def stamp(self, number: int) -> str:
        return stamp_of(self._stamp, number)

    def picture(self, number: int) -> np.ndarray:
        run = self._run
        frame = number - run.take.start + 1
        camera = self._camera.at(time := frame * run.take.frame_duration)
        if camera not in self._last:
            has_points = any(isinstance(material, PointMaterial) for material in run.delivery.materials.values())
            self._last = {camera: (PointPreview if has_points else Preview)(*self._size, camera, *self._look)}
        return self._last[camera].render(shown_of(run.frame(frame), run.delivery.hidden), time)
