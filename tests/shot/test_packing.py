import struct

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from vitriol.shot.cache import packing
from vitriol.shot.cache.packing import MOST_RATIO, Filter, pack, unpack

TYPES = ["f2", "f4", ">f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u8", "?", "c8", "U3"]


def round_trip(array):
    data, back = b"".join(pack(array)), np.empty_like(array)
    unpack(data, back)
    assert back.tobytes() == array.tobytes()
    return data


@given(arrays.arrays(st.sampled_from(TYPES), arrays.array_shapes(min_side=0, max_side=7)), st.sampled_from(Filter))
def test_every_filter_gives_back_every_bit(array, chosen):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_best_filter", lambda *_: chosen)
        patch.setattr(packing, "_BLOCK", 256)
        round_trip(array)


def test_each_kind_of_array_gets_a_filter_that_suits_it():
    random = np.random.default_rng(0)
    rising = np.cumsum(random.integers(0, 4, (200_000, 3)), 0, dtype=np.int32)
    assert len(round_trip(rising)) < rising.size * 3 / 8  # Two bits of news in each, and a sign.
    repeated = np.repeat(random.random((20_000, 3), np.float32), 10, 0)
    assert len(round_trip(repeated)) < repeated.nbytes / 7
    small = random.integers(0, 16, 500_000, np.uint32)
    assert len(round_trip(small)) < small.size * 4.5 / 8
    assert len(round_trip(nothing := np.zeros(1 << 20))) * MOST_RATIO >= nothing.nbytes


def test_data_that_is_short_long_or_for_another_array_is_refused():
    array = np.arange(300, dtype=np.int32) ** 2
    data = round_trip(array)
    for wrong in [*(data[:at] for at in range(len(data))), data + b"\0", b"\7" + data[1:], b"\2\5" + data[2:]]:
        with pytest.raises(ValueError):
            unpack(wrong, array)
    bomb = zstandard.compress(bytes(1 << 24))
    with pytest.raises(ValueError, match="wrong size"):
        unpack(b"\0\1" + struct.pack("<I", len(bomb)) + bomb, array)
