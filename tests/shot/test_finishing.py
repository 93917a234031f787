"""Plates behind the preview, and colours through OpenColorIO."""

import dataclasses
from fractions import Fraction

import av
import numpy as np
import OpenEXR
import PyOpenColorIO as ocio
import pytest
from PIL import Image
from plated import burning_crate, error_of, wet_floor
from toy_shots import Tally, bake, quad, shower

import vitriol as vt
from vitriol.cli import main
from vitriol.cycles.stage import DeliveredStage
from vitriol.formats.exr import read_channels, read_panorama, write_exr, write_rgb_exr
from vitriol.formats.movie import read_picture, write_movie
from vitriol.formats.ocio import BUILT_IN, ColorConfig
from vitriol.formats.plates import Plate
from vitriol.render.preview import Preview
from vitriol.shot.output.finishing import Finisher, FinishSettings
from vitriol.shot.output.set_roles import set_roles

TO_ACESCG = np.array([[0.613097, 0.339523, 0.047379], [0.070194, 0.916354, 0.013452], [0.020616, 0.10957, 0.869815]])
# A show that has no Rec. 709 of its own, works in ACES2065-1, and is viewed at half brightness.
SHOW = """ocio_profile_version: 2
roles: {default: work, scene_linear: work, aces_interchange: work}
displays:
  monitor: [!<View> {name: half, colorspace: half}]
colorspaces:
  - !<ColorSpace> {name: work}
  - !<ColorSpace> {name: half, from_scene_reference: !<CDLTransform> {slope: [0.5, 0.5, 0.5]}}
"""


def finisher(**settings):
    return Finisher(FinishSettings(**settings), range(1, 2), [1], 24)


def card(take):
    looks = {"card": vt.Material((0, 0, 0), emission=(0.8, 0.2, 0.1))}
    return vt.Delivery(
        [], {"card": quad()}, looks, vt.Camera((0.5, 0.5, 1), (0.5, 0.5, 0)), [], sky=vt.Sky((0,) * 3, (0,) * 3)
    )


@pytest.mark.slow
def test_layers_in_acescg_convert_only_colours_and_pictures_go_through_the_view(tmp_path):
    view = "ACES 2.0 - SDR 100 nits (Rec.709)"
    settings = {"layers": True, "colorspace": "ACEScg", "display": "Rec.1886 Rec.709 - Display", "view": view}
    bake(card, tmp_path, frames=1, preview=True, workers=1, **settings)
    channels = read_channels(file := tmp_path / "layers/shot.0001.exr")
    header, colour = OpenEXR.File(str(file)).header(), TO_ACESCG @ (0.8, 0.2, 0.1)
    assert header["colorInteropID"] == "lin_ap1_scene" and header["chromaticities"][:2] == pytest.approx((0.713, 0.293))
    for prefix, letters, wanted in (("", "RGB", colour), ("light_emission.", "RGB", colour), ("N.", "XYZ", (0, 0, 1))):
        assert [channels[prefix + letter][180, 320] for letter in letters] == pytest.approx(wanted, abs=1e-4)
    shown = ocio.Config.CreateFromFile(BUILT_IN).getProcessor(
        "ACEScg", settings["display"], view, ocio.TRANSFORM_DIR_FORWARD
    )
    wanted = 255 * np.array(shown.getDefaultCPUProcessor().applyRGB(colour.tolist()))
    assert read_picture(tmp_path / "preview/0001.png")[180, 320] == pytest.approx(wanted, abs=0.6)
    with av.open(str(tmp_path / "preview.mp4")) as movie:
        assert movie.streams.video[0].codec_context.color_trc == 1


def test_a_shows_config_in_the_environment_gives_the_space_and_the_view(tmp_path, monkeypatch):
    (config := tmp_path / "show.ocio").write_text(SHOW)
    assert finisher().space.header["colorInteropID"] == "lin_rec709_scene" and finisher().note is None
    monkeypatch.setenv("OCIO", str(config))
    assert finisher().space.header["colorInteropID"] == "lin_ap0_scene" and "'half' on 'monitor'" in finisher().note
    assert finisher().picture(np.full((2, 2, 3), 0.8, np.float32))[0, 0] == pytest.approx([102] * 3, abs=1)
    monkeypatch.setenv("OCIO", str(tmp_path / "gone.ocio"))
    assert finisher(ocio=BUILT_IN).space.name == "ACEScg"
    with pytest.raises(vt.VitriolError, match=r"gone\.ocio cannot be read.*\$OCIO"):
        finisher()


def test_an_old_config_with_no_primaries_is_taken_as_rec709(tmp_path, monkeypatch):
    old = SHOW.replace("version: 2", "version: 1").replace(", aces_interchange: work", "").replace("from_scene", "from")
    (config := tmp_path / "old.ocio").write_text(old)
    monkeypatch.setenv("OCIO", str(config))
    with pytest.warns(vt.VitriolWarning, match="'work' is taken as Rec. 709"):
        made = finisher()
    assert made.space.header["colorInteropID"] == "lin_rec709_scene"
    assert made.picture(np.float32([[[0.8, 0.4, 0]]]))[0, 0] == pytest.approx([102, 51, 0], abs=1)


