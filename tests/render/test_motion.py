"""Motion blur against a box that slides over the sharp picture."""

import dataclasses

import numpy as np
import pytest
from support import computed_apart

import vitriol as vt
from vitriol.core.tiles import Tiles
from vitriol.render.motion.shutter import CLOSED, Shutter, camera_drift, transform_rate
from vitriol.render.points.drawing import PointPreview
from vitriol.render.volumes.bricks import source_of
from vitriol.render.volumes.media import Media
from vitriol.render.volumes.voxels import Brick
from vitriol.shot.output.shutters import Shutters

SIZE, SECONDS = 64, 0.02
PIXEL = 2 / SIZE  # Metres, at the origin.
OPEN = Shutter(SECONDS)
LOOKS = {
    "card": vt.Material((0, 0, 0), metallic=1, emission=(4, 0, 0), light=0),
    "other": vt.Material((0, 0, 0), metallic=1, emission=(0, 2, 0), light=0),
    "floor": vt.Material((0, 0, 0), metallic=1, emission=(0, 0, 1), light=0),
    "gas": vt.VolumeMaterial((0, 0, 0), emission=(1, 0, 0), light=0),
    "motes": vt.light_motes((1e3, 0, 0), light=0.0, halo=0.0, shutter=SECONDS),
}


@pytest.fixture
def preview(studio):
    return PointPreview(SIZE, SIZE, studio.above(), LOOKS, [], studio.black)


def velocity(across, down):
    """Return the velocity of a streak of so many pixels."""
    return np.array([across, 0, down]) * PIXEL / SECONDS


def card(studio, across=0, down=0, y=0.0, half=3):
    mesh = studio.sheet(y, *[(-half * PIXEL, half * PIXEL)] * 2)
    return dataclasses.replace(mesh, attributes={"velocity": np.tile(velocity(across, down), (4, 1))})


def puff(across=0, down=0, y=0.0):
    """A ball of glowing gas with cells of a pixel, in a wind that reaches further than it does."""
    fuel = vt.Field.filled(Tiles(np.indices((2, 2, 2)).reshape(3, -1).T - 1), PIXEL, origin=(0, y, 0))
    fuel.values[1024:] = np.linalg.norm(fuel.positions() - (0, y, 0), axis=1) < 3 * PIXEL
    air = Tiles(inside=np.indices((2, 2, 2)).reshape(3, -1).T - 1)
    return vt.Volume({"fuel": fuel, "vel": tuple(vt.Field.filled(air, 1.0, 0, v) for v in velocity(across, down))})


def moments(image):
    places, weights = np.indices(image.shape)[::-1].reshape(2, -1), image.ravel().astype(float)
    return weights.sum(), np.average(places, 1, weights), np.cov(places, aweights=weights, bias=True)


def assert_streak(sharp, blurred, streak):
    """A box of length L keeps the total and the centre, and adds L² / 12 to the variance along itself."""
    (total, centre, spread), (new_total, new_centre, new_spread) = moments(sharp), moments(blurred)
    assert new_total == pytest.approx(total, rel=0.01)
    np.testing.assert_allclose(new_centre, centre, atol=0.1)
    variances, axes = np.linalg.eigh(new_spread - spread)
    assert np.sqrt(12 * variances[1]) == pytest.approx(np.hypot(*streak), rel=0.03)
    assert abs(axes[:, 1] @ streak) > 0.999 * np.hypot(*streak) and variances[0] < 0.3


@pytest.mark.parametrize("streak", [(14, 0), (0, -9.5), (10, 10), (-13, 6), (4, 12)])
@pytest.mark.parametrize("kind", ["card", "gas"])
def test_a_streak_is_as_long_as_the_motion_and_keeps_its_light(studio, preview, kind, streak):
    frame = {kind: card(studio, *streak) if kind == "card" else puff(*streak), "floor": studio.sheet(-0.5)}
    sharp, blurred = (preview.radiance(frame, 0, shutter) for shutter in (CLOSED, OPEN))
    assert_streak(sharp[..., 0], blurred[..., 0], streak)
    if kind == "card":  # The floor shows for the rest of the time, also where the card hid it.
        np.testing.assert_allclose(blurred[..., 0] / 4 + blurred[..., 2], 1, atol=0.02)


