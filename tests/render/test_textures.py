import dataclasses

import numpy as np
import pytest
from PIL import Image

from vitriol.core.errors import VitriolError
from vitriol.core.look.materials import Material

QUARTERS = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [128, 128, 128]]], np.uint8).repeat(8, 0).repeat(12, 1)


def albedo(studio, mesh, material, size=32):
    """Under an even white sky a matte surface shows its albedo beneath 4% of gloss."""
    material = dataclasses.replace(material, roughness=1)
    return (studio.shoot({"card": mesh}, {"card": material}, sky=studio.white, size=size) - 0.04) / 0.96


@pytest.mark.parametrize("as_file", [False, True])
def test_a_texture_is_upright_decoded_and_tinted(studio, tmp_path, as_file):
    Image.fromarray(QUARTERS).save(tmp_path / "quarters.png")
    card = studio.sheet(x=(-1, 1), z=(-1, 1))
    material = Material((1, 0.5, 1), tmp_path / "quarters.png" if as_file else QUARTERS)
    seen = albedo(studio, card.triangulated() if as_file else card, material)[8::16, 8::16]
    np.testing.assert_allclose(seen, [[[1, 0, 0], [0, 0.5, 0]], [[0, 0, 1], [0.216, 0.108, 0.216]]], atol=0.002)


def test_a_texture_repeats(studio):
    card, material = studio.sheet(x=(-1, 1), z=(-1, 1)), Material((1, 1, 1), QUARTERS)
    moved = dataclasses.replace(card, uv=card.uv + np.array([-3, 2]))
    np.testing.assert_allclose(albedo(studio, moved, material), albedo(studio, card, material), atol=1e-3)


def test_detail_finer_than_a_pixel_averages_in_linear_light(studio):
    checks = (np.indices((250, 301)).sum(0) % 2 * 255).astype(np.uint8)[..., None].repeat(3, 2)
    seen = albedo(studio, studio.sheet(x=(-1, 1), z=(-1, 1)), Material((1, 1, 1), checks))
    np.testing.assert_allclose(seen, 0.5, atol=0.01)


def test_cut_matter_takes_its_own_colour_and_a_grain_that_moves_with_it(studio):
    material = Material((0, 0, 1), cut_color=(0.5, 0.25, 0))
    card = dataclasses.replace(studio.sheet(), attributes={"cut": np.array([-20, 20, 20, -20.0])})
    seen = albedo(studio, card, material, 128)
    np.testing.assert_allclose(seen[:, :60].reshape(-1, 3) - [0, 0, 1], 0, atol=0.01)
    np.testing.assert_allclose(seen[:, 80:].mean((0, 1)), [0.5, 0.25, 0], atol=0.02)
    assert seen[:, 80:, 0].std() > 0.03
    shift = np.eye(4)
    shift[2, 3] = 0.25
    moved = albedo(studio, dataclasses.replace(card, transform=shift), material, 128)
    np.testing.assert_allclose(moved[16:, 80:], seen[:-16, 80:], atol=0.03)


def test_a_bad_texture_is_a_clear_error(studio, tmp_path):
    (tmp_path / "torn.png").write_bytes(b"not a picture")
    for texture, message in [
        (tmp_path / "torn.png", "torn.png"),
        (tmp_path / "no.png", "no.png"),
        (np.ones(3), "uint8"),
    ]:
        with pytest.raises(VitriolError, match=message):
            studio.shoot({}, {"card": Material(texture=texture)})
