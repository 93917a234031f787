"""The settings of a render of a finished run, which both back ends read."""

import os
import re
import warnings

import numpy as np

from vitriol.core.compute.device import DEVICES
from vitriol.core.errors import VitriolError, VitriolWarning, check_range, check_whole, unknown
from vitriol.formats.primaries import LINEAR_REC_709
from vitriol.shot.output.finishing import Finisher
from vitriol.shot.output.previewing import SIZES

_RENDERERS = ("preview", "cycles")
_SET_AS = ("catcher", "holdout")
_SAMPLES = {"draft": 32, "final": 128}


class RenderSettings:
    """The arguments of `render_run`, checked and with their defaults."""

    def __init__(
        self, renderer: str, quality: str, device: str, threads: int | None, size: tuple[int, int] | None,
        samples: int | None, shutter: float | None, denoise: bool, blend: bool, blender: str | os.PathLike[str] | None,
        set_as: str | None, finisher: Finisher,
    ) -> None:  # fmt: skip
        choices = ("renderer", renderer, _RENDERERS), ("quality", quality, SIZES), ("device", device, DEVICES)
        for kind, name, known in choices:
            if name not in known:
                raise unknown(kind, name, known)
        given = {"samples": samples, "no-denoise": not denoise or None, "blend": blend or None}
        for name, value in (given | {"blender": blender, "set-as": set_as}).items():
            if renderer != "cycles" and value is not None:
                raise VitriolError(f"--{name} is for Cycles. Add --renderer cycles, or leave it out.")
        if set_as not in (None, *_SET_AS):
            raise unknown("--set-as", str(set_as), _SET_AS)
        self.set_as, self.finisher = set_as or ("catcher" if finisher.plate else None), finisher
        if finisher.cg and self.set_as is None:
            raise VitriolError("--cg names the parts that a plate lacks. Add --plate or --set-as, or leave it out.")
        if np.shape(size := finisher.size_within(SIZES[quality]) if size is None else size) != (2,):
            raise VitriolError(f"size is {size!r}; give a width and a height.")
        self.size = check_whole("The width", size[0], 4, 8192), check_whole("The height", size[1], 4, 8192)
        if (plate := finisher.plate) and abs(plate.size[1] * self.size[0] / plate.size[0] - self.size[1]) > 1:
            message = f"The plate is {plate.size[0]}×{plate.size[1]}, which is not the shape of the picture."
            warnings.warn(f"{message} Their widths are matched. Leave out --size to see it whole.", VitriolWarning, 2)
        self.samples = check_whole("samples", _SAMPLES[quality] if samples is None else samples, 1, 1 << 20)
        self.threads = None if threads is None else check_whole("threads", threads, 1, 1024)
        if shutter is not None:
            check_range("shutter", shutter, 0, 2)
        self.renderer, self.quality, self.device = renderer, quality, device
        self.shutter, self.denoise, self.blend, self.blender = shutter, bool(denoise), blend, blender

    @property
    def folder_name(self) -> str:
        """The default folder. It differs with the size, quality, set and colours, so a quick look keeps the finals."""
        name, space = f"{self.renderer}-{self.size[0]}x{self.size[1]}", self.finisher.space
        if self.renderer == "preview":
            return f"{name}-{self.quality}{'-plate' if self.finisher.plate else ''}"
        colours = None if space is LINEAR_REC_709 else re.sub(r"[^a-z0-9]", "", space.name.lower())[:32]
        return "-".join(filter(None, [name, f"{self.samples}spp", self.set_as, colours]))
