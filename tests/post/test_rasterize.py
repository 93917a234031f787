import numpy as np
import pytest

import vitriol as vt


def drops(origin=(0, 0, 0), count=3000):
    random = np.random.default_rng(0)
    metal = np.arange(count) % 3 == 0
    position = random.uniform(-0.2, 0.2, (count, 3)) + np.outer(~metal, (2, 0, 0))
    columns = {"metal": metal, "age": 1 + position[:, 1], "kg": random.uniform(1, 2, count)}
    return vt.Particles({"position": position, "velocity": np.tile((1.0, 2, 3), (count, 1)), **columns}, origin)


@pytest.mark.parametrize("origin", [(0, 0, 0), (1e4, 0, -1e4)])
def test_density_holds_the_mass_of_the_chosen_particles_where_they_are(origin):
    particles = drops(origin)
    chosen = particles["metal"] > 0
    for mass, weights in ((0.5, np.full(chosen.sum(), 0.5)), ("kg", particles["kg"][chosen])):
        density = vt.rasterize(particles, 0.03, mass=mass, share="metal").grids["density"]
        assert density.values.sum() * 0.03**3 == pytest.approx(weights.sum(), rel=1e-4)
        centre = np.average(density.positions(), 0, density.values[1024:])
        np.testing.assert_allclose(centre, np.average(particles.world_positions[chosen], 0, weights), 0, 1e-5)


def test_other_grids_are_means_weighted_by_mass():
    pair = vt.Particles({"position": np.zeros((2, 3)), "age": [1.0, 5.0], "kg": [3.0, 1.0]})
    assert vt.rasterize(pair, 0.1, mass="kg", attributes=["age"]).grids["age"].sample(np.zeros(3)) == pytest.approx(2)
    grids = vt.rasterize(drops(), 0.05, mass=1, share="metal", attributes=["age", "velocity"]).grids
    places = np.array([[0, -0.1, 0], [0, 0.1, 0]])
    np.testing.assert_allclose(grids["age"].sample(places), [0.9, 1.1], atol=0.015)
    np.testing.assert_allclose([part.sample(places)[0] for part in grids["vel"]], [1, 2, 3], 1e-5)


def test_no_particles_give_empty_grids():
    unchosen = drops()
    unchosen["metal"] = 0.0
    for particles in (vt.Particles(), unchosen):
        volume = vt.rasterize(particles, 0.1, mass=1, share="metal", attributes=["age"])
        grids = vt.bake_emission(volume, vt.dissolving_metal()).grids
        assert list(grids) == ["density", "age", "emission"] and not len(grids["density"].tiles)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"mass": 0}, "mass"), ({"share": "metl"}, "'metal'"), ({"share": "kg"}, "from 0 to 1"), ({"cell": -1}, "cell")],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(vt.VitriolError, match=message):
        vt.rasterize(drops(), **{"cell": 0.1, "mass": 1} | settings)
