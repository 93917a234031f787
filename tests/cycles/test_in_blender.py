"""Scenes with known answers, through a real Blender. Set VITRIOL_BLENDER if it is not found."""

import dataclasses
import shutil
import subprocess

import numpy as np
import pytest
from toy_maps import TILTED, WRAPPED, upright_card, wrapped
from toy_shots import Tally, bake, quad

import vitriol as vt
from vitriol.core.instances import Instances
from vitriol.core.tiles import Tiles
from vitriol.formats.exr import read_panorama

pytestmark = [pytest.mark.validate, pytest.mark.usefixtures("blender")]
DARK = vt.Sky((0, 0, 0), (0, 0, 0))
PIXELS = 64  # Across a picture that is 4 m wide at z = 0.
CAMERA = vt.Camera((0, 0, 100), (0, 0, 0), np.degrees(2 * np.arctan(0.02)))


@vt.shot_pass
def showing(make):
    return lambda frame: make(frame)


def picture(tmp_path, make=None, start=1, shutter=0.5, blend=False, **delivery):
    """Return the second of three frames."""

    def shot(take):
        return vt.Delivery(
            [showing(make)] if make else [], **({"camera": CAMERA, "lights": [], "sky": DARK} | delivery)
        )

    out = bake(shot, tmp_path / "Säure run", frames=3, start=start)[0].out
    settings = {"size": (PIXELS, PIXELS), "samples": 32, "denoise": False, "shutter": shutter, "blend": blend}
    return read_panorama(vt.render_run(out, "cycles", frames=[start + 1], progress=Tally(), **settings).exrs[0])


def spread(image):
    """Return the mean x and y of a picture's light in metres, and its variance in x."""
    weights, places = image.sum(2) / image.sum(), (np.arange(PIXELS) + 0.5) / PIXELS * 4 - 2
    x = weights.sum(0) @ places
    return x, -weights.sum(1) @ places, weights.sum(0) @ (places - x) ** 2


def test_a_sun_and_a_texture_light_a_surface_as_stated(tmp_path):
    sheet = quad(uv=np.array([[[0, 0], [1, 0], [1, 1], [0, 1]]], float))
    look = vt.Material((1, 0.5, 1), np.full((2, 2, 3), 188, np.uint8), roughness=1.0)
    image = picture(
        tmp_path, still={"sheet": sheet}, materials={"sheet": look}, lights=[vt.Light((0, 0, 1), intensity=2)]
    )
    assert image[20:28, 36:44].mean((0, 1)) == pytest.approx([1, 0.5, 1], abs=0.04)
    assert spread(image)[:2] == pytest.approx((0.5, 0.5), abs=0.01)


def cube(frame):
    """Return a cubic metre of flame at 1500 K that goes 2 m in a frame, and is twice as strong on the second."""
    tiles = Tiles([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)])

    def field(value, where=tiles, outside=0.0):
        made = vt.Field.filled(where, 1 / 16, outside)
        made.values[1024:] = value
        return made

    wide = tiles.grown()
    velocity = field(48, wide), field(0, wide), field(0, wide)
    return {"gas": vt.Volume({"flame": field(frame), "temperature": field(1500, wide, 293), "vel": velocity})}


@pytest.mark.parametrize("start", [1, 1001, 0])
def test_flame_is_in_its_place_on_its_frame_with_its_stated_light(tmp_path, start):
    image = picture(tmp_path, cube, start, 0, materials={"gas": vt.VolumeMaterial(flame=1.5)})
    assert spread(image)[:2] == pytest.approx((7.5 / 16, 7.5 / 16), abs=0.01)
    hue = vt.Glow(1500)(quad())[0]
    assert image[20:28, 36:44].mean((0, 1)) == pytest.approx(3 * hue, rel=0.1, abs=0.05)


def sheet(frame):
    return {"it": quad(attributes={"velocity": np.tile([48.0, 0, 0], (4, 1)), "heat": np.full(4, frame / 4)})}


def mote(frame):
    particles = vt.Particles(radius=0.2)
    particles.add(np.array([[0.5, 0.5, 0]]), velocity=np.array([[48.0, 0, 0]]))
    return {"it": particles}


