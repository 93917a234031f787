import numpy as np
import pytest
from pxr import Usd

import vitriol as vt
from vitriol.core.field import Field
from vitriol.core.tiles import Tiles
from vitriol.formats.usd_out.look import StageLook, add_look

LUMA = np.array([0.2126, 0.7152, 0.0722])


def cube(cell=0.05, **values):
    """A volume of 16³ even samples round the origin."""
    tiles = Tiles(np.indices((2, 2, 2)).reshape(3, -1).T - 1)
    filled = {name: np.r_[np.zeros(1024), np.full(4096, value)] for name, value in values.items()}
    return vt.Volume({name: Field(tiles, each, cell) for name, each in filled.items()})


def test_dissolving_metal_ages_from_green_through_black_to_a_brighter_yellow(studio):
    look = {"melt": vt.dissolving_metal(0.1, green=(0.2, 1, 0), yellow=(9, 6, 0.5))}
    seen = np.array([studio.centre({"melt": cube(density=7850, age=age)}, look) for age in (0, 0.1, 0.25, 0.5, 0.7, 3)])
    np.testing.assert_allclose(seen[[0, 2, 4, 5]], [(0.2, 1, 0), (0, 0, 0), (9, 6, 0.5), (9, 6, 0.5)], 0.05, 1e-4)
    assert np.sign(np.diff(seen[:5] @ LUMA)).tolist() == [-1, -1, 1, 1]


def test_dissolving_metal_that_cools_gets_dimmer_and_redder(studio):
    look = {"melt": vt.dissolving_metal(0.1, cooling=1.0)}
    seen = np.array([studio.centre({"melt": cube(density=7850, age=age)}, look) for age in (0.7, 1.0, 1.7)])
    assert (np.diff(seen @ LUMA) < 0).all() and (np.diff(seen[:, 1] / seen[:, 0]) < 0).all()


def test_it_lights_a_floor_in_its_own_colour(studio):
    frames = [{"melt": cube(density=7850, age=age), "floor": studio.sheet(-0.6)} for age in (0, 0.25, 1)]
    green, black, yellow = (studio.shoot(each, {"melt": vt.dissolving_metal(0.2)})[16, 2] for each in frames)
    assert green.argmax() == 1 and yellow.argmax() == 0 and yellow @ LUMA > 4 * green @ LUMA > 0.02 > 100 * black.max()


def test_overlapping_volumes_mix_as_one_medium(studio):
    red, blue = (vt.VolumeMaterial((0, 0, 0), incandescence=vt.Ramp("density", {0: c})) for c in np.eye(3)[::2])
    frame = {"red": cube(density=0.5), "blue": cube(0.025, density=1.5), "soot": cube(density=1)}
    seen = studio.centre(frame, {"red": red, "blue": blue, "soot": vt.VolumeMaterial((0, 0, 0))})
    expected, through = np.zeros(3), 1.0
    for metres, blueness in ((0.1875, 0), (0.4, 3), (0.2125, 0)):  # From the camera down.
        stopped = 1 - np.exp(-0.5 * (3 + blueness) * metres)
        expected += through * stopped * np.array([1, 0, blueness]) / (3 + blueness)
        through *= 1 - stopped
    np.testing.assert_allclose(seen, expected, 0.05)


def test_the_glow_reaches_other_renderers(tmp_path):
    material = vt.dissolving_metal(0.5, solid=100, yellow=(8, 4, 1))
    vt.save_volume(tmp_path / "melt.vdb", vt.bake_emission(cube(density=25, age=1), material))
    emission = vt.load_volume(tmp_path / "melt.vdb").grids["emission"]
    np.testing.assert_allclose([part.sample(np.zeros(3))[0] for part in emission], [4, 2, 0.5], 1e-5)

    stage = Usd.Stage.CreateInMemory()
    stage.DefinePrim("/melt", "Volume")
    add_look(stage, StageLook(vt.Camera((0, 0, 1), (0, 0, 0)), materials={"melt": material}), {"melt": ["/melt"]})
    (prim,) = (prim for prim in stage.Traverse() if prim.GetTypeName() == "Material")
    grid, keys, colors = (prim.GetAttribute(f"vitriol:incandescence:{n}").Get() for n in ("grid", "keys", "colors"))
    assert (grid, keys[-1], tuple(colors[-1])) == ("age", pytest.approx(0.7), (8, 4, 1))


def test_bad_input_is_named(studio):
    with pytest.raises(vt.VitriolError, match="'age'"):
        studio.shoot({"melt": cube(density=7850)}, {"melt": vt.dissolving_metal()})
    with pytest.raises(vt.VitriolError, match="three that rise"):
        vt.dissolving_metal(ages=(0, 1, 0.5))
    with pytest.raises(vt.VitriolError, match="Ramp over a grid"):
        vt.VolumeMaterial(incandescence=(1, 0, 0))
