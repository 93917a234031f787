"""Finding where each point of every frame's mesh lies on the keyframes (Seddon, LeTarte and Kirk 2012).

All the meshes between two keys are held in memory. Their fields are read from the last to the first, and each is
meshed and then carries the meshes so far one frame back, so no field is read twice.
"""

import bisect
import dataclasses
import numbers
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vecs, in_order, kernel, qd
from vitriol.core.errors import VitriolError, check_range, unknown
from vitriol.core.maths import smoothstep
from vitriol.core.mesh import Mesh
from vitriol.core.volume import Volume
from vitriol.post.sculpts.tracing import SurfaceFlow
from vitriol.post.surface.fields import Part, field_mesh

_MOST_STRETCH = 100.0


class Frames(Protocol):
    @property
    def frame_duration(self) -> float: ...

    def __len__(self) -> int: ...

    def __getitem__(self, frame: int) -> Mapping[str, Any]: ...


@dataclass
class _AdvectedMesh:
    """A mesh, and where its points have got to on their way to the key behind it and the key ahead."""

    mesh: Mesh
    behind: Buffer | None = None
    ahead: Buffer | None = None
    velocities: list[np.ndarray] = dataclasses.field(default_factory=list)  # At those places on the keys.

    @property
    def origin(self) -> np.ndarray:
        return self.mesh.transform[:3, 3]


class Origins:
    """Rest advection. Meshes `liquid_fields` and ties frames to keys: `Origins(clip, "lava", [24, 48])(30)`.

    Beside the attributes of `field_mesh`, each point gets:
    rest: where it was on the surface of the last key or, before the first key, where it will be on that.
    rest_next, handover: where it will be on the next key, and that key's share, from 0 to 1.
    stretch: the area round it, over that on the keys.
    travel, travel_next: on the liquid, its velocity at those two places on their keys, times the seconds of a fade.

    name: the element of the clip that holds the fields.
    keys: frames of the clip.
    fade: over how many frames before it a key takes over, at most. They cost twice as much to trace.
    Time and memory for a frame grow with the gap between keys, and not with the length of the shot.
    """

    def __init__(self, clip: Frames, name: str, keys: Sequence[int], fade: int = 12) -> None:
        check_range("The fade of Origins", fade, 1, 1e6)
        if not isinstance(keys, Sized) or not len(keys):
            raise VitriolError(f"The keys of Origins are {keys!r}; give a list of one frame or more.")
        for key in keys:
            if not isinstance(key, numbers.Integral) or not 1 <= key <= len(clip):
                raise VitriolError(f"There is no frame {key} to be a key; give whole numbers from 1 to {len(clip)}.")
        self.keys = sorted(set(map(int, keys)))
        self._clip, self._name, self._fade = clip, name, int(fade)
        self._held: dict[int, dict[Part, _AdvectedMesh]] = {}
        self._next_key: dict[int, Volume] = {}

    def keys_at(self, frame: int) -> tuple[int, int]:
        """Return the keys that a frame's "rest" and "rest_next" lie on, which are the same outside a fade."""
        behind, ahead = self._bracket(frame)
        if behind is None or ahead is None:
            return (key := behind or ahead or 0), key
        return behind, ahead if self._crossfade(frame, behind, ahead) else behind

    def __call__(self, frame: int, part: Part = "liquid") -> Mesh:
        """Return a frame's mesh, or with "hardened" that of what has frozen. Ask for frames in order, for speed."""
        if not isinstance(frame, numbers.Integral) or not 1 <= frame <= len(self._clip):
            raise VitriolError(f"There is no frame {frame}; give one from 1 to {len(self._clip)}.")
        behind, ahead = self._bracket(frame)
        if frame not in self._held:
            self._held = {}  # Before the next are made, so that two gaps are never held at once.
            self._held = self._trace(behind, ahead)
        if part not in self._held[frame]:
            raise unknown("part of these fields", part, self._held[frame])
        advected = self._held[frame][part]
        ends = [end.read() for end in (advected.behind, advected.ahead) if end is not None]
        share = self._crossfade(frame, behind, ahead) if behind and ahead else 0.0
        stretches = _stretches(advected.mesh, ends)
        attributes = {
            "rest": ends[0],
            "rest_next": ends[-1],
            "handover": np.full(len(ends[0]), share, np.float32),
            "stretch": stretches[0] ** (1 - share) * stretches[-1] ** share,
        }
        if part == "liquid":
            travels = [each * np.float32(self._fade * self._clip.frame_duration) for each in advected.velocities]
            attributes |= {"travel": travels[0], "travel_next": travels[-1]}
        return dataclasses.replace(advected.mesh, attributes=advected.mesh.attributes | attributes)

    def _bracket(self, frame: int) -> tuple[int | None, int | None]:
        after = bisect.bisect_right(self.keys, frame)
        return self.keys[after - 1] if after else None, self.keys[after] if after < len(self.keys) else None

    def _crossfade(self, frame: int, behind: int, ahead: int) -> float:
        return float(smoothstep(np.array(1 - (ahead - frame) / min(self._fade, ahead - behind))))

    def _trace(self, behind: int | None, ahead: int | None) -> dict[int, dict[Part, _AdvectedMesh]]:
        """Return the frames from the key `behind` up to the key `ahead`."""
        frames = range(behind or 1, ahead or len(self._clip) + 1)
        fading = [f for f in frames if ahead and (behind is None or self._crossfade(f, behind, ahead))]
        held: dict[int, dict[Part, _AdvectedMesh]] = {}
        flows: dict[int, SurfaceFlow] = {}
        moving: list[tuple[Buffer, np.ndarray]] = []
        for frame in reversed(frames):
            fields = self._next_key.pop(frame, None) or self._read(frame)
            parts: list[Part] = ["liquid", "hardened"] if "hardened" in fields.grids else ["liquid"]
            flow = SurfaceFlow(fields)
            held[frame] = {part: _AdvectedMesh(field_mesh(fields, part)) for part in parts}
            if frame in fading:
                flows[frame] = flow
            if behind is not None:
                self._arrive(flow, moving, frame == behind)
                for advected in held[frame].values():
                    advected.behind = Buffer(advected.mesh.points.copy())
                    moving.append((advected.behind, advected.origin))
                for points, origin in moving if frame > behind else ():
                    flow.advect(points, origin, -self._clip.frame_duration)
        for advected in (each["liquid"] for each in held.values()):
            if advected.behind is not None:
                advected.velocities.append(flow.velocity_at(advected.behind, advected.origin))
        if ahead is not None and fading:
            self._next_key = {ahead: self._read(ahead)}
            flows[ahead], moving = SurfaceFlow(self._next_key[ahead]), []
            for frame in fading:
                for advected in held[frame].values():
                    advected.ahead = Buffer(advected.mesh.points.copy())
                    moving.append((advected.ahead, advected.origin))
                flow = flows.pop(frame + 1)
                for points, origin in moving:
                    flow.advect(points, origin, self._clip.frame_duration)
                self._arrive(flow, moving, frame + 1 == ahead)
            for advected in (held[frame]["liquid"] for frame in fading):
                assert advected.ahead is not None
                advected.velocities.append(flow.velocity_at(advected.ahead, advected.origin))
        return held

    @staticmethod
    def _arrive(flow: SurfaceFlow, moving: list[tuple[Buffer, np.ndarray]], is_key: bool) -> None:
        for points, origin in moving:
            flow.snap(points, origin)
            if is_key:
                flow.land(points.host, origin)

    def _read(self, frame: int) -> Volume:
        elements = self._clip[frame]
        if self._name not in elements:
            raise unknown("element of the clip", self._name, elements)
        return elements[self._name]