@pytest.mark.parametrize("cells", [0.9, 3, 6.8, 7.5, 20])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_voxel_is_spread_evenly_along_its_streak_from_any_place_in_a_tile(axis, cells):
    places = np.array([(0, 0, 0), (3, 4, 7), (7, 3, 4), (4, 7, 3)]) + 40 * np.arange(4)[:, None]
    tiles = Tiles(places >> 3)
    fuel = vt.Field.filled(tiles, 1.0)
    fuel.values[512 * tiles.find(places >> 3) + (places & 7) @ [64, 8, 1]] = 1
    wind = tuple(vt.Field.filled(Tiles(), 1.0, cells * (n == axis)) for n in range(3))
    source = source_of("gas", vt.Volume({"fuel": fuel, "vel": wind}), vt.VolumeMaterial(emission=(1, 1, 1)))
    (media := Media()).load([source], np.eye(4), Shutter(1.0))
    media.blur()
    filled = np.flatnonzero(media.placed[0].octants.read())
    bricks = media.voxels.read()[filled[:, None] * Brick.SIZE + np.arange(0, Brick.DEPTHS, 4)].reshape(-1, 11, 11, 11)
    steps = np.arange(-10, 11)
    shares = np.clip(max(cells, 1) / 2 + 0.5 - abs(steps), 0, 1) / max(cells, 1)
    found = bricks[:, :8, :8, :8]
    np.testing.assert_allclose(np.sort(found[found > 1e-5]), np.sort(np.tile(shares[shares > 0], 4)), atol=1e-5)


def test_a_drop_streaks_over_the_wall_that_it_runs_on(studio, preview):
    frame = {"card": card(studio, 14, y=1e-3), "floor": studio.sheet()}
    assert_streak(*(preview.radiance(frame, 0, shutter)[..., 0] for shutter in (CLOSED, OPEN)), (14, 0))


def test_streaks_that_cross_keep_their_own_ways(studio, preview):
    other = dataclasses.replace(card(studio, 0, 15, half=1), transform=vt.Motion((5 * PIXEL, -0.5, 0)).at(0))
    frame = {"card": card(studio, 15, half=1), "other": other}
    sharp, blurred = (preview.radiance(frame, 0, shutter) for shutter in (CLOSED, OPEN))
    assert_streak(sharp[..., 0], blurred[..., 0], (15, 0))
    assert np.ptp(np.nonzero(blurred[..., 1] > 0.05), axis=1)[0] >= 13


def test_what_is_still_keeps_its_bits_even_before_what_moves(studio, preview):
    still = {"card": card(studio), "floor": studio.sheet(-2), "gas": puff(y=1)}
    np.testing.assert_array_equal(preview.radiance(still, 0, OPEN), preview.radiance(still))
    frame = {"card": card(studio), "other": card(studio, 14, y=-2, half=6)}
    sharp, blurred = (preview.radiance(frame, 0, shutter) for shutter in (CLOSED, OPEN))
    assert (sharp[..., 1] != blurred[..., 1]).sum() > 100
    np.testing.assert_array_equal(blurred[..., 0], sharp[..., 0])


def test_still_gas_is_sharp_before_a_moving_wall(studio, preview):
    frame = {"gas": puff(y=1), "other": card(studio, 14, half=60)}
    sharp, blurred = (preview.radiance(frame, 0, shutter) for shutter in (CLOSED, OPEN))
    np.testing.assert_allclose(blurred, sharp, atol=1e-4)


def mote(across=0):
    return vt.Particles({"position": np.zeros((1, 3)), "velocity": velocity(across, 0)[None]}, radius=0.01)


@pytest.mark.parametrize("kind", ["card", "gas", "motes"])
def test_a_moving_camera_blurs_what_it_passes_and_not_what_it_follows(studio, preview, kind):
    above, way = studio.above(), velocity(12, 0)
    keys = {t: vt.Camera(tuple(t * way + above.position), tuple(t * way), above.fov) for t in (-1.0, 1.0)}
    shutter = Shutter(SECONDS, camera_drift(vt.Camera.moving(keys), 0.0, SECONDS))
    make = {"card": lambda across: card(studio, across), "gas": puff, "motes": mote}[kind]
    sharp = preview.radiance({kind: make(0)})[..., 0]
    assert_streak(sharp, preview.radiance({kind: make(0)}, 0, shutter)[..., 0], (12, 0))
    np.testing.assert_allclose(preview.radiance({kind: make(12)}, 0, shutter)[..., 0], sharp, atol=1e-3 * sharp.max())


def test_a_zoom_streaks_outward(studio, preview):
    keys = {t: studio.above(1 / (1 + 20 * t)) for t in (-0.02, 0.02)}
    preview.radiance({"floor": studio.sheet()})
    vectors = preview.vectors(Shutter(SECONDS, camera_drift(vt.Camera.moving(keys), 0.0, SECONDS)))
    outward = np.moveaxis(np.indices((SIZE, SIZE))[::-1], 0, 2) + 0.5 - SIZE / 2
    np.testing.assert_allclose(vectors, 20 * SECONDS * outward, atol=0.05)


