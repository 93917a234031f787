import dataclasses

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from support import computed_apart

from vitriol.core.camera import Camera
from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.record import decode, encode
from vitriol.formats.usd_out.primvars import primvars_of
from vitriol.render.preview import Preview
from vitriol.shading.lights import Light, Sky
from vitriol.shading.looks.lava import crust_sculpt, lava_crust
from vitriol.shading.looks.stone import stone
from vitriol.shading.looks.strain import principal_stretches
from vitriol.shading.materials import Material

SIZE, COUNT = 0.14, 200
LAVA, SCULPT = lava_crust(SIZE), crust_sculpt(SIZE)
X = np.array([1.0, 0, 0])


def pool(kelvin=1300.0, half=1.0, count=COUNT, shaken=0, **more):
    """A level sheet. Attributes are constants or functions of the points, and `shaken` meshes it anew."""
    x, z = np.mgrid[-half : half : count * 1j, -half : half : count * 1j]
    points, n = np.stack([x, 0 * x, z], -1).reshape(-1, 3), np.arange(count**2).reshape(count, count)
    if shaken:
        points[:, ::2] += np.random.default_rng(shaken).uniform(-0.5, 0.5, (count**2, 2)) * half / count
    faces = np.stack([n[:-1, :-1], n[:-1, 1:], n[1:, 1:], n[1:, :-1]], -1).reshape(-1, 4)
    given = {"normal": (0, 1, 0), "temperature": kelvin, "rest": lambda p: p} | more
    values = {name: v(points) if callable(v) else np.full((count**2, *np.shape(v)), v) for name, v in given.items()}
    return Mesh(points.astype(np.float32), faces, attributes={k: v.astype(np.float32) for k, v in values.items()})


def shine(mesh, material=LAVA, time=0.0):
    return material.emission(mesh, time) @ [0.2126, 0.7152, 0.0722]


def test_lava_skins_over_and_its_cracks_close_and_redden_as_it_cools():
    glows = [LAVA.emission(pool(kelvin)) for kelvin in (1450, 1330, 1200, 1000)]
    shares = [(glow[:, 0] > 0.1 * glow[:, 0].max()).mean() for glow in glows]
    assert shares[0] > 0.99 and 0.4 > shares[1] > shares[2] > shares[3] and 0 < shares[3] < 0.03
    yellowness = [glow[:, 1].sum() / glow[:, 0].sum() for glow in glows]
    assert (np.diff(yellowness) < 0).all()
    red, green, _ = glows[1].T
    assert (green / (red + 1e-9))[red > 4].mean() > 2 * (green / (red + 1e-9))[(red > 0.1) & (red < 0.4)].mean()


def test_cracks_open_where_the_crust_is_stretched_and_the_front_glows():
    calm = shine(pool()).mean()
    assert shine(pool(stretch=2.0)).mean() > 1.5 * calm > 1.5 * shine(pool(stretch=0.7)).mean()
    assert shine(pool(velocity=lambda p: 3 * p * X)).mean() > 1.5 * calm
    assert np.median(shine(pool(velocity=(0, 0.3, 0)))) > 20 * np.median(shine(pool()))


def test_the_pattern_rides_with_rest():
    here, moved = (shine(pool(rest=lambda p, n=n: p - n * X * 2 / (COUNT - 1))).reshape(COUNT, -1) for n in (0, 17))
    np.testing.assert_allclose(moved[17:], here[:-17], atol=0.02)
    assert np.corrcoef(moved.ravel(), here.ravel())[0, 1] < 0.2


def test_the_cracks_lie_in_the_sculpts_own():
    def depth(sculpt):
        heights = sculpt(pool())
        return (heights.mean() - np.average(heights, weights=shine(pool()))) / heights.std()

    assert depth(SCULPT) > 0.6 > 3 * abs(depth(crust_sculpt(SIZE, seed=20)))


def between_keys(handover, travel):
    return shine(pool(half=3, rest_next=lambda p: p + travel * X, handover=handover))


def test_patches_hand_over_in_turn_with_no_pulse():
    glows = np.array([between_keys(handover, 0.5) for handover in np.linspace(0, 1, 11)])
    np.testing.assert_allclose(glows[0], shine(pool(half=3)), atol=1e-3)
    np.testing.assert_allclose(glows[-1], shine(pool(half=3, rest=lambda p: p + 0.5 * X)), atol=0.02)
    assert np.ptp(glows.mean(1)) < 0.1 * glows.mean()
    # Half way, a plain cross-fade would have every old crack at half its light.
    kept = (glows[5] / (glows[0] + 1e-9))[(glows[0] > 1) & (glows[-1] < 0.02)]
    assert (kept > 0.9).mean() > 0.25 and (kept < 0.1).mean() > 0.25


