from dataclasses import dataclass

import numpy as np
import pytest

from vitriol.core.compute import kernels
from vitriol.core.compute.buffer import aligned
from vitriol.core.compute.costs import tallied
from vitriol.core.compute.device import current_device, use_device
from vitriol.core.compute.kernels import Floats, Rows, kernel, wide_kernel
from vitriol.numerics.wide.rows import load_row, store_row


@dataclass(frozen=True)
class Terms:
    unread: Floats
    added: Floats
    ignored: int
    times: float


@wide_kernel
def scale(terms: Terms, rows: int, values: Rows) -> None:
    for row in range(rows):
        store_row(values, row * 8, load_row(values, row * 8) * terms.times + terms.added[row])


@pytest.mark.parametrize("shortcut", [True, False])
@pytest.mark.parametrize("first", [0, 1])
def test_a_kernel_gets_its_arguments_on_every_launch_however_they_are_aligned(first, shortcut, monkeypatch):
    monkeypatch.setattr(kernels, "SUPPORTED", shortcut and kernels.SUPPORTED)
    scale._shortcuts.clear()
    values = aligned(17, np.float32)[first : first + 16]
    values[:] = expected = np.arange(16)
    for times in (2, 0.5, np.float32(3)):
        added = np.float32([times, -1])
        scale(Terms(np.zeros(1, np.float32), added, 7, times), np.int64(2), values)
        expected = expected * times + added.repeat(8)
        assert np.array_equal(values, expected)


def test_an_array_of_the_wrong_type_is_refused_after_a_good_launch():
    values = aligned(8, np.float32, zeroed=True)
    scale(Terms(values, np.ones(1, np.float32), 0, 1.0), 1, values)
    with pytest.raises(Exception, match="f64"):
        scale(Terms(values, np.ones(1), 0, 1.0), 1, values)


def test_asking_for_the_device_in_use_loads_no_kernel_again():
    values = aligned(8, np.float32, zeroed=True)
    scale(Terms(values, values, 0, 1.0), 1, values)
    use_device("cpu", current_device().threads)
    with tallied() as tally:
        scale(Terms(values, values, 0, 1.0), 1, values)
    assert tally.seconds and not tally.loading


def test_only_a_wide_kernel_takes_rows():
    def narrow(values: Rows) -> None: ...

    with pytest.raises(TypeError, match="wide_kernel"):
        kernel(narrow)
