"""Rendering a finished run to pictures and a movie, with either back end."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from vitriol.core.errors import VitriolError, check_whole
from vitriol.core.paths import user_path
from vitriol.cycles.backend import BLEND, CyclesBackend, exr_file
from vitriol.rendering.frames import Backend, movie_file, picture_file, render_frames
from vitriol.rendering.preview_backend import PreviewBackend
from vitriol.shot.output.attaching import HeldTake, held_take
from vitriol.shot.output.finishing import Finisher, FinishSettings
from vitriol.shot.output.names import RENDERS, STAGE, is_take
from vitriol.shot.output.render_settings import RenderSettings
from vitriol.shot.output.set_roles import set_roles
from vitriol.shot.progress import Notices, Progress
from vitriol.shot.reading import Run


@dataclass(frozen=True)
class Rendering:
    """The files of a render in the folder `out`: PNG `pictures`, a `movie`, and from Cycles `exrs` and `blend`."""

    out: Path
    pictures: list[Path]
    movie: Path | None
    exrs: list[Path]
    blend: Path | None


def render_run(
    run: str | os.PathLike[str] | Run,
    renderer: str = "preview",
    *,
    frames: Iterable[int] | None = None,
    size: tuple[int, int] | None = None,
    quality: str | None = None,
    out: str | os.PathLike[str] | None = None,
    samples: int | None = None,
    shutter: float | None = None,
    denoise: bool = True,
    blend: bool = False,
    blender: str | os.PathLike[str] | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
    set_as: str | None = None,
    plate: str | os.PathLike[str] | None = None,
    plate_colorspace: str | None = None,
    cg: str | Sequence[str] = (),
    ocio: str | os.PathLike[str] | None = None,
    colorspace: str | None = None,
    display: str | None = None,
    view: str | None = None,
) -> Rendering:
    """Render a finished run with "preview" or "cycles". Frames that are there and current are kept.

    frames: their numbers, as in the delivered files. By default, all. With none and `blend`, only the scene is saved.
    size: width and height in pixels. `quality`, "draft" or "final", gives the default of this and of `samples`.
    out: by default, a folder in the run's renders/, named after the renderer, the size and the samples. One in the
        run's folder stays with its take.
    shutter: the frames of motion that are blurred: by default the delivered camera's, and 0 for none.
    blend: also save a Blender scene.
    blender: Blender's program, or a Python that has `bpy`.
    denoise: whether Cycles does.
    device, threads: as in `use_device`.
    set_as: for Cycles, "catcher" or "holdout", so that the EXR files go over a plate. With a `plate` it is "catcher".
    plate, plate_colorspace, cg, ocio, colorspace, display, view: as in `run`. A plate gives the default size its shape.
    progress: internal, for the command line, and free to change. Leave it out.
    """
    progress = progress or Progress()
    with held_take(run) as held, Notices(progress).catching():
        take, numbers = held.run.take, _numbers(held.run, frames, blend)
        finish = FinishSettings(plate, plate_colorspace, cg, ocio, colorspace, display, view)
        if colorspace and renderer == "preview":
            raise VitriolError("--colorspace is for EXR files. Add --renderer cycles, or give --view for pictures.")
        finisher = Finisher(finish, range(take.number(1), take.number(len(held.run)) + 1), numbers, take.fps)
        settings = RenderSettings(
            renderer, quality or take.quality, device, threads, size, samples, shutter, denoise, blend, blender, set_as,
            finisher,
        )  # fmt: skip
        set_roles(held.run.delivery, held.run.report["delivery"]["prims"], finisher.cg)  # It refuses a wrong name.
        if finisher.note:
            progress.say(finisher.note)
        wanted = user_path(out or held.out / RENDERS / settings.folder_name).resolve()
        if (wanted / STAGE).exists() or is_take(wanted):
            raise VitriolError(f"{wanted} holds a run, whose next take would clear it. Choose another --out.")
        files = _files_in(wanted, held.run, numbers, settings)
        paths = [path for path in (*files.exrs, *files.pictures, files.movie, files.blend) if path]
        held.check_free(paths)
        folder = held.render_folder(wanted)
        try:
            with _backend(held, settings, folder.path, wanted, progress) as backend, folder.opened():
                folder.check_free(path.name for path in paths)
                render_frames(settings, backend, held.run, folder, numbers, progress)
        finally:
            with contextlib.suppress(OSError):
                folder.cache.rmdir()
            found = held.attach(wanted)
        return _files_in(found, held.run, numbers, settings)


@contextlib.contextmanager
def _backend(
    held: HeldTake, settings: RenderSettings, place: Path, wanted: Path, progress: Progress
) -> Iterator[Backend]:
    """Give the back end for a render that is written at `place`, in the take, and that the user finds at `wanted`."""
    if settings.renderer == "preview":
        yield PreviewBackend(held.run, settings)
        return
    with held.with_edits() as run:
        cycles = CyclesBackend(run, settings, place if run is held.run else wanted)
        progress.say(f"Blender {cycles.blender.version}: {cycles.blender.program}")
        yield cycles


def _files_in(folder: Path, run: Run, numbers: list[int], settings: RenderSettings) -> Rendering:
    return Rendering(
        folder,
        [folder / picture_file(number) for number in numbers],
        folder / movie_file(run, numbers) if len(numbers) > 1 else None,
        [folder / exr_file(number) for number in numbers if settings.renderer == "cycles"],
        folder / BLEND if settings.blend else None,
    )


def _numbers(run: Run, frames: Iterable[int] | None, blend: bool) -> list[int]:
    first, last = run.take.number(1), run.take.number(len(run))
    if frames is not None and not isinstance(frames, Iterable):
        raise VitriolError(f"frames is {frames!r}; give a list or range of their numbers.")
    asked = range(first, last + 1) if frames is None else frames
    numbers = sorted({check_whole("A frame to render", number, first, last) for number in asked})
    if not numbers and not blend:
        raise VitriolError("There are no frames to render. Name some, or add --blend to save only the scene.")
    return numbers