@pytest.mark.parametrize(
    ("make", "look", "light"),
    [
        (sheet, {"it": vt.Material((0, 0, 0), emission="heat")}, 0.5),
        (mote, {"it": vt.light_motes((1, 1, 1), shutter=1 / 48)}, np.pi * 0.2**2),
        (cube, {"gas": vt.VolumeMaterial(flame=1.5)}, 3.0),
    ],
)
def test_velocities_draw_things_out_by_their_travel_and_keep_their_light(tmp_path, make, look, light):
    sharp, blurred = (picture(tmp_path, make, shutter=shutter, materials=look) for shutter in (0, 0.5))
    assert np.sqrt(12 * (spread(blurred)[2] - spread(sharp)[2])) == pytest.approx(1.0, rel=0.1)
    assert 16 * (blurred @ (0.2126, 0.7152, 0.0722)).mean() == pytest.approx(light, rel=0.1)


@pytest.mark.parametrize("first", [2, 3, 4])
def test_points_may_begin_on_any_frame_or_never(tmp_path, first):
    def late(frame):
        return mote(frame) if frame >= first else {"it": vt.Particles(radius=0.2)}

    image = picture(tmp_path, late, materials={"it": vt.light_motes((1, 1, 1), shutter=1 / 48)})
    assert 16 * image.mean() == pytest.approx(np.pi * 0.2**2 * (first <= 2), rel=0.1, abs=1e-4)


def test_falling_sand_has_about_the_colour_of_a_matt_solid(tmp_path):
    def curtain(frame):
        places = np.random.default_rng(0).uniform((-2, -2, -0.3), (2, 2, 0), (100_000, 3))
        return {"it": vt.Particles({"position": places, "airborne": np.ones(len(places))}, radius=0.02)}

    color, lights = (0.62, 0.42, 0.2), [vt.Light((1, 0.5, 1), intensity=1.5)]
    image = picture(tmp_path, curtain, materials={"it": vt.sand_grains(color, variety=0)}, lights=lights)
    assert image[16:48, 16:48].mean((0, 1)) == pytest.approx(color, rel=0.2)


def test_a_liquid_leaves_its_colour_after_its_depth(tmp_path):
    slab, look = vt.Box((-1, -1, 0), (1, 1, 0.5)).mesh(), vt.LiquidMaterial((0.2, 0.5, 0.9), 0.5)
    image = picture(tmp_path, still={"slab": slab}, materials={"slab": look}, sky=vt.Sky((1, 1, 1), (1, 1, 1)))
    assert image[24:40, 24:40].mean((0, 1)) == pytest.approx(0.02 + 0.96 * np.array(look.color), abs=0.02)


@pytest.mark.parametrize("color", [(0.2, 0.5, 0.9), "color"])
def test_a_liquid_takes_its_colour_from_its_mesh_and_does_not_mirror_at_an_interface(tmp_path, color):
    values = {"color": (0.2, 0.5, 0.9), "thickness": 0.5, "interface": 1.0}
    box = vt.Box((-1, -1, 0), (1, 1, 0.5)).mesh()
    slab = vt.Mesh(box.points, box.faces, None, {k: np.tile(v, (len(box.points), 1)) for k, v in values.items()})
    look = {"slab": vt.LiquidMaterial(color, 0.25)}
    image = picture(tmp_path, still={"slab": slab}, materials=look, sky=vt.Sky((1, 1, 1), (1, 1, 1)))
    assert image[24:40, 24:40].mean((0, 1)) == pytest.approx(np.square(values["color"]), abs=0.01)


def test_noise_is_as_strong_and_as_coarse_as_ours(tmp_path):
    wall, noise = vt.Box((-3, -3, -1), (3, 3, 0)).mesh(), vt.Noise(0.3, "world", 1)
    theirs = picture(tmp_path, still={"wall": wall}, materials={"wall": vt.Material((0, 0, 0), emission=noise + 1)})
    points = np.pad(np.indices((PIXELS, PIXELS)).reshape(2, -1).T * 4 / PIXELS, ((0, 0), (0, 1)))
    ours = noise(vt.Mesh(points, np.array([[0, 1, 2]]))).reshape(PIXELS, PIXELS)
    assert theirs[..., 0].std() == pytest.approx(ours.std(), rel=0.15)
    assert np.diff(theirs[..., 0]).std() == pytest.approx(np.diff(ours).std(), rel=0.2)


