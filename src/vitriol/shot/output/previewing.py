"""Rendering a delivery's preview frames through the cache, and making its movie, contact sheet and layers."""

import contextlib
import functools
import io
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from vitriol.core.camera import Camera
from vitriol.core.instances import Instances
from vitriol.post.instancing import flattened
from vitriol.shot.cache.store import FrameStore, UnusableFrame
from vitriol.shot.output.aovs import AovPlan, layers_file
from vitriol.shot.output.delivering import lights_of
from vitriol.shot.output.elements import Element, OutputElements
from vitriol.shot.output.finishing import Finisher, filling
from vitriol.shot.output.names import MOVIE, SHEET
from vitriol.shot.output.plating import CleanSet
from vitriol.shot.output.set_roles import set_roles
from vitriol.shot.output.shutters import Shutters, frame_beside
from vitriol.shot.output.stamps import stamp_of
from vitriol.shot.planning import Plan
from vitriol.shot.take import Delivery
from vitriol.shot.workers.scheduler import Scheduler
from vitriol.shot.workers.settings import Task

SIZES = {"draft": (640, 360), "final": (1280, 720)}
_ON_SHEET = 12


def picture_file(number: int) -> str:
    return f"preview/{number:04d}.png"


def parts_of(name: str, element: Any) -> dict[str, Any]:
    """Return an element by its name or, for instances, each part with its copies put in their places."""
    if not isinstance(element, Instances):
        return {name: element}
    return {f"{name}/{part}": whole for part in element.parts if (whole := flattened(element, part)) is not None}


class Renderers:
    """The renderer for each moment. One is built round its camera, so a camera that moves needs many."""

    def __init__(self, delivery: Delivery, size: tuple[int, int], camera: Camera, quality: str) -> None:
        self._size, self._camera, self._hidden = size, camera, delivery.hidden
        self.settings = dict(delivery.materials), lights_of(delivery), delivery.sky, quality
        self._last: tuple[Camera, Any] | None = None

    def visible(self, elements: Mapping[str, Element]) -> dict[str, Any]:
        """Return what a picture shows of some elements."""
        found = (parts_of(name, element) for name, element in elements.items() if name not in self._hidden)
        return {label: part for parts in found for label, part in parts.items() if label not in self._hidden}

    def at(self, time: float) -> Any:
        from vitriol.render.points.drawing import PointPreview
        from vitriol.render.preview import Preview

        camera, (width, height) = self._camera.at(time), self._size
        if self._last is None or self._last[0] != camera:
            has_points = any(material.kind == "points" for material in self.settings[0].values())
            self._last = camera, (PointPreview if has_points else Preview)(width, height, camera, *self.settings)
        return self._last[1]


class Pictures:
    """A run's finished pictures, of some size: the preview through a view, and over the plate if there is one.

    first: returns the elements of the run's first frame.
    camera, renderers: those that draw them. With a plate, the camera's gate fills the picture's width.
    """

    def __init__(
        self, delivery: Delivery, size: tuple[int, int], camera: Camera, quality: str, finisher: Finisher,
        names: Iterable[str], first: Callable[[], Mapping[str, Any]],
    ) -> None:  # fmt: skip
        self.camera, self._finisher, self._clean = filling(camera, size) if finisher.plate else camera, finisher, None
        self.renderers = Renderers(delivery, size, self.camera, quality)
        if finisher.plate:
            roles, own = set_roles(delivery, names, finisher.cg), Renderers(delivery, size, self.camera, quality)
            self._clean = CleanSet(roles, own.at, first, camera.distance, delivery.materials)

    def draw(self, shown: Mapping[str, Any], number: int, time: float, shutter: Any) -> np.ndarray:
        renderer = self.renderers.at(time)
        if self._clean is not None:
            return self._finisher.over_plate(*self._clean.split(renderer, shown, time, shutter), number)
        if self._finisher.display is None:
            return renderer.render(shown, time, shutter)
        return self._finisher.picture(renderer.radiance(shown, time, shutter))


