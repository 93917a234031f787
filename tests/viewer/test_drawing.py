"""What is sent to the browser, checked without one."""

import dataclasses
import io

import numpy as np
import pytest
from PIL import Image
from toy_maps import WRAPPED, upright_card, wrapped
from toy_shots import quad

import vitriol as vt
from vitriol.core.tiles import Tiles
from vitriol.formats.texels import Atlas
from vitriol.viewer.colours import NOT_A_NUMBER, RAMP, ColourScale, range_of
from vitriol.viewer.dots import dots_of
from vitriol.viewer.playhead import Playhead
from vitriol.viewer.smoke import splats_of
from vitriol.viewer.space import ViewSpace
from vitriol.viewer.surfaces import SolidMesher, jpeg_of, surface_of

METRES = ViewSpace(np.zeros(3), 1.0)


def puff(cell=0.02, **peaks):
    """Return a volume whose grids are bells round (0.16, 0.16, 0.16), but for an even temperature."""
    tiles, grids = Tiles(np.indices((4, 4, 4)).reshape(3, -1).T - 1), {}
    for name, peak in peaks.items():
        grids[name] = vt.Field.filled(tiles, cell)
        bell = np.exp(-((grids[name].positions() - 0.16) ** 2).sum(1) / (2 * 0.07**2))
        grids[name].values[1024:] = peak if name == "temperature" else peak * bell
    return vt.Volume(grids)


def area(points, faces):
    a, b, c = points[faces.T].astype(float)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


@pytest.mark.parametrize("most", [100_000, 400])
def test_splats_stop_as_much_light_as_the_smoke_does(most):
    splats = splats_of(puff(density=20.0), vt.VolumeMaterial(density=1.5), METRES, most)
    assert len(splats.centres) <= most and (splats.coarser > 1) == (most == 400)
    covers = np.exp(-((splats.centres[:, :2] - 0.16) ** 2).sum(1) / (2 * splats.deviations**2))
    through_the_middle = -(np.log1p(-splats.opacities) * covers).sum()
    expected = 1.5 * 20 * 0.07 * (2 * np.pi) ** 0.5
    assert through_the_middle == pytest.approx(expected, rel=0.08 if most > 400 else 0.25)


def test_flames_run_from_red_to_blue_as_they_heat():
    def tint(kelvin):
        material = vt.VolumeMaterial(flame=5, contrast=0)
        splats = splats_of(puff(flame=1.0, temperature=kelvin), material, METRES)
        return splats.colours[splats.opacities.argmax()].astype(int)

    assert tint(1200)[0] > 2 * tint(1200)[1] and tint(1200)[2] < 60
    assert np.ptp(tint(6500)) < 12
    assert tint(15_000)[2] > tint(15_000)[0] + 25
    assert not len(splats_of(puff(flame=1.0, temperature=400), vt.VolumeMaterial(), METRES).centres)
    assert not len(
        splats_of(vt.Volume({"density": vt.Field.filled(Tiles(), 0.1)}), vt.VolumeMaterial(), METRES).centres
    )


def test_vectors_are_coloured_by_length_and_nan_stands_out():
    drops = vt.Particles({"position": np.zeros((3, 3)), "velocity": [(0, 0, 1), (3, -4, 0), (np.nan, 0, 0)]})
    assert range_of(drops, "velocity") == (1, 5) and range_of(quad(), "velocity") is None
    scale = ColourScale("velocity", 1, 5)
    colours = dots_of("drops", drops, vt.Material(), 0, scale, METRES).colours
    np.testing.assert_array_equal(colours, [RAMP[0], RAMP[-1], NOT_A_NUMBER])


def test_thinning_keeps_the_same_particles_whatever_their_order():
    drops = vt.Particles({"position": np.random.default_rng(0).random((9000, 3))})
    shuffled = vt.Particles({name: drops[name][::-1] for name in ("position", "id")})
    one, other = (dots_of("drops", each, vt.Material(), 0, None, METRES, 2000).points for each in (drops, shuffled))
    assert 1000 < len(one) <= 2000
    np.testing.assert_array_equal(one, other[::-1])


