import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from vitriol.core.rounding import Precision

FLOATS = st.floats(-(2.0**120), 2.0**120, width=32) | st.floats(-4, 4, width=32)
PRECISIONS = st.builds(Precision.within, st.floats(1e-12, 1e3), st.none() | st.integers(0, 12))


def rounded(values, precision):
    return precision.values(precision.codes(values), values.dtype)


@given(arrays.arrays(st.sampled_from(["f4", "f8"]), st.integers(0, 20), elements=FLOATS), PRECISIONS)
def test_values_move_within_the_bound_keep_their_order_and_move_only_once(values, precision):
    values.sort()
    found = rounded(values, precision)
    share = 0 if precision.bits is None else 2.0 ** -(precision.bits + 1)
    bound = np.maximum(precision.step / 2, share * np.abs(values.astype(float))) * 1.001  # A sum is rounded first.
    assert found.dtype == values.dtype and (np.abs(found.astype(float) - values) <= bound).all()
    assert (found[1:] >= found[:-1]).all() and not found[values == 0].any()
    assert rounded(found, precision).tobytes() == found.tobytes()


def test_with_ten_bits_and_the_least_step_of_a_half_float_it_gives_half_floats_but_has_no_largest():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    precision = Precision(2.0**-24, 10)
    np.testing.assert_array_equal(
        precision.codes(halves * np.float32(1.0001)), np.arange(0x7C00, dtype="u2"), strict=True
    )
    np.testing.assert_array_equal(rounded(-halves, precision), -halves)
    assert rounded(np.float32([1e30]), precision) == pytest.approx(1e30, rel=2**-11)


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, 3e38])
def test_an_array_with_a_value_that_has_no_code_is_left_alone(odd):
    assert Precision(1.0).codes(np.float32([1, odd])) is None