class Previewer:
    """The preview of one run. Pictures are cached as PNG, under a key of the look and what each frame shows."""

    def __init__(self, plan: Plan, output: OutputElements, camera: Camera) -> None:
        delivery, take, materials = plan.delivery, plan.context.take, plan.delivery.materials
        self._title, self._delivery, self._output, self._context = plan.name, delivery, output, plan.context
        self._camera, self._finisher, names = camera, plan.finisher, [*delivery.still, *output.names]
        size, first = plan.finisher.size_within(SIZES[take.quality]), functools.partial(output.meshes, 1, output.names)
        self._pictures = Pictures(delivery, size, camera, take.quality, plan.finisher, names, first)
        self._renderers, camera = self._pictures.renderers, self._pictures.camera
        backend = plan.device.backend
        look = stamp_of(camera, self._renderers.settings, dict(delivery.still), sorted(delivery.hidden), backend, size)
        pace = take.frame_duration if camera.moves or any(each.is_animated for each in materials.values()) else 0.0
        length, step = len(output.frames), take.frame_duration
        shows = {
            frame: (output.identity(frame), output.identity(frame_beside(frame, length))) for frame in output.frames
        }
        self._stamps = {
            frame: stamp_of(look, each, frame * pace, step, plan.finisher.stamp(take.number(frame)))
            for frame, each in shows.items()
        }
        self._shutters = Shutters(camera, step, length, lambda frame: output.meshes(frame, output.names))
        self._movie_stamp = stamp_of(list(self._stamps.values()), float(take.fps), take.start, plan.name)
        self._store = FrameStore(plan.context.folder.cache / f"preview-{stamp_of(look, output.sources)}")

    def keep_if_current(self) -> None:
        """Keep an earlier take's preview, if it still shows this delivery."""
        for name in (MOVIE, SHEET):
            self._context.staging.keep(name, self._movie_stamp)
        for frame, stamp in self._stamps.items():
            self._context.staging.keep(self._name(frame), stamp)

    def keep_current_layers(self) -> None:
        """Keep an earlier take's AOVs likewise, whichever attributes they have."""
        for frame, stamp in self._stamps.items():
            self._context.staging.keep(layers_file(self._context.take.number(frame)), stamp)

    def complete_layers(self, columns: Mapping[str, Mapping[str, int]], asked: Sequence[str]) -> dict[str, Any]:
        """Write the OpenEXR files that are missing, and return a report. `columns` are as `deliver` gives them."""
        folder, take, progress = self._context.staging, self._context.take, self._context.progress
        began = time.perf_counter()
        plan = AovPlan.of({name: each for name, each in columns.items() if name not in self._delivery.hidden}, asked)
        layout = stamp_of(plan, self._finisher.space_stamp)
        files = {frame: (layers_file(take.number(frame)), stamp + layout) for frame, stamp in self._stamps.items()}
        missing = [frame for frame, file in files.items() if folder.keep(*file) is None]
        progress.begin("layers", len(files), len(files) - len(missing))
        for frame in missing:
            moment, shown = frame * take.frame_duration, self._shown(frame)
            layers = self._renderers.at(moment).layers(shown, moment, plan.attributes, self._shutters.at(frame, shown))
            if not self._finisher.plate:  # The preview need not render it again.
                self._cache(frame, self._finisher.picture(layers.beauty + layers.backdrop))
            name, stamp = files[frame]
            folder.publish(name, functools.partial(plan.write, layers=layers, space=self._finisher.space), stamp)
            progress.advance("layers")
        seconds = time.perf_counter() - began
        progress.end("layers", seconds)
        return {"cached": not missing, "seconds": seconds, "attributes": list(plan.attributes)}

    def show(self, frame: int) -> str:
        """Render one frame, unless it is cached, and return its file's name."""
        if not self._reuse(frame):
            self._publish(frame, self._render(frame))
        return self._name(frame)

    def make(self, frame: int, wait: bool = True) -> bool:
        """Put a frame in the cache, unless it is. Return False if another process is at it and `wait` is off."""
        with self._store.locks.held(frame, wait) as ours:
            if ours and not self._is_cached(frame):
                self._render(frame)
        return ours

    def collect(self, frames: list[int]) -> list[int]:
        """Return which of these frames are in the cache."""
        listed = self._store.listed()
        return [frame for frame in frames if frame in listed and self._is_cached(frame)]

    def complete(self, scheduler: Scheduler) -> dict[str, Any]:
        """Render what is missing, write the movie and the sheet, and return a report."""
        from vitriol.formats.movie import read_picture, write_movie, write_sheet

        folder, take, progress = self._context.staging, self._context.take, self._context.progress
        began = time.perf_counter()
        missing = [frame for frame in self._stamps if not self._reuse(frame)]
        progress.begin("preview", len(self._stamps), len(self._stamps) - len(missing))
        self._store.sweep()
        for frame in scheduler.share(self, missing, Task(scheduler.settings, "preview", camera=self._camera)):
            self.show(frame)
            progress.advance("preview")

        files = {frame: folder.file(self._name(frame)) for frame in self._stamps}
        chosen = np.linspace(1, len(files), min(_ON_SHEET, len(files))).round().astype(int).tolist()
        labelled = {f"frame {take.number(n)}   {n * take.frame_duration:.2f} s": files[n] for n in chosen}
        pictures, display = map(read_picture, files.values()), self._finisher.display
        folder.publish(MOVIE, lambda to: write_movie(to, pictures, take.fps, display), self._movie_stamp)
        folder.publish(
            SHEET,
            lambda to: write_sheet(to, {label: read_picture(file) for label, file in labelled.items()}, self._title),
            self._movie_stamp,
        )
        seconds = time.perf_counter() - began
        progress.end("preview", seconds)
        return {"cached": not missing, "seconds": seconds}

    def _render(self, frame: int) -> bytes:
        time, shown = frame * self._context.take.frame_duration, self._shown(frame)
        number = self._context.take.number(frame)
        return self._cache(frame, self._pictures.draw(shown, number, time, self._shutters.at(frame, shown)))

    def _is_cached(self, frame: int) -> bool:
        try:
            return self._store.header(frame).facts["stamp"] == self._stamps[frame]
        except UnusableFrame:
            return False

    def _name(self, frame: int) -> str:
        return picture_file(self._context.take.number(frame))

    def _reuse(self, frame: int) -> bool:
        if self._context.staging.keep(self._name(frame), self._stamps[frame]) is not None:
            return True
        with contextlib.suppress(UnusableFrame):
            if self._is_cached(frame):
                self._publish(frame, self._store.read(frame).tobytes())
                return True
        return False

    def _publish(self, frame: int, picture: bytes) -> None:
        self._context.staging.publish(self._name(frame), lambda file: file.write_bytes(picture), self._stamps[frame])

    def _shown(self, frame: int) -> dict[str, Element]:
        return self._renderers.visible({**self._delivery.still, **self._output.parts(frame)[0]})

    def _cache(self, frame: int, pixels: np.ndarray) -> bytes:
        from PIL import Image

        encoded = io.BytesIO()
        # Dither leaves no long matches to search for, so runs alone are both faster and smaller.
        Image.fromarray(pixels).save(encoded, "PNG", compress_type=zlib.Z_RLE)
        self._store.write(frame, np.frombuffer(encoded.getvalue(), np.uint8), {"stamp": self._stamps[frame]})
        return encoded.getvalue()
