"""A file's lights light the action as they would in its own renderer, at an exposure that shows it."""

import math

import numpy as np
import pytest
from effects.scenes.test_loading import moved, prim, stage

import vitriol as vt
from vitriol import effects as fx
from vitriol.effects.scenes.own_lighting import own_lighting
from vitriol.render.preview import Preview
from vitriol.shot.take import Take

SUBJECT, SPOTS = np.array([(-0.1, -0.1, -0.1), (0.1, 0.1, 0.1)]), np.zeros((1, 3))


def lamp(kind, name, place, **inputs):
    settings = [f"{'bool' if key == 'normalize' else 'float'} inputs:{key} = {value}" for key, value in inputs.items()]
    return prim(kind, name, moved("translate", str(place)), *settings)


def lit(file, said=None):
    scene = fx.Scene.load(file, Take(say=[].append if said is None else said.append))
    return own_lighting(scene, SUBJECT, SPOTS, vt.Sky((0.001,) * 3, (0.001,) * 3))


@pytest.mark.parametrize("unit", [1, 0.01])
@pytest.mark.parametrize(
    ("kind", "sizes", "solid_angle"),
    [
        ("SphereLight", {"radius": 0.5}, math.pi * 0.05**2),
        ("DiskLight", {"radius": 4}, math.pi * 16 / 116),
        ("RectLight", {"width": 1, "height": 0.5}, 0.005),
        ("CylinderLight", {"length": 1, "radius": 0.1}, 0.002),
    ],
)
def test_a_lamp_gives_its_radiance_times_its_projected_solid_angle(kind, sizes, solid_angle, unit, tmp_path):
    file = stage(tmp_path, lamp(kind, "key", (0, 0, 10), intensity=5, exposure=1, **sizes), unit=unit)
    light = fx.Scene.load(file, Take()).lamps[0].seen_from(np.zeros(3))
    assert math.pi * light.intensity == pytest.approx(10 * solid_angle, rel=0.01)
    assert np.allclose(light.direction, (0, 0, 1))


def test_a_panel_lights_nothing_behind_it(tmp_path):
    assert lit(stage(tmp_path, lamp("RectLight", "key", (0, 0, -10))), said := []) is None
    assert "None of the scene's lights" in said[0]


def test_the_default_sun_is_a_usable_exposure_as_it_is(tmp_path):
    (sun,), sky = lit(stage(tmp_path, prim("DistantLight", "sun")), said := [])
    assert sun.intensity == pytest.approx(50000 * math.sin(math.radians(0.265)) ** 2, rel=1e-3) and not said
    assert min(sky.zenith) > 0.05 * sun.intensity


@pytest.mark.parametrize("power", [1e-4, 1e9])
def test_lights_far_off_are_exposed_and_keep_their_ratio(power, tmp_path):
    lamps = [lamp("SphereLight", f"l{n}", (0, n, 0), intensity=power, normalize=1, radius=0.01) for n in (5, 10)]
    (near, far), _ = lit(stage(tmp_path, *lamps), said := [])
    assert near.intensity / far.intensity == pytest.approx(4, rel=1e-3)
    assert 0.7 < near.intensity + far.intensity < 2 and len(said) == 1


@pytest.mark.parametrize(("up", "turn"), [("Y", "rotateY"), ("Z", "rotateZ")])
def test_a_dome_keeps_its_image_and_its_turn(up, turn, tmp_path):
    from PIL import Image

    Image.fromarray(np.arange(100, 196, dtype=np.uint8).reshape(4, 8, 3)).save(tmp_path / "sky.png")
    dome = prim("DomeLight", "sky", "asset inputs:texture:file = @sky.png@", moved(turn, "40", "float"))
    _, sky = lit(stage(tmp_path, dome, up=up))
    assert (sky.image.name, sky.rotate, sky.show_image) == ("sky.png", pytest.approx(40), True)


@pytest.mark.slow
def test_a_ceiling_does_not_shade_the_lamp_under_it(tmp_path):
    ceiling = prim("Cube", "ceiling", "double size = 20", moved("translate", "(0, 13, 0)"))
    lights, _ = lit(stage(tmp_path, ceiling, lamp("SphereLight", "bulb", (4, 2.5, 0), radius=0.1)))
    floor, roof = vt.Box((-5, -1, -5), (5, 0, 5)).mesh(), vt.Box((-10, 3, -10), (10, 4, 10)).mesh()
    looks = dict.fromkeys(["floor", "roof"], vt.Material((0.5, 0.5, 0.5), roughness=1))
    preview = Preview(32, 18, vt.Camera((0, 2.9, 0.1), (0, 0, 0), 70), looks, lights, vt.Sky((0, 0, 0), (0, 0, 0)))
    indoors, outdoors = (preview.radiance(m).mean() for m in ({"floor": floor, "roof": roof}, {"floor": floor}))
    assert 0.95 * outdoors < indoors < 1.5 * outdoors and outdoors > 0.3
