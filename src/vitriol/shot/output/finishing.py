"""From light to finished files: the colour space of OpenEXR, the plate, and the view of pictures."""

import functools
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vitriol.core.camera import ASPECT, Camera
from vitriol.core.errors import VitriolError, VitriolWarning
from vitriol.core.paths import user_path
from vitriol.core.srgb import from_srgb
from vitriol.formats.ocio import BUILT_IN, ColorConfig
from vitriol.formats.plates import Plate
from vitriol.formats.primaries import LINEAR_REC_709, to_rec709
from vitriol.formats.sequences import pattern_around
from vitriol.shot.files import file_crc
from vitriol.shot.output.stamps import stamp_of


@dataclass(frozen=True)
class FinishSettings:
    """The arguments of `run` and `render_run` that have these names."""

    plate: str | os.PathLike[str] | None = None
    plate_colorspace: str | None = None
    cg: str | Sequence[str] = ()
    ocio: str | os.PathLike[str] | None = None
    colorspace: str | None = None
    display: str | None = None
    view: str | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            for each in value if name == "cg" and isinstance(value, list | tuple) else [value]:
                is_file = name in ("plate", "ocio") and isinstance(each, os.PathLike)
                if not (is_file or value is None or isinstance(each, str)):
                    raise VitriolError(f"{name} is a {type(each).__name__}; give it as text.")


def config_of(given: str | os.PathLike[str] | None) -> str | None:
    """Return the show's OpenColorIO config: the one given, or else the environment's."""
    return str(given or os.environ.get("OCIO", "")) or None


class Finisher:
    """Finishes the frames `wanted` of a run that has `numbers`. It refuses bad settings at once.

    space: that of OpenEXR files. display: the name of the pictures', or None for Vitriol's own sRGB.
    note: says what a config has decided, if one has.
    """

    def __init__(self, settings: FinishSettings, numbers: range, wanted: Sequence[int], fps: float) -> None:
        shows = config_of(settings.ocio)
        config = functools.cache(lambda: ColorConfig(shows or BUILT_IN))
        self.cg = (settings.cg,) if isinstance(settings.cg, str) else tuple(settings.cg or ())
        space = settings.colorspace or (shows and "scene_linear")
        self.space = config().linear_space(space) if space else LINEAR_REC_709
        self.display, self._view, self.note = None, None, None
        if shows or settings.display or settings.view:
            self.display, view, self._view = config().viewing(settings.display, settings.view)
            self.note = f"By {shows or 'the built-in ACES config'}, pictures are '{view}' on '{self.display}'"
            self.note += f", and EXR files are {self.space.name}."
        self.plate = _plate_of(settings, numbers, wanted, fps)
        self._decode = config().decoding(settings.plate_colorspace) if settings.plate_colorspace else None
        self._working = config().decoding("scene_linear") if shows and self.plate else None
        self._stamp = [each and each.stamp for each in (self._view, self._decode, self._working)]
        self._crc = functools.cache(file_crc)

    @property
    def space_stamp(self) -> list[float]:
        return self.space.matrix.ravel().tolist()

    def stamp(self, number: int) -> str:
        """Return a digest of all that finishes a frame's picture."""
        file = self.plate and self.plate.file(number)
        return stamp_of(self._stamp, file and (self._crc(file), number, self.cg))

    def size_within(self, size: tuple[int, int]) -> tuple[int, int]:
        """Return the size of a picture that is as wide, in the plate's shape."""
        if self.plate is None:
            return size
        return size[0], max(2 * round(size[0] * self.plate.size[1] / self.plate.size[0] / 2), 4)

    def picture(self, radiance: np.ndarray) -> np.ndarray:
        """Return linear Rec. 709 as (height, width, 3) uint8 for the display."""
        from vitriol.render.preview import picture_of

        return self._shown(radiance) if self._view else picture_of(radiance)

    def over_plate(self, light: np.ndarray, through: np.ndarray, number: int, in_space: bool = False) -> np.ndarray:
        """Return the picture of some `light` plus the plate times `through`: in Rec. 709, or else `in_space`."""
        from vitriol.render.bloom import with_bloom

        plate, codes = self._plate_at(number, light.shape[1::-1])
        space = self.space if in_space else LINEAR_REC_709
        light, under = np.maximum(space.to_rec709(light), 0), space.to_rec709(space.from_rec709(plate) * through)
        picture = self._shown((light if self._view else with_bloom(light)) + under)
        if codes is None:
            return picture
        # A plate that was made for a display has been through a tone curve, so ours is taken off it again.
        restored = picture + through.mean(2, keepdims=True).clip(0, 1) * (255 * codes - self._shown(plate))
        return restored.round().clip(0, 255).astype(np.uint8)

    def _shown(self, radiance: np.ndarray) -> np.ndarray:
        from vitriol.render.tone_mapping import tone_map

        if self._view is None:
            return tone_map(radiance)
        return (255 * np.nan_to_num(self._view(radiance)).clip(0, 1)).round().astype(np.uint8)

    def _plate_at(self, number: int, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray | None]:
        """Return a frame of the plate in linear Rec. 709, and its own values from 0 to 1 if they are for a display."""
        assert self.plate is not None
        pixels, primaries = self.plate.read(number)
        if is_coded := pixels.dtype.kind != "f":
            pixels = pixels / np.float32(np.iinfo(pixels.dtype).max)
        if not np.isfinite(pixels).all():
            # It is found only when its frame is rendered, and a stray pixel must not end a night's render.
            message = f"The plate {self.plate.path.name} has pixels that are NaN or infinite."
            warnings.warn(f"{message} They are shown black, or as its brightest.", VitriolWarning, 2)
            pixels = np.nan_to_num(pixels, posinf=pixels[np.isfinite(pixels)].max(initial=1), neginf=0)
        pixels = _fitted(pixels.astype(np.float32), self.plate.size[1] / self.plate.size[0], size)
        if self._decode is not None:
            return self._decode(pixels), None
        if is_coded:
            return from_srgb(pixels), pixels
        if primaries is not None:
            return pixels @ to_rec709(primaries).T, None
        return self._working(pixels) if self._working else pixels, None


