"""The shutter of each of a run's frames, for the preview."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from vitriol.core.camera import Camera
from vitriol.core.mesh import Mesh

if TYPE_CHECKING:
    from vitriol.render.motion.shutter import Shutter


def frame_beside(frame: int, length: int) -> int:
    """Return the frame against which a frame's transforms are measured."""
    return frame - 1 if frame > 1 else min(2, length)


class Shutters:
    """The shutters of a run of `length` frames, whose elements `read` returns.

    open_for: in frames. By default, as long as the camera's.
    """

    def __init__(
        self, camera: Camera, frame_duration: float, length: int, read: Callable[[int], Mapping[str, Any]],
        open_for: float | None = None,
    ) -> None:  # fmt: skip
        self._seconds = frame_duration * (camera.shutter[1] - camera.shutter[0] if open_for is None else open_for)
        self._camera, self._duration, self._length, self._read = camera, frame_duration, length, read
        self._last: dict[int, dict[str, Mesh]] = {}

    def at(self, frame: int, elements: Mapping[str, Any]) -> "Shutter":
        """Return the shutter of a frame that shows some elements."""
        from vitriol.render.motion.shutter import CLOSED, Shutter, camera_drift, transform_rate

        if not (seconds := self._seconds):
            return CLOSED
        meshes = {name: each for name, each in elements.items() if isinstance(each, Mesh)}
        last, self._last, beside, rates = self._last, {frame: meshes}, frame_beside(frame, self._length), {}
        if meshes and beside != frame:
            others = last[beside] if beside in last else self._read(beside)
            for name, mesh in meshes.items():
                if isinstance(other := others.get(name), Mesh):
                    rates[name] = transform_rate(mesh, other, (frame - beside) * self._duration)
        drift = camera_drift(self._camera, frame * self._duration, seconds)
        return Shutter(seconds, drift, {name: rate for name, rate in rates.items() if rate is not None})
