"""The pool fire in docs/validation.md."""

import numpy as np
import pytest
from shortfalls import short_of_it

from validation import fire

pytestmark = pytest.mark.slow


def test_a_coarse_fire_is_near_heskestads_height_and_mccaffreys_speed_in_its_flame():
    seen = fire.observe(8, np.arange(1, 31) / 24)[18:]
    low = fire.SCALED < 0.08  # The continuous flame, which is steady enough for so short a mean.
    assert 0.7 < np.median(seen[:, 0]) / 0.564 < 1.5  # Half the cells of the comparison, so a little shorter.
    assert seen[:, 2:].mean(0)[low] == pytest.approx(fire.MCCAFFREY[low], rel=0.25)


@pytest.fixture(scope="module")
def figures():
    return dict(zip(("height", "puffing", "plume", "flame"), fire.fire(16).figures, strict=True))


@pytest.mark.validate
@pytest.mark.parametrize(
    "name", ["height", "puffing", "flame", short_of_it("plume", by="30% slow: the gas holds 70% of the fuel's energy")]
)
def test_a_pool_fire_has_the_measured_height_puffing_and_speed(figures, name):
    assert figures[name].least <= figures[name].value <= figures[name].most


@pytest.mark.validate
def test_given_all_of_its_fuels_energy_it_has_the_measured_speed_in_its_plume_too():
    assert not fire.fire(16, heat=fire.FULL_POWER).missed
