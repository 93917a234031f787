import numpy as np
import pytest
from support import computed_apart

import vitriol as vt
from vitriol.core.tiles import Tiles
from vitriol.render.points.drawing import PointPreview

PIXEL = 2 * 10 * np.tan(np.radians(15)) / 36  # In metres, at the target.


@pytest.fixture(scope="module")
def preview():
    materials = {
        "sparks": vt.light_motes((1e4, 0.0, 0.0), light=0.0, halo=0.0, shutter=0.02),
        "embers": vt.embers(),
        "smoke": vt.VolumeMaterial((0, 0, 0)),
    }
    return PointPreview(64, 36, vt.Camera((0, 0, 10), (0, 0, 0)), materials, [], vt.Sky((0, 0, 0), (0, 0, 0)))


def spark(position=(0.0, 0.0, 0.0), velocity=(0.0, 0.0, 0.0), **more):
    return vt.Particles({"position": np.array([position]), "velocity": np.array([velocity]), **more}, radius=0.003)


def test_a_spark_far_under_a_pixel_gives_its_true_light_wherever_it_lies(preview):
    totals = [preview.radiance({"sparks": spark((x, 0.4 * x, 0))}).sum() for x in np.linspace(0, PIXEL, 7)]
    assert totals == pytest.approx([1e4 * np.pi * (0.003 / PIXEL) ** 2] * 7, rel=0.02)


def test_a_streak_is_as_long_as_the_shutter_and_no_brighter(preview):
    still, moving = (preview.radiance({"sparks": spark(velocity=(v, 0, 0))}) for v in (0, 20 * PIXEL / 0.02))
    profile = moving.sum((0, 2))
    assert moving.sum() == pytest.approx(still.sum(), rel=0.02) and (profile > profile.max() / 2).sum() == 20
    assert np.ptp(profile[24:40]) < 0.02 * profile.max()


def test_solids_and_smoke_hide_what_is_behind_them(preview):
    smoke = vt.Field.filled(Tiles([(0, 0, 0)]), 0.25, origin=(-1, -1, 2))
    smoke.values[1024:] = 0.5
    wall, clear = vt.Box((-1, -1, 1), (1, 1, 2)).mesh(), preview.radiance({"sparks": spark()}).sum()
    assert preview.radiance({"sparks": spark(), "wall": wall}).sum() == 0
    assert preview.radiance({"sparks": spark((0, 0, 5)), "wall": wall}).sum() == pytest.approx(4 * clear, rel=0.02)
    layers = preview.layers({"sparks": spark(), "smoke": vt.Volume({"density": smoke})})
    assert layers.beauty.sum() == pytest.approx(clear / np.e, rel=0.1)
    assert layers.lights["emission"].sum() == pytest.approx(layers.beauty.sum())


def test_embers_dim_and_redden_as_they_cool(preview):
    hot, warm, cold = (preview.radiance({"embers": spark(temperature=t)}).sum((0, 1)) for t in (1900.0, 1200.0, 500.0))
    assert hot[0] > 3 * warm[0] > 0 and hot[1] / hot[0] > warm[1] / warm[0] and not cold.any()


BLACK = vt.Sky((0, 0, 0), (0, 0, 0))
ABOVE = vt.Camera((0, 10, 0), (0, 0, 0), np.degrees(2 * np.arctan(0.1)))  # It sees x and z from -1 to 1.
FLOOR = vt.Box((-3, -1, -3), (3, 0, 3)).mesh()
MATT = vt.Material((0.5, 0.5, 0.5), roughness=1.0)


def slab(low, high, depth, count=20_000, velocity=(0.0, 0.0, 0.0)):
    """Return random points in a box, with an optical depth from top to bottom."""
    area = (high[0] - low[0]) * (high[2] - low[2])
    columns = {"position": np.random.default_rng(0).uniform(low, high, (count, 3)), "velocity": np.array(velocity)}
    return vt.Particles(columns, radius=np.sqrt(depth * area / (np.pi * count)))


def from_above(look, lights=(), sky=BLACK, floor=MATT):
    return PointPreview(40, 40, ABOVE, {"points": look, "floor": floor, "roof": MATT}, lights, sky)


@pytest.mark.parametrize("velocity", [(0, 0, 0), (12, 0, 5), (-3, 0, 12)])
def test_a_cloud_hides_by_beers_law_however_it_moves(velocity):
    preview = from_above(vt.PointMaterial((0, 0, 0)), sky=vt.Sky((1, 1, 1), (1, 1, 1)))
    image = preview.radiance({"points": slab((-1, -0.1, -1), (1, 0.1, 1), 1.0, velocity=velocity)})
    assert image[8:32, 8:32].mean() == pytest.approx(1 / np.e, rel=0.04)


