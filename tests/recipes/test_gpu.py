"""Every recipe, small, on a GPU and on the CPU. CI's GPU is software Vulkan."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from devices import (
    growth_in_a_pour,
    outcome,
    pool_of_a_growing_array,
    start_gpu,
    step_of_a_directed_melt,
    traffic_of_a_pour,
    values_after_reuse,
)
from gases import step_over_a_pool
from support import write_falling_beam
from traffic import add_a_block_in_flight, stored, traffic_of, under_way

SMALL = {
    "tank": (2, {"resolution": 12, "obstacle": "0.42,0,0.2,0.7,0.3,0.8"}),
    "fire": (2, {"resolution": 12}),
    "explosion": (1, {"resolution": 16}),
    "flamethrower": (1, {"resolution": 20}),
    "acid": (1, {"resolution": 20}),
    "staircase": (1, {"resolution": 40, "chunks": 0}),
    "creature": (1, {"resolution": 24}),
    "melt": (2, {"resolution": 16, "drips": 0, "delay": 0}),
    "lava": (2, {"resolution": 40}),
    "quench": (1, {"resolution": 40, "preroll": 0}),
    "flood": (1, {"resolution": 40}),
    "splash": (2, {"particles": 4000}),
    "sand": (2, {"particles": 4000}),
    "energy": (2, {"particles": 4000}),
}

WAITS = {"drops": 20, "water": 32, "sand": 48, "acid": 56, "fire": 56, "fuel": 88, "melt": 96, "lava": 112}


@pytest.fixture(scope="module")
def on_gpu(gpu):
    """Return a function that calls another in one lasting process, which compiles each kernel once."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start_gpu) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


def assert_alike(on_gpu, recipe, folder, frames, parameters):
    if recipe == "staircase":  # Its own collapse takes 41 frames of liquid to plan.
        parameters = parameters | {"animation": write_falling_beam(folder / "fall.usda")}
    amounts, places = outcome(recipe, "cpu", folder / "cpu", frames, parameters)
    their_amounts, their_places = on_gpu(outcome, recipe, "gpu", folder / "gpu", frames, parameters)
    assert any(any(ledger.values()) for ledger in amounts.values())
    assert (their_amounts.keys(), their_places.keys()) == (amounts.keys(), places.keys())
    for key, ledger in amounts.items():
        assert their_amounts[key] == pytest.approx(ledger, rel=0.05, abs=1e-3 * max(ledger.values(), default=0)), key
    for key, (centre, size) in places.items():
        assert their_places[key][0] == pytest.approx(centre, abs=0.05 * size), key
        assert their_places[key][1] == pytest.approx(size, rel=0.05), key


@pytest.mark.slow
@pytest.mark.parametrize("recipe", SMALL)
def test_a_recipe_agrees_with_the_cpu(recipe, on_gpu, tmp_path):
    assert_alike(on_gpu, recipe, tmp_path, *SMALL[recipe])


@pytest.mark.validate
@pytest.mark.parametrize(
    ("recipe", "frames", "resolution"), [("tank", 6, 32), ("acid", 14, 32), ("flamethrower", 5, 32)]
)
def test_a_longer_run_agrees_too(recipe, frames, resolution, on_gpu, tmp_path):
    assert_alike(on_gpu, recipe, tmp_path, frames, {"resolution": resolution})


@pytest.mark.slow
def test_a_liquid_stays_on_the_gpu_through_a_step(on_gpu):
    downloads, share = on_gpu(traffic_of_a_pour, 1 / 20)
    assert downloads <= 24
    assert share < 0.05


@pytest.mark.slow
def test_a_gas_stays_on_the_gpu_beside_burning_liquid_and_a_moving_solid(on_gpu):
    waits, share, amounts = on_gpu(step_over_a_pool)
    assert waits <= 60
    assert amounts == pytest.approx(step_over_a_pool()[2], rel=0.01)
    assert share < 0.05


@pytest.mark.slow
def test_heat_cues_and_steering_stay_on_the_gpu_and_agree_with_the_cpu(on_gpu):
    (_, ledger, columns), (fetched, their_ledger, theirs) = step_of_a_directed_melt(), on_gpu(step_of_a_directed_melt)
    assert fetched < 1  # One column is four.
    assert their_ledger == pytest.approx(ledger, rel=1e-3) and ledger["added"] > ledger["lost"] > 0
    for name, column in columns.items():  # A particle midway between two segments may follow either.
        assert np.isclose(theirs[name], column, rtol=1e-3, atol=1e-4).mean() > 0.999, name


@pytest.mark.slow
@pytest.mark.parametrize("effect", WAITS)
def test_an_effects_step_waits_for_the_gpu_only_so_often(effect, on_gpu):
    world = under_way(effect)
    waits, fetched = on_gpu(traffic_of, effect, stored(world))
    assert 0 < waits <= WAITS[effect]
    if effect in ("drops", "melt"):  # They have so many particles that one column would outweigh all the rest.
        assert fetched < 4 * sum(len(each.particles) for each in world.values() if hasattr(each, "particles"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("effect", "name"), [("acid", "acid"), ("water", "water"), ("fuel", "liquid"), ("sand", "sand"), ("lava", "lava")]
)
def test_more_particles_add_next_to_nothing_to_what_a_step_fetches(effect, name, on_gpu):
    world = under_way(effect)
    count, (_, before) = len(world[name].particles), on_gpu(traffic_of, effect, stored(world))
    add_a_block_in_flight(world[name])
    waits, after = on_gpu(traffic_of, effect, stored(world))
    assert len(world[name].particles) > 20 * count and waits <= WAITS[effect]
    assert after - before < len(world[name].particles) - count  # A byte each, where one column is four.


@pytest.mark.slow
def test_a_larger_fire_adds_next_to_nothing_to_what_a_step_fetches(on_gpu):
    small, large = under_way("fire"), under_way("fire", 1.5)
    (_, before), (waits, after) = (on_gpu(traffic_of, "fire", stored(world)) for world in (small, large))
    tiles = len(small["gas"].tiles), len(large["gas"].tiles)
    assert tiles[1] > 3 * tiles[0] and waits <= WAITS["fire"]
    assert after - before < 512 * (tiles[1] - tiles[0])  # A byte a cell, where one channel is four.


@pytest.mark.slow
def test_steps_reuse_their_arrays_and_take_the_fast_launch(on_gpu):
    lent, gained, slow = on_gpu(growth_in_a_pour, 1 / 12, 3)
    assert gained < 0.05 * lent
    assert slow < 0.05


def test_the_pool_frees_the_sizes_that_a_growing_array_has_left(on_gpu):
    held, largest = on_gpu(pool_of_a_growing_array)
    assert held < 3 * largest  # Keeping them all would take about seven times.


def test_storage_is_lent_again_only_when_nothing_refers_to_it_and_is_cleared_for_zeros(on_gpu):
    kept, zeros = on_gpu(values_after_reuse)
    assert kept.tolist() == list(range(300)) and zeros.tolist() == [0] * 290
