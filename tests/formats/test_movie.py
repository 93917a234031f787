from fractions import Fraction

import av
import numpy as np
import pytest

from vitriol.formats.movie import png_of, read_picture, write_movie, write_sheet

COLORS = np.array([(40, 220, 30), (200, 30, 30), (20, 40, 230)], np.uint8)


def flat(color, height=36, width=64):
    return np.tile(color, (height, width, 1))


@pytest.mark.parametrize(("fps", "rate"), [(24, 24), (24000 / 1001, Fraction(24000, 1001))])
def test_a_movie_is_srgb_in_the_bt709_matrix_and_tagged_so(tmp_path, fps, rate):
    write_movie(tmp_path / "Säure.mp4", map(flat, COLORS), fps)
    with av.open(str(tmp_path / "Säure.mp4")) as movie:
        stream = movie.streams.video[0]
        codec = stream.codec_context
        assert (codec.name, codec.pix_fmt, stream.average_rate) == ("h264", "yuv420p", rate)
        assert (codec.colorspace, codec.color_primaries, codec.color_trc) == (1, 1, 13)
        luma = [frame.to_ndarray()[10, 10] for frame in movie.decode(stream)]
    np.testing.assert_allclose(luma, 16 + 219 * (COLORS / 255) @ [0.2126, 0.7152, 0.0722], atol=2)


def test_a_png_keeps_every_value_of_a_picture_of_any_size_and_layout(tmp_path):
    picture = np.random.default_rng(0).integers(0, 256, (70, 63, 3), np.uint8)[::2, ::-1]
    (tmp_path / "a.png").write_bytes(png_of(picture))
    np.testing.assert_array_equal(read_picture(tmp_path / "a.png"), picture)


def test_an_odd_size_is_padded(tmp_path):
    write_movie(tmp_path / "odd.mp4", [flat(COLORS[0], 35, 63)], 24)
    with av.open(str(tmp_path / "odd.mp4")) as movie:
        assert [(frame.width, frame.height) for frame in movie.decode(video=0)] == [(64, 36)]


def test_a_sheet_shows_each_picture_in_order_and_its_label(tmp_path):
    for name in "ab":
        write_sheet(tmp_path / f"{name}.png", {f"{name} {n}": flat(color) for n, color in enumerate(COLORS)}, "shot")
    sheet = read_picture(tmp_path / "a.png")
    height, width = sheet.shape[:2]
    np.testing.assert_array_equal(sheet[np.array([1, 1, 3]) * height // 4, np.array([1, 3, 1]) * width // 4], COLORS)
    assert (sheet != read_picture(tmp_path / "b.png")).any()
