"""Movies and contact sheets, from pictures that are (height, width, 3) arrays of sRGB uint8."""

import contextlib
import itertools
import math
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np

from vitriol.core.errors import VitriolError

_BT709, _SRGB = 1, 13  # FFmpeg's codes for these primaries and this matrix, and for the pixels' transfer curve.
_LIMITED_RANGE, _UNSTATED = 1, 2
_TILE_WIDTH, _GAP, _LABEL, _TITLE = 480, 6, 24, 36


def read_picture(file: Path) -> np.ndarray:
    from PIL import Image

    with Image.open(file) as image:
        return np.asarray(image.convert("RGB"))


def png_of(picture: np.ndarray) -> bytes:
    """Return a picture's PNG file. Pillow tries every filter on each row, which is twice as slow, for no gain."""
    import av

    codec = av.CodecContext.create("png", "w")
    codec.height, codec.width = picture.shape[:2]
    codec.pix_fmt, codec.thread_count, codec.options = "rgb24", 1, {"pred": "sub", "compression_level": "1"}
    codec.sample_aspect_ratio = Fraction(1)
    return b"".join(map(bytes, codec.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")) + codec.encode(None)))


def read_movie(file: Path) -> Iterator[np.ndarray]:
    """Yield the pictures of a movie that `write_movie` wrote."""
    import av

    try:
        with av.open(str(file), format="mp4") as container:
            for frame in container.decode(video=0):
                yield frame.to_ndarray(format="rgb24", src_colorspace="ITU709", src_color_range="MPEG")
    except (av.FFmpegError, IndexError):
        raise VitriolError(f"{file} is damaged. Run its shot again.") from None


def write_movie(file: Path, pictures: Iterable[np.ndarray], fps: float, display: str | None = None) -> None:
    """Do as `writing_movie` does, with all the pictures."""
    pictures = iter(pictures)
    if (first := next(pictures, None)) is None:
        raise VitriolError(f"{file.name} needs at least one frame.")
    with writing_movie(file, fps, display) as add:
        for picture in itertools.chain([first], pictures):
            add(picture)


@contextlib.contextmanager
def writing_movie(file: Path, fps: float, display: str | None = None) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that adds a picture to an H.264 MP4 that any player shows.

    An odd width or height gains a row, since 4:2:0 needs pairs.
    display: the OpenColorIO display that the pictures are for. Only an sRGB or Rec. 709 one is stated in the file.
    """
    import av

    with av.open(str(file), "w", format="mp4", options={"movflags": "+faststart"}) as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate=rate, options={"crf": "15", "preset": "veryfast"})
        codec, indices = stream.codec_context, itertools.count()
        name = (display or "sRGB").lower()
        curve = _SRGB if "srgb" in name else _BT709 if "709" in name or "1886" in name else _UNSTATED
        codec.color_primaries, codec.color_trc = _UNSTATED if curve == _UNSTATED else _BT709, curve
        codec.colorspace = _BT709
        codec.color_range = _LIMITED_RANGE

        def add(picture: np.ndarray) -> None:
            padded = np.pad(picture, ((0, picture.shape[0] % 2), (0, picture.shape[1] % 2), (0, 0)), mode="edge")
            if (index := next(indices)) == 0:
                codec.width, codec.height, codec.pix_fmt = padded.shape[1], padded.shape[0], "yuv420p"
            frame = av.VideoFrame.from_ndarray(padded, format="rgb24")
            # Left alone, the encoder converts by BT.601, and players that trust the tag shift every hue.
            frame = frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")
            frame.pts = index
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode())


def write_sheet(file: Path, pictures: Mapping[str, np.ndarray], title: str, columns: int | None = None) -> None:
    """Write `labelled_grid` as a PNG."""
    from PIL import Image

    Image.fromarray(labelled_grid(pictures, title, columns)).save(file, "PNG")


def labelled_grid(pictures: Mapping[str, np.ndarray], title: str, columns: int | None = None) -> np.ndarray:
    """Return pictures of one size in a grid, by default about square, each above its label."""
    from PIL import Image, ImageDraw, ImageFont

    height, width = next(iter(pictures.values())).shape[:2]
    tile = _TILE_WIDTH, max(1, round(_TILE_WIDTH * height / width))
    columns = columns or math.ceil(math.sqrt(len(pictures)))
    rows = math.ceil(len(pictures) / columns)
    across, down = tile[0] + _GAP, tile[1] + _LABEL
    sheet = Image.new("RGB", (_GAP + columns * across, _TITLE + rows * down), (24, 24, 26))
    pen, small = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    pen.text((_GAP, 7), title, (235, 235, 235), ImageFont.load_default(20))
    for index, (label, picture) in enumerate(pictures.items()):
        left, top = _GAP + index % columns * across, _TITLE + index // columns * down
        sheet.paste(Image.fromarray(picture).resize(tile, Image.Resampling.LANCZOS), (left, top))
        label = label.replace("\n", " ")
        while pen.textlength(label, small) > tile[0] - 4:  # Long labels, such as paths, differ most at their ends.
            label = f"{label[: len(label) // 3 - 3]}...{label[len(label) // 3 + 4 :]}"
        pen.text((left + 2, top + tile[1] + 3), label, (200, 200, 200), small)
    return np.asarray(sheet)


def side_by_side(pictures: Sequence[np.ndarray], labels: Sequence[str], title: str) -> np.ndarray:
    """Return pictures of any sizes, as large as the largest, each above the whole of its label."""
    from PIL import Image, ImageDraw, ImageFont, ImageOps

    # The font has only ASCII, and boxes would hide a difference.
    title, *labels = (text.encode("ascii", "backslashreplace").decode() for text in (title, *labels))
    height, width = np.max([picture.shape[:2] for picture in pictures], 0).tolist()
    size, columns = max(14, width // 48), math.ceil(math.sqrt(len(pictures)))
    font, lines = ImageFont.load_default(size), [textwrap.wrap(label, int(1.5 * width / size)) for label in labels]
    across, down, head = width + _GAP, height + _GAP + 3 * size // 2 * max(map(len, lines)), 2 * size
    sheet = Image.new("RGB", (_GAP + columns * across, head + math.ceil(len(pictures) / columns) * down), (24, 24, 26))
    pen = ImageDraw.Draw(sheet)
    pen.text((_GAP, size // 3), title, (235, 235, 235), font)
    for index, (picture, label) in enumerate(zip(pictures, lines, strict=True)):
        left, top = _GAP + index % columns * across, head + index // columns * down
        sheet.paste(ImageOps.pad(Image.fromarray(picture), (width, height), Image.Resampling.LANCZOS), (left, top))
        pen.multiline_text((left + 2, top + height + 3), "\n".join(label), (200, 200, 200), font)
    return np.asarray(sheet)
