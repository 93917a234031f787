from types import SimpleNamespace

import numpy as np
import pytest
from meshes import assert_closed_manifold, pieces
from scipy.spatial import KDTree

from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.geometry.solids.walls import Walls
from vitriol.post.surface.meshing import liquid_surface

SPACING = 0.01
ARRANGEMENTS = ["lattice", "jittered", "random"]
TILT = np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))[0]
# The first guess at thin liquid is within 50%. A Newton step leaves at most a third of the error's square, and the
# fading of deep nodes a tenth of the error, so two steps leave 13% and then under 2%.
NEWTON = 0.02


def block(size, arrangement="jittered"):
    """Return positions that fill a box of `size` spacings from the origin."""
    random = np.random.default_rng(0)
    at = np.indices(size).reshape(3, -1).T + 0.5
    if arrangement == "jittered":
        at += random.uniform(-0.5, 0.5, at.shape)
    if arrangement == "random":
        at = random.uniform(0, size, at.shape)
    return at * SPACING


def liquid(position, origin=(0, 0, 0), **columns):
    return Particles({"position": np.asarray(position), **columns}, origin, SPACING / 2)


def gain(position, **settings):
    return liquid_surface(liquid(position), **settings).volume / (len(position) * SPACING**3) - 1


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_a_block_holds_its_volume(arrangement):
    assert abs(gain(block((40, 40, 40), arrangement))) < 0.01


@pytest.mark.parametrize("settings", [{"smoothing": 0.5}, {"smoothing": 2}, {"cell": 0.0075}, {"cell": 0.02}])
def test_other_settings_keep_the_volume(settings):
    assert abs(gain(block((30, 30, 30)), **settings)) < 0.02


def test_volume_is_of_the_space_filled_and_not_the_count_of_particles():
    assert gain(block((40, 40, 40)) * 0.9) + 1 == pytest.approx(0.9**3, rel=0.04)


@pytest.mark.parametrize("size", [(30, 1, 30), (30, 2, 30), (30, 4, 30), (40, 2, 2), (40, 4, 4), (8, 8, 8)])
def test_tilted_sheets_jets_and_drops_are_whole_and_near_their_volume(size):
    mesh = liquid_surface(liquid(block(size) @ TILT))
    assert_closed_manifold(mesh)
    assert pieces(mesh) == 1
    assert len(mesh.points) - len(mesh.faces) == 2, "Euler's formula finds a hole"
    assert mesh.volume == pytest.approx(np.prod(size) * SPACING**3, rel=NEWTON)


@pytest.mark.parametrize("stretch", [1, 2, 4])
@pytest.mark.parametrize("settings", [{}, {"smoothing": 2}, {"cell": 0.0075}])
def test_a_stretched_thread_stays_whole_and_holds_its_volume(stretch, settings):
    at = block((40, 3, 3)) * [stretch, stretch**-0.5, stretch**-0.5] @ TILT
    mesh = liquid_surface(liquid(at), **settings)
    assert pieces(mesh) == 1
    assert mesh.volume == pytest.approx(len(at) * SPACING**3, rel=NEWTON)


def test_each_drop_over_a_pool_holds_its_own_volume_and_leaves_the_pool_alone():
    pool, walls = block((60, 10, 20)), Walls((0, 0, 0), (0.6, 1, 0.2))
    drops = [block((side,) * 3) @ TILT + (0.15 * side - 0.07, 0.3, 0.1) for side in (1, 2, 3, 4)]
    mesh = liquid_surface(liquid(np.concatenate([pool, *drops])), walls=walls)
    corner = mesh.points[mesh.faces[:, 0]]
    for drop in drops:
        own = Mesh(mesh.points, mesh.faces[np.linalg.norm(corner - drop.mean(0), axis=1) < 0.06])
        assert own.volume == pytest.approx(len(drop) * SPACING**3, rel=NEWTON)
    below = Mesh(mesh.points, mesh.faces[corner[:, 1] < 0.2])
    assert below.volume == pytest.approx(liquid_surface(liquid(pool), walls=walls).volume, rel=1e-4)


@pytest.mark.parametrize("kept", [0.85, 0.7])
def test_the_air_in_froth_is_not_meshed_as_liquid(kept):
    at = block((40, 16, 40))
    at = at[(at[:, 1] < 0.1) | (np.random.default_rng(3).random(len(at)) < kept)]
    # The air would add 0.9 or 1.8 spacings to 14.2 or more. A deep surface may keep a fifth of one, as noise.
    assert abs(gain(at, walls=Walls((0, 0, 0), (0.4, 1, 0.4)))) < 0.2 / 14.2


@pytest.mark.parametrize(
    ("arrangement", "ripple", "degrees"), [("lattice", 0.01, 0.1), ("jittered", 0.05, 1), ("random", 0.2, 4)]
)
def test_a_pool_is_flat(arrangement, ripple, degrees):
    mesh = liquid_surface(liquid(block((40, 12, 40), arrangement)), walls=Walls((0, 0, 0), (0.4, 1, 0.4)))
    top = mesh.attributes["normal"][:, 1] > 0.5
    assert mesh.points[top, 1].mean() == pytest.approx(0.12, abs=0.1 * SPACING)
    assert mesh.points[top, 1].std() < ripple * SPACING
    assert np.degrees(mesh.attributes["normal"][top, 0].std()) < degrees


