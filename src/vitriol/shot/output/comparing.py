"""The previews of several runs or takes, side by side."""

import itertools
import math
import os
from collections.abc import Iterator, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.paths import user_path
from vitriol.core.text import printable
from vitriol.formats.saving import saving
from vitriol.shot.files import read_json
from vitriol.shot.output import names
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.names import SHEET, top_of
from vitriol.shot.output.previewing import SIZES, Renderers, picture_file
from vitriol.shot.output.settings import differing, settings_of
from vitriol.shot.output.shutters import Shutters
from vitriol.shot.output.takes import take_folder
from vitriol.shot.reading import Run, camera_of, open_delivery

MOVIE = "wedge.mp4"
_MOMENTS = 4
_MOST_TAKES = 9
_UNSAID = {"--guide": "1.0", "--detail": "none", "--ease": "linear"}  # Defaults that only some takes record.


def compare_variants(title: str, runs: Mapping[str, Run], folder: OutputFolder) -> None:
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


def compare(*takes: Run | str | os.PathLike[str] | int, out: str | os.PathLike[str] | None = None) -> Path:
    """Write a movie of some takes side by side, labelled with the settings in which they differ, and return its file.

    Each plays at its own rate, and a shorter one holds its last frame.

    takes: runs or their folders. Numbers after one are its takes, as in `compare("out/acid", 1, 2)`.
    out: the MP4 file to write; by default the first folder's name with "-compare.mp4", beside it.
    """
    from vitriol.formats.movie import side_by_side, write_movie

    shown = [_Shown(folder) for folder in _folders(takes)]
    top = top_of(shown[0].folder).resolve()
    file = top.with_name(f"{top.name}-compare.mp4") if out is None else user_path(out).absolute()
    if file.suffix.lower() != ".mp4":
        raise VitriolError(f"--out is {file}. Give a file that ends in .mp4.")
    if file.name in (names.MOVIE, MOVIE) and (file.parent / names.BOOKKEEPING).is_dir():
        raise VitriolError(f"{file} is a run's own movie. Choose another --out.")
    labels = ["  ".join(differing(each.settings, [each.settings for each in shown])) for each in shown]
    fps, title = max(each.fps for each in shown), "  |  ".join(each.name for each in shown)
    length = max(math.ceil(each.length * fps / each.fps - 1e-6) for each in shown)
    if not any(labels):
        title += "      (the same settings)"
    labels, rows = (
        [printable(label) for label in labels],
        zip(*(each.played(fps, length) for each in shown), strict=True),
    )
    pictures = (side_by_side(row, labels, printable(f"{n / fps:.2f} s      {title}")) for n, row in enumerate(rows, 1))
    with saving(file) as draft:
        draft.parent.mkdir(parents=True, exist_ok=True)
        write_movie(draft, pictures, fps)
    return file


class _Shown:
    """The take in a `folder`. Even a trimmed one has its movie and its report."""

    def __init__(self, folder: Path) -> None:
        report = read_json(folder / names.REPORT)
        has_movie = report.get("complete") and (folder / names.MOVIE).is_file()
        self._run = None if has_movie else open_delivery(folder)
        self.folder, self.settings = folder, _settings(report)
        self.fps, self.length = float(report["take"]["fps"]), int(report["take"]["frames"])
        self.name = top_of(folder).name + (f", take {folder.name.lstrip('0')}" if top_of(folder) != folder else "")

    def played(self, fps: float, length: int) -> Iterator[np.ndarray]:
        """Yield what it shows on each frame of a movie that is no slower and no shorter."""
        pictures, at = self._pictures(), 0
        for frame in range(1, length + 1):
            wanted = min(max(math.floor(frame * self.fps / fps + 0.5), 1), self.length)
            for picture in itertools.islice(pictures, wanted - at):  # noqa: B007
                at += 1
            if at < wanted:
                raise VitriolError(f"{self.folder / names.MOVIE} is cut short. Run its shot again.")
            yield picture

    def _pictures(self) -> Iterator[np.ndarray]:
        from vitriol.formats.movie import read_movie

        if (run := self._run) is None:
            yield from read_movie(self.folder / names.MOVIE)
            return
        renderers = Renderers(run.delivery, SIZES[run.take.quality], camera_of(run), run.take.quality)
        shutters = Shutters(camera_of(run), run.take.frame_duration, len(run), run.frame)
        for frame in range(1, len(run) + 1):
            time, shown = frame * run.take.frame_duration, renderers.visible(run.frame(frame))
            yield renderers.at(time).render(shown, time, shutters.at(frame, shown))


def _settings(report: Mapping[str, Any]) -> dict[str, str]:
    """Return a take's settings and its shot. Those of a retimed one are the original's, with its speed."""
    own = {"shot": str(report.get("shot")), **settings_of(report)}
    if own["shot"] == "retime" and (original := read_json(Path(own.get("original", ""), names.REPORT))):
        first = _settings(original)
        speed = " then ".join(filter(None, (first.get("--speed"), own["speed"])))
        own = first | {"--frames": own["--frames"], "--speed": speed, "--ease": own["ease"]}
    return {name: value for name, value in own.items() if _UNSAID.get(name) != value}


def _folders(takes: tuple[Any, ...]) -> list[Path]:
    groups: list[tuple[Path, list[int | None]]] = []
    for each in takes:
        if not isinstance(each, Integral):
            groups.append((each.out if isinstance(each, Run) else user_path(each).absolute(), []))
        elif groups:
            groups[-1][1].append(int(each))
        else:
            raise VitriolError(f"Take {each} has no folder before it. Write the folder first, as in out/acid 1 2.")
    folders = [take_folder(folder, number) for folder, numbers in groups for number in numbers or [None]]
    if not 2 <= len(folders) <= _MOST_TAKES:
        raise VitriolError(
            f"Give 2 to {_MOST_TAKES} takes to compare: folders, or a folder and numbers, as out/acid 1 2."
        )
    return folders