def test_a_transform_gives_the_velocity_of_a_body_that_flies_and_spins():
    box, way = vt.Box((-1, -2, -3), (1, 2, 3)).mesh(), np.array([30.0, 0, 10])
    now, then = (
        dataclasses.replace(box, transform=vt.Motion(tuple(t * way), (0, 900 * t, 0)).at(0)) for t in (0.1, 0.05)
    )
    expected = way + np.cross([0, np.radians(900), 0], now.world_points - 0.1 * way)
    rate = transform_rate(now, then, 0.05)
    np.testing.assert_allclose(box.points @ rate[:3, :3].T + rate[:3, 3], expected, atol=1e-6)
    assert transform_rate(vt.Mesh(now.world_points, box.faces), now, 0.05) is None


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 1)])
def test_a_runs_shutters_follow_its_camera_and_transforms_in_any_order(studio, preview, order):
    def read(frame):
        place = vt.Motion((20 * PIXEL * (frame - order[-1]), 0, 0)).at(0)
        return {"card": dataclasses.replace(card(studio), transform=place)}

    shutters = Shutters(dataclasses.replace(studio.above(), shutter=(0, 0.6)), 0.1, 3, read)
    shutter = [shutters.at(frame, read(frame)) for frame in order][-1]
    assert_streak(*(preview.radiance(read(order[-1]), 0, each)[..., 0] for each in (CLOSED, shutter)), (12, 0))


def test_light_and_mattes_still_add_up_and_data_stays_sharp(studio):
    looks = {"card": vt.Material((0.8, 0.2, 0.1)), "gas": vt.VolumeMaterial(emission=(3, 1, 0))}
    gas = puff(0, 8, y=0.5)
    frame = {"card": card(studio, 12, 5, half=8), "gas": vt.Volume({**gas.grids, "density": gas.grids["fuel"]})}
    frame["floor"] = studio.sheet(-1, (-1, 0), (-1, 1))
    preview = PointPreview(SIZE, SIZE, studio.above(), looks, [vt.Light((1, 2, 1))], vt.Sky())
    sharp, blurred = (preview.layers(frame, 0, {"velocity": 3}, shutter) for shutter in (CLOSED, OPEN))
    assert abs(blurred.alpha - sharp.alpha).max() > 0.3
    np.testing.assert_allclose(blurred.beauty + blurred.backdrop, preview.radiance(frame, 0, OPEN), atol=1e-5)
    np.testing.assert_allclose(sum(blurred.lights.values()), blurred.beauty, atol=1e-5)
    np.testing.assert_allclose(sum(blurred.mattes.values()), blurred.alpha, atol=1e-4)
    np.testing.assert_array_equal(blurred.depth, sharp.depth)
    np.testing.assert_array_equal(blurred.normal.any(2), sharp.normal.any(2))
    np.testing.assert_array_equal(blurred.attributes["velocity"] != 0, sharp.attributes["velocity"] != 0)


def test_a_velocity_of_the_wrong_shape_is_named(studio, preview):
    with pytest.raises(vt.VitriolError, match="'velocity' of 'card'"):
        preview.radiance({"card": dataclasses.replace(card(studio), attributes={"velocity": np.ones(4)})}, 0, OPEN)


def commotion():
    """Return a picture with every kind of blur, and points under liquid."""
    slab = vt.Box((-0.3, 0, -0.3), (0.3, 0.1, 0.3)).mesh()
    slab.attributes["velocity"] = np.tile(velocity(9, 4), (8, 1))
    frame = {"liquid": slab, "gas": puff(3, -9, y=0.5), "floor": vt.Box((-3, -2, -3), (3, -1, 3)).mesh()}
    frame["motes"] = vt.Particles({"position": np.array([[0.2, -0.1, 0]])}, radius=0.002)
    keys = {t: vt.Camera((4 * t, 10, 1), (0, 0, 0), 12) for t in (-1.0, 1.0)}
    camera, lights = vt.Camera.moving(keys), [vt.Light((1, 2, 1))]
    shutter = Shutter(SECONDS, camera_drift(camera, 0.0, SECONDS))
    return PointPreview(SIZE, SIZE, camera.at(0), LOOKS, lights, vt.Sky()).radiance(frame, 0, shutter)


@pytest.mark.validate
def test_one_thread_and_two_give_the_same_bits(tmp_path):
    np.testing.assert_array_equal(*(computed_apart(commotion, tmp_path, "cpu", threads) for threads in (1, 2)))


@pytest.mark.validate
def test_a_gpu_draws_the_same_blur(tmp_path, gpu):
    assert (abs(computed_apart(commotion, tmp_path, "gpu", 2) - commotion()) > 0.01).mean() < 0.005
