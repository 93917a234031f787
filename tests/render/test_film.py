import numpy as np

from vitriol.render.film import develop


def test_the_curve_rises_from_black_to_white_with_mid_grey_in_the_middle():
    levels = np.concatenate([[0, 0.01, 0.18], 2.0 ** np.arange(-1, 3), [1e9]])
    shown = develop(np.broadcast_to(levels[:, None, None], (len(levels), 64, 3))).mean((1, 2))
    assert (shown[0], shown[-1]) == (0, 255)
    assert 110 < shown[2] < 130
    assert (np.diff(shown) > 0).all()


def test_bright_green_stays_green():
    red, green, blue = develop(np.array([[[0.2, 2.0, 0.02]]]))[0, 0]
    assert green > 235 and red < green / 2 and blue < red


def test_dither_carries_a_gradient_finer_than_one_code():
    shown = develop(np.broadcast_to(np.linspace(0.02, 0.022, 32)[:, None, None], (32, 512, 3)))
    steps = np.diff(shown.mean((1, 2)))
    assert np.ptp(shown) <= 4
    assert 0 < steps.min() and steps.max() < 0.2