@pytest.mark.parametrize("name", ["ACEScg", "Linear ARRI Wide Gamut 4"])
def test_a_files_chromaticities_lead_back_to_the_colours(tmp_path, name):
    space, colours = ColorConfig(BUILT_IN).linear_space(name), np.float32([[[0.8, 0.2, 0.1], [0.1, 0.3, 2]]])
    write_exr(tmp_path / "a.exr", dict(zip("RGB", space.from_rec709(colours).T.swapaxes(1, 2), strict=True)), space)
    np.testing.assert_allclose(read_panorama(tmp_path / "a.exr"), colours, atol=1e-3)


def test_a_plate_is_shown_as_it_is_unless_its_colour_space_is_named(tmp_path):
    Image.fromarray(codes := np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)).save(tmp_path / "a.png")
    nothing, ones, plain = np.zeros((8, 8, 3), np.float32), np.ones((8, 8, 3), np.float32), {"view": "Un-tone-mapped"}
    assert np.array_equal(finisher(plate=tmp_path / "a.png").over_plate(nothing, ones, 1), codes)
    write_rgb_exr(tmp_path / "log.exr", 0.4135884 * ones)  # ACEScct's 18% grey, which is 118 in sRGB.
    shown = finisher(plate=tmp_path / "log.exr", plate_colorspace="ACEScct", **plain).over_plate(nothing, ones, 1)
    assert shown[0, 0] == pytest.approx([118] * 3, abs=1)


def test_movies_start_on_the_first_frame_and_images_go_by_number_and_display_window(tmp_path):
    write_movie(tmp_path / "a.mp4", [np.full((16, 32, 3), (40 * n, 90, 200), np.uint8) for n in range(5)], 24)
    movie = Plate(tmp_path / "a.mp4", range(1001, 1005), [1003])
    for n in (3, 0, 2, 2):
        assert movie.read(1001 + n)[0][8, 8] == pytest.approx((40 * n, 90, 200), abs=4)
    for number in (1001, 1002):
        windows = {"dataWindow": ((-2, -1), (9, 4)), "displayWindow": ((0, 0), (7, 3))}
        pixels = np.full((6, 12, 3), -1, "f")
        pixels[1:5, 2:10] = number
        header = {name: tuple(np.array(each, np.int32)) for name, each in windows.items()}
        OpenEXR.File(header, {"RGB": pixels}).write(str(tmp_path / f"bg.{number}.exr"))
    images = Plate(tmp_path / "bg.####.exr", range(1001, 1003), [1001, 1002])
    assert images.size == (8, 4) and (images.read(1002)[0] == 1002).all()


def test_an_anamorphic_plate_is_unsqueezed_and_fills_the_picture(tmp_path):
    OpenEXR.File({"pixelAspectRatio": 2.0}, {"RGB": np.full((10, 12, 3), 0.2, "f")}).write(str(tmp_path / "a.exr"))
    with av.open(str(tmp_path / "a.mov"), "w") as movie:
        stream = movie.add_stream("png", 24, width=48, height=40, pix_fmt="rgb24")
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        movie.mux([*stream.encode(av.VideoFrame.from_ndarray(np.full((40, 48, 3), 230, np.uint8))), *stream.encode()])
    nothing = np.zeros((20, 48, 3), np.float32)
    for name, code in (("a.exr", 124), ("a.mov", 230)):
        made = finisher(plate=tmp_path / name, view="Un-tone-mapped")
        assert made.size_within((48, 27)) == (48, 20)
        assert made.over_plate(nothing, nothing + 1, 1) == pytest.approx(code, abs=1.5)


def test_a_plates_stray_pixels_do_not_stop_a_render(tmp_path):
    pixels = np.full((4, 4, 3), 0.2, np.float16)
    pixels[0, 0], pixels[3, 3] = np.nan, np.inf
    write_rgb_exr(tmp_path / "a.exr", pixels)
    nothing, made = np.zeros((4, 4, 3), np.float32), finisher(plate=tmp_path / "a.exr", view="Un-tone-mapped")
    with pytest.warns(vt.VitriolWarning, match="NaN or infinite"):
        assert made.over_plate(nothing, nothing + 1, 1)[..., 0].diagonal() == pytest.approx([0, 124, 124, 255], abs=1)


def test_one_frame_of_a_sequence_is_not_held_silently(tmp_path):
    for number in (1001, 1002):
        Image.new("RGB", (16, 9)).save(tmp_path / f"Säure bg.{number}.png")
    with pytest.warns(vt.VitriolWarning, match=r"held on every frame.*Säure bg\.####\.png"):
        Finisher(FinishSettings(tmp_path / "Säure bg.1001.png"), range(1001, 1003), [1001], 24)


