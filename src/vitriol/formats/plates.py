"""Reading a plate: one image, numbered images or a movie."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.formats.exr import pixel_aspect_of, read_image, read_shown_exr
from vitriol.formats.opening import check_pixels
from vitriol.formats.sequences import is_sequence, numbered_files

_MOVIES = {".mov": "mov", ".mp4": "mov", ".m4v": "mov", ".mkv": "matroska", ".webm": "matroska", ".mxf": "mxf"}
_UNSPECIFIED = 2  # FFmpeg's code for a movie that states no matrix.


class Plate:
    """The footage behind the frames `numbers`. Images go by those numbers, and a movie starts on the first.

    size: its width and height in square pixels, so that an anamorphic one is unsqueezed. fps: a movie's, or None.
    """

    def __init__(self, path: Path, numbers: range, wanted: Sequence[int]) -> None:
        self.path, self._first, self.fps = path, numbers[0], None
        self._decoder: Iterator[Any] | None = None
        self._pixel_aspect = 1.0
        self._next, self._is_movie = 0, path.suffix.lower() in _MOVIES
        if is_sequence(path) and not self._is_movie:
            self._files = dict(numbered_files(path))
            if not self._files:
                raise VitriolError(f"No file fits the plate {path}. Check its path.")
        elif not path.is_file():
            raise VitriolError(f"The plate {path} does not exist. Check its path, or give one such as plate.####.exr.")
        else:
            self._files = dict.fromkeys(numbers[: self._movie_length()] if self._is_movie else numbers, path)
        if missing := [number for number in wanted if number not in self._files]:
            has = f"frames {min(self._files)} to {max(self._files)}" if self._files else "no frames"
            raise VitriolError(
                f"The plate {path} has {has}, and lacks {missing[0]}. Match them with --start or --frames."
            )
        height, width = self.read(first := wanted[0] if wanted else min(self._files))[0].shape[:2]
        if path.suffix.lower() == ".exr":
            self._pixel_aspect = pixel_aspect_of(self._files[first])
        self.size = max(round(width * self._pixel_aspect), 1), height

    def file(self, number: int) -> Path | None:
        return self._files.get(number)

    def read(self, number: int) -> tuple[np.ndarray, Sequence[float] | None]:
        """Return a frame as (height, width, 3) of the file's own numbers, and its primaries if it states them."""
        file = self._files[number]
        if self._is_movie:
            return self._decoded(number - self._first), None
        if file.suffix.lower() == ".dpx":
            with _opened(file, "dpx_pipe") as movie:
                return next(movie.decode(video=0)).to_ndarray(format="rgb48le"), None
        if file.suffix.lower() == ".exr":
            return read_shown_exr(file, f"The plate {file}")
        return read_image(file, f"The plate {file}"), None

    def _movie_length(self) -> int:
        with _opened(self.path, _MOVIES[self.path.suffix.lower()]) as movie:
            video = movie.streams.video[0]
            self.fps, self._pixel_aspect = video.average_rate, float(video.sample_aspect_ratio or 1)
            return sum(packet.size > 0 and not packet.is_discard for packet in movie.demux(video=0))

    def _decoded(self, index: int) -> np.ndarray:
        """Decode on from the last frame that was read, or else from the start."""
        if self._decoder is None or index < self._next:
            self._decoder, self._next = self._frames(), 0
        for frame in self._decoder:
            self._next += 1
            if self._next > index:
                return _pixels_of(frame)
        raise VitriolError(f"The plate {self.path} is damaged: it ends after {self._next} frames. Export it again.")

    def _frames(self) -> Iterator[Any]:
        with _opened(self.path, _MOVIES[self.path.suffix.lower()]) as movie:
            yield from movie.decode(video=0)


def _pixels_of(frame: Any) -> np.ndarray:
    """Players take high-definition video that states no matrix for Rec. 709, and FFmpeg takes it for Rec. 601."""
    matrix = "ITU709" if frame.colorspace == _UNSPECIFIED and frame.height > 576 else None
    is_deep = frame.format.components[0].bits > 8
    return frame.to_ndarray(format="rgb48le" if is_deep else "rgb24", src_colorspace=matrix)


@contextlib.contextmanager
def _opened(file: Path, kind: str) -> Iterator[Any]:
    import av

    try:
        with file.open("rb") as stream, av.open(stream, "r", format=kind) as movie:
            check_pixels(f"The plate {file}", movie.streams.video[0].width, movie.streams.video[0].height, 40)
            yield movie
    except (av.FFmpegError, IndexError, StopIteration, OSError):
        raise VitriolError(f"The plate {file} cannot be read. Export it again, as numbered EXR files.") from None
