import numpy as np
import pytest
from support import computed_apart

import vitriol as vt
from vitriol.core.compute.kernels import Buffer
from vitriol.core.selection import Selection
from vitriol.numerics.reductions import extremes, least_or, sums_by
from vitriol.numerics.sorting import sorted_pairs


def mismatches(count=70_001, shares=(0, 0.001, 0.6, 1)):
    """Return the names of what differs from NumPy, over several shares of chosen rows."""
    random, wrong = np.random.default_rng(count), []
    for share in shares:
        weights = np.where(random.random(count) < share, 0.7, 0.5).astype(np.float32)
        rows, flags = random.normal(size=(count, 3)).astype(np.float32), weights > 0.5
        chosen, column, groups = Selection.over(Buffer(weights), 0.5), Buffer(rows.copy()), np.arange(count) % 7
        sizes = np.abs(rows[flags])
        pairs = {
            "indices": (chosen.indices, np.flatnonzero(flags)),
            "others": (chosen.others.indices, np.flatnonzero(~flags)),
            "read": (chosen.read(column), rows[flags]),
            "extremes": (extremes(Buffer(rows * flags[:, None])), (sizes.min(initial=np.inf), sizes.max(initial=0))),
            "sums": (sums_by(Buffer.of(groups, np.int32), Buffer.of(flags), 7), np.bincount(groups, flags, 7)),
            "least": (
                least_or(Buffer(weights - 0.5), 0.125),
                np.where(flags, weights - 0.5, 0.125).min(initial=np.inf),
            ),
        }
        chosen.scatter(column, -rows[flags])
        pairs["scatter"] = column.read(), np.where(flags[:, None], -rows, rows)
        wrong += [name for name, pair in pairs.items() if not np.array_equal(*pair)]
    for bits in (3, 17, 30):
        given = np.stack([np.arange(count), random.integers(1 << bits, size=count)], 1)
        found = sorted_pairs(Buffer.of(given, np.int32), bits).read()[::2]
        wrong += ["sort"] * (not np.array_equal(found, np.argsort(given[:, 1], kind="stable")))
    return wrong


@pytest.mark.parametrize("count", [0, 1, 256, 257, 70_001])
def test_compaction_reductions_and_sorting_match_numpy(count):
    assert mismatches(count) == []


@pytest.mark.slow
def test_they_do_on_a_gpu_too(gpu, tmp_path):
    assert computed_apart(mismatches, tmp_path, "gpu", 1).tolist() == []


def test_the_greatest_of_a_column_shows_nan():
    assert np.isnan(extremes(Buffer.of(np.array([1, np.nan, np.inf])))[1])


def test_draining_by_too_few_flags_is_refused():
    swarm = vt.Swarm()
    swarm.add("emitted", np.zeros((3, 3)), {})
    with pytest.raises(vt.VitriolError, match="2 flags were given for 3 particles"):
        swarm.drain(np.array([True, False]))


@pytest.mark.parametrize("count", [100, 5000])
def test_adding_to_sorted_particles_leaves_an_earlier_record_as_it_was(count):
    positions, order = np.arange(3.0 * count).reshape(-1, 3), np.arange(count, dtype=np.int32)[::-1]
    particles = vt.Particles({"position": positions})
    particles.reorder(Buffer(order))
    earlier = vt.Particles.from_record(**particles.to_record())
    for each, value in ((particles, -1), (earlier, -2)):
        each.add(np.full((7, 3), value))
    for each, value in ((particles, -1), (earlier, -2)):
        np.testing.assert_array_equal(each["position"], np.vstack([positions[order], np.full((7, 3), value)]))


def test_particles_that_share_columns_each_keep_what_is_added_to_them():
    first = vt.Particles({"position": np.zeros((100, 3))})
    second = vt.Particles.from_record(**first.to_record())
    for step in range(1, 9):
        first.add(np.full((2, 3), step))
        second.add(np.full((2, 3), -step))
    expected = np.repeat(np.arange(9), [100] + [2] * 8)
    np.testing.assert_array_equal([first["position"][:, 1], -second["position"][:, 1]], [expected] * 2)