def test_a_moving_camera_is_followed(tmp_path):
    camera = vt.Camera.moving(
        {n / 24: vt.Camera((n / 2, 0, 100), (n / 2, 0, 0), n * CAMERA.fov / 2) for n in (1, 2, 3)}
    )
    image = picture(tmp_path, sheet, shutter=0, camera=camera, materials={"it": vt.Material(emission=(1, 1, 1))})
    assert spread(image) == pytest.approx((-0.5, 0.5, 1 / 12), abs=0.01)


def placed(frame):
    """Return two placements of the cube, of which the second starts a frame later."""
    showing, places = np.array([frame, frame - 1]), [vt.Placement((x, 0, 0)) for x in (-1.5, 0.5)]
    return {"debris": Instances(places, showing, {n: cube(n) for n in showing.tolist() if n}, ("gas",), 3, "cubes")}


def test_instanced_volumes_show_their_own_frames_in_their_places(tmp_path):
    image = picture(tmp_path, placed, shutter=0.5, materials={"debris/gas": vt.VolumeMaterial(flame=1.0)})
    left, right = (16 * (half @ (0.2126, 0.7152, 0.0722)).mean() / 2 for half in np.hsplit(image, 2))
    assert (left, right) == pytest.approx((2.0, 1.0), rel=0.1)


def test_a_saved_scene_renders_the_same_from_a_moved_folder(tmp_path, blender):
    looks = {"gas": vt.VolumeMaterial(flame=0.1), "it": vt.Material(emission="heat")}
    sky = vt.Sky(image=np.full((4, 8, 3), 0.3, np.float32), show_image=True)
    before = picture(tmp_path, lambda frame: cube(frame) | sheet(frame), blend=True, materials=looks, sky=sky)
    moved = shutil.move(tmp_path / "Säure run", tmp_path / "elsewhere")
    (script := tmp_path / "reopen.py").write_text(
        "import bpy, sys\nbpy.ops.wm.open_mainfile(filepath=sys.argv[-1])\nbpy.context.scene.frame_set(2)\n"
        "bpy.ops.render.render()\nbpy.data.images['Render Result'].save_render(sys.argv[-1] + '.exr')"
    )
    command = [str(script) if part.endswith("main.py") else part for part in blender.command()]
    subprocess.run([*command, (scene := next(moved.glob("renders/*/shot.blend")))], check=True, capture_output=True)
    assert np.abs(read_panorama(scene.with_name("shot.blend.exr")) - before).mean() < 0.002


@pytest.mark.parametrize("case", WRAPPED)
def test_wrap_modes_and_tiles_are_drawn(tmp_path, case):
    material, colours = wrapped(case)
    image = picture(
        tmp_path, still={"card": upright_card()}, materials={"card": material}, lights=[vt.Light((0, 0, 1))]
    )
    np.testing.assert_allclose(image[::-1][8::16, 8::16], colours, atol=0.06)


def test_maps_of_normals_roughness_and_metalness_shade_as_their_values_do(tmp_path):
    packed = np.full((2, 2, 4), (0, 153, 0, 204), np.uint8)
    rough, metal = (vt.Texture(packed, srgb=False, channel=channel) for channel in "ga")
    mapped = vt.Material(roughness=1.0, metallic=1.0, roughness_map=rough, metallic_map=metal, normal_map=TILTED)
    tilted = dataclasses.replace(upright_card(), attributes={"normal": np.tile([0.48, 0.64, 0.6], (4, 1))})
    seen = [
        picture(tmp_path / name, still={"card": mesh}, materials={"card": look}, lights=[vt.Light((1, 1, 0.5))]).mean()
        for name, mesh, look in (("a", upright_card(), mapped), ("b", tilted, vt.Material(roughness=0.6, metallic=0.8)))
    ]
    assert seen[0] == pytest.approx(seen[1], rel=0.03)


def test_a_gate_of_any_shape_and_its_offset_give_the_previews_view(tmp_path):
    camera = dataclasses.replace(CAMERA, gate=(24, 18), offset=(13.5 / 4, -13.5 / 8))  # By 1 m and -0.5 m.
    image = picture(tmp_path, still={"a": quad()}, materials={"a": vt.Material(emission=(1, 1, 1))}, camera=camera)
    np.testing.assert_allclose(spread(image), (-0.5, 1.0, 1 / 12), atol=0.01)
