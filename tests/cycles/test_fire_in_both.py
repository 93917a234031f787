"""A fire's brightness and the light that it casts, in the preview and in Cycles, against known answers."""

import numpy as np
import pytest
from toy_shots import Tally, bake

import vitriol as vt
from vitriol.core.tiles import Tiles
from vitriol.cycles.blender import find_blender
from vitriol.formats.exr import read_panorama
from vitriol.render.preview import Preview

DARK, LUMINANCE = vt.Sky((0, 0, 0), (0, 0, 0)), np.array([0.2126, 0.7152, 0.0722])
CELL, HEIGHT, RADIUS, PIXELS = 0.025, 2.0, 0.5, 32
MATTE = vt.Material((0.5, 0.5, 0.5), roughness=1.0)
FROM_BELOW = vt.Camera((0, HEIGHT - 50, 0), (0, HEIGHT, 0), np.degrees(2 * np.arctan(0.02)), (0, 0, 1))  # 2 m wide.


def gas(**grids):
    tiles = Tiles(np.indices((6, 6, 6)).reshape(3, -1).T + (-3, 7, -3))
    fields = {name: vt.Field.filled(tiles, CELL, 293.0 * (name == "temperature")) for name in grids}
    for name, field in fields.items():
        field.values[1024:] = grids[name](field.positions() - (0, HEIGHT, 0))
    return {"gas": vt.Volume(fields)}


def sheet():
    """A flame one voxel thick, 0.525 m square, at 1800 K in cold air."""

    def inside(points):
        return (np.abs(points) < (0.26, 0.01, 0.26)).all(1)

    return gas(flame=inside, temperature=lambda points: 293 + 1507 * inside(points))


def fireball():
    """An opaque ball of soot, of which only the lower half glows."""

    def inside(points):
        return np.linalg.norm(points, axis=1) < RADIUS - CELL / 2

    return gas(density=inside, flame=lambda points: inside(points) & (points[:, 1] < 0))


# Each fire, its look, and its radiant intensity downward and upward.
THIN = 100 * 1.2**10 * CELL * 0.525**2
FIRES = {
    "thin": (sheet, vt.VolumeMaterial(flame=100, contrast=10, light=2), THIN, THIN),
    "sooty": (fireball, vt.VolumeMaterial((0, 0, 0), 30, flame=90, light=2), 3 * np.pi * RADIUS**2, 0),
}


@vt.shot_pass
def burning(name):
    return lambda frame: FIRES[name][0]()


@pytest.fixture(params=["preview", pytest.param("cycles", marks=pytest.mark.validate)])
def shoot(request, tmp_path):
    def draw(name, camera, still):
        looks = {"gas": FIRES[name][1]} | dict.fromkeys(still, MATTE)
        if request.param == "preview":
            return Preview(PIXELS, PIXELS, camera, looks, [], DARK).radiance(FIRES[name][0]() | still) @ LUMINANCE
        out = bake(lambda take: vt.Delivery([burning(name)], still, looks, camera, [], sky=DARK), tmp_path, frames=1)[0]
        return read_panorama(vt.render_run(out, "cycles", size=(PIXELS, PIXELS), progress=Tally()).exrs[0]) @ LUMINANCE

    try:
        return draw if request.param == "preview" or find_blender() else None
    except vt.VitriolError:
        pytest.skip("needs Blender 5 or bpy")


@pytest.mark.slow
@pytest.mark.parametrize("name", FIRES)
def test_a_fire_is_as_bright_as_its_voxels_say_and_casts_the_light_that_leaves_it(shoot, name):
    def lit(side):
        y = HEIGHT + 2 * side
        card = vt.Box((-0.2, min(y, y + side), -0.2), (0.2, max(y, y + side), 0.2)).mesh()
        return shoot(name, vt.Camera((0, y - 0.5 * side, 0), (0, y, 0), 10, (0, 0, 1)), {"card": card}).mean()

    down, up = FIRES[name][2:]
    unit = 2 * 0.5 / (np.pi * 2**2)  # The gain `light`, the albedo, and the inverse square.
    assert 4 * shoot(name, FROM_BELOW, {}).mean() == pytest.approx(down, rel=0.11)  # So the two agree within 25%.
    assert lit(-1) == pytest.approx(unit * down, rel=0.11)
    assert lit(1) == pytest.approx(unit * up, abs=0.11 * unit * down)
