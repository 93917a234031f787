"""Which AOVs (layers) a run's OpenEXR files hold, and the names of their channels."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vitriol.core.errors import VitriolError, unknown
from vitriol.formats.exr import write_exr
from vitriol.formats.primaries import LinearSpace
from vitriol.formats.usd_out.names import identifiers

if TYPE_CHECKING:
    from vitriol.render.aovs import Aovs

_USUAL = ("heat", "rest", "curvature")


def layers_file(number: int) -> str:
    return f"layers/shot.{number:04d}.exr"


def asked_for(layers: Any) -> tuple[str, ...] | None:
    """Return the attributes that `run`'s `layers` names, or None if it asks for no files."""
    if isinstance(layers, bool):
        return () if layers else None
    if isinstance(layers, str):
        return (layers,)
    if not isinstance(layers, Sequence) or not all(isinstance(name, str) for name in layers):
        raise VitriolError(f"layers is {layers!r}; give True, or a list of attributes' names.")
    return tuple(layers)


@dataclass(frozen=True)
class AovPlan:
    """The drawn elements, and the width of each attribute. Every frame has them all, as compositors expect."""

    elements: tuple[str, ...]
    attributes: Mapping[str, int]

    @classmethod
    def of(cls, columns: Mapping[str, Mapping[str, int]], asked: Sequence[str]) -> "AovPlan":
        """Plan for elements that have `columns`: the widths of their attributes."""
        widths = {name: width for each in columns.values() for name, width in each.items()}
        for name in asked:
            if name not in widths:
                raise unknown("attribute for a layer:", name, widths)
        attributes = {name: widths[name] for name in sorted({*_USUAL, *asked}) if name in widths}
        for name, width in attributes.items():
            if width > 4:
                raise VitriolError(f"The attribute '{name}' has {width} numbers a point; a layer holds up to 4.")
        return cls(tuple(sorted(columns)), attributes)

    def write(self, file: Path, layers: "Aovs", space: LinearSpace) -> None:
        """Write one frame, with its colours in `space`."""
        planes = {"backdrop": (space.from_rec709(layers.backdrop), "RGB")}
        planes |= {"depth": (layers.depth, "Z"), "N": (layers.normal, "XYZ")}
        planes |= {f"light_{name}": (space.from_rec709(light), "RGB") for name, light in layers.lights.items()}
        mattes = dict(zip(identifiers(f"matte_{name}" for name in self.elements), self.elements, strict=True))
        planes |= {label: (layers.mattes.get(name, 0 * layers.alpha), "A") for label, name in mattes.items()}
        for label, name in zip(identifiers(self.attributes, [*planes, "rgba"]), self.attributes, strict=True):
            planes[label] = layers.attributes[name], "XYZW"[: self.attributes[name]]
        beauty = space.from_rec709(layers.beauty)
        channels = dict(zip("RGB", np.moveaxis(beauty, 2, 0), strict=True)) | {"A": layers.alpha}
        for label, (image, letters) in planes.items():
            channels |= {f"{label}.{letter}": np.atleast_3d(image)[..., n] for n, letter in enumerate(letters)}
        write_exr(file, channels, space, **{"vitriol:mattes": json.dumps(mattes)})
