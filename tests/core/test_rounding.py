import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from vitriol.core.rounding import OMITTED, Precision

FLOATS = st.floats(-(2.0**120), 2.0**120, width=32) | st.floats(-4, 4, width=32)
PRECISIONS = st.builds(Precision, st.floats(1e-12, 1e3), st.none() | st.integers(0, 12), st.sampled_from([0, 128]))


def rounded(values, precision):
    coded = precision.coded(values)
    return values if coded is None else coded[1].values(coded[0], values.dtype)


@given(arrays.arrays(st.sampled_from(["f4", "f8"]), st.integers(0, 20), elements=FLOATS), PRECISIONS)
def test_values_move_within_the_bound_and_keep_their_order(values, precision):
    values.sort()
    found, sizes = rounded(values, precision), np.abs(values.astype(float))
    share = 0 if precision.bits is None else 2.0 ** -(precision.bits + 1)
    step = min(precision.step, sizes.max(initial=0) / precision.levels if precision.levels else np.inf)
    bound = np.maximum(max(step, 2.0**-80) / 2, share * sizes) * 1.001  # A sum is rounded first.
    assert found.dtype == values.dtype and (np.abs(found.astype(float) - values) <= bound).all()
    assert (found[1:] >= found[:-1]).all() and not found[values == 0].any()
    assert precision.levels or rounded(found, precision).tobytes() == found.tobytes()


def test_with_ten_bits_and_the_least_step_of_a_half_float_it_gives_half_floats_but_has_no_largest():
    bits, precision = np.arange(0x7C00, dtype=np.uint16), Precision(2.0**-24, 10)
    halves = bits.view(np.float16).astype(np.float32)
    np.testing.assert_array_equal(precision.coded(halves * np.float32(1.0001))[0], bits, strict=True)
    np.testing.assert_array_equal(rounded(-halves, precision), -halves)
    assert rounded(np.float32([1e30, 0]), precision)[0] == pytest.approx(1e30, rel=2**-11)


def test_what_is_omitted_is_read_as_zeros():
    assert rounded(np.float32([-1e20, 3, 0]), OMITTED).tolist() == [0, 0, 0]


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, 3e38, 1])
def test_an_array_with_a_value_that_has_no_code_or_with_only_one_is_left_alone(odd):
    assert Precision(1.0).coded(np.float32([1, odd])) is None


def test_a_step_of_zero_moves_nothing():
    """It is that of particles with no radius."""
    values = np.random.default_rng(0).normal(size=100).astype(np.float32)
    codes, code = Precision(0.0).coded(values)
    np.testing.assert_array_equal(code.values(codes, values.dtype), values)
