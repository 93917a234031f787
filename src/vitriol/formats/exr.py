"""High-range images: writing OpenEXR, and reading linear Rec. 709 from any image file."""

import errno
import os
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.srgb import from_srgb
from vitriol.formats.opening import check_pixels, open_image
from vitriol.formats.primaries import LINEAR_REC_709, PRIMARIES, REC_709, LinearSpace, to_rec709
from vitriol.formats.saving import errno_in

T = TypeVar("T")
_BYTES_A_PIXEL = 40  # Three floats, in the file's copy and two of ours.


def write_exr(
    file: Path, channels: Mapping[str, np.ndarray], space: LinearSpace = LINEAR_REC_709, **header: Any
) -> None:
    """Write named (height, width) channels without loss, as float32 unless they are float16, marked as in `space`."""
    import OpenEXR

    header |= {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage, **space.header}
    kinds = {name: np.float16 if plane.dtype == np.float16 else np.float32 for name, plane in channels.items()}
    planes = {name: np.ascontiguousarray(plane, kinds[name]) for name, plane in channels.items()}
    try:
        OpenEXR.File(header, planes).write(os.fsencode(file))
    except RuntimeError as error:
        code = errno_in(str(error))
        raise OSError(code, " ".join(str(error).split()), str(file)) from None
    if not _is_whole(file):  # The library says nothing if the disk fills up under its last writes.
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(file))


def write_rgb_exr(file: Path, pixels: np.ndarray) -> None:
    write_exr(file, dict(zip("RGB", np.moveaxis(pixels, 2, 0), strict=False)))


def _is_whole(file: Path) -> bool:
    """Return whether a file of scan lines ends where its last block says that it does."""
    with file.open("rb") as stream:
        stream.seek(8)
        try:
            while _word(stream) and _word(stream):  # An attribute is a name, a type, a size and a value.
                stream.seek(struct.unpack("<I", stream.read(4))[0], os.SEEK_CUR)
            (first,) = struct.unpack("<Q", stream.read(8))
            if first < stream.tell():  # The table of blocks is filled in last.
                return False
            stream.seek(first - 8)
            stream.seek(*struct.unpack("<Q", stream.read(8)))
            _, size = struct.unpack("<iI", stream.read(8))
        except struct.error:
            return False
        return stream.tell() + size == file.stat().st_size


def _word(stream: BinaryIO) -> bytes:
    return b"".join(iter(lambda: stream.read(1).strip(b"\0"), b""))


def read_panorama(image: Path | np.ndarray) -> np.ndarray:
    """Return a sky's image as (height, width, 3) linear float32. Integers are sRGB, and floats are linear."""
    what = "The sky's image" if isinstance(image, np.ndarray) else f"The sky's image, {image},"
    pixels = image if isinstance(image, np.ndarray) else read_image(image, what)
    if pixels.ndim != 3 or pixels.shape[2] not in (3, 4) or not pixels.size:
        raise VitriolError(f"{what} has shape {pixels.shape}; give (height, width, 3).")
    if pixels.dtype in (np.uint8, np.uint16):
        codes = np.linspace(0, 1, np.iinfo(pixels.dtype).max + 1, dtype=np.float32)
        return from_srgb(codes)[pixels[..., :3]]
    if pixels.dtype.kind != "f":
        raise VitriolError(f"{what} is {pixels.dtype}; give linear floats or sRGB uint8.")
    pixels = pixels[..., :3].astype(np.float32)
    if not np.isfinite(pixels).all():
        raise VitriolError(f"{what} has pixels that are NaN or infinite. Paint them out, or save it in full floats.")
    return np.maximum(pixels, 0)  # Lossy files and wide gamuts leave channels a little below no light at all.


def read_image(file: Path, what: str) -> np.ndarray:
    """Return a file's pixels as (height, width, 3), in its own kind of number. `what` names it in errors."""
    reader = {".exr": _read_exr, ".hdr": _read_radiance}.get(file.suffix.lower(), _read_picture)
    return _read_by(reader, file, what)