def test_sheared_crust_is_as_streaky_on_its_keys_as_between_them():
    def sheared(gone, **travels):
        """Return how far the pattern's slopes lie across a flow that shears by 3 between keys."""
        rests = {name: lambda p, t=t: p + 3 * (t - gone) * p[:, 2:] * X for t, name in enumerate(("rest", "rest_next"))}
        mesh = pool(1200, 2.5, 400, handover=gone * gone * (3 - 2 * gone), **rests, **travels)
        x, z = np.gradient(gaussian_filter(np.sqrt(shine(mesh)).reshape(400, -1), 1))
        return (z.var() - x.var()) / (z.var() + x.var())

    travels = dict.fromkeys(("travel", "travel_next"), lambda p: 3 * p[:, 2:] * X)
    pulsing, even = (np.ptp([sheared(gone, **each) for gone in (0, 0.25, 0.5)]) for each in ({}, travels))
    assert pulsing > 0.15 and even < 0.35 * pulsing


def jet(time):
    """A column of fresh lava that falls 3 m/s, with 200 rows 5 mm apart."""
    sheet = pool(1470)
    turn, y = np.pi * sheet.points[:, 0], sheet.points[:, 2] * 0.4975
    normals = np.stack([np.sin(turn), 0 * y, np.cos(turn)], 1)
    values = {"normal": normals, "poured": time + y / 3, "rest": 0 * normals}
    return Mesh(SIZE * normals + np.outer(y, (0, 1, 0)), sheet.faces, attributes=sheet.attributes | values)


def test_a_pour_has_streaks_along_it_that_fall_with_it():
    now, later = (shine(jet(time)).reshape(COUNT, -1) for time in (0, 0.1))
    np.testing.assert_allclose(later[:, :-60], now[:, 60:], atol=0.01 * now.max())
    assert now.std() > 0.5 * now.mean() and np.corrcoef(now.ravel(), later.ravel())[0, 1] < 0.7
    assert np.diff(now, axis=0).std() > 4 * np.diff(now, axis=1).std()


def test_a_pour_is_darker_at_its_limb_from_every_side(studio):
    for eye in ((0, 0, 9), (9, 0, 0)):
        shots = [studio.shoot({"a": jet(t)}, {"a": LAVA}, camera=Camera(eye, (0, 0, 0), 1.78)) for t in (0, 5, 10, 15)]
        across = np.mean(shots, (0, 1))[:, 0]
        assert across[[1, -2]].mean() < 0.6 * across[10:-10].mean()


def test_still_lava_does_not_change_between_keys_or_with_time():
    np.testing.assert_allclose(between_keys(0.5, 0), between_keys(0, 0), atol=1e-3)
    np.testing.assert_array_equal(shine(pool(), time=1), shine(pool()))


def test_a_steady_flow_does_not_repeat_itself_from_key_to_key():
    first, soon, second = (shine(pool(velocity=0.3 * X), time=time) for time in (0, 1 / 24, 1))
    assert np.corrcoef(first, second)[0, 1] < 0.8 and np.corrcoef(first, soon)[0, 1] > 0.99


@pytest.mark.parametrize("squeeze", [(0.1, 1, 1), (0, 0, 0), (12, 1, 1)])
def test_a_spoilt_map_shows_as_bare_lava_unless_the_other_key_is_sound(squeeze):
    spoilt = {"rest": lambda p: p * squeeze, "handover": 0.5}
    assert np.percentile(shine(pool(**spoilt)), 25) > 10 * np.percentile(shine(pool()), 25) + 0.02
    np.testing.assert_allclose(shine(pool(**spoilt, rest_next=lambda p: p)), shine(pool()), atol=0.02)


def test_scalings_are_a_maps_singular_values():
    mesh, matrix = pool(count=12, shaken=1), np.random.default_rng(0).normal(size=(3, 3))
    expected = np.linalg.svd(matrix[:, ::2], compute_uv=False)[::-1]
    for each in (mesh, mesh.triangulated()):
        np.testing.assert_allclose(
            principal_stretches(each, [mesh.points @ matrix.T])[0], np.tile(expected, (144, 1)), 2e-3
        )


def test_without_cracks_only_a_sculpts_grooves_glow():
    mesh = pool(1200, displacement=lambda p: np.outer(np.where(abs(p[:, 0]) < 0.05, -0.02, 0.02), [0, 1, 0]))
    glow, groove = shine(mesh, lava_crust(SIZE, cracks=0)), abs(mesh.points[:, 0]) < 0.05
    assert glow[groove].min() > 0.5 and glow[~groove].max() < 0.03