def test_a_cloud_shadows_the_floor_by_beers_law():
    preview = from_above(vt.sand_grains(), [vt.Light((1, 1, 0), angle=2)])
    cloud = slab((0.1, 0.9, -0.5), (0.9, 1.1, 0.5), 0.7)
    ratio = preview.radiance({"floor": FLOOR, "points": cloud})[..., 0] / preview.radiance({"floor": FLOOR})[..., 0]
    assert ratio[16:24, 8:12].mean() == pytest.approx(np.exp(-0.7 * np.sqrt(2)), rel=0.1)
    assert ratio[:4].min() > 0.99


def test_packed_grains_are_as_bright_as_a_matt_solid_until_a_mesh_shadows_them():
    preview = from_above(vt.PointMaterial((0.3, 0.3, 0.3)), [vt.Light((1, 1, 0), angle=2)])
    bed, roof = slab((-0.7, -0.05, -0.7), (0.7, 0, 0.7), 8.0, 100_000), vt.Box((2, 3, 0), (4, 3.1, 1)).mesh()
    image = preview.radiance({"points": bed, "roof": roof})
    assert image[10:17, 10:30].mean() == pytest.approx(0.3 * np.sqrt(0.5), rel=0.2)
    assert image[23:30, 10:30].max() < 0.005  # The roof sends back a little.


def test_sand_shadows_itself_warmly():
    preview = from_above(vt.sand_grains((0.6, 0.4, 0.2)), [vt.Light((1, 1, 0), angle=2)])
    bed = slab((-0.7, -0.05, -0.7), (0.7, 0, 0.7), 8.0, 100_000)
    bed.add(bed["position"][bed["position"][:, 2] > 0] + (1.5, 1.5, 0))
    image = preview.radiance({"points": bed})
    lit, shaded = image[9:13, 14:26].mean((0, 1)), image[25:28, 14:26].mean((0, 1))
    assert 0.03 < shaded[0] / lit[0] < 0.3 and shaded[0] / shaded[2] > 1.5 * lit[0] / lit[2]


def test_still_water_tints_by_its_thickness_and_thin_fast_water_is_white():
    glowing = vt.Material((0, 0, 0), emission=(1, 1, 1))
    sheet = slab((-0.7, 0.1, -0.7), (0.7, 0.15, 0.7), 8.0, 100_000)
    thickness = len(sheet) * 4 / 3 * np.pi * sheet.radius**3 / 1.4**2
    preview = from_above(vt.water_drops((0.25, 0.5, 1.0), depth=thickness), floor=glowing)
    seen = preview.radiance({"points": sheet, "floor": FLOOR})[12:28, 12:28].mean((0, 1))
    assert seen == pytest.approx(0.95 * np.array([0.25, 0.5, 1.0]), rel=0.1)
    preview = from_above(vt.water_drops(), [vt.Light((1, 0.2, 0))])
    slow, fast = (preview.radiance({"points": slab((-1, 0, -1), (1, 1, 1), 0.2, velocity=(v, 0, 0))}) for v in (0, 4))
    assert fast.mean() > 5 * slow.mean() and fast[..., 0].mean() > 0.85 * fast[..., 2].mean()


@pytest.mark.parametrize(("height", "depth"), [(-0.5, 0.5), (-1.5, 1.0), (0.2, 0)], ids=["in", "behind", "before"])
def test_a_liquid_covers_the_points_behind_its_surface_as_it_does_a_solid(height, depth):
    glowing, acid = {"emission": (1, 1, 1), "light": 0}, vt.LiquidMaterial((0.2, 0.8, 0.5), 0.5, emission=(0, 0, 0.3))
    looks = {"points": vt.PointMaterial((0, 0, 0), **glowing), "liquid": acid}
    preview = PointPreview(40, 40, ABOVE, looks, [vt.Light((0, 1, 0), angle=60)], vt.Sky((3, 3, 3), (3, 3, 3)))
    frame = {"liquid": FLOOR, "points": slab((-0.7, height - 0.01, -0.7), (0.7, height, 0.7), 9.0)}
    mirrored = preview.radiance({"liquid": vt.Box((-3, -9, -3), (3, 0, 3)).mesh()})[20, 20, 0] * (depth > 0)
    through = np.power(acid.color, depth / 0.5) + np.multiply(acid.emission, 1 - np.exp(-depth / 0.5))
    image = preview.radiance(frame)
    assert mirrored > 0.1 or not depth
    assert image[15:25, 15:25].mean((0, 1)) == pytest.approx((0.98 if depth else 1) * through + mirrored, rel=0.03)
    layers = preview.layers(frame)
    np.testing.assert_allclose(layers.beauty + layers.backdrop, image, atol=2e-3)


def test_motes_light_the_floor_by_the_inverse_square():
    motes = slab((1.48, 1.98, -0.02), (1.52, 2.02, 0.02), 1.0, 1000)  # Out of the picture.
    image = from_above(vt.light_motes((100, 100, 100), light=2.0)).radiance({"points": motes, "floor": FLOOR})
    assert image[19:21, 19:21].mean() == pytest.approx(0.5 * 200 * 0.04**2 * 0.8 / (np.pi * 2.5**2), rel=0.05)


