"""The camera, still or moving. Both the preview and the delivered files read it."""

import bisect
import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np

from vitriol.core.boxes import corners_of
from vitriol.core.errors import VitriolError, check_positive, check_range, check_vector
from vitriol.core.record import record

Triple = tuple[float, float, float]
ASPECT = 16 / 9
"""The width of every picture over its height."""
GATE = (36.0, 36.0 / ASPECT)
SHUTTER = (-0.25, 0.25)


@record("camera")
@dataclass(frozen=True)
class Camera:
    """A pinhole at `position` that looks at `target`, in metres, and sees `fov` degrees from top to bottom.

    up: the direction that stands upright in the picture. Lean it to roll the camera.
    keys: for a camera that moves, which `Camera.moving` makes. The other fields are then those of its first key.
    gate: the width and height of the film back that is delivered, in millimetres. Pictures show its width at 16:9.
    offset: the film back's shift to the right and upward, in millimetres.
    shutter: when it opens and closes, in frames from each frame. Pictures blur by its length, and (0, 0) is sharp.
    """

    position: Triple
    target: Triple
    fov: float = 30.0
    up: Triple = (0.0, 1.0, 0.0)
    keys: "tuple[tuple[float, Camera], ...]" = field(default=(), repr=False)
    _: KW_ONLY
    gate: tuple[float, float] = GATE
    offset: tuple[float, float] = (0.0, 0.0)
    shutter: tuple[float, float] = SHUTTER

    def __post_init__(self) -> None:
        for part in ("position", "target", "up"):
            object.__setattr__(self, part, tuple(check_vector(f"The camera's {part}", getattr(self, part)).tolist()))
        for part, least in (("gate", 1e-6), ("offset", -1e9), ("shutter", -1e3)):
            if np.shape(pair := getattr(self, part)) != (2,):
                raise VitriolError(f"The camera's {part} is {pair!r}; give two numbers.")
            for value in pair:
                check_range(f"The camera's {part}", value, least, 1e9)
            object.__setattr__(self, part, tuple(map(float, pair)))
        check_range("The time at which the camera's shutter closes", self.shutter[1], self.shutter[0], 1e3)
        check_range("The camera's fov", self.fov, 0.1, 170)
        check_positive("The distance from the camera to its target", self.distance)
        check_positive("The length of the camera's up", math.hypot(*self.up))

    @classmethod
    def moving(cls, keys: Mapping[float, "Camera"]) -> "Camera":
        """Return a camera that passes through still ones, each at its time in simulated seconds.

        Its position, target, up and focal length run straight between keys, and hold before and after them.
        """
        if not isinstance(keys, Mapping) or not keys or any(not isinstance(c, Camera) or c.keys for c in keys.values()):
            raise VitriolError("Camera.moving takes still cameras by time, as {0.0: Camera(...), 2.0: Camera(...)}.")
        for time in keys:
            check_range("The time of a camera's key", time, -1e12, 1e12)
        ordered = tuple((float(time), keys[time]) for time in sorted(keys))
        first = ordered[0][1]
        if all(camera == first for _, camera in ordered):
            return first
        return replace(first, keys=ordered)

    @classmethod
    def framing(
        cls,
        subject: np.ndarray,
        azimuth: float = 35.0,
        elevation: float = 18.0,
        fov: float = 30.0,
        margin: float = 1.15,
        aspect: float = ASPECT,
    ) -> "Camera":
        """Return a camera that sees all of a subject: a box (low, high), or more than two points, in metres.

        It stands `azimuth` degrees from +Z toward +X, and `elevation` degrees above level.
        """
        points = np.asarray(subject, np.float64)
        if points.ndim != 2 or points.shape[1] != 3 or len(points) < 2 or not np.isfinite(points).all():
            raise VitriolError("A camera's subject must be a box's low and high corners, or a list of points.")
        if len(points) == 2:
            points = corners_of(points)
        turn, tilt = math.radians(azimuth), math.radians(elevation)
        back = np.array([math.sin(turn) * math.cos(tilt), math.sin(tilt), math.cos(turn) * math.cos(tilt)])
        axes = _axes(back, cls.up)
        seen = points @ axes
        middle = (seen.min(0) + seen.max(0)) / 2
        centre, (x, y, z) = axes @ middle, (seen - middle).T
        distance = np.max(z + margin * np.maximum(np.abs(x) / aspect, np.abs(y)) / math.tan(math.radians(fov) / 2))
        return cls(tuple((centre + distance * back).tolist()), tuple(centre.tolist()), fov)

    @property
    def moves(self) -> bool:
        """Whether it moves, turns or zooms."""
        return bool(self.keys)

    def at(self, time: float) -> "Camera":
        """Return the still camera that it is at `time`, in simulated seconds."""
        if not self.keys:
            return self
        after = bisect.bisect_right(self.keys, time, key=lambda key: key[0])
        (start, first), (end, last) = self.keys[max(after - 1, 0)], self.keys[min(after, len(self.keys) - 1)]
        if first == last or time == start:
            return first
        share = (time - start) / (end - start)
        ends = np.array([[each.position, each.target, each.up] for each in (first, last)])
        position, target, up = map(tuple, ends[0] + share * (ends[1] - ends[0]))
        focal = first.focal_length(1) + share * (last.focal_length(1) - first.focal_length(1))
        backs = np.array([[each.gate, each.offset] for each in (first, last)])
        gate, offset = map(tuple, backs[0] + share * (backs[1] - backs[0]))
        fov = math.degrees(2 * math.atan(0.5 / focal))
        return Camera(position, target, fov, up, gate=gate, offset=offset, shutter=first.shutter)

    def focal_length(self, height: float) -> float:
        """Return the lens that gives its view on a gate of that height, in the gate's unit."""
        return height / 2 / math.tan(math.radians(self.fov) / 2)

    @property
    def distance(self) -> float:
        """The metres to its target."""
        return math.dist(self.position, self.target)

    @property
    def transform(self) -> np.ndarray:
        """4×4, from the camera's space (looking down -Z) to the world."""
        matrix = np.eye(4)
        matrix[:3, :3] = _axes(np.subtract(self.position, self.target), self.up)
        matrix[:3, 3] = self.position
        return matrix


def _axes(back: np.ndarray, up: Triple) -> np.ndarray:
    back = back / np.linalg.norm(back)
    right = np.cross(np.divide(up, math.hypot(*up)), back)
    if np.linalg.norm(right) < 4.5e-5:  # It looks along its own up, as a plan view does.
        right = np.eye(3)[0 if abs(back[0]) < 0.9 else 2]
        right = right - back * (right @ back)
    right /= np.linalg.norm(right)
    return np.stack([right, np.cross(back, right), back], 1)
