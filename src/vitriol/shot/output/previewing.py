"""Rendering a delivery's preview frames through the cache, and making its layers."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from vitriol.core.camera import Camera
from vitriol.core.instances import Instances
from vitriol.core.mesh import Mesh
from vitriol.formats.movie import png_of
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

SIZES = {"draft": (640, 360), "final": (1280, 720)}
DRAWING = "drawing"


def picture_file(number: int) -> str:
    return f"preview/{number:04d}.png"


def parts_of(name: str, element: Any) -> dict[str, Any]:
    """Return an element by its name or, for instances, each part with its copies put in their places."""
    if not isinstance(element, Instances):
        return {name: element}
    return {f"{name}/{part}": whole for part in element.parts if (whole := flattened(element, part)) is not None}


class Renderers:
    """A run's renderer, which looks through the camera of each moment."""

    def __init__(self, delivery: Delivery, size: tuple[int, int], camera: Camera, quality: str) -> None:
        self._size, self._camera, self._hidden = size, camera, delivery.hidden
        self.settings = dict(delivery.materials), lights_of(delivery), delivery.sky, quality
        self._still = () if camera.moves else tuple(delivery.still)
        self._last: tuple[Camera, Any] | None = None

    def visible(self, elements: Mapping[str, Element]) -> dict[str, Any]:
        """Return what a picture shows of some elements."""
        found = (parts_of(name, element) for name, element in elements.items() if name not in self._hidden)
        return {label: part for parts in found for label, part in parts.items() if label not in self._hidden}

    def at(self, time: float) -> Any:
        from vitriol.render.points.drawing import PointPreview
        from vitriol.render.preview import Preview

        camera, (width, height) = self._camera.at(time), self._size
        if self._last is None:
            has_points = any(material.kind == "points" for material in self.settings[0].values())
            kind = PointPreview if has_points else Preview
            self._last = camera, kind(width, height, camera, *self.settings, self._still)
        elif self._last[0] != camera:
            self._last = camera, self._last[1]
            self._last[1].look_through(camera)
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
    """The preview of one run. Pictures are cached as PNG, under a key of the look and what each frame shows.

    A frame can be asked for once its passes have it, and the one beside it.
    needs_all: none can before the passes are complete, since a plate's set is only known then.
    """

    def __init__(self, plan: Plan, camera: Camera) -> None:
        delivery, take, finisher = plan.delivery, plan.context.take, plan.finisher
        self._plan, self._delivery, self._context, self._finisher = plan, delivery, plan.context, finisher
        self._output = OutputElements(plan, 0)
        self._frames, self._size = range(1, plan.context.length + 1), finisher.size_within(SIZES[take.quality])
        self.needs_all = bool(finisher.plate) and not all(clip.selection for clip in delivery.clips)
        self._camera, camera = camera, filling(camera, self._size) if finisher.plate else camera
        settings = Renderers(delivery, self._size, camera, take.quality).settings
        shown = dict(delivery.still), sorted(delivery.hidden)
        self._look = stamp_of(camera, settings, *shown, plan.device.backend, self._size)
        is_animated = camera.moves or any(each.is_animated for each in delivery.materials.values())
        self._pace = take.frame_duration if is_animated else 0.0
        self._shutters = Shutters(camera, take.frame_duration, len(self._frames), self._shown_meshes)
        self._mesh_names: set[str] = set()
        self._stamps: dict[int, str] = {}
        self._found: set[int] = set()
        self.store = FrameStore(plan.context.folder.cache / f"preview-{stamp_of(self._look, self._output.sources)}")

    def movie_stamp(self) -> str:
        take = self._context.take
        return stamp_of(list(map(self._stamp, self._frames)), float(take.fps), take.start, self._plan.name)

    def keep_if_current(self) -> None:
        """Keep an earlier take's preview, if it still shows this delivery."""
        for name in (MOVIE, SHEET):
            self._context.staging.keep(name, self.movie_stamp())
        for frame in self._frames:
            self._context.staging.keep(self._name(frame), self._stamp(frame))

    def keep_current_layers(self) -> None:
        """Keep an earlier take's AOVs likewise, whichever attributes they have."""
        for frame in self._frames:
            self._context.staging.keep(layers_file(self._context.take.number(frame)), self._stamp(frame))

    def complete_layers(self, columns: Mapping[str, Mapping[str, int]], asked: Sequence[str]) -> dict[str, Any]:
        """Write the OpenEXR files that are missing, and return a report. `columns` are as the delivery gives them."""
        folder, take, progress = self._context.staging, self._context.take, self._context.progress
        began = time.perf_counter()
        plan = AovPlan.of({name: each for name, each in columns.items() if name not in self._delivery.hidden}, asked)
        layout = stamp_of(plan, self._finisher.space_stamp)
        files = {frame: (layers_file(take.number(frame)), self._stamp(frame) + layout) for frame in self._frames}
        missing = [frame for frame, file in files.items() if folder.keep(*file) is None]
        progress.begin("layers", len(files), len(files) - len(missing))
        for frame in missing:
            moment, shown = frame * take.frame_duration, self._shown(frame)
            renderer = self._pictures.renderers.at(moment)
            layers = renderer.layers(shown, moment, plan.attributes, self._shutters.at(frame, shown))
            if not self._finisher.plate:  # The preview need not render it again.
                self._cache(frame, self._finisher.picture(layers.beauty + layers.backdrop), 0.0)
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

    def has(self, frame: int) -> bool:
        """Say whether a frame is in the cache or in a take."""
        if frame not in self._found:
            if self._context.staging.find(self._name(frame), self._stamp(frame)) or self._cached(frame):
                self._found.add(frame)
        return frame in self._found

    def make(self, frame: int, wait: bool = True) -> bool:
        """Put a frame in the cache, unless it is. Return False if another process is at it and `wait` is off."""
        with self.store.locks.held(frame, wait) as ours:
            if ours and not self._cached(frame):
                self._render(frame)
        return ours

    def seconds(self, frame: int) -> float:
        """Return how long a frame in the cache took to draw."""
        return self._cached(frame).get("seconds", 0.0)

    def warm_up(self) -> None:
        """Draw the still meshes alone, which loads or compiles most of the kernels before any frame is ready."""
        from vitriol.render.motion.shutter import CLOSED

        if self._delivery.still and not self._finisher.plate:
            shown = self._pictures.renderers.visible(self._delivery.still)
            self._pictures.draw(shown, self._context.take.start, 0.0, CLOSED)

    @functools.cached_property
    def _pictures(self) -> Pictures:
        plan, delivery, names = self._plan, self._delivery, [*self._delivery.still]
        if self.needs_all:
            self._output.extend(len(self._frames))
            names += self._output.names
        else:
            names += [name for clip in delivery.clips for name in clip.selection or ()]
        quality, first = plan.context.take.quality, functools.partial(self._meshes, 1)
        return Pictures(delivery, self._size, self._camera, quality, self._finisher, names, first)

    def _stamp(self, frame: int) -> str:
        if frame not in self._stamps:
            take, both = self._context.take, (frame, frame_beside(frame, len(self._frames)))
            shows, finish = list(map(self._output.identity, both)), self._finisher.stamp(take.number(frame))
            self._stamps[frame] = stamp_of(self._look, shows, frame * self._pace, take.frame_duration, finish)
        return self._stamps[frame]

    def _render(self, frame: int) -> bytes:
        began, take, shown = time.perf_counter(), self._context.take, self._shown(frame)
        shutter = self._shutters.at(frame, shown)
        pixels = self._pictures.draw(shown, take.number(frame), frame * take.frame_duration, shutter)
        return self._cache(frame, pixels, time.perf_counter() - began)

    def _cached(self, frame: int) -> Mapping[str, Any]:
        """Return the facts of a frame in the cache, or none if it is not there."""
        try:
            facts = self.store.header(frame).facts
        except UnusableFrame:
            return {}
        return facts if facts.get("stamp") == self._stamp(frame) else {}

    def _name(self, frame: int) -> str:
        return picture_file(self._context.take.number(frame))

    def _reuse(self, frame: int) -> bool:
        if self._context.staging.keep(self._name(frame), self._stamp(frame)) is not None:
            return True
        with contextlib.suppress(UnusableFrame):
            if self._cached(frame):
                self._publish(frame, self.store.read(frame).tobytes())
                return True
        return False

    def _publish(self, frame: int, picture: bytes) -> None:
        self._context.staging.publish(self._name(frame), lambda file: file.write_bytes(picture), self._stamp(frame))

    def _shown(self, frame: int) -> dict[str, Element]:
        self._output.extend(frame)
        shown = self._pictures.renderers.visible({**self._delivery.still, **self._output.parts(frame)[0]})
        self._mesh_names = {name for name, each in shown.items() if isinstance(each, Mesh)}
        return shown

    def _shown_meshes(self, frame: int) -> dict[str, Mesh]:
        """Return another frame's meshes of the names last shown, and leave the passes of its volumes unread."""
        self._output.extend(frame)
        return self._output.meshes(frame, self._mesh_names)

    def _meshes(self, frame: int) -> dict[str, Mesh]:
        self._output.extend(frame)
        return self._output.meshes(frame, self._output.names)

    def _cache(self, frame: int, pixels: np.ndarray, seconds: float) -> bytes:
        encoded = png_of(pixels)
        self.store.write(frame, np.frombuffer(encoded, np.uint8), {"stamp": self._stamp(frame), "seconds": seconds})
        return encoded
