"""The shadow catcher's arithmetic."""

import numpy as np
import pytest

from vitriol.render.compositing import catch, holes_in


def test_the_layers_over_the_clean_set_give_back_the_set_even_where_it_is_black():
    random = np.random.default_rng(0)
    lit, glow, clean = random.random((3, 8, 8, 3), np.float32)
    clean[:2], showing, holes = 0, *random.random((2, 8, 8), np.float32)
    caught = catch(lit, glow, clean, showing, holes)
    over = caught.cast + caught.fill + clean * caught.shadow * (showing - caught.hole)[..., None]
    np.testing.assert_allclose(over, lit + glow, atol=1e-3)


def test_a_shadow_scales_any_plate_and_an_untouched_set_leaves_it_alone():
    clean, ones = np.array([[[0.4] * 3, [0.4] * 3, [0.0] * 3]], np.float32), np.ones((1, 3), np.float32)
    caught = catch(clean * np.float32([[0.25], [1], [1]]), 0 * clean, clean, ones, 0 * ones)
    assert caught.shadow[0, :, 0] == pytest.approx([0.25, 1, 1], abs=1e-3) and not caught.cast.any()


def test_a_hole_is_where_the_set_has_gone_and_not_where_something_is_in_front():
    before = np.full((30, 90), 5, np.float32)
    now = before.copy()
    now[10:20, 10:20], now[10:20, 40:50], now[10:20, 70:80] = 5.1, 0, 4
    holes = holes_in(now, before)
    assert (holes[10:20, 10:20] == 1).all() and (holes[10:20, 40:50] == 1).all() and not holes[:, 56:].any()
