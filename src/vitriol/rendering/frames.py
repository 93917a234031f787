"""Rendering the frames that a folder lacks, and their movie, with any back end."""

import contextlib
import functools
import re
import time
import warnings
from collections.abc import Callable, Generator, Mapping
from typing import Protocol

import numpy as np

from vitriol.core.errors import VitriolWarning
from vitriol.formats.movie import read_picture, write_movie
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.render_settings import RenderSettings
from vitriol.shot.output.stamps import stamp_of
from vitriol.shot.progress import Progress
from vitriol.shot.reading import Run


class Backend(Protocol):
    """A renderer. Frames go by their numbers in the delivered files."""

    suffix: str  # Of the file that shows that a frame is rendered.

    def stamp(self, number: int) -> str:
        """Return a digest of all that a frame is made from."""

    def render(self, folder: OutputFolder, stamps: Mapping[int, str]) -> Generator[int, None, None]:
        """Yield the number of each of these frames once `picture` can be asked for it."""

    def picture(self, folder: OutputFolder, number: int) -> np.ndarray:
        """Return a frame as (height, width, 3) uint8 for the display."""


def picture_file(number: int, suffix: str = "png") -> str:
    return f"{number:04d}.{suffix}"


def movie_file(run: Run, numbers: list[int]) -> str:
    return "movie.mp4" if len(numbers) == len(run) else f"movie.{numbers[0]}-{numbers[-1]}.mp4"


def render_frames(
    settings: RenderSettings, backend: Backend, run: Run, folder: OutputFolder, numbers: list[int], progress: Progress
) -> None:
    """Bring some frames' pictures and their movie up to date. Another plate or view renders no EXR file again."""
    from PIL import Image

    def finished(number: int) -> str:
        return stamp_of(backend.stamp(number), settings.finisher.stamp(number))

    def save(number: int) -> None:
        picture = functools.partial(backend.picture, folder, number)
        folder.publish(picture_file(number), lambda file: Image.fromarray(picture()).save(file, "PNG"), shown[number])

    stage, shown = settings.renderer, {number: finished(number) for number in numbers}
    stamps = shown if backend.suffix == "png" else {number: backend.stamp(number) for number in numbers}
    missing = {n: stamp for n, stamp in stamps.items() if folder.keep(picture_file(n, backend.suffix), stamp) is None}
    for number in stamps.keys() - missing.keys():
        save(number)
    began = time.perf_counter()
    progress.begin(stage, len(numbers), len(numbers) - len(missing))
    with contextlib.closing(backend.render(folder, missing)) as rendered:
        for number in rendered:
            save(number)
            progress.advance(stage)
    if numbers:
        progress.end(stage, time.perf_counter() - began)
    if len(numbers) > 1:
        pictures = (read_picture(folder.path / picture_file(number)) for number in numbers)
        write = functools.partial(write_movie, pictures=pictures, fps=run.take.fps, display=settings.finisher.display)
        folder.publish(movie_file(run, numbers), write, stamp_of(list(shown.values()), float(run.take.fps)))
    _warn_of_leftovers(folder, run, finished)


def _warn_of_leftovers(folder: OutputFolder, run: Run, stamp: Callable[[int], str]) -> None:
    """Name the pictures that an earlier take or other settings left. They may have taken hours, so they stay."""
    found = sorted(int(file.stem) for file in folder.path.glob("*.png") if re.fullmatch(r"-?\d{3,}", file.stem))
    current = range(run.take.number(1), run.take.number(len(run)) + 1)
    if old := [n for n in found if n not in current or folder.keep(picture_file(n), stamp(n)) is None]:
        message = f"{folder.path} still holds {len(old)} of an earlier render's frames, from {old[0]} to {old[-1]}."
        warnings.warn(f"{message} Render them again, or delete them and their movie.", VitriolWarning, 2)
