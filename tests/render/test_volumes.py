import numpy as np
import pytest
from scipy.interpolate import BSpline
from support import play, unmoved

import vitriol as vt
from vitriol.core.camera import Camera
from vitriol.core.errors import VitriolError
from vitriol.core.field import Field
from vitriol.core.tiles import Tiles
from vitriol.core.volume import Volume
from vitriol.geometry.shapes import Box
from vitriol.render.volumes.firelight import FireLight, fire_table
from vitriol.shading.lights import Light
from vitriol.shading.materials import LiquidMaterial, Material, VolumeMaterial

BLACK = VolumeMaterial((0, 0, 0))
GLOWING = VolumeMaterial((0, 0, 0), emission=(1, 1, 1))
MATTE = Material((1, 1, 1), roughness=1)
LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
REC709_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], LUMINANCE, [0.0193, 0.1192, 0.9505]])


def block(value, low=(-1, 0, -1), high=(1, 1, 1), cell=0.125, outside=0.0):
    """A field that is `value`, a number or a function of points, in a box whose sides are whole cells."""
    counts = np.round(np.subtract(high, low) / cell).astype(int)
    tiles = Tiles(np.indices(-(-counts // 8)).reshape(3, -1).T)
    field = Field.filled(tiles, cell, outside, origin=np.add(low, cell / 2))
    inside = (tiles.samples() < counts).all(1)
    field.values[1024:] = np.where(inside, value(field.positions()) if callable(value) else value, outside)
    return field


def slab(low=(-1, 0, -1), high=(1, 1, 1), cell=0.125, **values):
    return Volume({name: block(value, low, high, cell) for name, value in values.items()})


def ember(centre, half=0.1, **values):
    return slab(np.subtract(centre, half), np.add(centre, half), half / 8, **values)


@pytest.mark.parametrize("quality", ["draft", "final"])
@pytest.mark.parametrize("degrees", [0, 30])
def test_smoke_follows_beer_and_lambert(studio, degrees, quality):
    frame, materials = {"gas": slab(density=0.75)}, {"gas": VolumeMaterial((0, 0, 0), density=2)}
    image = studio.shoot(frame, materials, sky=studio.white, camera=studio.aslant(degrees, 0.01), quality=quality)
    np.testing.assert_allclose(image, np.exp(-1.5 / np.cos(np.radians(degrees))), rtol=0.03)


def test_no_tile_edges_or_bands_show(studio):
    frame = {"gas": slab((-2, 0, -2), (2, 1, 2), 1 / 16, density=1, fuel=1)}
    image = studio.shoot(frame, {"gas": GLOWING}, camera=studio.above(1, 100), size=64)
    np.testing.assert_allclose(image, 1 - np.exp(-1), rtol=0.01)


def voxel_from(studio, toward):
    """Return the radiance of one glowing voxel over 4 × 4 cells, per cell of length, and each column's place."""
    at = np.array([1, 1, 1]) / 16 + [-1, 0, 0]  # The first of a tile, so that it reaches into seven others.
    frame = {"gas": slab(fuel=lambda points: abs(points - at).max(1) < 0.01)}
    eye = at + 100 * np.divide(toward, np.linalg.norm(toward))
    camera = Camera(tuple(eye), tuple(at), np.degrees(2 * np.arctan(0.25 / 100)))
    return studio.shoot(frame, {"gas": GLOWING}, camera=camera, size=64)[..., 0] / 0.125, (np.arange(64) + 0.5) / 16 - 2


def test_a_single_voxel_is_drawn_in_its_place_as_a_cubic_b_spline(studio):
    image, across = voxel_from(studio, (0, 1, 0))
    spline = BSpline.basis_element([-2, -1, 0, 1, 2])(across)
    assert image.mean() * 4**2 == pytest.approx(1, rel=0.02)
    assert abs(image - np.outer(spline, spline)).max() < 0.02


@pytest.mark.parametrize("toward", [(0, 1, 0), (1, 1, 0), (1, 1, 1), (0.3, 1, 0.6)])
def test_a_voxel_is_round_and_free_of_noise_from_any_side(studio, toward):
    image, across = voxel_from(studio, toward)
    bell = np.exp(-(across**2) / 0.72) / np.sqrt(0.72 * np.pi)
    assert image.mean() * 4**2 == pytest.approx(1, rel=0.02)
    assert abs(image - np.outer(bell, bell)).max() < 0.08 * image.max()


def test_a_volume_that_is_cut_into_parts_shows_no_seam(studio, monkeypatch):
    line = np.arange(-8, 8)[:, None] * [1, 1, 0]  # Its box is mostly empty.
    frame = {"gas": Volume({"fuel": Field.filled(Tiles(inside=line), 1 / 64, 0, 1, (0, 0, -1 / 16))})}
    whole = studio.shoot(frame, {"gas": GLOWING}, camera=studio.above(0.5, 100), size=64)
    monkeypatch.setattr("vitriol.render.volumes.media._ROOMIEST", 0)
    cut = studio.shoot(frame, {"gas": GLOWING}, camera=studio.above(0.5, 100), size=64)
    np.testing.assert_allclose(cut, whole, atol=0.02 * whole.max())


# The CIE 1931 observer, from 400 nm to 740 nm in steps of 20.
OBSERVER = """
    .0143 .1344 .3483 .2908 .0956 .0049 .0633 .2904 .5945 .9163 1.0622 .8544 .4479 .1649 .0468 .0114 .0029 .0007
    .0004 .0040 .0230 .0600 .1390 .3230 .7100 .9540 .9950 .8700  .6310 .3810 .1750 .0610 .0170 .0041 .0010 .0002
    .0679 .6456 1.7471 1.6692 .8130 .2720 .0782 .0203 .0039 .0017 .0008 .0002 0 0 0 0 0 0
"""


@pytest.mark.parametrize("kelvin", [900, 1200, 1500, 1900, 2856, 6500, 12000])
def test_flame_has_the_black_bodys_hue_or_the_nearest_in_the_gamut(studio, kelvin):
    nm = np.arange(400.0, 741, 20)
    planck = np.array(OBSERVER.split(), float).reshape(3, -1) @ (nm**-5 / np.expm1(1.4388e7 / (nm * kelvin)))
    expected = planck[:2] / planck.sum()
    if kelvin < 1900:
        red, edge = np.array([0.64, 0.33]), np.array([-0.34, 0.27])
        expected = red + edge * max((expected - red) @ edge / (edge @ edge), 0)
    xyz = REC709_TO_XYZ @ studio.centre({"gas": slab(flame=1, temperature=kelvin)})
    assert np.linalg.norm(xyz[:2] / xyz.sum() - expected) < 0.01


def test_flame_is_as_bright_as_its_material_says(studio):
    def luminance(material, **values):
        return LUMINANCE @ studio.centre({"gas": slab(**values)}, {"gas": material})

    assert luminance(VolumeMaterial(flame=3), flame=1, temperature=1500) == pytest.approx(3, rel=0.02)
    assert luminance(VolumeMaterial(flame=3), flame=0.5) == pytest.approx(1.5, rel=0.02)
    hotter = VolumeMaterial(flame=1, contrast=3, temperature_scale=1.5)
    assert luminance(hotter, flame=1, temperature=2000) == pytest.approx(8, rel=0.02)
    assert luminance(VolumeMaterial(contrast=0), flame=1, temperature=300) == 0


def test_thin_fuel_glows_in_proportion(studio):
    for fuel in (1e-3, 0.03, 1):
        radiance = studio.centre({"gas": slab(fuel=fuel)}, {"gas": VolumeMaterial(emission=(0.2, 3, 0.1))})
        np.testing.assert_allclose(radiance, fuel * np.array([0.2, 3, 0.1]), rtol=0.02)


@pytest.mark.parametrize("lit", [False, True])
def test_a_mist_of_fuel_fades_by_as_much_as_has_burnt_away(studio, lit):
    world, ball = (
        vt.World(fuel=vt.Liquid(0.03, density=0.5), gas=vt.Gas(0.05, fuel="heptane")),
        vt.Sphere((0, 0, 0), 0.15),
    )
    steps = [
        vt.Fill("fuel", ball, attributes={"fuel": 1.0}),
        vt.Inject("gas", vt.Sphere((0, 0, 0), 0.25), temperature=700 if lit else 293),
        vt.Evaporate("fuel", "gas", 0.03),
        vt.Burn("gas"),
        vt.Feed("gas", "fuel", grip=0),
        unmoved,
    ]
    simulation, glows, left = vt.Simulation(world, steps), [], []
    look = {"gas": VolumeMaterial(density=0, flame=0, emission=(0, 1, 0))}
    for _ in range(3):
        left.append(play(simulation, 2).ledger["fuel_kg"]["liquid"])
        glows.append(studio.shoot({"gas": world["gas"].delivered}, look, camera=studio.above(0.3))[..., 1].mean())
    assert np.multiply(glows, 0.6**2) == pytest.approx(np.divide(left, 0.5), rel=0.02)
    assert (world["gas"].ledger["burnt"] > 0) == (glows[2] < glows[1] < 0.95 * glows[0]) == lit


@pytest.mark.parametrize(("height", "depth"), [(-0.5, 1), (0.3, 0.7), (1.5, 0)])
def test_a_surface_hides_what_is_behind_it(studio, height, depth):
    frame = {"gas": slab(density=1, fuel=2), "card": studio.sheet(height)}
    radiance = studio.centre(frame, {"gas": GLOWING, "card": Material((0, 0, 0), metallic=1, emission=(0, 5, 0))})
    np.testing.assert_allclose(radiance, 2 * (1 - np.exp(-depth)) + np.exp(-depth) * np.array([0, 5, 0]), 0.02, 1e-4)


def test_a_camera_inside_sees_only_what_is_ahead(studio):
    radiance = studio.centre({"gas": slab(fuel=1)}, {"gas": GLOWING}, camera=Camera((0, 0.6, 0), (0, 0, 0)))
    np.testing.assert_allclose(radiance, 0.6, rtol=0.02)


@pytest.mark.parametrize(
    ("height", "expected"), [(1.5, np.exp(-2)), (0, (1 - np.exp(-2)) / 2), (-1.5, 1)], ids=["over", "among", "under"]
)
def test_volumes_mix_by_depth(studio, height, expected):
    frame = {"fuel": slab(fuel=1, cell=1 / 32), "smoke": slab((-1, height, -1), (1, height + 1, 1), 1 / 24, density=2)}
    np.testing.assert_allclose(studio.centre(frame, {"fuel": GLOWING, "smoke": BLACK}), expected, rtol=0.05)


def test_grids_on_different_lattices_line_up(studio):
    gas = Volume({"fuel": block(1, cell=1 / 32), "density": block(2, (-1, 1.25, -1), (1, 2.25, 1))})
    np.testing.assert_allclose(studio.centre({"gas": gas}, {"gas": GLOWING}), np.exp(-2), rtol=0.03)


def test_constant_and_far_flung_tiles_are_drawn(studio):
    fuel = Field.filled(Tiles(inside=[[0, 0, 0], [0, -3000, 0], [4000, 0, 4000]]), 0.125, 0, 1, (-0.5, 0, -0.5))
    np.testing.assert_allclose(
        studio.centre({"gas": Volume({"fuel": fuel})}, {"gas": GLOWING}, camera=studio.above(0.01)), 2, rtol=0.02
    )


def test_a_pool_mirrors_a_flame_and_tints_one_under_it(studio):
    pool, materials = (
        Box((-9, -0.5, -9), (9, 0, 9)).mesh(),
        {"gas": GLOWING, "liquid": LiquidMaterial((1, 0.5, 0.1), 0.5)},
    )
    mirrored = studio.centre({"liquid": pool, "gas": slab((-1, 11, -1), (1, 12, 1), fuel=1)}, materials)
    assert mirrored[2] == pytest.approx((0.33 / 2.33) ** 2, rel=0.04)
    under = studio.centre({"liquid": pool, "gas": slab((-1, -2, -1), (1, -1, 1), fuel=1)}, materials)
    np.testing.assert_allclose(under, 0.96 * np.array([1, 0.5, 0.1]), rtol=0.03)


# Chandrasekhar's H-function for isotropic scattering, at normal incidence.
@pytest.mark.parametrize(("albedo", "h"), [(0.1, 1.037), (0.5, 1.251), (0.95, 2.077)])
@pytest.mark.parametrize("density", [4, 30])
def test_deep_smoke_is_neutral_and_as_bright_as_theory_says(studio, albedo, h, density):
    frame = {"gas": slab((-1, -2, -1), (1, 0, 1), 1 / 24, density=density)}
    radiance = studio.centre(frame, {"gas": VolumeMaterial((albedo,) * 3)}, [Light((0, 1, 0))])
    assert np.ptp(radiance) < 1e-6
    assert radiance[0] == pytest.approx(albedo / 8 * h * h, rel=0.25)


def test_white_smoke_vanishes_against_an_even_sky(studio):
    image = studio.shoot({"gas": slab(density=5)}, {"gas": VolumeMaterial((1, 1, 1))}, sky=studio.white)
    np.testing.assert_allclose(image, 1, atol=0.01)


def test_smoke_shadows_a_floor(studio):
    lights, materials, floor = [Light((1, 1, 0))], {"gas": BLACK, "floor": MATTE}, {"floor": studio.sheet()}
    shaded = studio.centre({**floor, "gas": slab((1, 2, -1), (4, 2.5, 1), 1 / 24, density=2)}, materials, lights)
    np.testing.assert_allclose(shaded / studio.centre(floor, materials, lights), np.exp(-(2**0.5)), rtol=0.2)


def test_a_wall_shadows_smoke(studio):
    frame = {"gas": slab(density=0.1, cell=1 / 16), "wall": Box((2, -3, 0), (2.1, 3, 3)).mesh()}
    image = studio.shoot(frame, {"gas": VolumeMaterial((0.1,) * 3)}, [Light((1, 0, 0))])
    assert image[8, 16, 0] == pytest.approx(0.1 * 0.1 / 4 * np.exp(-0.15), rel=0.1)
    assert image[25, 16, 0] < 0.1 * image[8, 16, 0]


def test_fire_lights_the_smoke_beside_it(studio):
    frame = {"fire": ember((1, 0, 0), 0.3, fuel=1), "smoke": ember((0, 0, 0), 0.2, density=0.1)}
    radiance = studio.centre(frame, {"fire": GLOWING, "smoke": VolumeMaterial((0.5,) * 3)})
    np.testing.assert_allclose(radiance, 0.5 * 0.04 * 0.6**3 / (4 * np.pi), rtol=0.5)


@pytest.mark.parametrize("height", [1, 2, 4])
def test_firelight_falls_with_the_square_of_distance(studio, height):
    frame, materials = {"floor": studio.sheet()}, {"gas": GLOWING, "floor": MATTE}
    white = studio.centre(frame, materials, [Light((0, 1, 0))], camera=studio.aslant(40))
    lit = studio.centre({**frame, "gas": ember((0, height, 0), fuel=1)}, materials, camera=studio.aslant(40))
    np.testing.assert_allclose(lit / white, 0.2**3 / (np.pi * height**2), rtol=0.03)


@pytest.mark.parametrize("density", [5, 20, 80])
def test_a_sooty_fire_gives_only_the_light_that_is_seen_to_leave_it(studio, density):
    def ball(points):
        return np.linalg.norm(points - [0, 3, 0], axis=1) < 0.3

    fire = {"gas": slab((-0.4, 2.6, -0.4), (0.4, 3.4, 0.4), 0.0125, fuel=ball, density=lambda p: density * ball(p))}
    materials = {"gas": GLOWING, "floor": MATTE}
    intensity = studio.shoot(fire, materials, camera=studio.above(0.4, 100)).mean() * (0.8 * 0.97) ** 2
    lit = studio.centre({**fire, "floor": studio.sheet()}, materials, camera=studio.aslant(40))
    np.testing.assert_allclose(lit, intensity / (np.pi * 9), rtol=0.3 if density < 50 else 0.4)


@pytest.mark.parametrize(("height", "share"), [(1, 0), (3, 1)])
def test_only_what_lies_before_a_fire_shadows_it(studio, height, share):
    frame, materials = {"floor": studio.sheet(), "gas": ember((0, 2, 0), fuel=100)}, {"gas": GLOWING, "floor": MATTE}
    card = {"card": studio.sheet(height, (-0.3, 0.3), (-0.3, 0.3))}
    bare, shaded = (studio.centre(f, materials, camera=studio.aslant(40)) for f in (frame, {**frame, **card}))
    np.testing.assert_allclose(shaded, share * bare, atol=1e-5)


def test_light_brightens_the_set_and_not_the_fire(studio):
    frame = {"floor": studio.sheet(), "gas": ember((0, 1, 0), fuel=1)}
    none, once, thrice = (
        studio.shoot(frame, {"gas": VolumeMaterial(emission=(1, 1, 1), light=light)}) for light in (0, 1, 3)
    )
    assert none[16, 16, 0] == pytest.approx(0.2, rel=0.02) and none[0, 0, 0] == 0 < once[0, 0, 0]
    np.testing.assert_allclose(thrice - none, 3 * (once - none), atol=1e-5)


def test_a_fires_lights_move_smoothly_as_it_changes():
    places = np.random.default_rng(0).normal(size=(20000, 3))
    near = []
    for stretch in np.linspace(0.9, 1.1, 21):  # Its longest axis changes on the way.
        fires = fire_table(np.column_stack([places * [stretch, 1, 1], np.ones_like(places)]), 3)
        assert fires[:, FireLight.INTENSITY].sum() == pytest.approx(len(places))
        near.append((fires[:, FireLight.INTENSITY] / ((fires[:, :3] - [3, 1, 0]) ** 2).sum(1)).sum())
    assert abs(np.diff(near) / near[1:]).max() < 0.01


def test_missing_and_empty_grids_leave_the_sky(studio):
    empty = Field.filled(Tiles(), 0.1)
    frame = {"none": Volume({}), "empty": Volume({"density": empty, "vel": (empty,) * 3}), "hot": slab(temperature=900)}
    np.testing.assert_allclose(studio.shoot({**frame, "clear": slab(density=0, flame=-1)}, sky=studio.white), 1)


@pytest.mark.parametrize(
    ("element", "material", "message"),
    [
        (slab(density=np.nan), BLACK, "'density' of 'gas'.*NaN"),
        (Volume({"flame": (block(1),) * 3}), BLACK, "'flame' of 'gas' is a vector"),
        (slab(), VolumeMaterial((2, 0, 0)), "color of 'gas'"),
        (slab(), VolumeMaterial(density=-1), "density of 'gas'"),
        (slab(), VolumeMaterial(temperature_scale=0), "temperature_scale of 'gas'"),
        (slab(), Material(), "give it a VolumeMaterial"),
        (Box((0, 0, 0), (1, 1, 1)).mesh(), BLACK, "not a volume"),
    ],
)
def test_bad_input_is_a_clear_error(studio, element, material, message):
    with pytest.raises(VitriolError, match=message):
        studio.shoot({"gas": element}, {"gas": material})
