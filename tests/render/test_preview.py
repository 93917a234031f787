import dataclasses

import numpy as np
import pytest
from support import computed_apart

from vitriol.core.camera import Camera
from vitriol.core.errors import VitriolError
from vitriol.core.field import Field
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.tiles import Tiles
from vitriol.core.volume import Volume
from vitriol.geometry.shapes import Box, Sphere
from vitriol.render.light.lighting import DEFAULT_LIGHTS
from vitriol.render.preview import Preview
from vitriol.shading.lights import Light, Sky
from vitriol.shading.materials import LiquidMaterial, Material

LAMP = Material((0, 0, 0), emission=(1, 1, 1))


def still_life(scale=1.0, offset=(0.0, 0.0, 0.0)):
    """Return a preview, and a frame with some of everything."""
    place = np.eye(4)
    place[:3] = np.column_stack([scale * np.eye(3), offset])
    ball = Sphere((0.4, 0.3, 0.3), 0.35).mesh()
    box = Box((-0.8, 0, -0.5), (-0.1, 0.7, 0.2)).mesh()
    meshes = {
        "floor": Mesh(np.array([[-1, 0, -1], [-1, 0, 1], [1, 0, 1], [1, 0, -1]]) * 500.0, [[0, 1, 2, 3]]),
        "box": dataclasses.replace(box, attributes={"cut": np.arange(8.0) % 2}),
        "liquid": dataclasses.replace(ball, attributes={"normal": ball.points - [0.4, 0.3, 0.3]}),
    }
    frame = {name: dataclasses.replace(mesh, transform=place) for name, mesh in meshes.items()}
    spray = np.random.default_rng(0).uniform(0, 0.9, (60, 3))
    frame["spray"] = Particles({"position": spray * scale}, offset, 0.03 * scale)
    tiles = Tiles(np.indices((2, 3, 2)).reshape(3, -1).T)
    puff = np.maximum(1 - np.linalg.norm(tiles.samples() / 8 - [1, 1.5, 1], axis=1), 0)
    grids = {"density": 8 * puff / scale, "flame": puff**3 / scale, "temperature": 2000 * puff}
    lattice = (0.05 * scale, np.multiply([-0.9, 0, 0.1], scale) + offset)
    frame["gas"] = Volume({name: Field(tiles, np.pad(grid, (1024, 0)), *lattice) for name, grid in grids.items()})
    materials = {
        "box": Material(texture=np.random.default_rng(1).integers(0, 255, (8, 8, 3), np.uint8)),
        "liquid": LiquidMaterial((0.3, 0.8, 0.1), 0.3 * scale, emission=(0, 0.2, 0)),
    }
    camera = Camera.framing(np.array([[-0.8, 0, -0.5], [0.9, 0.9, 0.9]]) * scale + offset)
    return Preview(96, 54, camera, materials, DEFAULT_LIGHTS, Sky(), "draft"), frame


def picture(*arguments):
    preview, frame = still_life(*arguments)
    return preview.render(frame)


def still_radiance():
    preview, frame = still_life()
    return preview.radiance(frame)


@pytest.mark.parametrize(("scale", "offset"), [(0.05, (0, 0, 0)), (100, (0, 0, 0)), (0.05, (1e4, -2e3, 1e4))])
def test_size_and_place_do_not_change_the_picture(scale, offset):
    difference = abs(picture(scale, offset).astype(int) - picture())
    assert difference.mean() < 0.05
    assert (difference > 3).mean() < 0.002


def test_a_frame_does_not_depend_on_the_frames_before():
    preview, frame = still_life()
    expected = still_life()[0].radiance(frame)
    big = Sphere((0, 0, 0), 0.5).mesh()
    history = [{"first": big, **frame}, frame, {**frame, "box": big}, {"box": frame["box"]}, {}, {**frame, "last": big}]
    for earlier in history:
        assert (preview.radiance(earlier) != expected).any() == (earlier is not frame)
        np.testing.assert_array_equal(preview.radiance(frame), expected)


def test_particles_that_moved_in_place_are_drawn_anew():
    preview, frame = still_life()
    frame = {"spray": frame["spray"]}
    preview.render(frame)
    frame["spray"]["position"] += 0.1
    np.testing.assert_array_equal(preview.render(frame), still_life()[0].render(frame))


@pytest.mark.validate
def test_one_thread_and_two_give_the_same_bits(tmp_path):
    np.testing.assert_array_equal(
        computed_apart(still_radiance, tmp_path, "cpu", 1), computed_apart(still_radiance, tmp_path, "cpu", 2)
    )


def test_a_gpu_draws_the_same_picture(tmp_path, gpu):
    preview, frame = still_life()
    difference = abs(computed_apart(still_radiance, tmp_path, "gpu", 2) - preview.radiance(frame))
    assert (difference > 0.01).mean() < 0.005


