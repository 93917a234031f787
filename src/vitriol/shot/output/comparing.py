"""The previews of several runs as one contact sheet and one movie."""

from collections.abc import Mapping

import numpy as np

from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.names import SHEET
from vitriol.shot.output.previewing import picture_file
from vitriol.shot.reading import Run

MOVIE = "wedge.mp4"
_MOMENTS = 4


def compare(title: str, runs: Mapping[str, Run], folder: OutputFolder) -> None:
    """Write a sheet with a row of moments for each run, and a movie of all. A shorter run holds its last frame."""
    from vitriol.formats.movie import labelled_grid, read_picture, write_movie, write_sheet

    longest = max(runs.values(), key=len)
    take, frames = longest.take, range(1, len(longest) + 1)

    def picture(run: Run, frame: int) -> np.ndarray:
        return read_picture(run.out / picture_file(take.number(min(frame, len(run)))))

    def together(frame: int) -> np.ndarray:
        pictures = {label: picture(run, frame) for label, run in runs.items()}
        return labelled_grid(pictures, f"{title}   frame {take.number(frame)}")

    moments = sorted({max(round(len(frames) * n / _MOMENTS), 1) for n in range(1, _MOMENTS + 1)})
    rows = {f"frame {take.number(n)}   {label}": picture(run, n) for label, run in runs.items() for n in moments}
    folder.publish(SHEET, lambda file: write_sheet(file, rows, title, len(moments)))
    folder.publish(MOVIE, lambda file: write_movie(file, map(together, frames), take.fps))
