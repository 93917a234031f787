"""`vitriol render`."""

import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from vitriol.cli.app import app
from vitriol.cli.options import FinishOptions, run_folder
from vitriol.cli.terminal import Terminal
from vitriol.core.errors import VitriolError


@app.command
def render(
    folder: Path,
    /,
    *,
    renderer: Literal["preview", "cycles"] = "preview",
    frames: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    size: str | None = None,
    quality: Literal["draft", "final"] | None = None,
    out: Path | None = None,
    samples: int | None = None,
    shutter: float | None = None,
    no_denoise: bool = False,
    blend: bool = False,
    blender: str | None = None,
    device: Literal["auto", "cpu", "gpu"] = "auto",
    threads: int | None = None,
    set_as: Literal["catcher", "holdout"] | None = None,
    finish: FinishOptions | None = None,
) -> None:
    """Render a finished run again, with the preview's renderer or with Blender's Cycles.

    Parameters
    ----------
    folder
        The folder that `vitriol run` wrote.
    renderer
        The preview's, or Cycles on the delivered USD and VDB files.
    frames
        Which frames, such as 12 or 1-24,48. By default, all. With --blend, `none` saves only the scene.
    size
        WIDTHxHEIGHT in pixels. By default, the quality's.
    quality
        640×360 with 32 samples, or 1280×720 with 128. By default, the run's.
    out
        The folder to write in. By default, one for each size and quality, in the run's renders/.
    samples
        The most samples that Cycles takes in a pixel.
    shutter
        The frames of motion that are blurred. By default, the camera's; 0 is off.
    no_denoise
        Leave Cycles's noise in.
    blend
        Also save shot.blend, ready to open.
    blender
        Blender's program, or a Python that has bpy. By default $VITRIOL_BLENDER, the PATH's, or bpy.
    device
        Where to render.
    threads
        How many CPU threads to use. By default, all.
    set_as
        For Cycles, make the set a shadow catcher or a holdout, so that the EXR files go over a plate.
    """
    numbers, pixels, folder = _numbers(frames), _pixels(size), run_folder(folder)
    from vitriol.rendering.render_run import render_run

    with Terminal() as terminal:
        made = render_run(
            folder, renderer, frames=numbers, size=pixels, quality=quality, out=out, samples=samples, shutter=shutter,
            denoise=not no_denoise, blend=blend, blender=blender, device=device, threads=threads, progress=terminal,
            set_as=set_as, **(finish or FinishOptions()).keywords,
        )  # fmt: skip
        for file in (made.movie, *made.pictures[:1], *made.exrs[:1], made.blend):
            if file is not None:
                more = f" and {len(made.pictures) - 1} more" if made.movie and file.suffix in (".png", ".exr") else ""
                terminal.say(f"  {file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file}{more}")


def _numbers(text: str | None) -> Iterable[int] | None:
    if text is None or text == "none":
        return None if text is None else ()
    spans = []
    for part in text.split(","):
        found = re.fullmatch(r"\s*(-?\d{1,9})(?:-(-?\d{1,9}))?\s*", part)
        if found is None or not (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise VitriolError(f"--frames {text} is no list of frames. Write one such as 12 or 1-24,48.")
        spans.append(span)
    return itertools.chain(*spans)


def _pixels(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if (found := re.fullmatch(r"(\d{1,9})[xX×](\d{1,9})", text)) is None:
        raise VitriolError(f"--size {text} is no size. Write one such as 1920x1080.")
    return int(found[1]), int(found[2])