def read_shown_exr(file: Path, what: str) -> tuple[np.ndarray, Sequence[float] | None]:
    """Return an OpenEXR file's display window as (height, width, 3), unconverted, and the primaries that it states."""
    colours, header = _read_by(_read_colours, file, what)
    (low, high), corner = header["displayWindow"], header["dataWindow"][0]
    check_pixels(what, int(high[0] - low[0] + 1), int(high[1] - low[1] + 1), _BYTES_A_PIXEL)
    rows, columns = (np.arange(low[axis], high[axis] + 1) - corner[axis] for axis in (1, 0))
    inside = ((rows >= 0) & (rows < colours.shape[0]))[:, None] & (columns >= 0) & (columns < colours.shape[1])
    shown = colours.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    return np.where(inside[..., None], shown, 0), _primaries(header)


def pixel_aspect_of(file: Path) -> float:
    """Return the width of an OpenEXR file's pixels over their height."""
    import OpenEXR

    return float(OpenEXR.File(os.fsencode(file), header_only=True).header()["pixelAspectRatio"])


def read_channels(file: Path) -> dict[str, np.ndarray]:
    """Return the channels of all the parts of an OpenEXR file that Vitriol or Blender wrote."""

    def read(file: Path, _: str) -> dict[str, np.ndarray]:
        import OpenEXR

        parts = OpenEXR.File(os.fsencode(file), separate_channels=True).parts
        return {name: channel.pixels for part in parts for name, channel in part.channels.items()}

    return _read_by(read, file, str(file))


def _read_by(reader: Callable[[Path, str], T], file: Path, what: str) -> T:
    if not file.is_file():
        raise VitriolError(f"{what} does not exist. Check its path.")
    try:
        return reader(file, what)
    except VitriolError:
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise VitriolError(f"{what} cannot be read ({error}). Give an RGB file: EXR, HDR, PNG or JPEG.") from None


def _primaries(header: Mapping[str, Any]) -> Sequence[float] | None:
    return PRIMARIES.get(header.get("colorInteropID", "")) or header.get("chromaticities")


def _read_exr(file: Path, what: str) -> np.ndarray:
    colours, header = _read_colours(file, what)
    primaries = _primaries(header) or REC_709
    return colours if np.allclose(primaries, REC_709, atol=1e-3) else colours @ to_rec709(primaries).T


def _read_colours(file: Path, what: str) -> tuple[np.ndarray, dict[str, Any]]:
    import OpenEXR

    pixels = samples = 0
    parts = OpenEXR.File(os.fsencode(file), header_only=True).parts
    for part in parts:  # The library reads every channel of every part.
        (left, top), (right, bottom) = (map(int, corner) for corner in part.header["dataWindow"])
        pixels += (area := (right - left + 1) * (bottom - top + 1))
        samples += area * len(part.header["channels"])
    check_pixels(what, pixels, 1, _BYTES_A_PIXEL + 4 * samples / pixels)
    channels = (opened := OpenEXR.File(os.fsencode(file), separate_channels=True)).channels()
    if not (names := "RGB" if set("RGB") <= channels.keys() else "YYY" if "Y" in channels else ""):
        raise ValueError("it has no R, G and B")
    return np.stack([channels[name].pixels for name in names], -1), dict(opened.header())


def _read_radiance(file: Path, what: str) -> np.ndarray:
    import av

    with file.open("rb") as stream:
        if size := re.search(rb"\n[-+][XY] +(\d+) +[-+][XY] +(\d+)", stream.read(1 << 16)):
            check_pixels(what, int(size[1]), int(size[2]), _BYTES_A_PIXEL)
    with file.open("rb") as stream, av.open(stream, "r", format="hdr_pipe") as container:
        return next(container.decode(video=0)).to_ndarray()


def _read_picture(file: Path, what: str) -> np.ndarray:
    with open_image(file, what, _BYTES_A_PIXEL) as image:
        if image.mode == "F" or image.mode.startswith("I;16"):  # Pillow's own conversion clips these.
            return np.repeat(np.asarray(image, np.float32 if image.mode == "F" else np.uint16)[..., None], 3, 2)
        return np.asarray(image.convert("RGB"))
