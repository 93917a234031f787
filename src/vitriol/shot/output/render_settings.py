"""The settings of a render of a finished run, which both back ends read."""

import os

import numpy as np

from vitriol.core.compute.device import DEVICES
from vitriol.core.errors import VitriolError, check_range, check_whole, unknown
from vitriol.shot.output.previewing import SIZES

_RENDERERS = ("preview", "cycles")
_SAMPLES = {"draft": 32, "final": 128}


class RenderSettings:
    """The arguments of `render_run`, checked and with their defaults."""

    def __init__(
        self, renderer: str, quality: str, device: str, threads: int | None, size: tuple[int, int] | None,
        samples: int | None, shutter: float | None, denoise: bool, blend: bool, blender: str | os.PathLike[str] | None,
    ) -> None:  # fmt: skip
        choices = ("renderer", renderer, _RENDERERS), ("quality", quality, SIZES), ("device", device, DEVICES)
        for kind, name, known in choices:
            if name not in known:
                raise unknown(kind, name, known)
        given = {"samples": samples, "no-denoise": not denoise or None, "blend": blend or None}
        for name, value in (given | {"blender": blender}).items():
            if renderer != "cycles" and value is not None:
                raise VitriolError(f"--{name} is for Cycles. Add --renderer cycles, or leave it out.")
        if np.shape(size := SIZES[quality] if size is None else size) != (2,):
            raise VitriolError(f"size is {size!r}; give a width and a height.")
        self.size = check_whole("The width", size[0], 4, 8192), check_whole("The height", size[1], 4, 8192)
        self.samples = check_whole("samples", _SAMPLES[quality] if samples is None else samples, 1, 1 << 20)
        self.threads = None if threads is None else check_whole("threads", threads, 1, 1024)
        if shutter is not None:
            check_range("shutter", shutter, 0, 2)
        self.renderer, self.quality, self.device = renderer, quality, device
        self.shutter, self.denoise, self.blend, self.blender = shutter, bool(denoise), blend, blender

    @property
    def folder_name(self) -> str:
        """The default folder. It differs with the size and quality, so that a quick look never replaces finals."""
        effort = f"{self.samples}spp" if self.renderer == "cycles" else self.quality
        return f"{self.renderer}-{self.size[0]}x{self.size[1]}-{effort}"