def test_scattered_particles_make_a_coat_as_thin_as_their_volume():
    x, z = np.mgrid[:30, :30].reshape(2, -1) * 1.5
    sites = np.stack([x, 0 * x, z], 1) + np.random.default_rng(0).uniform(0.1, 0.5, (900, 3))
    mesh = liquid_surface(Particles({"position": sites}, radius=0.5))
    assert_closed_manifold(mesh)
    assert mesh.volume == pytest.approx(900, rel=NEWTON)  # A coat as thick as a droplet would hold 2,400.


def test_a_lone_particle_is_a_steady_round_droplet():
    radii = []
    for step in range(40):
        centre = step * SPACING * np.array([0.331, 0.117, -0.073])
        mesh = liquid_surface(liquid([centre]))
        assert_closed_manifold(mesh)
        reach = np.linalg.norm(mesh.points - centre, axis=1)
        assert reach.std() < 0.12 * reach.mean()
        radii.append(np.cbrt(mesh.volume) / SPACING)
    assert radii == pytest.approx(np.ones(40), abs=NEWTON / 3)


@pytest.mark.parametrize("height", [9, 10, 12, 18])
def test_liquid_meets_walls_squarely_with_its_level_on_or_off_the_nodes(height):
    origin = np.array([1e4, 0, -3])
    walls = origin + np.array([[0, 0, 0], [0.24, 0.18, 0.2]])
    mesh = liquid_surface(liquid(block((24, height, 20), "lattice"), origin), walls=Walls(*walls), cell=2 * SPACING)
    assert_closed_manifold(mesh)
    assert len(np.unique(mesh.points, axis=0)) == len(mesh.points)
    assert mesh.bounds - origin == pytest.approx(np.array([[0, 0, 0], [0.24, height * SPACING, 0.2]]), abs=1e-3)
    assert mesh.volume == pytest.approx(np.prod(np.ptp(mesh.bounds, axis=0)), rel=0.005)


def test_a_floor_acts_as_a_mirror():
    puddle = block((20, 2, 20))
    mesh = liquid_surface(liquid(puddle), walls=Walls.floor())
    assert_closed_manifold(mesh)
    assert 0 <= mesh.bounds[0, 1] < 0.02 * SPACING
    half_cell = [0, 0.75 * SPACING, 0]  # A wall lies half-way between nodes.
    both = liquid_surface(liquid(np.concatenate([puddle, puddle * [1, -1, 1]]) + half_cell))
    assert mesh.volume == pytest.approx(both.volume / 2, rel=0.02)


def test_a_trembling_pool_has_a_still_surface():
    at, walls = block((24, 12, 24)), Walls((0, 0, 0), (0.24, 1, 0.24))
    tremor = np.random.default_rng(2).uniform(-1, 1, at.shape) * 0.02 * SPACING
    first, second = (liquid_surface(liquid(each), walls=walls) for each in (at, at + tremor))
    top = [mesh.points[mesh.attributes["normal"][:, 1] > 0.5] for mesh in (first, second)]
    nearest = KDTree(top[0]).query(top[1])[1]
    assert np.abs(top[1][:, 1] - top[0][nearest, 1]).max() < 0.05 * SPACING


def test_velocity_and_named_columns_reach_the_points():
    at = block((30, 8, 8), "lattice")
    particles = liquid(at, velocity=at[:, [0]] * [0, 5, 0], acidity=0.7, color=(0.1, 0.2, 0.3))
    mesh = liquid_surface(SimpleNamespace(particles=particles), attributes=["acidity", "color"])
    middle = np.abs(mesh.points[:, 0] - 0.15) < 0.1
    assert np.allclose(mesh.attributes["velocity"][middle], mesh.points[middle, :1] * [0, 5, 0], atol=0.005)
    assert mesh.attributes["acidity"] == pytest.approx(np.full(len(mesh.points), 0.7), abs=1e-5)
    assert np.allclose(mesh.attributes["color"], [0.1, 0.2, 0.3], atol=1e-5)


def test_no_particles_give_an_empty_mesh_with_the_same_attributes():
    mesh = liquid_surface(Particles(origin=(1, 2, 3)))
    assert mesh.faces.shape == (0, 4)
    assert {name: values.shape for name, values in mesh.attributes.items()} == {"normal": (0, 3), "velocity": (0, 3)}
    assert mesh.transform[:3, 3].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cell": 1e-4}, "at least 0.005"),
        ({"smoothing": 0}, "smoothing"),
        ({"walls": np.zeros((2, 3))}, "walls"),
        ({"attributes": ["velocty"]}, "Did you mean"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(VitriolError, match=message):
        liquid_surface(liquid(block((2, 2, 2))), **settings)


def test_a_nan_particle_is_refused():
    with pytest.raises(VitriolError, match="NaN"):
        liquid_surface(liquid([[0, np.nan, 0]]))
