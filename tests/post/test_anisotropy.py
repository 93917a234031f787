"""Thin liquid against its analytic shape. Lengths are in particle spacings."""

import numpy as np
import pytest
from meshes import assert_closed_manifold, pieces
from scipy.interpolate import LinearNDInterpolator

from vitriol.core.particles import Particles
from vitriol.geometry.particle_grid import UNWALLED
from vitriol.geometry.solids.walls import Walls
from vitriol.post.surface import isosurface
from vitriol.post.surface.anisotropy import Ellipsoids, ellipsoids
from vitriol.post.surface.meshing import liquid_surface
from vitriol.post.surface.swarms import swarm_surface

TILT = np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))[0]
SIDE = 60
PROBES = np.mgrid[10 : SIDE - 10 : 0.5, 10 : SIDE - 10 : 0.5].reshape(2, -1).T


@pytest.fixture
def only_if_anisotropic(monkeypatch):
    """Run a check, and see that it fails with round kernels."""

    def both(check):
        check()
        monkeypatch.setattr(isosurface, "ellipsoids", lambda at, mass, *_: Ellipsoids(at, mass, np.arange(len(at))))
        with pytest.raises(AssertionError):
            check()

    return both


def meshed(at, drift=0.0):
    """Mesh particles at a slant to the grid. Return the mesh, and its points and normals in the particles' frame."""
    mesh = liquid_surface(Particles({"position": at @ TILT + drift}, radius=0.5))
    return mesh, (mesh.points - drift) @ TILT.T, mesh.attributes["normal"] @ TILT.T


def sheet(thickness):
    """Return particles at random in a square of the plane y = 0, give or take half a spacing."""
    return np.random.default_rng(0).uniform((0, -0.5, 0), (SIDE, 0.5, SIDE), (round(thickness * SIDE**2), 3))


def face(points, normals, side):
    """Return the height and the normal of a sheet's upper (1) or lower (-1) face at the probes."""
    own = normals[:, 1] * side > 0
    found = LinearNDInterpolator(points[own, ::2], np.column_stack([points[own, 1], normals[own]]))(PROBES)
    return found[:, 0], found[:, 1:]


@pytest.mark.parametrize(("thickness", "degrees"), [(1, 4), (0.5, 6)])
def test_a_sheet_of_one_particle_or_less_is_whole_smooth_and_as_thick_as_its_volume(
    thickness, degrees, only_if_anisotropic
):
    def check():
        mesh, points, normals = meshed(sheet(thickness))
        assert_closed_manifold(mesh)
        assert pieces(mesh) == 1 and len(mesh.points) - len(mesh.faces) == 2, "Euler's formula finds a hole"
        (top, facing), (bottom, _) = face(points, normals, 1), face(points, normals, -1)
        assert (top - bottom).mean() == pytest.approx(thickness, rel=0.06)
        assert (top - bottom).min() > 0.25 * thickness
        assert np.degrees(facing[:, 0].std()) < degrees
        assert np.ptp(points[:, ::2], axis=0) == pytest.approx([SIDE, SIDE], abs=3)

    only_if_anisotropic(check)