def test_a_colour_space_that_no_file_would_have_is_not_dropped_silently(tmp_path):
    report = bake(card, tmp_path, frames=1, workers=1, colorspace="ACEScg")[0].report
    assert any("Add --layers" in line for line in report["warnings"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--plate gone.png", "does not exist"),
        ("--plate gone.####.exr", "No file fits"),
        ("--plate bg.####.png", "frames 1 to 1, and lacks 2"),
        ("--plate junk.mov", "cannot be read"),
        ("--plate junk.exr", "cannot be read"),
        ("--plate bg.0001.png --plate-colorspace logg", "Unknown colour space"),
        ("--plate bg.0001.png --cg /World/nothing", "part of the set"),
        ("--plate-colorspace ACEScg", "Add --plate"),
        ("--cg floor", "Add --plate"),
        ("--colorspace ACEScct", "not linear"),
        ("--view filmic", "Un-tone-mapped"),
        ("--display telly", "Unknown display"),
        ("--ocio junk.mov", "cannot be read"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_simulated(tmp_path, monkeypatch, capsys, flags, words):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (16, 9)).save("bg.0001.png")
    for name in ("junk.mov", "junk.exr"):
        (tmp_path / name).write_text("junk")
    (tmp_path / "shot.py").write_text(
        "from toy_shots import *\ndef shot(take): return Delivery([rain().select(a='drops')])"
    )
    assert main(["run", "shot.py", "--out", "out", *flags.split()]) == 2
    assert words in " ".join(capsys.readouterr().err.split()) and not list(tmp_path.glob("out/cache/rain*"))


@pytest.mark.slow
def test_another_plate_draws_the_preview_again_in_its_shape_and_simulates_nothing(tmp_path):
    made = []
    for colour in ((200, 30, 30), (200, 30, 30), (30, 30, 200)):
        Image.new("RGB", (64, 8), colour).save(tmp_path / "bg.png")
        made.append(
            bake(shower, tmp_path / "out", frames=1, preview=True, workers=1, plate=tmp_path / "bg.png")[1].made
        )
        picture = read_picture(tmp_path / "out/preview/0001.png")
        assert picture.shape == (80, 640, 3) and tuple(picture[0, 0]) == colour
    assert made[1] == {} and made[2] == {"preview": 1}


@pytest.mark.slow
def test_the_preview_over_a_plate_keeps_the_plate_and_fills_the_hole(tmp_path):
    damaged, clean = map(vt.open_run, burning_crate(tmp_path))
    look, size = clean.delivery, (160, 90)
    plate = Preview(*size, look.camera, look.materials, look.lights, look.sky).radiance(clean.frame(1))
    write_rgb_exr(tmp_path / "clean.exr", plate)
    write_rgb_exr(tmp_path / "blue.exr", plate * np.float32([0, 0, 1]))

    def shown(**settings):
        return read_picture(vt.render_run(damaged, frames=[2], size=size, progress=Tally(), **settings).pictures[0])

    full, over, blue = (shown(plate=name and tmp_path / name).astype(float) for name in (None, "clean.exr", "blue.exr"))
    assert error_of(over, full) < 0.02
    crate, hole, floor, puddle = (50, 75), (31, 50), (75, 30), (82, 78)
    assert blue[crate][1] < 0.2 * full[crate][1] and blue[floor][1] < 0.2 * full[floor][1]  # The plate shows there.
    assert blue[hole] == pytest.approx(full[hole], abs=2)
    assert blue[puddle][1] < 0.6 * full[puddle][1]  # And it shows through the liquid.
    assert shown(plate=tmp_path / "blue.exr", cg="/World/crate")[crate] == pytest.approx(full[crate], abs=2)
    named = [prim["names"] for prim in DeliveredStage(damaged).describe()["prims"].values()]
    for part, look in (("crate", "red"), ("floor", "grey")):
        assert {"CryptoObject": f"/World/{part}", "CryptoMaterial": f"/World/looks/{look}"} in named
    moving = dataclasses.replace(damaged.delivery.scene, animated=["solids/crate"])
    roles = set_roles(dataclasses.replace(damaged.delivery, scene=moving), damaged.report["delivery"]["prims"])
    assert roles == {"solids/floor": "set", "solids/crate": "animated", "fire": "effect", "puddle": "effect"}


@pytest.mark.slow
def test_the_preview_leaves_a_free_body_to_the_plate_until_it_moves_and_darkens_what_is_wet(tmp_path):
    Image.new("RGB", (32, 32), (0, 0, 200)).save(tmp_path / "bg.png")
    out, _ = bake(wet_floor, tmp_path / "out", frames=3, workers=1)
    made = vt.render_run(out, frames=[2, 3], size=(32, 32), shutter=0, plate=tmp_path / "bg.png", progress=Tally())
    resting, moved = map(read_picture, made.pictures)
    assert resting[7, 7] == pytest.approx((0, 0, 200), abs=3) and moved[7, 13, 0] > 100
    assert resting[24, 24, 0] < 10 and 130 < resting[24, 24, 2] < 180