def _plate_of(settings: FinishSettings, numbers: range, wanted: Sequence[int], fps: float) -> Plate | None:
    if settings.plate is None:
        if settings.plate_colorspace:
            raise VitriolError("--plate-colorspace is for a plate. Add --plate, or leave it out.")
        return None
    plate = Plate(path := user_path(settings.plate).absolute(), numbers, wanted)
    if path.suffix.lower() == ".dpx" and not settings.plate_colorspace:
        raise VitriolError("A DPX plate may be in any log curve. Name its colour space with --plate-colorspace.")
    if plate.fps and abs(plate.fps / fps - 1) > 0.01:
        message = f"{path.name} is at {float(plate.fps):g} fps and the run at {fps:g}."
        warnings.warn(f"{message} They are matched frame for frame.", VitriolWarning, 2)
    if not plate.fps and len(numbers) > 1 and path.is_file() and (pattern := pattern_around(path)):
        message = f"The plate {path.name} is held on every frame. For the numbered files, give {pattern.name}."
        warnings.warn(message, VitriolWarning, 2)
    return plate


def _fitted(pixels: np.ndarray, tallness: float, size: tuple[int, int]) -> np.ndarray:
    """Scale an image to a picture's width and `tallness` times that, and crop or pad it evenly above and below."""
    from PIL import Image

    width, height = size
    rows = tallness * width
    rows = height if abs(rows - height) <= 1 else max(round(rows), 1)
    planes = (Image.fromarray(np.ascontiguousarray(pixels[..., n])) for n in range(3))
    scaled = np.stack([np.asarray(plane.resize((width, rows), Image.Resampling.HAMMING)) for plane in planes], -1)
    spare = max(height - rows, 0)
    return np.pad(scaled, ((spare // 2, spare - spare // 2), (0, 0), (0, 0)))[max(rows - height, 0) // 2 :][:height]


def filling(camera: Camera, size: tuple[int, int]) -> Camera:
    """Return the camera that shows the whole width of its gate in a picture of any shape, as a plate does."""
    wider = size[0] / size[1] / ASPECT
    fov = float(np.degrees(2 * np.arctan(np.tan(np.radians(camera.fov) / 2) / wider)))
    keys = tuple((time, filling(key, size)) for time, key in camera.keys)
    return replace(camera, fov=fov, keys=keys, offset=(wider * camera.offset[0], wider * camera.offset[1]))