def test_a_halo_spreads_light_and_adds_none():
    sharp, soft = (from_above(vt.light_motes(halo=halo)).radiance({"points": spark()}) for halo in (0.0, 0.5))
    assert soft.sum() == pytest.approx(sharp.sum(), rel=0.03) and soft[20, 25, 2] > sharp[20, 25, 2] == 0


def test_a_cloud_wholly_out_of_sight_is_not_drawn():
    preview = from_above(vt.water_drops(), sky=vt.Sky())
    np.testing.assert_array_equal(preview.radiance({"points": spark((0, 1000, 0))}), preview.radiance({}))


def mixture(change=lambda points: None):
    """Return a preview and a frame of sand, water and light over a floor."""
    looks = {"sand": vt.sand_grains(), "water": vt.water_drops(), "light": vt.light_motes(), "floor": MATT}
    frame = {"floor": FLOOR}
    for n, name in enumerate(("sand", "water", "light")):
        frame[name] = slab((0.5 * n - 0.8, 0.2, -0.3), (0.5 * n - 0.2, 0.4, 0.3), 6.0, 5000, (0, -2, 1))
        frame[name]["heat"] = 2.0 + n
        change(frame[name])
    return PointPreview(64, 36, vt.Camera((0, 3, 2), (0, 0, 0)), looks, [vt.Light((1, 2, 1))], vt.Sky()), frame


def mixed(change=lambda points: None):
    preview, frame = mixture(change)
    return preview.radiance(frame)


def test_strays_order_and_earlier_frames_change_nothing():
    def shuffle(points):
        for name in points:
            points[name] = points[name][::-1].copy()

    preview, frame = mixture()
    preview.radiance({"sand": frame["water"]})
    np.testing.assert_array_equal(image := preview.radiance(frame), mixed(lambda p: p.add([(1000.0, 0, 0)])))
    np.testing.assert_allclose(mixed(shuffle), image, atol=2e-3)


def test_layers_sum_to_the_picture_and_describe_the_points():
    preview, frame = mixture()
    layers = preview.layers(frame, attributes={"heat": 1})
    np.testing.assert_allclose(layers.beauty + layers.backdrop, preview.radiance(frame), atol=2e-3)
    np.testing.assert_allclose(sum(layers.mattes.values()), layers.alpha, atol=1e-3)
    sand = layers.mattes["sand"] > 0.98
    assert sand.sum() > 20 and layers.mattes["water"].max() > 0.9 and not layers.mattes["light"].any()
    assert layers.attributes["heat"][sand] == pytest.approx(2.0, abs=0.05)
    assert layers.depth[sand].mean() == pytest.approx(np.sqrt(13) - 0.37 * 3 / np.sqrt(13), abs=0.1)


def test_speckle_is_even_and_follows_ids():
    points = slab((0, 0, 0), (1, 1, 1), 1.0)
    values = vt.Speckle()(points)
    points.keep(points["id"] % 3 == 0)
    np.testing.assert_array_equal(vt.Speckle()(points), values[::3])
    assert np.histogram(values, 5, (0, 1))[0] == pytest.approx(4000, rel=0.05)
    assert abs(np.corrcoef([values[1:], values[:-1]])[0, 1]) < 0.03


def test_bad_input_is_named(preview):
    for settings in ({"opacity": 2}, {"shutter": "age"}, {"depth": 0}, {"bump": 0.1}):
        with pytest.raises(vt.VitriolError, match=next(iter(settings))):
            vt.PointMaterial(**settings)
    with pytest.raises(vt.VitriolError, match=r"'sparks'.*NaN"):
        preview.radiance({"sparks": spark(velocity=(np.nan, 0, 0))})
    with pytest.raises(vt.VitriolError, match="for particles"):
        preview.radiance({"sparks": FLOOR})


def test_water_is_clear_and_glossy_in_usd():
    from pxr import Usd, UsdGeom

    from vitriol.formats.usd_out.look import StageLook, add_look

    stage = Usd.Stage.CreateInMemory()
    UsdGeom.Points.Define(stage, "/shot/particles")
    add_look(stage, StageLook(ABOVE, materials={"particles": vt.water_drops()}), {"particles": ["/shot/particles"]})
    surface = stage.GetPrimAtPath("/shot/materials/particles/surface")
    found = [surface.GetAttribute(f"inputs:{name}").Get() for name in ("ior", "opacity", "roughness")]
    assert found == pytest.approx([1.33, 0.25, 0.03])


@pytest.mark.validate
def test_one_thread_and_two_give_the_same_bits(tmp_path):
    np.testing.assert_array_equal(computed_apart(mixed, tmp_path, "cpu", 1), computed_apart(mixed, tmp_path, "cpu", 2))


@pytest.mark.validate
def test_a_gpu_draws_the_same_points(tmp_path, gpu):
    assert (abs(computed_apart(mixed, tmp_path, "gpu", 2) - mixed()) > 0.02).mean() < 0.01