@pytest.mark.parametrize("axis", [0, 2])
def test_ropes_lie_across_the_flow(axis):
    for flow in ({"age": lambda p: 3 * p[:, axis]}, {"velocity": 0.3 * np.eye(3)[axis]}):
        slopes = [np.diff(SCULPT(pool(**flow)).reshape(COUNT, -1), axis=n).var() for n in (0, 1)]
        assert slopes[axis // 2] > 1.7 * slopes[1 - axis // 2]


@pytest.mark.parametrize("way", [-1, 1])
def test_ropes_bow_downstream(way):
    heights = SCULPT(pool(half=2, count=400, velocity=0.3 * way * X)).reshape(400, -1)
    along, across = np.gradient(heights)
    # The ropes' normals fan out from centres upstream, so they turn toward +z as z rises.
    lean = gaussian_filter(along * across, 4) / gaussian_filter(along * along + across * across, 4)
    assert way * np.median(np.diff(lean, axis=1)) > 0.002


def test_ropes_stay_put_as_still_lava_ages_and_fresh_lava_has_none():
    young, old = (SCULPT(pool(age=lambda p, wait=wait: 400 * p[:, 0] + 400 + wait)) for wait in (0, 1.37))
    np.testing.assert_allclose(young, old, atol=2e-5)
    assert 0.02 * SIZE < young.std() < 0.08 * SIZE and not SCULPT(pool(1450)).any()


def test_thin_cracks_light_a_wall_steadily_and_with_their_true_power(studio):
    def lit(mesh, material):
        wall = Mesh([[-3, -3, -4], [3, -3, -4], [3, -3, 4], [-3, -3, 4]], [[0, 1, 2, 3]])
        camera = dataclasses.replace(studio.above(0.3, 1), position=(0, -2, 0), target=(0, -3, 0))
        return studio.centre({"lava": mesh, "wall": wall}, {"lava": material, "wall": Material()}, camera=camera)[0]

    lights = [lit(pool(count=count, shaken=count), LAVA) for count in (90, 101, 117)]
    even = Material(emission=tuple(LAVA.emission(pool(count=400)).mean(0, float)), light=LAVA.light)
    assert np.ptp(lights) < 0.01 * lights[0]
    assert lights[0] == pytest.approx(lit(pool(count=9), even), rel=0.25)


@pytest.mark.filterwarnings("error")
def test_a_mesh_too_coarse_for_the_cracks_carries_their_light_to_usd():
    glow = primvars_of({"a": pool(count=160)}, {"a": LAVA})["a"]["materialEmission"]
    assert glow[:, 0].mean() == pytest.approx(LAVA.emission(pool(count=400))[:, 0].mean(), rel=0.15)


def test_the_material_can_be_stored():
    again = decode(encode(LAVA, lambda array: array), lambda array: array)
    np.testing.assert_array_equal(shine(pool(count=30), again), shine(pool(count=30)))


@pytest.mark.parametrize(
    "settings",
    [{"size": 0}, {"glow": -1}, {"cracks": 99}, {"skin": 20}, {"seed": 0.5}, {"color": (1, 1)}, {"light": ""}],
)
def test_bad_settings_are_a_clear_error(settings):
    with pytest.raises(VitriolError, match=f"lava_crust's {next(iter(settings))}"):
        lava_crust(**{"size": SIZE, **settings})


def test_what_cannot_carry_a_crust_is_a_clear_error():
    with pytest.raises(VitriolError, match="needs a mesh"):
        SCULPT(Particles({"position": np.zeros((1, 3))}, radius=1.0))
    with pytest.raises(VitriolError, match="'rest_next' has 1"):
        shine(pool(count=4, rest_next=0.0))


def chamber():
    """Return a picture of lava between keys, on stone."""
    lava = pool(count=90, velocity=0.2 * X, rest_next=lambda p: p + 0.2 * X, handover=0.4)
    lava.attributes["displacement"] = np.outer(SCULPT(lava), [0, 1, 0])
    frame = {"lava": lava, "floor": Mesh(3 * lava.points - [0, 0.1, 0], lava.faces)}
    looks = {"lava": LAVA, "floor": stone(0.5)}
    return Preview(96, 54, Camera((1, 2, 3), (0, 0, 0)), looks, [Light((0, 1, -1))], Sky()).radiance(frame)


@pytest.mark.validate
def test_one_thread_and_two_give_the_same_bits(tmp_path):
    np.testing.assert_array_equal(
        computed_apart(chamber, tmp_path, "cpu", 1), computed_apart(chamber, tmp_path, "cpu", 2)
    )


@pytest.mark.validate
def test_a_gpu_draws_the_same_lava(tmp_path, gpu):
    assert (abs(computed_apart(chamber, tmp_path, "gpu", 2) - chamber()) > 0.02).mean() < 0.01