# A slope of 1/5 covers only odd tenths of a pixel, which no five samples can come within 0.1 of.
@pytest.mark.parametrize(
    ("quality", "tolerance", "slope"),
    [*(("draft", 0.08, s) for s in (0.07, 0.23, -0.71)), *(("final", 0.04, s) for s in (0.07, 0.2, 0.23, -0.71))],
)
def test_an_edge_covers_its_share_of_each_pixel(studio, quality, tolerance, slope):
    card = Mesh(np.array([[-2, 0, 0.1 - 2 * slope], [2, 0, 0.1 + 2 * slope], [0, 0, 50]]), [[0, 1, 2]])
    image = studio.shoot({"card": card}, {"card": LAMP}, size=32, quality=quality)[..., 0]
    z, x = np.meshgrid(*[(np.arange(32 * 16) + 0.5) / 256 - 1] * 2, indexing="ij")
    covered = (z > 0.1 + slope * x).reshape(32, 16, 32, 16).mean((1, 3))
    partly = (covered > 0) & (covered < 1)
    assert abs(image - covered)[partly].mean() < tolerance
    np.testing.assert_allclose(image[~partly], covered[~partly], atol=1e-5)


def test_a_particle_is_a_disc_of_its_radius(studio):
    drop = Particles({"position": np.zeros((1, 3))}, radius=0.5)
    assert studio.shoot({"drop": drop}, {"drop": LAMP}, size=64).mean() == pytest.approx(np.pi / 16, rel=0.01)


def test_both_sides_of_a_face_look_alike(studio):
    front, lights = studio.sheet(), [Light((1, 2, 0))]
    back = Mesh(front.points, front.faces[:, ::-1])
    wrong = dataclasses.replace(front, attributes={"normal": np.tile([0, -1.0, 0], (4, 1))})
    unset = dataclasses.replace(front, attributes={"normal": np.full((4, 3), np.nan)})
    expected = studio.shoot({"card": front}, lights=lights)
    assert expected.min() > 0.4
    for card in (back, wrong, unset):
        np.testing.assert_allclose(studio.shoot({"card": card}, lights=lights), expected, atol=1e-4)


def test_normals_follow_a_stretching_transform(studio):
    ball, stretch = Sphere((0, 0, 0), 1).mesh(), np.diag([-0.9, 0.3, 0.6, 1])
    moved = Mesh(ball.points, ball.faces, attributes={"normal": ball.points}, transform=stretch)
    baked = Mesh(moved.world_points, ball.faces, attributes={"normal": ball.points / [-0.9, 0.3, 0.6]})
    first, second = (studio.shoot({"ball": mesh}, lights=[Light((1, 1, 1))]) for mesh in (moved, baked))
    np.testing.assert_allclose(first, second, atol=0.002)


@pytest.mark.parametrize("half", [30, 1e5])
def test_a_wide_floor_melts_into_the_sky(studio, half):
    frame, camera = {"floor": studio.sheet(0, (-half, half), (-half, half))}, studio.aslant(78, half=3)
    column = studio.shoot(frame, lights=[Light((0, 1, 0))], sky=Sky(), camera=camera, size=200)[:, 100, 0]
    assert column[100] > 5 * column[0]
    assert abs(np.diff(column)).max() < 0.06 * np.ptp(column)


def test_a_floor_with_things_on_it_far_off_stays_under_them(studio):
    floor, camera = {"floor": studio.sheet(0, (-300, 300), (-300, 300))}, studio.aslant(78, half=3)
    prop = {"prop": studio.sheet(0.01, (250, 251), (250, 251))}
    bare, furnished = (
        studio.shoot(frame, lights=[Light((0, 1, 0))], sky=Sky(), camera=camera, size=200)[:, 100, 0]
        for frame in (floor, floor | prop)
    )
    assert (furnished > 0.9 * furnished[100]).sum() > (bare > 0.9 * bare[100]).sum() + 10


def test_empty_and_degenerate_elements_leave_the_sky(studio):
    frame = {
        "liquid": Mesh(np.zeros((0, 3)), np.zeros((0, 4))),
        "spray": Particles(),
        "speck": Mesh(np.zeros((3, 3)), [[0, 1, 2]] * 9),
        "line": Mesh(np.outer([-1, 0, 1.0], [1, 0, 0]), [[0, 1, 2]]),
    }
    for size in (1, 2, 33):
        np.testing.assert_allclose(studio.shoot(frame, sky=studio.white, size=size), 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"quality": "finel"}, "Did you mean 'final'"),
        ({"size": 0}, "width"),
        ({"materials": {"acid": LiquidMaterial(depth=0)}}, "depth of 'acid'"),
        ({"materials": {"cow": Material(roughness=2)}}, "roughness of 'cow'"),
        ({"materials": {"cow": Material(color=(1, -1, 0))}}, "color of 'cow'"),
        ({"lights": [Light((0, 0, 0))]}, "direction"),
        ({"frame": {"cow": "cow.obj"}}, "'cow' is a str"),
        ({"frame": {"spray": Particles({"position": np.full((1, 3), np.nan)})}}, "'spray'.*NaN"),
        ({"frame": {"cow": Mesh(np.eye(3), [[0, 1, 2]], attributes={"cut": np.ones(2)})}}, "'cut' of 'cow'"),
    ],
)
def test_bad_input_is_a_clear_error(studio, settings, message):
    with pytest.raises(VitriolError, match=message):
        studio.shoot(**{"frame": {}, **settings})