def test_a_thinned_mesh_keeps_its_whole_surface():
    ball = vt.Sphere((0, 0, 0), 1.0).mesh()
    surface = surface_of("ball", ball, vt.Material(), 0, None, METRES, most=len(ball.faces) // 3)
    assert len(surface.faces) <= len(ball.faces) // 3
    assert area(surface.points, surface.faces) == pytest.approx(4 * np.pi, rel=0.1)


def test_a_tenth_of_a_millimetre_shows_ten_kilometres_from_zero():
    far = np.array([1e4, 0, -1e4])
    space = ViewSpace.seen_by(vt.Camera(tuple(far + (0, 0, 2)), tuple(far)))
    drops = vt.Particles({"position": [(0, 0, 0), (1e-4, 0, 0)]}, origin=far)
    moved = np.diff(dots_of("drops", drops, vt.Material(), 0, None, space).points[:, 0])
    a, b = (surface_of("q", quad(far + shift), vt.Material(), 0, None, space).points for shift in (0, 1e-4))
    np.testing.assert_allclose([*moved, *(b.min(0) - a.min(0))], 1e-4 * space.scale, rtol=1e-2)


def test_a_textured_mesh_is_sound_gltf(tmp_path):
    pixels = np.zeros((16, 16, 3), np.uint8)
    pixels[:8] = 255
    mesh = quad(uv=np.array([[(0.0, 0), (1, 0), (1, 1), (0, 1)]]))
    surface = surface_of("q", mesh, painted := vt.Material((1, 1, 1), pixels), 0, None, METRES, jpeg_of(painted))
    assert np.asarray(Image.open(io.BytesIO(surface.texture)))[0].min() > 240
    (tmp_path / "q.glb").write_bytes(surface.glb())
    [read] = vt.load_assets(tmp_path / "q.glb")
    assert area(read.mesh.world_points, read.mesh.faces) == pytest.approx(1)
    np.testing.assert_allclose(read.mesh.uv, read.mesh.world_points[read.mesh.faces][..., :2], atol=1e-6)
    assert read.material.texture is not None


def test_a_simulated_solid_is_meshed_where_it_lies():
    mesh = SolidMesher()(vt.Solid(vt.Sphere((1, 2, 3), 0.5), 0.05))
    np.testing.assert_allclose(np.linalg.norm(mesh.world_points - (1, 2, 3), axis=1), 0.5, atol=0.01)


def test_play_keeps_to_the_clock_by_dropping_frames_and_loops():
    head, seen = Playhead(), []
    head.toggle(100.0)
    for now in (100.02, 100.05, 100.51, 101.01):
        head.advance(now, 24, 20)
        seen.append(head.frame)
    assert seen == [1, 2, 13, 5]


@pytest.mark.parametrize("case", WRAPPED)
def test_wrap_modes_and_tiles_reach_the_browser(tmp_path, case):
    material, colours = wrapped(case)
    surface = surface_of("card", upright_card(), material, 0, None, METRES, jpeg_of(material))
    (tmp_path / "card.glb").write_bytes(surface.glb())
    [read] = vt.load_assets(tmp_path / "card.glb")
    places = np.stack(np.meshgrid(*[np.arange(4) + 0.5] * 2), -1) / 4 * read.mesh.uv.max((0, 1))
    seen = Atlas.of(vt.Texture(read.material.texture), read.material.wrap, 64).at(places)
    np.testing.assert_allclose(seen, colours, atol=0.1)  # JPEG rings beside edges.


def test_a_wet_film_is_drawn_as_a_dark_sheet_that_is_clear_where_it_is_dry():
    film = dataclasses.replace(quad(), attributes={"wet": np.array([0, 0, 1, 1], np.float32)})
    drawn = surface_of("wet", film, vt.WetMaterial((0.25, 0.25, 0.25)), 0, None, METRES)
    assert sorted(drawn.colours[:, 3]) == pytest.approx([0, 0, 0.5, 0.5]) and not drawn.colours[:, :3].any()
    assert b'"alphaMode": "BLEND"' in drawn.glb()