def _stretches(mesh: Mesh, ends: list[np.ndarray]) -> list[np.ndarray]:
    """Return, for each set of places that a mesh's points go to, the area round each now over the area there."""
    corners, count = mesh.faces.ravel(), len(mesh.points)

    def area_round(points: np.ndarray) -> np.ndarray:
        first, second = np.zeros((2, count), np.float32)
        _add_areas(points, corners, len(mesh.faces), first, second)
        return second.astype(np.float64) + 1e-30

    now = area_round(mesh.points)
    return [np.clip(now / area_round(end), 1 / _MOST_STRETCH, _MOST_STRETCH).astype(np.float32) for end in ends]


@kernel
def _add_areas(points: Vecs, corners: Ints, count: int, first: Floats, second: Floats) -> None:
    """Add each quad's area to its corners, and then their sums to them again: a ring more, over slivers."""
    in_order()
    for face in range(count):
        a, b, c, d = [points[corners[4 * face + k]] for k in qd.static(range(4))]
        area = (c - a).cross(d - b).norm()
        for k in qd.static(range(4)):
            qd.atomic_add(first[corners[4 * face + k]], area)
    in_order()
    for face in range(count):
        total = qd.Vector([first[corners[4 * face + k]] for k in qd.static(range(4))]).sum()
        for k in qd.static(range(4)):
            qd.atomic_add(second[corners[4 * face + k]], total)
