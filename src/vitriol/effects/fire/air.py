"""The air that an effect's steam and flames rise in, and the part of it that a camera sees."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vitriol.core.boxes import bounds_of, corners_of, grown
from vitriol.core.camera import ASPECT, Camera
from vitriol.core.tracks import Number, Vector
from vitriol.effects.framing import HEADROOM, toward
from vitriol.effects.scale import Scale
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.scenes.travel import Travel
from vitriol.geometry.shapes import Box
from vitriol.shading.materials import VolumeMaterial
from vitriol.sim.gases.flow import Flow
from vitriol.sim.gases.forces import Buoyancy, Swirl, Turbulence
from vitriol.sim.gases.gas import Gas
from vitriol.sim.simulation import Operator
from vitriol.sim.world import Names

_FEATHER = 2.0  # The sizes over which smoke thins out, before a side of its limit that the camera sees.


@dataclass(frozen=True, eq=False)
class Air:
    """The air round an action: the box that its gases keep to, and its `wind` in m/s.

    travel: of the characters that carry the action through it.
    core, wisps: as in `Flow`.
    """

    scale: Scale
    limit: Box
    wind: Vector
    travel: Travel | None = None
    core: Box | None = None
    wisps: Number = 0.55

    @property
    def draught(self) -> float:
        """How many times as much a surface gives off as it travels, which goes as the root of the air's speed."""
        return 1.0 if self.travel is None else math.sqrt(1 + 1.5 * self.travel.speed / self.scale.speed)

    def forces(self, gas: str, lift: float, stir: float) -> list[Operator]:
        """Return what lifts and stirs a gas, in units of the scale's acceleration."""
        scale = self.scale
        return [
            Buoyancy(gas, (0, -lift * scale.acceleration, 0)),
            Swirl(gas, 3.0 / scale.time),
            Turbulence(gas, stir * scale.acceleration, size=0.1 * scale.size, rate=6.0 / scale.time),
        ]

    def flow(self, gas: str, solids: Names = None) -> Flow:
        return Flow(gas, solids, limit=self.limit, wind=self.wind, wisps=self.wisps, core=self.core)


@dataclass(frozen=True, eq=False)
class Flames:
    """A fire's `gas`, the `steps` from its `Burn` to its last force, its `air` and its `look`.

    rank: of fires that meet, the highest gives the gas, and then the largest. Only a fuel's lights cool vapour.
    """

    gas: Gas
    steps: Sequence[Operator]
    air: Air
    look: VolumeMaterial
    rank: int = 0


def common_air(airs: Sequence[Air]) -> Air:
    """Return the first of several, with a limit that holds them all."""
    limit, core = _joined([(air.limit, air.core) for air in airs])
    return replace(airs[0], limit=limit, core=core)


def _joined(limits: Sequence[tuple[Box, Box | None]]) -> tuple[Box, Box | None]:
    """Return the limit round several, and the core round theirs if any has one."""
    cores = [core or limit for limit, core in limits]
    return _round([limit for limit, _ in limits]), _round(cores) if any(core for _, core in limits) else None


def _round(boxes: Sequence[Box]) -> Box:
    return Box(*bounds_of([box.bounds for box in boxes]).tolist())


def breeze(scale: Scale, bearing: float | None, strength: float = 1.0) -> Vector:
    """Return a wind that crosses the side which faces `bearing`, and so keeps it clear of smoke."""
    return tuple(0.35 * strength * scale.speed * each for each in toward((50.0 if bearing is None else bearing) + 75))


def gas_limit(
    scene: Scene, subject: np.ndarray, size: float, cell: float, travel: Travel | None = None
) -> tuple[Box, Box | None]:
    """Return the box in which a gas is kept, which is what the camera sees for some way round a subject, and its core.

    There is a core only if the camera sees further, and smoke must thin out before the sides that are in view.
    Its sides are whole steps from the subject, so that a nudge of the camera simulates nothing again.
    travel: of the characters that carry the action, all along which it is kept too.
    """
    if travel is not None:
        boxes = travel.raised(HEADROOM * min(size, travel.size)).during()
        furthest = boxes[np.unique([boxes[:, 0].argmin(0), boxes[:, 1].argmax(0)])]
        return _joined([gas_limit(scene, box, size, cell) for box in (subject, *furthest)])
    least = subject + size * np.array([(-0.4, -0.1, -0.4), (0.4, 0.25, 0.4)])
    most = subject + size * np.array([(-3, -0.1, -3), (3, 4, 3)])
    if scene.camera is None:
        half = max(float(np.ptp(subject[:, 1])), size / ASPECT) * np.array([0.55 * ASPECT, 0.7, 0.55 * ASPECT])
        seen = grown(np.array([subject.mean(0)] * 2), half)
    else:
        cameras = [camera for _, camera in scene.camera.keys] or [scene.camera]
        seen = bounds_of([_seen_about(camera, corners_of(subject)) for camera in cameras])
    step, sign = 0.2 * size, np.array([[-1.0], [1.0]])
    wanted, room = sign * (seen - least) + cell, sign * (most - least)
    limit = least + sign * np.ceil(np.clip(wanted, 0, room) / step - 1e-9) * step
    in_view = (wanted > room) & (room > 0)
    return Box(*limit.tolist()), Box(*(limit - sign * in_view * _FEATHER * size).tolist()) if in_view.any() else None


def _seen_about(camera: Camera, points: np.ndarray) -> np.ndarray:
    """Return the corners of the slice of a camera's frustum in which some points lie."""
    pose = camera.transform
    depths = np.maximum((pose[:3, 3] - points) @ pose[:3, 2], 0)
    half = math.tan(math.radians(camera.fov) / 2) * np.array([ASPECT, 1.0])
    shift = np.divide(camera.offset, camera.gate[0]) * 2 * half[0]
    rays = corners_of(np.array([[*(shift - half), -1], [*(shift + half), -1]])) @ pose[:3, :3].T
    return pose[:3, 3] + np.concatenate([rays * depths.min(), rays * depths.max()])
