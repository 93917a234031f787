"""What a shot is given, and what it hands back."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core.camera import Camera
from vitriol.core.errors import VitriolError, check_positive, check_range, check_whole, unknown
from vitriol.core.internal import internal
from vitriol.core.mesh import Mesh
from vitriol.formats.exr import read_panorama
from vitriol.formats.scene_link import SceneLink
from vitriol.formats.spaces import Space
from vitriol.shading.lights import Light, Sky, check_lighting
from vitriol.shading.materials import BaseMaterial
from vitriol.shading.shade import shade
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.texture import MAPS
from vitriol.shot.clips import Clip
from vitriol.shot.layout_items import LayoutItem

QUALITIES = ("draft", "final")
MOST_FRAMES = 1_000_000


@dataclass(frozen=True)
class Take:
    """The settings of one run of a shot.

    quality: "draft" or "final". The shot chooses its cells by it, and the preview its size.
    fps: frames in a second of playback.
    seed: changes every random number that operators draw.
    start: the number of the first delivered frame. It renumbers files and changes no result.
    time_scale: simulated seconds in each second of playback; 0.25 is slow motion.
    frames: how many frames were asked for, or None for the shot's own length.
    say: prints a line for the user, as in `take.say("The model is 1.2 m tall.")`.
    """

    quality: str = "draft"
    fps: float = 24.0
    start: int = 1
    time_scale: float = 1.0
    seed: int = 0
    frames: int | None = None
    say: Callable[[str], None] = field(default=print, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.quality not in QUALITIES:
            raise unknown("quality", self.quality, QUALITIES)
        check_range("fps", self.fps, 0.01, 10_000)
        check_positive("time-scale", self.time_scale)
        check_whole("start", self.start, -MOST_FRAMES, 10 * MOST_FRAMES)
        check_whole("seed", self.seed, 0, 2**31 - 1)
        if self.frames is not None:
            check_whole("frames", self.frames, 1, MOST_FRAMES)

    @property
    def frame_duration(self) -> float:
        """The simulated seconds from one frame to the next."""
        return self.time_scale / self.fps

    def number(self, frame: int) -> int:
        """Return the number under which a clip's frame, counted from 1, is delivered."""
        return self.start + frame - 1


@internal("length", "stored")
@dataclass(frozen=True, eq=False)
class Delivery:
    """What a shot delivers. An element's name, such as "solids/floor", is its path under /shot in the stage.

    clips: clips whose elements are meshes, particles and volumes.
    still: meshes that are the same on every frame.
    materials: by element name.
    camera: None frames everything that is delivered.
    lights, sky: what lights the preview and Cycles. None gives the default lights.
    frames: the length at 24 fps and normal speed, used when the take asks for none. It may be a `Fraction`.
    hidden: the names of elements that are delivered but left out of the preview, as particles under a surface are.
    first_look: a frame, at 24 fps and normal speed, that every pass makes and the preview shows before the rest of
        the shot is made. It needs a `camera`, and suits passes that read no later frames. With None, a run that has
        workers still shows the frame an eighth of the way in, as soon as the passes allow.
    spaces: units and up axes in which to deliver a stage too. Those of the files that the shot loads outside its
        passes are added.
    scene, layout: the user's file that it is a layer over, and what `vitriol layout` draws. `Scene.deliver` sets them.
    """

    clips: Sequence[Clip] = ()
    still: Mapping[str, Mesh] = field(default_factory=dict)
    materials: Mapping[str, BaseMaterial] = field(default_factory=dict)
    camera: Camera | None = None
    lights: Sequence[Light] | None = None
    _: KW_ONLY
    sky: Sky = field(default_factory=Sky)
    frames: int | Fraction = 48
    hidden: Sequence[str] = ()
    first_look: int | None = None
    spaces: Sequence[Space] = ()
    scene: SceneLink | None = None
    layout: Sequence[LayoutItem] = ()

    def __post_init__(self) -> None:
        _check_all("clips", self.clips, Sequence, Clip, "a list of clips, which passes return")
        _check_all("still", self.still, Mapping, Mesh, "a dictionary from names to meshes")
        _check_all("materials", self.materials, Mapping, BaseMaterial, "a dictionary of materials")
        _check_all("lights", self.lights or (), Sequence, Light, "a list of lights")
        _check_all("camera", [self.camera], Sequence, Camera | None, "a Camera, or None")
        _check_all("sky", [self.sky], Sequence, Sky, "a Sky")
        _check_all("spaces", self.spaces, list | tuple, Space, "a list such as [Space('cm', 'z')]")
        _check_all("hidden", self.hidden, list | tuple, str, "a list of names")
        frames = math.ceil(self.frames) if isinstance(self.frames, Fraction) else self.frames
        check_whole("Delivery's frames", frames, 1, MOST_FRAMES)
        if self.first_look is not None:
            check_whole("Delivery's first_look", self.first_look, 1, MOST_FRAMES)
            if self.camera is None:
                raise VitriolError("Delivery's first_look comes before the shot can be framed; give it a camera.")
        if not self.clips and not self.still:
            raise VitriolError("The Delivery is empty; give it clips or still meshes.")
        check_lighting(self.lights or (), self.sky)
        if self.sky.image is not None:
            read_panorama(self.sky.image)  # A bad image is reported before anything is simulated.
        for name, material in self.materials.items():
            material.check(name)
            if material.driven and name in self.still and len(self.still[name].points):
                shade(name, material, ShadingPoints(self.still[name], 0.0, np.zeros((1, 1), int)), material.driven)
            for part, texture in material.maps.items():
                for image in texture.tiles.values():
                    if isinstance(image, Path) and not image.is_file():
                        raise VitriolError(f"The {MAPS[part]} of '{name}', {image}, does not exist. Check its path.")

    @classmethod
    def stored(cls, **parts: Any) -> "Delivery":
        """Return a delivery that was checked when it ran. Its images may be gone by now."""
        delivery = cls.__new__(cls)
        vars(delivery).update(parts)
        return delivery

    def length(self, take: Take) -> int:
        """Return how many frames `take` delivers: those it asks for, or enough to show the same action."""
        if take.frames is not None:
            return int(take.frames)
        frames = self.frames / 24 / take.frame_duration
        if frames > MOST_FRAMES:
            raise VitriolError(f"At this fps and time scale the shot is {frames:.3g} frames long. Set --frames.")
        return max(1, math.ceil(frames - 1e-6))


def _check_all(name: str, values: Any, container: Any, kind: Any, wanted: str) -> None:
    if not isinstance(values, container):
        raise VitriolError(f"Delivery's {name} is a {type(values).__name__}; give {wanted}.")
    for value in values.values() if isinstance(values, Mapping) else values:
        if not isinstance(value, kind):
            raise VitriolError(f"Delivery's {name} has a {type(value).__name__}; give {wanted}.")
