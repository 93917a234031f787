"""The layers of Cycles's EXR files, through a real Blender. Set VITRIOL_BLENDER if it is not found."""

import dataclasses
import json

import numpy as np
import OpenEXR
import pytest
from plated import burning_crate, comp, error_of, layer, wet_floor
from toy_shots import Tally, bake, quad

import vitriol as vt
from vitriol.formats.exr import read_channels

pytestmark = [pytest.mark.validate, pytest.mark.usefixtures("blender")]
PIXELS = 64  # Across a picture that is 4 m wide at z = 0.
CAMERA = vt.Camera((0, 0, 100), (0, 0, 0), np.degrees(2 * np.arctan(0.02)))
DARK = vt.Sky((0, 0, 0), (0, 0, 0))


@vt.shot_pass
def showing(make):
    return lambda frame: make(frame)


def rendered(out, frames=(2,), size=(PIXELS, PIXELS), **settings):
    return vt.render_run(out, "cycles", frames=frames, size=size, progress=Tally(), **settings).exrs


def matte(file, kind, name):
    """Pull a matte as Nuke's node does, by the manifest."""
    header, channels = OpenEXR.File(str(file), header_only=True).header(), read_channels(file)
    (key,) = (key for key, value in header.items() if key.startswith("cryptomatte/") and value == kind)
    wanted = int(json.loads(header[key.removesuffix("name") + "manifest"])[name], 16)
    pairs = [(f"{kind}{n:02d}.{a}", f"{kind}{n:02d}.{b}") for n in range(3) for a, b in ("rg", "ba")]
    return sum((channels[ids].view(np.uint32) == wanted) * channels[cover] for ids, cover in pairs)


def movers(frame):
    """Return a sheet with velocities, a solid with a moving transform, and a point with a shutter of its own."""
    drop = vt.Particles(radius=0.3)
    drop.add(np.array([[-1.0, -1.0, 0]]), velocity=np.array([[0, -3.0, 0]]))
    place = np.eye(4)
    place[:2, 3] = -1.5 + (frame - 2) / 8, 0.5
    sheet = quad(attributes={"velocity": np.tile([6.0, 3.0, 0], (4, 1))})
    return {"sheet": sheet, "solids/box": dataclasses.replace(quad(), transform=place), "drop": drop}


def test_a_blurred_frame_has_depth_normals_vectors_mattes_and_lights(tmp_path):
    grey, lights = (
        vt.Material((0.5, 0.5, 0.5), roughness=1.0),
        [vt.Light((0, 0, 1), (1, 0, 0)), vt.Light((0, 0, 1), (0, 2, 0))],
    )
    looks = {"sheet": grey, "solids/box": grey, "drop": vt.light_motes((0, 0, 3), shutter=1 / 200)}
    sky = vt.Sky((0, 0, 0.2), (0, 0, 0.2))
    out = bake(lambda take: vt.Delivery([showing(movers)], {}, looks, CAMERA, lights, sky=sky), tmp_path, frames=3)[0]
    (file,) = rendered(out)
    channels, sheet, box, drop, nothing = read_channels(file), (24, 40), (16, 16), (48, 16), (56, 56)
    for spot, pixels in ((sheet, (4, 2)), (box, (2, 0)), (drop, (0, -2)), (nothing, (0, 0))):  # 16 pixels a metre.
        assert layer(channels, "forward", "uv")[spot] == pytest.approx(pixels, abs=0.05)
        assert layer(channels, "backward", "uv")[spot] == pytest.approx(np.negative(pixels), abs=0.05)
    assert [channels["depth.Z"][spot] for spot in (sheet, drop, nothing)] == pytest.approx([100, 99.7, 0], abs=0.02)
    assert layer(channels, "N", "XYZ")[sheet] == pytest.approx((0, 0, 1), abs=1e-3)
    assert (channels["A"][sheet], channels["A"][nothing], channels["A"][8:32, 28:52].sum()) == pytest.approx(
        (1, 0, 256), rel=0.02
    )
    assert matte(file, "CryptoObject", "/shot/solids/box").sum() == pytest.approx(256, rel=0.02)
    assert matte(file, "CryptoMaterial", "/shot/materials/sheet").sum() == pytest.approx(512, rel=0.02)
    groups = {
        name[6:-2]: layer(channels, name[:-2]) for name in channels if name.startswith("light_") and name[-1] == "R"
    }
    np.testing.assert_allclose(sum(groups.values()), layer(channels), rtol=1e-3, atol=1e-6)
    for name, spot, light in (
        ("1", sheet, (0.5, 0, 0)),
        ("2", sheet, (0, 1, 0)),
        ("sky", sheet, (0, 0, 0.1)),
        ("backdrop", nothing, (0, 0, 0.2)),
        ("emission", drop, (0, 0, 3)),
    ):
        assert groups[name][spot] == pytest.approx(light, rel=0.05, abs=0.01)