def test_a_strand_drawn_out_to_three_spacings_is_one_piece_of_even_radius(only_if_anisotropic):
    def check():
        at = np.random.default_rng(2).uniform((0, -0.5, -0.5), (3, 0.5, 0.5), (100, 3))
        mesh, points, _ = meshed(at + np.arange(100)[:, None] * [3, 0, 0])
        assert pieces(mesh) == 1
        rings = (points[points[:, 0] // 2 == n, 1:] for n in range(5, 145))
        radii = np.array([np.linalg.norm(ring - ring.mean(0), axis=1).mean() for ring in rings])
        assert radii.mean() == pytest.approx((3 * np.pi) ** -0.5, rel=0.1)
        assert radii.std() < 0.15 * radii.mean()

    only_if_anisotropic(check)


def test_a_cube_keeps_its_rim_to_half_a_spacing_and_has_no_lip(only_if_anisotropic):
    def check():
        _, points, _ = meshed(np.indices((24, 24, 24)).reshape(3, -1).T - 11.5)
        across = np.sort(np.abs(points[np.abs(points[:, 0]) < 6, 1:]), 1)
        assert 2**0.5 * (12 - across[np.ptp(across, axis=1) < 0.4].mean()) < 0.55
        assert across.max() < 12.35

    only_if_anisotropic(check)


def test_a_drifting_trembling_sheet_changes_only_as_it_drifts(only_if_anisotropic):
    def check():
        at, random = sheet(0.5), np.random.default_rng(3)
        frames = [meshed(at + random.normal(0, 0.05, at.shape), n * np.array([0.7, 1.3, 0.4])) for n in range(4)]
        heights, normals = zip(*(face(points, normals, 1) for _, points, normals in frames), strict=True)
        assert np.diff(heights, axis=0).std() < 0.05
        assert np.degrees(np.linalg.norm(np.diff(normals, axis=0), axis=2)).mean() < 1.5

    only_if_anisotropic(check)


def test_kernels_shrink_to_points_without_a_jump_as_a_strand_is_pulled_apart():
    def middle(gap):
        at = ((np.arange(-6, 7)[:, None] * [gap, 0, 0]) @ TILT).astype(np.float32)
        found = ellipsoids(at, np.ones(13, np.float32), 1.5**-3, 1.0, UNWALLED)
        assert found.weights.sum() == pytest.approx(13)
        return np.broadcast_to(found.at[found.source == 6], (6, 3))

    points = np.array([middle(gap) for gap in np.arange(1, 6, 0.025)])
    assert np.abs(points[0]).max() > 1 and not points[-1].any()
    assert np.abs(np.diff(points, axis=0)).max() < 0.1


def test_deep_liquid_between_walls_costs_no_more_points():
    at = (np.indices((30, 15, 30)).reshape(3, -1).T.astype(np.float32) + 0.5) / 1.5 - 0.5
    limits = np.array([[0, 0, 0], [19, 30, 19]])
    assert len(ellipsoids(at, np.ones(len(at), np.float32), 1.5**-3, 1.0, limits).at) == len(at)


def test_a_sloping_surface_meets_a_wall_along_a_line_and_not_in_steps():
    at = np.indices((60, 30, 12)).reshape(3, -1).T + np.random.default_rng(0).random((21_600, 3))
    under = Particles({"position": at[at[:, 1] < 10 + 0.25 * at[:, 0]]}, radius=0.5)
    mesh = liquid_surface(under, walls=Walls((0, 0, 0), (60, 99, 12)))
    a, b, c, d = mesh.points[mesh.faces.T]
    areas = np.cross(c - a, d - b)[:, 2] * (np.abs(a[:, 0] - 30) < 25) * (a[:, 1] > 5) * (a[:, 2] > 11.9) / 2
    is_bent = (mesh.attributes["normal"][mesh.faces, 2] < 0.99).any(1) & (np.ptp([a, b, c, d], axis=0)[:, 2] < 0.1)
    assert areas.sum() > 500
    assert np.abs(areas[is_bent]).sum() < 0.1 * 50, "Faces on the wall are shaded as the surface is"


def test_a_swarm_is_a_mesh_of_its_volume_where_it_crowds_and_points_where_it_is_spray():
    water, mist = sheet(2), np.random.default_rng(4).uniform((0, 15, 0), (SIDE, 75, SIDE), (1000, 3))
    mesh, drops = swarm_surface(Particles({"position": np.vstack([water, mist])}, radius=0.1), 1.0, None, 1.0, ())
    assert_closed_manifold(mesh)
    assert pieces(mesh) == 1 and mesh.volume == pytest.approx(len(water), rel=0.03)
    assert drops.radius == 0.1 and set(drops["id"]) >= set(range(len(water), len(water) + 1000))
    assert len(drops) < 1000 + 0.01 * len(water)


def test_a_swarms_mesh_fades_away_as_a_clump_disperses():
    clump = np.random.default_rng(5).normal(size=(200, 3))
    made = [swarm_surface(Particles({"position": clump * 2 * 1.06**n}), 1.0, None, 1.0, ()) for n in range(24)]
    shares = np.array([mesh.volume for mesh, _ in made]) / 200
    assert shares[0] > 0.9 and shares[-1] == 0 and len(made[-1][1]) == 200
    assert np.abs(np.diff(shares)).max() < 0.2
    assert all(share + len(drops) / 200 > 0.8 for share, (_, drops) in zip(shares, made, strict=True))
