import json

import numpy as np
import pytest

from vitriol.core.errors import VitriolError, VitriolWarning
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.record import decode, encode
from vitriol.core.tracks import Track
from vitriol.shading.materials import Material
from vitriol.shading.shade import shade
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import Attribute, Mix, Ramp

HEAT = np.linspace(-0.5, 1.5, 41)
POINTS = np.random.default_rng(0).random((41, 3))
MESH = Mesh(POINTS, [[0, 1, 2]], attributes={"heat": HEAT, "rest": POINTS, "bad": HEAT * np.nan, "short": HEAT[:3]})


def test_a_ramp_is_linear_interpolation_that_holds_its_ends():
    np.testing.assert_allclose(
        Ramp("heat", {1: 5, 0: 2, 0.3: -1})(MESH), np.interp(HEAT, [0, 0.3, 1], [2, -1, 5]), atol=1e-5
    )
    colours = Ramp("heat", {0: (1, 0, 0), 1: (0, 0, 2)})(MESH)
    np.testing.assert_allclose(colours, np.outer(np.clip(HEAT, 0, 1), [-1, 0, 2]) + [1, 0, 0], atol=1e-6)


@pytest.mark.parametrize("ease", ["smooth", "step"])
def test_a_ramp_eases_as_a_track_does(ease):
    keys = {0: 2.0, 0.5: -1.0, 1: 5.0}
    np.testing.assert_allclose(Ramp("heat", keys, ease)(MESH), [Track(keys, ease).at(h) for h in HEAT], atol=1e-5)


def test_signals_nest_and_combine_with_constants_and_tracks():
    heat = Attribute("heat")
    signal = Mix(np.float32(2) * heat, 1 - Attribute("rest", axis=2), by=(~heat & 0.8) | 0.1) + Track({0: 0, 2: 4})
    share = np.clip(1 - HEAT, 0.1, 0.8)
    np.testing.assert_allclose(signal(MESH, 0.5), 2 * HEAT * (1 - share) + (1 - POINTS[:, 2]) * share + 1, atol=1e-5)
    assert Material(roughness=signal).is_animated and not Material(roughness=heat).is_animated
    stored = decode(json.loads(json.dumps(encode(Material(roughness=signal), None))), None)
    np.testing.assert_array_equal(stored.roughness(MESH, 0.5), signal(MESH, 0.5))


def test_particles_have_signals_too():
    drops = Particles({"position": POINTS, "heat": HEAT}, origin=(0, 100, 0))
    np.testing.assert_allclose((Attribute("world", 1) + "heat")(drops), POINTS[:, 1] + 100 + HEAT, 1e-6)
    np.testing.assert_array_equal(Attribute("wear", missing=0.25)(drops), np.full(41, 0.25))


def test_a_setting_that_leaves_its_range_is_held_with_a_warning():
    with pytest.warns(VitriolWarning, match="roughness of 'cow'"):
        painted = shade("cow", Material(roughness="heat"), ShadingPoints(MESH))
    np.testing.assert_allclose(painted["roughness"][:, 0], np.clip(HEAT, 0, 1), atol=1e-6)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: shade("cow", Material(color="haet"), ShadingPoints(MESH)), "color of 'cow'.*Did you mean 'heat'"),
        (lambda: shade("cow", Material(metallic="rest"), ShadingPoints(MESH)), "metallic of 'cow'.*three numbers"),
        (lambda: Attribute("bad")(MESH), "'bad'.*NaN"),
        (lambda: Attribute("short")(MESH), "'short'.*41 points"),
        (lambda: Attribute("heat", axis=1)(MESH), "axis"),
        (lambda: Ramp("heat", {}), "Ramp's keys"),
        (lambda: Ramp("heat", {0: 1, 1: (1, 1, 1)}), "Ramp's keys"),
        (lambda: Ramp("heat", {0: 1}, "smoth"), "Did you mean 'smooth'"),
        (lambda: Mix(0, None, "heat"), "Mix's over"),
        (lambda: Attribute("heat") or 1, "Use &"),
    ],
)
def test_bad_input_is_a_clear_error(attempt, message):
    with pytest.raises(VitriolError, match=message):
        attempt()


@pytest.mark.parametrize("count", [1, 8, 21])
@pytest.mark.parametrize("origin", [0.0, 1e7])
def test_a_ramp_of_any_length_is_a_linear_interpolation_even_far_away(count, origin):
    stops, colours = origin + np.array([-1.0, 0.25, 0.5, 2.0]), np.random.default_rng(0).random((4, 3))
    by = origin + np.linspace(0.3, 3, count)
    found = Ramp("heat", dict(zip(stops.tolist(), map(tuple, colours), strict=True))).of(by[:, None])
    np.testing.assert_allclose(found.T, [np.interp(by, stops, channel) for channel in colours.T], atol=1e-6)


def test_a_signal_that_layers_share_is_still_shared_once_stored():
    warm, nearly = (Ramp(Attribute("heat"), {0: 0, 1: top}) for top in (1, 1 + 1e-12))
    mix = decode(json.loads(json.dumps(encode(Mix(warm, nearly, warm), np.ndarray.tolist))), np.array)
    assert mix.under is mix.by and mix.under is not mix.over
    np.testing.assert_array_equal(mix(MESH), Mix(warm, nearly, warm)(MESH))