def sometimes(frame):
    drops = vt.Particles(radius=0.5)
    if frame in (2, 5):
        drops.add(np.zeros((1, 3)), velocity=np.array([[1.0, 0, 0]]))
    return {"drops": drops} if frame != 4 else {}


def test_points_may_come_and_go(tmp_path):
    looks = {"drops": vt.Material(emission=(1, 1, 1))}
    out = bake(lambda take: vt.Delivery([showing(sometimes)], {}, looks, CAMERA, [], sky=DARK), tmp_path, frames=6)[0]
    areas = [16 * read_channels(file)["A"].mean() for file in rendered(out, None, (32, 32), samples=8, denoise=False)]
    assert areas == pytest.approx(np.pi / 4 * np.array([0, 1, 0, 0, 1, 0]), abs=0.03)


@pytest.fixture(scope="module")
def crate(tmp_path_factory):
    """The runs of the burning crate and of its clean set."""
    return burning_crate(tmp_path_factory.mktemp("crate"))


def test_the_layers_over_the_clean_set_are_the_full_render(crate):
    size = {"size": (128, 72), "samples": 64}
    (full,), (plate,), (over,) = (
        rendered(crate[0], **size),
        rendered(crate[1], **size),
        rendered(crate[0], set_as="catcher", **size),
    )
    wanted, plate, channels = layer(read_channels(full)), layer(read_channels(plate)), read_channels(over)
    assert error_of(comp(channels, plate), wanted) < 0.02 < 0.2 < error_of(plate, wanted)
    assert (channels["A"] < 0.5).mean() > 0.75  # So the plate does show.
    assert (
        channels["A"][matte(over, "CryptoObject", "/shot/puddle") == 1].mean() < 0.8
    )  # It does through the liquid too.
    cut = matte(over, "CryptoObject", "/World/crate").sum()
    assert 0 < cut < 0.5 * matte(full, "CryptoObject", "/World/crate").sum()
    assert channels["matte_hole.A"].sum() > 20 and layer(channels, "light_cast").mean() > 0.05 * wanted.mean()


def test_a_holdout_hides_the_effect_behind_it_unless_the_plate_lacks_it(crate):
    settings = {"size": (64, 36), "samples": 4, "denoise": False}
    held, whole = (
        read_channels(rendered(crate[0], set_as="holdout", cg=cg, **settings)[0]) for cg in ((), "/World/cr*")
    )
    full = rendered(crate[0], **settings)[0]
    floor, box = (matte(full, "CryptoObject", f"/World/{name}") == 1 for name in ("floor", "crate"))
    assert floor.sum() > 500 and not held["A"][floor].any() and not whole["A"][floor].any()
    assert held["A"][box].mean() < 0.5 and whole["A"][box].mean() > 0.99 and "shadow.R" not in held


def test_a_film_tints_the_plate_and_a_free_body_is_the_plates_until_it_moves(tmp_path):
    out, _ = bake(wet_floor, tmp_path, frames=3, start=1001)
    settings = {"frames": [1002, 1003], "size": (32, 32), "samples": 64, "denoise": False, "shutter": 0}
    caught, held = (list(map(read_channels, rendered(out, set_as=kind, **settings))) for kind in ("catcher", "holdout"))
    for resting, moved in (caught, held):
        assert resting["A"][7, 7] == 0 and moved["A"][7, 13] == pytest.approx(1)
    full = read_channels(rendered(out, **settings | {"frames": [1002], "size": (32, 18)})[0])
    wet, plate = np.s_[20:24, 20:28], layer(caught[0], "clean")
    wanted = layer(full)[13:17, 20:28].mean()
    assert comp(caught[0], plate)[wet].mean() == pytest.approx(wanted, rel=0.02) and wanted < 0.75 * plate[wet].mean()
    assert held[0]["A"][wet] == pytest.approx(0.27, abs=0.06)
    assert full["depth.Z"][15, 24] == pytest.approx(100, abs=1e-3)
